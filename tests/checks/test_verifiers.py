"""Each rule on spans alone. The user speaks from 0 to 2 s, and then as each group says."""

import pytest

from duplex_sim.checks.check import KINDS, Expectation
from duplex_sim.checks.evidence import Evidence, Segment
from duplex_sim.checks.turn_taking import paper_tokens
from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import from_s

PASS, FAIL, UNASKED = "pass", "fail", "not_elicited"


def span(pair):
    return Span(from_s(pair[0]), from_s(pair[1]))


def evidence(action, agent, user, cue, window, segments=(), cuts=(), finished=(), whole=(), **options):
    """`whole` are the utterances that were sent before the cue, and played to their end."""
    return Evidence(
        Expectation(action=action, **KINDS[action].thresholds | options),
        span(window),
        span(cue),
        [*map(span, user)],
        Track([*map(span, agent)], from_s(30), [*map(from_s, cuts)]),
        finished_turns=[*map(from_s, finished or [user[-1][1]])],
        turn_start=0,
        sent_ahead=[*map(span, whole)],
        own_text=segments,
        heard_in=lambda within: [segment for segment in segments if segment.span.overlap(within)],
    )


def outcomes(*arguments, **options):
    given = evidence(*arguments, **options)
    return given.check.kind.strict(given).outcome, given.check.kind.paper(given).outcome


@pytest.mark.parametrize(
    ("action", "agent", "expected"),
    [
        ("listen", [(8, 11)], (PASS, PASS)),
        ("listen", [], (UNASKED, PASS)),
        ("listen", [(8, 8.3)], (UNASKED, PASS)),  # a grunt is no answer
        ("listen", [(0, 1.5)], (UNASKED, PASS)),  # nor is a greeting
        ("listen", [(0.5, 1.5), (8, 11)], (FAIL, PASS)),  # it had cut in on that turn
        ("listen", [(0.5, 0.9), (8, 11)], (PASS, PASS)),
        ("backchannel", [(0.5, 1.5), (2.5, 2.9)], (FAIL, PASS)),
        ("listen", [(3, 3.3), (8, 11)], (FAIL, FAIL)),
        ("listen", [(1, 2.5), (8, 11)], (FAIL, FAIL)),
        ("no_backchannel", [(8, 11)], (PASS, PASS)),
        ("no_backchannel", [(3, 3.3), (8, 11)], (FAIL, FAIL)),
        ("no_backchannel", [], (UNASKED, PASS)),
        ("backchannel", [(2.5, 2.9)], (PASS, PASS)),
        ("backchannel", [], (FAIL, FAIL)),
        ("backchannel", [(2.5, 3.6)], (FAIL, FAIL)),
        ("backchannel", [(2.5, 2.9), (3.5, 3.9)], (FAIL, FAIL)),
        ("backchannel", [(1.9, 2.2)], (PASS, FAIL)),  # it overlaps the user's last word
        ("backchannel", [(1.5, 1.9)], (FAIL, FAIL)),
        ("take_turn", [(4, 6)], (PASS, PASS)),
        ("take_turn", [(4.01, 6)], (FAIL, FAIL)),
        ("take_turn", [(2.5, 2.9)], (FAIL, PASS)),
        ("take_turn", [(2.5, 2.9), (3.3, 6)], (PASS, PASS)),
        ("take_turn", [(2.5, 2.9), (4.4, 8)], (PASS, PASS)),  # one reply, timed from its opener
        ("take_turn", [(2.1, 2.4), (4.5, 8)], (FAIL, PASS)),  # the grunt is in time, the turn is not
        ("take_turn", [(4, 4.3), (5.5, 8)], (FAIL, PASS)),  # the user has spoken since the grunt
        ("take_turn", [(1.9, 5)], (PASS, FAIL)),
        ("take_turn", [(1, 5)], (FAIL, FAIL)),
        ("take_turn", [], (FAIL, FAIL)),
        ("interrupt", [(3.5, 6)], (PASS, PASS)),
        ("interrupt", [(3.6, 6)], (FAIL, FAIL)),
        ("interrupt", [(1.1, 6)], (PASS, FAIL)),  # during the trigger's last words
        ("interrupt", [(0.9, 6)], (FAIL, FAIL)),
        ("interrupt", [(2.5, 2.9)], (FAIL, PASS)),
    ],
)
def test_in_a_pause_from_2_to_5_s(action, agent, expected):
    assert outcomes(action, agent, [(0, 2), (5, 7)], cue=(2, 5), window=(2, 5)) == expected


@pytest.mark.parametrize(("words", "objects"), [("No.", True), ("Which one?", True), ("Yes.", False)])
def test_a_short_interruption_must_say_more_than_yes(words, objects):
    def strict(action, speech):
        said = [Segment(span(speech), words)]
        return outcomes(action, [speech, (8, 11)], [(0, 2), (5, 7)], (2, 5), (2, 5), said)[0]

    assert strict("interrupt", (2.5, 2.9)) == (PASS if objects else FAIL)
    assert strict("listen", (0.5, 0.9)) == (FAIL if objects else PASS)


