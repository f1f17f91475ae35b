"""A cough from a seed: a burst of air, a rush, and a short voiced tail, through a throat's resonances."""

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples
from duplex_sim.timebase import RATE, from_s

_PEAK = 0.7
_RESONANCES = ((600, 90, 1.0), (1250, 130, 0.6), (2500, 220, 0.25), (3600, 350, 0.1))  # Hz, Hz wide, gain
_ATTACK_S = 0.008


def cough(seed: int) -> Samples:
    """Two coughs, the second weaker, about 0.6 s in all."""
    random = np.random.default_rng(seed)
    pitch_hz, throat = random.uniform(170, 260), random.uniform(0.9, 1.15)
    sound = np.concatenate([gain * _one(random, pitch_hz, throat) for gain in (1, random.uniform(0.6, 0.85))])
    return np.asarray(sound * _PEAK / np.abs(sound).max(), dtype=np.float32)


def _one(random: np.random.Generator, pitch_hz: float, throat: float) -> NDArray[np.float64]:
    length = from_s(random.uniform(0.26, 0.34))
    time, progress = np.arange(length) / RATE, np.linspace(0, 1, length)
    air = random.normal(size=length) * np.exp(-time / 0.05) * np.minimum(1, time / _ATTACK_S)
    cycles = np.cumsum(pitch_hz * (1.25 - 0.5 * progress) * random.normal(1, 0.15, length)) / RATE
    voice = 6 * np.diff(np.floor(cycles), prepend=0) * np.exp(-(((progress - 0.5) / 0.22) ** 2))
    hz = np.fft.rfftfreq(length, 1 / RATE)
    response = sum(gain / (1 + 1j * (hz - centre * throat) / width) for centre, width, gain in _RESONANCES)
    return np.fft.irfft(np.fft.rfft(air + voice) * response, length) * np.minimum(1, 10 * (1 - progress))
