"""Collects an agent's responses into a Run, which decides what is continued, reused or set aside."""

import asyncio
import contextlib
import itertools
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from duplex_sim.benchmarks import responses
from duplex_sim.benchmarks.items import Answer, Item, ResponderRunner, ResponderTask, TaskResult
from duplex_sim.benchmarks.page import write_page
from duplex_sim.benchmarks.responders.interface import Output
from duplex_sim.benchmarks.responders.registry import ResolvedResponder
from duplex_sim.benchmarks.results import BenchResults, first_few
from duplex_sim.engine.workers.pool import Scale, Worker, together, worker_pool
from duplex_sim.errors import AgentError, InputError
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import ATTEMPTS, EARLIER, REPORT, RESULTS, Plan, Planned, Run, is_run, place_of
from duplex_sim.storage import digest, write_atomically


@dataclass
class Collector(contextlib.AbstractContextManager["Collector"]):
    """One `run` command. The folder is locked from `collect` until the `with` block ends."""

    benchmark: str
    agent: ResolvedResponder
    out: Path
    resume: bool = False
    workers: int = 1
    progress: Progress = lambda *_: None
    answers: dict[str, Answer] = field(default_factory=dict)  # by item id; failed items are not here
    failures: dict[str, str] = field(default_factory=dict)
    _lock: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def resumed_ids(self, files: list[str]) -> set[str]:
        """What the run that is being resumed asked this agent, for a command that adds sets to it."""
        if not self.resume:
            return set()
        responses.migrate(self.out, self.benchmark, files)
        planned = Run.read(self.out).plan.recordings.values() if is_run(self.out) else ()
        return {each.case for each in planned if each.agent == self.agent.name}

    def collect(
        self, items: Sequence[Item], files: list[str], required: Sequence[Output] = ("text",)
    ) -> None:
        """`files` are those that the benchmark will write. Bad items are refused before any is asked."""
        agent = self.agent
        agent.require({*required, *(need for item in items for need in item.needs)}, self.benchmark)
        _check(items)
        places = {item.id: place_of(agent.name, item.id, 1) for item in items}
        prints = {item.id: digest(agent.name, agent.code, item.digest()) for item in items}
        speech = (Path(item.speech_to).parts[0] for item in items if item.speech_to)
        plan = Plan(scenario=self.benchmark, responses=True, files=list(dict.fromkeys([*files, *speech])))
        plan.recordings = {
            places[i]: Planned(case=i, agent=agent.name, case_version=prints[i]) for i in places
        }
        responses.migrate(self.out, self.benchmark, files)
        # With --resume, only the responses to these very items belong in the run.
        run = self._lock.enter_context(Run.begin(self.out, plan, (lambda _: False) if self.resume else None))
        self._run = run

        found = {name: responses.read_response(self.out / place) for name, place in places.items()}
        stored = {name: r for name, r in found.items() if r and r.answer and r.fingerprint == prints[name]}
        run.note_reuse([response.asked_at for response in stored.values()])
        if plan.reused:
            self.progress(plan.reused.sentence("responses"), 0, 0)
        pending = deque(
            ResponderTask(agent.source, item, required) for item in items if item.id not in stored
        )
        step, failed = counter(self.progress, f"Asking {agent.name}", len(pending)), itertools.count()

        def keep(item: Item, result: TaskResult) -> None:
            if result.failure and next(failed) == 0:
                self.progress(f"{item.id} failed: {result.failure}", 0, 0)
            stored[item.id] = responses.StoredResponse(
                id=item.id, fingerprint=prints[item.id], answer=result.answer, failure=result.failure
            )
            responses.add_response(run, places[item.id], stored[item.id], result.wav)
            step()

        if pending:
            asyncio.run(_ask_all(agent, pending, self.workers, keep))
        for item in items:
            if answer := stored[item.id].answer:
                self.answers[item.id] = answer
                if answer.speech and item.speech_to:
                    responses.link(self.out / places[item.id] / responses.SPEECH, self.out / item.speech_to)
            else:
                self.failures[item.id] = stored[item.id].failure or ""
        if again := [f"{i.id} (attempt {stored[i.id].attempt})" for i in items if stored[i.id].attempt > 1]:
            kept = f"The other attempts are kept in {ATTEMPTS}/ and {EARLIER}/."
            plan.notes.append(f"{len(again)} items were asked more than once: {first_few(again)}. {kept}")

    def finish(self, results: BenchResults) -> BenchResults:
        """Adds how the run went to the results of scoring it, and saves them."""
        results.agent = self.agent.name
        results.failures |= self.failures
        if self.agent.responder.note:
            results.note(self.agent.responder.note)
        for caveat in dict.fromkeys(answer.caveat for answer in self.answers.values() if answer.caveat):
            ids = [name for name, answer in self.answers.items() if answer.caveat == caveat]
            results.problem("responses_with_caveats", ids, f"responses have the caveat '{caveat}'")
        results.problem("failed_items", list(self.failures), "items failed, and are not scored")
        return finish_run(self._run, results)


def finish_run(run: Run, results: BenchResults) -> BenchResults:
    """Until this, the run counts as interrupted, so scoring that is stopped costs no responses."""
    results.run = str(run.folder)
    if results.failures:
        results.note(f"The first failure: {next(iter(results.failures.values()))}")
        results.note(f"To try the failed items again, run again with --resume --out {run.folder}")
    add_history(results, run)
    write_atomically(run.folder / RESULTS, results.model_dump_json(indent=1, ensure_ascii=True))
    write_page(results, run.folder / REPORT)
    run.mark_finished()
    return results


def add_history(results: BenchResults, run: Run) -> None:
    """What was reused, what was asked again, and which runs came before."""
    if reused := run.plan.reused:
        results.reused.append(reused)
        results.note(reused.sentence("responses" if run.plan.responses else "recordings"))
    if earlier := run.earlier_runs():
        results.note(f"This is run {len(earlier) + 1} in its folder. The others are kept in {EARLIER}/.")
    for note in run.plan.notes:
        results.note(note)


def _check(items: Sequence[Item]) -> None:
    if repeated := [name for name, times in Counter(item.id for item in items).items() if times > 1]:
        raise InputError(f"The data holds the item '{repeated[0]}' more than once. Keep one.")
    for item in items:
        if not responses.is_inside(item.speech_to or ""):
            raise InputError(f"The item '{item.id}' would be saved outside the run's folder. Rename it.")
    paths = dict.fromkeys(path for item in items for path in (item.audio, item.voice_sample) if path)
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"{missing[0]}: no such file ({len(missing)} of {len(paths)} audio files are missing). "
            "Unpack the benchmark's audio there."
        )


async def _ask_all(
    agent: ResolvedResponder,
    pending: deque[ResponderTask],
    workers: int,
    keep: Callable[[Item, TaskResult], None],
) -> None:
    workers = min(workers, len(pending), agent.responder.max_workers or workers)

    async def serve(worker: Worker) -> None:
        while pending:
            task = pending.popleft()
            try:
                result = await worker.run(task)
            except AgentError as lost:
                result = TaskResult(failure=str(lost))
            keep(task.item, result)
            await asyncio.sleep(0)  # lets Ctrl-C in

    async with worker_pool(ResponderRunner({agent.source: agent.responder}), Scale(workers)) as pool:
        await together(map(serve, pool * max(1, agent.responder.concurrency)))
