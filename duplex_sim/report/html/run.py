"""A run's report.html."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from duplex_sim.errors import InputError
from duplex_sim.recording.run_folder import INDEX, is_recording, read_index
from duplex_sim.report import curves, tables
from duplex_sim.report.html import charts, page
from duplex_sim.report.html.cases import describe
from duplex_sim.scoring.results import CaseResult, Results
from duplex_sim.scoring.summary import by_agent
from duplex_sim.storage import write_atomically

FILE = "report.html"

_ASSETS = ("run.css", "verdicts.js", "table.js", "timeline.js", "details.js", "player.js", "run.js")
_LEADING = (tables.BY_LEVEL, tables.BY_ACTION)  # the other tables start folded away
_THREADS = 4  # decoding audio is most of the work, and frees the GIL
_LATENCIES: dict[tuple[str, str], Callable[[CaseResult], Sequence[int | None]]] = {
    ("response_latency_ms", "Response latency"): lambda case: case.timing.response_latency_ms,
    ("fcl_ms", "First-chunk latency"): lambda case: case.timing.fcl_ms,
    ("time_to_yield_ms", "Time to yield"): lambda case: [
        event.latency_ms for event in case.events if (event.speaker, event.kind) == ("agent", "yield")
    ],
}


def write_report(run: Path, results: Results) -> Path:
    """`run` is a run's folder or one recording's, and `results` are of recordings in it."""
    title = read_index(run).scenario if (run / INDEX).exists() else run.resolve().name
    notes = [n.replace(str(run), run.name) if run.is_absolute() else n for n in results.notes]
    try:
        with ThreadPoolExecutor(_THREADS) as threads:
            cases = list(threads.map(lambda case: describe(case, run, results.profile), results.cases))
        curves.write_plot(run, results)
        write_atomically(run / FILE, render(title, results.model_copy(update={"notes": notes}), cases))
    except OSError as error:
        raise InputError(
            f"{run / FILE}: could not be written ({error.strerror}). The recordings are kept. "
            "Make room or copy the folder, and use `duplex-sim report`."
        ) from None
    return run / FILE


def report_after_run(run: Path, results: Results, score_folder: Callable[[], Results]) -> Path:
    """Earlier runs may have left other agents and cases in the folder, and the report covers those too."""
    recorded = {run / place for place in read_index(run).recordings if is_recording(run / place)}
    if recorded - {Path(case.path) for case in results.cases}:
        try:
            return write_report(run, score_folder())
        except InputError as error:  # an old recording's damage must not cost this run its results
            note = f"This report leaves out the folder's earlier recordings. {error}"
            results.notes.append(note)
    return write_report(run, results)


def render(title: str, results: Results, cases: Sequence[dict[str, Any]]) -> str:
    figures = charts.side_by_side([tables.figures(summary) for summary in results.summary])
    return page.render(
        "run.html",
        _ASSETS,
        title=title,
        results=results,
        agents=[tables.label(summary, results) for summary in results.summary],
        leading=[chart for chart in figures if chart.title in _LEADING],
        folded=[chart for chart in figures if chart.title not in _LEADING],
        latencies=list(_latencies(results)),
        shared_notes=_shared_notes(results),
        plot=curves.FILE if results.curves else None,
        data=cases,
    )


def _shared_notes(results: Results) -> list[str]:
    """What holds for every one of several agents is said once."""
    if len(results.summary) < 2:
        return []
    return [note for note in results.summary[0].notes if all(note in s.notes for s in results.summary)]


def _latencies(results: Results) -> Iterator[dict[str, object]]:
    groups = by_agent(results.cases)
    for (name, title), values_of in _LATENCIES.items():
        series = [
            [ms for case in groups[summary.agent, summary.clock] for ms in values_of(case) if ms is not None]
            for summary in results.summary
        ]
        if any(series):
            spreads = [summary.timing[name] for summary in results.summary]
            yield {"title": title, "chart": charts.histogram(series), "spreads": spreads}
