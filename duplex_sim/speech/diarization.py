"""Who spoke when, in a call whose two speakers share one channel.

The tracker has already found the speech. Its edges are kept, since they are more exact than the model's.

1. pyannote's segmentation model tells voices apart within a 10 s window, but cannot name them from one window
   to the next. So we first look for a window in which it hears two, and keep a sample of each.
2. Every stretch of the call is played to the model between those two samples, which names its voices.
3. A Gaussian mixture is fitted to each speaker's cepstra and pitch, as a second opinion.
4. The likeliest sequence of speakers is taken, given that the speaker seldom changes without a pause.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps, runs, widened
from duplex_sim.speech.levels import Mask, frame_powers, to_db
from duplex_sim.speech.vad import session
from duplex_sim.timebase import RATE, from_ms, from_s

Floats = NDArray[np.floating[Any]]
Sides = NDArray[np.int8]  # for each frame, -1 for one speaker and 1 for the other

SEGMENTER = ("onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx")  # on the hub; MIT licence

NO_PAUSE = "the speakers overlap, or one follows the other without a pause"
UNSURE_SPEAKER = "it is not clear who is speaking"

_MODEL_RATE, _MODEL_FRAME = 16_000, 270
_FRAME = _MODEL_FRAME * RATE // _MODEL_RATE  # 17 ms, in samples of the clock
# The model's classes are silence, each of three voices alone, and each pair of them.
_VOICES_IN_CLASS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]])

# These lengths are in frames.
_WINDOW = from_s(10) // _FRAME
_GAP = from_ms(170) // _FRAME  # between clips that share a window
_MARGIN = from_ms(250) // _FRAME  # all silence that is further than this from speech is skipped
_SAMPLE = from_s(2) // _FRAME  # of a voice
_SHORTEST_SAMPLE = from_ms(400) // _FRAME
_SHORTEST_PAUSE = from_ms(80) // _FRAME
_SHORTEST_ANNOUNCEMENT = from_s(2) // _FRAME
_MOST_FITTED = from_s(60) // _FRAME  # of each speaker

_SHORTEST_WORD, _SHORTEST_TURN = from_ms(250), from_s(1)
_MOST_SEARCHED = 30  # windows, for two voices
_MOST_ANNOUNCED = 8  # utterances

# These were chosen on the tuning calls of perf/mono.py.
_QUIET_DB = 30  # below the peak of its utterance, a frame tells nothing of the voice
_COMPONENTS, _CEPSTRA = 8, 19
_MODEL_WEIGHT = 0.5  # of its vote, beside the mixtures'
# What a change of speaker costs, in frames of clear evidence.
_CHANGE_BETWEEN_UTTERANCES, _CHANGE_IN_PAUSE, _CHANGE_IN_SPEECH = 2.0, 6.0, 30.0
_LEAST_EVIDENCE = 0.15  # a frame's, on average, in an utterance whose speaker is known
_MOST_DISPUTED = 0.2  # the share of a speaker's speech on which the model and the mixtures may disagree
_UNLIKE = 0.3  # the likeness below which two clips are of two voices
_STRANGER = 0.4  # the same for one clip against several, on average


@dataclass(frozen=True)
class Diarization:
    first: list[Span]  # the speech of whoever speaks first, after any announcement
    second: list[Span]  # empty when two speakers could not be told apart; `first` then has all the speech
    announcement: Sequence[Span] = ()  # opening utterances in a third voice
    doubts: Sequence[Doubt] = ()


def diarize(read: Callable[[], Iterable[Samples]], speech: Sequence[Span], model: Path) -> Diarization:
    """`speech` is the call's utterances. `read` gives its samples, a few times, so that they are not held."""
    found = _Call(read, speech, model).diarization() if speech else None
    return found or Diarization(list(speech), [])


class _Piece(NamedTuple):
    """An utterance, or the part of it that one speaker says."""

    span: Span
    frames: slice
    side: int


