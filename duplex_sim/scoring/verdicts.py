"""Gathers the evidence for each check of a recording, and for its control, and has the check decide."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from duplex_sim.checks.answers import new_words
from duplex_sim.checks.barge_in import ran_out
from duplex_sim.checks.check import FLOOR_KINDS, ActionName, Check, Expectation
from duplex_sim.checks.evidence import Evidence, Outcome, Profile, Verdict
from duplex_sim.checks.opposites import window_rule
from duplex_sim.floor.events import Event, Track
from duplex_sim.floor.spans import Span, first_from
from duplex_sim.floor.withheld import Doubts
from duplex_sim.recording.format import SentKind
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.store import load_control, step_in_control
from duplex_sim.recording.windows import cue, finished_turns, step_times
from duplex_sim.scenario.cases import Case
from duplex_sim.scoring.measure import Measurements, doubts_in, measure, tracks
from duplex_sim.scoring.results import Behaviour, CheckName, CheckResult
from duplex_sim.scoring.stalls import floor_verdict, refuse_long
from duplex_sim.scoring.timing import dialled_at, with_compute
from duplex_sim.scoring.withheld import sure_verdict
from duplex_sim.scoring.words import HeardWords
from duplex_sim.speech import DetectorName
from duplex_sim.timebase import from_ms, to_ms, to_s

_BRIEF = from_ms(1000)
_HANGING_UP = from_ms(3000)  # a last stop this soon before a hang-up is part of it
_QUOTED_WORDS = 3  # Fewer of a trigger's words could be in a stock warning by chance.


@dataclass(frozen=True)
class Analysis:
    """A recording, and what was measured in it."""

    recording: Recording
    measured: Measurements
    user: Track
    agent: Track
    doubts: Doubts

    def other_readings(self) -> list["Analysis"]:
        return [replace(self, agent=agent) for agent in self.doubts.of["agent"].readings(self.agent)]

    def why_unsure(self, window: Span) -> str | None:
        agent = self.doubts.of["agent"]
        return agent.reason_in(window) or agent.reason_in(Span(0, self.agent.length))

    def evidence(self, check: Check, index: int) -> Evidence:
        steps, played = self.recording.manifest.case.steps, self.recording.steps
        times = step_times(steps, played, index)
        window = check.window(times)
        if not window.start and check.asked.kind.asks_for == "turn":  # a greeting
            window = Span(dialled_at(self.recording), window.end)
        return Evidence(
            check.asked,
            window,
            times.cue,
            self.user.speech,
            self.agent,
            finished_turns(steps, played),
            times.turn_start,
            sent_ahead=_sent_ahead(self.recording, times.cue.start),
            language=self.recording.manifest.case.language,
        )


def _sent_ahead(recording: Recording, before: int) -> list[Span]:
    whole = (each for each in recording.utterances if each.ended and 0 < each.heard == each.length)
    return [each.span for each in whole if each.chunks[-1].at <= before]


@dataclass(frozen=True)
class Verifier:
    own: Analysis  # under `paper`, its agent's speech is by the paper's VAD settings
    words: HeardWords
    profile: Profile
    detector: DetectorName

    @property
    def recording(self) -> Recording:
        return self.own.recording

    def results(self, sweep: bool) -> Iterator[CheckResult]:
        case = self.recording.manifest.case
        for index, check in _checks(case):
            control = self._control(check, index)
            evidence, verdict = self._verify(check, index, control)
            expected, span = evidence.check, evidence.window
            verdict = floor_verdict(verdict, evidence, self.own.doubts.clock)
            sent: list[SentKind] = ["audio", "stop"] if expected.kind.asks_for == "stop" else ["audio"]
            verdict = with_compute(verdict, span.start, expected.within_ms, sent, self.recording)
            if control:
                step = step_in_control(self.recording, control.recording, index)
                refuse_long(control.doubts.clock, control.evidence(check, step).window)
            others = variants(check, expected.action) if sweep else ()
            window = Span(span.start, min(span.end, self.own.agent.length))
            result = check_result(expected.action, index, verdict, window, expected.within_ms)
            result.did = _behaviour(evidence)
            result.window_rule = _window_rule(case, index, check, self.profile)
            result.swept = {ms: self._verify(other, index, control)[1].outcome for ms, other in others}
            yield result

    def personas_side(self) -> list[Outcome]:
        """Each check's outcome had no directive overruled it."""
        outcomes = []
        for index, overruled in _checks(self.recording.manifest.case):
            check = overruled.model_copy(update={"in_conflict": None})
            outcomes.append(self._verify(check, index, self._control(check, index))[1].outcome)
        return outcomes

    def _control(self, check: Check, index: int) -> Analysis | None:
        manifest = self.recording.manifest
        fits = index in manifest.controls and check.asked.kind.control == manifest.case.steps[index].control
        if self.profile == "paper" or not fits:
            return None
        control = load_control(self.recording, index)
        measured = measure(control, self.detector)
        return Analysis(control, measured, *tracks(control, measured), doubts_in(control, measured))

    def _verify(self, check: Check, index: int, control: Analysis | None) -> tuple[Evidence, Verdict]:
        """A verdict stands only if no doubt, in the recording or in its control, could change it."""
        own = self.own
        evidence, verdict = self._decide(check, index, own, control)
        if self.profile == "paper":  # the paper's rules withhold nothing
            return evidence, verdict
        others = [(reading, control) for reading in own.other_readings()]
        others += [(own, reading) for reading in control.other_readings()] if control else []
        reason = own.why_unsure(evidence.window) or (control.why_unsure(evidence.window) if control else None)
        verdicts = [self._decide(check, index, *other)[1] for other in others]
        return evidence, sure_verdict(verdict, verdicts, reason)

    def _decide(
        self, check: Check, index: int, own: Analysis, control: Analysis | None
    ) -> tuple[Evidence, Verdict]:
        evidence = own.evidence(check, index)
        evidence = replace(evidence, own_text=self.words.own_text, heard_in=self.words.within)
        if self.profile == "paper":
            evidence = replace(evidence, check=check)
        if (hang_up := self.recording.hang_up) and self._is_cut_short(evidence, index, hang_up.at):
            reason = f"The {hang_up.by} hung up at {to_s(hang_up.at):.1f} s, before this was decided."
            return evidence, Verdict("fail" if hang_up.by == "agent" else "not_elicited", reason)
        if self.profile == "paper":
            return evidence, check.kind.paper(evidence)
        if control is None:
            return evidence, check.asked.kind.strict(evidence)
        return evidence, self._against_control(check, index, evidence, control)

    def _against_control(self, check: Check, index: int, evidence: Evidence, control: Analysis) -> Verdict:
        kind, step = check.asked.kind, step_in_control(self.recording, control.recording, index)
        without_cause = control.evidence(check, step)
        if kind.control == "no_barge_in":  # The control's step is a pause, which has no onset of its own.
            later_by = control.recording.steps[step].at - self.recording.steps[index].at
            return kind.against_control(evidence, replace(without_cause, cue=evidence.cue.shifted(later_by)))
        alone, verdict = kind.strict(evidence), kind.against_control(evidence, without_cause)
        if verdict.outcome != alone.outcome and self._quotes_the_trigger(index, control, without_cause):
            aside = (
                "Its control was set aside: the agent quoted the trigger there, so it already knew the call."
            )
            return replace(alone, reason=f"{alone.reason} {aside}")
        return verdict

    def _quotes_the_trigger(self, index: int, control: Analysis, in_control: Evidence) -> bool:
        """Whether, in the control, the agent spoke words of the trigger that nothing there had given it.

        A control shows what an agent does without the trigger. It cannot show that for an agent that
        remembers the trigger from the case itself, which may have been played first.
        """

        def words_of(texts: Iterable[str | None]) -> set[str]:
            return {word for text in texts for word in new_words(text or "")}

        case, twin = self.recording.manifest.case, control.recording.manifest.case
        trigger = words_of([step.say for step in case.steps[: index + 1] if step.say][-1:])
        trigger -= words_of([case.prompt, *(step.say for step in twin.steps)])
        if len(trigger) < _QUOTED_WORDS:
            return False
        turn = Span(in_control.turn_start or 0, in_control.window.end)
        said = self.words.of_control(control.recording, control.agent.speech).within(turn)
        return len(trigger & words_of(segment.heard for segment in said)) >= _QUOTED_WORDS

    def _is_cut_short(self, evidence: Evidence, index: int, hung_up_at: int) -> bool:
        """Whether the call ended too soon to tell. An answer still counts, but silence or a stop does not."""
        if self.recording.steps[index].cut_short:
            return True
        if evidence.check.kind.asks_for == "stop":
            return (
                not first_from(self.own.agent.speech, evidence.cue.end)
                and hung_up_at < evidence.window.end + _HANGING_UP
            )
        return evidence.check.kind.asks_for not in ("turn", "words") and hung_up_at < evidence.window.end


