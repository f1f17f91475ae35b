"""What every adapter over a WebSocket shares. A subclass adds only its protocol's messages."""

import asyncio
import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from duplex_sim.agents.interface import Agent, Conversation, Failure, Line
from duplex_sim.agents.remote.connect import (
    ServerBusy,
    check_size,
    check_url,
    open_socket,
    quote,
    tls_context,
)
from duplex_sim.agents.remote.limits import Allowance
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, describe

Seconds = Annotated[float, Field(gt=0, le=3600)]
Count = Annotated[int, Field(ge=1)]

_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 1.0, 60.0
_NEVER_WAITS = 16_000  # bytes that an empty write buffer takes at once
_MOST_AHEAD_MS = 10_000  # that a streaming server's audio may run ahead of ours


@dataclass(kw_only=True)
class RemoteAgent(Agent):
    """
    url: the server's address.
    ca_file: a PEM file with the certificate that signed the server's.
    insecure: true to accept any certificate, such as a self-signed one.
    handshake_timeout_s: how long the server may take to be ready.
    silence_timeout_s: how long the server may owe us an answer.
    retries: how often to try again when the server is busy before a conversation starts.
    max_conversations: how many conversations the server takes at once.
    """

    url: str
    ca_file: Path | None = None
    insecure: bool = False
    handshake_timeout_s: Seconds = 10
    silence_timeout_s: Seconds = 10
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    max_conversations: Count | None = None

    def __post_init__(self) -> None:
        check_url(self.url)
        # Made now: it takes tens of milliseconds, which no running clock can spare, and may find bad input.
        secure = urlsplit(self.url).scheme == "wss"
        self.tls = tls_context(self.ca_file, self.insecure) if secure else None
        # Our own timeouts say more about the cause, so the engine's must never come first.
        tries = (self.retries + 1) * (self.handshake_timeout_s + _LONGEST_BACKOFF_S)
        self.timeout_s = tries + 60 * self.silence_timeout_s

    async def with_retries(self, begin: Callable[[], Awaitable[None]]) -> None:
        """Runs an opening under the handshake timeout, and backs off while the server is busy."""
        for attempt in range(self.retries + 1):
            try:
                async with asyncio.timeout(self.handshake_timeout_s):
                    return await begin()
            except TimeoutError:
                raise AgentError(
                    f"The server was not ready within {self.handshake_timeout_s:g} s. It may be loading, "
                    "serving someone else, or speak another protocol. "
                    "To wait longer, raise handshake_timeout_s."
                ) from None
            except ServerBusy as busy:
                if attempt == self.retries:
                    raise
                wait_s = _FIRST_BACKOFF_S * 2**attempt if busy.retry_after_s is None else busy.retry_after_s
                await asyncio.sleep(min(wait_s, _LONGEST_BACKOFF_S))


