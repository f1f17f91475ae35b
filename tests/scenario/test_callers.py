"""The caller's language, voice and speed, and limits for one case."""

import pytest

import duplex_sim
from duplex_sim import InputError
from duplex_sim.scenario.load import load_scenario

CASE = "{id: a, user: [{say: What are your opening hours on Sunday, expect: take_turn}]}"


def test_lists_of_voices_and_speeds_give_every_caller(scenario):
    text = f"voice: [en_US-john-medium, en_GB-cori-high]\nspeed: [0.85, 1.2]\ncases: [{CASE}]"
    cases = load_scenario(scenario(text)).cases
    assert len({(case.voice, case.speed) for case in cases}) == len({case.swept.label for case in cases}) == 4


def test_a_language_brings_its_voice(scenario):
    text = f"voice: en_US-john-medium\ncases: [{CASE}, {{id: b, language: es-MX, user: [say: Hola]}}]"
    cases = load_scenario(scenario(text)).cases
    assert [(case.language, case.voice[:5], case.swept) for case in cases] == [
        (None, "en_US", None),
        ("es", "es_ES", None),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [("speed: 0.1", "0.5 or more"), ("speed: [1, 1.0]", "listed twice"), ("language: xx", "not valid here")],
)
def test_a_wrong_caller_is_refused(scenario, line, message):
    with pytest.raises(InputError, match=message):
        load_scenario(scenario(f"{line}\ncases: [{CASE}]"))


def test_each_speed_is_heard_and_has_its_own_figures(scenario, tmp_path):
    path = scenario(f"speed: [0.7, 1.4]\ncases: [{CASE}]")
    results = duplex_sim.run(path, "reference", out=tmp_path / "run")
    slow, fast = (case.speech["user"][-1][1] for case in results.cases)
    assert slow > 1.4 * fast
    assert [point.value for point in results.curves[0].points] == [0.7, 1.4]
    with pytest.raises(InputError, match="sweeps one option"):
        duplex_sim.run(path, "reference", out=tmp_path / "other", condition="noise:snr_db=20/10")


@pytest.mark.parametrize(("own_ms", "passed"), [(5000, [True]), (20, [False])])
def test_a_case_s_limit_replaces_the_file_s(scenario, tmp_path, own_ms, passed):
    case = CASE.replace("id: a,", f"id: a, limits: {{response_latency_p50_ms: {own_ms}}},")
    path = scenario(f"limits: {{response_latency_p50_ms: 100}}\ncases: [{case}]")
    results = duplex_sim.run(path, "reference", out=tmp_path / "run")
    assert [limit.passed for limit in results.limits] == passed
    assert duplex_sim.score(tmp_path / "run").limits == results.limits
