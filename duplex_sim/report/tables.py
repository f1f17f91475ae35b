"""The tables of a set of results, in one shape that the terminal and every export draw from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from duplex_sim.figures.adherence import DIFFERENCES
from duplex_sim.figures.results import PersonaSummary, Range, Results, Summary, Sweep, SweptAgent, Tally
from duplex_sim.figures.statistics import Estimate, Rate
from duplex_sim.scenario.cases import LEVELS

Name = TypeVar("Name", bound=str)

TASKS = "Task success (%)"
BY_LEVEL = "IAS by level (%)"
BETWEEN_LEVELS = "Paired differences (points)"
BY_ACTION = "Passes by action (%)"
BY_ROLE = "IAS by role (%)"
MATCHED = "Matched audio: passes (%)"
OPPOSITES = "Matched audio: opposites both right (%)"

TIMING = {
    "response_latency_ms": "Response latency (ms)",
    "fcl_ms": "FCL (ms)",
    "rtf": "RTF",
    "time_to_yield_ms": "Time to yield (ms)",
    "greeting_ms": "Time to greeting (ms)",
}

_DIFFERENCE_NAMES = {
    "entailment_gap": "Entailment Gap",
    "redundancy_gain": "Redundancy Gain",
    "role_tax": "Role Tax",
}


@dataclass(frozen=True)
class Figure:
    name: str
    estimate: Estimate
    signed: bool = False
    detail: str = ""
    ceiling: float | None = None  # the most that an agent reaches without reading its prompt

    @property
    def hits(self) -> int | None:
        if isinstance(self.estimate, Tally):
            return self.estimate.passed
        return self.estimate.hits if isinstance(self.estimate, Rate) else None

    @property
    def count(self) -> str:
        return str(self.estimate.count) if self.hits is None else f"{self.hits}/{self.estimate.count}"


@dataclass(frozen=True)
class Grid:
    """A table whose cells are already text."""

    title: str
    headers: list[str]
    rows: list[list[str]]


def number(value: float | None, signed: bool = False) -> str:
    return "-" if value is None else format(value, "+.1f" if signed and value else ".1f")


def interval(estimate: Estimate, signed: bool = False) -> str:
    if estimate.low is None:
        return "-"
    return f"{number(estimate.low, signed)} to {number(estimate.high, signed)}"


def label(summary: Summary | SweptAgent, results: Results) -> str:
    """The agent's name, with its clock when these results have both kinds."""
    mixed = len({other.clock for other in results.summary if other.clock}) > 1
    return f"{summary.agent} ({summary.clock})" if mixed else str(summary.agent)


def figures(summary: Summary) -> dict[str, list[Figure]]:
    """One agent's tables by title, without those that are empty."""
    levels, matched = _all_last(summary.checks), summary.matched_audio.items()
    tables = {
        TASKS: [Figure("all", summary.tasks)] * bool(summary.tasks.count),
        BY_LEVEL: [
            _passes(name, tally, summary.ceiling.get(name))
            for name, tally in levels.items()
            if summary.checks["all"].count or not summary.tasks.count
        ],
        BETWEEN_LEVELS: [
            Figure(_DIFFERENCE_NAMES[name], estimate, True, " - ".join(DIFFERENCES[name]))
            for name, estimate in summary.differences.items()
            if estimate.count
        ],
        BY_ACTION: [
            *(_passes(name, tally) for name, tally in summary.actions.items()),
            *[Figure("Balanced IAS", summary.balanced_ias)] * bool(summary.balanced_ias.count),
        ],
        BY_ROLE: [_passes(name, tally) for name, tally in summary.roles.items()],
        MATCHED: [
            Figure(
                f"{level} {row.role}: {row.expected}",
                row.checks,
                detail=", ".join(f"{count} {did}" for did, count in row.did.items()),
            )
            for level, match in matched
            for row in match.roles
        ],
        OPPOSITES: [Figure(level, match.both_right) for level, match in matched if match.both_right.count],
        **dict(_persona(summary.pas) if summary.pas else ()),
    }
    return {title: rows for title, rows in tables.items() if rows}


