"""Over WebRTC the server paces its own audio and stops it on a barge-in. We play what arrives."""

import asyncio
import json
import time
from collections.abc import Coroutine
from fractions import Fraction
from typing import Any

import numpy as np
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from av import AudioFrame

from duplex_sim.agents.interface import Conversation, Failure, Line
from duplex_sim.agents.remote.base import malformed
from duplex_sim.agents.remote.limits import Allowance
from duplex_sim.agents.remote.openai_realtime.session import Event, Session, parse
from duplex_sim.agents.remote.openai_realtime.settings import OPUS_RATE, Settings
from duplex_sim.agents.remote.openai_realtime.signalling import post_offer
from duplex_sim.agents.remote.openai_realtime.stream import GAP_S, Stream
from duplex_sim.audio.samples import Samples, from_pcm16, to_pcm16
from duplex_sim.errors import AgentError

_PACKET_S = 0.02

_LOST = "The connection was lost in mid-conversation. Check the network, and the server's log."


class Microphone(MediaStreamTrack):
    """aiortc sends a frame as soon as it gets one, whatever its timestamp. So our clock sets the pace."""

    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self._frames: asyncio.Queue[AudioFrame] = asyncio.Queue()
        self._position = 0

    def put(self, samples: Samples) -> None:
        if not self._position:
            # Resampling leaves the first frame short, and the encoder would stay one packet behind.
            samples = np.pad(samples, (-len(samples) % round(_PACKET_S * OPUS_RATE), 0))
        frame = AudioFrame.from_ndarray(to_pcm16(samples)[None], format="s16", layout="mono")
        frame.sample_rate, frame.time_base, frame.pts = OPUS_RATE, Fraction(1, OPUS_RATE), self._position
        self._position += len(samples)
        self._frames.put_nowait(frame)

    async def recv(self) -> AudioFrame:
        return await self._frames.get()


class OverWebRtc(Conversation):
    def __init__(self, line: Line, settings: Settings) -> None:
        super().__init__(line)
        self._settings = settings
        self._session = Session(settings, line.prompt)
        self._stream = Stream(line, self._session)
        self._connection: RTCPeerConnection | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._failure: str | None = None
        self._running = self._probed = False
        self._allowance = Allowance()
        self._answered_at = 0.0

    async def start(self) -> None:
        await self._settings.with_retries(self._begin)
        self._watch(self._read())

    async def hear(self, frame: Samples) -> None:
        if not self._running:
            self._running, self._answered_at = True, time.monotonic()
        self._allowance.add_frame()
        self._microphone.put(frame)
        await self._check_alive(probe_after_s=self._settings.silence_timeout_s / 2)

    async def finish(self) -> None:
        """A server that died unnoticed must not pass for an agent that fell silent."""
        ended_at = time.monotonic()
        while not self._failure and self._alive_at() <= ended_at:
            await asyncio.sleep(_PACKET_S)
            await self._check_alive(probe_after_s=GAP_S)
        if self._failure:
            raise AgentError(self._failure)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._connection:
            await self._connection.close()

    def details(self) -> dict[str, Any]:
        return self._session.details() | {
            "flush": "the server's own",
            "skipped_silence_ms": round(self._stream.skipped_s * 1000),
            "texts_before_a_cut": self._stream.texts_before_a_cut,
        }

    async def _begin(self) -> None:
        await self.close()  # after a try that found the server busy
        # Without a list, aiortc asks a public STUN server. The server's own address is enough to connect.
        connection = self._connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        inbox: asyncio.Queue[str | bytes | None] = asyncio.Queue()
        self._inbox, self._microphone = inbox, Microphone()
        connection.addTrack(self._microphone)
        self._channel = connection.createDataChannel("oai-events")
        self._channel.on("message", inbox.put_nowait)
        self._channel.on("close", lambda: inbox.put_nowait(None))
        connection.on("track", lambda track: self._watch(self._listen(track)))
        await connection.setLocalDescription(await connection.createOffer())
        answer = await asyncio.to_thread(post_offer, self._settings, connection.localDescription.sdp)
        try:
            await connection.setRemoteDescription(RTCSessionDescription(answer, "answer"))
            await self._session.configure(self._send, self._receive)
        except AgentError:
            raise
        except Exception as error:
            raise malformed(error) from error

    async def _send(self, event: Event) -> None:
        if self._channel.readyState != "open":
            raise AgentError(self._failure or _LOST)
        self._channel.send(json.dumps(event))

    async def _receive(self) -> str | bytes:
        if (message := await self._inbox.get()) is None:
            early = "The server hung up before it was ready. Check the options, and its log."
            raise AgentError(_LOST if self._running else early)
        self._allowance.take(message)
        return message

    def _watch(self, work: Coroutine[None, None, None]) -> None:
        async def watched() -> None:
            try:
                await work
            except Exception as error:
                self._failure = str(error if isinstance(error, AgentError) else malformed(error))
                self.line.send(Failure(self._failure))

        self._tasks.append(asyncio.create_task(watched()))

    async def _read(self) -> None:
        while True:
            event = parse(await self._receive())
            if not self._stream.owes_packets():  # no event makes up for missing audio
                self._answered_at, self._probed = time.monotonic(), False
            self._session.take(event)
            self._stream.on_event(event)

    async def _listen(self, track: MediaStreamTrack) -> None:
        while True:
            try:
                frame = await track.recv()
            except MediaStreamError:
                if self._running:
                    raise AgentError(_LOST) from None
                return  # the handshake says why
            if self._running and isinstance(frame, AudioFrame):
                if frame.sample_rate != OPUS_RATE:
                    raise AgentError("The server chose another codec than Opus. Let it accept Opus.")
                interleaved = frame.to_ndarray().reshape(frame.samples, -1)
                self._stream.on_packet(from_pcm16(interleaved.mean(axis=1).astype(np.int16)))

    async def _check_alive(self, probe_after_s: float) -> None:
        """A server may send no packets between replies. Then it must answer on the data channel."""
        self._stream.on_tick()
        quiet_s, limit_s = time.monotonic() - self._alive_at(), self._settings.silence_timeout_s
        if quiet_s > limit_s:
            what = "sent no audio for its reply" if self._stream.owes_packets() else "answered nothing"
            raise AgentError(
                f"The server went quiet: it {what} for {limit_s:g} s. "
                "Check its log or, if it is only slow, raise silence_timeout_s."
            )
        if quiet_s > probe_after_s and not (self._probed or self._stream.owes_packets()):
            self._probed = True
            await self._send(self._session.probe())

    def _alive_at(self) -> float:
        return max(self._stream.packet_at, self._answered_at)
