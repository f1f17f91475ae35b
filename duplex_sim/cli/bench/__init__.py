"""`duplex-sim bench`: each benchmark has a module here with its own `run` and `score`."""

import typer

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run and score published speech benchmarks."
)
