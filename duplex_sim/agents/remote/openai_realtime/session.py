"""The events that both transports share: settings, errors, usage, tool calls and the hang-up."""

import asyncio
import contextlib
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from duplex_sim.agents.interface import AgentView, Line, ToolCall
from duplex_sim.agents.remote.connect import quote
from duplex_sim.agents.remote.hosted import END_CALL, Keypad, ModelTimer, filtered
from duplex_sim.agents.remote.limits import check_usage, read_json
from duplex_sim.errors import AgentError, RateLimited, Unreachable

if TYPE_CHECKING:
    from duplex_sim.agents.remote.openai_realtime import OpenAIRealtime

Event = dict[str, Any]
PCM = {"type": "audio/pcm", "rate": 24_000}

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


def parse(message: str | bytes) -> Event:
    """The event, under its current name."""
    event: Event = read_json(message)
    event["type"] = _BETA_NAMES.get(event["type"], event["type"])
    return event


def dig(value: Any, *path: str) -> Any:
    """What lies at that path, or None: compatible servers leave out much."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def words_of(error: Any) -> str:
    """A server's error on one line."""
    parts = [dig(error, key) for key in ("code", "param", "message")]
    return quote(": ".join(str(part) for part in parts if part) or error or "no reason given")


def refused(event: Event) -> AgentError:
    """For an error that comes before the session is ready."""
    error = event.get("error") or event
    rejected = f"The server rejected the session ({words_of(error)}). Check the options and the key."
    return known_cause(error) or Unreachable(rejected)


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


class RealtimeSession:
    def __init__(self, settings: "OpenAIRealtime", line: Line) -> None:
        self.yields = settings.yields
        self._settings, self._line = settings, line
        self._beta = False
        self._confirmed: Event | None = None
        self._truncations = self._unanswered = self._usage_length = 0
        self._usage: Counter[str] = Counter()
        self._endings: Counter[str] = Counter()
        self._ignored: list[str] = []

    async def configure(
        self, send: Callable[[Event], Awaitable[None]], receive: Callable[[], Awaitable[str | bytes]]
    ) -> None:
        async def expect(kind: str) -> Event:
            while (event := parse(await receive()))["type"] != kind:
                if event["type"] == "error":
                    raise refused(event)
            return event

        self._beta = self._settings.wants_beta((await expect("session.created")).get("session") or {})
        session = self._settings.session(self._line.prompt, self._line.tools, self._beta)
        await send({"type": "session.update", "session": session})
        # Some compatible servers never confirm. A rejection that comes later still fails the case.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.handshake_timeout_s / 2):
                self.take(await expect("session.updated"))

    def take(self, event: Event) -> None:
        match event["type"]:
            case "session.updated":
                self._confirm(event.get("session") or {})
            case "conversation.item.truncated":
                self._unanswered = max(0, self._unanswered - 1)
            case "response.done":
                self._account(event.get("response") or {})
            case "input_audio_buffer.speech_started":
                self._line.send(AgentView("speech_started"))
            case "input_audio_buffer.speech_stopped":
                self._line.send(AgentView("turn_ended"))
            case "conversation.item.input_audio_transcription.completed":
                self._line.send(AgentView("transcript", event.get("transcript") or ""))
            case "error":
                self._on_error(event.get("error") or event)

    def truncation(self, item_id: str, heard_ms: int) -> Event:
        self._truncations += 1
        self._unanswered += 1
        return {
            "type": "conversation.item.truncate",
            "event_id": f"truncate_{self._truncations}",
            "item_id": item_id,
            "content_index": 0,
            "audio_end_ms": heard_ms,
        }

    def probe(self) -> Event:
        """Changes nothing, and gets an answer."""
        return {"type": "session.update", "session": {} if self._beta else {"type": "realtime"}}

    def details(self) -> dict[str, Any]:
        return {
            "transport": self._settings.transport,
            "dialect": "beta" if self._beta else "current",
            "requested_model": self._settings.model,
            "settings": self._confirmed,  # null when the server confirmed none
            "responses": dict(self._endings),
            "usage": dict(self._usage) or None,
            "ignored_errors": self._ignored,
        }

    def _confirm(self, session: Event) -> None:
        self._confirmed = {key: value for key, value in session.items() if key != "client_secret"}
        if not self._line.prompt and session.get("instructions"):
            raise Unreachable(
                f"The server kept its own prompt ({quote(session['instructions'])}) in place of our empty "
                "one. Start it without a prompt, or give the case one."
            )
        for side in ("input", "output"):
            given = dig(session, "audio", side, "format") or session.get(f"{side}_audio_format")
            fits = given in (None, "pcm16") or all(dig(given, key) in (None, PCM[key]) for key in PCM)
            if self._settings.transport == "websocket" and (not fits or str(given).startswith("g711")):
                raise AgentError(f"The server chose {quote(given)} for its {side}. Set it to 24 kHz PCM16.")
        turns = dig(session, "audio", "input", "turn_detection") or session.get("turn_detection")
        if dig(turns, "interrupt_response") is False:
            self.yields = False

    def _account(self, response: Event) -> None:
        status = response.get("status") or "completed"
        if status == "failed":
            error = dig(response, "status_details", "error")
            failed = AgentError(f"The server failed to respond ({words_of(error)}). Check its log.")
            raise known_cause(error) or failed
        if (reason := dig(response, "status_details", "reason")) == "content_filter":
            raise filtered(reason)
        self._endings[f"{status}: {reason}" if reason else status] += 1
        self._usage_length += len(str(usage := response.get("usage") or {}))
        check_usage(self._usage_length)
        self._add_usage(usage)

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
        if cause.startswith("truncate_") or (self._unanswered and unnamed):
            self._unanswered = max(0, self._unanswered - 1)
        elif dig(error, "code") not in _HARMLESS:
            raise AgentError(f"The server reported an error ({words}). Check the options, and its log.")
        if len(self._ignored) < _MOST_ERRORS_KEPT:
            self._ignored.append(words)


