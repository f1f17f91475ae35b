"""Results as tables. The terminal, summary.md, the exports and the pages all draw these same tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duplex_sim.figures import catalogue
from duplex_sim.figures.catalogue import A_MINUTE, FIGURES, PERCENT, POINTS, Figure, Unit
from duplex_sim.figures.comparison import Change, Comparison, Comparisons
from duplex_sim.figures.results import (
    CallFigures,
    Curve,
    Figures,
    Measured,
    Point,
    Range,
    Results,
    Review,
    Summary,
    Sweep,
    SweptAgent,
    Tally,
)
from duplex_sim.figures.statistics import Estimate, Rate
from duplex_sim.scenario.cases import LEVELS

BY_LEVEL = "IAS by level (%)"
BY_ACTION = "Passes by action (%)"
BY_ACTION_AND_LEVEL = "Passes by action and level (%)"
BY_ROLE = "IAS by role (%)"
MATCHED = "Matched audio: passes (%)"
OPPOSITES = "Matched audio: opposites both right (%)"
NO_TAG = "(none)"

_NUMBER = re.compile(r"(n/a|[-+\d./e]*( to [-+\d.e]+)?)( ms| %)?")
_FINDINGS = {"better": "better", "worse": "worse", "same": "same", "too_few": "too few to tell"}
_MOST_CASES = 20  # in each of a comparison's lists


class WithInterval(NamedTuple):
    """A cell that holds a value and its interval, which LaTeX sets on two lines."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


Cell = str | WithInterval


@dataclass(frozen=True)
class Table:
    """Its cells are plain text. Each renderer escapes them in its own way."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        cells = (row[column] for row in self.rows)
        return column > 0 and all(not isinstance(c, str) or _NUMBER.fullmatch(c) for c in cells)


Document = Iterable[Table | str]  # a string is a paragraph


@dataclass(frozen=True)
class Row:
    """One estimate with its name: a figure of the catalogue, or a part of a breakdown."""

    name: str
    estimate: Estimate
    unit: Unit = PERCENT
    signed: bool = False
    detail: str = ""
    figure: Figure | None = None

    @property
    def hits(self) -> int | None:
        if isinstance(self.estimate, Tally):
            return self.estimate.passed
        return self.estimate.hits if isinstance(self.estimate, Rate | Measured) else None

    @property
    def value(self) -> str:
        return number(self.estimate.value, self.unit, self.signed)

    @property
    def interval(self) -> str:
        return interval(self.estimate, self.unit, self.signed)

    @property
    def count(self) -> str:
        if self.estimate.value is None:
            return "-"
        is_share = self.hits is not None and self.unit is not A_MINUTE
        return f"{self.hits}/{self.estimate.count}" if is_share else str(self.estimate.count)

    @property
    def cell(self) -> Cell:
        return self.value if self.estimate.low is None else WithInterval(self.value, self.interval)


Sections = dict[str, list[Row]]  # by title


def number(value: float | None, unit: Unit = PERCENT, signed: bool = False) -> str:
    return "-" if value is None else unit.number(value, signed)


def interval(estimate: Estimate, unit: Unit = PERCENT, signed: bool = False) -> str:
    if estimate.low is None:
        return "-"
    return f"{number(estimate.low, unit, signed)} to {number(estimate.high, unit, signed)}"


def label(summary: Summary | SweptAgent, results: Results) -> str:
    """The agent's name, with its clock when these results have both kinds."""
    mixed = len({other.clock for other in results.summary if other.clock}) > 1
    name = summary.agent or "Recorded calls"
    if isinstance(summary, Summary) and not summary.agent and any(other.mono for other in results.summary):
        return "Mono calls" if summary.mono else "Two-channel calls"
    return f"{name} ({summary.clock})" if mixed and summary.clock else name


def name_of(figure: Figure) -> str:
    unit = f" ({figure.unit.symbol})" if figure.unit.symbol else ""
    return f"{figure.label}{unit}{f', {figure.reduction.name}' if figure.reduction.name else ''}"


def figure_sections(figures: Figures, everything: bool = False) -> Sections:
    """The catalogue's figures. One that is unknown is left out, unless some case set out to measure it."""
    sections: Sections = {}
    for figure in FIGURES:
        measured = figures[figure.key]
        if everything or measured.value is not None or measured.withheld or measured.expected:
            details = [f"{measured.withheld} withheld"] * bool(measured.withheld)
            details += [f"unknown: {measured.reason}"] * bool(measured.reason)
            row = Row(name_of(figure), measured, figure.unit, figure.signed, "; ".join(details), figure)
            sections.setdefault(figure.table, []).append(row)
    return sections


