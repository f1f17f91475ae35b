"""Gemini's Live API: turns that the server's VAD takes, with replies that come in bursts."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from duplex_sim.agents.interface import AgentView, Audio, Clear, EndOfUtterance, Line, Text, Tool, ToolCall
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.connect import quote, vendor_key
from duplex_sim.agents.remote.encoding import AnyRate, from_base64, pcm_bytes, pcm_samples, to_base64
from duplex_sim.agents.remote.hosted import (
    END_CALL,
    END_CALL_RESULT,
    HostedConversation,
    ModelTimer,
    filtered,
)
from duplex_sim.agents.remote.limits import check_usage, read_json
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import WHERE_KEYS_GO
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable

HOST = "generativelanguage.googleapis.com"

_INPUT_RATE, _USUAL_OUTPUT_RATE = 16_000, 24_000
_OVER_QUOTA = re.compile(r"quota|exhausted|rate limit|overloaded|unavailable", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[ _]key|credential|unregistered caller", re.IGNORECASE)
# Every other reason for ending a turn names something that the service forbids.
_ORDINARY_ENDS = ("TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT", "RESPONSE_REJECTED")
_FAILED_ENDS = ("MALFORMED_FUNCTION_CALL", "MAX_REGENERATION_REACHED")
_ALWAYS_PROACTIVE = "gemini-3.8-live"  # how these models' names begin

Milliseconds = Annotated[int, Field(ge=0, le=60_000)]


@dataclass(kw_only=True)
class GeminiLive(RemoteAgent):
    """Google's Gemini, through the Developer API's Live protocol.

    model: the model's name.
    voice: a prebuilt voice, such as Zephyr.
    temperature: for sampling.
    start_sensitivity: high or low; how readily its VAD hears speech start.
    end_sensitivity: high or low; how readily its VAD hears speech end.
    prefix_ms: how much speech it must hear before that counts as a start.
    endpoint_ms: how much silence ends the user's turn.
    yields: false to let it talk on through the user's speech.
    proactive: true to let an older model leave speech unanswered. The 3.8 models always may.
    thinking_level: low, medium or high, for an extended-thinking model, where it is low unless given.
    transcribe: true to store what it heard the user say.
    end_call: true to give the model a tool of that name, with which it can hang up.
    Needs: a key in GEMINI_API_KEY or GOOGLE_API_KEY.
    """

    url: str = f"wss://{HOST}/ws/google.ai.generativelanguage.v1.GenerativeService.BidiGenerateContent"
    model: str = "gemini-3.8-live"
    voice: str | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    start_sensitivity: Literal["high", "low"] = "high"
    end_sensitivity: Literal["high", "low"] = "high"
    prefix_ms: Milliseconds | None = None
    endpoint_ms: Milliseconds | None = None
    yields: bool = True
    proactive: bool | None = None
    thinking_level: Literal["minimal", "low", "medium", "high"] | None = None
    transcribe: bool = False
    end_call: bool = False

    input_rate = _INPUT_RATE
    note = "The server's VAD takes its turns, and its times include the network."
    reports_tools = takes_keys = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reports_hang_up = self.end_call or urlsplit(self.url).hostname != HOST
        name = self.model.rpartition("/")[2]
        # From version 3.8, a model talks on while a tool runs unless the tool is declared as blocking.
        # The thinking models refuse that declaration.
        version = re.search(r"gemini-(\d+)(?:\.(\d+))?", name)
        is_recent = version and (int(version[1]), int(version[2] or 0)) >= (3, 8)
        self.behavior = "BLOCKING" if is_recent and "thinking" not in name else None
        if name.startswith(_ALWAYS_PROACTIVE):
            if self.proactive is False:
                raise InputError(f"gemini-live: {name} is always proactive. Leave out proactive=false.")
            self.proactive = None  # so there is nothing to ask for
            self.note += " This model may choose to leave speech unanswered, which cannot be turned off."
        if self.proactive and self.url == GeminiLive.url:
            self.url = self.url.replace(".v1.", ".v1alpha.")  # the other versions lack the setting
        if "extended-thinking" in name:
            self.thinking_level = self.thinking_level or "low"  # the service has no default
        elif self.thinking_level and name == _ALWAYS_PROACTIVE:
            raise InputError(f"gemini-live: {name} takes no thinking_level; {name}-extended-thinking does.")

    def open(self, line: Line) -> "_GeminiConversation":
        return _GeminiConversation(line, self)

    def settings(self) -> dict[str, Any]:
        """The setup message, without the prompt. Models differ in what they accept, so little is sent."""
        voice = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": self.voice}}}
        return _given(
            model=self.model if "/" in self.model else f"models/{self.model}",
            generationConfig=_given(
                responseModalities=["AUDIO"],
                temperature=self.temperature,
                speechConfig=voice if self.voice else None,
                thinkingConfig=self.thinking_level and {"thinkingLevel": self.thinking_level.upper()},
            ),
            inputAudioTranscription={} if self.transcribe else None,
            outputAudioTranscription={},
            realtimeInputConfig={
                "automaticActivityDetection": _given(
                    startOfSpeechSensitivity=f"START_SENSITIVITY_{self.start_sensitivity.upper()}",
                    endOfSpeechSensitivity=f"END_SENSITIVITY_{self.end_sensitivity.upper()}",
                    prefixPaddingMs=self.prefix_ms,
                    silenceDurationMs=self.endpoint_ms,
                ),
                "activityHandling": "START_OF_ACTIVITY_INTERRUPTS" if self.yields else "NO_INTERRUPTION",
            },
            proactivity={"proactiveAudio": True} if self.proactive else None,
        )


class _GeminiConversation(HostedConversation):
    protocol = "gemini-live"

    def __init__(self, line: Line, agent: GeminiLive) -> None:
        super().__init__(line, agent)
        self._options = agent
        self._turn, self._rates = 0, AnyRate()  # replies have no ids, so we count them
        self._interrupted = self._going_away = self._ending = False
        self._timer = ModelTimer(line)
        self._cancelled: set[str] = set()  # the ids of tool calls
        self._usage: list[Any] = []
        self._usage_length = 0
        self._turn_end_reasons: list[str] = []

    def headers(self) -> dict[str, str]:
        key = vendor_key(self._options.url, HOST, "GEMINI_API_KEY", "GOOGLE_API_KEY")
        return {"x-goog-api-key": key} if key else {}

    async def handshake(self) -> None:
        setup = self._options.settings()
        if self.line.prompt:
            setup["systemInstruction"] = {"parts": [{"text": self.line.prompt}]}
        if tools := [*self.line.tools, *[END_CALL] * self._options.end_call]:
            setup["tools"] = [
                {"functionDeclarations": [_declaration(tool, self._options.behavior) for tool in tools]}
            ]
        await self.send({"setup": setup})
        while "setupComplete" not in read_json(await self.receive()):  # its value may be empty
            pass

    async def send_audio(self, frame: Samples) -> None:
        audio = {"data": to_base64(pcm_bytes(frame)), "mimeType": f"audio/pcm;rate={_INPUT_RATE}"}
        await self.send({"realtimeInput": {"audio": audio}})

    async def send_text(self, text: str) -> None:
        await self.send({"realtimeInput": {"text": text}})

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        if call.id not in self._cancelled:
            self._timer.start()
            await self.send(_response(call, result))

    def on_message(self, message: str | bytes) -> None:
        fields = read_json(message)
        if usage := fields.get("usageMetadata"):
            self._usage_length += len(str(usage))
            check_usage(self._usage_length)
            self._usage.append(usage)
        self._going_away |= "goAway" in fields
        for call in (fields.get("toolCall") or {}).get("functionCalls", []):
            self._on_call(ToolCall(call["name"], dict(call.get("args") or {}), call.get("id")))
        self._cancelled.update((fields.get("toolCallCancellation") or {}).get("ids", []))
        match (fields.get("voiceActivity") or {}).get("type"):
            case "ACTIVITY_START":
                self.line.send(AgentView("speech_started"))
            case "ACTIVITY_END":
                self.line.send(AgentView("turn_ended"))
                self._timer.turn_ended()
        self._on_content(fields.get("serverContent") or {})

    def _on_call(self, call: ToolCall) -> None:
        self._timer.stop()
        if self._options.end_call and call.name == END_CALL.name:
            self._ending = True  # its goodbye may still be to come, so the turn is left to finish
            self.post(_response(call, END_CALL_RESULT))
        else:
            self.line.send(call)

    def _on_content(self, content: dict[str, Any]) -> None:
        """One message may hold any number of these."""
        for part in (content.get("modelTurn") or {}).get("parts", []):
            if (blob := part.get("inlineData")) and blob.get("data"):  # text parts are thoughts, not speech
                self._on_audio(blob)
        if text := (content.get("outputTranscription") or {}).get("text"):
            self.line.send(Text(text, str(self._turn)))
        if text := (content.get("inputTranscription") or {}).get("text"):
            self.line.send(AgentView("transcript", text))
        if content.get("interrupted"):
            self._interrupted = True
            self.line.send(Clear())
        if (content.get("generationComplete") or content.get("turnComplete")) and not self._interrupted:
            self.line.send(EndOfUtterance(str(self._turn)))
        if reason := content.get("turnCompleteReason"):
            self._turn_end_reasons.append(reason)
            if reason in _FAILED_ENDS:
                raise AgentError(f"The model gave up on a reply ({reason}). Check the prompt and the tools.")
            if reason not in _ORDINARY_ENDS:
                raise filtered(quote(reason))
        if content.get("turnComplete"):
            self._next_turn()
        # A model whose tools do not block completes its turn at the call, and says goodbye in another turn.
        status = content.get("interactionStatus")
        is_idle = status in ("IDLE", "REQUIRES_ACTION") or (
            content.get("turnComplete") and status != "IN_PROGRESS"
        )
        if self._ending and is_idle:
            self.hang_up()

    def _on_audio(self, blob: dict[str, str]) -> None:
        kind = blob.get("mimeType", "audio/pcm")
        if not kind.startswith("audio/pcm"):
            raise ValueError(f"{kind} where PCM audio was expected")
        if self._interrupted:  # without a turnComplete between; under the old name it would go unheard
            self._next_turn()
        rate = int(named[1]) if (named := re.search(r"rate=(\d+)", kind)) else _USUAL_OUTPUT_RATE
        samples = self._rates.convert(pcm_samples(from_base64(blob["data"])), rate)
        self._timer.stop()
        self.speak(Audio(samples, str(self._turn)))

    def _next_turn(self) -> None:
        self._turn, self._rates, self._interrupted = self._turn + 1, AnyRate(), False

    def is_hang_up(self, code: int, reason: str) -> bool:
        """Google's service never means a close as a goodbye, and gives its troubles as the reason."""
        own_host = urlsplit(self._options.url).hostname == HOST
        troubled = self._going_away or _OVER_QUOTA.search(reason)
        return not (own_host or troubled) and super().is_hang_up(code, reason)

    def explain_close(self, code: int, reason: str, ready: bool) -> AgentError:
        """The protocol has no error message, and only the reason's words tell causes apart."""
        said = f"(code {code}: {quote(reason)})"
        if self._going_away:
            return AgentError(
                f"The server ended the connection after a warning {said}, as it does after about 10 minutes. "
                "Split the case into shorter ones."
            )
        if _OVER_QUOTA.search(reason):
            return RateLimited(
                f"The server is busy or over its quota {said}. Run fewer at once, or try later."
            )
        if _BAD_KEY.search(reason):
            return Unreachable(
                f"The server refused our key {said}. Check GEMINI_API_KEY or GOOGLE_API_KEY. {WHERE_KEYS_GO}"
            )
        if not ready and code in (1007, 1008):
            return Unreachable(
                f"The server rejected the setup {said}. Check the model's name and the options; "
                "a preview model may need v1beta or v1alpha for v1 in the url."
            )
        return super().explain_close(code, reason, ready)

    def details(self) -> dict[str, Any]:
        return {
            "settings": self._options.settings(),
            "flush": "when the server says interrupted",
            "usage": self._usage or None,
            "turn_end_reasons": self._turn_end_reasons,
        }


def _declaration(tool: Tool, behavior: str | None) -> dict[str, Any]:
    """`parameters` would take only a part of JSON Schema."""
    schema = dict(tool.parameters) or None
    return _given(
        name=tool.name, description=tool.description, parametersJsonSchema=schema, behavior=behavior
    )


def _response(call: ToolCall, result: Any) -> dict[str, Any]:
    response = result if isinstance(result, dict) else {"output": result}  # it must be an object
    return {"toolResponse": {"functionResponses": [_given(id=call.id, name=call.name, response=response)]}}


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
