"""Collects an agent's responses into a run folder, and writes every file of a benchmark's run.

The `Run` decides what is continued, reused or set aside. It holds a folder for each response.

"""

import asyncio
import contextlib
import functools
import itertools
import json
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from duplex_sim.benchmarks.items import Answer, Item, ResponderRunner, ResponderTask
from duplex_sim.benchmarks.responders import Output
from duplex_sim.benchmarks.responders.registry import ResolvedResponder, resolve
from duplex_sim.benchmarks.results import BenchResults, first_few
from duplex_sim.benchmarks.tables import page
from duplex_sim.engine.workers.pool import Scale, Worker, together, worker_pool
from duplex_sim.errors import AgentError, InputError
from duplex_sim.progress import Progress, counter
from duplex_sim.recording import run as runs
from duplex_sim.recording.run import ATTEMPTS, EARLIER, Plan, Planned, Run, is_run, now, place_of
from duplex_sim.storage import copy_own, digest, remove_own, write_atomically

SPEECH = "speech.wav"

_RESPONSE = "response.json"
_FORMAT_1 = ".responses"  # In format 1 this folder held a file for each answer, and the agent's name.


class StoredResponse(BaseModel):
    id: str
    fingerprint: str  # of the agent and of what it was asked
    answer: Answer | None = None
    failure: str | None = None
    asked_at: str = Field(default_factory=now)
    attempt: int = 1


def read_response(folder: Path) -> StoredResponse | None:
    """Returns None when the response is absent or damaged."""
    with contextlib.suppress(OSError, ValidationError):
        stored = StoredResponse.model_validate_json((folder / _RESPONSE).read_bytes())
        if not (stored.answer and stored.answer.speech) or (folder / SPEECH).is_file():
            return stored
    return None


def migrate_format_1(folder: Path, benchmark: str, files: list[str]) -> None:
    """Gives a folder of format 1 its plan, so that it can be resumed, or set aside whole."""
    old = folder / _FORMAT_1
    if is_run(folder) or not old.is_dir():
        return
    results, owner = folder / runs.RESULTS, old / "agent.txt"
    if results.exists() and f'"benchmark": "{benchmark}'.encode() not in results.read_bytes():
        raise InputError(f"{folder}: this folder holds another benchmark's run. Choose another --out.")
    agent = owner.read_text(encoding="utf-8") if owner.exists() else ""
    plan = Plan(scenario=benchmark, responses=True, files=[_FORMAT_1, *files], finished_at=now())
    with runs.locked(folder):
        for file in old.glob("*.json"):
            with contextlib.suppress(OSError, ValidationError):  # a damaged one is asked again
                stored = StoredResponse.model_validate_json(file.read_bytes())
                written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                stored.asked_at, place = written.isoformat(timespec="seconds"), place_of(agent, stored.id, 1)
                plan.recordings[place] = Planned(case=stored.id, agent=agent, case_version=stored.fingerprint)
                write_atomically(folder / place / _RESPONSE, stored.model_dump_json())
                if stored.answer and (speech := stored.answer.speech) and is_inside_folder(speech):
                    plan.files.append(Path(speech).parts[0])
                    copy_own(folder / speech, folder / place / SPEECH)
        plan.files = list(dict.fromkeys(plan.files))
        Run(folder, plan).save_plan()


