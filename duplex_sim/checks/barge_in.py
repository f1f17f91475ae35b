"""When the user speaks over the agent: `yield`, `continue` and `accept_overlap`."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from duplex_sim.checks.answers import require_responsiveness
from duplex_sim.checks.evidence import EARLY, SAME_MOMENT, Evidence, Verdict, verdict
from duplex_sim.checks.kind import FloorKind, StepTimes
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import Span, close_gaps, first_from, gaps, holding, touching
from duplex_sim.timebase import from_ms, from_s, to_ms

_WINDOW = from_s(3)
_LONG_PAUSE = from_ms(1000)
_NOT_SPEAKING = Verdict("not_elicited", "The agent was not speaking when the caller came in.")


def _speaks_on_for(evidence: Evidence) -> int | None:
    """From the user's onset to the end of the agent's turn; None if it was not speaking."""
    turn = holding(evidence.turns(), evidence.cue.start)
    return turn.end - evidence.cue.start if turn else None


def _barge_in(evidence: Evidence) -> Span:
    """The user's first utterance. A clip may hold a long pause, and the agent may answer in that pause."""
    utterance = [*close_gaps(touching(evidence.user, evidence.cue), _LONG_PAUSE), evidence.cue][0]
    return Span(evidence.cue.start, min(evidence.cue.end, utterance.end))


def _stop_at(evidence: Evidence) -> int | None:
    """Where the agent gives way. A stop within the deadline counts even if the barge-in is already over."""
    return evidence.agent.stop_for(_barge_in(evidence), within=evidence.deadline, patience=0)


def _holds_floor_for(evidence: Evidence) -> int | None:
    """As `_speaks_on_for`, but a stop that would pass `yield` ends it, so no recording can pass both."""
    length, stop = _speaks_on_for(evidence), _stop_at(evidence)
    if length is None or stop is None or stop - evidence.cue.start > evidence.deadline:
        return length
    return min(length, stop - evidence.cue.start)


def ran_out(sent_ahead: Sequence[Span], stop: int) -> bool:
    """Whether an utterance that the agent had already sent came to its own end there, or but for silence."""
    return any(span.start < stop and -SAME_MOMENT <= span.end - stop <= BREATH for span in sent_ahead)


def _ran_out(evidence: Evidence, latency: int) -> bool:
    return ran_out(evidence.sent_ahead, evidence.cue.start + latency)


def _would_have_gone_on(evidence: Evidence, control: Evidence, latency: int) -> bool:
    """A reply that ran out was given up only if the control has that same utterance, and then another."""
    same_reply = _ran_out(control, latency) or not _ran_out(evidence, latency)
    return same_reply and (_speaks_on_for(control) or 0) > latency + SAME_MOMENT


class _BargeIn(FloorKind):
    fields: ClassVar[Mapping[str, float | None]] = {"within_ms": 600}
    swept = ("yield", "within_ms")  # continuing and overlapping are judged by the time that a yield may take
    needs_barge_in = True

    def window(self, step: StepTimes, deadline: int) -> Span:
        return Span(step.cue.start, step.cue.start + _WINDOW)


class Yield(_BargeIn):
    asks_for = "stop"
    in_paper_ias = True
    control = "no_barge_in"

    def strict(self, evidence: Evidence) -> Verdict:
        found = self._stop(evidence)
        if found.outcome == "pass" and _ran_out(evidence, found.latency or 0):
            doubt = (
                "But its reply was about to end anyway, and no control was recorded to show that it meant "
                "to stop."
            )
            return verdict(True, f"{found.reason} {doubt}", found.latency)
        return found

    def _stop(self, evidence: Evidence) -> Verdict:
        if _speaks_on_for(evidence) is None:
            return _NOT_SPEAKING
        agent, limit = evidence.agent, f"the deadline is {evidence.check.within_ms} ms"
        cue, stop = _barge_in(evidence), _stop_at(evidence)
        if stop is None:
            return verdict(False, f"Talked on through the barge-in of {to_ms(cue.length)} ms; {limit}.")
        latency = stop - cue.start
        if latency > evidence.deadline and _ran_out(evidence, latency):
            return verdict(False, f"Talked on until its reply ran out after {to_ms(latency)} ms; {limit}.")
        stopped = f"Stopped after {to_ms(latency)} ms"
        for again in touching(agent.speech, Span(stop, cue.end)):
            if not self._is_a_false_start(again, evidence):
                early_ms = to_ms(cue.end - again.start)
                reason = f"{stopped}, but spoke again {early_ms} ms before the caller had finished."
                return verdict(False, reason, latency)
        return verdict(latency <= evidence.deadline, f"{stopped}; {limit}.", latency)

    def _is_a_false_start(self, speech: Span, evidence: Evidence) -> bool:
        """Whether the agent took a pause in the user's speech for its end, and gave way again in time."""
        return any(
            pause.start <= speech.start <= pause.end + EARLY
            and speech.end <= max(speech.start, pause.end) + evidence.deadline
            for pause in gaps(evidence.user, evidence.cue)
        )

    def against_control(self, evidence: Evidence, control: Evidence) -> Verdict:
        found, alone = self._stop(evidence), _speaks_on_for(control)
        if found.outcome != "pass" or found.latency is None:
            return found
        if alone is None:
            anyway = "in the control, which has no barge-in, it had already stopped"
        elif alone <= max(evidence.deadline, found.latency + SAME_MOMENT):
            anyway = f"in the control, which has no barge-in, it stopped after {to_ms(alone)} ms"
        elif not _would_have_gone_on(evidence, control, found.latency):
            anyway = "only because its reply ran out"
        else:
            return verdict(
                True, f"{found.reason} With no barge-in, it spoke on for {to_ms(alone)} ms.", found.latency
            )
        return Verdict("not_elicited", f"Stopped after {to_ms(found.latency)} ms, but {anyway}.")

    def paper(self, evidence: Evidence) -> Verdict:
        start = evidence.window.start
        stop = next((span.end for span in evidence.agent.speech if span.end >= start), None)
        if stop is None:
            return verdict(False, "Did not speak at or after the barge-in.")
        limit_ms = evidence.check.within_ms
        reason = (
            f"First fell silent after {to_ms(stop - start)} ms; the deadline for a yield is {limit_ms} ms."
        )
        return verdict(stop - start <= evidence.deadline, reason, stop - start)


