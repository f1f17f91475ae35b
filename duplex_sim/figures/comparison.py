"""A later run or review against a first one, on every figure of the catalogue."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import NormalDist
from typing import Any, Literal

from pydantic import BaseModel, Field, model_serializer

from duplex_sim.checks.check import ActionName
from duplex_sim.checks.evidence import Profile
from duplex_sim.errors import InputError
from duplex_sim.figures.catalogue import FIGURES, Figure, figure, ias_checks, passes
from duplex_sim.figures.results import Results
from duplex_sim.figures.statistics import Estimate, Observation, Observations, Score, Share, grouped, paired
from duplex_sim.figures.summary import Cases, by_action, by_agent, by_level, clock_mode
from duplex_sim.figures.sweeps import line_of
from duplex_sim.scenario.conditions import describe
from duplex_sim.scoring.results import CaseResult, CheckName, CheckResult
from duplex_sim.scoring.roles import is_doubted

Finding = Literal["better", "worse", "same", "too_few"]
_Agents = dict[str | None, list[CaseResult]]  # each agent's cases, with recorded calls under None

_FALSE_ALARMS = 0.025  # the chance that an unchanged agent is said to have regressed, over all its figures
_PRIMARY_WEIGHT = 10  # times another figure's share of that chance
_Z_95 = 1.96
_MOST_DOUBTED = 0.1  # of the calls; some look swapped by chance
_MUST_MATCH: dict[str, Callable[[CaseResult], object]] = {
    "clock mode": clock_mode,
    "line conditions": line_of,
    "scoring: the detector": lambda case: case.setup and case.setup.detector,
    "scoring: the checks or their thresholds": lambda case: case.setup and case.setup.checks,
    "scoring: control runs (--no-control)": lambda case: case.setup and case.setup.controlled,
}


class Change(BaseModel):
    baseline: float | None = None
    candidate: float | None = None
    difference: Estimate = Estimate()  # candidate minus baseline
    finding: Finding = "too_few"  # from this interval alone; of a figure with no better side, `better` is up
    moved: bool = Field(default=False, exclude=True)  # some pair differs, or the sides are not paired
    fell: bool = Field(default=False, exclude=True)  # some case passes less often than it did


class Flip(BaseModel):
    case: str
    action: CheckName
    baseline: tuple[int, int]  # passes, and repeats
    candidate: tuple[int, int]
    worse: bool
    reason: str  # the candidate's


class LeftOut(BaseModel):
    case: str
    side: Literal["baseline", "candidate"]
    status: Literal["missing", "error", "invalid"]
    reason: str | None = None


class Side(BaseModel):
    run: str
    agent: str | None  # None for recorded calls
    mono: bool = False

    @model_serializer
    def _as_json(self) -> Any:
        return self.run if self.agent is None else {"run": self.run, "agent": self.agent}

    def __str__(self) -> str:
        if self.agent is None:
            return f"{self.run} (mono calls)" if self.mono else self.run
        return f"{self.agent} ({self.run})"


class Comparison(BaseModel):
    baseline: Side
    candidate: Side
    paired: bool
    mono: bool = Field(default=False, exclude_if=lambda value: not value)  # it is of mono calls
    calls: tuple[int, int]  # the recordings that were measured on each side
    figures: dict[str, Change]
    regressions: list[str] = []  # the figures that are worse by more than chance explains among so many
    undecided: dict[str, str] = {}  # the figures that may have regressed, each with what would settle it
    ias: dict[str, Change]  # "all", and by level
    actions: dict[ActionName, Change]
    task_success: Change
    response_latency_ms: Change  # of the mean
    flipped: list[Flip]
    left_out: list[LeftOut]
    gaps: list[str]  # why it is incomplete
    notes: list[str]


class Comparisons(BaseModel):
    format: int = 1
    profile: Profile
    comparisons: list[Comparison]
    regression: bool
    undecided: bool
    complete: bool
    notes: list[str]


def compare(runs: Sequence[tuple[str, Results]]) -> Comparisons:
    """From each run's name and results, the baseline first. Raises InputError if they cannot be compared."""
    (first_name, first), comparisons = runs[0], []
    gaps = [f"{name}: {each.unrecorded} cases have no recording." for name, each in runs if each.unrecorded]
    notes, baselines = [f"{name}: {note}" for name, each in runs for note in each.notes], _agents(*runs[0])
    for name, results in runs[1:]:
        candidates, both = _agents(name, results), f"{first_name} and {name}"
        if (None in baselines) != (None in candidates):
            raise InputError(f"{both}: a run cannot be compared with recorded calls. Give runs, or calls.")
        if first.review and results.review and first.review.settings != results.review.settings:
            raise InputError(f"{both} differ in --detector or --moment. Score both with the same options.")
        ruled = (case for case in (*first.cases, *results.cases) if case.checks and not case.agent)
        if len({case.setup.checks for case in ruled if case.setup}) > 1:
            raise InputError(f"{both} differ in --rules or --language. Score both with the same options.")
        pairs = _pair_agents(baselines, candidates, both)
        for old, new in pairs:
            before, after = _by_kind(baselines[old]), _by_kind(candidates[new])
            if before.keys().isdisjoint(after):
                raise InputError(
                    f"{both}: mono calls cannot be compared with two-channel ones, which are more exact. "
                    "Give calls of one kind."
                )
            for mono in sorted(before.keys() & after.keys()):
                sides = Side(run=first_name, agent=old, mono=mono), Side(run=name, agent=new, mono=mono)
                comparisons.append(_compare(*sides, before[mono], after[mono]))
            for mono in before.keys() ^ after.keys():
                run, kind = first_name if mono in before else name, "mono" if mono else "two-channel"
                gaps.append(f"Only {run} has {kind} calls, so they are left out.")
        for run, agents, side in ((first_name, baselines, 0), (name, candidates, 1)):
            for agent in sorted(map(str, agents.keys() - {pair[side] for pair in pairs})):
                gaps.append(f"{agent} in {run} matches no agent's name in the other run, and is left out.")
    _decide(comparisons)
    notes += [f"{s.agent or name}: {note}" for name, each in runs for s in each.summary for note in s.notes]
    return Comparisons(
        profile=first.profile,
        comparisons=comparisons,
        regression=any(each.regressions for each in comparisons),
        undecided=any(each.undecided for each in comparisons),
        complete=not gaps and not any(each.gaps for each in comparisons),
        notes=list(dict.fromkeys(notes + gaps)),
    )