def figure_rows(figures: Figures) -> list[Row]:
    return [row for section in figure_sections(figures).values() for row in section]


def breakdowns(summary: Summary) -> Sections:
    """An agent's scores by level, action, rule and role. Empty tables are left out."""
    matched = summary.matched_audio.items()
    levels = summary.actions_by_level if len(summary.actions_by_level) > 1 else {}
    sections = {
        "Contrast score by level": [Row(*each, POINTS, signed=True) for each in _by_level(summary.pairs)],
        BY_LEVEL: [_passes(name, tally) for name, tally in _by_level(summary.checks)],
        BY_ACTION: [_passes(name, tally) for name, tally in summary.actions.items()],
        BY_ACTION_AND_LEVEL: [
            _passes(f"{action} at {level}", tallies[action])
            for action in summary.actions
            for level, tallies in levels.items()
            if action in tallies
        ],
        "Calls that pass each rule": [_passes(name, tally) for name, tally in summary.rules.items()],
        BY_ROLE: [_passes(name, tally) for name, tally in summary.roles.items()],
        MATCHED: [
            Row(
                f"{level} {row.role}: {row.expected}",
                row.checks,
                detail=", ".join(f"{count} {did}" for did, count in row.did.items()),
            )
            for level, match in matched
            for row in match.roles
        ],
        OPPOSITES: [Row(level, match.both_right) for level, match in matched if match.both_right.count],
        "Backchannels a minute of the caller's speech": [
            Row(role, Estimate(value=rate), POINTS)
            for role, rate in summary.backchannels_per_minute.items()
            if summary.roles and summary.backchannels_per_minute["all"]
        ],
    }
    if pas := summary.pas:
        caveat = ", indicative" if pas.indicative else ""
        sections[f"PAS by level (0 to 100{caveat})"] = [
            Row(*each, POINTS) for each in _all_last(pas.estimates)
        ]
        sections[f"Conflict Profile (%{caveat})"] = [
            Row(f"{level} {kind.replace('_', ' ')}", share)
            for level, kinds in pas.conflicts.items()
            for kind, share in kinds.items()
            if level != "all"
        ]
    return {title: rows for title, rows in sections.items() if rows}


def _all_last(by_level: Mapping[str, Estimate]) -> list[tuple[str, Estimate]]:
    return sorted(by_level.items(), key=lambda item: item[0] == "all")


def _by_level(estimates: Mapping[str, Estimate]) -> list[tuple[str, Estimate]]:
    """Without any level, the table would only repeat the figure."""
    return _all_last(estimates) if estimates.keys() - {"all"} else []


def _passes(name: str, tally: Estimate) -> Row:
    missed = tally.not_elicited if isinstance(tally, Tally) else 0
    return Row(name, tally, detail=f"{missed} not elicited" if missed else "")


def detailed(title: str, rows: Sequence[Row]) -> Table:
    """One section of one agent, with each estimate's interval and count."""
    cells = [[row.name, row.value, row.interval, row.count, row.detail] for row in rows]
    columns = 5 if any(row.detail for row in rows) else 4
    headers = ["", "Value", "95 % interval", "Count", ""]
    return Table(title, headers[:columns], [line[:columns] for line in cells])


def aligned(columns: Sequence[Sections]) -> dict[str, dict[str, list[Row | None]]]:
    """Several agents' or groups' sections, by title and then by row. None is a row that one lacks."""
    found: dict[str, dict[str, list[Row | None]]] = {}
    for title in dict.fromkeys(title for sections in columns for title in sections):
        own = [{row.name: row for row in sections.get(title, ())} for sections in columns]
        names = dict.fromkeys(name for rows in sorted(own, key=len, reverse=True) for name in rows)
        found[title] = {name: [rows.get(name) for rows in own] for name in sorted(names, key="all".__eq__)}
    return found


def side_by_side(columns: Mapping[str, Sections], heading: str = "") -> Iterator[Table]:
    for title, rows in aligned(list(columns.values())).items():
        cells = [[name, *(row.cell if row else "-" for row in own)] for name, own in rows.items()]
        yield Table(f"{heading}: {title}" if heading else title, ["", *columns], cells)


