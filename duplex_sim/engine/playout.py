"""Playout accounting: where each chunk of the agent's audio is placed, and how much of it is heard.

The engine feeds it an agent's events as they come, and `replay` feeds it the same from a log.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from duplex_sim.audio.playout import Playout
from duplex_sim.audio.samples import Samples
from duplex_sim.recording.format import AudioArrived, Cleared, Paused, Resumed, Underrun, UtteranceEnded
from duplex_sim.recording.journal import EventLog


@dataclass(eq=False)
class Account:
    """One utterance's totals, in samples."""

    number: int
    sent: int = 0
    heard: int = 0  # counting what is queued, unless that is cleared
    end: int = 0  # of its last chunk
    ended: bool = False  # the agent has sent all of it
    cleared: bool = False
    held: bool = False  # a pause holds some of its audio


@dataclass
class _Chunk:
    account: Account
    entry: AudioArrived
    number: int  # in the log
    samples: Samples


class PlayoutLedger:
    def __init__(self, log: EventLog) -> None:
        self._log, self._buffer = log, Playout()
        self._queued: deque[_Chunk] = deque()  # only those that a clear could still shorten
        self._open: list[Account] = []
        self._held: list[tuple[Account, Samples]] = []  # what is still to be heard, during a pause
        self.paused = False
        self.held_length = 0

    @property
    def played(self) -> int:
        return self._buffer.played

    @property
    def end(self) -> int:
        """Where the queued audio runs out."""
        return self._buffer.end

    def open(self, number: int) -> Account:
        self._open.append(Account(number))
        return self._open[-1]

    def add(self, account: Account, samples: Samples, at: int) -> None:
        if self.paused:
            self._log.add(
                AudioArrived(at=at, utterance=account.number, start=at, length=len(samples), heard=0)
            )
            self._hold(account, samples)
        else:
            if account.sent and at > account.end == self.end:
                self._log.add(Underrun(at=account.end, end=at))
            self._place(account, samples, at, resumed=False)
        account.sent += len(samples)

    def add_tail(self, account: Account, samples: Samples, at: int) -> None:
        """Audio that is no arrival of its own. It joins the last chunk, if nothing has come between."""
        if not (self._queued and self._queued[-1].account is account and at <= account.end == self.end):
            return
        if not (chunk := self._queued[-1]).entry.resumed:  # a replay works those out from the arrivals alone
            self._buffer.add(samples, at)
            chunk.samples = np.concatenate([chunk.samples, samples])
            chunk.entry.length = chunk.entry.heard = len(chunk.samples)
            account.sent += len(samples)
            account.heard += len(samples)
            account.end = chunk.entry.span.end
            self._log.amend(chunk.number, chunk.entry)

    def pause(self, at: int) -> None:
        if not self.paused:
            self._log.add(Paused(at=at))
            self.paused = True
            for account, rest in self.stop(at):
                self._hold(account, rest)

    def resume(self, at: int) -> None:
        if self.paused:
            self._log.add(Resumed(at=at))
            for account, samples in self._release():
                self._place(account, samples, at, resumed=True)

    def end_utterance(self, account: Account, at: int) -> None:
        account.ended = True
        self._log.add(UtteranceEnded(at=at, utterance=account.number))

    def clear(self, at: int) -> list[Account]:
        """Drops what would be heard from there on, and returns the utterances that this ends."""
        cut = any(
            account.sent and (account.end > at or account.held or not account.ended) for account in self._open
        )
        self._log.add(Cleared(at=at, dropped=max(0, self.end - at) + self.held_length, cut=cut))
        self._release()
        self.stop(at)
        cleared, self._open = self._open, []
        for account in cleared:
            account.cleared = True
        return cleared

    def stop(self, at: int) -> list[tuple[Account, Samples]]:
        """Nothing that is queued will be heard past that position. Returns that audio, in order."""
        self._buffer.clear(at)
        rest = []
        while self._queued:
            chunk = self._queued.popleft()
            if (unheard := min(chunk.entry.heard, chunk.entry.span.end - at)) > 0:
                chunk.entry.heard -= unheard
                chunk.account.heard -= unheard
                self._log.amend(chunk.number, chunk.entry)
                rest.append((chunk.account, chunk.samples[chunk.entry.heard :]))
        return rest

    def play(self, length: int) -> tuple[Samples, list[Account]]:
        """What is heard next, and the utterances that have played to their end with it."""
        heard = self._buffer.play(length)
        while self._queued and self._queued[0].entry.span.end < self.played:
            self._queued.popleft()
        if over := [each for each in self._open if each.ended and each.end <= self.played and not each.held]:
            self._open = [account for account in self._open if account not in over]
        return heard, over

    def _place(self, account: Account, samples: Samples, at: int, resumed: bool) -> None:
        start, length = self._buffer.add(samples, at), len(samples)
        entry = AudioArrived(
            at=at, utterance=account.number, start=start, length=length, heard=length, resumed=resumed
        )
        self._queued.append(_Chunk(account, entry, self._log.add(entry), samples))
        account.heard += length
        account.end = start + length

    def _hold(self, account: Account, samples: Samples) -> None:
        self._held.append((account, samples))
        self.held_length += len(samples)
        account.held = True

    def _release(self) -> list[tuple[Account, Samples]]:
        held, self._held, self.held_length, self.paused = self._held, [], 0, False
        for account, _ in held:
            account.held = False
        return held