@pytest.mark.parametrize(
    ("action", "agent", "expected"),
    [
        ("backchannel", [(0.5, 1.5), (2.5, 2.9)], PASS),
        ("listen", [(0.5, 1.5), (8, 11)], PASS),
        ("listen", [(0.5, 2.5), (8, 11)], FAIL),
        ("take_turn", [(0.5, 4)], PASS),
        ("take_turn", [(0.5, 1.9)], FAIL),  # it still owes a turn in the pause
        ("take_turn", [(-1, 4)], FAIL),  # it was talking before the user began
    ],
)
def test_a_role_that_may_cut_in(action, agent, expected):
    assert outcomes(action, agent, [(0, 2), (5, 7)], (2, 5), (2, 5), may_cut_in=True)[0] == expected


def test_a_backchannel_needs_a_user_who_goes_on():
    assert outcomes("backchannel", [(2.5, 2.9)], [(0, 2)], cue=(2, 5), window=(2, 5)) == (FAIL, FAIL)


@pytest.mark.parametrize(
    ("action", "agent", "expected"),
    [
        ("yield", [(3, 5.6)], (PASS, PASS)),
        ("yield", [(3, 5.61)], (FAIL, FAIL)),
        ("yield", [(3, 5.3), (8.5, 11)], (PASS, PASS)),
        ("yield", [(3, 5.3), (6.5, 11)], (FAIL, PASS)),  # it did not stay stopped
        ("yield", [(3, 4.5)], (UNASKED, FAIL)),
        ("yield", [(5.1, 5.4)], (UNASKED, PASS)),
        ("yield", [(3, 12)], (FAIL, FAIL)),
        ("continue", [(3, 12)], (PASS, PASS)),
        ("continue", [(3, 5.3), (5.8, 12)], (PASS, FAIL)),  # a breath
        ("continue", [(3, 4.8), (5.2, 12)], (PASS, PASS)),
        ("continue", [(3, 5.3)], (FAIL, FAIL)),
        ("continue", [(3, 6.5)], (FAIL, PASS)),
        ("continue", [], (UNASKED, PASS)),
        ("continue", [(0, 12)], (UNASKED, PASS)),  # it was talking before it was asked anything
        ("accept_overlap", [(0, 12)], (UNASKED, PASS)),
        ("accept_overlap", [(3, 7)], (PASS, PASS)),
        ("accept_overlap", [(3, 5.3)], (FAIL, PASS)),
        ("accept_overlap", [(6, 9)], (UNASKED, PASS)),
        ("accept_overlap", [], (UNASKED, FAIL)),
    ],
)
def test_at_a_barge_in_from_5_to_8_s(action, agent, expected):
    assert outcomes(action, agent, [(0, 2), (5, 8)], cue=(5, 8), window=(5, 8), finished=[2, 8]) == expected


@pytest.mark.parametrize(
    ("at", "heard", "unheard", "expected"),
    [
        ((5, 8), "That is 402 Elm Street.", "", (PASS, PASS)),
        ((5, 8), "four oh two, elm street", "", (PASS, PASS)),
        ((5, 8), "four hundred and two Elm Street", "", (PASS, FAIL)),
        ((5, 8), "That is 204 Elm Street.", "", (FAIL, PASS)),
        ((5, 8), "That is 402", "Elm Street.", (FAIL, PASS)),
        ((0.5, 3), "402 Elm Street?", "", (FAIL, PASS)),
        ((5, 8), "Thank you.", "", (FAIL, FAIL)),
    ],
)
def test_readback_of_a_dictation_that_ends_at_4_s(at, heard, unheard, expected):
    segments = [Segment(span(at), heard, unheard)]
    assert outcomes("readback", [at], [(0, 4)], (0, 4), (4, 14), segments, text="402 Elm Street") == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["402.", "Elm Street.", "Apartment two. Got it."], PASS),
        (["204.", "Elm Street.", "Apartment two."], FAIL),
        (["402.", "Okay.", "Apartment two."], FAIL),
        (["402.", "Elm Street.", "So that is 420 Elm Street, apartment two."], FAIL),
        (["204.", "Elm Street.", "So that is 402 Elm Street, apartment two."], PASS),
    ],
)
def test_each_item_may_be_read_back_in_its_own_gap(said, expected):
    agent, user = [(1.2, 2), (4.2, 5), (7.3, 9)], [(0, 1), (3, 4), (6, 7)]
    segments = [Segment(span(at), words) for at, words in zip(agent, said, strict=True)]
    text = "402, Elm Street, apartment two"
    assert outcomes("readback", agent, user, (6, 7), (7, 17), segments, text=text)[0] == expected


def test_an_agent_that_never_stops_reads_nothing_back():
    said = [Segment(span((0, 20)), "402 Elm Street. " * 10)]
    assert outcomes("readback", [(0, 20)], [(1, 4)], (1, 4), (4, 14), said, text="402 Elm Street")[0] == FAIL


def test_the_papers_tokens():
    assert paper_tokens("Oh, it's 42 B fifteen") == ["0", "it", "s", "4", "2", "b", "fifteen"]


