"""What the macros in templates/charts.html draw. Each chart sets several agents on one scale."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from duplex_sim.figures.results import Curve, Point
from duplex_sim.figures.statistics import Estimate
from duplex_sim.report import curves
from duplex_sim.report.tables import Figure

_MOST_BINS = 40
_BINS_PER_TICK = 10
_SWEPT: dict[str, Callable[[Point], Estimate]] = {
    "IAS (%)": lambda point: point.ias,
    "Preserve rate (%)": lambda point: Estimate(value=point.preserve_rate),
    "Mean response latency (ms)": lambda point: point.response_latency_ms,
}


@dataclass(frozen=True)
class SideBySide:
    """Estimates with their intervals: a column for each agent, and None where it has no such figure."""

    title: str
    rows: dict[str, list[Figure | None]]


def side_by_side(agents: Sequence[Mapping[str, Sequence[Figure]]]) -> list[SideBySide]:
    """From each agent's figures by title, as `tables.figures` gives them."""
    charts = []
    for title in dict.fromkeys(title for agent in agents for title in agent):
        columns = [{figure.name: figure for figure in agent.get(title, ())} for agent in agents]
        names = dict.fromkeys(name for column in sorted(columns, key=len, reverse=True) for name in column)
        rows = {name: [c.get(name) for c in columns] for name in sorted(names, key=lambda n: n == "all")}
        charts.append(SideBySide(title, rows))
    return charts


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
    """One figure against the swept value. A series is an agent's, in which None is the clean line."""

    title: str
    option: str
    x: Axis
    y: Axis
    series: list[list[tuple[float | str | None, Estimate]]]


@dataclass(frozen=True)
class TradeOffChart:
    """Cut-offs against latency. A series is an agent's: each value's name, latency and cut-offs."""

    title: str
    x: Axis
    y: Axis
    series: list[list[tuple[str, Estimate, Estimate]]]


def sweeps(all_curves: Sequence[Curve]) -> Iterator[tuple[Curve, list[str], Sequence[object]]]:
    """Each sweep's first curve, agents and charts."""
    for conditions in dict.fromkeys(curve.conditions for curve in all_curves):
        own = [curve for curve in all_curves if curve.conditions == conditions]
        charts = list(_against_the_value(own)) if own[0].kind == "line" else [_trade_off(own)]
        yield own[0], [curves.agent_name(curve, all_curves) for curve in own], charts


def _against_the_value(own: Sequence[Curve]) -> Iterator[SweepChart]:
    x = Axis(sorted({float(point.value or 0) for curve in own for point in curve.points}), 24, 96)
    for title, read in _SWEPT.items():
        series = [[(point.value, read(point)) for point in curves.with_clean(curve)] for curve in own]
        y = Axis(_round_ticks(_extent(estimate for one in series for _, estimate in one)), 100, 0)
        yield SweepChart(title, own[0].option, x, y, series)


def _trade_off(own: Sequence[Curve]) -> TradeOffChart:
    series = [
        [(curves.value_name(p), p.response_latency_ms, p.cut_offs_per_100_cases) for p in curve.points]
        for curve in own
    ]
    latencies = _extent(latency for one in series for _, latency, _ in one)
    cut_offs = _extent(cut_offs for one in series for *_, cut_offs in one)
    x, y = Axis(_round_ticks(latencies), 2, 96), Axis(_round_ticks(cut_offs), 100, 0)
    return TradeOffChart("Cut-offs per 100 cases", x, y, series)


def _extent(estimates: Iterable[Estimate]) -> list[float]:
    return [value for each in estimates for value in (each.low, each.value, each.high) if value is not None]


def _round_ticks(values: Sequence[float]) -> range:
    """They take in 0, 100 and every value."""
    least, most = min([0, *values]), max([100, *values])
    step = _round_step(most - least, 5)
    return range(math.floor(least / step) * step, math.ceil(most / step) * step + 1, step)


def _round_step(length: float, most_steps: int) -> int:
    steps: Iterator[int] = (digit * 10**power for power in range(1, 20) for digit in (1, 2, 5))
    return next(step for step in steps if length <= step * most_steps)
