"""A run's folder: `run.json` lists the recordings that were asked for, at AGENT/CASE."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import filelock
from pydantic import BaseModel, Field

from duplex_sim.errors import InputError
from duplex_sim.recording.format import FORMAT
from duplex_sim.recording.store import MANIFEST, not_linked, read_versioned
from duplex_sim.scenario.load import Scenario
from duplex_sim.scenario.schema import Limits
from duplex_sim.storage import digest, write_atomically

INDEX = "run.json"

_LONGEST_NAME = 60
_Place = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}/[A-Za-z0-9_-]{1,100}$")]


class RunIndex(BaseModel):
    format: int = FORMAT
    scenario: str
    notes: list[str] = []
    limits: Limits = Limits()
    recordings: dict[_Place, str] = {}  # case ids by place


def place_of(agent: str, case_id: str, repeat: int) -> str:
    """Where a recording lives, relative to its run. No name can leave the folder or collide with another."""
    return f"{_safe_name(agent)}/{_safe_name(case_id, repeat)}"


def _safe_name(name: str, repeat: int = 1) -> str:
    # The digest keeps apart names that differ only in letter case, and turns those that Windows reserves
    # into others. Where characters were lost, thousands of names may read the same, so it is longer.
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:_LONGEST_NAME] or "x"
    digits = 6 if readable == name else 12
    return f"{readable}{f'-r{repeat}' if repeat > 1 else ''}-{digest(name, repeat)[:digits]}"


def new_folder(scenario: str | Path, runs: Path = Path("runs")) -> Path:
    """Where a run goes when it is given no folder."""
    name = f"{Path(scenario).resolve().stem}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path(runs, f"{name}-{number}" if number > 1 else name) for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


@contextmanager
def writing_to(run: Path) -> Iterator[None]:
    """Holds the folder for one run. The system frees the lock however the process ends."""
    if run.exists() and not run.is_dir():
        raise InputError(f"{run}: this is a file. Give --out a folder.")
    run.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(run / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{run}: another run is writing here. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


def announce(run: Path, scenario: Scenario, places: Mapping[str, str]) -> None:
    """Lists what is about to be recorded, so that an unfinished run can be told from a whole one.

    Earlier recordings stay listed while the scenario still has their case. None is deleted.
    """
    index = read_index(run) if (run / INDEX).exists() else RunIndex(scenario=scenario.name)
    if index.scenario != scenario.name:
        raise InputError(f"{run}: this folder holds a run of '{index.scenario}'. Choose another --out.")
    index.notes, index.limits = scenario.notes, scenario.limits
    kept = {place: case_id for place, case_id in index.recordings.items() if case_id in scenario.folders}
    index.recordings = {**kept, **places}
    _refuse_links(run, places)
    write_atomically(run / INDEX, index.model_dump_json(indent=1, exclude_none=True))


def read_index(run: Path) -> RunIndex:
    index = read_versioned(run / INDEX, RunIndex)
    _refuse_links(run, index.recordings)
    return index


def _refuse_links(run: Path, places: Collection[str]) -> None:
    for folder in (*{place.partition("/")[0] for place in places}, *places):
        not_linked(run / folder)


def is_recording(folder: Path) -> bool:
    return (folder / MANIFEST).exists()
