"""Moshi and the models that took over its protocol: each 80 ms of the user is answered with 80 ms."""

import asyncio
import codecs
import contextlib
import re
import time
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit

import numpy as np
from pydantic import Field
from websockets.asyncio.client import ClientConnection
from websockets.frames import Close

from duplex_sim.agents.interface import Audio, Conversation, Line, Text
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.agent import RemoteAgent, Seconds, with_query
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError, InputError, Unreachable
from duplex_sim.timebase import RATE, from_ms

STEP_MS = 80
STEP = from_ms(STEP_MS)

_MOST_HELD = 4 * STEP  # how far a healthy server's audio may stay behind ours for good
_FIRST_ANSWER_S = 0.5  # after this, a first step counts as unanswered for now
_BYTE_PIECE = re.compile(rb"<0x([0-9A-F]{2})>")  # how SentencePiece spells what its vocabulary lacks
_MARKS = (b"<s>", b"</s>", b"<unk>")
_EMPTY_PROMPT = "<system> <system>"  # PersonaPlex's own wrapping around nothing; it hangs up on ""
_LONGEST_REQUEST = 8190  # bytes in the first line of a request, which is aiohttp's limit


@dataclass(kw_only=True)
class _Stepped(RemoteAgent):
    max_conversations: int = field(default=1, init=False)  # a second would wait on the server's lock

    supports_lockstep = True
    continuous = True
    decision_interval_ms = STEP_MS

    def __post_init__(self) -> None:
        super().__post_init__()
        self.held: int | None = None  # samples that the server stays behind, once lock-step has found out

    def open(self, line: Line) -> Conversation:
        return _SteppedConversation(line, self)


@dataclass(kw_only=True)
class Moshi(_Stepped):
    """Kyutai's Moshi, a full-duplex model that takes no prompt.

    resets: true for a server that answers its very first step and still starts each conversation afresh.
    Needs: a running `python -m moshi.server`, or the Rust server with wss:// and insecure=true.
    """

    url: str = "ws://localhost:8998/api/chat"
    resets: bool = False

    takes_prompt = False
    note = "Moshi cannot see the prompt, so its scores show its own habits and not instruction following."
    conversations = 0  # that it has begun

    def open(self, line: Line) -> Conversation:
        return _MoshiConversation(line, self)


@dataclass(kw_only=True)
class FlmAudio(_Stepped):
    """FLM-Audio, a full-duplex model that takes no prompt.

    Needs: a running `python -m flmaudio.server`.
    """

    url: str = "ws://localhost:8990/api/chat"

    takes_prompt = False
    note = "FLM-Audio cannot see the prompt, so its scores show its own habits and not instruction following."


@dataclass(kw_only=True)
class PersonaPlex(_Stepped):
    """NVIDIA's PersonaPlex, a full-duplex model with a prompt and a choice of voices.

    voice: a file in the server's folder of voices; `.pt` may be left out.
    Needs: a running `python -m moshi.server` from NVIDIA/personaplex.
    """

    url: str = "ws://localhost:8998/api/chat"
    voice: Annotated[str, Field(min_length=1)] = "NATF2.pt"
    handshake_timeout_s: Seconds = 120  # it takes one model step for each token of the prompt

    def __post_init__(self) -> None:
        super().__post_init__()
        if "." not in self.voice:
            self.voice += ".pt"
        given = parse_qs(urlsplit(self.url).query, keep_blank_values=True)
        if taken := sorted(given.keys() & {"text_prompt", "voice_prompt", "seed"}):
            raise InputError(
                f"personaplex: take {taken[0]} out of the url. The prompt comes from the scenario, "
                "the voice from voice=NAME, and a seed crashes the server's handler."
            )

    def open(self, line: Line) -> Conversation:
        return _PersonaConversation(line, self)


