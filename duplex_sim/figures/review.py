"""The figures of a set of calls, with 95 % intervals that resample whole calls."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from duplex_sim.figures import statistics
from duplex_sim.figures.results import CallFigures, RankedMoment, Review
from duplex_sim.figures.statistics import Estimate, Observation
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.withheld import added_up

_FINER = 100  # `statistics` keeps one decimal, and a moment may come once in a hundred minutes
_MOST_VALUES = 40  # a tag that has more names single calls, and no groups
QUICK_RESAMPLES = 2000  # for the many small groups that tags make


def review_of(
    calls: Sequence[CaseResult], settings: Mapping[str, str | float], not_audio: list[str]
) -> Review:
    ranked = (moment for case in calls if case.moments for moment in ranked_moments(with_details(case)))
    return Review(
        settings=dict(settings),
        figures=figures_of(calls),
        by_tag={
            tag: {value: figures_of(group, QUICK_RESAMPLES) for value, group in groups.items()}
            for tag, groups in groups_by_tag(calls).items()
        },
        worst=heapq.nlargest(10, ranked, key=lambda moment: moment.lost_s),
        not_audio=not_audio,
    )


def figures_of(cases: Sequence[CaseResult], resamples: int = statistics.RESAMPLES) -> CallFigures:
    scored = [case for case in cases if case.status == "ok"]
    turns: Counter[tuple[str, bool]] = Counter()
    for case in scored:
        turns[case.id, True] += case.answered_turns or 0
        turns[case.id, False] += _count(case, "unanswered")

    def replies(case: CaseResult) -> list[int]:
        return case.timing.response_latency_ms

    def yields(case: CaseResult) -> list[int]:
        stops = (e.latency_ms for e in case.events if (e.kind, e.speaker) == ("yield", "agent"))
        return [ms for ms in stops if ms is not None]

    return CallFigures(
        calls=len(scored),
        unscored=len(cases) - len(scored),
        look_swapped=sum(bool(case.looks_swapped) for case in scored),
        minutes=round(math.fsum(case.duration_s for case in scored) / 60, 2),
        response_latency_p50_ms=_percentile(scored, replies, 50, resamples),
        response_latency_p95_ms=_percentile(scored, replies, 95, resamples),
        time_to_yield_p50_ms=_percentile(scored, yields, 50, resamples),
        answered=statistics.rate(turns, resamples),
        moments_per_minute={kind: _per_minute(scored, kind, resamples) for kind in get_args(MomentKind)},
        withheld=added_up(each for case in scored for each in case.withheld),
    )


def groups_by_tag(cases: Sequence[CaseResult]) -> dict[str, dict[str, list[CaseResult]]]:
    """For each tag that divides the calls, the calls by its value. Those without it have the value ""."""
    tags: dict[str, dict[str, list[CaseResult]]] = {}
    for tag in dict.fromkeys(tag for case in cases for tag in case.tags):
        tags[tag] = defaultdict(list)
        for case in cases:
            tags[tag][case.tags.get(tag, "")].append(case)
    return {tag: dict(groups) for tag, groups in tags.items() if 1 < len(groups) <= _MOST_VALUES}


def ranked_moments(case: CaseResult) -> Iterator[RankedMoment]:
    """Of a case with its details. A cut-off's span is the agent's whole turn, which says nothing of harm."""
    for moment in case.moments:
        lost_s = moment.end_s - moment.start_s
        if moment.kind == "cut_off":
            shared = (min(b, moment.end_s) - max(a, moment.start_s) for a, b in case.speech["user"])
            lost_s = math.fsum(seconds for seconds in shared if seconds > 0)
        yield RankedMoment(case.id, moment.kind, moment.start_s, moment.end_s, round(lost_s, 2))


def _count(case: CaseResult, kind: MomentKind) -> int:
    return sum(moment.kind == kind for moment in case.moments)


def _per_minute(cases: Sequence[CaseResult], kind: MomentKind, resamples: int) -> Estimate:
    """The imagined worst call is of the usual length, with one such moment more than any real call."""
    calls = [(case.id, _count(case, kind), case.duration_s / 60) for case in cases if case.duration_s]
    if not calls:
        return Estimate()
    worst = (max(count for _, count, _ in calls) + 1) * len(calls) / sum(minutes for *_, minutes in calls)
    rates = (Observation(name, _FINER * count / minutes, minutes) for name, count, minutes in calls)
    fine = statistics.mean(rates, 0, _FINER * worst, resamples=resamples)
    value, low, high = (round((each or 0) / _FINER, 3) for each in (fine.value, fine.low, fine.high))
    total = sum(count for _, count, _ in calls)
    return Estimate(value=value, low=low, high=high, count=total, conversations=len(calls))


def _percentile(
    cases: Sequence[CaseResult], read: Callable[[CaseResult], list[int]], percent: int, resamples: int
) -> Estimate:
    """Woodruff's interval: that of the share of values under the percentile, read back off the values.

    There is none when it would reach past the values, as a high percentile's does with few calls.
    """
    calls = {case.id: values for case in cases if (values := read(case))}
    if not (pooled := [value for values in calls.values() for value in values]):
        return Estimate()
    value = float(np.percentile(pooled, percent))
    estimate = Estimate(value=round(value, 1), count=len(pooled), conversations=len(calls))
    shares = (
        Observation(name, 100 * sum(each <= value for each in values) / len(values), len(values))
        for name, values in calls.items()
    )
    under = statistics.mean(shares, 0, 100, resamples=resamples)
    share, least, most = (each or 0 for each in (under.value, under.low, under.high))
    ends = (percent - (most - share), percent + (share - least))
    if ends[0] > 0 and ends[1] < 100 and len(calls) >= statistics.FEWEST_UNBOUNDED:
        low, high = np.percentile(pooled, ends)
        estimate.low, estimate.high = math.floor(low), math.ceil(high)
    return estimate
