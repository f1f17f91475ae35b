"""`duplex-sim bench`: each benchmark has a module here with its own `run` and `score`."""

import typer

from duplex_sim.cli.bench import (
    flm_audio,
    full_duplex_bench,
    speech_ifeval,
    styleinstructcaps,
    tau_voice,
    vocalbench,
)

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run and score published speech benchmarks."
)
app.add_typer(full_duplex_bench.app, name="full-duplex-bench")
app.add_typer(tau_voice.app, name="tau-voice")
app.add_typer(speech_ifeval.app, name="speech-ifeval")
app.add_typer(vocalbench.app, name="vocalbench")
app.add_typer(flm_audio.app, name="flm-audio")
app.add_typer(styleinstructcaps.app, name="styleinstructcaps")
