"""Our own minimal protocol (docs/pcm.md): its messages, for both ends, and the `pcm` adapter."""

import asyncio
import json
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from websockets.exceptions import ConnectionClosed
from websockets.frames import Close, CloseCode

from duplex_sim.agents import interface
from duplex_sim.agents.interface import (
    Agent,
    AgentEvent,
    Audio,
    Conversation,
    Failure,
    Line,
    Played,
    Tool,
    ToolCall,
)
from duplex_sim.agents.remote.agent import Count, RemoteAgent
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import pcm_bytes, pcm_samples
from duplex_sim.agents.remote.failures import as_malformed, quote, refuse_other_protocol
from duplex_sim.agents.remote.limits import RATES, TOO_BIG, check_audio, read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.spec import redact
from duplex_sim.timebase import RATE, TICK, to_ms

VERSION = 1  # later additions are optional at both ends, since older clients refuse any other number
TOKEN_VARIABLE = "DUPLEX_SIM_TOKEN"

Rate = Annotated[int, Field(ge=RATES[0], le=RATES[-1], multiple_of=RATES.step)]


class PcmMessage(BaseModel):
    """Unknown fields are ignored, and unknown types are refused."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Hello(PcmMessage):
    type: Literal["hello"] = "hello"
    version: int
    input_rate: Rate = RATE
    output_rate: Rate = RATE
    format: Literal["pcm16", "float32"] = "pcm16"
    lockstep: bool = False
    continuous: bool = False
    takes_prompt: bool = True
    reports_tools: bool = False
    reports_hang_up: bool = True  # any server can, by closing the connection
    reports_transfer: bool = False
    takes_keys: bool = False
    decision_interval_ms: Count | None = None
    max_conversations: Count | None = None
    agent: str | None = None
    note: str | None = None

    def encode(self, samples: Samples) -> bytes:
        return pcm_bytes(samples) if self.format == "pcm16" else samples.astype("<f4", copy=False).tobytes()

    def decode(self, data: bytes) -> Samples:
        return pcm_samples(data) if self.format == "pcm16" else np.frombuffer(data, "<f4").astype(np.float32)


class Envelope(PcmMessage):
    """What a message from the server has besides its event's own fields."""

    type: str
    after_ms: Annotated[float, Field(ge=0)] = 0
    utterance: str | None = None
    details: dict[str, Any] | None = None  # of the last `done`


# The event that each type of message stands for. Their fields have the same names.
EVENTS: dict[str, type[AgentEvent]] = {
    "text": interface.Text,
    "end_of_utterance": interface.EndOfUtterance,
    "clear": interface.Clear,
    "pause": interface.Pause,
    "resume": interface.Resume,
    "hang_up": interface.HangUp,
    "tool_call": interface.ToolCall,
    "tool_finished": interface.ToolFinished,
    "view": interface.AgentView,
    "transfer": interface.Transfer,
    "stage_time": interface.StageTime,
}
VALIDATORS: dict[str, TypeAdapter[AgentEvent]] = {name: TypeAdapter(kind) for name, kind in EVENTS.items()}
ADDED_TYPES = list(EVENTS)[list(EVENTS).index("pause") :]  # the oldest clients lack these


DONE = '{"type":"done"}'


class Start(PcmMessage):
    type: Literal["start"] = "start"
    prompt: str
    lockstep: bool
    tools: list[Tool] = []
    understands: list[str] = []  # which of ADDED_TYPES the server may send


# What a hello says about its agent, under the names that `Agent` has for them.
TRAITS = {*Hello.model_fields} & {*Agent.__annotations__} - {"max_conversations", "note"}

_NO_AUDIO_MS = 1  # what a message without audio counts for, so that its answer is owed too
_FRAME_MS = to_ms(TICK)
_UNLABELLED = Envelope(type="audio")
_PLAIN_DONES = (DONE, json.dumps({"type": "done"}))  # one comes for each frame, so they are not parsed


@dataclass(kw_only=True)
class Pcm(RemoteAgent):
    """Any agent that speaks our minimal WebSocket protocol, such as one behind `duplex-sim serve`.

    lockstep: true to run in lock-step, which the server must support.
    Needs: a server as in docs/pcm.md, and its token in DUPLEX_SIM_TOKEN if it has one.
    """

    url: str = "ws://127.0.0.1:8765"
    # A run picks its clock and shares out its cases before it connects, so the hello cannot set these two.
    lockstep: bool = False
    max_conversations: Count | None = 1

    reports_tools = reports_hang_up = reports_transfer = takes_keys = True  # until the hello says otherwise

    def __post_init__(self) -> None:
        super().__post_init__()
        self.supports_lockstep = self.lockstep

    async def load(self) -> None:
        """The rates must be known before a conversation opens, so a first connection only reads them."""
        await self.with_retries(self._ask)
        hello = self.hello
        for trait in TRAITS:
            setattr(self, trait, getattr(hello, trait))
        self.note = hello.note and redact(hello.note)
        await super().load()
        if (most := hello.max_conversations) and most < (self.max_conversations or 1):
            raise Unreachable(
                f"The server takes {most} calls at once. Give max_conversations={most}, or less."
            )

    async def _ask(self) -> None:
        socket = await self.open_socket(self.url, self.http_headers())
        try:
            refuse_other_protocol(message := await socket.recv(), "pcm")
            self.hello = _read_hello(message)
        except ConnectionClosed as closed:
            too_big = closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG
            hung_up = f"The server hung up before its hello ({quote(closed)}). Check its log."
            raise AgentError(TOO_BIG if too_big else hung_up) from None
        finally:
            await socket.close()

    def http_headers(self) -> dict[str, str]:
        token = key_for(self.url, TOKEN_VARIABLE)
        return {"Authorization": f"Bearer {token}"} if token else {}

    def open(self, line: Line) -> Conversation:
        return PcmConversation(line, self)


