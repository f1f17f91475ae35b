"""Bleed and echo: how much of one channel is only the other one, later and fainter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from duplex_sim.floor.spans import Span, runs, touching
from duplex_sim.speech.levels import FRAME, Powers, from_db, moving_mean, total_power
from duplex_sim.timebase import to_ms

# Lengths are in 5 ms frames.
_LONGEST_DELAY = 120  # 600 ms: a network round trip and a loudspeaker
_BLEED_DELAY = 4  # across a room
_RING = 40  # a room goes on ringing this long,
_RING_DB_PER_FRAME = -0.6  # and fades this fast
_BLOCK = 64

_DYNAMIC_RANGE_DB = 70
_LOUD_DB = 15  # frames this near to the source's top show the coupling best
_BLEED_SIGMAS, _ECHO_SIGMAS = 3.5, 4.5  # an echo has many more delays at which to match by chance
_LEAST_LOSS_DB = 6
_LOOSEST_FIT_DB = 9
_CLEAR_SHARE = 0.25  # of the source's speech; a twentieth already spoils the fit below
_LIKENESS = 1.5  # neighbouring frames and bands move together, which widens chance by about this


@dataclass(frozen=True)
class Bleed:
    delay: int  # frames
    gain_db: float

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= _LONGEST_DELAY:  # it may have been read from a file
            raise ValueError("no bleed is found at this delay")

    @property
    def delay_ms(self) -> int:
        return to_ms(self.delay * FRAME)

    def expected(self, source: Powers) -> Powers:
        """The power that the source puts into the other channel, frame by frame."""
        spread = moving_mean(source, 3)
        ringing = np.zeros_like(source)
        for after in range(-2, _RING):
            shift = min(max(0, self.delay + after), len(source))
            faded = spread[: len(source) - shift] * from_db(self.gain_db + max(0, after) * _RING_DB_PER_FRAME)
            np.maximum(ringing[shift:], faded, out=ringing[shift:])
        return ringing


def shows_no_bleed(source: Sequence[Span], target_bands: Powers) -> bool:
    """Whether the target stays digitally silent after so much of the source's speech that no bleed could."""
    silences = runs(total_power(target_bands) == 0, FRAME)
    unanswered = [Span(start, end - _LONGEST_DELAY * FRAME) for start, end in silences]
    unanswered = [span for span in unanswered if span.length > 0]
    clear = sum(span.overlap(said) for said in source for span in touching(unanswered, said))
    return clear >= _CLEAR_SHARE * sum(said.length for said in source)


def find_bleed(source_bands: Powers, target_bands: Powers) -> Bleed | None:
    """A bleed shows as a target whose level rises and falls with the source's, always below it."""
    if len(source_bands) <= 2 * _LONGEST_DELAY or not source_bands.any() or not target_bands.any():
        return None
    source, target = _decibels(total_power(source_bands)), _decibels(total_power(target_bands))
    delay = _best_delay(source_bands, target_bands, source > _top(source) - 2 * _LOUD_DB)
    if delay is None:
        return None
    heard = source[: len(source) - delay]
    ratios = (target[delay:] - heard)[heard > _top(heard) - _LOUD_DB]
    # Double talk raises the ratio but nothing lowers it, so a bleed's low ratios lie close together.
    lowest_db, gain_db = np.quantile(ratios, [0.05, 0.35]).tolist()
    if gain_db - lowest_db > _LOOSEST_FIT_DB:
        return None
    # The channels' gains are arbitrary, so the loss may show only against the target's own speech.
    below_own_speech = _top(target) - (_top(source) + gain_db)
    return Bleed(delay, gain_db) if gain_db < -_LEAST_LOSS_DB or below_own_speech > _LOUD_DB else None


def _decibels(power: Powers) -> Powers:
    floor = power.max() * from_db(-_DYNAMIC_RANGE_DB) + np.finfo(np.float32).tiny
    levels: Powers = 10 * np.log10(moving_mean(power, 3) + floor)
    return levels


def _top(levels: Powers) -> float:
    """The level of the loudest 100 ms, which one click cannot set."""
    return float(np.partition(levels, -20)[-20])


def _changes(power: Powers) -> Powers:
    """How the level moves over 15 ms, limited so that no one edge decides."""
    levels = _decibels(power)
    changes: Powers = np.clip(levels - np.concatenate([levels[:3], levels[:-3]]), -5, 5)
    return changes


def _best_delay(source_bands: Powers, target_bands: Powers, sounding: NDArray[np.bool_]) -> int | None:
    """The delay at which the channels' levels move together, if that stands out from other delays."""
    margin = 2 * _LONGEST_DELAY  # delays that no bleed can have show what chance gives
    delays = 2 * margin + _LONGEST_DELAY + 1
    patterns = np.stack([_changes(band) * sounding for band in np.ascontiguousarray(source_bands.T)])
    targets = np.stack([_changes(band) for band in np.ascontiguousarray(target_bands.T)])
    match = _correlation(np.pad(targets, ((0, 0), (margin, 0))), patterns, delays)
    delay = int(match[margin:-margin].argmax())
    # What chance gives at other delays or, when the channels seldom sound together, at this one.
    variance = np.square(targets[:, delay:] * patterns[:, : patterns.shape[1] - delay]).sum()
    chance = max(1.48 * np.median(np.abs(match)), _LIKENESS * np.sqrt(variance))
    sigmas = _BLEED_SIGMAS if delay <= _BLEED_DELAY else _ECHO_SIGMAS
    return delay if match[margin + delay] > sigmas * chance else None


def _correlation(targets: Powers, patterns: Powers, delays: int) -> Powers:
    """At each delay, the sum of every row of `patterns` times that row of `targets` so much later.

    One matrix product gives all pairs within blocks of frames, and a delay is one of its diagonals.
    """
    blocks = -(-patterns.shape[1] // _BLOCK)
    reach = -(-delays // _BLOCK)  # in blocks

    def in_blocks(rows: Powers) -> Powers:
        return np.pad(rows, ((0, 0), (0, (blocks + 2 * reach) * _BLOCK - rows.shape[1]))).reshape(-1, _BLOCK)

    early, late = in_blocks(patterns)[:-reach], in_blocks(targets)
    pairs = np.hstack([early.T @ late[shift : shift + len(early)] for shift in range(reach + 1)])
    within = np.arange(_BLOCK)[:, None]
    sums: Powers = pairs[within, within + np.arange(delays)].sum(axis=0)
    return sums
