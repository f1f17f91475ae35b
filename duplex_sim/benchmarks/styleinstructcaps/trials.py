"""The pairs of clips that verification compares.

The draws come in the official sampler's order, from its seed, so the same file gives the same trials.
Even a shuffle that looks idle moves the generator, and with it the EER.
"""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

TRIALS_OF_EACH_KIND = 4800
_SEED = 42


class Trials(NamedTuple):
    same: list[tuple[str, str]]
    different: list[tuple[str, str]]


def draw_trials(clips_by_speaker: Mapping[str, Sequence[str]]) -> Trials:
    """Needs two speakers, and two clips of one of them."""
    dice = random.Random(_SEED)
    with_pairs = {speaker: clips for speaker, clips in clips_by_speaker.items() if len(clips) > 1}
    return Trials(_same_speaker(with_pairs, dice), _different_speakers(clips_by_speaker, dice))


def _shuffled(things: Sequence[T], dice: random.Random) -> list[T]:
    things = list(things)
    dice.shuffle(things)
    return things


def _endless(things: list[T], dice: random.Random) -> Iterator[T]:
    while True:
        yield from things
        dice.shuffle(things)


def _shares(speakers: Sequence[str], dice: random.Random) -> dict[str, int]:
    each, spare = divmod(TRIALS_OF_EACH_KIND, len(speakers))
    return {speaker: each + (place < spare) for place, speaker in enumerate(_shuffled(speakers, dice))}


def _same_speaker(clips: Mapping[str, Sequence[str]], dice: random.Random) -> list[tuple[str, str]]:
    speaker_of = {clip: speaker for speaker in clips for clip in clips[speaker]}
    pool = _shuffled(list(speaker_of), dice)
    anchors: list[str] = []
    for speaker, share in _shares(list(clips), dice).items():
        own = _shuffled([clip for clip in pool if speaker_of[clip] == speaker], dice)[:share]
        anchors += own + dice.choices(own, k=share - len(own))
    return [
        (anchor, dice.choice([clip for clip in clips[speaker_of[anchor]] if clip != anchor]))
        for anchor in _shuffled(anchors, dice)
    ]


def _different_speakers(clips: Mapping[str, Sequence[str]], dice: random.Random) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    uses: Counter[str] = Counter()
    met: set[frozenset[str]] = set()
    for speaker, share in _shares(list(clips), dice).items():
        anchors = _endless(_shuffled(clips[speaker], dice), dice)
        others = _endless(_shuffled([other for other in clips if other != speaker], dice), dice)
        for _ in range(share):
            anchor = next(anchors)
            # A new pair if one is left. Where none is, the official sampler searches on, and we repeat one.
            partner = min(clips[next(others)], key=lambda clip: ({anchor, clip} in met, uses[clip]))
            pairs.append((anchor, partner))
            met.add(frozenset((anchor, partner)))
            uses.update((anchor, partner))
    return pairs
