"""Ways to reduce observations to a figure, with seeded 95 % intervals.

Observations that are not independent share a cluster, such as a conversation, and are resampled together.
The resampling is a Bayesian bootstrap that adds one imagined cluster: the worst possible for the lower end,
and the best for the upper. So it never collapses to a point, as a plain bootstrap does when all agree.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

FEWEST_UNBOUNDED = 6  # clusters; fewer say too little about how far a value can stray

_RESAMPLES = 10_000
_FEW = 4  # clusters, which are spared the time that a whole block takes to draw
_BLOCK = 64  # clusters that are weighted at once
_ASSUMED_VALUES = 4  # how many observations an assumed spread is worth
_STANDARD_ERRORS = 2.5  # about Student's t at 95 %, for samples as small as it is used on


class Observation(NamedTuple):
    cluster: str
    value: float
    weight: float = 1
    key: str = ""  # it pairs with the observations that have this key on the other side of a comparison


Observations = Sequence[Observation]


class Estimate(BaseModel):
    """A value and its 95 % interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    count: int = 0
    conversations: int = 0  # the clusters that were resampled


class Rate(Estimate):
    """`hits` of `count`, in percent."""

    hits: int = 0


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def rate(outcomes: Iterable[tuple[str, bool]]) -> Rate:
    """From pairs of a cluster and whether it was a hit."""
    observations = [Observation(cluster, 100 * hit) for cluster, hit in outcomes]
    return Rate(**dict(mean(observations, 0, 100)), hits=sum(o.value > 0 for o in observations))


def mean(
    observations: Iterable[Observation], least: float, most: float, imagined: float = 0, decimals: int = 1
) -> Estimate:
    """Of values that cannot lie outside `least` to `most`.

    The imagined cluster weighs as much as a usual one, or `imagined` if that is more.
    """
    if not (clusters := _totals(observations)):
        return Estimate()
    total, weight = map(math.fsum, zip(*clusters, strict=True))
    low, high = _interval(clusters, max(weight / len(clusters), imagined), least, most)
    scale = 10**decimals
    return Estimate(
        value=round(total / weight, decimals) + 0.0,  # adding 0.0 turns -0.0 into 0.0
        low=math.floor(round(low * scale, 6)) / scale,  # outwards, so that rounding adds no certainty
        high=math.ceil(round(high * scale, 6)) / scale,
        count=round(weight),
        conversations=len(clusters),
    )


def weighted_mean(observations: Observations) -> float:
    return fmean([o.value for o in observations], [o.weight for o in observations])


def matched(first: Observations, second: Observations) -> list[tuple[Observation, Observation]]:
    """Both sides' means for each key that they share. The two get one cluster and one weight."""
    sides = [grouped(side, lambda o: o.key) for side in (first, second)]
    pairs = []
    for key in sorted(sides[0].keys() & sides[1].keys()):
        weight = min(sum(o.weight for o in side[key]) for side in sides)
        one = sides[0][key][0]._replace(value=weighted_mean(sides[0][key]), weight=weight)
        pairs.append((one, one._replace(value=weighted_mean(sides[1][key]))))
    return pairs


