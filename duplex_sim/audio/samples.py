"""Mono audio in memory: float32 between -1 and 1."""

import functools

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Pcm16 = NDArray[np.int16]

FULL_SCALE = 32768
# NumPy converts a Python number on every use, which is a large share of the cost for one tick.
_UP, _DOWN, _LOWEST, _HIGHEST = (
    np.array(each, np.float32) for each in (FULL_SCALE, 1 / FULL_SCALE, -FULL_SCALE, FULL_SCALE - 1)
)


def silence(length: int) -> Samples:
    return np.zeros(length, dtype=np.float32)


@functools.lru_cache(maxsize=16)
def shared_silence(length: int) -> Samples:
    """It is read-only. Making a new array of zeros lets other threads in, which is too slow for each tick."""
    return np.frombuffer(bytes(4 * length), dtype=np.float32)


def has_sound(samples: Samples) -> bool:
    """False for digital silence. NumPy counts integers several times as fast as it tests floats."""
    return bool(samples.size and (samples.item(-1) or np.count_nonzero(samples.view(np.uint32))))


def to_pcm16(samples: Samples) -> Pcm16:
    scaled: Samples = samples * _UP
    return np.rint(scaled, out=scaled).clip(_LOWEST, _HIGHEST, out=scaled).astype(np.int16)


def from_pcm16(pcm: Pcm16) -> Samples:
    return pcm.astype(np.float32) * _DOWN


def as_recorded(samples: Samples) -> Samples:
    """Rounded to 16 bits, so that what is analysed live is exactly what a file would give back."""
    return from_pcm16(to_pcm16(samples))
