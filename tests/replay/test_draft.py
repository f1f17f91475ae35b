"""Drafting a scenario from what happened."""

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim.replay.draft import draft
from duplex_sim.scenario.load import load_scenario
from duplex_sim.timebase import RATE
from tests import sounds

CALL = """
cases:
  - id: "odd: #1/é"
    prompt: "Line one: \\"quoted\\"\\nline two"
    user:
      - say: I would like to know whether the
      - pause: 1.0
      - say: next train stops at the airport.
      - wait: agent_starts
      - pause: 1.2
      - say: Mm-hm.
      - pause: 1.2
      - say: No that is not the one I was asking about at all.
      - wait: agent_finishes
      - say: Thank you very much for that.
"""


@pytest.mark.parametrize(
    ("agent", "actions"),
    [
        ("reference:endpoint_ms=1300,ignore_ms=800,yield_ms=900", {"listen", "continue", "yield"}),
        ("reference:endpoint_ms=1500,backchannel_ms=200", {"backchannel"}),
        ("reference", {"yield"}),
    ],
)
def test_a_draft_passes_against_the_agent_that_made_it(scenario, tmp_path, agent, actions):
    duplex_sim.run(source := scenario(CALL), agent, out=tmp_path / "first")
    draft(tmp_path / "first", drafted := tmp_path / "drafted.yaml")
    (case,), (original,) = load_scenario(drafted).cases, load_scenario(source).cases
    assert (case.id, case.prompt) == (original.id, original.prompt)
    (result,) = duplex_sim.run(drafted, agent, out=tmp_path / "second").cases
    assert {check.action for check in result.checks} >= {"take_turn", *actions}
    assert [check.reason for check in result.checks if check.verdict != "pass"] == []


@pytest.fixture
def call(tmp_path):
    """The agent is on the first channel. It starts at 4 s, and stops 300 ms after a barge-in at 6 s."""
    user = sounds.channel(11, (0.5, sounds.speech(sounds.QUESTION)), (6, sounds.speech(sounds.OBJECTION)))
    agent = sounds.channel(11, (4, sounds.answer(2.3)))
    soundfile.write(tmp_path / "call.wav", np.stack([agent, user], axis=1), RATE)
    return tmp_path / "call.wav"


def test_a_barge_in_of_a_call_follows_the_new_agent_s_onset(call, cli, tmp_path):
    assert cli("draft", call, "--swap-channels", "--out", "new/call.yaml").returncode == 0
    (result,) = duplex_sim.run(tmp_path / "new" / "call.yaml", out=tmp_path / "run").cases
    assert [(c.action, c.verdict) for c in result.checks] == [("take_turn", "pass"), ("yield", "pass")]
    barge_in = next(event for event in result.events if event.kind == "interrupt")
    assert barge_in.start_s - result.speech["agent"][0][0] == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize("taken", ["call.yaml", "call-clips"])
def test_nothing_is_overwritten(call, tmp_path, taken):
    (tmp_path / taken).write_text("mine")
    with pytest.raises(duplex_sim.InputError, match="already exists"):
        draft(call, tmp_path / "call.yaml")
    assert (tmp_path / taken).read_text() == "mine"


def test_a_draft_that_fails_leaves_nothing_behind(call, tmp_path):
    soundfile.write(tmp_path / "mono.wav", sounds.answer(1), RATE)
    with pytest.raises(duplex_sim.InputError, match="is mono"):
        draft(tmp_path, tmp_path / "both.yaml")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["call.wav", "mono.wav"]


def test_labels_are_kept_and_the_answer_to_an_aside_is_heard_out(scenario, tmp_path):
    steps = """
      - say: Which platform does the airport train leave from?
      - wait: agent_finishes
      - {say: Could you hold the dog for a moment please., label: aside}
      - wait: agent_starts
      - wait: agent_finishes
      - say: Thank you very much for that.
      - wait: agent_starts
      - pause: 1
      - cough: 1
    """
    source = scenario(f"cases:\n  - id: a\n    user:{steps}")
    (first,) = duplex_sim.run(source, out=tmp_path / "first").cases
    draft(tmp_path / "first", drafted := tmp_path / "drafted.yaml")
    (case,) = load_scenario(drafted).cases
    assert [step.label for step in case.steps if step.play] == [None, "aside", None, "cough"]
    assert not any(c.action == "take_turn" for step in case.steps if step.label for c in step.expect)
    (second,) = duplex_sim.run(drafted, out=tmp_path / "second").cases
    assert second.timing.response_latency_ms == pytest.approx(first.timing.response_latency_ms, abs=40)
    assert np.allclose(second.speech["user"], first.speech["user"], atol=0.25)
