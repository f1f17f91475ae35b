"""Scores one call into a folder, in this process, in another or on Dask."""

import asyncio
import contextlib
import tempfile
import threading
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from duplex_sim.audio.samples import Samples, from_pcm16, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.floor.events import BREATH, Speaker
from duplex_sim.floor.spans import Span, close_gaps
from duplex_sim.models.recognition import DEFAULT_RECOGNISER, RECOGNISER_MARGIN, Recogniser
from duplex_sim.recording import playable, waveform
from duplex_sim.recording.format import VERSION
from duplex_sim.recording.importers.call import audio_digest
from duplex_sim.recording.importers.folder import CallFiles, as_text
from duplex_sim.recording.recording import AGENT, AUDIO, USER, Recording
from duplex_sim.scoring import findings, measure
from duplex_sim.scoring.calls.channels import why_swapped
from duplex_sim.scoring.calls.stored import StoredCall
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.results import CaseResult, UserWords, Words
from duplex_sim.scoring.words import Transcriber
from duplex_sim.speech import DetectorName
from duplex_sim.storage import digest
from duplex_sim.timebase import TICK, from_s, to_s


@dataclass(frozen=True)
class CallSettings:
    detector: DetectorName = "silero"
    moments: Mapping[str, float] = field(default_factory=dict)
    recogniser: str | None = None  # None asks for no transcript

    def key(self, call: CallFiles) -> str | None:
        """A digest of all that decides the result.

        It reads the audio, since sizes and dates can stay the same.
        """
        if call.fault or not all(file.is_file() for file in call.files):
            return None
        try:
            return digest(audio_digest(call), asdict(self), VERSION, measure.METHOD, findings.RULES)
        except OSError:
            return None


@dataclass(frozen=True)
class CallTask:
    call: CallFiles
    settings: CallSettings
    folder: Path
    for_page: bool  # also write its waveform, and audio that a browser plays
    contents: tuple[bytes, ...] = ()  # of its files, for a worker that shares no disk with us
    real_time: bool = False


class _Stopped(Exception):
    pass


class CallWorker:
    async def run(self, task: CallTask) -> StoredCall:
        """On a thread, so that Ctrl-C need not wait for the end of a long call."""
        stop = threading.Event()
        try:
            return await asyncio.to_thread(_score, task, stop)
        finally:
            stop.set()

    async def close(self) -> None:
        pass


def failed(call: CallFiles, reason: str) -> CaseResult:
    """The reason leaves out the file's name, which stands beside it wherever it is shown."""
    if len(call.files) == 1:
        reason = reason.removeprefix(f"{call.files[0]}: ").removeprefix(f"{call.id}: ")
        reason = reason[:1].upper() + reason[1:]
    else:
        for file in call.files:
            reason = reason.replace(str(file), file.name)
    return CaseResult(id=call.id, path="", duration_s=0, status="error", reason=as_text(reason), fault="ours")


def _score(task: CallTask, stop: threading.Event) -> StoredCall:
    with _on_this_disk(task) as call, contextlib.ExitStack() as writing:
        key = task.settings.key(call) if task.for_page else None  # only a review that is kept can be reused
        peaks, unfinished = [], np.zeros((0, 2), np.int16)
        audio, transcode = None, None

        def on_block(block: Samples) -> None:
            nonlocal unfinished
            if stop.is_set():
                raise _Stopped
            if task.for_page:
                pcm = np.concatenate([unfinished, to_pcm16(block)])
                pcm, unfinished = np.split(pcm, [len(pcm) - len(pcm) % TICK])
                peaks.append(waveform.peaks_of(pcm))
            if transcode:
                transcode(block)

        try:
            if task.for_page and not call.fault and not (audio := playable.name_if_playable(call)):
                task.folder.mkdir(parents=True, exist_ok=True)
                audio, transcode = AUDIO, writing.enter_context(playable.transcoder(call, task.folder))
            recording = measure.import_and_measure(call, task.settings.detector, on_block)
        except InputError as error:
            return StoredCall(key=key, result=failed(call, str(error)))
        except OSError as error:
            if not error.filename or Path(error.filename) not in call.files:
                raise  # our own disk, which would fail every other call too
            return StoredCall(result=failed(call, f"This file could not be read ({error.strerror})."))

        scorer = Scorer("strict", None, Transcriber(DEFAULT_RECOGNISER), moments=task.settings.moments)
        result = asyncio.run(scorer.score(recording))
        if result.status == "ok" and (hint := why_swapped(result)):
            result.looks_swapped = True
            result.notes.insert(0, hint)
        if task.settings.recogniser:
            _transcribe(result, recording, Recogniser(task.settings.recogniser), stop)
        if task.for_page:
            task.folder.mkdir(parents=True, exist_ok=True)
            drawn = waveform.draw(recording.manifest, np.concatenate([*peaks, waveform.peaks_of(unfinished)]))
            (task.folder / waveform.FILE).write_text(drawn, encoding="utf-8")
        return StoredCall(key=key, audio=audio, result=result)


@contextlib.contextmanager
def _on_this_disk(task: CallTask) -> Iterator[CallFiles]:
    if not task.contents:
        yield task.call
        return
    with tempfile.TemporaryDirectory(prefix="duplex-sim-") as scratch:
        files = tuple(Path(scratch, str(number), file.name) for number, file in enumerate(task.call.files))
        for file, content in zip(files, task.contents, strict=True):
            file.parent.mkdir()
            file.write_bytes(content)
        yield replace(task.call, files=files)


def _transcribe(result: CaseResult, recording: Recording, model: Recogniser, stop: threading.Event) -> None:
    def said(speaker: Speaker, channel: int) -> Iterator[tuple[float, float, str]]:
        turns = close_gaps([Span(from_s(a), from_s(b)) for a, b in result.speech.get(speaker, ())], BREATH)
        wider = [Span(max(0, turn.start - RECOGNISER_MARGIN), turn.end + RECOGNISER_MARGIN) for turn in turns]
        for turn, clip in zip(turns, recording.clips(channel, wider), strict=True):
            if stop.is_set():
                raise _Stopped
            yield to_s(turn.start), to_s(turn.end), model.transcribe(from_pcm16(clip))

    result.user_words = [UserWords(start_s=a, end_s=b, text=text) for a, b, text in said("user", USER)]
    result.words = [Words(a, b, text, "", False, "recogniser") for a, b, text in said("agent", AGENT)]
