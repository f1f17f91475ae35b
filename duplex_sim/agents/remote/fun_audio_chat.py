"""Fun-Audio-Chat: the server records between START and PAUSE and then answers, so we press its button."""

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from duplex_sim.agents.builtin.reference import Listener
from duplex_sim.agents.interface import Audio, Clear, Conversation, EndOfUtterance, Line, Text
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.agent import RemoteAgent, Seconds
from duplex_sim.agents.remote.limits import check_audio, checked_text
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import RATE, from_ms, from_s, to_ms

START, PAUSE = opus.CONTROL + b"\x00", opus.CONTROL + b"\x02"

_ACCEPTED, _FINAL = "[Processing...]", "\n[Final: "
_GAP = from_ms(160)  # START wipes audio that follows it too closely, and PAUSE drops what has only just come
_QUIET = from_s(1)  # no message ends a reply; this long without audio is taken for its end
_SEND_AGAIN = from_s(2)  # a turn that is not accepted by then was wiped
_PACKETS_BEFORE = 16  # 640 ms from before we noticed the speech, which hold its start
_PACKETS_PER_MESSAGE = 125  # 5 s; the server's decoder fails on much more


@dataclass(kw_only=True)
class FunAudioChat(RemoteAgent):
    """Fun-Audio-Chat, a push-to-talk model. Our VAD takes its turns for it.

    endpoint_ms: the silence that ends the user's turn.
    barge_in_ms: user speech of this length stops the reply; anything shorter is ignored while it speaks.
    Needs: a running `python -m web_demo.server.server` from FunAudioLLM/Fun-Audio-Chat.
    """

    url: str = "ws://localhost:11236/api/chat"
    endpoint_ms: Annotated[int, Field(ge=500)] = 700  # handing a turn over takes the last 320 ms of it
    barge_in_ms: Annotated[int, Field(ge=0)] = 200
    silence_timeout_s: Seconds = 30  # its synthesiser may still be loading after the handshake
    max_conversations: int = field(default=1, init=False)  # clients would discard each other's audio

    def __post_init__(self) -> None:
        super().__post_init__()
        self.note = (
            f"Fun-Audio-Chat is push-to-talk. The endpointing ({self.endpoint_ms} ms of silence) and the "
            f"flush on a barge-in ({self.barge_in_ms} ms of speech) are ours, so its turn-taking scores "
            "measure our VAD and not the model."
        )

    def open(self, line: Line) -> Conversation:
        return _FunAudioChatConversation(line, self)


@dataclass
class _UserTurn:
    """One turn of the user, and the reply to it. Positions are on the sample clock."""

    name: str
    speech: Span
    encoder: opus.Encoder = field(default_factory=opus.Encoder)
    pages: list[bytes] = field(default_factory=list)
    sent: int = 0  # of the three parts of handing it over: START, the audio and PAUSE
    sent_at: int = 0
    words: str = ""
    last_audio_at: int | None = None
    plays_until: int = 0
    muted: bool = False


