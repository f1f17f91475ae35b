import asyncio

import numpy as np
import pytest

from duplex_sim.agents.builtin.reference import Listener, Silent
from duplex_sim.engine import conversation
from duplex_sim.recording import store
from duplex_sim.scoring import measure
from duplex_sim.speech.tracker import SpeechTracker
from duplex_sim.timebase import RATE, TICK
from tests.puppet import Puppet, perform, record, says
from tests.sounds import QUESTION, answer, channel, noise, speech


def test_what_was_measured_live_is_what_the_stored_audio_gives(tmp_path):
    hiss = noise(3 * RATE, 0.002)
    agent = Puppet(says(3.1234, answer(3) * 0.777 + hiss), says(9, answer(6) * 0.31))
    recording = store.load(record(tmp_path, [{"say": QUESTION}, {"pause": 15}], agent))
    live = store.read_derived(recording, measure.FILE, measure.Measurements)
    assert len(live.agent_speech) == 2
    recording.derived = {measure.FILE: None}
    assert live == measure.measure(recording, "silero")


@pytest.mark.parametrize("delay_s", [0.05, 0.5])
def test_an_agents_echo_of_the_scripted_user_is_not_its_speech(tmp_path, delay_s):
    said = speech(QUESTION)
    agent = Puppet(says(delay_s, 0.1 * said), says(6, answer(2)))
    case = perform(tmp_path, [{"say": QUESTION}, {"pause": 7}], agent)
    assert case.speech["agent"] == [pytest.approx((6, 8), abs=0.01)]


def test_a_listener_keeps_the_start_of_a_monologue():
    listener, heard = Listener(), []
    for frame in np.split(channel(47, (1, answer(45))), 47 * RATE // TICK):
        heard += filter(None, [listener.hear(frame)])
        listener.rest_before((listener.now // RATE + 1) * RATE)
    assert [round(edge / RATE, 1) for edge in heard[-1]] == [1, 46]


def test_a_conversation_stops_at_the_longest_that_a_recording_may_be(tmp_path, monkeypatch):
    monkeypatch.setattr(conversation, "_LONGEST", 2 * RATE)
    case = perform(tmp_path, [{"pause": 5}], Silent())
    assert (case.status, case.duration_s) == ("error", 2)
    assert "maximum of 6 hours" in case.reason


@pytest.mark.parametrize(("work_s", "batch_s", "put_off_s"), [(0, 0.96, 0), (0.005, 1.92, 0.2)])
def test_a_late_loop_puts_off_analysis_but_not_for_long(work_s, batch_s, put_off_s, tmp_path, monkeypatch):
    async def work(count, line):
        asyncio.get_running_loop().block(work_s)

    analysed, catch_up = [], SpeechTracker.catch_up
    monkeypatch.setattr(SpeechTracker, "catch_up", lambda it: (analysed.append(it.length), catch_up(it)))
    agent = Puppet(says(0.5, answer(2)), on_frame=work)
    recording = store.load(record(tmp_path, [{"pause": 2}, {"wait": "agent_finishes"}], agent, wall=True))
    assert max(np.diff([0, *analysed])) == batch_s * RATE
    assert recording.manifest.length / RATE == pytest.approx(2.5 + 1.5 + put_off_s, abs=0.05)
