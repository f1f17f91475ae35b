"""Holds each agent's figures against a scenario's limits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError

from duplex_sim.errors import InputError, first_fault, suggest
from duplex_sim.figures.results import LimitResult, Results, Summary
from duplex_sim.figures.summary import summarise
from duplex_sim.recording.run import Gates, Run
from duplex_sim.scenario.schema import Limits, MomentKind, MomentThresholds
from duplex_sim.scoring.withheld import count_of

Named = str | Sequence[str] | Mapping[str, float]  # settings by name, or as NAME=VALUE

_MOMENTS: dict[str, MomentKind] = {f"max_{kind}": kind for kind in get_args(MomentKind)}
_FIGURES = {
    "response_latency": ("response latency", "no turn was answered"),
    "fcl": ("FCL", "no turn was answered"),
    "time_to_yield": ("time to yield", "the agent never yielded"),
}


def gates_of(given: Named = (), fail_under: float | None = None, base: Limits | None = None) -> Gates:
    """`given` are limits by name or as NAME=VALUE, and replace their namesakes in `base`."""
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


def check_gates(results: Results, runs: Sequence[Run], given: Gates) -> list[LimitResult]:
    """Each run's stored gates on that run's own cases, and then the given ones on all."""
    checked, replaced = [], dict.fromkeys(given.model_dump(exclude_none=True))
    for run in runs:
        if (stored := run.plan.limits.model_copy(update=replaced)).model_dump(exclude_none=True):
            own = [case for case in results.cases if Path(case.path).parent.parent == run.folder]
            whole = len(own) == len(results.cases)
            checked += check_limits(stored, results.summary if whole else summarise(own, results.profile, {}))
    checked += check_limits(given, results.summary)
    for limit in checked:
        if limit.passed and results.unrecorded:
            limit.passed = False
            limit.reason += f" But {results.unrecorded} cases have no recording, so it is not met yet."
    return checked


def check_limits(limits: Limits, summaries: Sequence[Summary]) -> list[LimitResult]:
    """A figure that is unknown fails its limit: a silent agent must not pass for a fast one."""
    return [
        _check(summary, name, limit)
        for summary in summaries
        for name, limit in limits.model_dump(exclude_none=True).items()
    ]


def _check(summary: Summary, name: str, limit: float) -> LimitResult:
    if name in _MOMENTS:
        return _most_moments(summary, name, limit)
    if name == "min_task_success":
        return _least_successes(summary, name, limit)
    if name == "min_answered":
        return _least_answered(summary, name, limit)
    return (_floor if name in ("min_ias", "fail_under") else _ceiling)(summary, name, limit)


def _most_moments(summary: Summary, name: str, limit: float) -> LimitResult:
    kind, agent = _MOMENTS[name], summary.agent or "The agent"
    count = summary.moments[kind]
    passed = count is not None and count <= limit
    reason = (
        f"{agent} has no count of {kind}, since no case was measured."
        if count is None
        else f"{agent} had {count} {kind}, {'within' if passed else 'over'} the limit of {limit}."
    )
    if passed and (count or 0) + (unsure := count_of(kind, summary.withheld)) > limit:
        passed, reason = False, f"{reason} But {unsure} more were withheld, so it may not be met."
    return LimitResult(agent=summary.agent, name=name, limit=limit, value=count, passed=passed, reason=reason)


def _least_answered(summary: Summary, name: str, limit: float) -> LimitResult:
    share, agent = summary.answered, summary.agent or "The agent"
    passed = share.count > 0 and 100 * share.hits >= limit * share.count
    side = "at least" if passed else "under"
    reason = (
        f"{agent} answered {share.hits} of {share.count} turns, {side} {limit:g} %."
        if share.count
        else f"{agent} had no turn of the user's to answer."
    )
    if passed and 100 * share.hits < limit * (
        share.count + (unsure := count_of("unanswered", summary.withheld))
    ):
        passed, reason = False, f"{reason} But {unsure} more may have gone unanswered, so it may not be met."
    return LimitResult(
        agent=summary.agent, name=name, limit=limit, value=share.value, passed=passed, reason=reason
    )


def _least_successes(summary: Summary, name: str, limit: float) -> LimitResult:
    tasks, agent = summary.tasks, summary.agent or "The agent"
    passed = tasks.count > 0 and 100 * tasks.hits >= limit * tasks.count
    side = "at least" if passed else "under"
    reason = (
        f"{agent} succeeded in {tasks.hits} of {tasks.count} tasks, {side} {limit:g} %."
        if tasks.count
        else f"{agent} has no task success, since no outcome check was scored."
    )
    return LimitResult(
        agent=summary.agent, name=name, limit=limit, value=tasks.value, passed=passed, reason=reason
    )


def _floor(summary: Summary, name: str, limit: float) -> LimitResult:
    tally, agent = summary.checks["all"], summary.agent or "audio alone"
    # From the counts, since a rounded IAS could creep over the limit.
    passed = tally.total > 0 and 100 * tally.passed >= limit * tally.total
    side = "at least" if passed else "under"
    reason = (
        f"{agent} passed {tally.passed} of {tally.total} checks, {side} {limit:g} %."
        if tally.total
        else f"{agent} has no IAS, since no check was scored."
    )
    return LimitResult(
        agent=summary.agent, name=name, limit=limit, value=summary.ias["all"], passed=passed, reason=reason
    )


def _ceiling(summary: Summary, name: str, limit: float) -> LimitResult:
    figure, _, percentile = name.removesuffix("_ms").rpartition("_")
    (label, why_unknown), agent = _FIGURES[figure], summary.agent or "The agent"
    why_unknown = why_unknown if summary.cases.get("ok") else "no case was measured"
    spread = summary.timing[f"{figure}_ms"]
    value = spread.p50 if percentile == "p50" else spread.p95
    passed = value is not None and value <= limit
    reason = (
        f"{agent} has no {percentile} {label}, since {why_unknown}; the limit is {limit} ms."
        if value is None
        else f"{agent} has a {percentile} {label} of {value:g} ms (n = {spread.count}), "
        f"{'within' if passed else 'over'} the limit of {limit} ms."
    )
    unsure = count_of(
        "time_to_yield_ms" if figure == "time_to_yield" else "response_latency_ms", summary.withheld
    )
    if unsure >= max(1, spread.count) and (passed or value is None):
        passed = False
        reason = (
            f"The {label} cannot be held to its limit: {unsure} of {unsure + spread.count} were withheld."
        )
    return LimitResult(agent=summary.agent, name=name, limit=limit, value=value, passed=passed, reason=reason)
