"""Bots that answer a telephone carrier's calls. We play the carrier, in each one's dialect."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

from duplex_sim.agents.remote.carriers.base import NO_STREAM, Carrier, Instruction, MediaStream
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PHONE_RATE, AudioFormat, from_base64, to_base64
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.credentials import key_for
from duplex_sim.errors import AgentError, InputError

_FRAME_MS = 20
_KEY_MS = 100
_PLACE = {"City": "WASHINGTON", "State": "DC", "Zip": "20001", "Country": "US"}  # of the area code 202


class _EventStream(MediaStream):
    """Twilio's design, which Telnyx, Exotel and Plivo follow: numbered JSON events with base64 audio."""

    sequence_key = "sequence_number"
    stream_key: str
    call: dict[str, str] | None = None  # what the `start` and `stop` events say about the call
    _sequence = 0

    def event(self, name: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        self._sequence += 1
        head = {"event": name, self.sequence_key: str(self._sequence), self.stream_key: self.stream_id}
        return head if body is None else head | {name: body}

    def media_message(self, data: bytes) -> dict[str, Any]:
        position = {"chunk": str(self.frames), "timestamp": str((self.frames - 1) * _FRAME_MS)}
        return self.event("media", {"track": "inbound", **position, "payload": to_base64(data)})

    def key_message(self, key: str) -> Message:
        return self.event("dtmf", {"digit": key, "duration": str(_KEY_MS)})

    def mark_message(self, mark: Any) -> Message:
        return self.event("mark", {"name": mark})

    def on_command(self, fields: dict[str, Any]) -> bool:
        match fields.get("event"):
            case "media":
                self.play(from_base64(fields["media"]["payload"]))
            case "mark":
                self.add_mark(fields["mark"]["name"])
            case "clear":
                self.clear()
            case _:
                return False
        return True

    async def goodbye(self) -> None:
        if self.call:
            await self.send(self.event("stop", self.call))


class _TwilioStream(_EventStream):
    agent: "Twilio"
    sequence_key, stream_key = "sequenceNumber", "streamSid"
    call_prefix, stream_prefix = "CA", "MZ"

    def opening(self) -> list[Message]:
        self.call = {"accountSid": self.agent.account_sid, "callSid": self.call_id}
        audio = {"encoding": "audio/x-mulaw", "sampleRate": PHONE_RATE, "channels": 1}
        start = {"streamSid": self.stream_id, "tracks": ["inbound"], "customParameters": self.parameters}
        connected = {"event": "connected", "protocol": "Call", "version": "1.0.0"}
        return [connected, self.event("start", {**self.call, **start, "mediaFormat": audio})]

    def key_message(self, key: str) -> Message:
        return self.event("dtmf", {"track": "inbound_track", "digit": key})

    def on_command(self, fields: dict[str, Any]) -> bool:
        if fields.get("event") in ("media", "mark", "clear") and fields.get("streamSid") != self.stream_id:
            raise AgentError(
                f"The bot sent a '{fields['event']}' message without this stream's streamSid, which Twilio "
                "requires. Copy it from the start message."
            )
        return super().on_command(fields)


@dataclass(kw_only=True)
class Twilio(Carrier):
    """A bot that speaks Twilio's Media Streams. We play Twilio's side, so no account is needed.

    account_sid: for a bot that checks whose account a call belongs to.
    Needs: a running bot, and TWILIO_AUTH_TOKEN if it checks Twilio's signature.
    """

    account_sid: str = "AC" + "0" * 32

    name, markup, stream = "twilio", "TwiML", _TwilioStream
    signing = "We sign with TWILIO_AUTH_TOKEN. If the bot checks against its public address, give public_url."

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        parties = ("From", "Caller", "To", "Called")
        places = {party + part: value for party in parties for part, value in _PLACE.items()}
        own = {"AccountSid": self.account_sid, "ApiVersion": "2010-04-01", "CallToken": "%7B%7D"}
        return super().webhook_fields(call_id, answered) | places | own

    def signature(self, dialled: str, signed: str, form: Mapping[str, str]) -> dict[str, str]:
        """The bot would accept a signature from anyone, so it goes only where a key may go."""
        if not (token := key_for(dialled, "TWILIO_AUTH_TOKEN")):
            return {}
        text = signed + "".join(name + value for name, value in sorted(form.items()))
        digest = hmac.digest(token.encode(), text.encode(), "sha1")
        return {"X-Twilio-Signature": to_base64(digest)}

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        """Twilio drops a query, so a bot that needs one must fail here too."""
        if stream := super().read_stream(verb):
            stream.target = urlsplit(stream.target)._replace(query="", fragment="").geturl()
        return stream


_TELNYX_ACCOUNT = "00000000-0000-0000-0000-000000000000"


class _TelnyxStream(_EventStream):
    stream_key, call_prefix = "stream_id", "v3:"

    def opening(self) -> list[Message]:
        self.call = {"user_id": _TELNYX_ACCOUNT, "call_control_id": self.call_id}
        codec = {"mulaw": "PCMU", "alaw": "PCMA", "pcm": "L16"}[self.audio.encoding]
        audio = {"encoding": codec, "sample_rate": self.audio.rate, "channels": 1}
        start = {**self.call, "from": self.agent.caller, "to": self.agent.called, "media_format": audio}
        start |= {"call_session_id": self.stream_id, "custom_parameters": self.parameters}
        return [{"event": "connected", "version": "1.0.0"}, self.event("start", start)]


@dataclass(kw_only=True)
class Telnyx(Carrier):
    """A bot that speaks Telnyx's media streaming, in RTP mode. We play Telnyx's side.

    codec: PCMU or PCMA, unless the webhook's TeXML names one.
    """

    codec: Literal["PCMU", "PCMA"] = "PCMU"

    name, markup, stream = "telnyx", "TeXML", _TelnyxStream

    def audio_format(self) -> AudioFormat:
        return AudioFormat.named(self.codec)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        own = {"AccountSid": _TELNYX_ACCOUNT, "CallSessionId": call_id}
        return super().webhook_fields(call_id, answered) | own

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        if (stream := super().read_stream(verb)) and (element := verb.find("Stream")) is not None:
            if element.get("bidirectionalMode") != "rtp":
                return Instruction("unsupported", 'a <Stream> of MP3 files, without bidirectionalMode="rtp"')
            stream.audio = AudioFormat.named(element.get("bidirectionalCodec", "PCMU"))
        return stream


class _ExotelStream(_EventStream):
    stream_key, call_prefix, stream_prefix = "stream_sid", "", ""

    def opening(self) -> list[Message]:
        call = {"call_sid": self.call_id, "account_sid": "duplexsim"}
        self.call = call | {"reason": "callended"}
        audio = {"encoding": "audio/x-raw", "sample_rate": str(self.audio.rate), "bit_rate": "16"}
        start = {**call, "from": self.agent.caller, "to": self.agent.called, "media_format": audio}
        start |= {"stream_sid": self.stream_id, "custom_parameters": self.parameters}
        return [{"event": "connected"}, self.event("start", start)]


@dataclass(kw_only=True)
class Exotel(Carrier):
    """A bot behind Exotel's Voicebot applet. We play Exotel's side.

    url: the bot's stream (ws or wss). As at Exotel, its query holds sample-rate and custom parameters.
    """

    # Exotel's call flows are set up in its dashboard, so there is no webhook.
    public_url: str | None = field(default=None, init=False)
    stream_url: str | None = field(default=None, init=False)
    digits: str = field(default="", init=False)

    name, stream = "exotel", _ExotelStream

    def __post_init__(self) -> None:
        super().__post_init__()
        query = dict(parse_qsl(urlsplit(self.url).query))
        self._rate, self.custom_parameters = query.pop("sample-rate", "8000"), query | self.custom_parameters
        if self.has_webhook or self._rate not in ("8000", "16000", "24000"):
            raise InputError(
                "exotel: give the bot's stream, like ws://HOST:PORT/PATH. "
                "Its sample-rate can be 8000, 16000 or 24000."
            )

    def audio_format(self) -> AudioFormat:
        return AudioFormat("pcm", int(self._rate))


class _PlivoStream(_EventStream):
    sequence_key, stream_key = "sequenceNumber", "streamId"

    def event(self, name: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        return super().event(name, body) | {"sequenceNumber": self._sequence}  # a number, unlike Twilio's

    def opening(self) -> list[Message]:
        encoding = "audio/x-l16" if self.audio.encoding == "pcm" else "audio/x-mulaw"
        ids = {"callId": self.call_id, "streamId": self.stream_id, "accountId": "MA" + "0" * 18}
        audio = {"tracks": ["inbound"], "mediaFormat": {"encoding": encoding, "sampleRate": self.audio.rate}}
        return [self.event("start", ids | audio) | {"extra_headers": json.dumps(self.parameters)}]

    def media_message(self, data: bytes) -> dict[str, Any]:
        message = super().media_message(data)
        message["media"]["chunk"] = self.frames
        return message

    def key_message(self, key: str) -> Message:
        timestamp = str(self.frames * _FRAME_MS)
        return self.event("dtmf", {"track": "inbound", "digit": key, "timestamp": timestamp})

    def mark_message(self, mark: Any) -> Message:
        return self.event("playedStream") | {"name": mark}

    def on_command(self, fields: dict[str, Any]) -> bool:
        match fields.get("event"):
            case "playAudio":
                media = fields["media"]
                named = f"{media['contentType']};rate={media.get('sampleRate', PHONE_RATE)}"
                self.play(from_base64(media["payload"]), AudioFormat.named(named))
            case "checkpoint":
                self.add_mark(fields["name"])
            case "clearAudio":
                self.marks.clear()  # Plivo confirms only the checkpoints that were really played
                self.clear()
                self.post(self.event("clearedAudio"))
            case _:
                return False
        return True


_PlivoAudio = Literal["audio/x-mulaw;rate=8000", "audio/x-l16;rate=8000", "audio/x-l16;rate=16000"]


@dataclass(kw_only=True)
class Plivo(Carrier):
    """A bot that speaks Plivo's audio streaming. We play Plivo's side.

    content_type: the stream's audio, unless the webhook's XML names it.
    """

    content_type: _PlivoAudio = "audio/x-mulaw;rate=8000"

    name, markup, stream = "plivo", "Plivo XML", _PlivoStream

    def audio_format(self) -> AudioFormat:
        return AudioFormat.named(self.content_type)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        status, event = ("in-progress", "Redirect") if answered else ("ringing", "StartApp")
        numbers = {"From": self.caller.lstrip("+"), "To": self.called.lstrip("+")}
        return numbers | {"CallUUID": call_id, "CallStatus": status, "Direction": "inbound", "Event": event}

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        if verb.tag != "Stream" or verb.get("bidirectional") != "true":
            return None
        pairs = (pair.partition("=") for pair in verb.get("extraHeaders", "").replace(",", ";").split(";"))
        parameters = {name: value for name, _, value in pairs if name}
        audio = AudioFormat.named(verb.get("contentType", "audio/x-l16;rate=8000"))
        url, is_awaited = (verb.text or "").strip(), verb.get("keepCallAlive") == "true"
        return Instruction("stream", url, parameters=parameters, audio=audio, is_awaited=is_awaited)

    def read_instructions(self, text: str) -> tuple[list[Instruction], str]:
        instructions, cause = super().read_instructions(text)
        for stream, following in pairwise([*instructions, Instruction("hang_up")]):
            if not stream.is_awaited and following.kind != "pause":
                raise AgentError(
                    'Without keepCallAlive="true" on its <Stream>, Plivo would go on to the next instruction '
                    "at once, or hang up. Add that attribute."
                )
        return instructions, cause


class _VonageStream(MediaStream):
    """Audio goes in binary messages, and everything else in JSON."""

    def opening(self) -> list[Message]:
        content_type = f"audio/l16;rate={self.audio.rate}"
        return [self.parameters | {"event": "websocket:connected", "content-type": content_type}]

    def media_message(self, data: bytes) -> Message:
        return data

    def key_message(self, key: str) -> Message:
        return {"event": "websocket:dtmf", "digit": key, "duration": _KEY_MS}

    def mark_message(self, mark: Any) -> Message:
        return {"event": "websocket:notify", "payload": mark}

    def on_binary(self, data: bytes) -> None:
        self.play(data)

    def on_command(self, fields: dict[str, Any]) -> bool:
        match fields.get("action"):
            case "notify":
                self.add_mark(fields.get("payload"))
            case "clear":
                self.clear()
                self.post({"event": "websocket:cleared"})
            case _:
                return False
        return True


@dataclass(kw_only=True)
class Vonage(Carrier):
    """A bot on a WebSocket of Vonage's Voice API. We play Vonage's side.

    url: the bot's answer webhook (http or https), or its stream (ws or wss).
    rate: the stream's sample rate, unless the webhook's NCCO names it.
    """

    rate: Literal[8000, 16000, 24000] = 16000
    digits: str = field(default="", init=False)

    name, markup, stream, webhook_method = "vonage", "an NCCO", _VonageStream, "GET"

    def audio_format(self) -> AudioFormat:
        return AudioFormat("pcm", self.rate)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        numbers = {"from": self.caller.lstrip("+"), "to": self.called.lstrip("+")}
        return numbers | {"uuid": call_id, "conversation_uuid": f"CON-{call_id}"}

    def read_instructions(self, text: str) -> tuple[list[Instruction], str]:
        instructions = []
        for action in read_json(text):
            name, (endpoint, *_) = action["action"], action.get("endpoint") or [{}]
            if name == "connect" and endpoint["type"] == "websocket":
                audio = AudioFormat.named(endpoint.get("content-type", "audio/l16;rate=16000"))
                headers = dict(endpoint.get("headers") or {})
                instructions.append(Instruction("stream", endpoint["uri"], parameters=headers, audio=audio))
            elif name == "connect":
                target = endpoint.get("number") or endpoint.get("uri") or endpoint.get("user", "")
                instructions.append(Instruction("transfer", str(target)))
            elif name not in ("record", "notify"):  # these do not hold up the call
                target, is_played = f"the action '{quote(name)}'", name in ("talk", "stream")
                instructions.append(Instruction("skipped" if is_played else "unsupported", target))
        return instructions, NO_STREAM
