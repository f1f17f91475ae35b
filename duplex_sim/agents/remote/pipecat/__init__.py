"""A user's own Pipecat bot, over WebSocket or WebRTC."""

import io
import json
import re
import time
import wave
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]
from websockets.asyncio.client import ClientConnection

from duplex_sim.agents.interface import AgentView, Conversation, Line, StageTime, ToolCall, ToolFinished
from duplex_sim.agents.remote.agent import Count, RemoteAgent, Seconds, over_http
from duplex_sim.agents.remote.conversation import Message, MessageConversation
from duplex_sim.agents.remote.encoding import AudioFormat, pcm_bytes, pcm_samples
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.opus import DECODED_RATE
from duplex_sim.agents.remote.playback import Playback
from duplex_sim.agents.remote.rtp import CHARACTERS_PER_S
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, RateLimited, Unreachable, require
from duplex_sim.timebase import RATE

RUNNER = "ws://localhost:7860"
OWN_SERVER = "ws://localhost:8765"  # the default of the transport that serves one client without the runner
PROMPT_MESSAGE = "duplex-sim-prompt"

_WEBSOCKET_PATH, _OFFER_PATH = "/ws-client", "/api/offer"
_PAGES = ("", "/client")  # the addresses that the runner prints, and that a browser ends up at


@dataclass(kw_only=True)
class Pipecat(RemoteAgent):
    """Your own Pipecat bot, through its WebSocket or WebRTC transport.

    url: the address that Pipecat's runner prints, or a bot's own. Left out, port 8765 is tried too.
    transport: websocket, or webrtc as in Pipecat's quickstart.
    input_rate: the bot's audio_in_sample_rate, since its WebSocket transport does not convert.
    rtvi: false for a bot that has RTVI turned off. It then has no prompt, text, tool calls or keys.
    Needs: a running bot, with serializer=ProtobufFrameSerializer() or, for WebRTC, our [webrtc] extra.
    """

    url: str = RUNNER
    transport: Literal["websocket", "webrtc"] = "websocket"
    input_rate: int = 16_000
    rtvi: bool = True
    handshake_timeout_s: Seconds = 30  # the runner builds a bot, models and all, for each call
    max_conversations: Count | None = 1

    reports_hang_up = True

    def __post_init__(self) -> None:
        self.url = re.sub(r"^http", "ws", self.url)  # one address serves both transports
        super().__post_init__()
        self.takes_prompt = self.reports_tools = self.takes_keys = self.rtvi
        self.note = (
            f"The prompt reaches the bot only if its own code handles the RTVI message '{PROMPT_MESSAGE}'."
            if self.rtvi
            else "The prompt does not reach the bot."
        )
        if self.transport == "webrtc":
            require("aiortc", "webrtc", "transport=webrtc")
            self.input_rate, self.output_rate, self.continuous = RATE, DECODED_RATE, True
        else:
            self.note += " A bot that keeps one pipeline for all its clients may remember earlier cases."

    def open(self, line: Line) -> Conversation:
        if self.transport == "webrtc":
            from duplex_sim.agents.remote.pipecat.webrtc import PipecatOverWebRtc

            return PipecatOverWebRtc(line, self)
        return PipecatOverWebSocket(line, self)

    def socket_addresses(self) -> list[str]:
        """To try in turn. With no path, it may be the runner or a bot that is its own server."""
        parts = urlsplit(self.url)
        if parts.path.rstrip("/") not in _PAGES:
            return [self.url]
        runner = parts._replace(path=_WEBSOCKET_PATH).geturl()
        return [runner, OWN_SERVER] if self.url == RUNNER else [self.url, runner]

    def offer_address(self) -> str:
        path = urlsplit(self.url).path
        return over_http(self.url, _OFFER_PATH if path.rstrip("/") in (*_PAGES, _WEBSOCKET_PATH) else path)


@dataclass
class _Sentence:
    words: list[str]
    spoken: int = 0  # of its words, how many were handed on
    sound_s: float = 0


