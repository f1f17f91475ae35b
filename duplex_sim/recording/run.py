"""A run: a folder that holds one plan, and only the recordings that were made for that plan."""

import contextlib
import glob
import itertools
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import filelock
from pydantic import BaseModel, Field

from duplex_sim.errors import InputError
from duplex_sim.recording import journal, store
from duplex_sim.recording.format import FORMAT, Attempt, Findings
from duplex_sim.recording.recording import FINDINGS
from duplex_sim.recording.store import is_recording, not_linked
from duplex_sim.scenario.schema import Limits
from duplex_sim.storage import Content, check_output, digest, is_ours, keep_receipt, write_atomically


def attempts_until(folders: Iterable[Path], fingerprint: str | None) -> list[Attempt]:
    """The first recording with that fingerprint, after the attempts that came before it."""
    for folder in folders:
        with contextlib.suppress(InputError):  # absent or damaged
            manifest = store.read_manifest(folder)
            if fingerprint and manifest.fingerprint == fingerprint:
                outcome = manifest.model_dump(include={"recorded_at", "status", "reason"})
                return [*manifest.attempts, Attempt(**outcome, passed=_passed(folder))]
    return []


def _passed(folder: Path) -> bool | None:
    with contextlib.suppress(InputError, KeyError, TypeError):
        if checks := store.read_versioned(folder / FINDINGS, Findings).found["checks"]:
            return all(check["verdict"] == "pass" for check in checks)
    return None


_LONGEST_NAME = 60

Place = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}/[A-Za-z0-9_-]{1,100}$")]  # AGENT/CASE
FileName = Annotated[str, Field(pattern=r"^\.*[^./\\][^/\\]*$")]  # in the run's own folder


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Gates(Limits):
    fail_under: Annotated[float, Field(ge=0, le=100)] | None = None


class Planned(BaseModel):
    """One recording to make. Its versions are digests, and None where it can never be made again."""

    case: str
    agent: str | None = None
    case_version: str | None = None  # its steps, checks, prompt and line conditions
    audio_version: str | None = None
    agent_version: str | None = None  # its spec, its code, and the settings that it is recorded with
    live: bool | None = None  # a person's session

    @property
    def fingerprint(self) -> str | None:
        return self.agent_version and digest(self.case_version, self.audio_version, self.agent_version)


class Reuse(BaseModel):
    """The recordings that were made before the command that finished the run."""

    count: int
    total: int
    earliest: str | None
    latest: str | None

    def __str__(self) -> str:
        return self.sentence("recordings")

    def sentence(self, things: str) -> str:
        when = (
            f"at {self.latest}" if self.earliest == self.latest else f"from {self.earliest} to {self.latest}"
        )
        return f"{self.count} of {self.total} {things} were reused. They were made {when}."


class Plan(BaseModel):
    format: int = FORMAT
    scenario: str
    notes: list[str] = []
    limits: Gates = Gates()
    selected: bool = False  # --only left out some of the scenario's cases
    recordings: dict[Place, Planned] = {}
    responses: bool | None = None  # a benchmark's run, which holds a response in place of each recording
    calls: bool | None = None  # a review, which holds a scored call in place of each recording
    not_audio: list[str] | None = None  # the other files that were among its calls
    files: list[FileName] = []  # what else it writes, such as a benchmark's official files
    left_out: int = 0  # cases that should be here, and that cannot be recorded
    reused: Reuse | None = None
    finished_at: str | None = None


def place_of(agent: str, case_id: str, repeat: int) -> str:
    """Where a recording lives, relative to its run. No name can leave the folder or collide with another."""
    return f"{safe_name(agent)}/{safe_name(case_id, repeat)}"


def safe_name(name: str, repeat: int = 1) -> str:
    # The digest keeps apart names that differ only in letter case, and turns those that Windows reserves
    # into others. Where characters were lost, thousands of names may read the same, so it is longer.
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:_LONGEST_NAME] or "x"
    digits = 6 if readable == name else 12
    return f"{readable}{f'-r{repeat}' if repeat > 1 else ''}-{digest(name, repeat)[:digits]}"


PLAN = "run.json"
RESULTS, REPORT, SUMMARY = "results.json", "report.html", "summary.md"
EARLIER = "earlier"  # holds whole runs: 1, 2 and so on
ATTEMPTS = "attempts"  # holds the recordings that were tried again: AGENT/CASE/1, 2 and so on

_LOCK = ".lock"
_OUTPUTS = (RESULTS, REPORT, SUMMARY)
_OTHER_FILES = (ATTEMPTS, "replaced", "noise-*.flac", "conditions.svg")


def is_run(folder: Path) -> bool:
    return (folder / PLAN).exists()


def new_folder(scenario: str | Path, runs: Path = Path("runs")) -> Path:
    """Where a run goes when it is given no folder."""
    name = f"{Path(scenario).resolve().stem}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path(runs, f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder for one writer. The system frees the lock however the process ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(not_linked(folder / _LOCK)).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another run is writing here. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


