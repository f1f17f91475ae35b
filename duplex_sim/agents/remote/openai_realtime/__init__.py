"""OpenAI's Realtime protocol, over WebSocket or WebRTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import Field

from duplex_sim.agents.interface import Conversation, Line, Tool
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.connect import vendor_key
from duplex_sim.agents.remote.hosted import END_CALL
from duplex_sim.agents.remote.openai_realtime.session import PCM
from duplex_sim.agents.remote.openai_realtime.websocket import OverWebSocket
from duplex_sim.agents.remote.opus import DECODED_RATE
from duplex_sim.credentials import KEY_HOSTS, key_for
from duplex_sim.errors import InputError, Unreachable, require

VENDOR_HOST = "api.openai.com"

_AZURE_DOMAINS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_TRANSCRIBER = "gpt-transcribe"
_BETA_FIELDS = {"modalities", "input_audio_format", "output_audio_format", "turn_detection", "voice"}


def is_azure(url: str) -> bool:
    """By the host or, behind a gateway, by the parameters that only Azure has."""
    parts = urlsplit(url)
    named = (parts.hostname or "").endswith(_AZURE_DOMAINS)
    return named or not parse_qs(parts.query).keys().isdisjoint({"deployment", "api-version"})


def authorisation(url: str) -> dict[str, str]:
    if is_azure(url):
        # Anyone can have a host under Azure's domains, so such a host must be listed like any other.
        if key := key_for(url, "AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"):
            return {"api-key": key}
        parts = urlsplit(url)
        if (parts.hostname or "").endswith(_AZURE_DOMAINS) and "api-key" not in parse_qs(parts.query):
            raise Unreachable(
                f"Azure needs a key. Set AZURE_OPENAI_API_KEY, and add {parts.hostname} to {KEY_HOSTS}."
            )
    key = vendor_key(url, VENDOR_HOST, "OPENAI_API_KEY")
    return {"Authorization": f"Bearer {key}"} if key else {}


@dataclass(kw_only=True)
class OpenAIRealtime(RemoteAgent):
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
    end_call: true to give the model a tool of that name, with which it can hang up.
    Needs: OPENAI_API_KEY for OpenAI's own host or AZURE_OPENAI_API_KEY for Azure, and
    the [webrtc] extra for transport=webrtc.
    """

    url: str = f"wss://{VENDOR_HOST}/v1/realtime"
    model: str = "gpt-realtime-2.1"
    voice: str | None = None
    vad: Literal["server", "semantic"] = "server"
    endpoint_ms: Annotated[int, Field(ge=0, le=60_000)] | None = None
    eagerness: Literal["low", "medium", "high"] | None = None
    yields: bool = True
    beta: bool = False
    transport: Literal["websocket", "webrtc"] = "websocket"
    transcribe: bool = False
    end_call: bool = False

    reports_tools = takes_keys = True

    def __post_init__(self) -> None:
        if self.transport == "webrtc":
            require("aiortc", "webrtc", "transport=webrtc")
            self.url = re.sub(r"^http", "ws", self.url)  # one address serves both transports
            self.output_rate = DECODED_RATE
            self.continuous, self.note = True, _WEBRTC_NOTE
            self.max_conversations = self.max_conversations or 2  # more make each other's codecs late
        super().__post_init__()
        if self.vad == "server" and self.eagerness:
            raise InputError("openai-realtime: eagerness belongs to vad=semantic. Add that, or leave it out.")
        if self.vad == "semantic" and self.endpoint_ms is not None:
            raise InputError("openai-realtime: endpoint_ms belongs to vad=server. Use eagerness instead.")
        # The hosted models never close a call themselves. A compatible server may.
        hosted = urlsplit(self.url).hostname == VENDOR_HOST or is_azure(self.url)
        self.reports_hang_up = self.end_call or not hosted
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
        parts = urlsplit(self.url)
        if self._model_in_url():
            return self.url
        name = "deployment" if "api-version" in parse_qs(parts.query) else "model"  # Azure's dated versions
        query = "&".join(filter(None, [parts.query, urlencode({name: self.model})]))
        return parts._replace(query=query).geturl()

    def headers(self) -> dict[str, str]:
        return authorisation(self.url) | ({"OpenAI-Beta": "realtime=v1"} if self.beta else {})

    def wants_beta(self, greeting: dict[str, Any]) -> bool:
        """By the session that the server opened with."""
        return self.beta or ("type" not in greeting and not _BETA_FIELDS.isdisjoint(greeting))

    def session(self, prompt: str, tools: Sequence[Tool], beta: bool) -> dict[str, Any]:
        """An empty prompt is sent too: leaving it out would keep the server's own persona."""
        turns: dict[str, Any] = {
            "type": f"{self.vad}_vad",
            "create_response": True,
            "interrupt_response": self.yields,
        }
        if self.endpoint_ms is not None:
            turns["silence_duration_ms"] = self.endpoint_ms
        if self.eagerness:
            turns["eagerness"] = self.eagerness
        voice = {"voice": self.voice} if self.voice else {}
        declared = [{"type": "function", **vars(tool)} for tool in [*tools, *[END_CALL] * self.end_call]]
        functions = {"tools": declared} if declared else {}
        transcription = {"model": _TRANSCRIBER}
        if beta:
            return {
                "instructions": prompt,
                "modalities": ["text", "audio"],
                "input_audio_format": "pcm16",
                "output_audio_format": "pcm16",
                "turn_detection": turns,
                **voice,
                **functions,
                **({"input_audio_transcription": transcription} if self.transcribe else {}),
            }
        heard = {"format": PCM, "turn_detection": turns}
        if self.transcribe:
            heard["transcription"] = transcription
        return {
            "type": "realtime",
            "instructions": prompt,
            "output_modalities": ["audio"],
            "audio": {"input": heard, "output": {"format": PCM, **voice}},
            **functions,
        }


_WEBRTC_NOTE = "Over WebRTC the words of a reply that was cut are an estimate."
