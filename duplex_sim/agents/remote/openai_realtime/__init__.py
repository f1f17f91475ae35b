"""OpenAI's Realtime protocol over WebSocket, and what WebRTC and the Live protocol share with it."""

import asyncio
import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from duplex_sim.agents.interface import (
    AgentView,
    Audio,
    Clear,
    Conversation,
    EndOfUtterance,
    Line,
    Played,
    Text,
    Tool,
    ToolCall,
)
from duplex_sim.agents.remote.agent import Milliseconds, with_query
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PCM_24K, Decoder, from_base64, pcm_bytes, to_base64
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.hosted import HostedAgent, HostedConversation, dig, filtered, given
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.opus import DECODED_RATE
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import KEY_HOSTS, key_for
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable, require

Event = dict[str, Any]
PCM = {"type": "audio/pcm", "rate": 24_000}

_TRANSCRIBER = "gpt-transcribe"
_BETA_FIELDS = {"modalities", "input_audio_format", "output_audio_format", "turn_detection", "voice"}
_AZURE_DOMAINS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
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
_BYTES_PER_MS = 48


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
    if "session_expired" in kinds:
        return Unreachable(f"The session has expired ({words}). Split the case into shorter ones.")
    if kinds & _BUSY:
        wait = _TRY_AGAIN.search(words)
        wait_s = float(wait[1]) / (1000 if wait[2] == "ms" else 1) if wait else None
        return RateLimited(f"The server is busy ({words}). Run fewer at once, or try later.", wait_s)
    return filtered(words) if is_moderation(error) else None


def is_moderation(error: Any) -> bool:
    """By its words, since the service publishes no list of its codes."""
    return bool(_MODERATION.search(f"{dig(error, 'type')} {words_of(error)}"))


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


class RealtimeConversation(HostedConversation):
    """The model answers a tool's result or a written message only when asked, and one response at a time."""

    agent: OpenAIRealtime

    def __init__(self, line: Line, agent: OpenAIRealtime) -> None:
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
        created = await self._expect("session.created")
        self.beta = self.agent.beta or ("type" not in created and not _BETA_FIELDS.isdisjoint(created))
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
        # The beta protocol has the same audio events, without "output_" in their names.
        self.on_event(event | {"type": str(event["type"]).replace("response.audio", "response.output_audio")})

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


@dataclass
class _Reply:
    """One spoken item. It has a name of our own, since a server's ids may be missing or reused."""

    name: str
    response_id: str | None
    item_id: str | None = None
    received: int = 0  # bytes
    decoder: Decoder = field(default_factory=Decoder)
    has_text: bool = False
    ended: bool = False  # all its audio has come
    played: bool = False
    cut: bool = False
    retired: bool = False  # no later event can be about it


