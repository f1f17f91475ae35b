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
            metavar="PATH", help="Runs, audio files of calls, folders of those, or a CSV of them."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep a review of the calls here: a page, CSVs and each result."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Processes that score. For calls, the default is one for each core."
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
            help="The voice activity detector. The default is a run's own, or else silero.",
        ),
    ] = None,
    recogniser: common.Recogniser = DEFAULT_RECOGNISER,
    rules: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Check every call against these says, never_says and criterion rules."
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The calls' language, such as es. The default is to detect it."),
    ] = None,
    agent_channel: Annotated[
        Literal["left", "right"] | None,
        typer.Option(case_sensitive=False, help="The agent's side in the calls. The default is to infer it."),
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
        bool, typer.Option("--sweep", help="Also score at 180 settings of the thresholds.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Write the tables to a .csv, .md or .tex file, or all to a folder."
        ),
    ] = None,
    fail_under: common.FailUnder = None,
    limit: common.Limit = None,
    moment: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SECONDS", help="A moment's threshold, such as slow_reply_s=1.5."),
    ] = None,
    junit: common.Junit = None,
    as_json: common.Json = False,
) -> None:
    """Score a run again, or recorded calls. Needs no agent."""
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
        out, workers, scheduler, side, recogniser, transcribe, api.rules_in(rules), language, first_speaker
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