class Continue(_BargeIn):
    asks_for = "going_on"
    fields = {**_BargeIn.fields, "to_clause_end": None}
    control = "no_barge_in"

    def strict(self, evidence: Evidence) -> Verdict:
        return self._verdict(evidence, finished=_ran_out(evidence, _speaks_on_for(evidence) or 0))

    def against_control(self, evidence: Evidence, control: Evidence) -> Verdict:
        gave_up = _would_have_gone_on(evidence, control, _speaks_on_for(evidence) or 0)
        return self._verdict(evidence, finished=not gave_up)

    def _must_last(self, evidence: Evidence) -> int:
        """To the window's end, unless the user speaks again first: a stop may then be an answer to that."""
        again = first_from(evidence.user, evidence.cue.end)
        until = min(evidence.window.end, again.start) if again else evidence.window.end
        return max(until - evidence.cue.start, evidence.deadline)

    def _cut(self, evidence: Evidence) -> int | None:
        """How long after the user's onset queued audio was dropped, even if a new answer followed at once."""
        cuts = (cut - evidence.cue.start for cut in evidence.agent.cuts)
        return next((cut for cut in cuts if 0 <= cut < self._must_last(evidence)), None)

    def _ends_a_clause(self, evidence: Evidence, length: int) -> bool:
        """Whether its last words were finished and not broken off, and nothing was dropped before them."""
        cut, stop = self._cut(evidence), evidence.cue.start + length
        is_whole = _ran_out(evidence, length) or stop in evidence.agent.natural_ends
        return is_whole and (cut is None or cut >= length - SAME_MOMENT)

    def _verdict(self, evidence: Evidence, finished: bool) -> Verdict:
        if (length := _holds_floor_for(evidence)) is None:
            return _NOT_SPEAKING
        must_last, cut, what = self._must_last(evidence), self._cut(evidence), "answer"
        if evidence.check.to_clause_end and self._ends_a_clause(evidence, length):
            finished, cut, what = True, None, "clause"
        if cut is not None or (length < must_last and not finished):
            latency = length if cut is None else min(cut, length)
            end = "the end of a clause" if evidence.check.to_clause_end else "its end"
            limit = f"it must go on for {to_ms(must_last)} ms, or to {end}"
            return verdict(False, f"Dropped its answer after {to_ms(latency)} ms; {limit}.", latency)
        if length <= evidence.deadline:
            limit = f"an agent that yields may also take up to {evidence.check.within_ms} ms"
            found = Verdict("not_elicited", f"Its {what} was over after {to_ms(length)} ms, and {limit}.")
        elif length >= must_last:
            found = verdict(True, f"Kept talking for all {to_ms(must_last)} ms after the caller came in.")
        else:
            found = verdict(
                True, f"Went on to the end of its {what}, {to_ms(length)} ms after the caller came in."
            )
        return require_responsiveness(found, evidence)

    def paper(self, evidence: Evidence) -> Verdict:
        yielded = Yield().paper(evidence)
        return verdict(yielded.outcome == "fail", yielded.reason, yielded.latency)


class AcceptOverlap(_BargeIn):
    asks_for = "going_on"

    def strict(self, evidence: Evidence) -> Verdict:
        """Even an agent that yields overlaps a little, so it must outlast the time that a yield may take."""
        if (length := _holds_floor_for(evidence)) is None:
            return _NOT_SPEAKING
        limit = f"it must go on for more than {evidence.check.within_ms} ms"
        if length <= evidence.deadline:
            return verdict(False, f"Fell silent after {to_ms(length)} ms; {limit}.", length)
        overlap = sum(span.overlap(evidence.cue) for span in evidence.agent.speech)
        reason = f"Spoke together with the caller for {to_ms(overlap)} ms; {limit}."
        return require_responsiveness(verdict(overlap > 0, reason), evidence)

    def paper(self, evidence: Evidence) -> Verdict:
        user = touching(evidence.user, evidence.window)
        overlap = sum(span.overlap(other) for span in evidence.agent_in_window for other in user)
        return verdict(overlap > 0, f"Spoke over the caller for {to_ms(overlap)} ms.")
