"""What all carriers share: their options, the webhook's instructions, and the two-way audio stream."""

import asyncio
import re
import uuid
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from http.cookiejar import CookieJar
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import unquote, urlencode, urljoin, urlsplit
from xml.etree import ElementTree

from pydantic import Field
from websockets.asyncio.client import ClientConnection
from websockets.frames import Close, CloseCode

from duplex_sim.agents.interface import Conversation, Failure, HangUp, Line, Transfer
from duplex_sim.agents.remote.agent import (
    PhoneAgent,
    Redirected,
    check_url,
    read_pairs,
    with_query,
)
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PHONE_RATE, AudioFormat, Encoder, to_base64
from duplex_sim.agents.remote.failures import quote, with_advice
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable
from duplex_sim.spec import redact

_APPLICATION_CODES = range(4000, 5000)  # of a WebSocket's close
_MOST_REDIRECTS = 5
_PLAYED_BY_CARRIER = ("Say", "Speak", "Play", "DTMF")
_BESIDE_THE_CALL = ("Start", "Stop", "PreAnswer")  # these do not hold up the call; a recording is one
NO_STREAM = "We can only follow an instruction that opens a two-way audio stream."
# Why XML that has this element leads to no stream on which the bot can speak.
_CAUSES = {
    "Start/Stream": "<Start><Stream> only listens. A bot that speaks needs <Connect><Stream>.",
    "Connect/ConversationRelay": f"With ConversationRelay, the carrier does the speaking. {NO_STREAM}",
    "Dial/Sip": "It passes the call on over SIP. Dial that address with the sip adapter.",
    "Stream": 'A bare <Stream> needs the plivo adapter, and bidirectional="true".',
    "Connect/Stream": "<Connect><Stream> needs the twilio or telnyx adapter.",
    "Gather": "If the caller must answer a menu first, give digits=KEYS.",
}


@dataclass
class Instruction:
    """One thing that the webhook tells the carrier to do."""

    kind: Literal["stream", "redirect", "transfer", "hang_up", "pause", "skipped", "unsupported"]
    target: str = ""  # an address or a number; for the last two kinds, a description
    method: str = "POST"
    parameters: dict[str, str] = field(default_factory=dict)  # for the stream, or for the next request
    audio: AudioFormat | None = None
    seconds: float = 0
    is_awaited: bool = True  # False for a stream that runs beside the instructions after it


