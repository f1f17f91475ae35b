"""One conversation: its manifest, log and audio, whether a script, a microphone or a file gave them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, JsonValue

from duplex_sim.audio.samples import Pcm16, Samples, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import Span
from duplex_sim.recording.format import (
    AudioArrived,
    Cleared,
    Entry,
    HungUp,
    Manifest,
    StepPlayed,
    TextArrived,
    ToolCalled,
    ToolReturned,
    Underrun,
    UtteranceEnded,
)
from duplex_sim.scenario.schema import Step

T = TypeVar("T")

USER, AGENT = 0, 1  # the channels

AUDIO = "audio.flac"
AGENT_INPUT = "agent-input.flac"  # only under line conditions: what the agent heard
FINDINGS = "findings.json"


def control_name(step: int) -> str:
    return f"control-{step}"


@dataclass
class Utterance:
    chunks: list[AudioArrived] = field(default_factory=list)
    texts: list[TextArrived] = field(default_factory=list)
    ended: bool = False  # the agent sent all of it

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.texts).strip()

    @property
    def length(self) -> int:
        return sum(chunk.length for chunk in self.chunks if not chunk.resumed)

    @property
    def heard(self) -> int:
        return sum(chunk.heard for chunk in self.chunks)

    @property
    def span(self) -> Span:
        """From its first heard sample to its last; empty when none of it was heard."""
        heard = [chunk.span for chunk in self.chunks if chunk.heard]
        if not heard:
            at = min([chunk.at for chunk in self.chunks] + [text.at for text in self.texts])
            return Span(at, at)
        return Span(heard[0].start, heard[-1].end)


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: dict[str, JsonValue] | None
    span: Span  # from the call to its result or, if it has none, to the end of the recording
    has_returned: bool
    result: JsonValue


@dataclass
class Recording:
    manifest: Manifest
    log: list[Entry]
    audio_path: Path
    read_audio: Callable[[], Iterator[Samples]]
    folder: Path | None = None  # None for one that is stored nowhere, such as an imported call
    # What scoring has worked out, by file name. None stores it in the folder; a dict leaves that untouched.
    derived: dict[str, BaseModel | None] | None = field(default_factory=dict)
    controls: dict[int, "Recording"] = field(default_factory=dict)  # by step; others are read from the folder

    @property
    def path(self) -> Path:
        """What a user would name it by."""
        return self.folder or self.audio_path

    def blocks(self) -> Iterator[Samples]:
        """Of shape (samples, 2), so that a long recording need not sit in memory."""
        left = self.manifest.length
        for block in self.read_audio():
            if (left := left - len(block)) < 0:
                break
            yield block
        if left:
            raise InputError(
                f"{self.audio_path}: its length differs from the manifest's. Run this case again."
            )

    def channel(self, index: int) -> Pcm16:
        return np.concatenate([to_pcm16(block[:, index]) for block in self.blocks()])

    def clips(self, index: int, spans: Iterable[Span]) -> Iterator[Pcm16]:
        """Of one channel, for spans in the order of their starts, without holding what lies between them."""
        blocks, held, start = self.blocks(), np.zeros(0, np.int16), 0
        for span in spans:
            while start + len(held) < span.end and (block := next(blocks, None)) is not None:
                passed = min(span.start - start, len(held))
                held, start = np.concatenate([held[passed:], to_pcm16(block[:, index])]), start + passed
            yield held[span.start - start : span.end - start].copy()

    def entries(self, kind: type[T]) -> list[T]:
        return [entry for entry in self.log if isinstance(entry, kind)]

    @cached_property
    def steps(self) -> list[StepPlayed]:
        return self.entries(StepPlayed)

    @property
    def script(self) -> list[tuple[Step, StepPlayed]]:
        """Each step, and how it was played. A recording that failed may lack the last ones."""
        return list(zip(self.manifest.case.steps, self.steps, strict=False))

    @cached_property
    def tools(self) -> list[ToolUse]:
        returns, uses = {entry.call: entry for entry in self.entries(ToolReturned)}, []
        for call in self.entries(ToolCalled):
            returned = returns.get(call.call)
            end, result = (returned.at, returned.result) if returned else (self.manifest.length, None)
            span = Span(call.at, max(call.at, end))
            uses.append(ToolUse(call.name, call.arguments, span, bool(returned), result))
        return uses

    @cached_property
    def hang_up(self) -> HungUp | None:
        return next(iter(self.entries(HungUp)), None)

    @property
    def agent_hang_up(self) -> HungUp | None:
        return self.hang_up if self.hang_up and self.hang_up.by == "agent" else None

    @cached_property
    def underruns(self) -> list[Span]:
        return [Span(underrun.at, underrun.end) for underrun in self.entries(Underrun)]

    @cached_property
    def cuts(self) -> list[int]:
        return [cleared.at for cleared in self.entries(Cleared) if cleared.cut]

    @cached_property
    def utterances(self) -> list[Utterance]:
        return utterances_in(self.log)


def utterances_in(log: Iterable[Entry]) -> list[Utterance]:
    found: dict[int, Utterance] = {}
    for entry in log:
        if isinstance(entry, AudioArrived):
            found.setdefault(entry.utterance, Utterance()).chunks.append(entry)
        elif isinstance(entry, TextArrived):
            found.setdefault(entry.utterance, Utterance()).texts.append(entry)
        elif isinstance(entry, UtteranceEnded) and entry.utterance in found:
            found[entry.utterance].ended = True
    return list(found.values())
