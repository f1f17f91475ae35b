"""Mock servers that put the metronome behind each protocol, with just enough of it for our adapter.

Each runs on loopback in a child process, so that it does not share the clock's interpreter.
"""

import asyncio
import contextlib
import itertools
import json
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from duplex_sim.agents.interface import Agent, AgentEvent, Audio, Clear, Tool
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.encoding import (
    PHONE_RATE,
    from_base64,
    g711_bytes,
    g711_samples,
    pcm_bytes,
    pcm_samples,
    to_base64,
)
from duplex_sim.agents.remote.moshi import STEP
from duplex_sim.agents.remote.pipecat import Frame, audio_frame, message_frame, mono_samples
from duplex_sim.agents.remote.pipecat.rtvi import rtvi_message
from duplex_sim.agents.remote.rtp import RtpPacket
from duplex_sim.audio.playout import Playout
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.calibration.metronome import Metronome
from duplex_sim.errors import AgentError
from duplex_sim.serving import serving
from duplex_sim.timebase import RATE

if TYPE_CHECKING:
    from aiosipua import SipRequest

CARRIERS = ("twilio", "telnyx", "plivo", "exotel", "vonage")

_HOST = "127.0.0.1"
_PIECES = 10  # messages in each reply


class Stream:
    """Answers each piece of the user's audio with the agent's next piece of the same length."""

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


async def personaplex(agent: Agent, socket: ServerConnection) -> None:
    assert socket.request
    stream = Stream(agent, parse_qs(urlsplit(socket.request.path).query)["text_prompt"][0])
    encoder, decoder, pending = opus.Encoder(), opus.Decoder(), silence(0)
    await socket.send(opus.READY)
    async for message in socket:
        pending = np.concatenate([pending, decoder.decode(opus.split(message)[1])])
        while len(pending) >= STEP:
            step, pending = pending[:STEP], pending[STEP:]
            await socket.send(opus.AUDIO + encoder.encode(await stream.step(step)))


async def greet_realtime(
    send: Callable[[str], Awaitable[None]], receive: Callable[[], Awaitable[str | bytes]]
) -> str:
    """Returns the prompt."""
    await send(json.dumps({"type": "session.created", "session": {"type": "realtime"}}))
    session = json.loads(await receive())["session"]
    await send(json.dumps({"type": "session.updated", "session": session}))
    return str(session["instructions"])


async def greet_pipecat(
    send: Callable[[str], Awaitable[None]], receive: Callable[[], Awaitable[str | bytes]]
) -> str:
    """Returns the prompt."""
    prompt = json.loads(await receive())["data"]["d"]["prompt"]
    await receive()  # "client-ready"
    await send(json.dumps(rtvi_message("bot-ready", "ready", {})))
    return str(prompt)


Message = str | bytes


