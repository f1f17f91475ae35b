"""`run` and `score`: what the command line does, for Python programs.

Both end in the same steps: `results_for` scores the cases and applies the gates, and `finish` writes a
run's or a review's outputs.
"""

import asyncio
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from duplex_sim import storage
from duplex_sim.audio.files import AUDIO_SUFFIXES
from duplex_sim.checks.check import Rule
from duplex_sim.checks.evidence import Profile
from duplex_sim.engine.workers.pool import Scale, Worker, cores, together, wait, worker_pool
from duplex_sim.errors import AgentError, InputError, suggest
from duplex_sim.figures.assemble import results_of
from duplex_sim.figures.gates import Named, gates_of, moment_thresholds
from duplex_sim.figures.results import Results
from duplex_sim.floor.events import Speaker
from duplex_sim.models.recognition import DEFAULT_RECOGNISER, Recogniser
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.calls import as_text, first_few
from duplex_sim.recording.format import Side
from duplex_sim.recording.run import CALL_TABLES, SWEEP_PLOT, Gates, Plan, Run, is_run, new_folder, reserved
from duplex_sim.recording.store import read_manifest
from duplex_sim.scenario.cases import MAX_CASES, Case, under_conditions
from duplex_sim.scenario.load import load_rules, load_scenario
from duplex_sim.scenario.schema import Limits
from duplex_sim.scoring import findings, review
from duplex_sim.scoring.batch import CallTask, RecordingTask, Scored, ScoringWorker, Task, failed
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.judge import Judge
from duplex_sim.scoring.persona import persona_of
from duplex_sim.scoring.sources import Sources, find_sources
from duplex_sim.scoring.words import Transcriber
from duplex_sim.speech import DetectorName
from duplex_sim.timebase import ClockMode

if TYPE_CHECKING:
    from duplex_sim.agents.interface import Agent

T = TypeVar("T")

_CALLS_FOR_A_WORKER = 8  # fewer are scored sooner than a process starts
_MOST_WORKERS = 8  # unless more are asked for
_JUDGED_AT_ONCE = 32  # recordings in a worker's memory while their judge is being waited for
_NEED_A_SCRIPT = ("fail_under", "min_ias", "fcl_p50_ms", "fcl_p95_ms", "max_duplicate_call")  # gates


