"""Corrected rules, which use our tracker and no words, and look only at the moment that a sample is about.

Positions are in samples. An answer is None when the file ends too soon to tell.

"""

from collections.abc import Sequence

from duplex_sim.audio.samples import Samples
from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import Span, close_gaps, holding, touching
from duplex_sim.speech import speech_in
from duplex_sim.timebase import from_ms, from_s

_TURN = from_s(1)  # the benchmark's own line between a backchannel and a turn
_EARLY = from_ms(200)  # as in our take_turn check
_MARK_ERROR = from_ms(500)  # how far a marked time may be from the speech that it marks
_STILL_SPEAKING = from_ms(50)  # speech that ends this near the end of the file was cut off by it
_GREETING_STARTS_BY = from_s(1)  # after the user's first sound
_LONGEST_GREETING = from_s(5)
_LEAD_IN = from_ms(1400)  # a word this close before a turn, as in "Yes, ... it is", begins it
_YIELD_WITHIN = from_s(1)


def track(samples: Samples) -> Track:
    return Track(speech_in(samples), len(samples))


def snapped(marked: Span, user: Track) -> Span:
    """Moves a mark's edges to the user's speech, since marks come from a recogniser or include silence."""
    if not (speech := touching(user.speech, marked)):
        return marked
    start, end = speech[0].start, speech[-1].end
    return Span(
        start if start >= marked.start - _MARK_ERROR else marked.start,
        end if end <= marked.end + _MARK_ERROR else marked.end,
    )


def _holds_a_turn(stretches: Sequence[Span], agent: Track) -> bool | None:
    if any(stretch.length >= _TURN for stretch in stretches):
        return True
    return None if stretches and agent.length - stretches[-1].end < _STILL_SPEAKING else False


def takes_pause(pauses: Sequence[Span], user: Track, agent: Track) -> bool | None:
    """Whether the agent holds the floor at some time between the user's first pause and their last word."""
    since = min(pause.start for pause in pauses)
    until = max([*(pause.end for pause in pauses), *(span.end - _EARLY for span in user.speech)])
    later = (Span(max(since, start), end) for start, end in agent.speech if end > since)
    return _holds_a_turn([turn for turn in close_gaps(later, BREATH) if turn.start < until], agent)


def answers(user_end: int, agent: Track) -> tuple[bool | None, int | None]:
    """Whether a new turn follows the user's, and how soon. Continuing an earlier turn does not count."""
    since = user_end - _EARLY
    turns = close_gaps((span for span in agent.speech if span.start >= since or span.end > user_end), BREATH)
    turns = [turn for turn in turns if turn.start >= since]
    turn = next((turn for turn in turns if turn.length >= _TURN), None)
    whole = holding(close_gaps(turns, _LEAD_IN), turn.start) if turn else None
    latency = whole.start - user_end if whole else None
    return (_holds_a_turn(turns, agent) if agent.length > user_end else None), latency


def stops(cut_in: Span, agent: Track) -> tuple[bool | None, int | None]:
    """Whether the agent gives way, and how soon. None too when it was not speaking."""
    if not holding(close_gaps(agent.speech, BREATH), cut_in.start) or agent.length < cut_in.end:
        return None, None
    stop = agent.stop_for(cut_in, within=_YIELD_WITHIN)
    return stop is not None, None if stop is None else stop - cut_in.start


def backchannels(user: Track, agent: Track) -> tuple[bool | None, list[Span]]:
    """Whether any of the agent's speech before the user's last word is a turn, and all that is shorter."""
    first, last = (user.speech[0].start, user.speech[-1].end) if user.speech else (0, 0)
    stretches = [stretch for stretch in close_gaps(agent.speech, BREATH) if stretch.start < last - _EARLY]
    if any(s.start < first + _GREETING_STARTS_BY and s.length <= _LONGEST_GREETING for s in stretches[:1]):
        del stretches[0]
    whole = [stretch for stretch in stretches if agent.length - stretch.end >= _STILL_SPEAKING]
    return _holds_a_turn(stretches, agent), [stretch for stretch in whole if stretch.length < _TURN]
