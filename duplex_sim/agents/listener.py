"""The ears of the built-in agents: when the user started and stopped, from the audio alone."""

from duplex_sim.audio.samples import Samples
from duplex_sim.floor.spans import Span
from duplex_sim.floor.tracker import SpeechTracker
from duplex_sim.timebase import TICK, from_ms

LOOK_EVERY = 4 * TICK
_SETTLE = from_ms(600)  # how far back a later look may still move a boundary,
_BOUNDARY_PLAY = from_ms(50)  # and by how much


class Listener:
    def __init__(self) -> None:
        self._tracker = SpeechTracker()
        self._latest = Span(0, 0)
        self.dealt_with = 0  # speech before this position is no longer news

    @property
    def now(self) -> int:
        return self._tracker.length

    def hear(self, frame: Samples) -> Span | None:
        """The user's latest new speech, which may still grow. Looking is too costly to do on every frame."""
        self._tracker.feed(frame)
        if self.now % LOOK_EVERY:
            return None
        if recent := self._tracker.speech(since=max(0, self.now - _SETTLE)):
            self._latest = recent[-1]
        if self._latest.end <= self.dealt_with + _BOUNDARY_PLAY:
            return None
        return Span(max(self._latest.start, self.dealt_with), self._latest.end)
