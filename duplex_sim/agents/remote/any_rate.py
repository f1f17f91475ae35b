"""For protocols that name the sample rate in each message, where an agent must declare one beforehand."""

from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples
from duplex_sim.timebase import RATE


class AnyRate:
    """Converts one utterance to the clock's rate."""

    def __init__(self) -> None:
        self._rate, self._resampler = RATE, Resampler(RATE, RATE)

    def convert(self, samples: Samples, rate: int) -> Samples:
        if rate != self._rate:
            if not 4000 <= rate <= 192_000 or rate % 25:  # others would need a huge filter
                raise ValueError(f"audio at {rate} Hz, which is not a usual rate")
            self._rate, self._resampler = rate, Resampler(rate, RATE)
        return self._resampler.process(samples)
