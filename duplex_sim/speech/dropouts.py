"""Holes in speech, where audio came late or was lost. Unlike a pause, a hole cuts into a sound."""

from collections.abc import Iterator

from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech.levels import FRAME, Powers, from_db

# Lengths are in 5 ms frames. Levels are against the peak of the speech around the hole.
_SHORTEST = 8
_EDGE = 3  # a codec smears an abrupt edge over this many frames
_EMPTY_DB = -45
_SOUNDING_DB = -20


def dropouts(power: Powers, speech: Span) -> Iterator[Span]:
    """The silences inside `speech` that a full sound both runs into and comes out of."""
    first = speech.start // FRAME
    own = power[first : speech.end // FRAME]
    peak = own.max(initial=0)
    for start, end in runs(own < peak * from_db(_EMPTY_DB)):
        edges = own[max(0, start - _EDGE) : start], own[end : end + _EDGE]
        if end - start >= _SHORTEST and all(e.max(initial=0) > peak * from_db(_SOUNDING_DB) for e in edges):
            yield Span((first + start) * FRAME, (first + end) * FRAME)