def paired(first: Observations, second: Observations) -> list[Observation]:
    """First minus second, for each key that both have."""
    return [one._replace(value=one.value - other.value) for one, other in matched(first, second)]


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b. None when either ranking is all ties."""
    one, other = (np.sign(np.subtract.outer(values, values)) for values in (first, second))
    untied = np.count_nonzero(one) * np.count_nonzero(other)
    return float((one * other).sum() / math.sqrt(untied)) if untied else None


class Shift(NamedTuple):
    before: float | None
    after: float | None
    difference: Estimate


class Reduction(ABC):
    """How a figure is made from its observations. No method is given an empty list."""

    name = ""  # of the statistic, where several are taken of one quantity
    decimals: int

    @abstractmethod
    def estimate(self, observations: Observations) -> Estimate: ...

    def exact(self, observations: Observations) -> float:
        """What a limit applies to. It is not rounded, since rounding could carry it over the limit."""
        return weighted_mean(observations)

    def hits(self, observations: Observations) -> int | None:
        """The count behind a rate."""
        return None

    def at_worst(self, observations: Observations, withheld: int) -> float | None:
        """`exact`, allowing for the observations that were withheld. None if too many were."""
        return self.exact(observations) if withheld < len(observations) else None

    def unpaired_shift(self, before: Observations, after: Observations) -> Shift:
        """Newcombe's interval for a difference, which is built from the two sides' own intervals."""
        old, new = self.estimate(before), self.estimate(after)
        assert old.value is not None
        assert new.value is not None
        change = Estimate(
            value=round(new.value - old.value, self.decimals),
            count=old.count + new.count,
            conversations=old.conversations + new.conversations,
        )
        if old.low is not None and old.high is not None and new.low is not None and new.high is not None:
            down = math.hypot(new.value - new.low, old.high - old.value)
            up = math.hypot(new.high - new.value, old.value - old.low)
            change.low = round(new.value - old.value - down, self.decimals)
            change.high = round(new.value - old.value + up, self.decimals)
        return Shift(old.value, new.value, change)

    def paired_shift(self, before: Observations, after: Observations) -> Shift:
        """Both sides have the same keys."""
        return self.unpaired_shift(before, after)

    def _paired_means(self, before: Observations, after: Observations, difference: Estimate) -> Shift:
        old, new = (weighted_mean(side) for side in zip(*matched(before, after), strict=True))
        return Shift(round(old, self.decimals), round(new, self.decimals), difference)


@dataclass(frozen=True)
class Score(Reduction):
    """The mean of values that lie between `least` and 100."""

    least: float = 0
    decimals: int = 1

    def estimate(self, observations: Observations) -> Estimate:
        return mean(observations, self.least, 100, self._imagined(observations))

    def paired_shift(self, before: Observations, after: Observations) -> Shift:
        changes, reach = paired(after, before), 100 - self.least
        return self._paired_means(before, after, mean(changes, -reach, reach, self._imagined(changes)))

    def _imagined(self, observations: Observations) -> float:
        return 0


class BalancedScore(Score):
    """For observations that were given unequal weights. The imagined cluster may be a heavy one."""

    def _imagined(self, observations: Observations) -> float:
        return max(weight for _, weight in _totals(observations))


class Share(Score):
    """The percent of hits, from observations that are 100 for a hit and 0 for a miss."""

    def hits(self, observations: Observations) -> int:
        return sum(o.value > 0 for o in observations)

    def exact(self, observations: Observations) -> float:
        return 100 * self.hits(observations) / len(observations)

    def at_worst(self, observations: Observations, withheld: int) -> float:
        return 100 * self.hits(observations) / (len(observations) + withheld)


@dataclass(frozen=True)
class Mean(Reduction):
    """The mean of values that have no bound, such as latencies."""

    resolution: float  # of one value
    usual_spread: float  # the standard deviation that is assumed until the values show otherwise
    decimals: int = 1
    name = "mean"

    def estimate(self, observations: Observations) -> Estimate:
        estimate = self._signed_estimate(observations)
        if estimate.low is not None and min(o.value for o in observations) >= 0:
            estimate.low = max(0, estimate.low)
        return estimate

    def _signed_estimate(self, observations: Observations) -> Estimate:
        """The imagined cluster lies as far from the mean as the real clusters' whole range."""
        means = [total / weight for total, weight in _totals(observations)]
        centre = weighted_mean(observations)
        reach = max(max(means) - min(means), self.resolution)
        estimate = mean(observations, centre - reach, centre + reach, decimals=self.decimals)
        if estimate.conversations < FEWEST_UNBOUNDED:
            estimate.low = estimate.high = None
        return estimate

    def paired_shift(self, before: Observations, after: Observations) -> Shift:
        """Too few clusters to resample get Welch's interval, from a spread that is partly assumed."""
        change = self._signed_estimate(paired(after, before))
        if change.low is None and change.value is not None:
            reach = _STANDARD_ERRORS * math.sqrt(sum(map(self._variance_of_mean, (before, after))))
            change.low, change.high = (round(change.value + end, self.decimals) for end in (-reach, reach))
        return self._paired_means(before, after, change)

    def _variance_of_mean(self, observations: Observations) -> float:
        count = len(observations)
        squares = float(np.var([o.value for o in observations])) * count
        return (squares + _ASSUMED_VALUES * self.usual_spread**2) / (count - 1 + _ASSUMED_VALUES) / count


