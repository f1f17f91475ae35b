"""What OpenAI's two protocols share on either transport: keys, errors and the Realtime session."""

import asyncio
import contextlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from duplex_sim.agents.interface import AgentView, Line, ToolCall
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.hosted import HostedAgent, HostedConversation, dig, filtered
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.credentials import KEY_HOSTS, key_for
from duplex_sim.errors import AgentError, RateLimited, Unreachable

if TYPE_CHECKING:
    from duplex_sim.agents.remote.openai_realtime import OpenAIRealtime

Event = dict[str, Any]
PCM = {"type": "audio/pcm", "rate": 24_000}

_AZURE_DOMAINS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_BETA_NAMES = {
    "response.audio.delta": "response.output_audio.delta",
    "response.audio.done": "response.output_audio.done",
    "response.audio_transcript.delta": "response.output_audio_transcript.delta",
    "response.audio_transcript.done": "response.output_audio_transcript.done",
}
_BUSY = {"rate_limit_exceeded", "rate_limit_error", "session_limit_reached"}
_UNPAID = re.compile(r"insufficient_quota|spend_limit|billing")  # no later try would help
_TRY_AGAIN = re.compile(r"try again in (\d+(?:\.\d+)?) ?(ms|s)\b")
_MODERATION = re.compile(r"moderat|content[ _](filter|policy)|safety(?!_identifier)", re.IGNORECASE)
# The server lost a race with the user's speech. The conversation goes on as it would for any client.
_HARMLESS = {"response_cancel_not_active", "conversation_already_has_active_response"}
_ABOUT_TRUNCATING = re.compile(
    r"truncat|cancel|item|audio_end_ms|shorter|(unknown|unsupported|invalid)[ _](event|message|type)", re.I
)
_MOST_ERRORS_KEPT = 20


@dataclass(kw_only=True)
class OpenAIAgent(HostedAgent):
    host = "api.openai.com"

    @property
    def is_azure(self) -> bool:
        """Known by the host or, behind a gateway, by the parameters that only Azure has."""
        parts = urlsplit(self.url)
        named = (parts.hostname or "").endswith(_AZURE_DOMAINS)
        return named or not parse_qs(parts.query).keys().isdisjoint({"deployment", "api-version"})

    @property
    def is_at_vendor(self) -> bool:
        return super().is_at_vendor or self.is_azure

    def http_headers(self) -> dict[str, str]:
        if self.is_azure:
            # Anyone can have a host under Azure's domains, so such a host must be listed like any other.
            if key := key_for(self.url, "AZURE_OPENAI_API_KEY", "OPENAI_API_KEY"):
                return {"api-key": key}
            parts = urlsplit(self.url)
            if (parts.hostname or "").endswith(_AZURE_DOMAINS) and "api-key" not in parse_qs(parts.query):
                raise Unreachable(
                    f"Azure needs a key. Set AZURE_OPENAI_API_KEY, and add {parts.hostname} to {KEY_HOSTS}."
                )
        return {"Authorization": f"Bearer {key}"} if (key := self.key("OPENAI_API_KEY")) else {}


def words_of(error: Any) -> str:
    """A server's error on one line."""
    parts = [dig(error, key) for key in ("code", "param", "message")]
    return quote(": ".join(str(part) for part in parts if part) or error or "no reason given")


def known_cause(error: Any) -> AgentError | None:
    """For the errors that mean the same whenever they come."""
    kinds, words = {dig(error, "code"), dig(error, "type")}, words_of(error)
    if any(_UNPAID.search(str(kind)) for kind in kinds):
        return Unreachable(f"The account is out of credit ({words}). Check its billing and its limits.")
    if kinds & _BUSY:
        wait = _TRY_AGAIN.search(words)
        wait_s = float(wait[1]) / (1000 if wait[2] == "ms" else 1) if wait else None
        return RateLimited(f"The server is busy ({words}). Run fewer at once, or try later.", wait_s)
    return filtered(words) if is_moderation(error) else None


def is_moderation(error: Any) -> bool:
    """By its words, since the service publishes no list of its codes."""
    return bool(_MODERATION.search(f"{dig(error, 'type')} {words_of(error)}"))


