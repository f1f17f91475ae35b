"""A WebRTC call with Opus audio and one data channel. Importing this needs the [webrtc] extra."""

import asyncio
import json
from abc import abstractmethod
from collections.abc import Callable
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import av
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCRtpSender, RTCSessionDescription

from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.conversation import Message, MessageConversation
from duplex_sim.agents.remote.failures import NETWORK_LOST
from duplex_sim.agents.remote.rtp import PACKET_S, PacedConversation, RtpPacket
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE

_JITTER_BUFFER = "_RTCRtpReceiver__jitter_buffer"
_NO_PATH = (
    "The server answered our offer, but no UDP got through. We use no STUN or TURN server, "
    "so its own address must be reachable from here."
)


class OpusTrack(MediaStreamTrack):
    """aiortc sends a packet as soon as it gets one, whatever its timestamp. So our clock sets the pace."""

    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self._encoder = opus.PacketEncoder(round(PACKET_S * RATE))
        self._packets: asyncio.Queue[av.Packet[Any]] = asyncio.Queue()
        self._position = 0

    def put(self, samples: Samples) -> None:
        """20 ms at the clock's rate."""
        packet: av.Packet[Any] = av.Packet(self._encoder.encode(samples))
        packet.pts, packet.time_base = self._position, Fraction(1, RATE)
        self._position += len(samples)
        self._packets.put_nowait(packet)

    async def recv(self) -> "av.Packet[Any]":
        return await self._packets.get()


def audio_connection(track: OpusTrack, on_packet: Callable[[RtpPacket], None]) -> RTCPeerConnection:
    """Sends the track, and hands over each packet of the far end's audio as it comes."""
    # Without a list, aiortc asks a public STUN server. The server's own address is enough to connect.
    connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    connection.addTrack(track)
    (transceiver,) = connection.getTransceivers()
    codecs = RTCRtpSender.getCapabilities("audio").codecs
    transceiver.setCodecPreferences([codec for codec in codecs if codec.mimeType == "audio/opus"])

    def add(packet: RtpPacket, **_: object) -> tuple[bool, list[object]]:
        on_packet(packet)
        return False, []

    # aiortc's jitter buffer holds back 80 ms and has no setting, so we take its place.
    if not hasattr(transceiver.receiver, _JITTER_BUFFER):
        raise Unreachable("This version of aiortc does not give us its packets. Install aiortc 1.17.")
    setattr(transceiver.receiver, _JITTER_BUFFER, SimpleNamespace(add=add))
    return connection


class WebRtcConversation(PacedConversation, MessageConversation):
    """Its agent keeps the default `input_rate`, and has `opus.DECODED_RATE` as its `output_rate`."""

    channel_label: str
    _connection: RTCPeerConnection | None = None
    _reader: asyncio.Task[None] | None = None

    @abstractmethod
    async def exchange(self, offer: str) -> str:
        """Sends our SDP offer, which holds all our candidates, and returns the SDP answer."""

    async def send(self, message: Message) -> None:
        self.post(message)

    def post(self, message: Message) -> None:
        """Does nothing on a channel that has closed, since `receive` reports that."""
        if self._channel.readyState == "open":
            self._channel.send(message if isinstance(message, str | bytes) else json.dumps(message))

    async def receive(self) -> str | bytes:
        if (message := await self._inbox.get()) is None:
            raise AgentError("The server hung up before it was ready. Check the options, and its log.")
        self.allowance.take(message)
        return message

    async def connect(self) -> None:
        inbox: asyncio.Queue[str | bytes | None] = asyncio.Queue()
        self._inbox, settled = inbox, asyncio.Event()
        self._microphone, self._decoder = OpusTrack(), opus.PacketDecoder()
        connection = self._connection = audio_connection(self._microphone, self.receiver.take)
        self._channel = connection.createDataChannel(self.channel_label)

        def on_close() -> None:
            inbox.put_nowait(None)
            settled.set()

        def on_state() -> None:
            if connection.connectionState in ("failed", "closed"):
                on_close()

        self._channel.on("open", settled.set)
        self._channel.on("message", inbox.put_nowait)
        self._channel.on("close", on_close)
        connection.on("connectionstatechange", on_state)
        await connection.setLocalDescription(await connection.createOffer())
        answer = await self.exchange(connection.localDescription.sdp)
        await connection.setRemoteDescription(RTCSessionDescription(answer, "answer"))
        await settled.wait()
        if connection.connectionState == "failed":
            raise Unreachable(_NO_PATH)
        self.reached = True
        await self.handshake()
        self.is_ready, self._reader = True, asyncio.create_task(self._read(connection))

    async def disconnect(self) -> None:
        if self._reader:
            self._reader.cancel()
        if self._connection:
            await self._connection.close()

    def send_packet(self, samples: Samples) -> None:
        self._microphone.put(samples)

    def decode(self, packet: RtpPacket) -> Samples | None:
        return self._decoder.decode(packet.payload) if packet.payload else None  # else it is padding

    def details(self) -> dict[str, Any]:
        return super().details() | opus.DETAILS

    async def _read(self, connection: RTCPeerConnection) -> None:
        try:
            while (message := await self._inbox.get()) is not None:
                self.allowance.take(message)
                self.answered()  # any message will do as the answer to a probe
                self.on_message(message)
            # aiortc also closes a connection whose far end has answered nothing for half a minute.
            if connection.connectionState == "failed" or self.is_quiet():
                raise AgentError(NETWORK_LOST)
            self.hang_up()
        except Exception as error:
            self.fail(error)
