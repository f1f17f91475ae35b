"""A Live server that checks both directions against the `openai` package's types."""

import json

from openai.types.live import ClientEvent, ServerEvent
from pydantic import TypeAdapter

from duplex_sim.agents.remote.encoding import from_base64, pcm_bytes, pcm_samples, to_base64
from tests.adapters.peer import Peer
from tests.adapters.peers.openai_realtime import checked


class Live(Peer):
    spec = "openai-live:url=ws://{address}/v1/live/sessions"
    streams = True
    client_events, server_events = TypeAdapter(ClientEvent), TypeAdapter(ServerEvent)

    async def emit(self, kind, **fields):
        event = {"type": kind, **fields} | ({} if "output_audio" in kind else {"event_id": "event"})
        await self.socket.send(json.dumps(checked(self.server_events, event)))

    async def greet(self):
        self.events = [checked(self.client_events, json.loads(await self.socket.recv()))]
        self.session = {"id": "live", "expires_at": 0, "status": "active", **self.events[0]["session"]}
        self.prompt = self.session["instructions"]
        await self.emit("session.started", session=self.session)

    async def reject(self):
        await self.socket.recv()
        await self.emit("error", error={"type": "invalid_request_error", "code": "bad", "message": "No."})

    async def listen(self):
        async for message in self.socket:
            event = checked(self.client_events, json.loads(message))
            if event["type"] == "session.input_audio.append":
                yield pcm_samples(from_base64(event["audio"]))
                continue
            self.events.append(event)
            if event["type"] == "session.close":
                await self.end("close_requested")
                return

    async def end(self, reason):
        await self.emit("session.closed", reason=reason, session=self.session, usage={"seconds": 3})

    async def speak(self, samples, text=None, last=True):
        await self.emit("session.output_audio.delta", delta=to_base64(pcm_bytes(samples)))
        if text:
            await self.emit("session.output_transcript.delta", delta=text, start_ms=0, end_ms=0)


PEERS = [Live]
