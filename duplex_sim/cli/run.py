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
            help="NAME[:key=value,...] or file.py:Class; repeat it for more. key=300/500 sweeps an option. "
            "`duplex-sim agents` lists the names.  [default: reference]",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="What results call an agent; give one for each --agent, in order."),
    ] = None,
    judge: common.Judge = None,
    caller: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="The model that plays a caller with a goal, named as a judge is."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where to record. A finished run there is set aside.  [default: a new folder in runs/]",
        ),
    ] = None,
    resume: common.Resume = False,
    only: common.Only = None,
    repeat: Annotated[int, typer.Option(metavar="N", min=1, help="Run each case this many times.")] = 1,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Repeat an earlier run's order of cases.  [default: a fresh one]"
        ),
    ] = None,
    control: Annotated[
        bool,
        typer.Option(help="Run a case without its barge-in or trigger too, to expose a lucky pass."),
    ] = True,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="A line condition, such as noise:snr_db=10; repeat it for more. snr_db=20/10/0 sweeps it. "
            "The names are clip, muffle, reverb, echo, noise, bursts, telephone, loss and network.",
        ),
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", min=1, help="Local worker processes.")] = 1,
    concurrency: Annotated[
        str | None,
        typer.Option(metavar="N", help="Hold this many calls at once, in real time. 1/5/20 sweeps the load."),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="URL", help="Record on this Dask cluster.")] = None,
    clock: Annotated[
        Literal["wall", "lockstep"] | None,
        typer.Option(
            case_sensitive=False,
            help="wall is real time; lockstep waits for the agent. A limit on a time implies wall.",
        ),
    ] = None,
    profile: common.Profile = "strict",
    detector: Annotated[
        Literal["silero", "webrtc"], typer.Option(case_sensitive=False, help="The voice activity detector.")
    ] = "silero",
    recogniser: common.Recogniser = DEFAULT_RECOGNISER,
    max_lateness_ms: Annotated[
        float,
        typer.Option(metavar="MS", min=0, help="Withhold any figure that spans a longer stall of ours."),
    ] = 10,
    agent_timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0.001,
            help="A call to the agent that takes longer has hung.  [default: the agent's own]",
        ),
    ] = None,
    fail_under: common.FailUnder = None,
    limit: common.Limit = None,
    junit: common.Junit = None,
    as_json: common.Json = False,
) -> None:
    """Play a scenario to agents, record it, and score it."""
    from duplex_sim import api
    from duplex_sim.recording.run import new_folder

    api.check_resume(resume, out)
    common.check_junit(junit)
    out = out or new_folder(scenario)
    with common.resumable(out), common.working() as progress:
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
