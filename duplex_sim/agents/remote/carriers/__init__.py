"""Bots that answer a telephone carrier's calls. We play the carrier, in each one's dialect."""

import base64
import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

from duplex_sim.agents.interface import Conversation, Line
from duplex_sim.agents.remote.carriers.stream import Carrier, MediaStream, Message
from duplex_sim.agents.remote.carriers.webhook import Instruction, read_ncco
from duplex_sim.agents.remote.encoding import PHONE_RATE, AudioFormat, from_base64, to_base64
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


def _twiml_fields(carrier: Carrier, account: str, call_id: str, answered: bool) -> dict[str, str]:
    return {
        "AccountSid": account,
        "CallSid": call_id,
        "CallStatus": "in-progress" if answered else "ringing",
        "Direction": "inbound",
        **dict.fromkeys(("From", "Caller"), carrier.caller),
        **dict.fromkeys(("To", "Called"), carrier.called),
    }


@dataclass(kw_only=True)
class Twilio(Carrier):
    """A bot that speaks Twilio's Media Streams. We play Twilio's side, so no account is needed.

    account_sid: for a bot that checks whose account a call belongs to.
    Needs: a running bot, and TWILIO_AUTH_TOKEN if it checks Twilio's signature.
    """

    account_sid: str = "AC" + "0" * 32

    name, markup = "twilio", "TwiML"
    signing = "We sign with TWILIO_AUTH_TOKEN. If the bot checks against its public address, give public_url."

    def open(self, line: Line) -> Conversation:
        return _TwilioStream(line, self)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        parties = ("From", "Caller", "To", "Called")
        return {
            **_twiml_fields(self, self.account_sid, call_id, answered),
            **{party + part: value for party in parties for part, value in _PLACE.items()},
            "ApiVersion": "2010-04-01",
            "CallToken": "%7B%7D",
        }

    def signature(self, dialled: str, signed: str, form: Mapping[str, str]) -> dict[str, str]:
        """The bot would accept a signature from anyone, so it goes only where a key may go."""
        if not (token := key_for(dialled, "TWILIO_AUTH_TOKEN")):
            return {}
        text = signed + "".join(name + value for name, value in sorted(form.items()))
        digest = hmac.digest(token.encode(), text.encode(), "sha1")
        return {"X-Twilio-Signature": base64.b64encode(digest).decode()}

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        if stream := super().read_stream(
            verb
        ):  # Twilio drops a query, so a bot that needs one must fail here
            stream.target = urlsplit(stream.target)._replace(query="", fragment="").geturl()
        return stream


class _TwilioStream(_EventStream):
    carrier: Twilio
    sequence_key, stream_key = "sequenceNumber", "streamSid"
    call_prefix, stream_prefix = "CA", "MZ"

    def opening(self, parameters: dict[str, str]) -> list[Message]:
        self._call = {"accountSid": self.carrier.account_sid, "callSid": self.call_id}
        start = {
            "streamSid": self.stream_id,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": PHONE_RATE, "channels": 1},
            "customParameters": parameters,
        }
        connected = {"event": "connected", "protocol": "Call", "version": "1.0.0"}
        return [connected, self.event("start", self._call | start)]

    def key_message(self, key: str) -> Message:
        return self.event("dtmf", {"track": "inbound_track", "digit": key})

    def on_command(self, fields: dict[str, Any]) -> bool:
        if fields.get("event") in ("media", "mark", "clear") and fields.get("streamSid") != self.stream_id:
            raise AgentError(
                f"The bot sent a '{fields['event']}' message without this stream's streamSid, which Twilio "
                "requires. Copy it from the start message."
            )
        return super().on_command(fields)

    async def goodbye(self) -> None:
        await self.send(self.event("stop", self._call))


@dataclass(kw_only=True)
class Telnyx(Carrier):
    """A bot that speaks Telnyx's media streaming, in RTP mode. We play Telnyx's side.

    codec: PCMU or PCMA, unless the webhook's TeXML names one.
    """

    codec: Literal["PCMU", "PCMA"] = "PCMU"

    name, markup = "telnyx", "TeXML"

    def open(self, line: Line) -> Conversation:
        return _TelnyxStream(line, self)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        return _twiml_fields(self, _TelnyxStream.account, call_id, answered) | {"CallSessionId": call_id}

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        if (stream := super().read_stream(verb)) and (element := verb.find("Stream")) is not None:
            if element.get("bidirectionalMode") != "rtp":
                return Instruction("unsupported", 'a <Stream> of MP3 files, without bidirectionalMode="rtp"')
            stream.audio = AudioFormat.named(element.get("bidirectionalCodec", "PCMU"))
        return stream


class _TelnyxStream(_EventStream):
    stream_key, call_prefix = "stream_id", "v3:"
    account = "00000000-0000-0000-0000-000000000000"

    def __init__(self, line: Line, agent: Telnyx) -> None:
        super().__init__(line, agent)
        self.audio = AudioFormat.named(agent.codec)
        self._call = {"user_id": self.account, "call_control_id": self.call_id}

    def opening(self, parameters: dict[str, str]) -> list[Message]:
        codec = {"mulaw": "PCMU", "alaw": "PCMA", "pcm": "L16"}[self.audio.encoding]
        start = {
            "call_session_id": self.stream_id,
            "from": self.carrier.caller,
            "to": self.carrier.called,
            "custom_parameters": parameters,
            "media_format": {"encoding": codec, "sample_rate": self.audio.rate, "channels": 1},
        }
        return [{"event": "connected", "version": "1.0.0"}, self.event("start", self._call | start)]

    async def goodbye(self) -> None:
        await self.send(self.event("stop", self._call))


