"""Gemini's Live API: turns that the server's VAD takes, with replies that come in bursts."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from websockets.frames import Close

from duplex_sim.agents.interface import AgentView, Audio, Clear, EndOfUtterance, Line, Text, Tool, ToolCall
from duplex_sim.agents.remote.agent import Milliseconds
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import AudioFormat, Decoder, from_base64, pcm_bytes, to_base64
from duplex_sim.agents.remote.failures import busy, quote
from duplex_sim.agents.remote.hosted import HostedAgent, HostedConversation, dig, filtered, given
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import WHERE_KEYS_GO
from duplex_sim.errors import AgentError, InputError, Unreachable

_INPUT_RATE, _USUAL_OUTPUT_RATE = 16_000, 24_000
_OVER_QUOTA = re.compile(r"quota|exhausted|rate limit|overloaded|unavailable", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[ _]key|credential|unregistered caller", re.IGNORECASE)
# Every other reason for ending a turn names something that the service forbids.
_ORDINARY_ENDS = ("TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT", "RESPONSE_REJECTED")
_FAILED_ENDS = ("MALFORMED_FUNCTION_CALL", "MAX_REGENERATION_REACHED")
_ALWAYS_PROACTIVE = "gemini-3.8-live"  # how these models' names begin


@dataclass(kw_only=True)
class GeminiLive(HostedAgent):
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
    Needs: a key in GEMINI_API_KEY or GOOGLE_API_KEY.
    """

    host = "generativelanguage.googleapis.com"
    url: str = f"wss://{host}/ws/google.ai.generativelanguage.v1.GenerativeService.BidiGenerateContent"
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

    input_rate = _INPUT_RATE
    note = "The server's VAD takes its turns, and its times include the network."

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def http_headers(self) -> dict[str, str]:
        return given(**{"x-goog-api-key": self.key("GEMINI_API_KEY", "GOOGLE_API_KEY")})

    def settings(self) -> dict[str, Any]:
        """The setup message, without the prompt. Models differ in what they accept, so little is sent."""
        voice = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": self.voice}}}
        return given(
            model=self.model if "/" in self.model else f"models/{self.model}",
            generationConfig=given(
                responseModalities=["AUDIO"],
                temperature=self.temperature,
                speechConfig=voice if self.voice else None,
                thinkingConfig=self.thinking_level and {"thinkingLevel": self.thinking_level.upper()},
            ),
            inputAudioTranscription={} if self.transcribe else None,
            outputAudioTranscription={},
            realtimeInputConfig={
                "automaticActivityDetection": given(
                    startOfSpeechSensitivity=f"START_SENSITIVITY_{self.start_sensitivity.upper()}",
                    endOfSpeechSensitivity=f"END_SENSITIVITY_{self.end_sensitivity.upper()}",
                    prefixPaddingMs=self.prefix_ms,
                    silenceDurationMs=self.endpoint_ms,
                ),
                "activityHandling": "START_OF_ACTIVITY_INTERRUPTS" if self.yields else "NO_INTERRUPTION",
            },
            proactivity={"proactiveAudio": True} if self.proactive else None,
        )


