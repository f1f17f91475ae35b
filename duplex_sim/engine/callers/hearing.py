"""The agent's words as a caller knows them in mid-call: its own text, or else the recogniser's."""

import asyncio
import functools
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duplex_sim.audio.samples import Samples
from duplex_sim.checks.evidence import CalledTool, split_text
from duplex_sim.checks.matching import Heard
from duplex_sim.engine.callers.interface import Tick
from duplex_sim.engine.callers.waiting import Sounding, Waiter
from duplex_sim.engine.script import Clip, render
from duplex_sim.engine.workers.pool import Worker
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import Span
from duplex_sim.models.chat import LanguageModel, Message, ModelError, language_model
from duplex_sim.models.recognition import RECOGNISER_MARGIN, Recogniser
from duplex_sim.recording.format import AudioArrived, Entry, TextArrived, ToolCalled
from duplex_sim.recording.recording import Utterance, utterances_in
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import TICK, from_s

# A caller's slow work: recognising, thinking and synthesising.
#
# On the wall clock this worker runs in a process of its own, since those libraries hold Python's lock for
# long enough to make a tick late.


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
        self._waiter, self._continuous, self._models, self._recogniser = (
            waiter,
            continuous,
            models,
            recogniser,
        )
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
        start, end = (
            max(origin, max(since, speech[0].start) - RECOGNISER_MARGIN),
            speech[-1].end + RECOGNISER_MARGIN,
        )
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
