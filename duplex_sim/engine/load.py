"""How many conversations a run holds at once, and how many it really held."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.engine.workers.pool import cores
from duplex_sim.errors import InputError
from duplex_sim.recording.format import Manifest
from duplex_sim.spec import Spec
from duplex_sim.timebase import RATE

USUAL_CONCURRENCY = 8  # wall-clock conversations in each worker, when the user states none

_MOST_CONCURRENCY, _MOST_VALUES, _MOST_PROCESSES = 1000, 20, 64
_PER_PROCESS = 25  # conversations; this leaves a core room for adapters that are heavier than `pcm`

Concurrency = int | str | Sequence[int] | None


def concurrencies(given: Concurrency) -> list[int | None]:
    """Reads 20, "1/5/20" or [1, 5, 20]."""
    if given is None:
        return [None]
    parts = given if isinstance(given, list | tuple | range) else str(given).split("/")
    values = sorted({int(text) if (text := str(part).strip()).isdecimal() else 0 for part in parts})
    if not (
        0 < len(values) == len(parts) <= _MOST_VALUES and 1 <= values[0] <= values[-1] <= _MOST_CONCURRENCY
    ):
        raise InputError(
            f"concurrency must be a number from 1 to {_MOST_CONCURRENCY}, "
            f"or up to {_MOST_VALUES} different ones, as in 1/5/20."
        )
    return [*values]


def processes_for(agent: ResolvedAgent, concurrency: int) -> int:
    """How many worker processes that many conversations need. Raises InputError if they cannot be held."""
    limit = agent.agent.max_conversations
    if agent.is_remote:
        # An adapter's default is only a precaution, and a stated concurrency overrides it.
        is_default = "max_conversations" in {*agent.options} - {*Spec.parse(agent.spec).options}
        if limit and not is_default and limit * len(agent.sources) < concurrency:
            raise InputError(
                f"{agent.name} takes {limit} calls at once on each server, so it cannot be given "
                f"{concurrency}. Lower --concurrency, or give the addresses of more servers."
            )
        limit = limit if is_default and limit != 1 else None  # as for WebRTC, whose codecs are heavy
    least = math.ceil(concurrency / limit) if limit else 1
    processes = max(least, min(cores(), math.ceil(concurrency / _PER_PROCESS)))
    if agent.is_object and least == 1:
        return 1
    if agent.is_object or least > _MOST_PROCESSES:
        cure = "name its class, as in module:Class" if agent.is_object else "lower --concurrency"
        raise InputError(
            f"{concurrency} conversations at once need {least} processes, since {agent.name} holds "
            f"{limit} in each. Raise its max_conversations, or {cure}."
        )
    return processes


class LoadMeter:
    """Counts the conversations that were in progress together, from when each one's clock ran."""

    def __init__(self) -> None:
        self._periods: list[tuple[float, float]] = []

    def add(self, manifest: Manifest) -> None:
        if period := _period(manifest):
            self._periods.append(period)

    @property
    def peak(self) -> int:
        changes = sorted(edge for start, end in self._periods for edge in ((start, 1), (end, -1)))
        return max(itertools.accumulate(change for _, change in changes), default=0)

    def mean_during(self, manifest: Manifest) -> float | None:
        """The mean number in progress during that conversation, which counts as one of them."""
        if not (period := _period(manifest)):
            return None
        shared_s = np.diff(np.clip(self._periods, *period)).sum()
        return round(float(shared_s / (period[1] - period[0])), 1)


def _period(manifest: Manifest) -> tuple[float, float] | None:
    start = manifest.clock.started_unix_s
    return None if start is None else (start, start + manifest.length / RATE)
