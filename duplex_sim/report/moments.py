"""Moments, answered turns and backchannels, in the words that every report uses."""

from collections.abc import Iterator
from typing import get_args

from duplex_sim.figures.results import Results, Summary
from duplex_sim.report.tables import Grid, label, number
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.results import MomentResult

BACKCHANNELS = "Backchannels a minute of the user's speech"


def described(moment: MomentResult) -> str:
    return f"{moment.kind} from {moment.start_s:.2f} s, for {moment.end_s - moment.start_s:.1f} s"


def answered(summary: Summary) -> str:
    share = summary.answered
    return "unknown" if share.value is None else f"{share.value:.1f} % ({share.hits} of {share.count})"


def counts(summary: Summary) -> str:
    if None in summary.moments.values():
        return "unknown"
    return ", ".join(f"{count} {kind}" for kind, count in summary.moments.items() if count) or "none"


def backchannels(summary: Summary) -> str:
    rate = summary.backchannels_per_minute.get("all")
    return "unknown" if rate is None else f"{rate:.1f} a minute of the user's speech"


def grids(results: Results) -> Iterator[Grid]:
    """The agents side by side."""
    summaries = [summary for summary in results.summary if summary.agent is not None]
    names = [label(summary, results) for summary in summaries]
    rows = [["Turns answered", *map(answered, summaries)]]
    for kind in get_args(MomentKind):
        rows.append([kind, *("-" if (n := each.moments.get(kind)) is None else str(n) for each in summaries)])
    yield Grid("Moments", ["", *names], rows)
    roles = dict.fromkeys(role for each in summaries for role in each.backchannels_per_minute)
    rows = [[role, *(number(each.backchannels_per_minute.get(role)) for each in summaries)] for role in roles]
    yield Grid(BACKCHANNELS, ["Role", *names], rows)
