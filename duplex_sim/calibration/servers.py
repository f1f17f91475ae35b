"""Mock servers that put the metronome behind each protocol, with just enough of it for our adapter.

Each runs on loopback in a child process, so that it does not share the clock's interpreter.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from duplex_sim.agents.interface import Agent, AgentEvent, Audio, Clear, Tool
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.conversation import Message
from duplex_sim.agents.remote.encoding import PCM_24K, PHONE_RATE, AudioFormat, from_base64, to_base64
from duplex_sim.agents.remote.hosted import dig
from duplex_sim.agents.remote.moshi import STEP
from duplex_sim.agents.remote.pipecat import Frame, message_frame, rtvi_message
from duplex_sim.agents.remote.rtp import RtpPacket
from duplex_sim.audio.playout import Playout
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.calibration.metronome import Metronome
from duplex_sim.errors import AgentError
from duplex_sim.serving import serving

if TYPE_CHECKING:
    from aiosipua import SipRequest

_HOST = "127.0.0.1"
_PIECES = 10  # messages in each reply
_PCM_16K = AudioFormat("pcm", 16_000)

Send = Callable[[str], Awaitable[None]]
Receive = Callable[[], Awaitable[str | bytes]]


class Stream:
    """Answers each piece of the caller's audio with the agent's next piece of the same length."""

    lockstep = False
    tools: Sequence[Tool] = ()

    def __init__(self, agent: Agent, prompt: str) -> None:
        self.prompt, self._rate = prompt, agent.output_rate
        self._playout, self._now = Playout(), 0
        self._conversation = agent.open(self)

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        at = self._now + round(after_ms * self._rate / 1000)
        if isinstance(event, Audio):
            self._playout.add(event.samples, at)
        elif isinstance(event, Clear):
            self._playout.clear(at)

    async def step(self, heard: Samples) -> Samples:
        self._now += len(heard)
        self._playout.play(self._now - self._playout.played)  # only the first step has time to skip
        await self._conversation.hear(heard)
        return self._playout.play(len(heard))


async def personaplex(reply: Samples, socket: ServerConnection) -> None:
    assert socket.request
    stream = Stream(Metronome(reply), parse_qs(urlsplit(socket.request.path).query)["text_prompt"][0])
    encoder, decoder, pending = opus.Encoder(), opus.Decoder(), silence(0)
    await socket.send(opus.READY)
    async for message in socket:
        pending = np.concatenate([pending, decoder.decode(opus.split(message)[1])])
        while len(pending) >= STEP:
            step, pending = pending[:STEP], pending[STEP:]
            await socket.send(opus.AUDIO + encoder.encode(await stream.step(step)))


async def greet_realtime(send: Send, receive: Receive) -> str:
    """Returns the prompt."""
    await send(json.dumps({"type": "session.created", "session": {"type": "realtime"}}))
    session = json.loads(await receive())["session"]
    await send(json.dumps({"type": "session.updated", "session": session}))
    return str(session["instructions"])


async def greet_pipecat(send: Send, receive: Receive) -> str:
    """Returns the prompt."""
    prompt = json.loads(await receive())["data"]["d"]["prompt"]
    await receive()  # "client-ready"
    await send(json.dumps(rtvi_message("bot-ready", "ready", {})))
    return str(prompt)


@dataclass
class Dialect:
    """A call in a protocol whose replies come in bursts. Its messages cannot say "later", so the server
    waits, and its timer's error counts against us.
    """

    prompt: str
    audio: AudioFormat
    heard: Callable[[Any], bytes | None]  # the caller's audio in a message, which is parsed if it is JSON
    speech: Callable[[bytes], Message]
    clear: Message
    ending: Sequence[Message] = ()  # what follows a reply

    lockstep = False
    tools: Sequence[Tool] = ()

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        due = asyncio.get_running_loop().time() + after_ms / 1000
        if isinstance(event, Clear):
            self._outbox.put_nowait((due, self.clear))
        elif isinstance(event, Audio):
            pieces = map(self.audio.encode, np.array_split(event.samples, _PIECES))
            for message in (*map(self.speech, pieces), *self.ending):
                self._outbox.put_nowait((due, message))

    async def converse(self, reply: Samples, socket: ServerConnection) -> None:
        self._outbox: asyncio.Queue[tuple[float, Message]] = asyncio.Queue()
        conversation = Metronome(reply, self.audio.rate).open(self)
        writer = asyncio.create_task(self._write_to(socket))
        try:
            async for message in socket:
                if data := self.heard(message if isinstance(message, bytes) else json.loads(message)):
                    await conversation.hear(self.audio.decode(data))
        finally:
            writer.cancel()

    async def _write_to(self, socket: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                due, message = await self._outbox.get()
                await asyncio.sleep(due - asyncio.get_running_loop().time())
                await socket.send(message if isinstance(message, str | bytes) else json.dumps(message))


def _base64_at(*path: str) -> Callable[[Any], bytes]:
    return lambda event: from_base64(dig(event, *path) or "")


def _binary(message: Any) -> bytes | None:
    return message if isinstance(message, bytes) else None


async def realtime(socket: ServerConnection) -> Dialect:
    def delta(data: bytes) -> Message:
        return {"type": "response.output_audio.delta", "delta": to_base64(data)}

    prompt = await greet_realtime(socket.send, socket.recv)
    clear, done = {"type": "input_audio_buffer.speech_started"}, {"type": "response.done"}
    return Dialect(prompt, PCM_24K, _base64_at("audio"), delta, clear, [done])


async def carrier(socket: ServerConnection) -> Dialect:
    """The carriers that send JSON events with base64 audio. The name of the stream's id tells them apart."""
    while (start := json.loads(await socket.recv()))["event"] != "start":
        pass
    stream = {key: start[key] for key in ("streamSid", "stream_sid", "streamId") if key in start}
    if "streamId" in stream:
        play, clear, parameters = "playAudio", "clearAudio", json.loads(start["extra_headers"])
    else:
        play, clear = "media", "clear"
        parameters = start["start"]["customParameters" if "streamSid" in stream else "custom_parameters"]

    def media(data: bytes) -> Message:
        return stream | {"event": play, "media": {"payload": to_base64(data), "contentType": "audio/x-mulaw"}}

    audio = AudioFormat.named("pcm" if "stream_sid" in stream else "mulaw")
    return Dialect(
        parameters["prompt"], audio, _base64_at("media", "payload"), media, stream | {"event": clear}
    )