class SpokenWords:
    """Passes on a bot's words as they are spoken.

    `bot-output` announces each sentence, and then reports how much of it has been spoken: word by word if
    the voice gives word times, and otherwise once, at its end. Older bots send only `bot-tts-text`.
    """

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._sentences: dict[int | None, _Sentence] = {}  # by the bot's id, oldest first
        self._has_output = self._has_word_times = False

    def on_output(self, output: dict[str, Any]) -> None:
        if not (progress := output.get("spoken_progress")):
            return  # text that is only shown, or a bot from before these reports
        self._has_output = True
        self._has_word_times |= output.get("spoken_status") == "in-progress"
        name = output.get("segment_id")
        sentence = self._sentences.setdefault(name, _Sentence(output["text"].split()))
        self._hand_on(sentence, progress["accumulated_text"].split())
        if output.get("spoken_status") == "completed":
            del self._sentences[name]

    def on_tts_text(self, text: str) -> None:
        if not self._has_output:  # or it repeats that
            self._on_text(text.strip())

    def on_interruption(self) -> None:
        self._sentences.clear()

    def on_sound(self, length_s: float) -> None:
        """Estimates the words so far. In an endless stream, late text would be given to the next reply."""
        if self._sentences and not self._has_word_times:
            sentence = next(iter(self._sentences.values()))
            sentence.sound_s += length_s
            so_far = " ".join(sentence.words) + " "
            so_far = so_far[: int(sentence.sound_s * CHARACTERS_PER_S)]
            self._hand_on(sentence, sentence.words[: so_far.count(" ")])

    def _hand_on(self, sentence: _Sentence, so_far: list[str]) -> None:
        if new := so_far[sentence.spoken :]:
            sentence.spoken = len(so_far)
            self._on_text(" ".join(new))


_LABEL = "rtvi-ai"
# Keys need version 2.1, and a bot keeps the text of its backchannels from clients before 2.2.
_CLIENT = {"version": "2.3.0", "about": {"library": "duplex-sim"}}
_TOOL_ERROR = re.compile(r"Error executing function call \[(.*?)\]: (.*)", re.DOTALL)
_KEY_MESSAGE = "duplex-sim-key"
_HIDDEN_TOOLS = (
    "Pipecat hides a tool call's details by default. To check them, give the bot's PipelineWorker "
    'rtvi_observer_params=RTVIObserverParams(function_call_report_level={"*": "full"}).'
)


def rtvi_message(kind: str, message_id: str, data: dict[str, Any]) -> dict[str, Any]:
    return {"label": _LABEL, "type": kind, "id": message_id, "data": data}


Service = Literal["recognition", "model", "synthesis"]

_SERVICES: dict[str, Service] = {"STT": "recognition", "LLM": "model", "TTS": "synthesis"}
_BEGINS: dict[str, Service] = {
    "user-started-speaking": "recognition",
    "bot-llm-started": "model",
    "bot-tts-started": "synthesis",
}


class StageTimes:
    """Reports each stage's time from the `metrics` messages of a bot that sets `enable_metrics=True`.

        speech ends ── VAD stops ── transcript ── turn ends
                     endpointing   recognition   endpointing

    A recogniser's time to first byte (TTFB) counts from the end of the speech, so it includes the VAD's wait.
    That wait can be told apart if the bot reports its VAD, or if the recogniser reports its processing time.
    """

    def __init__(self, line: Line) -> None:
        self._line = line
        self._services: dict[str, Service] = {}  # by the name of the bot's processor
        self._latest: Service = "model"  # the stage that began last; a greeting begins with the model
        self._turn: dict[str, float] = {}  # of the caller's latest turn: moments and durations, in seconds
        self._processing_s: dict[str, float] = {}  # by processor, in that turn
        self._recogniser = ""

    def take(self, kind: str, data: dict[str, Any]) -> None:
        self._latest = _BEGINS.get(kind, self._latest)
        if kind == "user-started-speaking":
            self._turn, self._processing_s = {}, {}
        elif kind == "metrics":
            # Every processor reports a zero when the pipeline starts.
            reports = data.get("processing", [])
            self._processing_s |= {each["processor"]: each["value"] for each in reports if each["value"]}
            for metric in data.get("ttfb", []):
                if metric["value"] > 0:
                    self._on_ttfb(metric["processor"], metric["value"])
            for metric in data.get("ttfat", []):  # a model's first byte may be reasoning, and not its answer
                self._line.send(StageTime("model", max(0, metric["thinking_time"]) * 1000))
        elif kind in ("vad-user-stopped-speaking", "user-stopped-speaking") or (
            kind == "user-transcription" and data.get("final")
        ):
            self._turn[kind] = time.monotonic()
        if self._turn.keys() >= {"ttfb", "user-transcription", "user-stopped-speaking"}:
            self._report_turn(self._turn)
            self._turn = {}

    def _on_ttfb(self, processor: str, seconds: float) -> None:
        """Pipecat's services have their kind in their name. Others are known by when they first report."""
        named = next((service for word, service in _SERVICES.items() if word in processor), None)
        if (service := self._services.setdefault(processor, named or self._latest)) == "recognition":
            self._recogniser, self._turn["ttfb"] = processor, seconds
        else:
            self._line.send(StageTime(service, seconds * 1000))

    def _report_turn(self, turn: dict[str, float]) -> None:
        transcribed_at, ended_at = turn["user-transcription"], turn["user-stopped-speaking"]
        recognition_s = min(turn["ttfb"], self._processing_s.get(self._recogniser, turn["ttfb"]))
        if "vad-user-stopped-speaking" in turn:
            recognition_s = max(0, transcribed_at - turn["vad-user-stopped-speaking"])
        endpointing_s = max(0, turn["ttfb"] + ended_at - transcribed_at - recognition_s)
        self._line.send(StageTime("endpointing", endpointing_s * 1000))
        self._line.send(StageTime("recognition", recognition_s * 1000))


