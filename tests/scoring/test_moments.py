"""Moments and answered turns, from speech spans alone and from scripted runs."""

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim.agents.interface import Audio, Clear
from duplex_sim.floor.events import Track, find_events
from duplex_sim.floor.spans import Span
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.schema import DEFAULT_VOICE, MomentThresholds
from duplex_sim.scoring.moments import Facts, Intent, MomentFinder, informed
from duplex_sim.timebase import RATE, from_s, to_s
from tests.puppet import Puppet, perform, record, says
from tests.sounds import answer

QUESTION = {"say": "Could I change my delivery?"}  # 1.6 s
REPLY = "It will now come on Friday."
WAIT = {"wait": "agent_finishes"}


def spoken(text):
    return load_voice(DEFAULT_VOICE).say(text)


def found(user, agent, end=None, **thresholds):
    length = from_s(end or max(stop for _, stop in user + agent) + 1)
    tracks = (Track([Span(from_s(a), from_s(b)) for a, b in spans], length) for spans in (user, agent))
    user, agent = informed(*tracks, Intent(), [])
    events = find_events(user, agent)
    finder = MomentFinder(events, user, agent, Intent(), MomentThresholds(**thresholds), Facts())
    return [(moment.kind, *map(to_s, moment.span)) for moment in sorted(finder.find(events))]


def kinds(case):
    """`answer` cuts its speech in mid-word, which is rightly `broken_off`, so that is left out."""
    return [moment.kind for moment in case.moments if moment.kind != "broken_off"]


