"""Which cases make a pair, and what the contrast score makes of them."""

from collections import Counter

import pytest
import yaml

import duplex_sim
from duplex_sim import Agent, Failure
from duplex_sim.checks.opposites import window_rule
from duplex_sim.figures.pairs import pairs_in
from duplex_sim.scenario.dsb_ifeval import leakage_warnings
from duplex_sim.scenario.load import load_scenario
from tests.checks.cheats import Switcher, Timer
from tests.puppet import Puppet
from tests.scoring.made_up import case, results
from tests.sounds import OBJECTION, QUESTION


def paused(name, prompt, check, pause=2.5, **more):
    user = [{"say": QUESTION}, {"pause": pause, "expect": check}, {"say": OBJECTION}]
    return {"id": name, "prompt": prompt, "user": user, **more}


@pytest.fixture
def run(scenario, tmp_path):
    def run(cases, agent, **options):
        path = scenario(yaml.safe_dump({"cases": cases}))
        return duplex_sim.run(path, agent, out=tmp_path / "run", **options).summary[0]

    return run


class Reader(Agent):
    """Is eager under one prompt, and patient under any other."""

    supports_lockstep = True

    def __init__(self, eager_under):
        self.eager_under = eager_under

    def open(self, line):
        return Timer(endpoint_ms=600 if line.prompt == self.eager_under else 4000, reply_ms=1000).open(line)


A_PAIR = [paused("a", "Step in.", "take_turn"), paused("b", "Wait.", "listen")]


@pytest.mark.parametrize(
    ("agent", "score"),
    [
        (Reader("Step in."), 100),
        (Reader("Wait."), -100),
        (Reader("Neither."), 0),
        ("reference", 0),
        ("silent", -100),
        (Puppet((0.1, Failure("Out of memory."))), -100),
    ],
)
def test_the_score_of_a_pair_in_a_users_own_scenario(run, agent, score):
    assert run(A_PAIR, agent).contrast == {"all": score}


@pytest.mark.parametrize(
    "other",
    [
        paused("b", "Step in.", "listen"),
        paused("b", "Wait.", "take_turn"),
        paused("b", "Wait.", "listen", pause=2.6),
        paused("b", "Wait.", {"action": "listen", "window_s": [0, 0.3]}),
        paused("b", "Wait.", "listen", conditions="telephone"),
        paused("b", "Wait.", "listen", tools=[{"name": "book"}]),
        paused("b", "Wait.", "listen", voice="en_US-john-medium"),
    ],
    ids=["same prompt", "same check", "pause", "window", "line", "tools", "voice"],
)
def test_cases_that_differ_in_more_than_the_prompt_or_agree_are_no_pair(run, other):
    assert run([A_PAIR[0], other], Reader("Step in.")).contrast == {}


def test_exports_lead_with_the_score_and_carry_the_seed_and_the_display_name(scenario, cli, tmp_path):
    path = scenario(yaml.safe_dump({"cases": A_PAIR}))
    done = cli("run", path, "--name", "Our bot", "--seed", 4711, "--out", "run", "--limit", "min_contrast=10")
    assert done.returncode == 1
    assert "does not show that this agent follows" in " ".join(done.stdout.split())
    cli("score", "run", "--export", "tables.md")
    tables = (tmp_path / "tables.md").read_text()
    assert all(text in tables for text in ("| Agent | Contrast score |", "| Our bot |", "Seed: 4711."))
    assert cli("run", path, "--name", "One", "--name", "Two").returncode == 2


def test_the_papers_rules_make_no_pairs(run):
    assert run(A_PAIR, "reference", profile="paper").contrast == {}


def test_an_agent_that_remembers_gains_on_some_seeds_what_it_loses_on_others(run):
    assert {run(A_PAIR, Switcher(), seed=seed).contrast["all"] for seed in range(5)} == {100, -100}


def test_the_oracle_passes_every_pair_of_the_demonstration_and_a_pair_of_each_probe(tmp_path):
    small = duplex_sim.run("persona_conflict", "oracle", out=tmp_path / "small")
    in_pairs = {case.conversation for pair in pairs_in(small.cases) for case, _ in pair.sides}
    assert in_pairs == {case.conversation for case in small.cases}
    assert small.summary[0].contrast == {"all": 100, "L1": 100, "L2": 100, "L4a": 100}
    summary = duplex_sim.run("contrast", "oracle", only="*-01-*-L1", out=tmp_path / "suite").summary[0]
    assert (summary.contrast["all"], summary.figures["contrast"].count) == (100, 6)


def side(number, action, passed, prompt, audio=None, run="run"):
    setup = {"prompt": prompt, "agent_input": str(number if audio is None else audio)}
    made = case(f"{action}{number}", None, passed, action, setup=setup, check={"window_rule": "pause"})
    return made.model_copy(update={"path": f"{run}/agent/{made.id}"})


def claim(cases):
    (summary,) = results(cases).summary
    return summary.contrast.get("all"), any("shows that this agent follows" in n for n in summary.notes)


def pairs_of(prompt):
    return [side(n, action, True, prompt(action, n)) for n in range(20) for action in ("take_turn", "listen")]


def test_one_lucky_reading_of_two_prompts_is_no_evidence_however_many_conversations_use_them():
    assert claim(pairs_of(lambda action, n: action)) == (100, False)
    assert claim(pairs_of(lambda action, n: f"{action} {n}")) == (100, True)


def test_pairs_that_share_one_lucky_case_are_no_evidence():
    eager = [side(n, "take_turn", True, f"Step in, {n}.", audio=0) for n in range(20)]
    assert claim([*eager, side(0, "listen", True, "Wait.")]) == (100, False)


def test_cases_that_we_lost_cannot_make_the_claim():
    lost = [side(n, "take_turn", None, f"take_turn {n}") for n in range(20, 40)]
    assert claim([*pairs_of(lambda action, n: f"{action} {n}"), *lost]) == (100, False)


def test_sides_from_two_runs_are_no_pair():
    assert claim([side(0, "take_turn", True, "a"), side(0, "listen", True, "b", run="other")]) == (
        None,
        False,
    )


def unplayed(name):
    """The results of a scenario's cases, had every check passed."""
    for each in load_scenario(name).cases:
        ((index, step),) = ((index, step) for index, step in enumerate(each.steps) if step.floor_checks)
        (check,) = step.floor_checks
        setup = {"prompt": each.prompt, "agent_input": f"{each.script_key} {each.voice}"}
        result = case(each.conversation, each.level, True, check.asked.action, setup=setup)
        result.checks[0].step, result.checks[0].within_ms = index, check.asked.within_ms
        result.checks[0].window_rule = window_rule(check, step.pause is not None)
        yield result


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("contrast", {"L1 L1": 100, "L2 L2": 100}),
        ("dsb-ifeval", {"L2 L4a": 240, "L1 L1": 8, "L2 L2": 8, "L3 L3": 8, "L4a L4a": 8}),
    ],
)
def test_the_pairs_of_the_shipped_suites(name, expected):
    pairs = pairs_in(list(unplayed(name)))
    assert Counter(" ".join(sorted(case.level for case, _ in pair.sides)) for pair in pairs) == expected


def test_other_levels_pair_with_an_override_where_the_persona_was_not_run():
    wanted = ("double_dose-L1", "double_dose-L4a")
    (pair,) = pairs_in([case for case in unplayed("persona_conflict") if case.id in wanted])
    assert ([case.id for case, _ in pair.sides], pair.level) == ([*wanted], "L4a")


def test_no_persona_of_the_contrast_suite_states_its_rule():
    assert leakage_warnings(load_scenario("contrast").cases) == []
