"""A user's dialect set: one row for each question, which is spoken both in a dialect and in the standard."""

from dataclasses import replace
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from duplex_sim.rows import Row, heading, read_rows, read_table

FILE_NAMES = ("dialect.json", "dialect.jsonl", "dialect.csv", "dialect.tsv")


class _DialectRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(validation_alias=AliasChoices("id", "qid"))
    question: str
    answer: str = ""
    dialect: str = ""
    audio: str = ""
    standard_audio: str = Field("", validation_alias=AliasChoices("standard audio", "audio standard"))


def read_side(path: Path, standard: bool) -> list[Row]:
    """The dialect's side of each pair or the standard's, with the fields of an official question file."""
    if path.suffix.lower() in (".csv", ".tsv"):
        rows = read_table(path, ["id", "question"], otherwise=["qid", "question"])
    else:
        rows = read_rows(path)
    pairs = [(row, _parse(row)) for row in rows]
    has_answers = any(pair.answer for _, pair in pairs)
    side = []
    for row, pair in pairs:
        if has_answers and not pair.answer:
            raise row.error("this row has no answer, and others have. Give every row an answer, or none.")
        if pair.audio and pair.audio == pair.standard_audio:
            raise row.error("audio and standard_audio are the same file. Give a recording of each.")
        fields = {
            "Qid": pair.id,
            "Question": pair.question,
            "Answer": pair.answer,
            "Category": pair.dialect,
            "Audio": (pair.standard_audio if standard else pair.audio).replace("\\", "/"),
        }
        side.append(replace(row, fields=fields))
    return side


def _parse(row: Row) -> _DialectRow:
    filled = {heading(name): value for name, value in row.fields.items() if value not in (None, "")}
    return replace(row, fields=filled).parse(_DialectRow)