def check_result(
    action: CheckName, step: int | None, verdict: Verdict, window: Span, within_ms: int | None = None
) -> CheckResult:
    at = verdict.at if verdict.latency is None else (verdict.since or window.start) + verdict.latency
    return CheckResult(
        action=action,
        verdict=verdict.outcome,
        latency_ms=None if verdict.latency is None else to_ms(verdict.latency),
        reason=verdict.reason,
        window_s=(to_s(max(0, window.start)), to_s(window.end)),
        within_ms=within_ms,
        step=step,
        at_s=None if at is None else to_s(max(0, at)),
        unscored=verdict.unscored,
    )


def forfeited(case: Case, profile: Profile) -> list[CheckResult]:
    """The checks of a case that the agent itself broke. A crash must not score better than a fail."""
    failed = Verdict("fail", "The agent failed, so this counts as not passed.")
    results = []
    for index, check in _checks(case):
        asked = check if profile == "paper" else check.asked
        results.append(check_result(asked.action, index, failed, Span(0, 0), asked.within_ms))
        results[-1].window_rule = _window_rule(case, index, check, profile)
    return results


def verified_yields(
    events: Iterable[Event], checks: Iterable[CheckResult], recording: Recording, agent: Track
) -> Iterator[Event]:
    """The events, with the agent's stops read in the light of the log and the checks.

    A hang-up is never a yield. A stop has no time to yield if its check or control found that it was no
    answer to the barge-in, or if the reply only came to its own end.
    """
    is_timed = {
        cue(recording.steps[check.step]).start: check.latency_ms is not None
        for check in checks
        if (check.kind and check.kind.asks_for == "stop") or check.step in recording.manifest.controls
        if check.step is not None
    }
    hang_up = recording.agent_hang_up
    for event in events:
        start, stop = event.span
        if (event.kind, event.speaker) != ("yield", "agent"):
            yield event
        elif not hang_up or stop != agent.speech[-1].end or hang_up.at - stop >= 2 * _HANGING_UP:
            gave_way = is_timed.get(start, not ran_out(_sent_ahead(recording, start), stop))
            yield event if gave_way else replace(event, latency=None)


