"""Which of the voices on a channel is its speaker's. A VAD hears them all, so level has to tell."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from duplex_sim.floor.spans import Span, runs, widened
from duplex_sim.speech.frames import SURE, Frames
from duplex_sim.speech.levels import Mask, Powers, from_db

# Lengths are in 5 ms frames, and levels are relative to the speaker's usual peak.
_PIECE = 160  # long enough to hold a stressed syllable
_USUAL_RANGE_DB = 6
_TALKING_DB = -12
_FAINT_DB = -16  # a speaker's own sentences seldom stay under this for a whole piece
_INAUDIBLE_DB = -30
_SYLLABLE_DEPTH_DB = 15  # one voice falls this far between its syllables, and a crowd does not

_SECTION = 6000  # a second voice is looked for in this much of a call, and half as much on either side
_LEAST_RIVAL = 400
_RIVAL_SHARE = 0.3
_OVER_RIVAL_DB = 8  # the speaker's voice is what beats a second voice's usual peak by this
_LOUDEST_RIVAL_DB = -14
_OVER_CROWD_DB = -6  # in a crowd, only what is near a syllable this loud is the speaker's
_LEAST_CROWD, _CROWD_SHARE, _LOUD_CROWD_DB = 100, 0.15, -24
_CROWD_DEPTH_DB, _CROWD_PROBABILITY = 13, 0.95  # many voices together stay under both

# Until an agent has spoken, its channel's loudest voice may be its ambience. So a piece of speech must be
_CLOSE_DB = -22  # this loud, of full scale,
_CONTRAST_DB = 28  # or this far over the channel's quiet moments,
_IF_CERTAIN_DB, _CERTAIN, _CERTAIN_SHARE = 19, 0.97, 0.85  # or less far, if the VAD is certain of most of it


@dataclass
class Voice:
    level: float  # the speaker's usual peak
    voiced: Mask  # the VAD's decision, without what is somebody else
    loud: Mask  # too loud to be anybody else
    rivalled: Mask  # a second voice goes on here, so the VAD says nothing about the speaker
    crowded: Mask  # many voices go on here, which the VAD only half takes for speech
    in_loud_crowd: Mask
    contested: list[Span] = field(default_factory=list)  # the second voice is too loud to tell from theirs
    faint: list[Span] = field(default_factory=list)  # a voice that was left out, but may be theirs


def usual_peak(frames: Frames, may_be_ambience: bool = False) -> float:
    """The level of the loudest voice's stressed syllables, or 0 when there is no voice."""
    own = frames.voiced & frames.clear_of_bleed
    if not own.any():
        return 0.0
    heard = sure if (sure := own & frames.sure).any() else own
    peaks = _peaks(frames.level[heard])
    if may_be_ambience and peaks.min() < from_db(_CLOSE_DB):
        quiet = _quantile(frames.level, 0.1)
        certain = np.add.reduceat(frames.probability[heard] > _CERTAIN, _pieces(int(heard.sum())), dtype=int)
        least = quiet * np.where(
            certain > _CERTAIN_SHARE * _PIECE, from_db(_IF_CERTAIN_DB), from_db(_CONTRAST_DB)
        )
        peaks = peaks[peaks > np.minimum(least, from_db(_CLOSE_DB))]
    if not len(peaks := np.sort(peaks)):
        return 0.0
    top = peaks[-1 - max(len(peaks) > 3, len(peaks) // 20)]  # not one shout or laugh
    return _quantile(peaks[peaks >= top * from_db(-_USUAL_RANGE_DB)], 0.5)


def talking(frames: Frames) -> Mask:
    """Roughly where the speaker talks, which is where the other channel should hold little but background."""
    return frames.sure & widened(frames.level > usual_peak(frames) * from_db(_TALKING_DB), 20, 40)


def find_voice(frames: Frames, level: float, other_talks: Mask | None) -> Voice:
    loud = frames.voiced & (frames.level > level * from_db(_FAINT_DB))
    voice = Voice(level, frames.voiced.copy(), loud, *np.zeros((3, len(frames)), dtype=bool))
    if other_talks is not None:
        for start in range(0, len(frames), _SECTION):
            _leave_out_rival(frames, voice, other_talks, Span(start, min(start + _SECTION, len(frames))))
        voice.voiced &= ~voice.rivalled | widened(voice.loud, 30, 50)
    _leave_out_faint(frames, voice)
    return voice


def _leave_out_rival(frames: Frames, voice: Voice, other_talks: Mask, section: Span) -> None:
    """A television or a neighbour talks on while the other speaker does, and fills this one's silences."""
    near, here = slice(max(0, section.start - _SECTION // 2), section.end + _SECTION // 2), slice(*section)
    level, heard = frames.level[near], frames.voiced[near] & frames.over_bleed[near]
    silent = ~widened(heard & (level > voice.level * from_db(-_USUAL_RANGE_DB)), 40, 60)
    listening = silent & other_talks[near]
    for start, end in runs(other_talks[near], joining=60):
        if not silent[min(start + 40, end - 1)]:  # a barge-in, for which a speaker may lower their voice
            listening[start:end] = False
    rival = heard & listening
    if rival.sum() > max(_LEAST_CROWD, _CROWD_SHARE * listening.sum()):
        voice.in_loud_crowd[here] = _quantile(level[listening], 0.5) > voice.level * from_db(_LOUD_CROWD_DB)
    if rival.sum() < max(_LEAST_RIVAL, _RIVAL_SHARE * listening.sum()):
        return
    if (heard & silent).sum() < _RIVAL_SHARE * silent.sum():
        return
    peak = _quantile(_peaks(level[rival]), 0.5)
    is_even = peak < _quantile(level[listening], 0.2) * from_db(_CROWD_DEPTH_DB)
    if is_even and _quantile(frames.probability[near][listening], 0.75) < _CROWD_PROBABILITY:
        voice.crowded[here] = True
        stressed = voice.loud[here] & (frames.level[here] > voice.level * from_db(_OVER_CROWD_DB))
        voice.voiced[here] &= widened(stressed, 40, 80)
        voice.loud[here] &= voice.voiced[here]
        return
    voice.rivalled[here] = True
    least = max(peak * from_db(_OVER_RIVAL_DB), voice.level * from_db(_FAINT_DB))
    voice.loud[here] &= frames.level[here] > min(least, voice.level * from_db(-_USUAL_RANGE_DB))
    if peak > voice.level * from_db(_LOUDEST_RIVAL_DB):
        voice.contested.append(section)


def _leave_out_faint(frames: Frames, voice: Voice) -> None:
    """A short faint sound may be a soft backchannel, and stays. A long one is probably someone else."""
    faint = voice.voiced & frames.over_bleed & ~widened(voice.loud, 10, 20)
    for stretch in runs(faint, joining=30):
        if stretch.length < _PIECE or voice.loud[part := slice(*stretch)].any():
            continue
        voice.voiced[part] = False
        high, low = _quantile(frames.level[part], 0.9), _quantile(frames.level[part], 0.1)
        is_one_voice = (
            high > low * from_db(_SYLLABLE_DEPTH_DB) and _quantile(frames.probability[part], 0.5) > SURE
        )
        if is_one_voice and high > voice.level * from_db(_INAUDIBLE_DB):
            # When a speaker lowers their voice, the VAD takes a moment to hear them again.
            since = max(0, stretch.start - _PIECE)
            before = np.flatnonzero(voice.loud[since : stretch.start])
            voice.faint.append(Span(since + int(before[-1]) if len(before) else stretch.start, stretch.end))


def _pieces(length: int) -> NDArray[np.int_]:
    """Where each begins."""
    count = max(1, round(length / _PIECE))
    return np.arange(count) * length // count


def _peaks(level: Powers) -> Powers:
    return np.maximum.reduceat(level, _pieces(len(level)))


def _quantile(values: Powers, share: float) -> float:
    """numpy's own takes longer than all the rest of a live question."""
    rank = int(len(values) * share)
    return float(np.partition(values, rank)[rank])