def _read_hello(message: str | bytes) -> Hello:
    with as_malformed():
        fields = read_json(message)
        if fields["type"] == "hello" and fields["version"] != VERSION:
            raise Unreachable(
                f"The server speaks version {quote(repr(fields['version']))} of the pcm protocol, and we "
                f"speak {VERSION}. Update the older of the two."
            )
        return Hello.model_validate(fields)


class PcmConversation(SocketConversation):
    def __init__(self, line: Line, agent: Pcm) -> None:
        super().__init__(line, agent)
        self._hello = agent.hello
        self._unanswered_ms: deque[int] = deque()
        self._label = _UNLABELLED
        self._finishing = self._sent_hang_up = False
        self._details: dict[str, Any] = {}

    async def handshake(self) -> None:
        if _read_hello(await self.receive()) != self._hello:
            raise AgentError("The server's hello changed during the run, so it is another agent. Run again.")
        if self.line.lockstep and not self._hello.lockstep:
            raise Unreachable("The server runs only in real time. Leave out lockstep=true.")
        start = {"prompt": self.line.prompt, "lockstep": self.line.lockstep, "understands": ADDED_TYPES}
        await self.send({"type": "start", **start, "tools": list(map(vars, self.line.tools))})
        self._unanswered_ms = deque([0])
        while self._unanswered_ms:  # a greeting may come first
            self.on_message(await self.receive())

    async def send_audio(self, frame: Samples) -> None:
        await self._request(self._hello.encode(frame), _FRAME_MS)

    async def played(self, played: Played) -> None:
        await self._tell("played", **vars(played))

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        """The message repeats the call, so that a server need not keep it."""
        arguments = dict(call.arguments or {})
        await self._tell("tool_result", name=call.name, arguments=arguments, id=call.id, result=result)

    async def pressed(self, key: str) -> None:
        if not self._hello.takes_keys:
            raise Unreachable("The script presses a key, and the server's hello does not say takes_keys.")
        await self._tell("key", key=key)

    async def _tell(self, kind: str, **fields: Any) -> None:
        await self._request({"type": kind, **fields})
        if self.line.lockstep:
            await self.wait_until(lambda: not self._unanswered_ms)

    async def finish(self) -> None:
        self._finishing = True
        await self._request({"type": "finish"})
        await super().finish()

    async def goodbye(self) -> None:
        """A call that the agent ended has had no `finish`, and the details come with its answer."""
        if self._sent_hang_up and not self._finishing:
            await self.finish()

    async def _request(self, message: Message, milliseconds: int = _NO_AUDIO_MS) -> None:
        self._unanswered_ms.append(milliseconds)
        self.expect_answer(milliseconds)
        await self.send(message)

    async def receive(self) -> str | bytes:
        if self._finishing and not self._unanswered_ms:
            await asyncio.Future()  # all is said, so a server that hangs up now has not failed
        return await super().receive()

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, bytes):
            label, self._label = self._label, _UNLABELLED
            samples = self._hello.decode(message)
            check_audio(len(samples), self._hello.output_rate)
            return self.speak(Audio(samples, label.utterance), label.after_ms)
        if message not in _PLAIN_DONES:
            if (envelope := Envelope.model_validate(fields := read_json(message))).type != "done":
                return self._on_event(envelope, fields)
            self._details = envelope.details or self._details
        if not self._unanswered_ms:
            raise AgentError("The server sent `done` too often. Send one for each of our messages.")
        self.count_answer(self._unanswered_ms.popleft())

    def _on_event(self, envelope: Envelope, fields: dict[str, Any]) -> None:
        if envelope.type == "audio":  # it only labels the binary message that follows
            self._label = envelope
        elif envelope.type == "error":
            if not envelope.after_ms:
                raise self.reported_error(fields)
            self.line.send(Failure(self.reported_error(fields)), envelope.after_ms)
        else:
            event = VALIDATORS[envelope.type].validate_python(fields)
            self._sent_hang_up |= isinstance(event, interface.HangUp | interface.Transfer)
            self.line.send(event, envelope.after_ms)

    def reported_error(self, fields: dict[str, Any]) -> AgentError:
        return AgentError(f"The server reported an error: {quote(fields.get('text') or 'it gave no reason')}")

    async def on_close(self) -> None:
        self.ended |= self._sent_hang_up  # the message has already put a HangUp on the line
        self.hang_up()

    def is_hang_up(self, close: Close) -> bool:
        return self._sent_hang_up or super().is_hang_up(close)

    def details(self) -> dict[str, Any]:
        return self._details | {"pcm": self._hello.model_dump(exclude={"type", "note"})}
