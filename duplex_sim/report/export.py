"""What `--export` writes: tables for a paper or spreadsheet, and a row for each call, turn and moment."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from duplex_sim.errors import InputError
from duplex_sim.figures.catalogue import FIGURES
from duplex_sim.figures.comparison import Comparisons
from duplex_sim.figures.results import Results, Summary
from duplex_sim.figures.review import ranked_moments
from duplex_sim.recording.run import CALL_TABLES
from duplex_sim.report import tables
from duplex_sim.report.latex import as_latex
from duplex_sim.report.markup import as_csv, as_markdown
from duplex_sim.report.tables import Document, Row
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult
from duplex_sim.storage import Content

_SUFFIXES = (".csv", ".md", ".tex")
_COLUMNS = ["table", "agent", "clock", "profile", "name", "value", "low", "high"]
_COLUMNS += ["hits", "count", "conversations", "detail"]
_METHOD = (
    "Intervals are 95 %. They resample whole conversations or, for a role's instruction following, all those "
    "that test one of its rules. n counts checks, and Unmeasured counts errors and invalid cases."
)
_MOST_TAG_VALUES = 6

_Line = Mapping[str, object]


def targets(path: Path, name: str = "results") -> list[Path]:
    """The files that `--export PATH` stands for: the one file, or one of each kind in a folder."""
    if path.is_dir() or not (path.suffix or path.exists()):
        return [path / f"{name}{suffix}" for suffix in _SUFFIXES]
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: give --export a .csv, .md or .tex file, or a folder for all three.")
    return [path]


def call_targets(path: Path) -> list[Path]:
    """Where the rows of recorded calls go: in a folder, or in NAME.csv with two more files beside it."""
    if targets(path) != [path]:
        return [path / name for name in CALL_TABLES]
    beside = [path.with_name(f"{path.stem}-{name}") for name in CALL_TABLES[1:]]
    return [path, *beside] if path.suffix.lower() == ".csv" else []


def rendered(files: Iterable[Path], document: Document, sheet: Content) -> dict[Path, Content]:
    """Each file's content, by its suffix. `sheet` is the CSV."""
    parts, renderers = list(document), {".md": as_markdown, ".tex": as_latex}
    return {
        file: render(parts) if (render := renderers.get(file.suffix.lower())) else sheet for file in files
    }


def export_files(results: Results, path: Path) -> dict[Path, Content]:
    if not results.summary:
        raise InputError("There are no tables to export, since nothing has been recorded.")
    files = rendered(targets(path), _document(results), _sheet(_lines(results), results.profile))
    if all(case.agent is None for case in results.cases):
        files.update(zip(call_targets(path), call_sheets(results.cases), strict=False))
    return files


def comparison_files(comparisons: Comparisons, path: Path) -> dict[Path, Content]:
    def lines() -> Iterator[_Line]:
        for each in comparisons.comparisons:
            about = {"agent": f"{each.candidate} against {each.baseline}"}
            for row, change, finding in tables.changes(each):
                yield {"table": "Before", **about, "name": row.name, "value": change.baseline}
                yield {"table": "After", **about, "name": row.name, "value": change.candidate}
                yield {**_line("Change", row), **about, "detail": finding}
        yield from ({"table": "Note", "detail": part} for part in document if isinstance(part, str))

    document = [*tables.comparison_tables(comparisons), f"Compared by duplex-sim {version('duplex-sim')}."]
    return rendered(targets(path, "comparison"), document, _sheet(lines(), comparisons.profile))


def _notes(results: Results) -> Iterator[tuple[Summary | None, str]]:
    """Everything that a reader needs beside the numbers, with the agent that it is about."""
    yield None, f"Scored by duplex-sim {version('duplex-sim')}."
    yield from ((None, note) for note in [*results.notes, _METHOD])
    if results.unrecorded:
        yield None, f"The run is unfinished: {results.unrecorded} more cases have no recording."
    for summary in results.summary:
        counts = ", ".join(f"{count} {status}" for status, count in summary.cases.items())
        setting = f"Clock: {summary.clock}. Suite digest: {summary.suite}. " if summary.agent else ""
        setting += f"Seed: {', '.join(map(str, summary.seeds))}. " if summary.seeds else ""
        yield summary, f"{setting}Cases: {counts}."
        yield from ((summary, note) for note in summary.notes)


def _document(results: Results) -> Document:
    """The notes come right after the table that is most likely to be copied."""
    if any(summary.agent for summary in results.summary):
        yield tables.headline(results, in_full=True)
    for about, note in _notes(results):
        yield f"{tables.label(about, results)}: {note}" if about else note
    yield from tables.curve_tables(results.curves)
    yield from tables.threshold_tables(results.sweep, results) if results.sweep else ()
    for summary in results.summary:
        for title, rows in (tables.figure_sections(summary.figures) | tables.breakdowns(summary)).items():
            yield tables.detailed(f"{tables.label(summary, results)}: {title}", rows)
    yield from tables.by_tag(results.review, _MOST_TAG_VALUES) if results.review else ()


