"""`asyncio.timeout` for calls that come on every tick, where a timer for each costs more than the call."""

import asyncio
from typing import Any


class Watchdog:
    """Guards one call at a time. A call that overruns is cancelled, and raises TimeoutError."""

    def __init__(self, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.expired = False  # in the latest call
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[Any] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = 0.0

    def __enter__(self) -> None:
        self._task, self.expired = asyncio.current_task(self._loop), False
        self._deadline = self._loop.time() + self.timeout_s
        self._timer = self._timer or self._loop.call_at(self._deadline, self._look, self._deadline)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task, self._task = self._task, None
        if self.expired and task and task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise TimeoutError

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self, set_for: float) -> None:
        self._timer = None
        if self._task and self._deadline > set_for:  # a later call is under way
            self._timer = self._loop.call_at(self._deadline, self._look, self._deadline)
        elif self._task:
            self.expired = True
            self._task.cancel()