async def vonage(socket: ServerConnection) -> Dialect:
    return Dialect(json.loads(await socket.recv())["prompt"], _PCM_16K, _binary, bytes, {"action": "clear"})


async def deepgram(socket: ServerConnection) -> Dialect:
    prompt = json.loads(await socket.recv())["agent"]["think"]["prompt"]
    await socket.send(json.dumps({"type": "SettingsApplied"}))
    clear, done = {"type": "UserStartedSpeaking"}, {"type": "AgentAudioDone"}
    return Dialect(prompt, PCM_24K, _binary, bytes, clear, [done])


async def elevenlabs(socket: ServerConnection) -> Dialect:
    def event(kind: str, **body: object) -> str:
        return json.dumps({"type": kind, f"{kind}_event": body})

    def speech(data: bytes) -> str:
        return event("audio", event_id=2, audio_base_64=to_base64(data))

    prompt = json.loads(await socket.recv())["conversation_config_override"]["agent"]["prompt"]["prompt"]
    await socket.send(event("conversation_initiation_metadata"))
    clear = event("interruption", event_id=1)
    return Dialect(prompt, _PCM_16K, _base64_at("user_audio_chunk"), speech, clear)


async def pipecat(socket: ServerConnection) -> Dialect:
    async def send(text: str) -> None:
        await socket.send(Frame(message={"data": text}).SerializeToString())

    async def receive() -> str:
        return str(Frame.FromString(await socket.recv()).message.data)

    return Dialect(
        await greet_pipecat(send, receive),
        _PCM_16K,  # a bot's default for its input
        heard=lambda message: Frame.FromString(message).audio.audio,
        speech=lambda data: Frame(audio={"audio": data, "sample_rate": _PCM_16K.rate}).SerializeToString(),
        clear=Frame(interruption={}).SerializeToString(),
        ending=[message_frame(rtvi_message("bot-stopped-speaking", "", {}))],
    )


