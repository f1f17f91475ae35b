"""How the rules of a prompt become one policy, with a stand-in for the model that reads each of them."""

import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import yaml

from duplex_sim.agents.builtin.local.reader import FloorPolicy
from duplex_sim.agents.builtin.local.small_reader import RuleFinder

TOPICS = ["pause", "acknowledge", "cut_in", "barge_in", "read_back"]


class LiteralModel:
    """A sentence is about the topics that it names, and takes the second side if it holds "NOT"."""

    def states(self, questions, keep):
        return np.array([[*(topic in each for topic in TOPICS), "NOT" in each] for each in questions], float)

    def log_odds(self, question, answers, keep):
        if answers == ("in", "when"):
            return 5 if "often" in question else 0
        if "?" in question and not any(topic in question for topic in TOPICS):  # asked of the role
            return 5 if "nurse" in question else 0
        return -5 if "NOT" in question else 5


def read(prompt):
    rules = {topic: {"first": [topic] * 3, "second": [f"NOT {topic}"] * 3} for topic in TOPICS}
    examples = {"rules": rules, "finished_turns": [], "not_rules": ["other", "NOT other"] * 3}
    return RuleFinder(LiteralModel(), examples).read(prompt)


@pytest.mark.parametrize(
    ("prompt", "policy"),
    [
        ("You sell hats.", {}),
        ("Do pause for six seconds. Do read_back.", {"pauses": "wait", "pause_s": 6, "reads_back": True}),
        ("- do NOT pause\n- do NOT barge_in", {"pauses": "step_in", "yields": False}),
        ("Do pause, and do read_back.", {"pauses": "wait", "pause_s": 4, "reads_back": True}),
        ("Do pause for 6 s.\n\nDo NOT pause.", {"pauses": "step_in"}),
        ("Do cut_in A.\n\nDo cut_in B.", {"cuts_in_for": ("Do cut_in A.", "Do cut_in B.")}),
        ("Do cut_in A.\n\nDo NOT cut_in.", {"pauses": "wait"}),
        ("Do acknowledge.", {"acknowledges": "in_pauses"}),
        ("Do pause. Do acknowledge.", {"pauses": "wait", "pause_s": 4, "acknowledges": "when_asked"}),
        ("Do pause. Do acknowledge often.", {"pauses": "wait", "pause_s": 4, "acknowledges": "in_pauses"}),
    ],
)
def test_rules_add_up_and_a_later_paragraph_overrules(prompt, policy):
    assert read(prompt).policy == FloorPolicy(**policy)


def test_the_role_decides_only_what_no_rule_does_and_is_all_that_the_chat_model_gets():
    reading = read("You are a nurse. Do NOT read_back.")
    assert (reading.policy.pauses, reading.policy.reads_back) == ("wait", False)
    assert reading.for_replies == "You are a nurse."


def test_no_example_shares_six_words_in_a_row_with_a_shipped_role():
    def runs(text):
        words = re.findall(r"[a-z']+", text.lower())
        return {tuple(words[at : at + 6]) for at in range(len(words) - 5)}

    scenarios = (Path(__file__).parents[2] / "scenarios").rglob("*.yaml")
    roles = [
        role for path in scenarios for role in yaml.safe_load(path.read_bytes()).get("roles", {}).values()
    ]
    shipped = set().union(*(runs(role[part]) for role in roles for part in ("persona", "directive")))
    examples = (files("duplex_sim.agents.builtin.local") / "examples.yaml").read_text().splitlines()
    assert shipped
    assert not [line for line in examples if runs(line) & shipped]
