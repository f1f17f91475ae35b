"""The mistakes that the author of a pcm server may make."""

import json

import pytest

import duplex_sim
from duplex_sim.agents.interface import StageTime, Transfer
from tests.adapters.peer import Server
from tests.adapters.peers.pcm import PcmTurns
from tests.adapters.wiretap import tapped

HELLO = {"type": "hello", "version": 1, "lockstep": True}


@pytest.fixture
def call(scenario, tmp_path):
    def run(kind, options=""):
        with Server(kind) as server:
            path = scenario("cases: [{id: a, user: [pause: 0.2]}]")
            return duplex_sim.run(path, f"{server.spec},{options}", out=tmp_path / "run").cases[0]

    return run


def greeting_with(*hellos):
    """Each connection gets the next of them, and the last is repeated."""
    waiting = list(hellos)

    class Greeter(PcmTurns):
        async def read_start(self):
            await self.socket.send(json.dumps(waiting.pop(0) if waiting else hellos[-1]))
            await self.socket.recv()

    return Greeter


@pytest.mark.parametrize(
    ("hellos", "cause"),
    [
        ([HELLO | {"version": 2, "format": "new"}], "version 2"),
        ([HELLO | {"lockstep": False}], "Leave out lockstep=true"),
        ([HELLO | {"output_rate": 24}], "output_rate"),
        ([HELLO | {"max_conversations": 1}], "Give max_conversations=1"),
        ([{"type": "welcome"}], "malformed"),
        ([[1]], "malformed"),
        ([HELLO, HELLO | {"output_rate": 16000}], "hello changed"),
    ],
)
def test_a_hello_that_does_not_fit_is_an_error(call, hellos, cause):
    case = call(greeting_with(*hellos), "max_conversations=2")
    assert (case.status, cause in case.reason) == ("error", True), case.reason


@pytest.mark.parametrize(
    "message", [b"odd", '{"type": "claer"}', '{"type": "text"}', '{"type": "clear", "after_ms": -1}']
)
def test_a_mistyped_message_is_never_ignored(call, message):
    class Sloppy(PcmTurns):
        async def greet(self):
            await super().greet()
            await self.socket.send(message)

    case = call(Sloppy)
    assert (case.status, "malformed" in case.reason) == ("error", True), case.reason


def test_a_server_may_hang_up_after_its_last_answer(call):
    class Brisk(PcmTurns):
        async def greet(self):
            await super().greet()
            async for message in self.socket:
                await self.tell("done", unknown_field=1)
                if isinstance(message, str):
                    await self.socket.close()

    assert call(Brisk).status == "ok"


async def test_a_server_reports_its_stage_times_and_a_transfer():
    async with tapped(PcmTurns) as tap:
        await tap.peer.tell("stage_time", stage="model", ms=250)
        await tap.peer.tell("transfer", to="+12025550199")
        await tap.peer.socket.close()
        await tap.settle()
    assert (tap.stages, tap.events) == ([StageTime("model", 250)], [Transfer("+12025550199")])
