"""What moves the sample clock: the wall, or the agent's own progress."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Protocol

from duplex_sim.timebase import RATE, ClockMode, from_ns, to_ns


class ClockStopped(Exception):
    """The device that moves the clock has stopped."""


class Clock(Protocol):
    mode: ClockMode

    def start(self) -> None:
        """Position 0 is now. Until this is called the clock reads 0."""

    def now(self) -> int: ...

    async def reach(self, position: int) -> int:
        """Return when the position is due, with how many nanoseconds late that was."""


class LockstepClock:
    """Time moves only when asked to, so the agent's computing takes none of it."""

    mode: ClockMode = "lockstep"

    def __init__(self) -> None:
        self._position = 0

    def start(self) -> None:
        self._position = 0

    def now(self) -> int:
        return self._position

    async def reach(self, position: int) -> int:
        if position // RATE > self._position // RATE:
            await asyncio.sleep(0)  # lets Ctrl-C and other tasks in, should the agent never wait
        self._position = position
        return 0


class WallClock:
    """Every deadline counts from the start, so one late wake-up moves nothing after it."""

    mode: ClockMode = "wall"

    def __init__(self, read_ns: Callable[[], int] = time.perf_counter_ns) -> None:
        self._read_ns = read_ns
        self._origin_ns: int | None = None

    def start(self) -> None:
        self._origin_ns = self._read_ns()

    def now(self) -> int:
        return from_ns(self._elapsed_ns())

    async def reach(self, position: int) -> int:
        if to_ns(position) <= self._elapsed_ns():
            await asyncio.sleep(0)  # even when behind, arrivals must be read between ticks
        while (early_ns := to_ns(position) - self._elapsed_ns()) > 0:
            await asyncio.sleep(early_ns / 1e9)
        return -early_ns

    @contextlib.contextmanager
    def watching_for_stalls(self, on_stall: Callable[[int], None]) -> Iterator[None]:
        """Calls `on_stall` with the nanoseconds for which the loop stood still, as soon as it runs again."""
        loop = asyncio.get_running_loop()
        heartbeat = _heartbeats[loop] = _heartbeats.get(loop) or _Heartbeat(loop, self._read_ns)
        heartbeat.listeners.add(on_stall)
        try:
            yield
        finally:
            heartbeat.listeners.remove(on_stall)
            if not heartbeat.listeners:
                _heartbeats.pop(loop).timer.cancel()

    def _elapsed_ns(self) -> int:
        return 0 if self._origin_ns is None else self._read_ns() - self._origin_ns


_BEAT_NS = 2_000_000


class _Heartbeat:
    """A timer that shows when the loop stood still, even between two ticks."""

    def __init__(self, loop: asyncio.AbstractEventLoop, read_ns: Callable[[], int]) -> None:
        self.listeners: set[Callable[[int], None]] = set()
        self._loop, self._read_ns = loop, read_ns  # On Windows the loop's own time moves in steps of 16 ms.
        self._due_ns = read_ns()
        self._beat()

    def _beat(self) -> None:
        if (late_ns := self._read_ns() - self._due_ns) > _BEAT_NS:
            for listener in self.listeners:
                listener(late_ns)
        self._due_ns = self._read_ns() + _BEAT_NS
        self.timer = self._loop.call_later(_BEAT_NS / 1e9, self._beat)


_heartbeats: dict[asyncio.AbstractEventLoop, _Heartbeat] = {}  # one serves all of a loop's conversations