class CallFlow:
    """Follows the webhook's instructions as the carrier would. They go on after the stream has closed.

    Twilio, Telnyx and Plivo read XML (TwiML and its relatives), and Vonage reads a JSON list (an NCCO).
    """

    def __init__(self, agent: "Carrier", call_id: str) -> None:
        self.skipped: list[str] = []  # what the carrier itself would have played
        self.paused_s = 0.0  # on the way to the latest instruction
        self._agent, self._call_id, self._url = agent, call_id, agent.url
        self._cookies = CookieJar()
        first = Instruction("redirect", agent.url, agent.webhook_method)
        self._pending = deque([first if agent.has_webhook else Instruction("stream", agent.url)])
        self._answered = False

    async def find_stream(self) -> Instruction:
        instruction = await self.advance()
        if instruction.kind != "stream":
            found = {"transfer": "a transfer", "hang_up": "nothing but a hang-up"}.get(instruction.kind)
            raise Unreachable(f"The webhook's answer holds {found or instruction.target}. {self._cause}")
        self._answered = True
        return instruction

    async def advance(self) -> Instruction:
        """Returns the next stream, transfer, hang-up or unsupported instruction."""
        requests, self.paused_s = 0, 0
        while self._pending:
            match (instruction := self._pending.popleft()).kind:
                case "redirect":
                    if (requests := requests + 1) > _MOST_REDIRECTS + 1:
                        raise Unreachable(f"The webhook passed the maximum of {_MOST_REDIRECTS} redirects.")
                    self._pending = deque(await self._request(instruction))
                case "pause":
                    self.paused_s += instruction.seconds
                case "skipped":
                    self.skipped.append(instruction.target)
                case _:
                    return instruction
        return Instruction("hang_up")

    def stream_address(self, written: str) -> str:
        """Where to connect for the stream that the webhook named."""
        agent = self._agent
        if agent.stream_url or not agent.has_webhook:
            return agent.stream_url or written
        try:
            check_url(written)
        except InputError:
            raise Unreachable(
                f"The webhook streams to '{quote(written)}', which is not a WebSocket address. Correct "
                "that, or give stream_url=ws://HOST:PORT/PATH."
            ) from None
        parts, hook = urlsplit(agent.local_address(written)), urlsplit(self._url)
        # Bots write wss:// and the host that they were called by, even when they run without TLS.
        own = parts.scheme == "wss" and parts.hostname == hook.hostname and parts.port in (None, hook.port)
        if own and hook.scheme == "http":
            parts = parts._replace(scheme="ws", netloc=hook.netloc.rpartition("@")[2])
        return parts.geturl()

    async def _request(self, redirect: Instruction) -> list[Instruction]:
        agent = self._agent
        self._url = agent.local_address(urljoin(self._url, redirect.target))
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https"):
            raise Unreachable(f"The webhook redirects to '{quote(self._url)}', which is not an HTTP address.")
        form = agent.webhook_fields(self._call_id, self._answered) | redirect.parameters
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        login, _, host = parts.netloc.rpartition("@")
        if login:  # Twilio leaves it out of the address that it signs
            headers["Authorization"] = "Basic " + to_base64(unquote(login).encode())
        url = parts._replace(netloc=host, path=parts.path or "/", fragment="").geturl()
        if redirect.method.upper() == "GET":
            url, form = with_query(url, form), {}
        headers |= agent.signature(url, agent.public_address(url), form)
        try:
            text = await agent.fetch(url, urlencode(form) or None, headers, self._cookies)
        except Redirected as moved:
            method = redirect.method if moved.keeps_method else "GET"
            return [Instruction("redirect", moved.location, method, redirect.parameters)]
        except RateLimited:
            raise
        except Unreachable as error:
            refused = re.search(r"HTTP 40[13]", str(error))
            advice = agent.signing if refused else "If that is the bot's stream, write ws:// for http://."
            raise Unreachable(f"{error} {advice}") from None
        try:
            instructions, self._cause = agent.read_instructions(text)
        except (ValueError, TypeError, LookupError, AttributeError, ElementTree.ParseError):
            raise Unreachable(
                f"The webhook's answer is not {agent.markup} ({quote(text) or 'it is empty'}). Give the "
                "address that your phone number calls, or the bot's stream as ws://HOST:PORT/PATH."
            ) from None
        return instructions


def _read_verb(verb: ElementTree.Element, agent: "Carrier") -> Iterator[Instruction]:
    action, method = verb.get("action"), verb.get("method", "POST")
    content = next(filter(None, map(str.strip, verb.itertext())), "")
    if stream := agent.read_stream(verb):
        yield stream
        if action:  # the carrier asks there when the stream ends, and never reaches the later verbs
            yield Instruction("redirect", action, method)
    elif verb.tag == "Redirect":
        yield Instruction("redirect", content, method)
    elif verb.tag in ("Dial", "Refer", "Enqueue", "Conference"):
        yield Instruction("transfer", content)
    elif verb.tag in ("Pause", "Wait"):
        yield Instruction("pause", seconds=max(0, int(verb.get("length", "1"))))
    elif verb.tag in ("Gather", "GetDigits", "GetInput"):  # without an answer, the call goes on after a menu
        yield Instruction("skipped", f"<{verb.tag}>")
        if agent.digits or verb.get("actionOnEmptyResult") == "true":
            yield Instruction("redirect", action or "", method, {"Digits": agent.digits})
    elif verb.tag == "Reject" and verb.get("reason") == "busy":
        raise RateLimited("The webhook rejected the call as busy. Run fewer at once, or try later.")
    elif verb.tag in ("Hangup", "Reject"):
        yield Instruction("hang_up")
    elif verb.tag in _PLAYED_BY_CARRIER:
        yield Instruction("skipped", f"<{verb.tag}>")
    elif verb.tag not in _BESIDE_THE_CALL and verb.get("recordSession") != "true":
        yield Instruction("unsupported", f"<{quote(verb.tag)}>")


