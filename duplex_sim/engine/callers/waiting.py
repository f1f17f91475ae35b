"""How a caller lets time pass. Each wait is a generator of the silence that the caller sends meanwhile."""

import asyncio
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.engine.line import RecordedLine
from duplex_sim.errors import AgentError, InputError
from duplex_sim.floor.spans import Span
from duplex_sim.speech import LOOK_BACK, SpeechTracker
from duplex_sim.timebase import RATE, TICK, from_ms, from_s

T = TypeVar("T")
# It yields sound or, in lock-step, work that must be done before the clock moves on.
Sounding = Generator[Samples | asyncio.Task[Any], None, T]

FINISHED = from_s(1.5)  # of silence, unless a step says otherwise

_UNHURRIED = from_s(1)  # how often we look for speech whose exact start does not matter yet
_AFTER_TOOL = from_s(10)  # for the agent to speak, once a tool has returned
_TOOL_LOOK = from_ms(100)
_LONGEST_PUT_OFF = from_ms(200)
_SLOWEST_WORK = from_s(10)  # on the wall clock; an agent that is left waiting longer may well give up


class CallerFailure(Exception):
    """The caller could not perform its steps, so the case is `invalid`."""


class Waiter:
    def __init__(self, agent_speech: SpeechTracker, line: RecordedLine) -> None:
        self.at = 0  # where the caller's next sound will begin
        self.spoke_until = 0  # the end of its latest turn
        self.agent_speech, self._line, self._tools = agent_speech, line, line.tool_player

    def until(self, position: int) -> Sounding[None]:
        while self.at < position:
            length = min(position - self.at, RATE)
            self.at += length
            yield silence(length)

    def for_speech(self, since: int, deadline: int, every: int = TICK) -> Sounding[list[Span]]:
        """The agent's speech that goes on after `since`, at the first look that finds any."""
        while not (speech := self.agent_speech.speech(since)):
            if self.at >= (deadline := max(deadline, self._tool_deadline(since))):
                break
            yield from self.until(min(deadline, self.at + every))
            if every > TICK:
                yield from self._for_spare_time()
        return speech

    def for_finish(self, start_by: int, end_by: int, quiet: int = FINISHED, since: int = 0) -> Sounding[bool]:
        """Whether the agent spoke after the user's turn and `since`, and then kept quiet for that long."""
        every = min(_UNHURRIED, quiet * 2 // 3)
        speech = yield from self.for_speech(max(since, self.spoke_until), min(start_by, end_by), every)
        while speech:
            latest = speech[-1]
            finished_at = max(latest.end + quiet, tool_deadline := self._tool_deadline(latest.end))
            if self.at >= finished_at:
                return True
            if self.at >= (end_by := max(end_by, tool_deadline and tool_deadline + LOOK_BACK)):
                break
            yield from self.until(min(end_by, finished_at, self.at + every if tool_deadline else end_by))
            yield from self._for_spare_time()
            speech = self.agent_speech.speech(max(latest.start, latest.end - LOOK_BACK)) or speech
        return False

    def for_work(self, work: Coroutine[Any, Any, T]) -> Sounding[T]:
        """In lock-step it takes no time. On the wall clock the caller is silent until it is done."""
        task, deadline = asyncio.create_task(work), self.at + _SLOWEST_WORK
        try:
            while not task.done():
                if self._line.lockstep:
                    yield task
                elif self.at >= deadline:
                    raise CallerFailure(f"It took over {_SLOWEST_WORK // RATE} s to react.")
                else:
                    yield from self.until(self.at + TICK)
            return task.result()
        except (InputError, AgentError) as error:  # the second is from a worker process that died
            raise CallerFailure(str(error)) from None
        finally:
            task.cancel()

    def _for_spare_time(self) -> Sounding[None]:
        """A look for speech takes milliseconds, which would make every other conversation later still."""
        latest = self.at + _LONGEST_PUT_OFF
        while self._line.is_behind and self.at < latest:
            yield from self.until(self.at + TICK)

    def _tool_deadline(self, spoke_until: int) -> int:
        """A tool keeps a wait going while it is pending, and until the agent can speak of its result."""
        if self._tools.is_pending:
            return self.at + _TOOL_LOOK
        returned = self._tools.last_result_at
        return returned + _AFTER_TOOL if returned is not None and returned >= spoke_until else 0
