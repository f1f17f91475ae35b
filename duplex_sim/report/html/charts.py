"""What the macros in templates/charts.html draw. Each chart sets several agents on one scale."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from duplex_sim.figures.catalogue import FIGURES, MILLISECONDS, figure
from duplex_sim.figures.results import Curve
from duplex_sim.figures.statistics import Observation, grouped
from duplex_sim.figures.summary import Cases, figures_of
from duplex_sim.report import tables
from duplex_sim.report.tables import Row

_MOST_BINS = 40
_BINS_PER_TICK = 10
_MOST_GRIDLINES = 5
_MOST_POINTS = 31
_FEWEST_CALLS = 3  # behind a point of latency by turn, unless there are fewer in all


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]

    @classmethod
    def over(cls, values: Sequence[float], step: float) -> "Axis":
        """Multiples of `step` that take in 0 and every value."""
        first, last = math.floor(min(0, *values) / step), math.ceil(max(step, *values) / step)
        return cls([step * number for number in range(first, last + 1)])

    def percent(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def _round_step(values: Sequence[float], most_steps: int, least: float) -> float:
    """The smallest of 1, 2, 5, 10 and so on that covers 0 and the values in `most_steps`."""
    length = max(0, *values) - min(0, *values)
    steps: Iterator[float] = (digit * 10**power for power in range(-3, 20) for digit in (1, 2, 5))
    return next(step for step in steps if step >= least and length <= step * most_steps)


class Histogram:
    """Times in ms, with a series for each agent."""

    def __init__(self, title: str, series: Mapping[str, Sequence[float]]) -> None:
        ends = [value + 1 for values in series.values() for value in values]
        self.title = title
        self.step = _round_step(ends, _MOST_BINS, least=10)
        self.x = Axis.over([*ends, min(ends) - 1], self.step * _BINS_PER_TICK)
        self.counts = {name: Counter(v // self.step * self.step for v in own) for name, own in series.items()}
        self.medians = {name: median(values) for name, values in series.items() if values}
        # The largest share of a series that any bin holds, so that all series have one scale.
        self.tallest = max(count / own.total() for own in self.counts.values() for count in own.values())


def histograms(agents: Mapping[str, Cases]) -> Iterator[Histogram]:
    for each in FIGURES:
        if each.unit is MILLISECONDS and each.reduction.name == "median" and each.limit:
            series = {name: [seen.value for seen in each.observe(cases)] for name, cases in agents.items()}
            if any(series.values()):
                yield Histogram(each.label, series)


@dataclass(frozen=True)
class LineChart:
    """One figure against `values`, which are evenly spaced. Each series has a row for each of them."""

    title: str
    x_name: str
    values: Sequence[str]
    y: Axis
    series: list[list[Row | None]]
    moves: bool  # some series changes by more than the figure's margin


def is_mean(row: Row) -> bool:
    """A mean is for `compare` more than for a reader, so the page folds it away."""
    return bool(row.figure and row.figure.reduction.name == "mean")


def line_charts(x_name: str, series: Sequence[Mapping[str, list[Row]]]) -> Iterator[LineChart]:
    """A chart for each figure that is known anywhere. A series gives its rows by the value of x."""
    values = list(dict.fromkeys(value for one in series for value in one))
    columns = [{"": [row for row in one.get(x, []) if not is_mean(row)]} for one in series for x in values]
    for name, found in tables.aligned(columns)[""].items():
        rows = [row if row and row.estimate.value is not None else None for row in found]
        if known := [row for row in rows if row]:
            lines = [rows[start : start + len(values)] for start in range(0, len(rows), len(values))]
            heights = [[row.estimate.value or 0 for row in line if row] or [0] for line in lines]
            moves = any(max(own) - min(own) > known[0].unit.margin for own in heights)
            estimates = (row.estimate for row in known)
            ends = [end or 0 for each in estimates for end in (each.low, each.value, each.high)]
            step = _round_step(ends, _MOST_GRIDLINES, least=known[0].unit.margin or 1)
            yield LineChart(name, x_name, values, Axis.over(ends, step), lines, moves)


def sweeps(all_curves: Sequence[Curve]) -> Iterator[tuple[Curve, list[str], list[LineChart]]]:
    """Each sweep's first curve, its agents, and a chart for each figure that the sweep moves."""
    for own in grouped(all_curves, lambda curve: curve.conditions).values():
        series = [{tables.value_name(p): tables.point_rows(c, p) for p in tables.with_clean(c)} for c in own]
        charts = list(line_charts(own[0].option, series))
        shown = [chart for chart in charts if chart.moves] or charts[:1]
        yield own[0], [tables.curve_name(curve, all_curves) for curve in own], shown


def by_turn(agents: Mapping[str, Cases]) -> list[LineChart]:
    """The median latency of each call's first reply, of its second, and so on."""
    latency = figure("response_latency_p50_ms")

    def points(cases: Cases) -> Iterator[tuple[str, list[Row]]]:
        for turn in range(_MOST_POINTS):
            own = ((c.id, c.timing.response_latency_ms[turn : turn + 1]) for c in cases)
            seen = [Observation(name, ms) for name, latencies in own for ms in latencies]
            if seen and len(seen) >= min(_FEWEST_CALLS, len(cases) // 2):
                row = Row("Median latency by turn (ms)", latency.reduction.estimate(seen), latency.unit)
                yield str(turn + 1), [row]

    series = [dict(points(cases)) for cases in agents.values()]
    return list(line_charts("answered turn, from the start of the call", series)) if any(series) else []


def over_time(calls: Cases) -> list[LineChart]:
    """Each figure by day or, where that would make too many points, by equal runs of days or weeks."""
    days = {call.id: date.fromisoformat(call.date[:10]) for call in calls if call.date}
    if len(set(days.values())) < 2:
        return []
    first, last = min(days.values()), max(days.values())
    length = math.ceil(((last - first).days + 1) / _MOST_POINTS)
    length = length if length == 1 else 7 * math.ceil(length / 7)
    periods = grouped((c for c in calls if c.date), lambda call: (days[call.id] - first).days // length)
    points = {}
    for number in range(max(periods) + 1):
        rows = tables.figure_rows(figures_of(periods[number])) if number in periods else []
        points[str(first + timedelta(number * length))] = rows
    name = "day" if length == 1 else f"first of {length} days"
    return sorted(line_charts(name, [points]), key=lambda chart: not chart.moves)


def sweep_notes(curves: Sequence[Curve]) -> list[str]:
    first = "Bars are 95 % intervals. Figures that the sweep does not move are not drawn."
    return [first, *tables.curve_notes(curves)]
