"""Whether an utterance came to its own end or was broken off, from the way that its level falls."""

from collections.abc import Sequence

from duplex_sim.floor.spans import Span
from duplex_sim.speech.levels import FRAME, Powers, from_db, total_power
from duplex_sim.timebase import from_ms

_LAST_WORDS = from_ms(600) // FRAME
_TAIL = from_ms(40) // FRAME
_DIED_AWAY_DB = 18  # the tail's mean level, below the loudest frame of the last words


def natural_ends(bands: Powers, speech: Sequence[Span]) -> list[int]:
    """The ends of the utterances that die away, as a finished sentence does."""
    ends = []
    for start, end in speech:
        power = total_power(bands[max(start // FRAME, end // FRAME - _LAST_WORDS) : end // FRAME])
        if len(power) > _TAIL and power[-_TAIL:].mean() < power.max() * from_db(-_DIED_AWAY_DB):
            ends.append(end)
    return ends
