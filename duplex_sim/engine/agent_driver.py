"""Carries the user's audio to the agent, and turns whatever goes wrong in there into the line's failure."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from duplex_sim.agents.interface import Agent, Conversation, Played
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples
from duplex_sim.clock.drivers import Clock
from duplex_sim.engine.line import RecordedLine, ToolResult
from duplex_sim.errors import AgentError, InputError, describe_with_place
from duplex_sim.recording.format import KeyPressed
from duplex_sim.recording.journal import EventLog
from duplex_sim.scenario.cases import Case
from duplex_sim.spec import redact
from duplex_sim.timebase import RATE, TICK, from_ms, to_ns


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


_TICK_NS = to_ns(TICK)
_Message = Samples | Played | ToolResult | KeyPressed


class AgentDriver:
    """In lock-step the clock waits for the agent. On the wall clock the agent may fall behind."""

    def __init__(self, agent: Agent, case: Case, clock: Clock, log: EventLog, timeout_s: float) -> None:
        self.line = RecordedLine(case, clock, agent.output_rate, log, self._tell, agent.continuous)
        self.uplink: Callable[[int], int] = lambda sent: sent  # when what is sent at a position arrives
        self.longest_backlog = 0  # samples
        self.connect_ms = 0
        self.details: dict[str, Any] = {}
        self.agent, self._watchdog = agent, Watchdog(timeout_s)
        self._conversation = Conversation(self.line)
        self._resampler = Resampler(RATE, agent.input_rate)
        self._inbox: deque[_Message] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._clock, self.log = clock, log
        self._reports: deque[tuple[int, _Message]] = deque()  # still crossing the network
        self._began_ns: int | None = None  # when the agent was given the frame that it is working on
        self._lag_ns = 0  # the compute of earlier frames that did not fit into their 20 ms

    async def start(self) -> None:
        async def open_and_start() -> None:
            self._conversation = self.agent.open(self.line)
            await self._conversation.start()

        now = asyncio.get_running_loop().time  # the same clock as time.monotonic
        began = now()
        await self._guarded(open_and_start, "start")
        self.connect_ms = round(1000 * (now() - (self._conversation.dialled_at or began)))

    def press(self, key: str, at: int) -> None:
        self.log.add(pressed := KeyPressed(at=at, key=key))
        self._tell(pressed)

    async def feed(self, frame: Samples) -> None:
        if not self.line.is_open:
            return
        self.longest_backlog = max(self.longest_backlog, len(self._inbox) * TICK)
        while self._reports and self._reports[0][0] <= self._clock.now():
            self._post(self._reports.popleft()[1])
        for result in (
            self.line.tool_player.results(self._clock.now()) if self.line.tool_player.is_pending else ()
        ):
            self._post(result)
        self._post(self._resampler.process(frame.copy()))
        if self.line.lockstep:
            self._began_ns = time.perf_counter_ns()
            await self._work()
            spent_ns, self._began_ns = time.perf_counter_ns() - self._began_ns, None
            self.log.ticks.compute_us.append(spent_ns // 1000)
            self._lag_ns = max(0, self._lag_ns + spent_ns - _TICK_NS)

    def compute_lag_ms(self) -> int:
        """In lock-step, how far behind real time the agent's compute would have left it by now."""
        under_way_ns = time.perf_counter_ns() - self._began_ns if self._began_ns else 0
        return (self._lag_ns + under_way_ns) // 1_000_000

    async def drain(self) -> None:
        """Lets an agent that is behind take the rest, which is how a hang near the end comes to light."""
        if self._worker and self.line.is_open:
            await self._worker
        if self.line.is_open:
            await self._guarded(self._conversation.finish, "finish")

    async def close(self) -> None:
        self.line.close()
        if self._worker:
            self._worker.cancel()
            await asyncio.wait([self._worker])

        async def read_details() -> None:
            self.details = json.loads(redact(json.dumps(self._conversation.details(), default=str)))

        # The line is closed, so a failure in `close` cannot spoil what was already recorded.
        await self._guarded(self._conversation.close, "close")
        await self._guarded(read_details, "details")
        self._watchdog.close()
        self.longest_backlog = max(self.longest_backlog, from_ms(self._conversation.longest_lag_ms))

    def _tell(self, message: _Message) -> None:
        now = self._clock.now()
        if (at := self.uplink(now)) > now or self._reports:
            self._reports.append((at, message))
        else:
            self._post(message)

    def _post(self, item: _Message) -> None:
        self._inbox.append(item)
        if not self.line.lockstep and (self._worker is None or self._worker.done()):
            self._worker = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._inbox and self.line.is_open:
            item = self._inbox.popleft()
            if isinstance(item, np.ndarray):
                await self._guarded(self._conversation.hear, "hear", item)
            elif isinstance(item, Played):
                await self._guarded(self._conversation.played, "played", item)
            elif isinstance(item, ToolResult):
                await self._guarded(self._conversation.tool_result, "tool_result", item.call, item.result)
            else:
                await self._guarded(self._conversation.pressed, "pressed", item.key)

    async def _guarded(self, call: Callable[..., Awaitable[None]], name: str, *given: object) -> None:
        try:
            with self._watchdog:
                await call(*given)
        except (Exception, asyncio.CancelledError) as error:
            failure = agent_failure(error)
            hung = (
                f"The agent hung: {name}() did not return within {self._watchdog.timeout_s:g} s. "
                "If it is only slow, raise --agent-timeout."
            )
            self.line.fail(hung if self._watchdog.expired else failure)


def agent_failure(error: Exception | asyncio.CancelledError) -> AgentError:
    """An agent's exception in one line, with the place where it was raised.

    A cancellation of our own task is raised again. Any other came from the agent, and is its failure.
    """
    if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
        raise error
    if isinstance(error, AgentError | InputError):
        return error if isinstance(error, AgentError) else AgentError(str(error))
    return AgentError(f"The agent raised {describe_with_place(error)}.")


async def load(agent: Agent) -> None:
    """Raises InputError for what the user must mend, and AgentError for any other failure."""
    try:
        await agent.load()
    except InputError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        raise agent_failure(error) from None


async def unload(agent: Agent) -> None:
    """Every recording is already made, so a failure here costs nothing."""
    with contextlib.suppress(Exception):
        await asyncio.wait_for(agent.close(), agent.timeout_s)
