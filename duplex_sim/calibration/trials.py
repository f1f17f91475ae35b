"""Records and scores the planned conversations over each transport, with the code that `run` uses."""

import asyncio
import contextlib
import itertools
import json
import multiprocessing
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import numpy as np
from pydantic import BaseModel

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.registry import ResolvedAgent, resolve
from duplex_sim.api import make_scorer
from duplex_sim.calibration.metronome import (
    DELAYS,
    QUESTION,
    FirstChunk,
    Measure,
    Metronome,
    Sounds,
    TrialPlan,
)
from duplex_sim.calibration.servers import running
from duplex_sim.engine.case_runner import RealTimeTuning, record_script
from duplex_sim.engine.script import Clip, Script
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import AgentError, InputError, require
from duplex_sim.progress import Progress
from duplex_sim.recording.format import Status
from duplex_sim.recording.recording import Recording
from duplex_sim.scenario.load import load_scenario
from duplex_sim.scoring.results import CaseResult
from duplex_sim.speech import loud_part
from duplex_sim.storage import scratch_folder, write_new
from duplex_sim.timebase import RATE, ClockMode


class Accuracy(BaseModel):
    planned: int
    count: int  # of the planned trials, those that were measured
    bias_ms: float | None = None  # the mean error
    constant_ms: float | None = None  # the median error
    p95_ms: float | None = None  # of the error's size, with nothing taken out
    max_ms: float | None = None
    meets_target: bool | None = None  # None too when a figure within target rests on only some trials
    errors_ms: list[float]

    @classmethod
    def of(cls, errors_ms: Sequence[float], planned: int, target_ms: int) -> "Accuracy":
        accuracy = cls(planned=planned, count=len(errors_ms), errors_ms=[round(e, 2) for e in errors_ms])
        if errors_ms:
            sizes = np.abs(errors_ms)
            p95 = float(np.percentile(sizes, 95))
            accuracy.bias_ms = round(float(np.mean(errors_ms)), 1)
            accuracy.constant_ms = round(float(np.median(errors_ms)), 1)
            accuracy.p95_ms, accuracy.max_ms = round(p95, 1), round(float(sizes.max()), 1)
            accuracy.meets_target = p95 <= target_ms and (len(errors_ms) == planned or None)
        return accuracy


class TransportResult(BaseModel):
    transport: str
    clock: ClockMode
    target_ms: int
    at_once: int  # conversations
    skipped: str | None = None  # why
    conversations: dict[Status, int] = {}
    measures: dict[Measure, Accuracy] = {}
    problems: list[str] = []  # why trials were not measured


class Calibration(BaseModel):
    format: int = 1
    version: str
    machine: str
    transports: list[TransportResult]


@dataclass(frozen=True)
class Transport:
    name: str
    server: str | None  # None is in-process
    spec: str = ""  # with {} for the server's address
    clock: ClockMode = "wall"
    target_ms: int = 20
    first_chunk: FirstChunk = "sent"
    at_once: int = 4  # conversations; with Opus, more than two make each other late


_PHONE = ":url=ws://{},prompt_parameter=prompt"
TRANSPORTS = (
    Transport("in-process", None, "", "lockstep", 5, at_once=1),
    Transport("pcm", "pcm", "pcm:url=ws://{},lockstep=true", "lockstep", 5, at_once=1),
    Transport("pcm", "pcm", "pcm:url=ws://{}", target_ms=10),
    Transport("openai-realtime", "realtime", "openai-realtime:url=ws://{}", target_ms=10),
    Transport("ogg-opus", "personaplex", "personaplex:url=ws://{}", "lockstep", 20, "step", 1),
    Transport("ogg-opus", "personaplex", "personaplex:url=ws://{}", "wall", 20, "step", 2),
    Transport("webrtc", "webrtc", "openai-realtime:transport=webrtc,url=http://{}", "wall", 20, "onset", 2),
    *(Transport(name, "carrier", name + _PHONE) for name in ("twilio", "telnyx", "plivo", "exotel")),
    Transport("vonage", "vonage", "vonage" + _PHONE),
    Transport("elevenlabs", "elevenlabs", "elevenlabs:url=ws://{},agent_id=a,send_prompt=true"),
    Transport("deepgram", "deepgram", "deepgram:url=ws://{}"),
    Transport("sip", "sip", "sip:uri=sip:bot@{},prompt_header=X-Prompt", first_chunk="onset"),
    Transport("pipecat", "pipecat", "pipecat:url=ws://{}"),
    Transport("pipecat-webrtc", "webrtc", "pipecat:transport=webrtc,url=http://{}", "wall", 20, "onset", 2),
    Transport("livekit", "pcm", at_once=1),  # its spec is made for the Python that has LiveKit
)

