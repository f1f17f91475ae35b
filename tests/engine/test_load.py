"""A stated concurrency is held and recorded, and no other load inflates a latency that has a limit."""

import asyncio
from typing import ClassVar

import pytest

from duplex_sim import Agent, Audio, Conversation, EndOfUtterance, InputError, run
from duplex_sim.agents import registry
from duplex_sim.engine.load import concurrencies, processes_for
from duplex_sim.errors import RateLimited
from tests.sounds import answer

CASE = "cases: [{id: a, user: [{pause: 2.5}]}]"


class Server(Agent):
    """Greets after 200 ms, or after 700 ms while it has over two calls. Past `most`, it refuses or queues."""

    max_conversations = None
    counts: ClassVar[list[int]] = []  # of the calls in progress, as each one began

    def __init__(self, most: int = 99, queues: bool = False):
        self.most, self.queues, self.calls, self.sound = most, queues, 0, answer(0.8)

    def open(self, line):
        server = self

        class Call(Conversation):
            frames, is_in = 0, False

            async def start(self):
                while server.calls >= server.most:
                    if not server.queues:
                        raise RateLimited("The server is full.")
                    await asyncio.sleep(0.05)
                server.calls, self.is_in = server.calls + 1, True
                Server.counts.append(server.calls)

            async def hear(self, frame):
                self.frames += 1
                if self.frames == 40:
                    for event in (Audio(server.sound), EndOfUtterance()):
                        line.send(event, after_ms=700 if server.calls > 2 else 200)

            async def close(self):
                server.calls -= self.is_in

        return Call(line)


@pytest.fixture
def play(scenario, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "server", f"{__name__}:Server")
    monkeypatch.setattr(Server, "counts", [])
    return lambda agent="server", **options: run(
        scenario(CASE), agent, out=tmp_path / "run", max_lateness_ms=60_000, **options
    )


def test_a_stated_load_is_held_even_for_one_case(play, tmp_path):
    (case,) = play(concurrency=4).cases
    assert (case.status, case.clock.concurrency, max(Server.counts)) == ("ok", 4, 4)
    assert 3 < case.clock.load <= 4
    assert not list(tmp_path.rglob("*.draft"))


def test_a_sweep_shows_where_the_server_slows_down(play):
    (curve,) = play(concurrency="1/4").curves
    low, high = (point.figures for point in curve.points)
    assert ([point.value for point in curve.points], high["load"].count) == ([1, 4], 4)
    assert (low["load"].value, high["load"].value) == (1, pytest.approx(4, abs=1))
    assert high["greeting_p50_ms"].value - low["greeting_p50_ms"].value > 250


@pytest.mark.parametrize(
    ("options", "repeat", "statuses"),
    [
        ("most=2", 1, ["invalid"]),
        ("most=2,queues=true", 3, ["invalid"] * 3),
        ("most=2", 3, ["error", "ok", "ok"]),
    ],
)
def test_a_load_that_was_not_held_is_never_a_clean_result(play, options, repeat, statuses):
    results = play(f"server:{options}", concurrency=3, repeat=repeat)
    found = sorted(case.status for case in results.cases)
    assert found == statuses or (repeat, found) == (1, ["error"])  # the one case may be the call refused
    assert any("A concurrency of 3 could not be held" in note for note in results.notes)


def test_a_limit_on_a_time_is_measured_one_call_at_a_time(play):
    results = play(repeat=2, limit="max_slow_reply=0")
    assert (Server.counts, [case.clock.load for case in results.cases]) == ([1, 1], [1, 1])


@pytest.mark.parametrize(
    ("spec", "concurrency", "processes"),
    [("pcm", 25, 1), ("pcm", 200, 2), ("tests.puppet:Puppet", 3, 3), ("pcm:max_conversations=2", 3, None)],
)
def test_enough_processes_are_used(spec, concurrency, processes, monkeypatch):
    monkeypatch.setattr("duplex_sim.engine.load.cores", lambda: 2)
    agent = registry.resolve(spec, {})
    if processes:
        assert processes_for(agent, concurrency) == processes
    else:
        with pytest.raises(InputError, match="takes 2 calls at once"):
            processes_for(agent, concurrency)


@pytest.mark.parametrize("given", [0, -1, "5/5", "1/x", "", [], 1.5, 1001])
def test_a_bad_concurrency_is_refused(given):
    with pytest.raises(InputError, match="as in 1/5/20"):
        concurrencies(given)


def test_lockstep_takes_no_load(play):
    with pytest.raises(InputError, match="needs the wall clock"):
        play("reference", concurrency=2, clock="lockstep")
