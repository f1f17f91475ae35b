"""Where an edge lies in noise. Each frame near it gives a few signs of speech, and those vote.

A candidate's score is a weighted sum of the signs on the speech's side of it. A softmax makes the scores
chances, whose mean is the edge and whose spread says how well it is known.
"""

import numpy as np
from numpy.typing import NDArray

from duplex_sim.speech.levels import Powers, to_db
from duplex_sim.speech.vad import Probabilities

Votes = NDArray[np.float64]

# Lengths are in 5 ms frames.
VAD_LAG = 8
_WINDOWS = (10, 30)
_FULL_VOTE_DB = 8  # over the noise's ceiling
_SOFT_DB, _LOUD_DB = -25, -5  # against the utterance's peak
_MOST_LOG_ODDS = 6
_SETTLED = -10  # from the core's edge; a dip of the VAD further inside is no sign of an end

# The weights are maximum-likelihood fits, to 6,600 edges of five voices in recorded noise, music and other
# voices, at 8 to 24 kHz. A row is a sign. Three columns are for noise, and three for a second voice.
START_WEIGHTS = np.array(
    [
        [+0.115, +0.062, +0.040, +0.160, +0.047, +0.017],  # over the noise in any band
        [+0.084, +0.029, +0.014, +0.152, +0.022, +0.016],  # in the lowest band
        [+0.065, +0.020, +0.005, +0.040, +0.016, -0.019],  # above 1.5 kHz
        [+0.110, +0.045, -0.029, +0.134, +0.080, -0.025],  # near the peak
        [+0.120, -0.010, +0.005, +0.020, +0.006, -0.015],  # the VAD's log odds
        [+0.045, +0.015, -0.000, -0.003, +0.010, +0.002],  # its probability, a little later
        [+0.010, +0.002, -0.018, +0.006, +0.011, -0.025],  # how those odds then fall
        [-0.008, +0.001, -0.036, -0.012, +0.013, +0.004],  # its lowest probability so far
        [-0.044, +0.018, -0.015, -0.088, +0.053, -0.014],  # outside the core
        [-0.074, -0.002, -0.016, -0.040, -0.009, -0.025],  # its probability for the noise alone
        [-0.054, -0.018, -0.075, -0.049, -0.011, -0.030],  # every frame
    ]
)
END_WEIGHTS = np.array(
    [
        [+0.090, +0.002, +0.063, +0.104, -0.045, +0.054],  # over the noise in any band
        [+0.106, +0.005, -0.026, +0.111, -0.052, -0.031],  # in the lowest band
        [+0.040, +0.031, +0.042, +0.069, +0.034, +0.055],  # above 1.5 kHz
        [+0.059, -0.081, -0.070, +0.128, -0.038, +0.006],  # near the peak
        [+0.097, +0.149, -0.020, +0.028, +0.152, -0.010],  # the VAD's log odds
        [+0.054, +0.033, +0.003, -0.037, -0.037, -0.025],  # its probability, a little later
        [+0.101, +0.110, +0.032, +0.123, +0.039, +0.044],  # how those odds then fall
        [-0.035, +0.009, -0.054, +0.029, -0.031, +0.002],  # its lowest probability so far
        [-0.046, -0.061, -0.000, -0.008, +0.040, -0.013],  # outside the core
        [-0.047, -0.001, -0.003, -0.006, +0.000, -0.006],  # its probability for the noise alone
        [-0.025, -0.005, -0.020, -0.053, +0.000, -0.007],  # every frame
    ]
)


def signs(
    ratios: Powers, level: Powers, heard: Probabilities, beyond: NDArray[np.int_], noise_probability: float
) -> Votes:
    """Of shape (signs, frames), for frames in order outwards from the speech.

    `ratios` are by band, to the noise's ceiling, and `level` is a share of the utterance's peak. `heard` has
    a row for the VAD's answer at once, VAD_LAG later and twice that. `beyond` counts from the core's edge.
    """
    over = np.clip(to_db(ratios.T) / _FULL_VOTE_DB, 0, 1)
    odds = np.clip(np.log((heard + 1e-4) / (1 + 1e-4 - heard)) / _MOST_LOG_ODDS, -1, 1)
    return np.array(
        [
            over.max(axis=0),
            over[0],
            over[2:].max(axis=0),
            np.clip((to_db(level) - _SOFT_DB) / (_LOUD_DB - _SOFT_DB), 0, 1),
            odds[0],
            heard[1],
            odds[1] - odds[2],
            np.minimum.accumulate(np.where(beyond > _SETTLED, heard[1], 1)),
            beyond > 0,
            np.full(len(level), noise_probability),
            np.ones(len(level)),
        ],
        dtype=np.float64,
    )


def sums(votes: Votes) -> Votes:
    """Of shape (signs, 3, candidates): each sign over all frames inside a candidate, and over the nearest."""
    total = np.zeros((len(votes), 1 + len(_WINDOWS), votes.shape[1] + 1))
    total[:, :, 1:] = votes.cumsum(axis=1)[:, None]
    for column, window in enumerate(_WINDOWS, 1):
        total[:, column, window:] -= total[:, 0, :-window]
    return total


def chances(votes: Votes, weights: Votes) -> Votes:
    """That the speech takes none of the frames, one of them, and so on to all."""
    scores = weights.ravel() @ sums(votes).reshape(weights.size, -1)
    odds: Votes = np.exp(scores - scores.max())
    return odds / float(odds.sum())
