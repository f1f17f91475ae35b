"""Deepgram's Voice Agent API: a recogniser, a language model and a voice behind one WebSocket."""

import json
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from duplex_sim.agents.interface import AgentView, Conversation, Line, StageTime, ToolCall, ToolFinished
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.connect import quote, vendor_key
from duplex_sim.agents.remote.encoding import AudioFormat, Transcoder
from duplex_sim.agents.remote.hosted import END_CALL, END_CALL_RESULT, HostedConversation, json_or_text
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE, from_s

HOST = "agent.deepgram.com"

_PATH = "/v1/agent/converse"
_GOODBYE_BEGINS_WITHIN = from_s(3)  # of the call to `end_call`; after that, the model has no more to say
_MOST_WARNINGS = 20
_LATENCIES: dict[str, Literal["model", "synthesis"]] = {
    "ttt_latency": "model",
    "ttt_text_latency": "model",
    "tts_latency": "synthesis",
}


@dataclass(kw_only=True)
class Deepgram(RemoteAgent):
    """Deepgram's Voice Agent API, which is given the case's prompt and tools.

    listen: Deepgram's recogniser, such as nova-3 or flux-general-en.
    provider: who serves the language model, such as open_ai, anthropic or google.
    model: the language model's name.
    voice: one of Deepgram's voices.
    greeting: what the agent says when the call begins.
    end_call: true to give the model a tool of that name, with which it can hang up.
    Needs: DEEPGRAM_API_KEY.
    """

    url: str = f"wss://{HOST}{_PATH}"
    listen: str = "nova-3"
    provider: str = "open_ai"
    model: str = "gpt-5.4-mini"
    voice: str = "aura-2-thalia-en"
    greeting: str | None = None
    end_call: bool = False

    note = "The server takes its own turns, and its times include the network."
    reports_tools = takes_keys = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reports_hang_up = self.end_call or urlsplit(self.url).hostname != HOST

    def open(self, line: Line) -> Conversation:
        return _DeepgramConversation(line, self)


def _speech_service(model: str) -> dict[str, Any]:
    """The Flux models are served by version 2 of each speech API."""
    return {
        "provider": {
            "type": "deepgram",
            "version": "v2" if model.startswith("flux") else "v1",
            "model": model,
        }
    }


class _DeepgramConversation(HostedConversation):
    protocol = "deepgram"

    def __init__(self, line: Line, agent: Deepgram) -> None:
        super().__init__(line, agent)
        self._options, self._playback = agent, Playback(line, RATE)
        self._transcoder = Transcoder(RATE, AudioFormat("pcm", RATE))
        self._is_ready = False
        self._timed: set[str] = set()  # the stages of this reply that the server has reported
        self._ending_at: int | None = None  # when to hang up, unless a goodbye has begun by then
        self._cancelled: set[str] = set()  # the ids of tool calls
        self._warnings: list[str] = []

    def address(self) -> str:
        parts = urlsplit(self._options.url)
        return parts._replace(path=parts.path.rstrip("/") or _PATH).geturl()

    def headers(self) -> dict[str, str]:
        key = vendor_key(self._options.url, HOST, "DEEPGRAM_API_KEY")
        return {"Authorization": f"Token {key}"} if key else {}

    async def handshake(self) -> None:
        options, audio = self._options, {"encoding": "linear16", "sample_rate": RATE}
        think: dict[str, Any] = {"provider": {"type": options.provider, "model": options.model}}
        think["prompt"] = self.line.prompt
        if tools := [*self.line.tools, *[END_CALL] * options.end_call]:
            think["functions"] = [vars(tool) for tool in tools]
        agent = {
            "listen": _speech_service(options.listen),
            "think": think,
            "speak": _speech_service(options.voice),
        }
        await self.send(
            {
                "type": "Settings",
                "audio": {"input": audio, "output": audio | {"container": "none"}},
                "agent": agent | ({"greeting": options.greeting} if options.greeting else {}),
            }
        )
        while not self._is_ready:
            self.on_message(await self.receive())

    async def send_audio(self, frame: Samples) -> None:
        playback = self._playback
        playback.tick(ends_after_gap=False)
        await self.send(self._transcoder.encode(frame))
        if self._ending_at is not None and playback.now >= self._ending_at and not playback.is_open:
            self.hang_up()

    async def send_text(self, text: str) -> None:
        await self.send({"type": "InjectUserMessage", "content": text})

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        if call.id not in self._cancelled:
            await self.send(_response(call, result))

    def on_message(self, message: str | bytes) -> None:
        playback = self._playback
        if isinstance(message, bytes):
            return self.speak(playback.queue(self._transcoder.decode(message, not playback.has_open_audio)))
        fields = read_json(message)
        match fields["type"]:
            case "SettingsApplied":
                self._is_ready = True
            case "UserStartedSpeaking":
                self.line.send(AgentView("speech_started"))
                playback.clear()
            case "ConversationText" if fields["role"] == "user":
                self._timed.clear()
                self.line.send(AgentView("turn_ended"))
                self.line.send(StageTime("endpointing"))  # no event tells the recogniser's share of it
                self.line.send(AgentView("transcript", fields["content"]))
            case "ConversationText":
                playback.begin_utterance()
                playback.add_words(fields["content"])
                self._ending_at = self._ending_at and playback.now  # the goodbye has begun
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
                self._cancelled.update(function["id"] for function in fields["functions"])
            case "Warning" if len(self._warnings) < _MOST_WARNINGS:
                self._warnings.append(quote(fields.get("description")))
            case "Error":
                said = quote(f"{fields.get('code')}: {fields.get('description')}")
                if not self._is_ready:
                    raise Unreachable(f"The server rejected the settings ({said}). Check the options.")
                raise AgentError(f"The server reported an error ({said}).")

    def _on_latencies(self, fields: dict[str, Any]) -> None:
        """Both messages may report the same stage."""
        for name, stage in _LATENCIES.items():
            if fields.get(name) is not None and stage not in self._timed:
                self._timed.add(stage)
                self.line.send(StageTime(stage, max(0, fields[name]) * 1000))

    def _on_call(self, function: dict[str, Any]) -> None:
        arguments = json_or_text(function["arguments"])
        arguments = arguments if isinstance(arguments, dict) else {}  # no check can match the model's slip
        call = ToolCall(function["name"], arguments, function["id"], own=not function["client_side"])
        if self._options.end_call and call.name == END_CALL.name:
            self._ending_at = self._playback.now + _GOODBYE_BEGINS_WITHIN
            self.post(_response(call, END_CALL_RESULT))
        else:
            self.line.send(call)

    def details(self) -> dict[str, Any]:
        settings = {name: getattr(self._options, name) for name in ("listen", "provider", "model", "voice")}
        return {
            "settings": settings,
            "flush": "at the server's UserStartedSpeaking",
            "warnings": self._warnings,
        }


def _response(call: ToolCall, result: Any) -> dict[str, Any]:
    content = json.dumps(result, ensure_ascii=False)
    return {"type": "FunctionCallResponse", "id": call.id, "name": call.name, "content": content}
