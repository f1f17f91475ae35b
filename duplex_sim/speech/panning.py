"""Speakers who were panned across both channels, not kept apart. Two directions can be unmixed exactly."""

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples

_FRAME = 960  # samples: 40 ms
_ONE_SOURCE = 0.01  # a frame holds one source when all but this share of its power lies in one direction
_STEPS = 180  # of one degree. 0 is the first channel alone, and 90 the second
_WIDTH = 3  # a source's frames lie within this of its direction
_APART = 10
_NEGLIGIBLE = 3  # this far off its channel, a speaker is 26 dB down in the other, like any bleed
_LEAST_FRAMES = 10
_FAINTEST = 0.003  # the second speaker's share of all the amplitude


class PanMeter:
    """Sums the amplitude that comes from each direction, so that its size does not grow with the call."""

    def __init__(self) -> None:
        self._amplitude, self._moment, self._frames = (np.zeros(_STEPS) for _ in range(3))

    def feed(self, first: Samples, second: Samples) -> None:
        left, right = (each[: len(each) - len(each) % _FRAME].reshape(-1, _FRAME) for each in (first, second))
        pairs = ((left, left), (right, right), (left, right))
        lefts, rights, both = ((a[:, None] @ b[:, :, None]).ravel().astype(np.float64) for a, b in pairs)
        total, along = lefts + rights, np.hypot(lefts - rights, 2 * both)
        single = total - along < 2 * _ONE_SOURCE * total
        degrees = np.degrees(np.arctan2(2 * both, lefts - rights))[single] / 2
        steps, amplitude = np.round(degrees).astype(int), np.sqrt(total[single])
        self._amplitude += np.bincount(steps % _STEPS, amplitude, _STEPS)
        self._moment += np.bincount(steps % _STEPS, amplitude * (degrees - steps), _STEPS)
        self._frames += np.bincount(steps % _STEPS, minlength=_STEPS)

    def unmixing(self) -> Samples | None:
        """The matrix that `block @ matrix` parts the speakers with. None when they are apart already."""
        rest, directions = self._amplitude.copy(), []
        for _ in range(2):
            centre = int(sum(np.roll(rest, shift) for shift in (-1, 0, 1)).argmax())  # type: ignore[union-attr]
            near = _around(centre, _WIDTH)
            amplitude = rest[near % _STEPS]
            if amplitude.sum() <= _FAINTEST * self._amplitude.sum():
                return None
            if self._frames[near % _STEPS].sum() < _LEAST_FRAMES:
                return None
            directions.append((amplitude @ near + self._moment[near % _STEPS].sum()) / amplitude.sum())
            rest[_around(centre, _APART) % _STEPS] = 0
        first, second = sorted((direction + 45) % _STEPS - 45 for direction in directions)
        if max(abs(first), abs(second - 90)) < _NEGLIGIBLE:
            return None
        angles = np.radians([first, second])
        return np.linalg.inv(np.stack([np.cos(angles), np.sin(angles)], axis=1)).astype(np.float32)


def _around(centre: int, width: int) -> NDArray[np.int_]:
    return np.arange(centre - width, centre + width + 1)
