"""Makes recordings in this process: keeps agents loaded, and turns an errand into a recording's files."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from duplex_sim.agents.interface import Agent, Conversation, Line
from duplex_sim.agents.registry import resolve
from duplex_sim.audio.files import encode_flac
from duplex_sim.clock.drivers import Clock, LockstepClock, WallClock
from duplex_sim.engine.conversation import Take, converse
from duplex_sim.engine.feeder import load
from duplex_sim.engine.job import Errand, Job
from duplex_sim.engine.script import Script
from duplex_sim.engine.sharing import Sharing
from duplex_sim.errors import AgentError
from duplex_sim.floor.vad import SILERO_SHA256
from duplex_sim.recording import store, waveform
from duplex_sim.recording.format import AgentInfo, Manifest
from duplex_sim.recording.recording import AGENT_INPUT, USER, Recording, control_name
from duplex_sim.scoring import measure

_VERSION = version("duplex-sim")


@dataclass(frozen=True)
class Delivery:
    files: store.Files
    refusal: str | None  # why the agent failed before the clock started, if it did


class Unavailable(Agent):
    """Stands in for an agent that cannot be had, so that each of its cases is counted as an error."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def open(self, line: Line) -> Conversation:
        raise AgentError(self._reason)


class Studio:
    def __init__(self, built: Mapping[str, Agent] | None = None) -> None:
        """`built` holds agents that already exist, by their source."""
        self._built = dict(built or {})
        self._loaded: dict[str, tuple[Agent, asyncio.Semaphore]] = {}
        self._loading = asyncio.Lock()
        self._sharing = Sharing()

    async def record(self, errand: Errand) -> Delivery:
        agent, room = await self._agent(errand)
        async with room:
            if errand.job.mode == "wall":
                await self._sharing.wait_for_a_gap()
            return await perform(errand.job, errand.script, agent)

    async def close(self) -> None:
        self._sharing.end()
        while self._loaded:
            _, (agent, _) = self._loaded.popitem()
            with contextlib.suppress(Exception):  # every recording is already made
                await asyncio.wait_for(agent.close(), agent.timeout_s)

    async def _agent(self, errand: Errand) -> tuple[Agent, asyncio.Semaphore]:
        async with self._loading:
            if errand.source not in self._loaded:
                agent = self._built.get(errand.source) or resolve(errand.source, {}).agent
                try:
                    await load(agent)
                except AgentError as error:
                    agent = Unavailable(str(error))
                if errand.job.mode == "wall":
                    self._sharing.begin()
                self._loaded[errand.source] = (agent, asyncio.Semaphore(errand.at_once))
            return self._loaded[errand.source]


async def perform(job: Job, script: Script, agent: Agent) -> Delivery:
    """Records a case and then its controls, which are stored inside it and stand or fall with it."""
    take = await _converse(job, script, agent)
    files: store.Files = {}
    for index in job.controlled_steps:
        if take.status != "ok":
            break
        quiet = script.without_barge_in(index)
        control = await _converse(job, quiet, agent)
        packed = await asyncio.to_thread(pack, job, quiet, agent, control)
        files |= {f"{control_name(index)}/{name}": content for name, content in packed.items()}
        if control.status != "ok":
            take = replace(take, status=control.status, reason=f"In the control run: {control.reason}")
    files |= await asyncio.to_thread(pack, job, script, agent, take)
    return Delivery(files, refusal=None if take.began else take.reason)


async def _converse(job: Job, script: Script, agent: Agent) -> Take:
    # Designing a line's filters on the loop would make other conversations' ticks late.
    channel = await asyncio.to_thread(script.channel, job.repeat) if script.materials else None
    return await converse(script, agent, _clock(job), job.settings, channel)


def _clock(job: Job) -> Clock:
    return WallClock() if job.mode == "wall" else LockstepClock()


def pack(job: Job, script: Script, agent: Agent, take: Take) -> store.Files:
    manifest = Manifest(
        version=_VERSION,
        recorded_at=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=job.fingerprint,
        case=script.case,
        repeat=job.repeat,
        controls=job.controlled_steps if script.case == job.case else [],
        agent=AgentInfo(
            name=job.agent_name,
            spec=job.agent_spec,
            continuous=agent.continuous,
            decision_interval_ms=agent.decision_interval_ms,
            note=agent.note,
            details=take.details,
        ),
        status=take.status,
        reason=take.reason,
        length=take.sound.length,
        clock=take.clock,
        detector=job.settings.detector,
        models=script.models | ({"silero": SILERO_SHA256} if job.settings.detector == "silero" else {}),
        user_audio=job.user_audio,
    )
    manifest, files = store.encode(manifest, take.log, take.sound.flac)
    files[waveform.FILE] = waveform.draw(manifest, take.sound.peaks).encode()
    if take.agent_input is not None:
        files[AGENT_INPUT] = encode_flac(take.agent_input)
    # Measuring here spreads it over the workers. On the wall clock it would make other conversations late.
    if take.agent_features and take.status == "ok":
        recording = Recording(Path(), manifest, take.log)
        found = measure.measure_features(
            recording, manifest.detector, take.agent_features, take.sound.blocks(USER)
        )
        files[measure.FILE] = found.model_dump_json().encode()
    return files
