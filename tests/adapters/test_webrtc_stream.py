"""What is played and heard of WebRTC's packets, on a clock that the test moves."""

from types import SimpleNamespace

import numpy as np
import pytest

from duplex_sim.agents.interface import Audio, EndOfUtterance, Text
from duplex_sim.agents.remote.openai_realtime import stream
from duplex_sim.errors import AgentError
from tests.sounds import ANSWER

LOUD, QUIET = np.full(960, 0.5, np.float32), np.zeros(960, np.float32)


class Call:
    def __init__(self):
        self.now, self.sent = 100.0, []
        self.stream = stream.Stream(SimpleNamespace(send=self.sent.append), SimpleNamespace(yields=True))

    def event(self, kind, **fields):
        self.stream.on_event({"type": kind, **fields})

    def reply(self, text):
        self.event("response.created")
        self.event("response.output_audio_transcript.delta", delta=text)

    def ticks(self, count, packet=None):
        for _ in range(count):
            self.now += 0.02
            if packet is not None:
                self.stream.on_packet(packet)
            self.stream.on_tick()

    def of(self, kind):
        return [event for event in self.sent if isinstance(event, kind)]


@pytest.fixture
def call(monkeypatch):
    call = Call()
    monkeypatch.setattr(stream, "time", SimpleNamespace(monotonic=lambda: call.now))
    return call


@pytest.mark.parametrize(
    ("ending", "heard", "cuts"), [("stopped", ANSWER, []), ("cleared", "the next one", [2])]
)
def test_the_words_of_a_cut_reply_end_near_its_sound_and_are_marked(call, ending, heard, cuts):
    call.reply(ANSWER)
    call.event("output_audio_buffer.started")
    call.ticks(36, LOUD)
    call.event(f"output_audio_buffer.{ending}")
    call.ticks(50, QUIET)
    assert "".join(event.text for event in call.of(Text)) == heard
    assert call.stream.texts_before_a_cut == cuts


def test_the_silence_that_a_stall_held_up_is_skipped(call):
    call.ticks(10, QUIET)
    call.ticks(25)
    for packet in [QUIET] * 25 + [LOUD] * 5:
        call.stream.on_packet(packet)
    assert call.stream.skipped_s == pytest.approx(0.48, abs=0.021)
    assert sum(event.samples.any() for event in call.of(Audio)) == 5


def test_without_silence_between_replies_a_cut_one_does_not_leak_into_the_next(call):
    call.reply("Yes.")
    call.ticks(21, LOUD)
    call.event("input_audio_buffer.speech_started")
    call.ticks(50)
    call.reply("No.")
    call.ticks(4, LOUD)  # what the jitter buffer still held
    call.ticks(10, LOUD / 2)
    assert [event.samples[0] for event in call.of(Audio)] == [0.5] * 21 + [0.25] * 10
    assert len(call.of(EndOfUtterance)) == 1


def test_audio_far_ahead_of_real_time_is_a_flood(call):
    with pytest.raises(AgentError, match="limit of 10 s"):
        list(map(call.stream.on_packet, [LOUD] * 510))


def test_endless_text_is_an_error_though_it_is_held_back(call):
    call.reply("x" * 600_000)
    with pytest.raises(AgentError, match="limit of 1,000,000 characters"):
        call.reply("x" * 600_000)
