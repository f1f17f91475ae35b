"""A user's own Pipecat bot, over WebSocket or WebRTC."""

import io
import json
import re
import wave
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import-untyped]
from websockets.asyncio.client import ClientConnection

from duplex_sim.agents.interface import Conversation, Line
from duplex_sim.agents.remote.agent import Count, RemoteAgent, Seconds
from duplex_sim.agents.remote.connect import open_socket, over_http
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import AudioFormat, pcm_bytes, pcm_samples
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.opus import DECODED_RATE
from duplex_sim.agents.remote.pipecat.rtvi import PROMPT_MESSAGE, RtviConversation
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, RateLimited, Unreachable, require
from duplex_sim.timebase import RATE

RUNNER = "ws://localhost:7860"
OWN_SERVER = "ws://localhost:8765"  # the default of the transport that serves one client without the runner

_WEBSOCKET_PATH, _OFFER_PATH = "/ws-client", "/api/offer"
_PAGES = ("", "/client")  # the addresses that the runner prints, and that a browser ends up at


@dataclass(kw_only=True)
class Pipecat(RemoteAgent):
    """Your own Pipecat bot, through its WebSocket or WebRTC transport.

    url: the address that Pipecat's runner prints, or a bot's own. Left out, port 8765 is tried too.
    transport: websocket, or webrtc as in Pipecat's quickstart.
    input_rate: the bot's audio_in_sample_rate, since its WebSocket transport does not convert.
    rtvi: false for a bot that has RTVI turned off. It then has no prompt, text, tool calls or keys.
    Needs: a running bot, with serializer=ProtobufFrameSerializer() or, for WebRTC, our [webrtc] extra.
    """

    url: str = RUNNER
    transport: Literal["websocket", "webrtc"] = "websocket"
    input_rate: int = 16_000
    rtvi: bool = True
    handshake_timeout_s: Seconds = 30  # the runner builds a bot, models and all, for each call
    max_conversations: Count | None = 1

    reports_hang_up = True

    def __post_init__(self) -> None:
        self.url = re.sub(r"^http", "ws", self.url)  # one address serves both transports
        super().__post_init__()
        self.takes_prompt = self.reports_tools = self.takes_keys = self.rtvi
        self.note = (
            f"The prompt reaches the bot only if its own code handles the RTVI message '{PROMPT_MESSAGE}'."
            if self.rtvi
            else "The prompt does not reach the bot."
        )
        if self.transport == "webrtc":
            require("aiortc", "webrtc", "transport=webrtc")
            self.input_rate, self.output_rate, self.continuous = RATE, DECODED_RATE, True
        else:
            self.note += " A bot that keeps one pipeline for all its clients may remember earlier cases."

    def open(self, line: Line) -> Conversation:
        if self.transport == "webrtc":
            from duplex_sim.agents.remote.pipecat.webrtc import PipecatOverWebRtc

            return PipecatOverWebRtc(line, self)
        return PipecatOverWebSocket(line, self)

    def socket_addresses(self) -> list[str]:
        """To try in turn. With no path, it may be the runner or a bot that is its own server."""
        parts = urlsplit(self.url)
        if parts.path.rstrip("/") not in _PAGES:
            return [self.url]
        runner = parts._replace(path=_WEBSOCKET_PATH).geturl()
        return [runner, OWN_SERVER] if self.url == RUNNER else [self.url, runner]

    def offer_address(self) -> str:
        path = urlsplit(self.url).path
        return over_http(self.url, _OFFER_PATH if path.rstrip("/") in (*_PAGES, _WEBSOCKET_PATH) else path)


# The part of Pipecat's protobuf frames that we use, declared here so that Pipecat need not be installed.
# Message: {field: (number, type)}. Only the numbers and types travel; other fields are skipped in parsing.
_SCHEMA: dict[str, dict[str, tuple[int, str]]] = {
    "Audio": {"audio": (3, "bytes"), "sample_rate": (4, "uint32"), "num_channels": (5, "uint32")},
    "Message": {"data": (1, "string")},
    "Interruption": {},
    "Frame": {"audio": (2, "Audio"), "message": (4, "Message"), "interruption": (5, "Interruption")},
}