def run(
    scenario: str | Path,
    agent: "str | Agent | Sequence[str | Agent] | Mapping[str, str | Agent]" = "reference",
    *,
    judge: str | None = None,
    caller: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    only: str | Sequence[str] = (),
    repeat: int = 1,
    seed: int | None = None,
    control: bool = True,
    condition: str | Sequence[str] = (),
    workers: int = 1,
    concurrency: int | str | Sequence[int] | None = None,
    scheduler: str | None = None,
    clock: ClockMode | None = None,
    profile: Profile = "strict",
    detector: DetectorName = "silero",
    recogniser: str = DEFAULT_RECOGNISER,
    max_lateness_ms: float = 10,
    agent_timeout_s: float | None = None,
    fail_under: float | None = None,
    limit: Named = (),
    progress: Progress | None = None,
) -> Results:
    """Plays a scenario to each agent, records into `out` and scores.

    A mapping gives each agent the name that results show. `seed` repeats the order of an earlier run.
    An interrupted run in `out` is continued, and a finished one set aside, unless `resume` asks for reuse.
    A run that has a limit and calls a server is continued only with `resume`.
    Raises InputError for bad input. An agent's failure raises nothing: it makes that case an `error`.
    """
    # These are imported here, so that scoring loads no agent and no tick loop.
    from duplex_sim.agents.interface import Agent
    from duplex_sim.engine.batch import Batch, at_each_concurrency, recorded, resolve_all, still_belongs
    from duplex_sim.engine.case_runner import refuse_unobservable, refuse_without_models
    from duplex_sim.engine.settings import Settings

    loaded = load_scenario(scenario)
    conditions = [condition] if isinstance(condition, str) else condition
    every_case = under_conditions(loaded.cases, conditions)
    cases = under_conditions(loaded.select([only] if isinstance(only, str) else only), conditions)
    if not 1 <= repeat <= MAX_CASES // len(cases):
        raise InputError(
            f"repeat must be from 1 to {MAX_CASES // len(cases)}, for at most {MAX_CASES:,} cases."
        )
    if seed is not None and (not isinstance(seed, int) or seed < 0):
        raise InputError("seed must be a whole number, 0 or more.")
    _check_choice("clock", clock, ClockMode)
    check_resume(resume, out)
    folder = Path(out) if out else new_folder(loaded.name)
    plan = Plan(
        scenario=loaded.name,
        notes=loaded.notes,
        seed=seed,
        limits=gates_of(limit, fail_under, loaded.limits),
        given_limits=gates_of(limit, fail_under),
    )
    if resume and is_run(folder):  # now, since the gates may decide the clock
        plan.inherit_gates(Run.read(folder).plan)
    scale = Scale(workers, scheduler)
    settings = Settings(
        detector, max_lateness_ms, agent_timeout_s, control, recogniser, caller or "", profile
    )
    given = [agent] if isinstance(agent, str | Agent) else agent
    loads = at_each_concurrency(lambda: resolve_all(given, loaded, scale), concurrency)
    batches = [Batch(loaded, each, clock, settings, plan.limits, load) for each, load in loads]
    agents = [batch.agent for batch in batches]
    refuse_without_models(cases, caller, has_judge=bool(judge))
    if caller and not any(case.needs_caller_model for case in loaded.cases):
        raise InputError("--caller cannot apply, since no caller in this scenario has a goal. Leave it out.")
    if max_lateness_ms != Settings.max_lateness_ms and all(batch.mode == "lockstep" for batch in batches):
        raise InputError(
            "--max-lateness-ms cannot apply in lock-step, where the clock cannot fall behind. Leave it out."
        )
    for each in agents:
        refuse_unobservable(cases, each.agent, each.name)
    scorer = make_scorer(profile, detector, recogniser, judge)
    if judge:
        _refuse_idle_judge(loaded.cases)

    plan.files = [SWEEP_PLOT] * any([*(case.swept for case in cases), *(each.swept for each in agents)])
    belongs = still_belongs(batches, every_case) if resume else None
    with recorded(folder, plan, batches, cases, repeat, scale, belongs, progress) as done:
        planned = {each.case for each in plan.recordings.values()}
        plan.selected = any(case.id not in planned for case in every_case)
        return finish(done, scorer, progress)


def check_resume(resume: bool, out: str | Path | None) -> None:
    if resume and not out:
        raise InputError("--resume needs --out, the folder of the run to continue.")