class _FunAudioChatConversation(SocketConversation):
    """A START that comes during a reply waits for its end, and then wipes all that was recorded meanwhile.
    So a turn is kept here and sent in one burst: it arrives whole, or is lost whole and sent again.
    """

    agent: FunAudioChat

    def __init__(self, line: Line, agent: FunAudioChat) -> None:
        super().__init__(line, agent)
        self._listener, self._decoder = Listener(), opus.Decoder()
        self._partial = silence(0)
        self._before: deque[Samples] = deque(maxlen=_PACKETS_BEFORE)
        self._spoken: _UserTurn | None = None  # the user is still at it,
        self._offered: _UserTurn | None = None  # the server has yet to accept it,
        self._answered: _UserTurn | None = None  # and the server's messages belong to it
        self._news_at = 0  # when the server last sent something, or came to owe it
        self._reply_length = 0  # samples since the server last accepted a turn
        self._counts = {"turns": 0, "turns_sent_again": 0, "flushes": 0}
        self._held_up_ms: list[int] = []  # a turn must wait for the reply before it to be generated

    async def handshake(self) -> None:
        while opus.split(await self.receive())[0] != opus.READY:
            pass
        # An empty prompt is sent too, or the server would use a Chinese persona of its own.
        await self.send(opus.METADATA + json.dumps({"system_prompt": self.line.prompt}).encode())

    async def send_audio(self, frame: Samples) -> None:
        self._record(frame)
        if speech := self._listener.hear(frame):
            self._on_speech(speech)
        if self._offered:
            await self._offer_again(self._offered)
        elif self._spoken:
            await self._offer(self._spoken)
        if self._is_owed() and self._listener.now - self._news_at > from_s(self.agent.silence_timeout_s):
            raise self._quiet()

    def _record(self, frame: Samples) -> None:
        """Encodes as the audio comes, since a whole turn at once would stall the clock."""
        self._partial = np.concatenate([self._partial, frame])
        if len(self._partial) >= opus.PACKET:
            packet, self._partial = self._partial[: opus.PACKET], self._partial[opus.PACKET :]
            self._before.append(packet)
            if self._spoken:
                self._spoken.pages.append(self._spoken.encoder.encode(packet))

    def _on_speech(self, speech: Span) -> None:
        if not self._spoken:
            self._spoken = _UserTurn(f"reply {self._listener.now}", speech)
            self._spoken.pages = [self._spoken.encoder.encode(packet) for packet in self._before]
        self._spoken.speech = speech
        if speech.length < from_ms(self.agent.barge_in_ms):
            return
        if self._offered:
            self._offered.muted = True
        reply = self._answered
        if reply and not reply.muted and (self._listener.now < reply.plays_until or self._is_replying()):
            self._end(reply)
            reply.muted = True
            if reply.plays_until:
                self._counts["flushes"] += 1
                self.line.send(Clear())

    async def _offer(self, turn: _UserTurn) -> None:
        """Begins ahead of the endpoint, so that PAUSE leaves on it."""
        now, reply = self._listener.now, self._answered
        endpoint = turn.speech.end + from_ms(self.agent.endpoint_ms)
        if now < endpoint - 2 * _GAP:
            turn.sent = 0  # the user went on, and the next START wipes what was sent
        elif (
            reply
            and not reply.muted
            and (turn.speech.end < reply.plays_until or reply.last_audio_at is None)
            and turn.speech.length < from_ms(self.agent.barge_in_ms)
        ):
            self._spoken, self._listener.dealt_with = None, turn.speech.end
        elif await self._send_next_part(turn):
            self._spoken, self._offered, self._listener.dealt_with = None, turn, turn.speech.end
            self._news_at = now
            self._counts["turns"] += 1

    async def _offer_again(self, turn: _UserTurn) -> None:
        # Only an earlier reply can have held START up. Before the first, the server is just slow.
        if self._answered and turn.sent == 3 and self._listener.now - turn.sent_at >= _SEND_AGAIN:
            turn.sent = 0
            self._counts["turns_sent_again"] += 1
        await self._send_next_part(turn)

    async def _send_next_part(self, turn: _UserTurn) -> bool:
        """True when that was the last."""
        now = self._listener.now
        if turn.sent == 3 or (now - turn.sent_at < _GAP if turn.sent else self._is_replying()):
            return False
        turn.sent, turn.sent_at = turn.sent + 1, now
        if turn.sent == 1:
            await self.send(START)
        elif turn.sent == 2:
            for at in range(0, len(turn.pages), _PACKETS_PER_MESSAGE):
                await self.send(opus.AUDIO + b"".join(turn.pages[at : at + _PACKETS_PER_MESSAGE]))
        else:
            await self.send(PAUSE)
        return turn.sent == 3

    def on_message(self, message: str | bytes) -> None:
        kind, payload = opus.split(message)
        now = self._news_at = self._listener.now
        if kind == opus.TEXT:
            self._on_text(payload.decode())
        elif kind == opus.AUDIO:
            samples = self._decoder.decode(payload)  # muted audio too: the stream spans all replies
            self._reply_length += len(samples)
            check_audio(self._reply_length, RATE)  # the engine never sees what is muted
            if len(samples) and (reply := self._answered):
                reply.last_audio_at = now
                if not reply.muted:
                    reply.plays_until = max(now, reply.plays_until) + len(samples)
                    self.line.send(Audio(samples, reply.name))

    def _on_text(self, text: str) -> None:
        if text == _ACCEPTED:
            if self._offered:
                since_speech_ms = to_ms(self._listener.now - self._offered.speech.end)
                self._held_up_ms.append(round(since_speech_ms - self.agent.endpoint_ms))
                self._close_reply()
                self._answered, self._offered, self._reply_length = self._offered, None, 0
        elif reply := self._answered:
            words = text[len(_FINAL) : -1] if text.startswith(_FINAL) else reply.words + text
            reply.words = checked_text(words)

    def _is_replying(self) -> bool:
        reply = self._answered
        if reply is None:
            return False
        return reply.last_audio_at is None or self._listener.now - reply.last_audio_at < _QUIET

    def _is_owed(self) -> bool:
        return bool(self._offered or (self._answered and self._answered.last_audio_at is None))

    def _end(self, reply: _UserTurn) -> None:
        """As late as can be, so that a stall in mid-reply is an underrun and not a yield."""
        if not reply.muted and not self._is_replying():
            self.line.send(EndOfUtterance(reply.name))

    def _close_reply(self) -> None:
        """The words wait until now, since the pieces lack some spaces and a final text may replace them."""
        if (reply := self._answered) and reply.plays_until:
            if reply.words:
                self.line.send(Text(reply.words, reply.name))
            self._end(reply)

    async def finish(self) -> None:
        # A turn that may have been wiped can no longer be sent again, so nothing is due for it.
        if not (self._offered and self._answered):
            await self.wait_until(lambda: not self._is_owed())
        await super().finish()
        self._close_reply()

    def details(self) -> dict[str, Any]:
        return {
            **opus.DETAILS,
            "endpointing": "ours: a VAD ends the user's turn",
            "flush": "ours: a VAD stops the reply",
            "endpoint_ms": self.agent.endpoint_ms,
            "barge_in_ms": self.agent.barge_in_ms,
            **self._counts,
            "accepted_after_endpoint_ms": self._held_up_ms,
        }
