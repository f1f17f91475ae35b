"""Runs one job of a LiveKit Agents file, and serves its session over the pcm protocol.

This script runs under the agent's Python, which need not have duplex-sim. It reads a token from standard
input, prints its port, and ends when its input closes. LiveKit's own console would do much the same, but it
does not tell of a pause, and that is how an agent first yields.
"""

# mypy: disable-error-code="import-not-found, misc"

import asyncio
import contextlib
import hmac
import json
import logging
import os
import runpy
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any
from unittest.mock import AsyncMock

try:
    from aiohttp import web
    from livekit import agents, rtc
    from livekit.agents.ipc.mock_room import create_mock_room
    from livekit.agents.voice import io
    from livekit.agents.voice.transcription import TranscriptSynchronizer
except ImportError as error:
    sys.exit(f"It lacks livekit-agents: {error}")


HELLO = {"type": "hello", "version": 1, "reports_tools": True, "takes_keys": True}
PROMPT_ATTRIBUTE = "duplex-sim.prompt"

RATE = 24_000  # a room's default too, so the session converts exactly what it would there
_SHORTEST_KEY = 8  # characters; shorter values are placeholders
_ROOM_FRAME_S = 0.05  # a room's output notices a pause only when it comes to its next frame
_SHUTDOWN_S = 8
_DTMF_CODES = "0123456789*#"


class PcmLine:
    def __init__(self) -> None:
        self.outbox: asyncio.Queue[str | bytes] = asyncio.Queue()
        self.microphone, self.speaker = CallerAudio(), AgentAudio(self)
        self._over = False

    def send(self, kind: str, /, **fields: Any) -> None:
        self.outbox.put_nowait(json.dumps({"type": kind, **fields}))

    def hang_up(self) -> None:
        if not self.speaker.utterances:
            self.fail("it ended the call before it had spoken")
        elif not self._over:
            self._over = True
            self.send("hang_up")

    def fail(self, reason: str) -> None:
        if not self._over:
            self._over = True
            self.send("error", text=_without_keys(reason))

    async def write_to(self, client: Any) -> None:
        while True:
            message = await self.outbox.get()
            with contextlib.suppress(ConnectionError):
                await (client.send_bytes if isinstance(message, bytes) else client.send_str)(message)
            self.outbox.task_done()


