"""Where an utterance starts and ends.

On a quiet line that is a matter of level alone. Where noise hides the faint parts, the frames vote.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech import votes
from duplex_sim.speech.background import Noise
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import SPEECH_RANGE_DB, Mask, Powers, from_db, moving_mean, ratio_db

# Lengths are in 5 ms frames.
_ALIGNMENT_DB = 0.5  # our frames straddle those in which an utterance's edge was just loud enough
_LEAST_OVER_USUAL_DB = 15  # speech peaks about this far over a noise that is 5 dB below it
_HIDDEN_WORDS = 140
_TOLERANCE = 28  # an edge that is further than this from the truth is wrong
_RISK_BESIDE_A_VOICE = 0.05
_STEADY_DB = 3  # from the usual noise to its ceiling
_BURST_DB, _SHORTEST_BURST = 3, 3  # over that ceiling
_LAGS = votes.VAD_LAG * np.arange(3)[:, None]


@dataclass(frozen=True)
class Side:
    """How speech behaves at one of its ends."""

    direction: int  # outwards
    gap: int  # the longest silence between speech and a faint sound that belongs to it
    inside: int  # where the vote begins,
    outside: int  # and where it ends
    weights: votes.Votes
    risk: float  # an edge is given only if its chance of being wrong is under this,
    least_db: float  # and the speech peaks this far over the noise's ceiling


# A word may end in silence and a burst. What comes before one in that way is breath.
START = Side(-1, 10, inside=50, outside=70, weights=votes.START_WEIGHTS, risk=0.08, least_db=9)
END = Side(1, 36, inside=80, outside=80, weights=votes.END_WEIGHTS, risk=0.3, least_db=6)
REACH = 50  # how far level may move the VAD's edge on a quiet line


class Edge(NamedTuple):
    at: int
    unsure: Span | None = None  # where it may be, if that is too wide for a figure
    is_drowned: bool = False  # the noise is so loud that whole words could hide in it


class Contrast:
    """Some frames, against a noise and the peak of the speech in them."""

    def __init__(self, frames: Frames, window: Span, noise: Noise, peak: float) -> None:
        self.window, self.noise, self.peak = window, noise, peak
        part, line = slice(*window), peak * from_db(-SPEECH_RANGE_DB - _ALIGNMENT_DB)
        self.is_quiet = noise.top < line
        usual = noise.usual.sum()
        # Noise that is itself over the line leaves only the ceiling to go by.
        self.in_range: Mask = ((frames.power[part] - usual > line) | (usual > line)) & frames.over_bleed[part]
        self.ratios: Powers = moving_mean(frames.bands[part], 3) / noise.ceiling
        self.sounding: Mask = self.in_range & (self.ratios > 1).any(axis=1)


def chained_edge(side: Side, contrast: Contrast, frame: int, limit: int) -> Edge:
    """Takes in the faint sounds that hang on to speech, which a VAD often misses."""
    origin = frame - contrast.window.start
    outwards = contrast.sounding[origin:] if side.direction > 0 else contrast.sounding[:origin][::-1]
    length = 0
    for sound in runs(outwards[: max(0, (limit - frame) * side.direction)]):
        if sound.start - length >= side.gap:
            break
        length = sound.end
    return Edge(frame + side.direction * length)


def _burst_length(side: Side, contrast: Contrast, outwards: NDArray[np.int_]) -> int:
    """A final "t" or "k" is too short to win a vote, but steady noise makes no such sound."""
    clear = contrast.in_range[outwards] & (contrast.ratios[outwards] > from_db(_BURST_DB)).any(axis=1)
    bursts = (burst for burst in runs(clear) if burst.start < side.gap and burst.length >= _SHORTEST_BURST)
    return max((burst.end for burst in bursts), default=0)


def voted_edge(side: Side, frames: Frames, contrast: Contrast, core: Span, rivalled: bool) -> Edge:
    window, inside = contrast.window, min(side.inside, core.length // 2)
    if side is END:
        origin = core.end - inside
        outwards = np.arange(origin, min(window.end, core.end + side.outside))
    else:
        origin = core.start + inside
        outwards = np.arange(origin - 1, max(window.start, core.start - side.outside) - 1, -1)
    local, noise = outwards - window.start, contrast.noise
    signs = votes.signs(
        contrast.ratios[local] * contrast.in_range[local, None],
        frames.level[outwards] / contrast.peak,
        frames.probability[np.minimum(outwards + _LAGS, len(frames) - 1)],
        np.arange(len(outwards)) - inside,
        noise.probability,
    )
    chances = votes.chances(signs, side.weights[:, 3:] if rivalled else side.weights[:, :3])
    best = round(float(chances @ np.arange(len(chances))))
    risk = 1 - chances[max(0, best - _TOLERANCE) : best + _TOLERANCE + 1].sum()
    if not rivalled and ratio_db(noise.top, noise.usual.sum()) < _STEADY_DB:
        best += _burst_length(side, contrast, local[best:])
    at = origin + side.direction * best
    is_drowned = (
        ratio_db(contrast.peak, noise.top) < side.least_db
        or ratio_db(contrast.peak, noise.usual.sum()) < _LEAST_OVER_USUAL_DB
    )
    if not is_drowned and risk < (_RISK_BESIDE_A_VOICE if rivalled else side.risk):
        return Edge(at)
    nearest, furthest = np.searchsorted(chances.cumsum(), [0.05, 0.95]).tolist()
    ends = at, *(origin + side.direction * far for far in (nearest, furthest + is_drowned * _HIDDEN_WORDS))
    return Edge(at, Span(max(0, min(ends)), min(max(ends) + 1, len(frames))), is_drowned)
