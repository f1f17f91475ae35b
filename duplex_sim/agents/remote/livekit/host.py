"""Runs one job of a LiveKit Agents file, and serves its session over the pcm protocol.

This script runs under the agent's Python, which need not have duplex-sim. It reads its settings from
standard input, prints its port, and ends when its input closes. LiveKit's own console would do much the
same, but it does not report a pause, and a pause is how an agent first yields.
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
import traceback
from pathlib import Path
from types import SimpleNamespace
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
_CALLER = "+12025550100"
_SIP_ATTRIBUTES = {
    "sip.callID": "SCL_duplexsim",
    "sip.callStatus": "active",
    "sip.phoneNumber": _CALLER,
    "sip.trunkID": "ST_duplexsim",
    "sip.trunkPhoneNumber": "+12025550101",
}
_LEFT_IN_SILENCE = (
    "The agent left without ending the call, so the caller heard silence. To hang up, delete the room, as "
    "RoomOptions(delete_room_on_close=True) does."
)
_DTMF_CODES = "0123456789*#"


class PcmLine:
    def __init__(self) -> None:
        self.outbox: asyncio.Queue[str | bytes] = asyncio.Queue()
        self.microphone, self.speaker = CallerAudio(), AgentAudio(self)
        self.is_over = self.session_closed = False

    def send(self, kind: str, /, **fields: Any) -> None:
        self.outbox.put_nowait(json.dumps({"type": kind, **fields}))

    def hang_up(self, transfer_to: str | None = None) -> None:
        if not self.speaker.utterances and transfer_to is None:
            self.fail("it ended the call before it had spoken")
        elif not self.is_over:
            self.is_over = True
            self.speaker.clear_buffer()  # a room plays nothing to a caller who has left
            self.send("hang_up" if transfer_to is None else "transfer", to=transfer_to)

    def fail(self, reason: str, in_set_up: bool = False) -> None:
        """`in_set_up` means that our stand-in may be the cause, so the agent is not blamed."""
        if not self.is_over:
            self.is_over = True
            self.send("error", text=_without_keys(reason), in_set_up=in_set_up)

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
        capabilities = io.AudioOutputCapabilities(pause=True)
        super().__init__(label="duplex-sim", capabilities=capabilities, sample_rate=RATE)
        self.utterances, self.is_connected = 0, True
        self.early_text = ""  # of the utterance that is still to begin
        self.unreported: set[str] = set()
        self._line = line
        self._capturing = self._paused = self._begun = self._abandoned = False
        self._started_at = 0.0
        self._stopping: asyncio.TimerHandle | None = None

    async def capture_frame(self, frame: Any) -> None:
        if not self.is_connected:
            return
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


class StageTimes:
    """Reports how long each stage delayed a reply, from the session's metrics events."""

    def __init__(self, session: Any, line: PcmLine) -> None:
        self._line = line
        self._vad_stopped_at = self._transcribed_at = self._turn_ended_at = 0.0
        self._requests: list[tuple[float, float]] = []  # the start and the first token of each model request
        self._awaits_model = self._is_replying = self._is_due = False
        session.on("user_state_changed", self._on_user)
        session.on("user_input_transcribed", self._on_transcript)
        session.on("agent_state_changed", self._on_agent)
        session.on("function_tools_executed", self._on_tools)
        session.on("metrics_collected", lambda event: self._on_metrics(event.metrics))

    def _on_user(self, event: Any) -> None:
        if event.new_state == "speaking":
            self._requests, self._awaits_model, self._is_replying, self._is_due = [], True, False, False
        elif event.old_state == "speaking":
            self._vad_stopped_at = time.time()

    def _on_transcript(self, event: Any) -> None:
        if event.is_final:
            self._transcribed_at = time.time()

    def _on_agent(self, event: Any) -> None:
        self._is_replying |= self._is_due and event.new_state == "speaking"
        self._report_model()

    def _on_tools(self, _: Any) -> None:
        self._awaits_model = True

    def _on_metrics(self, metrics: Any) -> None:
        if metrics.type == "eou_metrics":
            self._turn_ended_at, self._is_due = metrics.timestamp, True
            if delay_s := metrics.end_of_utterance_delay:  # zero stands for unknown
                # LiveKit counts its transcription delay from the end of the speech, with the VAD's wait.
                recognition_s = min(delay_s, max(0, self._transcribed_at - self._vad_stopped_at))
                self._report("endpointing", delay_s - recognition_s)
                self._report("recognition", recognition_s)
        elif metrics.type == "llm_metrics" and metrics.ttft >= 0:
            began_at = metrics.timestamp - metrics.duration
            is_unused_guess = metrics.cancelled and began_at < self._turn_ended_at
            if not is_unused_guess:
                self._requests.append((began_at, began_at + metrics.ttft))
                self._awaits_model = False
                self._report_model()
        elif metrics.type == "realtime_model_metrics" and metrics.ttft >= 0:
            self._report("model", metrics.ttft)
        elif metrics.type == "tts_metrics" and metrics.ttfb >= 0:
            self._report("synthesis", metrics.ttfb)

    def _report_model(self) -> None:
        """A request's metrics come when it ends. Its work before the turn's end delayed nothing."""
        if self._is_due and self._is_replying and not self._awaits_model:
            self._is_due = False
            waits = (first_token - max(began, self._turn_ended_at) for began, first_token in self._requests)
            self._report("model", sum(max(0, wait) for wait in waits))

    def _report(self, stage: str, seconds: float) -> None:
        self._line.send("stage_time", stage=stage, ms=seconds * 1000)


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
        line.session_closed = True  # the caller stays in the room, and hears silence

    session.on("tool_execution_updated", on_tool)
    session.on("user_state_changed", on_user)
    session.on("user_input_transcribed", on_transcript)
    session.on("conversation_item_added", on_item)
    session.on("error", on_error)
    session.on("close", on_close)
    StageTimes(session, line)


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


