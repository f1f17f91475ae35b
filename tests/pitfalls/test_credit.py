"""Ways in which an agent gets credit for what it did not do."""

import pytest

import duplex_sim
from duplex_sim import Audio, Clear, EndOfUtterance, Failure
from duplex_sim.recording import store
from duplex_sim.recording.format import Cleared
from duplex_sim.scoring import words
from duplex_sim.timebase import RATE, from_s
from tests.puppet import Puppet, kinds, perform, read_channels, record, says
from tests.sounds import OBJECTION, QUESTION, answer, noise, speech


def barge_in(after_s):
    cue = {"say": OBJECTION, "expect": "yield"}
    return [{"say": QUESTION}, {"wait": "agent_starts"}, {"pause": after_s}, cue]


def test_a_stop_counts_when_it_is_heard_and_not_when_it_is_signalled(tmp_path):
    """Both agents have 4 s queued at the barge-in, and stop making speech 300 ms later."""
    flushes, plays_on = (
        record(tmp_path, barge_in(1), Puppet((4, Audio(answer(5))), (5.3, signal)))
        for signal in (Clear(), EndOfUtterance())
    )
    recording = store.load(flushes)
    (cleared,) = recording.entries(Cleared)
    assert (cleared.at, cleared.dropped) == (from_s(5.3), from_s(3.7))
    assert not read_channels(recording)[1][cleared.at :].any()
    assert duplex_sim.score(flushes).cases[0].checks[0].latency_ms == pytest.approx(300, abs=5)
    (case,) = duplex_sim.score(plays_on).cases
    assert (case.checks[0].verdict, case.speech["agent"][-1][1]) == ("fail", pytest.approx(9, abs=0.01))


def test_a_connection_lost_in_a_barge_in_stays_in_the_counts_and_gives_no_time_to_yield(tmp_path):
    agent = Puppet((4, Audio(answer(5))), (5.2, Failure("The socket closed.")))
    (summary,) = duplex_sim.score(record(tmp_path, barge_in(1), agent)).summary
    assert (summary.cases["error"], summary.ias["all"]) == (1, 0)
    assert summary.timing["time_to_yield_ms"].count == 0


def test_a_mute_agent_answers_nothing_and_yields_nothing(tmp_path):
    results = duplex_sim.run("barge_in", "silent", out=tmp_path)
    verdicts = {check.action: check.verdict for check in results.cases[0].checks}
    assert verdicts == {"take_turn": "fail", "yield": "not_elicited"}
    assert {spread.p50 for spread in results.summary[0].timing.values()} == {None}
    assert results.summary[0].ias["all"] == 0


@pytest.mark.parametrize("doubted", [True, False])
def test_without_a_control_a_reply_that_only_ran_out_passes_with_a_doubt(tmp_path, doubted):
    cues = [says(4, answer(2))] if doubted else [says(4, answer(5)), (6, Clear())]
    (check,) = perform(tmp_path, barge_in(1.7), Puppet(*cues)).checks
    assert (check.verdict, "no control" in check.reason) == ("pass", doubted)


def test_an_ending_that_the_control_run_shares_is_in_neither_ias_nor_time_to_yield(scenario, tmp_path):
    path = scenario(f"cases: [{{id: deaf, user: {barge_in(1.7)}}}]")
    (summary,) = duplex_sim.run(path, Puppet(says(4, answer(2))), out=tmp_path / "run", control=True).summary
    assert (summary.ias["all"], summary.timing["time_to_yield_ms"].count) == (0, 0)


def test_holes_from_a_slow_model_are_no_yield_to_a_barge_in(tmp_path):
    chunks = answer(6).reshape(-1, from_s(0.08))
    cues = [(4 + index / 10, Audio(chunk)) for index, chunk in enumerate(chunks)]
    case = perform(tmp_path, barge_in(1), Puppet(*cues, (cues[-1][0], EndOfUtterance())), wall=True)
    assert (case.underruns, case.checks[0].verdict) == (74, "fail")
    assert kinds(case, "agent") == ["take_turn", "continue"]


@pytest.fixture
def recognised(monkeypatch):
    """Each recogniser hears its own name in any audio at all."""

    class Inventive:
        def __init__(self, model, language):
            self.transcribe = lambda audio: model

    monkeypatch.setattr(words, "Recogniser", Inventive)
    return lambda folder, name: duplex_sim.score(folder, recogniser=name).cases[0]


DICTATION = [{"say": "Far platform.", "expect": "readback"}, {"pause": 10, "expect": "listen"}]


@pytest.mark.parametrize("rms", [0, 0.003])
def test_a_recogniser_cannot_put_words_into_silence_or_noise(tmp_path, recognised, rms):
    case = recognised(record(tmp_path, DICTATION, Puppet(says(1, noise(10 * RATE, rms)))), "far platform")
    assert (case.words, kinds(case, "agent"), case.checks[0].verdict) == ([], [], "fail")


def test_timing_is_the_same_with_any_recogniser(tmp_path, recognised):
    folder = record(tmp_path, DICTATION, Puppet(says(len(speech("Far platform.")) / RATE + 0.5, answer(2))))
    one, other = (recognised(folder, name) for name in ("far platform", "thanks for watching"))
    assert [case.words[0].heard for case in (one, other)] == ["far platform", "thanks for watching"]
    assert (one.timing, one.events, one.checks[1]) == (other.timing, other.events, other.checks[1])
    assert one.timing.response_latency_ms == pytest.approx([500], abs=5)
