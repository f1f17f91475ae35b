"""The work of scoring one case, packed so that this process, another one or a Dask cluster can do it."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from duplex_sim import storage
from duplex_sim.audio.files import is_mono
from duplex_sim.audio.samples import Samples, from_pcm16, to_pcm16
from duplex_sim.checks.check import Rule
from duplex_sim.errors import InputError
from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import close_gaps
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.recognition import Recogniser, to_recognise
from duplex_sim.recording import store, waveform
from duplex_sim.recording.calls import (
    CallFiles,
    as_text,
    call_manifest,
    name_if_playable,
    transcoder,
)
from duplex_sim.recording.recording import AGENT, AUDIO, USER, Recording
from duplex_sim.scoring import findings, measure
from duplex_sim.scoring.case import Scorer, Transcript
from duplex_sim.scoring.judge import Judge
from duplex_sim.scoring.mono import import_mono
from duplex_sim.scoring.outcomes import add_rules
from duplex_sim.scoring.results import CaseResult, UserWords, Words
from duplex_sim.scoring.roles import Signs, signs_in, why_swapped
from duplex_sim.timebase import TICK, from_s


@dataclass(frozen=True)
class RecordingTask:
    folder: Path
    scorer: Scorer


@dataclass(frozen=True)
class StoredCallTask:
    """Reads a call of a review, and holds its stored words against the rules. It needs no audio."""

    folder: Path
    scorer: Scorer
    rules: Sequence[Rule]
    language: str | None
    keeps_verdicts: bool  # False leaves the review as it is


@dataclass(frozen=True)
class CallTask:
    """Imports a call into `folder`, and scores it."""

    folder: Path
    scorer: Scorer
    call: CallFiles
    for_page: bool  # also write its waveform, and audio that a browser plays
    recogniser: str | None = None  # None asks for no new transcript
    language: str | None = None
    transcript: Transcript | None = None  # an earlier one of the same audio
    contents: tuple[bytes, ...] = ()  # of its files, for a worker that shares no disk with us
    real_time: bool = False

    def with_contents(self) -> "CallTask":
        """A file that cannot be read here must not be looked for on the worker's disk."""
        try:
            if all(file.is_file() for file in self.call.files):
                return replace(self, contents=tuple(file.read_bytes() for file in self.call.files))
            fault = self.call.fault or "No such file."
        except OSError as error:
            fault = _unreadable(error)
        return replace(self, call=replace(self.call, fault=fault))


Task = RecordingTask | StoredCallTask | CallTask


@dataclass
class Scored:
    result: CaseResult
    agent_note: str | None = None  # what a recording's agent says of itself
    audio: str | None = None  # what a call's playable audio is to be named
    is_final: bool = True  # False when another try may give another result
    signs: Signs = field(default_factory=dict)  # of who the agent is in a call


class ScoringWorker:
    def __init__(self) -> None:
        # Every task of a pool carries a copy of one scorer. The first is kept, so its models load once.
        self._scorer: Scorer | None = None

    async def run(self, task: Task) -> Scored:
        self._scorer = self._scorer or task.scorer
        if isinstance(task, RecordingTask):
            recording = store.load(task.folder)
            return Scored(await self._scorer.score(recording), recording.manifest.agent.note)
        if isinstance(task, StoredCallTask):
            return await _check_rules(task, self._scorer.judge)
        stop = threading.Event()
        try:  # on a thread, so that Ctrl-C need not wait for the end of a long call
            return await asyncio.to_thread(_score_call, task, stop)
        finally:
            stop.set()

    async def close(self) -> None:
        if self._scorer and self._scorer.judge:
            await self._scorer.judge.close()


class _Stopped(Exception):
    pass


def failed(call: CallFiles, reason: str, is_final: bool) -> Scored:
    """The reason leaves out the file's name, which stands beside it wherever it is shown."""
    if len(call.files) == 1:
        reason = reason.removeprefix(f"{call.files[0]}: ").removeprefix(f"{call.id}: ")
        reason = reason[:1].upper() + reason[1:]
    else:
        for file in call.files:
            reason = reason.replace(str(file), file.name)
    result = CaseResult(
        id=call.id,
        path="",
        duration_s=0,
        status="error",
        reason=as_text(reason),
        fault="ours",
        mono=call.mono,
    )
    return Scored(result, is_final=is_final)


def _unreadable(error: OSError) -> str:
    return f"This file could not be read ({error.strerror})."


