"""Results in a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from duplex_sim.figures.catalogue import A_MINUTE, MOMENTS, TIMING
from duplex_sim.figures.results import Results, Summary
from duplex_sim.figures.review import call_figures
from duplex_sim.figures.statistics import grouped
from duplex_sim.figures.summary import by_agent
from duplex_sim.recording.run import REPORT, SWEEP_PLOT
from duplex_sim.report import dialogue, tables
from duplex_sim.report.tables import Document, Row, Table
from duplex_sim.report.text import printable
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult

_MOST_CASES = 80  # of a longer run, only the cases that could not be measured are listed
_MOST_EXPLAINED = 3  # failures that are shown with their dialogue
_MOST_TAG_VALUES = 3
_SHORT_RUN = 24  # cases; up to here, their list says more than a breakdown would
_LONG_BREAKDOWNS = (tables.BY_ACTION, tables.BY_ACTION_AND_LEVEL, tables.BY_ROLE, tables.MATCHED)
_STYLES = {
    "pass": "green",
    "fail": "red",
    "not elicited": "yellow",
    "error": "bold red",
    "invalid": "bold yellow",
    "a regression": "bold red",
}


def plain(text: str, style: str = "") -> Text:
    """Text that is never read as markup."""
    return Text(printable(text), style=style)


def show_document(document: Document, console: Console) -> None:
    follows_table = True
    for part in document:
        if isinstance(part, Table) or follows_table:
            console.print()
        if isinstance(part, Table):
            if part.title:
                console.print(plain(part.title, "bold"), soft_wrap=True)
            if part.rows:
                console.print(_drawn(part, console.width))
        else:  # in a log it is never broken across lines, so that a phrase can be searched for
            console.print(plain(part), soft_wrap=not console.is_terminal)
        follows_table = isinstance(part, Table)


def table(*headers: str, numbers: Sequence[str] = ()) -> rich.table.Table:
    drawn = rich.table.Table(
        box=rich.box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        show_header=any(headers),
    )
    for header in headers:
        drawn.add_column(plain(header), justify="right" if header in numbers else "left", overflow="fold")
    return drawn


def _drawn(part: Table, width: int) -> rich.table.Table:
    drawn = table(*part.headers)
    drawn.columns[0].max_width = width // 2  # a long id leaves room for the rest
    for index, column in enumerate(drawn.columns):
        if part.is_numeric(index):  # names, reasons and intervals may wrap, but a bare number never does
            column.justify, column.no_wrap = "right", all(isinstance(row[index], str) for row in part.rows)
    for row in part.rows:
        drawn.add_row(*(plain(str(cell), _STYLES.get(str(cell), "")) for cell in row))
    return drawn


def show(results: Results, console: Console) -> None:
    show_document(_document(results), console)
    if results.run:
        places = [f"The plot is {Path(results.run, SWEEP_PLOT)}"] * bool(results.curves)
        places.append(f"Recordings and results are in {results.run}")
        if (page := Path(results.run, REPORT)).exists():
            places.append(f"To see and hear them, open {page}")
        console.print()
        for place in places:  # never broken across lines, so that the path can be copied
            console.print(plain(place), soft_wrap=True)


def _document(results: Results) -> Document:
    groups = by_agent(results.cases)
    for summary in results.summary:
        cases = groups[summary.agent, summary.clock, summary.mono]
        if summary.agent is not None:
            clock = "lock-step" if summary.clock == "lockstep" else f"{summary.clock} clock"
            yield Table(f"{summary.agent}: {clock}, {results.profile} profile", [], [])
            yield from _verdicts(cases)
        elif results.review and (sum(not case.agent for case in results.cases) > 1 or results.run):
            is_all = not any(other.mono != summary.mono for other in results.summary if not other.agent)
            extent = tables.extent(results.review.figures if is_all else call_figures(cases))
            yield Table(extent if is_all else f"{tables.label(summary, results)}: {extent}", [], [])
            unscored = [[case.id, case.status, case.reason or ""] for case in cases if case.status != "ok"]
            yield from tables.abridged(
                f"Not scored: {len(unscored)}", ["Call", "Status", "Reason"], unscored, 40
            )
        else:
            yield from _one_call(with_details(cases[0]))
        yield from dialogue.as_tables(cases, results.limits, _MOST_EXPLAINED)
        yield from _figures(summary, is_long=len(cases) > _SHORT_RUN)
        if summary.agent is not None:
            yield "Cases: " + ", ".join(f"{count} {status}" for status, count in summary.cases.items())
        yield from summary.notes
    if results.review and (results.cases[1:] or results.run):
        yield from tables.by_tag(results.review, _MOST_TAG_VALUES)
        yield from tables.worst_moments(results.review)
    if sum(summary.agent is not None for summary in results.summary) > 1 and not results.curves:
        yield tables.headline(results)
    yield from tables.threshold_tables(results.sweep, results) if results.sweep else ()
    yield from tables.curve_tables(results.curves)
    yield from results.notes


def _figures(summary: Summary, is_long: bool) -> Document:
    """The catalogue's figures, made compact, and then the breakdowns."""
    for title, rows in tables.figure_sections(summary.figures).items():
        if title == TIMING:
            yield _timing(rows)
        else:
            never = [row for row in rows if title == MOMENTS and _never_happened(row)]
            yield tables.detailed(title, [row for row in rows if row not in never])
            if never:
                yield f"None of: {', '.join(row.figure.label for row in never if row.figure)}."
    for title, rows in tables.breakdowns(summary).items():
        if is_long or title not in _LONG_BREAKDOWNS:
            yield tables.detailed(title, rows)


