"""A sweep as a table with its notes. html/charts.py plots it."""

from collections.abc import Sequence

from duplex_sim.figures.results import Curve, Point, Results
from duplex_sim.report.tables import Grid, interval, number

FILE = "conditions.svg"


def grid(curve: Curve, results: Results) -> Grid:
    return (_line_grid if curve.kind == "line" else _tuning_grid)(curve, agent_name(curve, results.curves))


def value_name(point: Point) -> str:
    return f"{point.value:g}" if isinstance(point.value, float) else point.value or "clean"


def _tuning_grid(curve: Curve, agent: str) -> Grid:
    rows = [
        [
            value_name(point),
            "unknown" if point.cut_offs is None else str(point.cut_offs),
            number(point.cut_offs_per_100_cases.value),
            *(number(point.response_latency_ms.value), interval(point.response_latency_ms)),
            *(str(point.response_latency_ms.count), number(point.answered.value), number(point.ias.value)),
        ]
        for point in curve.points
    ]
    headers = [
        "Cut-offs",
        "Per 100 cases",
        "Latency (ms)",
        "95 % interval",
        "Turns",
        "Answered (%)",
        "IAS (%)",
    ]
    return Grid(f"{agent}: cut-offs against latency", [curve.option, *headers], rows)


def _line_grid(curve: Curve, agent: str) -> Grid:
    rows = [
        [
            value_name(point),
            *(number(point.ias.value), interval(point.ias), f"{point.ias.passed}/{point.ias.count}"),
            number(point.preserve_rate),
            *(number(point.response_latency_ms.value), interval(point.response_latency_ms)),
            str(point.response_latency_ms.count),
        ]
        for point in with_clean(curve)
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
    return Grid(f"{agent} under {curve.conditions}", [curve.option, *headers], rows)


def notes(curves: Sequence[Curve]) -> list[str]:
    """Why a cell is empty, or means less than it seems to."""
    found = ["Latency is the mean over the turns that were answered. A reply that begins early is below 0."]
    for curve in curves:
        for point in with_clean(curve):
            if point.reason:
                found.append(f"{curve.agent} has no preserve rate: {point.reason}")
            if point.unmeasured:
                found.append(f"{point.agent}: {point.unmeasured} could not be measured, and are left out.")
            if point.response_latency_ms.count and point.response_latency_ms.low is None:
                found.append("A latency interval needs answered turns in six conversations or more.")
        if curve.kind == "agent" and all(point.cut_offs == 0 for point in curve.points):
            found.append("No value cut the user off. If the user never pauses in mid-turn, none can.")
        if curve.kind == "line" and len({point.ias.count for point in with_clean(curve)}) > 1:
            found.append(
                f"{curve.agent} has more checks at some values than at others; only Preserved is paired."
            )
        if "network:" in curve.conditions:
            found.append("Except on the clean line, latency includes the simulated network's round trip.")
    return list(dict.fromkeys(found))


def captions(curves: Sequence[Curve]) -> list[str]:
    """The notes, for under a plot."""
    dashes = " Dashed lines are the clean line's figures." * any(curve.clean for curve in curves)
    return [f"Bars are 95 % intervals.{dashes}", *notes(curves)]


def with_clean(curve: Curve) -> list[Point]:
    return [curve.clean, *curve.points] if curve.clean else curve.points


def agent_name(curve: Curve, among: Sequence[Curve]) -> str:
    return f"{curve.agent} ({curve.clock})" if len({c.clock for c in among}) > 1 else str(curve.agent)
