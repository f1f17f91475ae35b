"""The whole DSB-IFEval suite against `reference`, from cached audio to scored results and the report.

python perf/suite.py [WORKERS]      (Linux or macOS)
"""

import json
import resource
import subprocess
import sys
import tempfile
import time

from duplex_sim.engine.script import render
from duplex_sim.scenario.load import load_scenario


def main(workers="2"):
    suite = load_scenario("dsb-ifeval")
    for case in suite.cases:  # fills the cache, which is not part of the figure
        render(case, suite.folders[case.id])

    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "duplex_sim",
            "run",
            "dsb-ifeval",
            "--workers",
            workers,
            "--out",
            out,
        ]
        began = time.perf_counter()
        done = subprocess.run([*command, "--json"], capture_output=True, check=True)
        seconds = time.perf_counter() - began

    results = json.loads(done.stdout)
    audio_s = sum(case["duration_s"] for case in results["cases"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # bytes on macOS, kB on Linux
    print(f"{len(results['cases'])} cases in {seconds:.0f} s with {workers} workers")
    print(f"in real time they take {audio_s / 3600:.1f} h, which is {audio_s / seconds:.0f} times as long")
    print(f"the largest process peaked at {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")
    print(f"IAS: {results['summary'][0]['ias']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
