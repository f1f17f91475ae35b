"""A swept line condition as a table, and as a plot of IAS and latency against its value."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from duplex_sim.report.tables import Grid, interval, number
from duplex_sim.report.text import printable
from duplex_sim.scoring.results import Curve, Point, Results
from duplex_sim.scoring.statistics import Estimate
from duplex_sim.storage import write_atomically

FILE = "conditions.svg"

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # safe for the colour-blind
_PANEL, _HEIGHT, _MARGIN, _LINE = 400, 220, 70, 20  # pixels
_WIDTH = 2 * _PANEL + 2 * _MARGIN + 30
_LABEL_ROOM = 34
_LONGEST_TEXT = 110  # characters that fit across the plot


def grid(curve: Curve, results: Results) -> Grid:
    rows = [
        [
            "clean" if point.value is None else f"{point.value:g}",
            *(number(point.ias.value), interval(point.ias), f"{point.ias.passed}/{point.ias.count}"),
            number(point.preserve_rate),
            *(number(point.response_latency_ms.value), interval(point.response_latency_ms)),
            str(point.response_latency_ms.count),
        ]
        for point in _with_clean(curve)
    ]
    headers = [
        "IAS (%)",
        "95 % interval",
        "Checks",
        "Preserved (%)",
        "Latency (ms)",
        "95 % interval",
        "Turns",
    ]
    return Grid(f"{_name(curve, results.curves)} under {curve.conditions}", [curve.option, *headers], rows)


def notes(curves: Sequence[Curve]) -> list[str]:
    """Why a cell is empty, or means less than it seems to."""
    found = ["Latency is the mean over the turns that were answered. A reply that begins early is below 0."]
    for curve in curves:
        for point in _with_clean(curve):
            if point.reason:
                found.append(f"{curve.agent} has no preserve rate: {point.reason}")
            if point.unmeasured:
                found.append(f"{point.agent}: {point.unmeasured} could not be measured, and are left out.")
            if point.response_latency_ms.count and point.response_latency_ms.low is None:
                found.append("A latency interval needs answered turns in six conversations or more.")
        if len({point.ias.count for point in _with_clean(curve)}) > 1:
            found.append(
                f"{curve.agent} has more checks at some values than at others; only Preserved is paired."
            )
        if "network:" in curve.conditions:
            found.append("Except on the clean line, latency includes the simulated network's round trip.")
    return list(dict.fromkeys(found))


def write_plot(run: Path, results: Results) -> None:
    if results.curves:
        write_atomically(run / FILE, plot(results.curves))


def plot(curves: Sequence[Curve]) -> str:
    """A pair of panels for each sweep, with a line for each agent."""
    sweeps: dict[str, list[Curve]] = defaultdict(list)
    for curve in curves:
        sweeps[curve.conditions].append(curve)
    parts, top = [], 0
    for title, own in sweeps.items():
        parts.append(_text(_MARGIN, top := top + 32, title, 'font-size="17" font-weight="bold"'))
        for index, curve in enumerate(own):
            parts.append(f'<circle cx="{_MARGIN + 5}" cy="{(top := top + _LINE) - 4}" r="5" {_ink(index)}/>')
            parts.append(_text(_MARGIN + 16, top, _name(curve, curves)))
        top += 44
        parts += _panel(own, _MARGIN, top, "IAS (%)", lambda point: point.ias, 100)
        left = 2 * _MARGIN + _PANEL
        parts += _panel(own, left, top, "Mean response latency (ms)", lambda p: p.response_latency_ms, None)
        top += _HEIGHT + 50
    for note in ["Bars are 95 % intervals. Dashed lines are the clean line's figures.", *notes(curves)]:
        parts.append(_text(_MARGIN, top := top + _LINE, note, 'fill="#666"'))
    size = f'width="{_WIDTH}" height="{top + _LINE}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {top + _LINE}" '
        'font-family="sans-serif" font-size="13">\n'
        f'<rect {size} fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


@dataclass(frozen=True)
class _Scale:
    least: float
    most: float
    start: float  # pixels
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.least) / (self.most - self.least) if self.most > self.least else 0.5
        return round(self.start + share * (self.end - self.start), 1)


def _panel(
    curves: Sequence[Curve],
    left: int,
    top: int,
    title: str,
    read: Callable[[Point], Estimate],
    most: int | None,
) -> Iterator[str]:
    estimates = [read(point) for curve in curves for point in _with_clean(curve)]
    ticks = _ticks(
        [most] if most else [v for e in estimates for v in (e.low, e.value, e.high) if v is not None]
    )
    values = sorted({point.value or 0 for curve in curves for point in curve.points})
    right, bottom, clean_x = left + _PANEL, top + _HEIGHT, left + 30
    x, y = _Scale(values[0], values[-1], left + 90, right - 25), _Scale(ticks[0], ticks[-1], bottom, top)

    yield _text(left, top - 14, title, 'font-weight="bold"')
    for tick in ticks:
        yield f'<path d="M{left} {y(tick)}H{right}" stroke="#ddd"/>'
        yield _text(left - 8, y(tick) + 4, f"{tick:g}", 'text-anchor="end"')
    yield f'<path d="M{left + 60} {top}V{bottom}" stroke="#ddd"/>'
    yield _text(clean_x, bottom + 20, "clean", 'text-anchor="middle"')
    labelled = -math.inf
    for value in values:
        if x(value) - labelled >= _LABEL_ROOM:
            yield _text(labelled := x(value), bottom + 20, f"{value:g}", 'text-anchor="middle"')
    yield _text((x.start + x.end) / 2, bottom + 42, curves[0].option, 'text-anchor="middle"')

    for index, curve in enumerate(curves):
        aside = (index - (len(curves) - 1) / 2) * min(6, 30 / len(curves))  # so that equal points both show
        yield f"<g {_ink(index)}>"
        before = None  # no line is drawn across a value whose figure is unknown
        for point in _with_clean(curve):
            estimate, at = read(point), aside + (clean_x if point.value is None else x(point.value))
            if estimate.value is None:
                before = None
                continue
            if point.value is None:
                yield f'<path d="M{at} {y(estimate.value)}H{right}" stroke-dasharray="4 4" opacity="0.6"/>'
            else:
                if before:
                    yield f'<path d="M{before}L{at} {y(estimate.value)}" stroke-width="2"/>'
                before = f"{at} {y(estimate.value)}"
            if estimate.low is not None and estimate.high is not None:
                yield f'<path d="M{at - 3} {y(estimate.low)}h6h-3V{y(estimate.high)}h-3h6" fill="none"/>'
            yield f'<circle cx="{at}" cy="{y(estimate.value)}" r="3.5"/>'
        yield "</g>"


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that take in 0 and every value."""
    least, most = min([0, *values]), max([100, *values])
    rough = (most - least) / 5
    step = next(s for factor in (1, 2, 5, 10) if (s := factor * 10 ** math.floor(math.log10(rough))) >= rough)
    return [step * n for n in range(math.floor(least / step), math.ceil(most / step) + 1)]


def _with_clean(curve: Curve) -> list[Point]:
    return [curve.clean, *curve.points] if curve.clean else curve.points


def _name(curve: Curve, among: Sequence[Curve]) -> str:
    return f"{curve.agent} ({curve.clock})" if len({c.clock for c in among}) > 1 else str(curve.agent)


def _ink(index: int) -> str:
    colour = _COLOURS[index % len(_COLOURS)]
    return f'fill="{colour}" stroke="{colour}"'


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    shown = text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
    return f'<text x="{x}" y="{y}" {attributes}>{escape(printable(shown))}</text>'
