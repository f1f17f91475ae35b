"""Is a short sound speech? A VAD takes coughs and the first notes of music for it, and misses soft words."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech.frames import SURE, Frames
from duplex_sim.speech.levels import NO_POWER, Mask, from_db, ratio_db
from duplex_sim.speech.voice import Voice

# The VAD seldom doubts a word on a clear line, so there an unclear sound is likelier a laugh or a cough.
Likeness = Literal["speech", "perhaps", "perhaps_laughter", "no"]

# Lengths are in 5 ms frames, and levels are relative to the speaker's usual peak.
_PITCHED, _NOTICED = 0.7, 0.05  # periodicity, and the least that the VAD makes of a word that it misses
_SHORTEST_WORD, _LONGEST_WORD = 16, 140
_SOFTEST_WORD_DB = -12

_NOISY_DB = -35
_MURMUR_PITCHED, _SHORTEST_VOWEL = 0.6, 10
_STIRRED, _OVER_CALM, _CALM = 0.1, 4, 160  # the VAD's least answer, and as a multiple of its recent mean
_FAINT_RISE_DB = 2  # the less the VAD hears, the further the level must rise

_CERTAIN = 0.95
_PLAIN_SPEECH = 120  # no cough, laugh or music keeps the VAD certain for this long
_LEAST_RANGE_DB = 6  # webrtcvad is certain of any loud, steady noise
_VAD_LAG = 6
_NEXT_TO = Span(10, 50)  # this far from a word, the level has dropped;
_LEAST_DROP_DB, _FULL_DROP_DB = 3, 12  # music and crowds go on
_LOUD_DB = -8
_LAUGH = 120  # on a quiet line, speech this long is never as uncertain as laughter
_LAUGH_MEAN, _LAUGH_CERTAIN = 0.88, 0.4
_UNCERTAIN = 0.8
_FIRST_LOOK = 60  # a shorter sound that is still going on is speech only if the VAD is fairly sure

# A logistic regression, fitted to words, coughs, laughs and noises on quiet and noisy lines.
_BIAS = -11.6
_MEAN_PROBABILITY, _CERTAIN_SHARE, _PERIODICITY, _PER_DB_OF_DROP, _PER_DB_OF_LEVEL = 2.4, 2.3, 12, 0.38, 0.23
_MOST_PERIODIC = 0.85  # music is more so than any voice, and should gain nothing by it
_SPEECH_ODDS, _PERHAPS_ODDS = 0.5, -1.5
_LEAST_MEAN = 0.55


def missed_words(frames: Frames, voice: Voice) -> Mask:
    """Pitched sounds of a word's length and the speaker's level, which the VAD only half noticed."""
    marked = np.zeros(len(frames), dtype=bool)
    pitched = (frames.periodicity > _PITCHED) & (frames.level > voice.level * from_db(_SOFTEST_WORD_DB))
    for start, end in runs(pitched & ~voice.rivalled, joining=20):
        if _SHORTEST_WORD <= end - start <= _LONGEST_WORD:
            marked[start:end] = frames.probability[start : end + 2 * _VAD_LAG].max() > _NOTICED
    return marked


def murmurs(frames: Frames, voice: Voice, is_wanted: Callable[[Span], bool]) -> Iterator[Span]:
    """Soft words in noise, which show only as a small rise in both the level and the VAD."""
    audible = (frames.level > voice.level * from_db(_SOFTEST_WORD_DB)) & ~voice.rivalled
    noisy = voice.level * from_db(_NOISY_DB)
    vowel = audible & (frames.periodicity > _MURMUR_PITCHED)
    for start, end in runs(vowel, joining=20):
        if not _SHORTEST_VOWEL <= end - start <= _LONGEST_WORD:
            continue
        sound = Span(max(0, start - _VAD_LAG), min(len(frames), end + _VAD_LAG))
        if not is_wanted(sound):
            continue
        heard = frames.probability[start : end + 2 * _VAD_LAG].max()
        # The VAD stays stirred for a while after a word, so what is usual is taken from before it.
        before = slice(max(0, start - _CALM), max(1, sound.start))
        if heard < _STIRRED or np.sort(frames.level[before])[:_SHORTEST_WORD].max() < noisy:
            continue
        usual = frames.probability[before].mean()
        rise_db = ratio_db(frames.level[start:end].max(), _level_beside(frames, sound))
        if heard > min(SURE, _OVER_CALM * usual) and rise_db > _LEAST_DROP_DB + _FAINT_RISE_DB * (1 - heard):
            yield sound


def is_plain_speech(frames: Frames, voice: Voice, sound: Span) -> bool:
    part = slice(*sound)
    certain = np.count_nonzero((frames.probability[part] > _CERTAIN) & voice.loud[part])
    level = frames.level[part]
    return bool(certain > _PLAIN_SPEECH and level.max() > level.min() * from_db(_LEAST_RANGE_DB))


def likeness(frames: Frames, voice: Voice, sound: Span, on_clear_line: bool) -> Likeness:
    part = slice(*sound)
    weights = np.sqrt(frames.level[part])
    weights /= weights.sum()
    later = np.minimum(np.arange(*sound) + _VAD_LAG, len(frames) - 1)
    probability = np.maximum(frames.probability[part], frames.probability[later])
    mean, certain = float(probability @ weights), float((probability > 0.97) @ weights)
    peak = float(frames.level[part].max())
    drop_db = min(ratio_db(peak, _level_beside(frames, sound)), _FULL_DROP_DB)
    level_db = min(ratio_db(peak, voice.level), _LOUD_DB)

    if sound.end + _NEXT_TO.start >= len(frames) and sound.length < _FIRST_LOOK and mean < _UNCERTAIN:
        return "no"
    if peak < frames.level[part].min() * from_db(_LEAST_RANGE_DB) and sound.length > _PLAIN_SPEECH:
        return "no"
    if sound.length < _SHORTEST_WORD and level_db < _SOFTEST_WORD_DB:
        return "no"
    if mean > _CERTAIN and drop_db == _FULL_DROP_DB:
        return "speech"
    if drop_db < _LEAST_DROP_DB:
        return "perhaps" if mean > _UNCERTAIN and level_db == _LOUD_DB else "no"
    periodicity = min(_MOST_PERIODIC, float(frames.periodicity[part] @ weights))
    odds = (
        _BIAS
        + _MEAN_PROBABILITY * mean
        + _CERTAIN_SHARE * certain
        + _PERIODICITY * periodicity
        + _PER_DB_OF_DROP * drop_db
        + _PER_DB_OF_LEVEL * level_db
    )
    if odds < _PERHAPS_ODDS:
        return "no"
    if on_clear_line and sound.length > _LAUGH and mean < _LAUGH_MEAN and certain < _LAUGH_CERTAIN:
        return "perhaps_laughter" if mean > _LEAST_MEAN else "no"
    if odds > _SPEECH_ODDS and mean > _LEAST_MEAN:
        return "speech"
    return "perhaps_laughter" if on_clear_line and periodicity < _PITCHED else "perhaps"


def _level_beside(frames: Frames, sound: Span) -> float:
    """The median level just before or just after, whichever is higher."""
    before = frames.level[max(0, sound.start - _NEXT_TO.end) : max(0, sound.start - _NEXT_TO.start)]
    after = frames.level[sound.end + _NEXT_TO.start : sound.end + _NEXT_TO.end]
    return max(
        (float(np.sort(side)[len(side) // 2]) for side in (before, after) if len(side)), default=NO_POWER
    )
