"""Both channels of a conversation, compressed as it goes on, so that a long one takes little memory."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import soundfile

from duplex_sim.audio.files import flac_writer
from duplex_sim.audio.samples import Samples, silence, to_pcm16
from duplex_sim.recording.waveform import Peaks, peaks_of
from duplex_sim.timebase import TICK, from_s

_BLOCK = from_s(10)


@dataclass(frozen=True)
class Sound:
    flac: bytes
    length: int
    peaks: Peaks

    def blocks(self, channel: int) -> Iterator[Samples]:
        for block in soundfile.blocks(io.BytesIO(self.flac), _BLOCK, dtype="float32"):
            yield block[:, channel]

    def channel(self, index: int) -> Samples:
        return np.concatenate(list(self.blocks(index)))


class Tape:
    def __init__(self) -> None:
        self.length = 0
        self._said: list[Samples] = []
        self._heard: list[Samples] = []
        self._peaks: list[Peaks] = []
        self._flac = io.BytesIO()
        self._writer = flac_writer(self._flac, channels=2)

    def add(self, said: Samples, heard: Samples) -> None:
        """One tick of the user and of the agent."""
        self._said.append(said)
        self._heard.append(heard)
        self.length += TICK

    def wind(self) -> None:
        """Compresses the ticks since the last call."""
        pcm = np.empty((len(self._said) * TICK, 2), dtype=np.int16)
        for channel, ticks in enumerate((self._said, self._heard)):
            pcm[:, channel] = to_pcm16(np.concatenate([silence(0), *ticks]))
            ticks.clear()
        self._writer.write(pcm)
        self._peaks.append(peaks_of(pcm))

    def finish(self) -> Sound:
        """A FLAC file cannot be empty, so the sound lasts at least a tick."""
        if not self.length:
            self.add(silence(TICK), silence(TICK))
        self.wind()
        self._writer.close()
        return Sound(self._flac.getvalue(), self.length, np.concatenate(self._peaks))
