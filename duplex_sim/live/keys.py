"""Single key presses, without Enter and without waiting."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

ReadKeys = Callable[[], str]


@contextlib.contextmanager
def keyboard() -> Iterator[ReadKeys | None]:
    """Gives what reads the keys pressed since it was last called; None when there is no keyboard."""
    if sys.stdin is None or not sys.stdin.isatty():
        yield None
    elif sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""
    else:
        import select
        import termios
        import tty

        terminal = sys.stdin.fileno()
        if not _is_in_foreground(terminal):  # the system would suspend us for touching the terminal
            yield None
            return

        def read() -> str:
            pressed = select.select([terminal], [], [], 0)[0]
            return os.read(terminal, 64).decode(errors="ignore") if pressed else ""

        before = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            yield read
        finally:
            with contextlib.suppress(termios.error):  # the window may have been closed
                termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


if sys.platform != "win32":

    def _is_in_foreground(terminal: int) -> bool:
        try:
            return os.tcgetpgrp(terminal) == os.getpgrp()
        except OSError:
            return False
