"""`run` and `score`: what the command line does, for Python programs."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar, get_args

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.registry import Entrant, resolve
from duplex_sim.engine.batch import Scale, record
from duplex_sim.engine.cluster import require_dask
from duplex_sim.engine.conversation import Settings
from duplex_sim.engine.job import Job, choose_mode
from duplex_sim.engine.script import render
from duplex_sim.errors import InputError, suggest
from duplex_sim.floor.vad import DetectorName
from duplex_sim.recording.noise import keep_noise
from duplex_sim.recording.run_folder import announce, writing_to
from duplex_sim.report.html.run import report_after_run
from duplex_sim.report.pull_request import write_summary
from duplex_sim.scenario.cases import under_conditions
from duplex_sim.scenario.load import MAX_CASES, Scenario, load_scenario
from duplex_sim.scoring import findings
from duplex_sim.scoring.batch import Sources, find_sources, score_all
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.judge import make_judge
from duplex_sim.scoring.limits import check_limits, check_stored_limits
from duplex_sim.scoring.results import Results
from duplex_sim.scoring.verifiers.evidence import Profile
from duplex_sim.scoring.words import Transcriber
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import ClockMode

T = TypeVar("T")
Progress = Callable[[str, int, int], None]  # a stage, how many are done, and of how many; 0 of 0 is a message

RECOGNISER = "openai/whisper-base"
RESULTS = "results.json"


def run(
    scenario: str | Path | Scenario,
    agent: str | Agent | Sequence[str | Agent] = "reference",
    *,
    judge: str | None = None,
    out: str | Path | None = None,
    only: str | Sequence[str] = (),
    repeat: int = 1,
    control: bool = False,
    condition: str | Sequence[str] = (),
    workers: int = 1,
    concurrency: int = 8,
    scheduler: str | None = None,
    clock: ClockMode | None = None,
    profile: Profile = "strict",
    detector: DetectorName = "silero",
    recogniser: str = RECOGNISER,
    max_lateness_ms: float = 50,
    agent_timeout_s: float | None = None,
    progress: Progress | None = None,
) -> Results:
    """Plays a scenario to each agent, records into `out` and scores. The same `out` again resumes.

    Raises InputError for bad input. An agent's failure raises nothing: it makes that case an `error`.
    """
    loaded = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    cases = loaded.select([only] if isinstance(only, str) else only)
    cases = under_conditions(cases, [condition] if isinstance(condition, str) else condition)
    if len(cases) > MAX_CASES:
        raise InputError(f"This sweep passes the limit of {MAX_CASES:,} cases. Give fewer values.")
    if not 1 <= repeat <= MAX_CASES // len(cases):
        raise InputError(
            f"repeat must be from 1 to {MAX_CASES // len(cases)}, for at most {MAX_CASES:,} cases."
        )
    _check_choice("clock", clock, ClockMode)
    agents = [agent] if isinstance(agent, str | Agent) else agent
    entrants = _entrants(agents, loaded.agents)
    modes = {entrant.name: choose_mode(entrant, clock) for entrant in entrants}
    scorer = _scorer(profile, detector, recogniser, judge)
    settings = Settings(detector, max_lateness_ms, agent_timeout_s, control)
    scale = _scale(agents, workers, concurrency, scheduler)

    rendered = _counter(progress, "Rendering the user's speech", len(cases))
    user_audio, user_s = {}, {}
    for case in cases:
        script = render(case, loaded.folders[case.id])
        user_audio[case.id], user_s[case.id] = script.digest, script.seconds
        rendered()
    jobs = [
        Job(
            case,
            loaded.folders[case.id],
            user_audio[case.id],
            n,
            e.name,
            e.spec,
            e.code,
            modes[e.name],
            settings,
        )
        for e, case, n in itertools.product(entrants, cases, range(1, repeat + 1))
    ]

    folder = Path(out) if out else new_folder(scenario.name if isinstance(scenario, Scenario) else scenario)
    with writing_to(folder):
        announce(folder, loaded, {job.place: job.case.id for job in jobs})
        keep_noise(folder, ((case, loaded.folders[case.id]) for case in cases))
        pending = [job for job in jobs if not job.is_done(folder)]
        sources = Sources([folder / job.place for job in jobs], list(loaded.notes))
        for entrant in entrants:
            if own := [job for job in pending if job.agent_name == entrant.name]:
                if progress:
                    progress(_plan(own, user_s), 0, 0)
                saved = _counter(progress, f"Talking to {entrant.name}", len(own))
                sources.notes += _wait(record(entrant, own, folder, scale, saved))
        if reused := len(jobs) - len(pending):
            sources.notes.append(f"{reused} of {len(jobs)} recordings were already there, and were reused.")
        results = _score(sources, scorer, False, progress)
        results.run = str(folder)
        results.limits = check_limits(loaded.limits, results.summary)
        for result in results.cases:
            findings.keep(result, profile, recogniser, replace=True)
        write_atomically(folder / RESULTS, portable(results, folder).model_dump_json(indent=1))
        write_summary(results, folder)
        page = report_after_run(
            folder, results, lambda: score(folder, profile=profile, recogniser=recogniser)
        )
    if progress:
        progress(f"Wrote {page}", 0, 0)
    return results


def score(
    paths: str | Path | Sequence[str | Path],
    *,
    profile: Profile = "strict",
    judge: str | None = None,
    detector: DetectorName | None = None,
    recogniser: str = RECOGNISER,
    swap_channels: bool = False,
    sweep: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Scores run folders, or two-channel audio files with the user first. Needs no agent."""
    scorer = replace(_scorer(profile, detector, recogniser, judge), sweep=sweep)
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    sources = find_sources(given)
    if swap_channels and any(path.is_dir() for path in sources.paths):
        raise InputError("Only audio files can have their channels swapped; a run knows which is which.")
    results = _score(sources, scorer, swap_channels, progress)
    results.limits = list(check_stored_limits(given, results))
    for result in results.cases:  # of a run that was stopped before it could score
        findings.keep(result, profile, recogniser, replace=False)
    return results


