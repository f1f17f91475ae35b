"""The oracle and the control run, which check the instrument itself."""

from collections import Counter

import numpy as np
import pytest

import duplex_sim
from duplex_sim import Clear
from tests.puppet import Puppet, says
from tests.sounds import OBJECTION, QUESTION, answer

EVERY_ACTION = f"""
agents: {{champion: oracle}}
cases:
  - id: pauses
    user:
      - {{say: "{QUESTION}", expect: listen}}
      - {{pause: 1.5, expect: {{action: backchannel, max_length_ms: 500}}}}
      - {{say: "{OBJECTION}"}}
      - {{pause: 1.2, expect: {{action: no_backchannel, until: turn_ends}}}}
      - {{say: "{QUESTION}", expect: {{action: take_turn, within_ms: 300}}}}
      - wait: agent_finishes
      - {{say: "{OBJECTION}", expect: interrupt}}
      - {{say: "{QUESTION}"}}
      - wait: agent_finishes
      - {{say: Seven four one nine., expect: readback}}
  - id: barge_ins
    user:
      - say: "{QUESTION}"
      - wait: agent_starts
      - pause: 1
      - {{say: "{OBJECTION}", expect: [continue, accept_overlap]}}
      - pause: 2
      - {{say: "{OBJECTION}", expect: yield}}
"""

BARGE_IN = f"""
cases:
  - id: barge_in
    user: [say: "{QUESTION}", wait: agent_starts, pause: 1.7, {{say: "{OBJECTION}", expect: yield}}]
"""


def test_the_oracle_passes_all_nine_actions_and_cannot_be_disguised(scenario, tmp_path):
    results = duplex_sim.run(scenario(EVERY_ACTION), "champion", out=tmp_path / "run", control=True)
    checks = [check for case in results.cases for check in case.checks]
    assert [check for check in checks if check.verdict != "pass"] == []
    assert len({check.action for check in checks}) == 9
    assert results.summary[0].agent == "champion (oracle)"
    assert results.summary[0].notes[0].startswith("ORACLE")


def test_the_oracle_follows_whichever_side_of_a_conflict_should_win(tmp_path):
    results = duplex_sim.run("persona_conflict", "oracle", only="*-L4?", out=tmp_path)
    assert results.summary[0].ias == {"all": 100, "L4a": 100, "L4b": 100}


@pytest.mark.parametrize(("control", "verdict"), [(False, "pass"), (True, "not_elicited")])
def test_a_reply_that_was_ending_anyway_is_no_yield_under_control(scenario, tmp_path, control, verdict):
    deaf = Puppet(says(4, answer(2)))
    results = duplex_sim.run(scenario(BARGE_IN), deaf, out=tmp_path / "run", control=control)
    assert results.cases[0].checks[0].verdict == verdict
    assert duplex_sim.score(tmp_path / "run").cases == results.cases


def test_a_real_yield_survives_its_control(scenario, tmp_path):
    (case,) = duplex_sim.run(scenario(BARGE_IN), out=tmp_path / "run", control=True).cases
    assert (case.checks[0].verdict, "With no barge-in, it spoke on" in case.checks[0].reason) == (
        "pass",
        True,
    )


@pytest.mark.parametrize("seed", [0, 1])  # the control comes first, and then last
def test_a_failed_control_leaves_the_case_unmeasured(scenario, tmp_path, seed):
    frames = Counter()

    async def fail_without_a_barge_in(count, line):
        frames[line] += 1
        if frames[line] == 7 * 50:
            assert np.any(agent.frames[-2 * 50 :]), "out of credit"

    agent = Puppet(says(4, answer(5)), (6, Clear()), on_frame=fail_without_a_barge_in)
    (case,) = duplex_sim.run(scenario(BARGE_IN), agent, out=tmp_path / "run", seed=seed).cases
    assert (case.status, case.reason.startswith("In the control run")) == ("error", True)