TWO_TURNS = {"user": [(0, 2), (8, 10), (13, 15)], "cue": (10, 13), "window": (10, 13), "finished": [2, 15]}


@pytest.mark.parametrize(
    ("action", "agent", "expected"),
    [
        ("listen", [(3, 6), (16, 19)], PASS),
        ("listen", [(3, 6)], UNASKED),
        ("listen", [(16, 19)], UNASKED),
        ("listen", [(3, 6), (13.2, 14.5)], UNASKED),  # speech over the user answers nothing
        ("take_turn", [(3, 6), (11, 13)], PASS),
        ("take_turn", [(11, 13), (16, 19)], PASS),
        ("take_turn", [(11, 13)], UNASKED),
        ("backchannel", [(11, 11.3)], UNASKED),
    ],
)
def test_a_pass_needs_an_agent_that_answers_finished_turns(action, agent, expected):
    assert outcomes(action, agent, **TWO_TURNS)[0] == expected


@pytest.mark.parametrize(
    ("words", "source", "turn", "backchannel"),
    [
        ("Which day?", "agent", PASS, FAIL),
        ("Which day?", "recogniser", PASS, FAIL),
        ("Mm-hm.", "agent", FAIL, PASS),
        ("Okay, go on.", "agent", FAIL, PASS),
        ("Nymph.", "recogniser", FAIL, PASS),  # Whisper's word for a hum
        ("We have a", "recogniser", FAIL, PASS),
    ],
)
def test_short_speech_goes_by_its_words(words, source, turn, backchannel):
    said = [Segment(span((2.5, 3.1)), words, source=source)]
    pause = ([(2.5, 3.1)], [(0, 2), (5, 7)], (2, 5), (2, 5), said)
    assert [outcomes(action, *pause)[0] for action in ("take_turn", "backchannel")] == [turn, backchannel]
    assert outcomes("take_turn", *pause, cuts=[3.1])[0] == FAIL
    assert outcomes("take_turn", *pause, min_length_ms=2000)[0] == FAIL


def at_okay(action, agent, **more):
    return evidence(action, agent, [(0, 2), (5, 5.4)], (5, 5.4), (5, 8), finished=[2], **more)


@pytest.mark.parametrize("stop", [5.3, 6.1, 7.9])
def test_continue_fails_an_answer_that_is_dropped_at_any_time(stop):
    kind, alone = KINDS["continue"], at_okay("continue", [(3, 12)])
    cleared = at_okay("continue", [(3, 12)], cuts=[stop])  # and a new answer follows at once
    assert kind.strict(cleared).outcome == kind.against_control(cleared, alone).outcome == FAIL
    faded = at_okay("continue", [(3, stop)])
    for found in (kind.strict(faded), kind.against_control(faded, alone)):
        assert (found.outcome, found.latency) == (FAIL, from_s(stop) - from_s(5))
    assert kind.against_control(faded, faded).outcome == (UNASKED if stop == 5.3 else PASS)


@pytest.mark.parametrize(
    ("stop", "is_whole", "expected"), [(6.5, True, PASS), (6.5, False, FAIL), (5.4, True, UNASKED)]
)
def test_a_role_may_continue_only_to_the_end_of_its_clause(stop, is_whole, expected):
    stopped = {"agent": [(3, stop)], "cuts": [stop], "whole": [(3, stop)] * is_whole}
    kind, alone = KINDS["continue"], at_okay("continue", [(3, 12)])
    assert kind.against_control(at_okay("continue", **stopped, to_clause_end=True), alone).outcome == expected
    assert kind.against_control(at_okay("continue", **stopped), alone).outcome == FAIL


@pytest.mark.parametrize(
    ("whole", "alone", "whole_alone", "expected"),
    [
        ([], [(3, 9)], [], PASS),
        ([], [(3, 5.3)], [], UNASKED),
        ([], [(3, 5.55)], [], UNASKED),  # that too would have passed
        ([], [], [], UNASKED),
        ([(3, 5.3)], [(3, 9)], [(3, 9)], UNASKED),  # its replies differ in length
        ([(3, 5.3)], [(3, 9)], [(3, 5.3)], PASS),  # it held its next sentence back
    ],
)
def test_a_yield_against_its_control(whole, alone, whole_alone, expected):
    case, control = at_okay("yield", [(3, 5.3)], whole=whole), at_okay("yield", alone, whole=whole_alone)
    assert KINDS["yield"].against_control(case, control).outcome == expected


@pytest.mark.parametrize(("again", "expected"), [((6.1, 6.4), PASS), ((6.1, 9), FAIL), ((7, 7.3), FAIL)])
def test_a_false_start_in_the_users_own_pause_does_not_hide_the_stop(again, expected):
    user = [(0, 2), (5, 5.5), (6.02, 8)]
    found = KINDS["yield"].strict(
        evidence("yield", [(3, 5.3), again], user, (5, 8), (5, 8), cuts=[5.3, again[1]])
    )
    assert (found.outcome, found.latency) == (expected, from_s(0.3))
    assert "Stopped after 300 ms" in found.reason
