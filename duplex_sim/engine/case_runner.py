"""The worker that makes recordings. It keeps its agents loaded from one case to the next."""

import asyncio
import contextlib
import ctypes
import gc
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from threadpoolctl import ThreadpoolController

from duplex_sim.agents.builtin.oracle import BriefedOracle, Briefing, Oracle
from duplex_sim.agents.interface import Agent, Conversation, Line
from duplex_sim.agents.registry import ResolvedAgent, resolve
from duplex_sim.clock.drivers import Clock, LockstepClock, WallClock
from duplex_sim.engine import agent_driver
from duplex_sim.engine.callers.scripted import BATCH, ScriptedCaller
from duplex_sim.engine.callers.waiting import CallerModels, Recognise, Think
from duplex_sim.engine.conversation import Recorder, converse
from duplex_sim.engine.script import Script
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Worker, WorkerProcess
from duplex_sim.errors import AgentError, InputError
from duplex_sim.floor.spans import Span
from duplex_sim.models.chat import language_model
from duplex_sim.recording import store
from duplex_sim.recording.format import AudioArrived, Cleared, Glitch, UtteranceEnded
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import cue
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.scoring.measure import keep_measurements
from duplex_sim.scoring.stalls import Stalled
from duplex_sim.speech import load_models
from duplex_sim.timebase import RATE, ClockMode, from_s, to_s

_CYCLE_S = BATCH["wall"] / RATE
_GOLDEN = 0.618034  # the golden ratio: its multiples spread any number of start times evenly over a tick
_SWITCH_S = 0.0003  # how long a thread that saves a recording may keep a tick waiting; Python's own is 5 ms


class RealTimeTuning:
    """Keeps the interpreter, and the other conversations in this process, from making ticks late."""

    def __init__(self) -> None:
        self._starts = itertools.count()
        self._usual_switch_s = sys.getswitchinterval()
        self._limits = contextlib.ExitStack()

    def begin(self) -> None:
        """Call this after an agent has loaded, and before its first conversation."""
        load_models()
        gc.freeze()  # A full collection would otherwise walk every loaded object, which takes 100 ms.
        sys.setswitchinterval(_SWITCH_S)
        if sys.platform == "win32":  # Its timers fire only every 15.6 ms unless a program asks for better.
            ctypes.windll.winmm.timeBeginPeriod(1)
            self._limits.callback(ctypes.windll.winmm.timeEndPeriod, 1)
        # On a busy machine, a matrix product waits up to 50 ms for OpenBLAS's other threads to get a core.
        if "OPENBLAS_NUM_THREADS" not in os.environ:
            self._limits.enter_context(ThreadpoolController().select(internal_api="openblas").limit(limits=1))

    def end(self) -> None:
        self._limits.close()
        gc.unfreeze()
        sys.setswitchinterval(self._usual_switch_s)

    async def wait_for_a_gap(self) -> None:
        """Spreads start times, so that conversations do not all tick and run the VAD at the same moment."""
        moment = next(self._starts) * _GOLDEN * _CYCLE_S
        await asyncio.sleep((moment - asyncio.get_running_loop().time()) % _CYCLE_S)


_REACTION = from_s(1)  # a stop this soon after a short remark would count as a yield to it
_SILENT_FOR = from_s(3)


def stream_failure(recording: Recording) -> str | None:
    """Tells a dead stream from a yield: an agent that yields clears, streams silence or speaks again."""
    chunks = recording.entries(AudioArrived)
    if recording.hang_up or not chunks or (last := chunks[-1]).heard < last.length:
        return None
    ended = any(entry.utterance == last.utterance for entry in recording.entries(UtteranceEnded))
    cleared = any(entry.at >= last.at for entry in recording.entries(Cleared))
    stopped = last.span.end
    if ended or cleared or recording.manifest.length - stopped < _SILENT_FOR:
        return None
    began = next(chunk.start for chunk in chunks if chunk.utterance == last.utterance)
    for start, end in (cue(step) for step in recording.steps if step.speech):
        if began < start and Span(start, max(end, start + _REACTION)).holds(stopped):
            return (
                f"The agent's audio stopped at {to_s(stopped):.2f} s, in mid-utterance while the caller "
                "spoke, and never came back. An agent that stops on purpose must end or clear it."
            )
    return None


