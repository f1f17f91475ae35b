"""`duplex-sim report`"""

from pathlib import Path
from typing import Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.errors import InputError
from duplex_sim.report.text import printable


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    profile: common.Profile = "strict",
) -> None:
    """Write RUN/report.html again. Needs no agent."""
    from duplex_sim import api
    from duplex_sim.recording.run import PLAN, Run, is_run
    from duplex_sim.recording.store import is_recording
    from duplex_sim.report.html.review import write_review
    from duplex_sim.report.html.run import write_report

    if run.exists() and not (is_run(run) or is_recording(run)):
        raise InputError(f"{run}: this is not a run. Give the folder that holds {PLAN}.")
    scorer = api.make_scorer(profile)
    with common.working() as progress, api.scored([run], scorer, progress=progress) as results:
        if results.review:
            path = write_review(Run.read(run), results, progress)
        else:
            path = write_report(run, results, progress)
    common.emit(printable(str(path)))
