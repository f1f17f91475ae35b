"""The tables as CSV, Markdown or LaTeX. Whatever a user or an agent wrote stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from duplex_sim.errors import InputError
from duplex_sim.figures.results import Results, Summary, Sweep
from duplex_sim.report import curves, moments, tables
from duplex_sim.report.tables import Grid
from duplex_sim.report.text import printable, spreadsheet_cell
from duplex_sim.storage import write_atomically

_METHOD = "Intervals are 95 %, resampled by conversation. The balanced IAS is the mean of the actions' rates."
_COUNTS = "n counts checks, and Unmeasured counts the cases that ended as an error or invalid."
_MOST_AT_FULL_SIZE = 7  # columns that fit across a page
_COLUMNS = ["table", "agent", "clock", "profile", "name", "value", "low", "high"]
_COLUMNS += ["hits", "count", "conversations", "detail"]
_WITH_INTERVAL = re.compile(r"[-+\d.]+\n\([-+\d.]+ to [-+\d.]+\)")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{special: f"{{{special}}}" for special in "[]*`"},  # a line break would take [ or * as its own
}


def targets(path: Path) -> list[Path]:
    """The files that `path` stands for. It is checked before scoring, which may be slow or paid for."""
    if path.is_dir() or not (path.suffix or path.exists()):
        return [path / f"results{suffix}" for suffix in _FORMATS]
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: give --export a .csv, .md or .tex file, or a folder for all three.")
    return [path]


def export(results: Results, files: list[Path]) -> None:
    if not results.summary:
        raise InputError("There are no tables to export, since nothing has been recorded.")
    for file in files:
        try:
            write_atomically(file, _FORMATS[file.suffix.lower()](results))
        except OSError as error:
            raise InputError(f"{file}: could not be written ({error.strerror}).") from None


def _agents(results: Results) -> list[Summary]:
    return [summary for summary in results.summary if summary.agent is not None]


def _notes(results: Results) -> Iterator[tuple[Summary | None, str]]:
    """Everything that a reader needs beside the numbers, and the agent that it is about."""
    yield from ((None, note) for note in [*results.notes, _METHOD, _COUNTS])
    if results.unrecorded:
        yield None, f"The run is unfinished: {results.unrecorded} more cases have no recording."
    for summary in _agents(results):
        counts = ", ".join(f"{count} {status}" for status, count in summary.cases.items())
        yield summary, f"Clock: {summary.clock}. Cases: {counts}."
        if pas := summary.pas:
            caveat = " It is indicative only, from a small model." if pas.indicative else ""
            yield summary, f"PAS is by {pas.judge} ({pas.scored} scored, {pas.unscored} unscored).{caveat}"
        yield from ((summary, note) for note in summary.notes)


def as_csv(results: Results) -> str:
    """One row for each figure, so that it can be filtered and pivoted."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for row in _csv_rows(results):
        writer.writerow(
            {"profile": results.profile} | {key: spreadsheet_cell(cell) for key, cell in row.items()}
        )
    return "\ufeff" + text.getvalue()  # without the byte order mark, Excel misreads UTF-8


def _csv_rows(results: Results) -> Iterator[dict[str, object]]:
    for about, note in _notes(results):
        agent, clock = (about.agent, about.clock) if about else (None, None)
        yield {"table": "Note", "agent": agent, "clock": clock, "detail": note}
    for summary in _agents(results):
        for title, figures in tables.figures(summary).items():
            for figure in figures:
                row = {"table": title, "agent": summary.agent, "clock": summary.clock, "name": figure.name}
                numbers = figure.estimate.model_dump(include=set(_COLUMNS))
                yield {**row, **numbers, "hits": figure.hits, "detail": figure.detail}
        yield from ({"agent": summary.agent, "clock": summary.clock, **row} for row in _csv_counts(summary))
    yield from _csv_sweep(results.sweep) if results.sweep else ()


