"""Which words are heard, and where replies end, over WebRTC, on a clock that the test moves."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from duplex_sim.agents.interface import EndOfUtterance, Text
from duplex_sim.agents.remote import rtp
from duplex_sim.agents.remote.openai_realtime import OpenAIRealtime, webrtc
from duplex_sim.errors import AgentError
from tests.sounds import ANSWER

LOUD, QUIET = np.full(960, 0.5, np.float32), np.zeros(960, np.float32)


class Call:
    def __init__(self):
        self.now, self.sent = 100.0, []
        line, self.numbers = SimpleNamespace(send=self.sent.append, tools=()), itertools.count()
        self.stream = OpenAIRealtime(url="ws://127.0.0.1", transport="webrtc").open(line)
        self.receiver = self.stream.receiver
        self.receiver._decode = lambda packet: packet.payload

    def event(self, kind, **fields):
        self.stream.on_event({"type": kind, **fields})

    def reply(self, text):
        self.event("response.created")
        self.event("response.output_audio_transcript.delta", delta=text)

    def ticks(self, count, packet=None):
        for _ in range(count):
            self.now += 0.02
            if packet is not None:
                number = next(self.numbers)
                fields = {"sequence_number": number, "timestamp": number * 960, "ssrc": 1, "marker": 0}
                self.receiver.take(SimpleNamespace(payload=packet, **fields))
            self.stream.on_tick()

    def of(self, kind):
        return [event for event in self.sent if isinstance(event, kind)]


@pytest.fixture
def call(monkeypatch):
    call = Call()
    for module in (webrtc, rtp):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: call.now))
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


def test_without_silence_between_replies_the_gap_after_a_cut_one_is_no_underrun(call):
    call.reply("Yes.")
    call.ticks(21, LOUD)
    call.ticks(10)
    assert not call.of(EndOfUtterance)
    call.event("input_audio_buffer.speech_started")
    call.ticks(10)
    assert len(call.of(EndOfUtterance)) == 1


def test_endless_text_is_an_error_though_it_is_held_back(call):
    call.reply("x" * 600_000)
    with pytest.raises(AgentError, match="maximum of 1,000,000 characters"):
        call.reply("x" * 600_000)
