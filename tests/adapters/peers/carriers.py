"""Bots for each carrier's stream. They have a G.711 of their own: libsndfile's."""

import base64
import io
import json

import soundfile
import soxr

from tests.adapters.peer import Peer


class TwilioPeer(Peer):
    spec = "twilio:url=ws://{address}/media,prompt_parameter=prompt"
    gives_text = greets = False
    rate, subtype = 8000, "ULAW"
    stream_key, parameters_key = "streamSid", "customParameters"

    async def say(self, event, **body):
        await self.socket.send(json.dumps({"event": event, self.stream_key: self.stream_id} | body))

    async def greet(self):
        self.messages = [json.loads(await self.socket.recv()) for _ in range(2)]
        self.start, self.stream_id = self.messages[1]["start"], self.messages[1][self.stream_key]
        self.prompt = self.start[self.parameters_key].get("prompt")

    async def reject(self):
        await self.socket.close(1008, "unknown call")

    async def listen(self):
        stream = soxr.ResampleStream(self.rate, 24_000, 1, quality="QQ")  # this quality holds nothing back
        async for data in self.socket:
            if isinstance(data, str):
                self.messages.append(message := json.loads(data))
                data = message["event"] == "media" and base64.b64decode(message["media"]["payload"])
            if data:
                samples, _ = soundfile.read(io.BytesIO(data), dtype="float32", channels=1, **self.raw)
                yield stream.resample_chunk(samples)

    async def speak(self, samples, text=None, last=True):
        soundfile.write(
            data := io.BytesIO(), soxr.resample(samples, 24_000, self.rate).clip(-1, 1), **self.raw
        )
        await self.play(data.getvalue())

    async def play(self, data):
        await self.say("media", media={"payload": base64.b64encode(data).decode()})

    async def mark(self, name):
        await self.say("mark", mark={"name": name})

    async def clear(self):
        await self.say("clear")

    @property
    def raw(self):
        return {"samplerate": self.rate, "format": "RAW", "subtype": self.subtype, "endian": "LITTLE"}

    @property
    def marks(self):
        return [mark["name"] for mark in self.got("mark")]

    @property
    def keys(self):
        return [key["digit"] for key in self.got("dtmf")]

    def got(self, event, field=None):
        return [message[field or event] for message in self.messages if message["event"] == event]


class TelnyxPeer(TwilioPeer):
    spec = "telnyx:url=ws://{address}/media,prompt_parameter=prompt,codec=PCMA"
    subtype, stream_key, parameters_key = "ALAW", "stream_id", "custom_parameters"


class ExotelPeer(TwilioPeer):
    spec = "exotel:url=ws://{address}/media,prompt_parameter=prompt"
    subtype, stream_key, parameters_key = "PCM_16", "stream_sid", "custom_parameters"


class PlivoPeer(TwilioPeer):
    spec = "plivo:url=ws://{address}/media,prompt_parameter=prompt"
    stream_key = "streamId"

    async def greet(self):
        self.messages = [json.loads(await self.socket.recv())]
        self.start = self.messages[0]["start"]
        self.stream_id = self.start["streamId"]
        self.prompt = json.loads(self.messages[0]["extra_headers"]).get("prompt")

    async def play(self, data):
        media = {"contentType": "audio/x-mulaw", "sampleRate": 8000}
        await self.say("playAudio", media=media | {"payload": base64.b64encode(data).decode()})

    async def mark(self, name):
        await self.say("checkpoint", name=name)

    async def clear(self):
        await self.say("clearAudio")

    @property
    def marks(self):
        return self.got("playedStream", "name")


class VonagePeer(TwilioPeer):
    spec = "vonage:url=ws://{address}/media,prompt_parameter=prompt"
    rate, subtype = 16_000, "PCM_16"

    async def greet(self):
        self.messages = [json.loads(await self.socket.recv())]
        self.start = self.messages[0]
        self.prompt = self.start.get("prompt")

    async def play(self, data):
        await self.socket.send(data)

    async def mark(self, name):
        await self.socket.send(json.dumps({"action": "notify", "payload": {"name": name}}))

    async def clear(self):
        await self.socket.send(json.dumps({"action": "clear"}))

    @property
    def marks(self):
        return [payload["name"] for payload in self.got("websocket:notify", "payload")]

    @property
    def keys(self):
        return self.got("websocket:dtmf", "digit")


PEERS = [TwilioPeer, TelnyxPeer, ExotelPeer, PlivoPeer, VonagePeer]