class CallerAudio(io.AudioInput):
    def __init__(self) -> None:
        super().__init__(label="duplex-sim")
        self._frames: asyncio.Queue[Any] = asyncio.Queue()
        self._attached = True

    def put(self, data: bytes) -> None:
        if self._attached:  # a room also drops what comes while the agent has its input turned off
            self._frames.put_nowait(rtc.AudioFrame(data, RATE, 1, len(data) // 2))

    async def __anext__(self) -> Any:
        return await self._frames.get()

    def on_attached(self) -> None:
        self._attached = True

    def on_detached(self) -> None:
        self._attached = False


class AgentAudio(io.AudioOutput):
    """Each of LiveKit's segments is one utterance. The client plays it, and reports how much was heard."""

    def __init__(self, line: PcmLine) -> None:
        super().__init__(
            label="duplex-sim", capabilities=io.AudioOutputCapabilities(pause=True), sample_rate=RATE
        )
        self.utterances = 0
        self.early_text = ""  # of the utterance that is still to begin
        self.unreported: set[str] = set()
        self._line = line
        self._capturing = self._paused = self._begun = self._abandoned = False
        self._started_at = 0.0
        self._stopping: asyncio.TimerHandle | None = None

    async def capture_frame(self, frame: Any) -> None:
        await super().capture_frame(frame)
        if not self._capturing:
            self._begin_utterance()
        self._line.send("audio", utterance=str(self.utterances))
        self._line.outbox.put_nowait(bytes(frame.data))

    def _begin_utterance(self) -> None:
        self.utterances, self._capturing, self._begun = self.utterances + 1, True, False
        self.unreported.add(str(self.utterances))
        if self.early_text:
            self._line.send("text", text=self.early_text, utterance=str(self.utterances))
            self.early_text = ""
        if self._paused:
            self._line.send("pause")  # a clear ends our pause, but not LiveKit's
        else:
            self._report_start()

    def _report_start(self) -> None:
        if self.unreported and not self._begun:
            self._begun, self._started_at = True, time.monotonic()
            self.on_playback_started(created_at=time.time())

    def flush(self) -> None:
        super().flush()
        if self._capturing:
            self._capturing = False
            self._line.send("end_of_utterance", utterance=str(self.utterances))
        if self._abandoned:
            self.abandon()

    def abandon(self) -> None:
        """The client has left. Without its reports, the session would wait for its speech to play."""
        self._abandoned = True
        for utterance in list(self.unreported):
            self.played(utterance, 0, cut=True)

    def clear_buffer(self) -> None:
        if self.unreported:
            self._line.send("clear")

    def pause(self) -> None:
        super().pause()
        if self.unreported and not self._paused:
            to_next_frame_s = (self._started_at - time.monotonic()) % _ROOM_FRAME_S
            self._stopping = asyncio.get_running_loop().call_later(to_next_frame_s, self._line.send, "pause")
        self._paused = True

    def resume(self) -> None:
        super().resume()
        if self._stopping:
            self._stopping.cancel()
        if self._paused:
            self._paused = False
            self._line.send("resume")
            self._report_start()

    def played(self, utterance: str | None, heard_ms: int, cut: bool) -> None:
        if utterance in self.unreported:
            self.unreported.remove(utterance)
            self.on_playback_finished(playback_position=heard_ms / 1000, interrupted=cut)


class AgentText(io.TextOutput):
    """Sends all of a reply's words as they are made, since scoring works out which of them were heard."""

    def __init__(self, line: PcmLine, next_in_chain: Any) -> None:
        super().__init__(label="duplex-sim", next_in_chain=next_in_chain)
        self._line = line
        self._utterance: int | None = None  # that the open segment of text belongs to

    async def capture_text(self, text: str) -> None:
        speaker = self._line.speaker
        if self._utterance is None:
            self._utterance = speaker.utterances + (0 if speaker.unreported else 1)
            speaker.early_text = ""  # of a reply that was dropped before it made a sound
        if self._utterance > speaker.utterances:
            speaker.early_text += text
        else:
            self._line.send("text", text=str(text), utterance=str(self._utterance))
        await self.next_in_chain.capture_text(text)

    def flush(self) -> None:
        self._utterance = None
        self.next_in_chain.flush()


def attach(session: Any, line: PcmLine) -> None:
    # As in a room, the synchronizer lets the agent remember only those of its words that were heard.
    synchronizer = TranscriptSynchronizer(next_in_chain_audio=line.speaker, next_in_chain_text=None)
    session.input.audio, session.output.audio = line.microphone, synchronizer.audio_output
    session.output.transcription = AgentText(line, synchronizer.text_output)

    def on_tool(event: Any) -> None:
        update = event.update
        if update.type == "tool_call_started":
            call = update.function_call
            line.send("tool_call", name=call.name, arguments=_arguments(call), id=call.call_id, own=True)
        elif update.type == "tool_call_ended":
            said = update.message and _without_keys(update.message)
            result = said if update.status == "done" else {"error": said or update.status}
            line.send("tool_finished", id=update.call_id, result=result)

    def on_user(event: Any) -> None:
        if event.new_state == "speaking":
            line.send("view", kind="speech_started")

    def on_transcript(event: Any) -> None:
        if event.is_final:
            line.send("view", kind="transcript", text=event.transcript)

    def on_item(event: Any) -> None:
        if event.item.type == "message" and event.item.role == "user":
            line.send("view", kind="turn_ended")

    def on_error(event: Any) -> None:
        # LiveKit tries again after a recoverable one. After any other, the agent is only silent.
        if not getattr(event.error, "recoverable", False):
            line.fail(f"{type(event.source).__name__} failed: {getattr(event.error, 'error', event.error)}")

    def on_close(event: Any) -> None:
        if event.error:
            line.fail(str(event.error))
        else:
            line.hang_up()

    session.on("tool_execution_updated", on_tool)
    session.on("user_state_changed", on_user)
    session.on("user_input_transcribed", on_transcript)
    session.on("conversation_item_added", on_item)
    session.on("error", on_error)
    session.on("close", on_close)


def _without_keys(text: str) -> str:
    """The client hides the keys of its own environment, but cannot know those of the agent's .env file."""
    for name, value in os.environ.items():
        if name.upper().endswith(("KEY", "SECRET", "TOKEN", "PASSWORD")) and len(value) >= _SHORTEST_KEY:
            text = text.replace(value, "***")
    return text


def _arguments(call: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(call.arguments))
    except (ValueError, TypeError):
        return {}


class LiveKitJob:
    """Stands in for the room. It lives on the job's own event loop, beside the agent's session."""

    def __init__(self, listener: socket.socket, token: str) -> None:
        self._listener, self._token = listener, token
        self._room, self._events = create_mock_room(), rtc.EventEmitter()
        self._room.on, self._room.off, self._room.once = self._events.on, self._events.off, self._events.once
        (self._caller,) = self._room.remote_participants.values()
        self._caller.attributes, self._caller.name, self._caller.metadata = {}, "", ""

    async def run(self, context: Any, entrypoint: Any) -> None:
        self._line, self._called, self._started = PcmLine(), asyncio.Event(), asyncio.Event()
        self._redirect()
        # Its first use blocks the loop for 0.2 s. In a room the first reply has begun by then, but not here.
        agents.tokenize.basic.hyphenate_word("warm")
        app = web.Application()
        app.router.add_get("/", self._answer)
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.SockSite(runner, self._listener).start()
        print(self._listener.getsockname()[1], file=_TO_PARENT, flush=True)
        await self._called.wait()
        context.add_shutdown_callback(self._on_shutdown)
        try:
            await entrypoint(context)
        except Exception as error:
            self._line.fail(f"its entrypoint raised {type(error).__name__}: {error}")
            raise

    def _redirect(self) -> None:
        """Gives the session our line in place of a room, and makes each way to end a call a hang-up."""
        start_session, line = agents.AgentSession.start, self._line

        async def start(session: Any, *arguments: Any, **options: Any) -> Any:
            attach(session, line)
            session.on("agent_state_changed", self._on_state)
            kept = {name: value for name, value in options.items() if not name.startswith("room")}
            return await start_session(session, *arguments, **kept)

        def end_call(*_: object, **__: object) -> "asyncio.Future[None]":
            line.hang_up()
            (done := asyncio.Future[None]()).set_result(None)
            return done

        api = AsyncMock()  # the room is not real, so nothing about it may reach a LiveKit server
        api.room.delete_room = api.room.remove_participant = self._room.disconnect = end_call
        agents.AgentSession.start = start
        agents.JobContext.delete_room, agents.JobContext.api = end_call, api

    def _on_state(self, event: Any) -> None:
        if event.new_state != "initializing":
            self._started.set()

    async def _on_shutdown(self) -> None:
        self._line.hang_up()
        await self._line.outbox.join()  # the job's loop ends with this

    async def _answer(self, request: Any) -> Any:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if self._called.is_set() or not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            raise web.HTTPUnauthorized
        await (client := web.WebSocketResponse(compress=False)).prepare(request)
        await client.send_json(HELLO)
        self._caller.attributes[PROMPT_ATTRIBUTE] = (await client.receive_json())["prompt"]
        self._writer = asyncio.create_task(self._line.write_to(client))
        self._called.set()
        await self._started.wait()
        self._line.send("done")
        async for message in client:
            self._take(message.data if isinstance(message.data, bytes) else json.loads(message.data))
        self._line.speaker.abandon()
        return client

    def _take(self, message: bytes | dict[str, Any]) -> None:
        details = None
        if isinstance(message, bytes):
            self._line.microphone.put(message)
        elif message["type"] == "played":
            self._line.speaker.played(message["utterance"], message["heard_ms"], message["cut"])
        elif message["type"] == "key":
            key = rtc.SipDTMF(_DTMF_CODES.index(message["key"]), message["key"], self._caller)
            self._events.emit("sip_dtmf_received", key)
        elif message["type"] == "finish":
            details = {"livekit_agents": agents.__version__, "flush": "at the session's pause, or its clear"}
        self._line.send("done", details=details)


async def _serve(server: Any, token: str) -> None:
    job, entrypoint = LiveKitJob(socket.create_server(("127.0.0.1", 0)), token), server._entrypoint_fnc

    async def run_job(context: Any) -> None:
        await job.run(context, entrypoint)

    server._entrypoint_fnc = entrypoint and run_job  # without one, `run` says so
    server._simulation = True  # or it would open a health check on every interface
    server._prometheus_port = None
    server.update_options(job_executor_type=agents.JobExecutorType.THREAD, num_idle_processes=0)
    started = asyncio.get_running_loop().create_future()
    server.once("worker_started", lambda: started.set_result(None))
    running = asyncio.create_task(server.run(devmode=True, unregistered=True))
    await asyncio.wait([started, running], return_when=asyncio.FIRST_COMPLETED)
    if running.done():
        running.result()
    await server.simulate_job("duplex-sim", agent_identity="agent", fake_job=True)
    await asyncio.to_thread(_PARENT_LEFT.wait)
    await server.aclose()


def _run_app(app: Any) -> None:
    """In place of LiveKit's command line."""
    server = app if isinstance(app, agents.AgentServer) else agents.AgentServer.from_server_options(app)
    asyncio.run(_serve(server, _TOKEN))
    os._exit(0)  # the agent's own threads must not keep the process


def _watch_parent() -> None:
    with contextlib.suppress(OSError):
        while os.read(0, 1024):
            pass
    _PARENT_LEFT.set()
    threading.Event().wait(_SHUTDOWN_S)
    os._exit(1)


def _run_file(file: Path) -> dict[str, Any]:
    """Its imports work as under `python FILE` and, in a package, as under `lk agent` too."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    # Our own folder stays, last, because LiveKit's inference process imports this script again.
    sys.path[:] = [str(file.parent), str(root), *sys.path[1:], sys.path[0]]
    sys.argv = [str(file), "console"]
    if root == file.parent:
        return runpy.run_path(str(file), run_name="__main__")
    module = ".".join(file.relative_to(root).with_suffix("").parts)
    return runpy.run_module(module, run_name="__main__", alter_sys=True)


def _main(file: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    threading.Thread(target=_watch_parent, daemon=True).start()
    agents.cli.run_app = _run_app
    for value in _run_file(file).values():  # a file for `lk agent` need not call run_app
        if isinstance(value, agents.AgentServer):
            _run_app(value)
    sys.exit("It defines no AgentServer and never calls cli.run_app, so it is no LiveKit agent")


_PARENT_LEFT = threading.Event()

if __name__ == "__main__":
    _TOKEN = sys.stdin.readline().strip()
    _TO_PARENT = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the agent prints goes to its log
    _main(Path(sys.argv[1]))
