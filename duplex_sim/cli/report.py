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
    """Write a stored run's report.html again."""
    from duplex_sim import api
    from duplex_sim.recording.run import PLAN, REPORT, Plan, Run, is_run
    from duplex_sim.recording.store import is_recording
    from duplex_sim.report.outputs import page_files

    if run.exists() and not (is_run(run) or is_recording(run)):
        raise InputError(f"{run}: this is not a run. Give the folder that holds {PLAN}.")
    scorer = api.make_scorer(profile)
    with common.working() as progress, api.scored([run], scorer, progress=progress) as results:
        folder = Run.read(run) if is_run(run) else Run(run, Plan(scenario=run.name))  # or one recording's
        for name, content in page_files(run, results, progress):
            folder.write(name, content)
    common.emit(printable(str(run / REPORT)))
