"""A run's results.json: what --json prints, with paths that count from the run's folder, which may move."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from duplex_sim.figures.results import Results
from duplex_sim.recording.run import RESULTS
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult
from duplex_sim.storage import write_atomically

_CASES = '\n "cases": ['


def write_results(results: Results, run: Path) -> None:
    def moved(case: CaseResult) -> CaseResult:
        if case.stored:  # a call's path is its file's, which lies outside
            return with_details(case)
        return case.model_copy(update={"path": Path(case.path).relative_to(run).as_posix()})

    write_atomically(
        run / RESULTS, json_pieces(results.model_copy(update={"run": "."}), map(moved, results.cases))
    )


def json_pieces(results: Results, cases: Iterable[CaseResult], ensure_ascii: bool = False) -> Iterator[str]:
    """With these in place of its cases, one at a time, so that a long run's text is never all in memory."""
    rest = results.model_copy(update={"cases": []}).model_dump_json(indent=1, ensure_ascii=ensure_ascii)
    before, _, after = rest.partition(_CASES)
    yield before + _CASES
    for number, case in enumerate(cases):
        text = case.model_dump_json(indent=1, ensure_ascii=ensure_ascii)
        yield "," * bool(number) + f"\n{text}".replace("\n", "\n  ")
    yield f"\n {after}"
