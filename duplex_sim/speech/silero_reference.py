"""Speech spans as Silero's own library finds them, for figures that must match a published method."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech.vad import HOP, VAD_RATE, VAD_STEP, Floats, Silero, spectra_of
from duplex_sim.timebase import RATE

_SPEECH, _SILENCE = 0.5, 0.35
_PAD_MS = 30
_BATCH = 512  # steps


def stock_probabilities(samples: Samples) -> Floats:
    """For audio at VAD_RATE, with no gain and no silence skipped."""
    # Silero's own frames begin half a hop before each step, and end on a reflection of its last samples.
    half, silero, chances = HOP // 2, Silero(), [silence(0)]
    padded = np.pad(samples, (half, -len(samples) % VAD_STEP))
    for start in range(0, len(samples), _BATCH * VAD_STEP):
        batch = padded[start : start + half + _BATCH * VAD_STEP]
        steps = sliding_window_view(batch, half + VAD_STEP)[::VAD_STEP]
        chances.append(silero.chances(spectra_of(np.pad(steps, ((0, 0), (0, half)), "reflect"))))
    return np.concatenate(chances)


def reference_speech(
    samples: Samples, min_speech_ms: int = 250, min_silence_ms: int = 100, rate: int = RATE
) -> list[Span]:
    """Spans are in the clock's samples, at any `rate`. Unlike ours, these boundaries are up to 100 ms off."""
    audio = soxr.resample(samples, rate, VAD_RATE)
    speech = stock_probabilities(audio)
    per_ms = VAD_RATE // 1000
    silent = np.flatnonzero(speech < _SILENCE) * VAD_STEP
    bursts = runs(speech >= _SPEECH, VAD_STEP)

    # Speech ends at the first silent frame after a burst, if one long enough after it is silent too.
    found, start = [], None
    for burst, following in zip(bursts, [*bursts[1:], None], strict=False):
        start = burst.start if start is None else start
        quiet = silent[
            slice(*np.searchsorted(silent, [burst.end, following.start if following else len(audio)]))
        ]
        if len(quiet) and quiet[-1] - quiet[0] >= min_silence_ms * per_ms:
            found.append(Span(start, int(quiet[0])))
            start = None
    if start is not None:
        found.append(Span(start, len(audio)))

    pad = _PAD_MS * per_ms
    return [
        Span(max(0, span.start - pad) * RATE // VAD_RATE, min(len(audio), span.end + pad) * RATE // VAD_RATE)
        for span in found
        if span.length > min_speech_ms * per_ms
    ]
