import base64
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from duplex_sim.audio.files import wav_bytes
from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.items import Item, spoken
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError
from tests.chat_server import ChatServer, Raw

TEXTS = [Item(word, instruction=word) for word in ("one", "two", "three")]

OWN_CLASSES = """
import os
import duplex_sim

class Echo(duplex_sim.Responder):
    takes = ["text_alone"]

    async def respond(self, request):
        if request.instruction == "die":
            os._exit(9)
        if request.instruction == "raise":
            raise ValueError("no luck")
        if request.instruction == "bare":
            return "a string"
        return duplex_sim.Response(f"{request.instruction} {os.getpid()}")

class Reader(duplex_sim.Agent):
    supports_lockstep = True

    def open(self, line):
        line.send(duplex_sim.Text(line.prompt))
        return duplex_sim.Conversation(line)
"""


def gather(spec, items, out, required=("text",), **options):
    with Collector("test", spec, out, **options) as collector:
        collector.collect(items, [], required)
        collector.finish(BenchResults(benchmark="test"))
    return collector


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN_CLASSES)
    return tmp_path / "own.py"


@pytest.fixture
def question():
    return Item("q", spoken("What time is it?"), speech_to="wav/q.wav")


def test_an_endpoint_gets_audio_and_text_and_may_speak(tmp_path, question):
    speech = base64.b64encode(wav_bytes(np.full(8000, 0.1, np.float32), 16000)).decode()
    message = {"content": None, "audio": {"data": speech, "transcript": " Noon.\n"}}
    earlier = {"role": "assistant", "content": "Hello."}
    item = replace(question, instruction="Be brief.", system="Help.", history=[earlier])
    with ChatServer(Raw(200, json.dumps({"choices": [{"message": message}]}))) as server:
        answer = gather(f"openai:model=m,url={server.url},voice=v", [item], tmp_path).answers["q"]
    system, history, user = server.requests[0].body["messages"]
    assert (system["content"], history, user["content"][1]["text"]) == ("Help.", earlier, "Be brief.")
    sent = soundfile.info(io.BytesIO(base64.b64decode(user["content"][0]["input_audio"]["data"])))
    assert sent.duration == pytest.approx(soundfile.info(item.audio).duration, abs=0.001)
    assert (answer.text, soundfile.info(tmp_path / answer.speech).duration) == (" Noon.\n", 0.5)
    assert answer.rtf == pytest.approx(answer.fcl_ms / 500)


@pytest.mark.parametrize(
    ("spec", "change", "required", "message"),
    [
        ("openai:model=m,url=URL,input=text", {}, ["text"], "cannot take audio"),
        ("openai:model=m,url=URL", {}, ["speech"], "cannot give speech.*voice=NAME"),
        ("moshi:url=WS", {"instruction": "Shout."}, ["text"], "cannot take a text instruction"),
        ("silent", {"audio": None}, ["text"], "cannot take a request without audio"),
        ("silent", {"speech_to": "../q.wav"}, ["text"], "outside the run's folder"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_run(tmp_path, question, spec, change, required, message):
    with ChatServer("unused") as server, pytest.raises(InputError, match=message):
        gather(
            spec.replace("URL", server.url).replace("WS", server.url.replace("http", "ws")),
            [replace(question, **change)],
            tmp_path / "out",
            required=required,
        )
    assert not server.requests
    assert not (tmp_path / "out").exists()


def test_the_bridge_times_a_duplex_agent_on_the_clock(tmp_path, question):
    quick, slow = (
        gather(f"reference:endpoint_ms={ms}", [question], tmp_path / str(ms)).answers["q"]
        for ms in (400, 900)
    )
    assert slow.fcl_ms - quick.fcl_ms == pytest.approx(500, abs=20)
    assert quick.text.startswith("Thank you")
    assert soundfile.info(tmp_path / "400" / quick.speech).duration > 3


def test_a_duplex_agent_gets_the_text_as_its_prompt(tmp_path, question, own):
    item = replace(
        question, system="Help.", instruction="Shout.", history=[{"role": "user", "content": "Hi."}]
    )
    answer = gather(f"{own}:Reader", [item], tmp_path).answers["q"]
    assert answer.text == "Help.\n\nThe conversation so far:\nuser: Hi.\n\nShout."
    assert (answer.fcl_ms, soundfile.info(tmp_path / answer.speech).frames) == (None, 0)


def test_workers_share_a_users_class_and_survive_its_failures(tmp_path, own):
    items = [*TEXTS, *(Item(word, instruction=word) for word in ("raise", "bare", "die", "last"))]
    got = gather(f"{own}:Echo", items, tmp_path / "out", workers=2)
    assert [answer.text.split()[0] for answer in got.answers.values()] == ["one", "two", "three", "last"]
    assert len({answer.text.split()[1] for answer in got.answers.values()}) > 1
    assert "ValueError: no luck (at own.py:" in got.failures["raise"]
    assert "Return a duplex_sim.Response" in got.failures["bare"]
    assert "worker process died" in got.failures["die"]


@pytest.mark.local
def test_the_cascade_hears_and_speaks(tmp_path, question):
    with ChatServer("It is noon.") as server:
        answer = gather(f"local:model=m,url={server.url}", [question], tmp_path).answers["q"]
    assert server.requests[0].text == "What time is it?"
    assert soundfile.info(tmp_path / answer.speech).duration > 0.5
