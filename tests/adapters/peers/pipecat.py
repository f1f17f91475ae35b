"""A Pipecat bot's WebSocket transport. It shares our schema; test_pipecat.py holds Pipecat's own bytes."""

import json

import numpy as np
import soxr

from duplex_sim.agents.remote.pipecat import Frame, audio_frame, message_frame
from duplex_sim.audio.samples import from_pcm16
from tests.adapters.peer import Peer


class PipecatPeer(Peer):
    spec = "pipecat:url=ws://{address}"

    async def say(self, kind, **data):
        await self.socket.send(message_frame({"label": "rtvi-ai", "type": kind, "data": data}))

    async def greet(self):
        prompt, ready = [json.loads(Frame.FromString(await self.socket.recv()).message.data) for _ in "12"]
        assert (prompt["type"], ready["type"]) == ("client-message", "client-ready")
        self.messages = []
        self.prompt = prompt["data"]["d"]["prompt"]
        await self.say("bot-ready", version="2.3.0")

    async def reject(self):
        await self.say("error", error="The speech service refused its key.", fatal=False)

    async def listen(self):
        stream = soxr.ResampleStream(16_000, 24_000, 1, quality="QQ")  # this quality holds nothing back
        async for message in self.socket:
            if (frame := Frame.FromString(message)).HasField("message"):
                self.messages.append(json.loads(frame.message.data))
                continue
            audio = frame.audio
            assert (audio.sample_rate, audio.num_channels) == (16_000, 1)
            yield stream.resample_chunk(from_pcm16(np.frombuffer(audio.audio, "<i2")))

    async def speak(self, samples, text=None, last=True):
        await self.say("bot-started-speaking")
        await self.socket.send(audio_frame(samples, 24_000))
        for word in (text or "").split():
            await self.say("bot-tts-text", text=word)
        if last:
            await self.say("bot-stopped-speaking")


PEERS = [PipecatPeer]
