"""Single key presses, without Enter and without waiting."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

ReadKeys = Callable[[], str]

_SPECIAL = b"\x1b\x00\xe0"  # what begins an arrow or a function key: on a terminal, and on Windows


def letters(pressed: bytes) -> str:
    """A special key ends in a letter that nobody typed: F2 and Page Down in Q, the right arrow in M."""
    return "" if set(pressed) & set(_SPECIAL) else pressed.decode(errors="ignore")


@contextlib.contextmanager
def keyboard() -> Iterator[ReadKeys | None]:
    """Gives what reads the keys pressed since it was last called; None when there is no keyboard."""
    if sys.stdin is None or not sys.stdin.isatty():
        yield None
    elif sys.platform == "win32":
        import msvcrt

        yield lambda: letters(b"".join(msvcrt.getch() for _ in iter(msvcrt.kbhit, 0)))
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
            return letters(os.read(terminal, 64)) if pressed else ""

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
