"""A run: a folder that holds one plan, and only the recordings that were made for that plan."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from duplex_sim import storage
from duplex_sim.checks.check import Rule
from duplex_sim.errors import InputError
from duplex_sim.floor.events import Speaker
from duplex_sim.recording import journal, store
from duplex_sim.recording.format import FORMAT, Attempt, Side
from duplex_sim.recording.store import MANIFEST, is_recording, not_linked
from duplex_sim.scenario.conditions import Noise
from duplex_sim.scenario.schema import Limits
from duplex_sim.storage import Content, digest, make_folder, move, remove_own, write_atomically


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
        if checks := store.read_findings(folder).found["checks"]:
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
    words_version: str | None = None  # the recogniser and language of an imported call's transcript
    live: bool | None = None  # a person's session

    @property
    def fingerprint(self) -> str | None:
        versions = (self.case_version, self.audio_version, self.agent_version)
        return self.agent_version and digest(*versions, *filter(None, [self.words_version]))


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
    seed: int | None = None  # of the order in which its conversations are played
    selected: bool = False  # --only left out some of the scenario's cases
    limits: Gates = Gates()  # the scenario's, with those that were given
    given_limits: Gates = Gates()  # given with a command; a command that continues the run inherits them
    recordings: dict[Place, Planned] = {}
    responses: bool | None = None  # a benchmark's run, which holds a response in place of each recording
    calls: bool | None = None  # a review, which holds a scored call in place of each recording
    not_audio: list[str] | None = None  # the other files that were among its calls
    # A review's options, which an update of it inherits.
    agent_channel: Side | None = None
    first_speaker: Speaker | None = None
    rules: list[Rule] | None = None
    language: str | None = None
    channel_taken: Side | None = None  # for the calls whose channel nobody stated
    first_taken: Speaker | None = None  # for the mono calls whose first speaker nobody stated
    files: list[FileName] = []  # what else it writes, such as a benchmark's official files
    left_out: int = 0  # cases that should be here, and that cannot be recorded
    reused: Reuse | None = None
    finished_at: str | None = None

    def inherit_gates(self, old: "Plan") -> None:
        """An earlier command's gates outrank the scenario's, and yield to this command's."""
        given = old.given_limits.model_dump(exclude_none=True)
        given |= self.given_limits.model_dump(exclude_none=True)
        self.given_limits, self.limits = Gates(**given), self.limits.model_copy(update=given)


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

SWEEP_PLOT = "conditions.svg"
CALL_TABLES = ("calls.csv", "turns.csv", "moments.csv")

LOCK = ".lock"
_ALWAYS_WRITTEN = (RESULTS, REPORT, SUMMARY)
# Each of these is made from the results, and is recognised by its content.
_OUTPUTS = (*_ALWAYS_WRITTEN, SWEEP_PLOT, *CALL_TABLES)
_PLAN_OPENING = re.compile(r'\{\s*"format": ?\d+,\s*"scenario": ?".*?",\s*"notes": ?\[')
_PLACE_FOLDERS = "*/*-" + "[0-9a-f]" * 6 + "*"  # as `safe_name` makes them


def is_run(folder: Path) -> bool:
    """By its content, since exporters write a run.json too. A damaged one is known by its recordings."""
    if not (folder / PLAN).exists():
        return False
    if _PLAN_OPENING.match(storage.opening_of(folder / PLAN)) or storage.is_ours(folder / RESULTS):
        return True
    return any(is_recording(place) or store.is_stored_call(place) for place in folder.glob(_PLACE_FOLDERS))


def noise_copy(sha256: str | None) -> str:
    """The name under which a run keeps a user's noise file."""
    return f"noise-{str(sha256)[:16]}.flac"


def new_folder(scenario: str | Path, runs: Path = Path("runs")) -> Path:
    """Where a run goes when it is given no folder."""
    name = f"{Path(scenario).resolve().stem}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path(runs, f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder for one writer. The system frees the lock however the process ends."""
    import filelock  # here, since it is slow to load and reading a run needs no lock

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give --out a folder.")
    if storage.opening_of(folder / LOCK):  # ours is empty, and locking may truncate it
        raise InputError(
            f"{folder}: this folder's {LOCK} was not written by duplex-sim. Choose another --out."
        )
    make_folder(folder)
    try:
        lock = filelock.FileLock(not_linked(folder / LOCK)).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder}: another run is writing here. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