class _SteppedConversation(SocketConversation):
    """Servers stay behind us by different amounts for good: a model may not answer its first step, and an
    encoder may keep a packet. Waiting for that audio would hang, and not waiting for audio that does come
    would add a step to every latency. So the amount is measured: it is the least that was ever outstanding.
    """

    agent: _Stepped
    protocol = "moshi"

    def __init__(self, line: Line, agent: _Stepped) -> None:
        super().__init__(line, agent)
        self._encoder, self._decoder = opus.Encoder(), opus.Decoder()
        self._text = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unsent = silence(0)
        self._sent = self._received = 0
        self._measuring = line.lockstep and agent.held is None
        self._held = agent.held if line.lockstep and agent.held is not None else _MOST_HELD
        self._first_audio, self._first_sent_s = silence(0), 0.0
        self._answered, self._caught_up = asyncio.Event(), asyncio.Event()

    async def handshake(self) -> None:
        # We send nothing yet: PersonaPlex throws away what comes while it reads the prompt.
        while (ready := opus.split(await self.receive()))[0] != opus.READY:
            pass
        self._is_rust = bool(ready[1])  # only that server puts versions into its handshake
        self.count_answer(_ms(self._held))

    async def send_audio(self, frame: Samples) -> None:
        self._unsent = np.concatenate([self._unsent, frame])
        if len(self._unsent) < STEP:
            return
        step, self._unsent = self._unsent[:STEP], self._unsent[STEP:]
        self._first_sent_s = self._first_sent_s or time.monotonic()
        self._sent += STEP
        self.expect_answer(STEP_MS)
        await self.send(opus.AUDIO + self._encoder.encode(step))
        if self._measuring:
            await self._measure()

    async def _measure(self) -> None:
        """Runs in the first steps of a run in lock-step, where waiting moves no clock."""
        if self._sent > _MOST_HELD:
            await self.wait_until(self._answered.is_set)
        if not await _comes(self._answered, _FIRST_ANSWER_S):
            return
        # A server that was only slow answers each further step in about the time that its first took.
        taken_s = time.monotonic() - self._first_sent_s
        await _comes(self._caught_up, max(_FIRST_ANSWER_S, taken_s * self._sent / STEP))
        self._measuring, self.agent.held = False, self._held
        # Answers to earlier steps are past their time. Queued now, they would delay all that follows.
        self.line.send(Audio(self._first_audio[-STEP:]))

    def on_message(self, message: str | bytes) -> None:
        kind, payload = opus.split(message)
        if kind == opus.AUDIO and len(samples := self._decoder.decode(payload)):
            self._on_audio(samples)
        elif kind == opus.TEXT and payload not in _MARKS:
            byte = _BYTE_PIECE.fullmatch(payload)
            if text := self._text.decode(bytes([int(byte[1], 16)]) if byte else payload):
                self.line.send(Text(text.replace("\n", " ")))

    def _on_audio(self, samples: Samples) -> None:
        self._received += len(samples)
        outstanding = self._sent - self._received
        if self.line.lockstep and not self._measuring and outstanding < self._held:
            self.agent.held = None
            raise AgentError(
                "The server now sends more audio for each step than it did at first, so lock-step cannot "
                "time it. Run again, or give --clock wall."
            )
        held = max(0, min(self._held, outstanding))
        self.count_answer(_ms(len(samples) - (self._held - held)))
        self._held = held
        if not self._measuring:
            return self.line.send(Audio(samples))
        self._first_audio = np.concatenate([self._first_audio, samples])
        self._answered.set()
        if outstanding <= 0:
            self._caught_up.set()

    def details(self) -> dict[str, Any]:
        return {
            **opus.DETAILS,
            "flush": "never: the model falls silent by itself",
            "steps_sent": self._sent // STEP,
            "steps_received": self._received / STEP,
            "server_stays_behind_ms": _ms(self._held) if self._received else None,
        }


class _MoshiConversation(_SteppedConversation):
    """A fresh Moshi has no answer to its first step. The MLX server is never reset, so it has one."""

    agent: Moshi

    async def after_handshake(self) -> None:
        self.agent.conversations += 1

    def _on_audio(self, samples: Samples) -> None:
        super()._on_audio(samples)
        carries_on = self._received >= self._sent and not (self._is_rust or self.agent.resets)
        if carries_on and self.agent.conversations > 1:
            raise Unreachable(
                "The server carries on from the previous case, as Moshi's MLX server does: it answered the "
                "first step, which a fresh Moshi cannot. Restart it for each case or, if it does start "
                "afresh, give resets=true."
            )


class _PersonaConversation(_SteppedConversation):
    def __init__(self, line: Line, agent: PersonaPlex) -> None:
        super().__init__(line, agent)
        self._settings = {"voice_prompt": agent.voice, "text_prompt": line.prompt.strip() or _EMPTY_PROMPT}

    async def open_socket(self) -> ClientConnection:
        url = urlsplit(with_query(self.agent.url, self._settings))
        if (length := len(f"GET {url.path}?{url.query} HTTP/1.1")) > _LONGEST_REQUEST:
            raise AgentError(
                f"PersonaPlex takes its prompt in the url, and this one makes a request of {length} bytes, "
                f"over the server's maximum of {_LONGEST_REQUEST}. Shorten the prompt."
            )
        return await self.agent.open_socket(url.geturl(), {})

    def explain_close(self, close: Close, said: str) -> AgentError:
        if self.is_ready or close.reason:
            return super().explain_close(close, said)
        return AgentError(
            f"The server hung up before it was ready {said}, as PersonaPlex does when it lacks a "
            f"voice. Check that it has '{self._settings['voice_prompt']}', and check its log."
        )

    def details(self) -> dict[str, Any]:
        return {**super().details(), **self._settings}


def _ms(samples: int) -> float:
    return samples * 1000 / RATE


async def _comes(event: asyncio.Event, within_s: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), within_s)
    return event.is_set()
