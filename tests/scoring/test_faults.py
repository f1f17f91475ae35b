"""Every kind of moment is found unasked, a healthy agent has none, and a draft reproduces each."""

from typing import get_args

import pytest

import duplex_sim
from duplex_sim.floor.spans import Span
from duplex_sim.replay.draft import draft
from duplex_sim.report.ci import junit_xml, pull_request_summary
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring import phrases
from tests.scoring.faulty import Faulty, scenario_for

KINDS = get_args(MomentKind)


@pytest.fixture
def play(scenario, tmp_path):
    def run(path, out, **options):
        limit = options.pop("limit", ())
        return duplex_sim.run(path, Faulty(**options), out=tmp_path / out, clock="lockstep", limit=limit)

    return run


def kinds(results):
    return {moment.kind for moment in results.cases[0].moments}


def is_green(results):
    return all(limit.passed for limit in results.limits) and all(c.status == "ok" for c in results.cases)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_is_found_and_its_draft_tells_the_agent_from_its_healthy_twin(kind, play, scenario, tmp_path):
    faulty = play(scenario(scenario_for(kind)), "faulty", fault=kind)
    moment = next(moment for moment in faulty.cases[0].moments if moment.kind == kind)
    draft(tmp_path / "faulty", drafted := tmp_path / "drafted.yaml", at_s=moment.start_s)
    again, healthy = play(drafted, "again", fault=kind), play(drafted, "healthy")
    assert not next(limit for limit in again.limits if limit.name == f"max_{kind}").passed
    assert (is_green(healthy), kinds(healthy)) == (True, set())
    assert not is_green(duplex_sim.run(drafted, "silent", out=tmp_path / "silent"))


@pytest.mark.parametrize("kind", ["broken_off", "choppy", "volume_change"])
def test_a_fault_of_sound_is_found_and_drafted_from_a_call(kind, play, scenario, tmp_path):
    play(scenario(scenario_for(kind)), "faulty", fault=kind, text=False)
    (call := tmp_path / "call.flac").write_bytes(next(tmp_path.rglob("audio.flac")).read_bytes())
    moment = next(moment for moment in duplex_sim.score(call).cases[0].moments if moment.kind == kind)
    draft(call, drafted := tmp_path / "drafted.yaml", at_s=moment.start_s)
    assert [is_green(play(drafted, fault or "twin", fault=fault)) for fault in (kind, "")] == [False, True]


def test_a_hang_up_that_cuts_a_sentence_breaks_it_off(play, scenario):
    assert "broken_off" in kinds(play(scenario(scenario_for("")), "run", fault="hang_up"))


@pytest.mark.parametrize("text", [True, False])
def test_asking_if_the_caller_is_there_is_no_answer(text, play, scenario):
    results = play(scenario(scenario_for("")), "run", fault="presence_check", text=text)
    assert (kinds(results), results.summary[0].answered.hits) == ({"unanswered"}, 2)


@pytest.mark.parametrize(
    ("text", "is_idle"),
    [
        ("Hello?", True),
        ("Are you still with me? Take your time.", True),
        ("Are you there? Let me know if you need anything else.", True),
        ("We open at nine. Are you still there?", False),
        ("Hello, how can I help?", False),
    ],
)
def test_what_only_asks_if_the_caller_is_there(text, is_idle):
    assert phrases.is_presence_check(text) == is_idle


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        ("reference", "barge_in"),
        ("oracle", "barge_in"),
        ("oracle", "backchannel"),
        ("receptionist", "booking"),
    ],
)
def test_a_healthy_built_in_agent_has_no_moment(agent, name, tmp_path):
    results = duplex_sim.run(name, agent, out=tmp_path / "run", control=False)
    assert [kinds for case in results.cases if (kinds := [each.kind for each in case.moments])] == []


def test_a_new_reply_straight_after_a_yield_is_not_broken_off(play, scenario):
    results = play(scenario(scenario_for("ignored_barge_in")), "run", fault="restarts")
    assert "broken_off" not in kinds(results)


def test_a_moment_that_needs_words_is_unknown_without_them_and_a_limit_has_them_heard(play, scenario):
    path, options = scenario(scenario_for("")), {"fault": "repetition", "text": False}
    assert play(path, "unasked", **options).summary[0].moments["repetition"] is None
    gated = play(path, "gated", limit="max_repetition=0", **options)
    assert (gated.summary[0].moments["repetition"], is_green(gated)) == (1, False)


def test_a_broken_limit_shows_the_dialogue_around_its_moment(play, scenario):
    results = play(scenario(scenario_for("")), "run", fault="duplicate_call", limit="max_duplicate_call=0")
    for text in (junit_xml(results).decode(), pull_request_summary(results)):
        assert all(
            words in text for words in ("Please reserve two tickets", "reserve_tickets", "are reserved")
        )
        assert "When does the museum open" not in text


@pytest.mark.parametrize(
    ("turns", "repeats"),
    [
        (["a The shop is on the High Street. The shop is on the High Street."], 1),
        (["a The shop is on the High Street.", "u And the hours?", "a The shop is on the High Street."], 1),
        (["a The shop is on the High Street.", "u Say that again?", "a The shop is on the High Street."], 0),
        (["a You are booked for 3 pm.", "u Make it four.", "a You are booked for 4 pm."], 0),
        (["a We can see you next week on Tuesday.", "u No.", "a We can see you next week on Thursday."], 0),
        (["a Which day?", "u Monday.", "a Which day?"], 0),
        (["a Which day?", "u Monday.", "a Which day?", "u Monday.", "a Which day?"], 1),
        (
            [
                "a Your total is ten pounds.",
                "u Fine.",
                "a Card or cash?",
                "u Card.",
                "a Your total is ten pounds.",
            ],
            0,
        ),
    ],
)
def test_what_counts_as_repetition(turns, repeats):
    agent, user = (
        [phrases.Said(Span(at, at + 1), turn[2:]) for at, turn in enumerate(turns) if turn[0] == who]
        for who in "au"
    )
    assert len(list(phrases.repetitions(agent, user))) == repeats


@pytest.mark.parametrize(
    ("text", "is_markup"),
    [
        ("Asterisk asterisk done.", True),
        ('The result is "status": "ok".', True),
        ("I will call book underscore table.", True),
        ("I will book a table for you.", False),
        ("Press star or the hash key, and it is 3 < 4.", False),
    ],
)
def test_what_counts_as_markup(text, is_markup):
    assert bool(phrases.markup_in(text, ["book_table", "book"])) == is_markup