class RtviConversation(MessageConversation):
    """RTVI is the JSON messages that a Pipecat bot exchanges with its client over any transport."""

    agent: Pipecat

    def __init__(self, line: Line, agent: Pipecat) -> None:
        super().__init__(line, agent)
        self.is_ready, self.words = not agent.rtvi, SpokenWords(self.on_words)
        self._bot: dict[str, Any] | None = None  # what it says of itself once it is ready
        self._prompt_confirmed = self._hides_tools = False
        self._stages = StageTimes(line)
        self._running: dict[str, str] = {}  # the names of tool calls, by id
        self._tool_errors: dict[str, str] = {}  # by name, for calls that are about to end

    @abstractmethod
    def on_words(self, words: str) -> None: ...

    async def pressed(self, key: str) -> None:
        """Pipecat ignores a key's tone in the audio."""
        await self.send(rtvi_message("dtmf", _KEY_MESSAGE, {"buttons": [key]}))

    def opening(self) -> list[Message]:
        """The prompt goes first, because many bots greet as soon as the client is ready."""
        prompt = {"t": PROMPT_MESSAGE, "d": {"prompt": self.line.prompt}}
        ready = rtvi_message("client-ready", "ready", _CLIENT)
        return [rtvi_message("client-message", PROMPT_MESSAGE, prompt), ready] if self.agent.rtvi else []

    def on_json(self, message: Any) -> None:
        if isinstance(message, dict) and message.get("label") == _LABEL:  # others are the app's own
            self.on_rtvi(str(message["type"]), message.get("id"), message.get("data") or {})

    def on_rtvi(self, kind: str, message_id: str | None, data: dict[str, Any]) -> None:
        send = self.line.send
        self._stages.take(kind, data)
        match kind:
            case "bot-ready":
                self._bot, self.is_ready = data, True
            case "server-response" if message_id == PROMPT_MESSAGE:
                self._prompt_confirmed = True
            case "bot-output":
                self.words.on_output(data)
            case "bot-tts-text":
                self.words.on_tts_text(data["text"])
            case "bot-interrupted":
                self.words.on_interruption()
            case "llm-function-call-in-progress":
                self._hides_tools |= data.get("arguments") is None
                name = data.get("function_name") or ""
                self._running[data["tool_call_id"]] = name
                send(ToolCall(name, data.get("arguments"), data["tool_call_id"], own=True))
            case "llm-function-call-stopped":
                result = {"error": "cancelled"} if data.get("cancelled") else data.get("result")
                name = self._running.pop(data["tool_call_id"], "")
                if name in self._tool_errors:
                    result = {"error": self._tool_errors.pop(name)}
                send(ToolFinished(data["tool_call_id"], result))
            case "user-started-speaking":
                send(AgentView("speech_started"))
            case "user-stopped-speaking":
                send(AgentView("turn_ended"))
            case "user-transcription" if data.get("final"):
                send(AgentView("transcript", data["text"]))
            case "error-response" if message_id == _KEY_MESSAGE:
                raise Unreachable(
                    f"The bot cannot receive key presses ({quote(data.get('error'))}). Update its pipecat-ai."
                )
            case "error" if not data.get("fatal") and (failed := _TOOL_ERROR.match(str(data.get("error")))):
                # Pipecat tells the model that the tool failed, and the model can recover.
                name = failed[1] if failed[1] in self._running.values() else ""  # a hidden call has no name
                if name in self._running.values():  # the call's end may have overtaken this message
                    self._tool_errors[name] = quote(failed[2])
            case "error":
                # Fatal or not: a bot whose speech service has failed stays connected, and is only silent.
                said = quote(data.get("error"))
                raise AgentError(f"The bot reported an error ({said}). Check its log and its services' keys.")

    def details(self) -> dict[str, Any]:
        notes = [_HIDDEN_TOOLS] if self._hides_tools else []
        own = {"bot": self._bot, "prompt_confirmed": self._prompt_confirmed, "notes": notes}
        settings = {name: getattr(self.agent, name) for name in ("transport", "input_rate", "rtvi")}
        return super().details() | own | {"settings": settings}


