"""ElevenLabs Agents and Deepgram's Voice Agent API. The vendors' clients call these too."""

import base64
import json

import numpy as np
import soxr

from tests.adapters.peer import Peer


def to_bytes(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def to_samples(data):
    return np.frombuffer(data, "<i2").astype(np.float32) / 32768


class ElevenLabsPeer(Peer):
    spec = "elevenlabs:url=ws://{address},agent_id=agent_1,send_prompt=true"
    event_id = 1

    async def say(self, kind, key=None, **body):
        await self.socket.send(json.dumps({"type": kind, key or f"{kind}_event": body}))

    async def greet(self):
        self.messages = []  # all from the client but the first and the audio
        self.first = json.loads(await self.socket.recv())
        assert self.first["type"] == "conversation_initiation_client_data"
        self.prompt = (
            self.first["conversation_config_override"].get("agent", {}).get("prompt", {}).get("prompt")
        )
        formats = {"user_input_audio_format": "pcm_16000", "agent_output_audio_format": "pcm_24000"}
        await self.say("conversation_initiation_metadata", conversation_id="conv_1", **formats)
        await self.say("ping", event_id=1, ping_ms=None)

    async def reject(self):
        await self.socket.recv()
        await self.socket.close(1008, "Override for field 'prompt' is not allowed by config.")

    async def listen(self):
        stream = soxr.ResampleStream(16_000, 24_000, 1, quality="QQ")  # this quality holds nothing back
        async for text in self.socket:
            if "user_audio_chunk" in (message := json.loads(text)):
                yield stream.resample_chunk(to_samples(base64.b64decode(message["user_audio_chunk"])))
            else:
                self.messages.append(message)

    async def speak(self, samples, text=None, last=True):
        audio = base64.b64encode(to_bytes(samples)).decode()
        await self.say("audio", audio_base_64=audio, event_id=self.event_id)
        if text:
            await self.say("agent_response", agent_response=text, event_id=self.event_id)

    async def interrupt(self):
        await self.say("interruption", event_id=self.event_id)

    async def call_tool(self, name, arguments):
        call = {"tool_name": name, "tool_call_id": name, "event_id": self.event_id}
        if name == "end_call":
            ending = {"tool_type": "system", "is_error": False, "is_called": True}
            await self.say("agent_tool_response", "agent_tool_response", **call, **ending)
        else:
            await self.say(
                "client_tool_call", "client_tool_call", **call, parameters=arguments, expects_response=True
            )


class DeepgramPeer(Peer):
    spec = "deepgram:url=ws://{address}"

    async def say(self, kind, **body):
        await self.socket.send(json.dumps({"type": kind, **body}))

    async def greet(self):
        self.messages = []  # all from the client but the first and the audio
        await self.say("Welcome", request_id="request-1")
        self.first = json.loads(await self.socket.recv())
        assert (self.first["type"], self.first["audio"]["input"]["sample_rate"]) == ("Settings", 24_000)
        self.prompt = self.first["agent"]["think"]["prompt"]
        await self.say("SettingsApplied")

    async def reject(self):
        await self.say("Welcome", request_id="request-1")
        await self.socket.recv()
        await self.say("Error", code="INVALID_SETTINGS", description="No such model.")

    async def listen(self):
        async for message in self.socket:
            if isinstance(message, bytes):
                yield to_samples(message)
            else:
                self.messages.append(json.loads(message))

    async def speak(self, samples, text=None, last=True):
        if text:
            await self.say("ConversationText", role="assistant", content=text)
        await self.say("AgentStartedSpeaking", total_latency=0.5, tts_latency=0.125, ttt_latency=0.25)
        await self.socket.send(to_bytes(samples))
        if last:
            await self.say("AgentAudioDone")

    async def interrupt(self):
        await self.say("UserStartedSpeaking")

    async def call_tool(self, name, arguments):
        call = {"id": name, "name": name, "arguments": json.dumps(arguments), "client_side": True}
        await self.say("FunctionCallRequest", functions=[call])


PEERS = [ElevenLabsPeer, DeepgramPeer]
