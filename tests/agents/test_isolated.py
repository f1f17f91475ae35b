"""A user's class, on its own thread."""

import json
from pathlib import Path

import numpy as np
import pytest

import duplex_sim
from duplex_sim.timebase import RATE


class LearnsItsRate(duplex_sim.Agent):
    supports_lockstep = True

    def __init__(self, rate):
        self._rate = rate

    async def load(self):
        self.output_rate = self._rate

    def open(self, line):
        line.send(duplex_sim.Audio(np.full(self._rate // 2, 0.1)))
        line.send(duplex_sim.EndOfUtterance())
        return duplex_sim.Conversation(line)


def test_a_rate_that_is_set_on_loading_counts_and_is_checked(scenario, tmp_path):
    path = scenario("cases: [{id: a, user: [pause: 1]}]")
    (case,) = duplex_sim.run(path, LearnsItsRate(16_000), out=tmp_path / "one").cases
    log = map(json.loads, (Path(case.path) / "events.jsonl").read_text().splitlines())
    assert [entry["length"] for entry in log if entry["type"] == "audio"] == [RATE // 2]
    with pytest.raises(duplex_sim.InputError, match="16 is not a usual sample rate"):
        duplex_sim.run(path, LearnsItsRate(16), out=tmp_path / "two")
