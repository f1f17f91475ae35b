"""The ears of the built-in agents: when the user started and stopped, from the audio alone."""

from duplex_sim.audio.samples import Samples
from duplex_sim.floor.spans import Span
from duplex_sim.speech import LOOK_BACK, SpeechTracker
from duplex_sim.timebase import TICK, from_ms

LOOK_EVERY = 4 * TICK
_SETTLE = from_ms(600)  # how far back a later look may still move a boundary,
_BOUNDARY_PLAY = from_ms(50)  # and by how much


class Listener:
    def __init__(self, lockstep: bool = False) -> None:
        self._tracker = SpeechTracker(lockstep=lockstep, speaker="user")
        self._latest = Span(0, 0)
        self._looked = self._rest_until = 0
        self.dealt_with = 0  # speech before this position is no longer news

    @property
    def now(self) -> int:
        return self._tracker.length

    def rest_before(self, moment: int) -> None:
        """Saves the looks until just before a moment that was worked out from the latest speech."""
        self._rest_until = moment - LOOK_EVERY - _BOUNDARY_PLAY

    def hear(self, frame: Samples) -> Span | None:
        """The user's latest new speech, which may still grow. Looking is too costly to do on every frame."""
        self._tracker.feed(frame)
        if self.now % LOOK_EVERY or self.now < self._rest_until:
            return None
        news_from = self.dealt_with + _BOUNDARY_PLAY
        since, self._looked = max(news_from, self._looked + LOOK_EVERY - _SETTLE), self.now
        if recent := self._tracker.speech(since):
            start, end = recent[-1]
            is_long = start < since - LOOK_BACK // 2 and start < self._latest.end  # its start is out of view
            self._latest = Span(self._latest.start if is_long else start, end)
        if self._latest.end <= news_from:
            return None
        return Span(max(self._latest.start, self.dealt_with), self._latest.end)
