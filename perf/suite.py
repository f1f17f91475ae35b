"""A shipped suite against `reference` with two workers, from cached speech to results and the report.

python perf/suite.py [REPEAT [SUITE]]    the default is one repeat of dsb-ifeval
"""

import json
import sys
import tempfile
from collections import defaultdict

import numpy as np
from timing import CORES, program, watched

from duplex_sim.engine.script import render
from duplex_sim.scenario.load import load_scenario

PARTS = 5


def main(repeat="1", name="dsb-ifeval"):
    suite = load_scenario(name)
    for case in suite.cases:  # fills the cache, which is not part of the figure
        render(case, suite.folders[case.id])

    with tempfile.TemporaryDirectory() as out:
        options = ["--workers", 2, "--repeat", repeat, "--out", out, "--json"]
        output, memory = watched(program("duplex-sim"), "run", name, *options, cores=CORES[:2])

    results, seconds = json.loads(output), memory[-1][0]
    audio_s = sum(case["duration_s"] for case in results["cases"])
    print(f"{len(results['cases'])} cases, {results['summary'][0]['cases']}, in {seconds:.0f} s")
    print(f"in real time they take {audio_s / 3600:.1f} h, which is {audio_s / seconds:.0f} times as long")
    print(f"IAS: {results['summary'][0]['ias']}")
    print(f"contrast: {results['summary'][0]['pairs']}")

    outcomes = defaultdict(set)
    for case in results["cases"]:
        outcomes[case["id"]].add(json.dumps([case["events"], case["checks"]]))
    print(f"{sum(len(each) > 1 for each in outcomes.values())} cases differ between repeats")

    recording = np.array_split([sample for sample in memory if sample[2]], PARTS)
    for name, column in (("the run", 1), ("a worker", 2)):
        print(f"MB of {name}, in each fifth of recording:", *(f"{p[:, column].max():.0f}" for p in recording))
    print(f"the run's peak, with scoring and the report: {max(own for _, own, _ in memory):.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
