"""`duplex-sim bench tau-voice`"""

from pathlib import Path
from typing import Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.cli.bench import shared

app = shared.commands("tau-voice's interaction metrics, for any run or two-channel call.")


@app.command()
def score(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Runs, recordings, or two-channel calls.")
    ],
    swap_channels: Annotated[
        bool,
        typer.Option("--swap-channels", help="The audio files have the agent first and the user second."),
    ] = False,
    report: shared.Report = None,
    as_json: shared.Json = False,
) -> None:
    """Response and yield rates and latencies, agent interruptions, and the three selectivities."""
    from duplex_sim.benchmarks.tau_voice import scoring

    with common.working() as progress:
        results = scoring.score(paths, swap_channels, progress)
    shared.finish(results, as_json, report)
