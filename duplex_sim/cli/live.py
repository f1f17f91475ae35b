"""`duplex-sim live`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.errors import AgentError, InputError

_DEFAULT_S, _LONGEST_S = 3600, 4 * 3600


def command(
    agent: Annotated[
        str,
        typer.Option(metavar="SPEC", help="The agent to talk to, as NAME[:key=value,...] or file.py:Class."),
    ] = "reference",
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="The agent's system prompt.")] = None,
    scenario: Annotated[
        str | None,
        typer.Option("--scenario", metavar="SCENARIO", help="Take the prompt from a role in this scenario."),
    ] = None,
    role: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of the scenario's roles the agent plays.")
    ] = None,
    level: Annotated[
        str | None,
        typer.Option(
            metavar="L",
            help="The role's prompt level, from L0 to L4b. The default is L2, which is the persona without "
            "explicit rules.",
        ),
    ] = None,
    microphone: Annotated[
        str | None, typer.Option("--input", metavar="DEVICE", help="The microphone, by number or name.")
    ] = None,
    speaker: Annotated[
        str | None, typer.Option("--output", metavar="DEVICE", help="The speaker, by number or name.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to record into. Give the same folder again to add a conversation to it.",
        ),
    ] = None,
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", help="End the conversation after this long.")
    ] = _DEFAULT_S,
    list_devices: Annotated[bool, typer.Option("--list-devices", help="List the audio devices.")] = False,
) -> None:
    """Talk to an agent through your microphone, and score the call."""
    if list_devices:
        return _list_devices()
    if prompt is not None and scenario:
        raise InputError("Give --prompt or --scenario, not both.")
    if (role or level) and not scenario:
        raise InputError("--role and --level need the --scenario that holds the role.")
    if not 1 <= duration <= _LONGEST_S:
        raise InputError(f"--duration must be from 1 to {_LONGEST_S} seconds.")

    import asyncio

    from duplex_sim.agents.registry import resolve
    from duplex_sim.api import finish, make_scorer
    from duplex_sim.live import session
    from duplex_sim.live.microphone import PortAudioDevice
    from duplex_sim.recording.run import Plan, Run, new_folder
    from duplex_sim.scenario.cases import Case
    from duplex_sim.scenario.load import load_scenario
    from duplex_sim.timebase import from_s

    console = common.console()
    case, defined = Case.unscripted(session.RUN_NAME, prompt or ""), {}
    if scenario:
        loaded = load_scenario(scenario)
        case, defined = session.in_role(scenario, loaded, role, level), loaded.agents
    resolved = resolve(agent, defined)
    out = out or new_folder(session.RUN_NAME)
    try:
        with (
            contextlib.closing(PortAudioDevice(microphone, speaker)) as device,
            Run.join(out, Plan(scenario=session.RUN_NAME)) as run,
        ):
            manifest = asyncio.run(session.talk(resolved, case, device, from_s(duration), run, console))
            with common.working() as progress:
                results = finish(run, make_scorer(), progress)
    except AgentError as error:
        common.complain(f"{error} Nothing was recorded.")
        raise typer.Exit(common.NOT_MEASURED) from None
    except KeyboardInterrupt:
        common.note("Stopped. Whatever was recorded is kept.")
        raise typer.Exit(common.INTERRUPTED) from None
    common.print_results(results, as_json=False)
    if failure := manifest.reason or (manifest.clock.device and manifest.clock.device.failure):
        common.complain(f"{failure} What was recorded until then is kept in {out}")
        raise typer.Exit(common.NOT_MEASURED)


def _list_devices() -> None:
    from duplex_sim.live.microphone import list_devices
    from duplex_sim.report.terminal import plain, table

    rows = table(
        "Number", "Name", "System", "Inputs", "Outputs", "Default", numbers=("Number", "Inputs", "Outputs")
    )
    for device in list_devices():
        cells = (device.number, device.name, device.system, *device.channels.values())
        rows.add_row(*(plain(str(cell)) for cell in cells), ", ".join(device.default_for))
    common.console().print(rows)
