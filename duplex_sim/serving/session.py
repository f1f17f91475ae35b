"""One client's conversation with the served agent."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from duplex_sim.agents.interface import (
    Agent,
    AgentEvent,
    AgentView,
    Audio,
    Clear,
    Conversation,
    EndOfUtterance,
    Failure,
    HangUp,
    Pause,
    Played,
    Resume,
    Text,
    Tool,
    ToolCall,
    ToolFinished,
)
from duplex_sim.agents.remote.limits import MAX_BURST, MAX_MESSAGE, MB, TOO_BIG
from duplex_sim.agents.remote.pcm.messages import (
    ADDED_TYPES,
    DONE,
    FROM_CLIENT,
    FROM_SERVER,
    Done,
    Finish,
    Hello,
    KeyMessage,
    PlayedReport,
    Start,
    ToolResultMessage,
)
from duplex_sim.agents.validation import checked_event, storable_text
from duplex_sim.engine.agent_driver import Watchdog, agent_failure
from duplex_sim.errors import AgentError, describe, first_fault
from duplex_sim.spec import redact

_TYPES: dict[type, str] = {
    Audio: "audio",
    Text: "text",
    EndOfUtterance: "end_of_utterance",
    Clear: "clear",
    Pause: "pause",
    Resume: "resume",
    ToolCall: "tool_call",
    ToolFinished: "tool_finished",
    HangUp: "hang_up",
    AgentView: "view",
    Failure: "error",
}


class _OutgoingLine:
    """Queues messages, because `send` may not block and each event must leave before its step's `done`."""

    def __init__(self, start: Start, hello: Hello) -> None:
        self.prompt, self.lockstep = start.prompt, start.lockstep
        self.tools: Sequence[Tool] = start.tools
        self._unknown_types = set(ADDED_TYPES) - set(start.understands)
        self.outbox: asyncio.Queue[str | bytes | None] = asyncio.Queue()
        self.failure: str | None = None
        self._hello = hello
        self._unsent = 0  # bytes

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        if self.failure:
            return
        try:
            self._put(checked_event(event), max(0, after_ms))
        except Exception as error:  # the sender may be a task or thread where nobody would see it
            self.fail(describe(error))

    def fail(self, reason: str) -> None:
        if not self.failure:
            self.failure = reason
            self.outbox.put_nowait(error_message(reason))

    async def write_to(self, socket: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while (message := await self.outbox.get()) is not None:
                self._unsent = max(0, self._unsent - _size(message))
                await socket.send(message)

    def _queue(self, message: str | bytes) -> None:
        if len(message) > MAX_MESSAGE:
            raise AgentError(TOO_BIG)
        self._unsent += _size(message)
        if self._unsent > MAX_BURST:
            raise AgentError(f"The agent sent more than the limit of {MAX_BURST // MB} MB at once.")
        self.outbox.put_nowait(message)

    def _put(self, event: AgentEvent, after_ms: float) -> None:
        if not isinstance(event, Audio) or event.utterance is not None or after_ms:
            fields = _fields_of(event) | {"after_ms": after_ms}
            if fields["type"] not in self._unknown_types:
                storable = _storable(json.loads(json.dumps(fields, default=str)))
                self._queue(FROM_SERVER.validate_python(storable).model_dump_json(exclude_defaults=True))
            elif not _is_only_a_report(event):
                raise AgentError(
                    f"The agent sent {type(event).__name__}, which this client is too old for. Update it."
                )
        if isinstance(event, Audio):
            self._queue(self._hello.encode(event.samples))


def _fields_of(event: AgentEvent) -> dict[str, Any]:
    fields = {name: value for name, value in vars(event).items() if name != "samples"}
    for name in ("utterance", "id"):  # agents may number them
        if fields.get(name) is not None:
            fields[name] = str(fields[name])
    if isinstance(event, ToolCall):
        fields["arguments"] = dict(event.arguments or {})
    if isinstance(event, Failure):
        fields["text"] = str(event.message)
    return fields | {"type": _TYPES[type(event)]}


def _is_only_a_report(event: AgentEvent) -> bool:
    """The call goes the same way without it."""
    return isinstance(event, AgentView | ToolFinished) or (isinstance(event, ToolCall) and event.own)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return storable_text(value) if isinstance(value, str) else value


class ServedConversation:
    def __init__(self, socket: ServerConnection, agent: Agent, hello: Hello, start: Start) -> None:
        self._socket, self._agent, self._hello = socket, agent, hello
        self._line = _OutgoingLine(start, hello)
        self._conversation = Conversation(self._line)
        self._watchdog = Watchdog(agent.timeout_s)

    async def run(self, on_free: Callable[[], None]) -> str:
        """Returns how it ended. `on_free` comes before the last message, so the next case finds room."""
        writer = asyncio.create_task(self._line.write_to(self._socket))
        failure = None
        try:
            await self._converse()
        except ConnectionClosed:
            failure = "The client left before the end."
        except Exception as error:
            failure = str(agent_failure(error))
        finally:
            with contextlib.suppress(Exception):  # as in-process, a failing `close` is ignored
                await self._guarded(self._conversation.close, "close")
            self._watchdog.close()
            on_free()
        if failure:
            self._line.fail(failure)
        else:
            self._line.outbox.put_nowait(self._last_done())
        self._line.outbox.put_nowait(None)
        await writer
        return self._line.failure or "Finished."

    async def _converse(self) -> None:
        self._conversation = conversation = self._agent.open(self._line)
        await self._guarded(conversation.start, "start")
        while True:
            self._line.outbox.put_nowait(DONE)
            message = await self._socket.recv()
            try:
                request = (
                    self._hello.decode(message)
                    if isinstance(message, bytes)
                    else FROM_CLIENT.validate_json(message)
                )
            except ValueError as error:
                raise bad_message(error) from None
            match request:
                case Finish():
                    return await self._guarded(conversation.finish, "finish")
                case PlayedReport():
                    played = Played(request.utterance, request.heard_ms, request.cut)
                    await self._guarded(conversation.played, "played", played)
                case ToolResultMessage():
                    call = ToolCall(request.name, request.arguments, request.id)
                    await self._guarded(conversation.tool_result, "tool_result", call, request.result)
                case KeyMessage():
                    await self._guarded(conversation.pressed, "pressed", request.key)
                case _:
                    await self._guarded(conversation.hear, "hear", request)

    async def _guarded(self, call: Callable[..., Awaitable[None]], name: str, *given: object) -> None:
        try:
            with self._watchdog:
                await call(*given)
        except TimeoutError:
            if not self._watchdog.expired:
                raise
            raise AgentError(
                f"The agent hung: {name}() did not return within {self._agent.timeout_s:g} s."
            ) from None

    def _last_done(self) -> str:
        try:
            return Done(
                details=json.loads(redact(json.dumps(self._conversation.details(), default=str)))
            ).model_dump_json()
        except Exception:  # a failing `details` is ignored too
            return DONE


def _size(message: str | bytes) -> int:
    return len(message) + 100  # bytes; even an empty message takes memory


def error_message(reason: str) -> str:
    return json.dumps({"type": "error", "text": storable_text(reason)})


def bad_message(error: ValueError) -> AgentError:
    return AgentError(
        f"The client sent a message that is not in the pcm protocol ({first_fault(error)}). See docs/pcm.md."
    )