def is_inside_folder(path: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    return not Path(path).anchor and ".." not in path.replace("\\", "/").split("/") and path.isprintable()


@dataclass
class Collector(contextlib.ExitStack):
    """One `run` command. Once the run has begun, its folder stays locked until the `with` block ends."""

    benchmark: str
    agent: str  # the spec
    out: Path
    resume: bool = False
    workers: int = 1
    limit: int | None = None  # how many items of each set to ask
    progress: Progress = lambda *_: None
    answers: dict[str, Answer] = field(default_factory=dict)  # by item id, without the failed items
    failures: dict[str, str] = field(default_factory=dict)
    run: Run = field(init=False)

    def __post_init__(self) -> None:
        super().__init__()

    @functools.cached_property
    def responder(self) -> ResolvedResponder:
        return resolve(self.agent)

    def resumed_ids(self, files: list[str]) -> set[str]:
        """The items that the resumed run asked this agent, so that a command can add sets to them."""
        if not self.resume:
            return set()
        migrate_format_1(self.out, self.benchmark, files)
        planned = Run.read(self.out).plan.recordings.values() if is_run(self.out) else ()
        return {each.case for each in planned if each.agent == self.responder.name}

    def collect(
        self, items: Sequence[Item], files: list[str], required: Sequence[Output] = ("text",)
    ) -> None:
        """`files` names what the benchmark will write. Bad items are refused before any is asked."""
        agent = self.responder
        agent.require({*required, *(need for item in items for need in item.needs)}, self.benchmark)
        _check(items)
        places = {item.id: place_of(agent.name, item.id, 1) for item in items}
        versions = {item.id: digest(agent.name, agent.code, item.digest()) for item in items}
        speech = (Path(item.speech_to).parts[0] for item in items if item.speech_to)
        plan = Plan(scenario=self.benchmark, responses=True, files=list(dict.fromkeys([*files, *speech])))
        for name, place in places.items():
            plan.recordings[place] = Planned(case=name, agent=agent.name, case_version=versions[name])
        migrate_format_1(self.out, self.benchmark, files)
        # With --resume, only the responses to these very items belong in the run.
        self.run = self.enter_context(Run.begin(self.out, plan, (lambda _: False) if self.resume else None))

        found = {name: read_response(self.out / place) for name, place in places.items()}
        stored = {name: r for name, r in found.items() if r and r.answer and r.fingerprint == versions[name]}
        self.run.note_reuse([response.asked_at for response in stored.values()])
        if plan.reused:
            self.progress(plan.reused.sentence("responses"), 0, 0)
        pending = deque(ResponderTask(agent.source, i, required) for i in items if i.id not in stored)
        step, failed = counter(self.progress, f"Asking {agent.name}", len(pending)), itertools.count()

        async def ask(worker: Worker) -> None:
            while pending:
                name = (task := pending.popleft()).item.id
                try:
                    answer, wav, failure = await worker.run(task)
                except AgentError as worker_died:
                    answer, wav, failure = None, None, str(worker_died)
                if failure and next(failed) == 0:
                    self.progress(f"{name} failed: {failure}", 0, 0)
                version = versions[name]
                stored[name] = StoredResponse(id=name, fingerprint=version, answer=answer, failure=failure)
                self._store(places[name], stored[name], wav)
                step()
                await asyncio.sleep(0)  # Yield to the event loop, so that Ctrl-C is noticed.

        async def ask_all() -> None:
            scale = Scale(min(self.workers, len(pending), agent.responder.max_workers or self.workers))
            async with worker_pool(ResponderRunner(agent.responder), scale) as pool:
                await together(map(ask, pool * max(1, agent.responder.concurrency)))

        if pending:
            asyncio.run(ask_all())
        for item in items:
            if answer := stored[item.id].answer:
                self.answers[item.id] = answer
                if answer.speech and item.speech_to:
                    self.run.write(item.speech_to, (self.out / places[item.id] / SPEECH).read_bytes())
            else:
                self.failures[item.id] = stored[item.id].failure or ""
        if again := [f"{i.id} (attempt {stored[i.id].attempt})" for i in items if stored[i.id].attempt > 1]:
            kept = f"The other attempts are kept in {ATTEMPTS}/ and {EARLIER}/."
            plan.notes.append(f"{len(again)} items were asked more than once: {first_few(again)}. {kept}")
        plan.notes += filter(None, [agent.responder.note])

    def _store(self, place: str, response: StoredResponse, wav: bytes | None) -> None:
        # It is a further attempt if this run or an earlier one asked the same of the same agent.
        before = (read_response(folder / place) for folder in (self.out, *reversed(self.run.earlier_runs())))
        response.attempt += next(
            (r.attempt for r in before if r and r.fingerprint == response.fingerprint), 0
        )
        draft = self.run.new_draft(place)
        write_atomically(draft / _RESPONSE, response.model_dump_json())
        if wav:
            write_atomically(draft / SPEECH, wav)
        self.run.keep_draft(place)

    def write_rows(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Writes JSON Lines. With no rows there is no file, since the official tools fail on an empty one."""
        if rows:
            self.run.write(name, (f"{json.dumps(row)}\n" for row in rows))
        else:
            remove_own(self.out / name)

    def finish(self, results: BenchResults) -> BenchResults:
        """Saves the results. Until then the run counts as interrupted, and can be continued."""
        plan = self.run.plan
        results.agent = next((planned.agent for planned in plan.recordings.values()), None)
        results.run, results.failures = str(self.out), results.failures | self.failures
        for caveat in dict.fromkeys(answer.caveat for answer in self.answers.values() if answer.caveat):
            ids = [name for name, answer in self.answers.items() if answer.caveat == caveat]
            results.problem("responses_with_caveats", ids, f"responses have the caveat '{caveat}'")
        results.problem("failed_items", list(self.failures), "items failed, and are not scored")
        if results.failures:
            results.note(f"The first failure: {next(iter(results.failures.values()))}")
            results.note(f"To try the failed items again, run again with --resume --out {self.out}")
        note_history(results, self.run)
        self.run.write(runs.RESULTS, results.model_dump_json(indent=1, ensure_ascii=True))
        self.run.write(runs.REPORT, page(results))
        # Give up the names that we did not use, or a file that the user saves under one would count as ours.
        plan.files = [name for name in plan.files if (self.out / name).exists()]
        self.run.mark_finished()
        return results


def note_history(results: BenchResults, run: Run) -> None:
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
        if not is_inside_folder(item.speech_to or ""):
            raise InputError(f"The item '{item.id}' would be saved outside the run's folder. Rename it.")
    paths = dict.fromkeys(path for item in items for path in (item.audio, item.voice_sample) if path)
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"{missing[0]}: no such file ({len(missing)} of {len(paths)} audio files are missing). "
            "Unpack the benchmark's audio there."
        )
