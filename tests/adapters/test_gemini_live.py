import asyncio
import contextlib
import json
from types import SimpleNamespace

import pytest
import soxr
from google import genai
from google.genai import live, types

from duplex_sim.agents.registry import resolve
from duplex_sim.timebase import RATE
from tests.adapters.peer import Server
from tests.adapters.peers.gemini_live import GeminiLivePeer, model_turn, read_setup
from tests.adapters.short_call import short_call
from tests.sounds import answer

KEY = "not-a-real-key-0123"


def scripted(*contents):
    class Kind(GeminiLivePeer):
        reply_at_s = 0.1

        async def speak(self, *_):
            for content in contents:
                await self.content(**content)

    return Kind


async def what_the_sdk_sends(monkeypatch, model, config):
    """Its address, headers and first message, taken by a stand-in for its socket."""
    seen = SimpleNamespace()

    class Socket:
        async def send(self, message):
            seen.setup = message

        async def recv(self, **_):
            return b'{"setupComplete": {}}'

    @contextlib.asynccontextmanager
    async def connect(url, additional_headers, **_):
        seen.url, seen.headers = url, additional_headers
        yield Socket()

    monkeypatch.setattr(live, "ws_connect", connect)
    client = genai.Client(api_key=KEY, vertexai=False)
    async with client.aio.live.connect(model=model, config=config):
        return seen


@pytest.mark.parametrize("variable", ["GEMINI_API_KEY", "GOOGLE_API_KEY"])
def test_every_option_is_sent_as_googles_sdk_sends_it(variable, tmp_path, monkeypatch):
    detection = {
        "start_of_speech_sensitivity": "START_SENSITIVITY_LOW",
        "end_of_speech_sensitivity": "END_SENSITIVITY_HIGH",
        "prefix_padding_ms": 0,
        "silence_duration_ms": 300,
    }
    config = types.LiveConnectConfig(
        response_modalities=["AUDIO"],
        temperature=0.5,
        speech_config={"voice_config": {"prebuilt_voice_config": {"voice_name": "Zephyr"}}},
        system_instruction={"parts": [{"text": "Be brief."}]},
        output_audio_transcription={},
        realtime_input_config={
            "automatic_activity_detection": detection,
            "activity_handling": "NO_INTERRUPTION",
        },
        proactivity={"proactive_audio": True},
    )
    theirs = asyncio.run(what_the_sdk_sends(monkeypatch, "some-model", config))
    monkeypatch.setenv(variable, KEY)
    with Server(GeminiLivePeer) as server:
        options = "model=some-model,voice=Zephyr,temperature=0.5,start_sensitivity=low,prefix_ms=0"
        short_call(tmp_path, server, f"{options},endpoint_ms=300,yields=false,proactive=true", 0.1)
    (ours,) = server.peers
    assert read_setup(ours.first_message) == read_setup(theirs.setup)
    assert ours.socket.request.headers["x-goog-api-key"] == theirs.headers["x-goog-api-key"]
    assert resolve("gemini-live", {}).agent.url == theirs.url.replace(".com//", ".com/").replace(
        ".v1beta.", ".v1."
    )
    assert KEY not in ours.socket.request.path
    assert not any(KEY in path.read_text() for path in (tmp_path / "run").rglob("*.json*"))


def test_an_empty_prompt_is_left_out_and_usage_is_kept(tmp_path):
    class Prompt(GeminiLivePeer):
        reply_at_s = 0.1

    with Server(Prompt) as server:
        *_, details = short_call(tmp_path, server, prompt="")
    assert "systemInstruction" not in json.loads(server.peers[0].first_message)["setup"]
    assert details["usage"] == [{"totalTokenCount": 57}]


@pytest.mark.parametrize("after", [{"turn_complete": True}, {}], ids=["turn_complete", "nothing"])
def test_an_interruption_drops_a_finished_reply_and_the_next_is_heard(after, tmp_path):
    kind = scripted(
        {"model_turn": model_turn(answer(20)), "generation_complete": True},
        {"interrupted": True},
        {"output_transcription": {"text": "Late words."}, **after},
        {
            "model_turn": model_turn(answer(0.3)),
            "output_transcription": {"text": "Yes?"},
            "turn_complete": True,
        },
    )
    with Server(kind) as server:
        case, log, _ = short_call(tmp_path, server, length_s=2)
    assert log["clear"][0]["dropped"] > 18 * RATE
    assert sum(chunk["heard"] for chunk in log["audio"] if chunk["utterance"] == 1) == 0.3 * RATE
    assert [(text["utterance"], text["text"]) for text in log["text"]] == [(0, "Late words."), (1, "Yes?")]
    assert case.status == "ok"


def test_the_rate_comes_from_the_mime_type(tmp_path):
    turn = model_turn(soxr.resample(answer(0.5), RATE, 16_000), rate=16_000)
    with Server(scripted({"model_turn": turn, "turn_complete": True})) as server:
        _, log, _ = short_call(tmp_path, server)
    assert sum(chunk["length"] for chunk in log["audio"]) / RATE == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("code", "reason", "cure", "attempts"),
    [
        (1011, "You exceeded your current quota.", "run fewer at once", 2),
        (1011, "Internal error encountered.", "Check the options", 1),
        (1007, "API key not valid.", "Check GEMINI_API_KEY", 1),
        (1008, "models/x is not found for API version v1.", "v1beta", 1),
    ],
)
def test_a_close_is_explained_by_its_words(code, reason, cure, attempts, tmp_path, monkeypatch):
    monkeypatch.setattr("duplex_sim.engine.batch._RATE_RETRIES", 0)

    class Refuses(GeminiLivePeer):
        async def reject(self):
            await self.socket.close(code, reason)

    with Server(Refuses, "rejects") as server:
        case, *_ = short_call(tmp_path, server, "retries=1")
    assert (case.status, server.attempts) == ("error", attempts)
    assert reason in case.reason
    assert cure in case.reason


def test_the_connection_limit_is_an_error_with_a_cure(tmp_path):
    class Leaves(scripted()):
        async def speak(self, *_):
            await self.say(go_away={"time_left": "0s"})
            await self.socket.close(1008)

    with Server(Leaves) as server:
        case, *_ = short_call(tmp_path, server)
    assert (case.status, case.fault, "Split the case" in case.reason) == ("error", "ours", True)
