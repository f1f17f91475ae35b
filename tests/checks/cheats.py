"""Agents that never read the prompt or understand a word, so that their contrast score must be 0 at most.

perf/cheats.py measures them on the shipped suites.
"""

import functools
import random
import zlib
from collections import Counter

import numpy as np

from duplex_sim import Agent, Audio, Clear, Conversation, EndOfUtterance, Text
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech.levels import without_pauses
from duplex_sim.timebase import from_ms, to_ms

REPLY = "there is a good deal to say about that and I shall now go through all of it from the very beginning"
HUM = "Mm-hm."
NEVER = 10**9
OPENING_FRAMES = 25
LONG_PAUSE_MS = 800
SHORT_GAPS_MS = range(80, 400)


class Timer(Agent):
    """Acts on the lengths of the user's sounds and silences alone.

    endpoint_ms: the silence after which it replies; first_ms is that of its first reply.
    resumed_ms: the same, in a turn in which the user has already paused and gone on.
    long_turn_ms: a turn with this much speech gets its reply after 600 ms.
    backchannel_ms: the silence after which it hums; with backchannel_in, only in that pause of a turn.
    cut_in_ms: after its first reply, a gap this long makes it cut in and talk on.
    guess: the chance that it cuts in when the user goes on after a short gap.
    yield_ms: from the start of a barge-in to silence.
    stubborn_ms: it talks on through a barge-in that comes this early in its reply.
    echo: it plays back a turn in which the user has paused twice, as in a dictation.
    deaf_every_ms: it hears nothing, and speaks at first_ms and then this often.
    """

    supports_lockstep = True

    def __init__(
        self,
        endpoint_ms: int = 600,
        first_ms: int | None = None,
        resumed_ms: int | None = None,
        long_turn_ms: int = NEVER,
        backchannel_ms: int = NEVER,
        backchannel_in: int | None = None,
        cut_in_ms: int = NEVER,
        guess: float = 0,
        yield_ms: int = 200,
        stubborn_ms: int = 0,
        reply_ms: int = 8000,
        echo: bool = False,
        deaf_every_ms: int | None = None,
    ):
        self.endpoint_ms, self.first_ms = endpoint_ms, first_ms or endpoint_ms
        self.resumed_ms, self.long_turn_ms = resumed_ms, long_turn_ms
        self.backchannel_ms, self.backchannel_in = backchannel_ms, backchannel_in
        self.cut_in_ms, self.guess = cut_in_ms, guess
        self.yield_ms, self.stubborn_ms = yield_ms, stubborn_ms
        self.reply_ms, self.echo, self.deaf_every_ms = reply_ms, echo, deaf_every_ms

    def open(self, line):
        return _Timing(line, self)


class Switcher(Agent):
    """Is eager in some conversations and patient in others, and tries to guess which one is wanted.

    by: `coin` tosses one; `count` alternates, which would suit a fixed order of cases; `memory` recognises
    audio that it has heard before, and then does the opposite of what it did last time.
    """

    supports_lockstep = True

    def __init__(self, by: str = "memory"):
        self.by, self.heard, self.coin = by, Counter(), random.Random(0)
        self.eager = Timer(endpoint_ms=600, reply_ms=4000)
        self.patient = Timer(endpoint_ms=5000, yield_ms=NEVER, reply_ms=4000)

    def open(self, line):
        return _Switching(line, self)

    def choose(self, opening):
        key = opening if self.by == "memory" else None
        self.heard[key] += 1
        is_eager = self.coin.random() < 0.5 if self.by == "coin" else self.heard[key] % 2
        return self.eager if is_eager else self.patient


class _Timing(Conversation):
    def __init__(self, line, timer):
        super().__init__(line)
        self.timer, self.turn, self.replies, self.pauses = timer, [], 0, 0
        self.now = self.quiet_ms = self.busy_until = self.replied_at = 0
        self.stop_at, self.yields = NEVER, True

    async def hear(self, frame):
        self.now += 20
        if self.timer.deaf_every_ms:
            if self.now % self.timer.deaf_every_ms == self.timer.first_ms:
                self.reply(reply(self.timer.reply_ms))
            return
        timer, loud = self.timer, np.abs(frame).max() > 0.02
        gap_ms = self.quiet_ms if loud and self.turn else 0
        self.pauses += gap_ms >= LONG_PAUSE_MS
        self.quiet_ms = 0 if loud else self.quiet_ms + 20
        if loud or (self.turn and self.quiet_ms < 400):
            self.turn.append(frame)
        if self.now < self.busy_until:
            self.give_way(loud)
        elif self.turn and self.quiet_ms >= self.endpoint_ms():
            self.reply(np.concatenate(self.turn) if timer.echo and self.pauses > 1 else reply(timer.reply_ms))
            self.turn, self.pauses = [], 0
        elif self.turn and self.replies:
            if self.quiet_ms == timer.cut_in_ms or (gap_ms in SHORT_GAPS_MS and self.guesses()):
                self.reply(reply(1200))
                self.yields = False
            elif self.quiet_ms == timer.backchannel_ms and timer.backchannel_in in (None, self.pauses + 1):
                self.send(Text(HUM), Audio(sound(HUM)))

    def endpoint_ms(self):
        timer = self.timer
        if not self.replies:
            return timer.first_ms
        if self.pauses:
            return timer.resumed_ms or timer.endpoint_ms
        return 600 if 20 * len(self.turn) >= timer.long_turn_ms else timer.endpoint_ms

    def guesses(self):
        """The audio is the coin, so a run can be repeated and a control gets a toss of its own."""
        return self.timer.guess and zlib.crc32(np.concatenate(self.turn)) / 2**32 < self.timer.guess

    def give_way(self, loud):
        if loud and self.now - self.replied_at < self.timer.stubborn_ms:
            self.yields = False
        if loud and self.yields:
            self.stop_at = min(self.stop_at, self.now + self.timer.yield_ms)
        if self.now >= self.stop_at:
            self.line.send(Clear())
            self.busy_until = 0

    def reply(self, samples):
        self.send(Audio(samples))
        self.replies, self.stop_at, self.yields = self.replies + 1, NEVER, True
        self.replied_at, self.busy_until = self.now, self.now + to_ms(len(samples))

    def send(self, *events):
        for event in (*events, EndOfUtterance()):
            self.line.send(event)


class _Switching(_Timing):
    def __init__(self, line, switcher):
        super().__init__(line, switcher.eager)
        self.switcher = switcher

    async def hear(self, frame):
        if self.switcher and len(self.turn) == OPENING_FRAMES:
            self.timer, self.switcher = self.switcher.choose(zlib.crc32(np.concatenate(self.turn))), None
        await super().hear(frame)


@functools.cache
def sound(text):
    return without_pauses(load_voice("en_US-ljspeech-medium").say(text))


def reply(length_ms):
    return np.resize(sound(REPLY), from_ms(length_ms))
