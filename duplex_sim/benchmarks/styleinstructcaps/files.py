"""The five evaluation sets, their Parquet files, and the official response file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError, describe, require
from duplex_sim.rows import Row, first_of_each, read_rows

HOLISTIC = "holistic_creative_synthesis"
TASKS = (
    "speaker_idiosyncratic_style",
    "situational_contextual_style",
    "expressive_emotional_style",
    "linguistic_pragmatic_style",
    "perceptual_listener_centric_style",
    HOLISTIC,
)
JUDGED_AXES = ("groundedness", "hallucination", "instruction-following")
SPEAKER_AXES = ("verification", "consistency")


class EvalSet(NamedTuple):
    name: str
    config: str  # the dataset's name for it
    prefix: str  # of its metrics
    axes: tuple[str, ...]


META = EvalSet("meta", "StyleInstructCaps-MetaSet", "", JUDGED_AXES)
SPEAKERS = EvalSet("speakers", "VCTK_speaker_prompts", "", SPEAKER_AXES)
BALANCED = EvalSet("balanced", "In_domain_balanced_set", "balanced_", SPEAKER_AXES)
UNSEEN_AUDIO = EvalSet("unseen-audio", "Gigaspeech_SpeechCraft_captions", "unseen_audio_", JUDGED_AXES)
UNSEEN_PROMPTS = EvalSet(
    "unseen-prompts", "VCTK_unseen_prompts", "unseen_prompts_", ("instruction-following",)
)
SETS = (META, SPEAKERS, BALANCED, UNSEEN_AUDIO, UNSEEN_PROMPTS)


def task_of(key: str) -> str | None:
    """Returns the task that a caption's key names, if any. The data spells the holistic task in two ways."""
    task = re.sub(r"^prompt\d+_", "", key).removesuffix("_instruction").replace(f"{HOLISTIC}_style", HOLISTIC)
    return task if task in TASKS else None


def instructions(fields: Mapping[str, Any]) -> dict[str, str]:
    """A dataset row's instructions, by the key that each one's caption gets."""
    return {
        column.removesuffix("_instruction"): text
        for column, text in fields.items()
        if column.endswith("_instruction") and isinstance(text, str) and text.strip()
    }


def read_sets(data: Path) -> dict[EvalSet, list[Row]]:
    """Reads whichever sets are in a copy of the dataset."""
    found = {}
    for one in SETS:
        folders = (data / "data" / one.config, data / one.config, data.absolute())
        files = [f for d in folders if d.name == one.config for f in sorted(d.glob("test*.parquet"))]
        if rows := [row for path in files for row in _parquet_rows(path)]:
            found[one] = rows
    if not found:
        raise InputError(f"{data}: no set is there. Expected files like data/{META.config}/test-*.parquet.")
    return found


def _parquet_rows(path: Path) -> Iterator[Row]:
    parquet = require("pyarrow.parquet", "bench", "Reading Parquet files")
    try:
        table = parquet.ParquetFile(path).read().to_pylist()
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: not a Parquet file ({describe(error)}). Download it again; a clone needs Git LFS."
        ) from None
    for number, fields in enumerate(table, 1):
        row = Row(path, number, fields)
        if not (isinstance(audio := fields.get("relative_audio_path"), str) and audio):
            raise row.error("this row needs 'relative_audio_path'.")
        if not instructions(fields):
            raise row.error("this row has no instruction. Their columns' names end in _instruction.")
        yield row


def clip_name(fields: Mapping[str, Any]) -> str:
    return "/".join(str(part) for part in (fields.get("source"), fields.get("relative_audio_path")) if part)


_TRAINING_CORPORA = {"emilia", "voxceleb", "ears", "expresso"}


class Caption(BaseModel):
    used_instruction: str | None = None
    generated_caption: str | None

    @property
    def text(self) -> str:
        return re.sub(r"</?s>", "", self.generated_caption or "").encode(errors="replace").decode().strip()


