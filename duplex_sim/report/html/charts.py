"""What the macros in templates/charts.html draw. Each chart sets several agents on one scale."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duplex_sim.report.tables import Figure

_MOST_BINS = 40
_BINS_PER_TICK = 10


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

    def percent(self, value: float) -> float:
        return round(100 * (value - self.start) / (self.step * self.bins), 2)


def histogram(series: Sequence[Sequence[int]]) -> Histogram:
    """The axis holds 0 and every value, and ends on round numbers."""
    values = [0, *(value for one in series for value in one)]
    least, most = min(values), max(values) + 1
    steps = (digit * 10**power for power in range(1, 20) for digit in (1, 2, 5))
    step = next(step for step in steps if most - least <= step * _MOST_BINS)
    tick = step * _BINS_PER_TICK
    start, end = math.floor(least / tick) * tick, math.ceil(most / tick) * tick
    counts = [Counter(value // step * step for value in one) for one in series]
    return Histogram(start, step, (end - start) // step, counts)