def _never_happened(row: Row) -> bool:
    return row.unit is A_MINUTE and row.hits == 0 and not row.detail


def _timing(rows: Sequence[Row]) -> Table:
    """A line for each quantity, with a column for each of its statistics."""
    split = [(name, statistic, row) for row in rows for name, _, statistic in [row.name.partition(", ")]]
    statistics = list(dict.fromkeys(statistic for _, statistic, _ in split))
    lines: list[list[tables.Cell]] = []
    for name, own in grouped(split, lambda each: each[0]).items():
        cells, first = {statistic: row.cell for _, statistic, row in own}, own[0][2]
        lines.append(
            [name, *(cells.get(statistic, "") for statistic in statistics), first.count, first.detail]
        )
    return Table(TIMING, ["", *statistics, "n", ""], lines)


def _one_call(case: CaseResult) -> Document:
    events = [
        [
            *(f"{event.start_s:.2f}", f"{event.end_s:.2f}", event.speaker, event.kind),
            "withheld" * bool(event.withheld) if event.latency_ms is None else f"{event.latency_ms} ms",
        ]
        for event in case.events
    ]
    headers = ["From (s)", "To (s)", "Speaker", "Event", "Latency"]
    yield Table(f"{case.path} ({case.duration_s:.1f} s)", headers, events)
    yield from [] if events else [case.reason or "No floor events."]
    yield from (dialogue.described(moment, case) for moment in case.moments)
    yield from case.notes


def _verdicts(cases: Sequence[CaseResult]) -> Document:
    shown = cases if len(cases) <= _MOST_CASES else [c for c in cases if c.status != "ok"][:_MOST_CASES]
    judged, repeated = any(case.judgement for case in shown), any(case.repeat > 1 for case in cases)
    rows = []
    for case in shown:
        name = f"{case.id} #{case.repeat}" if repeated else case.id
        pas = "" if not case.judgement else "-" if case.pas is None else f"{case.pas:.0f}"
        for action, verdict, reason in _lines_of(case):
            rows.append([name, action, verdict.replace("_", " "), *[pas] * judged, " ".join(reason.split())])
            name = pas = ""
    yield from [Table("", ["Case", "Check", "Verdict", *["PAS"] * judged, "Reason"], rows)] * bool(rows)
    if len(shown) < len(cases):
        yield f"{len(cases) - len(shown)} cases are not listed here; --json gives them all."


def _lines_of(case: CaseResult) -> Iterator[tuple[str, str, str]]:
    if case.status != "ok":
        yield "", case.status, case.reason or ""
    elif not case.checks:
        yield "", "ok", "Recorded; it has no checks."
    yield from ((check.action, check.verdict, check.reason) for check in case.checks)
    for first, *others in grouped(case.moments, lambda moment: moment.kind).values():
        yield "", "", dialogue.described(first, case) + f" ({len(others)} more like it)" * bool(others)
    yield from (("", "", note) for note in case.notes)
