import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from duplex_sim.audio.samples import silence
from duplex_sim.errors import InputError
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.moonshine import Moonshine
from duplex_sim.models.recognition import TRUNCATED, WHISPER, Recogniser, windows
from duplex_sim.models.synthesis import load_voice
from duplex_sim.models.whisper import Hypothesis, Whisper
from duplex_sim.timebase import from_s
from tests.chat_server import ChatServer, Raw


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path))


def noise(seed, seconds=1):
    return np.random.default_rng(seed).normal(0, 0.1, from_s(seconds)).astype(np.float32)


def test_an_endpoint_gets_a_wav_and_its_options(own_cache):
    with ChatServer(" Hello  there. ") as server:
        recogniser = Recogniser(f"openai:url={server.url}/audio/transcriptions?key=hunter22,model=m", "fr")
        assert recogniser.transcribe(noise(0)) == "Hello there."
    [request] = server.requests
    assert (request.body["model"], request.body["language"]) == (b"m", b"fr")
    assert soundfile.info(io.BytesIO(request.body["file"])).duration == 1
    assert "hunter22" not in recogniser.model


def test_gpt_transcribe_gets_a_list_of_languages_and_a_region_is_dropped():
    with ChatServer("Hola.") as server:
        Recogniser(f"openai:url={server.url}", "ES-mx").recognise(noise(0))
    assert {name: value for name, value in server.requests[0].body.items() if "lang" in name} == {
        "languages[]": b"es"
    }


def test_the_same_audio_is_recognised_once_whoever_asks(own_cache):
    with ChatServer("one", "two", "three", delay_s=0.05) as server, ThreadPoolExecutor(4) as pool:
        spec = f"openai:url={server.url},revision=1"
        assert list(pool.map(Recogniser(spec).transcribe, [noise(0) for _ in range(4)])) == ["one"] * 4
        assert Recogniser(spec).transcribe(noise(0)) == "one"
        assert Recogniser(spec).transcribe(noise(1)) == "two"
        assert Recogniser(f"{spec},model=other").transcribe(noise(0)) == "three"


@pytest.mark.parametrize("fault", [Raw(400), Raw(200, "<html>"), Raw(200, '{"text": null}')])
def test_a_failure_is_neither_silence_nor_cached(own_cache, fault):
    with ChatServer(fault, "Hello.") as server:
        recogniser = Recogniser(f"openai:url={server.url}")
        with pytest.raises(ModelUnavailable, match=server.url):
            recogniser.transcribe(noise(0))
        assert recogniser.transcribe(noise(0)) == "Hello."


def test_a_refused_key_is_tried_once(own_cache):
    with ChatServer(Raw(401)) as server:
        recogniser = Recogniser(f"openai:url={server.url}")
        for seed in range(3):
            with pytest.raises(ModelUnavailable, match="HTTP 401"):
                recogniser.transcribe(noise(seed))
    assert len(server.requests) == 1


def test_long_audio_is_cut_in_its_pauses_and_nothing_is_lost():
    audio = np.random.default_rng(0).normal(0, 0.1, from_s(70)).astype(np.float32)
    for start_s, length_s in [(24, 0.05), (26, 0.3), (51, 0.3)]:  # the first is only a consonant's closure
        audio[from_s(start_s) : from_s(start_s + length_s)] = 0
    first, second, third = windows(audio)
    assert from_s(26) < len(first) < from_s(26.3)
    assert from_s(51) < len(first) + len(second) < from_s(51.3)
    assert np.array_equal(np.concatenate([first, second, third]), audio)


def test_audio_that_fits_is_not_cut():
    assert [len(window) for window in windows(silence(from_s(30)))] == [from_s(30)]


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser()


def say(text):
    return load_voice("en_US-ljspeech-medium").say(text)


