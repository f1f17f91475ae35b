"""Servers for the pcm protocol, which share no code with the adapter."""

import json

import numpy as np

from tests.adapters.peer import Peer


class PcmTurns(Peer):
    spec = "pcm:url=ws://{address},lockstep=true"
    probes = 1

    async def tell(self, kind, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def read_start(self):
        await self.tell("hello", version=1, lockstep=True, continuous=self.streams)
        self.prompt = json.loads(await self.socket.recv())["prompt"]

    async def greet(self):
        await self.read_start()
        await self.tell("done")

    async def reject(self):
        await self.read_start()
        await self.tell("error", text="The prompt is too long.")

    async def listen(self):
        async for message in self.socket:
            if isinstance(message, bytes):
                yield np.frombuffer(message, "<i2").astype(np.float32) / 32768
            await self.tell("done")

    async def speak(self, samples, text=None, last=True):
        if text:
            await self.tell("text", text=text)
        await self.socket.send((samples * 32767).astype("<i2").tobytes())
        if last and not self.streams:
            await self.tell("end_of_utterance")


class PcmStream(PcmTurns):
    streams = True
    lateness_s = 0.02


PEERS = [PcmTurns, PcmStream]
