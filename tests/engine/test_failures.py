"""An agent's failure is an `error`: never a verdict, and never the end of the run."""

import asyncio
import sys
import time

import numpy as np
import pytest

import duplex_sim
from duplex_sim import Agent, Audio, Clear, Conversation, Failure, Text
from duplex_sim.recording import store
from tests.puppet import Puppet, perform, says
from tests.sounds import OBJECTION, QUESTION, answer

THREE_CASES = """
cases:
  - {id: before, user: [pause: 1]}
  - {id: broken, prompt: break, user: [pause: 1]}
  - {id: after, user: [pause: 1]}
"""


async def raises():
    raise KeyError("voice")


async def waits_for_ever():
    await asyncio.Event().wait()


async def blocks():
    time.sleep(3600)


async def spins():
    while True:
        pass


async def exits():
    sys.exit(4)


class Fragile(Agent):
    supports_lockstep = True

    def __init__(self, fault):
        self.fault = fault

    def open(self, line):
        fault, frames = self.fault, []

        class Talk(Conversation):
            async def hear(self, frame):
                frames.append(frame)
                if line.prompt == "break" and len(frames) == 25:
                    await fault()

        return Talk(line)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (raises, "raised KeyError: 'voice' (at test_failures.py:"),
        (waits_for_ever, "hung: hear()"),
        (blocks, "hung: hear()"),
        (spins, "hung: hear()"),
        (exits, "exit(4)"),
    ],
)
def test_the_other_cases_go_on_and_the_partial_recording_is_kept(scenario, tmp_path, fault, reason):
    results = duplex_sim.run(scenario(THREE_CASES), Fragile(fault), out=tmp_path / "run", agent_timeout_s=1)
    assert [(case.status, case.duration_s) for case in results.cases] == [
        ("ok", 1),
        ("error", 0.5),
        ("ok", 1),
    ]
    assert reason in results.cases[1].reason
    assert store.load(tmp_path / results.cases[1].path).manifest.length == 12_000
    assert results.summary[0].cases == {"ok": 2, "error": 1, "invalid": 0}


def test_an_agent_that_cannot_load_is_an_error_in_every_case(scenario, tmp_path):
    class NoWeights(Fragile):
        async def load(self):
            raise FileNotFoundError("weights.bin")

    results = duplex_sim.run(scenario(THREE_CASES), NoWeights(None), out=tmp_path / "run")
    assert [(case.status, "weights.bin" in case.reason) for case in results.cases] == [("error", True)] * 3


def test_a_hang_near_the_end_of_a_wall_clock_case_is_still_found(tmp_path):
    async def hang(count, line):
        if count == 45:
            await waits_for_ever()

    assert "hung" in perform(tmp_path, [{"pause": 1}], Puppet(on_frame=hang), wall=True).reason


def test_a_connection_lost_in_a_barge_in_is_not_a_yield(tmp_path):
    steps = [{"say": QUESTION}, {"wait": "agent_starts"}, {"pause": 1}, {"say": OBJECTION, "expect": "yield"}]
    case = perform(tmp_path, steps, Puppet((4, Audio(answer(1.2))), (5.2, Failure("The socket closed."))))
    assert (case.status, case.reason, case.checks, case.events) == ("error", "The socket closed.", [], [])


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Audio(np.zeros((480, 2), dtype=np.float32)), "shape (480, 2)"),
        (Audio(b"\x00\x01"), "Send flat floats or int16"),
        (Audio(np.full(10, np.nan)), "NaN"),
        (Audio(np.full(10, 12000.0)), "far outside"),
        (Audio(np.zeros(601 * 24000, dtype=np.int16)), "maximum of 600 s"),
        (Text(b"hello"), "bytes"),
        ("hello", "not one of duplex_sim's events"),
    ],
)
def test_a_malformed_event_names_its_fault(tmp_path, event, cause):
    case = perform(tmp_path, [{"pause": 1}], Puppet((0.1, event)))
    assert case.status == "error"
    assert cause in case.reason


def test_keys_in_an_agents_text_and_failure_never_reach_the_recording(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "sk-very-secret-value")
    agent = Puppet(
        says(0.1, answer(1), "it is sk-very-secret-value"), (1.5, Failure("bad sk-very-secret-value"))
    )
    assert perform(tmp_path, [{"pause": 2}], agent).reason == "bad ***"
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and b"very-secret" in path.read_bytes()
    ]


@pytest.mark.parametrize("wall", [False, True])
def test_a_cancellation_that_the_agent_raises_is_its_error(tmp_path, wall):
    async def cancel(frame, line):
        if frame == 10:
            raise asyncio.CancelledError

    case = perform(tmp_path, [{"pause": 1}], Puppet(on_frame=cancel), wall)
    assert (case.status, case.fault) == ("error", "agent")
    assert "raised CancelledError" in case.reason


def test_audio_under_the_name_of_a_cleared_utterance_is_logged(tmp_path):
    agent = Puppet((0.1, Audio(answer(1), "reply")), (0.3, Clear()), (1, Audio(answer(1), "reply")))
    assert "1.00 s of audio came under the name" in perform(tmp_path, [{"pause": 3}], agent).notes[0]
