"""A stall of ours costs only what it may have moved."""

import asyncio
import time
from typing import ClassVar

import numpy as np
import pytest

import duplex_sim
from duplex_sim import Agent, Audio, Conversation, EndOfUtterance, ToolCall, score
from duplex_sim.agents import registry
from duplex_sim.recording import store
from tests.puppet import Puppet, perform, read_channels, record, says
from tests.sounds import QUESTION, answer, channel, seconds, speech
from tests.virtual_time import _JumpingSelector


@pytest.fixture
def asked():
    return seconds(speech(QUESTION))


def stalling(at_s, for_s, *cues, then=()):
    """The loop stands still from `at_s`. The events in `then` were on their way, and are read after it."""

    def stall(line):
        asyncio.get_running_loop().block(for_s)
        for event in then:
            line.send(event)

    async def on_frame(count, line):
        if count == 1:
            asyncio.get_running_loop().call_later(at_s - 0.02, stall, line)

    return Puppet(*cues, on_frame=on_frame)


def ask(within_ms):
    return {"say": QUESTION, "expect": {"action": "take_turn", "within_ms": within_ms}}


def test_a_stall_where_nothing_is_timed_costs_nothing(tmp_path, asked):
    agent = stalling(asked + 1.5, 0.5, says(asked + 0.5, answer(3)))
    folder = record(tmp_path, [ask(1000)], agent, wall=True)
    (case,) = score(folder).cases
    assert (case.status, case.checks[0].verdict, case.withheld) == ("ok", "pass", [])
    assert case.timing.response_latency_ms == pytest.approx([500], abs=5)
    heard = read_channels(store.load(folder))[1]
    np.testing.assert_array_equal(heard, channel(seconds(heard), (asked + 0.5, answer(3))))


@pytest.mark.parametrize(
    ("stall_s", "is_withheld"), [(0.006, False), (0.03, False), (0.06, True), (0.3, True)]
)
def test_a_stall_withholds_a_latency_only_if_it_may_have_moved_it_far(tmp_path, asked, stall_s, is_withheld):
    just_after_a_tick = round(asked + 0.5, 1) + 0.001
    first = stalling(just_after_a_tick, stall_s, then=[Audio(answer(1.5)), EndOfUtterance()])
    first.cues = [says(2 * asked + 4.7, answer(1.5))]
    case = perform(tmp_path, [ask(2000), {"pause": 4}, ask(2000)], first, wall=True)
    assert [check.verdict for check in case.checks] == ["pass", "pass"]
    assert [check.latency_ms is None for check in case.checks] == [is_withheld, False]
    assert len(case.timing.response_latency_ms) == 2 - is_withheld
    assert [each.reason for each in case.withheld] == ["this machine fell behind"] * is_withheld


@pytest.mark.parametrize(("within_ms", "status"), [(600, "invalid"), (300, "ok")])
def test_a_late_answer_is_void_only_if_the_stall_could_explain_it(tmp_path, asked, within_ms, status):
    agent = stalling(asked + 0.55, 0.1, then=[Audio(answer(2)), EndOfUtterance()])
    case = perform(tmp_path, [ask(within_ms)], agent, wall=True)
    assert (case.status, [check.verdict for check in case.checks]) == (status, ["fail"] * (status == "ok"))


@pytest.mark.parametrize(("at_s", "for_s"), [(0.5, 0.4), (1.95, 0.1)])
def test_a_stall_earns_no_pass_for_silence(tmp_path, asked, at_s, for_s):
    steps = [{"say": QUESTION}, {"pause": 2, "expect": "listen"}, {"say": QUESTION}]
    then = [Audio(answer(1)), EndOfUtterance()] if at_s > 1 else []
    agent = stalling(asked + at_s, for_s, says(2 * asked + 2.5, answer(2)), then=then)
    case = perform(tmp_path, steps, agent, wall=True)
    assert (case.status, case.fault, "fell behind" in case.reason) == ("invalid", "ours", True)


