"""Over WebRTC the server paces its own audio and stops it on a barge-in. We play what arrives."""

import time
from typing import Any
from urllib.parse import urlsplit

from duplex_sim.agents.interface import Line, Text, Transfer
from duplex_sim.agents.remote.agent import over_http
from duplex_sim.agents.remote.failures import NETWORK_LOST
from duplex_sim.agents.remote.limits import checked_text
from duplex_sim.agents.remote.openai_realtime import Event, OpenAIRealtime, RealtimeConversation
from duplex_sim.agents.remote.rtp import CHARACTERS_PER_S, GAP_S
from duplex_sim.agents.remote.webrtc import WebRtcConversation
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError

_SDP = {"Content-Type": "application/sdp", "Accept": "application/sdp"}
_OVER_AFTER_S = 0.4  # of silence, where the server does not mark the end


class OverWebRtc(RealtimeConversation, WebRtcConversation):
    """Finds the replies in WebRTC's endless audio from the events beside it, and passes on their words.

    Some servers send packets all the time, and others only while they speak. Not all mark a reply's ends.
    """

    channel_label = "oai-events"

    def __init__(self, line: Line, agent: OpenAIRealtime) -> None:
        super().__init__(line, agent)
        self.texts_before_a_cut: list[int] = []  # by number from 0; scoring marks their words as an estimate
        self._texts = self._earlier_texts = 0  # sent in all, and before the latest reply
        self._sound_at = 0.0
        self._marks_replies = self._marked = self._sends_silence = False
        # Of the latest reply:
        self._begun = self._has_packets = self._has_text = self._done = self._cut = False
        self._waiting, self._due = "", 0.0  # its words that were not yet heard, and how many characters are

    async def exchange(self, offer: str) -> str:
        agent, path = self.agent, urlsplit(self.agent.url).path
        path = path if agent.beta else path.rstrip("/").removesuffix("/calls") + "/calls"
        return await agent.fetch(over_http(agent.address(), path), offer, _SDP | agent.http_headers())

    async def probe(self) -> None:
        """This update changes nothing, and gets an answer."""
        await self.send({"type": "session.update", "session": {} if self.beta else {"type": "realtime"}})

    async def send_audio(self, frame: Samples) -> None:
        self.on_tick()
        is_quiet = not self.in_mid_reply() and time.monotonic() - self._sound_at > _OVER_AFTER_S
        if self.has_said_goodbye and is_quiet:
            self.hang_up()
        await super().send_audio(frame)

    def owes_packets(self) -> bool:
        return self.in_mid_reply() or (self._begun and self._sends_silence and not self._marks_replies)

    def in_mid_reply(self) -> bool:
        if self._has_text and not (self._has_packets or self._cut):
            return True
        return self._marked if self._marks_replies else self.receiver.loud and not (self._done or self._cut)

    def on_event(self, event: Event) -> None:
        super().on_event(event)
        match event["type"]:
            case "response.created":
                self._begun, self._has_packets, self._earlier_texts = True, False, self._texts
                self._has_text = self._done = self._cut = False
            case "input_audio_buffer.speech_stopped":
                self._has_text = self._cut = False
            case "response.output_audio_transcript.delta" if not self._cut:
                self._waiting = checked_text(self._waiting + event["delta"])
                self._has_text = self._begun = True
            case "response.output_audio_transcript.done" if not self._cut:
                whole = "" if self._has_text else event.get("transcript") or ""
                self._waiting = checked_text(f"{self._waiting}{whole} ")
                self._has_text = bool(self._has_text or event.get("transcript"))
            case "response.done":
                self._done = True
            case "output_audio_buffer.started":
                self._marked = self._marks_replies = self._begun = True
            case "output_audio_buffer.stopped":
                self._marked = False
                self._release(len(self._waiting))
            case "output_audio_buffer.cleared":
                self._stop()
            case "input_audio_buffer.speech_started" if self.yields and not self._marks_replies:
                self._stop()

    def on_audio(self, length_s: float, loud: bool) -> None:
        self._sends_silence |= not self._begun
        self._has_packets = True
        if loud:
            # The transcript runs far ahead. Handing it on at speaking pace leaves unheard words out.
            self._sound_at = time.monotonic()
            self._due = min(self._due + length_s * CHARACTERS_PER_S, len(self._waiting))
            self._release(max(0, self._waiting.rfind(" ", 0, int(self._due) + 1)))

    def on_tick(self) -> None:
        now = time.monotonic()
        paused = now - self.receiver.packet_at > GAP_S
        if paused and self.owes_packets():
            return
        if self._sound_at and now - self._sound_at > _OVER_AFTER_S and not self._marks_replies:
            self._sound_at = 0
            self._release(len(self._waiting))
        if paused and (self._marks_replies or not self._sends_silence):
            self.receiver.end_utterance()

    def _stop(self) -> None:
        if self._waiting.strip() and self._texts > self._earlier_texts:
            self.texts_before_a_cut.append(self._texts - 1)
        self._marked, self._cut, self._waiting, self._due = False, True, "", 0

    def _release(self, count: int) -> None:
        if count:
            self._texts += 1
            self.line.send(Text(self._waiting[:count]))
            self._waiting, self._due = self._waiting[count:], max(0, self._due - count)

    def hang_up(self, transfer: Transfer | None = None) -> None:
        if self.in_mid_reply():
            raise AgentError(NETWORK_LOST)
        super().hang_up(transfer)

    def details(self) -> dict[str, Any]:
        return super().details() | {"texts_before_a_cut": self.texts_before_a_cut}
