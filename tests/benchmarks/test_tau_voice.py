import json

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim.benchmarks.tau_voice import (
    TickCall,
    UserSound,
    figures,
    find_events,
    in_ticks,
    score,
    without_breaths,
)
from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import RATE, from_s
from tests import sounds


def of(user, agent, injected=()):
    user, injected = ([UserSound(Span(a, b), kind) for a, b, kind in side] for side in (user, injected))
    return figures(find_events(TickCall(user, [Span(*span) for span in agent], 100, injected)))


def test_a_turn_is_unanswered_only_when_another_follows_it():
    found = of([(0, 5, "turn"), (10, 15, "turn"), (40, 45, "turn")], [(18, 30)])
    assert (found["response_rate"], found["response_latency_mean"]) == (0.5, pytest.approx(0.6))
    assert found["yield_rate"] is None


@pytest.mark.parametrize(("stop", "rate"), [(19, 1), (20, 0)])
def test_a_yield_must_come_within_ten_ticks(stop, rate):
    assert of([(10, 30, "turn")], [(0, stop)])["yield_rate"] == rate


def test_one_silent_tick_is_a_yield_and_an_interruption_of_the_user():
    found = of([(10, 20, "turn")], [(0, 12), (13, 18), (25, 30)])
    assert (found["yield_latency_mean"], found["agent_interruption_rate"]) == (pytest.approx(0.4), 1)


@pytest.mark.parametrize("kind", ["backchannel", "vocal_tic", "non_directed"])
@pytest.mark.parametrize(("stop", "selectivity"), [(14, 0), (15, 1)])
def test_stopping_within_five_ticks_of_a_sound_is_an_error(kind, stop, selectivity):
    assert of([(10, 12, kind)], [(0, stop)])[f"selectivity_{kind}"] == selectivity


@pytest.mark.parametrize(
    ("agent", "selectivity"), [((0, 15), 0), ((0, 16), None), ((22, 30), 0), ((23, 30), 1)]
)
def test_an_out_of_turn_cough(agent, selectivity):
    assert of([], [agent], [(10, 12, "vocal_tic")])["selectivity_vocal_tic"] == selectivity


def test_a_quick_answer_keeps_its_gap():
    user, agent = Span(0, from_s(1.85)), Span(from_s(2.12), from_s(4))
    call = in_ticks([UserSound(user, "turn")], [agent], from_s(5), inject=True)
    assert figures(find_events(call))["response_latency_mean"] == pytest.approx(0.4)


def test_a_breath_is_no_stop_unless_audio_was_dropped():
    speech = [Span(0, from_s(1)), Span(from_s(1.5), from_s(3))]
    assert without_breaths(Track(speech, from_s(4))) == [Span(0, from_s(3))]
    assert without_breaths(Track(speech, from_s(4), cuts=[from_s(1)])) == speech


def test_agents_of_one_run_are_kept_apart(tmp_path):
    deaf = "reference:yields=false"
    duplex_sim.run("selectivity", ["reference", deaf], out=tmp_path)
    metrics = score([tmp_path]).metrics
    assert metrics["reference/response_latency_mean"] == pytest.approx(0.6)
    assert (metrics["reference/yield_rate"], metrics[f"{deaf}/yield_rate"]) == (1, 0)
    # `reference` hears through the tracker, which takes no cough for speech.
    for kind, ignored in (("backchannel", 0), ("vocal_tic", 1), ("non_directed", 0)):
        assert (metrics[f"reference/selectivity_{kind}"], metrics[f"{deaf}/selectivity_{kind}"]) == (
            ignored,
            1,
        )
    assert metrics[f"{deaf}/selectivity_vocal_tic_out_of_turn"] is None


def test_a_call_has_no_selectivities(cli, tmp_path):
    question = sounds.speech(sounds.QUESTION)
    user = sounds.channel(7, (0.4, question))
    agent = sounds.channel(7, (1.4 + sounds.seconds(question), sounds.answer(2)))
    soundfile.write(tmp_path / "call.wav", np.stack([user, agent], axis=1), RATE)
    found = json.loads(cli("bench", "tau-voice", "score", "call.wav", "--json").stdout)
    assert found["metrics"]["response_latency_mean"] == pytest.approx(1.0, abs=0.21)
    assert [value for name, value in found["metrics"].items() if "selectivity" in name] == [None] * 3
    assert "our tracker" in found["notes"][0]
