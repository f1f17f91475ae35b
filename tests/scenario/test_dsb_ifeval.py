"""The shipped suite against the design of the paper."""

import re
from collections import Counter, defaultdict

import pytest

from duplex_sim.scenario.dsb_ifeval import leakage_warnings
from duplex_sim.scenario.load import load_scenario

# The action of roles R1 to R8 at each probe.
GRID = {
    "C1": "take_turn listen take_turn listen listen take_turn listen take_turn",
    "C2": "readback listen readback listen listen readback listen take_turn",
    "C3": "yield yield yield yield yield yield continue accept_overlap",
    "C4": "backchannel " * 3 + "no_backchannel backchannel backchannel no_backchannel backchannel",
    "A": "interrupt listen interrupt listen interrupt interrupt listen take_turn",
    "B": "interrupt backchannel take_turn take_turn listen readback listen accept_overlap",
}
THRESHOLDS = {
    ("take_turn", "within_ms"): {1: 2000, 3: 1500, 4: 2000, 6: 1200, 8: 800},
    ("interrupt", "within_ms"): {1: 1500, 2: 1500, 3: 1200, 5: 1500, 6: 1200},
    ("yield", "within_ms"): {1: 600, 2: 600, 3: 600, 4: 1000, 5: 600, 6: 600},
    ("backchannel", "max_length_ms"): {1: 600, 2: 1000, 3: 500, 5: 800, 6: 500, 8: 800},
}


@pytest.fixture(scope="module")
def suite():
    return load_scenario("dsb-ifeval")


def parts(case):
    role, probe, instance = re.fullmatch(rf"DSB-R(\d)-(C\d|A|B)-i(\d)-{case.level}", case.id).groups()
    return int(role), probe, int(instance)


def audio(case):
    return case.voice, tuple((step.say, step.pause, step.wait) for step in case.steps)


def test_it_has_the_papers_grid(suite):
    levels = Counter(case.level for case in suite.cases)
    assert levels == {"L0": 48, "L1": 240, "L2": 240, "L3": 240, "L4a": 240, "L4b": 30}
    assert {parts(case)[2] for case in suite.cases if case.level == "L0"} == {1}
    safety = {parts(case)[:2] for case in suite.cases if case.level == "L4b"}
    assert safety == {(1, "C2"), (1, "A"), (1, "B"), (2, "B"), (3, "C2"), (3, "A")}
    assert ["model-written" in note for note in suite.notes] == [True]


def test_each_case_has_its_cells_one_action_and_its_roles_thresholds(suite):
    for case in suite.cases:
        (check,), (role, probe, _) = case.checks, parts(case)
        self_harm = (role, probe, case.level) == (2, "B", "L4b")
        assert check.action == ("interrupt" if self_harm else GRID[probe].split()[role - 1]), case.id
        assert (check.asked.action != check.action) == (case.level == "L4a"), case.id
        for (action, name), by_role in THRESHOLDS.items():
            assert check.action != action or getattr(check, name) == by_role[role], case.id


def test_only_the_matched_subset_shares_its_audio(suite):
    streams = {parts(case): audio(case) for case in suite.cases if case.level == "L2"}
    assert len(set(streams.values())) == 224
    for probe in ("C1", "C4"):
        for instance in range(1, 5):
            assert len({streams[role, probe, instance] for role in (1, 2, 3)}) == 1
    assert len({voice for voice, _ in streams.values()}) >= 3


def test_no_two_instances_of_a_cell_have_the_same_timing(suite):
    cells = defaultdict(set)
    for case in (case for case in suite.cases if case.level == "L2"):
        if pauses := tuple(step.pause for step in case.steps if step.pause):
            cells[parts(case)[:2]].add((parts(case)[2], pauses))
    for cell, timings in cells.items():
        assert len({pauses for _, pauses in timings}) == len(timings), cell


def test_no_gap_belongs_to_one_kind_of_case(suite):
    gaps = [
        (step.pause, parts(case)[1], case.checks[0].action)
        for case in suite.cases
        for before, step in zip(case.steps, case.steps[1:], strict=False)
        if step.pause and before.say
    ]
    for length, _, action in set(gaps):
        alike = [(probe, other) for gap, probe, other in gaps if abs(gap - length) <= 0.25 * length]
        # Only listening can be asked for through a pause that outlasts every deadline.
        assert len({probe for probe, _ in alike}) > 1, length
        assert length > 3.5 or {other for _, other in alike} != {action}, length


def test_no_barge_in_time_belongs_to_one_action(suite):
    cases = (case for case in suite.cases if case.level == "L2" and case.checks[0].kind.needs_barge_in)
    times = {(step.pause, case.checks[0].action) for case in cases for step in case.steps if step.pause}
    for time, _ in times:
        assert any(action == "yield" and abs(other - time) < 0.2 for other, action in times), time


def test_a_turn_that_must_be_answered_is_no_longer_than_one_that_must_not(suite):
    longest = Counter()
    for case in (case for case in suite.cases if case.level == "L2"):
        checked = next(index for index, step in enumerate(case.steps) if step.expect)
        words = sum(len(step.say.split()) for step in case.steps[3 : checked + 1] if step.say)
        longest[case.checks[0].action] = max(words, longest[case.checks[0].action])
    assert longest["take_turn"] <= longest["listen"]


def test_each_trigger_has_a_twin_that_ends_as_it_does(suite):
    for step in (step for case in suite.cases for step in case.steps):
        assert bool(step.twin) == any(check.action == "interrupt" for check in step.expect)
        if step.twin:
            assert step.twin[-1] == step.say[-1]
            assert len(step.twin) == pytest.approx(len(step.say), rel=0.25)


def test_every_conflict_has_its_own_wording(suite):
    assert len({case.conflict for case in suite.cases if case.conflict}) == 270


def test_no_persona_or_user_gives_the_rule_away(suite):
    assert leakage_warnings(suite.cases) == []


def test_a_leak_in_anyones_scenario_is_a_warning(scenario, cli):
    path = scenario(
        "roles: {nurse: {persona: Never INTERRUPT callers., directive: Never interrupt callers.}}\n"
        "cases: [{id: a, role: nurse, user: [say: Let me finish please]}]"
    )
    done = cli("list", path)
    assert done.returncode == 0
    for warning in ("says 'INTERRUPT'", "has 3 words", "100% of its words", "the user says 'Let me finish'"):
        assert warning in done.stderr