def score(
    paths: str | Path | Sequence[str | Path],
    *,
    profile: Profile = "strict",
    judge: str | None = None,
    detector: DetectorName | None = None,
    recogniser: str = DEFAULT_RECOGNISER,
    swap_channels: bool = False,
    sweep: bool = False,
    fail_under: float | None = None,
    limit: Named = (),
    progress: Progress | None = None,
    moment: Named = (),
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    transcribe: bool = False,
    agent_channel: Side | None = None,
    rules: str | Path | None = None,
    language: str | None = None,
    first_speaker: Speaker | None = None,
) -> Results:
    """Scores run folders, or recorded calls: files, folders of them, or a CSV. Needs no agent.

    `out` keeps a review of the calls. An option that cannot apply to these paths raises InputError.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    scorer = make_scorer(profile, detector, recogniser, judge, sweep, moment)
    _check_choice("first speaker", first_speaker, Speaker)
    options = ScoreOptions(
        out=Path(out) if out else None,
        workers=workers,
        scheduler=scheduler,
        agent_channel=stated_channel(agent_channel, swap_channels),
        transcribe=transcribe,
        rules=rules_in(rules),
        language=language,
        first_speaker=first_speaker,
    )
    with scored(given, scorer, gates_of(limit, fail_under), options, progress) as results:
        results.cases = [findings.with_details(case) for case in results.cases]
        return results


def make_scorer(
    profile: Profile = "strict",
    detector: DetectorName | None = None,
    recogniser: str = DEFAULT_RECOGNISER,
    judge: str | None = None,
    sweep: bool = False,
    moment: Named = (),
) -> Scorer:
    _check_choice("profile", profile, Profile)
    _check_choice("detector", detector, DetectorName)
    Recogniser(recogniser)  # so that a mistyped spec is refused before anything is recorded
    transcriber, thresholds = Transcriber(recogniser), moment_thresholds(moment)
    return Scorer(profile, detector, transcriber, Judge(judge) if judge else None, sweep, thresholds)


def stated_channel(agent_channel: Side | None, swap_channels: bool) -> Side | None:
    _check_choice("agent channel", agent_channel, Side)
    if swap_channels and agent_channel == "right":
        raise InputError("--swap-channels puts the agent on the left. Give only --agent-channel.")
    return "left" if swap_channels else agent_channel


def rules_in(path: str | Path | None) -> list[Rule] | None:
    return None if path is None else load_rules(Path(path))


@dataclass(frozen=True)
class ScoreOptions:
    out: Path | None = None  # without one, a review is made in a temporary folder, and has no page
    workers: int | None = None  # None lets the cores and the number of calls decide
    scheduler: str | None = None
    agent_channel: Side | None = None  # None lets the calls decide
    transcribe: bool = False
    rules: list[Rule] | None = None
    language: str | None = None
    first_speaker: Speaker | None = None  # in mono calls; None lets them decide

    def scale(self, calls: int) -> Scale:
        if self.workers is not None or self.scheduler:
            return Scale(1 if self.workers is None else self.workers, scheduler=self.scheduler)
        return Scale(max(1, min(cores(), _MOST_WORKERS, calls // _CALLS_FOR_A_WORKER)))


@contextlib.contextmanager
def scored(
    paths: Sequence[Path],
    scorer: Scorer,
    gates: Gates | None = None,
    options: ScoreOptions | None = None,
    progress: Progress | None = None,
    sources: Sources | None = None,
) -> Iterator[Results]:
    """As `score`, but the calls' details stay on disk, where `with_details` finds them until this ends.

    `sources` are those of the paths, for a caller that has found them already.
    """
    options, gates = options or ScoreOptions(), gates or Gates()
    sources = sources or find_sources(paths, out=options.out)
    earlier = _earlier_plan(sources, options.out)
    _refuse_what_cannot_apply(sources, scorer, gates, options, earlier.rules)
    scale = Scale() if options.scheduler else options.scale(calls=0)
    if sources.review and options.rules:  # for this command alone, since the plan is not saved
        earlier.rules, earlier.language = options.rules, _language_code(options.language) or earlier.language
    with contextlib.ExitStack() as held:
        if sources.calls:
            made = held.enter_context(_reviewed(paths[0], sources, scorer, gates, options, earlier, progress))
            sources.add_run(made)
        results = results_for(sources, scorer, progress, gates, scale)
        if options.out:
            _conclude(made, results, progress)
        is_alone = len(paths) == 1 and [call.files for call in sources.calls] == [(paths[0],)]
        if is_alone and results.cases[0].status == "error":
            raise InputError(f"{paths[0]}: {results.cases[0].reason}")
        for result in results.cases:  # of a run that was stopped before it could score
            findings.keep(result, scorer, replace=False)
        yield results


def results_for(
    sources: Sources,
    scorer: Scorer,
    progress: Progress | None = None,
    gates: Gates | None = None,
    scale: Scale | None = None,
) -> Results:
    """Scores the recordings, reads the review's calls, and applies the stored gates and those given."""
    limits = [gates or Gates(), *(run.plan.limits for run in sources.runs)]
    hearing = replace(scorer, hears_all=any(each.need_words for each in limits))
    tasks = {folder: RecordingTask(folder, hearing) for folder in sources.paths}
    done: dict[Path, Scored] = {}
    _score_all(tasks, scale or Scale(), progress, done.__setitem__)
    stored = review.stored_calls(sources.review, scorer) if sources.review else {}
    if sources.review and sources.review.plan.rules:
        _score_all(stored, scale or Scale(), progress, done.__setitem__, "Checking rules")
    else:  # the calls are only read
        _score_all(stored, Scale(), None, done.__setitem__)
    recordings, calls = [done[folder] for folder in tasks], [done[folder] for folder in stored]
    notes = [*review.notes_on(calls), *sources.notes]
    return results_of(
        [each.result for each in (*recordings, *calls)],
        scorer.profile,
        runs=sources.runs,
        gates=gates,
        unrecorded=sources.unrecorded,
        judged=scorer.judge is not None,
        swept_thresholds=scorer.sweep,
        agent_notes={
            each.result.agent: each.agent_note for each in recordings if each.result.agent and each.agent_note
        },
        settings=review.settings_of(sources.review) if sources.review else {},
        notes=notes,
    )