@dataclass(frozen=True)
class Percentile(Reduction):
    percent: int
    name: str = ""
    decimals: int = 1

    def exact(self, observations: Observations) -> float:
        return float(np.percentile([o.value for o in observations], self.percent))

    def estimate(self, observations: Observations) -> Estimate:
        """Woodruff's interval: that of the share of values under the percentile, read back off the values.

        There is none when it would reach past the values, as a high percentile's does with few clusters.
        """
        value = self.exact(observations)
        under = mean((Observation(o.cluster, 100 * (o.value <= value)) for o in observations), 0, 100)
        share, least, most = (each or 0 for each in (under.value, under.low, under.high))
        ends = (self.percent - (most - share), self.percent + (share - least))
        estimate = under.model_copy(update={"value": round(value, self.decimals), "low": None, "high": None})
        if ends[0] > 0 and ends[1] < 100 and under.conversations >= FEWEST_UNBOUNDED:
            values = [o.value for o in observations]
            estimate.low, estimate.high = np.percentile(values, ends).round(self.decimals).tolist()
        return estimate


@dataclass(frozen=True)
class PerMinute(Reduction):
    """How often something happens. An observation's value is a count, and its weight is in minutes.

    A limit applies to the whole count.
    """

    decimals: int = 3

    def hits(self, observations: Observations) -> int:
        return round(sum(o.value for o in observations))

    def exact(self, observations: Observations) -> float:
        return self.hits(observations)

    def at_worst(self, observations: Observations, withheld: int) -> float:
        return self.hits(observations) + withheld

    def estimate(self, observations: Observations) -> Estimate:
        """The imagined worst cluster is of the usual length, and has one more than any real cluster."""
        rates = self._rates(observations)
        most = max(count for count, _ in _totals(rates)) + 1
        return self._mean(rates, 0, most).model_copy(update={"count": self.hits(observations)})

    def paired_shift(self, before: Observations, after: Observations) -> Shift:
        """Both sides are given the baseline's lengths, so that a quicker call does not raise its rate."""
        minutes = {o.key: o.weight for o in before}
        old, new = (
            self._rates([o._replace(weight=minutes[o.key]) for o in side]) for side in (before, after)
        )
        changes = paired(new, old)
        reach = max(1, *(abs(count) for count, _ in _totals(changes)))
        change = self._mean(changes, -reach, reach).model_copy(update={"count": len(changes)})
        return self._paired_means(old, new, change)

    def _rates(self, observations: Observations) -> list[Observation]:
        return [o._replace(value=o.value / o.weight) for o in observations]

    def _mean(self, rates: Observations, least: float, most: float) -> Estimate:
        """`least` and `most` are the imagined cluster's counts."""
        usual_minutes = fmean(minutes for _, minutes in _totals(rates))
        return mean(rates, least / usual_minutes, most / usual_minutes, decimals=self.decimals)


def _totals(observations: Iterable[Observation]) -> list[tuple[float, float]]:
    """Each cluster's weighted sum and weight, sorted so that the order of observations does not matter."""
    return sorted(
        (math.fsum(o.value * o.weight for o in each), math.fsum(o.weight for o in each))
        for each in grouped(observations, lambda o: o.cluster).values()
    )


def _interval(
    clusters: Sequence[tuple[float, float]], imagined_weight: float, least: float, most: float
) -> tuple[float, float]:
    rows, draws = np.array(clusters), _draws(_FEW if len(clusters) <= _FEW else _BLOCK)
    sums = np.zeros((_RESAMPLES, 2))
    for number, start in enumerate(range(0, len(rows), _BLOCK)):
        block = rows[start : start + _BLOCK]
        sums += (draws[1 : 1 + len(block)].T @ block)[_shuffled(number)]
    imagined = draws[0] * imagined_weight
    lows, highs = ((sums[:, 0] + imagined * end) / (sums[:, 1] + imagined) for end in (least, most))
    tail = _RESAMPLES // 40  # 2.5 %
    return float(np.partition(lows, tail)[tail]), float(np.partition(highs, -1 - tail)[-1 - tail])


@functools.cache
def _draws(clusters: int) -> NDArray[np.float64]:
    """The weights of the imagined cluster and of one block in each resample, which are slow to draw."""
    draws = np.random.default_rng(0).standard_exponential((1 + clusters, _RESAMPLES))
    return np.asarray(draws / draws.mean(axis=1, keepdims=True))


@functools.lru_cache(maxsize=128)
def _shuffled(block: int) -> NDArray[np.int64]:
    """Each block takes the same draws in another order, which makes its weights independent of the rest."""
    return np.random.default_rng(block).permutation(_RESAMPLES)