@pytest.mark.parametrize(("stall_at_s", "status"), [(0.55, "invalid"), (-0.5, "ok")])
def test_an_outcome_s_deadline_is_treated_alike(tmp_path, asked, stall_at_s, status):
    steps = [{"say": QUESTION, "expect": {"action": "calls", "tool": "book", "within_ms": 600}}]
    agent = stalling(asked + stall_at_s, 0.1, (asked + 0.65, ToolCall("book", {})))
    assert perform(tmp_path, steps, agent, wall=True, tools=[{"name": "book"}]).status == status


@pytest.mark.parametrize(
    ("limit_ms", "outcome"), [(700, (True, False)), (615, (False, True)), (500, (False, False))]
)
def test_a_limit_that_a_short_stall_may_have_failed_is_not_held_against_the_agent(
    tmp_path, asked, limit_ms, outcome
):
    agent = stalling(asked + 0.6, 0.03, then=[Audio(answer(2)), EndOfUtterance()])
    folder = record(tmp_path, [{"say": QUESTION}], agent, wall=True)
    (limit,) = score(folder, limit=f"response_latency_p50_ms={limit_ms}").limits
    assert (limit.passed, limit.stalled) == outcome


@pytest.mark.parametrize(("reply_s", "is_counted"), [(1.9, False), (4, True)])
def test_a_slow_reply_is_withheld_only_if_the_stall_could_have_made_it(tmp_path, asked, reply_s, is_counted):
    agent = stalling(asked + reply_s, 0.2, then=[Audio(answer()), EndOfUtterance()])
    case = perform(tmp_path, [{"say": QUESTION}], agent, wall=True)
    assert [moment.kind for moment in case.moments] == ["slow_reply"] * is_counted


@pytest.mark.parametrize(("limit_ms", "outcome"), [(3000, (True, False)), (1000, (False, True))])
def test_a_withheld_time_cannot_hide_from_a_limit(tmp_path, asked, limit_ms, outcome):
    agent = stalling(asked + 1.5, 0.3, then=[Audio(answer(1.5)), EndOfUtterance()])
    agent.cues = [says(2 * asked + 4.5, answer(1.5)), says(3 * asked + 8.5, answer(1.5))]
    say, pause = {"say": QUESTION}, {"pause": 4}
    folder = record(tmp_path, [say, pause, say, pause, say], agent, wall=True)
    (limit,) = score(folder, limit=f"response_latency_p95_ms={limit_ms}").limits
    assert (limit.value, (limit.passed, limit.stalled)) == (pytest.approx(500, abs=10), outcome)


def test_timers_as_coarse_as_those_of_windows_cost_no_figure(tmp_path, asked, monkeypatch):
    select = _JumpingSelector.select

    def coarsely(self, timeout):
        return select(self, timeout and timeout + -(self.now + timeout) % 0.015625)

    monkeypatch.setattr(_JumpingSelector, "select", coarsely)
    case = perform(tmp_path, [ask(1000)], Puppet(says(asked + 0.5, answer(2))), wall=True)
    assert case.clock.lateness_max_ms > 10
    assert (case.withheld, case.timing.response_latency_ms) == ([], pytest.approx([500], abs=5))


class Hiccups(Agent):
    """Holds the loop in its first `stalls` conversations."""

    stalls: ClassVar[list[float]] = []

    def open(self, line):
        stall_s = Hiccups.stalls.pop() if Hiccups.stalls else 0

        class Call(Conversation):
            async def hear(self, frame):
                nonlocal stall_s
                time.sleep(stall_s)
                stall_s = 0

        return Call(line)


@pytest.mark.parametrize(("stalls", "status", "attempts"), [(1, "ok", 1), (9, "invalid", 2)])
def test_a_case_whose_verdict_was_touched_is_recorded_again(
    scenario, tmp_path, monkeypatch, stalls, status, attempts
):
    monkeypatch.setitem(registry.BUILT_IN, "hiccups", f"{__name__}:Hiccups")
    monkeypatch.setattr(Hiccups, "stalls", [1.0] * stalls)
    path = scenario("cases: [{id: a, user: [{pause: 1, expect: listen}, {pause: 0}]}]")
    (case,) = duplex_sim.run(path, "hiccups", out=tmp_path / "run", max_lateness_ms=600).cases
    assert (case.status, [each.status for each in case.attempts]) == (status, ["invalid"] * attempts)
