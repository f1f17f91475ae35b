"""What every adapter over a WebSocket shares. A subclass adds only its protocol's messages."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable

import numpy as np
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import Close, CloseCode

from duplex_sim.agents.interface import Audio, Line
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.conversation import Message, MessageConversation
from duplex_sim.agents.remote.failures import LOST, busy, quote, refuse_other_protocol
from duplex_sim.agents.remote.limits import MOST_AHEAD_S, TOO_BIG, TOO_FAR_AHEAD
from duplex_sim.agents.remote.playback import AUDIBLE
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError

_UNBUFFERED_BYTES = 16_000  # an empty write buffer takes this much without waiting
_LONGEST_READ_S = 0.001  # before the reader lets other tasks run
_RECEIVE_S = 0.00001  # about what `recv` takes for a message that is buffered
_NORMAL_CLOSES = (CloseCode.NORMAL_CLOSURE, CloseCode.NO_STATUS_RCVD)  # JavaScript's close() gives no code
_NO_CLOSE_FRAME = Close(CloseCode.ABNORMAL_CLOSURE, "")


class SocketConversation(MessageConversation):
    """If the server answers every piece of input, the adapter calls `expect_answer` when it sends and
    `count_answer` when it receives. That allows lock-step, and tells a dead server from a silent agent.
    """

    goodbye_s: float = 2  # how long `goodbye` may take
    protocol: str | None = None  # the adapter's name, if another's server can be told by its first message

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line, agent)
        self.spoke = self._has_received = False
        self._posts: set[asyncio.Task[None]] = set()
        self._socket: ClientConnection | None = None
        self._reader: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._owed_ms, self._streams = 0.0, False
        self._waiting_since = time.monotonic()

    # What a protocol may change.

    async def open_socket(self) -> ClientConnection:
        return await self.agent.open_socket(self.agent.address(), self.agent.http_headers())

    async def after_handshake(self) -> None:
        """For a wait that must not count against the handshake's timeout."""

    async def goodbye(self) -> None:
        """Ends the session politely, after the server has caught up. Usage often comes now."""

    def is_hang_up(self, close: Close) -> bool:
        """A server that closes before it has said a word has more likely failed than said goodbye."""
        return self.agent.reports_hang_up and self.spoke and close.code in _NORMAL_CLOSES

    async def on_close(self) -> None:
        """The server has closed the socket in a way that ends the call."""
        self.hang_up()

    def explain_close(self, close: Close, said: str) -> AgentError:
        """`said` is the close's code and reason, for the message."""
        if not self.is_ready and close.code == CloseCode.TRY_AGAIN_LATER:
            return busy(f"The server is full {said}")
        if not self.is_ready:
            return AgentError(f"The server hung up before it was ready {said}. Check the options and log.")
        if close.code in _NORMAL_CLOSES and not self.spoke and self.agent.reports_hang_up:
            return AgentError(f"The server closed the call before the agent spoke {said}. Check its log.")
        return AgentError(f"{LOST} {said}. Check the server's log.")

    # What a protocol uses.

    def speak(self, audio: Audio, after_ms: float = 0) -> None:
        """Plays the agent's audio. A protocol that can hang up sends it all through here."""
        self.spoke = self.spoke or bool(np.abs(audio.samples).max(initial=0) > AUDIBLE)
        self.line.send(audio, after_ms)

    def post(self, message: Message) -> None:
        async def deliver() -> None:
            with contextlib.suppress(AgentError):  # the reader reports a closed socket, and `hear` a full one
                await self.send(message)

        self._posts.add(task := asyncio.create_task(deliver()))
        task.add_done_callback(self._posts.discard)

    async def send(self, message: Message) -> None:
        assert self._socket
        if self.ended:
            return
        data = message if isinstance(message, str | bytes) else json.dumps(message)
        try:
            if len(data) < _UNBUFFERED_BYTES and not self._socket.transport.get_write_buffer_size():
                return await self._socket.send(data)  # a timer would add a third to the cost of a frame
            async with asyncio.timeout(self.agent.silence_timeout_s):
                await self._socket.send(data)
        except ConnectionClosed as closed:
            await self._after_close(closed)
        except TimeoutError:
            raise self._quiet() from None

    async def receive(self) -> str | bytes:
        assert self._socket
        try:
            self.allowance.take(message := await self._socket.recv())
        except ConnectionClosed as closed:
            if self._reader:  # which tells a hang-up from a failure
                raise
            raise self._closed(closed) from None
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
        if self._owed_ms < -MOST_AHEAD_S * 1000:
            raise AgentError(TOO_FAR_AHEAD)

    async def wait_until(self, is_true: Callable[[], bool]) -> None:
        """Waits for messages to make it true, and fails if the server stops answering."""
        self._waiting_since = self._waiting_since if self._owed_ms > 0 else time.monotonic()
        while not (is_true() or self.ended):
            self._check()
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._time_left_s()):
                    await self._changed.wait()
            if not (is_true() or self.ended) and self._time_left_s() <= 0:
                raise self._quiet()

    # The conversation.

    async def connect(self) -> None:
        self._socket, self.reached = await self.open_socket(), True
        await self.handshake()

    async def disconnect(self) -> None:
        if self._reader:
            self._reader.cancel()
        if self._socket:
            await self._socket.close()

    async def start(self) -> None:
        await super().start()
        await self.after_handshake()
        self.is_ready, self._reader = True, asyncio.create_task(self._read())

    async def hear(self, frame: Samples) -> None:
        await super().hear(frame)
        if self.line.lockstep:
            await self.wait_until(lambda: self._owed_ms <= 0)
        elif self._owed_ms > 0 and self._time_left_s() <= 0 and not self.ended:
            raise self._quiet()

    async def finish(self) -> None:
        """A server that died unnoticed must not pass for an agent that fell silent."""
        assert self._socket
        await self.wait_until(lambda: self._owed_ms <= 0)
        if not (self._streams or self.ended):
            try:
                async with asyncio.timeout(self.agent.silence_timeout_s):
                    await (await self._socket.ping())
            except TimeoutError:
                raise self._quiet() from None
            except ConnectionClosed as closed:
                await self._after_close(closed)
        self._check()

    async def close(self) -> None:
        try:
            if self._reader and not self._reader.done():
                async with asyncio.timeout(min(self.goodbye_s, self.agent.silence_timeout_s)):
                    await self.goodbye()
        finally:
            await super().close()

    async def _read(self) -> None:
        try:
            try:
                busy_s = 0.0
                while True:
                    message, began = await self.receive(), time.perf_counter()
                    self.on_message(message)
                    self._changed.set()
                    # `recv` never waits while messages are buffered, so a burst would hold up the clock.
                    if (busy_s := busy_s + _RECEIVE_S + time.perf_counter() - began) > _LONGEST_READ_S:
                        busy_s = 0
                        await asyncio.sleep(0)
            except ConnectionClosed as closed:
                if not (self.ended or self.is_hang_up(closed.rcvd or _NO_CLOSE_FRAME)):
                    raise self._closed(closed) from None
                await self.on_close()
        except Exception as error:
            self.fail(error)
        self._changed.set()

    async def _after_close(self, closed: ConnectionClosed) -> None:
        """Raises unless the close was a hang-up."""
        if self._reader:  # the server may have said why, or said goodbye, just before it closed
            await asyncio.wait([self._reader])
        if self.failure or not self.ended:
            raise self.failure or self._closed(closed) from None

    def _check(self) -> None:
        if self.failure:
            raise self.failure

    def _time_left_s(self) -> float:
        return self._waiting_since + self.agent.silence_timeout_s - time.monotonic()

    def _quiet(self) -> AgentError:
        return self.agent.went_quiet("owed us an answer")

    def _closed(self, closed: ConnectionClosed) -> AgentError:
        if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG and not closed.rcvd_then_sent:
            return AgentError(TOO_BIG)  # it was we who hung up
        close = closed.rcvd or _NO_CLOSE_FRAME
        reason = close.reason and f": {quote(close.reason)}"
        return self.explain_close(close, f"(code {int(close.code)}{reason})")