@contextlib.contextmanager
def reserved(folder: Path) -> Iterator[Path]:
    """As `locked`, but a folder that was made for this is removed again if it never became a run."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        with locked(folder):
            yield folder
    finally:
        if made and not is_run(folder):
            remove_own(folder / LOCK)
            storage.remove_if_empty(*made)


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
        cls,
        folder: Path,
        plan: Plan,
        resume: Callable[[Planned], bool] | None = None,
        may_continue: Callable[[Plan], bool] = lambda old: True,
    ) -> Iterator["Run"]:
        """Continues an interrupted run of the same plan, and sets any other run aside.

        With `resume` the folder's recordings are reused. It says which of those that the new plan does not
        name still belong with it. Without it, `may_continue` can have an interrupted run set aside too.
        """
        with locked(folder):
            run = cls(folder, plan)
            old = cls.existing(folder, plan)
            run.take_over(old, resume, may_continue=bool(resume) or not old or may_continue(old.plan))
            yield run

    def take_over(
        self, old: "Run | None", resume: Callable[[Planned], bool] | None, may_continue: bool = True
    ) -> None:
        """Makes this plan the folder's. The old run is set aside unless all that it holds is still wanted."""
        plan, before = self.plan, old.plan.recordings if old else {}
        if resume:
            plan.recordings = {place: p for place, p in before.items() if resume(p)} | plan.recordings
        unchanged = [place for place, planned in before.items() if plan.recordings.get(place) == planned]
        interrupted = old and may_continue and not old.plan.finished_at and before == plan.recordings
        is_continued = interrupted or (resume and len(unchanged) == len(before))
        is_annotated = any(storage.was_edited(self.folder / name) for name in _OUTPUTS)
        if old and (interrupted or (resume and before.keys() & plan.recordings.keys())):
            plan.inherit_gates(old.plan)
            plan.seed = old.plan.seed if plan.seed is None else plan.seed
        aside = None
        if old and is_continued and not is_annotated:
            plan.files = list(dict.fromkeys([*old.plan.files, *plan.files]))
            # The outputs describe the run as it was, and must not outlive a command that is killed while it
            # records. A review has its new results by now, and is about to replace them.
            for name in filter(old._owns, () if plan.calls else _OUTPUTS):
                remove_own(self.folder / name)
        elif old:
            aside = old._set_aside()
        self.save_plan()
        if aside and (interrupted or resume):
            self._copy_from(aside, unchanged)

    @classmethod
    @contextlib.contextmanager
    def join(cls, folder: Path, plan: Plan) -> Iterator["Run"]:
        """For a run that grows as it goes, by `extend`. `plan` starts it, if the folder holds none."""
        with reserved(folder):
            run = cls.existing(folder, plan) or cls(folder, plan)
            run._recover()
            yield run

    def extend(self, recordings: Mapping[str, Planned]) -> None:
        self.plan.recordings |= recordings
        self.plan.finished_at = None
        self.save_plan()

    def withdraw(self, place: str) -> None:
        """Takes back a session in which nothing was recorded."""
        remove_own(self.draft(place))
        storage.remove_if_empty((self.folder / place).parent)
        del self.plan.recordings[place]
        self.save_plan()
        if not self.plan.recordings:
            remove_own(self.folder / PLAN)

    def save_plan(self) -> None:
        self._refuse_links()
        write_atomically(self.folder / PLAN, self.plan.model_dump_json(indent=1, exclude_none=True))

    def pending(self, asked: set[str]) -> set[str]:
        """Those of the places that have no `ok` recording. The plan notes how many others are reused."""
        pending, times = set(asked), []
        for place, planned in self.plan.recordings.items():
            with contextlib.suppress(InputError):  # absent or damaged
                manifest = store.load(self.folder / place).manifest
                is_current = manifest.status == "ok" and manifest.fingerprint == planned.fingerprint
                if place not in asked or is_current:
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

    def draft(self, place: str) -> Path:
        """Where a place is made, until `keep_draft` makes it part of the run."""
        return not_linked((self.folder / place).with_name(f".{Path(place).name}.draft"))

    def new_draft(self, place: str) -> Path:
        remove_own(self.draft(place))
        return self.draft(place)

    def drop_drafts(self, keeping: Iterable[str]) -> None:
        """Removes the drafts that stopped commands have left behind, except those of some places."""
        kept = set(map(self.draft, keeping))
        for name in self._agent_folders():
            for draft in (self.folder / name).glob(".*-" + "[0-9a-f]" * 6 + "*.draft"):
                if draft not in kept:
                    remove_own(draft)

    def add(self, place: str) -> None:
        draft, target = self.draft(place), self.folder / place
        manifest = store.read_manifest(draft)
        manifest.fingerprint = self.plan.recordings[place].fingerprint
        earlier = (run / place for run in reversed(self.earlier_runs()))
        manifest.attempts = attempts_until([target, *earlier], manifest.fingerprint)
        store.write_manifest(draft, manifest)
        self.keep_draft(place)

    def keep_draft(self, place: str) -> None:
        """It appears whole or not at all. What was in its place is kept as an attempt."""
        draft, target = self.draft(place), self.folder / place
        if target.exists():
            for part in (ATTEMPTS, Path(ATTEMPTS, place).parent, Path(ATTEMPTS, place)):
                not_linked(self.folder / part)
            move(target, _next_numbered(self.folder / ATTEMPTS / place))
        move(draft, target)

    def write(self, name: str, content: Content) -> Path:
        """Writes one of the run's outputs, such as its report. It never replaces a file of the user's."""
        path = self.folder / name
        if path.exists() and not path.is_symlink() and not self._owns(name):
            storage.check_output(path)
        write_atomically(path, content)
        storage.keep_receipt(path)
        return path

    def own_paths(self) -> list[Path]:
        """All that the run has written and is still there. Anything else in its folder is the user's."""
        places = [*self.plan.recordings, *(f"{ATTEMPTS}/{place}" for place in self.plan.recordings)]
        names = [*filter(self._owns, (*_OUTPUTS, *self.plan.files)), *places, *self._noise_copies()]
        return [path for name in dict.fromkeys(names) if (path := self.folder / name).exists()]

    def _owns(self, name: str) -> bool:
        """A benchmark's files have no mark of ours, so its plan claims their names while they are free."""
        is_claimed = name not in _OUTPUTS and Path(name).parts[0] in self.plan.files
        return is_claimed or storage.is_ours(self.folder / name)

    def _noise_copies(self) -> set[str]:
        """The files that hold a noise which one of the recordings names."""
        names, found = set(), {path.name for path in self.folder.glob(noise_copy("*"))}
        for folder in self.recorded() if found else ():
            with contextlib.suppress(InputError):  # damaged
                conditions = store.read_manifest(folder).case.conditions or ()
                names |= {noise_copy(each.sha256) for each in conditions if isinstance(each, Noise)}
        return names & found

    def mark_finished(self) -> None:
        self.plan.finished_at = now()
        self.save_plan()

    def recorded(self) -> list[Path]:
        folders = (self.folder / place for place in self.plan.recordings)
        return [folder for folder in folders if (folder / MANIFEST).exists()]

    def missing(self) -> list[str]:
        return [place for place in self.plan.recordings if not (self.folder / place / MANIFEST).exists()]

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
        for name in (*plan.files, *_ALWAYS_WRITTEN, *([] if run else [PLAN, ".responses"])):
            path = folder / name
            if path.exists() and not (run and (path.is_symlink() or run._owns(name))):
                raise InputError(
                    f"{folder}: this folder's {name} was not written by duplex-sim. Choose another --out."
                )
        return run

    def _agent_folders(self) -> set[str]:
        return {place.partition("/")[0] for place in self.plan.recordings}

    def _refuse_links(self) -> None:
        for name in (*self._agent_folders(), *self.plan.recordings):
            not_linked(self.folder / name)

    def _set_aside(self) -> Path:
        """The plan is copied first, so a move that is killed half way leaves two runs that both open."""
        aside, own = _next_numbered(not_linked(self.folder / EARLIER)), self.own_paths()
        storage.copy_own(self.folder / PLAN, aside / PLAN)
        for path in filter(Path.exists, own):
            for parent in path.relative_to(self.folder).parents[:-1]:
                not_linked(self.folder / parent)
            move(path, aside / path.relative_to(self.folder))
        agents = [self.folder / top / name for top in ("", ATTEMPTS) for name in self._agent_folders()]
        had_attempts = (aside / ATTEMPTS).exists()
        storage.remove_if_empty(*agents, *[self.folder / ATTEMPTS] * had_attempts)
        return aside

    def _copy_from(self, other: Path, places: list[str]) -> None:
        for noise in other.glob(noise_copy("*")):
            storage.copy_own(not_linked(noise), self.folder / noise.name)
        for place in places:
            if (other / place).is_dir():
                storage.copy_own(other / place, self.new_draft(place))
                self.keep_draft(place)

    def _killed_sessions(self) -> list[str]:
        """A script can be played again. A person's session cannot, so its draft is worth recovering."""
        return [place for place in self.missing() if self.plan.recordings[place].live]

    def _recover(self) -> None:
        for place in self._killed_sessions():
            if journal.recover(self.draft(place)):
                self.add(place)
            else:
                self.withdraw(place)


def _kind_of(plan: Plan) -> tuple[object, ...]:
    return plan.scenario, plan.responses, plan.calls


def _next_numbered(parent: Path) -> Path:
    numbers = (int(path.name) for path in parent.glob("*") if path.name.isdecimal())
    return parent / str(max(numbers, default=0) + 1)
