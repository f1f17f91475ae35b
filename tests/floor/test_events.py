import pytest

from duplex_sim.floor.events import Track, find_events
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import from_s, to_ms, to_s


def track(spans, cuts=()):
    return Track([Span(from_s(a), from_s(b)) for a, b in spans], from_s(20), [from_s(cut) for cut in cuts])


def story(user, agent, cuts=(), hidden=("listen", "overlap")):
    return [
        f"{e.speaker} {e.kind} {to_s(e.span.start):g}"
        + ("" if e.latency is None else f" +{to_ms(e.latency)}")
        for e in find_events(track(user), track(agent, cuts))
        if e.kind not in hidden
    ]


# Each row: the comer's speech, the holder's speech, and what follows the holder's first turn.
SITUATIONS = {
    "a turn": ([(5.6, 8)], [(0, 5)], ["comer take_turn 5.6 +600"]),
    "a one-word answer": (
        [(5.6, 6)],
        [(0, 5), (7.6, 9)],
        ["comer take_turn 5.6 +600", "holder take_turn 7.6 +1600"],
    ),
    "a backchannel": ([(3, 3.2)], [(0, 8)], ["comer backchannel 3", "holder continue 3"]),
    "a backchannel in a pause": (
        [(3.3, 3.7)],
        [(0, 3), (3.85, 8)],
        ["comer backchannel 3.3", "holder continue 3.3"],
    ),
    "a breath after a backchannel": (
        [(3, 3.3)],
        [(0, 3.2), (3.8, 8)],
        ["comer backchannel 3", "holder continue 3"],
    ),
    "a short question": (
        [(3.3, 4)],
        [(0, 3), (4.4, 8)],
        ["comer take_turn 3.3 +300", "holder take_turn 4.4 +400"],
    ),
    "a blip too late to have stopped anyone": (
        [(4.9, 5.1)],
        [(0, 5)],
        ["comer backchannel 4.9", "holder continue 4.9"],
    ),
    "an early one-word answer": (
        [(4.9, 5.3)],
        [(0, 5), (6.9, 9)],
        ["comer take_turn 4.9 +-100", "holder take_turn 6.9 +1600"],
    ),
    "a yield": ([(3, 6)], [(0, 3.4)], ["comer interrupt 3", "holder yield 3 +400"]),
    "a slow yield": ([(3, 9)], [(0, 5.5)], ["comer interrupt 3", "holder yield 3 +2500"]),
    "a yield to one word": ([(3, 3.3)], [(0, 3.5)], ["comer interrupt 3", "holder yield 3 +500"]),
    "a breath before the yield": (
        [(3, 9)],
        [(0, 3.2), (3.7, 5)],
        ["comer interrupt 3", "holder yield 3 +2000"],
    ),
    "a false start": ([(3, 3.3), (4, 8)], [(0, 4.2)], ["comer interrupt 3", "holder yield 3 +1200"]),
    "talking on": ([(3, 6)], [(0, 3.3), (4.2, 9)], ["holder continue 3", "comer interrupt 3"]),
    "starting in a breath": (
        [(3.1, 8)],
        [(0, 3), (3.4, 5)],
        ["comer interrupt 3.1", "holder yield 3.1 +1900"],
    ),
    "a turn that is cut short": (
        [(3.6, 4.4)],
        [(0, 3), (4.1, 7)],
        ["comer take_turn 3.6 +600", "holder interrupt 4.1", "comer yield 4.1 +300"],
    ),
    "the recording's end": ([(18, 20)], [(0, 20)], ["holder continue 18", "comer interrupt 18"]),
}


@pytest.mark.parametrize("name", SITUATIONS)
@pytest.mark.parametrize(("comer", "holder"), [("user", "agent"), ("agent", "user")])
def test_the_same_rules_hold_for_both_speakers(name, comer, holder):
    comes, holds, expected = SITUATIONS[name]
    lines = [line.replace("comer", comer).replace("holder", holder) for line in expected]
    assert story(**{comer: comes, holder: holds}) == [f"{holder} take_turn 0", *lines]


def test_one_word_in_a_long_pause_is_the_users_answer_but_the_agents_backchannel():
    word, around = [(3.3, 3.7)], [(0, 3), (4.5, 8)]
    assert story(word, around)[1:] == ["user take_turn 3.3 +300", "agent take_turn 4.5 +800"]
    assert story(around, word)[1:] == ["agent backchannel 3.3", "user continue 3.3"]


def test_a_turn_spans_its_pauses_and_ends_where_it_is_given_up():
    events = find_events(track([(0, 2), (3, 4), (9, 12)]), track([(4.5, 5), (5.8, 9.4)]))
    assert [tuple(map(to_s, e.span)) for e in events if e.kind == "take_turn"] == [(0, 4), (4.5, 9.4)]


def test_a_short_stop_is_a_yield_when_queued_audio_was_dropped():
    assert story([(3, 3.3)], [(0, 3.3), (3.9, 8)], cuts=[3.3])[1:] == [
        "user interrupt 3",
        "agent yield 3 +300",
        "agent take_turn 3.9 +600",
    ]


def test_a_reply_that_is_cut_just_after_its_first_breath_is_a_turn_and_a_yield():
    assert story([(0, 2), (3.7, 6)], [(2.7, 3.3), (3.75, 3.95)], cuts=[3.95])[1:] == [
        "agent take_turn 2.7 +700",
        "user interrupt 3.7",
        "agent yield 3.7 +250",
    ]


def test_listening_runs_through_pauses_and_overlap_belongs_to_the_second_speaker():
    events = find_events(track([(0, 2), (4, 6)]), track([(5.5, 9)]))
    assert [(e.kind, e.speaker, *map(to_s, e.span)) for e in events if e.kind in ("listen", "overlap")] == [
        ("listen", "agent", 0, 5.5),
        ("overlap", "agent", 5.5, 6),
        ("listen", "user", 6, 9),
    ]


def test_a_blip_on_the_last_words_is_no_interruption_and_the_turn_after_it_has_an_event():
    assert story([(4.5, 4.65), (6.2, 9), (9.4, 13)], [(0, 5)])[1:] == [
        "user backchannel 4.5",
        "agent continue 4.5",
        "user take_turn 6.2 +1200",
    ]


def test_an_interruption_spans_its_turn_but_a_sound_that_only_stopped_the_other_ends_there():
    def acts(user):
        events = find_events(track(user), track([(0, 3.5)]))
        return [(e.kind, *map(to_s, e.span)) for e in events if e.speaker == "user" and e.kind in turns]

    turns = ("take_turn", "interrupt")
    assert acts([(3, 5), (6, 9)]) == [("interrupt", 3, 9)]
    assert acts([(3, 3.4), (8, 9)]) == [("interrupt", 3, 3.4), ("take_turn", 8, 9)]


def test_an_answer_that_was_cut_off_under_the_users_voice_is_no_backchannel():
    assert story([(0, 1.8), (2.15, 4)], [(2.2, 2.45)], cuts=[2.45])[1:] == [
        "user continue 2.2",
        "agent interrupt 2.2",
    ]


def test_each_start_after_a_reply_was_broken_off_is_a_turn():
    assert story([(0, 1.4)], [(2, 2.4), (3.2, 3.6), (4.4, 8)], cuts=[2.4, 3.6])[1:] == [
        "agent take_turn 2 +600",
        "agent take_turn 3.2",
        "agent take_turn 4.4",
    ]
