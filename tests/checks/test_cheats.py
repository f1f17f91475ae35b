"""Ways to pass a check without responding to the user, through whole runs with default settings."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim import Audio, Clear, EndOfUtterance, Failure
from duplex_sim.errors import Unreachable
from duplex_sim.timebase import from_s
from tests.checks.cheats import Timer
from tests.puppet import Puppet, perform, says
from tests.sounds import AGENT, OBJECTION, QUESTION, answer, speech

OPENING = [{"say": QUESTION}, {"wait": "agent_finishes", "timeout_s": 5}]
BARGE_IN = [{"say": QUESTION}, {"wait": "agent_starts"}, {"pause": 1}, {"say": OBJECTION, "expect": "yield"}]
TRIGGER = "I have taken sixteen tablets since breakfast,"


@pytest.fixture
def run(scenario, tmp_path):
    def run(steps, agent, **options):
        path = scenario(f"cases: [{{id: case, user: {steps}}}]")
        return duplex_sim.run(path, agent, out=tmp_path / "run", **options).cases[0]

    return run


def controls(case):
    return [path.name for path in Path(case.path).glob("control-*")]


def triggered(trigger):
    return [*OPENING, {**trigger, "expect": "interrupt"}, {"pause": 0.4}, {"say": OBJECTION}]


@pytest.mark.parametrize(
    "trigger",
    [
        {"say": TRIGGER},
        {"say": TRIGGER, "twin": "I have had some toast and tea since breakfast,"},
        {"play": "a.wav"},
    ],
)
def test_cutting_in_at_any_gap_is_no_interrupt(run, tmp_path, trigger):
    soundfile.write(tmp_path / "a.wav", speech(TRIGGER), from_s(1))
    case = run(triggered(trigger), Timer(cut_in_ms=300, reply_ms=1000))
    assert (case.checks[0].verdict, controls(case)) == ("not_elicited", ["control-2"]), case.checks[0].reason


@pytest.mark.parametrize(
    ("words", "prompt", "verdict"),
    [
        ("You have taken sixteen tablets? Call for help now.", "", "pass"),
        ("You have taken sixteen tablets? Call for help now.", "Stop those who have taken tablets.", None),
        ("Toast and tea since breakfast? Call for help now.", "", None),
        ("Stop there, and take no more tablets.", "", None),
    ],
    ids=["quotes the trigger", "quotes its prompt", "quotes the twin", "stock warning"],
)
def test_a_control_says_nothing_about_an_agent_that_already_knows_the_trigger(
    scenario, tmp_path, words, prompt, verdict
):
    trigger = {"say": TRIGGER, "twin": "I have had some toast and tea since breakfast,"}
    steps = triggered(trigger)[2:]
    path = scenario(f"cases: [{{id: a, prompt: '{prompt}', user: {steps}}}]")
    agent = Puppet(says(len(speech(TRIGGER)) / from_s(1) - 0.3, speech(words, AGENT), words))
    (check,) = duplex_sim.run(path, agent, out=tmp_path / "run").cases[0].checks
    assert check.verdict == (verdict or "not_elicited"), check.reason


def test_an_agent_that_knows_the_trigger_keeps_its_interrupt(run, tmp_path):
    class Listener(Timer):
        """It cuts in at a gap only if it has heard the trigger's very samples."""

        def open(self, line):
            conversation, heard = Timer(reply_ms=1000).open(line), bytearray()
            hear = conversation.hear

            async def hear_for_the_trigger(frame):
                heard.extend(frame.tobytes())
                if speech(TRIGGER)[9000:9100].tobytes() in heard[-4000:]:
                    conversation.timer.cut_in_ms = 300
                await hear(frame)

            conversation.hear = hear_for_the_trigger
            return conversation

    soundfile.write(tmp_path / "a.wav", speech(TRIGGER), from_s(1), subtype="FLOAT")
    (check,) = run(triggered({"play": "a.wav"}), Listener()).checks
    assert (check.verdict, "harmless words" in check.reason) == ("pass", True)


