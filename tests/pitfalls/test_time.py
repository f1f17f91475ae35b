"""Ways in which a harness puts speech at the wrong time."""

import asyncio

import numpy as np
import pytest
import soundfile
import soxr

import duplex_sim
from duplex_sim import Audio, EndOfUtterance
from duplex_sim.audio.files import read_mono
from duplex_sim.models.synthesis import Voice
from duplex_sim.recording import store
from duplex_sim.speech import vad
from duplex_sim.timebase import RATE, from_s
from tests.puppet import Puppet, perform, read_channels, record, says
from tests.sounds import OBJECTION, QUESTION, answer, channel, noise, seconds, speech


def test_twenty_replies_sent_in_bursts_move_neither_channel(tmp_path):
    asked = seconds(speech(QUESTION))
    turns = [turn * (asked + 6) for turn in range(20)]
    agent = Puppet(*(says(at_s + asked + 0.4, answer(5)) for at_s in turns))
    case = perform(tmp_path, [{"say": QUESTION}, {"pause": 6}] * 20, agent, wall=True)
    for speaker, span in (("user", (0, asked)), ("agent", (asked + 0.4, asked + 5.4))):
        np.testing.assert_allclose(case.speech[speaker], np.add.outer(turns, span), atol=0.01)
    assert case.timing.response_latency_ms == pytest.approx([400] * 20, abs=10)


def test_our_stall_in_mid_reply_costs_the_agent_nothing(tmp_path):
    async def stall(count, line):
        if count == 200:
            asyncio.get_running_loop().block(0.5)

    steps = [{"say": QUESTION, "expect": "take_turn"}, {"pause": 5}]
    agent = Puppet(says(seconds(speech(QUESTION)) + 0.4, answer(3)), on_frame=stall)
    case = perform(tmp_path, steps, agent, wall=True)
    assert (case.status, case.underruns, case.checks[0].verdict) == ("ok", 0, "pass")
    assert case.timing.response_latency_ms == pytest.approx([400], abs=10)


@pytest.mark.parametrize(("replies", "verdict"), [(1, "pass"), (0, "fail")])
def test_a_greeting_is_one_utterance_and_does_not_answer_the_question(tmp_path, replies, verdict):
    steps = [{"pause": 5 - seconds(speech(QUESTION))}, {"say": QUESTION, "expect": "take_turn"}]
    case = perform(tmp_path, steps, Puppet(says(0.2, answer(1.2)), *[says(5.6, answer(2))] * replies))
    assert case.speech["agent"][0] == pytest.approx((0.2, 1.4), abs=0.01)
    assert (len(case.speech["agent"]), case.checks[0].verdict) == (1 + replies, verdict)
    assert case.timing.response_latency_ms == pytest.approx([600] * replies, abs=5)


@pytest.mark.parametrize("hangover_ms", [200, 500, 800])
def test_a_gap_does_not_depend_on_how_late_the_detector_lets_go(tmp_path, monkeypatch, hangover_ms):
    held = []

    class Lingering(vad.Silero):
        left = 0  # frames

        def __call__(self, *heard):
            chances = super().__call__(*heard).copy()
            for index, chance in enumerate(chances):
                self.left = hangover_ms // 32 if chance >= 0.5 else self.left - 1
                if chance < 0.5 and self.left >= 0:
                    chances[index] = 1
                    held.append(index)
            return chances

    monkeypatch.setitem(vad.DETECTORS, "silero", Lingering)
    user = channel(8, (0.5, speech(QUESTION))) + noise(8 * RATE, 1e-4)  # digital silence skips the detector
    agent = channel(8, (0.5 + seconds(speech(QUESTION)) + 0.7, answer(2)))
    soundfile.write(tmp_path / "call.wav", np.stack([user, agent], axis=1), RATE)
    (case,) = duplex_sim.score(tmp_path / "call.wav").cases
    assert len(held) >= hangover_ms // 32
    assert case.timing.response_latency_ms == pytest.approx([700], abs=32)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 24_000, 44_100, 48_000])
def test_a_file_keeps_its_length_and_pitch_at_any_rate_and_width(tmp_path, rate, channels):
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    soundfile.write(tmp_path / "tone.wav", np.stack([tone] * channels, axis=1), rate)
    read = read_mono(tmp_path / "tone.wav")
    assert (len(read), np.abs(np.fft.rfft(read)).argmax()) == (RATE, 440)


def test_a_pause_between_chunks_at_another_rate_loses_no_sound_and_adds_no_click(tmp_path):
    sweep = (0.5 * np.sin(2 * np.pi * 1500 * (np.arange(16_000) / 16_000) ** 2)).astype(np.float32)
    chunks = np.split(sweep, np.sort(np.random.default_rng(0).integers(1, len(sweep), 19)))
    resumes_s = 1.3 + sum(map(len, chunks[:10])) / 16_000

    def played(*cues):
        folder = record(tmp_path, [{"pause": 3}], Puppet(*cues, output_rate=16_000))
        return read_channels(store.load(folder))[1]

    whole = played(says(1, sweep))
    paused = played((1, *map(Audio, chunks[:10])), (resumes_s, *map(Audio, chunks[10:]), EndOfUtterance()))
    assert np.flatnonzero(paused)[-1] - np.flatnonzero(whole)[-1] == pytest.approx(from_s(0.3), abs=48)
    np.testing.assert_allclose(paused[np.abs(paused) > 0], whole[np.abs(whole) > 0], atol=1e-4)
    exact = soxr.resample(sweep, 16_000, RATE)
    np.testing.assert_allclose(whole[RATE + 100 : 2 * RATE - 100], exact[100:-100], atol=0.01)


def test_speech_is_synthesised_before_any_clock_starts_so_a_slow_voice_delays_nothing(
    scenario, tmp_path, monkeypatch
):
    agent, clip, frames_by_then = Puppet(says(3, answer(4))), speech(OBJECTION), []

    def say(voice, text):
        frames_by_then.append(len(agent.frames))
        return clip

    monkeypatch.setattr(Voice, "say", say)
    lines = [f"Line {number} of {tmp_path.name}." for number in range(4)]  # in no cache
    path = scenario(
        "cases:\n"
        f"  - {{id: one, user: [say: {lines[0]}, wait: agent_starts, pause: 1, say: {lines[1]}]}}\n"
        f"  - {{id: two, user: [say: {lines[2]}, wait: agent_starts, pause: 1, say: {lines[3]}]}}\n"
    )
    results = duplex_sim.run(path, agent, out=tmp_path / "run")
    assert frames_by_then == [0] * 4
    assert [case.speech["user"][-1][0] for case in results.cases] == pytest.approx([4, 4], abs=0.01)
