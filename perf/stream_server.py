"""A `pcm` server for the wall-clock benchmarks, light enough never to be what runs late.

It answers LATENCY_MS after the user's last sample that is not zero, and streams in 20 ms chunks.
Given a number as its argument, it takes SLOWDOWN_MS longer while it holds more calls than that.
"""

import asyncio
import contextlib
import json
import math
import sys

import numpy as np
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from duplex_sim.audio.samples import to_pcm16
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech.levels import without_pauses
from duplex_sim.timebase import RATE, TICK, from_ms

LATENCY_MS, SLOWDOWN_MS = 600, 1600
HEAD_START = 10  # chunks that the first message holds, so that jitter makes no holes
REPLY = "It left the depot this morning, and it should be with you by four."


async def answer(socket, reply, capacity):
    await socket.send(json.dumps({"type": "hello", "version": 1}))
    now, due, unsent = 0, None, []
    async for message in socket:
        if isinstance(message, bytes):
            if message.strip(b"\0"):
                latency = from_ms(LATENCY_MS + SLOWDOWN_MS * (len(socket.server.connections) > capacity))
                due = now + int(np.flatnonzero(np.frombuffer(message, "<i2"))[-1]) + 1 + latency
            now += len(message) // 2
            if due is not None and due < now + TICK:
                await socket.send(json.dumps({"type": "audio", "after_ms": (due - now) * 1000 / RATE}))
                await socket.send(b"".join(reply[:HEAD_START]))
                due, unsent = None, reply[HEAD_START:]
            elif unsent:
                await socket.send(unsent.pop(0))
                if not unsent:
                    await socket.send('{"type": "end_of_utterance"}')
        await socket.send('{"type": "done"}')


async def main():
    sound = to_pcm16(without_pauses(load_voice("en_US-john-medium").say(REPLY)))
    reply = [sound[start : start + TICK].tobytes() for start in range(0, len(sound), TICK)]

    async def handle(socket):
        with contextlib.suppress(ConnectionClosed):
            await answer(socket, reply, int(sys.argv[1]) if sys.argv[1:] else math.inf)

    async with serve(handle, "127.0.0.1", 0, compression=None, ping_interval=None) as server:
        print(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
