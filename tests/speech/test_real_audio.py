"""One call, heard through noise, rooms and bad mixes. Its figures must be right, or withheld."""

import json

import numpy as np
import pytest
import soundfile
import soxr

import duplex_sim
from duplex_sim.audio.cough import cough
from duplex_sim.floor.spans import Doubt, Span, runs
from duplex_sim.floor.withheld import Doubts
from duplex_sim.speech.network import Network
from duplex_sim.timebase import RATE, from_s
from tests.backgrounds import below, crowd, in_room, music, television, typing
from tests.puppet import Puppet, kinds, perform, says
from tests.sounds import OBJECTION, QUESTION, answer, channel, noise, seconds, speech

LENGTH_S = 21
ACTS = {
    "user": ["take_turn", "backchannel", "interrupt"],
    "agent": ["take_turn", "continue", "yield", "take_turn"],
}


def call(backchannel=None):
    """Replies after 600 and 900 ms, and a yield after 400 ms."""
    question, objection = speech(QUESTION), speech(OBJECTION)
    reply_s = 1 + seconds(question) + 0.6
    barge_in_s = reply_s + 5
    soft = 0.5 * speech("Yeah.") if backchannel is None else backchannel
    user = channel(LENGTH_S, (1, question), (reply_s + 1.5, soft), (barge_in_s, objection))
    agent = channel(LENGTH_S, (reply_s, answer(5.4)), (barge_in_s + seconds(objection) + 0.9, answer(4)))
    return 0.5 * user, 0.5 * agent


@pytest.fixture
def score(tmp_path):
    def scored(user, agent, rate=16000, **options):
        soundfile.write(
            tmp_path / "call.wav", soxr.resample(np.stack([user, agent], axis=1), RATE, rate), rate
        )
        return duplex_sim.score(tmp_path / "call.wav", **options)

    return scored


def assert_timed(results, within_ms):
    (case,) = results.cases
    assert {speaker: kinds(case, speaker) for speaker in ACTS} == ACTS
    assert case.timing.response_latency_ms == pytest.approx([600, 900], abs=within_ms)
    assert results.summary[0].timing["time_to_yield_ms"].p50 == pytest.approx(400, abs=within_ms)
    assert not case.withheld


@pytest.mark.parametrize(("sound", "rate"), [(crowd, 24000), (typing, 16000), (music, 16000)])
def test_noise_behind_the_user_does_not_lengthen_their_speech(score, sound, rate):
    user, agent = call()
    results = score(user + sound(LENGTH_S) * below(20, speech(QUESTION) / 2), agent, rate)
    assert_timed(results, 100)
    quality = results.cases[0].quality
    assert quality["user"].speech_db - quality["user"].background_db == pytest.approx(20, abs=3)
    assert (quality["user"].music, quality["agent"].background_db) == (sound is music, -100)


@pytest.mark.parametrize(("sound", "decibels"), [(crowd, 25), (typing, 20), (music, 15)])
def test_mild_sounds_behind_the_agent_are_timed(score, sound, decibels):
    user, agent = call()
    assert_timed(score(user, agent + sound(LENGTH_S) * below(decibels, answer() / 2)), 100)


def test_one_bang_and_a_word_cut_off_by_the_end_are_no_background(score):
    user, agent = call()
    user += channel(LENGTH_S, (17, noise(from_s(0.1), 0.2)))
    agent += channel(LENGTH_S, (LENGTH_S - 0.1, answer(0.1)))
    quality = score(user, agent).cases[0].quality
    assert (quality["user"].background_db, quality["agent"].background_db) == (-100, -100)


@pytest.mark.parametrize("last_word", ["start", "stop", "work", "go"])
def test_in_steady_noise_a_final_consonant_belongs_to_its_word_and_a_later_click_does_not(score, last_word):
    words = speech(f"Could you tell me when the next train will {last_word}")
    level = words.std()
    user = channel(8, (1, words), (1.25 + seconds(words), noise(from_s(0.025), 0.5 * level)))
    case = score(user + noise(len(user), 0.1 * level)[::-1], channel(8, (5, answer(2))), RATE).cases[0]
    assert case.speech["user"][-1][1] == pytest.approx(1 + seconds(words), abs=0.1)


