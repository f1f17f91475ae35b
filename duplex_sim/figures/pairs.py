"""Pairs of cases, from which the contrast score is made.

A pair is two cases in which the agent gets the same input except for the prompt, and whose checks no single
recording can both pass (see `checks/opposites.py`). An agent that ignores its prompt behaves alike on both
sides, so its two chances of passing add up to 1 at most, and its expected score is at most 0.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, cast

from duplex_sim.checks.check import ActionName
from duplex_sim.checks.opposites import Demand, are_opposed
from duplex_sim.figures.statistics import grouped

if TYPE_CHECKING:
    from duplex_sim.scoring.results import CaseResult, CheckResult

    Side = tuple[CaseResult, CheckResult]

_MOST_PARTNERS = 8  # keeps the number of pairs linear where thousands of cases share one recording


@dataclass(frozen=True)
class Pair:
    sides: tuple[Side, Side]  # the first asks the agent to speak or to stop
    lead: CaseResult  # the same for all the pairs that may share a case, since those are not independent

    @property
    def score(self) -> int:
        """+1 if both sides passed, 0 if one did, and -1 if neither did."""
        return sum(check.verdict == "pass" for _, check in self.sides) - 1

    @property
    def level(self) -> str | None:
        """The level of both sides. A pair of a prompt and its override counts as L4a."""
        first, second = (case.level for case, _ in self.sides)
        return first if first == second else "L4a" if "L4a" in (first, second) else None


def pairs_in(cases: Sequence[CaseResult]) -> list[Pair]:
    """The pairs among one agent's cases. A case that we failed to measure is in none.

    Both sides must come from one run, since only there were they shuffled and played to the same agent.
    """
    checked = ((case, check) for case in cases for check in (*case.checks, *case.forfeited))
    by_step: dict[Hashable, list[Side]] = defaultdict(list)
    for case, check in checked:
        if case.setup and check.window_rule and not check.unscored:
            step = Path(case.path).parent, case.setup.agent_input, case.repeat, check.step
            by_step[step].append((case, check))
    return [pair for sides in by_step.values() for pair in _closest_pairs(sides)]


def _closest_pairs(sides: Sequence[Side]) -> list[Pair]:
    """Compares like with like if it can: two prompts of one level, or a persona and its override."""
    groups: dict[Hashable, list[Side]] = defaultdict(list)
    for case, check in sides:
        groups["level", case.level].append((case, check))
        if case.level in ("L2", "L4a"):
            groups["override", case.conversation].append((case, check))
    return [pair for group in groups.values() for pair in _pairs(group)] or list(_pairs(sides))


def _pairs(sides: Sequence[Side]) -> Iterator[Pair]:
    by_demand = grouped(sorted(sides, key=lambda side: side[0].id), _demand)
    for demands in permutations(by_demand, 2):
        if are_opposed(*demands):
            firsts, seconds = (by_demand[demand] for demand in demands)
            for index in range(max(len(firsts), len(seconds))):
                for shift in range(min(len(firsts), len(seconds), _MOST_PARTNERS)):
                    at = (index, index + shift) if len(firsts) >= len(seconds) else (index + shift, index)
                    first, second = firsts[at[0] % len(firsts)], seconds[at[1] % len(seconds)]
                    if _prompt(first) != _prompt(second):
                        yield Pair((first, second), lead=firsts[0][0])


def _demand(side: Side) -> Demand:
    _, check = side
    return Demand(cast(ActionName, check.action), check.window_rule or "", check.within_ms)


def _prompt(side: Side) -> str | None:
    return side[0].setup.prompt if side[0].setup else None