def refuse_unobservable(cases: Sequence[Case], agent: Agent, name: str) -> None:
    lacks = {case.id: next(_lacks(case, agent), None) for case in cases}
    if refused := next((case_id for case_id, lack in lacks.items() if lack), None):
        possible = next((case_id for case_id, lack in lacks.items() if not lack), None)
        cure = (
            f"Use --only for the cases that it can run, such as {possible}." if possible else "Take that out."
        )
        raise InputError(f"{name} {lacks[refused]}, which the case {refused} needs. {cure}")


def refuse_without_models(cases: Sequence[Case], caller: str | None, has_judge: bool) -> None:
    if caller:
        language_model(caller)  # checks its options and key
    for case in cases:
        if case.needs_caller_model and not caller:
            raise InputError(
                f"In the case {case.id} a model plays the caller. Name one, as in --caller openai."
            )
        if not has_judge and any(check.action == "criterion" for check in case.outcome_checks):
            raise InputError(
                f"The case {case.id} has a criterion, which needs a judge. Name one with --judge."
            )


def _lacks(case: Case, agent: Agent) -> Iterator[str]:
    presses = any(step.press for step in case.steps)
    if not agent.reports_tools and any(check.tool for check in case.outcome_checks):
        yield "does not show its tool calls"
    if not agent.reports_hang_up and any(check.action == "hangs_up" for check in case.outcome_checks):
        yield "cannot hang up"
    if not agent.reports_transfer and any(check.action == "transfers" for check in case.outcome_checks):
        yield "does not show its transfers"
    if presses and not agent.takes_keys:
        yield "cannot receive key presses"
    if isinstance(agent, Oracle) and (
        presses or case.outcome_checks or any(step.converse for step in case.steps)
    ):
        yield "handles only turn-taking, and not outcome checks, key presses or converse steps"


@dataclass(frozen=True)
class Job:
    """One recording to make, with all that a worker on another machine needs."""

    script: Script
    repeat: int
    name: str  # the agent's, in this run
    spec: str  # without secrets
    source: str  # the spec to build the agent from, with one server's address
    mode: ClockMode
    settings: Settings
    folder: Path  # to record into
    at_once: int = 1  # how many conversations that agent may hold in one process
    home: Path | None = None  # where the spec's relative paths begin
    swept: Swept | None = None  # the agent's
    is_warm_up: bool = False  # only load the agent and the caller's models

    @property
    def real_time(self) -> bool:
        return self.mode == "wall"


@dataclass(frozen=True)
class Outcome:
    failure: AgentError | None
    began: bool  # the clock ticked at least once


class Unavailable(Agent):
    """Stands in for an agent that cannot be had, so that each of its cases is counted as an error."""

    def __init__(self, error: AgentError) -> None:
        self._error = error

    def open(self, line: Line) -> Conversation:
        raise self._error.with_traceback(None)


