"""`duplex-sim serve`: puts an in-process agent behind the pcm protocol."""

import asyncio
import contextlib
import dataclasses
import hmac
import ipaddress
import itertools
import json
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from duplex_sim.agents import interface
from duplex_sim.agents.interface import Agent, AgentEvent, Audio, Conversation, Failure, ToolCall
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.agents.remote import pcm
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.limits import MAX_BURST, MAX_MESSAGE, MB, TOO_BIG
from duplex_sim.agents.remote.pcm import DONE, TOKEN_VARIABLE, Hello, Start
from duplex_sim.agents.validation import checked_event, storable_text, with_storable_texts
from duplex_sim.engine.agent_driver import Watchdog, agent_failure, load, unload
from duplex_sim.errors import AgentError, InputError, describe, first_fault
from duplex_sim.spec import redact

_TYPES = {Audio: "audio", Failure: "error"} | {kind: name for name, kind in pcm.EVENTS.items()}
_REPORTS = (interface.AgentView, interface.StageTime, interface.ToolFinished)
_PLAYED = TypeAdapter(interface.Played)


class _OutgoingLine:
    """Queues messages, because `send` may not block and each event must leave before its step's `done`."""

    def __init__(self, start: Start, hello: Hello) -> None:
        self.prompt, self.lockstep = start.prompt, start.lockstep
        self.tools: Sequence[interface.Tool] = start.tools
        self._unknown_types = set(pcm.ADDED_TYPES) - set(start.understands)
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
            raise AgentError(f"The agent sent more than the maximum of {MAX_BURST // MB} MB at once.")
        self.outbox.put_nowait(message)

    def _put(self, event: AgentEvent, after_ms: float) -> None:
        if not isinstance(event, Audio) or event.utterance is not None or after_ms:
            fields = _fields_of(event) | ({"after_ms": after_ms} if after_ms else {})
            if fields["type"] not in self._unknown_types:
                storable = with_storable_texts(json.loads(json.dumps(fields, default=str)))
                self._queue(to_json(storable, inf_nan_mode="null").decode())
            elif not (isinstance(event, _REPORTS) or fields.get("own")):  # the call can do without a report
                raise AgentError(f"The agent sent {type(event).__name__}, for which this client is too old.")
        if isinstance(event, Audio):
            self._queue(self._hello.encode(event.samples))


def _fields_of(event: AgentEvent) -> dict[str, Any]:
    """Those that differ from their defaults."""
    given = ((field, getattr(event, field.name)) for field in dataclasses.fields(event))
    fields = {f.name: value for f, value in given if f.name != "samples" and value is not f.default}
    for name in ("utterance", "id"):  # agents may number them
        if name in fields:
            fields[name] = str(fields[name])
    if isinstance(event, ToolCall):
        fields["arguments"] = dict(event.arguments or {})
    if isinstance(event, Failure):
        fields["text"] = str(fields.pop("message"))
    return fields | {"type": _TYPES[type(event)]}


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
                await self._call("close")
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
        self._conversation, method = self._agent.open(self._line), "start"
        await self._call(method)
        while method != "finish":
            self._line.outbox.put_nowait(DONE)
            try:
                method, *arguments = self._read(await self._socket.recv())
            except ValueError as error:
                raise bad_message(error) from None
            await self._call(method, *arguments)

    def _read(self, message: str | bytes) -> tuple[str, *tuple[object, ...]]:
        """The conversation's method that the message stands for, and its arguments."""
        if isinstance(message, bytes):
            return "hear", self._hello.decode(message)
        match fields := from_json(message):
            case {"type": "played"}:
                return "played", _PLAYED.validate_python(fields)
            case {"type": "tool_result", "result": result}:
                return "tool_result", pcm.VALIDATORS["tool_call"].validate_python(fields), result
            case {"type": "key", "key": str(key)}:
                return "pressed", key
            case {"type": "finish"}:
                return ("finish",)
        raise ValueError("its type is unknown, or a field is missing")

    async def _call(self, method: str, *arguments: object) -> None:
        try:
            with self._watchdog:
                await getattr(self._conversation, method)(*arguments)
        except TimeoutError:
            if not self._watchdog.expired:
                raise
            hung = f"The agent hung: {method}() did not return within {self._agent.timeout_s:g} s."
            raise AgentError(hung) from None

    def _last_done(self) -> str:
        try:
            details = json.loads(redact(json.dumps(self._conversation.details(), default=str)))
            return to_json({"type": "done", "details": details}, inf_nan_mode="null").decode()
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


