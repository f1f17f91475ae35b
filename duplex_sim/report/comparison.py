"""Comparisons of runs in a terminal."""

from collections.abc import Sequence

from rich.console import Console

from duplex_sim.figures.comparison import IAS_MARGIN, Change, Comparison, Comparisons
from duplex_sim.report.tables import Grid, interval, number
from duplex_sim.report.terminal import plain, show_grid, show_notes, show_title

_MOST_ROWS = 20  # of each list of cases
_FINDINGS = {"better": "better", "worse": "worse", "same": "same", "too_few": "too few runs"}


def show(comparisons: Comparisons, console: Console) -> None:
    for comparison in comparisons.comparisons:
        old, new = comparison.baseline, comparison.candidate
        show_title(f"{new.agent} ({new.run}) against {old.agent} ({old.run})", console)
        if has_tasks := bool(comparison.task_success.difference.count):
            console.print(plain(conclusion(comparison.task_success, "task success")))
        if comparison.ias["all"].difference.count or not has_tasks:
            console.print(plain(conclusion(comparison.ias["all"])))
        if comparison.latency_rose:
            before, after = comparison.response_latency_ms.baseline, comparison.response_latency_ms.candidate
            console.print(f"A regression: mean response latency rose from {before:.0f} to {after:.0f} ms.")
        show_grid(_changes(comparison, comparisons.profile), console)
        flips = [
            [flip.case, flip.action, *(f"{k}/{n}" for k, n in (flip.baseline, flip.candidate)), flip.reason]
            for flip in sorted(comparison.flipped, key=lambda flip: not flip.worse)
        ]
        worse = sum(flip.worse for flip in comparison.flipped)
        title = f"Flipped: {worse} worse, {len(flips) - worse} better"
        _show_cases(title, ["Case", "Check", "Before", "After", "Reason"], flips, console)
        left_out = [
            [left.case, left.side, left.status, " ".join((left.reason or "").split())]
            for left in sorted(comparison.left_out, key=lambda left: left.status == "missing")
        ]
        _show_cases(f"Left out: {len(left_out)}", ["Case", "Side", "Status", "Reason"], left_out, console)
        show_notes(comparison.notes, console)
    show_notes(comparisons.notes, console)


def conclusion(figure: Change, name: str = "IAS") -> str:
    change = figure.difference
    if change.value is None:
        return "IAS cannot be compared: no check was scored in both runs."
    conversations = f"{change.conversations} conversation{'s' * (change.conversations != 1)}"
    moved = f"{number(change.value, True)} points (95 % interval {interval(change, True)}; {conversations})"
    return {
        "better": f"An improvement: {name} moved {moved}.",
        "worse": f"A regression: {name} moved {moved}.",
        "same": f"The same, to within {IAS_MARGIN} points: {name} moved {moved}.",
        "too_few": f"There are too few runs to tell: {name} moved {moved}. More would narrow it.",
    }[figure.finding]


def _changes(comparison: Comparison, profile: str) -> Grid:
    changes = {f"IAS {level}": change for level, change in comparison.ias.items()}
    changes |= {str(action): change for action, change in comparison.actions.items()}
    if comparison.task_success.difference.count:
        changes["Task success"] = comparison.task_success
    changes["Latency (ms)"] = comparison.response_latency_ms
    rows = [
        [
            name,
            number(change.baseline),
            number(change.candidate),
            number(change.difference.value, True),
            interval(change.difference, True),
            str(change.difference.count),
            _FINDINGS[change.finding],
        ]
        for name, change in changes.items()
    ]
    headers = ["", "Before", "After", "Change", "95 % interval", "Count", "Finding"]
    return Grid(f"Paired differences, {profile} profile", headers, rows)


def _show_cases(title: str, headers: list[str], rows: Sequence[list[str]], console: Console) -> None:
    if rows:
        show_grid(Grid(title, headers, list(rows[:_MOST_ROWS])), console)
    if len(rows) > _MOST_ROWS:
        console.print(f"{len(rows) - _MOST_ROWS} more are not listed here; --json gives them all.")
