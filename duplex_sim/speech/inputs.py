"""What the network hears of a channel. Training and tracking share this code, so the two cannot differ.

Audio comes in steps of 32 ms, the VAD's own, and each step holds four frames. Nothing here looks ahead,
and any chunking of the same audio gives the same inputs. Levels are mean powers in dB of full scale.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.events import Speaker
from duplex_sim.floor.spans import runs
from duplex_sim.speech.levels import frame_powers, to_db
from duplex_sim.speech.vad import DETECTORS, HISS, VAD_FRAME, VAD_RATE, Detector, DetectorName

Floats = NDArray[np.float32]

FRAMES_PER_STEP = 4
HOP = VAD_FRAME // FRAMES_PER_STEP  # samples at VAD_RATE: 8 ms
LOOK_AHEAD = 24  # steps: the network's answer is final after 768 ms
BANDS, _WIDE_BANDS = 32, 8
INPUTS = BANDS + _WIDE_BANDS + 11  # numbers for each frame

_STEP_S = VAD_FRAME / VAD_RATE
_FLOOR_DB = -110.0  # stands for digital silence
_SILENT_DB, _SILENT_BELOW_DB = -85, 60  # a step is silent below this level, or this far under the loudest
_LEAST_RECENT_DB = -50  # amplified any more, the faint noise before a first word sounds like speech to a VAD
_VAD_LEVEL_DB = -14  # a VAD depends on loudness, so it hears the recent peak at this level
_RECENT_DB_PER_S, _LOUDEST_DB_PER_S = 4, 0.15  # how fast a running peak is forgotten
_ECHO_LAGS = 80  # frames: 640 ms, which is a network round trip and a loudspeaker
_CROSSTALK_LAGS = 1
_ECHO_MEMORY_S = 20
_SURE_LOG_ODDS, _OWN_RANGE_DB, _OVER_ECHO_DB = 2, 15, 6


def _transforms() -> tuple[Floats, Floats, Floats]:
    """A Fourier transform of two hops under a Hann window, and the mel filters that sum its squares.

    The window is symmetric, so the sum of its halves gives the real part and their difference gives the
    imaginary part. Those two small matrix products are three times as fast as NumPy's FFT.
    """
    hertz, times = (np.arange(HOP) + 0.5) * VAD_RATE / (2 * HOP), (np.arange(HOP)[:, None] + 0.5) / VAD_RATE
    window, angles = np.cos(np.pi * times * VAD_RATE / (2 * HOP)) ** 2, 2 * np.pi * times * hertz
    corners = 700 * np.expm1(np.linspace(np.log1p(40 / 700), np.log1p(8000 / 700), BANDS + 2))
    mel = np.stack([np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)
    mel /= 2 * HOP * np.square(window).sum()
    cosines, sines = (window * wave(angles) for wave in (np.cos, np.sin))
    return cosines.astype(np.float32), sines.astype(np.float32), mel.astype(np.float32)


_COSINES, _SINES, _MEL = _transforms()
_WIDEN = np.eye(_WIDE_BANDS, dtype=np.float32).repeat(BANDS // _WIDE_BANDS, axis=0)


class _RunningPeak:
    """The highest level so far, which sinks at a steady rate."""

    def __init__(self, db_per_s: float) -> None:
        self._fall, self.db = db_per_s * _STEP_S, _FLOOR_DB

    def follow(self, levels: Floats) -> Floats:
        fallen = np.arange(1, len(levels) + 1) * self._fall
        peaks: NDArray[np.float64] = np.maximum(np.maximum.accumulate(levels + fallen), self.db) - fallen
        self.db = float(peaks[-1])
        return peaks.astype(np.float32)


@dataclass(frozen=True)
class Spectra:
    """Some steps of one channel. The first axis counts steps, and the second counts frames."""

    samples: Samples
    mel: Floats
    wide: Floats  # the same in a few wide bands
    changes: Floats  # how each wide band moved over 16 ms, which an echo copies
    level: Floats
    step_level: Floats
    loudest: Floats  # the running peak of `step_level`


class Spectrometer:
    """Follows one channel."""

    def __init__(self) -> None:
        self._last_hop = silence(HOP)
        self._last_wide = np.full((2, _WIDE_BANDS), _FLOOR_DB, dtype=np.float32)
        self._loudest = _RunningPeak(_LOUDEST_DB_PER_S)

    def __call__(self, steps: Samples) -> Spectra:
        """`steps` has the shape (n, VAD_FRAME)."""
        hops = np.concatenate([self._last_hop, steps.ravel()]).reshape(-1, HOP)
        self._last_hop = hops[-1].copy()
        power = frame_powers(hops)
        bands = np.zeros((len(hops) - 1, BANDS), dtype=np.float32)
        if len(sounding := (power[1:] + power[:-1]).nonzero()[0]):
            first, second = hops[sounding, ::-1], hops[sounding + 1]
            real, imaginary = (second + first) @ _COSINES, (second - first) @ _SINES
            bands[sounding] = (real * real + imaginary * imaginary) @ _MEL
        power = power[1:].reshape(-1, FRAMES_PER_STEP)
        mel, wide, level, step_level = (
            np.maximum(to_db(each), _FLOOR_DB) for each in (bands, bands @ _WIDEN, power, power.mean(axis=1))
        )
        longer = np.concatenate([self._last_wide, wide])
        self._last_wide = longer[-2:]
        changes = (wide - longer[:-2]).clip(-6, 6) / 6
        mel, wide, changes = (each.reshape(len(steps), FRAMES_PER_STEP, -1) for each in (mel, wide, changes))
        return Spectra(steps, mel, wide, changes, level, step_level, self._loudest.follow(step_level))


@dataclass(frozen=True)
class Echo:
    """For each step, the delay at which the other channel has best explained this one so far."""

    lag: NDArray[np.intp]  # frames
    strength: Floats  # near 1 when this channel copies the other's changes of level, and 0 when it does not
    likeness: Floats  # the same for this step alone
    gain_db: Floats  # of this channel against the other, in the steps that were alike
    source: Floats  # the other channel at that delay: each frame's wide bands, and then its level


class _FadingSums:
    """Running sums of some columns, in which old rows count less and less."""

    def __init__(self, columns: int) -> None:
        self._sums = np.zeros(columns)

    def follow(self, rows: Floats) -> Floats:
        growth = np.exp(np.arange(1, len(rows) + 1) * _STEP_S / _ECHO_MEMORY_S)[:, None]
        sums: NDArray[np.float64] = (np.cumsum(rows * growth, axis=0) + self._sums) / growth
        self._sums = sums[-1] if len(rows) else self._sums
        return sums.astype(np.float32)


class _EchoFinder:
    def __init__(self) -> None:
        self._past_changes = np.zeros((_ECHO_LAGS, _WIDE_BANDS), dtype=np.float32)
        self._past_source = np.full((_ECHO_LAGS, _WIDE_BANDS + 1), _FLOOR_DB, dtype=np.float32)
        self._matches, self._gains = _FadingSums(_ECHO_LAGS + 1), _FadingSums(2)

    def __call__(self, own: Spectra, other: Spectra, steps: NDArray[np.intp]) -> Echo:
        is_loud = other.level > other.loudest[:, None] - 30
        changes = (other.changes * is_loud[..., None]).reshape(-1, _WIDE_BANDS)
        source = np.concatenate([other.wide, other.level[..., None]], axis=2).reshape(len(changes), -1)
        changes = np.concatenate([self._past_changes, changes])
        source = np.concatenate([self._past_source, source])
        self._past_changes, self._past_source = changes[-_ECHO_LAGS:].copy(), source[-_ECHO_LAGS:].copy()

        # Row i holds the other channel at each delay, from the longest to none.
        frame, size = changes.strides[0], FRAMES_PER_STEP * _WIDE_BANDS
        shape, strides = (
            (len(own.level), _ECHO_LAGS, size),
            (FRAMES_PER_STEP * frame, frame, changes.itemsize),
        )
        delayed = as_strided(changes[1:], shape, strides)
        match = (delayed[steps] @ own.changes[steps].reshape(-1, size, 1))[..., 0]
        energy = np.square(delayed[steps, -1]).sum(axis=1, keepdims=True)

        sums = self._matches.follow(np.hstack([match, energy]))
        rows, best = np.arange(len(steps)), sums[:, :-1].argmax(axis=1)
        strength = sums[rows, best] / (sums[:, -1] + 2 * size)
        likeness = match[rows, best] / (np.square(delayed[steps, best]).sum(axis=1) + 2)
        frames = (steps * FRAMES_PER_STEP + best + 1)[:, None] + np.arange(FRAMES_PER_STEP)
        source = source[frames]
        weight = (likeness - 0.4).clip(0, 0.6) * strength.clip(0, 1)
        difference = own.level[steps].max(axis=1) - source[..., -1].max(axis=1)
        total, weights = self._gains.follow(np.stack([weight * difference, weight], axis=1)).T
        gain_db = (total + 0.001 * difference.clip(-60, 0)) / (weights + 0.001)
        return Echo(_ECHO_LAGS - 1 - best, strength, likeness, gain_db, source)


@dataclass(frozen=True)
class Inputs:
    """A long silence is left out after its first LOOK_AHEAD steps, since no model is needed to hear it."""

    steps: NDArray[np.intp]  # which of the given steps are heard
    values: Floats  # (steps, FRAMES_PER_STEP, INPUTS), each between about -2.5 and 2.5
    echo: Echo

    @property
    def vouched(self) -> NDArray[np.bool_]:
        """The frames that the VAD is sure of, at about the speaker's own level and well above any echo."""
        over_echo, under_speaker, odds = (20 * self.values[..., column] - 40 for column in (-11, -9, -2))
        is_vouched: NDArray[np.bool_] = (
            ((odds + 40) / 5 > _SURE_LOG_ODDS)
            & (under_speaker + 10 > -_OWN_RANGE_DB)
            & (over_echo + 40 > _OVER_ECHO_DB)
        )
        return is_vouched


