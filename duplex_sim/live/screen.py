"""Shows a session as it happens, and takes its keys. It runs on a thread of its own, away from the clock."""

import contextlib
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from duplex_sim.engine.callers.interface import Tick
from duplex_sim.live.commentary import SILENT_DB, Commentary, Notice
from duplex_sim.live.microphone import Microphone
from duplex_sim.report.terminal import plain
from duplex_sim.storage import append_to, scratch_folder
from duplex_sim.timebase import RATE, from_ms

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
        try:
            is_in_foreground = os.tcgetpgrp(terminal) == os.getpgrp()
        except OSError:
            is_in_foreground = False
        if not is_in_foreground:  # the system would suspend us for touching the terminal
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


_POLL_S = 0.02
_LOOK_EVERY = from_ms(120)
_METER = 30  # cells
_STYLES = {"you": "cyan", "agent": "magenta", "mark": "bold green", "warning": "bold yellow"}


class Screen:
    def __init__(self, console: Console, read_keys: ReadKeys | None, microphone: Microphone) -> None:
        self.ticks: deque[Tick] = deque()
        self.over = False
        self._console, self._read_keys, self._microphone = console, read_keys, microphone
        self._help = "m or space marks a moment, q ends" if read_keys else "Ctrl-C ends"
        self._commentary = Commentary()

    def watch(self) -> None:
        """Returns after `over` is set. If it fails instead, the session ends, and is saved."""
        try:
            while not (self.ticks or self.over):
                self._take_keys()
            if self.ticks:
                self._console.print(f"Speak now. {self._help}.\n")
                self._follow()
        finally:
            self._microphone.stopping = True

    def _follow(self) -> None:
        panel = Live(console=self._console, auto_refresh=False, transient=True)
        drawn, looked = self._console.is_interactive, 0
        with contextlib.ExitStack() as stack:
            # On Windows, Python cannot write to a console's descriptor once it leads to a file.
            collects = drawn and os.isatty(2) and os.name == "posix"
            strays = stack.enter_context(_stray_output()) if collects else None
            if drawn:
                stack.enter_context(panel)
            while True:
                last = self.over
                while self.ticks:
                    self._commentary.add(self.ticks.popleft())
                if last or self._commentary.now - looked >= _LOOK_EVERY:
                    looked = self._commentary.now
                    for notice in self._commentary.look(last):
                        self._console.print(_line(notice), soft_wrap=True)
                    for stray in strays() if strays else ():
                        self._console.print(plain(stray, "dim"), soft_wrap=True)
                    if drawn:
                        panel.update(self._panel(), refresh=True)
                if last:
                    return
                self._take_keys()

    def _take_keys(self) -> None:
        time.sleep(_POLL_S)
        for key in self._read_keys().lower() if self._read_keys else "":
            if key == "q":
                self._microphone.stopping = True
            elif key in "m ":
                self._microphone.mark()

    def _panel(self) -> RenderableType:
        seen, room = self._commentary, max(10, self._console.width - 13)
        rows = Table.grid(padding=(0, 2))
        rows.add_column(min_width=7)
        rows.add_column(no_wrap=True, overflow="crop", max_width=room)
        rows.add_row("You", self._meter(seen.levels_db["user"], _STYLES["you"]))
        rows.add_row("Agent", self._meter(seen.levels_db["agent"], _STYLES["agent"]))
        rows.add_row("Floor", Text(seen.floor, f"bold {_STYLES.get(seen.floor, '')}"))
        rows.add_row("Now", "; ".join(f"{each.who}: {each.text}" for each in seen.unsettled[-2:]))
        latency = "no reply yet" if seen.latency_ms is None else f"{seen.latency_ms} ms, without the device's"
        rows.add_row("Latency", latency)
        rows.add_row("Words", plain(" ".join(seen.words.text.split())[-room:] if seen.words else ""))
        title = _stamp(seen.now) + ("  echo: use headphones" if seen.echoes else "")
        return Group("", Panel(rows, title=title, title_align="left", subtitle=self._help))

    def _meter(self, level_db: float, style: str) -> Text:
        lit = min(_METER, round(_METER * (1 - level_db / SILENT_DB)))
        full, empty = "#." if self._console.options.ascii_only else "█·"
        figure = "" if level_db <= SILENT_DB else f" {level_db:4.0f} dB"
        return Text.assemble((full * lit, style), (empty * (_METER - lit), "dim"), figure)


@contextlib.contextmanager
def _stray_output() -> Iterator[Callable[[], list[str]]]:
    """Collects the lines that native code prints, as ALSA does, which would tear the panel."""
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        written = stack.enter_context(append_to(folder / "output"))
        read = stack.enter_context((folder / "output").open(errors="replace"))
        for descriptor in (1, 2):
            stack.callback(os.close, original := os.dup(descriptor))
            stack.callback(os.dup2, original, descriptor)
            os.dup2(written.fileno(), descriptor)
        yield lambda: read.read().splitlines()


def _stamp(position: int) -> str:
    """In seconds, as the results and the report give times."""
    return f"{position / RATE:.1f} s"


def _line(notice: Notice) -> Text:
    who = (f"{notice.who:<9}", _STYLES[notice.who])
    return Text.assemble((f"{_stamp(notice.at):>8}  ", "dim"), who, plain(notice.text))
