"""Runs someone else's agent on a thread of its own, so that its blocking code cannot stop the clock."""

import asyncio
import contextlib
import ctypes
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import numpy as np

from duplex_sim.agents.interface import Agent, AgentEvent, Audio, Conversation, Line, Played, ToolCall
from duplex_sim.agents.remote.limits import RATES, USUAL_RATES
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, InputError, describe_with_place
from duplex_sim.timebase import RATE, TICK

T = TypeVar("T")

_POOLS = ("asyncio_", "ThreadPoolExecutor", "recorder")  # how their threads' names begin
_GRACE_S = 0.5  # a thread that is not stuck answers well within this


def with_usual_rates(agent: Agent, name: str) -> Agent:
    for rate in (agent.input_rate, agent.output_rate):
        if not isinstance(rate, int) or rate not in RATES:
            raise InputError(f"{name}: {rate!r} is not a usual sample rate. {USUAL_RATES}")
    return agent


class _Host:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="agent", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with contextlib.suppress(SystemExit), contextlib.closing(self._loop):
            self._loop.run_forever()

    async def call(self, work: Callable[[], Awaitable[T]]) -> T:
        async def guarded() -> T:
            try:
                return await work()
            except SystemExit as stop:  # it would end the thread and leave the caller waiting
                raise AgentError(f"The agent called exit({stop.code}).") from None
            except (asyncio.CancelledError, KeyboardInterrupt) as error:  # otherwise mistaken for our own
                raise AgentError(f"The agent raised {describe_with_place(error)}.") from None

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), self._loop))

    async def is_stuck(self) -> bool:
        answered = threading.Event()
        self._loop.call_soon_threadsafe(answered.set)
        return not await asyncio.to_thread(answered.wait, _GRACE_S)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def abandon(self) -> None:
        """Raises in the stuck thread, since a busy loop left running would starve every later case."""
        self.stop()
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
        )


class Isolated(Agent):
    def __init__(self, inner: Agent) -> None:
        self.inner = inner
        self._copy_attributes()

    def _copy_attributes(self) -> None:
        for name in Agent.__annotations__:
            setattr(self, name, getattr(self.inner, name))

    async def load(self) -> None:
        self._host = _Host()
        await self.call(self.inner.load)
        with_usual_rates(self.inner, type(self.inner).__name__)
        self._copy_attributes()  # an agent may learn its rates only from its model

    async def call(self, work: Callable[[], Awaitable[T]]) -> T:
        host = self._host
        try:
            return await host.call(work)
        except asyncio.CancelledError:
            if await host.is_stuck() and host is self._host:
                host.abandon()
                self._host = _Host()
            raise

    def open(self, line: Line) -> Conversation:
        return _IsolatedConversation(line, self)

    async def close(self) -> None:
        try:
            await self.call(self.inner.close)
        finally:
            self._host.stop()


class _ThreadSafeLine:
    def __init__(self, line: Line) -> None:
        self._line, self._loop = line, asyncio.get_running_loop()
        self.prompt, self.tools, self.lockstep = line.prompt, line.tools, line.lockstep

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        if isinstance(event, Audio):  # the agent may fill its buffer again before the clock's thread looks
            event = Audio(np.array(event.samples), event.utterance)
        self._loop.call_soon_threadsafe(self._line.send, event, after_ms)


def _tasks_and_threads() -> set[object]:
    """A pool's threads are left out, since they live on after their work is done."""
    threads = (each for each in threading.enumerate() if not each.name.startswith(_POOLS))
    return {*asyncio.all_tasks(), *threads}


class _IsolatedConversation(Conversation):
    def __init__(self, line: Line, agent: Isolated) -> None:
        super().__init__(_ThreadSafeLine(line))
        self._agent = agent
        self._inner = Conversation(self.line)
        self._background: set[object] = set()
        self._frame_end = 0.0  # by `time.perf_counter`

    async def start(self) -> None:
        async def open_and_start() -> None:
            self._inner = self._agent.inner.open(self.line)
            await self._inner.start()

        await self._agent.call(open_and_start)

    async def hear(self, frame: Samples) -> None:
        hear = self._hear_in_lockstep if self.line.lockstep else self._inner.hear
        await self._agent.call(lambda: hear(frame))

    async def _hear_in_lockstep(self, frame: Samples) -> None:
        """Keeps to real time while work that `hear` started goes on, or the clock would race past it."""
        if not self._background:
            self._frame_end = time.perf_counter()
        before = _tasks_and_threads()
        await self._inner.hear(frame)
        running = _tasks_and_threads()
        self._background = (self._background & running) | (running - before)
        if self._background:
            self._frame_end += TICK / RATE
            await asyncio.sleep(self._frame_end - time.perf_counter())

    async def played(self, played: Played) -> None:
        await self._agent.call(lambda: self._inner.played(played))

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        await self._agent.call(lambda: self._inner.tool_result(call, result))

    async def pressed(self, key: str) -> None:
        await self._agent.call(lambda: self._inner.pressed(key))

    async def finish(self) -> None:
        await self._agent.call(self._inner.finish)

    async def close(self) -> None:
        self.longest_lag_ms = self._inner.longest_lag_ms
        await self._agent.call(self._inner.close)

    def details(self) -> dict[str, Any]:
        return self._inner.details()
