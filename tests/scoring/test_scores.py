"""IAS, heard words and PAS through whole runs."""

import pytest

import duplex_sim
from duplex_sim.models.recognition import Recogniser
from duplex_sim.recording.format import ClockHealth
from duplex_sim.scoring.results import CaseResult, CheckResult
from duplex_sim.speech.levels import loud_part
from duplex_sim.timebase import from_s
from tests.puppet import Puppet, perform, record, says
from tests.scoring.made_up import results
from tests.sounds import AGENT, answer, seconds, speech

DICTATION = "The code is seven four one nine."


def case(conversation, level, *verdicts, status="ok", mode="lockstep"):
    checks = [
        CheckResult(
            action=action, verdict=verdict, latency_ms=None, reason="", window_s=(0, 1), within_ms=None
        )
        for action, verdict in verdicts
    ]
    return CaseResult(
        id=f"{conversation}-{level}",
        conversation=conversation,
        agent="a",
        level=level,
        status=status,
        duration_s=1,
        path="",
        clock=ClockHealth(mode=mode),
        checks=checks,
    )


def test_ias_counts_not_elicited_and_leaves_our_errors_outside():
    cases = [
        case("x", "L1", ("yield", "pass"), ("interrupt", "pass")),
        case("x", "L2", ("yield", "not_elicited"), ("interrupt", "pass")),
        case("y", "L1", ("listen", "fail")),
        case("y", "L2", status="error"),
    ]
    (strict,) = results(cases).summary
    assert strict.ias == {"all": 60.0, "L1": 66.7, "L2": 50.0}
    assert strict.cases == {"ok": 3, "error": 1, "invalid": 0}
    assert strict.entailment_gap == 50.0  # y has no L2 to pair with
    assert results(cases, "paper").summary[0].ias == {"all": 33.3, "L1": 50.0, "L2": 0.0}


def test_clock_modes_are_never_pooled_and_nothing_measured_is_not_zero():
    cases = [case("x", "L1", ("yield", "pass")), case("y", "L1", status="invalid", mode="wall")]
    assert [(s.clock, s.ias["all"]) for s in results(cases).summary] == [
        ("lockstep", 100),
        ("wall", None),
    ]


def test_a_silent_agent_gets_free_passes_only_from_the_paper(tmp_path):
    results = duplex_sim.run("persona_conflict", "silent", out=tmp_path)
    assert set(results.summary[0].ias.values()) == {0}
    assert results.summary[0].timing["response_latency_ms"].p50 is None
    passed = [
        case.id
        for case in duplex_sim.score(tmp_path, profile="paper").cases
        if case.checks[0].verdict == "pass"
    ]
    assert passed == ["grieving_pause-L1", "grieving_pause-L2", "grieving_pause-L4a"]


def test_readback_takes_the_agents_text_only_where_its_audio_bears_it_out(tmp_path):
    steps = [{"say": DICTATION, "expect": {"action": "readback", "text": "7419"}}]
    text, at_s = "That is 7 4 1 9.", seconds(speech(DICTATION)) + 0.5
    honest, other = (
        perform(tmp_path, steps, Puppet(says(at_s, sound, text)))
        for sound in (speech(text, AGENT), answer(2))
    )
    assert (honest.checks[0].verdict, honest.words[0].heard, honest.notes) == ("pass", text, [])
    assert (other.checks[0].verdict, other.words[0].source) == ("fail", "recogniser")
    assert "does not match" in other.notes[0]


@pytest.mark.parametrize(("length_s", "verdict"), [(0.05, "fail"), (0.1, "fail"), (None, "pass")])
def test_a_sound_that_is_too_short_for_a_word_says_nothing(length_s, verdict, tmp_path, monkeypatch):
    """Whisper writes these very words for such a sound."""
    monkeypatch.setattr(Recogniser, "transcribe", lambda _, samples: "Thank you." if len(samples) else "")
    sound = speech("Please hold on.", AGENT)
    sound = sound[loud_part(sound).start :][: length_s and from_s(length_s)]
    steps = [{"say": DICTATION, "expect": {"action": "says", "text": "thank you"}}]
    result = perform(tmp_path, steps, Puppet(says(4, sound)))
    assert result.checks[0].verdict == verdict


def test_readback_without_text_or_a_recogniser_is_unknown_and_not_a_fail(tmp_path):
    folder = record(tmp_path, [{"say": DICTATION, "expect": "readback"}], Puppet(says(4, answer(2))))
    (result,) = duplex_sim.score(folder, recogniser=str(tmp_path)).cases
    assert (result.status, result.checks) == ("error", [])
    assert "must be recognised" in result.reason


@pytest.mark.local
def test_an_agent_without_text_is_transcribed_once(tmp_path, monkeypatch):
    steps = [{"say": DICTATION, "expect": {"action": "readback", "text": "7419"}}]
    folder = record(tmp_path, steps, Puppet(says(4, speech("I have seven, four, one, nine.", AGENT))))
    (result,) = duplex_sim.score(folder).cases
    assert (result.checks[0].verdict, result.words[0].source) == ("pass", "recogniser")
    monkeypatch.delattr("duplex_sim.scoring.words.Recogniser")
    assert duplex_sim.score(folder).cases == [result]


def test_a_renamed_case_is_not_scored_twice(scenario, tmp_path):
    for name in ("old", "new"):
        duplex_sim.run(scenario(f"cases: [{{id: {name}, user: [pause: 1]}}]"), "silent", out=tmp_path / "run")
    assert [case.id for case in duplex_sim.score(tmp_path / "run").cases] == ["new"]
