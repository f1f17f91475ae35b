"""`duplex-sim calibrate`"""

from typing import TYPE_CHECKING

import typer

from duplex_sim.cli import common

if TYPE_CHECKING:
    from duplex_sim.calibration.trials import Calibration

_MEASURES = {"response_latency": "response latency", "fcl": "FCL", "time_to_yield": "time to yield"}
_NUMBERS = ("Trials", "Bias", "p95", "Max", "Target")
_KEY = (
    "Each error is the measured time minus the true one, in ms. Bias is the mean error, and p95 and Max are "
    "of its size. FCL is first-chunk latency. The results of `run` include these errors."
)


def command(as_json: common.Json = False) -> None:
    """Measure duplex-sim's own timing error on this machine.

    This calls a test agent with known delays over each kind of connection, and takes about five minutes.
    It exits 1 when an error is over its target, and 3 when a connection could not be measured.
    """
    from duplex_sim.calibration.trials import calibrate

    with common.working() as progress:
        calibration = calibrate(progress)
    if as_json:
        common.emit(calibration.model_dump_json(indent=1, ensure_ascii=True))
    else:
        _show(calibration)
    if any(
        each.meets_target is False for result in calibration.transports for each in result.measures.values()
    ):
        raise typer.Exit(common.GATE_FAILED)
    if any(result.problems for result in calibration.transports):
        raise typer.Exit(common.NOT_MEASURED)


def _show(calibration: "Calibration") -> None:
    from duplex_sim.report.terminal import plain, table

    rows = table("Transport", "Clock", "Measure", *_NUMBERS, "Met", numbers=_NUMBERS)
    notes = []
    for result in calibration.transports:
        labels: tuple[str, str] = (result.transport, result.clock)
        for measure, each in result.measures.items():
            figures = (each.bias_ms, each.p95_ms, each.max_ms)
            rows.add_row(
                *labels,
                _MEASURES[measure],
                f"{each.count}/{each.planned}",
                *("-" if figure is None else f"{figure:z.1f}" for figure in figures),
                str(result.target_ms),
                {True: "yes", False: "no", None: "-"}[each.meets_target],
            )
            labels = ("", "")
        reasons = [f"skipped. {result.skipped}"] if result.skipped else result.problems
        notes += [f"{result.transport}, {result.clock}: {reason}" for reason in reasons]
    console = common.console()
    console.print(plain(f"duplex-sim {calibration.version} on {calibration.machine}"), end="\n\n")
    console.print(rows)
    console.print(f"\n{_KEY}")
    for note in notes:
        console.print(plain(note))
