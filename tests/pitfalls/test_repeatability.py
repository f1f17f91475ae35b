"""Ways in which one conversation gets two different scores."""

import re
import shutil
import uuid
from pathlib import Path

import numpy as np
import soundfile

import duplex_sim
from duplex_sim import Audio, Clear, EndOfUtterance, Text
from duplex_sim.figures.comparison import compare
from duplex_sim.recording import store
from duplex_sim.speech import vad
from duplex_sim.speech.tracker import SpeechTracker
from duplex_sim.timebase import RATE, TICK
from tests.chat_server import ChatServer
from tests.puppet import Puppet, record
from tests.sounds import AGENT, ANSWER, QUESTION, USER, answer, channel, speech


def judge(server):
    return f"openai:model={uuid.uuid4().hex},url={server.url},tries=2"  # a model that no cache has seen


def rating(score):
    return {"rationale": "Fine.", "register_fit": 3, "content_fit": 3, "score": score}


def test_each_channel_has_its_own_detector_state():
    sounds = channel(4, (0.5, answer(3.5))), channel(4, (0, speech(QUESTION) / 30))
    alone, first, second = SpeechTracker(), SpeechTracker(), SpeechTracker()
    alone.feed(sounds[1])
    expected = alone.speech()
    for at in range(0, 4 * RATE, TICK):
        for tracker, sound in zip((first, second), sounds, strict=True):
            tracker.feed(sound[at : at + TICK])
            tracker.catch_up()
    assert second.speech() == expected != []


def test_a_call_scores_the_same_after_another_as_alone(tmp_path):
    for name, start_s in (("a.wav", 5), ("b.wav", 0)):  # one ends in speech, and the other starts with it
        call = channel(6, (0, speech(QUESTION))), channel(6, (start_s, answer(1)))
        soundfile.write(tmp_path / name, np.stack(call, axis=1), RATE)
    (alone,) = duplex_sim.score(tmp_path / "b.wav").cases
    assert duplex_sim.score([tmp_path / "a.wav", tmp_path / "b.wav"]).cases[1] == alone


def test_a_run_and_two_fresh_scorings_find_the_same_events_with_a_named_detector(tmp_path):
    (case,) = duplex_sim.run("barge_in", out=tmp_path).cases
    assert {"take_turn", "yield"} <= {event.kind for event in case.events}
    measurements = Path(case.path, "measurements.json")
    for _ in range(2):
        measurements.unlink()
        assert duplex_sim.score(tmp_path).cases[0].events == case.events
    manifest = store.load(measurements.parent).manifest
    assert (manifest.detector, manifest.models["silero"]) == ("silero", vad.SILERO_SHA256)


def test_runs_in_different_voices_are_not_paired_and_a_lost_recording_is_named(scenario, tmp_path):
    def run(voice):
        path = scenario(f"cases: [{{id: hello, voice: {voice}, user: [say: '{QUESTION}']}}]")
        return voice, duplex_sim.run(path, "silent", out=tmp_path / voice)

    (comparison,) = compare([run(USER), run(AGENT)]).comparisons
    assert (comparison.paired, "caller's audio" in comparison.notes[0]) == (False, True)
    (audio,) = (tmp_path / USER).rglob("audio.flac")
    shutil.rmtree(audio.parent)
    results = duplex_sim.score([tmp_path / USER, tmp_path / AGENT])
    assert any(audio.parent.name in note for note in results.notes)


def test_text_that_comes_after_a_cut_reaches_the_judge_as_that_reply_cut_off(tmp_path):
    agent = Puppet(
        (1, Audio(answer(), "a"), EndOfUtterance("a")),
        (4.5, Clear()),
        (6, Text("Go on.", "b"), Audio(speech("Go on.", AGENT), "b"), EndOfUtterance("b")),
        (6.5, Text(ANSWER, "a")),
    )
    folder = record(tmp_path, [{"pause": 8}], agent, prompt="You sell tickets.")
    with ChatServer(rating(50)) as server:
        duplex_sim.score(folder, judge=judge(server))
    (request,) = server.requests
    assert re.search(r'Agent \(cut off\): "the next .* the far platform .*"\nAgent: "Go on."', request.text)
    assert "river" not in request.text


def test_a_wavering_judge_shows_its_spread_moves_no_gate_and_is_not_asked_again(scenario, tmp_path):
    ask = {"say": QUESTION, "expect": "take_turn"}
    answers = {"north": rating(62), "south": rating(58), "east": "I would rather not."}
    cases = [{"id": way, "prompt": f"Trains go {way}bound.", "user": [ask]} for way in answers]
    path = scenario(f"limits: {{min_ias: 60}}\ncases: {cases}")

    def reply(request):
        return next(said for way, said in answers.items() if f"{way}bound" in request.text)

    with ChatServer(reply) as server:
        results = duplex_sim.run(path, judge=judge(server), out=tmp_path / "run")
        assert len(server.requests) == 4
        again = duplex_sim.score(tmp_path / "run")
        assert len(server.requests) == 4
    pas = results.summary[0].pas
    assert {case.id: case.pas for case in results.cases} == {"north": 62, "south": 58, "east": None}
    assert (pas.scores["all"], pas.scored, pas.unscored) == (60, 2, 1)
    assert pas.estimates["all"].low < 60 < pas.estimates["all"].high
    assert [limit.passed for limit in results.limits] == [True]
    assert (again.summary[0].pas, again.limits) == (pas, results.limits)
