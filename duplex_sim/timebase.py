"""The one clock: positions are whole samples at 24 kHz, and every other unit shows in a name."""

from typing import Literal

ClockMode = Literal["wall", "lockstep"]

RATE = 24_000
TICK = 480  # samples: 20 ms


def from_s(seconds: float) -> int:
    """The nearest sample. This is the only place where time is rounded to samples."""
    return round(seconds * RATE)


def from_ms(milliseconds: float) -> int:
    return from_s(milliseconds / 1000)


def to_s(samples: int) -> float:
    """Seconds to the millisecond, for results."""
    return round(samples / RATE, 3)


def to_ms(samples: int) -> int:
    """Whole milliseconds, for results."""
    return round(samples * 1000 / RATE)


def to_ns(samples: int) -> int:
    return samples * 1_000_000_000 // RATE


def from_ns(nanoseconds: int) -> int:
    return from_s(nanoseconds / 1e9)
