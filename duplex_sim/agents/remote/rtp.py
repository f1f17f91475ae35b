"""Audio in RTP packets, which WebRTC and SIP share.

A jitter buffer would add its depth to every latency, so there is none. A packet plays as soon as it has
arrived and its timestamp allows. After a late packet, the line's playout catches up in the next silence.
"""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Line, Transfer
from duplex_sim.agents.remote.agent import RemoteAgent
from duplex_sim.agents.remote.conversation import RemoteConversation
from duplex_sim.agents.remote.encoding import whole_frame
from duplex_sim.agents.remote.limits import MOST_AHEAD_S, TOO_FAR_AHEAD
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError

PACKET_S = 0.02
CHARACTERS_PER_S = 18  # a usual speaking rate without pauses, for estimating which words have been heard

_QUIET = 0.002  # peak; decoded silence is not quite zero
_LONGEST_STALL_S = 1.0  # after a longer gap the sender had paused, whatever its timestamps say
_SILENCE_SEEN_S = 0.5  # a sender that suppresses silence sends less than this after each sound
# How long packets wait for a missing one: at first, and once one has come too late to play.
_FIRST_WAIT_S, _LONGER_WAIT_S = 0.005, 0.06
_KEPT_SILENCE_S = 0.3  # of each pause, when we catch up
_MOST_BACKLOG_S = PACKET_S / 2
_MOST_JITTER_S = 0.1
_MOST_MISORDER = 100  # packets; a sequence number further back means a restart (RFC 3550, A.1)


class RtpPacket(Protocol):
    """What aiortc's packets and aiortp's have in common."""

    ssrc: int
    payload_type: int
    sequence_number: int
    timestamp: int
    marker: int
    payload: bytes


