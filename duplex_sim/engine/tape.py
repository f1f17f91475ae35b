"""Both channels of a conversation, compressed as it goes on, so that a long one takes little memory."""

import io

import numpy as np

from duplex_sim.audio.files import flac_writer
from duplex_sim.audio.samples import Pcm16, Samples, silence, to_pcm16
from duplex_sim.timebase import TICK


class Tape:
    def __init__(self) -> None:
        self.length = 0
        self._said: list[Samples] = []
        self._heard: list[Samples] = []
        self._flac = io.BytesIO()
        self._writer = flac_writer(self._flac, channels=2)

    def add(self, said: Samples, heard: Samples) -> None:
        """One tick of the user and of the agent."""
        self._said.append(said)
        self._heard.append(heard)
        self.length += TICK

    def wind(self) -> Pcm16:
        """Compresses the ticks since the last call, and returns them with shape (samples, 2)."""
        pcm = np.empty((len(self._said) * TICK, 2), dtype=np.int16)
        for channel, ticks in enumerate((self._said, self._heard)):
            pcm[:, channel] = to_pcm16(np.concatenate([silence(0), *ticks]))
            ticks.clear()
        self._writer.write(pcm)
        return pcm

    def finish(self) -> bytes:
        """The FLAC file. It cannot be empty, so it lasts at least a tick."""
        if not self.length:
            self.add(silence(TICK), silence(TICK))
        self.wind()
        self._writer.close()
        return self._flac.getvalue()
