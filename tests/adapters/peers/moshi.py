"""Servers in Moshi's protocol. Each dialect has its upstream's habits in ordering and packing messages."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import sphn

from duplex_sim.timebase import RATE
from tests.adapters.peer import Peer

STEP, PACKET = 1920, 960


class MoshiPeer(Peer):
    spec = "moshi:url=ws://{address}/api/chat"
    streams = True
    takes_prompt = False
    lateness_s = 0.0865  # one step, and the codec
    skipped = STEP  # samples at the start that get no answer
    kept = 0  # samples that its encoder always holds back

    def __init__(self, socket):
        super().__init__(socket)
        self.reader, self.writer = sphn.OpusStreamReader(RATE), sphn.OpusStreamWriter(RATE)
        self.unsent, self.to_skip = np.zeros(0, np.float32), self.skipped

    async def greet(self):
        await self.socket.send(b"\x00")

    async def reject(self):
        self.socket.transport.abort()

    async def listen(self):
        pending = np.zeros(0, np.float32)
        async for message in self.socket:
            assert message[0] == 1
            pending = np.concatenate([pending, self.reader.append_bytes(message[1:])])
            while len(pending) >= STEP:
                yield pending[:STEP]
                pending = pending[STEP:]

    async def speak(self, samples, text=None, last=True):
        self.unsent = np.concatenate([self.unsent, samples[self.to_skip :]])
        self.to_skip = max(0, self.to_skip - len(samples))
        pages = b""
        while len(self.unsent) >= PACKET + self.kept:
            pages += self.writer.append_pcm(self.unsent[:PACKET])
            self.unsent = self.unsent[PACKET:]
        if pages:
            await self.send_pages(pages)
        if text:
            await self.send_text(text)

    async def send_pages(self, pages):
        await self.socket.send(b"\x01" + pages)

    async def send_text(self, text):
        for word in text.split():
            await self.socket.send(b"\x02 " + word.encode())


class PersonaPlexPeer(MoshiPeer):
    spec = "personaplex:url=ws://{address}/api/chat"
    takes_prompt = True
    skipped = 0

    async def greet(self):
        self.query = parse_qs(urlsplit(self.socket.request.path).query)  # this leaves out empty values
        if not {"text_prompt", "voice_prompt"} <= self.query.keys():
            return await self.reject()
        (self.prompt,) = self.query["text_prompt"]
        await super().greet()


class FlmAudioPeer(MoshiPeer):
    spec = "flm-audio:url=ws://{address}/api/chat"

    async def send_pages(self, pages):
        for part in (pages[:31], pages[31:]):  # messages need not end where pages do
            await super().send_pages(part)

    async def send_text(self, text):
        await super().send_text(text)
        await self.socket.send(b"\x02\n")


PEERS = [PersonaPlexPeer, MoshiPeer, FlmAudioPeer]
