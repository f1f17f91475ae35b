"""Follows a channel as its audio comes in, and says when its speaker spoke."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import PAUSE, Span
from duplex_sim.speech.features import IN_STEP, VAD_STEP, Analyser, Features, analysed
from duplex_sim.speech.frames import LIKELY, Frames
from duplex_sim.speech.speech import find_speech, speech_of
from duplex_sim.speech.vad import DetectorName
from duplex_sim.timebase import from_s

LOOK_BACK = from_s(20)  # so that a question costs the same however long the conversation has lasted
MEMORY = from_s(160)  # features are kept for between this long and twice as long

_REACH = from_s(1)  # no utterance ends further than this after the VAD last heard it


T = TypeVar("T")


class _Recent(Generic[T]):
    """A cache that drops its oldest entry when it is full."""

    def __init__(self, size: int) -> None:
        self._size, self._entries = size, OrderedDict[Hashable, T]()

    def get(self, key: Hashable, find: Callable[[], T]) -> T:
        if (found := self._entries.get(key)) is None:
            found = self._entries[key] = find()
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return found


_KNOWN_SPEECH, _KNOWN_FEATURES = _Recent[list[Span]](2000), _Recent[Features](4)


class SpeechTracker:
    """One channel. Audio waits until it is asked about, since the VAD is far cheaper in batches.

    In lock-step it reuses the answers of any tracker that heard the very same audio, as in a control, a
    repeat or another level. On the wall clock, the backlog that this leaves could make a tick late.
    """

    def __init__(
        self, detector: DetectorName = "silero", lockstep: bool = False, forgets: bool = True
    ) -> None:
        self._forgets = forgets
        self._heard = hashlib.sha256(detector.encode()) if lockstep else None
        self._analyser = Analyser(detector)
        self._waiting: list[Samples] = []
        self.length = 0
        self._sound_until = 0  # all is digital silence after this
        self.kept_from = 0  # where `features` begin

    def feed(self, samples: Samples) -> None:
        self._waiting.append(samples)
        start, self.length = self.length, self.length + len(samples)
        if (raw := samples.tobytes()) != bytes(len(raw)):  # faster than asking numpy
            if self._heard:
                self._heard.update(start.to_bytes(8) + raw)
            self._sound_until = self.length

    def catch_up(self) -> None:
        """Analyse the waiting audio now, so that it neither piles up nor delays a later question."""
        if self._waiting:
            self._analyser.feed(np.concatenate(self._waiting))
            self._waiting = []
        while self._forgets and self.length - self.kept_from > 2 * MEMORY:
            self._analyser.forget(MEMORY)
            self.kept_from += MEMORY

    def features(self) -> Features:
        return self._known(_KNOWN_FEATURES, self._features)

    def speech(self, since: int = 0) -> list[Span]:
        """The utterances so far that end after `since`. The last one may still grow.

        One that began more than LOOK_BACK before `since` seems to begin there.
        """
        if self._sound_until <= since:
            return []
        return list(self._known(_KNOWN_SPEECH, lambda: self._speech(since), since))

    def _known(self, cache: _Recent[T], find: Callable[[], T], since: int = 0) -> T:
        if self._heard is None or self.length > MEMORY:  # so no more than that ever waits
            return find()
        return cache.get((self._heard.digest(), self.length, since), find)

    def _features(self) -> Features:
        self.catch_up()
        return self._analyser.features()

    def _speech(self, since: int) -> list[Span]:
        features = self._features()
        if features.speech[max(0, since - _REACH - self.kept_from) // VAD_STEP :].max(initial=0) < LIKELY:
            return []  # the usual answer while an agent plays only ambience, so it must cost little
        origin = max(self.kept_from, (since - LOOK_BACK) // IN_STEP * IN_STEP)
        frames = Frames(features.after(origin - self.kept_from))
        found = speech_of(frames, since=since - origin, may_be_ambience=True).spans
        return [span.shifted(origin) for span in found if span.end + origin > since]


def speech_in(samples: Samples) -> list[Span]:
    """The utterances in one whole clip."""
    padded = (samples, silence(PAUSE))  # it takes whole frames, and would miss the last few milliseconds
    return [Span(start, min(end, len(samples))) for start, end in find_speech(analysed(padded, "silero"))]
