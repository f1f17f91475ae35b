"""One long conversation on the wall clock, while short ones come and go beside it in the same process.

python perf/soak.py [MINUTES]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import watched
from wall import errors_ms, lateness_ms, run_command, server

TURN_S = 6.5  # a little under, so that the call lasts at least as long as asked
AT_ONCE = 4
SHORT = 3  # turns
PARTS = 6


def main(folder, minutes):
    turns = round(minutes * 60 / TURN_S)
    with server() as url:
        command = run_command(folder, url, [turns] + [SHORT] * (turns // SHORT) * (AT_ONCE - 1), AT_ONCE)
        # One stall of the machine must not hide the alignment. The latest tick is printed instead.
        output, memory = watched(*command, "--max-lateness-ms", 1000)
    long, *short = json.loads(output)["cases"]
    errors, lateness = errors_ms(long), lateness_ms(long)
    during = [own for seconds, own, _ in memory if seconds < long["duration_s"]]

    print(f"{long['duration_s'] / 60:.1f} minutes, {long['status']}, {len(errors)} of {turns} replies timed")
    print("| sixth | latency error, median / most | lateness p99 / most | MB |\n|---|---|---|---|")
    parts = zip(*(np.array_split(values, PARTS) for values in (errors, lateness, during)), strict=True)
    for number, (error, late, megabytes) in enumerate(parts, start=1):
        print(
            f"| {number} | {np.median(error):+.0f} / {np.abs(error).max()} "
            f"| {np.percentile(late, 99):.1f} / {late.max():.0f} | {megabytes[-1]:.0f} |"
        )
    others = np.abs([error for case in short for error in errors_ms(case)])
    whole = sum(case["status"] == "ok" for case in short)
    print(f"beside it, {whole} of {len(short)} short cases were ok, with errors of at most {others.max()} ms")
    print(f"the peak, with scoring and the report, was {max(own for _, own, _ in memory):.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), float(sys.argv[1]) if sys.argv[1:] else 30)
