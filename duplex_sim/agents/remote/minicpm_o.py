"""MiniCPM-o's Realtime dialect, which is not OpenAI's: one second of audio in, one decision out."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlsplit

import numpy as np
import soxr
from pydantic import Field

from duplex_sim.agents.interface import AgentEvent, Audio, EndOfUtterance, Line, Text
from duplex_sim.agents.remote.agent import Count, RemoteAgent, Seconds, with_query
from duplex_sim.agents.remote.encoding import from_base64, to_base64, whole_frame
from duplex_sim.agents.remote.failures import as_malformed, quote
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable
from duplex_sim.storage import file_digest
from duplex_sim.timebase import RATE

_INPUT_RATE, _STEP_MS = 16_000, 1000
_STEP = _INPUT_RATE * _STEP_MS // 1000  # samples; the model misreads any other length
_CONFIG = ("decode_mode", "temperature", "listen_prob_scale")
_MOST_DELTAS = 100  # for one step, where upstream sends three at most
_LONGEST_VOICE_S = 60  # the clip takes up context


@dataclass(kw_only=True)
class MiniCpmO(RemoteAgent):
    """MiniCPM-o 4.5, through the Realtime gateway of MiniCPM-o-Demo.

    voice: an audio file with the voice to copy, instead of the server's own.
    decode_mode: sampling or greedy. The server takes no seed.
    temperature: for sampling.
    listen_prob_scale: above 1 it listens more, below 1 it speaks more.
    queue_timeout_s: how long to wait in the gateway's queue for a free worker.
    context_limit: the tokens of context at which a case becomes an error.
    Needs: OpenBMB/MiniCPM-o-Demo's gateway, worker and backend, on a GPU with more than 28 GB.
    """

    url: str = "wss://127.0.0.1:8006/v1/realtime"
    voice: Path | None = None
    decode_mode: Literal["sampling", "greedy"] = "sampling"
    temperature: Annotated[float, Field(gt=0, le=2)] = 0.7
    listen_prob_scale: Annotated[float, Field(ge=0, le=100)] = 1.0
    queue_timeout_s: Seconds = 600
    context_limit: Count = 8192
    handshake_timeout_s: Seconds = 60  # the model reads the prompt and the voice first
    max_conversations: Count | None = 1

    input_rate = _INPUT_RATE
    supports_lockstep = True
    decision_interval_ms = _STEP_MS
    note = (
        "It decides once a second and must listen for the first 3 s, "
        "so each latency depends on where in that second the user's speech falls."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.timeout_s += self.queue_timeout_s + self.handshake_timeout_s
        if parse_qs(urlsplit(self.url).query).get("mode", ["audio"]) != ["audio"]:
            raise InputError("minicpm-o: only mode=audio can be measured. Take mode out of the url.")
        self.voice_fields = {"voice": {"ref_audio_base64": _encode(_clip(self.voice))}} if self.voice else {}
        self.voice_digest = file_digest(self.voice) if self.voice else None

    def address(self) -> str:
        has_mode = "mode" in parse_qs(urlsplit(self.url).query)
        return with_query(self.url, {} if has_mode else {"mode": "audio"})  # the gateway's default is video

    def open(self, line: Line) -> "_MiniCpmOConversation":
        return _MiniCpmOConversation(line, self)


class _MiniCpmOConversation(SocketConversation):
    agent: MiniCpmO

    def __init__(self, line: Line, agent: MiniCpmO) -> None:
        super().__init__(line, agent)
        # Always sent, since a worker otherwise keeps the previous session's.
        self._config = {key: getattr(agent, key) for key in _CONFIG}
        self._queued = self._leaving = self._left = False
        self._unsent = silence(0)
        self._sent = self._answered = 0  # steps
        self._deltas = 0  # since a step was last answered
        self._held: list[AgentEvent] = []
        self._context_tokens: int | None = None

    async def handshake(self) -> None:
        self._queued = await self._expect("session.queued", "session.queue_done") == "session.queued"
        if not self._queued:
            await self._create_session()

    async def after_handshake(self) -> None:
        if not self._queued:
            return
        option = "queue_timeout_s"
        try:
            async with asyncio.timeout(self.agent.queue_timeout_s):
                await self._expect("session.queue_done")
            option = "handshake_timeout_s"
            async with asyncio.timeout(self.agent.handshake_timeout_s):
                await self._create_session()
        except TimeoutError:
            raise AgentError(
                f"No worker was ready for us within {getattr(self.agent, option):g} s. "
                f"See the gateway's /status page, run fewer at once, or raise {option}."
            ) from None

    async def _create_session(self) -> None:
        payload = {"system_prompt": self.line.prompt, "config": self._config, **self.agent.voice_fields}
        await self.send({"type": "session.init", "payload": payload})
        await self._expect("session.created")

    async def _expect(self, *types: str) -> str:
        while True:
            message = await self.receive()
            with as_malformed():
                event = read_json(message)
                _raise_if_over(event)
            if event["type"] in types:
                return str(event["type"])

    async def send_audio(self, frame: Samples) -> None:
        self._unsent = np.concatenate([self._unsent, whole_frame(frame, _INPUT_RATE)])
        if len(self._unsent) >= _STEP:
            step, self._unsent = self._unsent[:_STEP], self._unsent[_STEP:]
            self._sent += 1
            self.expect_answer(_STEP_MS)
            fields = {"audio": _encode(step), "input_id": str(self._sent)}
            await self.send({"type": "input.append", "input": fields})

    def on_message(self, message: str | bytes) -> None:
        event = read_json(message)
        if self._leaving:
            self._left |= event["type"] == "session.closed"
            return
        _raise_if_over(event)
        if event["type"] == "response.output.delta":
            self._on_delta(event)

    def _on_delta(self, delta: dict[str, Any]) -> None:
        """A step's deltas are `listen` alone, or text, audio, and `listen` if that ends the turn."""
        step, event = int(delta["input_id"]), _event_of(delta)
        if not 0 < step <= self._sent:
            raise ValueError(f"an answer to step {step}, which we did not send")
        self._deltas += 1
        if self._deltas > _MOST_DELTAS:
            raise AgentError(
                f"The server sent more than the maximum of {_MOST_DELTAS} answers to one step. Check its log."
            )
        if event is None:
            return
        self._held.append(event)
        if step <= self._answered and self.line.lockstep:
            # Nothing marks a step's last delta, so the clock moved on at its audio. The rest would land on
            # whichever tick the network chose, so it waits for the next step, when time stands still again.
            return
        for event in self._held:
            self.line.send(event)
        self._held.clear()
        self._check_context(delta.get("metrics") or {})
        if step > self._answered and not isinstance(event, Text):
            self.count_answer((step - self._answered) * _STEP_MS)
            self._answered, self._deltas = step, 0

    def _check_context(self, metrics: dict[str, Any]) -> None:
        self._context_tokens = metrics.get("kv_cache_length", self._context_tokens)
        if (self._context_tokens or 0) >= self.agent.context_limit:
            raise AgentError(
                f"The model's context is full ({self._context_tokens} tokens). "
                "Shorten the case, the prompt or the voice clip, or raise context_limit."
            )

    async def goodbye(self) -> None:
        """Waits until the worker is free, or the next case would find it busy."""
        self._leaving = True
        await self.send({"type": "session.close", "reason": "user_stop"})
        await self.wait_until(lambda: self._left)

    def details(self) -> dict[str, Any]:
        return {
            "settings": {**self._config, "voice_digest": self.agent.voice_digest},
            "flush": "never: the model ends its turn, and queued audio plays out",
            "usage": {"steps": self._answered, "context_tokens": self._context_tokens},
        }