def _csv_counts(summary: Summary) -> Iterator[dict[str, object]]:
    """The figures that have no interval, and the share of turns that were answered."""
    total = sum(summary.cases.values())
    for status, count in [*summary.cases.items(), ("unmeasured", total - summary.cases["ok"])]:
        yield {"table": "Cases", "name": status, "value": count, "count": total}
    for name, title in tables.TIMING.items():
        spread = summary.timing[name]
        for percentile, value in (("median", spread.p50), ("p95", spread.p95)):
            yield {"table": "Timing", "name": f"{title}, {percentile}", "value": value, "count": spread.count}
    answered = summary.answered.model_dump(include=set(_COLUMNS))
    yield {"table": "Moments", "name": "Turns answered (%)", **answered}
    for kind, moment_count in summary.moments.items():
        yield {"table": "Moments", "name": kind, "value": moment_count}
    for role, rate in summary.backchannels_per_minute.items():
        yield {"table": moments.BACKCHANNELS, "name": role, "value": rate}


def _csv_sweep(sweep: Sweep) -> Iterator[dict[str, object]]:
    yield {"table": "Note", "detail": tables.sweep_verdict(sweep)}
    for agent in sweep.agents:
        for name, span in (("IAS", agent.ias), ("Entailment Gap", agent.entailment_gap)):
            if span:
                row = {"table": "Sweep: range", "agent": agent.agent, "clock": agent.clock, "name": name}
                yield {**row, "value": span.default, "low": span.least, "high": span.most}
    for setting in sweep.settings:
        name = ", ".join(f"{action} {ms} ms" for action, ms in setting.thresholds_ms.items())
        yield {"table": "Sweep: Kendall's tau", "name": name, "value": setting.tau}


def _document(results: Results) -> Iterator[Grid | str]:
    """Tables and paragraphs. The notes come right after the table that is most likely to be copied."""
    yield tables.headline(results, in_full=True)
    for about, note in _notes(results):
        yield f"{tables.label(about, results)}: {note}" if about else note
    yield tables.timing_grid(results)
    yield from moments.grids(results)
    yield from (curves.grid(curve, results) for curve in results.curves)
    yield from curves.notes(results.curves) if results.curves else ()
    if results.sweep:
        yield tables.sweep_grid(results.sweep, results)
        yield tables.sweep_verdict(results.sweep)
    for summary in _agents(results):
        for title, figures in tables.figures(summary).items():
            grid = tables.grid(title, figures)
            yield Grid(f"{tables.label(summary, results)}: {title}", grid.headers, grid.rows)


def _in_lines(cells: list[str]) -> list[list[str]]:
    """A figure and its interval are two lines. In any other text a line break is only a character."""
    return [cell.split("\n") if _WITH_INTERVAL.fullmatch(cell) else [cell] for cell in cells]


def as_markdown(results: Results) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>#|~&$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(' '.join(map(escaped, lines)) for lines in _in_lines(cells))} |"

    blocks = []
    for part in _document(results):
        if isinstance(part, str):  # as a paragraph, it must not begin a list or a code block
            blocks.append(re.sub(r"^(\d*)([-+.)])", r"\1\\\2", escaped(part).strip()))
        else:
            rule = "|---|" + "--:|" * (len(part.headers) - 1)
            blocks.append(f"## {escaped(part.title)}")
            blocks.append("\n".join([line(part.headers), rule, *map(line, part.rows)]))
    return "\n\n".join(blocks) + "\n"


def as_latex(results: Results) -> str:
    """A fragment to input, which needs no package."""

    def escaped(text: str) -> str:
        text = printable(text).translate(str.maketrans(_LATEX))
        return re.sub(r"-(?=-)", "-{}", text)

    def line(cells: list[str]) -> str:
        return " & ".join(map(stacked, _in_lines(cells))) + r" \\"

    def stacked(lines: list[str]) -> str:
        value, *interval = map(escaped, lines)
        return rf"\shortstack[r]{{{value}\\ \tiny {interval[0]}}}" if interval else value

    blocks = []
    for part in _document(results):
        if isinstance(part, str):
            blocks.append(rf"\noindent {escaped(part)}")
        else:
            lines = [
                r"\begin{center}",
                rf"\textbf{{{escaped(part.title)}}}\\*[1ex]",
                *[r"\footnotesize\setlength{\tabcolsep}{2pt}"] * (len(part.headers) > _MOST_AT_FULL_SIZE),
                rf"\begin{{tabular}}{{l{'r' * (len(part.headers) - 1)}}}",
                *(r"\hline", line(part.headers), r"\hline", *map(line, part.rows), r"\hline"),
                r"\end{tabular}",
                r"\end{center}",
            ]
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


_FORMATS: dict[str, Callable[[Results], str]] = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
