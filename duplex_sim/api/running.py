"""`run`: from a scenario to recordings, results and a report."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.agents.sweeps import resolve_each_value
from duplex_sim.api.calls import check_choice, wait
from duplex_sim.api.finishing import finish
from duplex_sim.api.scoring import make_scorer
from duplex_sim.checks.evidence import Profile
from duplex_sim.engine.batch import Batch, case_version, choose_mode
from duplex_sim.engine.case_runner import CaseRunner, refuse_unobservable, refuse_without_models
from duplex_sim.engine.script import script_of
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Scale, worker_pool
from duplex_sim.errors import InputError
from duplex_sim.figures.gates import gates_of
from duplex_sim.figures.results import Results
from duplex_sim.models.recognition import DEFAULT_RECOGNISER
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import Plan, Planned, Run, new_folder
from duplex_sim.scenario.cases import MAX_CASES, Case, under_conditions
from duplex_sim.scenario.load import Scenario, load_scenario
from duplex_sim.speech import DetectorName
from duplex_sim.timebase import ClockMode


def run(
    scenario: str | Path,
    agent: str | Agent | Sequence[str | Agent] = "reference",
    *,
    judge: str | None = None,
    caller: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    only: str | Sequence[str] = (),
    repeat: int = 1,
    control: bool = True,
    condition: str | Sequence[str] = (),
    workers: int = 1,
    concurrency: int = 8,
    scheduler: str | None = None,
    clock: ClockMode | None = None,
    profile: Profile = "strict",
    detector: DetectorName = "silero",
    recogniser: str = DEFAULT_RECOGNISER,
    max_lateness_ms: float = 10,
    agent_timeout_s: float | None = None,
    fail_under: float | None = None,
    limit: str | Sequence[str] | Mapping[str, float] = (),
    progress: Progress | None = None,
) -> Results:
    """Plays a scenario to each agent, records into `out` and scores.

    An interrupted run in `out` is continued, and a finished one set aside, unless `resume` asks for reuse.
    Raises InputError for bad input. An agent's failure raises nothing: it makes that case an `error`.
    """
    loaded = load_scenario(scenario)
    conditions = [condition] if isinstance(condition, str) else condition
    cases = under_conditions(loaded.select([only] if isinstance(only, str) else only), conditions)
    if not 1 <= repeat <= MAX_CASES // len(cases):
        raise InputError(
            f"repeat must be from 1 to {MAX_CASES // len(cases)}, for at most {MAX_CASES:,} cases."
        )
    check_choice("clock", clock, ClockMode)
    gates = gates_of(limit, fail_under, loaded.limits)
    scale, settings = (
        Scale(workers, concurrency, scheduler),
        Settings(detector, max_lateness_ms, agent_timeout_s, control, recogniser, caller or "", profile),
    )
    agents = resolve_all([agent] if isinstance(agent, str | Agent) else agent, loaded, scale)
    batches = [Batch(loaded, each, choose_mode(each, clock), settings) for each in agents]
    refuse_without_models(cases, caller, has_judge=bool(judge))
    for each in agents:
        refuse_unobservable(cases, each.agent, each.name)
    scorer = make_scorer(profile, detector, recogniser, judge)

    folder = Path(out) if out else new_folder(loaded.name)
    plan = Plan(scenario=loaded.name, notes=loaded.notes, limits=gates)
    belongs = still_belongs(batches, under_conditions(loaded.cases, conditions)) if resume else None
    with recorded(folder, plan, batches, cases, repeat, scale, belongs, progress) as done:
        return finish(done, scorer, progress)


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
    for batch, case, number in itertools.product(batches, cases, range(1, repeat + 1)):
        plan.recordings |= batch.plan(case, user_audio[case.id], number)
    asked = set(plan.recordings)
    with Run.begin(folder, plan, resume) as run:
        pending = run.pending(asked)
        if progress and plan.reused:
            progress(str(plan.reused), 0, 0)
        for batch in batches:
            if places := [place for place in batch.cases if place in pending]:
                if progress:
                    progress(_cost(batch, places, user_s), 0, 0)
                saved = counter(progress, f"Talking to {batch.agent.name}", len(places))
                plan.notes = [*plan.notes, *wait(_record(run, batch, places, scale, saved))]
        yield run


def still_belongs(batches: Sequence[Batch], cases: Sequence[Case]) -> Callable[[Planned], bool]:
    """Whether an earlier recording is of a case as it is now, and of no other version of these agents."""
    versions, agents = set(map(case_version, cases)), {b.agent.name: b.agent_version for b in batches}
    return lambda old: (
        old.case_version in versions and agents.get(old.agent or "") in (None, old.agent_version)
    )


async def _record(
    run: Run, batch: Batch, places: list[str], scale: Scale, saved: Callable[[], None]
) -> list[str]:
    local = CaseRunner()
    local.offer(batch.agent)
    async with worker_pool(local, scale) as workers:
        return await batch.record(run, places, workers, scale.concurrency, saved)


def resolve_all(agents: Sequence[str | Agent], scenario: Scenario, scale: Scale) -> list[ResolvedAgent]:
    if not scale.in_process and any(isinstance(agent, Agent) for agent in agents):
        raise InputError("Workers build their own agents, so name the class, as in module:Class.")
    resolved = [each for agent in agents for each in resolve_each_value(agent, scenario.agents)]
    names = [each.name for each in resolved]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The agent {twice[0]} is given twice. To run it again, use --repeat.")
    if not resolved:
        raise InputError("Name at least one agent.")
    return resolved


def _render_all(
    scenario: Scenario, cases: Sequence[Case], progress: Progress | None
) -> tuple[dict[str, str], dict[str, float]]:
    """Fills the cache before any clock starts. Returns each case's audio digest, and its seconds."""
    rendered = counter(progress, "Rendering the user's speech", len(cases))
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
        counted += f" and up to {controls} control{'s' * (controls != 1)}"
    length = f"{seconds:.0f} seconds" if seconds < 60 else f"{seconds / 60:,.1f} minutes"
    return f"{batch.agent.name}: {counted}, {length} of user audio, plus its replies."