def _frame_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="frames.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            typed = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, label="LABEL_OPTIONAL", **typed)
    pool = descriptor_pool.DescriptorPool()  # our own, as the user's process may hold Pipecat's too
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Frame"))


Frame = _frame_class()


def audio_frame(samples: Samples, rate: int) -> bytes:
    audio = {"audio": pcm_bytes(samples), "sample_rate": rate, "num_channels": 1}
    return bytes(Frame(audio=audio).SerializeToString())


def message_frame(message: Mapping[str, Any]) -> bytes:
    return bytes(Frame(message={"data": json.dumps(message)}).SerializeToString())


def mono_pcm(audio: Any) -> bytes:
    data = audio.audio
    if data[:4] == b"RIFF" and data[8:12] == b"WAVE":  # with add_wav_header, every frame is a whole file
        with wave.open(io.BytesIO(data)) as file:
            data = file.readframes(file.getnframes())
    if audio.num_channels > 1:
        data = pcm_bytes(pcm_samples(data).reshape(-1, audio.num_channels).mean(axis=1))
    return bytes(data)


_NEVER_READY = (
    "It never said bot-ready. A bot from Pipecat's quickstart has no WebSocket transport, and needs "
    "transport=webrtc; one for a phone line needs the twilio adapter. Otherwise check that its transport has "
    "serializer=ProtobufFrameSerializer() and, if it has RTVI turned off, give rtvi=false."
)


class PipecatOverWebSocket(RtviConversation, SocketConversation):
    protocol = "pipecat"

    def __init__(self, line: Line, agent: Pipecat) -> None:
        super().__init__(line, agent)
        self._playback = Playback(line, RATE)
        self._connected_to: str | None = None
        self._has_messages = False
        self._announced = False  # the bot said that it started, so it will say when it stops

    def explain_start(self, error: AgentError) -> AgentError:
        return error if self._has_messages or not self.reached else Unreachable(f"{error} {_NEVER_READY}")

    async def open_socket(self) -> ClientConnection:
        refusals = []
        for address in self.agent.socket_addresses():
            try:
                socket, self._connected_to = await open_socket(address, {}, self.agent.tls), address
                return socket
            except RateLimited:
                raise
            except Unreachable as refusal:
                refusals.append(refusal)
        raise refusals[0]

    async def send(self, message: Message) -> None:
        await super().send(message_frame(message) if isinstance(message, Mapping) else message)

    async def send_audio(self, frame: Samples) -> None:
        self._playback.tick(ends_after_gap=not self._announced)
        await self.send(audio_frame(frame, self.agent.input_rate))

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, str):
            raise AgentError(
                "The bot sent a malformed message: text, where a protobuf frame was expected. "
                "Give its transport serializer=ProtobufFrameSerializer()."
            )
        frame = Frame.FromString(message)
        if frame.HasField("audio"):
            audio = AudioFormat("pcm", frame.audio.sample_rate)
            self.speak(self._playback.queue(mono_pcm(frame.audio), audio))
        elif frame.HasField("interruption"):  # `bot-interrupted` comes later, and could cut the next reply
            self._playback.clear()
        elif frame.HasField("message"):
            self._has_messages = True
            self.on_json(read_json(frame.message.data))

    def on_rtvi(self, kind: str, message_id: str | None, data: dict[str, Any]) -> None:
        super().on_rtvi(kind, message_id, data)
        if kind == "bot-started-speaking":
            self._announced = True
            self._playback.begin_utterance()
        elif kind == "bot-stopped-speaking":
            self._announced = False
            self._playback.end_utterance()

    def on_words(self, words: str) -> None:
        self._playback.add_words(words)

    async def on_close(self) -> None:
        self._playback.disconnect()  # Pipecat's clients stop their player
        self.hang_up()

    def details(self) -> dict[str, Any]:
        return super().details() | {"address": self._connected_to, "flush": "on the bot's interruption frame"}