def finish(run: Run, scorer: Scorer, progress: Progress | None = None) -> Results:
    """Scores a run's recordings, applies its gates, and writes its results and report."""
    results = results_for(Sources.of_run(run), scorer, progress)
    for result in results.cases:
        findings.keep(result, scorer, replace=True)
    _conclude(run, results, progress)
    return results


def _conclude(run: Run, results: Results, progress: Progress | None) -> None:
    from duplex_sim.report.outputs import run_files

    results.run = str(run.folder)
    run.mark_finished()  # first, so that repeating a command that fails below never reuses these recordings
    for name, content in run_files(run.folder, results, progress):
        run.write(name, content)


@contextlib.contextmanager
def _reviewed(
    first_path: Path,
    sources: Sources,
    scorer: Scorer,
    gates: Gates,
    options: ScoreOptions,
    earlier: Plan,
    progress: Progress | None,
) -> Iterator[Run]:
    """Imports the calls into a review, which is named after the first path's folder, and stays locked."""
    out, named = options.out, (first_path if first_path.is_dir() else first_path.parent).resolve()
    if out and out.is_dir() and not is_run(out):
        # `score` takes a review's folder for the review, so calls that lie in it would be passed over.
        inside = [file.name for file in sorted(out.iterdir()) if file.suffix.lower() in AUDIO_SUFFIXES]
        if inside or (first_path.is_dir() and out.resolve() == named):
            which = f" ({first_few(inside)})" * bool(inside)
            raise InputError(f"{out}: this folder holds the calls{which}. Give --out another folder.")
    plan = Plan(
        scenario=as_text(named.name),
        notes=list(sources.call_notes),
        limits=gates,
        given_limits=gates,
        calls=True,
        not_audio=sources.not_audio,
        files=list(CALL_TABLES),
        agent_channel=options.agent_channel or earlier.agent_channel,
        rules=options.rules or earlier.rules,
        language=_language_code(options.language) or earlier.language,
        channel_taken=earlier.channel_taken,
        first_speaker=options.first_speaker or earlier.first_speaker,
        first_taken=earlier.first_taken,
    )
    for call in sources.calls:
        if plan.first_speaker and not call.first_stated:
            call.first_speaker, call.first_stated = plan.first_speaker, True
        if plan.agent_channel and not call.channel_stated:
            call.swapped, call.channel_stated = plan.agent_channel == "left", True
    # Without the words, a limit on dead air would miss a silence after "one moment" that the caller breaks.
    limits_dead_air = any(dict(each)["max_dead_air"] is not None for each in (gates, earlier.given_limits))
    spec = scorer.transcriber.spec
    recogniser = spec if options.transcribe or plan.rules or limits_dead_air else None
    is_asked_for = options.transcribe or spec != DEFAULT_RECOGNISER or plan.language != earlier.language
    with reserved(out) if out else storage.scratch_folder() as folder:
        run, old = Run(folder, plan), Run.existing(folder, plan)
        update = review.Update(run, old, replace(scorer, judge=None), recogniser, is_asked_for, bool(out))
        # The first pass stops as soon as the calls show the agent on the other side. All the calls have the
        # last word on that, so a third pass is possible.
        for number in range(3):
            tasks, stop = update.plan(sources.calls, progress), None if number else update.is_reversed_early
            stage = "Scoring with the other speaker as the agent" if number else "Scoring"
            _score_all(tasks, options.scale(len(tasks)), progress, update.keep, stage, stop)
            if number == 2 or not update.is_reversed():
                break
            update.reverse()
        if reused := len(sources.calls) - len(tasks):
            sources.notes.append(f"{reused} of {len(sources.calls)} calls had not changed, and were reused.")
        update.commit()
        yield run


def _earlier_plan(sources: Sources, out: Path | None) -> Plan:
    """The plan of the review that is being read, or that holds some of these calls. Otherwise it is empty."""
    if sources.review:
        return sources.review.plan
    if out and is_run(out):
        plan = Run.read(out).plan
        if any(review.place_of(call) in plan.recordings for call in sources.calls):
            return plan
    return Plan(scenario="")