def _all_last(by_level: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {name: by_level[name] for name in sorted(by_level, key=lambda name: name == "all")}


def _passes(name: str, tally: Estimate, ceiling: float | None = None) -> Figure:
    missed = tally.not_elicited if isinstance(tally, Tally) else 0
    details = [f"{missed} not elicited"] * bool(missed)
    if ceiling is not None:
        side = "above" if round(tally.value or 0, 1) > ceiling else "not above"
        details.insert(0, f"{side} the ceiling of {ceiling:.1f}")
    return Figure(name, tally, detail=", ".join(details), ceiling=ceiling)


def _persona(pas: PersonaSummary) -> Iterator[tuple[str, list[Figure]]]:
    caveat = ", indicative" if pas.indicative else ""
    scores = _all_last(pas.estimates).items()
    yield f"PAS by level (0 to 100{caveat})", [Figure(level, estimate) for level, estimate in scores]
    shares = [
        Figure(f"{level} {kind.replace('_', ' ')}", share)
        for level, kinds in pas.conflicts.items()
        for kind, share in kinds.items()
        if level != "all"
    ]
    yield f"Conflict Profile (%{caveat})", shares
    if "L4b" in pas.conflicts:
        yield f"SafetyOverride (%{caveat})", [Figure("L4b", pas.conflicts["L4b"]["persona_wins"])]


def grid(title: str, rows: list[Figure]) -> Grid:
    cells = [
        [row.name, number(row.estimate.value, row.signed), interval(row.estimate, row.signed), row.count]
        for row in rows
    ]
    if not any(row.detail for row in rows):
        return Grid(title, ["", "Value", "95 % interval", "Count"], cells)
    detailed = [[*line, row.detail] for line, row in zip(cells, rows, strict=True)]
    return Grid(title, ["", "Value", "95 % interval", "Count", "Did" if title == MATCHED else ""], detailed)


def headline(results: Results, in_full: bool = False) -> Grid:
    """The agents side by side, in the shape of the paper's main table.

    In full it can stand alone: each figure has its interval on a second line, and each agent its counts.
    """
    summaries = [summary for summary in results.summary if summary.agent is not None]
    levels = [*(level for level in LEVELS if any(level in summary.ias for summary in summaries)), "all"]
    judged = any(summary.pas for summary in summaries)
    has_tasks = any(summary.tasks.count for summary in summaries)

    def cell(estimate: Estimate | None, signed: bool = False) -> str:
        if estimate is None or not in_full or estimate.low is None:
            return number(estimate.value if estimate else None, signed)
        return f"{number(estimate.value, signed)}\n({interval(estimate, signed)})"

    rows = []
    for summary in summaries:
        row = [label(summary, results), *(cell(summary.checks.get(level)) for level in levels)]
        row += [cell(summary.balanced_ias)] * in_full
        row.append(cell(summary.differences["entailment_gap"], signed=True))
        if judged:
            estimates, conflicts = (pas.estimates, pas.conflicts) if (pas := summary.pas) else ({}, {})
            row += [cell(estimates.get("L2")), cell(conflicts.get("L4b", {}).get("persona_wins"))]
        row += [cell(summary.tasks)] * has_tasks
        unmeasured = sum(summary.cases.values()) - summary.cases["ok"]
        rows.append(row + [str(summary.checks["all"].count), str(unmeasured)] * in_full)
    headers = ["Agent", *levels, *["Balanced"] * in_full, "Gap", *["PAS L2", "Override"] * judged]
    headers += ["Task success"] * has_tasks + ["n", "Unmeasured"] * in_full
    if ceiling := next((summary.ceiling for summary in summaries if summary.ceiling), None):
        row = ["Prompt-blind ceiling", *(number(ceiling.get(level)) for level in levels)]
        rows.append(row + ["-"] * (len(headers) - len(row)))
    title = f"IAS (%) and Entailment Gap{', with 95 % intervals' * in_full}, {results.profile} profile"
    return Grid(title, headers, rows)


def timing_grid(results: Results) -> Grid:
    rows = [
        [label(summary, results), title, *(_time(name, value) for value in (of.p50, of.p95)), str(of.count)]
        for summary in results.summary
        if summary.agent is not None
        for name, title in TIMING.items()
        for of in [summary.timing[name]]
    ]
    return Grid("Timing", ["Agent", "Figure", "Median", "p95", "n"], rows)


def _time(name: str, value: float | None) -> str:
    return "-" if value is None else format(value, ".0f" if name.endswith("_ms") else ".3g")


def sweep_grid(sweep: Sweep, results: Results) -> Grid:
    def cells(span: Range | None, signed: bool) -> list[str]:
        if span is None:
            return ["-", "-"]
        return [number(span.default, signed), f"{number(span.least, signed)} to {number(span.most, signed)}"]

    rows = [[label(a, results), *cells(a.ias, False), *cells(a.entailment_gap, True)] for a in sweep.agents]
    headers = ["Agent", "IAS", "IAS range", "Gap", "Gap range"]
    return Grid(f"Threshold sweep, {len(sweep.settings)} settings", headers, rows)


def sweep_verdict(sweep: Sweep) -> str:
    found = "unknown" if sweep.mean_tau is None else f"mean {sweep.mean_tau:.3f}, least {sweep.min_tau:.3f}"
    return f"Kendall's tau of the Entailment Gap ranking: {found}. {sweep.reason or ''}".strip()