_LIVEKIT_PYTHON = "DUPLEX_SIM_LIVEKIT_PYTHON"
_CONVERSATIONS, _TRIALS = 4, 6  # each conversation lasts about 20 s


def calibrate(
    progress: Progress,
    transports: Sequence[Transport] = TRANSPORTS,
    conversations: int = _CONVERSATIONS,
    trials: int = _TRIALS,
) -> Calibration:
    """Measures two transports side by side, since most of the time goes on waiting for the wall clock."""
    sounds, results = Sounds.make(), dict[Transport, TransportResult]()
    plans = [TrialPlan.draw(seed, trials, len(sounds.question)) for seed in range(conversations)]
    # Lock-step keeps a core busy, so it goes first. Then come the transports that take longest.
    in_order = sorted(transports, key=lambda each: (each.clock == "wall", each.at_once))
    with scratch_folder() as folder, contextlib.ExitStack() as stack:
        measure = _Calibrator(sounds, plans, folder).measure
        measured: Iterator[TransportResult] = map(measure, in_order)
        # Each process needs a core, or starting a server in one would make the other's ticks late.
        if sum(each.clock == "wall" for each in transports) > 1 and (os.cpu_count() or 1) > 1:
            pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            measured = pool.map(measure, in_order)
        progress("Calibrating", 0, len(transports))
        for transport, result in zip(in_order, measured, strict=True):
            results[transport] = result
            progress("Calibrating", len(results), len(transports))
    system = f"{platform.system()} {platform.machine()}"
    machine = f"{system}, {os.cpu_count()} CPUs, Python {platform.python_version()}"
    as_given = [results[transport] for transport in transports]
    return Calibration(version=version("duplex-sim"), machine=machine, transports=as_given)