class RealtimeActions:
    """The model answers a tool's result or a written message only when asked, and one response at a time."""

    def __init__(self, line: Line, end_call: bool, post: Callable[[Event], None]) -> None:
        self.wants_to_hang_up = False  # it called `end_call`, and that response is complete
        self._line, self._end_call, self._post = line, end_call, post
        self._keypad, self._timer = Keypad(), ModelTimer(line)
        self._seen: set[str] = set()  # the ids of calls, each of which comes in up to three events
        self._pending: set[str | None] = set()
        self._responding = self._user_speaking = self._owes_response = self._ending = False

    def take(self, event: Event) -> None:
        match event["type"]:
            case "response.created":
                self._responding, self._owes_response = True, False
            case "response.function_call_arguments.done" if event.get("name"):  # beta servers give no name
                self._on_call(event, whole=False)
            case "response.output_item.done":
                self._on_item(event.get("item"))
            case "response.done":
                for item in dig(event, "response", "output") or []:
                    self._on_item(item)
                self._responding, self.wants_to_hang_up = False, self._ending
                self._ask()
            case "input_audio_buffer.speech_started":
                self._user_speaking = True
            case "input_audio_buffer.speech_stopped":  # the server now responds unasked
                self._user_speaking = self._owes_response = False
                self._timer.turn_ended()
            case "response.output_audio.delta" | "output_audio_buffer.started":
                self._timer.stop()

    def tool_result(self, call: ToolCall, result: Any) -> None:
        self._pending.discard(call.id)
        output = json.dumps(result, ensure_ascii=False)
        self._add({"type": "function_call_output", "call_id": call.id, "output": output})

    def pressed(self, key: str) -> None:
        self._write(self._keypad.press(key))

    def tick(self) -> None:
        self._write(self._keypad.tick())

    def _on_item(self, item: Any) -> None:
        if dig(item, "type") == "function_call":
            self._on_call(item, whole=item.get("status") in (None, "completed"))

    def _on_call(self, call: Event, whole: bool) -> None:
        if call["call_id"] in self._seen:
            return
        try:
            arguments = dict(read_json(call.get("arguments") or ("{}" if whole else "")))
        except (ValueError, TypeError):
            if not whole:
                return  # a barge-in cut it short, so no app could have run it
            arguments = {}  # the model's own slip: it did call the tool, with nothing that a check can match
        self._seen.add(call["call_id"])
        self._timer.stop()
        if self._end_call and call["name"] == END_CALL.name:
            self._ending = True
        else:
            self._pending.add(call["call_id"])
            self._line.send(ToolCall(call["name"], arguments, call["call_id"]))

    def _write(self, text: str | None) -> None:
        if text:
            self._add({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})

    def _add(self, item: Event) -> None:
        self._post({"type": "conversation.item.create", "item": item})
        self._owes_response = True
        self._ask()

    def _ask(self) -> None:
        if self._owes_response and not (
            self._responding or self._user_speaking or self._pending or self._ending
        ):
            self._owes_response = False
            self._timer.start()
            self._post({"type": "response.create"})
