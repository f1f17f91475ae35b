"""Broken sentences, a voice's own pauses, and an agent that greets first."""

from itertools import pairwise

import numpy as np
import pytest

import duplex_sim
from duplex_sim.engine.script import speak
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.schema import DEFAULT_VOICE, Step, continuation
from duplex_sim.speech.levels import loud_spans
from duplex_sim.timebase import to_ms
from tests.puppet import Puppet, record, says
from tests.sounds import answer


@pytest.mark.parametrize(
    ("first", "between", "second", "is_one"),
    [
        ("A table for", {"pause": 2}, "Tuesday.", True),
        ("a table for", {"pause": 2}, "two", True),
        ("Four one seven,", {"pause": 1}, "Maple Street", True),
        ("I was thinking...", {"pause": 1}, "Maybe Tuesday.", True),
        ("Is that you?", {"pause": 1}, "it is me.", False),
        ('She said "no."', {"pause": 1}, "and left.", False),
        ("What are your hours", {"pause": 5}, "Hello are you there", False),
        ("A table for", {"wait": "agent_finishes"}, "two.", False),
        ("A table for", {"cough": 1}, "two.", False),
    ],
)
def test_which_lines_are_one_sentence(first, between, second, is_one):
    assert continuation([Step(say=first), Step(**between), Step(say=second)], 0) == (2 if is_one else None)


def test_a_broken_sentence_is_cut_where_the_text_breaks():
    voice = load_voice(DEFAULT_VOICE)
    # The voice runs "in the" together as one word.
    first, second = "I left my keys in", "the little blue car behind the station."
    sounds = speak(voice, [Step(say=first), Step(pause=0.2), Step(say=second)])
    for sound, text in ((sounds[0], first), (sounds[2], second)):
        assert len(sound) != len(voice.say(text))
        assert len(sound) == pytest.approx(len(voice.say(text)), rel=0.25)
    assert abs(sounds[0][-24:]).max() < 0.05, "the cut would click"


def test_before_a_long_pause_a_comma_is_no_ending_and_after_it_the_voice_starts_afresh():
    voice = load_voice(DEFAULT_VOICE)
    sounds = speak(voice, [Step(say="Four one seven,"), Step(pause=1), Step(say="Maple Street.")])
    assert np.array_equal(sounds[0], voice.say_in_parts(["Four one seven", "Maple Street."])[0])
    assert np.array_equal(sounds[2], voice.say("Maple Street."))


def test_a_line_that_trails_off_plays_none_of_what_would_follow():
    voice = load_voice(DEFAULT_VOICE)
    (sound,) = speak(voice, [Step(say="I left my keys in...")]).values()
    assert len(sound) == pytest.approx(len(voice.say("I left my keys in")), rel=0.25)


def test_a_voices_own_pause_is_no_gap():
    def longest_pause_ms(sound):
        return max(to_ms(after.start - before.end) for before, after in pairwise(loud_spans(sound)))

    voice, text = load_voice("en_US-john-medium"), "Actually, he was wearing one of those padded headbands."
    assert longest_pause_ms(voice.say(text)) > 450
    assert longest_pause_ms(speak(voice, [Step(say=text)])[0]) <= 185


@pytest.mark.parametrize(("greets", "starts_s"), [(True, 6.5), (False, 3)])
def test_the_user_hears_out_a_greeting_and_does_not_miss_one(tmp_path, greets, starts_s):
    agent = Puppet(says(2, answer(3))) if greets else Puppet()
    folder = record(tmp_path, [{"wait": "greeting"}, {"say": "Are you open?"}, {"pause": 0.5}], agent)
    (case,) = duplex_sim.score(folder).cases
    assert case.speech["user"][0][0] == pytest.approx(starts_s, abs=0.05)
    assert case.notes == []
