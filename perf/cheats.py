"""Checks the contrast score itself, with the oracle and with agents that never read their prompt.

python perf/cheats.py [SUITE [GLOB...]]    the default is all of `contrast`

It exits 1 when the oracle scores under 100, or when another agent's interval lies wholly above 0. The second
happens by chance once in 40 times at most.
"""

import functools
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duplex_sim
from duplex_sim.agents.registry import BUILT_IN
from duplex_sim.engine.workers.pool import cores

# As built-in agents they need no thread of their own, which would treble the time.
CHEATS = Path(__file__).parents[1] / "tests/checks/cheats.py"
BUILT_IN.update(timer=f"{CHEATS}:Timer", switcher=f"{CHEATS}:Switcher")

AGENTS = {
    "is told the answers": "oracle",
    "does the opposite when it hears the same audio again": "switcher:by=memory",
    "is eager and patient by turns": "switcher:by=count",
    "is eager or patient by a coin": "switcher:by=coin",
    "waits 5 s and never yields": "timer:endpoint_ms=5000,yield_ms=60000,reply_ms=4000",
    "hums, answers, and plays dictations back": "timer:endpoint_ms=1800,backchannel_ms=400,echo=true",
}


def summary_of(suite, only, spec):
    """An agent plays all of its cases in one process, so that it can remember them."""
    with tempfile.TemporaryDirectory() as out:
        return duplex_sim.run(suite, spec, only=only, out=out).summary[0]


def main(suite="contrast", *only):
    print("| An agent that | Contrast | 95 % interval | Pairs | IAS | Seed |\n|---|--:|---|--:|--:|--:|")
    is_broken = False
    with ProcessPoolExecutor(cores()) as pool:
        summaries = pool.map(functools.partial(summary_of, suite, only), AGENTS.values())
        for (name, spec), summary in zip(AGENTS.items(), summaries, strict=True):
            score = summary.figures["contrast"]
            cells = [name, score.value, f"{score.low} to {score.high}", score.count, summary.ias["all"]]
            print("|", " | ".join(map(str, [*cells, *summary.seeds])), "|", flush=True)
            is_broken |= score.value < 100 if spec == "oracle" else score.low > 0
    sys.exit(is_broken)


if __name__ == "__main__":
    main(*sys.argv[1:])
