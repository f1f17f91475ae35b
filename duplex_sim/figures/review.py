"""What recorded calls add to a summary: their figures by tag, and their worst moments."""

import heapq
import math
from collections.abc import Iterator, Mapping
from typing import get_args

from duplex_sim.figures.results import CallFigures, RankedMoment, Review
from duplex_sim.figures.statistics import grouped
from duplex_sim.figures.summary import Cases, figures_of
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult, MomentResult
from duplex_sim.scoring.withheld import added_up

_MOST_VALUES = 40  # a tag with more values than this names single calls, not groups
_WORST = 10
_SAME_INCIDENT_S = 2  # long enough for a "hello?" between two moments


def review_of(calls: Cases, settings: Mapping[str, str | float], not_audio: list[str]) -> Review:
    ranked = (own[0] for case in calls if case.moments for own in incidents(with_details(case)))
    return Review(
        settings=dict(settings),
        figures=call_figures(calls),
        by_tag={
            tag: {value: call_figures(group) for value, group in groups.items()}
            for tag, groups in groups_by_tag(calls).items()
        },
        worst=heapq.nlargest(_WORST, ranked, key=lambda moment: moment.lost_s),
        not_audio=not_audio,
    )


def call_figures(calls: Cases) -> CallFigures:
    scored, figures = [case for case in calls if case.status == "ok"], figures_of(calls)
    return CallFigures(
        calls=len(scored),
        unscored=len(calls) - len(scored),
        look_swapped=sum(bool(case.looks_swapped) for case in scored),
        mono=sum(case.mono for case in scored),
        minutes=round(math.fsum(case.duration_s for case in scored) / 60, 2),
        figures=figures,
        response_latency_p50_ms=figures["response_latency_p50_ms"].as_estimate(),
        response_latency_p95_ms=figures["response_latency_p95_ms"].as_estimate(),
        time_to_yield_p50_ms=figures["time_to_yield_p50_ms"].as_estimate(),
        answered=figures["answered"].as_rate(),
        moments_per_minute={kind: figures[kind].as_estimate() for kind in get_args(MomentKind)},
        withheld=added_up(each for case in scored for each in case.withheld),
    )


def groups_by_tag(calls: Cases) -> dict[str, dict[str, list[CaseResult]]]:
    """For each tag that divides the calls, the calls by its value. Those without it have the value ""."""

    def by(tag: str) -> dict[str, list[CaseResult]]:
        return grouped(calls, lambda case: case.tags.get(tag, ""))

    tags = {tag: by(tag) for tag in dict.fromkeys(tag for case in calls for tag in case.tags)}
    return {tag: groups for tag, groups in tags.items() if 1 < len(groups) <= _MOST_VALUES}


def incidents(case: CaseResult) -> list[list[RankedMoment]]:
    """Moments that overlap or nearly touch are one incident, which ranks once, by its first and worst."""
    found: list[list[RankedMoment]] = []
    end_s = -math.inf
    for moment in sorted(ranked_moments(case), key=lambda moment: moment.start_s):
        if moment.start_s > end_s + _SAME_INCIDENT_S:
            found.append([])
        found[-1].append(moment)
        end_s = max(end_s, moment.end_s)
    return [sorted(own, key=lambda moment: -moment.lost_s) for own in found]


def ranked_moments(case: CaseResult) -> Iterator[RankedMoment]:
    """The case must have its details."""
    for moment in case.moments:
        yield RankedMoment(case.id, moment.kind, moment.start_s, moment.end_s, length_s(moment, case))


def length_s(moment: MomentResult, case: CaseResult) -> float:
    """A cut-off spans the agent's whole turn, so its length is only the time in which both sides spoke."""
    if moment.kind != "cut_off":
        return round(moment.end_s - moment.start_s, 2)
    shared = (min(end, moment.end_s) - max(start, moment.start_s) for start, end in case.speech["user"])
    return round(math.fsum(seconds for seconds in shared if seconds > 0), 2)
