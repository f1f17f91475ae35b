"""A push-to-talk server in Fun-Audio-Chat's protocol."""

import json

import numpy as np
import sphn

from duplex_sim.timebase import RATE
from tests.adapters.peer import Peer

PACKET = 960


class FunAudioChatPeer(Peer):
    spec = "fun-audio-chat:url=ws://{address}/api/chat"
    reply_at_s = 1.2
    lateness_s = 0.6  # our endpoint decides, and not the server

    def __init__(self, socket):
        super().__init__(socket)
        self.writer = sphn.OpusStreamWriter(RATE)
        self.spoken, self.pages = None, b""

    async def greet(self):
        await self.socket.send(b"\x00\x00\x00")
        self.prompt = json.loads((await self.socket.recv())[1:])["system_prompt"]

    async def reject(self):
        await self.socket.send(b"\x05Processing failed: no model")

    async def listen(self):
        async for message in self.socket:
            if message == b"\x03\x00":
                reader, recorded = sphn.OpusStreamReader(RATE), []
            elif message[0] == 1:
                recorded.append(reader.append_bytes(message[1:]))
            elif message == b"\x03\x02":
                await self.socket.send(b"\x02[Processing...]")
                yield np.concatenate(recorded)

    def is_due(self, heard):
        return True

    async def speak(self, samples, text=None, last=True):
        if not np.array_equal(samples, self.spoken):  # encoding a whole flood would take many seconds
            packets = np.pad(samples, (0, -len(samples) % PACKET)).reshape(-1, PACKET)
            self.spoken, self.pages = samples, b"".join(map(self.writer.append_pcm, packets))
        await self.socket.send(b"\x01" + self.pages)
        if text:
            for word in text.split():
                await self.socket.send(b"\x02" + word.encode())
            await self.socket.send(f"\x02\n[Final: {text}]".encode())


PEERS = [FunAudioChatPeer]