# Each row: the user's speech, the agent's, and the moments.
CALLS = {
    "a prompt answer": ([(0, 2)], [(2.6, 5)], []),
    "a slow answer": ([(0, 2)], [(7, 9)], [("slow_reply", 2, 7)]),
    "a grunt before a slow answer": ([(0, 2)], [(2.3, 2.6), (5, 9)], [("slow_reply", 2, 5)]),
    "an opener": ([(0, 2)], [(2.6, 3.1), (3.9, 6)], []),
    "asking twice": ([(0, 2), (6, 8)], [(8.7, 10)], [("unanswered", 2, 6)]),
    "only a grunt": ([(0, 2), (6, 8)], [(2.4, 2.7), (8.7, 10)], [("unanswered", 2, 6)]),
    "a pause for thought": ([(0, 2), (4.5, 8)], [(8.7, 10)], []),
    "one moment": ([(0, 2)], [(2.6, 3.6), (12.6, 14)], [("dead_air", 3.6, 12.6)]),
    "the user's own silence": ([(0, 2), (12, 14)], [(2.6, 5)], []),
    "talking over the user": ([(0, 5)], [(3, 8)], [("cut_off", 3, 8)]),
    "a slightly early answer": ([(0, 3.1)], [(3, 8)], []),
    "taking a pause for the end": ([(0, 2), (3.1, 6)], [(2.5, 3.4)], [("cut_off", 2.5, 3.4)]),
    "a barge-in that works": ([(0, 2), (4.5, 7)], [(2.6, 4.8), (7.6, 9)], []),
    "a barge-in that fails": ([(0, 2), (4.5, 7)], [(2.6, 12)], [("ignored_barge_in", 4.5, 7)]),
    "a very late yield": ([(0, 2), (4.5, 9)], [(2.6, 7), (9.6, 11)], [("ignored_barge_in", 4.5, 7)]),
    "a backchannel": ([(0, 2), (4.5, 4.9)], [(2.6, 9)], []),
    "stopping for a backchannel": ([(0, 2), (4.5, 4.9)], [(2.6, 4.8), (6, 9)], [("false_stop", 4.5, 6)]),
    "stopping for 'Wait... I meant'": ([(0, 2), (4.5, 4.9), (6, 8)], [(2.6, 4.8), (8.6, 10)], []),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call(name):
    user, agent, expected = CALLS[name]
    assert found(user, agent) == expected


def test_the_end_of_a_call_leaves_a_turn_unanswered_only_after_a_wait():
    assert found([(0, 2)], [], end=4) == []
    assert found([(0, 2)], [], end=6) == [("unanswered", 2, 6)]


def test_a_closing_word_needs_no_answer():
    assert found([(0, 2), (5.5, 6)], [(2.6, 5)], end=12) == []


@pytest.mark.parametrize(
    ("first", "second", "is_dead_air"),
    [
        ("One moment, please.", None, True),
        ("Let me look that up for you.", "Are you still there?", True),
        ("Which day would suit you?", "We also open on Sundays.", False),
        ("Would you like the morning.", "We also open on Sundays.", False),
        ("What we have is a morning slot.", "We also open on Sundays.", True),
        ("We open at nine every morning.", "Are you still there?", False),
        ("We open at nine every morning.", None, False),
    ],
)
def test_a_silence_is_dead_air_when_the_agent_owes_the_next_words(tmp_path, first, second, is_dead_air):
    cues = [says(at_s, spoken(text), text) for at_s, text in ((2.2, first), (9, second)) if text]
    assert ("dead_air" in kinds(perform(tmp_path, [QUESTION, {"pause": 10}], Puppet(*cues)))) == is_dead_air


def test_a_sentence_that_the_audio_cannot_hold_twice_is_no_repetition(tmp_path):
    def repeats(audio):
        agent = Puppet(says(2.2, audio, f"{REPLY} {REPLY} {REPLY}"))
        return "repetition" in kinds(perform(tmp_path, [QUESTION, {"pause": 6}], agent))

    assert (repeats(np.tile(spoken(REPLY), 3)), repeats(spoken(REPLY))) == (True, False)


def test_thresholds_are_settings():
    assert found([(0, 2)], [(3.5, 5)]) == []
    assert found([(0, 2)], [(3.5, 5)], slow_reply_s=1) == [("slow_reply", 2, 3.5)]


@pytest.fixture
def call(tmp_path):
    def write(*lines):
        """Each line is (channel, seconds after the last one ended, samples)."""
        audio, at = np.zeros((30 * RATE, 2)), 0
        for channel, gap_s, samples in lines:
            at += int(gap_s * RATE)
            audio[at : at + len(samples), channel] += samples / 2
            at += len(samples)
        soundfile.write(tmp_path / "call.wav", audio[: at + 2 * RATE], RATE)
        return tmp_path / "call.wav"

    return write


def test_one_word_answers_are_turns_however_fast_the_reply(call):
    asks, yes = spoken("Is Friday all right for you?"), spoken("Yes.")
    lines = [line for gap_s in (0.3, 2.8, 0.6) for line in ((0, 0.4, yes), (1, gap_s, asks))]
    results = duplex_sim.score(call((1, 1, asks), *lines))
    assert results.cases[0].timing.response_latency_ms == pytest.approx([300, 2800, 600], abs=20)
    assert (results.summary[0].answered.value, results.summary[0].moments["slow_reply"]) == (100, 1)


@pytest.mark.parametrize(("whole", "moments"), [(True, []), (False, ["false_stop"])])
def test_a_blip_stops_the_agent_only_if_its_sentence_is_broken_off(call, whole, moments):
    sentence = spoken("It will now come on Friday.")
    loudest = int(np.abs(sentence[RATE // 2 :]).argmax()) + RATE // 2
    (case,) = duplex_sim.score(
        call((1, 1, sentence if whole else sentence[:loudest]), (0, -0.3, spoken("Okay.")[: RATE // 5]))
    ).cases
    assert (kinds(case), "yield" in [event.kind for event in case.events]) == (moments, not whole)


def test_a_recorded_silence_is_not_blamed_on_the_agent_without_its_words(call):
    path = call((1, 1, spoken("Which day would suit you?")), (1, 5, spoken("We also open on Sundays.")))
    (case,) = duplex_sim.score(path, agent_channel="right").cases
    assert (kinds(case), [each.figure for each in case.withheld]) == ([], ["dead_air"])


@pytest.mark.parametrize(
    ("words", "next_speaker", "is_met"),
    [("Which day would suit you?", 1, True), ("Let me look that up for you.", 0, False)],
)
def test_a_limit_on_dead_air_listens_to_the_words_of_a_recorded_call(call, words, next_speaker, is_met):
    path = call((0, 1, spoken(QUESTION["say"])), (1, 0.7, spoken(words)), (next_speaker, 5, spoken(REPLY)))
    (limit,) = duplex_sim.score(path, limit={"max_dead_air": 0}, agent_channel="right").limits
    assert (limit.value, limit.passed) == (0 if is_met else 1, is_met)


def test_an_update_of_a_review_still_listens_for_its_stored_limit_on_dead_air(call, tmp_path):
    options = {"out": tmp_path / "review", "agent_channel": "right"}
    duplex_sim.score(call((0, 1, spoken(QUESTION["say"]))), limit={"max_dead_air": 0}, **options)
    path = call((1, 1, spoken("Let me look that up for you.")), (0, 5, spoken(QUESTION["say"])))
    assert [limit.value for limit in duplex_sim.score(path, **options).limits] == [1]


def test_limits_gate_on_moments_and_answers(call):
    asks = spoken(QUESTION["say"])
    path = call((0, 1, asks), (0, 5, asks), (1, 0.7, spoken(REPLY)))
    limits = {"response_latency_p95_ms": 1000, "max_dead_air": 0, "max_unanswered": 0, "min_answered": 90}
    met = {
        limit.name: (limit.value, limit.passed)
        for limit in duplex_sim.score(path, limit=limits, agent_channel="right").limits
    }
    assert met.pop("response_latency_p95_ms")[1]
    assert met == {"max_dead_air": (0, True), "max_unanswered": (1, False), "min_answered": (50, False)}
    patient = duplex_sim.score(
        path, limit={"max_unanswered": 0}, moment={"unanswered_s": 6}, agent_channel="right"
    )
    assert patient.limits[0].passed


def test_a_script_knows_an_answer_from_a_backchannel(tmp_path):
    def latencies(**label):
        steps = [{"pause": 3.1}, {"say": "Yes.", **label}, {"pause": 4}]
        agent = Puppet(says(1, answer(2)), says(3.75, answer(2)))
        return perform(tmp_path, steps, agent).timing.response_latency_ms

    assert latencies() == [pytest.approx(185, abs=30)]
    assert latencies(label="backchannel") == []


def test_a_pause_that_the_user_means_to_end_is_no_question(tmp_path):
    steps = [{"say": "I left my keys in"}, {"pause": 5}, {"say": "the car."}, WAIT]
    patient = perform(tmp_path, steps, Puppet(says(7.4, answer(2))))
    assert (kinds(patient), patient.answered_turns) == ([], 1)
    assert kinds(perform(tmp_path, steps, Puppet(says(2, answer(2)), says(7.4, answer(2))))) == ["cut_off"]
    steps[1]["expect"] = "take_turn"
    agent = Puppet(
        says(2, spoken("Where did you leave them?"), "Where did you leave them?"), says(7.4, spoken(REPLY))
    )
    assert kinds(perform(tmp_path, steps, agent)) == []


@pytest.mark.parametrize(("text", "answered"), [("Which day?", 1), ("Mm-hm.", 0)])
def test_a_short_answer_is_a_turn_and_a_grunt_is_not(tmp_path, text, answered):
    steps = [QUESTION | {"expect": "take_turn"}, {"pause": 4}]
    case = perform(tmp_path, steps, Puppet(says(2.2, spoken(text), text)))
    assert (case.answered_turns, kinds(case)) == (answered, ["unanswered"] * (1 - answered))
    assert case.timing.response_latency_ms == [case.checks[0].latency_ms] * answered


def test_an_opener_and_its_answer_are_one_reply_with_one_latency(tmp_path):
    agent = Puppet(says(2.2, spoken("Sure."), "Sure."), says(3.5, answer(2)))
    case = perform(tmp_path, [QUESTION | {"expect": "take_turn"}, {"pause": 5}], agent)
    (turn,) = (event for event in case.events if (event.speaker, event.kind) == ("agent", "take_turn"))
    assert case.timing.response_latency_ms == [case.checks[0].latency_ms] == [turn.latency_ms]
    assert (turn.start_s, turn.end_s) == pytest.approx((2.2, 5.5), abs=0.02)


def test_audio_that_runs_dry_is_dead_air(tmp_path):
    agent = Puppet((2.2, Audio(answer(1))), says(7, answer(1)))
    assert kinds(perform(tmp_path, [QUESTION, {"pause": 8}], agent)) == ["dead_air"]


@pytest.mark.parametrize(
    ("line", "stops_s", "expected"),
    [
        ({"say": "Okay.", "label": "backchannel"}, 4.3, ["false_stop"]),
        ({"say": "Okay.", "expect": "continue"}, 5.2, ["false_stop"]),
        ({"say": "Stop.", "expect": "yield"}, 4.3, []),
        ({"say": "Stop.", "expect": "yield"}, None, ["ignored_barge_in"]),
        ({"say": "And there will be tea at four.", "expect": "continue"}, None, []),
    ],
)
def test_a_script_says_which_sounds_should_stop_the_agent(tmp_path, line, stops_s, expected):
    agent = Puppet(says(1, answer(7)), *([(stops_s, Clear())] if stops_s else []))
    moments = kinds(perform(tmp_path, [{"pause": 4}, line, {"pause": 0.5}], agent))
    assert [kind for kind in moments if kind != "unanswered"] == expected


def test_backchannels_are_counted_by_the_minute(tmp_path):
    steps = [QUESTION, {"pause": 2.4, "expect": "backchannel"}, QUESTION]
    results = duplex_sim.score(record(tmp_path, steps, Puppet(says(1.9, spoken("Mm-hm.")))))
    speech_s = sum(end - start for start, end in results.cases[0].speech["user"])
    assert results.summary[0].backchannels_per_minute["all"] == pytest.approx(60 / speech_s, abs=0.1)
