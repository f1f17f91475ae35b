"""A later run against a first one, case by case."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Literal

from pydantic import BaseModel

from duplex_sim.checks.check import ActionName
from duplex_sim.checks.evidence import Profile
from duplex_sim.errors import InputError
from duplex_sim.figures.adherence import Checked, conversation_of, counted, every_check, observed
from duplex_sim.figures.conditions import line_of
from duplex_sim.figures.results import Results
from duplex_sim.figures.statistics import (
    Estimate,
    Observation,
    latency_shift,
    mean,
    paired,
    shared_mean,
    unbounded_mean,
)
from duplex_sim.figures.summary import by_action, by_level
from duplex_sim.scenario.conditions import describe
from duplex_sim.scoring.results import CaseResult, CheckName

Finding = Literal["better", "worse", "same", "too_few"]
Cases = dict[str, list[CaseResult]]  # each case's repeats, by id

IAS_MARGIN = 5  # points; an interval that holds 0 and stays within this says "same"
LATENCY_MARGIN_MS = 50

_MUST_MATCH: dict[str, Callable[[CaseResult], object]] = {
    "clock mode": lambda case: case.clock and case.clock.mode,
    "user audio (its speech, pauses or waits)": lambda case: case.setup and case.setup.user_audio,
    "line conditions": line_of,
    "scoring: the detector": lambda case: case.setup and case.setup.detector,
    "scoring: the checks or their thresholds": lambda case: case.setup and case.setup.checks,
    "scoring: control runs (--no-control)": lambda case: case.setup and case.setup.controlled,
}


class Change(BaseModel):
    """Over what was measured on both sides."""

    baseline: float | None
    candidate: float | None
    difference: Estimate  # candidate minus baseline
    finding: Finding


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
    agent: str


class Comparison(BaseModel):
    baseline: Side
    candidate: Side
    ias: dict[str, Change]  # "all", and by level
    actions: dict[ActionName, Change]
    task_success: Change
    response_latency_ms: Change
    flipped: list[Flip]
    left_out: list[LeftOut]
    notes: list[str]

    @property
    def ias_fell(self) -> bool:
        return self.ias["all"].finding == "worse"

    @property
    def task_success_fell(self) -> bool:
        return self.task_success.finding == "worse"

    @property
    def latency_rose(self) -> bool:
        """In lock-step even one tick is beyond chance, so the rise must also be large enough to matter."""
        change = self.response_latency_ms
        return change.finding == "worse" and (change.difference.value or 0) > LATENCY_MARGIN_MS


class Comparisons(BaseModel):
    format: int = 1
    profile: Profile
    comparisons: list[Comparison]
    regression: bool  # some candidate's IAS or task success fell, or its latency rose, beyond chance
    complete: bool  # every run finished, every case was measured, and every comparison had checks to pair
    notes: list[str]


def compare(runs: Sequence[tuple[str, Results]]) -> Comparisons:
    """From each run's name and results. Raises InputError for runs that cannot be compared."""
    (first_name, first), profile = runs[0], runs[0][1].profile
    baselines = _agents(first_name, first)
    comparisons, notes = [], [note for _, results in runs for note in results.notes]
    for name, results in runs[1:]:
        candidates = _agents(name, results)
        pairs = _pair_values(baselines, candidates, f"{first_name} and {name}")
        for old, new in pairs:
            sides = Side(run=first_name, agent=old), Side(run=name, agent=new)
            comparisons.append(_compare(sides, baselines[old], candidates[new], profile))
        for run, agents, side in ((first_name, baselines, 0), (name, candidates, 1)):
            unpaired = sorted(agents.keys() - {pair[side] for pair in pairs})
            notes += [
                f"{agent} in {run} has no namesake in the other run, and is left out." for agent in unpaired
            ]
    notes += [f"{s.agent}: {note}" for _, results in runs for s in results.summary for note in s.notes]
    return Comparisons(
        profile=profile,
        comparisons=comparisons,
        regression=any(c.ias_fell or c.task_success_fell or c.latency_rose for c in comparisons),
        complete=not any(results.unrecorded for _, results in runs)
        and all(left.status == "missing" for c in comparisons for left in c.left_out)
        and all(c.ias["all"].difference.count or c.task_success.difference.count for c in comparisons),
        notes=list(dict.fromkeys(notes)),
    )