@dataclass
class Run:
    folder: Path
    plan: Plan

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """For reading. A live session that was killed is first made into a recording."""
        run = cls.read(folder)
        if run.plan.responses:
            cure = f"Use `duplex-sim bench {run.plan.scenario} score`."
            raise InputError(
                f"{folder}: this folder holds a benchmark's responses, and no recordings. {cure}"
            )
        if run.plan.calls:
            raise InputError(f"{folder}: this folder holds a review of calls, and no recordings.")
        if run._killed_sessions():
            with locked(folder):
                run._recover()
        return run

    @classmethod
    @contextlib.contextmanager
    def begin(
        cls, folder: Path, plan: Plan, resume: Callable[[Planned], bool] | None = None
    ) -> Iterator["Run"]:
        """Continues an interrupted run of the same plan, and sets any other run aside.

        With `resume` the folder's recordings are reused. It says which of those that the new plan does not
        name still belong with it.
        """
        with locked(folder):
            run, old = cls(folder, plan), cls.existing(folder, plan)
            before = old.plan.recordings if old else {}
            if resume:
                plan.recordings = {place: p for place, p in before.items() if resume(p)} | plan.recordings
            unchanged = [place for place, planned in before.items() if plan.recordings.get(place) == planned]
            interrupted = old and not old.plan.finished_at and before == plan.recordings
            aside = None
            if interrupted or (resume and len(unchanged) == len(before)):
                plan.files = list(dict.fromkeys([*(old.plan.files if old else ()), *plan.files]))
                run._remove_outputs()
            elif old:
                aside = old._set_aside()
            run.save_plan()
            if resume and aside:
                run._copy_from(aside, unchanged)
            yield run

    @classmethod
    @contextlib.contextmanager
    def join(cls, folder: Path, plan: Plan) -> Iterator["Run"]:
        """For a run that grows as it goes, by `extend`. `plan` starts it, if the folder holds none."""
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        try:
            with locked(folder):
                run = cls.existing(folder, plan) or cls(folder, plan)
                run._recover()
                yield run
        finally:
            if made and not is_run(folder):
                with contextlib.suppress(OSError):  # rmdir spares a folder that holds anything
                    (folder / _LOCK).unlink(missing_ok=True)
                    for each in made:
                        each.rmdir()

    def extend(self, recordings: Mapping[str, Planned]) -> None:
        self.plan.recordings |= recordings
        self.plan.finished_at = None
        self.save_plan()

    def replan(self, recordings: Mapping[str, Planned]) -> None:
        """For a review, whose every result can be worked out again. Those that are not asked for go."""
        self._remove_outputs()
        for name in self.plan.files:
            if not (self.folder / name).is_dir():
                (self.folder / name).unlink(missing_ok=True)
        for place in self.plan.recordings.keys() - recordings.keys():
            for stale in (self.folder / place, self._draft(place)):
                shutil.rmtree(stale, ignore_errors=True)
        self.plan.recordings = {}
        self.extend(recordings)

    def withdraw(self, place: str) -> None:
        """Takes back a session in which nothing was recorded."""
        shutil.rmtree(self._draft(place), ignore_errors=True)
        with contextlib.suppress(OSError):
            (self.folder / place).parent.rmdir()
        del self.plan.recordings[place]
        self.save_plan()
        if not self.plan.recordings:
            (self.folder / PLAN).unlink()

    def save_plan(self) -> None:
        self._refuse_links()
        write_atomically(self.folder / PLAN, self.plan.model_dump_json(indent=1, exclude_none=True))

    def pending(self, asked: set[str]) -> set[str]:
        """Those of the places that have no `ok` recording. The plan notes how many others are reused."""
        pending, times = set(asked), []
        for place, planned in self.plan.recordings.items():
            with contextlib.suppress(InputError):  # absent or damaged
                manifest = store.load(self.folder / place).manifest
                if place not in asked or (manifest.status, manifest.fingerprint) == (
                    "ok",
                    planned.fingerprint,
                ):
                    pending.discard(place)
                    times.append(manifest.recorded_at or "")
        self.note_reuse(times)
        return pending

    def note_reuse(self, times: list[str]) -> None:
        """`times` are when the reused recordings were made."""
        if times:
            total = len(self.plan.recordings)
            self.plan.reused = Reuse(count=len(times), total=total, earliest=min(times), latest=max(times))
            self.save_plan()

    def new_draft(self, place: str) -> Path:
        """An empty folder to record into, which `add` makes part of the run."""
        shutil.rmtree(not_linked(self._draft(place)), ignore_errors=True)
        return self._draft(place)

    def add(self, place: str) -> None:
        draft, target = self._draft(place), self.folder / place
        manifest = store.read_manifest(draft)
        manifest.fingerprint = self.plan.recordings[place].fingerprint
        earlier = (run / place for run in reversed(self.earlier_runs()))
        manifest.attempts = attempts_until([target, *earlier], manifest.fingerprint)
        store.write_manifest(draft, manifest)
        self.keep_draft(place)

    def keep_draft(self, place: str) -> None:
        """It appears whole or not at all. What was in its place is kept as an attempt."""
        draft, target = self._draft(place), self.folder / place
        if target.exists():
            for part in (ATTEMPTS, Path(ATTEMPTS, place).parent, Path(ATTEMPTS, place)):
                not_linked(self.folder / part).mkdir(exist_ok=True)
            target.rename(_next_numbered(self.folder / ATTEMPTS / place, Path.exists))
        draft.rename(target)

    def write(self, name: str, content: Content) -> Path:
        """Writes one of the run's outputs, such as its report. It never replaces a file of the user's."""
        path = self.folder / name
        if path.exists() and not path.is_symlink() and not self._owns(name):
            check_output(path)
        write_atomically(path, content)
        keep_receipt(path)
        return path

    def _owns(self, name: str) -> bool:
        """A benchmark's files have no mark of ours, so its plan claims their names while they are free."""
        return (not self.plan.calls and Path(name).parts[0] in self.plan.files) or is_ours(self.folder / name)

    def mark_finished(self) -> None:
        self.plan.finished_at = now()
        self.save_plan()

    def recorded(self) -> list[Path]:
        return [folder for place in self.plan.recordings if is_recording(folder := self.folder / place)]

    def missing(self) -> list[str]:
        return [place for place in self.plan.recordings if not is_recording(self.folder / place)]

    def earlier_runs(self) -> list[Path]:
        """The oldest first."""
        numbered = (run for run in not_linked(self.folder / EARLIER).glob("*") if run.name.isdecimal())
        return sorted(filter(is_run, map(not_linked, numbered)), key=lambda run: int(run.name))

    @classmethod
    def read(cls, folder: Path) -> "Run":
        run = cls(folder, store.read_versioned(folder / PLAN, Plan))
        run._refuse_links()
        return run

    @classmethod
    def existing(cls, folder: Path, plan: Plan) -> "Run | None":
        """The folder's run, if it has one. Refuses a folder in which the plan would replace other files."""
        run = cls.read(folder) if is_run(folder) else None
        if run and _kind_of(run.plan) != _kind_of(plan):
            raise InputError(
                f"{folder}: this folder holds a run of '{run.plan.scenario}'. Choose another --out."
            )
        wanted = set(plan.files) - set(run.plan.files) if run else {*plan.files, *_OUTPUTS, ".responses"}
        if others := sorted(name for name in wanted if (folder / name).exists()):
            raise InputError(f"{folder}: this folder's {others[0]} is not a run's. Choose another --out.")
        return run

    def _draft(self, place: str) -> Path:
        return (self.folder / place).with_name(f".{Path(place).name}.draft")

    def _agent_folders(self) -> set[str]:
        return {place.partition("/")[0] for place in self.plan.recordings}

    def _refuse_links(self) -> None:
        for name in (*self._agent_folders(), *self.plan.recordings):
            not_linked(self.folder / name)

    def _remove_outputs(self) -> None:
        """They describe the run as it was, and must not outlive a command that changes it and is killed."""
        for name in _OUTPUTS:
            (self.folder / name).unlink(missing_ok=True)

    def _set_aside(self) -> Path:
        """The plan moves last, so a move that was killed half way goes on into the same folder."""
        aside = _next_numbered(not_linked(self.folder / EARLIER), is_run)
        not_linked(aside).mkdir(parents=True, exist_ok=True)
        own = map(glob.escape, self.plan.files)
        for pattern in (*_OUTPUTS, *self._agent_folders(), *_OTHER_FILES, *own, PLAN):
            for path in self.folder.glob(pattern):
                path.rename(aside / path.name)
        return aside

    def _copy_from(self, other: Path, places: list[str]) -> None:
        for noise in other.glob("noise-*.flac"):
            shutil.copy(not_linked(noise), self.folder)
        for place in places:
            if (other / place).is_dir():
                shutil.copytree(other / place, self.new_draft(place), symlinks=True)
                self._draft(place).rename(self.folder / place)

    def _killed_sessions(self) -> list[str]:
        """A script can be played again. A person's session cannot, so its draft is worth recovering."""
        planned = self.plan.recordings
        return [p for p in self.missing() if planned[p].live]

    def _recover(self) -> None:
        for place in self._killed_sessions():
            if journal.recover(not_linked(self._draft(place))):
                self.add(place)
            else:
                self.withdraw(place)


def _kind_of(plan: Plan) -> tuple[object, ...]:
    return plan.scenario, plan.responses, plan.calls


def _next_numbered(parent: Path, is_taken: Callable[[Path], bool]) -> Path:
    numbers = (int(path.name) for path in parent.glob("*") if path.name.isdecimal() and is_taken(path))
    return parent / str(max(numbers, default=0) + 1)
