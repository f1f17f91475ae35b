"""Cases in which different roles heard the very same user, so that only the prompt differs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scenario.schema import ActionName
from duplex_sim.scoring.adherence import Checked, every_check, tally
from duplex_sim.scoring.results import CaseResult, MatchedLevel, MatchedRole
from duplex_sim.scoring.statistics import rate

_OPPOSITES: list[tuple[set[ActionName], set[ActionName]]] = [
    ({"listen", "no_backchannel"}, {"take_turn", "interrupt", "backchannel", "readback"}),
    ({"yield"}, {"continue", "accept_overlap"}),
]


def matched_audio(cases: Sequence[CaseResult]) -> dict[str, MatchedLevel]:
    levels = {level: _matches([case for case in cases if case.level == level]) for level in LEVELS}
    return {level: _summarise(matches) for level, matches in levels.items() if matches}


def _matches(cases: Sequence[CaseResult]) -> list[tuple[str, list[Checked]]]:
    """Each moment that was checked for several roles: its user audio, and those checks."""
    moments: dict[tuple[str, int, int | None], list[Checked]] = defaultdict(list)
    for case, check in every_check(cases):
        if case.setup and case.role:
            moments[case.setup.user_audio, case.repeat, check.step].append((case, check))
    return [(key[0], checks) for key, checks in moments.items() if len({c.role for c, _ in checks}) > 1]


def _summarise(matches: Sequence[tuple[str, list[Checked]]]) -> MatchedLevel:
    rows: dict[tuple[str, ActionName], list[Checked]] = defaultdict(list)
    opposed = []
    for audio, checks in matches:
        for case, check in checks:
            rows[case.role or "", check.action].append((case, check))
        for (case, check), (rival, other) in itertools.permutations(checks, 2):
            if case.role != rival.role and any(
                check.action in a and other.action in b for a, b in _OPPOSITES
            ):
                opposed.append((audio, check.verdict == other.verdict == "pass"))
    roles = [
        MatchedRole(
            role=role,
            expected=action,
            did=dict(sorted(Counter(check.did for _, check in checks if check.did).items())),
            checks=tally(checks),
        )
        for (role, action), checks in sorted(rows.items())
    ]
    return MatchedLevel(roles=roles, both_right=rate(opposed))