_SHORTEST_TOKEN = 16  # characters
_LARGEST_MESSAGE = 4 * MB  # from a client; the prompt is the only long one

# The library logs a traceback for each client that fails its handshake, such as a port check.
_QUIET = logging.Logger(__name__, logging.CRITICAL)


def check_exposure(host: str, token: str | None) -> None:
    try:
        loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = host == "localhost"
    if not loopback and len(token or "") < _SHORTEST_TOKEN:
        raise InputError(
            f"Other machines could reach --host '{host}', so it needs a token. Set {TOKEN_VARIABLE} to the "
            f"same secret of {_SHORTEST_TOKEN} characters or more, here and where you run."
        )


@contextlib.asynccontextmanager
async def serving(
    resolved: ResolvedAgent, host: str, port: int, token: str | None, log: Callable[[str], None]
) -> AsyncIterator[int]:
    """Loads the agent, and gives the port on which it then answers."""
    check_exposure(host, token)
    if isinstance(resolved.agent, RemoteAgent):
        raise InputError(f"{resolved.name} is behind a server already. Give it to `duplex-sim run` directly.")
    handler = _Server(resolved, token, log)
    try:
        # Bound before the agent loads, so that a taken port does not cost a model's loading time.
        server = await serve(
            handler.handle,
            host,
            port,
            process_request=handler.admit,
            compression=None,
            max_size=_LARGEST_MESSAGE,
            ping_timeout=300,  # a pong queues behind all the audio that a slow model has yet to hear
            close_timeout=1,
            logger=_QUIET,
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Try another --port or --host."
        ) from None
    try:
        async with server:
            await handler.load()
            yield next(iter(server.sockets)).getsockname()[1]
    finally:
        await unload(resolved.agent)


class _Server:
    def __init__(self, resolved: ResolvedAgent, token: str | None, log: Callable[[str], None]) -> None:
        self._agent, self._spec, self._token, self._log = resolved.agent, resolved.spec, token, log
        self._hello: Hello | None = None
        self._talking: set[int] = set()
        self._numbers = itertools.count(1)

    async def load(self) -> None:
        agent = self._agent
        await load(agent)
        self._hello = Hello(
            version=pcm.VERSION,
            format="float32",  # rounding to 16 bits would give the agent other samples than in-process
            lockstep=agent.supports_lockstep,
            max_conversations=agent.max_conversations,
            agent=self._spec,
            note=agent.note,
            **{trait: getattr(agent, trait) for trait in pcm.TRAITS},
        )

    def admit(self, socket: ServerConnection, request: Request) -> Response | None:
        if "Origin" in request.headers:  # any web page can make a browser call loopback
            return socket.respond(HTTPStatus.FORBIDDEN, "Browsers may not connect. Send no Origin header.\n")
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._token and not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            return socket.respond(HTTPStatus.UNAUTHORIZED, f"Set {TOKEN_VARIABLE} to this server's token.\n")
        if self._hello is None:
            return socket.respond(HTTPStatus.SERVICE_UNAVAILABLE, "The agent is still loading.\n")
        return None

    async def handle(self, socket: ServerConnection) -> None:
        assert self._hello
        with contextlib.suppress(ConnectionClosed):
            await socket.send(self._hello.model_dump_json())
            try:
                start = Start.model_validate_json(await socket.recv())
            except ValueError as error:
                return await socket.send(error_message(str(bad_message(error))))
            if start.lockstep and not self._hello.lockstep:
                return await socket.send(error_message("This agent runs only in real time."))
            if (most := self._agent.max_conversations) and len(self._talking) >= most:
                return await socket.close(CloseCode.TRY_AGAIN_LATER, f"it takes {most} calls at once")
            self._talking.add(number := next(self._numbers))
            ending = await ServedConversation(socket, self._agent, self._hello, start).run(
                lambda: self._talking.remove(number)
            )
            self._log(f"Conversation {number}: {ending}")
