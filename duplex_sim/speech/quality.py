"""What a channel holds besides its speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duplex_sim.floor.spans import Span, runs, widened
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import FRAME, Mask, Powers, from_db, ratio_db
from duplex_sim.speech.speech import HIDDEN_EDGE, UNCLEAR_SOUND, Speech

SILENCE_DB = -100.0  # stands for digital silence

# Lengths are in 5 ms frames.
_BEFORE, _AFTER = 40, 100  # this near to speech, a frame may hold breath or a room's ringing
_UNDECIDED = 60  # at the very end, a sound may be a word that has only begun
_PIECE, _LEAST_PIECE = 200, 20
_AUDIBLE_DB = -35  # against the speech
_LEAST = 200  # it takes this much background to say what it is
_VOICES_PROBABILITY = 0.15
_TONAL, _PITCHED, _PITCHED_SHARE = 0.8, 0.7, 0.12  # music is more periodic than babble

_LOUD_DB = -32  # of full scale
_LEAST_LOUD = 100
_LEAST_SPEECH_SHARE = 0.1  # of the loud time,
_MOST_LOUD = 1000  # counting no more than this, since a word after long hold music is still speech


@dataclass(frozen=True)
class Quality:
    """Levels are mean powers, in dB of full scale."""

    speech_db: float | None = None  # None when nobody spoke, or a script did
    background_db: float | None = SILENCE_DB  # None when the speaker never stopped
    voices: bool = False
    music: bool = False
    loud_without_speech: bool = False


def mask_of(spans: Sequence[Span], length: int) -> Mask:
    """From spans of samples to `length` frames."""
    mask = np.zeros(length, dtype=bool)
    for start, end in spans:
        mask[start // FRAME : -(-end // FRAME)] = True
    return mask


def loud_stretches(frames: Frames) -> list[Span]:
    """In samples."""
    return runs((frames.level > from_db(_LOUD_DB)) & frames.over_bleed, FRAME, joining=60)


def quality_of(frames: Frames, speech: Speech) -> Quality:
    spoken = mask_of(speech.spans, len(frames))
    speech_db = _mean_db(frames.power[spoken])
    faint = frames.level <= from_db((speech_db or 0) + _AUDIBLE_DB)
    # Faint frames count even under bleed, or only the loudest would be left.
    background = ~widened(spoken, _BEFORE, _AFTER) & (frames.over_bleed | faint)
    background[-_UNDECIDED:] = False
    audible = background & ~faint
    voices, music = speech.has_second_voice, False
    if not voices and np.count_nonzero(audible) >= _LEAST:
        voices = frames.probability[audible].mean() > _VOICES_PROBABILITY
        music = not voices and (frames.periodicity[audible] > _TONAL).mean() > _PITCHED_SHARE
        voices = voices or (not music and (frames.periodicity[audible] > _PITCHED).mean() > _PITCHED_SHARE)
    loud = sum(stretch.length for stretch in loud_stretches(frames)) // FRAME
    unclear = [doubt.span for doubt in speech.doubts if doubt.reason in (UNCLEAR_SOUND, HIDDEN_EDGE)]
    plain = np.count_nonzero(spoken & ~mask_of(unclear, len(frames)))
    return Quality(
        speech_db=speech_db,
        background_db=_usual_db(frames.power[background]),
        voices=bool(voices),
        music=bool(music),
        loud_without_speech=bool(loud >= _LEAST_LOUD and plain < _LEAST_SPEECH_SHARE * min(loud, _MOST_LOUD)),
    )


def _usual_db(power: Powers) -> float | None:
    """The median second, so that one door or missed word does not make a quiet line a noisy one."""
    if len(power) < _LEAST_PIECE:
        return None
    pieces = sorted(np.array_split(power, -(-len(power) // _PIECE)), key=np.mean)
    return _mean_db(pieces[(len(pieces) - 1) // 2])


def _mean_db(power: Powers) -> float | None:
    return max(SILENCE_DB, round(ratio_db(float(power.mean()), 1), 1)) if len(power) else None
