"""Cases in which different roles heard the very same user, so that only the prompt differs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from duplex_sim.figures.adherence import Checked, every_check, tally
from duplex_sim.figures.results import MatchedLevel, MatchedRole
from duplex_sim.figures.statistics import rate
from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scoring.results import CaseResult, CheckName

_OPPOSITES = [({"silence"}, {"turn", "backchannel", "words"}), ({"stop"}, {"going_on"})]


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
    rows: dict[tuple[str, CheckName], list[Checked]] = defaultdict(list)
    opposed: Counter[tuple[str, bool]] = Counter()
    for audio, checks in matches:
        by_role: dict[str | None, list[Checked]] = defaultdict(list)
        for case, check in checks:
            rows[case.role or "", check.action].append((case, check))
            by_role[case.role].append((case, check))
        pairs = _opposed_pairs(checks)
        for own in by_role.values():  # a role is not its own opposite
            pairs -= _opposed_pairs(own)
        opposed.update({(audio, right): count for right, count in pairs.items()})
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


def _opposed_pairs(checks: Sequence[Checked]) -> Counter[bool]:
    """By whether both passed. They are counted and not listed, since thousands of cases may share a user."""
    pairs: Counter[bool] = Counter()
    for sides in _OPPOSITES:
        one, other = (
            [c.verdict == "pass" for _, c in checks if c.kind and c.kind.asks_for in side] for side in sides
        )
        right = sum(one) * sum(other)
        pairs.update({True: right, False: len(one) * len(other) - right})
    return pairs
