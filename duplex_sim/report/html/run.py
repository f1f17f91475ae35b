"""A run's report.html."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from duplex_sim.figures.catalogue import FIGURES, MILLISECONDS
from duplex_sim.figures.results import Curve, Results
from duplex_sim.figures.summary import by_agent
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import Run, is_run
from duplex_sim.report import tables
from duplex_sim.report.html import charts, page
from duplex_sim.report.html.cases import describe
from duplex_sim.storage import MARK

_ASSETS = (*page.CASE_ASSETS, "run.css", "run.js")
_LEADING = (tables.BY_LEVEL, tables.BY_ACTION)  # the other tables start folded away


def report(run: Path, results: Results, progress: Progress | None = None) -> Iterator[str]:
    """`run` is a run's folder or one recording's, and `results` are of recordings in it."""
    title = Run.open(run).plan.scenario if is_run(run) else run.resolve().name
    notes = [n.replace(str(run), run.name) if run.is_absolute() else n for n in results.notes]
    return render(title, results.model_copy(update={"notes": notes}), _described(run, results, progress))


def _described(run: Path, results: Results, progress: Progress | None) -> Iterator[dict[str, Any]]:
    """One at a time, since the page is written as they come."""
    written = counter(progress, "Writing the report", len(results.cases))
    for case in results.cases:
        yield describe(case, run, results.profile)
        written()


def render(title: str, results: Results, cases: Iterable[dict[str, Any]]) -> Iterator[str]:
    breakdowns = tables.aligned([tables.breakdowns(summary) for summary in results.summary])
    return page.stream(
        "run.html",
        _ASSETS,
        title=title,
        results=results,
        agents=[tables.label(summary, results) for summary in results.summary],
        figures=[tables.figure_sections(summary.figures) for summary in results.summary],
        leading={title: rows for title, rows in breakdowns.items() if title in _LEADING},
        folded={title: rows for title, rows in breakdowns.items() if title not in _LEADING},
        latencies=list(_latencies(results)),
        shared_notes=_shared_notes(results),
        sweeps=list(charts.sweeps(results.curves)),
        sweep_notes=_captions(results.curves),
        data=cases,
    )


def plot(swept: Sequence[Curve]) -> str:
    return page.render("conditions.svg", sweeps=charts.sweeps(swept), notes=_captions(swept), mark=MARK)


def _captions(swept: Sequence[Curve]) -> list[str]:
    return [
        "Bars are 95 % intervals. Figures that the sweep does not move are not drawn.",
        *tables.curve_notes(swept),
    ]


def _shared_notes(results: Results) -> list[str]:
    """What holds for every one of several agents is said once."""
    if len(results.summary) < 2:
        return []
    return [note for note in results.summary[0].notes if all(note in s.notes for s in results.summary)]


def _latencies(results: Results) -> Iterator[dict[str, object]]:
    groups = by_agent(results.cases)
    for figure in (each for each in FIGURES if each.unit is MILLISECONDS and each.reduction.name == "median"):
        series = [[int(o.value) for o in figure.observe(groups[s.agent, s.clock])] for s in results.summary]
        if any(series):
            spreads = [summary.timing[figure.key.replace("_p50", "")] for summary in results.summary]
            yield {"title": figure.label, "chart": charts.histogram(series), "spreads": spreads}
