"""How nearly a frame repeats itself at the pitch of a voice."""

import numpy as np

from duplex_sim.audio.samples import Samples
from duplex_sim.speech.vad import VAD_FRAME, Probabilities

_DECIMATION = 4  # to 4 kHz, which holds the first harmonics and costs a quarter as much
_LENGTH = VAD_FRAME // _DECIMATION
_SHORTEST, _LONGEST = 10, 58  # periods in samples: 400 Hz to 70 Hz


def _matrices() -> tuple[Samples, Samples, Samples, Samples]:
    """At this size, matrix products are several times faster than an FFT."""
    size = _LENGTH + _LONGEST  # padded, so that no lag wraps round
    time, lags, bins = np.arange(_LENGTH)[:, None], np.arange(_SHORTEST, _LONGEST), np.arange(1, size // 2)
    angles = 2 * np.pi * time * bins / size
    to_spectrum = np.hstack([np.cos(angles), np.sin(angles)])
    to_lags = np.tile(2 * np.cos(2 * np.pi * bins[:, None] * lags / size) / size, (2, 1))
    first, second, earlier, later = (
        matrix.astype(np.float32) for matrix in (to_spectrum, to_lags, time < _LENGTH - lags, time >= lags)
    )
    return first, second, earlier, later


_TO_SPECTRUM, _TO_LAGS, _EARLIER, _LATER = _matrices()


def periodicity(frames: Samples) -> Probabilities:
    """The highest normalised autocorrelation of each row of (n, VAD_FRAME)."""
    low = frames[:, ::_DECIMATION].copy()
    for offset in range(1, _DECIMATION):
        low += frames[:, offset::_DECIMATION]
    low -= low.mean(axis=1, keepdims=True)
    energy = np.square(low)
    scale = np.sqrt(energy @ _EARLIER) * np.sqrt(energy @ _LATER) + np.float32(1e-12)
    highest: Probabilities = (np.square(low @ _TO_SPECTRUM) @ _TO_LAGS / scale).max(axis=1)
    return np.clip(highest, 0, 1)
