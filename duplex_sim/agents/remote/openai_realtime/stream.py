"""Plays the audio that comes over WebRTC, and follows its replies by the events beside it.

Servers differ. Some send packets all the time, others only while they speak. Some mark where their audio
starts and stops, others do not.
"""

import time

import numpy as np

from duplex_sim.agents.interface import Audio, EndOfUtterance, Line, Text
from duplex_sim.agents.remote.limits import checked_text
from duplex_sim.agents.remote.openai_realtime.session import Event, Session
from duplex_sim.agents.remote.openai_realtime.settings import OPUS_RATE
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError

GAP_S = 0.1  # without a packet for this long, the server has stopped sending

_QUIET = 0.002  # peak; decoded silence is not quite zero
_HELD_PACKETS = 4  # aiortc's jitter buffer gives up a packet only once this many more have come
_MOST_AHEAD_S = 10
_CHARACTERS_PER_S = 18  # of sound, pauses left out
_OVER_AFTER_S = 0.4  # of silence, where the server does not mark the end


class Stream:
    def __init__(self, line: Line, session: Session) -> None:
        self.packet_at = self.skipped_s = 0.0
        self.texts_before_a_cut: list[int] = []  # by number from 0; scoring marks their words as an estimate
        self._line, self._session = line, session
        self._texts = self._earlier_texts = 0  # sent in all, and before the latest reply
        self._plays_until = self._sound_at = 0.0
        self._stale = 0  # packets of an earlier reply that the jitter buffer still holds
        self._marks_replies = self._marked = self._sends_silence = self._flowing = self._loud = False
        # Of the latest reply:
        self._begun = self._has_packets = self._has_text = self._done = self._cut = False
        self._waiting, self._due = "", 0.0  # its words that were not yet heard, and how many characters are

    def owes_packets(self) -> bool:
        """Whether a lack of packets now is a fault, and not the agent's silence."""
        if self._has_text and not (self._has_packets or self._cut):
            return True
        if self._marks_replies:
            return self._marked
        return self._begun if self._sends_silence else self._loud and not (self._done or self._cut)

    def on_event(self, event: Event) -> None:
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
            case "input_audio_buffer.speech_started" if self._session.yields and not self._marks_replies:
                self._stop()

    def on_packet(self, samples: Samples) -> None:
        now = self.packet_at = time.monotonic()
        self._sends_silence |= not self._begun
        self._has_packets = self._flowing = True
        if self._stale:
            self._stale -= 1
            return
        seconds, queued_s = len(samples) / OPUS_RATE, max(0, self._plays_until - now)
        if queued_s > _MOST_AHEAD_S:
            raise AgentError(
                f"The server floods us with audio, past the limit of {_MOST_AHEAD_S} s ahead. "
                "Over WebRTC it must send in real time."
            )
        self._loud = bool(np.abs(samples).max(initial=0) > _QUIET)
        if self._loud:
            # The transcript runs far ahead. Handing it on at speaking pace leaves unheard words out.
            self._sound_at = now
            self._due = min(self._due + seconds * _CHARACTERS_PER_S, len(self._waiting))
            self._release(max(0, self._waiting.rfind(" ", 0, int(self._due) + 1)))
        elif queued_s >= seconds:
            self.skipped_s += seconds  # or the backlog after a stall would delay every later reply
            return
        self._plays_until = now + queued_s + seconds
        self._line.send(Audio(samples))

    def on_tick(self) -> None:
        now = time.monotonic()
        paused = now - self.packet_at > GAP_S
        if paused and self.owes_packets():
            return
        if self._sound_at and now - self._sound_at > _OVER_AFTER_S and not self._marks_replies:
            self._sound_at = 0
            self._release(len(self._waiting))
        if self._flowing and paused and (self._marks_replies or not self._sends_silence):
            self._flowing, self._loud, self._stale = False, False, _HELD_PACKETS
            self._line.send(EndOfUtterance())  # so that the gap is no underrun

    def _stop(self) -> None:
        if self._waiting.strip() and self._texts > self._earlier_texts:
            self.texts_before_a_cut.append(self._texts - 1)
        self._marked, self._cut, self._waiting, self._due = False, True, "", 0

    def _release(self, count: int) -> None:
        if count:
            self._texts += 1
            self._line.send(Text(self._waiting[:count]))
            self._waiting, self._due = self._waiting[count:], max(0, self._due - count)
