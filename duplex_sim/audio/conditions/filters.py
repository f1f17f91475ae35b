"""Causal filters for a stream. None looks ahead, so none holds audio back."""

import functools

import numpy as np
from numpy.typing import NDArray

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
