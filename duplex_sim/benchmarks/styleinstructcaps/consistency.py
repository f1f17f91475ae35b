"""Axis 5: do the captions of one speaker fall together?"""

import itertools
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from duplex_sim.errors import require


class Consistency(NamedTuple):
    ari: float
    nmi: float
    purity: float
    separation: float
    intra_variance: float
    fisher_ratio: float | None  # None when no speaker's captions differ
    silhouette: float | None  # None, like the next, with one cluster, or one for each caption
    davies_bouldin: float | None


def cluster(embeddings: ArrayLike, speakers: int) -> list[int]:
    k_means = require("sklearn.cluster", "bench", "Speaker consistency").KMeans
    with warnings.catch_warnings(action="ignore"):  # repeated captions can leave clusters empty
        labels: list[int] = k_means(speakers, n_init=20, random_state=42).fit_predict(embeddings).tolist()
    return labels


def consistency(embeddings: ArrayLike, speakers: Sequence[str], clusters: Sequence[int]) -> Consistency:
    """Needs two speakers."""
    metrics = require("sklearn.metrics", "bench", "Speaker consistency")
    points = np.asarray(embeddings, dtype=np.float64)
    groups = [points[np.asarray(speakers) == speaker] for speaker in sorted(set(speakers))]
    centres = [group.mean(axis=0) for group in groups]
    separation = float(np.mean([np.linalg.norm(a - b) for a, b in itertools.combinations(centres, 2)]))
    # Measured from each group's first point, so that equal captions give exactly 0.
    variance = float(np.mean([(group - group[0]).var(axis=0).mean() for group in groups]))
    shaped = 1 < len(set(clusters)) < len(points)
    return Consistency(
        ari=float(metrics.adjusted_rand_score(speakers, clusters)),
        nmi=float(metrics.normalized_mutual_info_score(speakers, clusters)),
        purity=float(metrics.cluster.contingency_matrix(speakers, clusters).max(axis=0).sum() / len(points)),
        separation=separation,
        intra_variance=variance,
        fisher_ratio=separation / variance if variance else None,
        silhouette=float(metrics.silhouette_score(points, clusters, metric="cosine")) if shaped else None,
        davies_bouldin=float(metrics.davies_bouldin_score(points, clusters)) if shaped else None,
    )
