"""A bot that answers Twilio calls. We play Twilio's side: its webhook request, and its Media Stream."""

import base64
import hmac
import re
import time
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlencode, urljoin, urlsplit
from xml.etree import ElementTree

import numpy as np
from websockets.asyncio.client import ClientConnection
from websockets.frames import CloseCode

from duplex_sim.agents.interface import Audio, Clear, Conversation, EndOfUtterance, Line
from duplex_sim.agents.remote.agent import PhoneAgent, read_pairs
from duplex_sim.agents.remote.connect import check_url, fetch, open_socket, quote, tls_context, with_advice
from duplex_sim.agents.remote.encoding import PHONE_RATE, from_base64, g711_bytes, g711_samples, to_base64
from duplex_sim.agents.remote.limits import check_audio, read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable
from duplex_sim.spec import redact

TOKEN = "TWILIO_AUTH_TOKEN"


@dataclass(kw_only=True)
class Twilio(PhoneAgent):
    """A bot that speaks Twilio's Media Streams. We play Twilio's side, so no account is needed.

    url: the bot's webhook (http or https), or its stream (ws or wss).
    stream_url: where to connect instead of the address in the webhook's TwiML.
    parameters: custom parameters for the stream, as NAME=VALUE&NAME=VALUE.
    prompt_parameter: the name of a custom parameter that is to hold the case's prompt.
    called: the bot's number.
    account_sid: for a bot that checks whose account a call belongs to.
    Needs: a running bot, and TWILIO_AUTH_TOKEN if it checks Twilio's signature.
    """

    stream_url: str | None = None
    parameters: str = ""
    prompt_parameter: str | None = None
    called: str = "+12025550101"
    account_sid: str = "AC" + "0" * 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.tls = self.tls or tls_context(self.ca_file, self.insecure)  # TwiML may name a wss:// address
        self.custom_parameters = read_pairs("parameters", self.parameters)
        self.takes_prompt = bool(self.prompt_parameter)
        self.note = None if self.takes_prompt else "The prompt does not reach the bot."

    def open(self, line: Line) -> Conversation:
        return MediaStream(line, self)

    @property
    def has_webhook(self) -> bool:
        return urlsplit(self.url).scheme in ("http", "https")

    def check_address(self) -> None:
        try:
            check_url(re.sub("^http", "ws", self.url))
        except InputError:
            raise InputError(
                f"twilio: '{redact(self.url)}' is not a bot's address. Give its webhook, like "
                "http://HOST:PORT/PATH, or its stream, like ws://HOST:PORT/PATH."
            ) from None
        if self.stream_url:
            check_url(self.stream_url)
            if not self.has_webhook:
                raise InputError("twilio: stream_url goes with a webhook. Make url the http(s) address.")


def signature(url: str, form: Mapping[str, str]) -> dict[str, str]:
    """The header, if there is a token that this host may be sent. The bot would accept it from anyone."""
    if not (token := key_for(url, TOKEN)):
        return {}
    signed = url + "".join(name + value for name, value in sorted(form.items()))
    digest = hmac.digest(token.encode(), signed.encode(), "sha1")
    return {"X-Twilio-Signature": base64.b64encode(digest).decode()}


_MOST_REDIRECTS = 5
_PLAYED_BY_TWILIO = ("Say", "Play", "Pause")
_NO_STREAM = "We can only follow <Connect><Stream>."
# What it means when the TwiML has this element, and no stream that the bot can speak on.
_CAUSES = {
    "Start/Stream": "<Start><Stream> only listens. A bot that speaks needs <Connect><Stream>.",
    "Connect/ConversationRelay": f"With ConversationRelay, Twilio does the speaking. {_NO_STREAM}",
    "Dial/Sip": "It passes the call on over SIP. Dial that address with the sip adapter.",
    "Stream": "A bare <Stream> is Plivo's dialect. Start the bot for Twilio.",
}


@dataclass
class StreamTarget:
    url: str
    parameters: dict[str, str] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # verbs that Twilio would have played first


async def find_stream(options: Twilio, call_sid: str) -> StreamTarget:
    form = {
        "AccountSid": options.account_sid,
        "ApiVersion": "2010-04-01",
        "CallSid": call_sid,
        "CallStatus": "ringing",
        "Direction": "inbound",
        **dict.fromkeys(("From", "Caller"), options.caller),
        **dict.fromkeys(("To", "Called"), options.called),
    }
    url, method, skipped = options.url, "POST", list[str]()
    for _ in range(_MOST_REDIRECTS + 1):
        response = _parse(await _request(url, method, form, options))
        for verb in response:
            if (stream := verb.find("Stream")) is not None and verb.tag == "Connect":
                parameters = {p.get("name", ""): p.get("value", "") for p in stream.findall("Parameter")}
                return StreamTarget(options.stream_url or _address(stream, url), parameters, skipped)
            if verb.tag == "Redirect":
                url, method = urljoin(url, (verb.text or "").strip()), verb.get("method", "POST").upper()
                break
            if verb.tag == "Reject" and verb.get("reason") == "busy":
                raise RateLimited("The webhook rejected the call as busy. Run fewer at once, or try later.")
            if verb.tag in _PLAYED_BY_TWILIO:
                skipped.append(verb.tag)
            elif verb.tag not in ("Start", "Stop"):  # these go on beside the call, as a recording does
                raise _no_stream(response)
        else:
            raise _no_stream(response)
    raise Unreachable(f"The webhook's TwiML redirected us more than the limit of {_MOST_REDIRECTS} times.")


