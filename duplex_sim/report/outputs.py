"""The files that a finished run or review holds besides its recordings."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from duplex_sim.figures.results import Results
from duplex_sim.progress import Progress
from duplex_sim.recording.run import CALL_TABLES, REPORT, RESULTS, SUMMARY, SWEEP_PLOT
from duplex_sim.report.ci import pull_request_summary
from duplex_sim.report.export import call_sheets
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult
from duplex_sim.storage import Content

_CASES = '\n "cases": ['

# Each name in the run's folder, with content that is made as it is read.
Files = Iterator[tuple[str, Content]]


def run_files(folder: Path, results: Results, progress: Progress | None = None) -> Files:
    yield RESULTS, _results_json(folder, results)
    yield SUMMARY, pull_request_summary(results)
    if results.review:
        yield from zip(CALL_TABLES, call_sheets(results.cases), strict=True)
    yield from page_files(folder, results, progress)


def page_files(folder: Path, results: Results, progress: Progress | None = None) -> Files:
    """`folder` is a run's, a review's or one recording's."""
    from duplex_sim.report.html import page  # Jinja is slow to load

    if results.curves:
        yield SWEEP_PLOT, page.plot(results.curves)
    yield REPORT, page.report(folder, results, progress)


def _results_json(folder: Path, results: Results) -> Iterator[str]:
    """What --json prints, with paths that count from the run's folder, which may move."""

    def moved(case: CaseResult) -> CaseResult:
        if case.stored:  # a call's path is its file's, which lies outside
            return with_details(case)
        return case.model_copy(update={"path": Path(case.path).relative_to(folder).as_posix()})

    return json_pieces(results.model_copy(update={"run": "."}), map(moved, results.cases))


def json_pieces(results: Results, cases: Iterable[CaseResult], ensure_ascii: bool = False) -> Iterator[str]:
    """With these in place of its cases, one at a time, so that a long run's text is never all in memory."""
    rest = results.model_copy(update={"cases": []}).model_dump_json(indent=1, ensure_ascii=ensure_ascii)
    before, _, after = rest.partition(_CASES)
    yield before + _CASES
    for number, case in enumerate(cases):
        text = case.model_dump_json(indent=1, ensure_ascii=ensure_ascii)
        yield "," * bool(number) + f"\n{text}".replace("\n", "\n  ")
    yield f"\n {after}"
