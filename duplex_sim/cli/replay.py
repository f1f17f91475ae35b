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
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="The folder of a run, or of one recording in it.")
    ],
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC", help="Play the recorded caller to this agent, and store that as a new run."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the new run that --agent makes.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Verify a stored run, or play its caller to another agent.

    Without --agent, this scores the recordings again, and exits 1 if any result differs from the stored one.
    """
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
            "This run was scored by an earlier release. These results differ because the scoring rules have "
            "changed since:",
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
        typer.Option(
            metavar="SECONDS",
            min=0,
            help="Draft only the problem at this time in the call, with the turns that led up to it.",
        ),
    ] = None,
    swap_channels: Annotated[
        bool,
        typer.Option(
            "--swap-channels",
            help="The audio file has the agent on the left channel, and the caller on the right.",
        ),
    ] = False,
) -> None:
    """Turn a recorded call into a scenario that you can edit and run."""
    from duplex_sim.replay.draft import draft
    from duplex_sim.scenario.load import load_scenario

    for note in draft(source, out, swap_channels, at):
        common.emit(printable(f"Left out {note}"))
    cases = (scenario := load_scenario(out)).cases
    clips = sum(step.play is not None for case in cases for step in case.steps)
    checks = sum(len(case.checks) for case in cases)
    common.emit(printable(f"Wrote {out} (cases: {len(cases)}, clips: {clips}, checks: {checks})."))
    if any(name.startswith("max_") for name in scenario.limits.model_fields_set):
        common.emit("This command fails until the agent no longer has that problem:")
    else:
        common.emit(
            "Its checks expect what the agent did in the recording. Edit them where that was wrong, and "
            "then run:"
        )
    common.emit(printable(f"  duplex-sim run {command_line(out)} --agent SPEC"))
