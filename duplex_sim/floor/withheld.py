"""Withholds the figures that a recording cannot support. Every cause, audio or clock, is a Doubt."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace

from duplex_sim.floor.events import BREATH, LONGEST_BACKCHANNEL, OTHER, Event, Speaker, Track
from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps, gaps, touching
from duplex_sim.timebase import from_ms

FELL_BEHIND = "this machine fell behind"

_TOLERATED, _TOLERATED_SHARE = from_ms(40), 0.05  # the error that stalls may leave in a time that is kept
_SURE_OVERLAP = from_ms(100)  # an interruption needs this much beyond doubt


class DoubtList:
    """Sorted and disjoint; where two overlap, the earlier keeps the stretch."""

    def __init__(self, doubts: Iterable[Doubt] = ()) -> None:
        self._doubts: list[Doubt] = []
        for (start, end), reason in sorted(doubts):
            start = max(start, self._doubts[-1].span.end) if self._doubts else start
            if start < end:
                self._doubts.append(Doubt(Span(start, end), reason))

    @property
    def spans(self) -> list[Span]:
        return [doubt.span for doubt in self._doubts]

    def touching(self, span: Span) -> list[Doubt]:
        """A doubt that only meets the span counts, since it is about that very edge."""
        first = bisect_left(self._doubts, span.start, key=lambda doubt: doubt.span.end)
        return self._doubts[first : bisect_right(self._doubts, span.end, key=lambda doubt: doubt.span.start)]

    def reason_in(self, span: Span) -> str | None:
        """A stall of ours can only lengthen a time, and by a known amount, so a short one is no reason."""
        stalls_matter = self.delay_in(span) > max(_TOLERATED, _TOLERATED_SHARE * span.length)
        reasons = (doubt.reason for doubt in self.touching(span))
        return next((reason for reason in reasons if stalls_matter or reason != FELL_BEHIND), None)

    def delay_in(self, span: Span) -> int:
        """How much stalls may have added: one can hold up the user's audio, and another the response."""
        stalls = (doubt.span.overlap(span) for doubt in self.touching(span) if doubt.reason == FELL_BEHIND)
        return sum(sorted(stalls)[-2:])

    def share_of(self, span: Span) -> float:
        return sum(doubt.span.overlap(span) for doubt in self.touching(span)) / max(1, span.length)

    def readings(self, track: Track) -> list[Track]:
        """The track if all that is in doubt was speech, and if none of it was. Empty without doubts."""
        if not (spans := self.spans):
            return []
        most = close_gaps([*track.speech, *spans], PAUSE)
        least = [part for span in track.speech for part in gaps(spans, span)]
        return [replace(track, speech=most), replace(track, speech=least)]


class Doubts:
    """Where each speaker may or may not be speaking, and where the clock was wrong."""

    def __init__(
        self, user: Iterable[Doubt] = (), agent: Iterable[Doubt] = (), clock: Iterable[Doubt] = ()
    ) -> None:
        self.of: dict[Speaker, DoubtList] = {"user": DoubtList(user), "agent": DoubtList(agent)}
        self.clock = DoubtList(clock)

    def reason_in(self, span: Span) -> str | None:
        return next(filter(None, (each.reason_in(span) for each in (self.clock, *self.of.values()))), None)


def withhold(events: Sequence[Event], doubts: Doubts) -> list[Event]:
    """Takes the latency from an event that is timed across a doubt.

    An act that may not be real still accounts for its speech, but it is marked as withheld, it is no
    interruption, and the other speaker's response to it is dropped.
    """
    stops = {event.span.start for event in events if event.kind == "yield"}
    overlaps = [event.span for event in events if event.kind == "overlap"]
    nobody = {(event.speaker, event.span.start) for event in events if _may_be_nobody(event, doubts)}
    unreal = nobody | {(e.speaker, e.span.start) for e in events if _may_have_waited(e, overlaps, doubts)}
    kept = []
    for event in events:
        act = (
            OTHER[event.speaker] if event.kind in ("yield", "continue") else event.speaker,
            event.span.start,
        )
        if event.kind != "listen" and act in unreal:
            if event.kind in ("interrupt", "backchannel"):
                is_a_remark = act in nobody and event.span.length <= LONGEST_BACKCHANNEL
                is_a_turn = event.kind == "interrupt" and (event.span.start in stops or not is_a_remark)
                reason = event.withheld or doubts.reason_in(event.span)
                kept.append(replace(event, kind="take_turn" if is_a_turn else "backchannel", withheld=reason))
        elif event.kind != "yield" or not _may_have_gone_on(event, doubts):
            reason = None if event.latency is None else _reason_to_withhold(event, event.latency, doubts)
            kept.append(replace(event, latency=None, withheld=reason) if reason else event)
    return kept


def _may_be_nobody(event: Event, doubts: Doubts) -> bool:
    """Whether an act may be only background. An agent may play sounds, so its hums must be sure too."""
    if event.kind != "interrupt" and (event.kind, event.speaker) != ("backchannel", "agent"):
        return False
    onset = Span(event.span.start, min(event.opening.end, event.span.start + BREATH))
    return doubts.of[event.speaker].share_of(onset) > 0.9


def _may_have_waited(event: Event, overlaps: Sequence[Span], doubts: Doubts) -> bool:
    """Whether an interruption may have come after the other had finished."""
    if event.kind != "interrupt":
        return False
    both = touching(overlaps, Span(event.span.start, min(event.span.end, event.span.start + BREATH)))
    doubted = sum(max(each.share_of(span) for each in doubts.of.values()) * span.length for span in both)
    return sum(span.length for span in both) - doubted < min(doubted, _SURE_OVERLAP)


def _may_have_gone_on(stop: Event, doubts: Doubts) -> bool:
    return doubts.of[stop.speaker].share_of(Span(stop.span.end, stop.span.end + BREATH)) > 0.75


def _reason_to_withhold(event: Event, latency: int, doubts: Doubts) -> str | None:
    start, end = event.span
    if event.kind != "yield":
        return doubts.reason_in(Span(start - latency, start))
    return (
        doubts.clock.reason_in(event.span)
        or doubts.of[OTHER[event.speaker]].reason_in(Span(start - PAUSE, start))
        or doubts.of[event.speaker].reason_in(Span(end, end + BREATH))
    )