def _agents(run: str, results: Results) -> dict[str, Cases]:
    agents: dict[str, Cases] = defaultdict(lambda: defaultdict(list))
    for case in results.cases:
        if case.agent is None:
            raise InputError(f"{run}: audio files have no cases to pair. Give the folder of a run.")
        agents[case.agent][case.id].append(case)
    if not agents:
        raise InputError(f"{run}: this run has no recordings yet. Run it again with the same --out.")
    return {agent: dict(sorted(cases.items())) for agent, cases in agents.items()}


def _pair_values(
    baselines: dict[str, Cases], candidates: dict[str, Cases], runs: str
) -> list[tuple[str, str]]:
    """Agents pair only at the same value of a swept line condition."""
    old, new = sides = tuple(defaultdict[str, list[str]](list) for _ in range(2))
    for side, agents in zip(sides, (baselines, candidates), strict=True):
        for agent, cases in agents.items():
            swept = next(iter(cases.values()))[0].swept
            side[swept.label if swept and swept.kind == "line" else ""].append(agent)
    if unmatched := sorted((old.keys() ^ new.keys()) - {""}):
        raise InputError(
            f"{runs} cannot be compared. They differ in line conditions: only one has {unmatched[0]}. "
            "Run both with the same --condition."
        )
    return [pair for label in old if label in new for pair in _pair_agents(old[label], new[label], runs)]


def _pair_agents(baselines: list[str], candidates: list[str], runs: str) -> list[tuple[str, str]]:
    if len(baselines) == 1:
        return [(baselines[0], candidate) for candidate in candidates]
    if not (shared := [(agent, agent) for agent in candidates if agent in baselines]):
        raise InputError(
            f"{runs} have no agent in common, and the first holds several ({', '.join(baselines)}). "
            "Put a run of one agent first."
        )
    return shared


def _compare(sides: tuple[Side, Side], old: Cases, new: Cases, profile: Profile) -> Comparison:
    shared = [case_id for case_id in old if case_id in new]
    _refuse_differences(sides, old, new, shared)
    before, after = ([case for case_id in shared for case in side[case_id]] for side in (old, new))
    levels, actions = by_level(after), by_action(after)
    prompts = sum(len({c.setup and c.setup.prompt for c in old[name] + new[name]}) > 1 for name in shared)
    return Comparison(
        baseline=sides[0],
        candidate=sides[1],
        ias={
            level: _passes(counted(cases, profile), counted(levels.get(level, []), profile))
            for level, cases in by_level(before).items()
        },
        actions={name: _passes(checks, actions.get(name, [])) for name, checks in by_action(before).items()},
        task_success=_tasks(before, after),
        response_latency_ms=_latency(before, after),
        flipped=list(_flips(_all_checks(before), _all_checks(after))),
        left_out=[*_left_out("baseline", old, new), *_left_out("candidate", new, old)],
        notes=[f"The prompt differs in {prompts} of {len(shared)} cases."] if prompts else [],
    )


def _refuse_differences(sides: tuple[Side, Side], old: Cases, new: Cases, shared: Sequence[str]) -> None:
    runs = f"{sides[0].run} and {sides[1].run}"
    if not shared:
        raise InputError(f"{runs} have no case in common. Run the same scenario for both.")
    found = []
    for what, read in _MUST_MATCH.items():
        if differing := [name for name in shared if len(set(map(read, old[name] + new[name]))) > 1]:
            values = " against ".join(str(read(side[differing[0]][0])) for side in (old, new))
            named = f" ({values})" if what.endswith(("mode", "detector")) else ""
            if read is line_of:
                lines = (describe(side[differing[0]][0].conditions) or "none" for side in (old, new))
                named = f" ({' against '.join(lines)})"
            found.append(
                f"  {what}{named}, in {len(differing)} of {len(shared)} cases, such as {differing[0]}"
            )
    if found:
        cure = "Run both with the same scenario and settings."
        raise InputError("\n".join([f"{runs} cannot be compared. They differ in", *found, cure]))
    if len({case.clock and case.clock.mode for name in shared for case in old[name]}) > 1:
        raise InputError(f"{runs} each mix clock modes, which are never pooled. Run them with one --clock.")


