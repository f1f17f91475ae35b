"""What every adapter over a WebSocket shares. A subclass adds only its protocol's messages."""

import asyncio
import contextlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import Close, CloseCode

from duplex_sim.agents.interface import Audio, Conversation, Failure, HangUp, Line, Transfer
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.connect import (
    as_malformed,
    check_size,
    malformed,
    open_socket,
    quote,
    refuse_other_protocol,
)
from duplex_sim.agents.remote.limits import Allowance
from duplex_sim.agents.remote.playback import AUDIBLE
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, RateLimited, Unreachable

_UNBUFFERED_BYTES = 16_000  # an empty write buffer takes this much without waiting
_LONGEST_READ_S = 0.001  # before the reader lets other tasks run
_MOST_AHEAD_MS = 10_000  # that a streaming server's audio may run ahead of ours
_NORMAL_CLOSES = (CloseCode.NORMAL_CLOSURE, CloseCode.NO_STATUS_RCVD)  # JavaScript's close() gives no code


class SocketConversation(Conversation, ABC):
    """A fresh socket for each conversation.

    If the server answers every piece of input, the adapter calls `expect_answer` when it sends and
    `count_answer` when it receives. That allows lock-step, and tells a dead server from a silent agent.
    """

    goodbye_s: float = 2  # how long `goodbye` may take
    protocol: str | None = None  # the adapter's name, if another's server can be told by its first message

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line)
        self.spoke = self.hung_up = False
        self._posts: set[asyncio.Task[None]] = set()
        self._agent = agent
        self._socket: ClientConnection | None = None
        self._reader: asyncio.Task[None] | None = None
        self._failure: AgentError | None = None
        self._changed = asyncio.Event()
        self._owed_ms, self._streams = 0.0, False
        self._waiting_since = time.monotonic()
        self._allowance = Allowance()
        self._has_received = False

    # What a protocol supplies.

    def address(self) -> str:
        return self._agent.url

    def headers(self) -> Mapping[str, str]:
        return {}

    async def connect(self) -> ClientConnection:
        return await open_socket(self.address(), self.headers(), self._agent.tls)

    @abstractmethod
    async def handshake(self) -> None:
        """Uses `send` and `receive` until the server is ready for audio. May raise RateLimited."""

    async def after_handshake(self) -> None:
        """For a wait that must not count against the handshake's timeout."""

    @abstractmethod
    async def send_audio(self, frame: Samples) -> None: ...

    @abstractmethod
    def on_message(self, message: str | bytes) -> None:
        """Called as each message arrives. AgentError fails the case; any other exception means malformed."""

    async def goodbye(self) -> None:
        """Ends the session politely, after the server has caught up. Usage often comes now."""

    def is_hang_up(self, code: int, reason: str) -> bool:
        """A server that closes before it has said a word has more likely failed than said goodbye."""
        return self._agent.reports_hang_up and self.spoke and code in _NORMAL_CLOSES

    async def on_close(self) -> None:
        """The server has closed the socket in a way that ends the call."""
        self.hang_up()

    def explain_close(self, code: int, reason: str, ready: bool) -> AgentError:
        said = f"(code {code}{f': {quote(reason)}' if reason else ''})"
        if code == CloseCode.TRY_AGAIN_LATER and not ready:
            return RateLimited(f"The server is full {said}. Run fewer at once, or try later.")
        if not ready:
            return AgentError(
                f"The server hung up before it was ready {said}. Check the options and its log."
            )
        if code in _NORMAL_CLOSES and not self.spoke and self._agent.reports_hang_up:
            return AgentError(
                f"The server closed the call before the agent had spoken {said}. Check its log."
            )
        return AgentError(f"The connection was lost in mid-conversation {said}. Check the server's log.")

    # What a protocol uses.

    def speak(self, audio: Audio, after_ms: float = 0) -> None:
        """Plays the agent's audio. A protocol that can hang up sends it all through here."""
        self.spoke = self.spoke or bool(np.abs(audio.samples).max(initial=0) > AUDIBLE)
        self.line.send(audio, after_ms)

    def hang_up(self, transfer: Transfer | None = None) -> None:
        """The agent has left the call. From now on the server is sent nothing, and owes nothing."""
        if not self.hung_up:
            self.hung_up = True
            self.line.send(transfer or HangUp())

    def post(self, message: str | bytes | Mapping[str, Any]) -> None:
        """Sends in the background and in order, for `on_message`, which cannot wait."""

        async def deliver() -> None:
            with contextlib.suppress(AgentError):  # the reader reports a closed socket, and `hear` a full one
                await self.send(message)

        self._posts.add(task := asyncio.create_task(deliver()))
        task.add_done_callback(self._posts.discard)

    async def send(self, message: str | bytes | Mapping[str, Any]) -> None:
        assert self._socket
        if self.hung_up:
            return
        data = message if isinstance(message, str | bytes) else json.dumps(message)
        try:
            if len(data) < _UNBUFFERED_BYTES and not self._socket.transport.get_write_buffer_size():
                return await self._socket.send(data)  # a timer would add a third to the cost of a frame
            async with asyncio.timeout(self._agent.silence_timeout_s):
                await self._socket.send(data)
        except ConnectionClosed as closed:
            await self._after_close(closed)
        except TimeoutError:
            raise self._quiet() from None

    async def receive(self) -> str | bytes:
        """For the handshake only. Afterwards messages go to `on_message`."""
        assert self._socket
        self._allowance.take(message := await self._socket.recv())
        if self.protocol and not self._has_received:
            refuse_other_protocol(message, self.protocol)
        self._has_received = True
        return message

    def expect_answer(self, milliseconds: float) -> None:
        """The server must now answer this much more of our audio."""
        if self._owed_ms <= 0:
            self._waiting_since = time.monotonic()
        elif not self.line.lockstep:
            self.longest_lag_ms = max(self.longest_lag_ms, round(self._owed_ms))
        self._owed_ms, self._streams = self._owed_ms + milliseconds, True

    def count_answer(self, milliseconds: float) -> None:
        self._owed_ms -= milliseconds
        self._waiting_since = time.monotonic()
        if self._owed_ms < -_MOST_AHEAD_MS:
            raise AgentError(
                f"The server's audio is more than the maximum of {_MOST_AHEAD_MS // 1000} s ahead of the "
                "caller's. Check its protocol."
            )

    async def wait_until(self, is_true: Callable[[], bool]) -> None:
        """Waits for messages to make it true, and fails if the server stops answering."""
        self._waiting_since = self._waiting_since if self._owed_ms > 0 else time.monotonic()
        while not (is_true() or self.hung_up):
            self._check()
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._time_left_s()):
                    await self._changed.wait()
            if not (is_true() or self.hung_up) and self._time_left_s() <= 0:
                raise self._quiet()

    # The conversation.

    async def start(self) -> None:
        try:
            await self._agent.with_retries(self._begin)
            await self.after_handshake()
        except ConnectionClosed as closed:
            raise self._closed(closed) from None
        except AgentError as error:
            if self._socket is None and not isinstance(error, Unreachable):
                raise Unreachable(str(error)) from None  # the time ran out before anything answered
            raise
        self._reader = asyncio.create_task(self._read())

    async def hear(self, frame: Samples) -> None:
        if self.hung_up:
            return
        self._allowance.add_frame()
        await self.send_audio(frame)
        if self.line.lockstep:
            await self.wait_until(lambda: self._owed_ms <= 0)
        elif self._owed_ms > 0 and self._time_left_s() <= 0:
            raise self._quiet()

    async def finish(self) -> None:
        """A server that died unnoticed must not pass for an agent that fell silent."""
        assert self._socket
        await self.wait_until(lambda: self._owed_ms <= 0)
        if not (self._streams or self.hung_up):
            try:
                async with asyncio.timeout(self._agent.silence_timeout_s):
                    await (await self._socket.ping())
            except TimeoutError:
                raise self._quiet() from None
            except ConnectionClosed as closed:
                await self._after_close(closed)
        self._check()

    async def close(self) -> None:
        try:
            if self._reader and not self._reader.done():
                async with asyncio.timeout(min(self.goodbye_s, self._agent.silence_timeout_s)):
                    await self.goodbye()
        finally:
            if self._reader:
                self._reader.cancel()
            if self._socket:
                await self._socket.close()

    async def _begin(self) -> None:
        if self._socket:  # from a try that found the server busy
            await self._socket.close()
        self._socket = await self.connect()
        with as_malformed():
            try:
                await self.handshake()
            except ConnectionClosed as closed:
                raise self._closed(closed) from None

    async def _read(self) -> None:
        try:
            try:
                yield_at = 0.0
                while True:
                    self.on_message(await self.receive())
                    self._changed.set()
                    # `recv` never waits while messages are buffered, so a burst would hold up the clock.
                    if time.monotonic() >= yield_at:
                        await asyncio.sleep(0)
                        yield_at = time.monotonic() + _LONGEST_READ_S
            except ConnectionClosed as closed:
                if not (self.hung_up or self.is_hang_up(*_code_and_reason(closed))):
                    raise self._closed(closed) from None
                await self.on_close()
        except Exception as error:
            self._failure = error if isinstance(error, AgentError) else malformed(error)
            self.line.send(Failure(self._failure))
        self._changed.set()

    async def _after_close(self, closed: ConnectionClosed) -> None:
        """Raises unless the close was a hang-up."""
        if self._reader:  # the server may have said why, or said goodbye, just before it closed
            await asyncio.wait([self._reader])
        if self._failure or not self.hung_up:
            raise self._failure or self._closed(closed) from None

    def _check(self) -> None:
        if self._failure:
            raise self._failure

    def _time_left_s(self) -> float:
        return self._waiting_since + self._agent.silence_timeout_s - time.monotonic()

    def _quiet(self) -> AgentError:
        return self._agent.went_quiet("owed us an answer")

    def _closed(self, closed: ConnectionClosed) -> AgentError:
        check_size(closed)
        return self.explain_close(*_code_and_reason(closed), ready=self._reader is not None)


def _code_and_reason(closed: ConnectionClosed) -> tuple[int, str]:
    frame = closed.rcvd or Close(CloseCode.ABNORMAL_CLOSURE, "")
    return int(frame.code), frame.reason
