"""The events that both transports share: settings, errors and usage."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from duplex_sim.agents.remote.connect import ServerBusy, quote
from duplex_sim.agents.remote.limits import check_usage, read_json
from duplex_sim.agents.remote.openai_realtime.settings import PCM, Settings
from duplex_sim.errors import AgentError

Event = dict[str, Any]

_BETA_NAMES = {
    "response.audio.delta": "response.output_audio.delta",
    "response.audio.done": "response.output_audio.done",
    "response.audio_transcript.delta": "response.output_audio_transcript.delta",
    "response.audio_transcript.done": "response.output_audio_transcript.done",
}
_BUSY = {"rate_limit_exceeded", "rate_limit_error", "session_limit_reached"}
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
    if {dig(error, "code"), dig(error, "type")} & _BUSY:
        return ServerBusy(f"The server is busy ({words_of(error)}). Run fewer at once, or try later.")
    return AgentError(f"The server rejected the session ({words_of(error)}). Check the options and the key.")


class Session:
    def __init__(self, settings: Settings, prompt: str) -> None:
        self.yields = settings.yields
        self._settings, self._prompt = settings, prompt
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
        await send({"type": "session.update", "session": self._settings.session(self._prompt, self._beta)})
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
            case "error":
                self._judge(event.get("error") or event)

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
        if not self._prompt and session.get("instructions"):
            raise AgentError(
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
            cause = words_of(dig(response, "status_details", "error"))
            raise AgentError(f"The server failed to respond ({cause}). Check your quota, or its log.")
        reason = dig(response, "status_details", "reason")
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

    def _judge(self, error: Any) -> None:
        words, cause = words_of(error), str(dig(error, "event_id") or "")
        # Not every server says which of our events it refuses.
        unnamed = not cause and _ABOUT_TRUNCATING.search(words)
        if cause.startswith("truncate_") or (self._unanswered and unnamed):
            self._unanswered = max(0, self._unanswered - 1)
        elif dig(error, "code") not in _HARMLESS:
            raise AgentError(f"The server reported an error ({words}). Check the options, and its log.")
        if len(self._ignored) < _MOST_ERRORS_KEPT:
            self._ignored.append(words)
