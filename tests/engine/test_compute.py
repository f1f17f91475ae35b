"""A time limit or a deadline sees the agent's compute, wherever the agent does it."""

import asyncio
import threading
import time

import numpy as np
import pytest
import yaml

from duplex_sim import Agent, Audio, Conversation, EndOfUtterance, run
from duplex_sim.agents.registry import resolve
from duplex_sim.engine.batch import choose_mode
from duplex_sim.errors import InputError
from duplex_sim.scenario.schema import Limits
from tests.sounds import QUESTION, answer

PLACES = ["hear", "awaited_thread", "task", "thread"]


class Thinker(Agent):
    """Decides to answer after 400 ms of silence, and then computes for `think_s` in the given place."""

    supports_lockstep = True

    def __init__(self, think_s: float = 0, place: str = "hear"):
        self.think_s, self.place, self.sound = think_s, place, answer(1.5)

    def open(self, line):
        call = _Call(line)
        call.agent, call.quiet = self, np.inf
        return call


class _Call(Conversation):
    async def hear(self, frame):
        self.quiet = 0 if np.abs(frame).max() > 0.02 else self.quiet + 1  # in frames
        if self.quiet != 20:
            return
        match self.agent.place:
            case "hear":
                self.think_and_say()
            case "awaited_thread":
                await asyncio.to_thread(self.think_and_say)
            case "task":
                self.task = asyncio.create_task(asyncio.to_thread(self.think_and_say))
            case "thread":
                threading.Thread(target=self.think_and_say).start()
            case "afterwards":
                self.line.send(Audio(self.agent.sound))
                self.think_and_say()

    def think_and_say(self):
        time.sleep(self.agent.think_s)
        self.line.send(Audio(self.agent.sound))
        self.line.send(EndOfUtterance())


def ask(folder, agent, within_ms=1300, **options):
    step = {"say": QUESTION, "expect": {"action": "take_turn", "within_ms": within_ms}}
    (path := folder / "ask.yaml").write_text(yaml.safe_dump({"cases": [{"id": "ask", "user": [step]}]}))
    return run(path, agent, out=folder / "run", **options)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("think_s", "verdict"), [(0.1, "pass"), (1.3, "fail")])
def test_a_deadline_sees_compute(tmp_path, place, think_s, verdict):
    (case,) = ask(tmp_path, Thinker(think_s, place)).cases
    assert (case.clock.mode, case.checks[0].verdict) == ("lockstep", verdict)
    assert case.checks[0].latency_ms >= 1200 or verdict == "pass"


def test_compute_after_the_first_chunk_does_not_make_the_answer_late(tmp_path):
    (case,) = ask(tmp_path, Thinker(1.3, "afterwards")).cases
    assert case.checks[0].verdict == "pass"


def test_lockstep_by_choice_leaves_compute_out_and_says_so(tmp_path):
    results = ask(tmp_path, Thinker(1.3), clock="lockstep", limit="response_latency_p95_ms=1000")
    assert results.cases[0].checks[0].verdict == "pass"
    assert any("leave out Thinker's compute" in note for note in results.notes)


def test_a_lateness_limit_is_refused_in_lockstep(tmp_path):
    with pytest.raises(InputError, match="--max-lateness-ms cannot apply"):
        ask(tmp_path, Thinker(), clock="lockstep", max_lateness_ms=50)


def test_a_time_limit_sees_compute(tmp_path):
    results = ask(tmp_path, Thinker(1), 5000, limit="response_latency_p95_ms=1000", max_lateness_ms=5000)
    (limit,) = results.limits
    assert (results.cases[0].clock.mode, limit.passed) == ("wall", False)
    assert limit.value > 1300


@pytest.mark.parametrize(
    ("agent", "limits", "mode"),
    [
        ("pcm:url=ws://127.0.0.1:1,lockstep=true", {"fcl_p50_ms": 900}, "wall"),
        ("pcm:url=ws://127.0.0.1:1,lockstep=true", {"max_slow_reply": 0}, "wall"),
        ("pcm:url=ws://127.0.0.1:1,lockstep=true", {"min_ias": 90}, "lockstep"),
        ("reference", {"response_latency_p95_ms": 900}, "lockstep"),
    ],
)
def test_the_default_clock(agent, limits, mode):
    assert choose_mode(resolve(agent, {}), None, Limits(**limits)) == mode
