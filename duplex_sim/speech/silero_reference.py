"""Speech spans as Silero's own library finds them, for figures that must match a published method."""

import numpy as np
import soxr

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech.vad import VAD_FRAME, VAD_RATE, Probabilities, Silero
from duplex_sim.timebase import RATE

_SPEECH, _SILENCE = 0.5, 0.35
_PAD_MS = 30
_BATCH = 512  # frames


def stock_probabilities(samples: Samples) -> Probabilities:
    """For audio at VAD_RATE, with no gain and no silence skipped."""
    frames = np.concatenate([samples, silence(-len(samples) % VAD_FRAME)]).reshape(-1, VAD_FRAME)
    detect = Silero()
    batches = (frames[start : start + _BATCH] for start in range(0, len(frames), _BATCH))
    return np.concatenate([silence(0), *(detect(batch, silence(len(batch)) + 1) for batch in batches)])


def reference_speech(
    samples: Samples, min_speech_ms: int = 250, min_silence_ms: int = 100, rate: int = RATE
) -> list[Span]:
    """Spans are in the clock's samples, at any `rate`. Unlike ours, these boundaries are up to 100 ms off."""
    audio = soxr.resample(samples, rate, VAD_RATE)
    speech = stock_probabilities(audio)
    per_ms = VAD_RATE // 1000
    silent = np.flatnonzero(speech < _SILENCE) * VAD_FRAME
    bursts = runs(speech >= _SPEECH, VAD_FRAME)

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
