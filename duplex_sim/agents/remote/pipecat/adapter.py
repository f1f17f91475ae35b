"""A user's own Pipecat bot: protobuf frames over a WebSocket, with RTVI messages inside some of them."""

import asyncio
from dataclasses import dataclass
from typing import Any

from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Line, Text
from duplex_sim.agents.remote.any_rate import AnyRate
from duplex_sim.agents.remote.base import Count, RemoteAgent, SocketConversation
from duplex_sim.agents.remote.connect import quote
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.pipecat.frames import RTVI_LABEL, Frame, audio_frame, mono_samples, rtvi_frame
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError
from duplex_sim.timebase import TICK, from_ms

PROMPT_MESSAGE = "duplex-sim-prompt"

_RTVI_VERSION = "2.0.0"
_ENDING_GAP = from_ms(350)  # the silence after which Pipecat itself holds a stream of speech to be over


@dataclass(kw_only=True)
class Pipecat(RemoteAgent):
    """Your own Pipecat bot, through its WebSocket transport.

    input_rate: the bot's audio_in_sample_rate, since its transport does not convert.
    rtvi: false for a bot that has RTVI turned off. It then gets no prompt and gives no text.
    Needs: a running bot whose transport has serializer=ProtobufFrameSerializer().
    """

    url: str = "ws://localhost:8765"
    input_rate: int = 16_000
    rtvi: bool = True
    max_conversations: Count | None = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.takes_prompt = self.rtvi
        self.note = (
            f"The prompt reaches the bot only if its own code handles the RTVI message '{PROMPT_MESSAGE}'. "
            if self.rtvi
            else "The prompt does not reach the bot. "
        ) + "A bot that keeps one pipeline for all its clients may remember earlier cases."

    def open(self, line: Line) -> "_Call":
        return _Call(line, self)


class _Call(SocketConversation):
    def __init__(self, line: Line, agent: Pipecat) -> None:
        super().__init__(line, agent)
        self._options = agent
        self._bot: dict[str, Any] | None = None  # what it says of itself once it is ready
        self._prompt_confirmed = self._never_ready = False
        self._number, self._rates = 0, AnyRate()
        self._speaking = False  # the utterance of that number is open
        self._announced = False  # the bot said that it started, so it will say when it stops
        self._queued = 0  # samples left to play; below zero, the silence since
        self._space = ""

    async def start(self) -> None:
        try:
            await super().start()
        except AgentError as error:
            if not self._never_ready:
                raise
            raise AgentError(
                f"{error} It never said bot-ready: check that its transport has "
                "serializer=ProtobufFrameSerializer() and, if it has RTVI turned off, give rtvi=false."
            ) from None

    async def handshake(self) -> None:
        if not self._options.rtvi:
            return
        # The prompt goes first, because many bots greet as soon as the client is ready.
        prompt = {"t": PROMPT_MESSAGE, "d": {"prompt": self.line.prompt}}
        await self.send(rtvi_frame("client-message", PROMPT_MESSAGE, prompt))
        client = {"version": _RTVI_VERSION, "about": {"library": "duplex-sim"}}
        await self.send(rtvi_frame("client-ready", "ready", client))
        try:
            while self._bot is None:
                self.on_message(await self.receive())  # others greet even before that
        except asyncio.CancelledError:  # by the handshake's timeout
            self._never_ready = True
            raise

    async def send_audio(self, frame: Samples) -> None:
        self._queued -= TICK
        if not self._announced and self._queued < -_ENDING_GAP:
            self._end()
        await self.send(audio_frame(frame, self._options.input_rate))

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, str):
            raise AgentError(
                "The bot sent a malformed message: text, where a protobuf frame was expected. "
                "Give its transport serializer=ProtobufFrameSerializer()."
            )
        frame = Frame.FromString(message)
        if frame.HasField("audio"):
            self._begin_utterance()
            samples = self._rates.convert(mono_samples(frame.audio), frame.audio.sample_rate)
            self._queued = max(0, self._queued) + len(samples)
            self.line.send(Audio(samples, str(self._number)))
        elif frame.HasField("interruption"):
            self._speaking, self._queued = False, 0
            self.line.send(Clear())
        elif frame.HasField("message"):
            fields = read_json(frame.message.data)
            if isinstance(fields, dict) and fields.get("label") == RTVI_LABEL:  # the rest are the app's own
                self._on_rtvi(fields)

    def _on_rtvi(self, message: dict[str, Any]) -> None:
        """`bot-interrupted` is left out: it trails the interruption frame, and could cut the next reply."""
        match message["type"]:
            case "bot-ready":
                self._bot = message.get("data") or {}
            case "server-response" if message.get("id") == PROMPT_MESSAGE:
                self._prompt_confirmed = True
            case "bot-started-speaking":
                self._announced = True
                self._begin_utterance()
            case "bot-stopped-speaking":
                self._announced = False
                self._end()
            case "bot-tts-text":  # words or sentences, with no spaces between them
                self.line.send(Text(self._space + message["data"]["text"].strip(), str(self._number)))
                self._space = " "
            case "error":
                # Fatal or not: a bot whose speech service has failed stays connected, and is only silent.
                said = quote(message["data"].get("error"))
                raise AgentError(f"The bot reported an error ({said}). Check its log and its services' keys.")

    def _begin_utterance(self) -> None:
        if not self._speaking:
            self._number, self._rates, self._space = self._number + 1, AnyRate(), ""
            self._speaking, self._queued = True, max(0, self._queued)

    def _end(self) -> None:
        if self._speaking:
            self._speaking = False
            self.line.send(EndOfUtterance(str(self._number)))

    def details(self) -> dict[str, Any]:
        return {
            "settings": {"input_rate": self._options.input_rate, "rtvi": self._options.rtvi},
            "flush": "on the bot's interruption frame",
            "bot": self._bot,
            "prompt_confirmed": self._prompt_confirmed,
        }