class _TimedLine:
    """For a protocol that cannot say "later", so the server waits. Its timer's error counts against us."""

    lockstep = False
    tools: Sequence[Tool] = ()

    def __init__(self, prompt: str, clear: Message, reply: Callable[[Samples], list[Message]]) -> None:
        self.prompt, self._clear, self._reply = prompt, clear, reply
        self._outbox: asyncio.Queue[tuple[float, Message]] = asyncio.Queue()

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        due = asyncio.get_running_loop().time() + after_ms / 1000
        if isinstance(event, Clear):
            self._outbox.put_nowait((due, self._clear))
        elif isinstance(event, Audio):
            for message in self._reply(event.samples):
                self._outbox.put_nowait((due, message))

    async def converse(
        self, agent: Agent, socket: ServerConnection, audio_in: Callable[[Message], Samples | None]
    ) -> None:
        conversation, writer = agent.open(self), asyncio.create_task(self._write_to(socket))
        try:
            async for message in socket:
                if (frame := audio_in(message)) is not None:
                    await conversation.hear(frame)
        finally:
            writer.cancel()

    async def _write_to(self, socket: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                due, message = await self._outbox.get()
                await asyncio.sleep(due - asyncio.get_running_loop().time())
                await socket.send(message)


async def realtime(agent: Agent, socket: ServerConnection) -> None:
    names = (f"reply_{number}" for number in itertools.count(1))

    def reply(samples: Samples) -> list[Message]:
        name = next(names)
        ids = {"type": "response.output_audio.delta", "response_id": name, "item_id": name}
        deltas = [ids | {"delta": to_base64(pcm_bytes(piece))} for piece in np.array_split(samples, _PIECES)]
        return [json.dumps(event) for event in (*deltas, {"type": "response.done", "response": {"id": name}})]

    def audio_in(message: Message) -> Samples | None:
        is_audio = (event := json.loads(message))["type"] == "input_audio_buffer.append"
        return pcm_samples(from_base64(event["audio"])) if is_audio else None

    prompt = await greet_realtime(socket.send, socket.recv)
    line = _TimedLine(prompt, json.dumps({"type": "input_audio_buffer.speech_started"}), reply)
    await line.converse(agent, socket, audio_in)


async def carrier(name: str, agent: Agent, socket: ServerConnection) -> None:
    """The carriers that send JSON events with base64 audio."""
    while (start := json.loads(await socket.recv()))["event"] != "start":
        pass
    stream = {key: start[key] for key in ("streamSid", "stream_sid", "streamId") if key in start}
    if name == "plivo":
        play, clear, parameters = "playAudio", "clearAudio", json.loads(start["extra_headers"])
    else:
        play, clear = "media", "clear"
        parameters = start["start"]["customParameters" if name == "twilio" else "custom_parameters"]

    def media(piece: Samples) -> Message:
        payload = to_base64(pcm_bytes(piece) if name == "exotel" else g711_bytes(piece, "mulaw"))
        return json.dumps(
            stream | {"event": play, "media": {"payload": payload, "contentType": "audio/x-mulaw"}}
        )

    def audio_in(message: Message) -> Samples | None:
        if (event := json.loads(message))["event"] != "media":
            return None
        data = from_base64(event["media"]["payload"])
        return pcm_samples(data) if name == "exotel" else g711_samples(data, "mulaw")

    line = _TimedLine(parameters["prompt"], json.dumps(stream | {"event": clear}), _in_pieces(media))
    await line.converse(agent, socket, audio_in)


async def vonage(agent: Agent, socket: ServerConnection) -> None:
    prompt = json.loads(await socket.recv())["prompt"]
    line = _TimedLine(prompt, json.dumps({"action": "clear"}), _in_pieces(pcm_bytes))
    await line.converse(agent, socket, _binary_audio)


async def deepgram(agent: Agent, socket: ServerConnection) -> None:
    prompt = json.loads(await socket.recv())["agent"]["think"]["prompt"]
    await socket.send(json.dumps({"type": "SettingsApplied"}))
    reply = _in_pieces(pcm_bytes, json.dumps({"type": "AgentAudioDone"}))
    line = _TimedLine(prompt, json.dumps({"type": "UserStartedSpeaking"}), reply)
    await line.converse(agent, socket, _binary_audio)


async def elevenlabs(agent: Agent, socket: ServerConnection) -> None:
    def event(kind: str, **body: object) -> Message:
        return json.dumps({"type": kind, f"{kind}_event": body})

    prompt = json.loads(await socket.recv())["conversation_config_override"]["agent"]["prompt"]["prompt"]
    await socket.send(event("conversation_initiation_metadata"))
    reply = _in_pieces(lambda piece: event("audio", event_id=2, audio_base_64=to_base64(pcm_bytes(piece))))
    line = _TimedLine(prompt, event("interruption", event_id=1), reply)
    await line.converse(agent, socket, lambda m: pcm_samples(from_base64(json.loads(m)["user_audio_chunk"])))


def _in_pieces(encode: Callable[[Samples], Message], *ending: Message) -> Callable[[Samples], list[Message]]:
    return lambda samples: [*map(encode, np.array_split(samples, _PIECES)), *ending]


def _binary_audio(message: Message) -> Samples | None:
    return pcm_samples(message) if isinstance(message, bytes) else None


async def pipecat(agent: Agent, socket: ServerConnection) -> None:
    async def send(text: str) -> None:
        await socket.send(Frame(message={"data": text}).SerializeToString())

    async def receive() -> str:
        return str(Frame.FromString(await socket.recv()).message.data)

    stopped = message_frame(rtvi_message("bot-stopped-speaking", "", {}))
    reply = _in_pieces(partial(audio_frame, rate=agent.output_rate), stopped)
    clear = Frame(interruption={}).SerializeToString()
    line = _TimedLine(await greet_pipecat(send, receive), clear, reply)
    await line.converse(agent, socket, lambda message: mono_samples(Frame.FromString(message).audio))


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


_OVER_WEBSOCKETS: dict[str, tuple[Callable[[Agent, ServerConnection], Awaitable[None]], int]] = {
    "realtime": (realtime, RATE),
    "personaplex": (personaplex, RATE),
    **{name: (partial(carrier, name), PHONE_RATE) for name in CARRIERS},
    "vonage": (vonage, 16_000),
    "elevenlabs": (elevenlabs, 16_000),
    "deepgram": (deepgram, RATE),
    "pipecat": (pipecat, 16_000),  # a bot's default for its input
}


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
        converse, rate = _OVER_WEBSOCKETS[kind]
        agent = Metronome(reply, rate)

        async def handler(socket: ServerConnection) -> None:
            with contextlib.suppress(ConnectionClosed):
                await converse(agent, socket)

        async with serve(handler, _HOST, 0, origins=[None], compression=None) as server:
            yield next(iter(server.sockets)).getsockname()[1]


async def _main(kind: str) -> None:
    reply = np.frombuffer(from_base64(sys.stdin.readline().strip()), "<f4")
    async with _listening(kind, reply) as port:
        print(port, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
