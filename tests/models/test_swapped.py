"""No cache outlives a model that was swapped under the same name."""

import asyncio
import json
import os
import shutil

import numpy as np
import pytest

import duplex_sim
from duplex_sim.models import recognition
from duplex_sim.models.chat import language_model
from duplex_sim.models.hub import revision_of
from duplex_sim.models.recognition import Recogniser
from duplex_sim.models.synthesis import load_voice
from duplex_sim.models.whisper import Hypothesis
from tests.chat_server import ChatServer

AUDIO = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path / "cache"))


def transcripts(spec):
    recogniser = Recogniser(spec)
    return {recogniser.transcribe(AUDIO) for _ in range(2)}


def replies(spec):
    async def twice(model):
        answers = {(await model.reply([{"role": "user", "content": "Hi."}])).value for _ in range(2)}
        await model.close()
        return answers

    return asyncio.run(twice(language_model(spec)))


@pytest.mark.parametrize("ask", [transcripts, replies])
def test_an_endpoint_is_asked_again_by_each_command_unless_it_is_pinned(own_cache, ask):
    with ChatServer("a", "b", "c", "d") as server:
        pins = ["", "", ",revision=1", ",revision=1", ",revision=2"]
        answers = [ask(f"openai:url={server.url},model=m-2026-01-01{pin}") for pin in pins]
    assert answers == [{"a"}, {"b"}, {"c"}, {"c"}, {"d"}]


@pytest.fixture
def swap(monkeypatch, tmp_path):
    """Gives a model's folder new weights, with the same size and modification time as the old."""

    class SaysItsWeights:
        def __init__(self, folder, _):
            self.text = (folder / "weights").read_text()

        def transcribe(self, *_):
            return Hypothesis(self.text, [], False)

    def write(text):
        before = revision_of(str(folder))
        while revision_of(str(folder)) == before:  # until the file system's clock has ticked
            (folder / "weights").write_text(text)
            os.utime(folder / "weights", (0, 0))
        return str(folder)

    (folder := tmp_path / "model").mkdir()
    monkeypatch.setattr("duplex_sim.models.whisper.Whisper", SaysItsWeights)
    yield write
    recognition._shared_whisper.cache_clear()


def test_a_folder_that_changes_is_heard_again(own_cache, swap):
    assert [transcripts(swap(text)) for text in ("old", "new")] == [{"old"}, {"new"}]


def test_a_runs_stored_words_follow_the_folder(swap, scenario, tmp_path):
    path = scenario("cases: [{id: a, user: [{say: Good morning., expect: {action: says, text: lemon}}]}]")
    duplex_sim.run(path, "reference", out=tmp_path / "run", recogniser=swap("melon"))
    scored = duplex_sim.score(tmp_path / "run", recogniser=swap("lemon"))
    assert [check.verdict for check in scored.cases[0].checks] == ["pass"]


def test_a_hub_models_identity_follows_its_download(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    (refs := tmp_path / "models--some--whisper/refs").mkdir(parents=True)
    identities = [recognition.downloaded_revision("some/whisper")]
    for commit in "ab":
        (refs / "main").write_text(commit * 40)
        identities.append(recognition.downloaded_revision("some/whisper"))
    assert identities[0] is None
    assert len(set(identities)) == 3


def test_a_voice_whose_settings_change_speaks_again(own_cache, tmp_path):
    original, copy = load_voice("en_US-john-medium").path, tmp_path / "voice.onnx"
    shutil.copy(original, copy)
    settings, lengths = json.loads(original.with_suffix(".onnx.json").read_text("utf-8")), []
    for sample_rate in (22050, 8000):
        settings["audio"]["sample_rate"] = sample_rate
        (tmp_path / "voice.onnx.json").write_text(json.dumps(settings))
        lengths.append(len(load_voice(str(copy)).say("Good morning.")))
    assert lengths[1] > 2 * lengths[0]