def test_a_rooms_tail_is_not_speech(score):
    user, agent = call()
    assert_timed(score(in_room(user, 0.8), agent), 130)


def test_a_television_behind_the_user_interrupts_nobody(score):
    user, agent = call()
    results = score(user + television(LENGTH_S) * below(22, speech(QUESTION) / 2), agent)
    assert_timed(results, 150)
    assert results.cases[0].quality["user"].voices


@pytest.mark.parametrize("decibels", [0, 10])
def test_a_call_with_a_loud_second_voice_is_invalid(score, decibels):
    user, agent = call()
    (case,) = score(user + television(LENGTH_S) * below(decibels, speech(QUESTION) / 2), agent).cases
    assert (case.status, case.events, case.timing.response_latency_ms) == ("invalid", [], [])
    assert "second voice" in case.reason


def test_a_user_30_db_down_is_timed(score):
    user, agent = call()
    assert_timed(score(user * 0.03 + agent * 0.001, agent), 60)


@pytest.mark.parametrize("mix", [[[0.75, 0.25], [0.25, 0.75]], [[0.5, 0], [0.5, 1]]])
def test_panned_speakers_are_unmixed(score, mix):
    results = score(*np.array(mix) @ np.stack(call()))
    assert_timed(results, 15)
    assert any("unmixed" in note for note in results.cases[0].notes)


def test_a_cough_is_no_floor_act(score):
    assert kinds(score(*call(cough(1))).cases[0], "user") == ["take_turn", "interrupt"]


def test_moving_a_gated_call_moves_no_latency(score):
    user, agent = call()
    moved = [score(user[cut:], agent[cut:], 8000).cases[0] for cut in (0, 200, 500)]
    assert np.ptp([case.timing.response_latency_ms for case in moved], axis=0).max() <= 15


def test_moving_a_noisy_call_moves_no_latency(score):
    user, agent = call()
    user = user + crowd(LENGTH_S) * below(12, speech(QUESTION) / 2)
    moved = [score(user[cut:], agent[cut:]).cases[0] for cut in (0, 168, 336, 504)]
    assert np.ptp([case.timing.response_latency_ms for case in moved], axis=0).max() <= 10


def test_a_reply_out_of_loud_music_is_timed_from_the_voice_or_withheld(score):
    user, agent = call()
    for reply in np.flatnonzero(np.diff(np.convolve(agent != 0, np.ones(2400), "full") > 0))[::2] + 1:
        agent[reply - from_s(0.55) : reply] = music(0.55) * below(-2, answer() / 2)
    turns = [e for e in score(user, agent).cases[0].events if (e.kind, e.speaker) == ("take_turn", "agent")]
    for turn, true_ms in zip(turns, (600, 900), strict=True):
        assert turn.withheld or turn.latency_ms == pytest.approx(true_ms, abs=100)


def test_a_reply_whose_start_the_model_is_unsure_of_is_withheld_and_meets_no_limit(score, monkeypatch):
    def unsure(network, steps, inputs, decide=Network.__call__):
        steps, chances = decide(network, steps, inputs)
        if inputs[0, 0, -1] > 0:  # the agent's channel, in the 300 ms after each onset
            for onset, _ in runs(chances[:, 3] > 0.5, joining=20):
                chances[onset : onset + 10, :4] *= 0.6
        return steps, chances

    monkeypatch.setattr(Network, "__call__", unsure)
    user, agent = call()
    results = score(user, agent, limit={"response_latency_p95_ms": 5000})
    (case,), (limit,) = results.cases, results.limits
    turns = [e for e in case.events if (e.kind, e.speaker) == ("take_turn", "agent")]
    assert [(e.latency_ms, bool(e.withheld)) for e in turns] == [(None, True)] * 2
    assert case.timing.response_latency_ms == []
    assert (
        sum(each.count for each in results.summary[0].withheld if each.figure == "response_latency_ms") == 2
    )
    assert (limit.passed, "every value was withheld" in limit.reason) == (False, True)
    assert json.loads(results.model_dump_json())["cases"][0]["withheld"][0]["reason"] in " ".join(case.notes)