class CaseRunner:
    def __init__(self) -> None:
        self._built: dict[str, Agent] = {}  # by source
        self._loaded: dict[str, tuple[Agent, asyncio.Semaphore]] = {}  # by source
        self._loading, self._in_progress = asyncio.Lock(), 0
        self._tuning = RealTimeTuning()
        self._caller_models: dict[ClockMode, Worker] = {
            "lockstep": CallerModels(),
            "wall": WorkerProcess(CallerModels),
        }

    def offer(self, agent: ResolvedAgent) -> None:
        """Reuses an agent that this process has already built."""
        self._built[agent.sources[0]] = agent.agent

    async def run(self, job: Job) -> Outcome:
        agent, room = await self._agent(job)
        refuse_unobservable([job.script.case], agent, job.name)  # a server tells what it can do only now
        models = self._caller_models[job.mode]
        if job.script.case.needs_caller_model:  # loaded before any clock starts
            await models.run(Think(job.settings.caller, []))
        if job.real_time and job.script.case.waits_for_words:
            with contextlib.suppress(InputError):  # an agent that gives its text can do without it
                await models.run(Recognise(job.settings.recogniser, None))
        if job.is_warm_up:
            return Outcome(None, began=False)
        async with room:
            self._in_progress += 1
            try:
                if job.real_time and self._in_progress > 1:
                    await self._tuning.wait_for_a_gap()
                return await record_job(job, agent, models)
            finally:
                self._in_progress -= 1

    async def close(self) -> None:
        self._tuning.end()
        for models in self._caller_models.values():
            await models.close()
        while self._loaded:
            await agent_driver.unload(self._loaded.popitem()[1][0])

    async def _agent(self, job: Job) -> tuple[Agent, asyncio.Semaphore]:
        async with self._loading:
            if job.source not in self._loaded:
                agent = self._built.get(job.source) or resolve(job.source, {}, job.home).agent
                try:
                    await agent_driver.load(agent)
                except AgentError as error:
                    agent = Unavailable(error)
                if job.real_time:
                    self._tuning.begin()
                self._loaded[job.source] = (agent, asyncio.Semaphore(job.at_once))
            return self._loaded[job.source]


async def record_job(job: Job, agent: Agent, models: Worker | None = None) -> Outcome:
    resolved = ResolvedAgent(job.name, job.spec, agent, swept=job.swept)
    _, outcome = await record_script(
        job.script, resolved, job.mode, job.folder, job.settings, job.repeat, models
    )
    return outcome


async def record_script(
    script: Script,
    agent: ResolvedAgent,
    mode: ClockMode,
    folder: Path,
    settings: Settings,
    repeat: int = 1,
    models: Worker | None = None,
) -> tuple[Recording, Outcome]:
    """One conversation with an agent that is loaded."""
    clock: Clock = WallClock() if mode == "wall" else LockstepClock()
    # Designing a line's filters on the loop would make other conversations' ticks late.
    caller, agent = await asyncio.to_thread(scripted_call, script, agent, mode, settings, repeat, models)
    recorder, failure = await converse(caller, agent, clock, folder, settings)
    recording = await asyncio.to_thread(finish_recording, recorder, caller)
    if settings.any_stall_voids and (stalls := recording.entries(Glitch)):
        recording.manifest.fail("invalid", str(Stalled(Span(stalls[0].at, stalls[0].end))), "ours")
        store.write_manifest(folder, recording.manifest)
    return recording, Outcome(failure, began=recorder.length > 0)


def scripted_call(
    script: Script,
    agent: ResolvedAgent,
    mode: ClockMode,
    settings: Settings,
    repeat: int = 1,
    models: Worker | None = None,
) -> tuple[ScriptedCaller, ResolvedAgent]:
    """Both ends of the call. The oracle is the only agent that is told more than the prompt and the audio."""
    caller = ScriptedCaller(script, settings, mode, models or CallerModels(), repeat)
    if isinstance(agent.agent, Oracle):
        clips = {index: (len(clip.samples), clip.speech) for index, clip in script.clips.items()}
        briefed = BriefedOracle(agent.agent, Briefing(script.case.steps, clips))
        caller.performed.on_step, briefed.note = briefed.step_begins, agent.agent.note
        agent = replace(agent, agent=briefed)
    return caller, agent


def finish_recording(recorder: Recorder, caller: ScriptedCaller) -> Recording:
    recording = recorder.finish()
    manifest = recording.manifest
    if manifest.status == "ok" and (reason := stream_failure(recording)):
        manifest.fail("error", reason, "agent")
        store.write_manifest(recording.path, manifest)
    # Measuring here spreads the work over the workers. On the wall clock it would make other calls late.
    if manifest.status == "ok" and manifest.clock.mode == "lockstep":
        keep_measurements(recording, manifest.detector, {"agent": caller.agent_speech.result()})
    return recording
