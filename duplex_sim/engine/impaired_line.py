"""Puts a case's line conditions between the user and the agent."""

import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from duplex_sim.audio import conditions as effects
from duplex_sim.audio.conditions import Transit
from duplex_sim.audio.samples import Pcm16, Samples, as_recorded, from_pcm16, has_sound, to_pcm16
from duplex_sim.scenario import conditions as stated
from duplex_sim.scenario.cases import Case
from duplex_sim.storage import digest
from duplex_sim.timebase import TICK, from_ms

_USUAL_SPEECH = np.array([0.05])  # -26 dBFS, the level to go by when the user never speaks


@dataclass(frozen=True)
class Materials:
    """What the effects need beyond their options. A control run has those of its whole case."""

    speech: Samples  # all of the user's, without its pauses; levels are set against it
    noise: Pcm16 | None


class ImpairedLine:
    """One conversation's line. Its randomness comes from each seed, the user's speech and the repeat alone.

    So the two sides of a pair hear the same noise, whatever their cases are called.
    """

    def __init__(self, case: Case, materials: Materials, repeat: int) -> None:
        self.up = self.down = Transit(0, 0, np.random.default_rng(0))
        self._in_flight: deque[tuple[int, Pcm16]] = deque()
        self._speech = materials.speech.astype(np.float64) if len(materials.speech) else _USUAL_SPEECH
        self._noise = materials.noise
        self._echo = _Echo(0, 0)
        self._effects: list[effects.Effect] = []
        speech = zlib.crc32(materials.speech.tobytes())
        for condition in case.conditions or ():
            key = digest(getattr(condition, "seed", 0), speech, repeat, condition.name)
            self._add(condition, np.random.default_rng(int(key, 16)))

    def send(self, said: Samples, played: Samples, at: int) -> list[Samples]:
        """A frame leaves the user, who has just heard `played`. Returns the frames that arrive right now."""
        self._echo.played = played
        samples = (as_recorded(said) if has_sound(said) else said).astype(np.float64)
        for effect in self._effects:
            samples = effect.process(samples)
        self._in_flight.append((self.up.arrival(at), to_pcm16(samples.astype(np.float32))))
        return [frame for _, frame in self.arrivals(before=at + 1)]

    def arrivals(self, before: int) -> Iterator[tuple[int, Samples]]:
        """The frames that reach the agent before that position, each with its own."""
        while self._in_flight and self._in_flight[0][0] < before:
            at, frame = self._in_flight.popleft()
            yield at, from_pcm16(frame)

    def _add(self, condition: stated.Condition, random: np.random.Generator) -> None:
        add = self._effects.append
        match condition:
            case stated.Clipping(percent=percent):
                add(effects.Clipper(percent / 100, self._speech))
            case stated.Muffle(cutoff_hz=cutoff_hz):
                add(effects.Convolver(effects.butterworth(4, cutoff_hz)))
            case stated.Reverb(rt60_s=rt60_s, direct_db=direct_db):
                add(effects.Convolver(effects.room(rt60_s, direct_db, random)))
            case stated.Echo(level_db=level_db, delay_ms=delay_ms):
                self._echo = _Echo(10 ** (level_db / 20), from_ms(delay_ms))
                add(self._echo)
            case stated.Noise(snr_db=snr_db, kind=kind):
                generated = effects.WhiteNoise if kind == "white" else effects.PinkNoise
                source = generated(random) if self._noise is None else effects.Loop(self._noise, random)
                add(effects.Added(source, self._below_speech(snr_db)))
            case stated.Bursts(snr_db=snr_db, per_minute=per_minute, length_ms=length_ms):
                bursts = effects.NoiseBursts(per_minute, from_ms(length_ms), random)
                add(effects.Added(bursts, self._below_speech(snr_db)))
            case stated.Telephone():
                add(effects.TelephoneChannel())
            case stated.Loss(percent=percent, burst_ms=burst_ms) if percent:
                add(effects.PacketLoss(percent / 100, from_ms(burst_ms) / TICK, random))
            case stated.Network(delay_ms=delay_ms, jitter_ms=jitter_ms):
                self.up, self.down = (Transit(from_ms(delay_ms), from_ms(jitter_ms), random) for _ in "ud")

    def _below_speech(self, decibels: float) -> float:
        return float(effects.rms(self._speech) * 10 ** (-decibels / 20))


class _Echo:
    def __init__(self, gain: float, delay: int) -> None:
        self.played: Samples = np.zeros(0, np.float32)  # by the agent, during the samples that come next
        self._gain, self._delay = gain, effects.Delay(delay)

    def process(self, samples: effects.Signal) -> effects.Signal:
        return samples + self._gain * self._delay.process(as_recorded(self.played).astype(np.float64))
