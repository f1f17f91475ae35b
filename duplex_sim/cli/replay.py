"""`duplex-sim replay`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.errors import InputError, command_line
from duplex_sim.report.text import printable

if TYPE_CHECKING:
    from duplex_sim.replay.verify import Difference, Replayed

_MOST_SHOWN = 40


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder, or one recording's.")],
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Instead, play the recorded user to this agent, as a new run."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="With --agent: where to record.")] = None,
    as_json: common.Json = False,
) -> None:
    """Work out a run's results again, and show any difference. Needs no agent."""
    if out and not agent:
        raise InputError("--out goes with --agent. Without one, a replay writes nothing.")
    from duplex_sim.recording.run import new_folder
    from duplex_sim.replay.other_agent import play_to
    from duplex_sim.replay.verify import replay

    if agent:
        out = out or new_folder(run)
        with common.resumable(out), common.working() as progress:
            results = play_to(run, agent, out, progress)
        return common.finish(results, as_json)

    with common.working() as progress:
        replayed = replay(run, progress)
    common.print_results(replayed, as_json)
    if not as_json:
        _show_differences(replayed)
    if replayed.differences:
        raise typer.Exit(common.GATE_FAILED)
    common.exit_if_unmeasured(replayed)


def _show_differences(replayed: "Replayed") -> None:
    if replayed.rule_changes:
        _list(
            "This run was scored by an earlier release. Today's rules change these, which is no fault:",
            replayed.rule_changes,
        )
    if replayed.differences:
        _list("The replay differs from the run:", replayed.differences)
    else:
        otherwise = "Otherwise the" if replayed.rule_changes else "The"
        common.emit(f"\n{otherwise} replay found the same as the run.")


def _list(title: str, differences: "list[Difference]") -> None:
    common.emit(f"\n{title}")
    for difference in differences[:_MOST_SHOWN]:
        common.emit(f"  {printable(str(difference))}")
    if len(differences) > _MOST_SHOWN:
        common.emit(f"  {len(differences) - _MOST_SHOWN} more are not listed here; --json gives them all.")


def draft_command(
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A run, one of its recordings, or a two-channel audio file."),
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE.yaml", help="The new scenario. Its clips go in FILE-clips beside it."),
    ],
    at: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=0, help="Only the moment at this time, and what led up to it."),
    ] = None,
    swap_channels: Annotated[
        bool,
        typer.Option("--swap-channels", help="The audio file has the agent first and the user second."),
    ] = False,
) -> None:
    """Turn a recording or a two-channel call into a scenario to edit."""
    from duplex_sim.replay.draft import draft
    from duplex_sim.scenario.load import load_scenario

    for note in draft(source, out, swap_channels, at):
        common.emit(printable(f"Left out {note}"))
    cases = (scenario := load_scenario(out)).cases
    clips = sum(step.play is not None for case in cases for step in case.steps)
    checks = sum(len(case.checks) for case in cases)
    common.emit(printable(f"Wrote {out} (cases: {len(cases)}, clips: {clips}, checks: {checks})."))
    if any(name.startswith("max_") for name in scenario.limits.model_fields_set):
        common.emit("Its limits fail for as long as that moment recurs:")
    else:
        common.emit("Its checks say what the agent did. Change those that it got wrong, and then:")
    common.emit(printable(f"  duplex-sim run {command_line(out)} --agent SPEC"))
