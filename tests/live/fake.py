"""A sound card in virtual time, and a way to hold one session on it."""

import asyncio
import tempfile
from pathlib import Path

import numpy as np

from duplex_sim import score
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.clock.sound_card import SoundCardClock
from duplex_sim.live.microphone import Microphone
from duplex_sim.live.session import record_session
from duplex_sim.recording import store
from duplex_sim.recording.run import Plan, Run
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import RATE, from_s
from tests.virtual_time import in_virtual_time

_SCRATCH = tempfile.TemporaryDirectory()


class FakeCard:
    input, output, latency_s = "Fake microphone", "Fake speaker", (0.01, 0.03)

    def __init__(self, said, rate=RATE, ppm=0, overflow_s=None, unplugged_s=None, echo=None):
        """An overflow loses 60 ms. `echo(seconds)` gives the speaker's gain in the microphone, 80 ms late."""
        self.said, self.rate, self.played, self.closed = said, rate, [], False
        self.speaker_turns = lambda tick: 1  # how many blocks the speaker takes in that tick
        self._period_s, self._echo = 0.02 / (1 + ppm / 1e6), echo
        self.overflow, self._unplugged = (s and round(s * 50) for s in (overflow_s, unplugged_s))

    def start(self, capture, play):
        self._loop, self._capture, self._play = asyncio.get_running_loop(), capture, play
        self._due = self._loop.time()
        self._schedule()

    def _schedule(self):
        self._due += self._period_s + 0.06 * (len(self.played) == self.overflow)
        jitter_s = 0.003 * (len(self.played) * 0.618 % 1)
        self.next_tick = self._loop.call_at(self._due + jitter_s, self.tick)

    def tick(self):
        tick, size = len(self.played), self.rate // 50
        if self.closed or tick == self._unplugged:
            return
        block = np.zeros(size, dtype=np.float32)
        said = self.said[tick * size : (tick + 1) * size]
        block[: len(said)] = said
        if self._echo and tick >= 4:
            block += self._echo(tick / 50) * self.played[tick - 4]
        self._capture(block, tick == self.overflow)
        taken = [self._play(False) for _ in range(self.speaker_turns(tick))]
        self.played.append(np.concatenate([block[:0], *(block * 0 if due is None else due for due in taken)]))
        self._schedule()

    def close(self):
        self.closed = True


def hold(card, agent, seconds, on_tick=None, run=None, marks=0):
    """Records a session into the run, or into one that is thrown away, and returns its recording."""

    async def work(_):
        loop = asyncio.get_running_loop()
        clock = SoundCardClock(card, lambda: round(loop.time() * 1e9))
        microphone = Microphone(Case.unscripted("live", "Be brief."), clock, from_s(seconds))
        for _ in range(marks):
            microphone.mark()
        await record_session(joined, ResolvedAgent("puppet", "puppet", agent), microphone, on_tick)

    with Run.join(run or Path(tempfile.mkdtemp(dir=_SCRATCH.name)), Plan(scenario="live")) as joined:
        in_virtual_time(work)
    return store.load(joined.recorded()[-1])


def scored(recording):
    return score(recording.folder).cases[0]
