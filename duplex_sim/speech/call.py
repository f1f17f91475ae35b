"""Both channels of a call, on a grid of frames that is fixed to its sound."""

import numpy as np

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.speech.features import IN_STEP, Analyser
from duplex_sim.speech.levels import FRAME
from duplex_sim.speech.vad import DetectorName


class CallAnalyser:
    """In noise, a VAD's edges depend on where its frames fall, so trimming a file would move its latencies.

    Silence is therefore put first, to start a frame at the first block's loudest moment.
    """

    def __init__(self, detector: DetectorName) -> None:
        self.user, self.agent = Analyser(detector), Analyser(detector)
        self.lead = 0  # samples of that silence
        self._has_begun = False

    def feed(self, said: Samples, heard: Samples) -> None:
        if not self._has_begun:
            self._has_begun, self.lead = True, -_loudest(said**2 + heard**2) % IN_STEP
            self.feed(silence(self.lead), silence(self.lead))
        self.user.feed(said)
        self.agent.feed(heard)


def _loudest(power: Samples) -> int:
    total = power.cumsum(dtype=np.float64)
    return int((total[FRAME:] - total[:-FRAME]).argmax()) if len(total) > FRAME else 0