class RealtimeConversation(HostedConversation):
    """The model answers a tool's result or a written message only when asked, and one response at a time."""

    agent: "OpenAIRealtime"

    def __init__(self, line: Line, agent: "OpenAIRealtime") -> None:
        super().__init__(line, agent)
        self.yields, self.beta = agent.yields, False
        self.has_said_goodbye = False  # it called `end_call`, and that response is complete
        self.unanswered_truncations = 0
        self._confirmed: Event | None = None
        self._usage: Counter[str] = Counter()
        self._endings: Counter[str] = Counter()
        self._ignored: list[str] = []
        self._seen: set[str] = set()  # the ids of tool calls, each of which comes in up to three events
        self._pending: set[str | None] = set()  # the ids of those that await a result
        self._responding = self._caller_speaking = self._owes_response = False

    async def handshake(self) -> None:
        self.beta = self.agent.wants_beta(await self._expect("session.created"))
        session = self.agent.session(self.line.prompt, self.tools, self.beta)
        await self.send({"type": "session.update", "session": session})
        # Some compatible servers never confirm. A rejection that comes later still fails the case.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.agent.handshake_timeout_s / 2):
                self._confirm(await self._expect("session.updated"))

    async def _expect(self, kind: str) -> Event:
        while (event := read_json(await self.receive()))["type"] != kind:
            if event["type"] == "error":
                self._on_error(event.get("error") or event)
        return event.get("session") or {}

    def on_message(self, message: str | bytes) -> None:
        event: Event = read_json(message)
        self.on_event(event | {"type": _BETA_NAMES.get(event["type"], event["type"])})

    def on_event(self, event: Event) -> None:
        """Each transport extends this to follow the audio."""
        match event["type"]:
            case "session.updated":
                self._confirm(event.get("session") or {})
            case "conversation.item.truncated":
                self.unanswered_truncations = max(0, self.unanswered_truncations - 1)
            case "response.created":
                self._responding, self._owes_response = True, False
            case "response.output_audio.delta" | "output_audio_buffer.started":
                self.model_answered()
            case "response.function_call_arguments.done" if event.get("name"):  # beta servers give no name
                self._on_function(event, whole=False)
            case "response.output_item.done":
                self._on_item(event.get("item"))
            case "response.done":
                self._on_response(event.get("response") or {})
            case "input_audio_buffer.speech_started":
                self._caller_speaking = True
                self.line.send(AgentView("speech_started"))
            case "input_audio_buffer.speech_stopped":  # the server now responds unasked
                self._caller_speaking = self._owes_response = False
                self.turn_ended()
            case "conversation.item.input_audio_transcription.completed":
                self.line.send(AgentView("transcript", event.get("transcript") or ""))
            case "error":
                self._on_error(event.get("error") or event)

    def text_message(self, text: str) -> Message:
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}

    def result_message(self, call: ToolCall, result: Any) -> Message:
        self._pending.discard(call.id)
        output = json.dumps(result, ensure_ascii=False)
        return {"type": "function_call_output", "call_id": call.id, "output": output}

    def give(self, message: Message) -> None:
        if not self.is_ending:
            self.post({"type": "conversation.item.create", "item": message})
            self._owes_response = True
            self._ask_for_response()

    def _ask_for_response(self) -> None:
        is_busy = self._responding or self._caller_speaking or self._pending or self.is_ending
        if self._owes_response and not is_busy:
            self._owes_response = False
            self.model_began()
            self.post({"type": "response.create"})

    def details(self) -> dict[str, Any]:
        return super().details() | {
            "transport": self.agent.transport,
            "dialect": "beta" if self.beta else "current",
            "requested_model": self.agent.model,
            "settings": self._confirmed,  # null when the server confirmed none
            "responses": dict(self._endings),
            "usage": dict(self._usage) or None,
            "ignored_errors": self._ignored,
        }

    def _confirm(self, session: Event) -> None:
        self._confirmed = {key: value for key, value in session.items() if key != "client_secret"}
        if not self.line.prompt and session.get("instructions"):
            raise Unreachable(
                f"The server kept its own prompt ({quote(session['instructions'])}) in place of our empty "
                "one. Start it without a prompt, or give the case one."
            )
        for side in ("input", "output"):
            given = dig(session, "audio", side, "format") or session.get(f"{side}_audio_format")
            fits = given in (None, "pcm16") or all(dig(given, key) in (None, PCM[key]) for key in PCM)
            if self.agent.transport == "websocket" and (not fits or str(given).startswith("g711")):
                raise AgentError(f"The server chose {quote(given)} for its {side}. Set it to 24 kHz PCM16.")
        turns = dig(session, "audio", "input", "turn_detection") or session.get("turn_detection")
        if dig(turns, "interrupt_response") is False:
            self.yields = False

    def _on_response(self, response: Event) -> None:
        status = response.get("status") or "completed"
        if status == "failed":
            error = dig(response, "status_details", "error")
            failed = AgentError(f"The server failed to respond ({words_of(error)}). Check its log.")
            raise known_cause(error) or failed
        if (reason := dig(response, "status_details", "reason")) == "content_filter":
            raise filtered(reason)
        self._endings[f"{status}: {reason}" if reason else status] += 1
        self.allowance.take_usage(usage := response.get("usage") or {})
        self._add_usage(usage)
        for item in response.get("output") or []:
            self._on_item(item)
        self._responding, self.has_said_goodbye = False, self.is_ending
        self._ask_for_response()

    def _add_usage(self, usage: Event, prefix: str = "") -> None:
        for key, value in usage.items():
            if isinstance(value, dict):
                self._add_usage(value, f"{prefix}{key}.")
            elif isinstance(value, int):
                self._usage[prefix + key] += value

    def _on_error(self, error: Any) -> None:
        words, cause = words_of(error), str(dig(error, "event_id") or "")
        # Not every server says which of our events it refuses.
        unnamed = not cause and _ABOUT_TRUNCATING.search(words)
        if known := known_cause(error):
            raise known
        if cause.startswith("truncate_") or (self.unanswered_truncations and unnamed):
            self.unanswered_truncations = max(0, self.unanswered_truncations - 1)
        elif dig(error, "code") not in _HARMLESS:
            raise self.server_error(words)
        if len(self._ignored) < _MOST_ERRORS_KEPT:
            self._ignored.append(words)

    def _on_item(self, item: Any) -> None:
        if dig(item, "type") == "function_call":
            self._on_function(item, whole=item.get("status") in (None, "completed"))

    def _on_function(self, call: Event, whole: bool) -> None:
        if call["call_id"] in self._seen:
            return
        try:
            arguments = dict(read_json(call.get("arguments") or ("{}" if whole else "")))
        except (ValueError, TypeError):
            if not whole:
                return  # a barge-in cut it short, so no app could have run it
            arguments = {}  # the model's own slip: it did call the tool, with nothing that a check can match
        self._seen.add(call["call_id"])
        self._pending.add(call["call_id"])
        self.model_answered()
        self.on_call(ToolCall(call["name"], arguments, call["call_id"]))