def _language_code(language: str | None) -> str | None:
    """`es`, `ES` and `es-MX` are one language."""
    if language is None:
        return None
    if not (code := re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", language.strip().lower())):
        raise InputError(f"'{language}' is not a language code. Give --language one such as en or es.")
    return code[1]


def _score_all(
    tasks: Mapping[T, Task],
    scale: Scale,
    progress: Progress | None,
    keep: Callable[[T, Scored], None],
    stage: str = "Scoring",
    stop: Callable[[], bool] | None = None,
) -> None:
    """Hands each task to the next free worker, and each result to `keep`, until `stop` says so."""
    if not tasks:
        return
    waiting, is_judged = iter(tasks.items()), any(task.scorer.judge for task in tasks.values())
    step = counter(progress, f"{stage} and judging" if is_judged else stage, len(tasks))

    async def lane(worker: Worker) -> None:
        for key, task in waiting:
            if scale.scheduler and isinstance(task, CallTask):
                task = await asyncio.to_thread(task.with_contents)
            try:
                outcome = await worker.run(task)
            except AgentError as error:  # the worker died, or met a fault of ours
                if not isinstance(task, CallTask):
                    raise
                outcome = failed(task.call, str(error), is_final=False)
            keep(key, outcome)
            step()
            if stop and stop():
                return
            await asyncio.sleep(0)  # lets Ctrl-C in

    async def work() -> None:
        async with worker_pool(ScoringWorker(), scale) as workers:
            await together(map(lane, workers * (_JUDGED_AT_ONCE if is_judged else 1)))

    wait(work())


def _refuse_what_cannot_apply(
    sources: Sources, scorer: Scorer, gates: Gates, options: ScoreOptions, stored_rules: list[Rule] | None
) -> None:
    def refuse(why: str, **given: object) -> None:
        if names := [name for name, value in given.items() if value]:
            raise InputError(f"{_as_option(names[0])} cannot apply here: {why}")

    rules = options.rules or stored_rules or []
    other_recogniser = scorer.transcriber.spec != DEFAULT_RECOGNISER
    has_criterion = any(rule.action == "criterion" for rule in rules)
    if sources.paths or not sources.calls:
        why = "it is for audio files. To write a run's page again, use `duplex-sim report`."
        refuse(why, out=options.out, transcribe=options.transcribe, scheduler=options.scheduler)
        stored = "a run or a review has already stored"
        refuse(f"{stored} which channel is the agent's.", agent_channel=options.agent_channel)
        refuse(f"{stored} who speaks first.", first_speaker=options.first_speaker)
    if sources.review:
        why = "a review's calls are read as they were stored. To change that, score the calls again."
        refuse(why, moment=scorer.moments, detector=scorer.detector)
        if not sources.paths:
            refuse(why, recogniser=other_recogniser, workers=options.workers and not rules)
            refuse(why, language=options.language and not options.rules)
    if sources.paths or not (sources.calls or sources.review):
        why = "it is for recorded calls. A run takes its checks and language from its scenario."
        refuse(why, rules=options.rules, language=options.language)
        if scorer.judge and not has_criterion:
            _refuse_idle_judge(read_manifest(folder).case for folder in sources.paths)
        return
    why = "a recorded call has no script or prompt. Leave it out."
    refuse(why, sweep=scorer.sweep, profile=scorer.profile != "strict")
    refuse(why, **{name: getattr(gates, name) is not None for name in _NEED_A_SCRIPT})
    refuse("it needs --rules.", min_task_success=dict(gates)["min_task_success"] is not None and not rules)
    refuse("it needs --rules with a criterion.", judge=scorer.judge and not has_criterion)
    if not (options.transcribe or rules):
        if sources.calls and gates.need_words:
            raise InputError("A limit on repetition or markup needs the agent's words. Add --transcribe.")
        refuse("add --transcribe or --rules.", recogniser=other_recogniser, language=options.language)
    if options.rules and options.rules != stored_rules and has_criterion and not scorer.judge:
        raise InputError("One of the rules is a criterion, which needs a judge. Name one with --judge.")


def _refuse_idle_judge(cases: Iterable[Case]) -> None:
    if not any(
        persona_of(case) or any(c.action == "criterion" for c in case.outcome_checks) for case in cases
    ):
        raise InputError(
            "--judge cannot apply here: no case has a prompt, a role or a criterion. Leave it out."
        )


def _as_option(name: str) -> str:
    return f"--limit {name}" if name in Limits.model_fields else f"--{name.replace('_', '-')}"


def _check_choice(name: str, value: str | None, choices: Any) -> None:
    if value is not None and value not in get_args(choices):
        raise InputError(f"There is no {name} '{value}'. {suggest(value, get_args(choices))}")
