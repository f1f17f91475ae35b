"""Axis 4: do two captions tell whether their clips have one speaker? Rates are fractions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_TARGET_PRIOR = 0.01
_DCF10_PRIOR = 0.001


class Verification(NamedTuple):
    auc: float
    eer: float
    eer_threshold: float | None  # None when the point is the one that rejects every trial
    min_dcf: float
    dcf10: float


def verify(same_speaker: Sequence[int], similarities: ArrayLike) -> Verification:
    """Needs trials of both kinds. A trial is accepted when its similarity reaches the threshold."""
    same = np.asarray(same_speaker, dtype=bool)
    scores = np.asarray(similarities, dtype=np.float64)
    thresholds = np.unique(scores)[::-1]
    hits, alarms = _accepted(scores[same], thresholds), _accepted(scores[~same], thresholds)
    hit_rate, alarm_rate = hits / hits[-1], alarms / alarms[-1]

    # The official EER is read off scikit-learn's curve, which drops a point between two equal steps.
    kept = np.ones(len(thresholds), dtype=bool)
    kept[1:-1] = (np.diff(hits, 2) != 0) | (np.diff(alarms, 2) != 0)
    curve_hits, curve_alarms = np.append(0, hit_rate[kept]), np.append(0, alarm_rate[kept])
    nearest = int(np.argmin(np.abs(1 - curve_hits - curve_alarms)))

    def least_cost(prior: float) -> float:
        return float(np.min(prior * (1 - hit_rate) + (1 - prior) * alarm_rate))

    return Verification(
        auc=float(np.diff(curve_alarms) @ (curve_hits[1:] + curve_hits[:-1]) / 2),
        eer=float(curve_alarms[nearest]),
        eer_threshold=float(thresholds[kept][nearest - 1]) if nearest else None,
        min_dcf=least_cost(_TARGET_PRIOR),
        dcf10=least_cost(_DCF10_PRIOR),
    )


def _accepted(scores: NDArray[np.float64], thresholds: NDArray[np.float64]) -> NDArray[np.intp]:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)
