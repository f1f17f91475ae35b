"""Half-open intervals of samples, and the algebra that the floor rules are written in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duplex_sim.timebase import from_ms, from_s, to_s

PAUSE = from_ms(300)  # a shorter pause does not end an utterance


class Span(NamedTuple):
    start: int
    end: int

    @classmethod
    def from_s(cls, start_s: float, end_s: float) -> "Span":
        return cls(from_s(start_s), from_s(end_s))

    def to_s(self) -> tuple[float, float]:
        return to_s(self.start), to_s(self.end)

    @property
    def length(self) -> int:
        return self.end - self.start

    def holds(self, position: int) -> bool:
        return self.start <= position < self.end

    def overlap(self, other: "Span") -> int:
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def shifted(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by)


class Doubt(NamedTuple):
    """A stretch that no figure may rest on."""

    span: Span
    reason: str


def runs(mask: NDArray[np.bool_], step: int = 1, joining: int = 0) -> list[Span]:
    """The stretches where the mask is true, each element covering `step` samples.

    Gaps of fewer than `joining` elements are closed.
    """
    padded = np.zeros(len(mask) + 2, dtype=bool)
    padded[1:-1] = mask
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    if joining and len(edges) > 2:
        kept = np.ones(len(edges), dtype=bool)
        kept[1:-1:2] = kept[2:-1:2] = edges[2:-1:2] - edges[1:-1:2] >= joining
        edges = edges[kept]
    pairs = iter(edges.tolist())
    return [Span(start * step, end * step) for start, end in zip(pairs, pairs, strict=True)]


def widened(mask: NDArray[np.bool_], before: int, after: int) -> NDArray[np.bool_]:
    wider = np.zeros(len(mask), dtype=bool)
    for start, end in runs(mask, joining=before + after):
        wider[max(0, start - before) : end + after] = True
    return wider


def close_gaps(spans: Iterable[Span], shorter_than: int, not_counting: Sequence[Span] = ()) -> list[Span]:
    """Join neighbours whose gap is short, leaving the sorted, disjoint `not_counting` out of each gap."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined:
            gap = Span(joined[-1].end, span.start)
            holes = sum(map(gap.overlap, touching(not_counting, gap))) if not_counting else 0
            if gap.length - holes < shorter_than:
                joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
                continue
        joined.append(span)
    return joined


def touching(spans: Sequence[Span], window: Span) -> list[Span]:
    """Those of the sorted, disjoint spans that overlap the window."""
    first = bisect_right(spans, window.start, key=lambda span: span.end)
    return list(spans[first : bisect_left(spans, window.end, key=lambda span: span.start)])


def first_from(spans: Sequence[Span], position: int) -> Span | None:
    """The first of the sorted spans that starts at or after the position."""
    index = bisect_left(spans, position, key=lambda span: span.start)
    return spans[index] if index < len(spans) else None


def holding(spans: Sequence[Span], position: int) -> Span | None:
    return next(iter(touching(spans, Span(position, position + 1))), None)


def gaps(spans: Sequence[Span], window: Span) -> list[Span]:
    """The parts of the window that the spans leave free."""
    edges = [window.start, *(edge for span in touching(spans, window) for edge in span), window.end]
    return [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
