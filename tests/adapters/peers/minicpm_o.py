"""MiniCPM-o's gateway, as a client sees it."""

import base64
import json

import numpy as np
import soxr

from tests.adapters.peer import Peer


class MiniCpmOPeer(Peer):
    spec = "minicpm-o:url=ws://{address}/v1/realtime"
    streams = True
    lateness_s = 1.0

    async def say(self, kind, /, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def delta(self, kind, **fields):
        metrics = {"kv_cache_length": 100 + 20 * len(self.steps)}
        await self.say("response.output.delta", kind=kind, input_id=self.input_id, metrics=metrics, **fields)

    async def admit(self):
        assert self.socket.request.path == "/v1/realtime?mode=audio"
        await self.say("session.queue_done")
        first = json.loads(await self.socket.recv())
        assert first["type"] == "session.init"
        self.payload, self.prompt, self.steps = first["payload"], first["payload"]["system_prompt"], []

    async def greet(self):
        await self.admit()
        await self.say("session.created", session_id="one", mode="full_duplex")

    async def reject(self):
        await self.admit()
        await self.say("session.closed", reason="backend_error", diagnostic={"message": "bad config"})
        await self.socket.close()

    async def listen(self):
        async for message in self.socket:
            event = json.loads(message)
            if event["type"] == "session.close":
                await self.say("session.closed", reason=event["reason"])
                return
            self.input_id = event["input"]["input_id"]
            self.steps.append(np.frombuffer(base64.b64decode(event["input"]["audio"]), "<f4"))
            assert len(self.steps[-1]) == 16_000
            yield soxr.resample(self.steps[-1], 16_000, 24_000)

    async def speak(self, samples, text=None, last=True):
        if not samples.any():
            return await self.delta("listen")
        if text:
            await self.delta("text", text=text)
        await self.delta("audio", audio=base64.b64encode(samples.astype("<f4").tobytes()).decode())


PEERS = [MiniCpmOPeer]
