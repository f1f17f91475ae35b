"""Recorded calls in a terminal: their figures and worst moments, or two folders side by side."""

from collections.abc import Iterator, Mapping, Sequence

from duplex_sim.figures.call_comparison import CallComparison
from duplex_sim.figures.results import CallFigures, Review
from duplex_sim.figures.statistics import Estimate
from duplex_sim.report.call_figures import NO_TAG, CallFigure, each_figure, extent
from duplex_sim.report.tables import Grid
from duplex_sim.scoring.results import CaseResult

_MOST_COLUMNS = 3
_MOST_ROWS = 40


def review_grids(review: Review, cases: Sequence[CaseResult]) -> Iterator[Grid]:
    if unscored := [[case.id, case.status, case.reason or ""] for case in cases if case.status != "ok"]:
        more = f"; the first {_MOST_ROWS} are here, and --json gives them all" * (len(unscored) > _MOST_ROWS)
        yield Grid(f"Not scored: {len(unscored)}{more}", ["Call", "Status", "Reason"], unscored[:_MOST_ROWS])
    rows = [[f.name, f.value, f.interval, str(f.estimate.count)] for f in each_figure(review.figures)]
    yield Grid(extent(review.figures), ["", "Value", "95 % interval", "Count"], rows)
    for tag, groups in review.by_tag.items():
        if len(groups) <= _MOST_COLUMNS:
            yield _side_by_side(tag, groups)
    if review.worst:
        rows = [[m.call, f"{m.start_s:.1f}", m.kind, f"{m.lost_s:.1f}"] for m in review.worst]
        yield Grid("The worst moments", ["Call", "At (s)", "Moment", "Lasts (s)"], rows)


def _side_by_side(tag: str, groups: Mapping[str, CallFigures]) -> Grid:
    rows = [["Calls", *(str(figures.calls) for figures in groups.values())]]
    for row in zip(*map(each_figure, groups.values()), strict=True):
        rows.append([row[0].name, *(f"{f.value} ({f.interval})" if f.interval else f.value for f in row)])
    return Grid(f"By {tag}, with 95 % intervals", ["", *(value or NO_TAG for value in groups)], rows)


def comparison_grid(comparison: CallComparison) -> Grid:
    rows = []
    for key, change in comparison.figures.items():
        sides = (
            CallFigure(key, Estimate(value=value)).value for value in (change.baseline, change.candidate)
        )
        moved = CallFigure(key, change.difference, signed=True)
        finding = "a regression" if key in comparison.regressions else change.finding
        rows.append(
            [moved.name, *sides, moved.value, moved.interval, finding.replace("too_few", "cannot tell")]
        )
    before, after = comparison.calls
    title = f"{comparison.candidate} ({after} calls) against {comparison.baseline} ({before} calls), unpaired"
    return Grid(title, ["", "Before", "After", "Change", "95 % interval", "Finding"], rows)
