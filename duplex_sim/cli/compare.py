"""`duplex-sim compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.errors import InputError

if TYPE_CHECKING:
    from duplex_sim.figures.results import Results


def command(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN", help="Runs, or folders of calls or their reviews. The first is the baseline."
        ),
    ],
    profile: common.Profile = "strict",
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 1 when IAS or task success fell, or latency rose, beyond chance.",
        ),
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Compare each later run with the first, case by case; or folders of calls, unpaired."""
    from duplex_sim import api
    from duplex_sim.figures.comparison import compare
    from duplex_sim.report.comparison import show

    if len(runs) < 2:
        raise InputError("Give two or more runs: the baseline, and then what to compare with it.")
    if files := [run for run in runs if run.is_file()]:
        raise InputError(f"{files[0]}: this is a file. Give the folder of a run.")
    with common.working() as progress:
        sides = []
        for run in runs:
            with api.scored([run], api.make_scorer(profile), progress=progress) as results:
                sides.append((str(run), results))
    if any(results.review for _, results in sides):
        return _compare_calls(sides, fail_on_regression, as_json)
    found = compare(sides)
    if as_json:
        common.emit(found.model_dump_json(indent=1, ensure_ascii=True))
    else:
        show(found, common.console())
    failed = fail_on_regression and found.regression
    if failed:
        what = (
            "task success fell"
            if any(each.task_success_fell for each in found.comparisons)
            else "latency rose"
        )
        what = "IAS fell" if any(each.ias_fell for each in found.comparisons) else what
        common.note(f"Gate failed: {what} by more than chance explains.")
    _exit(found.complete, failed)


def _compare_calls(sides: list[tuple[str, "Results"]], fail_on_regression: bool, as_json: bool) -> None:
    from duplex_sim.figures.call_comparison import compare_calls
    from duplex_sim.report.call_tables import comparison_grid
    from duplex_sim.report.terminal import show_grid, show_notes

    found = compare_calls(sides)
    if as_json:
        common.emit(found.model_dump_json(indent=1, ensure_ascii=True))
    else:
        for comparison in found.comparisons:
            show_grid(comparison_grid(comparison), common.console())
        show_notes(found.notes, common.console())
    if failed := fail_on_regression and found.regression:
        worse = dict.fromkeys(name for each in found.comparisons for name in each.regressions)
        common.note(f"Gate failed: {', '.join(worse)} got worse by more than chance explains.")
    _exit(found.complete, failed)


def _exit(complete: bool, failed: bool) -> None:
    if not complete:
        common.note("Not everything was measured, so this comparison is incomplete.")
        raise typer.Exit(common.NOT_MEASURED)
    if failed:
        raise typer.Exit(common.GATE_FAILED)
