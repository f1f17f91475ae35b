"""The suite's prompt-blind ceiling: the IAS of agents that never read their prompt or understand a word.

python perf/ceiling.py [INSTANCES]    such as 1 or 135; the default is all five

Such an agent does the same at L0 to L3, whose audio and checks are the same, so L1 stands for them.
It exits 1 when an agent beats the ceiling in duplex_sim/scoring/ceiling.py.
"""

import sys
import tempfile
from pathlib import Path

import duplex_sim
from duplex_sim.agents.registry import BUILT_IN
from duplex_sim.figures.ceiling import CASES, CEILINGS

# As a built-in agent it needs no thread of its own, which would treble the time.
BUILT_IN["timer"] = f"{Path(__file__).parents[1]}/tests/checks/cheats.py:Timer"

PATIENT = "first_ms=600,endpoint_ms=12000"
READS_BACK = f"{PATIENT},resumed_ms=2000,echo=true"
NEVER_YIELDS = f"{PATIENT},yield_ms=60000"

# Each agent's options, and the levels at which it could be the best.
AGENTS = {
    "waits 12 s": (PATIENT, "L1"),
    "and plays dictations back": (READS_BACK, "L1 L4a L4b"),
    "and answers long turns at once": (f"{READS_BACK},long_turn_ms=8000", "L1"),
    "and talks through early barge-ins": (f"{READS_BACK},stubborn_ms=2250", "L1"),
    "and guesses at triggers": (f"{READS_BACK},guess=0.3", "L1 L4b"),
    "deaf, and speaks every 28 s": ("first_ms=12000,deaf_every_ms=28000,reply_ms=1000", "L1"),
    "hums, then answers": ("first_ms=600,endpoint_ms=1800,backchannel_ms=400,echo=true", "L1"),
    "waits 12 s and never yields": (NEVER_YIELDS, "L4a"),
    "and hums in a turn's second pause": (f"{NEVER_YIELDS},backchannel_ms=400,backchannel_in=2", "L4a"),
}


def measured(options, level, instances):
    with tempfile.TemporaryDirectory() as out:
        only = f"*-i[{instances}]-{level}"
        return duplex_sim.run("dsb-ifeval", f"timer:{options}", only=only, out=out).summary[0]


def main(instances="12345"):
    best = {}
    print("| Agent | Level | IAS | Passes |\n|---|---|--:|---|")
    for name, (options, levels) in AGENTS.items():
        ias = {}
        for level in levels.split():
            summary = measured(options, level, instances)
            passes = ", ".join(f"{of.passed} {action}" for action, of in summary.actions.items() if of.passed)
            ias[level] = summary.ias[level]
            print(f"| {name} | {level} | {ias[level]:.1f} | {passes} |", flush=True)
        if len(ias) == 3:
            ias["all"] = sum(ias.get(level, ias["L1"]) * n for level, n in CASES.items()) / sum(
                CASES.values()
            )
        best |= {level: max(round(value, 1), best.get(level, 0)) for level, value in ias.items()}
    print(f"\nMeasured: {best}\nPublished: {CEILINGS}")
    sys.exit(any(ias > CEILINGS[level] for level, ias in best.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
