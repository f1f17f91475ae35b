"""An agent can tell neither a control nor a pair's side from anything but its input."""

import zlib
from collections import Counter

import numpy as np
import pytest
import yaml

import duplex_sim
from duplex_sim.engine import batch
from duplex_sim.engine.order import BLOCK, Take, fresh_seed, shuffled
from duplex_sim.errors import InputError
from duplex_sim.recording.run import Run
from tests.checks.cheats import Timer
from tests.puppet import Puppet, says
from tests.sounds import OBJECTION, QUESTION, answer


class Spy(Puppet):
    """Notes the prompt of each conversation, and every sample that it hears."""

    def __init__(self, *cues):
        super().__init__(*cues)
        self.calls = []

    def open(self, line):
        self.frames = []
        self.calls.append((line.prompt, self.frames))
        return super().open(line)

    def heard(self):
        return [(prompt, len(frames), zlib.crc32(np.concatenate(frames))) for prompt, frames in self.calls]


def pair(steps, at, first, second):
    def side(name, check):
        user = [{**step, "expect": check} if index == at else step for index, step in enumerate(steps)]
        return {"id": name, "prompt": name, "user": user}

    return yaml.safe_dump({"conditions": "noise:snr_db=45", "cases": [side("a", first), side("b", second)]})


PAUSE = [{"say": QUESTION}, {"pause": 2}, {"wait": "agent_finishes", "timeout_s": 12}, {"say": OBJECTION}]
BARGE_IN = [{"say": QUESTION}, {"wait": "agent_starts"}, {"pause": 1}, {"say": OBJECTION}]


@pytest.mark.parametrize("asked", ["take_turn", {"action": "readback", "text": "seven boxes"}])
@pytest.mark.parametrize("cues", [[], [says(3, answer(1), "One moment.")]], ids=["silent", "speaking"])
def test_both_sides_of_a_pair_hear_the_very_same_call(scenario, tmp_path, asked, cues):
    spy = Spy(*cues)
    duplex_sim.run(scenario(pair(PAUSE, 1, asked, "listen")), spy, out=tmp_path / "run")
    first, second = (heard for _, *heard in spy.heard())
    assert first == second


def test_the_same_conversations_are_played_whatever_the_verdicts_and_the_seed(scenario, tmp_path):
    path, orders, verdicts = scenario(pair(BARGE_IN, 3, "yield", "continue")), [], set()
    for seed in (1, 2, 3, 1):
        spy = Spy(says(3, answer(4)))
        results = duplex_sim.run(path, spy, out=tmp_path / "run", seed=seed)
        orders.append(spy.heard())
        verdicts.add(repr([(case.id, case.checks, case.events) for case in results.cases]))
    assert Counter(prompt for prompt, *_ in orders[0]) == {"a": 2, "b": 2}  # each side and its control
    assert all(sorted(order) == sorted(orders[0]) for order in orders)
    assert orders[0] == orders[3] != orders[1]
    assert len(verdicts) == 1


def test_each_run_stores_a_fresh_seed_and_a_resumed_one_keeps_it(scenario, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "fresh_seed", fresh_seed)  # which conftest.py replaces
    path, seeds = scenario(f"cases: [{{id: a, user: [say: '{QUESTION}']}}]"), []
    for resume in (False, False, True):
        duplex_sim.run(path, "silent", out=tmp_path / "run", resume=resume)
        seeds.append(Run.open(tmp_path / "run").plan.seed)
    assert seeds[0] != seeds[1] == seeds[2]
    with pytest.raises(InputError, match="seed"):
        duplex_sim.run(path, "silent", out=tmp_path / "run", seed=-1)


CONVERSE = {"converse": {"replies": [{"when": "which day", "say": "Tuesday."}], "timeout_s": 1}}


def test_the_control_of_a_caller_who_answers_back_may_come_before_its_case(scenario, tmp_path):
    steps = [{"say": QUESTION}, CONVERSE, *BARGE_IN[:3], {"say": OBJECTION, "expect": "yield"}]
    path, control_came_first = scenario(yaml.safe_dump({"cases": [{"id": "a", "user": steps}]})), set()
    for seed in range(3):
        timer, calls = Timer(reply_ms=3000), []
        timer.open = lambda line, calls=calls: calls.append(Timer(reply_ms=3000).open(line)) or calls[-1]
        (case,) = duplex_sim.run(path, timer, out=tmp_path / "run", seed=seed).cases
        (check,) = (check for check in case.checks if check.action == "yield")
        assert (check.verdict, "With no barge-in" in check.reason) == ("pass", True), check.reason
        assert case.setup.controls == [check.step] != [5]
        control_came_first.add(calls[0].replies < calls[1].replies)
    assert control_came_first == {True, False}


def test_a_control_is_played_even_after_its_case_has_failed(scenario, tmp_path):
    """Otherwise an agent could fail a call on purpose, and learn its side from what is played next."""
    for seed in range(3):
        spy = Spy((0.1, duplex_sim.Failure("Out of memory.")))
        duplex_sim.run(scenario(pair(BARGE_IN, 3, "yield", "continue")), spy, out=tmp_path / "run", seed=seed)
        assert len(spy.calls) == 4


def test_every_order_of_a_pair_and_its_control_is_equally_likely():
    own = [Take("a", 0), Take("a", 0, control=2), Take("b", 0)]
    takes = own + [Take(str(audio), audio) for audio in range(1, 2 * BLOCK)]
    orders, adjacent = Counter(), 0
    for seed in range(1200):
        order = shuffled(takes, seed)
        assert sorted(order, key=repr) == sorted(takes, key=repr)
        orders[tuple(take for take in order if take in own)] += 1
        adjacent += abs(order.index(own[0]) - order.index(own[1])) == 1
    assert len(orders) == 6
    assert all(160 < count < 240 for count in orders.values())  # 200, give or take three standard deviations
    assert adjacent < 120
