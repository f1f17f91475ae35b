"""A room goes on ringing after its speaker has stopped, and that is not speech."""

import numpy as np

from duplex_sim.floor.spans import Span
from duplex_sim.speech.background import Noise
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import Mask, from_db, moving_mean, to_db

# Lengths are in 5 ms frames.
_FALL = 12  # falls in level are measured over this long
_AROUND = 400
_DRY_FALL_DB = 19  # outside a room, the level falls this far at some consonant or pause
_DIRECT_DB = 12  # this near to its peak the direct sound still falls freely,
_DIRECT_FALL_DB = 23  # so there it takes this to show a dry line
_FLOOR_DB = 50

_LONGEST_TAIL = 140
_SUSTAINED_DB = 2.5  # a sound that falls less than this is still being fed,
_RISE_DB = 2  # and so is one band that rises by this
_MINOR_BAND_DB, _LOUD_DB = 20, 14
_LAST_FADE = 14  # speech fades for about this long after it was last sustained
_VAD_SHARE = 0.55  # of its plateau; the VAD begins to fall soon after the direct sound ends
_VAD_LAG = 4
_AHEAD = 12  # a ringing tail wavers, so the level is not believed further than this past the VAD
_SHORTEST_TAIL, _LEAST_TAIL_DB = 16, 5  # in noise, a tail must be seen to fall


def falls_slowly(frames: Frames, utterance: Span) -> bool:
    """Whether the level around an utterance never drops as it does on a dry, quiet line."""
    around = frames.power[max(0, utterance.start - _AROUND) : utterance.end + _AROUND]
    peak = frames.level[slice(*utterance)].max()
    level = to_db(np.maximum(moving_mean(around, 7) / peak, from_db(-_FLOOR_DB)))
    needed = np.where(level[:-_FALL] < -_DIRECT_DB, _DRY_FALL_DB, _DIRECT_FALL_DB)
    return not (level[:-_FALL] - level[_FALL:] > needed).any()


def end_of_direct_sound(frames: Frames, utterance: Span, noise: Noise, is_quiet: bool) -> int:
    """Midway between where the level begins only to fall, and where the VAD does."""
    start, end = max(utterance.start, utterance.end - _LONGEST_TAIL), utterance.end
    if end - start <= 2 * _FALL:
        return end
    bands = moving_mean(frames.bands[start : end + 5], 11)[: end - start]
    level, total = to_db(bands), to_db(bands.sum(axis=1))
    audible = (bands[_FALL:] > 2 * noise.ceiling) & (level[_FALL:] > total[_FALL:, None] - _MINOR_BAND_DB)
    fed = (total[:-_FALL] - total[_FALL:] < _SUSTAINED_DB) & audible.any(axis=1)
    fed |= (audible & (level[_FALL:] - level[:-_FALL] > _RISE_DB)).any(axis=1)
    fed = moving_mean(fed.astype(np.float32), 7) > 0.9
    by_level = _FALL + _after_last(fed) + _LAST_FADE

    probability = frames.probability[start : end + _VAD_LAG]
    by_vad = _after_last(probability >= _VAD_SHARE * probability.max()) - _VAD_LAG
    # The VAD may give up early on a voice in a room, but what is loud and sustained is no tail.
    by_vad = max(by_vad, _FALL + _after_last(fed & (total[_FALL:] > total.max() - _LOUD_DB)))
    direct = min(end, start + max(_FALL, (min(by_level, by_vad + _AHEAD) + by_vad) // 2))

    tail = frames.level[direct:end]
    shows = len(tail) > _SHORTEST_TAIL and tail[0] > max(tail[-4] * from_db(_LEAST_TAIL_DB), 4 * noise.top)
    return direct if is_quiet or shows else end


def _after_last(mask: Mask) -> int:
    return int(np.flatnonzero(mask).max(initial=-1)) + 1