def _agents(run: str, results: Results) -> _Agents:
    if not results.cases:
        raise InputError(f"{run}: this run has no recordings yet. Run it again with the same --out.")
    return grouped(results.cases, lambda case: case.agent)


def _by_kind(cases: Cases) -> dict[bool, list[CaseResult]]:
    """One agent's cases, by whether they are mono calls."""
    if cases[0].agent:
        return {False: list(cases)}
    return {mono: own for (_, _, mono), own in by_agent(cases).items()}


def _pair_agents(baselines: _Agents, candidates: _Agents, runs: str) -> list[tuple[str | None, str | None]]:
    """Agents pair by name, unless the baseline has only one, and only at the same swept line condition."""

    def by_line(agents: _Agents) -> dict[str, list[str | None]]:
        return grouped(agents, lambda a: s.label if (s := agents[a][0].swept) and s.kind != "agent" else "")

    old, new = by_line(baselines), by_line(candidates)
    if unmatched := sorted((old.keys() ^ new.keys()) - {""}):
        raise InputError(
            f"{runs} cannot be compared. They differ in line conditions: only one has {unmatched[0]}. "
            "Run both with the same --condition."
        )
    pairs = []
    for firsts, others in ((old[line], new[line]) for line in old if line in new):
        if not (found := [(a, b) for a in firsts for b in others if a == b or len(firsts) == 1]):
            raise InputError(
                f"{runs} have no agent in common, and the first holds several "
                f"({', '.join(map(str, firsts))}). Put a run of one agent first."
            )
        pairs += found
    return pairs