def test_speech_is_transcribed_repeatably_and_quietly(recogniser, capfd, recwarn, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    audio = say("What are your opening hours on Sunday?")
    text = recogniser.recognise(audio)
    assert "opening hours on sunday" in text.lower()
    assert recogniser.recognise(audio) == text
    assert [len(each) for each in recogniser.revision.split("+")] == [40, 40]
    assert capfd.readouterr().out == ""
    assert [str(warning.message) for warning in recwarn] == []


@pytest.mark.local
def test_words_after_thirty_seconds_are_kept(recogniser):
    things = ["garden", "window", "kitchen", "river", "mountain", "station", "library", "market", "bridge"]
    sentences = [say(f"Yesterday morning we walked slowly over to the {thing}.") for thing in things]
    audio = np.concatenate([part for sentence in sentences for part in (sentence, silence(from_s(1)))])
    assert len(audio) > from_s(35)
    words = recogniser.recognise(audio).lower().replace(".", " ").split()
    assert [word for word in words if word in things] == things


@pytest.mark.parametrize(
    ("in_short_window", "expected"),
    [
        (("Yes, please.", -0.1), "Yes, please."),
        (("Yes, peas.", -0.9), "whole"),
        (("Yes. yes.", -0.1), "whole"),
    ],
)
def test_a_doubtful_short_window_gives_way_to_the_whole_one(monkeypatch, in_short_window, expected):
    monkeypatch.setattr(
        Whisper,
        "_decode",
        lambda _, __, s, ___: Hypothesis(*(("whole", 0) if s == 30 else in_short_window), False),
    )
    assert Recogniser(WHISPER).recognise(noise(0)) == expected
    assert Recogniser(WHISPER, quick=False).recognise(noise(0)) == "whole"


@pytest.mark.parametrize(
    ("draft", "language", "expected"),
    [
        (Hypothesis("Yes, please.", [-0.1] * 3, False), None, "Yes, please."),
        (Hypothesis("Yes, please.", [-0.1] * 3, False), "en-GB", "Yes, please."),
        (Hypothesis("Yes, please.", [-0.1] * 3, False), "es", "whisper es"),
        (Hypothesis("See, por favour.", [-0.5] * 3, False), None, "whisper None"),
        (Hypothesis("One doubtful phrase", [0] * 30 + [-1] * 5, False), "en", "whisper en"),
        (Hypothesis("4, 9, 11", [0] * 9 + [-1.2], False), None, "whisper None"),
        (Hypothesis("six six six", [0] * 9, True), None, "whisper None"),
    ],
)
def test_whisper_hears_other_languages_and_what_moonshine_doubts(monkeypatch, draft, language, expected):
    monkeypatch.setattr(Moonshine, "transcribe", lambda *_: draft)
    monkeypatch.setattr(
        Whisper, "transcribe", lambda _, __, code, ___: Hypothesis(f"whisper {code}", [], False)
    )
    assert Recogniser(language=language).recognise(noise(0)) == expected


def test_a_phrase_that_both_models_skip_is_heard_on_its_own(monkeypatch):
    """Each stand-in hears only the first tone of a clip, as the real ones keep to the first language."""

    def first_phrase(_, audio, *__):
        tone = np.abs(np.fft.rfft(audio[4000:20000])).argmax()
        return Hypothesis(
            "This is said in English, at some length." if tone < 500 else "Y esto se dice en español.",
            [0],
            False,
        )

    monkeypatch.setattr(Moonshine, "transcribe", first_phrase)
    english, spanish = (np.sin(2 * np.pi * hz * np.arange(from_s(2)) / from_s(1)) / 4 for hz in (300, 900))
    audio = np.concatenate([english, silence(from_s(0.3)), spanish]).astype(np.float32)
    assert (
        Recogniser().recognise(audio) == "This is said in English, at some length. Y esto se dice en español."
    )


def test_text_that_the_token_limit_cut_is_marked(monkeypatch, recogniser):
    for limit in ("_SPARE_TOKENS", "_TOKENS_PER_S"):
        monkeypatch.setattr(f"duplex_sim.models.moonshine.{limit}", 0)
    monkeypatch.setattr("duplex_sim.models.whisper._SPARE_TOKENS", 3)
    monkeypatch.setattr("duplex_sim.models.whisper._ENGLISH_TOKENS_PER_S", 0)
    assert recogniser.recognise(say("Good morning to you all, my friends.")) == f"Good morning to {TRUNCATED}"


def test_a_scrap_of_audio_is_no_error(recogniser):
    assert isinstance(recogniser.recognise(noise(0, seconds=0.03)), str)


def test_a_hum_is_not_followed_by_an_empty_sentence():
    """piper-tts 1.3 made this last 573 ms."""
    assert len(load_voice("en_US-ljspeech-medium").synthesise("Mm-hm.")) < from_s(0.45)


def test_no_audio_gives_no_words(recogniser):
    assert recogniser.transcribe(silence(0)) == ""


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match=r"llama model.*Name a Whisper model"):
        Recogniser(str(tmp_path)).load()
