"""A sweep of the load, against a server that answers in 600 ms up to ten calls and in 2,200 ms above that.

python perf/load_sweep.py
"""

import json
import tempfile
from pathlib import Path

from timing import CORES, timed
from wall import run_command, server

CAPACITY = 10
FIGURES = ("load", "response_latency_p50_ms", "response_latency_p95_ms")

with server(CAPACITY) as url, tempfile.TemporaryDirectory() as folder:
    command = run_command(Path(folder), url, [1], "1/5/20/50")
    results = json.loads(timed(*command, cores=CORES, exit_codes=(0, 3)).output)
    (curve,) = results["curves"]
    print(
        "| concurrency | calls at once | latency p50 | p95 | slow replies | unmeasured |\n" + "|---" * 6 + "|"
    )
    for point in curve["points"]:
        figures = point["figures"]
        values = [figures[name]["value"] for name in FIGURES]
        cells = [int(point["value"]), *values, figures["slow_reply"]["hits"], point["unmeasured"]]
        print(f"| {' | '.join(map(str, cells))} |")
    print(next((f"Unmeasured: {case['reason']}" for case in results["cases"] if case["reason"]), ""))
