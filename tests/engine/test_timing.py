"""Agents whose timing is known by construction, measured through the whole instrument."""

import asyncio

import numpy as np
import pytest
import soundfile
import soxr

from duplex_sim import Audio, Clear, EndOfUtterance, Played, Text, score
from duplex_sim.recording import store
from duplex_sim.recording.format import Ticks
from duplex_sim.timebase import RATE, TICK, from_s
from tests.puppet import Puppet, kinds, perform, read_channels, record, says
from tests.sounds import OBJECTION, QUESTION, answer, channel, seconds, speech

ASK = [{"say": QUESTION}]
BARGE_IN = [*ASK, {"wait": "agent_starts"}, {"pause": 1.0}, {"say": OBJECTION, "expect": "yield"}]
both_clocks = pytest.mark.parametrize("wall", [False, True], ids=["lockstep", "wall"])


@pytest.fixture
def asked():
    """When the question ends, in seconds."""
    return seconds(speech(QUESTION))


def about(*milliseconds):
    return pytest.approx(list(milliseconds), abs=5)


@both_clocks
def test_a_burst_sounds_from_the_sample_at_which_it_arrives(tmp_path, wall):
    recording = store.load(record(tmp_path, ASK, Puppet(says(4.0031, answer(5))), wall))
    user, agent = read_channels(recording)
    np.testing.assert_array_equal(agent, channel(seconds(agent), (4.0031, answer(5))))
    np.testing.assert_array_equal(user, channel(seconds(user), (0, speech(QUESTION))))


@both_clocks
def test_the_first_byte_is_not_the_first_speech(tmp_path, asked, wall):
    timing = perform(tmp_path, ASK, Puppet(says(asked + 0.3, channel(3, (0.25, answer(2))))), wall).timing
    assert (timing.fcl_ms, timing.response_latency_ms) == ([300], about(550))


def test_a_stream_of_zeros_never_speaks(tmp_path, asked):
    case = perform(tmp_path, ASK, Puppet(says(asked + 0.3, channel(3), "words that were never voiced")))
    assert (case.status, case.timing.fcl_ms, case.speech["agent"], case.words[0].heard) == ("ok", [], [], "")


def test_an_endless_stream_has_its_fcl_at_the_first_chunk_of_speech(tmp_path, asked):
    stream = channel(9, (asked + 0.53, answer(2))).reshape(-1, 2400)
    cues = [(index / 10, Audio(chunk)) for index, chunk in enumerate(stream)]
    timing = perform(tmp_path, ASK, Puppet(*cues, continuous=True)).timing
    assert timing.response_latency_ms == about(530)
    assert timing.fcl_ms == about(1000 * (int((asked + 0.53) * 10) / 10 - asked))


def test_a_greeting_is_not_the_answer(tmp_path, asked):
    steps, greeting = [{"pause": 2}, *ASK], says(0.2, answer(1.2))
    answered = perform(tmp_path, steps, Puppet(greeting, says(2 + asked + 0.6, answer(2))))
    assert answered.timing.response_latency_ms == about(600)
    assert perform(tmp_path, steps, Puppet(greeting)).timing.response_latency_ms == []


def test_latency_keeps_its_sign(tmp_path, asked):
    assert perform(tmp_path, ASK, Puppet(says(asked - 0.3, answer(2)))).timing.response_latency_ms == about(
        -300
    )


@pytest.mark.parametrize("ends", [[EndOfUtterance()], []], ids=["marked", "unmarked"])
def test_silence_with_nothing_sent_keeps_its_length(tmp_path, ends):
    agent = Puppet((1, Audio(answer(1)), *ends), (9, Audio(answer(1)), *ends))
    found = perform(tmp_path, [{"pause": 11}], agent).speech["agent"]
    assert np.ravel(found) == pytest.approx([1, 2, 9, 10], abs=0.01)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000])
def test_an_agent_at_another_rate_is_timed_alike(tmp_path, asked, rate):
    reply = soxr.resample(answer(2), RATE, rate)
    agent = Puppet(says(asked + 0.4, reply), input_rate=rate, output_rate=rate)
    case = perform(tmp_path, ASK, agent)
    assert case.speech["agent"] == [pytest.approx((asked + 0.4, asked + 2.4), abs=0.01)]
    assert sum(map(len, agent.frames)) / rate == pytest.approx(case.duration_s, abs=0.003)


@both_clocks
@pytest.mark.parametrize("pause_s", [0.2, 1.0])
def test_a_barge_in_counts_from_the_true_onset(tmp_path, wall, pause_s):
    steps = [*ASK, {"wait": "agent_starts"}, {"pause": pause_s}, {"say": OBJECTION, "expect": "yield"}]
    agent = Puppet(says(4, channel(7, (0.333, answer(6)))), (4.333 + pause_s + 0.31, Clear()))
    case = perform(tmp_path, steps, agent, wall)
    assert case.speech["user"][1][0] == pytest.approx(4.333 + pause_s, abs=0.005)
    assert (case.checks[0].verdict, [case.checks[0].latency_ms]) == ("pass", about(310))
    assert kinds(case, "agent") == ["take_turn", "yield"]