def _event_of(delta: dict[str, Any]) -> AgentEvent | None:
    match delta["kind"]:
        case "text":
            return Text(delta["text"])
        case "audio":
            return Audio(np.frombuffer(from_base64(delta["audio"]), dtype="<f4"))
        case "listen":
            return EndOfUtterance()
    return None


def _raise_if_over(event: dict[str, Any]) -> None:
    if event["type"] == "error":
        said = quote(f"{event['error'].get('code')}: {event['error'].get('message')}")
        # session_failed too: the gateway says that of a worker that is still clearing up the last session.
        raise RateLimited(
            f"The gateway has no working model for us ({said}). See its /status page and its log, "
            "or run fewer at once."
        )
    if event["type"] == "session.closed" and event.get("reason") == "timeout":
        raise Unreachable(
            "The gateway ended the session at its maximum of 600 s of wall time, which lock-step counts "
            "too. Split the case into shorter ones, or use a faster GPU."
        )
    if event["type"] == "session.closed":
        said = f"{event.get('reason')} {(event.get('diagnostic') or {}).get('message', '')}"
        raise AgentError(f"The server ended the session ({quote(said)}). Check the options and its log.")


def _clip(path: Path) -> Samples:
    samples = read_mono(path)
    if not 0 < len(samples) <= _LONGEST_VOICE_S * RATE:
        raise InputError(f"{path}: a voice clip must hold sound, and {_LONGEST_VOICE_S} s of it at most.")
    clip: Samples = soxr.resample(samples, RATE, _INPUT_RATE)
    return clip


def _encode(samples: Samples) -> str:
    return to_base64(samples.astype("<f4").tobytes())
