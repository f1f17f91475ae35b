"""The order in which a run's conversations are played.

An agent may remember earlier conversations. So that it learns nothing from their order, every control is
planned before anything is played, whatever the verdicts will be, and is shuffled in with the cases.
"""

import random
import secrets
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

MAX_SEED = 2**32 - 1

# Conversations are mixed in blocks of at least this many. A case is saved only with its controls, and a pair
# counts only with both sides, so this bounds what an interrupted run loses.
BLOCK = 50


class Take(NamedTuple):
    """One conversation to play."""

    place: str  # of its case
    user_audio: Hashable  # both sides of a pair, and their controls, have the same value
    control: int | None = None  # the step that it is the control of; None for the case itself


def fresh_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


def shuffled(takes: Iterable[Take], seed: int) -> list[Take]:
    """Takes of the same user audio fall in one block, where every order of them is equally likely."""
    by_audio: dict[Hashable, list[Take]] = defaultdict(list)
    for take in takes:
        by_audio[take.user_audio].append(take)
    generator, blocks = random.Random(seed), list[list[Take]]()
    for group in generator.sample(list(by_audio.values()), len(by_audio)):
        if not blocks or len(blocks[-1]) >= BLOCK:
            blocks.append([])
        blocks[-1] += group
    return [take for block in blocks for take in generator.sample(block, len(block))]
