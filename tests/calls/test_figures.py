"""The intervals hold the truth as often as they say, and `compare` finds what changed and nothing else."""

import numpy as np
import pytest

from duplex_sim.errors import InputError
from duplex_sim.figures.assemble import results_of
from duplex_sim.figures.comparison import compare
from duplex_sim.figures.review import call_figures
from duplex_sim.scoring.results import CaseResult, MomentResult, Timing, Withheld

RATE_A_MINUTE = 0.2


def made_calls(seed, count=40, median_ms=900, rate=RATE_A_MINUTE):
    """Each call has a speed of its own, so its turns are not independent."""
    random, cases = np.random.default_rng(seed), []
    for number in range(count):
        minutes, own = random.uniform(1, 5), random.normal(0, 0.2)
        latencies = median_ms * np.exp(own + random.normal(0, 0.2, round(4 * minutes)))
        cases.append(
            CaseResult(
                id=str(number),
                path="",
                duration_s=60 * minutes,
                timing=Timing(response_latency_ms=latencies.round().tolist()),
                answered_turns=len(latencies),
                speech={"user": [(0, 3)], "agent": [(4, 9)]},
                moments=[MomentResult("cut_off", 1, 2)] * random.poisson(rate * minutes),
            )
        )
    return cases


def folder(cases, **settings):
    return "calls", results_of(cases, "strict", settings=settings)


def test_the_intervals_cover_the_truth():
    found = [call_figures(made_calls(seed)) for seed in range(100)]
    for truth, estimates in (
        (900, [each.response_latency_p50_ms for each in found]),
        (RATE_A_MINUTE, [each.moments_per_minute["cut_off"] for each in found]),
    ):
        assert sum(each.low <= truth <= each.high for each in estimates) >= 90
        assert np.median([each.high - each.low for each in estimates]) < 1.2 * truth


def test_few_calls_give_no_false_certainty():
    figures = call_figures(made_calls(0, count=3, rate=0))
    assert (figures.response_latency_p50_ms.low, figures.time_to_yield_p50_ms.value) == (None, None)
    never = figures.moments_per_minute["cut_off"]
    assert never.value == 0 < never.high


@pytest.mark.parametrize(
    ("change", "regressions"),
    [
        ({}, []),
        ({"median_ms": 1400}, ["response_latency_p50_ms", "response_latency_mean_ms"]),
        ({"rate": 1}, ["cut_off"]),
        ({"median_ms": 500}, []),
    ],
)
def test_compare_finds_what_got_worse(change, regressions):
    found = compare([folder(made_calls(1)), folder(made_calls(2, **change))])
    assert (found.comparisons[0].regressions, found.regression, found.complete) == (
        regressions,
        bool(regressions),
        True,
    )


def test_compare_needs_the_same_thresholds_and_enough_calls():
    with pytest.raises(InputError, match="with the same options"):
        compare([folder(made_calls(1), slow_reply_s=2), folder(made_calls(2), slow_reply_s=1)])
    assert not compare([folder(made_calls(1)), folder(made_calls(2, count=2))]).complete


@pytest.mark.parametrize(
    ("change", "complete"),
    [
        ({"looks_swapped": True}, False),
        ({"looks_swapped": True, "channel_stated": True}, True),
        ({"withheld": [Withheld(figure="response_latency_ms", reason="noise", count=30)]}, False),
    ],
)
def test_compare_trusts_no_swapped_or_withheld_side(change, complete):
    faster = [case.model_copy(update=change) for case in made_calls(2, median_ms=500)]
    assert compare([folder(made_calls(1)), folder(faster)]).complete == complete