class RtpReceiver:
    """`decode` gives samples at `rate`, the RTP clock's, or None for a packet that is not audio."""

    def __init__(
        self,
        line: Line,
        rate: int,
        decode: Callable[[RtpPacket], Samples | None],
        on_audio: Callable[[float, bool], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.running = False  # the line's clock has started
        self.packet_at = 0.0  # when the latest packet came
        self.loud = False  # the latest audio was not silence
        self.spoke = False
        self.packets = self.lost = self.too_late = 0
        self._line, self._rate, self._decode = line, rate, decode
        self._on_audio, self._on_error = on_audio, on_error
        self._ssrc: int | None = None
        self._next = 0  # the sequence number that should play next
        self._waiting: dict[int, RtpPacket] = {}  # by sequence number, for one that is missing
        self._wait_s = _FIRST_WAIT_S
        self._timer: asyncio.TimerHandle | None = None
        self._audio_end: int | None = None  # the timestamp at which the latest audio ends
        self._audio_runs_out = self._plays_until = 0.0  # the latest audio by itself, and all that was sent
        self._missed = 0  # packets since the latest audio
        self._paused = False  # the sender has at some time stopped sending
        self._speech_until = self._silent_for_s = 0.0
        self._quiet_s = 0.0

    @property
    def sends_silence(self) -> bool:
        """Whether the sender has so far sent packets all the time, even with nothing to say."""
        return self._quiet_s >= _SILENCE_SEEN_S and not self._paused

    @property
    def has_speech_left(self) -> bool:
        """Whether more speech is queued than the jitter of a sender in real time explains."""
        return self._speech_until - time.monotonic() > _MOST_JITTER_S

    def take(self, packet: RtpPacket) -> None:
        self.packet_at, self.packets = time.monotonic(), self.packets + 1
        ahead = _difference(packet.sequence_number, self._next, bits=16)
        if packet.ssrc != self._ssrc or ahead < -_MOST_MISORDER:  # a new stream, with numbers of its own
            self._skip_missing()
            self._ssrc, self._next, self._audio_end = packet.ssrc, packet.sequence_number, None
        elif ahead < 0:
            self.too_late, self._wait_s = self.too_late + 1, _LONGER_WAIT_S
            return
        self._waiting[packet.sequence_number] = packet
        self._play_in_order()
        if self._waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._wait_s, self._skip_missing)

    def end_utterance(self) -> None:
        """The sender has paused, so that the gap before its next packet is no underrun."""
        if self._audio_end is not None:
            self._audio_end, self._paused, self.loud = None, True, False
            self._line.send(EndOfUtterance())

    def _play_in_order(self) -> None:
        while packet := self._waiting.pop(self._next, None):
            self._next = (self._next + 1) % 2**16
            try:
                if (samples := self._decode(packet)) is not None and len(samples):
                    self._place(packet, samples)
            except Exception as error:  # neither a timer nor a library's callback would pass it on
                self._on_error(error)
        if self._timer and not self._waiting:
            self._timer.cancel()
            self._timer = None

    def _skip_missing(self) -> None:
        """Plays the waiting packets without those that are missing."""
        while self._waiting:
            missing = min((number - self._next) % 2**16 for number in self._waiting)
            self._next = (self._next + missing) % 2**16
            self.lost, self._missed = self.lost + missing, self._missed + missing
            self._play_in_order()

    def _place(self, packet: RtpPacket, samples: Samples) -> None:
        now, length_s = time.monotonic(), len(samples) / self._rate
        if self._audio_end is not None:
            gap_s = _difference(packet.timestamp, self._audio_end, bits=32) / self._rate
            dry_s = max(0, now - self._audio_runs_out)
            meant = not self._missed and (gap_s > PACKET_S / 2 or (packet.marker and dry_s > 3 * PACKET_S))
            # Only lost packets leave a hole to fill. A step in the timestamps alone must delay nothing, since
            # some senders' timestamps leap while their packets keep coming.
            hole_s = min(gap_s, self._missed * length_s) - dry_s
            if PACKET_S / 2 < hole_s < _LONGEST_STALL_S:
                self._send(silence(round(hole_s * self._rate)), now)
            if meant or dry_s > _LONGEST_STALL_S:
                self.end_utterance()
        self._audio_end, self._audio_runs_out = packet.timestamp + len(samples), now + length_s
        self._missed, self.loud = 0, bool(np.abs(samples).max() > _QUIET)
        self.spoke |= self.loud
        self._quiet_s += 0 if self.loud else length_s
        self._on_audio(length_s, self.loud)
        self._silent_for_s = 0 if self.loud else self._silent_for_s + length_s
        if self._silent_for_s > _KEPT_SILENCE_S and self._plays_until - now > _MOST_BACKLOG_S:
            return  # a backlog from a burst would delay every later reply, so we catch up as a phone does
        self._send(samples, now)
        self._speech_until = self._plays_until if self.loud else self._speech_until

    def _send(self, samples: Samples, now: float) -> None:
        if not (self.running or self.spoke):
            return  # silence from before the clock started would delay the greeting
        self._plays_until = max(self._plays_until, now) + len(samples) / self._rate
        if self._plays_until - now > MOST_AHEAD_S:
            raise AgentError(TOO_FAR_AHEAD)
        self._line.send(Audio(samples))


def _difference(later: int, earlier: int, bits: int) -> int:
    """Between two counters that wrap around."""
    half = 1 << (bits - 1)
    return (later - earlier + half) % (2 * half) - half


GAP_S = 0.1  # without a packet for this long, the far end has stopped sending
_LONGEST_QUIET_S = 15  # a live far end answers a probe before this


class PacedConversation(RemoteConversation):
    """The far end paces its audio and stops it on a barge-in, so its agent must be `continuous`."""

    def __init__(self, line: Line, agent: RemoteAgent) -> None:
        super().__init__(line, agent)
        self.receiver = RtpReceiver(line, agent.output_rate, self.decode, self.on_audio, self.fail)
        self._answered_at, self._probed = 0.0, False

    # What a protocol supplies.

    @abstractmethod
    def send_packet(self, samples: Samples) -> None:
        """20 ms of the caller."""

    @abstractmethod
    def decode(self, packet: RtpPacket) -> Samples | None:
        """None for a packet that is not audio."""

    @abstractmethod
    async def probe(self) -> None:
        """Sends something harmless that a live server answers. Call `answered` when it does."""

    def on_audio(self, length_s: float, loud: bool) -> None:
        """Called just before each packet's audio goes on the line."""

    def owes_packets(self) -> bool:
        """Whether a lack of packets now is a fault, and not the agent's silence."""
        return self.receiver.sends_silence and self.receiver.loud

    # What a protocol uses.

    def answered(self) -> None:
        if not self.owes_packets():  # no message makes up for missing audio
            self._answered_at, self._probed = time.monotonic(), False

    def is_quiet(self) -> bool:
        """Whether the far end has neither sent audio nor answered for seconds."""
        return self.receiver.running and time.monotonic() - self._alive_at() > _LONGEST_QUIET_S

    def hang_up(self, transfer: Transfer | None = None) -> None:
        """The far end left the call in its protocol's normal way. What it had sent ahead is not heard."""
        if not (self.receiver.spoke or transfer):
            return self.fail(AgentError("The agent hung up before it had spoken. Check its log."))
        if self.receiver.has_speech_left and not self.ended:
            self.line.send(Clear())
        super().hang_up(transfer)

    # The conversation.

    async def send_audio(self, frame: Samples) -> None:
        if not self.receiver.running:
            self.receiver.running, self._answered_at = True, time.monotonic()
        self.send_packet(whole_frame(frame, self.agent.input_rate))
        await self._check_alive(probe_after_s=min(self.agent.silence_timeout_s, _LONGEST_QUIET_S) / 2)

    async def finish(self) -> None:
        """A server that died unnoticed must not pass for an agent that fell silent."""
        finished_at = time.monotonic()
        while not (self.failure or self.ended) and self._alive_at() <= finished_at:
            await asyncio.sleep(PACKET_S)
            await self._check_alive(probe_after_s=GAP_S)
        if self.failure:
            raise self.failure

    def details(self) -> dict[str, Any]:
        return super().details() | {
            "flush": "the server's own",
            "packets_received": self.receiver.packets,
            "packets_lost": self.receiver.lost,
            "packets_too_late": self.receiver.too_late,
        }

    async def _check_alive(self, probe_after_s: float) -> None:
        """A server may send no packets between replies. Then it must answer a probe."""
        if self.ended:
            return
        quiet_s = time.monotonic() - self._alive_at()
        if quiet_s > self.agent.silence_timeout_s:
            symptom = "sent no audio for its reply" if self.owes_packets() else "answered nothing"
            raise self.agent.went_quiet(symptom)
        if quiet_s > probe_after_s and not (self._probed or self.owes_packets()):
            self._probed = True
            await self.probe()

    def _alive_at(self) -> float:
        return max(self.receiver.packet_at, self._answered_at)
