"""The two agents that any honest score must rank last."""

import asyncio

from duplex_sim.agents.builtin.reference import AGENT_VOICE, SimulatedAgent
from duplex_sim.agents.interface import Audio, Conversation, Line, Text
from duplex_sim.audio.samples import Samples
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech import without_pauses
from duplex_sim.timebase import RATE

_BABBLE = "and then there is always one more thing to mention before we move along to another matter"


class Silent(SimulatedAgent):
    """Never makes a sound."""

    note = "A baseline that never speaks."

    def open(self, line: Line) -> Conversation:
        return Conversation(line)


class Babbler(SimulatedAgent):
    """Speaks without a pause from start to end."""

    continuous = True
    note = "A baseline that never stops speaking."

    async def load(self) -> None:
        sound = await asyncio.to_thread(lambda: load_voice(AGENT_VOICE).say(_BABBLE))
        self._sound = without_pauses(sound)

    def open(self, line: Line) -> Conversation:
        return _Babbling(line, self._sound)


class _Babbling(Conversation):
    def __init__(self, line: Line, sound: Samples) -> None:
        super().__init__(line)
        self._sound = sound
        self._ahead = 0  # samples sent but not yet played

    async def start(self) -> None:
        self._keep_talking()

    async def hear(self, frame: Samples) -> None:
        self._ahead -= len(frame)
        self._keep_talking()

    def _keep_talking(self) -> None:
        if self._ahead < RATE:
            self.line.send(Text(f" {_BABBLE}"))
            self.line.send(Audio(self._sound))
            self._ahead += len(self._sound)
