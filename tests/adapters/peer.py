"""Our own loopback server for the contract suite. A `Peer` speaks one protocol; the rest is shared."""

import asyncio
import contextlib
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from http import HTTPStatus

import numpy as np
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed
from websockets.protocol import State

from duplex_sim.timebase import RATE, from_s
from tests.adapters.pacing import paced_by, short_patience
from tests.sounds import answer, channel

REPLY_TEXT = "The next one leaves."
REPLY_S = 1.5


class Peer(ABC):
    """The server's side of one connection. All audio here is float32 at 24 kHz."""

    spec: str  # such as "name:url=ws://{address}/path"
    streams = False  # it answers each piece of the user's audio with as much of its own
    takes_prompt = True
    gives_text = True
    greets = True  # the client waits for its greeting
    reply_at_s = 1.5  # it replies from this point of the user's audio
    lateness_s = 0.0  # how much later than that, by the protocol's nature, the reply may be heard
    probes = 0  # connections that the client makes before its first conversation
    malformed = "{not json"

    def __init__(self, socket):
        self.socket = socket
        self.prompt = None

    @abstractmethod
    async def greet(self):
        """The handshake. Sets `prompt`."""

    @abstractmethod
    async def reject(self):
        """Refuses the client's settings in the protocol's own way, instead of `greet`."""

    @abstractmethod
    def listen(self):
        """An async iterator over the pieces of the user's audio."""

    @abstractmethod
    async def speak(self, samples, text=None, last=True):
        """Sends a reply, or only its start if not `last`. A peer that streams sends one step's audio."""

    def is_due(self, heard):
        """For a peer that does not stream: whether to reply, after that many samples of the user."""
        return heard >= from_s(self.reply_at_s)


@dataclass
class Server:
    """While it runs, the wall clock ticks as soon as it has answered, and no sooner.

    Faults: unauthorised, busy_once, rejects, mute, drops, malformed, floods, goes_quiet, slow.
    """

    kind: type[Peer]
    fault: str | None = None
    tls: object = None
    peers: list[Peer] = field(default_factory=list)
    heard: list[np.ndarray] = field(default_factory=list)
    attempts: int = 0
    ticks: int = 0

    def __enter__(self):
        self._reply, ready = answer(REPLY_S), threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        assert ready.wait(60)
        self._patches = contextlib.ExitStack()
        self._patches.enter_context(paced_by(self._keep_up))
        self._cut_patience = self._patches.enter_context(short_patience())
        return self

    def __exit__(self, *_):
        self._patches.close()
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    @property
    def spec(self):
        spec = self.kind.spec.format(address=f"127.0.0.1:{self.port}")
        return spec.replace("ws://", "wss://") if self.tls else spec

    async def _keep_up(self):
        self.ticks += 1
        if not self._is_behind:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._exchange(), self._loop))

    @property
    def _is_behind(self):
        return self.fault == "slow" and self.ticks < 155  # it answers nothing for 3.1 s

    async def _exchange(self):
        if self._broken.done():
            return await asyncio.sleep(0.02)
        pings = asyncio.create_task(self._ping_twice())
        await asyncio.wait([pings, self._broken], timeout=30, return_when=asyncio.FIRST_COMPLETED)
        pings.cancel()

    async def _ping_twice(self):
        """The first pong follows all that the client sent, and the second all that we answered."""
        with contextlib.suppress(ConnectionClosed):
            for peer in self._open:
                await (await peer.socket.ping())
                async with self._speaking:
                    await (await peer.socket.ping())

    @property
    def _open(self):
        return [peer for peer in self.peers if peer.socket.state is State.OPEN]

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._broken, self._speaking = self._loop.create_future(), asyncio.Lock()
        options = {"process_request": self._admit, "ssl": self.tls, "max_size": None, "close_timeout": 0.2}
        async with serve(self._handle, "127.0.0.1", 0, **options) as server:
            self.port = server.sockets[0].getsockname()[1]
            ready.set()
            await self._stop.wait()

    def _admit(self, socket, request):
        self.attempts += 1
        if self.fault == "unauthorised":
            return socket.respond(HTTPStatus.UNAUTHORIZED, "wrong key")
        if self.fault == "busy_once" and self.attempts == 1:
            response = socket.respond(HTTPStatus.TOO_MANY_REQUESTS, "slow down")
            response.headers["Retry-After"] = "0"
            return response
        return None

    async def _handle(self, socket):
        peer = self.kind(socket)
        self.peers.append(peer)
        with contextlib.suppress(ConnectionClosed):
            if self.fault == "rejects":
                await peer.reject()
            elif self.fault != "mute":
                await peer.greet()
                await self._converse(peer)
            await self._stop.wait()

    async def _converse(self, peer):
        onset, at, replied = from_s(peer.reply_at_s), 0, False
        track = channel(60, (peer.reply_at_s, self._reply))
        breaks = self.fault in ("drops", "malformed", "floods", "goes_quiet")
        async for piece in peer.listen():
            self.heard.append(piece)
            before, at = at, at + len(piece)
            if self.fault == "goes_quiet" and (at > onset if peer.streams else peer.is_due(at)):
                self._cut_patience()
            if peer.streams:
                while self._is_behind:
                    await asyncio.sleep(0.01)
                await peer.speak(track[before:at], REPLY_TEXT if before <= onset < at else None)
                replied = at > onset + RATE // 2
            elif not replied and peer.is_due(at):
                async with self._speaking:
                    reply = self._reply[: RATE // 2] if breaks else self._reply
                    await peer.speak(reply, REPLY_TEXT, not breaks)
                replied = True
            if replied and breaks:
                return await self._break(peer)
        await peer.socket.close()

    async def _break(self, peer):
        if not self._broken.done():
            self._broken.set_result(None)
        if self.fault == "drops":
            peer.socket.transport.abort()
        elif self.fault == "malformed":
            await peer.socket.send(peer.malformed)
        elif self.fault == "floods":
            for _ in range(700):
                await peer.speak(self._reply[:RATE], None, False)
            peer.socket.close_timeout = 30  # the client may still be reading the flood
            await peer.socket.close()  # or a client in lock-step would wait out its timeout
        elif not peer.streams:  # between replies only a socket that answers no ping shows a dead server
            peer.socket.transport.pause_reading()
            return
        async for _ in peer.socket:
            pass
