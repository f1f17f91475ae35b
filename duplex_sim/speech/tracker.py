"""Follows a call as its audio comes in. The scripted caller, `live` and scoring all hear it through this."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, has_sound, silence
from duplex_sim.floor.events import OTHER, Speaker
from duplex_sim.floor.spans import Span
from duplex_sim.speech.inputs import InputMaker, Spectra, Spectrometer
from duplex_sim.speech.levels import FRAME, frame_powers, quiet_margins
from duplex_sim.speech.network import OUTPUTS, Network
from duplex_sim.speech.utterances import GRID, Bleed, ChannelSpeech, Heard, talks_through
from duplex_sim.speech.vad import VAD_RATE, VAD_STEP, DetectorName
from duplex_sim.timebase import RATE, from_s

LOOK_BACK = from_s(20)  # so that a question costs the same however long the conversation has lasted

_BATCH = 250 * GRID  # 40 s at most; each batch has a fixed cost, and longer ones only take more memory
_FORESIGHT = 375 * GRID  # 60 s
_LONGEST_CACHED = from_s(160)  # no more audio than this is left waiting because its answers were known
_CACHE_SIZE = 2000

T = TypeVar("T")


class _Rows:
    """An array that grows at its end, without being copied each time."""

    def __init__(self, shape: tuple[int, ...] = (), dtype: type = np.float32) -> None:
        self._room: NDArray[Any] = np.zeros((0, *shape), dtype=dtype)
        self.filled = self._room

    def grow(self, count: int) -> NDArray[Any]:
        """Returns the new rows, which are zeros."""
        start, end = len(self.filled), len(self.filled) + count
        if end > len(self._room):
            self._room = np.zeros((2 * end, *self._room.shape[1:]), dtype=self._room.dtype)
            self._room[:start] = self.filled
        self.filled = self._room[:end]
        return self.filled[start:]


class _Framer:
    def __init__(self, length: int) -> None:
        self._length, self._held = length, silence(0)

    def __call__(self, samples: Samples) -> Samples:
        """The frames that these samples complete, a row each."""
        samples = np.concatenate([self._held, samples]) if len(self._held) else np.ascontiguousarray(samples)
        whole = len(samples) - len(samples) % self._length
        self._held = samples[whole:].copy()
        return samples[:whole].reshape(-1, self._length)


class _Channel:
    """Keeps what has been heard of one speaker, which takes about 9 MB an hour."""

    def __init__(self, speaker: Speaker, detector: DetectorName, has_foresight: bool) -> None:
        self._inputs, self._network = InputMaker(speaker, detector, 0 if has_foresight else None), Network()
        self._framer = _Framer(FRAME)
        self._power, self._margins = _Rows(), _Rows((2,), np.uint8)
        self._chances, self._echo = _Rows((OUTPUTS,)), _Rows((3,))

    def add_samples(self, samples: Samples) -> None:
        frames = self._framer(samples)
        power, margins = self._power.grow(len(frames)), self._margins.grow(len(frames))
        if has_sound(frames):
            power[:] = frame_powers(frames)
            margins[:] = quiet_margins(frames, power)

    def add_spectra(self, own: Spectra, other: Spectra) -> None:
        first, echo = len(self._chances.filled), self._echo.grow(len(own.level))
        self._chances.grow(len(own.level))
        if inputs := self._inputs(own, other):
            steps, chances = self._network(first + inputs.steps, inputs.values)
            self._chances.filled[steps] = chances
            source_db = inputs.echo.source[..., -1].max(axis=1)
            echo[inputs.steps] = np.array([inputs.echo.strength, inputs.echo.lag, source_db]).T

    def heard(self, start: int = 0) -> Heard:
        """From that position on, which is a multiple of GRID."""
        rows = self._power, self._margins, self._chances, self._echo
        return Heard(*(each.filled for each in rows)).after(start)


class CallTracker:
    """Finds the speakers in the two channels of a call. Any chunking of the audio gives the same result.

    A file differs from a conversation in two ways, both of which use its first minute. The user's level is
    known from the start, so that a television is not taken for them before they first speak. And the frames
    are aligned to the loudest moment, since edges in noise depend a little on where the frames fall, and
    trimming a file should not move its latencies.
    """

    def __init__(
        self, detector: DetectorName, is_file: bool = True, speakers: Sequence[Speaker] = ("user", "agent")
    ) -> None:
        self._channels = {each: _Channel(each, detector, is_file and each == "user") for each in speakers}
        self._fronts = {
            each: (Resampler(RATE, VAD_RATE), _Framer(VAD_STEP), Spectrometer()) for each in OTHER
        }
        self._is_opening = is_file
        self._least_batch = _BATCH // 2 if is_file else 0
        self._held: list[tuple[Samples, Samples]] = []  # a file's blocks, until there are enough for a batch
        self._lead = 0  # samples of silence that were put first, to align the frames

    def feed(self, said: Samples, heard: Samples) -> None:
        """The next samples of the user's channel, and as many of the agent's."""
        self._held.append((said, heard))
        enough = _FORESIGHT if self._is_opening else self._least_batch
        if sum(len(block) for block, _ in self._held) >= enough:
            self._catch_up()

    def speech(self, speaker: Speaker, since: int) -> list[Span]:
        """See `SpeechTracker.speech`."""
        self._catch_up()
        origin = max(0, since - LOOK_BACK) // GRID * GRID
        found = self._channels[speaker].heard(origin).utterances(since + self._lead - origin)
        return [span.shifted(origin - self._lead) for span in found]

    def bleed(self, speaker: Speaker, since: int) -> Bleed | None:
        return self._channels[speaker].heard(max(0, since) // GRID * GRID).bleed()

    def result(self) -> dict[Speaker, ChannelSpeech]:
        self._catch_up()
        found = {each: channel.heard().result(self._lead) for each, channel in self._channels.items()}
        if len(found) == 2:
            found["user"].doubts.extend(talks_through(found["user"].spans, found["agent"].spans))
        return found

    def _catch_up(self) -> None:
        if not self._held:
            return
        held, self._held = self._held, []
        said, heard = map(np.concatenate, zip(*held, strict=True)) if held[1:] else held[0]
        if self._is_opening:
            first = {"user": said[:_FORESIGHT], "agent": heard[:_FORESIGHT]}
            self._is_opening, self._lead = False, -_loudest_moment(*first.values()) % GRID
            self._analyse({each: np.concatenate([silence(self._lead), first[each]]) for each in OTHER})
            said, heard = said[_FORESIGHT:], heard[_FORESIGHT:]
        for start in range(0, len(said), _BATCH):
            self._analyse({"user": said[start : start + _BATCH], "agent": heard[start : start + _BATCH]})

    def _analyse(self, audio: dict[Speaker, Samples]) -> None:
        spectra = {}
        for speaker, (resampler, framer, spectrometer) in self._fronts.items():
            if len(steps := framer(resampler.process(audio[speaker]))):
                spectra[speaker] = spectrometer(steps)
        for speaker, channel in self._channels.items():
            channel.add_samples(audio[speaker])
            if spectra:
                channel.add_spectra(spectra[speaker], spectra[OTHER[speaker]])


def _loudest_moment(said: Samples, heard: Samples) -> int:
    """Where the loudest 5 ms of the first 15 s begin."""
    total = (np.square(said[: 15 * RATE]) + np.square(heard[: 15 * RATE])).cumsum(dtype=np.float64)
    return int((total[FRAME:] - total[:-FRAME]).argmax()) if len(total) > FRAME else 0


_CACHE = OrderedDict[Hashable, object]()


class SpeechTracker:
    """One speaker in a conversation. Audio waits until it is asked about, since batches are far cheaper.

    In lock-step it reuses the answers of any tracker that heard the very same audio, as in a control, a
    repeat or another level. On the wall clock, the backlog that this leaves could make a tick late.
    """

    def __init__(
        self, detector: DetectorName = "silero", lockstep: bool = False, speaker: Speaker = "agent"
    ) -> None:
        self.length = 0
        self.backlog = 0  # how much of that is waiting to be analysed
        self._sound_until = 0  # the speaker's channel is digitally silent after this
        self._speaker, self._call = speaker, CallTracker(detector, is_file=False, speakers=[speaker])
        self._digest = hashlib.sha256(f"{detector} {speaker}".encode()) if lockstep else None
        self._waiting: list[tuple[Samples, Samples]] = []

    def feed(self, own: Samples, other: Samples | None = None) -> None:
        """`other` is the other speaker's audio at the same time. Its echo is then not taken for speech."""
        self._waiting.append((own, other := silence(len(own)) if other is None else other))
        start, self.length = self.length, self.length + len(own)
        self.backlog += len(own)
        for index, samples in enumerate((own, other)):
            if (raw := samples.tobytes()) != bytes(len(raw)):  # faster than asking NumPy
                self._sound_until = self._sound_until if index else self.length
                if self._digest:
                    self._digest.update((2 * start + index).to_bytes(8) + raw)

    def catch_up(self) -> None:
        """Analyses the waiting audio now, so that it neither piles up nor delays a later question."""
        if self._waiting:
            self.backlog = 0
            (own, other), self._waiting = map(np.concatenate, zip(*self._waiting, strict=True)), []
            self._call.feed(*((other, own) if self._speaker == "agent" else (own, other)))

    def speech(self, since: int = 0) -> list[Span]:
        """The utterances so far that end after `since`. The last 0.8 s of them may still change.

        One that began more than LOOK_BACK before `since` seems to begin there.
        """
        if self._sound_until <= since:
            return []
        return list(self._answer(since, lambda: self._call.speech(self._speaker, since)))

    def bleed(self) -> Bleed | None:
        """The other speaker's echo, in the last LOOK_BACK."""
        return self._answer("bleed", lambda: self._call.bleed(self._speaker, self.length - LOOK_BACK))

    def result(self) -> ChannelSpeech:
        return self._answer("result", lambda: self._call.result()[self._speaker])

    def _answer(self, question: Hashable, find: Callable[[], T]) -> T:
        if self._digest is None or self.length > _LONGEST_CACHED:
            self.catch_up()
            return find()
        if (key := (self._digest.digest(), self.length, question)) in _CACHE:
            return cast(T, _CACHE[key])
        self.catch_up()
        found = _CACHE[key] = find()
        if len(_CACHE) > _CACHE_SIZE:
            _CACHE.popitem(last=False)
        return found


def speech_in(samples: Samples) -> list[Span]:
    """The utterances in one whole clip. It is heard as an agent's channel, on which a quiet voice counts."""
    tracker = SpeechTracker()
    tracker.feed(np.concatenate([samples, silence(from_s(0.8))]))
    return [Span(start, min(end, len(samples))) for start, end in tracker.speech() if start < len(samples)]