class OverWebSocket(RealtimeConversation, SocketConversation):
    """Over a WebSocket, audio comes faster than it plays, so stopping it on a barge-in is our job."""

    protocol = "openai-realtime"

    def __init__(self, line: Line, agent: OpenAIRealtime) -> None:
        super().__init__(line, agent)
        self._replies: list[_Reply] = []
        self._progress_at = time.monotonic()

    async def send_audio(self, frame: Samples) -> None:
        await self.send({"type": "input_audio_buffer.append", "audio": to_base64(pcm_bytes(frame))})
        if self._in_mid_reply() and time.monotonic() - self._progress_at > self.agent.silence_timeout_s:
            raise self.agent.went_quiet("sent neither audio nor response.done in mid-reply")

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        match event["type"]:
            case "response.created":
                self._begin_response(dig(event, "response", "id"))
            case "response.output_audio.delta":
                self._audio(self._reply_of(event, for_audio=True), from_base64(event["delta"]))
            case "response.output_audio.done":
                self._end(self._reply_of(event))
            case "response.output_audio_transcript.delta":
                self._text(self._reply_of(event), event["delta"])
            case "response.output_audio_transcript.done" if not self._reply_of(event).has_text:
                self._text(self._reply_of(event), event.get("transcript"))
            case "response.done":
                self._end_response(event.get("response") or {})
            case "input_audio_buffer.speech_started":
                self._interrupt(self._replies)
            case "input_audio_buffer.speech_stopped" | "input_audio_buffer.committed":
                for reply in self._replies:  # what comes next answers the new turn, unless its ids say not
                    nameless = not (reply.item_id or reply.response_id)
                    reply.retired |= (reply.cut and reply.ended) or (nameless and (reply.cut or reply.ended))
        if self.has_said_goodbye:
            self.hang_up()

    async def played(self, played: Played) -> None:
        reply = self._replies[int(played.utterance or 0)]
        reply.played = True
        if played.cut and reply.item_id and reply.received:
            heard_ms = min(played.heard_ms, reply.received // _BYTES_PER_MS)  # more than exists is refused
            self.unanswered_truncations += 1
            event = {"type": "conversation.item.truncate", "event_id": f"truncate_{reply.name}"}
            await self.send(event | {"item_id": reply.item_id, "content_index": 0, "audio_end_ms": heard_ms})

    async def finish(self) -> None:
        """A reply that stalled near the end must not pass for one that stopped."""
        before = self._progress_at
        await self.wait_until(lambda: not self._in_mid_reply() or self._progress_at > before)
        await super().finish()

    def details(self) -> dict[str, Any]:
        flush = "at the server's speech_started" if self.yields else "never"
        return super().details() | {"flush": flush}

    def _in_mid_reply(self) -> bool:
        return any(reply.received and not (reply.ended or reply.cut) for reply in self._replies)

    def _new_reply(self, response_id: str | None) -> _Reply:
        self._replies.append(_Reply(str(len(self._replies)), response_id))
        return self._replies[-1]

    def _begin_response(self, response_id: str | None) -> None:
        for reply in self._replies:
            if reply.response_id in (None, response_id):
                reply.retired = True
                self._end(reply)
        self._new_reply(response_id)  # now, so that a barge-in before its first audio drops it too

    def _reply_of(self, event: Event, for_audio: bool = False) -> _Reply:
        """The latest reply whose ids do not contradict the event's, or else a new one."""
        response_id, item_id = event.get("response_id"), event.get("item_id")
        open_to = [r for r in self._replies if not r.retired and _agree(r.response_id, response_id)]
        named = [r for r in open_to if item_id and r.item_id == item_id]
        reply = next(reversed(named or [r for r in open_to if _agree(r.item_id, item_id)]), None)
        late = reply and reply.cut and (named or (response_id and reply.response_id))
        if reply is None or (for_audio and reply.ended and not late):
            reply = self._new_reply(response_id)
            # A later item of a response that was cut off is cut off too.
            reply.cut = any(r.cut and response_id and r.response_id == response_id for r in open_to)
        reply.response_id, reply.item_id = reply.response_id or response_id, reply.item_id or item_id
        return reply

    def _audio(self, reply: _Reply, data: bytes) -> None:
        if reply.cut:
            return
        self._progress_at = time.monotonic()
        reply.received += len(data)
        self.speak(Audio(reply.decoder.decode(data, PCM_24K), reply.name))

    def _text(self, reply: _Reply, text: str | None) -> None:
        if text and (reply.received or not reply.cut):
            reply.has_text = True
            self.line.send(Text(text, reply.name))

    def _end(self, reply: _Reply) -> None:
        if not (reply.ended or reply.cut):
            self.line.send(EndOfUtterance(reply.name))
        reply.ended = True

    def _end_response(self, response: Event) -> None:
        replies = [reply for reply in self._replies if _agree(reply.response_id, response.get("id"))]
        if dig(response, "status_details", "reason") == "turn_detected":
            self._interrupt(replies)  # for a server that sends no speech_started
        for reply in replies:
            self._end(reply)

    def _interrupt(self, replies: list[_Reply]) -> None:
        """Even after response.done, since the audio may have seconds left to play."""
        live = [r for r in replies if not (r.cut or r.played) and (r.received or not r.ended)]
        if live and self.yields:
            for reply in live:
                reply.cut = True
            self.line.send(Clear())


def _agree(one: str | None, other: str | None) -> bool:
    return not one or not other or one == other
