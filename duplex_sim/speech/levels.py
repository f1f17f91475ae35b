"""The level of audio every 5 ms, which defines where clean speech starts and ends."""

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span, runs

Powers = NDArray[np.float32]
Mask = NDArray[np.bool_]
Margins = NDArray[np.uint8]

FRAME = 120  # samples: 5 ms
SPEECH_RANGE_DB = 35  # speech is what lies within this of its utterance's loudest frame
NO_POWER = 1e-14  # stands for digital silence in a ratio
_EMPTY = 0.01  # of a frame's largest sample


def from_db(decibels: float) -> float:
    return float(10 ** (decibels / 10))


def to_db(powers: Powers) -> Powers:
    levels: Powers = 10 * np.log10(powers + np.float32(NO_POWER))
    return levels


def frame_powers(frames: Samples) -> Powers:
    """The mean square of each row."""
    powers: Powers = np.einsum("fs,fs->f", frames, frames) / frames.shape[1]
    return powers


def quiet_margins(frames: Samples, powers: Powers) -> Margins:
    """Shape (frames, 2): how many samples at each end of a frame are empty, as where audio was cut."""
    # No sample is larger than the root of its frame's energy, which rules out most frames at little cost.
    fainter_end = np.minimum(np.square(frames[:, 0]), np.square(frames[:, -1]))
    (some,) = (fainter_end < powers * (1.01 * FRAME * _EMPTY**2)).nonzero()
    sizes = np.abs(frames[some])
    sound = sizes > sizes.max(axis=1, keepdims=True) * _EMPTY
    margins = np.zeros((len(frames), 2), dtype=np.uint8)
    margins[some, 0], margins[some, 1] = sound.argmax(axis=1), sound[:, ::-1].argmax(axis=1)
    return margins


def loud_spans(samples: Samples) -> list[Span]:
    """The definition of speech, applied to one utterance that is known to be clean."""
    padded = np.concatenate([samples, silence(-len(samples) % FRAME)])
    power = frame_powers(padded.reshape(-1, FRAME))
    loud = power > power.max(initial=0) * from_db(-SPEECH_RANGE_DB)
    return [Span(start, min(end, len(samples))) for start, end in runs(loud, FRAME)]


def without_pauses(samples: Samples) -> Samples:
    """Only the speech, so that wherever the result is cut off is also where its speech ends."""
    return np.concatenate([silence(0), *(samples[start:end] for start, end in loud_spans(samples))])


def loud_part(samples: Samples) -> Span:
    spans = loud_spans(samples)
    return Span(spans[0].start, spans[-1].end) if spans else Span(0, 0)
