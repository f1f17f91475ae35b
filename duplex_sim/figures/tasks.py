"""Task success: the share of cases whose outcome checks all passed."""

from collections.abc import Sequence

from duplex_sim.figures.adherence import conversation_of
from duplex_sim.figures.statistics import Rate, rate
from duplex_sim.scoring.results import CaseResult


def task_success(cases: Sequence[CaseResult]) -> Rate:
    return rate((conversation_of(case), case.task_success) for case in cases if case.task_success is not None)


def success_every_time(cases: Sequence[CaseResult]) -> float | None:
    """Of the repeated cases. One with an unmeasured repeat counts only if another repeat failed."""
    repeats: dict[str, list[bool | None]] = {}
    for case in cases:
        repeats.setdefault(case.id, []).append(case.task_success)
    known = (
        (name, each)
        for name, each in repeats.items()
        if len(each) > 1 and (False in each or None not in each)
    )
    return rate((name, all(each)) for name, each in known).value