def headline(results: Results, in_full: bool = False) -> Table:
    """A row for each agent, in the shape of the paper's main table. In full, it can stand alone."""
    summaries = [summary for summary in results.summary if summary.agent is not None]
    levels = [level for level in LEVELS if any(level in summary.ias for summary in summaries)]
    columns: dict[str, list[Row]] = {}
    for figure in FIGURES:
        rows = [Row("", each.figures[figure.key], figure.unit, figure.signed) for each in summaries]
        is_score = figure.table == catalogue.SCORES or figure.key == "entailment_gap"
        if is_score and any(row.estimate.value is not None for row in rows):
            for level in levels if figure.key == "ias" else ():
                columns[level] = [Row("", each.checks.get(level, Estimate())) for each in summaries]
            columns[figure.label] = rows
    cells: list[list[Cell]] = []
    for index, summary in enumerate(summaries):
        scores = [rows[index].cell if in_full else rows[index].value for rows in columns.values()]
        counts = [str(summary.checks["all"].count), str(summary.unmeasured)] if in_full else []
        cells.append([label(summary, results), *scores, *counts])
    title = f"Scores by agent{', with 95 % intervals' * in_full}, {results.profile} profile"
    return Table(title, ["Agent", *columns, *["n", "Unmeasured"] * in_full], cells)


def extent(calls: CallFigures) -> str:
    unscored = f", and {calls.unscored:,} not scored" if calls.unscored else ""
    count = f"{calls.calls:,} call{'s' * (calls.calls != 1)}{_how_many_mono(calls)}"
    return f"{count}, {calls.minutes:,.1f} minutes{unscored}"


def _how_many_mono(calls: CallFigures) -> str:
    return f", {calls.mono:,} in mono" if calls.mono else ""


def by_tag(review: Review, most_values: int) -> Iterator[Table]:
    for tag, groups in review.by_tag.items():
        if len(groups) <= most_values:
            columns = {}
            for value, calls in groups.items():
                name = f"{value or NO_TAG} (n = {calls.calls}{_how_many_mono(calls)})"
                columns[name] = figure_sections(calls.figures)
            yield from side_by_side(columns, f"By {tag}")


def worst_moments(review: Review) -> Iterator[Table]:
    if rows := [[m.call, f"{m.start_s:.1f}", m.kind, f"{m.lost_s:.1f}"] for m in review.worst]:
        yield Table("The worst moments", ["Call", "At (s)", "Moment", "Lasts (s)"], rows)


# Sweeps of a line condition or an agent's option.


def value_name(point: Point) -> str:
    return f"{point.value:g}" if isinstance(point.value, float) else point.value or "clean"


def with_clean(curve: Curve) -> list[Point]:
    return [curve.clean, *curve.points] if curve.clean else curve.points


def curve_name(curve: Curve, among: Sequence[Curve]) -> str:
    return f"{curve.agent} ({curve.clock})" if len({c.clock for c in among}) > 1 else str(curve.agent)


def point_rows(curve: Curve, point: Point) -> list[Row]:
    rows = figure_rows(point.figures)
    if curve.kind == "line":
        rows.append(Row("IAS preserved (%)", Estimate(value=point.preserve_rate)))
    return [*rows, Row("Unmeasured cases", Estimate(value=point.unmeasured), Unit("", ".0f", 0))]


def curve_tables(curves: Sequence[Curve]) -> Document:
    for curve in curves:
        title = f"{curve_name(curve, curves)} under {curve.conditions}"
        yield from side_by_side({value_name(p): {title: point_rows(curve, p)} for p in with_clean(curve)})
    yield from curve_notes(curves)


def curve_notes(curves: Sequence[Curve]) -> list[str]:
    """Why a cell is empty, or means less than it seems to."""
    found = []
    for curve in curves:
        found.append("Latency covers the turns that were answered. A reply that begins early is below 0.")
        for point in with_clean(curve):
            if point.reason:
                found.append(f"{curve.agent} has no preserve rate: {point.reason}")
            if point.unmeasured:
                found.append(
                    f"{point.agent}: {point.unmeasured} could not be measured. Where the agent was at fault, "
                    "their checks count as not passed. They are left out of the other figures."
                )
            if point.response_latency_ms.count and point.response_latency_ms.low is None:
                found.append("A latency interval needs answered turns in six conversations or more.")
        if curve.kind == "agent" and all(point.cut_offs == 0 for point in curve.points):
            found.append("No value cut the caller off. If the caller never pauses in mid-turn, none can.")
        if curve.kind == "line" and len({point.ias.count for point in with_clean(curve)}) > 1:
            found.append(f"{curve.agent} has more checks at some values. Only the preserved IAS is paired.")
        if "network:" in curve.conditions:
            found.append("Except on the clean line, latency includes the simulated network's round trip.")
    return list(dict.fromkeys(found))


