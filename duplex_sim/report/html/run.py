"""A run's report.html."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from duplex_sim.errors import InputError
from duplex_sim.figures.results import Curve, Results
from duplex_sim.figures.summary import by_agent, timings
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import REPORT, Run, is_run
from duplex_sim.report import curves, moments, tables
from duplex_sim.report.html import charts, page
from duplex_sim.report.html.cases import describe
from duplex_sim.storage import write_atomically

_ASSETS = (*page.CASE_ASSETS, "run.css", "run.js")
_LEADING = (tables.BY_LEVEL, tables.BY_ACTION)  # the other tables start folded away
_LATENCIES = {
    "response_latency_ms": "Response latency",
    "fcl_ms": "First-chunk latency",
    "time_to_yield_ms": "Time to yield",
    "greeting_ms": "Time to greeting",
}


def write_report(run: Path, results: Results, progress: Progress | None = None) -> Path:
    """`run` is a run's folder or one recording's, and `results` are of recordings in it."""
    title = Run.open(run).plan.scenario if is_run(run) else run.resolve().name
    notes = [n.replace(str(run), run.name) if run.is_absolute() else n for n in results.notes]
    try:
        cases = _described(run, results, progress)
        if results.curves:
            write_atomically(run / curves.FILE, plot(results.curves))
        write_atomically(run / REPORT, render(title, results.model_copy(update={"notes": notes}), cases))
    except OSError as error:
        raise InputError(
            f"{run / REPORT}: could not be written ({error.strerror}). The recordings are kept. "
            "Make room or copy the folder, and use `duplex-sim report`."
        ) from None
    return run / REPORT


def _described(run: Path, results: Results, progress: Progress | None) -> Iterator[dict[str, Any]]:
    """One at a time, since the page is written as they come."""
    written = counter(progress, "Writing the report", len(results.cases))
    for case in results.cases:
        yield describe(case, run, results.profile)
        written()


def render(title: str, results: Results, cases: Iterable[dict[str, Any]]) -> Iterator[str]:
    figures = charts.side_by_side([tables.figures(summary) for summary in results.summary])
    return page.stream(
        "run.html",
        _ASSETS,
        title=title,
        results=results,
        agents=[tables.label(summary, results) for summary in results.summary],
        leading=[chart for chart in figures if chart.title in _LEADING],
        folded=[chart for chart in figures if chart.title not in (*_LEADING, tables.TASKS)],
        latencies=list(_latencies(results)),
        moments=moments,
        shared_notes=_shared_notes(results),
        sweeps=list(charts.sweeps(results.curves)),
        sweep_notes=curves.captions(results.curves),
        data=cases,
    )


def plot(swept: Sequence[Curve]) -> str:
    return page.render(curves.FILE, sweeps=charts.sweeps(swept), notes=curves.captions(swept))


def _shared_notes(results: Results) -> list[str]:
    """What holds for every one of several agents is said once."""
    if len(results.summary) < 2:
        return []
    return [note for note in results.summary[0].notes if all(note in s.notes for s in results.summary)]


def _latencies(results: Results) -> Iterator[dict[str, object]]:
    groups = by_agent(results.cases)
    agents = [timings(groups[summary.agent, summary.clock]) for summary in results.summary]
    for name, title in _LATENCIES.items():
        series = [list(map(int, agent[name])) for agent in agents]
        if any(series):
            spreads = [summary.timing[name] for summary in results.summary]
            yield {"title": title, "chart": charts.histogram(series), "spreads": spreads}
