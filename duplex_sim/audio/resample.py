"""Rate conversion for live streams.

soxr converts whole clips and files. As a stream it holds back 11 to 37 ms, which would show up as
the agent's latency, so live audio goes through this short filter, which holds back about 1 ms.
"""

import functools
import math

import numpy as np

from duplex_sim.audio.samples import Samples, has_sound, shared_silence, silence

_ZERO_CROSSINGS = 16  # of the sinc on each side, at the lower rate
_CUTOFF = 0.92  # of the lower rate's Nyquist frequency
_KAISER_BETA = 7.0  # about 70 dB of stop-band rejection
_LEAST_BLOCK = 24  # inputs for each row of the matrix product; with more, most of the matrix is zeros


@functools.cache
def _kernel(up: int, down: int) -> tuple[Samples, int]:
    """The matrix that turns `down` inputs, plus `reach` more on each side, into `up` outputs."""
    scale = min(1.0, up / down)
    reach = math.ceil(_ZERO_CROSSINGS / scale)
    distance = np.arange(-reach, down + reach)[:, None] - np.arange(up) * down / up
    taper = np.i0(_KAISER_BETA * np.sqrt(np.maximum(0, 1 - (distance / reach) ** 2)))
    weights = np.sinc(distance * scale * _CUTOFF) * taper * (np.abs(distance) < reach)
    return (weights / weights.sum(axis=0)).astype(np.float32), reach


class Resampler:
    """Output sample n lies at n / `to_rate` seconds of the input, however the input is chunked."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        common = math.gcd(from_rate, to_rate)
        periods = math.ceil(_LEAST_BLOCK * common / from_rate)
        self._up, self._down = periods * to_rate // common, periods * from_rate // common
        self._kernel, self._reach = _kernel(self._up, self._down)
        self._lanes = math.ceil(len(self._kernel) / self._down)  # blocks this far apart do not overlap
        self._restart()

    def _restart(self) -> None:
        self._held = silence(self._reach)  # begins `reach` samples before the current block
        self._given = 0  # outputs of the current block that were already returned

    def process(self, samples: Samples) -> Samples:
        if self._up == self._down:
            return samples
        padded = np.concatenate([self._held, samples, shared_silence(self._lanes * self._down)])
        held = padded[: len(self._held) + len(samples)]
        settled = max(0, len(held) - 2 * self._reach)  # inputs whose right-hand neighbours have come
        ready = math.ceil(settled * self._up / self._down)
        if has_sound(held):  # half of a simulated call is digital silence
            output = self._filtered(padded, math.ceil(settled / self._down))[self._given : ready]
        else:
            output = silence(ready - self._given)
        finished = settled // self._down
        self._held = held[finished * self._down :].copy()
        self._given = ready - finished * self._up
        return output

    def _filtered(self, padded: Samples, blocks: int) -> Samples:
        """BLAS takes only rows that do not overlap, so the blocks are dealt out to several lanes."""
        rows, step = math.ceil(blocks / self._lanes), self._down * padded.itemsize
        shape, strides = (self._lanes, rows, len(self._kernel)), (step, self._lanes * step, padded.itemsize)
        output = np.empty((rows, self._lanes, self._up), dtype=np.float32)
        inputs: Samples = np.ndarray(shape, padded.dtype, padded, strides=strides)
        np.matmul(inputs, self._kernel, out=output.swapaxes(0, 1))
        return output.ravel()

    def flush(self) -> Samples:
        """Return what is held back, and start a new stream."""
        if self._up == self._down:
            return silence(0)
        rest = self.process(silence(self._reach))
        self._restart()
        return rest
