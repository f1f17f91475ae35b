"""The level of audio every 5 ms, which says *when* speech starts and ends."""

import math

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span, runs
from duplex_sim.timebase import RATE

Powers = NDArray[np.float32]
Mask = NDArray[np.bool_]
Margins = NDArray[np.uint8]

FRAME = 120  # samples: 5 ms
SPEECH_RANGE_DB = 35  # speech is what lies within this of its utterance's loudest frame
NO_POWER = 1e-14  # stands for digital silence in a ratio
_EMPTY = 0.01  # of a frame's largest sample

# Noise that hides a faint sound in the whole spectrum often leaves it plain in one band.
BAND_EDGES_HZ = (0, 500, 1500, 4000, 8000, 12001)


def from_db(decibels: float) -> float:
    return float(10 ** (decibels / 10))


def ratio_db(power: float, reference: float) -> float:
    return 10 * math.log10((power + NO_POWER) / (reference + NO_POWER))


def to_db(powers: Powers) -> Powers:
    levels: Powers = 10 * np.log10(powers + np.float32(NO_POWER))
    return levels


def _band_matrices() -> tuple[Powers, Powers]:
    """An orthonormal cosine transform, and the sum of its squared outputs into bands."""
    index = np.arange(FRAME)
    transform = np.cos(np.pi * (index[:, None] + 0.5) * index / FRAME)
    transform /= np.linalg.norm(transform, axis=0)
    band = np.digitize(index * RATE / 2 / FRAME, BAND_EDGES_HZ) - 1
    grouping = (band[:, None] == np.arange(len(BAND_EDGES_HZ) - 1)) / FRAME
    return transform.astype(np.float32), grouping.astype(np.float32)


_TRANSFORM, _GROUPING = _band_matrices()


def band_powers(samples: Samples) -> Powers:
    """Shape (frames, bands), for a whole number of frames. A frame's bands add up to its mean square."""
    powers: Powers = np.square(samples.reshape(-1, FRAME) @ _TRANSFORM) @ _GROUPING
    return powers


def total_power(bands: Powers) -> Powers:
    """Each frame's. On rows this short `sum` is slow, and a BLAS product can raise false warnings."""
    power: Powers = np.einsum("fb->f", bands)
    return power


def quiet_margins(frames: Samples, bands: Powers) -> Margins:
    """Shape (frames, 2): how many samples at each end of a frame are empty, as where audio was cut."""
    # No sample is larger than the root of its frame's energy, which rules out most frames at little cost.
    fainter_end = np.minimum(np.square(frames[:, 0]), np.square(frames[:, -1]))
    (some,) = (fainter_end < total_power(bands) * (1.01 * FRAME * _EMPTY**2)).nonzero()
    sizes = np.abs(frames[some])
    sound = sizes > sizes.max(axis=1, keepdims=True) * _EMPTY
    margins = np.zeros((len(frames), 2), dtype=np.uint8)
    margins[some, 0], margins[some, 1] = sound.argmax(axis=1), sound[:, ::-1].argmax(axis=1)
    return margins


def loud_spans(samples: Samples) -> list[Span]:
    """The definition of speech, applied to one utterance that is known to be clean."""
    padded = np.concatenate([samples, silence(-len(samples) % FRAME)])
    power = np.square(padded.reshape(-1, FRAME)).mean(axis=1)
    loud = power > power.max(initial=0) * from_db(-SPEECH_RANGE_DB)
    return [Span(start, min(end, len(samples))) for start, end in runs(loud, FRAME)]


def without_pauses(samples: Samples) -> Samples:
    """Only the speech, so that wherever the result is cut off is also where its speech ends."""
    return np.concatenate([silence(0), *(samples[start:end] for start, end in loud_spans(samples))])


def loud_part(samples: Samples) -> Span:
    spans = loud_spans(samples)
    return Span(spans[0].start, spans[-1].end) if spans else Span(0, 0)


def moving_mean(powers: Powers, frames: int) -> Powers:
    """Centred on each frame, along the first axis; `frames` is odd."""
    total = powers.copy()
    for shift in range(1, frames // 2 + 1):
        total[shift:] += powers[:-shift]
        total[:-shift] += powers[shift:]
    return total / np.float32(frames)
