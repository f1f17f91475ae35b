"""Means, rates and paired differences, with seeded 95 % intervals resampled by conversation.

The resampling is a Bayesian bootstrap that adds one imagined conversation: the worst possible for the lower
end, and the best for the upper. So it never collapses to a point, as a plain bootstrap does when all agree.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel

K = TypeVar("K", bound=Hashable)

_SEED = 0
RESAMPLES = 10_000
_BLOCK = 256  # distinct conversations weighted at once, which bounds the memory
FEWEST_UNBOUNDED = 6  # conversations; fewer say too little about how far a value can stray
_TICK_MS = 20  # the resolution of a latency
_USUAL_SPREAD_MS = 250  # the standard deviation of latency that is assumed until turns show otherwise
_ASSUMED_TURNS = 4  # how many turns that assumption is worth
_STANDARD_ERRORS = 2.5  # about Student's t at 95 %, for as few turns as this is used on


class Observation(NamedTuple):
    conversation: str  # observations that share it are resampled together
    value: float
    weight: float = 1


class Estimate(BaseModel):
    """A mean and its 95 % interval, to one decimal."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0
    conversations: int = 0


class Rate(Estimate):
    """`hits` of `count`, in percent."""

    hits: int = 0


def rate(outcomes: Iterable[tuple[str, bool]], resamples: int = RESAMPLES) -> Rate:
    """From (conversation, hit) pairs, or a Counter of them."""
    counts = +Counter(outcomes)  # the plus drops counts of 0
    observations = [Observation(name, 100 * hit, count) for (name, hit), count in counts.items()]
    return Rate(
        **dict(mean(observations, 0, 100, resamples=resamples)),
        hits=sum(n for (_, hit), n in counts.items() if hit),
    )


def mean(
    observations: Iterable[Observation],
    least: float,
    most: float,
    imagined: float = 0,
    resamples: int = RESAMPLES,
) -> Estimate:
    """Of values that cannot lie outside `least` to `most`.

    The imagined conversation weighs as much as a usual one, or `imagined` if that is more.
    """
    grouped: dict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        grouped[observation.conversation].append(observation)
    if not grouped:
        return Estimate()
    rows = [
        (math.fsum(o.value * o.weight for o in group), sum(o.weight for o in group))
        for group in grouped.values()
    ]
    count = sum(weight for _, weight in rows)
    low, high = _interval(rows, max(count / len(rows), imagined), least, most, resamples)
    return Estimate(
        value=round(math.fsum(total for total, _ in rows) / count, 1) + 0.0,  # adding 0.0 turns -0.0 into 0.0
        low=math.floor(round(low * 10, 6)) / 10,  # outwards, so that rounding adds no certainty
        high=math.ceil(round(high * 10, 6)) / 10,
        count=round(count),
        conversations=len(rows),
    )


def unbounded_mean(observations: Sequence[Observation], resolution: float = _TICK_MS) -> Estimate:
    """The imagined conversation lies the values' whole range from their mean, and `resolution` at least."""
    if not observations:
        return Estimate()
    values = [o.value for o in observations]
    centre = math.fsum(o.value * o.weight for o in observations) / sum(o.weight for o in observations)
    reach = max(max(values) - min(values), resolution)
    estimate = mean(observations, centre - reach, centre + reach)
    if estimate.conversations < FEWEST_UNBOUNDED:
        estimate.low = estimate.high = None
    return estimate


def latency_shift(before: Sequence[float], after: Sequence[float]) -> int:
    """1 for a rise that chance cannot explain, -1 for such a fall, or else 0.

    This is Welch's test for samples too small to show their own spread, which borrow a usual one.
    """

    def variance_of_mean(turns: Sequence[float]) -> float:
        squares = float(np.var(turns)) * len(turns) + _ASSUMED_TURNS * _USUAL_SPREAD_MS**2
        return squares / (len(turns) - 1 + _ASSUMED_TURNS) / len(turns)

    change = fmean(after) - fmean(before)
    error = math.sqrt(variance_of_mean(before) + variance_of_mean(after))
    return int(np.sign(change)) if abs(change) > _STANDARD_ERRORS * error else 0


def balanced_rate(groups: Sequence[Sequence[tuple[str, bool]]]) -> Estimate:
    """The mean of the groups' rates, in percent, so that a large group counts no more than a small one."""
    size = sum(map(len, groups)) / max(1, len(groups))
    weighted = (Observation(name, 100 * hit, size / len(group)) for group in groups for name, hit in group)
    # The imagined conversation may belong to the group of fewest conversations, where one weighs most.
    fewest = min((len({name for name, _ in group}) for group in groups), default=1)
    return mean(weighted, 0, 100, imagined=size / fewest)


def paired(
    first: Iterable[tuple[K, Observation]], second: Iterable[tuple[K, Observation]]
) -> list[Observation]:
    """First minus second, for each key that both have. A key's repeats are averaged on each side."""
    sides: tuple[dict[K, list[Observation]], ...] = (defaultdict(list), defaultdict(list))
    for side, given in zip(sides, (first, second), strict=True):
        for key, observation in given:
            side[key].append(observation)
    differences = []
    for key in sides[0].keys() & sides[1].keys():
        weights = [sum(o.weight for o in side[key]) for side in sides]
        totals = [math.fsum(o.value * o.weight for o in side[key]) for side in sides]
        difference = totals[0] / weights[0] - totals[1] / weights[1]
        differences.append(Observation(sides[0][key][0].conversation, difference, min(weights)))
    return differences


def shared_mean(
    side: Iterable[tuple[K, Observation]], other: Iterable[tuple[K, Observation]]
) -> float | None:
    """Of one side, over the keys and with the weights that its `paired` difference from the other has."""
    pairs = paired(side, [(key, o._replace(value=0)) for key, o in other])
    return fmean([o.value for o in pairs], [o.weight for o in pairs]) if pairs else None


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b. None when either ranking is all ties."""
    one, other = (np.sign(np.subtract.outer(values, values)) for values in (first, second))
    untied = np.count_nonzero(one) * np.count_nonzero(other)
    return float((one * other).sum() / math.sqrt(untied)) if untied else None


def _interval(
    rows: Sequence[tuple[float, float]], usual_weight: float, least: float, most: float, resamples: int
) -> tuple[float, float]:
    # Sorting makes the draws independent of the order given. Equal conversations share one draw, since
    # a sum of exponential weights is a gamma.
    distinct, copies = np.unique(np.array(rows), axis=0, return_counts=True)
    random = np.random.default_rng(_SEED)
    imagined = random.standard_exponential(resamples) * usual_weight
    sums = np.zeros((resamples, 2))
    for start in range(0, len(distinct), _BLOCK):
        block = slice(start, start + _BLOCK)
        sums += random.standard_gamma(copies[block], (resamples, len(copies[block]))) @ distinct[block]
    lows, highs = ((sums[:, 0] + imagined * end) / (sums[:, 1] + imagined) for end in (least, most))
    return float(np.quantile(lows, 0.025)), float(np.quantile(highs, 0.975))
