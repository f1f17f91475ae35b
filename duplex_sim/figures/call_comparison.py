"""One set of calls against another. They are different calls, so nothing is paired."""

import math
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from duplex_sim.errors import InputError
from duplex_sim.figures.comparison import LATENCY_MARGIN_MS, Change, Finding
from duplex_sim.figures.results import CallFigures, Results
from duplex_sim.figures.statistics import Estimate
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.roles import is_doubted
from duplex_sim.scoring.withheld import count_of

_MARGIN_POINTS, _MARGIN_A_MINUTE = 5, 0.05  # an interval that holds 0 and stays within these says "same"
# Of ten 95 % intervals, one often misses by chance. Bonferroni's correction widens each by 2.81 / 1.96.
_WIDENED = 1.43
_MOST_DOUBTED = 0.1  # of the calls; some look swapped by chance


class CallComparison(BaseModel):
    baseline: str
    candidate: str
    paired: bool = False
    calls: tuple[int, int]  # that were scored, on each side
    figures: dict[str, Change]
    regressions: list[str]  # the figures that are worse by more than chance explains among so many


class CallComparisons(BaseModel):
    format: int = 1
    comparisons: list[CallComparison]
    regression: bool
    complete: bool  # false when a side's figures cannot stand for its agent; a note says why
    notes: list[str]


def compare_calls(folders: Sequence[tuple[str, Results]]) -> CallComparisons:
    """From each folder's name and results. The first is the baseline."""
    reviews = []
    for name, results in folders:
        if results.review is None or any(case.agent for case in results.cases):
            raise InputError(f"{name}: a run cannot be compared with recorded calls. Give runs, or calls.")
        reviews.append((name, results.review))
    (first_name, first), comparisons = reviews[0], []
    for name, review in reviews[1:]:
        if review.settings != first.settings:
            raise InputError(f"{first_name} and {name} differ in --detector or --moment. Score them alike.")
        old, new = first.figures.by_name(), review.figures.by_name()
        changes = {figure: _change(figure, old[figure], new[figure]) for figure in old}
        comparisons.append(
            CallComparison(
                baseline=first_name,
                candidate=name,
                calls=(first.figures.calls, review.figures.calls),
                figures=changes,
                regressions=[figure for figure, change in changes.items() if _is_regression(figure, change)],
            )
        )
    notes = [
        f"{name}: {note}" for name, results in folders for note in (*results.notes, *results.summary[0].notes)
    ]
    gaps = [
        f"{name}: {gap}"
        for (name, review), (_, results) in zip(reviews, folders, strict=True)
        for gap in _gaps(review.figures, results.cases)
    ]
    return CallComparisons(
        comparisons=comparisons,
        regression=any(comparison.regressions for comparison in comparisons),
        complete=not gaps,
        notes=notes + gaps,
    )


def _gaps(figures: CallFigures, cases: Sequence[CaseResult]) -> Iterator[str]:
    """Each of these could hide a regression, or pass for a gain."""
    latency = figures.response_latency_p50_ms
    if figures.unscored:
        yield f"{figures.unscored} of its calls were not scored."
    if latency.low is None:
        yield "Too few of its calls have a reply to give latency an interval."
    elif (withheld := count_of("response_latency_ms", figures.withheld)) >= latency.count:
        yield f"{withheld} of its {withheld + latency.count} response latencies were withheld."
    if sum(map(is_doubted, cases)) > _MOST_DOUBTED * figures.calls:
        yield "Too many of its calls look swapped. Give each call's agent_channel in a CSV."


def _change(figure: str, old: Estimate, new: Estimate) -> Change:
    """Newcombe's interval for a difference, which is built from the two sides' own."""
    difference = Estimate(count=old.count + new.count, conversations=old.conversations + new.conversations)
    finding: Finding = "too_few"
    if old.value is not None and new.value is not None:
        difference.value = value = round(new.value - old.value, 3)
        if old.low is not None and old.high is not None and new.low is not None and new.high is not None:
            difference.low = low = round(value - math.hypot(new.value - new.low, old.high - old.value), 3)
            difference.high = high = round(value + math.hypot(new.high - new.value, old.value - old.low), 3)
            if low > 0 or high < 0:
                finding = "better" if (low > 0) == (figure == "answered") else "worse"
            elif max(-low, high) <= _margin(figure):
                finding = "same"
    return Change(baseline=old.value, candidate=new.value, difference=difference, finding=finding)


def _margin(figure: str) -> float:
    if figure.endswith("_ms"):
        return LATENCY_MARGIN_MS
    return _MARGIN_POINTS if figure == "answered" else _MARGIN_A_MINUTE


def _is_regression(figure: str, change: Change) -> bool:
    value, low, high = (
        each or 0 for each in (change.difference.value, change.difference.low, change.difference.high)
    )
    towards_zero = value - low if value > 0 else high - value
    matters = abs(value) > LATENCY_MARGIN_MS or not figure.endswith("_ms")
    return change.finding == "worse" and matters and abs(value) > _WIDENED * towards_zero