def _passes(before: Sequence[Checked], after: Sequence[Checked]) -> Change:
    old, new = ([(case.id, observed(case, check)) for case, check in side] for side in (before, after))
    return _change(old, new, mean(paired(new, old), -100, 100), IAS_MARGIN, rise="better", fall="worse")


def _all_checks(cases: Sequence[CaseResult]) -> list[Checked]:
    outcomes = [(case, c) for case in cases for c in case.checks if c.kind is None and not c.unscored]
    return every_check(cases) + outcomes


def _tasks(before: Sequence[CaseResult], after: Sequence[CaseResult]) -> Change:
    old, new = (
        [
            (c.id, Observation(conversation_of(c), 100 * c.task_success))
            for c in side
            if c.task_success is not None
        ]
        for side in (before, after)
    )
    return _change(old, new, mean(paired(new, old), -100, 100), IAS_MARGIN, rise="better", fall="worse")


def _latency(before: Sequence[CaseResult], after: Sequence[CaseResult]) -> Change:
    """Cases pair where as many turns were answered, so that the turns are the same; failing that, by id."""
    sides = [[case for case in side if case.timing.response_latency_ms] for side in (before, after)]

    def counted_key(case: CaseResult) -> str:
        return f"{case.id} {len(case.timing.response_latency_ms)}"

    any_pair = set(map(counted_key, sides[0])) & set(map(counted_key, sides[1]))
    key = counted_key if any_pair else attrgetter("id")
    shared = set(map(key, sides[0])) & set(map(key, sides[1]))
    old, new = (
        [
            (key(case), Observation(conversation_of(case), ms))
            for case in side
            if key(case) in shared
            for ms in case.timing.response_latency_ms
        ]
        for side in sides
    )
    difference = unbounded_mean(paired(new, old))
    change = _change(old, new, difference, LATENCY_MARGIN_MS, rise="worse", fall="better")
    if (
        shared
        and difference.low is None
        and (shift := latency_shift(*([o.value for _, o in s] for s in (old, new))))
    ):
        change.finding = "worse" if shift > 0 else "better"
    return change


def _change(
    old: Sequence[tuple[str, Observation]],
    new: Sequence[tuple[str, Observation]],
    difference: Estimate,
    margin: float,
    rise: Finding,
    fall: Finding,
) -> Change:
    before, after = (
        None if m is None else round(m, 1) for m in (shared_mean(old, new), shared_mean(new, old))
    )
    low, high = difference.low, difference.high
    finding: Finding = "too_few"
    if low is not None and high is not None:
        if low > 0 or high < 0:
            finding = rise if low > 0 else fall
        elif max(-low, high) <= margin:
            finding = "same"
    return Change(baseline=before, candidate=after, difference=difference, finding=finding)


def _flips(before: Sequence[Checked], after: Sequence[Checked]) -> Iterator[Flip]:
    sides: tuple[dict[tuple[str, int], list[Checked]], ...] = (defaultdict(list), defaultdict(list))
    for side, checks in zip(sides, (before, after), strict=True):
        for case, check in checks:
            side[case.id, [c is check for c in case.checks or case.forfeited].index(True)].append(
                (case, check)
            )
    for key in sorted(sides[0].keys() & sides[1].keys()):
        old, new = ((sum(c.verdict == "pass" for _, c in side[key]), len(side[key])) for side in sides)
        if change := new[0] * old[1] - old[0] * new[1]:
            shown = next(c for _, c in sides[1][key] if (c.verdict == "pass") == (change > 0))
            yield Flip(
                case=key[0],
                action=shown.action,
                baseline=old,
                candidate=new,
                worse=change < 0,
                reason=shown.reason,
            )


def _left_out(side: Literal["baseline", "candidate"], own: Cases, other: Cases) -> Iterator[LeftOut]:
    for case in (case for repeats in own.values() for case in repeats):
        if case.status != "ok":
            yield LeftOut(case=case.id, side=side, status=case.status, reason=case.reason)
    yield from (LeftOut(case=case_id, side=side, status="missing") for case_id in other if case_id not in own)
