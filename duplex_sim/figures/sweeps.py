"""Sets the values of a sweep side by side: a line condition's beside a clean line, or an agent option's."""

from collections import defaultdict
from collections.abc import Sequence

from duplex_sim.figures.catalogue import figure, ias_checks, passes
from duplex_sim.figures.results import Curve, Point, Summary
from duplex_sim.figures.statistics import Estimate, Mean, Observation, grouped, matched, weighted_mean
from duplex_sim.figures.summary import Cases, by_agent
from duplex_sim.scenario.conditions import describe, identity, labelled
from duplex_sim.scoring.results import CaseResult
from duplex_sim.storage import digest


def line_of(case: CaseResult) -> str:
    """Equal for cases that were recorded under the same conditions."""
    return digest(identity(case.conditions))


def keep_apart(cases: Sequence[CaseResult]) -> None:
    """Where several runs gave an agent one case under different conditions, each gets a label of its own."""
    lines: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    for case in cases:
        lines[case.agent, case.id].add(line_of(case))
    mixed = {agent for (agent, _), seen in lines.items() if len(seen) > 1}
    named: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in cases:
        if case.agent and case.agent in mixed and case.conditions:
            label = "" if case.swept and case.swept.kind == "line" else describe(case.conditions)
            namesakes = named[case.agent, describe(case.conditions)]  # two noise files may share a name
            namesakes += [line_of(case)] * (line_of(case) not in namesakes)
            if number := namesakes.index(line_of(case)):
                label = f"{label} #{number + 1}".strip()
            case.agent = labelled(case.agent, label) if label else case.agent


def curves(cases: Cases, summaries: Sequence[Summary]) -> list[Curve]:
    """One for each agent, clock mode and sweep. Each value of a sweep has a summary of its own."""
    groups = by_agent(cases)
    values = [
        (swept, each) for each in summaries if (swept := groups[each.agent, each.clock, each.mono][0].swept)
    ]
    found = []
    by_curve = grouped(values, lambda value: (value[0].agent, value[1].clock, value[0].series))
    for (agent, clock, series), own in by_curve.items():
        swept = own[0][0]
        clean = groups.get((agent, clock, False), []) if swept.kind == "line" else []
        clean_summary = next((each for each in summaries if (each.agent, each.clock) == (agent, clock)), None)
        points = [_point(summary, groups[summary.agent, clock, False], clean) for _, summary in own]
        found.append(
            Curve(
                kind=swept.kind,
                agent=agent,
                clock=clock,
                option=swept.option,
                conditions=series,
                clean=_point(clean_summary, clean, clean) if clean and clean_summary else None,
                points=sorted(points, key=lambda point: point.value if isinstance(point.value, float) else 0),
            )
        )
    return found


def _point(summary: Summary, cases: Cases, clean: Cases) -> Point:
    swept, figures = cases[0].swept, summary.figures
    point = Point(
        value=swept.value if swept else None,
        agent=summary.agent,
        unmeasured=summary.unmeasured,
        figures=figures,
        ias=summary.checks["all"],
        ias_change=None,
        response_latency_ms=figures["response_latency_mean_ms"].as_estimate(),
        cut_offs=figures["cut_off"].hits,
        answered=summary.answered,
        preserve_rate=None,
        reason=None,
    )
    if cut_offs := [Observation(o.cluster, 100 * o.value) for o in figure("cut_off").observe(cases)]:
        point.cut_offs_per_100_cases = Mean(resolution=100, usual_spread=0).estimate(cut_offs)
    if swept is None or swept.kind == "line":
        _set_beside_clean_line(point, passes(ias_checks(cases)), passes(ias_checks(clean)))
    return point


def _set_beside_clean_line(point: Point, here: list[Observation], clean: list[Observation]) -> None:
    """The preserve rate is VocalBench's min(1, score / clean score), over the cases that both measured."""
    if not (pairs := matched(clean, here)):
        point.ias_change, point.reason = Estimate(), "No check was scored both here and on the clean line."
        return
    if point.value is not None:
        point.ias_change = figure("ias").reduction.paired_shift(clean, here).difference
    whole, kept = map(weighted_mean, zip(*pairs, strict=True))
    if whole:
        point.preserve_rate = round(100 * min(1, kept / whole), 1)
    else:
        point.reason = "IAS is 0 on the clean line, so there is nothing to preserve."
