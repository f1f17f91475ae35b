"""What a channel holds while its speaker is silent, beside each utterance.

Typing or music may begin just before a reply and stop with it, so each side of an utterance has its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from duplex_sim.floor.spans import widened
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import BAND_EDGES_HZ, NO_POWER, SPEECH_RANGE_DB, Powers, from_db, moving_mean
from duplex_sim.speech.voice import Voice

# Lengths are in 5 ms frames.
_MARGIN = 30  # this near to speech, a frame may still hold some
_SAMPLE, _NEAREST, _FEWEST = 400, 60, 40  # frames of background that are looked at
_REACH = 1200

_CEILING_QUANTILE = 0.95
_RIVAL_QUANTILE = 0.99  # of a longer sample, since a second voice comes and goes
_MOST_OVER_USUAL_DB = 22  # one cough or door on a quiet line sets no ceiling, but clicks that recur do
_LEAKAGE = 0.03  # of the whole; a band above the line's bandwidth holds only what leaks from the others
_LOUD_DB, _LEAST_LOUD = -10, 100  # against the speaker's usual peak, and in frames
_CERTAIN, _CERTAIN_SHARE = 0.97, 0.5
_CHANGE_DB = 10  # the nearest background is this much louder when a sound has only just begun


@dataclass(frozen=True)
class Noise:
    """By band. Babble and typing rise far over their usual power, so speech has to beat the ceiling."""

    usual: Powers
    ceiling: Powers
    probability: float  # of speech, as the VAD sees this noise

    @classmethod
    def of(
        cls, frames: Frames, which: NDArray[np.intp] | slice, quantile: float = _CEILING_QUANTILE
    ) -> "Noise":
        bands = moving_mean(frames.bands[which], 3)
        ordered = np.sort(bands, axis=0)
        usual, high = ordered[len(ordered) // 2], ordered[int(len(ordered) * quantile)]
        peaks = np.sort(np.maximum.reduceat(bands, np.arange(0, len(bands), _NEAREST)), axis=0)
        recurring = 2 * peaks[(len(peaks) - 1) // 2]
        high = np.minimum(high, np.maximum(recurring, usual * from_db(_MOST_OVER_USUAL_DB)))
        ceiling = np.maximum(high, _LEAKAGE * usual.sum() + NO_POWER)
        return cls(usual, ceiling, float(frames.probability[which].mean()))

    @property
    def top(self) -> float:
        return float(self.ceiling.sum())


_NOTHING = np.full(len(BAND_EDGES_HZ) - 1, NO_POWER, dtype=np.float32)
_SILENCE = Noise(0 * _NOTHING, _NOTHING, 0)


class Background:
    def __init__(self, frames: Frames, voice: Voice) -> None:
        self._frames, self._voice = frames, voice
        self._speech = voice.voiced & (frames.sure | widened(voice.loud, 40, 60))
        self._free = np.flatnonzero(~widened(self._speech, _MARGIN, _MARGIN))

    @cached_property
    def is_ever_loud(self) -> bool:
        """Whether something other than speech is at times about as loud as the speaker."""
        loud = ~self._speech & (self._frames.level > self._voice.level * from_db(_LOUD_DB))
        return bool(np.count_nonzero(loud & self._frames.over_bleed) > _LEAST_LOUD)

    @cached_property
    def is_clear(self) -> bool:
        """Whether the line is quiet, and the VAD is certain of most of the speaker's speech."""
        quiet = self._frames.level[self._free] < self._voice.level * from_db(-SPEECH_RANGE_DB)
        certain = self._frames.probability[self._voice.loud] > _CERTAIN
        return bool(2 * quiet.sum() > len(quiet) and certain.sum() > _CERTAIN_SHARE * len(certain))

    def before(self, frame: int) -> Noise:
        index = int(np.searchsorted(self._free, frame))
        return self._beside(frame, index, self._free[max(0, index - _SAMPLE) : index][::-1])

    def after(self, frame: int) -> Noise:
        index = int(np.searchsorted(self._free, frame))
        return self._beside(frame, index, self._free[index : index + _SAMPLE])

    def _beside(self, frame: int, index: int, outwards: NDArray[np.intp]) -> Noise:
        frames = self._frames
        if self._voice.rivalled[min(frame, len(frames) - 1)] and len(self._free) >= _FEWEST:
            return Noise.of(frames, self._free[max(0, index - _REACH) : index + _REACH], _RIVAL_QUANTILE)
        outwards = outwards[np.abs(outwards - frame) < _REACH]
        if len(outwards) >= _FEWEST:
            if not frames.power[outwards].any():
                return _SILENCE  # as most agents leave it; a live question should not pay to sort that
            wide, nearest = Noise.of(frames, outwards), outwards[:_NEAREST]
            louder = min(2 * wide.top, wide.usual.sum() * from_db(_CHANGE_DB))
            if frames.bands[nearest].max(axis=0).sum() <= louder:
                return wide
            begun = Noise.of(frames, nearest)
            return begun if begun.usual.sum() > louder else wide
        if len(either_side := self._free[max(0, index - _SAMPLE) : index + _SAMPLE]) >= _FEWEST // 4:
            return Noise.of(frames, either_side)
        start = max(0, frame - _SAMPLE)  # it is all speech, so take its quietest moments
        order = np.argsort(frames.level[start : frame + _SAMPLE])
        return replace(Noise.of(frames, start + order[: max(1, len(order) // 50)]), probability=0)