# The part of Pipecat's protobuf frames that we use, declared here so that Pipecat need not be installed.
# Message: {field: (number, type)}. Only the numbers and types travel; other fields are skipped in parsing.
_SCHEMA: dict[str, dict[str, tuple[int, str]]] = {
    "Audio": {"audio": (3, "bytes"), "sample_rate": (4, "uint32"), "num_channels": (5, "uint32")},
    "Message": {"data": (1, "string")},
    "Interruption": {},
    "Frame": {"audio": (2, "Audio"), "message": (4, "Message"), "interruption": (5, "Interruption")},
}


def _frame_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="frames.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            typed = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, label="LABEL_OPTIONAL", **typed)
    # This makes a descriptor pool of our own, as the user's process may hold Pipecat's too.
    return message_factory.GetMessages([file])["Frame"]


Frame = _frame_class()


def audio_frame(samples: Samples, rate: int) -> bytes:
    audio = {"audio": pcm_bytes(samples), "sample_rate": rate, "num_channels": 1}
    return bytes(Frame(audio=audio).SerializeToString())


def message_frame(message: Mapping[str, Any]) -> bytes:
    return bytes(Frame(message={"data": json.dumps(message)}).SerializeToString())


def mono_pcm(audio: Any) -> bytes:
    data = audio.audio
    if data[:4] == b"RIFF" and data[8:12] == b"WAVE":  # with add_wav_header, every frame is a whole file
        with wave.open(io.BytesIO(data)) as file:
            data = file.readframes(file.getnframes())
    if audio.num_channels > 1:
        data = pcm_bytes(pcm_samples(data).reshape(-1, audio.num_channels).mean(axis=1))
    return bytes(data)


_NEVER_READY = (
    "It never said bot-ready. A bot from Pipecat's quickstart has no WebSocket transport, and needs "
    "transport=webrtc; one for a phone line needs the twilio adapter. Otherwise check that its transport has "
    "serializer=ProtobufFrameSerializer() and, if it has RTVI turned off, give rtvi=false."
)


class PipecatOverWebSocket(RtviConversation, SocketConversation):
    protocol = "pipecat"

    def __init__(self, line: Line, agent: Pipecat) -> None:
        super().__init__(line, agent)
        self._playback = Playback(line, RATE)
        self._connected_to: str | None = None
        self._has_messages = False
        self._announced = False  # the bot said that it started, so it will say when it stops

    def explain_start(self, error: AgentError) -> AgentError:
        return error if self._has_messages or not self.reached else Unreachable(f"{error} {_NEVER_READY}")

    async def open_socket(self) -> ClientConnection:
        refusals = []
        for address in self.agent.socket_addresses():
            try:
                socket, self._connected_to = await self.agent.open_socket(address, {}), address
                return socket
            except RateLimited:
                raise
            except Unreachable as refusal:
                refusals.append(refusal)
        raise refusals[0]

    async def send(self, message: Message) -> None:
        await super().send(message_frame(message) if isinstance(message, Mapping) else message)

    async def send_audio(self, frame: Samples) -> None:
        self._playback.tick(ends_after_gap=not self._announced)
        await self.send(audio_frame(frame, self.agent.input_rate))

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, str):
            raise AgentError(
                "The bot sent a malformed message: text, where a protobuf frame was expected. "
                "Give its transport serializer=ProtobufFrameSerializer()."
            )
        frame = Frame.FromString(message)
        if frame.HasField("audio"):
            audio = AudioFormat("pcm", frame.audio.sample_rate)
            self.speak(self._playback.queue(mono_pcm(frame.audio), audio))
        elif frame.HasField("interruption"):  # `bot-interrupted` comes later, and could cut the next reply
            self._playback.clear()
        elif frame.HasField("message"):
            self._has_messages = True
            self.on_json(read_json(frame.message.data))

    def on_rtvi(self, kind: str, message_id: str | None, data: dict[str, Any]) -> None:
        super().on_rtvi(kind, message_id, data)
        if kind == "bot-started-speaking":
            self._announced = True
            self._playback.begin_utterance()
        elif kind == "bot-stopped-speaking":
            self._announced = False
            self._playback.end_utterance()

    def on_words(self, words: str) -> None:
        self._playback.add_words(words)

    async def on_close(self) -> None:
        self._playback.disconnect()  # Pipecat's clients stop their player
        self.hang_up()

    def details(self) -> dict[str, Any]:
        return super().details() | {"address": self._connected_to, "flush": "on the bot's interruption frame"}