def test_a_slow_reply_that_is_withheld_still_fails_its_limit(score, monkeypatch):
    question, reply = speech(QUESTION), answer(1.5)
    replies_s = [at + seconds(question) + wait for at, wait in ((1, 0.6), (8, 0.6), (15, 2.6))]
    user = channel(24, *((at, question) for at in (1, 8, 15)))
    agent = channel(24, *((at, reply) for at in replies_s))
    unclear = Doubt(Span(from_s(replies_s[-1] - 0.1), from_s(replies_s[-1])), "a door slams")
    monkeypatch.setattr("duplex_sim.scoring.case.doubts_in", lambda *_: Doubts(agent=[unclear]))
    limit = {"response_latency_p50_ms": 1000, "response_latency_p95_ms": 1000}
    results = score(0.5 * user, 0.5 * agent, limit=limit, agent_channel="right")
    assert results.cases[0].timing.response_latency_ms == pytest.approx([600, 600], abs=30)
    assert [each.passed for each in results.limits] == [True, False]


def as_wrong_format(samples):
    return samples.astype("<f4").view("<i2").astype(np.float32)[: len(samples)] / 32768


def test_a_loud_channel_without_speech_is_invalid(score):
    user, agent = call()
    (case,) = score(user, as_wrong_format(agent), RATE).cases
    assert (case.status, case.quality["agent"].loud_without_speech) == ("invalid", True)
    assert "sample format" in case.reason


def test_an_agent_that_sends_the_wrong_format_is_told_so_and_passes_nothing(tmp_path):
    steps = [{"say": QUESTION, "expect": ["listen", "take_turn"]}]
    case = perform(tmp_path, steps, Puppet(says(0.5, as_wrong_format(answer(5)))))
    assert [check.verdict for check in case.checks] == ["not_elicited", "fail"]
    assert "loud, but holds no speech" in case.checks[1].reason


@pytest.mark.parametrize(("sound", "decibels"), [(crowd, 25), (typing, 20), (music, 15)])
def test_the_scripted_user_waits_for_the_voice_and_not_the_sound_behind_it(tmp_path, sound, decibels):
    reply_s = seconds(speech(QUESTION)) + 2
    audio = channel(17, (reply_s, answer(1.9)), (reply_s + 6, answer(2))) + sound(17) * below(
        decibels, answer()
    )
    steps = [
        {"say": QUESTION, "expect": "listen"},
        {"wait": "agent_starts"},
        {"pause": 1.5},
        {"say": OBJECTION},
        {"wait": "agent_finishes"},
    ]
    case = perform(tmp_path, steps, Puppet(says(0, audio)))
    assert (case.status, case.checks[0].verdict) == ("ok", "pass")
    assert case.speech["user"][1][0] == pytest.approx(reply_s + 1.5, abs=0.1)
    assert case.timing.response_latency_ms[0] == pytest.approx(2000, abs=100)
    assert case.duration_s == pytest.approx(reply_s + 8 + 1.5, abs=0.2)


def test_an_agent_that_only_lowers_its_voice_has_not_yielded(tmp_path):
    reply = answer(8).copy()
    reply[from_s(1.8) :] *= 0.08
    steps = [
        {"say": QUESTION},
        {"wait": "agent_starts"},
        {"pause": 1.5},
        {"say": OBJECTION, "expect": "yield"},
    ]
    case = perform(tmp_path, steps, Puppet(says(3.5, reply + noise(len(reply), 1e-4))))
    assert case.checks[0].verdict != "pass"
    assert "yield" not in kinds(case, "agent")
