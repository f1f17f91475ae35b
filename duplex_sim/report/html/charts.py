"""What the macros in templates/charts.html draw. Each chart sets several agents on one scale."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from duplex_sim.figures.results import Curve
from duplex_sim.report import tables
from duplex_sim.report.tables import Row

_MOST_BINS = 40
_BINS_PER_TICK = 10


@dataclass(frozen=True)
class Histogram:
    start: int
    step: int
    bins: int
    series: list[Counter[int]]  # counts, by where each bin starts

    @property
    def ticks(self) -> range:
        return range(self.start, self.start + self.step * self.bins + 1, self.step * _BINS_PER_TICK)

    @property
    def tallest(self) -> float:
        """The largest share of a series that any bin holds, so that all series have one scale."""
        return max(count / counts.total() for counts in self.series for count in counts.values())

    def percent(self, value: float) -> float:
        return round(100 * (value - self.start) / (self.step * self.bins), 2)


def histogram(series: Sequence[Sequence[int]]) -> Histogram:
    """The axis holds 0 and every value, and ends on round numbers."""
    values = [0, *(value for one in series for value in one)]
    least, most = min(values), max(values) + 1
    step = _round_step(most - least, _MOST_BINS)
    tick = step * _BINS_PER_TICK
    start, end = math.floor(least / tick) * tick, math.ceil(most / tick) * tick
    counts = [Counter(value // step * step for value in one) for one in series]
    return Histogram(start, step, (end - start) // step, counts)


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]
    start: float  # where the first tick and the last are, in percent of the chart
    end: float

    def percent(self, value: float) -> float:
        least, most = self.ticks[0], self.ticks[-1]
        share = (value - least) / (most - least) if most > least else 0.5
        return round(self.start + share * (self.end - self.start), 2)


@dataclass(frozen=True)
class SweepChart:
    """One figure against the swept values, which are evenly spaced. Each series is an agent's."""

    title: str
    option: str
    values: list[str]
    y: Axis
    series: list[list[Row | None]]


def sweeps(all_curves: Sequence[Curve]) -> Iterator[tuple[Curve, list[str], list[SweepChart]]]:
    """Each sweep's first curve, its agents, and a chart for each figure that the sweep moves."""
    for conditions in dict.fromkeys(curve.conditions for curve in all_curves):
        own = [curve for curve in all_curves if curve.conditions == conditions]
        points = [{tables.value_name(point): point for point in tables.with_clean(curve)} for curve in own]
        values = list(dict.fromkeys(value for each in points for value in each))
        columns = [
            {"": tables.point_rows(own[0], p[value]) if value in p else []}
            for p in points
            for value in values
        ]
        charts = []
        for name, rows in tables.aligned(columns)[""].items():
            if known := [row for row in rows if row and row.estimate.value is not None]:
                series = [rows[start : start + len(values)] for start in range(0, len(rows), len(values))]
                chart = SweepChart(name, own[0].option, values, Axis(_ticks(known), 100, 0), series)
                charts.append((_moves(known), chart))
        shown = [chart for moves, chart in charts if moves] or [chart for _, chart in charts[:1]]
        yield own[0], [tables.curve_name(curve, all_curves) for curve in own], shown


def _moves(rows: Sequence[Row]) -> bool:
    values = [row.estimate.value or 0 for row in rows]
    return max(values) - min(values) > rows[0].unit.margin


def _ticks(rows: Sequence[Row]) -> list[float]:
    """Round numbers that take in 0, and every value and interval."""
    ends = [
        0,
        *(end for row in rows for end in (row.estimate.low, row.estimate.value, row.estimate.high) if end),
    ]
    step = _round_step(1000 * (max(ends) - min(ends) or 1), 5) / 1000
    return [step * n for n in range(math.floor(min(ends) / step), math.ceil((max(ends) or 1) / step) + 1)]


def _round_step(length: float, most_steps: int) -> int:
    steps: Iterator[int] = (digit * 10**power for power in range(1, 20) for digit in (1, 2, 5))
    return next(step for step in steps if length <= step * most_steps)
