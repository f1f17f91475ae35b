"""Holds each agent's figures against a scenario's limits."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from duplex_sim.recording.run_folder import INDEX, read_index
from duplex_sim.scenario.schema import Limits
from duplex_sim.scoring.results import LimitResult, Results, Summary
from duplex_sim.scoring.summary import summarise

_FIGURES = {
    "response_latency": ("response latency", "no turn was answered"),
    "fcl": ("FCL", "no turn was answered"),
    "time_to_yield": ("time to yield", "the agent never yielded"),
}


def check_limits(limits: Limits, summaries: Sequence[Summary]) -> list[LimitResult]:
    """A figure that is unknown fails its limit: a silent agent must not pass for a fast one."""
    return [
        _floor(summary, name, limit) if name == "min_ias" else _ceiling(summary, name, limit)
        for summary in summaries
        for name, limit in limits.model_dump(exclude_none=True).items()
    ]


def check_stored_limits(paths: Sequence[Path], results: Results) -> Iterator[LimitResult]:
    """Each run's limits, on that run's own cases."""
    for run in dict.fromkeys(path for path in paths if (path / INDEX).exists()):
        if (limits := read_index(run).limits) != Limits():
            own = [case for case in results.cases if Path(case.path).parent.parent == run]
            whole = len(own) == len(results.cases)
            yield from check_limits(limits, results.summary if whole else summarise(own, results.profile, {}))


def check_fail_under(percent: float, summaries: Sequence[Summary]) -> list[LimitResult]:
    return [_floor(summary, "fail_under", percent) for summary in summaries]


def _floor(summary: Summary, name: str, limit: float) -> LimitResult:
    tally, agent = summary.checks["all"], summary.agent or "audio alone"
    # From the counts, since a rounded IAS could creep over the limit.
    passed = tally.total > 0 and 100 * tally.passed >= limit * tally.total
    reason = (
        f"{agent} passed {tally.passed} of {tally.total}, {'at least' if passed else 'under'} {limit:g} %."
        if tally.total
        else f"{agent} has no IAS, since no check was scored."
    )
    return LimitResult(
        agent=summary.agent, name=name, limit=limit, value=summary.ias["all"], passed=passed, reason=reason
    )


def _ceiling(summary: Summary, name: str, limit: float) -> LimitResult:
    figure, _, percentile = name.removesuffix("_ms").rpartition("_")
    label, why_unknown = _FIGURES[figure]
    spread = summary.timing[f"{figure}_ms"]
    value = spread.p50 if percentile == "p50" else spread.p95
    passed = value is not None and value <= limit
    reason = (
        f"{summary.agent} has no {percentile} {label}, since {why_unknown}; the limit is {limit} ms."
        if value is None
        else f"{summary.agent} has a {percentile} {label} of {value:g} ms (n = {spread.count}), "
        f"{'within' if passed else 'over'} the limit of {limit} ms."
    )
    return LimitResult(agent=summary.agent, name=name, limit=limit, value=value, passed=passed, reason=reason)
