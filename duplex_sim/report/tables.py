"""The tables of a set of results, in one shape that the terminal and every export draw from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scoring.adherence import DIFFERENCES
from duplex_sim.scoring.results import PersonaSummary, Range, Results, Summary, Sweep, SweptAgent, Tally
from duplex_sim.scoring.statistics import Estimate, Rate

Name = TypeVar("Name", bound=str)

BY_LEVEL = "IAS by level (%)"
BETWEEN_LEVELS = "Paired differences (points)"
BY_ACTION = "Passes by action (%)"
BY_ROLE = "IAS by role (%)"
MATCHED = "Matched audio: passes (%)"
OPPOSITES = "Matched audio: opposites both right (%)"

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
        BY_LEVEL: [_passes(name, tally) for name, tally in levels.items()],
        BETWEEN_LEVELS: [
            Figure(_DIFFERENCE_NAMES[name], estimate, True, " - ".join(DIFFERENCES[name]))
            for name, estimate in summary.differences.items()
            if estimate.count
        ],
        BY_ACTION: [_passes(name, tally) for name, tally in summary.actions.items()],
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


def _passes(name: str, tally: Estimate) -> Figure:
    missed = tally.not_elicited if isinstance(tally, Tally) else 0
    return Figure(name, tally, detail=f"{missed} not elicited" if missed else "")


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


def headline(results: Results) -> Grid:
    """The agents side by side, in the shape of the paper's main table."""
    summaries = [summary for summary in results.summary if summary.agent is not None]
    levels = [level for level in LEVELS if any(level in summary.ias for summary in summaries)]
    judged = any(summary.pas for summary in summaries)
    rows = []
    for summary in summaries:
        row = [label(summary, results), *(number(summary.ias.get(level)) for level in [*levels, "all"])]
        row.append(number(summary.entailment_gap, signed=True))
        if judged:
            pas = summary.pas
            row += [number(pas.scores.get("L2")), number(pas.safety_override)] if pas else ["-", "-"]
        rows.append(row)
    headers = ["Agent", *levels, "all", "Gap", *["PAS L2", "Override"] * judged]
    return Grid(f"IAS (%) and Entailment Gap, {results.profile} profile", headers, rows)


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
