"""One adapter's conversation with a peer, with no clock or engine: the test sees each event as sent."""

import asyncio
import contextlib

import numpy as np
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from duplex_sim.agents.interface import Failure, StageTime, Tool
from duplex_sim.agents.registry import resolve
from duplex_sim.timebase import RATE

BOOK = Tool("book", "Books a table.", {"type": "object", "properties": {"day": {"type": "string"}}})
SOUND = np.full(RATE // 5, 0.25, dtype=np.float32)


class Wiretap:
    prompt, lockstep = "Be brief.", False

    def __init__(self, tools):
        self.tools, self.events, self.delays_ms, self.stages = tools, [], [], []

    def send(self, event, after_ms=0):
        if isinstance(event, StageTime):
            return self.stages.append(event)
        self.events.append(event)
        self.delays_ms.append(after_ms)

    def sent(self, *kinds):
        return [event for event in self.events if isinstance(event, kinds)]

    @property
    def error(self):
        return next((failure.message for failure in self.sent(Failure)), None)

    async def settle(self):
        """A pong comes only after all that went before it. The second follows the answers to that."""
        for _ in range(3):
            with contextlib.suppress(ConnectionClosed):
                await (await self.peer.socket.ping())
            await asyncio.sleep(0.002)

    async def hear(self, seconds, level=0.0):
        for _ in range(round(seconds * 50)):
            await self.conversation.hear(np.full(self.agent.input_rate // 50, level, np.float32))
        await self.settle()


@contextlib.asynccontextmanager
async def tapped(kind, options="", tools=(BOOK,), spec=None):
    tap = Wiretap(tools)

    async def handle(socket):
        tap.peer = peer = kind(socket)
        with contextlib.suppress(ConnectionClosed):
            await peer.greet()
            async for _ in peer.listen():
                pass

    async with serve(handle, "127.0.0.1", 0) as server:
        spec = (spec or kind.spec).format(address=f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        tap.agent = resolve(f"{spec},{options}", {}).agent
        await tap.agent.load()
        tap.conversation = tap.agent.open(tap)
        try:
            await tap.conversation.start()
            yield tap
        finally:
            await tap.conversation.close()
