"""One channel's levels and speech probabilities, computed as its audio comes in."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span, runs
from duplex_sim.speech.levels import BAND_EDGES_HZ, FRAME, Margins, Powers, band_powers, quiet_margins
from duplex_sim.speech.pitch import periodicity
from duplex_sim.speech.vad import DETECTORS, HISS, VAD_FRAME, VAD_RATE, Detector, DetectorName, Probabilities
from duplex_sim.timebase import RATE

VAD_STEP = VAD_FRAME * RATE // VAD_RATE  # one probability's length, in samples of the clock
IN_STEP = math.lcm(FRAME, VAD_STEP)  # both kinds of frame begin at the multiples of this

_TARGET_PEAK = 0.5  # detectors depend on loudness, so they hear each channel at this peak
_MOST_GAIN = 30  # any more, and the faint noise before a first word sounds like speech to a detector
# A frame is silent when its peak is 40 dB under the loudest so far, and also under -46 dB of full scale.
_SILENT_SHARE, _SILENT_PEAK = 0.01, 0.005
_SETTLED = 16  # silent VAD frames, after which the detector is not asked
_FLUSH = 4 * IN_STEP  # enough digital silence to fill every buffer and settle the detector
_FAINTEST_PITCH = 0.01  # a frame whose amplified peak is lower is not searched for one
_BATCH = 25 * IN_STEP  # 4 s, which stays in the processor's cache


@dataclass(frozen=True)
class Features:
    bands: Powers  # (5 ms frames, bands)
    margins: Margins  # which place an abrupt edge inside its frame
    speech: Probabilities  # one for each VAD_STEP
    periodicity: Probabilities  # likewise: near 1 in a vowel, and lower in a cough or a click

    def after(self, position: int) -> "Features":
        """`position` is a multiple of IN_STEP."""
        frame, step = position // FRAME, position // VAD_STEP
        return Features(self.bands[frame:], self.margins[frame:], self.speech[step:], self.periodicity[step:])


class Analyser:
    """Any chunking of the same audio gives the same features. With no detector it gives only `bands`."""

    def __init__(self, detector: DetectorName | None) -> None:
        self._detector = DETECTORS[detector] if detector else None
        self._detect: Detector | None = None  # None while the audio is silent
        self._resampler = Resampler(RATE, VAD_RATE)
        self._unframed = self._unheard = silence(0)
        self._peak = _TARGET_PEAK / _MOST_GAIN
        self._silent_frames = _SETTLED
        self._bands = _Rows(np.zeros((0, len(BAND_EDGES_HZ) - 1), dtype=np.float32))
        self._margins = _Rows(np.zeros((0, 2), dtype=np.uint8))
        self._speech, self._periodicity = _Rows(silence(0)), _Rows(silence(0))

    def feed(self, samples: Samples) -> None:
        done = 0
        for start, end in _digital_silences(samples):
            if end - start > _FLUSH:
                self._analyse(samples[done : start + _FLUSH])
                self._skip(end - start - _FLUSH)
                done = end
        self._analyse(samples[done:])

    def features(self) -> Features:
        return Features(
            self._bands.filled, self._margins.filled, self._speech.filled, self._periodicity.filled
        )

    def forget(self, length: int) -> None:
        """Drops the features of the first `length` samples, a multiple of IN_STEP."""
        for rows in (self._bands, self._margins):
            rows.drop(length // FRAME)
        for rows in (self._speech, self._periodicity):
            rows.drop(length // VAD_STEP)

    def _skip(self, length: int) -> None:
        """Only zeros are held back by now, and a multiple of IN_STEP leaves every frame in its place."""
        self._bands.extend_by_zeros(length // FRAME)
        if self._detector:
            self._margins.extend_by_zeros(length // FRAME)
            self._speech.extend_by_zeros(length // VAD_STEP)
            self._periodicity.extend_by_zeros(length // VAD_STEP)

    def _analyse(self, samples: Samples) -> None:
        for start in range(0, len(samples), _BATCH):
            batch = samples[start : start + _BATCH]
            framed, self._unframed = _whole_frames(self._unframed, batch, FRAME)
            self._bands.extend(powers := band_powers(framed))
            if not self._detector:
                continue
            self._margins.extend(quiet_margins(framed, powers))
            frames, self._unheard = _whole_frames(self._unheard, self._resampler.process(batch), VAD_FRAME)
            if len(frames):
                self._listen(frames, self._detector)

    def _listen(self, frames: Samples, detector: Callable[[], Detector]) -> None:
        peaks = np.abs(frames).max(axis=1)
        loudest_yet = np.maximum(np.maximum.accumulate(peaks), self._peak)
        self._peak = loudest_yet[-1]

        index = np.arange(len(frames))
        sounding = peaks > np.minimum(loudest_yet * _SILENT_SHARE, _SILENT_PEAK)
        last_sound = np.maximum.accumulate(np.where(sounding, index, -1 - self._silent_frames))
        silent_frames = index - last_sound
        self._silent_frames = int(silent_frames[-1])

        gains = (_TARGET_PEAK / loudest_yet).astype(np.float32)
        speech = silence(len(frames))
        for start, end in runs(silent_frames <= _SETTLED):
            # A state from before a silence can leave the detector deaf for seconds after it.
            if start or self._detect is None:
                self._detect = detector()
            gain = gains[start:end]
            speech[start:end] = self._detect(frames[start:end] + HISS / gain[:, None], gain)
        if self._silent_frames > _SETTLED:
            self._detect = None
        self._speech.extend(speech)

        periodic = silence(len(frames))
        if (audible := peaks * gains > _FAINTEST_PITCH).any():
            periodic[audible] = periodicity(frames[audible])
        self._periodicity.extend(periodic)


def analysed(blocks: Iterable[Samples], detector: DetectorName | None) -> Features:
    analyser = Analyser(detector)
    for block in blocks:
        analyser.feed(block)
    return analyser.features()


class _Rows:
    """An array that grows at its end, without being copied each time."""

    def __init__(self, empty: NDArray[Any]) -> None:
        self.filled = self._room = empty

    def extend(self, rows: NDArray[Any]) -> None:
        start, end = len(self.filled), len(self.filled) + len(rows)
        if end > len(self._room):
            self._room = np.empty((2 * end, *rows.shape[1:]), dtype=self._room.dtype)
            self._room[:start] = self.filled
        self._room[start:end] = rows
        self.filled = self._room[:end]

    def drop(self, count: int) -> None:
        self.filled = self._room = self.filled[count:].copy()

    def extend_by_zeros(self, count: int) -> None:
        self.extend(np.zeros((count, *self.filled.shape[1:]), dtype=self.filled.dtype))


def _digital_silences(samples: Samples) -> list[Span]:
    """Each lasts a multiple of IN_STEP."""
    if len(samples) <= _FLUSH:
        return []
    blocks = samples[: len(samples) - len(samples) % IN_STEP].reshape(-1, IN_STEP)
    return runs(np.logical_not(blocks.any(axis=1)), IN_STEP)


def _whole_frames(held: Samples, new: Samples, length: int) -> tuple[Samples, Samples]:
    """The frames that are complete, a row each, and the samples left over."""
    samples = np.concatenate([held, new])
    whole = len(samples) - len(samples) % length
    return samples[:whole].reshape(-1, length), samples[whole:].copy()
