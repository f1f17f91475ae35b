"""Holds each agent's figures against the limits of a scenario or a command."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from duplex_sim.errors import InputError, first_fault, suggest
from duplex_sim.figures.catalogue import FIGURES, MILLISECONDS, Figure, figure
from duplex_sim.figures.results import LimitResult
from duplex_sim.figures.statistics import Observation, Observations, PerMinute, grouped
from duplex_sim.figures.summary import Cases, by_agent, why_unknown
from duplex_sim.floor.withheld import FELL_BEHIND
from duplex_sim.recording.run import Gates, Run
from duplex_sim.scenario.schema import Limits, MomentThresholds
from duplex_sim.scoring.roles import how_to_state, is_doubted, silent_speakers

Named = str | Sequence[str] | Mapping[str, float]  # settings by name, or as NAME=VALUE


def gates_of(given: Named = (), fail_under: float | None = None, base: Limits | None = None) -> Gates:
    """`given` are limits by name or as NAME=VALUE, and replace their namesakes in `base`."""
    if fail_under and 0 < fail_under < 1:  # a fraction would let almost any agent pass
        raise InputError(f"--fail-under is in percent. Did you mean {100 * fail_under:g}?")
    values = _named(given, "limit", Limits, "response_latency_p95_ms=1000")
    try:
        return Gates.model_validate({**dict(base or Limits()), **values, "fail_under": fail_under})
    except ValidationError as error:
        raise InputError(f"The limit is not valid ({first_fault(error)}).") from None


def moment_thresholds(given: Named) -> dict[str, float]:
    values = _named(given, "moment threshold", MomentThresholds, "slow_reply_s=1.5")
    try:
        return MomentThresholds.model_validate(values).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InputError(f"The moment threshold is not valid ({first_fault(error)}).") from None


def _named(given: Named, what: str, model: type[BaseModel], example: str) -> dict[str, object]:
    def name_and_value(pair: str) -> tuple[str, str]:
        name, _, value = pair.partition("=")
        if not value.strip():
            raise InputError(f"Write a {what} as NAME=VALUE, such as {example}, not '{pair}'.")
        return name.strip().lower().replace("-", "_"), value.strip()

    pairs = [given] if isinstance(given, str) else given
    values: dict[str, object] = {**pairs} if isinstance(pairs, Mapping) else dict(map(name_and_value, pairs))
    if unknown := values.keys() - model.model_fields.keys():
        raise InputError(f"There is no {what} '{min(unknown)}'. {suggest(min(unknown), model.model_fields)}")
    return values


def check_gates(cases: Cases, runs: Sequence[Run], given: Gates, unrecorded: int) -> list[LimitResult]:
    """Each run's stored gates on that run's own cases, and then the given ones on all the cases."""
    checked, replaced = [], dict.fromkeys(given.model_dump(exclude_none=True))
    for run in runs:
        folders = {run.folder / place for place in run.plan.recordings}
        own = [case for case in cases if (case.stored or Path(case.path)) in folders]
        checked += check_limits(run.plan.limits.model_copy(update=replaced), own, run.plan.selected)
    checked += check_limits(given, cases, bool(runs) and all(run.plan.selected for run in runs))
    checked += check_case_limits(cases)
    for limit in checked:
        if limit.passed and unrecorded:
            limit.passed, limit.applicable = False, True
            limit.reason += f" But {unrecorded} cases have no recording, so it is not met yet."
    return checked


def check_limits(limits: Limits, cases: Cases, selected: bool = False) -> list[LimitResult]:
    """`selected` says that these are only some of the cases for which the limits were written."""
    checked = []
    for group in by_agent(cases).values():
        for name, limit in limits.model_dump(exclude_none=True).items():
            # Cases with a limit of their own, or with another caller, may be the only ones that measure it.
            rest = [case for case in group if name not in case.limits]
            is_part = len(rest) < len(group) or any(c.swept and c.swept.kind == "caller" for c in cases)
            is_measured_elsewhere = is_part and any(map(_gated_by(name).applies, cases))
            checked += [_check(name, limit, rest, selected or is_measured_elsewhere)] if rest else []
    return checked


def check_case_limits(cases: Cases) -> list[LimitResult]:
    """The limits that a scenario sets for one case, each over that case's repeats."""
    checked = []
    for group in by_agent([case for case in cases if case.limits]).values():
        for case_id, repeats in grouped(group, lambda case: case.id).items():
            for name, limit in repeats[0].limits.items():
                checked.append(result := _check(name, limit, repeats, selected=False))
                result.case, result.reason = case_id, f"In {case_id}, {result.reason}"
    return checked


def _gated_by(name: str) -> Figure:
    return figure("ias") if name == "fail_under" else next(each for each in FIGURES if each.limit == name)


