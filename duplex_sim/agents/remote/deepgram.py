"""Deepgram's Voice Agent API: a recogniser, a language model and a voice behind one WebSocket."""

import json
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from duplex_sim.agents.interface import AgentView, Conversation, Line, StageTime, ToolCall, ToolFinished
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PCM_24K, pcm_bytes
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.hosted import HostedAgent, HostedConversation, given, json_or_text
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.timebase import RATE, from_s

_PATH = "/v1/agent/converse"
_GOODBYE_BEGINS_WITHIN = from_s(3)  # of the call to `end_call`; after that, the model has no more to say
_MOST_WARNINGS = 20
_LATENCIES: dict[str, Literal["model", "synthesis"]] = {
    "ttt_latency": "model",
    "ttt_text_latency": "model",
    "tts_latency": "synthesis",
}


@dataclass(kw_only=True)
class Deepgram(HostedAgent):
    """Deepgram's Voice Agent API, which is given the case's prompt and tools.

    listen: Deepgram's recogniser, such as nova-3 or flux-general-en.
    provider: who serves the language model, such as open_ai, anthropic or google.
    model: the language model's name.
    voice: one of Deepgram's voices.
    greeting: what the agent says when the call begins.
    Needs: DEEPGRAM_API_KEY.
    """

    host = "agent.deepgram.com"
    url: str = f"wss://{host}{_PATH}"
    listen: str = "nova-3"
    provider: str = "open_ai"
    model: str = "gpt-5.4-mini"  # in Deepgram's docs; OpenAI is retiring every model that the SDK lists
    voice: str = "aura-2-thalia-en"
    greeting: str | None = None

    note = "The server takes its own turns, and its times include the network."

    def address(self) -> str:
        parts = urlsplit(self.url)
        return parts._replace(path=parts.path.rstrip("/") or _PATH).geturl()

    def http_headers(self) -> dict[str, str]:
        return {"Authorization": f"Token {key}"} if (key := self.key("DEEPGRAM_API_KEY")) else {}

    def open(self, line: Line) -> Conversation:
        return _DeepgramConversation(line, self)


def _speech_service(model: str) -> dict[str, Any]:
    """The Flux models are served by version 2 of each speech API."""
    version = "v2" if model.startswith("flux") else "v1"
    return {"provider": {"type": "deepgram", "version": version, "model": model}}


class _DeepgramConversation(HostedConversation, SocketConversation):
    agent: Deepgram
    protocol = "deepgram"

    def __init__(self, line: Line, agent: Deepgram) -> None:
        super().__init__(line, agent)
        self._playback = Playback(line, RATE)
        self._timed: set[str] = set()  # the stages of this reply that the server has reported
        self._ending_at = 0  # when to hang up after `end_call`, unless a goodbye is under way
        self._warnings: list[str] = []

    def opening(self) -> list[Message]:
        agent, audio = self.agent, {"encoding": "linear16", "sample_rate": RATE}
        model = {"type": agent.provider, "model": agent.model}
        think = given(provider=model, prompt=self.line.prompt, functions=list(map(vars, self.tools)) or None)
        listen, speak = _speech_service(agent.listen), _speech_service(agent.voice)
        formats = {"input": audio, "output": audio | {"container": "none"}}
        parts = given(listen=listen, think=think, speak=speak, greeting=agent.greeting or None)
        return [{"type": "Settings", "audio": formats, "agent": parts}]

    async def send_audio(self, frame: Samples) -> None:
        playback = self._playback
        playback.tick(ends_after_gap=False)
        await self.send(pcm_bytes(frame))
        if self.is_ending and playback.now >= self._ending_at and not playback.is_open:
            self.hang_up()

    def text_message(self, text: str) -> Message:
        return {"type": "InjectUserMessage", "content": text}

    def result_message(self, call: ToolCall, result: Any) -> Message:
        content = json.dumps(result, ensure_ascii=False)
        return {"type": "FunctionCallResponse", "id": call.id, "name": call.name, "content": content}

    def on_message(self, message: str | bytes) -> None:
        playback = self._playback
        if isinstance(message, bytes):
            return self.speak(playback.queue(message, PCM_24K))
        fields = read_json(message)
        match fields["type"]:
            case "SettingsApplied":
                self.is_ready = True
            case "UserStartedSpeaking":
                self.line.send(AgentView("speech_started"))
                playback.clear()
            case "ConversationText" if fields["role"] == "user":
                self._timed.clear()
                self.turn_ended(fields["content"])
            case "ConversationText":
                playback.begin_utterance()
                playback.add_words(fields["content"])
                self._ending_at = playback.now  # any goodbye has begun
            case "AgentStartedSpeaking" | "LatencyReport":
                self._on_latencies(fields)
            case "AgentAudioDone":
                playback.end_utterance()
            case "FunctionCallRequest":
                for function in fields["functions"]:
                    self._on_call(function)
            case "FunctionCallResponse":
                self.line.send(ToolFinished(fields.get("id"), json_or_text(fields["content"])))
            case "FunctionCallCancelled":
                self.cancelled.update(function["id"] for function in fields["functions"])
            case "Warning" if len(self._warnings) < _MOST_WARNINGS:
                self._warnings.append(quote(fields.get("description")))
            case "Error":
                raise self.server_error(f"{fields.get('code')}: {fields.get('description')}")

    def _on_latencies(self, fields: dict[str, Any]) -> None:
        """Both messages may report the same stage."""
        for name, stage in _LATENCIES.items():
            if fields.get(name) is not None and stage not in self._timed:
                self._timed.add(stage)
                self.line.send(StageTime(stage, max(0, fields[name]) * 1000))

    def _on_call(self, function: dict[str, Any]) -> None:
        arguments = json_or_text(function["arguments"])
        arguments = arguments if isinstance(arguments, dict) else {}  # no check can match the model's slip
        self._ending_at = self._playback.now + _GOODBYE_BEGINS_WITHIN
        self.on_call(ToolCall(function["name"], arguments, function["id"], own=not function["client_side"]))

    def details(self) -> dict[str, Any]:
        settings = {name: getattr(self.agent, name) for name in ("listen", "provider", "model", "voice")}
        return {"settings": settings, "flush": "at UserStartedSpeaking", "warnings": self._warnings}
