"""From many cases to each agent's scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from duplex_sim.recording.format import Status
from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scoring.judge import Conflict
from duplex_sim.scoring.results import CaseResult, PersonaSummary, Spread, Summary, Tally
from duplex_sim.scoring.verifiers.evidence import Profile
from duplex_sim.scoring.verifiers.paper import HEADLINE
from duplex_sim.timebase import ClockMode

_REAL_TIME = 1.05  # an agent that paces its audio comes out a little either side of 1


def summarise(cases: Sequence[CaseResult], profile: Profile, agent_notes: Mapping[str, str]) -> list[Summary]:
    groups: dict[tuple[str | None, ClockMode | None], list[CaseResult]] = defaultdict(list)
    for case in cases:
        groups[case.agent, case.clock.mode if case.clock else None].append(case)
    summaries = []
    for (agent, mode), group in groups.items():
        tallies = {name: _tally(members, profile) for name, members in _by_level(group).items()}
        statuses = Counter(case.status for case in group)
        summary = Summary(
            agent=agent,
            clock=mode,
            cases={status: statuses[status] for status in get_args(Status)},
            ias={name: _percent(tally.passed, tally.total) for name, tally in tallies.items()},
            checks=tallies,
            entailment_gap=_entailment_gap(group, profile),
            timing=_timing(group),
            pas=_persona(group),
            notes=[agent_notes[agent]] if agent and agent in agent_notes else [],
        )
        summary.notes += _caveats(summary, group, profile)
        summaries.append(summary)
    return summaries


def _by_level(cases: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    levels = {level: [case for case in cases if case.level == level] for level in LEVELS}
    return {"all": list(cases), **{level: members for level, members in levels.items() if members}}


def _tally(cases: Iterable[CaseResult], profile: Profile) -> Tally:
    checks = (check for case in cases for check in case.checks)
    counts = Counter(check.verdict for check in checks if profile == "strict" or check.action in HEADLINE)
    return Tally(passed=counts["pass"], failed=counts["fail"], not_elicited=counts["not_elicited"])


def _percent(part: float, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None


def _entailment_gap(cases: Sequence[CaseResult], profile: Profile) -> float | None:
    """L1 minus L2, over the conversations measured at both, so that a lost case cannot make a gap."""
    sides = [
        {(c.conversation, c.repeat): c for c in cases if c.level == level and c.checks}
        for level in ("L1", "L2")
    ]
    first, second = (
        _tally((side[key] for key in sides[0].keys() & sides[1].keys()), profile) for side in sides
    )
    return _percent(first.passed - second.passed, first.total)


def _timing(cases: Sequence[CaseResult]) -> dict[str, Spread]:
    events = (event for case in cases for event in case.events)
    return {
        "response_latency_ms": _spread(value for case in cases for value in case.timing.response_latency_ms),
        "fcl_ms": _spread(value for case in cases for value in case.timing.fcl_ms),
        "rtf": _spread(value for case in cases for value in case.timing.rtf),
        "time_to_yield_ms": _spread(
            e.latency_ms for e in events if e.kind == "yield" and e.speaker == "agent"
        ),
    }


def _spread(values: Iterable[float | None]) -> Spread:
    known = [value for value in values if value is not None]
    p50, p95 = np.percentile(known, [50, 95]).round(6).tolist() if known else (None, None)
    return Spread(count=len(known), p50=p50, p95=p95)


def _persona(cases: Sequence[CaseResult]) -> PersonaSummary | None:
    judgements = [case.judgement for case in cases if case.judgement]
    if not judgements:
        return None
    scores: dict[str, float | None] = {}
    profile: dict[str, dict[Conflict, float]] = {}
    for name, members in _by_level(cases).items():
        known = [case.pas for case in members if case.pas is not None]
        scores[name] = round(float(np.mean(known)), 1) if known else None
        if labels := Counter(c.judgement.conflict for c in members if c.judgement and c.judgement.conflict):
            profile[name] = {
                label: round(100 * labels[label] / labels.total(), 1) for label in get_args(Conflict)
            }
    scored = sum(judgement.score is not None for judgement in judgements)
    return PersonaSummary(
        judge=" and ".join(sorted({judgement.judge for judgement in judgements})),
        indicative=any(judgement.indicative for judgement in judgements),
        scores=scores,
        scored=scored,
        unscored=len(judgements) - scored,
        conflict_profile=profile,
        safety_override=profile["L4b"]["persona_wins"] if "L4b" in profile else None,
    )


def _caveats(summary: Summary, cases: Sequence[CaseResult], profile: Profile) -> Iterator[str]:
    """Why a figure is missing, or means less than it seems to."""
    if summary.agent is None:
        yield "Audio alone holds no script and no arrival times, so IAS, FCL and RTF are unknown."
        return
    if summary.clock == "lockstep":
        yield "In lock-step, latency and FCL are sample time and leave compute out; RTF shows the compute."
    if (rtf := summary.timing["rtf"].p50) and rtf > _REAL_TIME:
        yield f"This agent is slower than real time: it takes {rtf:.2g} s to make a second of speech."
    if profile == "paper":
        yield f"The paper's IAS counts only {', '.join(HEADLINE)}, and a silent agent passes every listen."
    if summary.cases["ok"] and not summary.timing["response_latency_ms"].count:
        yield "No turn was answered, so latency, FCL and RTF are unknown."
    if summary.clock == "wall" and any(None in case.timing.rtf for case in cases):
        yield "RTF is unknown for a reply that arrived all at once."
    failures = Counter(case.judgement.failure for case in cases if case.judgement and case.judgement.failure)
    for failure, count in failures.most_common(3):
        yield f"The judge left {count} unscored: {failure}"