def portable(results: Results, run: Path) -> Results:
    """With paths that count from the run's folder, which may be moved or committed."""
    cases = [c.model_copy(update={"path": Path(c.path).relative_to(run).as_posix()}) for c in results.cases]
    return results.model_copy(update={"run": ".", "cases": cases})


def _score(sources: Sources, scorer: Scorer, swap_channels: bool, progress: Progress | None) -> Results:
    stage = "Scoring and judging" if scorer.judge else "Scoring"
    return _wait(score_all(sources, scorer, swap_channels, _counter(progress, stage, len(sources.paths))))


def _scorer(profile: Profile, detector: DetectorName | None, recogniser: str, judge: str | None) -> Scorer:
    _check_choice("profile", profile, Profile)
    _check_choice("detector", detector, DetectorName)
    return Scorer(profile, detector, Transcriber(recogniser), make_judge(judge) if judge else None)


def _check_choice(name: str, value: str | None, choices: Any) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"There is no {name} '{value}'. {suggest(value, get_args(choices))}")


def _entrants(agents: Sequence[str | Agent], defined: dict[str, str]) -> list[Entrant]:
    entrants = [resolve(agent, defined) for agent in agents]
    names = [entrant.name for entrant in entrants]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The agent {twice[0]} is given twice. To run it again, use --repeat.")
    if not entrants:
        raise InputError("Name at least one agent.")
    return entrants


def _scale(agents: Sequence[str | Agent], workers: int, concurrency: int, scheduler: str | None) -> Scale:
    if workers < 1 or concurrency < 1:
        raise InputError("workers and concurrency must be 1 or more.")
    if scheduler and workers > 1:
        raise InputError("Give --workers or --scheduler, not both: a cluster brings its own workers.")
    if (scheduler or workers > 1) and any(isinstance(agent, Agent) for agent in agents):
        raise InputError("Workers build their own agents, so name the class, as in module:Class.")
    if scheduler:
        require_dask()
    return Scale(workers, concurrency, scheduler)


def _plan(jobs: Sequence[Job], user_s: dict[str, float]) -> str:
    """What a run will cost, said before it does."""
    controls = sum(len(job.controlled_steps) for job in jobs)
    minutes = sum(user_s[job.case.id] * (1 + len(job.controlled_steps)) for job in jobs) / 60
    cases = f"{len(jobs):,} {'case' if len(jobs) == 1 else 'cases'}" + (
        f" and {controls} controls" * bool(controls)
    )
    return f"{jobs[0].agent_name}: {cases}, {minutes:,.1f} minutes of user audio, plus its replies."


def new_folder(scenario: str | Path, runs: Path = Path("runs")) -> Path:
    """Where a run goes when it is given no folder."""
    name = f"{Path(scenario).resolve().stem}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path(runs, f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _counter(progress: Progress | None, stage: str, total: int) -> Callable[[], None]:
    done = itertools.count()

    def advance() -> None:
        if progress:
            progress(stage, next(done), total)

    advance()
    return advance


def _wait(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook or an async test already runs a loop on this thread
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