class _Call:
    """Frames are counted without the skipped silence. In a score, the sign tells the speaker."""

    def __init__(self, read: Callable[[], Iterable[Samples]], speech: Sequence[Span], model: Path) -> None:
        self._read, self._speech, self._model = read, speech, model
        edges = [(start // _FRAME, -(-end // _FRAME)) for start, end in speech]
        is_speech = np.zeros(edges[-1][1] + _MARGIN, dtype=bool)
        for start, end in edges:
            is_speech[start:end] = True
        self._kept = widened(is_speech, _MARGIN, _MARGIN)
        self._is_speech, (self._places,) = is_speech[self._kept], self._kept.nonzero()
        self._utterances = [slice(*own) for own in np.searchsorted(self._places, edges).tolist()]
        self._count = len(self._places)
        self._loud = np.zeros(self._count, dtype=bool)

    def diarization(self) -> Diarization | None:
        if not (samples := self._two_voices()):
            return None
        votes, features = self._listen(*samples)
        for own in self._utterances:
            self._loud[own] = features[own, 0] > features[own, 0].max() - _QUIET_DB
        sides = by_model = self._likeliest(votes)
        is_voted = self._loud & (votes != 0)
        for _ in range(2):
            theirs = [is_voted & (sides == side) for side in (-1, 1)]
            if min(each.sum() for each in theirs) < _SHORTEST_SAMPLE:
                return None
            one, other = (_log_likelihoods(features[:, 1:], each) for each in theirs)
            opinion = np.clip((other - one) / 4, -1, 1)
            sides = self._likeliest(scores := _MODEL_WEIGHT * votes + opinion)
        is_disputed = (self._likeliest(opinion) != by_model) | ~is_voted
        announced = self._announced(sides, opinion)
        is_judged = self._loud.copy()
        for index in announced:
            is_judged[self._utterances[index]] = False
        # Each speaker is tested alone. If both voices were put on one side, the other side is a sliver that
        # would vanish in a share of the whole call.
        for theirs_judged in (is_judged & (sides == side) for side in (-1, 1)):
            if is_disputed[theirs_judged].sum() > _MOST_DISPUTED * theirs_judged.sum():
                return None
        spoken = (index for index in range(len(self._speech)) if index not in announced)
        pieces = [piece for index in spoken for piece in self._pieces(index, sides)]
        if len({piece.side for piece in pieces}) < 2:
            return None
        announcement = [self._speech[index] for index in announced]
        opener = _opener(pieces, announcement)
        first, second = ([p.span for p in pieces if p.side == side] for side in (opener, -opener))
        doubts = sorted(self._doubts(pieces, scores))
        return Diarization(close_gaps(first, PAUSE), close_gaps(second, PAUSE), announcement, doubts)

    def _clips(self, wanted: Iterable[slice]) -> Iterator[Samples]:
        """The frames of each slice, a row each. The slices must come in the order of their starts."""
        resampler, unframed, framed = soxr.ResampleStream(RATE, _MODEL_RATE, 1), silence(0), 0
        blocks = itertools.chain(self._read(), itertools.repeat(silence(RATE)))
        held, held_from = silence(0).reshape(0, _MODEL_FRAME), 0
        for own in wanted:
            while held_from + len(held) < min(own.stop, self._count):
                samples = np.concatenate([unframed, resampler.resample_chunk(next(blocks))])
                whole, unframed = np.split(samples, [len(samples) - len(samples) % _MODEL_FRAME])
                kept = self._kept[framed : framed + len(whole) // _MODEL_FRAME]
                framed, passed = framed + len(kept), min(own.start - held_from, len(held))
                held = np.concatenate([held[passed:], whole.reshape(-1, _MODEL_FRAME)[: len(kept)][kept]])
                held_from += passed
            yield held[own.start - held_from : own.stop - held_from]

    def _voices_in(self, *clips: Samples) -> list[Floats]:
        """Plays the clips in one window. For each frame of each, the chance of each of three voices."""
        window = np.zeros((_WINDOW, _MODEL_FRAME), dtype=np.float32)
        starts = list(itertools.accumulate((len(clip) + _GAP for clip in clips[:-1]), initial=0))
        for start, clip in zip(starts, clips, strict=True):
            window[start : start + len(clip)] = clip
        classes = session(self._model).run(None, {"input_values": window.reshape(1, 1, -1)})[0][0]
        # The model has no answer for the first frame and the last two.
        chances = np.pad(np.exp(classes) @ _VOICES_IN_CLASS, ((1, 2), (0, 0)), "edge")
        return [chances[start : start + len(clip)] for start, clip in zip(starts, clips, strict=True)]

    def _likeness(self, one: Samples, other: Samples) -> float:
        """From 0 to 1: how far the model gives the two clips to the same voice."""
        longest = (_WINDOW - _GAP) // 2
        totals = [each.sum(axis=0) + 1e-6 for each in self._voices_in(one[:longest], other[:longest])]
        return float(np.minimum(*(each / each.sum() for each in totals)).sum())

    def _two_voices(self) -> tuple[Samples, Samples] | None:
        """A sample of each speaker.

        A third voice is likeliest at the start, as an announcement, or at the end, after a transfer. So the
        first window is the last resort, and of three good windows the middle one is preferred.
        """
        starts = range(0, max(1, self._count - _WINDOW // 3), 2 * _WINDOW // 3)
        windows = [slice(start, start + _WINDOW) for start in starts[:_MOST_SEARCHED]]
        opening, good, brief = (list[tuple[Samples, Samples]]() for _ in range(3))
        for window, clip in zip(windows, self._clips(windows), strict=False):
            is_heard = self._voices_in(clip)[0] > 0.5
            is_alone = is_heard & ((is_heard.sum(axis=1) == 1) & self._is_speech[window])[:, None]
            _, less, more = sorted((clip[own] for own in is_alone.T), key=len)
            if len(less) >= _SHORTEST_SAMPLE:
                kind = opening if not window.start else good if len(less) >= _SAMPLE else brief
                kind.append((_middle(less), _middle(more)))
            if len(good) == 3:
                break
        brief.sort(key=lambda pair: -len(pair[0]))
        ranked = [*good[1:], *good[:1], *brief[:3], *opening]
        return next((pair for pair in ranked if self._likeness(*pair) < _UNLIKE), None)

    def _listen(self, one: Samples, other: Samples) -> tuple[Floats, Floats]:
        """Each frame's vote and features. The vote is 0 where the two samples seemed to be one voice."""
        length = _WINDOW - len(one) - len(other) - 2 * _GAP
        stretches = [slice(start, start + length) for start in range(0, self._count, length)]
        votes = np.zeros(self._count, dtype=np.float32)
        features = np.zeros((self._count, 2 + _CEPSTRA), dtype=np.float16)
        for own, clip in zip(stretches, self._clips(stretches), strict=True):
            features[own] = _features(clip)
            for side, (before, after) in ((1, (one, other)), (-1, (other, one))):
                opening, chances, closing = self._voices_in(before, clip, after)
                first, last = opening.sum(axis=0).argmax(), closing.sum(axis=0).argmax()
                if first != last:
                    votes[own] = side * (chances[:, last] - chances[:, first])
                    break
        return votes, features

    def _likeliest(self, scores: Floats) -> Sides:
        """Viterbi's algorithm. With two states, only the lead of one over the other has to be carried."""
        costs = np.full(self._count, _CHANGE_IN_SPEECH, dtype=np.float32)
        for start, end in runs(~self._loud):
            if end - start >= _SHORTEST_PAUSE:
                costs[(start + end) // 2] = _CHANGE_IN_PAUSE
        for before, after in itertools.pairwise(self._utterances):
            costs[(before.stop + after.start) // 2] = _CHANGE_BETWEEN_UTTERANCES
        lead, sides = 0.0, np.zeros(self._count, dtype=np.int8)
        for frame, (score, cost) in enumerate(zip((scores * self._loud).data, costs.data, strict=True)):
            if abs(lead) > cost:  # the speaker of the previous frame is settled, whoever speaks in this one
                sides[frame - 1], lead = math.copysign(1, lead), math.copysign(cost, lead)
            lead += score
        sides[-1] = math.copysign(1, lead)
        (settled,) = sides.nonzero()
        return np.repeat(sides[settled], np.diff(settled, prepend=-1))

    def _announced(self, sides: Sides, opinion: Floats) -> list[int]:
        """The opening utterances that are in neither speaker's voice.

        A mistake either way can reverse the speakers, and the model sometimes errs on one pair of clips. So
        each utterance is held against three later ones of the speaker whom it is most like. An announcement
        must also have one long utterance.
        """
        strangers: list[int] = []
        for index, own in enumerate(self._utterances[:_MOST_ANNOUNCED]):
            if _length(own) < _SHORTEST_SAMPLE:
                continue
            side = 1 if opinion[own] @ self._loud[own] > 0 else -1
            # The next few seconds may be more of the same announcement.
            later = (u for u in self._utterances if u.start >= own.stop + _WINDOW // 2)
            theirs = (u for u in later if _length(u) >= _SAMPLE // 2 and (sides[u] == side).all())
            others = sorted(
                heapq.nlargest(3, itertools.islice(theirs, 6), key=_length), key=lambda u: u.start
            )
            clips = self._clips([own, *others])
            opening = next(clips)
            totals = itertools.accumulate(self._likeness(opening, clip) for clip in clips)
            if others and all(total < _STRANGER * len(others) for total in totals):
                strangers.append(index)
            elif self._speech[index].length >= _SHORTEST_TURN:
                break
        lengths = (_length(self._utterances[index]) for index in strangers)
        return strangers if max(lengths, default=0) >= _SHORTEST_ANNOUNCEMENT else []

    def _pieces(self, index: int, sides: Sides) -> Iterator[_Piece]:
        """An utterance, cut where its speaker changes. A pause at the cut belongs to neither speaker."""
        own, (start, end) = self._utterances[index], self._speech[index]
        first, loud = own.start, own.start + self._loud[own].nonzero()[0]
        for change in np.diff(sides[loud]).nonzero()[0]:
            last, following = loud[change : change + 2].tolist()
            onset = int(self._places[following]) * _FRAME
            pause = following - last - 1
            stop = onset - pause * _FRAME if pause >= _SHORTEST_PAUSE else onset
            yield _Piece(Span(start, stop), slice(first, last + 1), int(sides[last]))
            start, first = onset, following
        yield _Piece(Span(start, end), slice(first, own.stop), int(sides[loud[-1]]))

    def _doubts(self, pieces: Sequence[_Piece], scores: Floats) -> Iterator[Doubt]:
        for span, frames, side in pieces:
            if side * scores[frames][self._loud[frames]].mean() < _LEAST_EVIDENCE:
                yield Doubt(span, UNSURE_SPEAKER)
        for before, after in itertools.pairwise(piece.span for piece in pieces):
            if before.end == after.start:
                yield Doubt(Span(before.end - _FRAME, before.end + _FRAME), NO_PAUSE)


def _opener(pieces: Sequence[_Piece], announcement: Sequence[Span]) -> int:
    """The side that speaks first. A caller's "okay" after an announcement does not open the call."""
    for side, turn in itertools.groupby(pieces, key=lambda piece: piece.side):
        spans = [piece.span for piece in turn]
        is_after = bool(announcement) and spans[0].start > announcement[0].start
        if sum(span.length for span in spans) >= (_SHORTEST_TURN if is_after else _SHORTEST_WORD):
            return int(side)
    return pieces[0].side


def _length(frames: slice) -> int:
    return int(frames.stop - frames.start)


def _middle(clip: Samples) -> Samples:
    return clip[max(0, len(clip) - _SAMPLE) // 2 :][:_SAMPLE]


@functools.cache
def _cepstral_bases() -> tuple[Floats, Floats]:
    """Mel filters over a phone line's band, and the cosines that turn their levels into cepstra."""
    mels = np.log1p(np.fft.rfftfreq(1024, 1 / _MODEL_RATE) / 700)
    centres = np.linspace(math.log1p(100 / 700), math.log1p(3800 / 700), 26)
    filters = np.maximum(0, 1 - np.abs(mels[:, None] - centres) / (centres[1] - centres[0]))
    cosines = np.cos(np.pi * np.outer(np.arange(26) + 0.5, np.arange(1, _CEPSTRA + 1)) / 26)
    return filters.astype(np.float32), cosines.astype(np.float32)


def _features(frames: Samples) -> Floats:
    """For each frame: its level in dB, the logarithm of its pitch period, and its cepstra."""
    padded = np.pad(frames, ((1, 1), (0, 0)))
    wide = np.hstack([padded[:-2], frames, padded[2:]])[:, 85:-85]  # 40 ms around the frame
    spectra = np.abs(np.fft.rfft(wide * np.hanning(wide.shape[1]).astype(np.float32), 1024))
    shortest, longest = _MODEL_RATE // 400, _MODEL_RATE // 65  # periods, from 400 Hz down to 65 Hz
    period = shortest + np.fft.irfft(spectra)[:, shortest:longest].argmax(axis=1)
    filters, cosines = _cepstral_bases()
    cepstra = np.log(np.square(spectra) @ filters + 1e-8) @ cosines
    return np.column_stack([to_db(frame_powers(frames)), np.log(period), cepstra])


def _log_likelihoods(features: Floats, own: Mask) -> Floats:
    """Of every frame, under a Gaussian mixture that is fitted to the `own` frames."""
    (places,) = own.nonzero()
    points = features[places[:: -(-len(places) // _MOST_FITTED)]].astype(np.float64)
    components = int(np.clip(len(points) // 100, 1, _COMPONENTS))
    by_tilt = points[:, 1].argsort().argsort() * components // len(points)  # a start that needs no seed
    shares, least_variance = np.eye(components)[by_tilt], 0.05 * points.var(axis=0) + 1e-4

    def by_component(frames: Floats) -> Floats:
        constant = np.log(totals / len(points)) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        found: Floats = constant + frames @ (means / variances).T - np.square(frames) @ (0.5 / variances).T
        return found

    for _ in range(8):
        totals = shares.sum(axis=0) + 1e-6
        means = shares.T @ points / totals[:, None]
        variances = shares.T @ np.square(points) / totals[:, None] - means**2 + least_variance
        shares = np.exp((each := by_component(points)) - each.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
    parts = (part.astype(np.float64) for part in np.array_split(features, -(-len(features) // _MOST_FITTED)))
    return np.concatenate(
        [np.logaddexp.reduce(by_component(part), axis=1) for part in parts], dtype=np.float32
    )