_DIALECTS = {each.__name__: each for each in (realtime, carrier, vonage, deepgram, elevenlabs, pipecat)}


class SipAnswerer(asyncio.DatagramProtocol):
    """Accepts every request. It sends one packet for each that comes, so our clock paces both ways."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._calls: dict[str | None, asyncio.Task[None]] = {}  # by Call-ID

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, address: tuple[str, int]) -> None:
        from aiosipua import SipMessage, SipRequest  # the [sip] extra is optional

        if not isinstance(request := SipMessage.parse(data), SipRequest) or request.method == "ACK":
            return
        if request.method != "INVITE":
            self._accept(request, address)
            if request.method == "BYE" and (call := self._calls.pop(request.call_id, None)):
                call.cancel()
        elif request.call_id not in self._calls:
            self._calls[request.call_id] = asyncio.create_task(self._converse(request, address))

    def _accept(self, request: "SipRequest", address: tuple[str, int], sdp: str = "") -> None:
        from aiosipua import create_dialog_from_request

        response = create_dialog_from_request(request).create_response(request, 200)
        if sdp:
            response.content_type, response.text = "application/sdp", sdp
        self._transport.sendto(bytes(response), address)

    async def _converse(self, invite: "SipRequest", address: tuple[str, int]) -> None:
        from duplex_sim.agents.remote.sip import media

        stream = Stream(self._agent, unquote(invite.get_header("X-Prompt") or ""))
        packets: asyncio.Queue[RtpPacket] = asyncio.Queue()
        rtp = media.RtpSocket(packets.put_nowait)
        await rtp.open(self._transport.get_extra_info("sockname")[0])
        try:
            rtp.follow(invite.text)
            self._accept(invite, address, rtp.describe())
            while (heard := media.decode(await packets.get())) is not None:
                rtp.send(await stream.step(heard))
        finally:
            rtp.close()


@contextlib.contextmanager
def running(server: str, reply: Samples) -> Iterator[str]:
    """Gives the server's HOST:PORT. The child ends when its input closes, so it cannot outlive us."""
    command = [sys.executable, "-m", __name__, server]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as child:
        assert child.stdin and child.stdout  # noqa: PT018
        try:
            print(to_base64(reply.astype("<f4").tobytes()), file=child.stdin, flush=True)
            if not (port := child.stdout.readline().strip()):
                raise AgentError("Its server did not start. The cause is on standard error.")
            yield f"{_HOST}:{port}"
        finally:
            child.kill()


@contextlib.asynccontextmanager
async def _listening(kind: str, reply: Samples) -> AsyncIterator[int]:
    if kind == "pcm":
        resolved = ResolvedAgent("metronome", "metronome", Metronome(reply), sources=())
        async with serving(resolved, _HOST, 0, None, lambda _: None) as port:
            yield port
    elif kind == "webrtc":
        from duplex_sim.calibration.webrtc import answer_call, loopback_only

        with loopback_only():
            calls = await asyncio.start_server(partial(answer_call, Metronome(reply)), _HOST, 0)
            yield calls.sockets[0].getsockname()[1]
    elif kind == "sip":
        answerer = SipAnswerer(Metronome(reply, PHONE_RATE))
        socket, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: answerer, (_HOST, 0))
        yield socket.get_extra_info("sockname")[1]
    else:

        async def handler(socket: ServerConnection) -> None:
            with contextlib.suppress(ConnectionClosed):
                if kind == "personaplex":
                    return await personaplex(reply, socket)
                await (await _DIALECTS[kind](socket)).converse(reply, socket)

        async with serve(handler, _HOST, 0, origins=[None], compression=None) as server:
            yield next(iter(server.sockets)).getsockname()[1]


async def _main(kind: str) -> None:
    reply = np.frombuffer(from_base64(sys.stdin.readline().strip()), "<f4")
    async with _listening(kind, reply) as port:
        print(port, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
