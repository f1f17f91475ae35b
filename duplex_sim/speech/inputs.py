"""What the network hears of a channel. Training and tracking share this code, so the two cannot differ.

Audio comes in steps of 32 ms, the VAD's own, and each step holds four frames. Nothing here looks ahead,
and any chunking of the same audio gives the same inputs. Levels are mean powers in dB of full scale.

A long silence needs no model, so it is left out after its first LOOK_AHEAD steps. All others are "heard".
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, has_sound, silence
from duplex_sim.floor.events import Speaker
from duplex_sim.floor.spans import runs
from duplex_sim.speech.levels import Mask, frame_powers
from duplex_sim.speech.vad import (
    DETECTORS,
    FRAMES_PER_STEP,
    HOP,
    VAD_RATE,
    VAD_STEP,
    WINDOW,
    Detector,
    DetectorName,
    Floats,
    spectra_of,
)

Steps = NDArray[np.intp]

LOOK_AHEAD = 24  # steps: the network's answer is final after 768 ms
BANDS, _WIDE_BANDS = 32, 8
INPUTS = BANDS + _WIDE_BANDS + 11  # numbers for each frame

_STEP_S = VAD_STEP / VAD_RATE
_FLOOR_DB = -110.0  # stands for digital silence
_SILENT_DB, _SILENT_BELOW_DB = -85, 60  # a step is silent below this level, or this far under the loudest
_HISS_BELOW_DB, _HISS_RANGE_DB = 40, 4  # so is a line's hiss, which is this far under it and this steady
_LEAST_RECENT_DB = -50  # amplified any more, the faint noise before a first word sounds like speech to a VAD
_VAD_LEVEL_DB = -14  # a VAD depends on loudness, so it hears the recent peak at this level
_RECENT_DB_PER_S, _LOUDEST_DB_PER_S = 4, 0.15  # how fast a running peak is forgotten
_ECHO_LAGS = 80  # frames: 640 ms, which is a network round trip and a loudspeaker
_ECHO_RANGE_DB = 30  # only sound that is within this of the loudest is looked for in the other channel
_CROSSTALK_LAGS = 1
_ECHO_MEMORY_S = 20


def _filters() -> Floats:
    """From a frame's squared magnitudes to its power in each mel band, and then in each wide band."""
    hertz = np.fft.rfftfreq(len(WINDOW), 1 / VAD_RATE)
    corners = 700 * np.expm1(np.linspace(np.log1p(40 / 700), np.log1p(8000 / 700), BANDS + 2))
    mel = np.stack([np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)
    mel /= len(WINDOW) * np.square(WINDOW).sum()
    return np.hstack([mel, mel.reshape(len(hertz), _WIDE_BANDS, -1).sum(axis=2)], dtype=np.float32)


_FILTERS = _filters()


def _in_db(powers: Floats) -> Floats:
    levels: Floats = np.log10(np.maximum(powers, 10 ** (_FLOOR_DB / 10)))
    levels *= 10
    return levels


def _windows(rows: Floats, count: int, length: int, hop: int = 1) -> Floats:
    """Overlapping views of `length` rows each. NumPy's own function for this takes ten times as long."""
    strides = hop * rows.strides[0], *rows.strides
    return np.ndarray((count, length, *rows.shape[1:]), rows.dtype, rows, strides=strides)


@functools.lru_cache(maxsize=256)
def _ramp(steps: int, per_s: float) -> NDArray[np.float64]:
    """What a steady rate has come to at the end of each step."""
    return np.arange(1, steps + 1, dtype=np.float64) * (per_s * _STEP_S)


class _RunningPeak:
    """The highest level so far, which sinks at a steady rate."""

    def __init__(self, db_per_s: float) -> None:
        self._db_per_s, self.db = db_per_s, _FLOOR_DB

    def follow(self, levels: Floats) -> Floats:
        fallen = _ramp(len(levels), self._db_per_s)
        peaks: NDArray[np.float64] = np.maximum(np.maximum.accumulate(levels + fallen), self.db) - fallen
        self.db = float(peaks[-1])
        return peaks.astype(np.float32)


class _Past:
    """Puts the last rows of a stream before each new batch of it."""

    def __init__(self, shape: tuple[int, ...], fill: float) -> None:
        self._rows = np.full(shape, fill, dtype=np.float32)

    def before(self, rows: Floats) -> Floats:
        joined = np.concatenate([self._rows, rows])
        self._rows = joined[len(rows) :].copy()
        return joined


class Spectra(NamedTuple):
    """Some steps of one channel. The first axis counts steps, and the second counts frames."""

    loudest: Floats  # the running peak of `step_level`
    is_blank: bool  # these steps and the LOOK_AHEAD before them are known to be digital silence
    is_heard: Mask
    level: Floats
    step_level: Floats
    wide: Floats  # the level in a few wide bands
    changes: Floats  # how each wide band moved over 16 ms, which an echo copies
    # These three hold only the steps that are heard.
    samples: Samples
    magnitudes: Floats
    mel: Floats


@functools.lru_cache(maxsize=64)
def _blank(count: int) -> Spectra:
    """Digital silence. The caller replaces `loudest`, and nothing reads `changes` of a blank channel."""
    floor = np.broadcast_to(np.float32(_FLOOR_DB), (count, FRAMES_PER_STEP, _WIDE_BANDS))
    return Spectra(
        loudest=floor[:, 0, 0],
        is_blank=True,
        is_heard=np.zeros(count, dtype=bool),
        level=floor[..., 0],
        step_level=floor[:, 0, 0],
        wide=floor,
        changes=floor[:0],
        samples=floor[:0],
        magnitudes=floor[:0],
        mel=floor[:0],
    )


class Spectrometer:
    """Follows one channel."""

    def __init__(self) -> None:
        self._samples, self._levels = _Past((HOP,), 0), _Past((LOOK_AHEAD,), _FLOOR_DB)
        self._wide = _Past((2, _WIDE_BANDS), _FLOOR_DB)
        self._loudest, self._silent_steps = _RunningPeak(_LOUDEST_DB_PER_S), LOOK_AHEAD
        self._zero_steps = LOOK_AHEAD + 1  # at least this many of the latest steps were digital silence

    def __call__(self, steps: Samples) -> Spectra:
        """`steps` has the shape (n, VAD_STEP)."""
        count = len(steps)
        self._zero_steps = 0 if has_sound(steps) else self._zero_steps + count
        if self._zero_steps - count > LOOK_AHEAD:  # as for half of a simulated call
            blank = _blank(count)
            return blank._replace(loudest=self._loudest.follow(blank.step_level))
        power = frame_powers(steps.reshape(-1, HOP)).reshape(count, FRAMES_PER_STEP)
        step_level = _in_db(power.sum(axis=1) / FRAMES_PER_STEP)
        loudest = self._loudest.follow(step_level)
        is_heard = self._is_heard(step_level, loudest)
        samples = _windows(self._samples.before(steps.ravel()), count, HOP + VAD_STEP, VAD_STEP)[is_heard]
        wide = np.full((count, FRAMES_PER_STEP, _WIDE_BANDS), _FLOOR_DB, dtype=np.float32)
        magnitudes = mel = wide[:0]
        if len(samples):
            magnitudes = spectra_of(samples)
            bands = _in_db(np.square(magnitudes).reshape(-1, len(_FILTERS)) @ _FILTERS)
            bands = bands.reshape(len(samples), FRAMES_PER_STEP, -1)
            mel, wide[is_heard] = bands[..., :BANDS], bands[..., BANDS:]
        earlier = self._wide.before(wide.reshape(-1, _WIDE_BANDS))[:-2].reshape(wide.shape)
        changes = np.minimum(np.maximum((wide - earlier) / 6, -1), 1)
        level = _in_db(power)
        return Spectra(loudest, False, is_heard, level, step_level, wide, changes, samples, magnitudes, mel)

    def _is_heard(self, level: Floats, loudest: Floats) -> Mask:
        quietest = _windows(self._levels.before(level), LOOK_AHEAD, len(level)).min(axis=0)
        hiss = np.minimum(quietest + _HISS_RANGE_DB, loudest - _HISS_BELOW_DB)
        sounding = level > np.maximum(np.maximum(hiss, _SILENT_DB), loudest - _SILENT_BELOW_DB)
        index = np.arange(len(level))
        silent_steps = index - np.maximum.accumulate(np.where(sounding, index, -1 - self._silent_steps))
        self._silent_steps = int(silent_steps[-1])
        is_heard: Mask = silent_steps <= LOOK_AHEAD
        return is_heard


class Echo(NamedTuple):
    """For each heard step, the delay at which the other channel has best explained this one so far."""

    lag: Steps  # in frames
    strength: Floats  # near 1 when this channel copies the other's changes of level, and 0 when it does not
    likeness: Floats  # the same for this step alone
    gain_db: Floats  # of this channel against the other, in the steps that were alike
    source: Floats  # the other channel at that delay: each frame's wide bands, and then its level


class _FadingSums:
    """Running sums of some columns, in which old rows count less and less."""

    def __init__(self, columns: int) -> None:
        self._sums = np.zeros(columns)

    def follow(self, rows: Floats) -> Floats:
        growth = np.exp(_ramp(len(rows), 1 / _ECHO_MEMORY_S))[:, None]
        sums: NDArray[np.float64] = (np.cumsum(rows * growth, axis=0) + self._sums) / growth
        self._sums = sums[-1].copy()
        return sums.astype(np.float32)


class _EchoFinder:
    """Its estimate changes only in the steps that could hold an echo, and stands still between them."""

    def __init__(self) -> None:
        self._changes = _Past((_ECHO_LAGS - 1, _WIDE_BANDS), 0)
        self._source = _Past((_ECHO_LAGS - 1, _WIDE_BANDS + 1), _FLOOR_DB)
        self._loud_frames = _Past((_ECHO_LAGS // FRAMES_PER_STEP,), 0)
        self._estimate = _Past((1, 3), 0)  # the lag, the strength and the gain
        self._matches, self._gains = _FadingSums(_ECHO_LAGS + 1), _FadingSums(2)

    def __call__(self, own: Spectra, other: Spectra, steps: Steps) -> Echo | None:
        """None if no step is heard."""
        estimates, likeness = np.empty((0, 3), dtype=np.float32), silence(len(steps))
        if other.is_blank:  # so the past that we hold of it is blank too, and stays as it is
            lag, strength, gain_db = self._estimate.before(estimates).T.repeat(len(steps), axis=1)
            source = np.full((len(steps), FRAMES_PER_STEP, _WIDE_BANDS + 1), _FLOOR_DB, dtype=np.float32)
            return Echo(lag.astype(np.intp), strength, likeness, gain_db, source) if len(steps) else None
        is_loud = other.level > np.maximum(other.loudest[:, None] - _ECHO_RANGE_DB, _SILENT_DB)
        changes = self._changes.before((other.changes * is_loud[..., None]).reshape(-1, _WIDE_BANDS))
        source = np.concatenate([other.wide, other.level[..., None]], axis=2)
        source = self._source.before(source.reshape(-1, _WIDE_BANDS + 1))
        loud_frames = self._loud_frames.before(is_loud.sum(axis=1, dtype=np.float32))
        if not len(steps):
            return None
        may_echo = (
            _windows(loud_frames, 1 + len(loud_frames) - len(is_loud), len(is_loud)).sum(axis=0)[steps] > 0
        )
        if may_echo.any():
            estimates, likeness[may_echo] = self._estimated(own, changes, source, steps[may_echo])
        lag, strength, gain_db = self._estimate.before(estimates)[may_echo.cumsum()].T
        lag = lag.astype(np.intp)
        return Echo(lag, strength, likeness, gain_db, source[_frames_at(steps, lag)])

    def _estimated(
        self, own: Spectra, changes: Floats, source: Floats, steps: Steps
    ) -> tuple[Floats, Floats]:
        # Row i holds the other channel's step at each delay, from none to the longest.
        size, rows = FRAMES_PER_STEP * _WIDE_BANDS, np.arange(len(steps))
        from_each_frame = _windows(changes.ravel(), len(changes) - FRAMES_PER_STEP + 1, size, _WIDE_BANDS)
        delayed = from_each_frame[_frames_at(steps, 0)[:, :1] - np.arange(_ECHO_LAGS)]
        match = (delayed @ own.changes[steps].reshape(-1, size, 1))[..., 0]
        energy = np.square(delayed[:, 0]).sum(axis=1, keepdims=True)

        sums = self._matches.follow(np.hstack([match, energy]))
        lag = sums[:, :-1].argmax(axis=1)
        strength = sums[rows, lag] / (sums[:, -1] + 2 * size)
        likeness = match[rows, lag] / (np.square(delayed[rows, lag]).sum(axis=1) + 2)
        weight = (likeness - 0.4).clip(0, 0.6) * strength.clip(0, 1)
        difference = own.level[steps].max(axis=1) - source[_frames_at(steps, lag), -1].max(axis=1)
        total, weights = self._gains.follow(np.stack([weight * difference, weight], axis=1)).T
        gain_db = (total + 0.001 * difference.clip(-60, 0)) / (weights + 0.001)
        return np.stack([lag, strength, gain_db], axis=1, dtype=np.float32), likeness


def _frames_at(steps: Steps, lag: Steps | int) -> Steps:
    """The frames of those steps at that delay, in an array that begins with the longest delay's."""
    return (steps * FRAMES_PER_STEP + (_ECHO_LAGS - 1) - lag)[:, None] + np.arange(FRAMES_PER_STEP)


class Inputs(NamedTuple):
    steps: Steps  # which of the given steps are heard
    values: Floats  # (steps, FRAMES_PER_STEP, INPUTS), each between -2 and 2.5
    echo: Echo


@functools.cache
def _weights(is_agent: bool) -> tuple[Floats, Floats]:
    """Each input is a weighted sum of some measurements, so two matrix products give them all.

    Here each measurement is a unit vector. The first matrix takes a frame's, and the second its step's.
    """
    of_frame, of_step = BANDS + _WIDE_BANDS + 3, 9  # measurements, in the order that InputMaker lists them
    units = np.eye(of_frame + of_step)
    mel, source, (level, other_level) = np.split(units[:of_frame], [BANDS, -2])
    recent, speaker, other_peak, gain, heard_gain, strength, likeness, odds, one = units[of_frame:]
    expected = source + heard_gain  # the echo that the other channel should cause
    in_db = [  # about -40 is the middle of each range
        *(mel - recent),
        *(expected[:-1] - recent),
        level - expected[-1] - 40 * one,
        level - recent,
        level - speaker - 10 * one,
        recent - speaker - 30 * one,
        recent - 10 * one,
        other_level - other_peak,
        gain - 30 * one,
        70 * strength - 60 * one,
        30 * likeness - 45 * one,
        5 * odds - 40 * one,
        (-20 if is_agent else -60) * one,
    ]
    weights = np.ascontiguousarray(((np.array(in_db) + 40 * one) / 20).T, dtype=np.float32)
    return weights[:of_frame], weights[of_frame:]


class InputMaker:
    """Follows one speaker's channel, beside the other's.

    A voice far below the speaker's own may be someone else's, but that level is unknown until they have
    spoken. With `foresight_db`, it starts that far above the loudest speech of the first batch.
    """

    def __init__(self, speaker: Speaker, detector: DetectorName, foresight_db: float | None = None) -> None:
        self._weights, self._foresight_db = _weights(speaker == "agent"), foresight_db
        self._new_detector = DETECTORS[detector]
        self._detector: Detector | None = None  # None during a long silence
        self._recent, self._speaker = _RunningPeak(_RECENT_DB_PER_S), _RunningPeak(_LOUDEST_DB_PER_S)
        self._echo = _EchoFinder()

    def __call__(self, own: Spectra, other: Spectra) -> Inputs | None:
        """None if no step is heard."""
        steps = own.is_heard.nonzero()[0]
        recent = np.maximum(self._recent.follow(own.step_level)[steps], _LEAST_RECENT_DB)
        chance = self._detect(own, 10 ** ((_VAD_LEVEL_DB - recent) / 20))
        spoken, is_speech = np.full_like(own.step_level, _FLOOR_DB), steps[chance > 0.5]
        spoken[is_speech] = own.step_level[is_speech]
        if self._foresight_db is not None:
            self._speaker.db, self._foresight_db = float(spoken.max()) + self._foresight_db, None
        speaker = self._speaker.follow(spoken)
        if (echo := self._echo(own, other, steps)) is None:
            return None

        speaker, loudest = speaker[steps], other.loudest[steps]
        # Crosstalk has no delay, so it makes both channels alike. The louder one is its source, unless that
        # channel's own speaker is louder still.
        is_source = (echo.lag <= _CROSSTALK_LAGS) & (echo.gain_db > 0)
        is_source &= loudest + echo.gain_db > speaker - 10
        echo.strength[is_source] = echo.likeness[is_source] = 0
        heard_gain = echo.gain_db - 150 * np.maximum(0.3 - echo.strength, 0)  # faded when they are not alike
        chance = np.minimum(np.maximum(chance, 1e-3), 1 - 1e-3)
        of_frames = [own.mel, echo.source, own.level[steps, :, None], other.level[steps, :, None]]
        of_steps = [recent, speaker, np.maximum(loudest, _LEAST_RECENT_DB), echo.gain_db, heard_gain]
        of_steps += [echo.strength, echo.likeness, np.log(chance / (1 - chance)), np.ones_like(chance)]
        frame_weights, step_weights = self._weights
        values = np.concatenate(of_frames, axis=2).reshape(-1, len(frame_weights)) @ frame_weights
        values = values.reshape(len(steps), FRAMES_PER_STEP, INPUTS)
        values += (np.array(of_steps).T @ step_weights)[:, None]
        return Inputs(steps, values.clip(-2, 2.5, out=values), echo)

    def _detect(self, own: Spectra, gains: Floats) -> Floats:
        """The VAD's chance of speech in each heard step."""
        chance, done = silence(len(gains)), 0
        for start, end in runs(own.is_heard):
            # Silero's state from before a silence can make it miss speech for seconds afterwards.
            if start or self._detector is None:
                self._detector = self._new_detector()
            run = slice(done, done := done + end - start)
            chance[run] = self._detector(own.samples[run], own.magnitudes[run], gains[run])
        if not own.is_heard[-1]:
            self._detector = None
        return chance
