"""`compare`: its findings, its refusals and its exit codes."""

import json
import random

import pytest

import duplex_sim
from duplex_sim.figures.comparison import compare
from duplex_sim.scoring.results import Timing
from tests.scoring.made_up import case, results


def run(outcomes, **fields):
    return [case(n, "L1", passed, **fields) for n, passed in enumerate(outcomes)]


def compared(*runs):
    return compare([(f"run{n}", results(cases)) for n, cases in enumerate(runs)])


@pytest.mark.parametrize(
    ("before", "after", "finding"),
    [
        ([True] * 12, [False] * 8 + [True] * 4, "worse"),
        ([False] * 12, [True] * 12, "better"),
        ([True] * 12, [False] * 2 + [True] * 10, "too_few"),
        ([True] * 12, [True] * 12, "too_few"),
        ([True] * 240, [True] * 240, "same"),
    ],
)
def test_findings(before, after, finding):
    found = compared(run(before), run(after, agent="b"))
    (pair,) = found.comparisons
    assert (pair.ias["all"].finding, found.regression, found.complete) == (finding, finding == "worse", True)
    assert len(pair.flipped) == sum(a != b for a, b in zip(before, after, strict=True))


def test_lost_cases_are_listed_and_make_no_difference():
    found = compared(run([True, True, False]), run([None, True]))
    (pair,) = found.comparisons
    assert [(left.case, left.status) for left in pair.left_out] == [("0-L1", "error"), ("2-L1", "missing")]
    assert (pair.ias["all"].baseline, pair.ias["all"].difference.value, found.complete) == (100, 0, False)


def test_repeats_are_averaged_and_latency_is_paired():
    before = run([True] * 8, timing=Timing(response_latency_ms=[500]))
    slower = Timing(response_latency_ms=[800])
    (pair,) = compared(
        before, run([True] * 8, timing=slower) + run([False] * 8, repeat=2, timing=slower)
    ).comparisons
    assert (pair.ias["all"].difference.value, pair.flipped[0].candidate) == (-50, (1, 2))
    assert (pair.response_latency_ms.difference.value, pair.response_latency_ms.finding) == (300, "worse")


def timed(*latencies):
    return [case(n, "L1", True, timing=Timing(response_latency_ms=ms)) for n, ms in enumerate(latencies)]


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ([[600]], [[1800]], True),
        ([[600, 600]], [[1800]], True),  # the slower agent missed a turn
        ([[600, 640]] * 3, [[1000, 1040]] * 3, True),
        ([[600]] * 8, [[700]] * 8, True),
        ([[600]] * 8, [[620]] * 8, False),
        ([[600]], [[1000]], False),
        ([[1800]], [[600]], False),
    ],
)
def test_a_real_rise_in_latency_is_a_regression(before, after, fails):
    assert compared(timed(*before), timed(*after)).regression == fails


@pytest.mark.parametrize("conversations", [1, 3, 8])
def test_noise_in_latency_is_seldom_a_regression(conversations):
    draw = random.Random(0).lognormvariate  # about 900 ms, give or take 230

    def noisy():
        return timed(*([round(draw(6.8, 0.25)) for _ in range(2)] for _ in range(conversations)))

    assert sum(compared(noisy(), noisy()).regression for _ in range(30)) <= 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"mode": "wall"}, "clock mode .lockstep against wall"),
        ({"setup": {"user_audio": "other"}}, "user audio"),
        ({"setup": {"detector": "webrtc"}}, "detector .silero against webrtc"),
        ({"setup": {"checks": "other"}}, "thresholds"),
        ({"setup": {"controlled": True}}, "control runs"),
    ],
)
def test_refusals_name_the_difference(change, named):
    with pytest.raises(duplex_sim.InputError, match=named):
        compared(run([True]), run([True], **change))


def test_several_agents():
    a, b, c, d = (run([True], agent=name) for name in "abcd")
    pairs = [(pair.baseline.agent, pair.candidate.agent) for pair in compared(a, b + c, d).comparisons]
    assert pairs == [("a", "b"), ("a", "c"), ("a", "d")]
    by_name = compared(a + b, b + c)
    assert [(pair.baseline.agent, pair.candidate.agent) for pair in by_name.comparisons] == [("b", "b")]
    assert sum("left out" in note for note in by_name.notes) == 2
    with pytest.raises(duplex_sim.InputError, match="no agent in common"):
        compared(a + b, c + d)


def test_the_gate_on_real_runs(cli, scenario, tmp_path):
    def record(out, agent, within_ms=2000, pause=0.1):
        steps = [
            {"pause": pause},
            {"say": "Are you open?", "expect": {"action": "take_turn", "within_ms": within_ms}},
        ]
        cases = [{"id": f"c{n}", "user": steps} for n in range(7)]
        duplex_sim.run(scenario(json.dumps({"cases": cases})), agent, out=tmp_path / out)

    record("good", "reference")
    record("mute", "silent")
    record("other", "silent", within_ms=900, pause=0.2)
    record("down", f"{scenario(BROKEN, 'broken.py')}:Broken")
    worse = cli("compare", "good", "mute", "--fail-on-regression")
    assert (worse.returncode, "A regression" in worse.stdout, "7 worse" in worse.stdout) == (1, True, True)
    ungated = cli("compare", "good", "mute", "--json")
    assert (ungated.returncode, json.loads(ungated.stdout)["regression"]) == (0, True)
    same = cli("compare", "good", "good", "--fail-on-regression")
    assert (same.returncode, "too few runs to tell" in same.stdout) == (0, True)
    assert cli("compare", "good", "down", "--fail-on-regression").returncode == 3
    refused = cli("compare", "good", "other")
    assert (refused.returncode, "user audio" in refused.stderr, "thresholds" in refused.stderr) == (
        2,
        True,
        True,
    )


BROKEN = """
from duplex_sim import Agent

class Broken(Agent):
    supports_lockstep = True

    def open(self, line):
        raise RuntimeError("down")
"""