class InputMaker:
    """Follows one speaker's channel, beside the other's.

    A voice far below the speaker's own may be someone else's, but that level is unknown until they have
    spoken. With `foresight_db`, it starts that far above the loudest speech of the first batch.
    """

    def __init__(self, speaker: Speaker, detector: DetectorName, foresight_db: float | None = None) -> None:
        self._is_agent, self._foresight_db = speaker == "agent", foresight_db
        self._new_detector = DETECTORS[detector]
        self._detector: Detector | None = None  # None during a long silence
        self._silent_steps = LOOK_AHEAD
        self._recent, self._speaker = _RunningPeak(_RECENT_DB_PER_S), _RunningPeak(_LOUDEST_DB_PER_S)
        self._echo = _EchoFinder()

    def __call__(self, own: Spectra, other: Spectra) -> Inputs | None:
        """None if all these steps are part of a long silence."""
        recent = np.maximum(self._recent.follow(own.step_level), _LEAST_RECENT_DB)
        is_heard = self._is_heard(own)
        chance = self._detect(own.samples, 10 ** ((_VAD_LEVEL_DB - recent) / 20), is_heard)
        spoken = np.where(chance > 0.5, own.step_level, np.float32(_FLOOR_DB))
        if self._foresight_db is not None:
            self._speaker.db, self._foresight_db = float(spoken.max()) + self._foresight_db, None
        speaker = self._speaker.follow(spoken)

        steps = is_heard.nonzero()[0]
        echo = self._echo(own, other, steps)
        if not len(steps):
            return None
        level, chance = own.level[steps], chance[steps, None].clip(1e-3, 1 - 1e-3)
        recent, speaker, loudest = recent[steps, None], speaker[steps, None], other.loudest[steps, None]
        # Crosstalk has no delay, so it makes both channels alike. The louder one is its source, unless that
        # channel's own speaker is louder still.
        is_source = (echo.lag <= _CROSSTALK_LAGS) & (echo.gain_db > 0)
        is_source &= loudest[:, 0] + echo.gain_db > speaker[:, 0] - 10
        echo.strength[is_source] = echo.likeness[is_source] = 0
        # The echo that the other channel should cause. It is faded out when the channels are not alike.
        expected = echo.source + (echo.gain_db - 150 * (0.3 - echo.strength).clip(0))[:, None, None]
        # Everything is in dB at first, and about -40 is the middle of each range.
        values = np.empty((len(steps), FRAMES_PER_STEP, INPUTS), dtype=np.float32)
        values[..., :BANDS] = own.mel[steps] - recent[..., None]
        values[..., BANDS:-11] = expected[..., :-1] - recent[..., None]
        values[..., -11] = level - expected[..., -1] - 40
        values[..., -10] = level - recent
        values[..., -9] = level - speaker - 10
        values[..., -8] = recent - speaker - 30
        values[..., -7] = recent - 10
        values[..., -6] = other.level[steps] - np.maximum(loudest, _LEAST_RECENT_DB)
        values[..., -5] = echo.gain_db[:, None] - 30
        values[..., -4] = echo.strength[:, None] * 70 - 60
        values[..., -3] = echo.likeness[:, None] * 30 - 45
        values[..., -2] = np.log(chance / (1 - chance)) * 5 - 40
        values[..., -1] = -20 if self._is_agent else -60
        values.clip(-80, 10, out=values)
        values += 40
        values /= 20
        return Inputs(steps, values, echo)

    def _is_heard(self, own: Spectra) -> NDArray[np.bool_]:
        index = np.arange(len(own.step_level))
        sounding = own.step_level > np.maximum(_SILENT_DB, own.loudest - _SILENT_BELOW_DB)
        silent_steps = index - np.maximum.accumulate(np.where(sounding, index, -1 - self._silent_steps))
        self._silent_steps = int(silent_steps[-1])
        is_heard: NDArray[np.bool_] = silent_steps <= LOOK_AHEAD
        return is_heard

    def _detect(self, samples: Samples, gains: Floats, is_heard: NDArray[np.bool_]) -> Floats:
        chance = silence(len(samples))
        for start, end in runs(is_heard):
            # Silero's state from before a silence can make it miss speech for seconds afterwards.
            if start or self._detector is None:
                self._detector = self._new_detector()
            gain = gains[start:end]
            chance[start:end] = self._detector(samples[start:end] + HISS / gain[:, None], gain)
        if not is_heard[-1]:
            self._detector = None
        return chance
