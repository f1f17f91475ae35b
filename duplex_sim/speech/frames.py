"""A channel's features on one grid of 5 ms frames, as the search for speech reads them."""

import numpy as np

from duplex_sim.floor.spans import runs
from duplex_sim.speech.features import VAD_STEP, Features
from duplex_sim.speech.levels import FRAME, Mask, Powers, from_db, moving_mean, total_power
from duplex_sim.speech.vad import Probabilities

LIKELY, SURE = 0.5, 0.9  # speech needs one of these probabilities once,
_POSSIBLE = 0.35  # and lasts while it has this

_LEVEL_FRAMES = 9  # 45 ms, which one click or one pitch pulse cannot fill
_OVER_BLEED_DB = 12  # a frame must beat the expected bleed by this,
_CLEAR_OF_BLEED_DB = 16  # and the heart of an utterance by this


class Frames:
    """`bleed` is the power that the other speaker puts into this channel."""

    def __init__(self, features: Features, bleed: Powers | None = None) -> None:
        self.bands, self.margins = features.bands, features.margins
        self.power = total_power(self.bands)
        self.level = moving_mean(self.power, _LEVEL_FRAMES)
        self.probability = self._spread(features.speech)
        self.periodicity = self._spread(features.periodicity)
        self.voiced = self._reaching(features.speech, LIKELY)
        self.sure = self._reaching(features.speech, SURE)
        self.bleed = bleed
        self.over_bleed = self.clear_of_bleed = np.ones(len(self), dtype=bool)
        if bleed is not None:
            self.over_bleed = moving_mean(self.power, 3) > bleed * from_db(_OVER_BLEED_DB)
            self.clear_of_bleed = self.power > bleed * from_db(_CLEAR_OF_BLEED_DB)

    def __len__(self) -> int:
        return len(self.bands)

    def _spread(self, steps: Probabilities) -> Probabilities:
        """The frames that the VAD has not reached yet take its latest value."""
        if not len(steps):
            return np.zeros(len(self), dtype=np.float32)
        ends = np.minimum(np.arange(len(steps) + 1) * VAD_STEP // FRAME, len(self))
        ends[-1] = len(self)
        return np.repeat(steps, np.diff(ends))

    def _reaching(self, speech: Probabilities, probability: float) -> Mask:
        marked = np.zeros(len(self), dtype=bool)
        for start, end in runs(speech >= _POSSIBLE):
            if speech[start:end].max() >= probability:
                marked[start * VAD_STEP // FRAME : end * VAD_STEP // FRAME] = True
        return marked
