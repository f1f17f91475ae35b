"""Holds the shipped model to its figures, on people and noises that its training never had."""

from dataclasses import asdict

import numpy as np
import soundfile
import soxr

import duplex_sim
from duplex_sim.speech.network import MODEL_PATH
from duplex_sim.timebase import RATE
from tests.reference_data import reference_data
from tests.sounds import AGENT, OBJECTION, QUESTION, speech


def library(folder):
    from training import corpora, mixing

    def spoken(*texts):
        sounds = (np.pad(soxr.resample(speech(text, AGENT), RATE, corpora.RATE), 4000) for text in texts)
        return [clip for sound in sounds for clip in corpora.utterances(sound)]

    made, people = corpora.Library(), sorted(folder.glob("talker-*.flac"))
    made.add("sentence", 1, [clip for path in people for clip in corpora.utterances(corpora.read(path))])
    made.add("synthetic", 1, spoken(QUESTION, OBJECTION))
    made.add("word", 1, spoken("Yeah.", "Okay.", "Right."))
    for kind, name in (("noise", "city"), ("music", "music")):
        made.add(kind, 1, corpora.clips_of(kind, corpora.read(folder / f"noise-{name}.flac"), name))
    time = np.arange(corpora.RATE // 2) / corpora.RATE
    room = np.random.default_rng(0).normal(0, 0.04, len(time)) * mixing.gain(-120 * time)
    made.add("room", 1, [corpora.Clip(np.concatenate([[1], room]))])
    return made


def test_the_model_is_small():
    assert MODEL_PATH.stat().st_size < 2_000_000


def test_replies_are_timed_and_backchannels_found_in_all_eight_conditions(tmp_path):
    folder = reference_data("real-audio")
    from training import evaluation  # At the top, it would make every test worker import scipy.

    maker = evaluation.CallMaker(library(folder), folder)
    maker.sentences, errors, found = maker.labelled, [], []
    for _, call in maker.calls(4):
        soundfile.write(tmp_path / "call.wav", np.stack([call.user, call.agent], axis=1), call.rate)
        events = duplex_sim.score(tmp_path / "call.wav").cases[0].events
        replies, backchannel = evaluation.judged(list(map(asdict, events)), call)
        errors += replies
        found.append(backchannel)
    assert np.mean(np.abs(errors) <= evaluation.RIGHT_MS) >= 0.85
    assert np.mean(np.abs(errors) > evaluation.RIGHT_MS) <= 0.06
    assert abs(np.nanmedian(errors)) <= 25
    assert np.mean(found) >= 0.9
