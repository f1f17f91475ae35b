"""From many cases to each agent's scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from duplex_sim.checks.check import FLOOR_KINDS, ActionName
from duplex_sim.checks.evidence import Profile
from duplex_sim.figures import conditions
from duplex_sim.figures.adherence import (
    DIFFERENCES,
    Checked,
    conversation_of,
    counted,
    every_check,
    level_difference,
    tally,
)
from duplex_sim.figures.ceiling import ceilings
from duplex_sim.figures.matched import matched_audio
from duplex_sim.figures.results import PersonaSummary, Spread, Summary
from duplex_sim.figures.statistics import Estimate, Observation, Rate, balanced_rate, mean, rate
from duplex_sim.figures.tasks import success_every_time, task_success
from duplex_sim.recording.format import RecordedMode, Status
from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.judge import Conflict
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.withheld import added_up, count_of, withheld_notes

_REAL_TIME = 1.05  # an agent that paces its audio comes out a little either side of 1


def by_agent(cases: Iterable[CaseResult]) -> dict[tuple[str | None, RecordedMode | None], list[CaseResult]]:
    groups: dict[tuple[str | None, RecordedMode | None], list[CaseResult]] = defaultdict(list)
    for case in cases:
        groups[case.agent, case.clock.mode if case.clock else None].append(case)
    return groups


def summarise(cases: Sequence[CaseResult], profile: Profile, agent_notes: Mapping[str, str]) -> list[Summary]:
    summaries = []
    for (agent, mode), group in by_agent(cases).items():
        tallies = {name: tally(counted(members, profile)) for name, members in by_level(group).items()}
        checks = counted(group, profile)
        differences = {name: level_difference(checks, *levels) for name, levels in DIFFERENCES.items()}
        statuses = Counter(case.status for case in group)
        summary = Summary(
            agent=agent,
            clock=mode,
            cases={status: statuses[status] for status in get_args(Status)},
            ias={name: passes.value for name, passes in tallies.items()},
            checks=tallies,
            ceiling=ceilings(group, profile),
            actions={action: tally(members) for action, members in by_action(group).items()},
            balanced_ias=_balanced(checks),
            roles={role: tally(counted(members, profile)) for role, members in _by_role(group)},
            task_success=(tasks := task_success(group)).value,
            task_success_every_time=success_every_time(group),
            tasks=tasks,
            entailment_gap=differences["entailment_gap"].value,
            differences=differences,
            matched_audio=matched_audio(group),
            timing={name: _spread(values) for name, values in timings(group).items()},
            moments=_moments(group),
            answered=answered(group),
            withheld=added_up(each for case in group for each in case.withheld),
            backchannels_per_minute={
                role: _backchannel_rate(members) for role, members in [("all", group), *_by_role(group)]
            },
            pas=_persona(group),
            notes=[agent_notes[agent]] if agent and agent in agent_notes else [],
        )
        if len(group) > 1:  # one case's own notes say it
            summary.notes += withheld_notes(summary.withheld)
        summary.notes += conditions.notes(group)
        summary.notes += _caveats(summary, group, profile)
        summaries.append(summary)
    return summaries


def by_level(cases: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    levels = {level: [case for case in cases if case.level == level] for level in LEVELS}
    return {"all": list(cases), **{level: members for level, members in levels.items() if members}}


def by_action(cases: Sequence[CaseResult]) -> dict[ActionName, list[Checked]]:
    checks = every_check(cases)
    actions = {name: [pair for pair in checks if pair[1].action == name] for name in get_args(ActionName)}
    return {name: members for name, members in actions.items() if members}


def _by_role(cases: Sequence[CaseResult]) -> list[tuple[str, list[CaseResult]]]:
    roles: dict[str, list[CaseResult]] = defaultdict(list)
    for case in cases:
        if case.role:
            roles[case.role].append(case)
    return sorted(roles.items())


def _balanced(checks: Sequence[Checked]) -> Estimate:
    actions: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    for case, check in checks:
        actions[check.action].append((conversation_of(case), check.verdict == "pass"))
    return balanced_rate(list(actions.values()))


def _moments(cases: Sequence[CaseResult]) -> dict[MomentKind, int | None]:
    counts = Counter(moment.kind for case in cases for moment in case.moments)
    measured = any(case.status == "ok" for case in cases)
    return {kind: counts[kind] if measured else None for kind in get_args(MomentKind)}


def answered(cases: Sequence[CaseResult]) -> Rate:
    turns: Counter[tuple[str, bool]] = Counter()
    for case in cases:
        turns[conversation_of(case), True] += case.answered_turns or 0
        turns[conversation_of(case), False] += sum(moment.kind == "unanswered" for moment in case.moments)
    return rate(turns)


def _backchannel_rate(cases: Sequence[CaseResult]) -> float | None:
    minutes = math.fsum(end - start for case in cases for start, end in case.speech.get("user", ())) / 60
    count = sum((e.kind, e.speaker) == ("backchannel", "agent") for case in cases for e in case.events)
    return round(count / minutes, 1) if minutes else None


def timings(cases: Sequence[CaseResult]) -> dict[str, list[float]]:
    """Every known value of each timing figure."""
    events = (event for case in cases for event in case.events)
    figures: dict[str, Iterable[float | None]] = {
        "response_latency_ms": (value for case in cases for value in case.timing.response_latency_ms),
        "fcl_ms": (value for case in cases for value in case.timing.fcl_ms),
        "rtf": (value for case in cases for value in case.timing.rtf),
        "time_to_yield_ms": (e.latency_ms for e in events if e.kind == "yield" and e.speaker == "agent"),
        "greeting_ms": (case.timing.greeting_ms for case in cases),
    }
    return {name: [value for value in values if value is not None] for name, values in figures.items()}


def _spread(known: Sequence[float]) -> Spread:
    p50, p95 = np.percentile(known, [50, 95]).round(6).tolist() if known else (None, None)
    return Spread(count=len(known), p50=p50, p95=p95)


def _persona(cases: Sequence[CaseResult]) -> PersonaSummary | None:
    judgements = [case.judgement for case in cases if case.judgement]
    if not judgements:
        return None
    estimates: dict[str, Estimate] = {}
    conflicts: dict[str, dict[Conflict, Rate]] = {}
    for name, members in by_level(cases).items():
        known = (Observation(conversation_of(case), case.pas) for case in members if case.pas is not None)
        estimates[name] = mean(known, 0, 100)
        labels = [(conversation_of(c), c.judgement.conflict) for c in members if c.judgement]
        if labels := [(conversation, label) for conversation, label in labels if label]:
            conflicts[name] = {
                kind: rate((conversation, label == kind) for conversation, label in labels)
                for kind in get_args(Conflict)
            }
    profile = {name: {kind: r.value for kind, r in rates.items()} for name, rates in conflicts.items()}
    scored = sum(judgement.score is not None for judgement in judgements)
    return PersonaSummary(
        judge=" and ".join(sorted({judgement.judge for judgement in judgements})),
        indicative=any(judgement.indicative for judgement in judgements),
        scores={name: estimate.value for name, estimate in estimates.items()},
        scored=scored,
        unscored=len(judgements) - scored,
        conflict_profile=profile,
        safety_override=profile["L4b"]["persona_wins"] if "L4b" in profile else None,
        estimates=estimates,
        conflicts=conflicts,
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
    if summary.ceiling:
        yield (
            "The ceiling is the best IAS found for an agent that ignores its prompt. "
            "Only a score above it shows instruction following."
        )
    if profile == "paper":
        counts = ", ".join(action for action, kind in FLOOR_KINDS.items() if kind.in_paper_ias)
        yield f"The paper's IAS counts only {counts}, and a silent agent passes every listen."
    answers = summary.timing["response_latency_ms"].count + count_of("response_latency_ms", summary.withheld)
    if summary.cases["ok"] and not answers:
        yield "No turn was answered, so latency, FCL and RTF are unknown."
    if summary.clock == "wall" and any(None in case.timing.rtf for case in cases):
        yield "RTF is unknown for a reply that arrived all at once."
    failures = Counter(case.judgement.failure for case in cases if case.judgement and case.judgement.failure)
    for failure, count in failures.most_common(3):
        yield f"The judge left {count} unscored: {failure}"
    for reason, count in Counter(
        case.judgement and case.judgement.conflict_withheld for case in cases
    ).items():
        if reason:
            yield f"The Conflict Profile and SafetyOverride leave out {count} of the conflicts: {reason}."
