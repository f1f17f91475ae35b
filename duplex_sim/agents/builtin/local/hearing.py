"""Cuts the user's audio into the pieces that are worth recognising."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from duplex_sim.agents.builtin.listener import Listener
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import PAUSE, Span
from duplex_sim.speech import loud_spans
from duplex_sim.timebase import from_ms, from_s

_MARGIN = from_ms(100)  # of audio around speech, for the recogniser
_KEPT_IN_SILENCE = from_s(3)  # the VAD may find an onset this late
_GAP = from_ms(70)  # between phrases; the closure inside a word is mostly shorter
_SHORTEST_PHRASE = from_s(1)
_LONGEST_PHRASE = from_s(3)  # noise hides the gaps, and some people leave none
_CONTEXT = from_s(8)  # of an utterance's earlier phrases, recognised again with its newest


@dataclass(frozen=True)
class Utterance:
    span: Span
    audio: Samples


@dataclass(frozen=True)
class Phrase:
    audio: Samples
    ends_in_a_gap: bool


class Hearing:
    """Pieces are measured from an utterance's first sound, so the same speech gives the same pieces."""

    def __init__(self, ends_after: int = PAUSE) -> None:
        self._ends_after = ends_after  # the silence that ends an utterance
        self._listener = Listener()
        self._frames: deque[Samples] = deque()
        self._first_kept = 0
        self._cuts = [0]  # where the current utterance's phrases end, from its first sound
        self.current: Span | None = None  # the utterance that may still go on
        self.ended: deque[Utterance] = deque()
        self.last_sound = 0

    @property
    def now(self) -> int:
        return self._listener.now

    def hear(self, frame: Samples) -> None:
        self._frames.append(frame)
        if heard := self._listener.hear(frame):
            start = min(heard.start, self.current.start) if self.current else heard.start
            self.current, self.last_sound = Span(start, heard.end), heard.end
        # Only a look of the listener's can end an utterance, since between looks there may be new speech.
        if heard and self.current and self.now - heard.end >= self._ends_after:
            self.ended.append(Utterance(self.current, np.trim_zeros(self._audio(heard.end + _MARGIN))))
            self._listener.dealt_with, self.current, self._cuts = heard.end, None, [0]
        while not self.current and self.now - self._first_kept > _KEPT_IN_SILENCE:
            self._first_kept += len(self._frames.popleft())

    def opening(self, length: int) -> Samples:
        """The start of the current utterance."""
        return self._audio(self.now)[:length]

    def new_phrase(self) -> Phrase | None:
        """The current utterance up to the end of a phrase that was not given before."""
        audio, last = self._audio(self.now), self._cuts[-1]
        loud = [span.shifted(last) for span in loud_spans(audio[last:])]
        resumes = [*(span.start for span in loud[1:]), len(audio)]
        gaps = [span.end + _GAP for span, at in zip(loud, resumes, strict=False) if at - span.end >= _GAP]
        gap = next((end for end in gaps if end - last >= _SHORTEST_PHRASE), None)
        if gap is None and len(audio) - last < _LONGEST_PHRASE:
            return None
        end = gap or last + _LONGEST_PHRASE
        start = next((cut for cut in self._cuts if end - cut <= _CONTEXT), last)
        self._cuts.append(end)
        return Phrase(np.trim_zeros(audio[start:end]), ends_in_a_gap=gap is not None)

    def _audio(self, until: int) -> Samples:
        if self.current is None:
            return silence(0)
        start = max(0, self.current.start - _MARGIN - self._first_kept)
        return np.trim_zeros(np.concatenate(self._frames)[start : until - self._first_kept], "f")