async def _request(url: str, method: str, form: dict[str, str], options: Twilio) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise Unreachable(f"The webhook's TwiML redirects to '{quote(url)}', which is no HTTP address.")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    login, _, host = parts.netloc.rpartition("@")
    if login:  # Twilio leaves it out of the address that it signs
        headers["Authorization"] = "Basic " + base64.b64encode(unquote(login).encode()).decode()
    if method == "GET":
        parts, form = parts._replace(query="&".join(filter(None, [parts.query, urlencode(form)]))), {}
    url = parts._replace(netloc=host, path=parts.path or "/", fragment="").geturl()
    try:
        body = urlencode(form) if form else None
        return await fetch(url, body, headers | signature(url, form), options, offers="Twilio's webhook")
    except RateLimited:
        raise
    except Unreachable as error:
        if re.search(r"HTTP 40[13]", str(error)):
            raise Unreachable(f"{error} We sign with {TOKEN}, for the address in url.") from None
        raise Unreachable(f"{error} If that is the bot's stream, write ws:// for http://.") from None


def _parse(text: str) -> ElementTree.Element:
    try:
        # TwiML declares no entities, and only a document type could.
        root = None if "<!DOCTYPE" in text else ElementTree.fromstring(text.lstrip("\ufeff \t\r\n"))
    except ElementTree.ParseError:
        root = None
    if root is None or root.tag != "Response":
        raise Unreachable(
            f"The webhook's answer is not TwiML ({quote(text) or 'it is empty'}). "
            "Give the address that your Twilio number calls, or the bot's stream as ws://HOST:PORT/PATH."
        )
    return root


def _no_stream(response: ElementTree.Element) -> Unreachable:
    verbs = quote(", ".join(f"<{verb.tag}>" for verb in response)) or "nothing"
    cause = next((cause for path, cause in _CAUSES.items() if response.find(path) is not None), _NO_STREAM)
    return Unreachable(f"The webhook's TwiML holds {verbs}. {cause}")


def _address(stream: ElementTree.Element, webhook: str) -> str:
    url = stream.get("url", "").strip()
    try:
        check_url(url)
    except InputError:
        raise Unreachable(
            f"The webhook's TwiML streams to '{quote(url)}', which is no WebSocket address. "
            "Mend that, or give stream_url=ws://HOST:PORT/PATH."
        ) from None
    # Twilio drops a query string, so a bot that relies on one must fail here too.
    parts, hook = urlsplit(url)._replace(query="", fragment=""), urlsplit(webhook)
    # Bots write wss:// and the host that they were called by, even where they run with no TLS before them.
    own = parts.scheme == "wss" and parts.hostname == hook.hostname and parts.port in (None, hook.port)
    if own and hook.scheme == "http":
        parts = parts._replace(scheme="ws", netloc=hook.netloc.rpartition("@")[2])
    return parts.geturl()


_FRAME = PHONE_RATE // 50  # samples: 20 ms
# The protocol does not mark the end of an utterance. A gap shorter than this is an underrun.
_ENDING_GAP = PHONE_RATE * 350 // 1000
_APPLICATION_CODES = range(4000, 5000)
_WRONG_KIND = "It does not seem to speak Twilio's Media Streams"


