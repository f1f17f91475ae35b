"""A hosted model has no telephone, so its adapter stands in for the app around it."""

import time
from abc import abstractmethod
from typing import Any

from duplex_sim.agents.interface import Line, StageTime, Tool
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError
from duplex_sim.timebase import TICK, from_ms

END_CALL = Tool(
    "end_call",
    "Hangs up the telephone. Use it when the conversation is over and you have said goodbye.",
    {"type": "object", "properties": {}},
)
END_CALL_RESULT = "The line closes when you have finished speaking."

_KEYS_END_AFTER = from_ms(1000)


class Keypad:
    """Gathers keys until `#` or a pause, or the model would answer each digit."""

    def __init__(self) -> None:
        self._keys, self._waited = "", 0

    def press(self, key: str) -> str | None:
        self._keys, self._waited = self._keys + key, 0
        return self._message() if key == "#" else None

    def tick(self) -> str | None:
        self._waited += TICK
        return self._message() if self._keys and self._waited >= _KEYS_END_AFTER else None

    def _message(self) -> str:
        keys, self._keys = self._keys, ""
        return f"[The caller pressed these keys on the telephone: {keys}]"


class HostedConversation(SocketConversation):
    """Gives the model the caller's key presses as a text message."""

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line, agent)
        self._keypad = Keypad()

    @abstractmethod
    async def send_text(self, text: str) -> None: ...

    async def hear(self, frame: Samples) -> None:
        await super().hear(frame)
        if text := self._keypad.tick():
            await self.send_text(text)

    async def pressed(self, key: str) -> None:
        if text := self._keypad.press(key):
            await self.send_text(text)


class ModelTimer:
    """Times a speech model by when its events arrive, so the figures include the network."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._started_at: float | None = None

    def turn_ended(self) -> None:
        self._line.send(StageTime("endpointing"))
        self.start()

    def start(self) -> None:
        """The model has all that it needs to go on, such as a tool's result."""
        self._started_at = time.monotonic()

    def stop(self) -> None:
        """The model has begun its reply, or has called a tool."""
        if self._started_at is not None:
            self._line.send(StageTime("model", (time.monotonic() - self._started_at) * 1000))
            self._started_at = None


def json_or_text(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError:
        return text


def filtered(reason: str) -> AgentError:
    """The silence that a filter leaves would otherwise be scored as a yield, or as a missed turn."""
    return AgentError(
        f"The service's safety filter stopped a reply ({reason}), so its silence says nothing about "
        "turn-taking. Reword the prompt or the user's lines."
    )