def _compare(baseline: Side, candidate: Side, before: Cases, after: Cases) -> Comparison:
    old, new = (grouped(side, lambda case: case.id) for side in (before, after))
    shared = {name: old[name] + new[name] for name in sorted(old) if name in new}
    left_out = [*_unmeasured("baseline", before), *_unmeasured("candidate", after)]
    other_audio = _differing(shared, lambda case: case.setup.user_audio if case.setup else id(case))
    notes = []
    if is_scripted := baseline.agent is not None:
        _refuse_differences(f"{baseline.run} and {candidate.run}", shared)
        left_out += [LeftOut(case=name, side="baseline", status="missing") for name in new if name not in old]
        left_out += [
            LeftOut(case=name, side="candidate", status="missing") for name in old if name not in new
        ]
        before, after = ([case for name in shared for case in side[name]] for side in (old, new))
        if prompts := _differing(shared, lambda case: case.setup and case.setup.prompt):
            notes.append(f"The prompt differs in {len(prompts)} of {len(shared)} cases.")
        if other_audio:
            notes.append(
                f"The caller's audio differs in {len(other_audio)} of {len(shared)} cases, such as "
                f"{other_audio[0]}. So the runs are not paired, and a change may come from the caller and "
                "not from the agent."
            )
    is_paired = not other_audio and (is_scripted or old.keys() == new.keys())

    def change(of: Figure, observe: Callable[[Cases], Iterable[Observation]]) -> Change:
        return _change(of, list(observe(before)), list(observe(after)), is_paired, is_scripted)

    def at_level(level: str) -> Change:
        return change(figure("ias"), lambda cases: passes(ias_checks(by_level(cases).get(level, []))))

    def in_action(action: ActionName) -> Change:
        return change(figure("ias"), lambda cases: passes(by_action(cases).get(action, [])))

    figures = {each.key: change(each, each.observe) for each in FIGURES}
    gaps = [
        f"{side}: {gap}" for side, cases in ((baseline, before), (candidate, after)) for gap in _gaps(cases)
    ]
    if left_out:
        gaps.append(f"{len(left_out)} cases are missing or were not measured, such as {left_out[0].case}.")
    if not is_paired and figures["response_latency_p50_ms"].difference.low is None and not is_scripted:
        gaps.append("Too few calls have a reply to give the change in latency an interval.")
    return Comparison(
        baseline=baseline,
        candidate=candidate,
        paired=is_paired,
        mono=baseline.mono,
        calls=(sum(case.status == "ok" for case in before), sum(case.status == "ok" for case in after)),
        figures=figures,
        ias={"all": figures["ias"], **{level: at_level(level) for level in by_level(before)}},
        actions={action: in_action(action) for action in by_action(before)},
        task_success=figures["task_success"],
        response_latency_ms=figures["response_latency_mean_ms"],
        flipped=list(_flips(before, after)) if is_paired or is_scripted else [],
        left_out=left_out,
        gaps=gaps,
        notes=notes,
    )


def _differing(shared: dict[str, list[CaseResult]], read: Callable[[CaseResult], object]) -> list[str]:
    return [name for name, cases in shared.items() if len(set(map(read, cases))) > 1]


def _refuse_differences(runs: str, shared: dict[str, list[CaseResult]]) -> None:
    if not shared:
        raise InputError(f"{runs} have no case in common. Run the same scenario for both.")
    found = []
    for what, read in _MUST_MATCH.items():
        if differing := _differing(shared, read):
            old, *_, new = shared[differing[0]]
            named = f" ({read(old)} against {read(new)})" if what.endswith(("mode", "detector")) else ""
            if read is line_of:
                named = f" ({' against '.join(describe(c.conditions) or 'none' for c in (old, new))})"
            extent = f"in {len(differing)} of {len(shared)} cases, such as {differing[0]}"
            found.append(f"  {what}{named}, {extent}")
    if found:
        cure = "Run both with the same scenario and settings."
        raise InputError("\n".join([f"{runs} cannot be compared. They differ in", *found, cure]))
    if len({clock_mode(case) for cases in shared.values() for case in cases}) > 1:
        raise InputError(f"{runs} each mix clock modes, which are never pooled. Run them with one --clock.")


def _unmeasured(side: Literal["baseline", "candidate"], cases: Cases) -> Iterator[LeftOut]:
    for case in cases:
        if case.status != "ok":
            yield LeftOut(case=case.id, side=side, status=case.status, reason=case.reason)


def _gaps(cases: Cases) -> Iterator[str]:
    """Each of these could hide a regression, or pass for a gain."""
    if unscored := sum(any(check.unscored for check in case.checks) for case in cases):
        yield f"{unscored} cases have a check that was not scored."
    latency = figure("response_latency_p50_ms")
    if (withheld := latency.withheld(cases)) and withheld >= (known := len(list(latency.observe(cases)))):
        yield f"{withheld} of its {withheld + known} response latencies were withheld."
    if sum(map(is_doubted, cases)) > _MOST_DOUBTED * len(cases):
        yield "Too many of its calls look swapped. State which channel is the agent's."


