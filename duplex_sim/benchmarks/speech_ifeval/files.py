"""The official manifests and response files, and which set each of their rows belongs to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, field_validator, model_validator

from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.speech_ifeval.rules import CREATIVE_GROUPS, RULES, violation
from duplex_sim.errors import InputError
from duplex_sim.rows import Row, read_rows

FILES = {
    "closed_ended": "closed_ended_questions.jsonl",
    "creative_writing": "creative_writing.jsonl",
    "chain_of_thought": "chain-of-thought.jsonl",
    "unconstrained": "closed_ended_questions-woprompt.jsonl",
}
OFFICIAL_SIZES = {"closed_ended": 933, "creative_writing": 400, "chain_of_thought": 200, "unconstrained": 933}
TASK_ONLY = "task_only"  # closed-ended rows that have kept their label, but not their rule
UNANSWERED = "unanswered.jsonl"  # a run's failed items, which the official tools could not read


class RowFields(BaseModel):
    id: int | str | None = None
    audio_filepath: str | None = None
    textual_audio: str | None = None
    instruction: str | None = None
    dataset: str | None = None
    metric: Literal["wer", "accuracy", "open", "cot"] | None = None
    instruction_id_list: list[str] | None = None
    kwargs: list[dict[str, Any]] | None = None
    label: str | None = None
    response: str | None = None
    eval_response: str | None = None  # the official judge's stored reply

    @field_validator("label", mode="before")
    @classmethod
    def _as_text(cls, label: object) -> object:
        return str(label) if isinstance(label, int | float) else label

    @model_validator(mode="after")
    def _has_valid_rules(self) -> Self:
        if self.instruction_id_list and len(self.instruction_id_list) != len(self.kwargs or []):
            raise ValueError("'kwargs' must be a list with one object for each of 'instruction_id_list'")
        for name, arguments in self.rules:
            violation(name, arguments, "")
        return self

    @property
    def rules(self) -> list[tuple[str, dict[str, Any]]]:
        return list(zip(self.instruction_id_list or [], self.kwargs or [], strict=False))


@dataclass(frozen=True)
class Entry:
    row: Row
    fields: RowFields
    set: str

    @property
    def question(self) -> tuple[str, str, str] | None:
        """What was asked, which identifies a row where ids are absent or numbered differently."""
        audio, instruction = self.fields.audio_filepath, self.fields.instruction
        return (self.set, audio, instruction) if audio and instruction else None

    @property
    def numbered(self) -> tuple[str, str] | None:
        return None if self.fields.id is None else (self.set, str(self.fields.id))


def parse_entry(row: Row) -> Entry:
    fields = row.parse(RowFields)
    return Entry(row, fields, _set_of(row, fields))


def _set_of(row: Row, fields: RowFields) -> str:
    if fields.metric == "cot":
        return "chain_of_thought"
    if fields.instruction_id_list:
        is_creative = RULES[fields.instruction_id_list[0]].group in CREATIVE_GROUPS
        return "creative_writing" if is_creative else "closed_ended"
    if fields.metric not in ("wer", "accuracy") or row.path.name.endswith(FILES["closed_ended"]):
        raise row.error("this row needs 'instruction_id_list' and 'kwargs', or the metric 'cot'.")
    # A constrained instruction has its constraint on a second line.
    bare = "woprompt" in row.path.name or (fields.instruction and "\n" not in fields.instruction)
    return "unconstrained" if bare else TASK_ONLY


def read_responses(paths: Sequence[Path]) -> list[Entry]:
    files = dict.fromkeys(file for path in paths for file in _response_files(path))
    rows = [row for file in files for row in read_rows(file)]
    for row in rows:
        if "response" not in row.fields:
            raise row.error(f"this row needs 'response'. It has: {', '.join(row.fields) or 'no fields'}.")
    return [parse_entry(row) for row in rows]


def _response_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = (*FILES.values(), UNANSWERED)
    files = [file for name in names for file in sorted(path.glob(f"*{name}")) if file.name[0] != "."]
    if not files:
        raise InputError(f"{path}: none of {', '.join(FILES.values())} is here. Name the files themselves.")
    return files


def read_manifests(data: Path) -> tuple[dict[str, list[Entry]], Path]:
    """Returns the rows of each set that is present, and the folder that holds their audio."""
    for folder in (data / "data" / "eval_data", data / "eval_data", data):
        if found := {name: folder / file for name, file in FILES.items() if (folder / file).is_file()}:
            manifests = {name: [parse_entry(row) for row in read_rows(path)] for name, path in found.items()}
            beside = folder / "audios"
            return manifests, beside if beside.is_dir() else folder.resolve().parent / "audios"
    raise InputError(
        f"{data}: there is no eval_data/{FILES['closed_ended']} here. "
        "Give --data a clone of kehanlu/Speech-IFEval, or its data folder."
    )


def check_judge_applies(judge: object, entries: Iterable[Entry]) -> None:
    judged = any(entry.fields.metric == "cot" or entry.fields.label for entry in entries)
    refuse_option("--judge", judge, applies=judged, why="no row has a label or asks for reasoning")
