"""Our own minimal protocol (docs/pcm.md): its messages, for both ends, and the `pcm` adapter."""

import asyncio
import json
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from websockets.exceptions import ConnectionClosed

from duplex_sim.agents.interface import (
    AgentEvent,
    AgentView,
    Audio,
    Clear,
    Conversation,
    EndOfUtterance,
    Failure,
    HangUp,
    Line,
    Pause,
    Played,
    Resume,
    StageTime,
    Text,
    Tool,
    ToolCall,
    ToolFinished,
    Transfer,
)
from duplex_sim.agents.remote.agent import Count, RemoteAgent
from duplex_sim.agents.remote.connect import (
    as_malformed,
    check_size,
    open_socket,
    quote,
    refuse_other_protocol,
)
from duplex_sim.agents.remote.encoding import pcm_bytes, pcm_samples
from duplex_sim.agents.remote.limits import RATES, check_audio, read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.spec import redact
from duplex_sim.timebase import RATE, TICK, to_ms

VERSION = 1  # later additions are optional at both ends, since older clients refuse any other number
TOKEN_VARIABLE = "DUPLEX_SIM_TOKEN"

Rate = Annotated[int, Field(ge=RATES[0], le=RATES[-1], multiple_of=RATES.step)]
Positive = Annotated[int, Field(ge=1)]


class PcmMessage(BaseModel):
    """Unknown fields are ignored, and unknown types are refused."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


# From the server.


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
    decision_interval_ms: Positive | None = None
    max_conversations: Positive | None = None
    agent: str | None = None
    note: str | None = None

    def encode(self, samples: Samples) -> bytes:
        if self.format == "pcm16":
            return pcm_bytes(samples)
        return samples.astype("<f4", copy=False).tobytes()

    def decode(self, data: bytes) -> Samples:
        return pcm_samples(data) if self.format == "pcm16" else np.frombuffer(data, "<f4").astype(np.float32)


class Envelope(PcmMessage):
    """What a message from the server has besides its event's own fields."""

    type: str
    after_ms: Annotated[float, Field(ge=0)] = 0
    utterance: str | None = None


# The event that each type of message stands for. Their fields have the same names.
EVENTS: dict[str, type[AgentEvent]] = {
    "text": Text,
    "end_of_utterance": EndOfUtterance,
    "clear": Clear,
    "pause": Pause,
    "resume": Resume,
    "hang_up": HangUp,
    "tool_call": ToolCall,
    "tool_finished": ToolFinished,
    "view": AgentView,
    "transfer": Transfer,
    "stage_time": StageTime,
}
VALIDATORS: dict[str, TypeAdapter[AgentEvent]] = {name: TypeAdapter(kind) for name, kind in EVENTS.items()}
ADDED_TYPES = list(EVENTS)[list(EVENTS).index("pause") :]  # the oldest clients lack these


class Done(PcmMessage):
    type: Literal["done"] = "done"
    details: dict[str, Any] | None = None


DONE = Done().model_dump_json(exclude_none=True)


# From the client.


class Start(PcmMessage):
    type: Literal["start"] = "start"
    prompt: str
    lockstep: bool
    tools: list[Tool] = []
    understands: list[str] = []  # which of ADDED_TYPES the server may send


class PlayedReport(PcmMessage):
    type: Literal["played"] = "played"
    utterance: str | None
    heard_ms: int
    cut: bool


class Finish(PcmMessage):
    type: Literal["finish"] = "finish"


class ToolResultMessage(PcmMessage):
    """Repeats the call, so that a server need not keep it."""

    type: Literal["tool_result"] = "tool_result"
    name: str
    arguments: dict[str, Any]
    id: str | None
    result: Any


class KeyMessage(PcmMessage):
    type: Literal["key"] = "key"
    key: str


_FromClient = PlayedReport | ToolResultMessage | KeyMessage | Finish
FROM_CLIENT: TypeAdapter[_FromClient] = TypeAdapter(Annotated[_FromClient, Field(discriminator="type")])