class _GeminiConversation(HostedConversation, SocketConversation):
    agent: GeminiLive
    protocol = "gemini-live"

    def __init__(self, line: Line, agent: GeminiLive) -> None:
        super().__init__(line, agent)
        self._turn, self._decoder = 0, Decoder()  # replies have no ids, so we count them
        self._interrupted = self._going_away = False
        self._usage: list[Any] = []
        self._turn_end_reasons: list[str] = []

    def opening(self) -> list[Message]:
        setup = self.agent.settings()
        if self.line.prompt:
            setup["systemInstruction"] = {"parts": [{"text": self.line.prompt}]}
        if self.tools:
            setup["tools"] = [{"functionDeclarations": list(map(self._declaration, self.tools))}]
        return [{"setup": setup}]

    def _declaration(self, tool: Tool) -> dict[str, Any]:
        """The field `parameters` would take only a part of JSON Schema."""
        extras = given(parametersJsonSchema=dict(tool.parameters) or None, behavior=self.agent.behavior)
        return {"name": tool.name, "description": tool.description, **extras}

    async def send_audio(self, frame: Samples) -> None:
        audio = {"data": to_base64(pcm_bytes(frame)), "mimeType": f"audio/pcm;rate={_INPUT_RATE}"}
        await self.send({"realtimeInput": {"audio": audio}})

    def text_message(self, text: str) -> Message:
        return {"realtimeInput": {"text": text}}

    def result_message(self, call: ToolCall, result: Any) -> Message:
        response = result if isinstance(result, dict) else {"output": result}  # it must be an object
        return {"toolResponse": {"functionResponses": [given(id=call.id, name=call.name, response=response)]}}

    def on_message(self, message: str | bytes) -> None:
        fields = read_json(message)
        if usage := fields.get("usageMetadata"):
            self.allowance.take_usage(usage)
            self._usage.append(usage)
        self.is_ready |= "setupComplete" in fields  # its value may be empty
        self._going_away |= "goAway" in fields
        for call in dig(fields, "toolCall", "functionCalls") or []:
            self.model_answered()
            self.on_call(ToolCall(call["name"], dict(call.get("args") or {}), call.get("id")))
        self.cancelled.update(dig(fields, "toolCallCancellation", "ids") or [])
        match dig(fields, "voiceActivity", "type"):
            case "ACTIVITY_START":
                self.line.send(AgentView("speech_started"))
            case "ACTIVITY_END":
                self.turn_ended()
        self._on_content(fields.get("serverContent") or {})

    def _on_content(self, content: dict[str, Any]) -> None:
        """One message may hold any number of these."""
        for part in dig(content, "modelTurn", "parts") or []:
            if (blob := part.get("inlineData")) and blob.get("data"):  # text parts are thoughts, not speech
                self._on_audio(blob)
        if text := dig(content, "outputTranscription", "text"):
            self.line.send(Text(text, str(self._turn)))
        if text := dig(content, "inputTranscription", "text"):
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
        is_done = content.get("turnComplete") and status != "IN_PROGRESS"
        if self.is_ending and (is_done or status in ("IDLE", "REQUIRES_ACTION")):
            self.hang_up()

    def _on_audio(self, blob: dict[str, str]) -> None:
        kind = blob.get("mimeType", "audio/pcm")
        if not kind.startswith("audio/pcm"):
            raise ValueError(f"{kind} where PCM audio was expected")
        if self._interrupted:  # without a turnComplete between; under the old name it would go unheard
            self._next_turn()
        rate = int(named[1]) if (named := re.search(r"rate=(\d+)", kind)) else _USUAL_OUTPUT_RATE
        samples = self._decoder.decode(from_base64(blob["data"]), AudioFormat("pcm", rate))
        self.model_answered()
        self.speak(Audio(samples, str(self._turn)))

    def _next_turn(self) -> None:
        self._turn, self._decoder, self._interrupted = self._turn + 1, Decoder(), False

    def is_hang_up(self, close: Close) -> bool:
        """Google's service never means a close as a goodbye, and gives its troubles as the reason."""
        troubled = self._going_away or _OVER_QUOTA.search(close.reason)
        return not (self.agent.is_at_vendor or troubled) and super().is_hang_up(close)

    def explain_close(self, close: Close, said: str) -> AgentError:
        """The protocol has no error message, and only the reason's words tell causes apart."""
        if self._going_away:
            return Unreachable(
                f"The server ended the connection after a warning {said}, as it does after about 10 minutes. "
                "Split the case into shorter ones."
            )
        if _OVER_QUOTA.search(close.reason):
            return busy(f"The server closed the connection {said}")
        if _BAD_KEY.search(close.reason):
            return Unreachable(
                f"The server refused our key {said}. Check GEMINI_API_KEY or GOOGLE_API_KEY. {WHERE_KEYS_GO}"
            )
        if not self.is_ready and close.code in (1007, 1008):
            return Unreachable(
                f"The server rejected the setup {said}. Check the model's name and the options; "
                "a preview model may need v1beta or v1alpha for v1 in the url."
            )
        return super().explain_close(close, said)

    def details(self) -> dict[str, Any]:
        return {
            "settings": self.agent.settings(),
            "flush": "when the server says interrupted",
            "usage": self._usage or None,
            "turn_end_reasons": self._turn_end_reasons,
        }
