"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from duplex_sim.cli import bench, calibrate, compare, listing, live, replay, report, run, score, serve
from duplex_sim.cli.common import BAD_INPUT, NOT_MEASURED, complain, remove_old_junit
from duplex_sim.errors import AgentError, InputError
from duplex_sim.loading import load

_NEEDED = {"run": "duplex_sim.engine.batch", "score": "duplex_sim.api"}  # most of what each command imports

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(run.command)
app.command("live")(live.command)
app.command("score")(score.command)
app.command("report")(report.command)
app.command("compare")(compare.command)
app.command("replay")(replay.command)
app.command("draft")(replay.draft_command)
app.command("list")(listing.list_cases)
app.command("agents")(listing.list_agents)
app.command("serve")(serve.command)
app.command("calibrate")(calibrate.command)
app.add_typer(bench.app, name="bench")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"duplex-sim {version('duplex-sim')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Test a voice agent with a simulated caller, or measure calls that you have recorded.

    To try it on a built-in agent: duplex-sim run barge_in

    The exit code is 0 on success, 1 when a limit is not met, 2 for bad input, and 3 when a case could not
    be measured. A failed check changes the exit code only through a limit.
    """


def main() -> None:
    # Our matrices are tiny. More BLAS threads only spin, which halves the speed of two workers on two cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python walks all that was loaded, for 0.1 s, only to exit
    remove_old_junit(sys.argv[1:])
    name = sys.argv[1] if sys.argv[1:] else ""
    needed = None if "--help" in sys.argv else _NEEDED.get(name)
    load(needed or __name__)  # With nothing more to import, this only sets up the garbage collector.
    if asked := [command for command in app.registered_commands if command.name == name]:
        app.registered_commands, app.registered_groups = asked, []  # typer takes 50 ms to build them all
    try:
        app(prog_name="duplex-sim")
    except InputError as error:
        complain(str(error))
        raise SystemExit(BAD_INPUT) from None
    except AgentError as error:
        complain(str(error))
        raise SystemExit(NOT_MEASURED) from None
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        raise SystemExit(BAD_INPUT) from None
