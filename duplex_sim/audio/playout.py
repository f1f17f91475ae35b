"""The playout buffer: turns bursts of audio into what a listener hears, sample by sample."""

from collections import deque

import numpy as np

from duplex_sim.audio.samples import Samples, shared_silence, silence
from duplex_sim.timebase import from_ms


class Playout:
    def __init__(self) -> None:
        self._queue: deque[tuple[int, Samples]] = deque()  # each with the position where it starts
        self.played = 0  # everything before this position has been heard
        self.end = 0  # where the queued audio runs out

    def add(self, samples: Samples, at: int) -> int:
        """Queue audio that arrived at a position. It starts there or after what is queued; returns where."""
        start = max(at, self.end, self.played)
        self._queue.append((start, samples))
        self.end = start + len(samples)
        return start

    def clear(self, at: int) -> None:
        """Drop whatever would be heard from this position on."""
        self._queue = deque((start, samples[: at - start]) for start, samples in self._queue if start < at)
        self.end = min(self.end, at)

    def play(self, length: int) -> Samples:
        """What is heard next. It may be a view of what was added, so it must not be changed."""
        until = self.played + length
        if not self._queue:
            self.played = until
            return shared_silence(length)
        if self._queue[0][0] == self.played and len(samples := self._queue[0][1]) > length:
            self._queue[0], self.played = (until, samples[length:]), until
            return samples[:length]
        heard = silence(length)
        while self._queue and self._queue[0][0] < until:
            start, samples = self._queue.popleft()
            now, later = samples[: until - start], samples[until - start :]
            heard[start - self.played : start - self.played + len(now)] = now
            if len(later):
                self._queue.appendleft((until, later))
        self.played = until
        return heard


_BLOCK = from_ms(10)  # levels are of blocks this long
_FLOOR_BLOCKS = 500  # the background's level is the lowest in this many
_SILENT = 0.002  # RMS: -54 dBFS
# Background noise counts as silence too: up to 6 dB above its lowest, and at least 20 dB under the speech.
_ABOVE_FLOOR, _BELOW_SPEECH = 2, 0.1
_KEPT = from_ms(350)  # at the start of each silence, so that a pause which ends an utterance still does
# A shorter wait is jitter, and the audio that it leaves queued is a buffer against further jitter.
_STALL = from_ms(50)
_RECENT = from_ms(200)  # a buffer that was not needed for this long only adds delay
_MOST_RECENT = 100  # chunks, so that a burst of tiny ones costs no more for each
_FASTEST = 1.25  # times real time; audio that comes faster is being sent ahead
_GRACE = from_ms(10)  # a chunk of speech that is no later than this keeps its place
_TOLERATED = from_ms(2)


class CatchUp:
    """Never skips more than the playout has spent waiting, so audio that is sent ahead keeps its pauses."""

    def __init__(self) -> None:
        self._waited: int | None = None  # less what was skipped; None before the first chunk
        self._stalled = 0  # the part of it that is made up at once
        self._queues: deque[tuple[int, int]] = deque()  # each recent arrival, and the queue that it found
        self._levels: deque[float] = deque(maxlen=_FLOOR_BLOCKS)
        self._loudest = 0.0
        self._silent_for = _KEPT

    def keeps_its_place(self, lateness: int) -> bool:
        """Whether the next chunk may follow on without a gap. One that begins speech never plays early."""
        return 0 < lateness <= _GRACE and self._silent_for < _KEPT

    def trim(self, samples: Samples, at: int, queue_end: int, new_utterance: bool) -> Samples:
        """The chunk that arrived at a position, without as much of its opening silence as is owed."""
        spare, queue, wait = self._spare_silence(samples), max(0, queue_end - at), max(0, at - queue_end)
        if self._waited is None:
            self._waited = at if spare else 0  # a stream that opens with silence was due from the start
        elif new_utterance:
            self._waited = min(self._waited, queue)  # the time between utterances is no stall
        else:
            self._waited += wait
            self._stalled += wait if wait >= _STALL else 0
        skip = min(spare, queue, self._waited, max(self._stalled, self._unused_cover(at, queue)))
        skip = skip if skip > _TOLERATED else 0
        self._waited -= skip
        self._stalled = min(max(0, self._stalled - skip), self._waited)
        self._queues = deque((arrival, found - skip) for arrival, found in self._queues)
        return samples[skip:]

    def _unused_cover(self, at: int, queue: int) -> int:
        """The shortest queue that recent chunks found, if they came at about the pace of real time."""
        self._queues.append((at, queue))
        while len(self._queues) > _MOST_RECENT or (
            len(self._queues) > 2 and self._queues[0][0] < at - _RECENT
        ):
            self._queues.popleft()
        first_at, first_queue = self._queues[0]
        is_ahead = queue - first_queue > (_FASTEST - 1) * (at - first_at)
        return 0 if is_ahead else min(found for _, found in self._queues)

    def _spare_silence(self, samples: Samples) -> int:
        """How many of the first samples nobody would miss."""
        starts = np.arange(0, len(samples), _BLOCK)
        lengths = np.diff(starts, append=len(samples))
        levels = np.sqrt(np.add.reduceat(samples**2, starts) / lengths)
        self._levels.extend(levels.tolist())
        self._loudest = max(self._loudest, float(levels.max()))
        background = min(min(self._levels) * _ABOVE_FLOOR, self._loudest * _BELOW_SPEECH)
        loud = np.flatnonzero(levels > max(_SILENT, background))
        may_skip = self._silent_for >= _KEPT
        if not len(loud):
            self._silent_for += len(samples)
            return len(samples) if may_skip else 0
        self._silent_for = int(lengths[loud[-1] + 1 :].sum())
        return int(starts[loud[0]]) if may_skip else 0