def _sheet(lines: Iterable[_Line], profile: str) -> Content:
    """One row for each figure, so that it can be filtered and pivoted."""
    return as_csv(_COLUMNS, ([{"profile": profile, **line}.get(name) for name in _COLUMNS] for line in lines))


def _line(title: str, row: Row) -> _Line:
    return {**dict(row.estimate), "table": title, "name": row.name, "hits": row.hits, "detail": row.detail}


def _who(summary: Summary) -> _Line:
    return {"agent": "mono calls" if summary.mono else summary.agent, "clock": summary.clock}


def _lines(results: Results) -> Iterator[_Line]:
    for about, note in _notes(results):
        yield {"table": "Note", **(_who(about) if about else {}), "detail": note}
    for summary in results.summary:
        who, total = _who(summary), sum(summary.cases.values())
        sections = tables.figure_sections(summary.figures, everything=True) | tables.breakdowns(summary)
        yield from ({**_line(title, row), **who} for title, rows in sections.items() for row in rows)
        for status, count in [*summary.cases.items(), ("unmeasured", summary.unmeasured)]:
            yield {"table": "Cases", **who, "name": status, "value": count, "count": total}
    if sweep := results.sweep:
        yield {"table": "Note", "detail": tables.threshold_verdict(sweep)}
        for agent in sweep.agents:
            for name, span in (("IAS", agent.ias), ("Entailment Gap", agent.entailment_gap)):
                if span:
                    line = {"table": "Sweep: range", "agent": agent.agent, "clock": agent.clock, "name": name}
                    yield {**line, "value": span.default, "low": span.least, "high": span.most}
        for setting in sweep.settings:
            name = ", ".join(f"{action} {ms} ms" for action, ms in setting.thresholds_ms.items())
            yield {"table": "Sweep: Kendall's tau", "name": name, "value": setting.tau}


def call_sheets(cases: Sequence[CaseResult]) -> Iterator[Content]:
    """The contents of `CALL_TABLES`. A call's row has each figure that any of the calls has."""
    figures = [
        each for each in FIGURES if any(map(each.applies, cases)) or any(True for _ in each.observe(cases))
    ]
    tags = list(dict.fromkeys(tag for case in cases for tag in case.tags))
    rules = list(dict.fromkeys(check.rule for case in cases for check in case.checks if check.rule))
    is_dated = any(case.date for case in cases)

    def call_rows(case: CaseResult) -> Iterator[Sequence[object]]:
        is_scored = case.status == "ok"
        observed = [(each.reduction, list(each.observe([case]))) for each in figures]
        yield [
            *(case.status, case.reason, case.duration_s or None, case.agent_channel),
            *(case.looks_swapped if is_scored else None, case.answered_turns),
            *(
                round(reduction.exact(own), reduction.decimals) if own else None
                for reduction, own in observed
            ),
            *(sum(each.count for each in case.withheld) if is_scored else None, " ".join(case.notes)),
            *[case.date] * is_dated,
            *map({check.rule: check.verdict for check in case.checks if not check.unscored}.get, rules),
        ]

    def moment_rows(case: CaseResult) -> Iterator[Sequence[object]]:
        return ([m.kind, m.start_s, m.end_s, m.lost_s] for m in ranked_moments(case))

    def sheet(columns: Sequence[str], rows_of: Callable[[CaseResult], Iterable[Sequence[object]]]) -> Content:
        whole = map(with_details, cases)
        rows = ([case.id, *row, *map(case.tags.get, tags)] for case in whole for row in rows_of(case))
        return as_csv(["call", *columns, *(f"tag:{tag}" for tag in tags)], rows)

    first = ["status", "reason", "duration_s", "agent_channel", "looks_swapped", "answered_turns"]
    last = ["withheld", "notes", *["date"] * is_dated, *(f"rule:{rule}" for rule in rules)]
    yield sheet([*first, *(each.key for each in figures), *last], call_rows)
    yield sheet(["speaker", "event", "start_s", "end_s", "latency_ms", "withheld", "words"], _turn_rows)
    yield sheet(["kind", "start_s", "end_s", "lost_s"], moment_rows)


def _turn_rows(case: CaseResult) -> Iterator[Sequence[object]]:
    """The agent's latencies are those of the figures, so one that began early is negative."""
    replies = dict(zip(case.timing.reply_start_s, case.timing.response_latency_ms, strict=False))
    said = {
        "user": [(words.start_s, words.text or "") for words in case.user_words],
        "agent": [(words.start_s, words.heard) for words in case.words],
    }
    for turn in (event for event in case.events if event.kind in ("take_turn", "interrupt")):
        latency_ms = turn.latency_ms
        if latency_ms is None and turn.speaker == "agent":
            latency_ms = replies.get(turn.start_s)
        words = " ".join(text for at_s, text in said[turn.speaker] if turn.start_s <= at_s < turn.end_s)
        yield [turn.speaker, turn.kind, turn.start_s, turn.end_s, latency_ms, turn.withheld, words]