class SocketConversation(Conversation, ABC):
    """A fresh socket for each conversation.

    A protocol that answers every piece of input calls `owe` and `settle`. That gives it lock-step, and
    lets a server that has gone quiet be told from an agent that has nothing to say.
    """

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line)
        self._agent = agent
        self._socket: ClientConnection | None = None
        self._reader: asyncio.Task[None] | None = None
        self._failure: str | None = None
        self._changed = asyncio.Event()
        self._owed_ms, self._streams = 0.0, False
        self._waiting_since = time.monotonic()
        self._allowance = Allowance()

    # What a protocol supplies.

    def address(self) -> str:
        return self._agent.url

    def headers(self) -> Mapping[str, str]:
        return {}

    @abstractmethod
    async def handshake(self) -> None:
        """Uses `send` and `receive` until the server is ready for audio. May raise ServerBusy."""

    async def after_handshake(self) -> None:
        """For a wait that must not count against the handshake's timeout."""

    @abstractmethod
    async def send_audio(self, frame: Samples) -> None: ...

    @abstractmethod
    def on_message(self, message: str | bytes) -> None:
        """Called as each message arrives. AgentError fails the case; any other exception means malformed."""

    async def goodbye(self) -> None:
        """Ends the session politely, after the server has caught up. Usage often comes now."""

    def explain_close(self, code: int, reason: str, ready: bool) -> AgentError:
        said = f"(code {code}{f': {quote(reason)}' if reason else ''})"
        if code == CloseCode.TRY_AGAIN_LATER and not ready:
            return ServerBusy(f"The server is full {said}. Run fewer at once, or try later.")
        if not ready:
            return AgentError(
                f"The server hung up before it was ready {said}. Check the options and its log."
            )
        return AgentError(f"The connection was lost in mid-conversation {said}. Check the server's log.")

    # What a protocol uses.

    async def send(self, message: str | bytes | Mapping[str, Any]) -> None:
        assert self._socket
        data = message if isinstance(message, str | bytes) else json.dumps(message)
        try:
            if len(data) < _NEVER_WAITS and not self._socket.transport.get_write_buffer_size():
                return await self._socket.send(data)  # a timer would add a third to the cost of a frame
            async with asyncio.timeout(self._agent.silence_timeout_s):
                await self._socket.send(data)
        except ConnectionClosed as closed:
            if self._reader:  # the server may have said why, just before it hung up
                await asyncio.wait([self._reader])
            raise AgentError(self._failure) if self._failure else self._closed(closed) from None
        except TimeoutError:
            raise self._quiet() from None

    async def receive(self) -> str | bytes:
        """For the handshake only. Afterwards messages go to `on_message`."""
        assert self._socket
        try:
            message = await self._socket.recv()
        except ConnectionClosed as closed:
            raise self._closed(closed) from None
        self._allowance.take(message)
        return message

    def owe(self, milliseconds: float) -> None:
        """The server must now answer this much more of our audio."""
        if self._owed_ms <= 0:
            self._waiting_since = time.monotonic()
        elif not self.line.lockstep:
            self.longest_lag_ms = max(self.longest_lag_ms, round(self._owed_ms))
        self._owed_ms, self._streams = self._owed_ms + milliseconds, True

    def settle(self, milliseconds: float) -> None:
        self._owed_ms -= milliseconds
        self._waiting_since = time.monotonic()
        if self._owed_ms < -_MOST_AHEAD_MS:
            raise AgentError(
                f"The server floods us with audio, past the limit of {_MOST_AHEAD_MS // 1000} s ahead. "
                "Check its protocol."
            )

    async def wait_until(self, is_true: Callable[[], bool]) -> None:
        """Waits for messages to make it true, for as long as the server goes on settling what it owes."""
        self._waiting_since = self._waiting_since if self._owed_ms > 0 else time.monotonic()
        while not is_true():
            self._check()
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._patience_s()):
                    await self._changed.wait()
            if not is_true() and self._patience_s() <= 0:
                raise self._quiet()

    # The conversation.

    async def start(self) -> None:
        await self._agent.with_retries(self._begin)
        await self.after_handshake()
        self._reader = asyncio.create_task(self._read())

    async def hear(self, frame: Samples) -> None:
        self._allowance.add_frame()
        await self.send_audio(frame)
        if self.line.lockstep:
            await self.wait_until(lambda: self._owed_ms <= 0)
        elif self._owed_ms > 0 and self._patience_s() <= 0:
            raise self._quiet()

    async def finish(self) -> None:
        """A server that died unnoticed must not pass for an agent that fell silent."""
        assert self._socket
        await self.wait_until(lambda: self._owed_ms <= 0)
        if not self._streams:
            try:
                async with asyncio.timeout(self._agent.silence_timeout_s):
                    await (await self._socket.ping())
            except TimeoutError:
                raise self._quiet() from None
            except ConnectionClosed as closed:
                raise self._closed(closed) from None
        self._check()

    async def close(self) -> None:
        try:
            if self._reader and not self._reader.done():
                async with asyncio.timeout(min(2, self._agent.silence_timeout_s)):
                    await self.goodbye()
        finally:
            if self._reader:
                self._reader.cancel()
            if self._socket:
                await self._socket.close()

    async def _begin(self) -> None:
        if self._socket:  # from a try that found the server busy
            await self._socket.close()
        self._socket = await open_socket(self.address(), self.headers(), self._agent.tls)
        try:
            await self.handshake()
        except AgentError:
            raise
        except Exception as error:
            raise malformed(error) from error

    async def _read(self) -> None:
        try:
            while True:
                self.on_message(await self.receive())
                self._changed.set()
        except Exception as error:
            self._failure = str(error if isinstance(error, AgentError) else malformed(error))
            self.line.send(Failure(self._failure))
            self._changed.set()

    def _check(self) -> None:
        if self._failure:
            raise AgentError(self._failure)

    def _patience_s(self) -> float:
        return self._waiting_since + self._agent.silence_timeout_s - time.monotonic()

    def _quiet(self) -> AgentError:
        return AgentError(
            f"The server went quiet: it owed us an answer for {self._agent.silence_timeout_s:g} s. "
            "Check its log or, if it is only slow, raise silence_timeout_s."
        )

    def _closed(self, closed: ConnectionClosed) -> AgentError:
        check_size(closed)
        code, reason = (
            (closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else (CloseCode.ABNORMAL_CLOSURE, "")
        )
        return self.explain_close(int(code), reason, ready=self._reader is not None)


def malformed(error: Exception) -> AgentError:
    return AgentError(
        f"The server sent a malformed message ({quote(describe(error))}). "
        "Check that it speaks this adapter's protocol, in the version that docs/agents.md names."
    )