@dataclass(kw_only=True)
class Carrier(PhoneAgent):
    """
    url: the bot's webhook (http or https), or its stream (ws or wss).
    public_url: the address by which the carrier knows the bot, such as https://bot.example.com.
    stream_url: where to connect instead of the stream that the webhook names.
    parameters: custom parameters for the stream, as NAME=VALUE&NAME=VALUE.
    prompt_parameter: the name of a custom parameter that is to hold the case's prompt.
    digits: the keys with which to answer a menu that comes before the stream.
    called: the bot's number.
    Needs: a running bot.
    """

    stream_url: str | None = None
    parameters: str = ""
    prompt_parameter: str | None = None
    called: str = "+12025550101"
    public_url: str | None = None
    digits: Annotated[str, Field(pattern=r"^[\d*#]*$")] = ""

    name: ClassVar[str]  # the adapter's
    markup: ClassVar[str]  # the name of the language in which its webhook answers
    stream: ClassVar[type["MediaStream"]]
    webhook_method: ClassVar[str] = "POST"
    signing: ClassVar[str] = "We do not sign this carrier's requests, so turn off the bot's check of that."

    def __post_init__(self) -> None:
        super().__post_init__()
        self.tls = self.tls or self.tls_context()  # the webhook may name a wss:// stream
        self.custom_parameters = read_pairs("parameters", self.parameters)
        self.takes_prompt = bool(self.prompt_parameter)
        self.reports_transfer = self.has_webhook
        self.note = None if self.takes_prompt else "The prompt does not reach the bot."

    def open(self, line: Line) -> Conversation:
        return self.stream(line, self)

    @property
    def has_webhook(self) -> bool:
        return urlsplit(self.url).scheme in ("http", "https")

    def check_address(self) -> None:
        for address in filter(None, (self.url or " ", self.public_url)):
            try:
                check_url(re.sub("^http", "ws", address))
            except InputError:
                raise InputError(
                    f"{self.name}: '{redact(address)}' is not a bot's address. Give its webhook, like "
                    "http://HOST:PORT/PATH, or its stream, like ws://HOST:PORT/PATH."
                ) from None
        if self.stream_url:
            check_url(self.stream_url)
        if (self.stream_url or self.digits) and not self.has_webhook:
            option = "stream_url" if self.stream_url else "digits"
            raise InputError(f"{self.name}: {option} goes with a webhook. Make url the http(s) address.")

    def public_address(self, local: str) -> str:
        """The address as the real carrier would call it."""
        return _moved(local, self.url, self.public_url) if self.public_url else local

    def local_address(self, public: str) -> str:
        return _moved(public, self.public_url, self.url) if self.public_url else public

    # These follow Twilio. Another carrier changes what differs.

    def audio_format(self) -> AudioFormat:
        """The stream's, unless the webhook names another."""
        return AudioFormat("mulaw", PHONE_RATE)

    def webhook_fields(self, call_id: str, answered: bool) -> dict[str, str]:
        numbers = {"From": self.caller, "Caller": self.caller, "To": self.called, "Called": self.called}
        status = "in-progress" if answered else "ringing"
        return numbers | {"CallSid": call_id, "CallStatus": status, "Direction": "inbound"}

    def signature(self, dialled: str, signed: str, form: Mapping[str, str]) -> dict[str, str]:
        """The headers that vouch for a request to the address `signed`, which we send to `dialled`."""
        return {}

    def read_instructions(self, text: str) -> tuple[list[Instruction], str]:
        """Returns the instructions, and the likely cause if they lead to no stream."""
        if "<!DOCTYPE" in text:  # only a document type could declare entities
            raise ValueError("a document type")
        root = ElementTree.fromstring(text.lstrip("\ufeff \t\r\n"))
        if root.tag != "Response":
            raise ValueError(root.tag)
        cause = next((cause for path, cause in _CAUSES.items() if root.find(path) is not None), NO_STREAM)
        return [instruction for verb in root for instruction in _read_verb(verb, self)], cause

    def read_stream(self, verb: ElementTree.Element) -> Instruction | None:
        """The two-way stream that this XML element opens, if any."""
        if verb.tag != "Connect" or (stream := verb.find("Stream")) is None:
            return None
        parameters = {each.get("name", ""): each.get("value", "") for each in stream.findall("Parameter")}
        return Instruction("stream", stream.get("url", "").strip(), parameters=parameters)