class Record(BaseModel):
    wav_path: str = Field(validation_alias=AliasChoices("wav_path", "relative_audio_path", "audio_path"))
    status: str | None = None
    generated_captions: dict[str, Caption]
    metadata: dict[str, Any] = {}
    speakerid: str | int | None = None
    ground_truth_caption: str | None = None

    @property
    def speaker(self) -> str | None:
        # A data frame writes 225 as 225.0 once its column has a gap.
        given = (name for name in (self.metadata.get("speakerid"), self.speakerid) if name is not None)
        return next(filter(None, (str(name).strip().removesuffix(".0") for name in given)), None)

    @property
    def facts(self) -> dict[str, Any]:
        """All that is known of the clip."""
        reference = {"ground_truth_caption": self.ground_truth_caption} if self.ground_truth_caption else {}
        return reference | self.metadata

    @property
    def texts(self) -> dict[str, str]:
        """The captions that are not empty, by key."""
        return {key: caption.text for key, caption in self.generated_captions.items() if caption.text}

    def answered(self, key: str) -> bool:
        """An empty caption is the model's own answer, unless the record says that it failed."""
        caption = self.generated_captions.get(key)
        if caption is None or caption.generated_caption is None:
            return False
        return bool(caption.text) or (self.status or "success").strip().lower() == "success"


def read_responses(paths: Sequence[Path], results: BenchResults) -> dict[EvalSet, list[Record]]:
    """One model's files. Those of the same set are joined."""
    rows: dict[EvalSet, list[Row]] = {}
    for path in (file for given in paths for file in _response_files(given)):
        found = read_rows(path)
        if len(found) == 1 and "annotation" in found[0].fields:
            raise found[0].error("the records must be one JSON array. Take them out of 'annotation'.")
        rows.setdefault(_set_of(path, [row.parse(Record) for row in found]), []).extend(found)
    records = {}
    for one, found in rows.items():
        first, repeats = first_of_each(found, lambda row: row.parse(Record).wav_path)
        results.problem(
            "duplicate_responses", repeats, "records repeat a clip, whose first is the one scored"
        )
        records[one] = [row.parse(Record) for row in first.values()]
    return records


def _response_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (files := [file for one in SETS if (file := path / f"{one.config}.json").is_file()]):
        raise InputError(f"{path}: this folder has no file like {META.config}.json. Name the files.")
    return files


def _set_of(path: Path, records: Sequence[Record]) -> EvalSet:
    """A response file does not state its set, so the set is inferred from its name, keys and sources."""
    if named := [one for one in SETS if one.config.lower() in path.stem.lower()]:
        return named[0]
    keys = {key for record in records for key in record.generated_captions}
    sources = {str(record.metadata.get("source")).lower() for record in records}
    if not any(re.match(r"prompt\d+_", key) for key in keys):
        unseen = "eval_giga" in sources or all("ground_truth_caption" in record.facts for record in records)
        return UNSEEN_AUDIO if unseen else META
    if set(map(task_of, keys)) - {TASKS[0], None}:
        return UNSEEN_PROMPTS
    return BALANCED if sources & _TRAINING_CORPORA else SPEAKERS


def report_gaps(one: EvalSet, records: Sequence[Record], data: Sequence[Row], results: BenchResults) -> None:
    """Counts missing and empty captions. Without `data`, each record's metadata says what was asked."""
    usual = dict.fromkeys(key for record in records for key in record.generated_captions)
    by_clip = {clip_name(record.metadata): record for record in records}
    asked = {clip_name(row.fields): row.fields for row in data}
    missing = [f"{clip} {key}" for clip in asked if clip not in by_clip for key in instructions(asked[clip])]
    empty = []
    for record in records:
        fields: Mapping[str, Any] = asked.get(clip_name(record.metadata), record.metadata)
        spelt = {_spelling(key): key for key in record.generated_captions}
        for key in instructions(fields) or usual:
            if not record.answered(key := spelt.get(_spelling(key), key)):
                missing.append(f"{record.wav_path} {key}")
            elif key not in record.texts:
                empty.append(f"{record.wav_path} {key}")
    results.problem(
        "missing_responses", missing, f"captions of the {one.name} set are missing, and not scored"
    )
    what = f"captions of the {one.name} set are empty, and count only for instruction following"
    results.problem("empty_captions", empty, what)
    if data:
        unknown = [r.wav_path for r in records if clip_name(r.metadata) not in asked]
        results.problem("unknown_responses", unknown, "records are scored, but match nothing in --data")


def _spelling(key: str) -> str:
    return key.removesuffix("_instruction").removesuffix("_style")


def with_speaker(records: Sequence[Record], results: BenchResults) -> list[Record]:
    nameless = [record.wav_path for record in records if not record.speaker]
    results.problem("without_speaker", nameless, "records have no speakerid, and are left out")
    return [record for record in records if record.speaker]
