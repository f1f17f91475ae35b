"""The figures of a set of calls as text, each with its unit, for the terminal and the page."""

from dataclasses import dataclass

from duplex_sim.figures.results import CallFigures
from duplex_sim.figures.statistics import Estimate

NO_TAG = "(none)"

NAMES = {
    "response_latency_p50_ms": "Response latency, median",
    "response_latency_p95_ms": "Response latency, p95",
    "time_to_yield_p50_ms": "Time to yield, median",
    "answered": "Turns answered",
}
_WITHHELD = {"response_latency_ms": "response latency", "time_to_yield_ms": "time to yield"}


@dataclass(frozen=True)
class CallFigure:
    key: str  # a field of CallFigures, or a kind of moment
    estimate: Estimate
    signed: bool = False

    @property
    def name(self) -> str:
        return NAMES.get(self.key, self.key)

    @property
    def unit(self) -> str:
        if self.key == "answered":
            return "points" if self.signed else "%"
        return "ms" if self.key in NAMES else "a minute"

    def number(self, value: float) -> str:
        decimals = {"ms": 0, "a minute": 3}.get(self.unit, 1)
        return format(value, f"{'+' * (self.signed and value != 0)}.{decimals}f")

    @property
    def value(self) -> str:
        return "unknown" if self.estimate.value is None else f"{self.number(self.estimate.value)} {self.unit}"

    @property
    def interval(self) -> str:
        if self.estimate.low is None or self.estimate.high is None:
            return "" if self.estimate.value is None else "too few calls"
        return f"{self.number(self.estimate.low)} to {self.number(self.estimate.high)}"


def each_figure(figures: CallFigures) -> list[CallFigure]:
    return [CallFigure(key, estimate) for key, estimate in figures.by_name().items()]


def extent(figures: CallFigures) -> str:
    unscored = f", and {figures.unscored:,} not scored" if figures.unscored else ""
    return f"{figures.calls:,} call{'s' * (figures.calls != 1)}, {figures.minutes:,.1f} minutes{unscored}"


def withheld(figures: CallFigures) -> list[str]:
    return [
        f"{each.count:,} \u00d7 {_WITHHELD.get(each.figure, each.figure)}: {each.reason}"
        for each in figures.withheld
    ]
