"""`duplex-sim run`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from duplex_sim.cli import common
from duplex_sim.errors import InputError
from duplex_sim.models import DEFAULT_RECOGNISER


def command(
    scenario: common.Scenario,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="The agent to test, as NAME[:key=value,...] or file.py:Class. `duplex-sim agents` lists "
            "the names. May be repeated. To try several values of an option, write key=300/500.  "
            "[default: reference]",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="The agent's name in the results. Give one for each --agent, in the same order.",
        ),
    ] = None,
    judge: common.Judge = None,
    caller: Annotated[
        str | None,
        typer.Option(
            metavar="SPEC",
            help="The language model that plays the caller in `converse` steps that have a goal. It is "
            "written like --judge.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to record into. If it holds a finished run, that run moves to earlier/ inside "
            "it.  [default: a new folder in runs/]",
        ),
    ] = None,
    resume: common.Resume = False,
    only: common.Only = None,
    repeat: Annotated[int, typer.Option(metavar="N", min=1, help="Run each case this many times.")] = 1,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="The seed that shuffles the cases. Give an earlier run's seed to repeat its order.  "
            "[default: random]",
        ),
    ] = None,
    control: Annotated[
        bool,
        typer.Option(
            help="Also run each case without the words that the agent should react to. That shows whether "
            "it would have done the same anyway."
        ),
    ] = True,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="Degrade what the agent hears, as in noise:snr_db=10. May be repeated. To try several "
            "values, write snr_db=20/10/0. The names are clip, muffle, reverb, echo, noise, bursts, "
            "telephone, loss and network.",
        ),
    ] = None,
    workers: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many processes record the cases.")
    ] = 1,
    concurrency: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Keep this many calls in progress at once, in real time. To try several loads, write "
            "1/5/20.",
        ),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="URL", help="Record on this Dask cluster.")] = None,
    clock: Annotated[
        Literal["wall", "lockstep"] | None,
        typer.Option(
            case_sensitive=False,
            help="wall runs in real time. lockstep stops the clock while the agent computes, so latencies "
            "leave that time out. The default is lockstep if the agent supports it, but a limit on a "
            "time selects wall for all but the simulated agents.",
        ),
    ] = None,
    profile: common.Profile = "strict",
    detector: Annotated[
        Literal["silero", "webrtc"],
        typer.Option(case_sensitive=False, help="The voice activity detector that helps to find speech."),
    ] = "silero",
    recogniser: common.Recogniser = DEFAULT_RECOGNISER,
    max_lateness_ms: Annotated[
        float,
        typer.Option(
            metavar="MS",
            min=0,
            help="On the wall clock, log a stall when this machine falls behind by more than this. A time "
            "that stalls may have distorted is left out.",
        ),
    ] = 10,
    agent_timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0.001,
            help="End the case with an error when one of the agent's methods takes longer than this.  "
            "[default: the agent's own]",
        ),
    ] = None,
    fail_under: common.FailUnder = None,
    limit: common.Limit = None,
    junit: common.Junit = None,
    as_json: common.Json = False,
) -> None:
    """Call an agent as a scenario says, and score the calls."""
    from duplex_sim import api
    from duplex_sim.recording.run import new_folder

    api.check_resume(resume, out)
    common.check_junit(junit)
    out = out or new_folder(scenario)
    with common.resumable(out, "--resume"), common.working() as progress:
        results = api.run(
            scenario,
            _named(agent or ["reference"], name),
            judge=judge,
            caller=caller,
            out=out,
            resume=resume,
            only=only or (),
            repeat=repeat,
            seed=seed,
            control=control,
            condition=condition or (),
            workers=workers,
            concurrency=concurrency,
            scheduler=scheduler,
            clock=clock,
            profile=profile,
            detector=detector,
            recogniser=recogniser,
            max_lateness_ms=max_lateness_ms,
            agent_timeout_s=agent_timeout,
            fail_under=fail_under,
            limit=limit or (),
            progress=progress,
        )
    common.finish(results, as_json, junit)


def _named(agents: list[str], names: list[str] | None) -> list[str] | dict[str, str]:
    if names and not len(agents) == len(names) == len(set(names)):
        raise InputError(f"Give a different --name for each --agent: {len(agents)} in all.")
    return dict(zip(names, agents, strict=True)) if names else agents