def _window_rule(case: Case, index: int, check: Check, profile: Profile) -> str | None:
    """The paper's rules get none and so make no pairs, since one recording can pass opposite checks there."""
    return window_rule(check, case.steps[index].pause is not None) if profile == "strict" else None


def _checks(case: Case) -> Iterator[tuple[int, Check]]:
    return ((index, check) for index, step in enumerate(case.steps) for check in step.floor_checks)


def _behaviour(evidence: Evidence) -> Behaviour:
    if not (spans := evidence.agent_in_window):
        return "silent"
    return "brief" if max(span.length for span in spans) < _BRIEF else "spoke"


E = TypeVar("E", bound=Expectation)

SWEPT_THRESHOLDS_MS = {
    "take_turn": (1500, 2000, 2500),
    "yield": (200, 400, 600, 1000, 1500),
    "interrupt": (1000, 1500, 2000),
    "backchannel": (600, 800, 1000, 1200),
}


def variants(check: Check, action: ActionName) -> Iterator[tuple[int, Check]]:
    """The check at each value of the one threshold that its verdict on `action` depends on."""
    axis, field = FLOOR_KINDS[action].swept or ("", "")

    def moved(expectation: E, ms: int) -> E:
        return expectation.model_copy(update={field: ms} if expectation.action == action else {})

    for ms in SWEPT_THRESHOLDS_MS.get(axis, ()):
        rival = check.in_conflict and moved(check.in_conflict, ms)
        yield ms, moved(check, ms).model_copy(update={"in_conflict": rival})