class MediaStream(SocketConversation):
    protocol = "twilio"

    def __init__(self, line: Line, options: Twilio) -> None:
        super().__init__(line, options)
        self._options, self._target = options, StreamTarget(options.url)
        self._stream_sid, self._call_sid = f"MZ{uuid.uuid4().hex}", f"CA{uuid.uuid4().hex}"
        self._call = {"accountSid": options.account_sid, "callSid": self._call_sid}
        self._sequence = self._frames = self._marks_echoed = 0
        self._frame_at: float | None = None  # when the latest frame left
        self._plays_until = 0  # in samples of the call, as Twilio's buffer would have it
        self._marks: deque[tuple[int, Any]] = deque()  # each with the position at which it is due
        self._speaking = self._understood = False

    async def connect(self) -> ClientConnection:
        options = self._options
        if options.has_webhook:
            self._target = await find_stream(options, self._call_sid)
        url = self._target.url
        advice = "That address is from the webhook's TwiML. To use another, give stream_url."
        if not options.has_webhook:
            advice = "If that is the bot's webhook, write http:// for ws://."
        with with_advice("" if options.stream_url else advice):
            return await open_socket(url, signature(url, {}), options.tls if url.startswith("wss") else None)

    async def handshake(self) -> None:
        """The bot answers none of this."""
        parameters = self._target.parameters | self._options.custom_parameters
        if name := self._options.prompt_parameter:
            parameters[name] = self.line.prompt
        media_format = {"encoding": "audio/x-mulaw", "sampleRate": PHONE_RATE, "channels": 1}
        start = {"streamSid": self._stream_sid, "tracks": ["inbound"], "mediaFormat": media_format}
        await self.send({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        await self._send_event("start", self._call | start | {"customParameters": parameters})

    async def send_audio(self, frame: Samples) -> None:
        # Resampling leaves the first frame short, and bots count on 160 bytes.
        payload = to_base64(g711_bytes(np.pad(frame, (-len(frame) % _FRAME, 0)), "mulaw"))
        timestamp_ms = self._frames * _FRAME * 1000 // PHONE_RATE
        self._frames, self._frame_at = self._frames + 1, time.monotonic()
        media = {"track": "inbound", "chunk": str(self._frames), "timestamp": str(timestamp_ms)}
        await self._send_event("media", media | {"payload": payload})
        while self._marks and self._marks[0][0] <= self._now():
            self._marks_echoed += 1
            await self._send_event("mark", {"name": self._marks.popleft()[1]})
        if self._speaking and self._now() > self._plays_until + _ENDING_GAP:
            self._speaking = False
            self.line.send(EndOfUtterance())

    async def pressed(self, key: str) -> None:
        await self._send_event("dtmf", {"track": "inbound_track", "digit": key})

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, bytes):
            raise Unreachable(
                f"The server sent a binary message. {_WRONG_KIND}. If it is a Pipecat bot, "
                "give it TwilioFrameSerializer, or use the pipecat adapter."
            )
        fields = read_json(message)
        if (event := fields.get("event")) not in ("media", "mark", "clear"):
            return self._check_kind(fields)
        self._understood = True
        if fields.get("streamSid") != self._stream_sid:
            raise AgentError(
                f"The bot sent a '{event}' message without this stream's streamSid, which Twilio requires. "
                "Copy it from the start message."
            )
        if event == "media":
            self._play(from_base64(fields["media"]["payload"]))
        elif event == "mark":
            self._marks.append((self._plays_until, fields["mark"]["name"]))
        else:
            self._speaking, self._plays_until = False, self._now()
            self._marks = deque((0, name) for _, name in self._marks)
            self.line.send(Clear())

    async def goodbye(self) -> None:
        await self._send_event("stop", self._call)

    def explain_close(self, code: int, reason: str, ready: bool) -> AgentError:
        if self._understood:
            return super().explain_close(code, reason, ready)
        said = f"The server closed the stream before the bot had sent anything (code {code}"
        said += f": {quote(reason)})." if reason else ")."
        if code == CloseCode.POLICY_VIOLATION or code in _APPLICATION_CODES:
            return Unreachable(f"{said} It may want {TOKEN}, a custom parameter, or a call to its webhook.")
        return AgentError(f"{said} Check its log, and that this is its address for Twilio's Media Streams.")

    def details(self) -> dict[str, Any]:
        notes = []
        if skipped := ", ".join(f"<{verb}>" for verb in dict.fromkeys(self._target.skipped)):
            notes.append(f"Twilio would first play the TwiML's {skipped}, which this call leaves out.")
        if self._frames and not self._understood:
            notes.append("The bot sent nothing at all. Check that this is its address for Media Streams.")
        return {
            "flush": "on the bot's clear message",
            "call_sid": self._call_sid,
            "stream_url": self._target.url,
            "marks_echoed": self._marks_echoed,
            "notes": notes,
        }

    def _play(self, data: bytes) -> None:
        check_audio(len(data), PHONE_RATE)
        self._speaking, self._plays_until = True, max(self._plays_until, self._now()) + len(data)
        self.speak(Audio(g711_samples(data, "mulaw")))

    def _now(self) -> int:
        """By the frames that were sent, and the part of the next that has passed."""
        passed = 0 if self._frame_at is None else round((time.monotonic() - self._frame_at) * PHONE_RATE)
        return self._frames * _FRAME + min(passed, _FRAME)

    def _check_kind(self, fields: dict[str, Any]) -> None:
        """Twilio passes over messages that it does not know. So do we, unless they show another protocol."""
        if self._understood:
            return
        if fields.get("event") in ("playAudio", "clearAudio"):
            raise Unreachable(f"{_WRONG_KIND}, but Plivo's dialect. Start the bot for Twilio.")
        if fields.get("type") == "error":
            raise Unreachable(f"The server answered {quote(fields)}. {_WRONG_KIND}.")

    async def _send_event(self, event: str, body: dict[str, Any]) -> None:
        self._sequence += 1
        number = str(self._sequence)
        await self.send(
            {"event": event, "sequenceNumber": number, event: body, "streamSid": self._stream_sid}
        )