class StandInFaults(logging.Handler):
    """LiveKit logs the exceptions of tools and callbacks, and goes on. Those from our mocks are ours."""

    def __init__(self, line: PcmLine) -> None:
        super().__init__(logging.ERROR)
        self._line, self._loop = line, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (error := record.exc_info[1]) and _comes_from_a_mock(error):
            self._loop.call_soon_threadsafe(self._line.fail, f"{type(error).__name__}: {error}", True)


def _comes_from_a_mock(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return "Mock" in str(error) or (bool(frames) and Path(frames[-1].filename).name == "mock.py")


class LiveKitJob:
    """Stands in for the room. It lives on the job's own event loop, beside the agent's session."""

    def __init__(self, listener: socket.socket, settings: dict[str, Any]) -> None:
        self._listener, self._settings = listener, settings
        self._room, self._events = create_mock_room(), rtc.EventEmitter()
        self._room.on, self._room.off, self._room.once = self._events.on, self._events.off, self._events.once
        (caller,) = self._room.remote_participants.values()
        caller.attributes, caller.name, caller.metadata, caller.track_publications = {}, "", "", {}
        self._caller, self._dialled = caller, False
        self._join(settings["call"], "caller" if settings["call"] == "web" else f"sip_{_CALLER}")

    def _join(self, call: str, identity: str) -> None:
        """Gives the caller what LiveKit's SIP service would. Only an inbound call has a dispatch rule."""
        caller = self._caller
        caller.identity, self._room.remote_participants = identity, {identity: caller}
        caller.attributes.pop("sip.ruleID", None)
        if call != "web":
            caller.kind = rtc.ParticipantKind.PARTICIPANT_KIND_SIP
            caller.attributes |= _SIP_ATTRIBUTES
        if call == "inbound":
            caller.attributes["sip.ruleID"] = "SDR_duplexsim"
        caller.attributes |= self._settings["attributes"]

    async def run(self, context: Any, entrypoint: Any) -> None:
        self._line, self._sessions = PcmLine(), list[Any]()
        self._called, self._started, self._left = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._redirect()
        context.job.metadata = self._settings["metadata"]
        logging.getLogger().addHandler(StandInFaults(self._line))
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
            in_set_up = not self._line.speaker.utterances or _comes_from_a_mock(error)
            self._line.fail(f"its entrypoint raised {type(error).__name__}: {error}", in_set_up)
            self._started.set()
            raise

    def _redirect(self) -> None:
        """Gives the session our line, and turns calls to LiveKit's API into the line's events."""
        start_session, line = agents.AgentSession.start, self._line

        async def start(session: Any, *arguments: Any, **options: Any) -> Any:
            attach(session, line)  # with these set, the session's RoomIO makes no audio tracks of its own
            session.on("agent_state_changed", self._on_state)
            self._sessions.append(session)
            return await start_session(session, *arguments, **options | {"session_host": False})

        def hang_up(*_: object, **__: object) -> "asyncio.Future[Any]":
            line.hang_up()
            return _done()

        def transfer(participant: Any, transfer_to: str, *_: object, **__: object) -> "asyncio.Future[Any]":
            line.hang_up(transfer_to)
            return _done()

        async def leave(*_: object, **__: object) -> None:
            """The agent leaves the room, and the caller stays in it."""
            line.speaker.clear_buffer()
            line.speaker.is_connected, line.session_closed = False, True

        api = AsyncMock()  # the room is not real, so nothing about it may reach a LiveKit server
        api.room.delete_room = api.room.remove_participant = hang_up
        api.sip.transfer_sip_participant = lambda request, **_: transfer(None, request.transfer_to)
        api.sip.create_sip_participant = lambda r, **_: self._dial(r.sip_call_to, r.participant_identity)
        self._room.disconnect = leave
        agents.AgentSession.start = start
        job = agents.JobContext
        job.api, job.delete_room, job.transfer_sip_participant = api, hang_up, staticmethod(transfer)
        job.add_sip_participant = staticmethod(self._dial)

    def _dial(self, call_to: str, participant_identity: str, **_: object) -> "asyncio.Future[Any]":
        """Our caller answers the agent's first call. A call that it makes later brings in a third party."""
        if self._dialled or self._line.speaker.utterances:
            self._line.hang_up(transfer_to=call_to)
        else:
            self._dialled = True
            self._join("outbound", participant_identity or f"sip_{call_to}")
            self._caller.attributes["sip.phoneNumber"] = call_to
            for event in ("participant_connected", "participant_active"):
                self._events.emit(event, self._caller)
            for session in self._sessions:  # one that started first has taken the caller for an inbound one
                session._on_room_io_participant_linked(self._caller)
        call_id = _SIP_ATTRIBUTES["sip.callID"]
        return _done(SimpleNamespace(participant_identity=participant_identity, sip_call_id=call_id))

    def _on_state(self, event: Any) -> None:
        if event.new_state != "initializing":
            self._started.set()

    async def _on_shutdown(self) -> None:
        """The caller stays on the line after the job has ended, so this keeps the job's loop running."""
        if not self._started.is_set():
            self._line.fail("its job ended before it had started a session", in_set_up=True)
            self._started.set()
        await self._left.wait()

    async def _answer(self, request: Any) -> Any:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        token = f"Bearer {self._settings['token']}".encode()
        if self._called.is_set() or not hmac.compare_digest(given, token):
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
        self._left.set()
        return client

    def _take(self, message: bytes | dict[str, Any]) -> None:
        details: dict[str, Any] | None = None
        if isinstance(message, bytes):
            self._line.microphone.put(message)
        elif message["type"] == "played":
            self._line.speaker.played(message["utterance"], message["heard_ms"], message["cut"])
        elif message["type"] == "key":
            key = rtc.SipDTMF(_DTMF_CODES.index(message["key"]), message["key"], self._caller)
            self._events.emit("sip_dtmf_received", key)
        elif message["type"] == "finish":
            details = {"livekit_agents": agents.__version__, "flush": "at the session's pause, or its clear"}
            details["notes"] = [_LEFT_IN_SILENCE] * (self._line.session_closed and not self._line.is_over)
        self._line.send("done", details=details)


def _done(result: Any = None) -> "asyncio.Future[Any]":
    (future := asyncio.Future[Any]()).set_result(result)
    return future


async def _serve(server: Any) -> None:
    job, entrypoint = LiveKitJob(socket.create_server(("127.0.0.1", 0)), _SETTINGS), server._entrypoint_fnc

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
    asyncio.run(_serve(server))
    os._exit(0)  # the agent's own threads must not keep the process


def _watch_parent() -> None:
    with contextlib.suppress(OSError):
        while os.read(_FROM_PARENT, 1024):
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
    _SETTINGS = json.loads(sys.stdin.readline())
    # On Windows, importing SciPy hangs while a thread reads standard input (numpy/numpy#24290). So we watch a
    # copy of the pipe, and the agent gets an empty input.
    _FROM_PARENT = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _TO_PARENT = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the agent prints goes to its log
    _main(Path(sys.argv[1]))