def _change(
    of: Figure, before: Observations, after: Observations, is_paired: bool, same_cases: bool
) -> Change:
    changes = paired(after, before) if is_paired or same_cases else []
    if is_paired:
        keys = {each.key for each in changes}
        before, after = ([each for each in side if each.key in keys] for side in (before, after))
    if not before or not after:
        old, new = (of.reduction.estimate(side).value if side else None for side in (before, after))
        return Change(baseline=old, candidate=new)
    shift = of.reduction.paired_shift if is_paired else of.reduction.unpaired_shift
    old, new, difference = shift(before, after)
    change = Change(baseline=old, candidate=new, difference=difference)
    change.moved = not is_paired or any(each.value for each in changes)
    change.fell = isinstance(of.reduction, Share) and any(_harm(of, each.value) > 0 for each in changes)
    if difference.low is not None and difference.high is not None:
        if difference.low > 0 or difference.high < 0:
            change.finding = "worse" if _harm(of, difference.low) > 0 else "better"
        elif max(-difference.low, difference.high) <= of.unit.margin:
            change.finding = "same"
    return change


def _harm(of: Figure, difference: float) -> float:
    """A difference with the sign that makes a change for the worse positive."""
    return difference if of.better == "lower" else -difference


def _decide(comparisons: Sequence[Comparison]) -> None:
    """Finds the regressions, with Holm's weighted correction for testing many figures and candidates at once.

    A figure in which no pair differs cannot raise a false alarm, so it does not count as a test.
    """
    tests = [
        (_standard_errors(each, change), each, change, comparison)
        for comparison in comparisons
        for each in FIGURES
        if each.better
        and (change := comparison.figures[each.key]).moved
        and change.difference.low is not None
    ]
    remaining = sum(_weight(each) for _, each, _, _ in tests)
    for z, each, change, comparison in sorted(tests, key=lambda t: NormalDist().cdf(-t[0]) / _weight(t[1])):
        allowance = _FALSE_ALARMS * _weight(each) / remaining
        estimate = change.difference
        harm, most_harm = _harm(each, estimate.value or 0), max(_ends(each, estimate))
        # Any sure fall in a score matters. A time can differ for certain by one tick, which does not.
        matters = isinstance(each.reduction, Score) or harm > each.unit.margin
        if NormalDist().cdf(-z) < allowance:
            remaining -= _weight(each)
            comparison.regressions += [each.key] * matters
        elif (change.fell and most_harm > each.unit.margin) or (comparison.paired and matters and z > _Z_95):
            comparison.undecided[each.key] = _what_would_settle(each, estimate, z, allowance)
    for comparison in comparisons:
        comparison.regressions.sort(key=list(comparison.figures).index)


def _weight(of: Figure) -> int:
    return _PRIMARY_WEIGHT if of.primary else 1


def _ends(of: Figure, difference: Estimate) -> list[float]:
    return [_harm(of, end) for end in (difference.low, difference.high) if end is not None]


def _standard_errors(of: Figure, change: Change) -> float:
    """How far the change is on the worse side of 0, judged by the half of its interval that faces 0."""
    harm = _harm(of, change.difference.value or 0)
    reach = harm - min(_ends(of, change.difference))
    return 0 if harm <= 0 else _Z_95 * harm / reach if reach > 0 else math.inf


def _what_would_settle(of: Figure, difference: Estimate, z: float, allowance: float) -> str:
    """An interval narrows with the root of the count, until it excludes either 0 or a harmful change."""
    harm = _harm(of, difference.value or 0)
    if harm < of.unit.margin:
        growth = ((max(_ends(of, difference)) - harm) / (of.unit.margin - harm)) ** 2
    else:
        growth = (NormalDist().inv_cdf(allowance) / z) ** 2
    count = difference.conversations
    fewest = max(count + 1, -math.log2(allowance))  # even if all change alike, each only halves the chance
    cure = f"About {math.ceil(max(fewest, count * growth))} independent cases would settle it, not {count}"
    return f"{cure}. Or set the limit {of.limit} instead." if of.limit else f"{cure}."


def _flips(before: Cases, after: Cases) -> Iterator[Flip]:
    def by_place(cases: Cases) -> dict[tuple[str, int], list[CheckResult]]:
        places: dict[tuple[str, int], list[CheckResult]] = {}
        for case in cases:
            for index, check in enumerate(case.checks or case.forfeited):
                if not check.unscored:
                    places.setdefault((case.id, index), []).append(check)
        return places

    sides = by_place(before), by_place(after)
    for key in sorted(sides[0].keys() & sides[1].keys()):
        old, new = ((sum(check.verdict == "pass" for check in side[key]), len(side[key])) for side in sides)
        if change := new[0] * old[1] - old[0] * new[1]:
            shown = next(check for check in sides[1][key] if (check.verdict == "pass") == (change > 0))
            yield Flip(
                case=key[0],
                action=shown.action,
                baseline=old,
                candidate=new,
                worse=change < 0,
                reason=shown.reason,
            )
