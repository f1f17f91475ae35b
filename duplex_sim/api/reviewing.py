"""Scores call files into a review: a run that holds each call's result, and redoes only what has changed."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from duplex_sim.api.calls import wait
from duplex_sim.engine.workers.pool import Scale, Worker, together, worker_pool
from duplex_sim.errors import AgentError, InputError
from duplex_sim.figures.results import Results
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.importers.folder import CallFiles, as_text
from duplex_sim.recording.playable import link_or_copy
from duplex_sim.recording.run import Plan, Planned, Run, safe_name
from duplex_sim.report.call_export import FILES, export_calls
from duplex_sim.report.results_file import write_results
from duplex_sim.scoring.calls.stored import StoredCall, is_stored_call
from duplex_sim.scoring.calls.worker import CallSettings, CallTask, CallWorker, failed
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.sources import Sources

_SCORED = "scored"  # the folder that holds a folder for each call
_CALLS_FOR_A_WORKER = 8  # fewer are scored sooner than a process starts
_MOST_WORKERS = 8  # unless more are asked for


@dataclass(frozen=True)
class CallOptions:
    swap_channels: bool = False
    out: Path | None = None  # without one, the review is made in a temporary folder, and has no page
    workers: int | None = None  # None lets the cores and the number of calls decide
    scheduler: str | None = None
    recogniser: str = ""  # for transcripts, if they are wanted


@contextlib.contextmanager
def reviewed(
    first_path: Path, sources: Sources, scorer: Scorer, options: CallOptions, progress: Progress | None
) -> Iterator[Run]:
    """The review is named after the first path's folder, and stays locked."""
    named = (first_path if first_path.is_dir() else first_path.parent).resolve()
    if options.out and first_path.is_dir() and options.out.resolve() == named:
        raise InputError(f"{options.out}: this folder holds the calls. Give --out another.")
    scale = Scale(1 if options.workers is None else options.workers, scheduler=options.scheduler)
    settings = CallSettings(scorer.detector or "silero", dict(scorer.moments), options.recogniser or None)
    calls = {f"{_SCORED}/{safe_name(call.id)}": call for call in sources.calls}
    with contextlib.ExitStack() as held:
        folder = options.out or Path(held.enter_context(tempfile.TemporaryDirectory(prefix="duplex-sim-")))
        plan = Plan(scenario=as_text(named.name), calls=True, files=[_SCORED, *FILES])
        run = held.enter_context(Run.join(folder, plan))
        run.plan.notes, run.plan.not_audio = list(sources.notes), sources.not_audio
        run.replan({place: Planned(case=call.id) for place, call in calls.items()})
        pending = _changed(run, calls, settings, progress)
        if kept := len(calls) - len(pending):
            sources.notes.append(f"{kept} of {len(calls)} calls had not changed, and were reused.")
        if options.workers is None and not options.scheduler:
            scale = Scale(max(1, min(_cores(), _MOST_WORKERS, len(pending) // _CALLS_FOR_A_WORKER)))
        tasks = {p: CallTask(calls[p], settings, run.new_draft(p), bool(options.out)) for p in pending}
        if tasks:
            wait(_score_all(run, tasks, scale, counter(progress, "Scoring", len(tasks))))
        run.mark_finished()
        yield run


def write_outputs(run: Run, results: Results, progress: Progress | None) -> Path:
    """Returns the page."""
    from duplex_sim.report.html.review import write_review  # Jinja is slow to load

    results.run = str(run.folder)
    write_results(results, run.folder)
    export_calls(results.cases, run.folder)
    return write_review(run, results, progress)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _changed(
    run: Run, calls: dict[str, CallFiles], settings: CallSettings, progress: Progress | None
) -> list[str]:
    """The places that must be scored. What they held is removed, so that no stale result can be read."""
    known = [place for place in calls if is_stored_call(run.folder / place)]
    checked, unchanged = counter(progress, "Looking for changes", len(known)), set()
    for place in known:
        with contextlib.suppress(InputError):  # damaged
            stored = StoredCall.read(folder := run.folder / place)
            is_whole = not stored.audio or (folder / stored.audio).exists()
            if is_whole and stored.key and stored.key == settings.key(calls[place]):
                _store(stored, calls[place], folder)  # its tags may be new
                unchanged.add(place)
        checked()
    pending = [place for place in calls if place not in unchanged]
    for place in pending:
        shutil.rmtree(run.folder / place, ignore_errors=True)
    return pending


async def _score_all(run: Run, tasks: dict[str, CallTask], scale: Scale, scored: Callable[[], None]) -> None:
    waiting = iter(tasks.items())

    async def lane(worker: Worker) -> None:
        for place, task in waiting:
            try:
                sent = await asyncio.to_thread(_with_contents, task) if scale.scheduler else task
                stored = await worker.run(sent)
            except AgentError as error:  # the worker died, or met a fault of ours
                stored = StoredCall(result=failed(task.call, str(error)))
            if not stored.audio:
                shutil.rmtree(task.folder, ignore_errors=True)
            elif not (task.folder / stored.audio).exists():
                link_or_copy(task.call.files[0], task.folder / stored.audio)
            stored.detector, stored.moments = task.settings.detector, dict(task.settings.moments)
            _store(stored, task.call, task.folder)
            run.keep_draft(place)
            scored()

    async with worker_pool(CallWorker(), scale) as workers:
        await together(map(lane, workers))


def _with_contents(task: CallTask) -> CallTask:
    """A file that cannot be read here must not be looked for on the worker's disk."""
    try:
        if not all(file.is_file() for file in task.call.files):
            return replace(task, call=replace(task.call, fault=task.call.fault or "No such file."))
        return replace(task, contents=tuple(file.read_bytes() for file in task.call.files))
    except OSError as error:
        return replace(
            task, call=replace(task.call, fault=f"This file could not be read ({error.strerror}).")
        )


def _store(stored: StoredCall, call: CallFiles, folder: Path) -> None:
    result = stored.result
    result.id, result.path = call.id, as_text(call.files[0])
    result.tags, result.agent_channel = call.tags, call.agent_channel
    result.channel_stated = call.channel_stated
    stored.write(folder)
