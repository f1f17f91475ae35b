"""Over a WebSocket, audio comes faster than it plays. So stopping it on a barge-in is the client's job."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Line, Played, Text
from duplex_sim.agents.remote.encoding import PCM_24K, Decoder, from_base64, pcm_bytes, to_base64
from duplex_sim.agents.remote.hosted import dig
from duplex_sim.agents.remote.openai_realtime.session import Event, RealtimeConversation
from duplex_sim.agents.remote.websocket import SocketConversation
from duplex_sim.audio.samples import Samples

if TYPE_CHECKING:
    from duplex_sim.agents.remote.openai_realtime import OpenAIRealtime

_BYTES_PER_MS = 48


@dataclass
class _Reply:
    """One spoken item. It has a name of our own, since a server's ids may be missing or reused."""

    name: str
    response_id: str | None
    item_id: str | None = None
    received: int = 0  # bytes
    decoder: Decoder = field(default_factory=Decoder)
    has_text: bool = False
    ended: bool = False  # all its audio has come
    played: bool = False
    cut: bool = False
    retired: bool = False  # no later event can be about it


class OverWebSocket(RealtimeConversation, SocketConversation):
    protocol = "openai-realtime"

    def __init__(self, line: Line, agent: "OpenAIRealtime") -> None:
        super().__init__(line, agent)
        self._replies: list[_Reply] = []
        self._progress_at = time.monotonic()

    async def send_audio(self, frame: Samples) -> None:
        await self.send({"type": "input_audio_buffer.append", "audio": to_base64(pcm_bytes(frame))})
        if self._in_mid_reply() and time.monotonic() - self._progress_at > self.agent.silence_timeout_s:
            raise self.agent.went_quiet("sent neither audio nor response.done in mid-reply")

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        match event["type"]:
            case "response.created":
                self._begin_response(dig(event, "response", "id"))
            case "response.output_audio.delta":
                self._audio(self._reply_of(event, for_audio=True), from_base64(event["delta"]))
            case "response.output_audio.done":
                self._end(self._reply_of(event))
            case "response.output_audio_transcript.delta":
                self._text(self._reply_of(event), event["delta"])
            case "response.output_audio_transcript.done" if not self._reply_of(event).has_text:
                self._text(self._reply_of(event), event.get("transcript"))
            case "response.done":
                self._end_response(event.get("response") or {})
            case "input_audio_buffer.speech_started":
                self._interrupt(self._replies)
            case "input_audio_buffer.speech_stopped" | "input_audio_buffer.committed":
                for reply in self._replies:  # what comes next answers the new turn, unless its ids say not
                    nameless = not (reply.item_id or reply.response_id)
                    reply.retired |= (reply.cut and reply.ended) or (nameless and (reply.cut or reply.ended))
        if self.has_said_goodbye:
            self.hang_up()

    async def played(self, played: Played) -> None:
        reply = self._replies[int(played.utterance or 0)]
        reply.played = True
        if played.cut and reply.item_id and reply.received:
            heard_ms = min(played.heard_ms, reply.received // _BYTES_PER_MS)  # more than exists is refused
            self.unanswered_truncations += 1
            event = {"type": "conversation.item.truncate", "event_id": f"truncate_{reply.name}"}
            await self.send(event | {"item_id": reply.item_id, "content_index": 0, "audio_end_ms": heard_ms})

    async def finish(self) -> None:
        """A reply that stalled near the end must not pass for one that stopped."""
        before = self._progress_at
        await self.wait_until(lambda: not self._in_mid_reply() or self._progress_at > before)
        await super().finish()

    def details(self) -> dict[str, Any]:
        flush = "at the server's speech_started" if self.yields else "never"
        return super().details() | {"flush": flush}

    def _in_mid_reply(self) -> bool:
        return any(reply.received and not (reply.ended or reply.cut) for reply in self._replies)

    def _new_reply(self, response_id: str | None) -> _Reply:
        self._replies.append(_Reply(str(len(self._replies)), response_id))
        return self._replies[-1]

    def _begin_response(self, response_id: str | None) -> None:
        for reply in self._replies:
            if reply.response_id in (None, response_id):
                reply.retired = True
                self._end(reply)
        self._new_reply(response_id)  # now, so that a barge-in before its first audio drops it too

    def _reply_of(self, event: Event, for_audio: bool = False) -> _Reply:
        """The latest reply whose ids do not contradict the event's, or else a new one."""
        response_id, item_id = event.get("response_id"), event.get("item_id")
        open_to = [r for r in self._replies if not r.retired and _agree(r.response_id, response_id)]
        named = [r for r in open_to if item_id and r.item_id == item_id]
        reply = next(reversed(named or [r for r in open_to if _agree(r.item_id, item_id)]), None)
        late = reply and reply.cut and (named or (response_id and reply.response_id))
        if reply is None or (for_audio and reply.ended and not late):
            reply = self._new_reply(response_id)
            # A later item of a response that was cut off is cut off too.
            reply.cut = any(r.cut and response_id and r.response_id == response_id for r in open_to)
        reply.response_id, reply.item_id = reply.response_id or response_id, reply.item_id or item_id
        return reply

    def _audio(self, reply: _Reply, data: bytes) -> None:
        if reply.cut:
            return
        self._progress_at = time.monotonic()
        reply.received += len(data)
        self.speak(Audio(reply.decoder.decode(data, PCM_24K), reply.name))

    def _text(self, reply: _Reply, text: str | None) -> None:
        if text and (reply.received or not reply.cut):
            reply.has_text = True
            self.line.send(Text(text, reply.name))

    def _end(self, reply: _Reply) -> None:
        if not (reply.ended or reply.cut):
            self.line.send(EndOfUtterance(reply.name))
        reply.ended = True

    def _end_response(self, response: Event) -> None:
        replies = [reply for reply in self._replies if _agree(reply.response_id, response.get("id"))]
        if dig(response, "status_details", "reason") == "turn_detected":
            self._interrupt(replies)  # for a server that sends no speech_started
        for reply in replies:
            self._end(reply)

    def _interrupt(self, replies: list[_Reply]) -> None:
        """Even after response.done, since the audio may have seconds left to play."""
        live = [r for r in replies if not (r.cut or r.played) and (r.received or not r.ended)]
        if live and self.yields:
            for reply in live:
                reply.cut = True
            self.line.send(Clear())


def _agree(one: str | None, other: str | None) -> bool:
    return not one or not other or one == other
