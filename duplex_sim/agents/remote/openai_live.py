"""OpenAI's Live protocol: audio streams both ways without a pause, and the model takes its own turns."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from duplex_sim.agents.interface import Audio, Conversation, Line, Text
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import from_base64, pcm_bytes, pcm_samples, to_base64
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.hosted import dig, filtered, given
from duplex_sim.agents.remote.limits import read_json
from duplex_sim.agents.remote.openai_realtime import (
    PCM,
    OpenAIAgent,
    is_moderation,
    known_cause,
    words_of,
)
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE, TICK, from_s

NO_BACK_END = "Nothing can be looked up or done in this call. Answer from what you already know."

_USER_SOUND = 0.02  # the peak above which the user may be speaking
_REACTS_WITHIN = from_s(2)  # a silence this near to the user's speech could be read as a reaction to it


@dataclass(kw_only=True)
class OpenAILive(OpenAIAgent):
    """OpenAI's full-duplex Live API.

    model: the model's name.
    voice: one of the server's voices.
    eagerness: low, medium or high; how readily it speaks.
    Needs: OPENAI_API_KEY for OpenAI's own host.
    """

    url: str = f"wss://{OpenAIAgent.host}/v1/live/sessions"
    model: str = "gpt-live-1.2"
    voice: str | None = None
    eagerness: Literal["low", "medium", "high"] | None = None
    end_call: bool = field(default=False, init=False)

    continuous, reports_tools, takes_keys = True, False, False
    note = (
        "The service replaces an empty prompt, as at L0, with its own default instructions. "
        "When the model delegates a task, it is told that there is no back end."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reports_hang_up = False

    def open(self, line: Line) -> Conversation:
        return _Live(line, self)


class _Live(SocketConversation):
    agent: OpenAILive
    goodbye_s = 5  # the service totals its usage before it answers

    def __init__(self, line: Line, agent: OpenAILive) -> None:
        super().__init__(line, agent)
        self._settings = self._usage = None
        self._delegations = self._received = 0
        self._leaving = self._left = False
        self._now = 0  # samples of the user
        self._user_at: int | None = None  # their latest sound
        self._moderated: list[tuple[int, str]] = []  # when a filter cut the model's speech, and its words

    def opening(self) -> list[Message]:
        agent = self.agent
        audio = given(format=PCM, output=agent.voice and {"voice": agent.voice})
        session = given(model=agent.model, audio=audio, speech_eagerness=agent.eagerness)
        return [{"type": "session.start", "session": session | {"instructions": self.line.prompt}}]

    async def send_audio(self, frame: Samples) -> None:
        self.expect_answer(len(frame) * 1000 / RATE)
        await self._append(frame)
        self._now += len(frame)
        if np.abs(frame).max(initial=0) > _USER_SOUND:
            self._user_at = self._now
            self._check_moderation()

    def on_message(self, message: str | bytes) -> None:
        event = read_json(message)
        match event["type"]:
            case "session.started":
                self._settings, self.is_ready = event.get("session"), True
                if (chosen := dig(self._settings, "audio", "format")) not in (None, PCM):
                    raise AgentError(f"The server chose the format {quote(chosen)}. Set it to 24 kHz PCM16.")
            case "session.output_audio.delta":
                samples = pcm_samples(from_base64(event["delta"]))
                self.line.send(Audio(samples))
                self._received += len(samples)
                if len(samples):
                    self.count_answer(len(samples) * 1000 / RATE)
            case "session.output_transcript.delta":
                self.line.send(Text(event["delta"]))
            case "session.delegation.created":  # unanswered, the model would seem to have fallen silent
                self._delegations += 1
                reply = {"content": NO_BACK_END, "delegation_id": event["delegation"]["id"]}
                self.post({"type": "session.commentary.append", **reply})
            case "session.usage.updated":
                self._usage = event.get("usage")
            case "session.closed":
                self._usage, self._left = event.get("usage"), True
                if event.get("reason") == "content":
                    raise filtered("it ended the session")
                if not self._leaving:
                    failure = Unreachable if event.get("reason") == "expired" else AgentError
                    raise failure(
                        f"The server ended the session ({quote(event.get('reason'))}). "
                        "Run the case again, shorter if it expired."
                    )
            case "error" if self.is_ready and is_moderation(event.get("error")):
                self._moderated.append((self._now, words_of(event["error"])))
                self._check_moderation()
            case "error":
                raise known_cause(error := event.get("error") or event) or self.server_error(words_of(error))

    def _check_moderation(self) -> None:
        """The session outlives a filter's cut. So does the case, unless the cut could pass for a yield."""
        if self._moderated and self._user_at is not None:
            at, words = self._moderated[-1]
            if abs(at - self._user_at) < _REACTS_WITHIN:
                raise filtered(words)

    async def finish(self) -> None:
        """The stream must still flow. It moves only while ours does, and need not match it to the sample."""
        before, deadline = self._received, time.monotonic() + self.agent.silence_timeout_s
        while self._received == before and time.monotonic() < deadline:
            await self._append(silence(TICK))
            await asyncio.sleep(TICK / RATE)
        await self.wait_until(lambda: self._received > before)

    async def goodbye(self) -> None:
        self._leaving = True
        await self.send({"type": "session.close"})
        await self.wait_until(lambda: self._left)

    def details(self) -> dict[str, Any]:
        return {
            "settings": self._settings,
            "usage": self._usage,
            "delegations": self._delegations,
            "moderated": [{"at_s": at / RATE, "error": words} for at, words in self._moderated[:20]],
            "flush": "never",
        }

    async def _append(self, frame: Samples) -> None:
        await self.send({"type": "session.input_audio.append", "audio": to_base64(pcm_bytes(frame))})
