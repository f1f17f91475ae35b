"""For protocols that name the sample rate in each message, where an agent must declare one beforehand."""

import numpy as np

from duplex_sim.agents.remote.limits import RATES, USUAL_RATES, check_audio
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError
from duplex_sim.timebase import RATE


class AnyRate:
    """Converts one utterance to the clock's rate."""

    def __init__(self) -> None:
        self._rate, self._resampler = RATE, Resampler(RATE, RATE)

    def convert(self, samples: Samples, rate: int) -> Samples:
        if rate != self._rate:
            if rate not in RATES:
                raise AgentError(f"The server sent audio at {rate} Hz. {USUAL_RATES}")
            self._rate, self._resampler = rate, Resampler(rate, RATE)
        check_audio(len(samples), rate)
        seconds = (samples[at : at + rate] for at in range(0, len(samples), rate))  # to bound the memory
        return np.concatenate([silence(0), *map(self._resampler.process, seconds)])