def _moved(url: str, old: str, new: str) -> str:
    """If the address is on the server `old`, the same path on the server `new`."""
    parts, to = urlsplit(url), urlsplit(new)
    if parts.netloc.rpartition("@")[2].lower() != urlsplit(old).netloc.rpartition("@")[2].lower():
        return url
    scheme = ("ws" if parts.scheme.startswith("ws") else "http") + "s" * to.scheme.endswith("s")
    return parts._replace(scheme=scheme, netloc=to.netloc.rpartition("@")[2]).geturl()


class MediaStream(SocketConversation):
    """One call. A mark is a label that the bot puts in its audio, and gets back when that has played."""

    agent: Carrier
    is_ready = True  # a bot answers none of the opening messages
    call_prefix: str | None = None  # of a call's id, which is otherwise a plain UUID
    stream_prefix: str | None = None

    def __init__(self, line: Line, agent: Carrier) -> None:
        super().__init__(line, agent)
        self.protocol, self.audio = agent.name, agent.audio_format()
        self.call_id, self.stream_id = _new_id(self.call_prefix), _new_id(self.stream_prefix)
        self.frames = 0  # of the caller, sent so far
        self.marks: deque[tuple[int, Any]] = deque()  # each with the position at which it is due
        self._playback = Playback(line, PHONE_RATE)
        self._flow, self._address = CallFlow(agent, self.call_id), agent.url
        self._marks_echoed, self._understood = 0, False
        self._notes: list[str] = []

    # What a carrier supplies.

    @abstractmethod
    def media_message(self, data: bytes) -> Message: ...

    @abstractmethod
    def key_message(self, key: str) -> Message: ...

    @abstractmethod
    def mark_message(self, mark: Any) -> Message: ...

    @abstractmethod
    def on_command(self, fields: dict[str, Any]) -> bool:
        """Carries out one of the bot's JSON messages. Returns False if the carrier does not know it."""

    def on_binary(self, data: bytes) -> None:
        raise Unreachable(
            f"The server sent a binary message, which is not part of the {self.protocol} adapter's protocol. "
            "It may need the vonage or the pipecat adapter."
        )

    # What a carrier uses.

    def play(self, data: bytes, audio: AudioFormat | None = None) -> None:
        """`audio` is the data's format, if its message names one."""
        self._understood = True
        self.speak(self._playback.queue(data, audio or self.audio))

    def add_mark(self, mark: Any) -> None:
        self.marks.append((self._playback.end, mark))

    def clear(self) -> None:
        """Waiting marks become due at once."""
        self.marks = deque((0, mark) for _, mark in self.marks)
        self._playback.clear()

    # The conversation.

    async def open_socket(self) -> ClientConnection:
        carrier = self.agent
        self._flow = CallFlow(carrier, self.call_id)  # afresh, since a busy server is tried again
        stream = await self._flow.find_stream()
        self.audio = stream.audio or self.audio
        self.parameters = stream.parameters | carrier.custom_parameters
        if carrier.prompt_parameter:
            self.parameters[carrier.prompt_parameter] = self.line.prompt
        self._microphone, written = Encoder(PHONE_RATE, self.audio), stream.target
        url = self._address = self._flow.stream_address(written)
        # The bot checks the signature against the address that it wrote, wherever we connect.
        headers = carrier.signature(url, written if carrier.has_webhook else carrier.public_address(url), {})
        advice = "That address is from the webhook's answer. To use another, give stream_url."
        if not carrier.has_webhook:
            advice = "If that is the bot's webhook, write http:// for ws://."
        with with_advice("" if carrier.stream_url else advice):
            return await self.agent.open_socket(url, headers)

    async def send_audio(self, frame: Samples) -> None:
        self._playback.tick()
        self.frames += 1
        await self.send(self.media_message(self._microphone.encode(frame)))
        while self.marks and self.marks[0][0] <= self._playback.now:
            self._marks_echoed += 1
            await self.send(self.mark_message(self.marks.popleft()[1]))

    async def pressed(self, key: str) -> None:
        await self.send(self.key_message(key))

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, bytes):
            self.on_binary(message)
        elif self.on_command(fields := read_json(message)):
            self._understood = True
        elif fields.get("type") == "error" and not self._understood:  # carriers ignore other unknown messages
            raise Unreachable(f"The server answered {quote(fields)}. It seems to speak another protocol.")

    def is_hang_up(self, close: Close) -> bool:
        """uvicorn sends no close frame when a handler returns, so that is a fault only in mid-speech."""
        if close.code == CloseCode.ABNORMAL_CLOSURE:
            return self.spoke and not self._playback.has_speech_left
        return super().is_hang_up(close)

    async def on_close(self) -> None:
        """The carrier drops its buffer, and goes on with the webhook's next instruction."""
        self.ended = True
        self._playback.disconnect()
        self._playback.end_utterance()
        try:
            async with asyncio.timeout(self.agent.handshake_timeout_s):
                self._end_call(await self._flow.advance())
        except TimeoutError:
            said = f"The webhook did not answer within {self.agent.handshake_timeout_s:g} s after the stream."
            self.line.send(Failure(AgentError(f"{said} Check its log, or raise handshake_timeout_s.")))
        except AgentError as error:
            self.line.send(Failure(error))

    def _end_call(self, instruction: Instruction) -> None:
        if paused_s := self._flow.paused_s:
            self._notes.append(
                f"After the stream closed, the webhook left the caller in silence for {paused_s:g} s. "
                "We cannot see a hang-up that the bot makes through the carrier's REST API."
            )
        if instruction.kind not in ("transfer", "hang_up"):
            what = "another stream" if instruction.kind == "stream" else instruction.target
            raise Unreachable(f"After the stream, the webhook asked for {what}, which we cannot follow.")
        ending = Transfer(instruction.target) if instruction.kind == "transfer" else HangUp()
        self.line.send(ending, paused_s * 1000)

    def explain_close(self, close: Close, said: str) -> AgentError:
        if self._understood:
            return super().explain_close(close, said)
        said = f"The server closed the stream before the bot had sent anything {said}."
        if close.code == CloseCode.POLICY_VIOLATION or close.code in _APPLICATION_CODES:
            return Unreachable(
                f"{said} It may want a custom parameter, a call to its webhook, or a signature. "
                + self.agent.signing
            )
        return AgentError(f"{said} Check its log, and that this is its address for {self.protocol}.")

    def details(self) -> dict[str, Any]:
        notes = list(self._notes)
        if skipped := ", ".join(dict.fromkeys(self._flow.skipped)):
            notes.append(f"The carrier would play the webhook's {skipped}, which this call leaves out.")
        if self.frames and not self._understood:
            notes.append(f"The bot sent nothing at all. Check that this is its address for {self.protocol}.")
        return {
            "flush": "on the bot's clear message, and when the stream closes",
            "call_sid": self.call_id,
            "stream_url": self._address,
            "audio": f"{self.audio.encoding} at {self.audio.rate} Hz",
            "marks_echoed": self._marks_echoed,
            "notes": notes,
        }


def _new_id(prefix: str | None) -> str:
    return str(uuid.uuid4()) if prefix is None else prefix + uuid.uuid4().hex
