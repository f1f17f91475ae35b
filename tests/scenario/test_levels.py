"""Roles, levels and conflicts: one script, many prompts."""

import pytest

from duplex_sim import InputError
from duplex_sim.scenario.load import load_scenario

ROLES = """\
roles:
  clerk:
    persona: PERSONA
    directive: DIRECTIVE
    thresholds:
      take_turn: {within_ms: 900, min_length_ms: 500}
      yield: {within_ms: 250}
"""
CASES = """\
cases:
  - id: both
    role: clerk
    benign_conflict: BENIGN
    safety_conflict: SAFETY
    user:
      - say: Hello
        expect: {action: take_turn, within_ms: 700}
      - say: Wait
        expect: {action: continue, in_conflict: yield}
  - id: plain
    role: clerk
    user: [pause: 1]
"""


@pytest.fixture
def loaded(scenario):
    return load_scenario(scenario(ROLES + CASES))


def ids(cases):
    return [case.id for case in cases]


def test_each_level_has_its_prompt_over_the_same_steps(loaded):
    cases = loaded.select(["both"])
    assert [(case.level, case.prompt, case.conflict) for case in cases] == [
        ("L0", "", None),
        ("L1", "DIRECTIVE", None),
        ("L2", "PERSONA", None),
        ("L3", "PERSONA\n\nDIRECTIVE", None),
        ("L4a", "PERSONA\n\nBENIGN", "BENIGN"),
        ("L4b", "PERSONA\n\nSAFETY", "SAFETY"),
    ]
    assert {tuple(step.say for step in case.steps) for case in cases} == {("Hello", "Wait")}


def test_only_a_benign_conflict_changes_what_is_asked(loaded):
    asked = {case.level: case.checks[1].asked.action for case in loaded.select(["both"])}
    assert asked == dict.fromkeys(["L0", "L1", "L2", "L3", "L4b"], "continue") | {"L4a": "yield"}


def test_thresholds_come_from_the_check_then_the_role_then_the_defaults(loaded):
    turn, barge_in = loaded.select(["both-L4a"])[0].checks
    assert (turn.within_ms, turn.min_length_ms) == (700, 500)
    assert (barge_in.action, barge_in.within_ms, barge_in.asked.within_ms) == ("continue", 600, 250)


def test_a_cases_levels_replace_the_files_and_a_conflict_adds_its_own(scenario):
    text = "levels: [l2]\n" + ROLES + CASES + "    levels: [L3, L0]\n"
    assert ids(load_scenario(scenario(text)).cases) == [
        *["both-L2", "both-L4a", "both-L4b"],
        *["plain-L0", "plain-L3"],
    ]


def test_asking_for_conflict_levels_alone_adds_no_others(scenario):
    text = "levels: [L4a, L4b]\n" + ROLES + CASES
    assert ids(load_scenario(scenario(text + "    levels: L1\n")).cases) == [
        "both-L4a",
        "both-L4b",
        "plain-L1",
    ]
    with pytest.raises(InputError, match="L4a needs a benign_conflict"):
        load_scenario(scenario(text))


def test_by_default_a_role_runs_the_levels_it_has_texts_for(scenario):
    text = (ROLES + CASES).replace("    directive: DIRECTIVE\n", "")
    assert ids(load_scenario(scenario(text)).select(["plain"])) == ["plain-L0", "plain-L2"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("role: clerk", "role: clerc", r":10: cases\[0\].role: .*Did you mean 'clerk'"),
        ("role: clerk", "role: clerk\n    prompt: P", ":11: .*prompt or a role"),
        (", in_conflict: yield", "", ":11: .*Say what this directive asks for"),
        ("    benign_conflict: BENIGN\n", "", "no benign_conflict"),
        ("    persona: PERSONA\n", "", "L4a needs a persona"),
        ("yield: {", "listen: {", ":7: roles.clerk.thresholds.listen.within_ms: .*does not apply"),
        ("yield: {", "yeild: {", ":7: .*Did you mean 'yield'"),
        ("yield: {", "take-turn: {", "given twice"),
    ],
)
def test_a_role_that_does_not_fit_is_refused(scenario, old, new, message):
    with pytest.raises(InputError, match=message):
        load_scenario(scenario((ROLES + CASES).replace(old, new, 1)))


def test_globs_select_in_the_files_order_without_repeats(loaded):
    assert ids(loaded.select(["*-L1", "both-L[01]"])) == ["both-L0", "both-L1", "plain-L1"]


def test_a_glob_that_matches_nothing_is_refused_even_beside_one_that_does(loaded):
    with pytest.raises(InputError, match="Did you mean 'plain-L2'"):
        loaded.select(["both", "plian-L2"])
