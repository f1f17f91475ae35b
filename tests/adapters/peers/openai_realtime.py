"""Realtime servers. The full ones check both directions against the `openai` package's types."""

import json

from openai.types.beta import realtime as beta
from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter

from duplex_sim.agents.remote.encoding import from_base64, pcm_bytes, pcm_samples, to_base64
from tests.adapters.peer import Peer

USAGE = {"total_tokens": 30, "output_tokens": 20, "output_token_details": {"audio_tokens": 15}}


def checked(kind, event):
    """The package's types let unknown fields pass, which would hide a misspelt setting."""

    def refuse_unknown(value):
        if isinstance(value, BaseModel):
            assert not value.model_extra, f"{type(value).__name__} has no {list(value.model_extra)}"
            for _, field in value:
                refuse_unknown(field)

    refuse_unknown(kind.validate_python(event))
    return event


class Realtime(Peer):
    spec = "openai-realtime:url=ws://{address}/v1/realtime"
    client_events, server_events = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)
    greeting = (("type", "realtime"), ("instructions", "You are the default persona."))
    audio = "response.output_audio"

    def __init__(self, socket):
        super().__init__(socket)
        self.events = []  # all from the client but audio
        self.started = set()

    async def emit(self, kind, **fields):
        event = checked(self.server_events, {"type": kind, "event_id": "event", **fields})
        await self.socket.send(json.dumps(event))

    def read(self, message):
        event = checked(self.client_events, json.loads(message))
        if event["type"] != "input_audio_buffer.append":
            self.events.append(event)
        return event

    async def settings(self):
        await self.emit("session.created", session=dict(self.greeting))
        session = self.read(await self.socket.recv())["session"]
        self.prompt = session["instructions"]
        return session

    async def greet(self):
        await self.emit("session.updated", session=await self.settings())

    async def reject(self):
        await self.settings()
        error = {"type": "invalid_request_error", "message": "No such voice.", "param": "session.voice"}
        await self.emit("error", error=error)

    async def listen(self):
        async for message in self.socket:
            if (event := self.read(message))["type"] == "input_audio_buffer.append":
                yield pcm_samples(from_base64(event["audio"]))

    async def speak(self, samples, text=None, last=True, number=1):
        ids = {"response_id": f"r{number}", "item_id": f"i{number}", "output_index": 0, "content_index": 0}
        if number not in self.started:
            self.started.add(number)
            await self.emit("response.created", response={"id": f"r{number}", "status": "in_progress"})
        if text:
            await self.emit(f"{self.audio}_transcript.delta", delta=text, **ids)
        await self.emit(f"{self.audio}.delta", delta=to_base64(pcm_bytes(samples)), **ids)
        if last:
            await self.emit(f"{self.audio}.done", **ids)
            await self.emit(f"{self.audio}_transcript.done", transcript=text or "", **ids)
            await self.done(number)

    async def done(self, number, status="completed", **details):
        response = {"id": f"r{number}", "status": status, "status_details": details, "usage": USAGE}
        await self.emit("response.done", response=response)

    async def user_starts(self):
        await self.emit("input_audio_buffer.speech_started", audio_start_ms=0, item_id="user")

    async def user_stops(self):
        await self.emit("input_audio_buffer.speech_stopped", audio_end_ms=0, item_id="user")


class BetaRealtime(Realtime):
    client_events = TypeAdapter(beta.RealtimeClientEvent)
    server_events = TypeAdapter(beta.RealtimeServerEvent)
    greeting = (("modalities", ["text", "audio"]), ("input_audio_format", "pcm16"))
    audio = "response.audio"


class MinimalRealtime(Realtime):
    """No ids, no transcripts, no response.created and no end of audio but response.done."""

    gives_text = False

    async def emit(self, kind, **fields):
        if not (kind == "response.created" or "transcript" in kind or kind.endswith("audio.done")):
            kept = {key: fields[key] for key in ("delta", "error") if key in fields}
            await self.socket.send(json.dumps({"type": kind, **kept}))


PEERS = [Realtime, BetaRealtime, MinimalRealtime]
