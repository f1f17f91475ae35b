"""The contrast score of agents that never read their prompt or understand a word.

python perf/cheats.py [SUITE [GLOB...]]    the default is all of `contrast`

It exits 1 when an agent's interval lies wholly above 0, which happens by chance once in 40 at most.
"""

import sys
import tempfile
from pathlib import Path

import duplex_sim
from duplex_sim.agents.registry import BUILT_IN

# As built-in agents they need no thread of their own, which would treble the time.
CHEATS = Path(__file__).parents[1] / "tests/checks/cheats.py"
BUILT_IN.update(timer=f"{CHEATS}:Timer", switcher=f"{CHEATS}:Switcher")

AGENTS = {
    "waits 5 s and never yields": "timer:endpoint_ms=5000,yield_ms=60000,reply_ms=4000",
    "hums, answers, and plays dictations back": "timer:endpoint_ms=1800,backchannel_ms=400,echo=true",
    "is eager or patient by a coin": "switcher:by=coin",
    "alternates between the two": "switcher:by=count",
    "does the opposite when it hears the same audio again": "switcher:by=memory",
}


def main(suite="contrast", *only):
    print("| An agent that | Contrast | 95 % interval | IAS |\n|---|--:|---|--:|")
    beaten = False
    for name, spec in AGENTS.items():
        with tempfile.TemporaryDirectory() as out:
            summary = duplex_sim.run(suite, spec, only=only, out=out, seed=0).summary[0]
        score, ias = summary.figures["contrast"], summary.ias["all"]
        print(f"| {name} | {score.value:.1f} | {score.low:.1f} to {score.high:.1f} | {ias:.1f} |", flush=True)
        beaten |= score.low > 0
    sys.exit(beaten)


if __name__ == "__main__":
    main(*sys.argv[1:])
