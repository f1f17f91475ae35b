"""OpenAI's Realtime protocol, over WebSocket or WebRTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from duplex_sim.agents.interface import Conversation, Line, Tool
from duplex_sim.agents.remote.agent import Milliseconds
from duplex_sim.agents.remote.connect import with_query
from duplex_sim.agents.remote.hosted import given
from duplex_sim.agents.remote.openai_realtime.session import PCM, OpenAIAgent
from duplex_sim.agents.remote.openai_realtime.websocket import OverWebSocket
from duplex_sim.agents.remote.opus import DECODED_RATE
from duplex_sim.errors import InputError, require

_TRANSCRIBER = "gpt-transcribe"
_BETA_FIELDS = {"modalities", "input_audio_format", "output_audio_format", "turn_detection", "voice"}


@dataclass(kw_only=True)
class OpenAIRealtime(OpenAIAgent):
    """OpenAI's Realtime API, or a compatible server. The server's VAD takes the turns.

    model: the model's name.
    voice: one of the server's voices.
    vad: server to end a turn after a silence, or semantic to let a model judge.
    endpoint_ms: the silence that ends a turn, with vad=server.
    eagerness: low, medium or high, with vad=semantic.
    yields: false to let it talk on when the user speaks.
    beta: true for a server that wants the beta protocol and does not show it.
    transport: websocket or webrtc.
    transcribe: true to store what it heard the user say, which the service charges for.
    Needs: OPENAI_API_KEY for OpenAI's own host or AZURE_OPENAI_API_KEY for Azure, and
    the [webrtc] extra for transport=webrtc.
    """

    url: str = f"wss://{OpenAIAgent.host}/v1/realtime"
    model: str = "gpt-realtime-2.1"
    voice: str | None = None
    vad: Literal["server", "semantic"] = "server"
    endpoint_ms: Milliseconds | None = None
    eagerness: Literal["low", "medium", "high"] | None = None
    yields: bool = True
    beta: bool = False
    transport: Literal["websocket", "webrtc"] = "websocket"
    transcribe: bool = False

    def __post_init__(self) -> None:
        if self.transport == "webrtc":
            require("aiortc", "webrtc", "transport=webrtc")
            self.url = re.sub(r"^http", "ws", self.url)  # one address serves both transports
            self.output_rate, self.continuous = DECODED_RATE, True
            self.note = "Over WebRTC the words of a reply that was cut are an estimate."
            self.max_conversations = self.max_conversations or 2  # more make each other's codecs late
        super().__post_init__()
        if self.vad == "server" and self.eagerness:
            raise InputError("openai-realtime: eagerness belongs to vad=semantic. Add that, or leave it out.")
        if self.vad == "semantic" and self.endpoint_ms is not None:
            raise InputError("openai-realtime: endpoint_ms belongs to vad=server. Use eagerness instead.")
        if in_url := self._model_in_url():
            if self.model not in (OpenAIRealtime.model, in_url[0]):
                raise InputError("openai-realtime: the url names another model than model= does. Keep one.")
            self.model = in_url[0]

    def open(self, line: Line) -> Conversation:
        if self.transport == "webrtc":
            from duplex_sim.agents.remote.openai_realtime.webrtc import OverWebRtc

            return OverWebRtc(line, self)
        return OverWebSocket(line, self)

    def _model_in_url(self) -> list[str] | None:
        query = parse_qs(urlsplit(self.url).query)
        return query.get("deployment") or query.get("model")

    def address(self) -> str:
        is_dated = "api-version" in parse_qs(urlsplit(self.url).query)  # as Azure's older versions are
        named = {"deployment" if is_dated else "model": self.model}
        return with_query(self.url, {} if self._model_in_url() else named)

    def http_headers(self) -> dict[str, str]:
        return super().http_headers() | ({"OpenAI-Beta": "realtime=v1"} if self.beta else {})

    def wants_beta(self, greeting: dict[str, Any]) -> bool:
        """By the session that the server opened with."""
        return self.beta or ("type" not in greeting and not _BETA_FIELDS.isdisjoint(greeting))

    def session(self, prompt: str, tools: Sequence[Tool], beta: bool) -> dict[str, Any]:
        """An empty prompt is sent too: leaving it out would keep the server's own persona."""
        turns = {"type": f"{self.vad}_vad", "create_response": True, "interrupt_response": self.yields}
        turns |= given(silence_duration_ms=self.endpoint_ms, eagerness=self.eagerness)
        functions = [{"type": "function", **vars(tool)} for tool in tools]
        session = given(instructions=prompt, tools=functions or None)
        transcription = {"model": _TRANSCRIBER} if self.transcribe else None
        if beta:
            session |= given(turn_detection=turns, voice=self.voice, input_audio_transcription=transcription)
            formats = dict.fromkeys(("input_audio_format", "output_audio_format"), "pcm16")
            return session | formats | {"modalities": ["text", "audio"]}
        heard = given(format=PCM, turn_detection=turns, transcription=transcription)
        audio = {"input": heard, "output": given(format=PCM, voice=self.voice)}
        return session | {"type": "realtime", "output_modalities": ["audio"], "audio": audio}
