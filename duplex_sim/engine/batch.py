"""Many conversations: each is recorded once and saved as it ends, so that a run can resume."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from duplex_sim.agents.interface import Agent, Conversation, Line
from duplex_sim.agents.registry import Entrant
from duplex_sim.clock.drivers import Clock, LockstepClock, WallClock
from duplex_sim.engine.conversation import Settings, Take, converse
from duplex_sim.engine.feeder import explain
from duplex_sim.engine.script import Script, render
from duplex_sim.errors import AgentError, InputError
from duplex_sim.floor.vad import SILERO_SHA256
from duplex_sim.recording import store
from duplex_sim.recording.format import FORMAT, AgentInfo, Manifest
from duplex_sim.recording.run_folder import place_of
from duplex_sim.scenario.cases import Case
from duplex_sim.storage import digest
from duplex_sim.timebase import ClockMode


@dataclass(frozen=True)
class Job:
    """One recording to make."""

    case: Case
    folder: Path  # where the case's relative paths begin
    user_audio: str  # the digest of its rendered script
    repeat: int
    entrant: Entrant
    mode: ClockMode
    settings: Settings

    @property
    def place(self) -> str:
        return place_of(self.entrant.name, self.case.id, self.repeat)

    @property
    def fingerprint(self) -> str:
        case = self.case.model_dump(mode="json", exclude_none=True)
        agent = (self.entrant.spec, self.entrant.code)
        return digest(FORMAT, case, self.user_audio, agent, self.mode, self.settings.detector)

    def is_done(self, run: Path) -> bool:
        try:
            manifest = store.load(run / self.place).manifest
        except InputError:
            return False
        return manifest.status == "ok" and manifest.fingerprint == self.fingerprint


def choose_mode(entrant: Entrant, asked: ClockMode | None) -> ClockMode:
    if asked == "lockstep" and not entrant.agent.supports_lockstep:
        raise InputError(f"{entrant.name} runs only in real time. Leave out --clock, or give --clock wall.")
    return asked or ("lockstep" if entrant.agent.supports_lockstep else "wall")


async def record(jobs: Sequence[Job], run: Path, on_saved: Callable[[], None]) -> None:
    """Records one agent's jobs, one at a time."""
    agent = await _loaded(jobs[0].entrant.agent)
    try:
        for job in jobs:
            clock = WallClock() if job.mode == "wall" else LockstepClock()
            recorded = await record_one(job, render(job.case, job.folder), agent, clock)
            # A thread finishes its write even when Ctrl-C cancels this task.
            await asyncio.to_thread(recorded.save, run / job.place)
            on_saved()
    finally:
        with contextlib.suppress(Exception):  # every recording is already saved
            await asyncio.wait_for(agent.close(), agent.timeout_s)


class _Unloadable(Agent):
    """Stands in for an agent that failed to load, so that each of its cases is counted as an error."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def open(self, line: Line) -> Conversation:
        raise AgentError(self._reason)


async def _loaded(agent: Agent) -> Agent:
    try:
        await agent.load()
    except InputError:
        raise
    except Exception as error:
        return _Unloadable(explain(error))
    return agent


@dataclass(frozen=True)
class Unsaved:
    manifest: Manifest
    take: Take

    def save(self, folder: Path) -> None:
        store.save(folder, self.manifest, self.take.log, self.take.audio)


async def record_one(job: Job, script: Script, agent: Agent, clock: Clock) -> Unsaved:
    take = await converse(script, agent, clock, job.settings)
    entrant = job.entrant
    manifest = Manifest(
        version=version("duplex-sim"),
        recorded_at=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=job.fingerprint,
        case=job.case,
        repeat=job.repeat,
        agent=AgentInfo(
            name=entrant.name,
            spec=entrant.spec,
            continuous=agent.continuous,
            decision_interval_ms=agent.decision_interval_ms,
            note=agent.note,
            details=take.details,
        ),
        status=take.status,
        reason=take.reason,
        length=len(take.audio),
        clock=take.clock,
        detector=job.settings.detector,
        models=script.models | ({"silero": SILERO_SHA256} if job.settings.detector == "silero" else {}),
        user_audio=job.user_audio,
    )
    return Unsaved(manifest, take)
