"""`duplex-sim score`"""

import contextlib
from pathlib import Path
from typing import Annotated, Literal

import typer

from duplex_sim.cli import common
from duplex_sim.models import DEFAULT_RECOGNISER


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            help="A run or a review, audio files of calls, a folder of calls, or a CSV that lists them.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write a review of the calls to this folder: a web page, CSV files and a copy of the audio.",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="How many processes score at once. For calls, the default is one for each core, up to 8.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="URL", help="Score the calls on this Dask cluster.")
    ] = None,
    transcribe: Annotated[
        bool, typer.Option("--transcribe", help="Also recognise both speakers' words in each call.")
    ] = False,
    profile: common.Profile = "strict",
    judge: common.Judge = None,
    detector: Annotated[
        Literal["silero", "webrtc"] | None,
        typer.Option(
            case_sensitive=False,
            help="The voice activity detector. The default is the one that the run was recorded with, or "
            "else silero.",
        ),
    ] = None,
    recogniser: common.Recogniser = DEFAULT_RECOGNISER,
    rules: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A YAML file of rules about what must or must not be said. Every call is checked "
            "against them.",
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The calls' language, such as es. The default is to detect it."),
    ] = None,
    agent_channel: Annotated[
        Literal["left", "right"] | None,
        typer.Option(
            case_sensitive=False,
            help="The channel that holds the agent in two-channel calls. The default is to infer it.",
        ),
    ] = None,
    first_speaker: Annotated[
        Literal["agent", "user"] | None,
        typer.Option(
            case_sensitive=False,
            help="Who speaks first in mono calls, after any announcement. The default is to infer it.",
        ),
    ] = None,
    swap_channels: Annotated[
        bool,
        typer.Option("--swap-channels", help="The same as --agent-channel left."),
    ] = False,
    sweep: Annotated[
        bool,
        typer.Option(
            "--sweep",
            help="Also score a run at 180 combinations of the checks' deadlines, to show how much the "
            "scores depend on them.",
        ),
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the tables to a .csv, .md or .tex file, or in all three formats to a folder.",
        ),
    ] = None,
    fail_under: common.FailUnder = None,
    limit: common.Limit = None,
    moment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SECONDS",
            help="Change how long a problem must last to be reported, as in slow_reply_s=1.5. May be "
            "repeated.",
        ),
    ] = None,
    junit: common.Junit = None,
    as_json: common.Json = False,
) -> None:
    """Measure recorded calls, or score a stored run again."""
    from duplex_sim import api
    from duplex_sim.figures.gates import gates_of
    from duplex_sim.report import export as exports
    from duplex_sim.scoring.sources import find_sources
    from duplex_sim.storage import check_output, write_output

    common.check_junit(junit)
    scorer = api.make_scorer(profile, detector, recogniser, judge, sweep, moment or ())
    gates = gates_of(limit or (), fail_under)
    side = api.stated_channel(agent_channel, swap_channels)
    options = api.ScoreOptions(
        out, workers, scheduler, side, transcribe, api.rules_in(rules), language, first_speaker
    )
    tables = exports.targets(export) if export else []
    sources = find_sources(paths, out=out)
    check_output(*tables, *exports.call_targets(export) if export and not sources.paths else ())
    with contextlib.ExitStack() as held:
        with common.resumable(out) if out else contextlib.nullcontext(), common.working() as progress:
            results = held.enter_context(api.scored(paths, scorer, gates, options, progress, sources))
        if export:
            for file, content in (files := exports.export_files(results, export)).items():
                write_output(file, content)
            common.note(f"Wrote {', '.join(map(str, files))}")
        common.finish(results, as_json, junit)
