"""The intervals, against exact values and by simulation."""

import numpy as np
import pytest

from duplex_sim.figures.statistics import (
    BalancedScore,
    Mean,
    Observation,
    kendall_tau,
    mean,
    paired,
    rate,
)

unbounded_mean = Mean(resolution=20, usual_spread=250).estimate


def passes(hits, count):
    return [(str(n), n < hits) for n in range(count)]


@pytest.mark.parametrize(
    ("hits", "count", "low", "high"),
    [
        (0, 10, 0, 30.8),
        (10, 10, 69.2, 100),
        (1, 1, 2.5, 100),
        (5, 10, 18.7, 81.3),
        (0, 240, 0, 1.5),
        (1500, 3000, 48.2, 51.8),
    ],
)
def test_independent_cases_give_the_exact_binomial_interval(hits, count, low, high):
    found = rate(passes(hits, count))
    assert (found.low, found.high) == pytest.approx((low, high), abs=1)
    assert found.low < found.high


def test_repeats_add_no_certainty_and_nothing_measured_is_unknown():
    once, often = rate(passes(3, 12)), rate(passes(3, 12) * 50)
    assert (often.low, often.high, often.count, often.conversations) == (once.low, once.high, 600, 12)
    assert (rate([]).value, rate([]).low) == (None, None)


def test_order_does_not_matter():
    values = np.random.default_rng(1).uniform(0, 100, 900)
    observations = [Observation(str(n % 300), value) for n, value in enumerate(values)]
    assert mean(observations, 0, 100) == mean(observations[::-1], 0, 100)


@pytest.mark.parametrize(("conversations", "truth"), [(3, 0.5), (12, 0.95), (60, 0.4)])
def test_coverage_when_a_conversations_cases_go_together(conversations, truth):
    random, found = np.random.default_rng(2), []
    for _ in range(200):
        chances = random.beta(truth, 1 - truth, conversations)
        found.append(rate((str(n), random.random() < p) for n, p in enumerate(chances) for _ in range(5)))
    assert np.mean([r.low <= 100 * truth <= r.high for r in found]) >= 0.93
    assert np.mean([r.high - r.low for r in found]) < 200 / conversations**0.5  # not wide for safety's sake


def test_coverage_of_a_paired_difference_and_of_an_unbounded_mean():
    random, gaps, shifts = np.random.default_rng(3), [], []
    for _ in range(200):
        changes = random.choice([-100, 0, 100], 40, p=[0.02, 0.86, 0.12])
        gaps.append(mean([Observation(str(n), change) for n, change in enumerate(changes)], -100, 100))
        delays = random.exponential(200, 6)
        shifts.append(unbounded_mean([Observation(str(n), ms) for n, ms in enumerate(delays)]))
    assert np.mean([gap.low <= 10 <= gap.high for gap in gaps]) >= 0.93
    assert np.mean([shift.low <= 200 <= shift.high for shift in shifts]) >= 0.9


def test_six_conversations_are_the_fewest_that_can_tell_as_in_a_sign_test():
    five, six = ([Observation(str(n), -100) for n in range(count)] for count in (5, 6))
    assert mean(six, -100, 100).high < 0 < mean(five, -100, 100).high
    assert unbounded_mean(five).low is None
    assert unbounded_mean(six).low < -100 < unbounded_mean(six).high


def test_pairing_averages_repeats_and_drops_the_unpaired():
    first = [Observation("c", 100, key="x"), Observation("c", 0, key="x"), Observation("d", 100, key="y")]
    assert paired(first, [Observation("c", 0, key="x")]) == [Observation("c", 50, 1, "x")]


def test_tau_b():
    assert kendall_tau([1, 2, 3], [30, 20, 10]) == -1
    assert kendall_tau([1, 2, 3, 4], [1, 1, 3, 2]) == pytest.approx((4 - 1) / (6 * 5) ** 0.5)
    assert kendall_tau([1, 2], [5, 5]) is kendall_tau([1], [1]) is kendall_tau([], []) is None


def test_a_rare_action_keeps_a_balanced_rate_uncertain():
    common = [Observation(f"c{n}", 100, 101 / 200) for n in range(200)]
    found = BalancedScore().estimate([*common, Observation("r1", 100, 50.5), Observation("r2", 100, 50.5)])
    assert (found.value, found.count) == (100, 202)
    assert found.low < 60  # two passes of two allow a true rate of 16 %
