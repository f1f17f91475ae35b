"""When something sent across the network gets to the other end."""

import numpy as np
from numpy.random import Generator

from duplex_sim.timebase import TICK


class Transit:
    """One direction. The delay wanders within `delay` plus or minus `jitter`, and its mean is `delay`.

    It never falls faster than time passes, so nothing overtakes. Independent draws would have to be held
    back to stay in order, which would add a delay that nobody asked for.
    """

    def __init__(self, delay: int, jitter: int, random: Generator) -> None:
        self._delay, self._jitter = delay, jitter
        self._spacing = max(TICK, 2 * jitter)  # between the moments at which the delay is drawn
        self._seed = int(random.integers(2**63))

    def arrival(self, sent: int) -> int:
        if not self._jitter:
            return sent + self._delay
        index, past = divmod(sent, self._spacing)
        before, after = (np.random.default_rng([self._seed, n]).uniform(-1, 1) for n in (index, index + 1))
        return sent + self._delay + round(self._jitter * (before + (after - before) * past / self._spacing))