def _check(name: str, limit: float, cases: Cases, selected: bool) -> LimitResult:
    """A figure that is unknown fails its limit, so that a silent agent cannot pass for a fast one."""
    gated = _gated_by(name)
    observations = list(gated.observe(cases))
    value = gated.reduction.exact(observations) if observations else None
    agent = cases[0].agent or ("The agent in mono calls" if cases[0].mono else "The agent")
    subject = f"{agent}: {gated.name}"
    result = LimitResult(agent=cases[0].agent, name=name, limit=limit, value=None, passed=False, reason="")
    bound = f"the limit of {limit:g}" + _symbol(gated)
    if value is not None:
        result.value = round(value, gated.reduction.decimals)
        result.passed = _meets(gated, value, limit)
        sides = ("under", "at least") if gated.better == "higher" else ("over", "within")
        result.reason = f"{subject} is {_described(gated, observations)}, {sides[result.passed]} {bound}."
    elif selected and all(case.status == "ok" and not gated.applies(case) for case in cases):
        result.passed, result.applicable = True, False
        result.reason = f"{subject} is measured by none of the selected cases, so {bound} does not apply."
        return result
    else:
        result.reason = f"{subject} is unknown, since {why_unknown(gated, cases)}, so {bound} is not met."
    if result.passed and (doubt := _doubt(gated, limit, cases)):
        result.passed = False
        result.reason += f" But {doubt}."
    elif result.passed and (unscored := sum(case.status != "ok" for case in cases)):
        result.reason += f" {unscored} of {len(cases)} could not be measured."
    if not result.passed and _may_be_our_stalls(gated, value, limit, cases):
        result.stalled = True
        result.reason += " This machine fell behind, which may be why. Run again on a less busy one."
    return result


def _may_be_our_stalls(gated: Figure, value: float | None, limit: float, cases: Cases) -> bool:
    """Whether the limit might have been met, had no stall lengthened or withheld an observation."""
    lost = any((w.figure, w.reason) == (gated.withheld_as, FELL_BEHIND) for c in cases for w in c.withheld)
    if value is None or _meets(gated, value, limit):
        return lost
    return gated.unit is MILLISECONDS and value - max(case.timing.stall_ms for case in cases) <= limit


def _meets(gated: Figure, value: float | None, limit: float) -> bool:
    return value is not None and (value >= limit if gated.better == "higher" else value <= limit)


def _meets_at_worst(gated: Figure, limit: float, cases: Cases) -> bool:
    observations = list(gated.observe(cases))
    bounds = [ms for case in cases for ms in case.timing.upper_bounds_ms.get(gated.withheld_as or "", ())]
    observations += [Observation("", ms) for ms in bounds]
    unknown = max(0, gated.withheld(cases) - len(bounds))
    worst = gated.reduction.at_worst(observations, unknown) if observations else None
    # Noise over the slowest replies must not hide them, so the limit must also hold for them as measured.
    unclear = [ms for case in cases for ms in case.timing.unclear_ms.get(gated.withheld_as or "", ())]
    observations += [Observation("", ms) for ms in unclear]
    return _meets(gated, worst, limit) and _meets(gated, gated.reduction.exact(observations), limit)


def _doubt(gated: Figure, limit: float, cases: Cases) -> str | None:
    """Why a figure that is within its limit may be hiding a failure."""
    if not _meets_at_worst(gated, limit, cases):
        withheld = gated.withheld(cases)
        return f"{withheld} more could not be measured and were withheld, so the limit may not be met"
    if any(case.roles_assumed for case in cases):
        return f"it is not known which speaker is the agent. {how_to_state(cases)}"
    if unseen := gated.exhaustive and sum(c.status == "ok" and not list(gated.observe([c])) for c in cases):
        return f"it is unknown in {unseen} of the {len(cases)} cases, since {gated.unknown}"
    # A call whose channels look swapped, or in which only one side speaks, may say nothing about the agent.
    # It stays in the figures, since an agent that keeps cutting in can look swapped too.
    calls = [case for case in cases if case.agent is None and case.status == "ok"]
    sound = [call for call in calls if not is_doubted(call) and not silent_speakers(call)]
    if len(sound) < len(calls) and not _meets_at_worst(gated, limit, sound):
        return (
            f"{len(calls) - len(sound)} of {len(calls)} calls look swapped or have a silent channel, "
            "and without them it is not met"
        )
    return None


def _symbol(gated: Figure) -> str:
    return "" if isinstance(gated.reduction, PerMinute) else f" {gated.unit.symbol}".rstrip()


def _described(gated: Figure, observations: Observations) -> str:
    value, hits = gated.reduction.exact(observations), gated.reduction.hits(observations)
    if isinstance(gated.reduction, PerMinute):
        return f"counted {hits} time{'s' * (hits != 1)}"
    extent = f"n = {len(observations)}" if hits is None else f"{hits} of {len(observations)}"
    return f"{round(value, gated.reduction.decimals):g}{_symbol(gated)} ({extent})"