class _Calibrator:
    def __init__(self, sounds: Sounds, plans: Sequence[TrialPlan], folder: Path) -> None:
        self._sounds, self._plans, self._folder = sounds, plans, folder
        # Equal lengths, so that saving one conversation cannot delay another's ticks.
        length = max(plan.length for plan in plans)
        cases = [_case(number, plan, length) for number, plan in enumerate(plans)]
        write_new(file := folder / "calibration.yaml", json.dumps({"cases": cases}))
        clip = Clip(sounds.question, [loud_part(sounds.question)])  # as rendering gives for a `say` step
        self._scripts = [
            Script(case, {index: clip for index, step in enumerate(case.steps) if step.say})
            for case in load_scenario(file).cases
        ]

    def measure(self, transport: Transport) -> TransportResult:
        result = TransportResult(
            transport=transport.name,
            clock=transport.clock,
            target_ms=transport.target_ms,
            at_once=transport.at_once,
        )
        try:
            with self._agents(transport) as agents:
                cases = asyncio.run(self._record(agents, transport))
        except InputError as missing:
            return result.model_copy(update={"skipped": str(missing)})
        except AgentError as error:
            return result.model_copy(update={"problems": [str(error)]})
        statuses: tuple[Status, ...] = get_args(Status)
        result.conversations = {status: sum(case.status == status for case in cases) for status in statuses}
        errors: dict[Measure, list[float]] = {measure: [] for measure in get_args(Measure)}
        for plan, case in zip(self._plans, cases, strict=True):
            result.problems += compare(case, plan.truth_ms(transport.first_chunk), errors)
        planned = sum(len(plan.delays) for plan in self._plans)
        for measure, values in errors.items():
            result.measures[measure] = Accuracy.of(values, planned, transport.target_ms)
        return result

    @contextlib.contextmanager
    def _agents(self, transport: Transport) -> Iterator[list[Agent]]:
        """One for each conversation."""
        if transport.server is None:
            yield [Metronome(self._sounds.reply) for _ in self._plans]
            return
        with contextlib.ExitStack() as stack:
            if transport.server == "sip":
                require("aiosipua", "sip", "SIP")
            elif transport.server == "webrtc":
                require("aiortc", "webrtc", "WebRTC")
                from duplex_sim.calibration.webrtc import loopback_only

                stack.enter_context(loopback_only())
            spec = _livekit_spec() if transport.name == "livekit" else transport.spec
            address = stack.enter_context(running(transport.server, self._sounds.reply))
            # livekit_agent.py finds the metronome through this variable.
            stack.enter_context(patch.dict(os.environ, METRONOME_URL=f"ws://{address}"))
            os.environ.pop("ELEVENLABS_API_KEY", None)  # or that adapter would ask for a signed address
            yield [resolve(spec.replace("{}", address), {}).agent for _ in self._plans]

    async def _record(self, agents: Sequence[Agent], transport: Transport) -> list[CaseResult]:
        for agent in agents:
            await agent.load()
        tuning, recordings = RealTimeTuning(), list[Recording]()
        # Short stalls stay in the errors, since they are part of what is being measured.
        settings = Settings(max_lateness_ms=50, any_stall_voids=True)
        pairs = list(zip(self._scripts, agents, strict=True))

        async def talk(script: Script, agent: Agent) -> Recording:
            await tuning.wait_for_a_gap()
            resolved = ResolvedAgent("metronome", "metronome", agent)
            folder = self._folder / f"{transport.name}-{transport.clock}-{script.case.id}"
            return (await record_script(script, resolved, transport.clock, folder, settings))[0]

        tuning.begin()
        for first in range(0, len(pairs), transport.at_once):
            together = pairs[first : first + transport.at_once]
            recordings += await asyncio.gather(*itertools.starmap(talk, together))
        tuning.end()
        return [await make_scorer().score(recording) for recording in recordings]


def _livekit_spec() -> str:
    if not (python := os.environ.get(_LIVEKIT_PYTHON) or (find_spec("livekit") and sys.executable)):
        raise InputError(f"It needs livekit-agents, here or under the Python that {_LIVEKIT_PYTHON} names.")
    return f"livekit:python={python},file={Path(__file__).with_name('livekit_agent.py')}"


def _case(number: int, plan: TrialPlan, length: int) -> dict[str, object]:
    steps: list[dict[str, object]] = []
    at = 0
    for start in plan.question_starts:
        steps += [{"pause": (start - at) / RATE}, {"say": QUESTION}]
        at = start + plan.question_length
    steps.append({"pause": (length - at) / RATE})
    prompt = DELAYS.dump_json(plan.delays).decode()
    return {"id": f"conversation_{number + 1}", "prompt": prompt, "user": steps}


def compare(
    case: CaseResult, truth: dict[Measure, list[float]], errors: dict[Measure, list[float]]
) -> list[str]:
    """Adds measured minus true to `errors`, and returns why trials were left out.

    A large error is never a reason.
    """
    if case.status != "ok":
        return [f"{case.id} was {case.status}: {case.reason}"]
    measured: dict[Measure, Sequence[int | None]] = {
        "response_latency": case.timing.response_latency_ms,
        "fcl": case.timing.fcl_ms,
        "time_to_yield": [e.latency_ms for e in case.events if (e.kind, e.speaker) == ("yield", "agent")],
    }
    problems = []
    for measure, true_values in truth.items():
        values = [value for value in measured[measure] if value is not None]
        if len(values) == len(true_values):
            errors[measure] += [value - true for value, true in zip(values, true_values, strict=True)]
        else:
            problems.append(
                f"{case.id} gave {len(values)} values of {measure} for {len(true_values)} trials."
            )
    return problems
