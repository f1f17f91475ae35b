"""What a room, a telephone and a network do to a call. Each effect gives the same for any chunking."""

import functools
import itertools
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from duplex_sim.audio.samples import FULL_SCALE, Pcm16
from duplex_sim.timebase import RATE, TICK

Signal = NDArray[np.float64]

_LONGEST = 8192  # samples in which the lowest filter that can be asked for has rung out
_RUNG_OUT = 1e-14  # of a response's energy


class Convolver:
    """The first block of taps is applied directly and the rest by FFT, so a long response stays cheap."""

    def __init__(self, taps: Signal) -> None:
        self._head, tail = taps[:TICK], taps[TICK:]
        self._before = np.zeros(len(self._head) - 1)
        blocks = np.pad(tail, (0, -len(tail) % TICK)).reshape(-1, TICK)
        self._tail = np.fft.rfft(blocks, 2 * TICK)
        self._past = np.zeros_like(self._tail)  # spectra of the input, newest first
        self._input = np.zeros(2 * TICK)  # the last whole block, and the one being filled
        self._ringing = np.zeros(TICK)  # what the tail adds to the block being filled
        self._filled = 0

    def process(self, samples: Signal) -> Signal:
        if not len(samples):
            return samples
        joined = np.concatenate([self._before, samples])
        self._before = joined[len(samples) :]
        output: Signal = np.convolve(joined, self._head, "valid").astype(np.float64)
        at = 0
        while at < len(samples) and len(self._tail):
            piece = samples[at : at + TICK - self._filled]
            output[at : at + len(piece)] += self._ringing[self._filled :][: len(piece)]
            self._input[TICK + self._filled :][: len(piece)] = piece
            at, self._filled = at + len(piece), self._filled + len(piece)
            if self._filled == TICK:
                self._next_block()
        return output

    def _next_block(self) -> None:
        self._past[1:] = self._past[:-1]
        self._past[0] = np.fft.rfft(self._input)
        self._ringing[:] = np.fft.irfft(np.einsum("bf,bf->f", self._past, self._tail))[TICK:]
        self._input[:TICK], self._filled = self._input[TICK:], 0


@functools.lru_cache(32)
def butterworth(order: int, cutoff_hz: float, high_pass: bool = False) -> Signal:
    """The impulse response of the bilinear design, which is 3 dB down at the cut-off."""
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(_LONGEST))[:, None] / np.tan(np.pi * cutoff_hz / RATE)
    poles = np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    taps = np.fft.irfft(np.prod((s if high_pass else 1) / (s - poles), axis=1))
    still_to_come = np.cumsum(np.square(taps[::-1]))[::-1]
    return np.asarray(taps[still_to_come > _RUNG_OUT * still_to_come[0]], dtype=np.float64)


def room(rt60_s: float, direct_db: float, random: np.random.Generator) -> Signal:
    """The direct sound at once, then noise that dies away by 60 dB in `rt60_s`. Its energy is 1."""
    length = round(rt60_s * RATE)
    taps = random.standard_normal(length) * 1000.0 ** (-np.arange(length) / length)
    taps[0] = np.linalg.norm(taps[1:]) * 10 ** (direct_db / 20)
    return np.asarray(taps / np.linalg.norm(taps))


def pink() -> Signal:
    """Turns white noise into noise of the same power that falls by 3 dB an octave, from 100 Hz up."""
    hertz = np.fft.rfftfreq(TICK, 1 / RATE)
    gains = np.where(hertz >= 100, np.maximum(hertz, 1) ** -0.5, 0)
    taps = np.fft.fftshift(np.fft.irfft(gains)) * np.hanning(TICK)
    return np.asarray(taps / np.linalg.norm(taps))


_TELEPHONE_STEP = RATE // 8000
_STEEP = (16, 3478)  # order and hertz: two of these in a row are 3 dB down at 3400 Hz
_MU_BIAS, _MU_LOUDEST = 132, 32635  # G.711's, on the 16-bit scale
_PINK_BLOCK = 8192  # samples
_RAMP = 120  # samples over which a burst swells and fades, so that it does not click


class Effect(Protocol):
    def process(self, samples: Signal) -> Signal: ...


def rms(samples: Signal) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


class Source(Protocol):
    def take(self, length: int) -> Signal:
        """The next samples of an endless sound whose RMS is 1."""


class WhiteNoise:
    def __init__(self, random: Generator) -> None:
        self._random = random

    def take(self, length: int) -> Signal:
        return self._random.standard_normal(length)


