import numpy as np
import pytest

import duplex_sim
from duplex_sim.audio.cough import cough
from duplex_sim.errors import InputError
from duplex_sim.scenario.load import load_scenario


@pytest.mark.parametrize(
    ("agent", "failed"),
    [
        ("oracle", []),
        ("reference", ["backchannel", "aside"]),
        ("reference:ignore_ms=800", ["aside"]),
        ("reference:yields=false", ["interruption"]),
    ],
)
def test_the_shipped_scenario_tells_agents_apart(agent, failed, tmp_path):
    cases = duplex_sim.run("selectivity", agent, out=tmp_path).cases
    verdicts = {case.id: case.checks[0].verdict for case in cases}
    assert verdicts == {name: "fail" if name in failed else "pass" for name in verdicts}
    assert len(verdicts) == 4


def test_speech_after_a_labelled_sound_has_no_response_latency(scenario, tmp_path):
    steps = "{say: When do you open?}, {wait: agent_finishes}, {say: Put that down Sam%s}"
    text = "cases:\n" + "".join(
        f"- {{id: {name}, user: [{steps % label}]}}\n" for name, label in (("a", ""), ("b", ", label: aside"))
    )
    plain, labelled = duplex_sim.run(
        scenario(text), "reference:text=At nine in the morning", out=tmp_path / "run"
    ).cases
    assert labelled.speech == plain.speech
    assert (len(plain.timing.response_latency_ms), len(labelled.timing.response_latency_ms)) == (2, 1)


def test_a_wait_does_not_expect_an_answer_to_a_cough(scenario, tmp_path):
    steps = "{say: When do you open?}, {wait: agent_finishes}, {cough: 0}, {wait: agent_finishes}"
    case = duplex_sim.run(
        scenario(f"cases: [{{id: a, user: [{steps}]}}]"), "reference", out=tmp_path / "run"
    ).cases[0]
    assert case.duration_s - case.speech["user"][-1][1] == pytest.approx(3, abs=0.1)
    assert not case.notes


def test_a_cough_does_not_close_the_window_for_an_answer(scenario, tmp_path):
    steps = "{say: When do you open?, expect: take_turn}, {pause: 0.1}, {cough: 0}"
    case = duplex_sim.run(
        scenario(f"cases: [{{id: a, user: [{steps}]}}]"), "silent", out=tmp_path / "run"
    ).cases[0]
    start_s, end_s = case.checks[0].window_s
    assert end_s - start_s == pytest.approx(10)


def test_a_cough_follows_its_seed():
    assert np.array_equal(cough(1), cough(1))
    assert not np.array_equal(cough(1)[:1000], cough(2)[:1000])


def test_only_sounds_take_a_label(scenario):
    with pytest.raises(InputError, match="step can have a label"):
        load_scenario(scenario("cases: [{id: a, user: [{pause: 1, label: aside}]}]"))
