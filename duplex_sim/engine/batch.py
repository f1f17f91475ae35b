"""Records a run. Each agent's batch of cases is spread over workers and servers, and saved as they end."""

import asyncio
import contextlib
import itertools
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from duplex_sim.agents.builtin.oracle import Oracle
from duplex_sim.agents.builtin.reference import SimulatedAgent
from duplex_sim.agents.interface import Agent
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.agents.sweeps import resolve_each_value
from duplex_sim.engine.case_runner import CaseRunner, Job, Outcome, Unavailable, record_job
from duplex_sim.engine.load import USUAL_CONCURRENCY, Concurrency, LoadMeter, concurrencies, processes_for
from duplex_sim.engine.order import Take, fresh_seed, shuffled
from duplex_sim.engine.script import script_of
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Scale, Worker, together, wait, worker_pool
from duplex_sim.errors import AgentError, InputError, RateLimited
from duplex_sim.figures.gates import check_case_limits, check_limits
from duplex_sim.progress import Progress, counter
from duplex_sim.recording import store
from duplex_sim.recording.format import Glitch
from duplex_sim.recording.recording import control_name
from duplex_sim.recording.run import Plan, Planned, Run, place_of
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.conditions import labelled
from duplex_sim.scenario.load import Scenario
from duplex_sim.scenario.schema import MAX_NAME, Limits
from duplex_sim.scenario.sweeps import Swept, only_one
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.words import Transcriber
from duplex_sim.spec import Spec, redact
from duplex_sim.storage import digest, move, remove_own
from duplex_sim.timebase import ClockMode


async def needs_retry(run: Run, place: str, settings: Settings) -> bool:
    """Whether a stall cost the recording a verdict, which makes it `invalid`, or a figure with a limit."""
    recording = store.load(run.folder / place)
    manifest = recording.manifest
    if manifest.status != "ok":
        return settings.any_stall_voids and manifest.status == "invalid"
    controls = (store.load_control(recording, index) for index in manifest.controls)
    if not any(each.entries(Glitch) for each in (recording, *controls)):
        return False
    result = await Scorer(settings.profile, None, Transcriber(settings.recogniser)).score(recording)
    if result.status == "invalid":
        manifest.fail("invalid", result.reason, "ours")
        store.write_manifest(run.folder / place, manifest)
        return True
    limits = [*check_limits(run.plan.limits, [result]), *check_case_limits([result])]
    return any(limit.stalled for limit in limits)


_RATE_RETRIES, _LONGEST_WAIT_S = 4, 60
_STALL_RETRIES = 2
_OVERLOADED_MS = 100  # of median tick lateness; the server then gets its audio in bursts, or too slowly
_TIMED_MOMENTS = ("max_slow_reply", "max_unanswered", "max_dead_air", "max_ignored_barge_in")
_BENCHMARKS = ("contrast", "dsb-ifeval")


def case_version(case: Case) -> str:
    return digest(case.model_dump(mode="json", exclude_none=True))


