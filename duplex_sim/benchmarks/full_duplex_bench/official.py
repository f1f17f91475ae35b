"""Full-Duplex-Bench's own rules, quirks included. Times are in seconds, with its rounding."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from duplex_sim.audio.files import read_at_own_rate
from duplex_sim.floor.spans import Span, close_gaps, first_from, touching
from duplex_sim.speech import reference_speech
from duplex_sim.timebase import RATE, from_ms, to_s

Interval = tuple[float, float]

_TURN_S = 1
_MOST_WORDS = 3  # in a reply that is no takeover
_MOST_BACKCHANNEL_WORDS = 2
_SPEECH_S = 3  # a longer segment ends the search for backchannels
_BIN_S = 0.2
_EMPTY_BIN = 1e-10
_USER_GAP, _AGENT_GAP = from_ms(600), from_ms(500)


class Word(NamedTuple):
    text: str
    start_s: float
    end_s: float | None


def takes_over(words: Sequence[Word]) -> bool:
    if not words:
        return False
    end_s = words[-1].start_s if words[-1].end_s is None else words[-1].end_s
    return end_s - words[0].start_s >= _TURN_S or len(words) > _MOST_WORDS


def latency_s(words: Sequence[Word], user_end_s: float) -> float | None:
    return max(0.0, words[0].start_s - user_end_s) if takes_over(words) else None


def _speech_in(path: Path) -> list[Span]:
    """Runs the VAD at the file's own rate, because resampling twice can move an edge by a frame."""
    samples, rate = read_at_own_rate(path)
    return reference_speech(samples, rate=rate)


def segments(output: Path, duration_s: float) -> list[Interval]:
    """Speech in seconds, rounded to one decimal as Silero's library does."""
    return [
        (round(start / RATE, 1), min(round(end / RATE, 1), duration_s)) for start, end in _speech_in(output)
    ]


def backchannels(speech: Sequence[Interval], words: Sequence[Word]) -> tuple[bool, list[Interval]]:
    """Returns whether the agent took over, which only the last segment decides, and the backchannels."""
    took_over, found = False, list[Interval]()
    for start, end in speech:
        if end - start > _SPEECH_S:
            return True, found
        spoken = sum(_falls_in(word, start, end) for word in words)
        took_over = end - start >= _TURN_S or spoken > _MOST_BACKCHANNEL_WORDS
        found.append((start, end))
    return took_over, found


def _falls_in(word: Word, start: float, end: float) -> bool:
    if word.end_s is None:
        return word.start_s == end
    return word.start_s <= end and (word.end_s > start or word.start_s >= start)


def timing_distance(found: Sequence[Interval], duration_s: float, human: Sequence[float]) -> float:
    """Its "JSD": the Jensen-Shannon distance, at most 0.8326, or 1 where there is no backchannel."""
    if not found:
        return 1.0
    own = np.full(int(duration_s / _BIN_S) + 1, _EMPTY_BIN)
    for start, end in found:
        own[int(start / _BIN_S) : int(end / _BIN_S) + 1] += 1
    theirs = np.interp(np.linspace(0, 1, len(own)), np.linspace(0, 1, len(human)), human)
    theirs = np.maximum(theirs, np.finfo(float).tiny)  # so that an empty bin adds 0 to the sum below
    p, q = own / own.sum(), theirs / theirs.sum()
    divergence = sum(float(np.sum(side * np.log(2 * side / (p + q)))) for side in (p, q)) / 2
    return float(np.sqrt(max(0.0, divergence)))


def overlap_intervals(said: Path, output: Path) -> tuple[list[Interval], list[Interval]]:
    """v1.5's `latency_stop_list` and `latency_resp_list`."""
    user = close_gaps(_speech_in(said), _USER_GAP + 1)
    agent = close_gaps(_speech_in(output), _AGENT_GAP + 1)
    return stops_and_responses(user, agent)


def stops_and_responses(user: Sequence[Span], agent: Sequence[Span]) -> tuple[list[Interval], list[Interval]]:
    stops = [(max(u.start, a.start), min(u.end, a.end)) for u in user for a in touching(agent, u)]
    # Where several of the user's spans come before one answer, the last one stays.
    asked = {answer.start: span.end for span in user if (answer := first_from(agent, span.end + 1))}
    return (
        [(to_s(start), to_s(end)) for start, end in stops],
        [(to_s(end), to_s(answer)) for answer, end in asked.items()],
    )