@dataclass(kw_only=True)
class Exotel(Carrier):
    """A bot behind Exotel's Voicebot applet. We play Exotel's side.

    url: the bot's stream (ws or wss). As at Exotel, its query holds sample-rate and custom parameters.
    """

    # Exotel's call flows are set up in its dashboard, so there is no webhook.
    public_url: str | None = field(default=None, init=False)
    stream_url: str | None = field(default=None, init=False)
    digits: str = field(default="", init=False)

    name = "exotel"

    def __post_init__(self) -> None:
        super().__post_init__()
        query = dict(parse_qsl(urlsplit(self.url).query))
        if self.has_webhook or (rate := query.pop("sample-rate", "8000")) not in ("8000", "16000", "24000"):
            raise InputError(
                "exotel: give the bot's stream, like ws://HOST:PORT/PATH. "
                "Its sample-rate can be 8000, 16000 or 24000."
            )
        self.audio, self.custom_parameters = AudioFormat("pcm", int(rate)), query | self.custom_parameters

    def open(self, line: Line) -> Conversation:
        return _ExotelStream(line, self)


class _ExotelStream(_EventStream):
    stream_key, call_prefix, stream_prefix = "stream_sid", "", ""

    def __init__(self, line: Line, agent: Exotel) -> None:
        super().__init__(line, agent)
        self.audio, self._call = agent.audio, {"call_sid": self.call_id, "account_sid": "duplexsim"}

    def opening(self, parameters: dict[str, str]) -> list[Message]:
        start = {
            "stream_sid": self.stream_id,
            "from": self.carrier.caller,
            "to": self.carrier.called,
            "custom_parameters": parameters,
            "media_format": {
                "encoding": "audio/x-raw",
                "sample_rate": str(self.audio.rate),
                "bit_rate": "16",
            },
        }
        return [{"event": "connected"}, self.event("start", self._call | start)]

    async def goodbye(self) -> None:
        await self.send(self.event("stop", self._call | {"reason": "callended"}))


@dataclass(kw_only=True)
class Plivo(Carrier):
    """A bot that speaks Plivo's audio streaming. We play Plivo's side.

    content_type: the stream's audio, unless the webhook's XML names it.
    """

    content_type: Literal["audio/x-mulaw;rate=8000", "audio/x-l16;rate=8000", "audio/x-l16;rate=16000"] = (
        "audio/x-mulaw;rate=8000"
    )

    name, markup = "plivo", "Plivo XML"

    def open(self, line: Line) -> Conversation:
        return _PlivoStream(line, self)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        return {
            "CallUUID": call_id,
            "CallStatus": "in-progress" if answered else "ringing",
            "Direction": "inbound",
            "Event": "Redirect" if answered else "StartApp",
            "From": self.caller.lstrip("+"),
            "To": self.called.lstrip("+"),
        }

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        if verb.tag != "Stream" or verb.get("bidirectional") != "true":
            return None
        pairs = (pair.partition("=") for pair in verb.get("extraHeaders", "").replace(",", ";").split(";"))
        return Instruction(
            "stream",
            (verb.text or "").strip(),
            parameters={name: value for name, _, value in pairs if name},
            audio=AudioFormat.named(verb.get("contentType", "audio/x-l16;rate=8000")),
        )


class _PlivoStream(_EventStream):
    sequence_key, stream_key = "sequenceNumber", "streamId"

    def __init__(self, line: Line, agent: Plivo) -> None:
        super().__init__(line, agent)
        self.audio = AudioFormat.named(agent.content_type)

    def event(self, name: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        return super().event(name, body) | {"sequenceNumber": self._sequence}  # a number, unlike Twilio's

    def opening(self, parameters: dict[str, str]) -> list[Message]:
        encoding = "audio/x-l16" if self.audio.encoding == "pcm" else "audio/x-mulaw"
        start = {
            "callId": self.call_id,
            "streamId": self.stream_id,
            "accountId": "MA" + "0" * 18,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": encoding, "sampleRate": self.audio.rate},
        }
        return [self.event("start", start) | {"extra_headers": json.dumps(parameters)}]

    def media_message(self, data: bytes) -> dict[str, Any]:
        message = super().media_message(data)
        message["media"]["chunk"] = self.frames
        return message

    def key_message(self, key: str) -> Message:
        return self.event(
            "dtmf", {"track": "inbound", "digit": key, "timestamp": str(self.frames * _FRAME_MS)}
        )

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


@dataclass(kw_only=True)
class Vonage(Carrier):
    """A bot on a WebSocket of Vonage's Voice API. We play Vonage's side.

    url: the bot's answer webhook (http or https), or its stream (ws or wss).
    rate: the stream's sample rate, unless the webhook's NCCO names it.
    """

    rate: Literal[8000, 16000, 24000] = 16000
    digits: str = field(default="", init=False)

    name, markup, webhook_method = "vonage", "an NCCO", "GET"

    def open(self, line: Line) -> Conversation:
        return _VonageStream(line, self)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        numbers = {"from": self.caller.lstrip("+"), "to": self.called.lstrip("+")}
        return numbers | {"uuid": call_id, "conversation_uuid": f"CON-{call_id}"}

    def read_instructions(self, text: str) -> tuple[list[Instruction], str]:
        return read_ncco(read_json(text))


class _VonageStream(MediaStream):
    """Audio goes in binary messages, and everything else in JSON."""

    def __init__(self, line: Line, agent: Vonage) -> None:
        super().__init__(line, agent)
        self.audio = AudioFormat("pcm", agent.rate)

    def opening(self, parameters: dict[str, str]) -> list[Message]:
        content_type = f"audio/l16;rate={self.audio.rate}"
        return [parameters | {"event": "websocket:connected", "content-type": content_type}]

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
