"""The options, output and exit codes that the commands share."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from duplex_sim.report.text import printable

if TYPE_CHECKING:
    from rich.console import Console

    from duplex_sim.api import Progress
    from duplex_sim.scoring.results import Results

GATE_FAILED, BAD_INPUT, NOT_MEASURED, INTERRUPTED = 1, 2, 3, 130

_PIPE_WIDTH = 130  # columns, when no terminal says
_PIPE_STEPS = 10  # progress lines for each stage, in a log

Scenario = Annotated[str, typer.Argument(help="A scenario file, a folder of them, or a shipped one's name.")]
Only = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only the cases whose id matches.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
Judge = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="Rate persona adherence: local, or openai:model=NAME,url=URL."),
]
Profile = Annotated[
    Literal["strict", "paper"],
    typer.Option(case_sensitive=False, help="strict gives no free passes; paper is DSB-IFEval's rule set."),
]
Recogniser = Annotated[
    str, typer.Option(metavar="MODEL", help="The Whisper model for agents that give no text.")
]
FailUnder = Annotated[
    float | None,
    typer.Option(metavar="IAS", min=0, max=100, help="Exit 1 when an agent's IAS is below this percent."),
]


def complain(message: str) -> None:
    from duplex_sim.spec import redact

    print("Error:", "\n".join(map(printable, redact(message).split("\n"))), file=sys.stderr)


@functools.cache
def _results_stream() -> TextIO:
    """Takes standard output for the results alone, and leaves stderr in its place for good.

    An agent's native code and child processes write to the descriptor, and its threads may outlive the run.
    """
    sys.stdout.flush()
    stream = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    return stream


def emit(document: str) -> None:
    print(document, file=_results_stream(), flush=True)


def console() -> "Console":
    from rich.console import Console

    stream = _results_stream()
    return Console(file=stream, highlight=False, emoji=False, width=None if stream.isatty() else _PIPE_WIDTH)


@contextlib.contextmanager
def working() -> Iterator["Progress"]:
    """Shows progress on stderr, and sends there too whatever an agent or a library prints."""
    _results_stream()
    with contextlib.redirect_stdout(sys.stderr):
        if sys.stderr.isatty():
            with _bars() as show:
                yield show
        else:
            yield _log_progress


def _log_progress(stage: str, done: int, total: int) -> None:
    if not total:
        print(printable(stage), file=sys.stderr, flush=True)
    elif done in (0, total) or (total > 2 * _PIPE_STEPS and done % (total // _PIPE_STEPS) == 0):
        print(f"{printable(stage)}: {done}/{total}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _bars() -> Iterator["Progress"]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
    ) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if not total:
                return bars.console.print(printable(stage), markup=False, highlight=False)
            if stage not in tasks:
                tasks[stage] = bars.add_task(printable(stage), total=total)
            bars.update(tasks[stage], completed=done)

        yield show


def finish(results: "Results", as_json: bool, fail_under: float | None) -> None:
    """Prints the results and sets the exit code. A case that was not measured outranks a failed gate."""
    if as_json:
        emit(results.model_dump_json(indent=1, ensure_ascii=True))
    else:
        from duplex_sim.report.terminal import show

        show(results, console())
    below = [] if fail_under is None else list(_below(results, fail_under))
    if fail_under and fail_under < 1:
        print(f"Note: --fail-under is in percent, so this gate is {fail_under:g} %.", file=sys.stderr)
    for message in below:
        print(printable(message), file=sys.stderr)
    if results.unrecorded or any(case.status != "ok" for case in results.cases):
        raise typer.Exit(NOT_MEASURED)
    if below:
        raise typer.Exit(GATE_FAILED)


def _below(results: "Results", gate: float) -> Iterator[str]:
    for summary in results.summary:
        tally = summary.checks["all"]
        if not tally.total:
            yield f"Gate failed: {summary.agent or 'audio alone'} has no IAS, since no check was scored."
        elif 100 * tally.passed < gate * tally.total:
            yield f"Gate failed: {summary.agent} passed {tally.passed} of {tally.total}, under {gate:g} %."