@dataclass
class Batch:
    scenario: Scenario
    agent: ResolvedAgent
    clock: ClockMode | None  # the user's choice; None takes the default
    settings: Settings
    limits: Limits = field(default_factory=Limits)
    concurrency: int | None = None  # as the user stated it, for all workers together
    cases: dict[str, tuple[Case, int]] = field(default_factory=dict)  # by place, each with its repeat

    def __post_init__(self) -> None:
        for case in self.scenario.cases:  # only the limits' names matter here
            if case.limits:
                self.limits = self.limits.model_copy(update=case.limits.model_dump(exclude_none=True))
        is_loaded = (self.concurrency or 1) > 1 or self._sweeps_load
        if is_loaded and self.clock == "lockstep":
            raise InputError("--concurrency needs the wall clock. In lock-step, use --workers to go faster.")
        self.mode = choose_mode(self.agent, "wall" if is_loaded else self.clock, self.limits)
        self.concurrency = self.concurrency if self.mode == "wall" else None
        self.processes = processes_for(self.agent, self.concurrency or 1)
        # A benchmark's score and a built-in model's must not depend on the hardware.
        is_users_own = self.agent.code is not None or Spec.parse(self.agent.spec).name == "pcm"
        is_by_default = (self.clock, self.mode) == (None, "lockstep")
        if is_users_own and is_by_default and self.scenario.name not in _BENCHMARKS:
            self.settings = replace(self.settings, counts_compute=True)

    @property
    def _sweeps_load(self) -> bool:
        return bool(self.agent.swept and self.agent.swept.kind == "load")

    def repeats(self, asked: int, cases: int) -> int:
        """In a sweep of the load every conversation is measured, so there must be enough to fill it."""
        return max(asked, math.ceil((self.concurrency or 1) / cases)) if self._sweeps_load else asked

    @property
    def agent_version(self) -> str:
        agent, settings = self.agent, self.settings
        sweep = agent.swept and agent.swept.series  # a recording made outside it is on no curve
        how: tuple[object, ...] = (settings.detector, settings.control, redact(settings.caller))
        how += ("counts compute",) * settings.counts_compute + (self.concurrency,) * bool(self.concurrency)
        return digest(agent.spec, agent.code, self.mode, sweep, *how)

    def plan(self, case: Case, user_audio: str, repeat: int = 1) -> dict[str, Planned]:
        """Adds a case, and returns its line of the run's plan. `user_audio` is its script's digest."""
        name = self.agent.name
        only_one([swept for swept in (case.swept, self.agent.swept) if swept])
        if case.swept:  # a folder's name loses its signs, and -5 would read as 5
            name = labelled(name, case.swept.label.replace("=-", "=minus"))
        self.cases[place := place_of(name, case.id, repeat)] = (case, repeat)
        planned = Planned(
            case=case.id,
            agent=self.agent.name,
            case_version=case_version(case),
            audio_version=user_audio,
            agent_version=self.agent_version,
        )
        return {place: planned}

    async def record(
        self, run: Run, places: Sequence[str], workers: Sequence[Worker], progress: Progress | None = None
    ) -> list[str]:
        """Returns notes on servers that were left out, on rate limits and on the load."""
        lanes, at_once = self._lanes(len(workers))
        notes: dict[str, str] = {}
        if self.mode == "lockstep" and _hides_compute(self.agent, self.limits):
            notes["clock"] = (
                f"With --clock lockstep, the limits on times leave out {self.agent.name}'s compute."
            )
        for retry in range(1 + _STALL_RETRIES):
            stage = f"Talking to {self.agent.name}"
            if retry:
                stage += f" again, since this machine fell behind (retry {retry} of {_STALL_RETRIES})"
            takes, on_saved = deque(self._takes(run, places)), counter(progress, stage, len(places))
            queue = _Queue(self, run, takes, Counter(lanes), at_once, on_saved, notes)
            if self.mode == "wall" and len(workers) > 1:
                await together(map(queue.warm_up, workers, lanes))
            await together(map(queue.serve, itertools.cycle(workers), lanes))
            if self.mode != "wall":
                break
            # Scoring waits until now, since it would stall the conversations that were still going on.
            self._store_load(run, places, queue.load, notes)
            if not (places := [place for place in places if await needs_retry(run, place, self.settings)]):
                break
            if not self.concurrency:  # Our own load may have caused the stalls.
                lanes = lanes[: max(len(lanes) // 2, len(self.agent.sources))]
        return list(notes.values())

    def _store_load(self, run: Run, places: Sequence[str], load: LoadMeter, notes: dict[str, str]) -> None:
        """A case that ran under less than the stated load is `invalid`, unless errors already tell why."""
        manifests = {place: store.read_manifest(run.folder / place) for place in places}
        shortfall = None
        if (peak := load.peak) < (self.concurrency or 0) > 1:
            shortfall = f"A concurrency of {self.concurrency} could not be held: at most {peak} ran at once."
            notes["load"] = f"{self.agent.name}: {shortfall}"
        has_errors = any(manifest.status == "error" for manifest in manifests.values())
        for place, manifest in manifests.items():
            manifest.clock.concurrency, manifest.clock.load = self.concurrency, load.mean_during(manifest)
            if shortfall and not has_errors:
                manifest.fail("invalid", f"{shortfall} {notes.get('padding', '')}".strip(), "ours")
            late_ms = manifest.clock.lateness_p50_ms or 0
            if (self.concurrency or 0) > 1 and late_ms > max(_OVERLOADED_MS, self.settings.max_lateness_ms):
                reason = f"This machine could not hold {self.concurrency} calls in real time"
                manifest.fail("invalid", f"{reason}: it ran {late_ms:.0f} ms late. Use more cores.", "ours")
            store.write_manifest(run.folder / place, manifest)

    def _takes(self, run: Run, places: Sequence[str]) -> list[Take]:
        """The conversations of those places. All are shuffled, so that a continued run keeps its order."""
        takes = []
        for place, (case, repeat) in self.cases.items():
            controls = case.controlled_steps if self.settings.control else []
            user_audio = run.plan.recordings[place].audio_version, repeat, case.swept
            takes += [Take(place, user_audio, control) for control in (None, *controls)]
        wanted = set(places)
        return [take for take in shuffled(takes, run.plan.seed or 0) if take.place in wanted]

    def _lanes(self, workers: int) -> tuple[list[str], int]:
        """A source for each conversation that may run at once, and how many one process may hold.

        A server's limit holds across all workers. An agent that lives in the worker is loaded once in each.
        In lock-step a worker takes one conversation for each server, so none is timed doing another's work.
        """
        agent, sources = self.agent, list(self.agent.sources)
        limit = agent.agent.max_conversations
        if wanted := self.concurrency:
            return (sources * wanted)[:wanted], wanted if agent.is_remote else limit or wanted
        if self.mode == "wall" and _hides_compute(agent, self.limits):
            return sources, 1  # Our other conversations could slow the agent, and fail its limit.
        at_once = min(limit or USUAL_CONCURRENCY, USUAL_CONCURRENCY) if self.mode == "wall" else 1
        each = min(limit, workers * at_once) if limit and agent.is_remote else workers * at_once
        return (sources * each)[: max(workers * USUAL_CONCURRENCY, len(sources))], at_once


def at_each_concurrency(
    agents: Callable[[], Sequence[ResolvedAgent]], concurrency: Concurrency
) -> Iterator[tuple[ResolvedAgent, int | None]]:
    """Each agent at each stated concurrency. `agents` builds them afresh, since a batch closes its agent."""
    values = concurrencies(concurrency)
    for value, agent in ((value, agent) for value in values for agent in agents()):
        if value and len(values) > 1:
            label, series = f"concurrency={value}", "concurrency=*"
            swept = Swept(
                kind="load", agent=agent.name, option="concurrency", value=value, label=label, series=series
            )
            only_one([each for each in (agent.swept, swept) if each])
            agent = replace(agent, name=labelled(agent.name, label), swept=swept)
        yield agent, value


def choose_mode(agent: ResolvedAgent, asked: ClockMode | None, limits: Limits | None = None) -> ClockMode:
    """Lock-step leaves compute out of every figure, so by default a limit on a time needs the wall clock."""
    if asked == "lockstep" and not agent.agent.supports_lockstep:
        if "lockstep" in agent.options:
            raise InputError(
                f"{agent.name}: if its server supports lock-step, add lockstep=true to the spec."
            )
        raise InputError(f"{agent.name} runs only in real time. Leave out --clock, or give --clock wall.")
    needs_real_time = not agent.agent.supports_lockstep or (limits and _hides_compute(agent, limits))
    return asked or ("wall" if needs_real_time else "lockstep")


def _hides_compute(agent: ResolvedAgent, limits: Limits) -> bool:
    """Whether lock-step could let this agent meet a limit that it would miss in real time."""
    names = limits.model_dump(exclude_none=True)
    is_timed = any(name.endswith("_ms") or name in _TIMED_MOMENTS for name in names)
    return is_timed and not isinstance(agent.agent, SimulatedAgent)


@dataclass
class _Queue:
    batch: Batch
    run: Run
    takes: deque[Take]
    open_lanes: Counter[str]  # by source
    at_once: int
    on_saved: Callable[[], None]
    notes: dict[str, str]  # by cause
    retries: Counter[str] = field(default_factory=Counter)  # by place
    load: LoadMeter = field(default_factory=LoadMeter)

    def __post_init__(self) -> None:
        self._unfinished = Counter(take.place for take in self.takes)
        self._cases = [take for take in self.takes if take.control is None]
        # The last cases of a stated load need company, so a last partial round is filled with extra calls.
        self._padding = -len(self.takes) % (self.batch.concurrency or 1)

    async def warm_up(self, worker: Worker, source: str) -> None:
        """Loads the agent in a worker, so that no process is still starting while another keeps time."""
        job = await asyncio.to_thread(self._job, self._cases[0], source, self._cases[0].place)
        with contextlib.suppress(AgentError):  # A worker that dies will be blamed by its first case.
            await worker.run(replace(job, is_warm_up=True))

    async def serve(self, worker: Worker, source: str) -> None:
        while self.takes:
            take = self.takes.popleft()
            outcome = await self._record(worker, take, source, _draft_name(take.place, take.control))
            if isinstance(outcome.failure, RateLimited) and self._may_retry():
                if outcome.began and take.control is None:
                    await asyncio.to_thread(self.run.add, take.place)  # kept as an attempt
                self.takes.appendleft(take)
                self.notes["rate"] = redact(
                    f"Fewer calls now run at once, because of a rate limit: {outcome.failure}"
                )
                if self.open_lanes.total() > 1:
                    break
                self.retries[take.place] += 1
                await asyncio.sleep(
                    min(outcome.failure.retry_after_s or 2 ** self.retries[take.place], _LONGEST_WAIT_S)
                )
                continue
            if outcome.failure and not outcome.began and any(other != source for other in +self.open_lanes):
                # A dead server fails fastest, so it would otherwise take every case from the working ones.
                self.takes.appendleft(take)
                self.notes[source] = redact(f"The other servers took over from {source}: {outcome.failure}")
                break
            self._unfinished[take.place] -= 1
            if not self._unfinished[take.place]:
                await asyncio.to_thread(self._save, take.place)  # a thread finishes even after Ctrl-C
                self.on_saved()
        self.open_lanes[source] -= 1
        if self._padding and not self.takes and self.open_lanes.total():
            await self._pad(worker, source)

    async def _pad(self, worker: Worker, source: str) -> None:
        """Holds one conversation that only adds to the load, and is not kept."""
        self._padding -= 1
        take = self._cases[self._padding % len(self._cases)]
        name = f"{take.place}.padding-{self._padding}"
        if failure := (await self._record(worker, take, source, name)).failure:
            self.notes["padding"] = redact(f"A call that was made only to hold the load failed: {failure}")
        await asyncio.to_thread(remove_own, self.run.draft(name))

    def _may_retry(self) -> bool:
        """Once one case has used up its retries alone, the quota is gone, and waiting would not help.

        Under a stated load we never back off, since a refusal is one of the things being measured.
        """
        return (self.batch.concurrency or 1) == 1 and max(self.retries.values(), default=0) < _RATE_RETRIES

    def _save(self, place: str) -> None:
        """A case's controls are stored inside it, and it shares their status."""
        draft = self.run.draft(place)
        manifest = store.read_manifest(draft)
        manifest.controlled = self.batch.settings.control and bool(manifest.case.controlled_steps)
        manifest.controls = manifest.case.controlled_steps if manifest.controlled else []
        # A `converse` step becomes several, so a step's number as performed may differ from the planned one.
        for planned, step in zip(
            self.batch.cases[place][0].controlled_steps, manifest.controls, strict=False
        ):
            move(self.run.draft(_draft_name(place, planned)), draft / control_name(step))
            control = store.read_manifest(draft / control_name(step))
            if manifest.status == "ok" and control.status != "ok":
                manifest.fail(control.status, f"In the control run: {control.reason}", control.fault)
        if manifest.controlled:
            store.write_manifest(draft, manifest)
        self.run.add(place)

    async def _record(self, worker: Worker, take: Take, source: str, draft: str) -> Outcome:
        job = await asyncio.to_thread(self._job, take, source, draft)
        try:
            outcome: Outcome = await worker.run(job)
        except AgentError as lost:
            self.run.new_draft(draft)
            outcome = await record_job(job, Unavailable(lost))
        if job.real_time:
            self.load.add(await asyncio.to_thread(store.read_manifest, job.folder))
        return outcome

    def _job(self, take: Take, source: str, draft: str) -> Job:
        batch, (case, repeat) = self.batch, self.batch.cases[take.place]
        script = script_of(batch.scenario, case)
        script.keep_noise(self.run.folder)
        if take.control is not None:
            script = script.control(take.control)
        name, spec, swept = batch.agent.name, batch.agent.spec, batch.agent.swept
        folder, home = self.run.new_draft(draft).absolute(), Path.cwd()
        return Job(
            script, repeat, name, spec, source, batch.mode, batch.settings, folder, self.at_once, home, swept
        )


def _draft_name(place: str, control: int | None) -> str:
    """A control may be played before its case, so it is recorded into a draft of its own."""
    return place if control is None else f"{place}.{control_name(control)}"


@contextlib.contextmanager
def recorded(
    folder: Path,
    plan: Plan,
    batches: Sequence[Batch],
    cases: Sequence[Case],
    repeat: int,
    scale: Scale,
    resume: Callable[[Planned], bool] | None,
    progress: Progress | None,
) -> Iterator[Run]:
    """Plans every case for every agent, and records those that the run lacks. The folder stays locked."""
    user_audio, user_s = _render_all(batches[0].scenario, cases, progress)
    for batch, case in itertools.product(batches, cases):
        for number in range(1, batch.repeats(repeat, len(cases)) + 1):
            plan.recordings |= batch.plan(case, user_audio[case.id], number)
    asked = set(plan.recordings)

    def may_continue(old: Plan) -> bool:
        """A server may have changed unseen, and its earlier recordings must not meet a limit for it."""
        limits = [plan.limits, old.limits, *(case.limits for case in cases if case.limits)]
        has_limit = any(each.model_dump(exclude_none=True) for each in limits)
        return not (has_limit and any(batch.agent.is_remote for batch in batches))

    with Run.begin(folder, plan, resume, may_continue) as run:
        if plan.seed is None:
            plan.seed = fresh_seed()
            run.save_plan()
        pending = run.pending(asked)
        if progress and plan.reused:
            progress(str(plan.reused), 0, 0)
        for batch in batches:
            if places := [place for place in batch.cases if place in pending]:
                if progress:
                    progress(_cost(batch, places, user_s), 0, 0)
                plan.notes = [*plan.notes, *wait(_record(run, batch, places, scale, progress))]
        yield run


def still_belongs(batches: Sequence[Batch], cases: Sequence[Case]) -> Callable[[Planned], bool]:
    """Whether an earlier recording is of a case as it is now, and of no other version of these agents."""
    versions, agents = set(map(case_version, cases)), {b.agent.name: b.agent_version for b in batches}
    return lambda old: (
        old.case_version in versions and agents.get(old.agent or "") in (None, old.agent_version)
    )


async def _record(
    run: Run, batch: Batch, places: list[str], scale: Scale, progress: Progress | None
) -> list[str]:
    local = CaseRunner()
    local.offer(batch.agent)
    if not scale.scheduler:
        scale = replace(scale, workers=max(scale.workers, batch.processes))
    async with worker_pool(local, scale) as workers:
        return await batch.record(run, places, workers, progress)


def resolve_all(
    agents: Sequence[str | Agent] | Mapping[str, str | Agent], scenario: Scenario, scale: Scale
) -> list[ResolvedAgent]:
    """A mapping's keys are the names that results show."""
    named = list(agents.items() if isinstance(agents, Mapping) else ((None, agent) for agent in agents))
    if not scale.in_process and any(isinstance(agent, Agent) for _, agent in named):
        raise InputError(
            "An agent object cannot be sent to other processes. Name its class instead, as in module:Class."
        )
    resolved = [
        _renamed(each, name) for name, agent in named for each in resolve_each_value(agent, scenario.agents)
    ]
    names = [each.name for each in resolved]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The agent {twice[0]} is given twice. To run it again, use --repeat.")
    if not resolved:
        raise InputError("Name at least one agent.")
    return resolved


def _renamed(agent: ResolvedAgent, name: str | None) -> ResolvedAgent:
    if name is None:
        return agent
    if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise InputError(f"An agent's name must be one line of 1 to {MAX_NAME} characters.")
    if isinstance(agent.agent, Oracle):  # its score must never pass for a model's
        name = f"{name} (oracle)"
    if swept := agent.swept:
        return replace(
            agent, name=labelled(name, swept.label), swept=swept.model_copy(update={"agent": name})
        )
    return replace(agent, name=name)


def _render_all(
    scenario: Scenario, cases: Sequence[Case], progress: Progress | None
) -> tuple[dict[str, str], dict[str, float]]:
    """Fills the cache before any clock starts. Returns each case's audio digest, and its seconds."""
    rendered = counter(progress, "Rendering the caller's speech", len(cases))
    digests, seconds = {}, {}
    for case in cases:
        script = script_of(scenario, case)
        digests[case.id], seconds[case.id] = script.digest, script.seconds
        rendered()
    return digests, seconds


def _cost(batch: Batch, places: Sequence[str], user_s: Mapping[str, float]) -> str:
    """What a run will cost, said before it does."""
    cases = [batch.cases[place][0] for place in places]
    controls = sum(len(case.controlled_steps) for case in cases) * batch.settings.control
    seconds = sum(user_s[case.id] for case in cases)
    counted = f"{len(cases):,} case{'s' * (len(cases) != 1)}"
    if controls:
        counted += f" and {controls} control{'s' * (controls != 1)}"
    if (batch.concurrency or 1) > 1:
        counted += f", {batch.concurrency} at once"
        if extra := -(len(cases) + controls) % (batch.concurrency or 1):
            counted += f" with up to {extra} more calls to hold that load"
    length = f"{seconds:.0f} seconds" if seconds < 60 else f"{seconds / 60:,.1f} minutes"
    return f"{batch.agent.name}: {counted}, {length} of caller audio, plus its replies."
