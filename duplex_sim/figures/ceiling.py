"""The prompt-blind ceiling of the shipped suite: the best IAS found for an agent that ignores its prompt.

Each is the higher of the whole suite's and its first instance's.
Measure both again with perf/ceiling.py when the suite or a strict rule changes.
"""

import re
from collections import Counter
from collections.abc import Sequence

from duplex_sim.checks.evidence import Profile
from duplex_sim.scoring.results import CaseResult

CEILINGS = {"L0": 52.1, "L1": 52.1, "L2": 52.1, "L3": 52.1, "L4a": 70.8, "L4b": 66.7, "all": 49.5}
CASES = {"L0": 48, "L1": 240, "L2": 240, "L3": 240, "L4a": 240, "L4b": 30}

_CELLS = dict.fromkeys(CASES, 48) | {"L4b": 6}  # a cell is a role with a probe
_SUITE_ID = re.compile(r"DSB-(R[1-8]-(?:C[1-4]|A|B))-i[1-5]-L\w+")


def ceilings(cases: Sequence[CaseResult], profile: Profile) -> dict[str, float]:
    """For each level whose cells were all run equally often, and for the whole suite. A part has none."""
    found, shares = {}, set()
    for level, size in CASES.items() if profile == "strict" else ():
        scored = (case for case in cases if case.level == level and (case.checks or case.forfeited))
        cells = Counter(match[1] if (match := _SUITE_ID.fullmatch(case.id)) else None for case in scored)
        if None not in cells and len(cells) == _CELLS[level] and len(set(cells.values())) == 1:
            found[level] = CEILINGS[level]
            shares.add(cells.total() / size)
    return dict(CEILINGS) if len(found) == len(CASES) and len(shares) == 1 else found