class PinkNoise:
    """It needs no input, so it is filtered ahead in long blocks, which is cheaper than tick by tick."""

    def __init__(self, random: Generator) -> None:
        self._random, self._response = random, np.fft.rfft(pink(), _PINK_BLOCK)
        self._white, self._ready = random.standard_normal(TICK), np.zeros(0)

    def take(self, length: int) -> Signal:
        while len(self._ready) < length:
            new = self._random.standard_normal(_PINK_BLOCK - TICK)
            self._white = np.concatenate([self._white[-TICK:], new])
            filtered = np.fft.irfft(np.fft.rfft(self._white) * self._response)
            self._ready = np.concatenate([self._ready, filtered[TICK:]])  # the start has wrapped round
        taken, self._ready = self._ready[:length], self._ready[length:]
        return taken


class Loop:
    """A recording, looped from a random position."""

    def __init__(self, recording: Pcm16, random: Generator) -> None:
        self._recording, self._at = recording, int(random.integers(len(recording)))
        self._rms = rms(recording.astype(np.float64))

    def take(self, length: int) -> Signal:
        places = np.arange(self._at, self._at + length) % len(self._recording)
        self._at += length
        return self._recording[places] / self._rms


class Spells:
    """0 and 1 by turns, for as many samples as each of `lengths` says, beginning with 0."""

    def __init__(self, lengths: Iterator[int]) -> None:
        self._spells = zip(itertools.cycle((0.0, 1.0)), lengths)
        self._value, self._left = 0.0, 0

    def take(self, length: int) -> Signal:
        values, at = np.empty(length), 0
        while at < length:
            if not self._left:
                self._value, self._left = next(self._spells)
            count = min(self._left, length - at)
            values[at : at + count] = self._value
            at, self._left = at + count, self._left - count
        return values


class Added:
    def __init__(self, source: Source, level: float) -> None:
        self._source, self._level = source, level

    def process(self, samples: Signal) -> Signal:
        return samples + self._level * self._source.take(len(samples))


class NoiseBursts:
    """Pink noise for `length` samples at a time, with exponential gaps. Its RMS is 1 within a burst."""

    def __init__(self, per_minute: float, length: int, random: Generator) -> None:
        timing, sound = random.spawn(2)
        gap = 60 * RATE / per_minute - length
        self._on = Spells(n for _ in itertools.count() for n in (round(timing.exponential(gap)), length))
        self._noise, self._ramp = PinkNoise(sound), Convolver(np.full(_RAMP, 1 / _RAMP))

    def take(self, length: int) -> Signal:
        return self._noise.take(length) * self._ramp.process(self._on.take(length))


class PacketLoss:
    """Gilbert's two-state model on 20 ms packets. A lost packet is silence; `burst` is in packets."""

    def __init__(self, share: float, burst: float, random: Generator) -> None:
        def lengths() -> Iterator[int]:
            lost_first = random.random() < share  # so that a short call loses its share too
            for spell in itertools.count():
                yield 0 if lost_first and not spell else TICK * random.geometric(onset)
                yield TICK * random.geometric(1 / burst)

        onset = min(1.0, share / (1 - share) / burst)
        self._lost = Spells(lengths())

    def process(self, samples: Signal) -> Signal:
        return samples * (1 - self._lost.take(len(samples)))


class Clipper:
    """Flattens the loudest `share` of this speech's samples, and gives it back its level."""

    def __init__(self, share: float, speech: Signal) -> None:
        self._limit = max(float(np.quantile(np.abs(speech), 1 - share)), 1 / FULL_SCALE)
        self._gain = rms(speech) / rms(np.clip(speech, -self._limit, self._limit))

    def process(self, samples: Signal) -> Signal:
        return np.clip(samples, -self._limit, self._limit) * self._gain


class Delay:
    def __init__(self, length: int) -> None:
        self._held = np.zeros(length)

    def process(self, samples: Signal) -> Signal:
        joined = np.concatenate([self._held, samples])
        self._held = joined[len(samples) :]
        return joined[: len(samples)]


class TelephoneChannel:
    """300 to 3400 Hz, down to 8 kHz, through G.711 mu-law, and up again."""

    def __init__(self) -> None:
        steep = butterworth(*_STEEP)
        band = np.convolve(steep, butterworth(4, 300, high_pass=True)).astype(np.float64)
        self._before, self._after = Convolver(band), Convolver(steep * _TELEPHONE_STEP)
        self._at = 0

    def process(self, samples: Signal) -> Signal:
        kept = slice(-self._at % _TELEPHONE_STEP, None, _TELEPHONE_STEP)
        self._at += len(samples)
        coded = np.zeros(len(samples))
        coded[kept] = mu_law(self._before.process(samples)[kept])
        return self._after.process(coded)


def mu_law(samples: Signal) -> Signal:
    """Encoded to 8 bits and decoded again: each octave of the biased magnitude has 16 steps."""
    biased = np.minimum(np.abs(np.rint(samples * FULL_SCALE)), _MU_LOUDEST) + _MU_BIAS
    step = 2 ** (np.floor(np.log2(biased)) - 4)
    return np.asarray(np.sign(samples) * ((biased // step + 0.5) * step - _MU_BIAS) / FULL_SCALE)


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
