"""Where RTP packets are placed, on a clock that the test moves."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from duplex_sim.agents.interface import Audio, EndOfUtterance
from duplex_sim.agents.remote import rtp

RATE, PACKET = 8000, 160


class Sender:
    """Packet n holds the value n / 1000. Both of its counters wrap around in the first few packets."""

    def __init__(self):
        self.now, self.sent, self.errors = 100.0, [], []
        line = SimpleNamespace(send=self.sent.append)
        self.receiver = rtp.RtpReceiver(line, RATE, self.decode, lambda *_: None, self.errors.append)
        self.receiver.running = True

    def decode(self, packet):
        return None if packet.payload is None else np.full(PACKET, packet.payload / 1000, np.float32)

    def send(self, *numbers, every_s=0.02, skipped=0, **fields):
        """`skipped` packets' worth of time has no sequence numbers."""
        for number in numbers:
            self.now += every_s
            usual = {
                "ssrc": 1,
                "marker": 0,
                "payload": number,
                "sequence_number": (number - 13) % 2**16,
                "timestamp": (number + skipped - 12) * PACKET % 2**32,
            }
            self.receiver.take(SimpleNamespace(**usual | fields))

    @property
    def played(self):
        """Each packet's number, a negative count of milliseconds for inserted silence, and "end"."""
        return [
            "end"
            if isinstance(event, EndOfUtterance)
            else round(event.samples[0] * 1000) or -len(event.samples) * 1000 // RATE
            for event in self.sent
        ]


@pytest.fixture
def sender(monkeypatch):
    sender = Sender()
    monkeypatch.setattr(rtp, "time", SimpleNamespace(monotonic=lambda: sender.now))
    return sender


async def test_each_packet_plays_as_it_comes(sender):
    for number in range(10, 16):
        sender.send(number)
        assert sender.played == list(range(10, number + 1))


async def test_packets_are_put_in_order_and_play_once(sender):
    sender.send(10, 12, 11, 11, 13, every_s=0)
    assert sender.played == [10, 11, 12, 13]


async def test_a_lost_packet_leaves_its_gap_and_one_that_comes_too_late_is_dropped(sender):
    sender.send(10, 12, every_s=0)
    await asyncio.sleep(0.01)
    sender.send(11, 13, every_s=0)
    assert sender.played == [10, -20, 12, 13]
    assert (sender.receiver.lost, sender.receiver.too_late) == (1, 1)


@pytest.mark.parametrize(
    ("gap_s", "fields", "between"),
    [
        (0.5, {"skipped": 25}, ["end"]),
        (0.5, {"marker": 1}, ["end"]),
        (2, {}, ["end"]),
        (0.5, {}, []),
        (0.4, {"skipped": 25}, ["end"]),
        (0, {"skipped": 30, "marker": 1}, ["end"]),
        (0, {"skipped": 10**6}, ["end"]),
        (0, {"ssrc": 2, "sequence_number": 5000, "timestamp": 7}, []),
    ],
    ids=[
        "suppressed silence",
        "marked",
        "too long for a stall",
        "stall",
        "early",
        "step",
        "leap",
        "new stream",
    ],
)
async def test_a_pause_is_told_from_a_stall(sender, gap_s, fields, between):
    sender.send(10)
    sender.send(11, every_s=0.02 + gap_s, **fields)
    assert (sender.played, sender.errors) == ([10, *between, 11], [])


async def test_a_packet_that_is_not_audio_is_no_loss(sender):
    sender.send(10)
    sender.send(11, payload=None)
    sender.send(12)
    assert (sender.played, sender.receiver.lost) == ([10, "end", 12], 0)


async def test_before_the_clock_starts_a_greeting_is_kept_and_the_silence_before_it_is_not(sender):
    sender.receiver.running = False
    sender.send(8, 9, payload=0)
    sender.send(10)
    assert [type(event) for event in sender.sent] == [Audio]


async def test_a_backlog_from_a_burst_is_gone_by_the_next_reply(sender):
    sender.send(*range(10, 30), every_s=0)
    sender.send(*range(30, 80), payload=0)
    sender.send(80)
    queued_s = len(sender.sent) * 0.02 - 51 * 0.02
    assert (sender.played[:20], sender.played[-1], queued_s <= 0.021) == (list(range(10, 30)), 80, True)


async def test_audio_far_ahead_of_real_time_is_a_flood(sender):
    sender.send(*range(10, 520), every_s=0)
    assert "maximum of 10 s" in str(sender.errors[0])
