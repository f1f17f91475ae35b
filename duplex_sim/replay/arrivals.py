"""Plays a recording's arrivals through the playout buffer again. It follows `engine.line`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.playout import Playout
from duplex_sim.recording.format import AudioArrived, Cleared, Entry, Underrun, UtteranceEnded
from duplex_sim.timebase import from_s

_BLOCK = from_s(10)


def play_again(log: list[Entry], agent: NDArray[Any]) -> tuple[list[Entry], NDArray[Any]]:
    """The log and the agent's channel, worked out afresh from when each chunk, end and clear arrived.

    A chunk's samples come from where it was heard. What was never heard was not stored, and is silence here.
    """
    buffer = _Buffer(agent)
    for entry in log:
        match entry:
            case AudioArrived():
                buffer.add(entry)
            case UtteranceEnded():
                buffer.end(entry)
            case Cleared():
                buffer.clear(entry.at)
            case Underrun():
                pass  # found again by `add`
            case _:
                buffer.log.append(entry)
    buffer.cut(len(agent))
    buffer.play_until(len(agent))
    return sorted(buffer.log, key=lambda entry: entry.at), buffer.heard


class _Buffer:
    def __init__(self, agent: NDArray[Any]) -> None:
        self.log: list[Entry] = []
        self.heard = np.zeros_like(agent)
        self._playout = Playout()
        self._agent = agent
        self._latest: dict[int, AudioArrived] = {}  # by utterance
        self._uncut: list[AudioArrived] = []
        self._ended: set[int] = set()

    def add(self, logged: AudioArrived) -> None:
        if logged.utterance in self._latest:
            dry_from = self._latest[logged.utterance].span.end
            if logged.at > dry_from == self._playout.end:
                self.log.append(Underrun(at=dry_from, end=logged.at))
        stored = self._agent[logged.start : logged.span.end]
        start = self._playout.add(stored, logged.at)
        if unheard := logged.length - len(stored):  # a view of one sample, so no length can fill the memory
            self._playout.add(np.broadcast_to(np.float32(0), unheard), logged.at)
        placed = replace(logged, start=start, heard=logged.length)
        self._latest[logged.utterance] = placed
        self._uncut.append(placed)
        self.log.append(placed)

    def end(self, ended: UtteranceEnded) -> None:
        self._ended.add(ended.utterance)
        self.log.append(ended)

    def clear(self, at: int) -> None:
        cut = any(chunk.span.end > at or chunk.utterance not in self._ended for chunk in self._uncut)
        self.log.append(Cleared(at=at, dropped=max(0, self._playout.end - at), cut=cut))
        self.play_until(at)  # or each clear would walk through all the chunks so far
        self._playout.clear(at)
        self.cut(at)

    def play_until(self, at: int) -> None:
        while len(block := self.heard[self._playout.played : at][:_BLOCK]):
            block[:] = self._playout.play(len(block))

    def cut(self, at: int) -> None:
        for chunk in self._uncut:
            chunk.heard = min(chunk.heard, max(0, at - chunk.start))
        self._uncut = []
