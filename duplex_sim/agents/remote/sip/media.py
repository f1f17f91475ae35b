"""One end of a call's RTP: G.711 audio, RFC 4733 keys, and the SDP that describes them."""

import asyncio
import contextlib
import ipaddress
import random
import socket
from collections import deque
from collections.abc import Callable

import aiortp
from aiortp.dtmf import DTMF_EVENTS, DtmfEvent
from aiosipua import parse_sdp

from duplex_sim.agents.remote.encoding import PHONE_RATE, AudioFormat
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.rtp import RtpPacket
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import Unreachable

NAMES = {0: "PCMU", 8: "PCMA"}  # by their fixed payload types
_FORMATS = {number: AudioFormat.named(name) for number, name in NAMES.items()}
_KEY_TYPE, _KEY_CODEC = 101, ("telephone-event", PHONE_RATE)
_RTCP_TYPES = range(64, 96)  # what a report's second byte reads as (RFC 5761)
_MIRRORED = {"sendrecv": "sendrecv", "sendonly": "recvonly", "recvonly": "sendonly", "inactive": "inactive"}
_KEY_PACKETS, _KEY_GAP_PACKETS = 5, 2  # a key lasts 100 ms, and 40 ms pass before the next
_KEY_VOLUME, _KEY_ENDINGS = 10, 3  # -10 dBm0; its last packet goes three times, in case of loss


class RtpSocket(asyncio.DatagramProtocol):
    def __init__(self, on_packet: Callable[[RtpPacket], None]) -> None:
        self.payload_type = 0
        self.key_type: int | None = _KEY_TYPE  # None when the far end takes no keys
        self.described = ("", 0)  # where the far end's SDP says that it listens
        self.source: tuple[str, int] | None = None  # where its first audio came from
        self._may_send = False
        self.on_hold = False
        self._on_packet = on_packet
        self._transport: asyncio.DatagramTransport | None = None
        self._formats, self._direction = list(NAMES), "sendrecv"
        self._ssrc, self._timestamp = random.getrandbits(32), random.getrandbits(30)
        self._sequence, self._sent = random.getrandbits(15), False
        self._described, self._version = "", 0
        self.keys: deque[str] = deque()  # pressed, and still to be sent
        self._key_packets = 0  # since the first of them began

    async def open(self, host: str) -> None:
        """Binds an even port, since the far end sends its reports to the next."""
        with contextlib.ExitStack() as odd:
            while True:
                bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
                bound.bind((host, 0))
                if bound.getsockname()[1] % 2 == 0:
                    break
                odd.enter_context(bound)
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_datagram_endpoint(lambda: self, sock=bound)

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def describe(self) -> str:
        """Our SDP: an offer at first, and after `follow` an answer."""
        assert self._transport
        host, port, *_ = self._transport.get_extra_info("sockname")
        address = f"IN {'IP6' if ':' in host else 'IP4'} {host}"
        names = {number: NAMES[number] for number in self._formats}
        names |= {self.key_type: "telephone-event"} if self.key_type else {}
        lines = [
            f"s=-\r\nc={address}\r\nt=0 0\r\nm=audio {port} RTP/AVP {' '.join(map(str, names))}",
            *(f"a=rtpmap:{number} {name}/{PHONE_RATE}" for number, name in names.items()),
            *([f"a=fmtp:{self.key_type} 0-15"] if self.key_type else []),
            f"a=ptime:20\r\na={self._direction}\r\n",
        ]
        if (described := "\r\n".join(lines)) != self._described:
            self._described, self._version = described, self._version + 1
        return f"v=0\r\no=- {self._ssrc} {self._version} {address}\r\n{described}"

    def follow(self, text: str) -> None:
        """Takes the far end's SDP. If that is unusable, it raises and changes nothing."""
        sdp = parse_sdp(text)
        if not (sdp.audio and sdp.rtp_address and sdp.audio.port):
            raise Unreachable("The server answered the call with no audio. Let it accept PCMU or PCMA.")
        usable = [codec.payload_type for codec in sdp.audio.codecs if codec.payload_type in NAMES]
        if not usable or sdp.audio.proto not in ("RTP/AVP", "RTP/AVPF"):
            wanted = quote(" ".join([sdp.audio.proto, *(codec.encoding_name for codec in sdp.audio.codecs)]))
            raise Unreachable(f"The server wants {wanted}. Let it accept PCMU or PCMA, without SRTP.")
        host, port = sdp.rtp_address
        try:
            nowhere = ipaddress.ip_address(host).is_unspecified  # the old way to hold a call
        except ValueError:
            raise Unreachable(f"The server's SDP has '{quote(host)}' where its IP address belongs.") from None
        keys = [c for c in sdp.audio.codecs if (c.encoding_name.lower(), c.clock_rate) == _KEY_CODEC]
        self.payload_type, self._formats = usable[0], usable[:1]
        self.key_type = keys[0].payload_type if keys else None
        attributes = [*sdp.audio.attributes, *sdp.attributes, "sendrecv"]
        self._direction = next(_MIRRORED[each] for each in attributes if each in _MIRRORED)
        self.on_hold = nowhere or self._direction != "sendrecv"
        self._may_send = self._direction.startswith("send") and not nowhere
        if not nowhere and (host, port) != self.described:
            self.described, self.source = (host, port), None

    def send(self, samples: Samples) -> None:
        """20 ms of audio. A key takes its place, so that the far end cannot also hear it as tones."""
        self._key_packets += bool(self.keys)
        if self.key_type and 0 < (count := self._key_packets) <= _KEY_PACKETS:
            last = count == _KEY_PACKETS
            event = DtmfEvent(DTMF_EVENTS[self.keys[0]], last, _KEY_VOLUME, count * len(samples))
            began = self._timestamp - (count - 1) * len(samples)
            for _ in range(_KEY_ENDINGS if last else 1):
                self._send(self.key_type, event.serialize(), began, marker=count == 1)
        else:
            payload = _FORMATS[self.payload_type].encode(samples)
            self._send(self.payload_type, payload, self._timestamp, marker=not self._sent)
        if self._key_packets == _KEY_PACKETS + _KEY_GAP_PACKETS:
            self.keys.popleft()
            self._key_packets = 0
        self._timestamp += len(samples)

    def _send(self, payload_type: int, payload: bytes, timestamp: int, marker: bool) -> None:
        if self._transport and self._may_send:
            self._sequence, self._sent = (self._sequence + 1) % 2**16, True
            packet = aiortp.RtpPacket(
                payload_type, marker, self._sequence, timestamp % 2**32, self._ssrc, payload
            )
            # A server in a container names a private address, but hears us where its own audio comes from.
            for address in {self.described, self.source or self.described}:
                self._transport.sendto(packet.serialize(), address)

    def datagram_received(self, data: bytes, address: tuple[str, int]) -> None:
        try:
            packet = aiortp.RtpPacket.parse(data)
        except ValueError:
            return  # STUN, or a keep-alive
        if packet.payload_type not in _RTCP_TYPES:
            self.source = self.source or address[:2]
            self._on_packet(packet)


def decode(packet: RtpPacket) -> Samples | None:
    """None for keys, comfort noise and whatever else is not G.711."""
    audio = _FORMATS.get(packet.payload_type)
    return audio.decode(packet.payload) if audio else None
