"""A user's LiveKit Agents file, run as it is under its own Python, with us in place of the room."""

import asyncio
import contextlib
import json
import os
import secrets
import shutil
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from websockets.asyncio.client import ClientConnection
from websockets.frames import Close

from duplex_sim.agents.interface import Conversation, Line
from duplex_sim.agents.remote.agent import Count, Seconds, is_timeout, read_pairs
from duplex_sim.agents.remote.failures import quote
from duplex_sim.agents.remote.pcm import VERSION, Hello, Pcm, PcmConversation
from duplex_sim.errors import AgentError, InputError, Unreachable
from duplex_sim.storage import append_to, scratch_folder

_HOST_SCRIPT = Path(__file__).with_name("host.py")
_VENV_PYTHON = ".venv/Scripts/python.exe" if os.name == "nt" else ".venv/bin/python"
_SHUTDOWN_S = 10  # for the agent's shutdown callbacks
_LOG_TAIL = 4096  # bytes


@dataclass(kw_only=True)
class LiveKit(Pcm):
    """Your own LiveKit Agents file, unmodified, with no LiveKit server.

    file: the Python file that defines the AgentServer, or calls cli.run_app.
    python: the Python that has livekit-agents. Left out, it is that of the nearest .venv, or else ours.
    call: inbound or outbound for a caller who joins the room over SIP, or web for one who does not.
    metadata: the job's metadata, as a dispatch would give it.
    attributes: more attributes of the caller, as NAME=VALUE&NAME=VALUE.
    log: a file to which the agent's output is added.
    handshake_timeout_s: how long the file may take to load, and its session to start.
    Needs: livekit-agents, and whatever keys the file's own models need.
    """

    file: Path
    python: str | None = None
    log: Path | None = None
    call: Literal["inbound", "outbound", "web"] = "inbound"
    metadata: str = ""
    attributes: str = ""
    handshake_timeout_s: Seconds = 60
    max_conversations: Count | None = 1

    # The server is our own child process, so none of these is an option.
    url: str = field(default="ws://127.0.0.1", init=False)
    ca_file: Path | None = field(default=None, init=False)
    insecure: bool = field(default=False, init=False)
    retries: int = field(default=1, init=False)
    lockstep: bool = field(default=False, init=False)

    takes_prompt = False
    note = "The agent follows its own instructions, not the prompt. Its times leave out a room's network."

    def __post_init__(self) -> None:
        super().__post_init__()
        self.file = self.file.expanduser().absolute()
        if not self.file.is_file() or self.file.suffix != ".py":
            raise InputError(
                f"livekit: {self.file} is not a Python file. Give the agent's own, as in file=agent.py. "
                "We cannot join a LiveKit room, or run an agent that is written for Node.js."
            )
        project = next((folder for folder in self.file.parents if (folder / _VENV_PYTHON).exists()), None)
        self.folder = project or Path.cwd()  # where its own commands are run, and its .env is
        wanted = self.python or (project / _VENV_PYTHON if project else sys.executable)
        if not (found := shutil.which(Path(wanted).expanduser())):
            raise InputError(f"livekit: python={wanted} is not a program. Name the agent's own Python.")
        self.interpreter = Path(found).absolute()  # not resolved, since a link is what selects an environment
        self.caller_attributes = read_pairs("attributes", self.attributes)
        self.hello = Hello(version=VERSION, reports_tools=True, takes_keys=True)
        self.timeout_s += self.handshake_timeout_s

    async def load(self) -> None:
        """Unlike a pcm server's, our own host's hello is known beforehand."""

    def open(self, line: Line) -> Conversation:
        return _LiveKitConversation(line, self)


class _LiveKitConversation(PcmConversation):
    agent: LiveKit

    def __init__(self, line: Line, agent: LiveKit) -> None:
        super().__init__(line, agent)
        self._token = secrets.token_hex(16)
        self._process: asyncio.subprocess.Process | None = None
        self._files = contextlib.ExitStack()

    async def open_socket(self) -> ClientConnection:
        headers = {"Authorization": f"Bearer {self._token}"}
        return await self.agent.open_socket(f"ws://127.0.0.1:{self._port}", headers)

    async def start(self) -> None:
        agent = self.agent
        try:
            async with asyncio.timeout(agent.handshake_timeout_s):
                self._port = await self._launch()
        except TimeoutError:
            raise Unreachable(
                f"{agent.file.name} did not load within {agent.handshake_timeout_s:g} s. "
                "To wait longer, raise handshake_timeout_s. To see why, give log=FILE."
            ) from None
        except OSError as error:
            raise Unreachable(f"Could not run {agent.file.name} ({error}).") from None
        self.dialled_at = time.monotonic()  # a deployed agent has its process ready before the call
        await super().start()

    def explain_start(self, error: AgentError) -> AgentError:
        if not (self.reached and is_timeout(error)):
            return error
        return Unreachable(
            f"{self.agent.file.name} started no session within {self.agent.handshake_timeout_s:g} s. "
            "It may be waiting for something that our stand-in for a room lacks: see the options call "
            "and attributes. To wait longer, raise handshake_timeout_s."
        )

    async def _launch(self) -> int:
        agent, pipe = self.agent, asyncio.subprocess.PIPE
        log = agent.log or self._files.enter_context(scratch_folder()) / "agent.log"
        self._log = self._files.enter_context(append_to(log))
        self._process = process = await asyncio.create_subprocess_exec(
            *(agent.interpreter, _HOST_SCRIPT, agent.file),
            stdin=pipe,
            stdout=pipe,
            stderr=self._log,
            cwd=agent.folder,
            start_new_session=True,  # Ctrl-C is for us. The host ends when its input closes.
        )
        assert process.stdin and process.stdout  # noqa: PT018
        job = {"call": agent.call, "metadata": agent.metadata, "attributes": agent.caller_attributes}
        process.stdin.write(json.dumps(job | {"token": self._token}).encode() + b"\n")
        if (port := (await process.stdout.readline()).strip()).isdigit():
            return int(port)
        raise Unreachable(
            f"{agent.file.name} could not be run under {agent.interpreter} ({self._last_output()}). "
            "If that is not the agent's own Python, give python=PATH. For all its output, give log=FILE."
        )

    def reported_error(self, fields: dict[str, Any]) -> AgentError:
        said = quote(fields.get("text"))
        if fields.get("in_set_up"):
            return Unreachable(
                f"The LiveKit agent could not run in our stand-in for a room: {said}. Check its keys, and "
                "whether it needs the options metadata, attributes or call. For its output, give log=FILE."
            )
        return AgentError(f"The LiveKit agent reported an error: {said}")

    def explain_close(self, close: Close, said: str) -> AgentError:
        return AgentError(
            f"The agent's process ended, so the connection was lost ({self._last_output()}). "
            "For all its output, give log=FILE."
        )

    def _last_output(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return quote(lines[-1]) if lines else "it printed nothing"

    async def close(self) -> None:
        with self._files:
            try:
                await super().close()
            finally:
                await self._stop()

    async def _stop(self) -> None:
        if not ((process := self._process) and process.stdin):
            return
        process.stdin.close()
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _SHUTDOWN_S)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
