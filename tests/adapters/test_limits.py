"""A server that sends too much, or what would grow to it, costs one case, whose reason names the limit."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import sphn

from duplex_sim.agents.remote import limits
from duplex_sim.agents.remote.encoding import to_base64
from duplex_sim.agents.remote.pipecat import audio_frame, message_frame
from duplex_sim.errors import AgentError
from duplex_sim.timebase import RATE
from tests.adapters.peer import Server
from tests.adapters.peers.fun_audio_chat import FunAudioChatPeer
from tests.adapters.peers.gemini_live import GeminiLivePeer
from tests.adapters.peers.minicpm_o import MiniCpmOPeer
from tests.adapters.peers.moshi import MoshiPeer
from tests.adapters.peers.openai_live import Live
from tests.adapters.peers.openai_realtime import Realtime
from tests.adapters.peers.pcm import PcmTurns
from tests.adapters.peers.pipecat import PipecatPeer
from tests.adapters.short_call import short_call
from tests.adapters.test_contract import PEERS, each


def sending(kind, *messages):
    class Excessive(kind):
        async def greet(self):
            await super().greet()
            for message in messages:
                await self.socket.send(message)

    return Excessive


def reason_of(kind, folder):
    with Server(kind) as server:
        case, *_ = short_call(folder, server, length_s=60)  # the failure ends it
    assert case.status == "error"
    return case.reason


@each(PEERS)
def test_a_message_that_is_too_big(kind, tmp_path):
    assert "maximum of 16 MB" in reason_of(sending(kind, bytes(limits.MAX_MESSAGE + 1)), tmp_path)


def test_a_hello_that_is_too_big(tmp_path):
    class Boasts(PcmTurns):
        async def greet(self):
            await self.tell("hello", version=1, note="x" * limits.MAX_MESSAGE)

    assert "maximum of 16 MB" in reason_of(Boasts, tmp_path)


def test_what_was_recorded_until_then_is_kept(tmp_path):
    class Later(PcmTurns):
        async def listen(self):
            heard = 0
            async for piece in super().listen():
                if (heard := heard + len(piece)) == 2 * RATE:
                    await self.socket.send(bytes(limits.MAX_MESSAGE + 1))
                yield piece

    with Server(Later) as server:
        case, *_ = short_call(tmp_path, server, length_s=5)
    audio, _ = soundfile.read(Path(case.path) / "audio.flac")
    assert (case.status, "16 MB" in case.reason, np.abs(audio[:, 1]).max() > 0.1) == ("error", True, True)


@each([PcmTurns, Realtime, Live, GeminiLivePeer, MiniCpmOPeer, PipecatPeer])
def test_json_that_is_too_deep(kind, tmp_path):
    deep = json.loads("[" * 300 + "]" * 300)
    message = message_frame({"a": deep}) if kind is PipecatPeer else json.dumps({"a": deep})
    assert "maximum of 50 levels" in reason_of(sending(kind, message), tmp_path)


@pytest.mark.parametrize(
    ("text", "limit"), [("[" * 50_000, "50 levels"), ("[" + "0," * 100_000 + "0]", "100,000 values")], ids=len
)
def test_json_that_would_exhaust_the_stack_or_the_memory(text, limit):
    with pytest.raises(AgentError, match=limit):
        limits.read_json(text)


def test_json_at_the_limits_is_read():
    for text in ("[" * 50 + "]" * 50, json.dumps([[]] * 1000), json.dumps("{" * 1000)):
        assert limits.read_json(text.encode()) == json.loads(text)


@pytest.mark.parametrize(("rate", "limit"), [(1, "from 4000 to"), (4000, "maximum of 600 s")])
@each([GeminiLivePeer, PipecatPeer])
def test_a_low_sample_rate(kind, rate, limit, tmp_path):
    samples = np.zeros(601 * rate, np.float32)
    blob = {"data": to_base64(bytes(2 * len(samples))), "mimeType": f"audio/pcm;rate={rate}"}
    turn = json.dumps({"serverContent": {"modelTurn": {"parts": [{"inlineData": blob}]}}})
    message = audio_frame(samples, rate) if kind is PipecatPeer else turn
    assert limit in reason_of(sending(kind, message), tmp_path)


def silent_opus(seconds):
    writer = sphn.OpusStreamWriter(RATE)
    headers, page = (writer.append_pcm(np.zeros(960, np.float32)) for _ in range(2))
    return b"\x01" + headers + page * 25 * seconds


@each([MoshiPeer, FunAudioChatPeer])
def test_opus_that_decodes_to_too_much(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_AUDIO_S", 20)  # decoding the real limit takes seconds
    assert "maximum of 20 s" in reason_of(sending(kind, silent_opus(21)), tmp_path)


@pytest.mark.parametrize(
    ("messages", "limit"),
    [(["{}"] * 30_000, "10,000 messages"), ([f'{{"a": "{"x" * 15 * limits.MB}"}}'] * 20, "128 MB")],
    ids=["many", "large"],
)
def test_a_flood_that_no_adapter_passes_on(messages, limit):
    allowance = limits.Allowance()
    with pytest.raises(AgentError, match=limit):
        list(map(allowance.take, messages))


def test_a_server_that_keeps_pace_is_never_a_flood():
    allowance, second = limits.Allowance(), bytes(192_000 * 4)
    for _ in range(600):
        for _ in range(50):
            allowance.add_frame()
            allowance.take("done")
        allowance.take(second)
    with pytest.raises(AgentError, match="16 MB"):  # over WebRTC nothing else checks it
        allowance.take(bytes(limits.MAX_MESSAGE + 1))


def test_endless_usage_reports(tmp_path):
    report = json.dumps({"usageMetadata": {"a": "x" * limits.MB}})
    assert "maximum of 4 MB of usage" in reason_of(sending(GeminiLivePeer, *[report] * 5), tmp_path)


def test_endless_text(tmp_path):
    text = json.dumps({"type": "text", "text": "word " * 20_000})
    assert "maximum of 1,000,000 characters" in reason_of(sending(PcmTurns, *[text] * 11), tmp_path)
