"""The benchmark's folders. Each sample has one, and its files show which task it belongs to."""

import json
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from duplex_sim.audio.files import MAX_HOURS
from duplex_sim.benchmarks.full_duplex_bench.official import Word
from duplex_sim.errors import InputError, first_fault
from duplex_sim.floor.spans import Span
from duplex_sim.recording.run import is_run
from duplex_sim.rows import read_text
from duplex_sim.timebase import from_s

T = TypeVar("T")
Task = Literal["pause", "turn-taking", "interruption", "backchannel", "overlap"]

NAME = "full-duplex-bench"
INPUT, OUTPUT, TRANSCRIPT = "input.wav", "output.wav", "output.json"
RATING, BEHAVIOUR = "rating.json", "content_tag.json"
CLEAN = "clean_"  # begins the names of v1.5's files without the overlap
OUTPUTS = "outputs"  # the folder of a run that holds its samples, in the benchmark's layout
DISTRIBUTION = "icc_gt_distribution.json"
MARKS: dict[Task, str] = {
    "pause": "pause.json",
    "turn-taking": "turn_taking.json",
    "interruption": "interrupt.json",
    "overlap": "metadata.json",
}

_DEEPEST = 3  # DIR/version/subset/sample
_LONGEST_S = MAX_HOURS * 3600
_Seconds = Annotated[float, Field(allow_inf_nan=False, gt=-_LONGEST_S, lt=_LONGEST_S)]


class TimedWord(BaseModel):
    text: str
    timestamp: tuple[_Seconds, _Seconds | None]


class Transcript(BaseModel):
    text: str = ""
    chunks: list[TimedWord]
    recogniser: str | None = None  # only our own files name it

    @property
    def words(self) -> list[Word]:
        return [Word(chunk.text, *chunk.timestamp) for chunk in self.chunks]


class Mark(BaseModel):
    """The moment that a sample is about. For an interruption, also the user's earlier and new words."""

    # v1.5 has its own names for the same things.
    timestamp: tuple[_Seconds, _Seconds] = Field(validation_alias=AliasChoices("timestamp", "timestamps"))
    context: str = Field("", validation_alias=AliasChoices("context", "context_text"))
    interrupt: str = Field("", validation_alias=AliasChoices("interrupt", "current_turn_text"))

    @property
    def span(self) -> Span:
        return Span(*map(from_s, self.timestamp))


class Subset(NamedTuple):
    folder: Path
    samples: list[Path]
    task: Task


def find_subsets(root: Path, task: Task | None, limit: int | None = None) -> list[Subset]:
    """`root` is a run, a sample, a subset or a folder of subsets.

    `task` states the task of a lone subset. Among several, it leaves out those whose files show another.
    """
    if not root.is_dir():
        raise InputError(f"{root}: no such folder. Give the one that holds the samples, as in DIR/1/{INPUT}.")
    if is_run(root) and (root / OUTPUTS).is_dir():
        root = root / OUTPUTS
    if not (found := {root.resolve().parent: [root]} if _is_sample(root) else _samples_in(root, _DEEPEST)):
        raise InputError(f"{root}: there is no sample here. Each is a folder, as in {root / '1' / INPUT}.")
    subsets = []
    for folder, samples in found.items():
        shown = _shown_task(folder, samples)
        if (its_task := task or shown) is None:
            cure = "Give --task pause, turn-taking, interruption, backchannel or overlap."
            raise InputError(f"{folder}: its files do not show which task this is. {cure}")
        if len(found) == 1 or shown in (its_task, None):
            subsets.append(Subset(folder, samples[:limit], its_task))
    if not subsets:
        raise InputError(f"{root}: no subset here is of the task {task}. Leave --task out.")
    return subsets


def _shown_task(folder: Path, samples: list[Path]) -> Task | None:
    tasks = [task for task, name in MARKS.items() if any((sample / name).exists() for sample in samples)]
    if not tasks and "backchannel" in folder.resolve().name.lower():
        return "backchannel"
    return tasks[0] if len(tasks) == 1 else None


def _samples_in(folder: Path, depth: int) -> dict[Path, list[Path]]:
    inner = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))]
    inner.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name))
    if any(map(_is_sample, inner)):  # a numbered folder that has lost its files is still a sample
        return {folder: [path for path in inner if _is_sample(path) or path.name.isdigit()]}
    return dict(pair for path in inner if depth > 1 for pair in _samples_in(path, depth - 1).items())


def _is_sample(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (INPUT, OUTPUT, TRANSCRIPT, *MARKS.values()))


def read_json(path: Path, shape: type[T]) -> T:
    if not path.is_file():
        raise InputError(f"{path}: this file is missing. Restore it, or check --task.")
    try:
        return TypeAdapter(shape).validate_python(json.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        cause = first_fault(error)
    raise InputError(f"{path}: this is not as Full-Duplex-Bench writes it ({cause}). Correct or restore it.")


def read_marks(sample: Path, task: Task) -> list[Mark]:
    """The benchmark scores pauses without reading their marks, so those alone may be missing."""
    if task == "backchannel" or (task == "pause" and not (sample / MARKS[task]).exists()):
        return []
    if task == "overlap":
        return [read_json(sample / MARKS[task], Mark)]
    if not (marks := read_json(sample / MARKS[task], list[Mark])) and task != "pause":
        raise InputError(f"{sample / MARKS[task]}: this list of marks is empty. Restore it.")
    return marks


def transcribed_from(sample: Path) -> int:
    """The interruption task's transcript begins where the interruption ends."""
    return read_marks(sample, "interruption")[0].span.end if (sample / MARKS["interruption"]).exists() else 0


def read_distribution(path: Path) -> dict[str, list[float]]:
    """For each backchannel sample, a histogram of when people backchannel to it."""
    histograms = read_json(path, dict[str, list[Annotated[float, Field(ge=0, allow_inf_nan=False)]]])
    if empty := [name for name, values in histograms.items() if not any(values)]:
        raise InputError(f"{path}: the histogram of {empty[0]} has no value above 0. Restore the file.")
    return histograms