# What a hello says about its agent, under the names that `Agent` has for them.
TRAITS = (
    "input_rate",
    "output_rate",
    "continuous",
    "takes_prompt",
    "reports_tools",
    "reports_hang_up",
    "reports_transfer",
    "takes_keys",
    "decision_interval_ms",
)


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
        socket = await open_socket(self.url, self.headers(), self.tls)
        try:
            refuse_other_protocol(message := await socket.recv(), "pcm")
            self.hello = _read_hello(message)
        except ConnectionClosed as closed:
            check_size(closed)
            raise AgentError(
                f"The server hung up before its hello ({quote(closed)}). Check its log."
            ) from None
        finally:
            await socket.close()

    def headers(self) -> Mapping[str, str]:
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
        self._pcm, self._hello = agent, agent.hello
        self._unanswered_ms: deque[int] = deque()
        self._label = _UNLABELLED
        self._finishing = self._sent_hang_up = False
        self._details: dict[str, Any] = {}

    def headers(self) -> Mapping[str, str]:
        return self._pcm.headers()

    async def handshake(self) -> None:
        if _read_hello(await self.receive()) != self._hello:
            raise AgentError("The server's hello changed during the run, so it is another agent. Run again.")
        if self.line.lockstep and not self._hello.lockstep:
            raise Unreachable("The server runs only in real time. Leave out lockstep=true.")
        line = self.line
        start = Start(
            prompt=line.prompt, lockstep=line.lockstep, tools=list(line.tools), understands=ADDED_TYPES
        )
        await self.send(start.model_dump_json())
        self._unanswered_ms = deque([0])
        while self._unanswered_ms:  # a greeting may come first
            self.on_message(await self.receive())

    async def send_audio(self, frame: Samples) -> None:
        await self._request(self._hello.encode(frame), _FRAME_MS)

    async def played(self, played: Played) -> None:
        await self._tell(PlayedReport(**asdict(played)))

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        arguments = dict(call.arguments or {})
        await self._tell(ToolResultMessage(name=call.name, arguments=arguments, id=call.id, result=result))

    async def pressed(self, key: str) -> None:
        if not self._hello.takes_keys:
            raise Unreachable("The script presses a key, and the server's hello does not say takes_keys.")
        await self._tell(KeyMessage(key=key))

    async def _tell(self, message: PcmMessage) -> None:
        await self._request(message.model_dump_json())
        if self.line.lockstep:
            await self.wait_until(lambda: not self._unanswered_ms)

    async def finish(self) -> None:
        self._finishing = True
        await self._request(Finish().model_dump_json())
        await super().finish()

    async def goodbye(self) -> None:
        """A call that the agent ended has had no `finish`, and the details come with its answer."""
        if self._sent_hang_up and not self._finishing:
            await self.finish()

    async def _request(self, message: str | bytes, milliseconds: int = _NO_AUDIO_MS) -> None:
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
            self._details = Done.model_validate(fields).details or self._details
        if not self._unanswered_ms:
            raise AgentError(
                "The server sent `done` more often than we sent it a message. Send one for each."
            )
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
            self._sent_hang_up |= isinstance(event, HangUp | Transfer)
            self.line.send(event, envelope.after_ms)

    def reported_error(self, fields: dict[str, Any]) -> AgentError:
        return AgentError(f"The server reported an error: {quote(fields.get('text') or 'it gave no reason')}")

    async def on_close(self) -> None:
        self.hung_up |= self._sent_hang_up  # the message has already put a HangUp on the line
        self.hang_up()

    def is_hang_up(self, code: int, reason: str) -> bool:
        return self._sent_hang_up or super().is_hang_up(code, reason)

    def details(self) -> dict[str, Any]:
        return self._details | {"pcm": self._hello.model_dump(exclude={"type", "note"})}
