"""Results as tables in a terminal."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from duplex_sim.figures.results import PersonaSummary, Results, Summary
from duplex_sim.figures.summary import by_agent
from duplex_sim.report import call_tables, curves, moments, tables
from duplex_sim.report.text import printable
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult

_MOST_ROWS = 80  # of a longer run, only the cases that could not be measured are listed
_MOST_MOMENTS = 5  # of one case of a run; the summary counts them all
_SHORT_RUN = 24  # cases; up to here, their list says more than a breakdown would
_BREAKDOWNS = (tables.BY_ACTION, tables.BY_ROLE, tables.MATCHED)
_NUMBER = re.compile(r"[-+\d./]*( to [-+\d.]+)?")
_STYLES = {
    "pass": "green",
    "fail": "red",
    "not_elicited": "yellow",
    "error": "bold red",
    "invalid": "bold yellow",
}
_TIMING = {
    "response_latency_ms": "Response latency",
    "fcl_ms": "FCL",
    "rtf": "RTF",
    "time_to_yield_ms": "Time to yield",
}


def plain(text: str, style: str = "") -> Text:
    """Never read as markup."""
    return Text(printable(text), style=style)


def table(*headers: str, numbers: Sequence[str] = ()) -> Table:
    result = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, show_header=any(headers)
    )
    for header in headers:
        result.add_column(plain(header), justify="right" if header in numbers else "left", overflow="fold")
    return result


def show(results: Results, console: Console) -> None:
    groups = by_agent(results.cases)
    for summary in results.summary:
        cases = groups[summary.agent, summary.clock]
        if results.review and summary.agent is None and (cases[1:] or results.run):
            for grid in call_tables.review_grids(results.review, cases):
                show_grid(grid, console)
            show_notes(summary.notes, console)
            continue
        if summary.agent is None:
            _show_call(with_details(cases[0]), console)
        else:
            clock = "lock-step" if summary.clock == "lockstep" else f"{summary.clock} clock"
            show_title(f"{summary.agent}: {clock}, {results.profile} profile", console)
            _show_verdicts(cases, console)
            for title, figures in tables.figures(summary).items():
                if len(cases) > _SHORT_RUN or title not in _BREAKDOWNS:
                    show_grid(tables.grid(title, figures), console)
        console.print()
        console.print(_figures(summary))
        show_notes(summary.notes, console)
    if sum(summary.agent is not None for summary in results.summary) > 1:
        show_grid(tables.headline(results), console)
    if results.sweep:
        show_grid(tables.sweep_grid(results.sweep, results), console)
        console.print(Text("\n") + plain(tables.sweep_verdict(results.sweep)))
    for curve in results.curves:
        show_grid(curves.grid(curve, results), console)
    if results.curves:
        plotted = [f"The plot is {Path(results.run, curves.FILE)}"] if results.run else []
        show_notes([*curves.notes(results.curves), *plotted], console)
    show_notes(results.notes, console)
    if results.run:  # never broken across lines, so that the path can be copied
        console.print(Text("\n") + plain(f"Recordings and results are in {results.run}"), soft_wrap=True)
        if (page := Path(results.run, "report.html")).exists():
            console.print(plain(f"To see and hear them, open {page}"), soft_wrap=True)


def show_grid(grid: tables.Grid, console: Console) -> None:
    drawn = table(*grid.headers)
    for index, column in enumerate(drawn.columns):
        if index and all(_NUMBER.fullmatch(row[index]) for row in grid.rows):
            column.justify, column.no_wrap = "right", True  # names and reasons wrap; numbers never do
    for row in grid.rows:
        drawn.add_row(*map(plain, row), style="bold" if row[0] == "all" else "")
    console.print(Text("\n") + plain(grid.title, "bold"))
    console.print(drawn)


def show_title(title: str, console: Console) -> None:
    console.print(Text("\n") + plain(title, "bold"), end="\n\n", soft_wrap=True)


def show_notes(notes: Sequence[str], console: Console) -> None:
    if notes:
        console.print()
    for note in notes:
        console.print(plain(note, "dim"), soft_wrap=not console.is_terminal)


def _show_call(case: CaseResult, console: Console) -> None:
    show_title(f"{case.path} ({case.duration_s:.1f} s)", console)
    events = table(
        "From (s)", "To (s)", "Speaker", "Event", "Latency", numbers=("From (s)", "To (s)", "Latency")
    )
    for event in case.events:
        latency = "withheld" * bool(event.withheld) if event.latency_ms is None else f"{event.latency_ms} ms"
        events.add_row(f"{event.start_s:.2f}", f"{event.end_s:.2f}", event.speaker, event.kind, latency)
    console.print(events if case.events else plain(case.reason or "No floor events."))
    if case.moments:
        console.print()
        console.print(plain("\n".join(map(moments.described, case.moments))))
    show_notes(case.notes, console)


def _show_verdicts(cases: Sequence[CaseResult], console: Console) -> None:
    shown = (
        cases if len(cases) <= _MOST_ROWS else [case for case in cases if case.status != "ok"][:_MOST_ROWS]
    )
    judged = any(case.judgement for case in shown)
    repeated = any(case.repeat > 1 for case in cases)
    verdicts = table("Case", "Check", "Verdict", *["PAS"] * judged, "Reason", numbers=["PAS"])
    verdicts.columns[0].max_width = console.width // 3  # a long id leaves room for its reason
    for case in shown:
        name = f"{case.id} #{case.repeat}" if repeated else case.id
        pas = _number(case.pas, ".0f") if case.judgement else ""
        for action, verdict, reason in _rows(case):
            reason = " ".join(reason.split())  # an agent's error may have several lines
            outcome = Text(verdict.replace("_", " "), style=_STYLES.get(verdict, ""))
            verdicts.add_row(
                plain(name), action, outcome, *[pas] * judged, plain(reason, "" if verdict else "dim")
            )
            name = pas = ""
    if shown:
        console.print(verdicts)
    if len(shown) < len(cases):
        console.print(f"{len(cases) - len(shown)} cases are not listed here; --json gives them all.")


def _rows(case: CaseResult) -> Iterator[tuple[str, str, str]]:
    if case.status != "ok":
        yield "", case.status, case.reason or ""
    elif not case.checks:
        yield "", "ok", "Recorded; it has no checks."
    yield from ((check.action, check.verdict, check.reason) for check in case.checks)
    yield from (("", "", moments.described(moment)) for moment in case.moments[:_MOST_MOMENTS])
    yield from (("", "", note) for note in case.notes)


def _figures(summary: Summary) -> Table:
    rows = [(label, _spread(name, summary)) for name, label in _TIMING.items()]
    if (greeting := _spread("greeting_ms", summary)) != "unknown":  # most agents wait to be spoken to
        rows.append(("Time to greeting", greeting))
    rows += [("Turns answered", moments.answered(summary)), ("Moments", moments.counts(summary))]
    if summary.backchannels_per_minute.get("all"):
        rows.append(("Backchannels", moments.backchannels(summary)))
    if summary.agent is not None:
        rows.insert(0, ("Cases", ", ".join(f"{count} {status}" for status, count in summary.cases.items())))
        if summary.task_success_every_time is not None:
            rows.append(
                ("Task success", f"{summary.task_success_every_time:.1f} % of cases passed in every repeat")
            )
        if summary.entailment_gap is None and len(summary.ias) > 1:  # it has levels
            rows.append(("Entailment Gap", "unknown: needs cases at L1 and L2"))
        rows += _persona(summary.pas) if summary.pas or summary.roles else ()
    figures = table("", "")
    for label, value in rows:
        figures.add_row(label, plain(value))
    return figures


def _persona(pas: PersonaSummary | None) -> Iterator[tuple[str, str]]:
    if pas is None:
        yield "PAS", "not judged; add --judge local or --judge openai:model=NAME"
        return
    caveat = "; indicative only, from a small model" if pas.indicative else ""
    yield (
        "PAS",
        f"{_number(pas.scores['all'])} by {pas.judge} ({pas.scored} scored, {pas.unscored} unscored){caveat}",
    )
    if pas.safety_override is None:
        yield "SafetyOverride", "unknown: no L4b case was scored"


def _spread(name: str, summary: Summary) -> str:
    spread, withheld = (
        summary.timing[name],
        sum(each.count for each in summary.withheld if each.figure == name),
    )
    also = f", {withheld} withheld" if withheld else ""
    if spread.p50 is None or spread.p95 is None:
        return f"unknown{also}"
    p50, p95 = (
        f"{value:.0f} ms" if name.endswith("_ms") else f"{value:.3g}" for value in (spread.p50, spread.p95)
    )
    return f"median {p50}, p95 {p95} (n = {spread.count}{also})"


def _number(value: float | None, style: str = ".1f") -> str:
    return "-" if value is None else format(value, style)
