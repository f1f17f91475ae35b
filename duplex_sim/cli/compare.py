"""`duplex-sim compare`"""

from pathlib import Path
from typing import Annotated

import typer

from duplex_sim.cli import common
from duplex_sim.errors import InputError


def command(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN", help="Two or more runs, reviews or folders of calls. The first is the baseline."
        ),
    ],
    profile: common.Profile = "strict",
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 1 when any figure got worse by more than chance explains, "
            "and 3 when there are too few cases to tell.",
        ),
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the comparison to a .csv, .md or .tex file, or in all three formats to a folder.",
        ),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Compare runs or folders of calls with a baseline."""
    from duplex_sim import api
    from duplex_sim.figures.comparison import compare
    from duplex_sim.report import tables
    from duplex_sim.report.export import comparison_files, targets
    from duplex_sim.report.terminal import show_document
    from duplex_sim.storage import check_output, write_output

    if len(runs) < 2:
        raise InputError("Give two or more runs: the baseline, and then what to compare with it.")
    if files := [run for run in runs if run.is_file()]:
        raise InputError(f"{files[0]}: this is a file. Give the folder of a run.")
    check_output(*targets(export, "comparison") if export else ())
    with common.working() as progress:
        sides = []
        for run in runs:
            with api.scored([run], api.make_scorer(profile), progress=progress) as results:
                sides.append((str(run), results))
    found = compare(sides)
    for file, content in (comparison_files(found, export) if export else {}).items():
        write_output(file, content)
        common.note(f"Wrote {file}")
    if as_json:
        common.emit(found.model_dump_json(indent=1, ensure_ascii=True))
    else:
        show_document(tables.comparison_tables(found), common.console())
    if fail_on_regression:
        for conclusion in (line for each in found.comparisons for line in tables.conclusions(each)):
            common.note(conclusion)  # a CI log is read from its end
    if not found.complete:
        common.note("Not everything was measured on both sides, so this comparison is incomplete.")
        raise typer.Exit(common.NOT_MEASURED)
    if fail_on_regression and (found.regression or found.undecided):
        raise typer.Exit(common.GATE_FAILED if found.regression else common.NOT_MEASURED)
    assumed = [name for name, results in sides if any(case.roles_assumed for case in results.cases)]
    if fail_on_regression and assumed:
        common.note(
            f"{assumed[0]}: it is not known which speaker is the agent, so a regression cannot be ruled "
            "out. Compare reviews that were scored with --agent-channel or --first-speaker, or give those "
            "in calls.csv."
        )
        raise typer.Exit(common.NOT_MEASURED)
