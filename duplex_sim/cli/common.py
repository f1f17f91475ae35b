"""The options, output and exit codes that the commands share."""

import contextlib
import functools
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from duplex_sim.errors import command_line
from duplex_sim.report.text import printable

if TYPE_CHECKING:
    from rich.console import Console

    from duplex_sim.figures.results import Results
    from duplex_sim.progress import Progress

GATE_FAILED, BAD_INPUT, NOT_MEASURED, INTERRUPTED = 1, 2, 3, 130

_PIPE_WIDTH = 130  # columns, when no terminal says
_PIPE_STEPS = 10  # progress lines for each stage, in a log

Scenario = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO",
        help="A YAML file of test cases, a folder of such files, or the name of a shipped scenario, "
        "such as barge_in.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Use only the cases whose id matches this pattern. May be repeated."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
Judge = Annotated[
    str | None,
    typer.Option(
        metavar="SPEC",
        help="The language model that decides `criterion` checks and rates how well the agent kept to its "
        "persona: local, or openai:model=NAME,url=URL.",
    ),
]
Profile = Annotated[
    Literal["strict", "paper"],
    typer.Option(
        case_sensitive=False,
        help="The rules for turn-taking checks. strict needs evidence that the agent reacted to the caller. "
        "paper follows the DSB-IFEval paper, under which a silent agent passes some checks.",
    ),
]
Recogniser = Annotated[
    str,
    typer.Option(
        metavar="MODEL",
        help="The speech recogniser, for when words are needed: a Whisper model's name or folder, or "
        "openai:url=URL,model=NAME.",
    ),
]
FailUnder = Annotated[
    float | None,
    typer.Option(
        metavar="IAS",
        min=0,
        max=100,
        help="Exit 1 when an agent passes less than this percent of its turn-taking checks.",
    ),
]
Limit = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="Exit 1 unless a figure meets this limit, such as response_latency_p95_ms=1500 or "
        "min_task_success=100. May be repeated.",
    ),
]
Resume = Annotated[
    bool,
    typer.Option(
        "--resume",
        help="Keep the good recordings in --out, and record only the cases that are missing or had an error.",
    ),
]
Junit = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write the results as JUnit XML.")
]


def remove_old_junit(arguments: Sequence[str]) -> None:
    """Before the arguments are even parsed, so that no failure can leave an earlier green file behind."""
    for flag, value in itertools.pairwise(
        word for each in arguments for word in each.split("=", each.startswith("--"))
    ):
        if flag == "--junit" and "--help" not in arguments:
            from duplex_sim import storage

            if "<testsuites" in storage.opening_of(Path(value)):
                storage.remove_output(Path(value))


def check_junit(junit: Path | None) -> None:
    """Before any work. With its value forgotten, --junit takes the next argument, such as a recording."""
    from duplex_sim.storage import check_output

    check_output(*filter(None, [junit]))


def note(line: str) -> None:
    """One line on stderr. It may hold a user's or an agent's text."""
    _write(printable(line), sys.stderr)


def complain(message: str) -> None:
    from duplex_sim.spec import redact

    for line in f"Error: {redact(message)}".split("\n"):
        note(line)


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
    _write(document, _results_stream())


def _write(text: str, stream: TextIO, end: str = "\n") -> None:
    try:
        print(text, end=end, file=stream, flush=True)
    except BrokenPipeError:
        _discard(stream)


def _discard(stream: TextIO) -> None:
    """Its reader has gone, as `head` does. That must not change our files or the exit code."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def console() -> "Console":
    from rich.console import Console

    class Unbroken(Console):
        def on_broken_pipe(self) -> None:
            _discard(stream)

    stream = _results_stream()
    return Unbroken(file=stream, highlight=False, emoji=False, width=None if stream.isatty() else _PIPE_WIDTH)


@contextlib.contextmanager
def working() -> Iterator["Progress"]:
    """Shows progress on stderr, and sends there too whatever an agent or a library prints."""
    _results_stream()
    with contextlib.redirect_stdout(sys.stderr):
        if sys.stderr.isatty():
            with _bars() as show:
                yield show
        else:
            yield functools.partial(_log_progress, {})


def _log_progress(began: dict[str, float], stage: str, done: int, total: int) -> None:
    """`began` holds the time at which each stage started."""
    if not total:
        return note(stage)
    if not done or stage not in began:
        began[stage] = time.monotonic()
    if done in (0, total) or (total > 2 * _PIPE_STEPS and done % (total // _PIPE_STEPS) == 0):
        left_s = round((time.monotonic() - began[stage]) * (total - done) / done) if done else 0
        note(f"{stage}: {done}/{total}" + (f", about {timedelta(seconds=left_s)} left" if left_s else ""))


@contextlib.contextmanager
def _bars() -> Iterator["Progress"]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left:"),
        progress.TimeRemainingColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=600,
    ) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if not total:
                return bars.console.print(printable(stage), markup=False, highlight=False)
            if stage not in tasks:
                tasks[stage] = bars.add_task(printable(stage), total=total)
            bars.update(tasks[stage], completed=done)

        yield show


@contextlib.contextmanager
def resumable(out: Path, *options: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        again = command_line("--out", out, *options)
        note(f"Stopped. The finished cases are kept. To continue, run again with {again}")
        raise typer.Exit(INTERRUPTED) from None


def finish(results: "Results", as_json: bool, junit: Path | None = None) -> None:
    """Prints the results and sets the exit code. A case that was not measured outranks a failed gate."""
    print_results(results, as_json)
    if junit:
        from duplex_sim.report.ci import junit_xml
        from duplex_sim.storage import write_output

        write_output(junit, junit_xml(results))
    for limit in results.limits:
        note(f"Limit {limit.verdict}: {limit.reason}")
    exit_if_unmeasured(results)
    if failed := [limit for limit in results.limits if not limit.passed]:
        raise typer.Exit(NOT_MEASURED if all(limit.stalled for limit in failed) else GATE_FAILED)


def print_results(results: "Results", as_json: bool) -> None:
    if as_json:
        from duplex_sim.report.outputs import json_pieces
        from duplex_sim.scoring.findings import with_details

        for piece in json_pieces(results, map(with_details, results.cases), ensure_ascii=True):
            _write(piece, _results_stream(), end="")
        emit("")
    else:
        from duplex_sim.report.terminal import show

        show(results, console())


def exit_if_unmeasured(results: "Results") -> None:
    if results.unjudged:
        note(
            f"{results.unjudged} cases lack a verdict. If the judge failed, run `score` with --judge to ask "
            "it again."
        )
    if unmeasured := [case for case in results.cases if case.status != "ok"]:  # a CI log is read from its end
        first = unmeasured[0]
        note(f"Not measured: {len(unmeasured)} of {len(results.cases)}. {first.id}: {first.reason}")
    if not results.complete:
        raise typer.Exit(NOT_MEASURED)