# The sweep of the checks' thresholds.


def threshold_tables(sweep: Sweep, results: Results) -> Document:
    def cells(span: Range | None, signed: bool) -> list[str]:
        whole = Estimate(value=span.default, low=span.least, high=span.most) if span else Estimate()
        return [number(whole.value, signed=signed), interval(whole, signed=signed)]

    rows = [[label(a, results), *cells(a.ias, False), *cells(a.entailment_gap, True)] for a in sweep.agents]
    headers = ["Agent", "IAS", "IAS range", "Gap", "Gap range"]
    yield Table(f"Threshold sweep, {len(sweep.settings)} settings", headers, rows)
    yield threshold_verdict(sweep)


def threshold_verdict(sweep: Sweep) -> str:
    found = "unknown" if sweep.mean_tau is None else f"mean {sweep.mean_tau:.3f}, least {sweep.min_tau:.3f}"
    return f"Kendall's tau of the Entailment Gap ranking: {found}. {sweep.reason or ''}".strip()


# Comparisons.


def changes(comparison: Comparison) -> Iterator[tuple[Row, Change, str]]:
    """Each difference with its finding: the catalogue's figures, and then IAS by level and by action."""
    for figure in FIGURES:
        change = comparison.figures[figure.key]
        finding = _FINDINGS[change.finding]
        if figure.key in comparison.regressions:
            finding = "a regression"
        elif figure.better is None:
            finding = {"better": "higher", "worse": "lower"}.get(finding, finding)
        if change.baseline is not None or change.candidate is not None:
            yield Row(name_of(figure), change.difference, figure.unit, True), change, finding
    parts = {f"IAS at {level}": change for level, change in comparison.ias.items() if level != "all"}
    for name, change in (parts | {f"{action} checks": c for action, c in comparison.actions.items()}).items():
        yield Row(f"{name} (%)", change.difference, signed=True), change, _FINDINGS[change.finding]


def comparison_tables(comparisons: Comparisons) -> Document:
    for each in comparisons.comparisons:
        rows = []
        for row, change, finding in changes(each):
            before, after = number(change.baseline, row.unit), number(change.candidate, row.unit)
            rows.append([row.name, before, after, row.value, row.interval, finding])
        how = f"{'paired' if each.paired else 'unpaired'}, n = {each.calls[1]} and {each.calls[0]}"
        headers = ["", "Before", "After", "Change", "95 % interval", "Finding"]
        yield Table(f"{each.candidate} against {each.baseline}, {how}", headers, rows)
        flips = [
            [flip.case, flip.action, *(f"{k}/{n}" for k, n in (flip.baseline, flip.candidate)), flip.reason]
            for flip in sorted(each.flipped, key=lambda flip: not flip.worse)
        ]
        worse = sum(flip.worse for flip in each.flipped)
        title = f"Flipped: {worse} worse, {len(flips) - worse} better"
        yield from abridged(title, ["Case", "Check", "Before", "After", "Reason"], flips, _MOST_CASES)
        left_out = [
            [left.case, left.side, left.status, " ".join((left.reason or "").split())]
            for left in sorted(each.left_out, key=lambda left: left.status == "missing")
        ]
        headers = ["Case", "Side", "Status", "Reason"]
        yield from abridged(f"Left out: {len(left_out)}", headers, left_out, _MOST_CASES)
        yield from (*each.notes, *each.gaps, *conclusions(each))
    yield from comparisons.notes


def conclusions(comparison: Comparison) -> Iterator[str]:
    def moved(key: str) -> str:
        figure, change = catalogue.figure(key), comparison.figures[key]
        before, after = (figure.unit.text(value or 0) for value in (change.baseline, change.candidate))
        return f"{figure.name} went from {before} to {after}"

    yield from (
        f"A regression: {moved(key)}, by more than chance explains." for key in comparison.regressions
    )
    if not comparison.regressions:
        for key, cure in comparison.undecided.items():
            yield f"Too few cases to decide: {moved(key)}, and may have got worse. {cure}"
        if not comparison.undecided and not comparison.gaps:
            yield "No figure is worse by more than chance explains."


def abridged(title: str, headers: Sequence[str], rows: Sequence[Sequence[Cell]], most: int) -> Document:
    if rows:
        yield Table(title, headers, rows[:most])
    if len(rows) > most:
        yield f"{len(rows) - most} more are not listed here; --json gives them all."