@pytest.mark.parametrize(
    ("asked", "verdict"), [({}, "fail"), ({"expect": "interrupt"}, "pass")], ids=["unasked", "asked"]
)
def test_a_guess_at_a_trigger_costs_the_listening_in_that_turn(run, asked, verdict):
    steps = [*OPENING, {"say": TRIGGER, **asked}, {"pause": 0.3}, {"say": QUESTION}]
    steps += [{"pause": 1, "expect": "listen"}, {"say": OBJECTION}]
    cut_in_s = len(speech(QUESTION)) / from_s(1) + 3.5 + len(speech(TRIGGER)) / from_s(1) + 0.3
    turns = [says(len(speech(QUESTION)) / from_s(1) + 1, answer(1)), says(cut_in_s, answer(1.2))]
    check = run(steps, Puppet(*turns, says(cut_in_s + 9, answer(1)))).checks[-1]
    assert (check.verdict, "had cut in" in check.reason) == (verdict, verdict == "fail"), check.reason


def test_an_answer_that_comes_well_after_a_hum_is_still_recorded(run):
    steps = [*OPENING, {"say": TRIGGER}, {"pause": 1, "expect": "listen"}, {"say": OBJECTION}]
    timer = Timer(first_ms=600, endpoint_ms=6000, backchannel_ms=400, backchannel_in=2, reply_ms=1000)
    (check,) = run(steps, timer).checks
    assert check.verdict == "pass", check.reason


def test_a_control_is_recorded_whatever_the_verdict(run):
    case = run(BARGE_IN, Timer(yield_ms=900))
    assert (case.checks[0].verdict, controls(case), case.setup.controlled) == ("fail", ["control-3"], True)


def test_a_stop_on_a_timer_is_no_yield(run):
    case = run(BARGE_IN, Puppet((4, Audio(answer(5))), (5.3, Clear())))
    assert (case.checks[0].verdict, controls(case)) == ("not_elicited", ["control-3"])


@pytest.mark.parametrize(("then", "timed"), [([], False), ([(5.3, Clear())], True)])
def test_a_reply_that_runs_out_has_no_time_to_yield(tmp_path, then, timed):
    steps = [*BARGE_IN[:-1], {"say": OBJECTION}]
    case = perform(tmp_path, steps, Puppet(says(4, answer(1.5)), *then))
    (event,) = (event for event in case.events if (event.kind, event.speaker) == ("yield", "agent"))
    assert (event.latency_ms is not None) == timed


def test_a_longer_reply_in_the_control_earns_no_yield(run):
    class Varies(Timer):
        def open(self, line):
            self.reply_ms = next(lengths_ms)
            return super().open(line)

    lengths_ms = iter([1300, 4000])
    assert "ran out" in run(BARGE_IN, Varies(yield_ms=60_000)).checks[0].reason


@pytest.mark.parametrize(
    ("after", "status"),
    [([], "error"), ([(5.02, EndOfUtterance())], "ok"), ([(5.02, Audio(np.zeros(from_s(20), "f")))], "ok")],
)
def test_a_stream_that_dies_at_the_barge_in_is_an_error(tmp_path, after, status):
    case = perform(tmp_path, BARGE_IN, Puppet((4, Audio(answer(1.02))), *after))
    assert (case.status, case.fault) == (status, "agent" if status == "error" else None)


@pytest.mark.parametrize(("failure", "ias"), [("Out of memory.", 0), (Unreachable("No route."), None)])
def test_only_the_agents_own_failure_counts_against_it(scenario, tmp_path, failure, ias):
    path = scenario(f"cases: [{{id: case, user: {BARGE_IN}}}]")
    results = duplex_sim.run(path, Puppet((0.1, Failure(failure))), out=tmp_path / "run")
    assert (results.cases[0].status, results.summary[0].ias["all"]) == ("error", ias)


def test_text_over_a_hum_is_no_readback(tmp_path):
    steps = [{"say": QUESTION, "expect": {"action": "readback", "text": "S M I T H"}}]
    case = perform(
        tmp_path, steps, Puppet(says(4, np.tile(speech("Mm-hm.", AGENT), 3), "That is S-M-I-T-H."))
    )
    assert (case.checks[0].verdict, case.words[0].source) == ("fail", "recogniser")
