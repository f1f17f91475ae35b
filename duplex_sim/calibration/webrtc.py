"""The metronome behind Realtime or Pipecat over WebRTC. Importing this needs the [webrtc] extra."""

import asyncio
import contextlib
import io
import json
from contextlib import AbstractContextManager
from http.client import parse_headers
from unittest.mock import patch

from aiortc import RTCDataChannel, RTCSessionDescription

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.rtp import RtpPacket
from duplex_sim.agents.remote.webrtc import OpusTrack, audio_connection
from duplex_sim.calibration.servers import Stream, greet_pipecat, greet_realtime


def loopback_only() -> AbstractContextManager[object]:
    """aioice listens on every address but loopback, and has no setting for it."""
    return patch("aioice.ice.get_host_addresses", lambda use_ipv4, use_ipv6: ["127.0.0.1"])


async def _speak(stream: Stream, packets: asyncio.Queue[RtpPacket], voice: OpusTrack) -> None:
    """One packet for each that comes, so that the client's clock paces both ways.

    A server's jitter buffer is part of its agent's latency, so this one has none.
    """
    decoder = opus.PacketDecoder()
    while True:
        heard = decoder.decode((await packets.get()).payload)
        voice.put(await stream.step(heard[::2]))  # it was encoded at half the rate, so nothing aliases


async def answer_call(agent: Agent, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answers one HTTP request that holds an offer, and returns when that call has ended."""
    with contextlib.closing(writer):
        await reader.readline()
        headers = parse_headers(io.BytesIO(await reader.readuntil(b"\r\n\r\n")))
        if "Origin" in headers or headers["Content-Type"] not in ("application/sdp", "application/json"):
            return
        is_pipecat = headers["Content-Type"] == "application/json"  # it wraps the offer and the answer
        body = (await reader.readexactly(int(headers["Content-Length"]))).decode()
        offer = json.loads(body)["sdp"] if is_pipecat else body
        packets: asyncio.Queue[RtpPacket] = asyncio.Queue()
        connection = audio_connection(voice := OpusTrack(), packets.put_nowait)
        prompt: asyncio.Future[str] = asyncio.Future()
        ended = asyncio.Event()

        async def greet(channel: RTCDataChannel) -> None:
            inbox: asyncio.Queue[str] = asyncio.Queue()
            channel.on("message", inbox.put_nowait)
            channel.on("close", ended.set)

            async def send(message: str) -> None:
                channel.send(message)

            prompt.set_result(await (greet_pipecat if is_pipecat else greet_realtime)(send, inbox.get))

        connection.on("datachannel", greet)
        await connection.setRemoteDescription(RTCSessionDescription(offer, "offer"))
        await connection.setLocalDescription(await connection.createAnswer())
        answer = connection.localDescription.sdp
        body = json.dumps({"type": "answer", "sdp": answer}) if is_pipecat else answer
        writer.write(f"HTTP/1.0 201 Created\r\n\r\n{body}".encode())
    speaker = asyncio.create_task(_speak(Stream(agent, await prompt), packets, voice))
    try:
        await ended.wait()
    finally:
        speaker.cancel()
        await connection.close()
