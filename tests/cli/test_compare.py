"""`compare`: its findings, its refusals and its exit codes."""

import json
import random

import pytest

import duplex_sim
from duplex_sim.figures.comparison import compare
from duplex_sim.scoring.results import EventResult, MomentResult, Timing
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
        ({"setup": {"detector": "webrtc"}}, "detector .silero against webrtc"),
        ({"setup": {"checks": "other"}}, "thresholds"),
        ({"setup": {"controlled": True}}, "control runs"),
    ],
)
def test_refusals_name_the_difference(change, named):
    with pytest.raises(duplex_sim.InputError, match=named):
        compared(run([True]), run([True], **change))


def test_runs_with_other_audio_are_compared_unpaired():
    found = compared(run([True] * 20), run([False] * 20, setup={"user_audio": "other"}))
    (pair,) = found.comparisons
    assert (pair.paired, found.regression, "not paired" in pair.notes[0]) == (False, True, True)


@pytest.mark.parametrize("count", [1, 8])
def test_a_slower_yield_is_a_regression(count):
    before, after = (
        run([True] * count, events=[EventResult("yield", "agent", 0, 1, ms)]) for ms in (250, 2200)
    )
    assert "time_to_yield_mean_ms" in compared(before, after).comparisons[0].regressions


def test_a_quicker_call_does_not_raise_its_rate_of_moments():
    before, after = (run([True] * 30, moments=[MomentResult("cut_off", 0, 1)]) for _ in range(2))
    for quicker in after:
        quicker.duration_s /= 2
    assert compared(before, after).comparisons[0].figures["cut_off"].difference.value == 0


@pytest.mark.parametrize(("before", "after"), [(8, 1), (1, 8)])
def test_a_part_of_a_run_is_never_complete(before, after):
    assert not compared(run([True] * before), run([True] * after)).complete


@pytest.mark.parametrize("count", range(1, 13))
def test_a_suite_that_falls_to_zero_is_never_green_and_the_advice_settles_it(count):
    found = compared(run([True] * count), run([False] * count))
    if not found.regression:
        needed = int(found.comparisons[0].undecided["ias"].split()[1])
        assert compared(run([True] * needed), run([False] * needed)).regression


def test_one_flip_among_hundreds_is_decided():
    found = compared(run([True] * 240), run([False] + [True] * 239))
    assert (found.regression, found.undecided) == (False, False)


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
    assert (same.returncode, "too few to tell" in same.stdout) == (0, True)
    assert cli("compare", "good", "down", "--fail-on-regression").returncode == 3
    refused = cli("compare", "good", "other")
    assert (refused.returncode, "thresholds" in refused.stderr) == (2, True)


BROKEN = """
from duplex_sim import Agent

class Broken(Agent):
    supports_lockstep = True

    def open(self, line):
        raise RuntimeError("down")
"""
