"""Finishes a run: scores its recordings, applies its gates, and writes its results and report."""

from duplex_sim.api.scoring import score_sources
from duplex_sim.figures.results import Results
from duplex_sim.progress import Progress
from duplex_sim.recording.run import Run
from duplex_sim.report.html.run import write_report
from duplex_sim.report.pull_request import write_summary
from duplex_sim.report.results_file import write_results
from duplex_sim.scoring import findings
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.sources import Sources


def finish(run: Run, scorer: Scorer, progress: Progress | None = None) -> Results:
    results = score_sources(Sources.of_run(run), scorer, progress)
    results.run = str(run.folder)
    for result in results.cases:
        findings.keep(result, scorer, replace=True)
    # Mark it finished first, so that repeating the command never reuses these recordings.
    run.mark_finished()
    write_results(results, run.folder)
    write_summary(results, run.folder)
    write_report(run.folder, results, progress)
    return results
