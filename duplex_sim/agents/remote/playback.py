"""Follows the playout of audio that a server sends ahead, for protocols that do not name their utterances."""

import time

import numpy as np

from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Line, Text
from duplex_sim.agents.remote.encoding import AudioFormat, Decoder

AUDIBLE = 0.01  # the peak above which a server's audio is more than silence

_ENDING_GAP_S = 0.35  # a shorter gap in the audio is an underrun; Pipecat uses the same figure


class Playback:
    """Positions count samples at `rate` from the start of the call."""

    def __init__(self, line: Line, rate: int) -> None:
        self.end = 0  # where the queued audio runs out
        self.is_open = False  # the latest utterance has begun and not yet ended
        self._line, self._rate, self._frame = line, rate, rate // 50
        self._frames, self._frame_at = 0, 0.0  # how many of the caller's frames have left, and when
        self._speech_end = 0  # where the last audible sample of the queue plays
        self._number, self._has_audio, self._has_text = 0, False, False

    @property
    def now(self) -> int:
        passed = round((time.monotonic() - self._frame_at) * self._rate) if self._frames else 0
        return self._frames * self._frame + min(passed, self._frame)

    @property
    def has_speech_left(self) -> bool:
        """Our position is known only to within a frame, so less than that does not count."""
        return self._speech_end - self.now > self._frame

    def tick(self, ends_after_gap: bool = True) -> None:
        """Call this once for each frame of the caller."""
        self._frames, self._frame_at = self._frames + 1, time.monotonic()
        if ends_after_gap and self._has_audio and self.now > self.end + _ENDING_GAP_S * self._rate:
            self.end_utterance()

    def begin_utterance(self) -> None:
        if not self.is_open:
            self._number += 1
            self.is_open, self._has_audio, self._has_text = True, False, False
            self._decoder = Decoder(self._rate)

    def queue(self, data: bytes, audio: AudioFormat) -> Audio:
        """Returns the event that plays this audio."""
        self.begin_utterance()
        samples, start = self._decoder.decode(data, audio), max(self.end, self.now)
        if len(audible := np.flatnonzero(np.abs(samples) > AUDIBLE)):
            self._speech_end = start + int(audible[-1])
        self.end, self._has_audio = start + len(samples), True
        return Audio(samples, str(self._number))

    def add_words(self, words: str) -> None:
        """They belong to the latest utterance, even if it has ended."""
        self._line.send(Text(" " * self._has_text + words, str(self._number)))
        self._has_text = True

    def end_utterance(self) -> None:
        if self.is_open:
            self.is_open = False
            self._line.send(EndOfUtterance(str(self._number)))

    def clear(self) -> None:
        self.is_open, self.end, self._speech_end = False, self.now, self.now
        self._line.send(Clear())

    def disconnect(self) -> None:
        """A real line drops the speech that has not played when its connection closes."""
        if self.has_speech_left:
            self.clear()
