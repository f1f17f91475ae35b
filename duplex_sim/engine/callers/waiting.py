"""How a caller waits for the agent and hears its words. Each wait yields the silence to send meanwhile."""

import asyncio
import functools
from collections import deque
from collections.abc import Coroutine, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from duplex_sim.audio.samples import Samples, shared_silence
from duplex_sim.checks.evidence import CalledTool, split_text
from duplex_sim.checks.matching import Heard
from duplex_sim.engine.callers.interface import Tick
from duplex_sim.engine.line import RecordedLine
from duplex_sim.engine.script import Clip, render
from duplex_sim.engine.workers.pool import Worker
from duplex_sim.errors import AgentError, InputError
from duplex_sim.floor.spans import Span
from duplex_sim.models.chat import LanguageModel, Message, ModelError, language_model
from duplex_sim.models.recognition import Recogniser, to_recognise
from duplex_sim.recording.format import AudioArrived, Entry, TextArrived, ToolCalled
from duplex_sim.recording.recording import Utterance, utterances_in
from duplex_sim.scenario.cases import Case
from duplex_sim.speech import LOOK_BACK, SpeechTracker
from duplex_sim.timebase import RATE, TICK, from_ms, from_s

T = TypeVar("T")
# It yields sound or, in lock-step, work that must be done before the clock moves on.
Sounding = Generator[Samples | asyncio.Task[Any], None, T]

FINISHED = from_s(1.5)  # of silence, unless a step says otherwise

_SLOW_POLL = from_s(1)  # how often we look for speech whose exact start does not matter yet
_AFTER_TOOL = from_s(10)  # for the agent to speak, once a tool has returned
_TOOL_POLL = from_ms(100)
_LONGEST_DEFERRAL = from_ms(200)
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
            yield shared_silence(RATE)[:length]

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
        every = min(_SLOW_POLL, quiet * 2 // 3)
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
        """Defers a VAD query while ticks are late, since it would delay the other conversations further."""
        latest = self.at + _LONGEST_DEFERRAL
        while self._line.is_behind and self.at < latest:
            yield from self.until(self.at + TICK)

    def _tool_deadline(self, spoke_until: int) -> int:
        """A tool keeps a wait going while it is pending, and until the agent can speak of its result."""
        if self._tools.is_pending:
            return self.at + _TOOL_POLL
        returned = self._tools.last_result_at
        return returned + _AFTER_TOOL if returned is not None and returned >= spoke_until else 0


@dataclass(frozen=True)
class Recognise:
    recogniser: str
    audio: Samples | None  # none only loads the model
    language: str | None = None


@dataclass(frozen=True)
class Think:
    model: str
    messages: list[Message]  # none only loads the model


@dataclass(frozen=True)
class Synthesise:
    case: Case  # whose steps are to be spoken
    folder: Path  # where its voice's path begins


class CallerModels:
    """On the wall clock this runs in its own process, since these libraries hold the GIL for whole ticks."""

    def __init__(self) -> None:
        self._recogniser = functools.cache(Recogniser)
        self._models: dict[str, LanguageModel] = {}

    async def run(self, task: Recognise | Think | Synthesise) -> str | dict[int, Clip]:
        """Raises InputError."""
        try:
            match task:
                case Recognise(spec, audio, language):
                    if audio is None:
                        await asyncio.to_thread(self._recogniser(spec, language).load)
                        return ""
                    return await asyncio.to_thread(self._recogniser(spec, language).transcribe, audio)
                case Synthesise(case, folder):
                    return (await asyncio.to_thread(render, case, folder)).clips
                case Think(spec, messages):
                    return await self._think(spec, messages)
        except ModelError as error:
            raise InputError(str(error)) from None

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()

    async def _think(self, spec: str, messages: list[Message]) -> str:
        if spec not in self._models:
            self._models[spec] = language_model(spec)
            await self._models[spec].chat.load()
        return (await self._models[spec].reply(messages)).value if messages else ""


_MEMORY = from_s(90)  # of audio


class CallerHearing:
    def __init__(
        self, waiter: Waiter, continuous: bool, models: Worker, recogniser: str, language: str | None
    ) -> None:
        self._language = language
        self.calls: list[CalledTool] = []
        self._waiter, self._continuous = waiter, continuous
        self._models, self._recogniser = models, recogniser
        self._entries: list[Entry] = []
        self._audio: deque[Samples] = deque(maxlen=_MEMORY // TICK)

    def notice(self, tick: Tick) -> None:
        self._audio.append(tick.heard)
        for entry in tick.news:
            if isinstance(entry, TextArrived) or (isinstance(entry, AudioArrived) and not self._continuous):
                self._entries.append(entry)
            elif isinstance(entry, ToolCalled):
                self.calls.append(CalledTool(entry.at, entry.name, entry.arguments))

    def own_text(self, since: int) -> str:
        """What the agent says that it has said since then, as far as its audio has played."""
        now = self._waiter.agent_speech.length
        self._entries = [entry for entry in self._entries if entry.at > min(since, now) - _MEMORY]
        if self._continuous:
            texts = (entry for entry in self._entries if isinstance(entry, TextArrived))
            return "".join(piece.text for piece in texts if since <= piece.start <= now).strip()
        parts = (_played_part(utterance, Span(since, now)) for utterance in utterances_in(self._entries))
        return " ".join(filter(None, parts))

    def words(self, since: int) -> Sounding[Heard]:
        if not (speech := self._waiter.agent_speech.speech(since)):
            return Heard("")
        if text := self.own_text(since):
            return Heard(text, language=self._language)
        origin = self._waiter.agent_speech.length - len(self._audio) * TICK
        spoken = Span(max(since, speech[0].start), speech[-1].end)
        start, end = (max(origin, edge) for edge in to_recognise(spoken))
        task = Recognise(
            self._recogniser, np.concatenate(self._audio)[start - origin : end - origin], self._language
        )
        return Heard(
            (yield from self._waiter.for_work(self._models.run(task))),
            recognised=True,
            language=self._language,
        )


def _played_part(utterance: Utterance, window: Span) -> str:
    if not any(chunk.span.overlap(window) for chunk in utterance.chunks):
        return ""
    played = sum(chunk.span.overlap(Span(0, window.end)) for chunk in utterance.chunks)
    return split_text(utterance.text, played / utterance.length)[0]
