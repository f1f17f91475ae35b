"""Opus, as bare packets for WebRTC and as Moshi framed it: Ogg in messages whose first byte is their kind.

An Opus encoder delays sound by its look-ahead. Ours runs in the mode with the least, `CODEC_DELAY_MS`. The
server's own, usually 6.5 ms, is part of the agent: its users wait for that too.
"""

import struct
import zlib
from collections.abc import Iterator

import av
import numpy as np

from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.limits import check_audio
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError
from duplex_sim.timebase import RATE

READY, AUDIO, TEXT, CONTROL, METADATA, ERROR = (bytes([kind]) for kind in range(6))

CODEC_DELAY_MS = 2.5
DETAILS = {"our_encoder_delay_ms": CODEC_DELAY_MS}
DECODED_RATE = 48_000  # also the rate of RTP's timestamps and Ogg's granule positions
PACKET = 960  # samples in each packet of an Ogg stream

_BIT_RATE = 160_000  # high, so that the agent hears the user and not the codec
_HEAD, _TAGS, _VENDOR = b"OpusHead", b"OpusTags", b"duplex-sim"


def split(message: str | bytes) -> tuple[bytes, bytes]:
    """A server's message as its kind and its payload. Its reports of errors are raised."""
    if isinstance(message, str):
        raise ValueError(f"text where bytes belong: {quote(message)}")
    kind, payload = message[:1], message[1:]
    if kind == ERROR:
        said = quote(payload.decode(errors="replace"))
        raise AgentError(f"The server reported an error ({said}). Check its log.")
    return kind, payload


class PacketEncoder:
    """Each call takes `length` samples at the clock's rate, and gives their packet at once."""

    def __init__(self, length: int) -> None:
        self._codec = codec = av.AudioCodecContext.create("libopus", "w")
        codec.sample_rate, codec.format, codec.layout, codec.bit_rate = RATE, "flt", "mono", _BIT_RATE
        codec.options = {"application": "lowdelay", "frame_duration": str(length * 1000 // RATE)}
        codec.open()
        self.header = bytes(codec.extradata or b"")

    def encode(self, samples: Samples) -> bytes:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "flt", "mono")
        frame.sample_rate = RATE
        (packet,) = self._codec.encode(frame)
        return bytes(packet)


class PacketDecoder:
    """Gives mono at `DECODED_RATE`, whatever was encoded."""

    def __init__(self) -> None:
        self._codec = codec = av.AudioCodecContext.create("libopus", "r")
        codec.sample_rate, codec.layout, codec.options = DECODED_RATE, "mono", {"request_sample_fmt": "flt"}

    def decode(self, packet: bytes) -> Samples:
        frames = self._codec.decode(av.Packet(packet))
        return np.concatenate([silence(0), *(frame.to_ndarray()[0] for frame in frames)], dtype=np.float32)


class Encoder:
    """One Ogg stream. Its headers go out with the first audio."""

    def __init__(self) -> None:
        self._encoder, self._packets = PacketEncoder(PACKET), 0

    def encode(self, samples: Samples) -> bytes:
        """Takes whole packets, so that nothing is held back."""
        return b"".join(self._pages(packet) for packet in samples.reshape(-1, PACKET))

    def _pages(self, samples: Samples) -> bytes:
        headers = b""
        if not self._packets:
            tags = _TAGS + struct.pack("<I", len(_VENDOR)) + _VENDOR + struct.pack("<I", 0)
            headers = _ogg_page(self._encoder.header, 0, 0) + _ogg_page(tags, 1, 0)
        self._packets += 1
        granule = self._packets * PACKET * DECODED_RATE // RATE
        return headers + _ogg_page(self._encoder.encode(samples), self._packets + 1, granule)


class Decoder:
    """One Ogg stream, cut anywhere. Only samples count: servers get granule positions and pre-skip wrong."""

    def __init__(self) -> None:
        self._reader, self._decoder = OggReader(), PacketDecoder()
        self._resampler = Resampler(DECODED_RATE, RATE)

    def decode(self, data: bytes) -> Samples:
        """At the clock's rate."""
        pieces, length = [silence(0)], 0
        for packet in self._reader.packets(data):
            if packet and not packet.startswith((_HEAD, _TAGS)):
                decoded = self._decoder.decode(packet)
                piece = self._resampler.process(decoded)
                # The resampler leaves the first packet short, and lock-step counts on whole ones.
                pieces.append(np.pad(piece, (len(decoded) * RATE // DECODED_RATE - len(piece), 0)))
                length += len(pieces[-1])
                check_audio(length, RATE)  # a few bytes of silence decode to thousands of samples
        return np.concatenate(pieces)


# FFmpeg's Ogg muxer holds a page back and its demuxer blocks, so we frame pages (RFC 3533) ourselves.
# Capture pattern, version, flags, granule position, serial number, page number, checksum, segment count.
_HEADER = struct.Struct("<4sBBqIIIB")
_CAPTURE, _FIRST_PAGE, _SERIAL = b"OggS", 2, 1
_FULL = 255  # bytes in a segment; a shorter one ends its packet
_LONGEST_PACKET = 2**20
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _ogg_page(packet: bytes, number: int, granule: int) -> bytes:
    """A page that holds one packet."""
    lacing = bytes([_FULL] * (len(packet) // _FULL) + [len(packet) % _FULL])
    flags = 0 if number else _FIRST_PAGE

    def with_checksum(checksum: int) -> bytes:
        header = _HEADER.pack(_CAPTURE, 0, flags, granule, _SERIAL, number, checksum, len(lacing))
        return header + lacing + packet

    return with_checksum(_checksum(with_checksum(0)))


def _checksum(data: bytes) -> int:
    """zlib's CRC-32, but with the bits in the other order and never inverted."""
    crc = zlib.crc32(data.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_MIRRORED), "big")


class OggReader:
    def __init__(self) -> None:
        self._unread, self._packet = bytearray(), bytearray()

    def packets(self, data: bytes) -> Iterator[bytes]:
        """Takes the stream's next bytes, cut anywhere."""
        self._unread += data
        while len(self._unread) >= _HEADER.size:
            if not self._unread.startswith(_CAPTURE) or len(self._packet) > _LONGEST_PACKET:
                raise ValueError("not an Ogg Opus stream")
            at = _HEADER.size + self._unread[_HEADER.size - 1]
            lacing = self._unread[_HEADER.size : at]
            if len(self._unread) < at + sum(lacing):
                return
            for length in lacing:
                self._packet += self._unread[at : at + length]
                at += length
                if length < _FULL:
                    yield bytes(self._packet)
                    self._packet.clear()
            del self._unread[:at]
        if not _CAPTURE.startswith(self._unread[: len(_CAPTURE)]):
            raise ValueError("not an Ogg Opus stream")