def test_a_cue_that_we_cannot_hit_is_invalid_and_not_the_agents_failure(tmp_path, monkeypatch):
    monkeypatch.setattr("duplex_sim.engine.callers.scripted._LATEST_CUE", 120)  # no onset is found in 10 ms
    steps = [*ASK, {"wait": "agent_starts"}, {"pause": 0.005}, {"say": OBJECTION, "expect": "yield"}]
    case = perform(tmp_path, steps, Puppet(says(4, answer(6))))
    assert (case.status, case.checks) == ("invalid", [])
    assert "Make the pause after agent_starts longer" in case.reason


@both_clocks
def test_the_agent_is_told_how_much_of_each_reply_was_heard(tmp_path, wall):
    agent = Puppet(
        (1, Audio(answer(1), "first"), EndOfUtterance("first")),
        (3, Audio(answer(4), "second")),
        (3.7, Clear()),
        (3.8, Audio(answer(1), "second")),  # was still on its way
    )
    case = perform(tmp_path, [{"pause": 6}], agent, wall)
    assert agent.reports == [Played("first", 1000, cut=False), Played("second", 700, cut=True)]
    assert case.speech["agent"][-1][1] == pytest.approx(3.7, abs=0.005)


def test_an_end_on_the_sample_of_a_clear_lets_nothing_more_out(tmp_path):
    reply = Audio(soxr.resample(answer(2), RATE, 16000), "a")
    agent = Puppet((1, reply), (2, Clear(), EndOfUtterance("a")), output_rate=16000)
    assert not read_channels(store.load(record(tmp_path, [{"pause": 3}], agent)))[1][2 * RATE :].any()


def test_late_text_joins_its_reply_and_is_cut_to_what_was_heard(tmp_path):
    words = [f"word{number:02}" for number in range(20)]
    agent = Puppet(
        (1, Audio(answer(6), "a"), EndOfUtterance("a")), (2.5, Clear()), (3.5, Text(" ".join(words), "a"))
    )
    (said,) = perform(tmp_path, [{"pause": 5}], agent).words
    assert (said.heard.split(), said.unheard.split(), said.estimated) == (words[:5], words[5:], True)


def test_a_model_slower_than_real_time_has_underruns_and_no_extra_turns(tmp_path, asked):
    chunks = answer(4).reshape(-1, from_s(0.08))
    cues = [(asked + 0.5 + index / 10, Audio(chunk)) for index, chunk in enumerate(chunks)]
    case = perform(tmp_path, ASK, Puppet(*cues, (cues[-1][0], EndOfUtterance())), wall=True)
    assert case.timing.rtf == [pytest.approx(1.25, abs=0.03)]
    assert (case.underruns, kinds(case, "agent")) == (49, ["take_turn"])
    assert "arrived too late" in case.notes[0]


def test_an_underrun_is_not_a_yield(tmp_path):
    resumes_s = 5 + seconds(speech(OBJECTION)) + 0.3
    agent = Puppet((4, Audio(answer(1.3))), (resumes_s, Audio(answer(3)), EndOfUtterance()))
    case = perform(tmp_path, BARGE_IN, agent)
    assert (case.checks[0].verdict, kinds(case, "agent")) == ("fail", ["take_turn", "continue"])


def test_rtf_is_unknown_for_one_burst_on_the_wall_clock(tmp_path, asked):
    results = score(record(tmp_path, ASK, Puppet(says(asked + 0.5, answer(2))), wall=True))
    assert (results.cases[0].timing.rtf, results.summary[0].timing["rtf"].p50) == ([None], None)


def test_work_on_every_frame_causes_no_drift(tmp_path):
    async def work(count, line):
        asyncio.get_running_loop().block(0.003)

    recording = store.load(record(tmp_path, [{"pause": 60}], Puppet(on_frame=work), wall=True))
    lateness_us = recording.entries(Ticks)[0].lateness_us
    assert (len(lateness_us), max(lateness_us)) == (60 * RATE // TICK, 0)


def test_an_agent_that_falls_behind_does_not_hold_up_the_clock(tmp_path):
    async def dawdle(count, line):
        await asyncio.sleep(0.025)

    agent = Puppet(on_frame=dawdle)
    case = perform(tmp_path, [{"pause": 5}], agent, wall=True)
    assert (case.status, case.clock.lateness_max_ms, len(agent.frames)) == ("ok", 0, 250)
    assert "slower than real time" in case.notes[0]


def test_waits_time_out_and_the_script_goes_on(tmp_path):
    steps = [{"wait": "agent_starts"}, {"wait": "agent_finishes", "timeout_s": 2}, {"pause": 1}]
    case = perform(tmp_path, steps, Puppet())
    assert (case.status, case.duration_s, len(case.notes)) == ("ok", 18, 2)


def test_waiting_for_a_finish_outlasts_a_slow_start(tmp_path, asked):
    steps = [*ASK, {"wait": "agent_finishes"}, {"say": OBJECTION}]
    case = perform(tmp_path, steps, Puppet(says(asked + 4, answer(2))))
    assert case.speech["user"][1][0] == pytest.approx(asked + 4 + 2 + 1.5, abs=0.005)


def test_a_played_file_counts_from_its_speech_and_not_its_ends(tmp_path, asked):
    clip = soxr.resample(channel(asked + 2, (0.5, speech(QUESTION))), RATE, 44100)
    soundfile.write(tmp_path / "clip.wav", np.stack([clip, clip], axis=1), 44100)
    case = perform(
        tmp_path, [{"play": "clip.wav", "expect": "take_turn"}], Puppet(says(asked + 1.2, answer(2)))
    )
    assert case.checks[0].latency_ms == pytest.approx(700, abs=10)
