"""An agent of your own:  duplex-sim run barge_in --agent examples/parrot.py:Parrot"""

import numpy as np

from duplex_sim import Agent, Audio, Clear, Conversation, EndOfUtterance


class Parrot(Agent):
    """Says back whatever it heard, and stops when it is talked over."""

    supports_lockstep = True  # everything that a frame causes is sent before hear() returns

    def __init__(self, patience_ms: int = 600):  # an option: ...:Parrot:patience_ms=900
        self.patience_ms = patience_ms

    def open(self, line):  # line.prompt holds the system prompt
        return ParrotConversation(line, self.patience_ms)


class ParrotConversation(Conversation):
    def __init__(self, line, patience_ms):
        super().__init__(line)
        self.patience_ms, self.quiet_ms, self.heard = patience_ms, 0, []

    async def hear(self, frame):  # 20 ms of the user: float32 at 24 kHz
        loud = np.abs(frame).max() > 0.02
        self.quiet_ms = 0 if loud else self.quiet_ms + 20
        if loud and not self.heard:
            self.line.send(Clear())  # drops what is still waiting to be played
        if loud or self.heard:
            self.heard.append(frame)
        if self.heard and self.quiet_ms >= self.patience_ms:
            self.line.send(Audio(np.concatenate(self.heard)))
            self.line.send(EndOfUtterance())
            self.heard = []