async def _check_rules(task: StoredCallTask, judge: Judge | None) -> Scored:
    found, case = findings.read_call(task.folder)
    asked = storage.digest(
        [rule.model_dump(mode="json") for rule in task.rules], task.language, findings.RULES
    )
    is_checked = (
        case.setup and case.setup.checks == asked and not any(check.unscored for check in case.checks)
    )
    if task.rules and case.status != "error" and (judge or not is_checked):
        if case.speech.get("agent") and not case.words:
            raise InputError(
                f"{case.id}: this review has no words for it. Score the calls again with --rules."
            )
        case.checks, case.task_success = [], None
        manifest = call_manifest(case.id, from_s(case.duration_s))
        recording = Recording(manifest, [], task.folder, lambda: iter(()), task.folder, derived=None)
        await add_rules(case, recording, task.rules, judge, task.language)
        case.setup = case.setup and case.setup.model_copy(update={"checks": asked})
        if task.keeps_verdicts:
            found.found = case.model_dump(mode="json")
            store.write_findings(task.folder, found)
    return Scored(findings.without_details(case, task.folder), signs=signs_in(case))


def _score_call(task: CallTask, stop: threading.Event) -> Scored:
    with _on_this_disk(task) as call, contextlib.ExitStack() as writing:
        peaks, unfinished = [], np.zeros((2, 0), np.float32)
        audio, transcode = None, None

        def on_block(block: Samples) -> None:
            nonlocal unfinished
            if stop.is_set():
                raise _Stopped
            if task.for_page:
                sizes = np.concatenate([unfinished, np.abs(block.T)], axis=1)  # a row for each channel
                sizes, unfinished = np.split(sizes, [sizes.shape[1] // TICK * TICK], axis=1)
                peaks.append(sizes.reshape(2, -1, TICK).max(axis=2))
            if transcode:
                transcode(block)

        try:
            if (mono := not (call.fault or call.files[1:]) and is_mono(call.files[0])) != call.mono:
                call = replace(call, mono=mono, audio_version=None)
            if task.for_page and not call.fault and not (audio := name_if_playable(call)):
                audio, transcode = AUDIO, writing.enter_context(transcoder(call, task.folder))
            importer = import_mono if call.mono else measure.import_and_measure
            recording = importer(call, task.scorer.detector or "silero", on_block)
        except ModelUnavailable as error:
            return failed(call, str(error), is_final=False)
        except InputError as error:
            return failed(call, str(error), is_final=True)
        except OSError as error:
            if not error.filename or Path(error.filename) not in call.files:
                raise  # our own disk, which would fail every other call too
            return failed(call, _unreadable(error), is_final=False)

        transcript = task.transcript
        if task.recogniser and not transcript:
            transcript = _transcribe(recording, Recogniser(task.recogniser, task.language), stop)
        result = asyncio.run(task.scorer.score(recording, transcript))
        signs = signs_in(result)
        if hint := why_swapped(signs, call.mono):
            result.looks_swapped = True
            result.notes.insert(0, hint)
        if transcript:
            result.user_words, result.words = transcript
        if task.for_page:
            last = unfinished.max(axis=1, initial=0)[:, None]
            lanes = to_pcm16(np.hstack([*peaks, last]).T).view(np.uint16)
            if call.mono:  # each lane shows the mix, except where the other speaker has it
                user, agent = _tracks_of(recording)
                for lane, other in ((USER, agent), (AGENT, user)):
                    for start, end in other.speech:
                        lanes[start // TICK : end // TICK + 1, lane] = 0
            storage.write_atomically(task.folder / waveform.FILE, waveform.draw(recording.manifest, lanes))
        return Scored(result, audio=audio, signs=signs)


@contextlib.contextmanager
def _on_this_disk(task: CallTask) -> Iterator[CallFiles]:
    if not task.contents:
        yield task.call
        return
    with storage.scratch_folder() as scratch:
        files = tuple(scratch / str(number) / file.name for number, file in enumerate(task.call.files))
        for file, content in zip(files, task.contents, strict=True):
            storage.write_atomically(file, content)
        yield replace(task.call, files=files)


def _tracks_of(call: Recording) -> tuple[Track, Track]:
    return measure.tracks(call, measure.measure(call, call.manifest.detector))


def _transcribe(recording: Recording, model: Recogniser, stop: threading.Event) -> Transcript:
    """Bypasses the recogniser's cache, so that callers' words lie only in the output that was asked for."""
    tracks = _tracks_of(recording)

    def said(channel: int) -> Iterator[tuple[float, float, str]]:
        turns = close_gaps(tracks[channel].speech, BREATH)
        wider = [to_recognise(turn) for turn in turns]
        for turn, clip in zip(turns, recording.clips(channel, wider), strict=True):
            if stop.is_set():
                raise _Stopped
            yield *turn.to_s(), model.recognise(from_pcm16(clip))

    return (
        [UserWords(*turn) for turn in said(USER)],
        [Words(*turn, unheard="", estimated=False, source="recogniser") for turn in said(AGENT)],
    )
