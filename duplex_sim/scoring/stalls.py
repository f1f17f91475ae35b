"""What a stall of ours means for a verdict. A stall can only make the agent seem later than it was."""

from dataclasses import replace

from duplex_sim.checks.evidence import SAME_MOMENT, Evidence, Verdict
from duplex_sim.floor.spans import Span
from duplex_sim.floor.withheld import FELL_BEHIND, DoubtList
from duplex_sim.timebase import from_ms, to_ms, to_s

_DERAILS = from_ms(1000)  # after such a stall the caller may have spoken over an answer that was on its way


class Stalled(Exception):
    """A verdict might have differed without the stall."""

    def __init__(self, stall: Span) -> None:
        super().__init__(
            f"{FELL_BEHIND.capitalize()} for about {to_ms(stall.length)} ms at {to_s(stall.start):.1f} s, "
            "which may have changed the result. Run again on a less busy machine."
        )


def floor_verdict(verdict: Verdict, evidence: Evidence, stalls: DoubtList) -> Verdict:
    """Raises Stalled, or returns the verdict without any time that a stall may have moved."""
    window, asks_for = evidence.window, evidence.check.kind.asks_for
    if verdict.latency is None and not (asks_for == "words" and verdict.outcome == "pass"):
        refuse_long(stalls, window)
        edges = (edge for span in evidence.agent.speech for edge in span)
        if next_edge := next((edge for edge in edges if edge > window.end), None):
            _refuse_if_moved_past(window.end, Span(window.start, next_edge), stalls)
    return _timed(verdict, window.start, evidence.check.within_ms, stalls)


def outcome_verdict(verdict: Verdict, window: Span, within_ms: int | None, stalls: DoubtList) -> Verdict:
    if verdict.outcome != "pass":
        refuse_long(stalls, window, _DERAILS)
    return _timed(verdict, verdict.since or window.start, within_ms, stalls)


def refuse_long(stalls: DoubtList, window: Span, longest: int = SAME_MOMENT) -> None:
    """After a long stall the agent gets its audio in one burst, so what it left undone proves nothing."""
    for stall, _ in stalls.touching(window):
        if stall.overlap(window) > longest:
            raise Stalled(stall)


def _timed(verdict: Verdict, since: int, within_ms: int | None, stalls: DoubtList) -> Verdict:
    if verdict.latency is None:
        return verdict
    timed = Span(since, since + max(0, verdict.latency))
    if within_ms is not None:
        _refuse_if_moved_past(since + from_ms(within_ms), timed, stalls)
    if reason := stalls.reason_in(timed):
        return replace(verdict, reason=f"{verdict.reason} That time is uncertain: {reason}.", latency=None)
    return verdict


def _refuse_if_moved_past(deadline: int, timed: Span, stalls: DoubtList) -> None:
    if 0 < timed.end - deadline <= stalls.delay_in(timed):
        raise Stalled(max((stall for stall, _ in stalls.touching(timed)), key=lambda stall: stall.length))
