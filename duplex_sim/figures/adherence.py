"""Which checks an IAS is made from, and their rates and paired differences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from duplex_sim.checks.evidence import Profile
from duplex_sim.figures.results import DifferenceName, Tally
from duplex_sim.figures.statistics import Estimate, Observation, mean, paired, rate
from duplex_sim.scenario.schema import LevelName
from duplex_sim.scoring.results import CaseResult, CheckResult

Checked = tuple[CaseResult, CheckResult]

DIFFERENCES: dict[DifferenceName, tuple[LevelName, LevelName]] = {
    "entailment_gap": ("L1", "L2"),
    "redundancy_gain": ("L3", "L2"),
    "role_tax": ("L3", "L1"),
}


def every_check(cases: Iterable[CaseResult]) -> list[Checked]:
    """The floor checks, without the outcome checks."""
    return [(case, check) for case in cases for check in (*case.checks, *case.forfeited) if check.kind]


def counted(cases: Iterable[CaseResult], profile: Profile) -> list[Checked]:
    """The checks that count in IAS."""
    checks = every_check(cases)
    return [(case, c) for case, c in checks if profile == "strict" or (c.kind and c.kind.in_paper_ias)]


def conversation_of(case: CaseResult) -> str:
    return case.conversation or case.id


def observed(case: CaseResult, check: CheckResult) -> Observation:
    return Observation(conversation_of(case), 100 * (check.verdict == "pass"))


def tally(checks: Sequence[Checked]) -> Tally:
    counts = Counter(check.verdict for _, check in checks)
    passes = rate((conversation_of(case), check.verdict == "pass") for case, check in checks)
    return Tally(
        **passes.model_dump(exclude={"hits"}),
        passed=counts["pass"],
        failed=counts["fail"],
        not_elicited=counts["not_elicited"],
    )


def level_difference(checks: Sequence[Checked], first: LevelName, second: LevelName) -> Estimate:
    """Over the conversations measured at both levels, so that a lost case cannot make a gap."""

    def side(level: LevelName) -> Iterator[tuple[str, Observation]]:
        return ((conversation_of(c), observed(c, check)) for c, check in checks if c.level == level)

    return mean(paired(side(first), side(second)), -100, 100)
