"""A hosted model has no telephone, so its adapter stands in for the app around it."""

import time
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from duplex_sim.agents.interface import AgentView, Line, StageTime, Tool, ToolCall
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.conversation import Message, MessageConversation
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, Unreachable

END_CALL = Tool(
    "end_call",
    "Hangs up the telephone. Use it when the conversation is over and you have said goodbye.",
    {"type": "object", "properties": {}},
)

_KEYS_END_AFTER = 50  # frames, which is one second


@dataclass(kw_only=True)
class HostedAgent(RemoteAgent):
    """
    end_call: true to give the model a tool of that name, with which it can hang up.
    """

    end_call: bool = False

    host: ClassVar[str]  # the vendor's own
    reports_tools = takes_keys = True

    def __post_init__(self) -> None:
        super().__post_init__()
        # A vendor's model never closes a call itself. A compatible server may.
        self.reports_hang_up = self.end_call or not self.is_at_vendor

    @property
    def is_at_vendor(self) -> bool:
        return urlsplit(self.url).hostname == self.host

    def key(self, *variables: str) -> str | None:
        """The API key for our address. It is required only at the vendor's own host."""
        key = key_for(self.url, *variables, vendor_host=self.host)
        if key is None and urlsplit(self.url).hostname == self.host:
            raise Unreachable(f"{self.host} needs a key, over wss. Set {variables[0]}, or give another url.")
        return key


class HostedConversation(MessageConversation):
    """Runs the model's tools, gives it the caller's key presses as text, and times it."""

    def __init__(self, line: Line, agent: HostedAgent) -> None:
        super().__init__(line, agent)
        self.tools = [*line.tools, *[END_CALL] * agent.end_call]
        self.is_ending = False  # the model has called `end_call`, and its goodbye may still be to come
        self.cancelled: set[str] = set()  # the ids of tool calls whose results the server no longer wants
        self._keys, self._frames_since_key = "", 0
        self._model_began_at: float | None = None

    @abstractmethod
    def text_message(self, text: str) -> Message: ...

    @abstractmethod
    def result_message(self, call: ToolCall, result: Any) -> Message: ...

    def give(self, message: Message) -> None:
        """Sends a message to which the model should respond."""
        self.post(message)

    def on_call(self, call: ToolCall) -> None:
        if call.name == END_CALL.name and END_CALL in self.tools:
            self.is_ending = True
            self.give(self.result_message(call, "The line closes when you have finished speaking."))
        else:
            self.line.send(call)

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        if call.id not in self.cancelled:
            self.model_began()
            self.give(self.result_message(call, result))

    async def pressed(self, key: str) -> None:
        """Gathers keys until `#` or a pause, or the model would answer each digit."""
        self._keys, self._frames_since_key = self._keys + key, 0
        if key == "#":
            self._send_keys()

    async def hear(self, frame: Samples) -> None:
        await super().hear(frame)
        self._frames_since_key += 1
        if self._keys and self._frames_since_key >= _KEYS_END_AFTER:
            self._send_keys()

    def _send_keys(self) -> None:
        self.give(self.text_message(f"[The caller pressed these keys on the telephone: {self._keys}]"))
        self._keys = ""

    # Stages are timed by when their events arrive, so the figures include the network.

    def turn_ended(self, transcript: str | None = None) -> None:
        """If only the transcript announces the turn's end, recognition counts as part of endpointing."""
        self.line.send(AgentView("turn_ended"))
        self.line.send(StageTime("endpointing"))
        if transcript is not None:
            self.line.send(AgentView("transcript", transcript))
        self.model_began()

    def model_began(self) -> None:
        self._model_began_at = time.monotonic()

    def model_answered(self) -> None:
        """A speech model has begun its reply, or has called a tool."""
        if self._model_began_at is not None:
            self.line.send(StageTime("model", (time.monotonic() - self._model_began_at) * 1000))
            self._model_began_at = None


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def dig(value: Any, *path: str) -> Any:
    """What lies at that path, or None, since servers leave out much."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def json_or_text(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError:
        return text


def filtered(reason: str) -> AgentError:
    """The silence that a filter leaves would otherwise be scored as a yield, or as a missed turn."""
    return AgentError(
        f"The service's safety filter stopped a reply ({reason}), so its silence says nothing about "
        "turn-taking. Reword the prompt or the caller's lines."
    )
