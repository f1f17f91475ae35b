"""What all carriers share: their options, and their side of a two-way audio stream over a WebSocket."""

import asyncio
import re
import uuid
from abc import abstractmethod
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit
from xml.etree import ElementTree

from pydantic import Field
from websockets.asyncio.client import ClientConnection
from websockets.frames import Close, CloseCode

from duplex_sim.agents.interface import Conversation, Failure, HangUp, Line, Transfer
from duplex_sim.agents.remote.agent import PhoneAgent, read_pairs
from duplex_sim.agents.remote.carriers.webhook import CallFlow, Instruction, read_xml
from duplex_sim.agents.remote.connect import check_url, open_socket
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PHONE_RATE, AudioFormat, Encoder
from duplex_sim.agents.remote.failures import quote, with_advice
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, InputError, Unreachable
from duplex_sim.spec import redact

_APPLICATION_CODES = range(4000, 5000)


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
        return read_xml(text, self)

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
            return await open_socket(url, headers, carrier.tls)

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
            self.line.send(Failure(self.agent.went_quiet("did not answer the request after the stream")))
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
