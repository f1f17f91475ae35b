"""The adapter's options, and how each dialect of the protocol spells them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import Field

from duplex_sim.agents.remote.base import RemoteAgent
from duplex_sim.agents.remote.connect import vendor_key
from duplex_sim.errors import InputError

VENDOR_HOST = "api.openai.com"
PCM = {"type": "audio/pcm", "rate": 24_000}
OPUS_RATE = 48_000

_BETA_FIELDS = {"modalities", "input_audio_format", "output_audio_format", "turn_detection", "voice"}


def authorisation(url: str) -> dict[str, str]:
    key = vendor_key(url, VENDOR_HOST, "OPENAI_API_KEY")
    return {"Authorization": f"Bearer {key}"} if key else {}


@dataclass(kw_only=True)
class Settings(RemoteAgent):
    url: str = f"wss://{VENDOR_HOST}/v1/realtime"
    model: str = "gpt-realtime-2.1"
    voice: str | None = None
    vad: Literal["server", "semantic"] = "server"
    endpoint_ms: Annotated[int, Field(ge=0, le=60_000)] | None = None
    eagerness: Literal["low", "medium", "high"] | None = None
    yields: bool = True
    beta: bool = False
    transport: Literal["websocket", "webrtc"] = "websocket"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vad == "server" and self.eagerness:
            raise InputError("openai-realtime: eagerness belongs to vad=semantic. Add that, or leave it out.")
        if self.vad == "semantic" and self.endpoint_ms is not None:
            raise InputError("openai-realtime: endpoint_ms belongs to vad=server. Use eagerness instead.")
        if in_url := parse_qs(urlsplit(self.url).query).get("model"):
            if self.model not in (Settings.model, in_url[0]):
                raise InputError("openai-realtime: the url names another model than model= does. Keep one.")
            self.model = in_url[0]

    def address(self) -> str:
        parts = urlsplit(self.url)
        if "model" in parse_qs(parts.query):
            return self.url
        query = "&".join(filter(None, [parts.query, urlencode({"model": self.model})]))
        return parts._replace(query=query).geturl()

    def headers(self) -> dict[str, str]:
        return authorisation(self.url) | ({"OpenAI-Beta": "realtime=v1"} if self.beta else {})

    def wants_beta(self, greeting: dict[str, Any]) -> bool:
        """By the session that the server opened with."""
        return self.beta or ("type" not in greeting and not _BETA_FIELDS.isdisjoint(greeting))

    def session(self, prompt: str, beta: bool) -> dict[str, Any]:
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
        if beta:
            return {
                "instructions": prompt,
                "modalities": ["text", "audio"],
                "input_audio_format": "pcm16",
                "output_audio_format": "pcm16",
                "turn_detection": turns,
                **voice,
            }
        return {
            "type": "realtime",
            "instructions": prompt,
            "output_modalities": ["audio"],
            "audio": {"input": {"format": PCM, "turn_detection": turns}, "output": {"format": PCM, **voice}},
        }
