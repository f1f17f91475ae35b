"""A response as a run stores it: a folder in the place of a recording, with its speech beside it."""

import contextlib
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from duplex_sim.benchmarks.items import Answer
from duplex_sim.errors import InputError
from duplex_sim.recording.run import RESULTS, Plan, Planned, Run, is_run, locked, now, place_of
from duplex_sim.storage import write_atomically

SPEECH = "speech.wav"

_RESPONSE = "response.json"
_FORMAT_1 = ".responses"  # it held a file for each answer, and the agent's name


class StoredResponse(BaseModel):
    id: str
    fingerprint: str  # of the agent and of what it was asked
    answer: Answer | None = None
    failure: str | None = None
    asked_at: str = Field(default_factory=now)
    attempt: int = 1


def read_response(folder: Path) -> StoredResponse | None:
    """None when it is absent or damaged."""
    with contextlib.suppress(OSError, ValidationError):
        stored = StoredResponse.model_validate_json((folder / _RESPONSE).read_bytes())
        if not (stored.answer and stored.answer.speech) or (folder / SPEECH).is_file():
            return stored
    return None


def add_response(run: Run, place: str, stored: StoredResponse, wav: bytes | None) -> None:
    """It counts as a further attempt if this run or an earlier one asked the same of the same agent."""
    before = (read_response(folder / place) for folder in (run.folder, *reversed(run.earlier_runs())))
    stored.attempt += next((r.attempt for r in before if r and r.fingerprint == stored.fingerprint), 0)
    draft = run.new_draft(place)
    write_atomically(draft / _RESPONSE, stored.model_dump_json())
    if wav:
        write_atomically(draft / SPEECH, wav)
    run.keep_draft(place)


def link(source: Path, target: Path) -> None:
    """Gives a file a second name, so that hours of speech are not stored twice."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        shutil.copy(source, target)


def migrate(folder: Path, benchmark: str, files: list[str]) -> None:
    """Gives a folder of format 1 its plan, so that it can be resumed, or set aside whole."""
    old = folder / _FORMAT_1
    if is_run(folder) or not old.is_dir():
        return
    results, owner = folder / RESULTS, old / "agent.txt"
    if results.exists() and f'"benchmark": "{benchmark}'.encode() not in results.read_bytes():
        raise InputError(f"{folder}: this folder holds another benchmark's run. Choose another --out.")
    agent = owner.read_text(encoding="utf-8") if owner.exists() else ""
    plan = Plan(scenario=benchmark, responses=True, files=[_FORMAT_1, *files], finished_at=now())
    with locked(folder):
        for file in old.glob("*.json"):
            with contextlib.suppress(OSError, ValidationError):  # a damaged one is asked again
                stored = StoredResponse.model_validate_json(file.read_bytes())
                written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                stored.asked_at, place = written.isoformat(timespec="seconds"), place_of(agent, stored.id, 1)
                plan.recordings[place] = Planned(case=stored.id, agent=agent, case_version=stored.fingerprint)
                write_atomically(folder / place / _RESPONSE, stored.model_dump_json())
                if stored.answer and (speech := stored.answer.speech) and is_inside(speech):
                    plan.files.append(Path(speech).parts[0])
                    link(folder / speech, folder / place / SPEECH)
        plan.files = list(dict.fromkeys(plan.files))
        Run(folder, plan).save_plan()


def is_inside(path: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    return not Path(path).anchor and ".." not in path.replace("\\", "/").split("/") and path.isprintable()
