"""Data and response files as people save them, read so that every fault names its file and line."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from duplex_sim.errors import InputError, first_fault

Form = TypeVar("Form", bound=BaseModel)
K = TypeVar("K", bound=Hashable)

_SPACE = re.compile(r"\s*")
_CURE = "Each row must be one JSON object, on a line of its own or in one array."


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    fields: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def parse(self, form: type[Form]) -> Form:
        try:
            return form.model_validate(self.fields)
        except ValidationError as error:
            field, fault, kind = first_fault(error)
            if kind == "missing":
                has = ", ".join(self.fields) or "no fields"
                raise self.error(f"this row needs '{field}'. It has: {has}.") from None
            raise self.error(f"'{field}' is not valid. {fault}." if field else f"{fault}.") from None


def read_text(path: Path, errors: str = "strict") -> str:
    """In any encoding that JSON allows, with every kind of line end turned into a newline."""
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder; give a file' if path.is_dir() else 'no such file'}.")
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path}: this is not text. Save it as UTF-8 text: CSV for a sheet, or else JSON.")
    # Concatenated files keep a byte order mark at the start of each part.
    return re.sub(r"\r\n?", "\n", text).replace("\n\ufeff", "\n")


def read_rows(path: Path) -> list[Row]:
    """JSONL or a JSON array, whatever the file's name says. A file without rows is an error."""
    text = read_text(path)
    rows, line, counted = [], 1, 0
    for start, value in _values(text, path):
        line, counted = line + text.count("\n", counted, start), start
        if not isinstance(value, dict):
            raise InputError(f"{path}:{line}: this row is not an object. {_CURE}")
        rows.append(Row(path, line, value))
    if not rows:
        raise InputError(f"{path}: this file holds no rows.")
    return rows


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    def skip(position: int) -> int:
        return match.end() if (match := _SPACE.match(text, position)) else position

    def fault(position: int, what: str) -> InputError:
        line = text.count("\n", 0, min(position, len(text.rstrip()))) + 1
        return InputError(f"{path}:{line}: not valid JSON ({what}). {_CURE}")

    # Python writes a data frame's empty cell as NaN, which must not become the text "nan".
    decoder = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))
    at = skip(0)
    if in_array := text.startswith("[", at):
        at = skip(at + 1)
    while at < len(text) and not (in_array and text[at] == "]"):
        try:
            value, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            # A row of JSONL that was cut short is noticed only on the next line.
            raise fault(error.pos if in_array else at, _cause(error)) from None
        except (ValueError, RecursionError):
            raise fault(at, "too large a number, or too deeply nested") from None
        yield at, value
        at = skip(end)
        if in_array and text.startswith(",", at):
            at = skip(at + 1)
    if in_array and text[at:].strip() != "]":
        raise fault(at, "more follows the array" if at < len(text) else "the array is cut short")


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("```", "//", "/*", "#")):
        return "remove the comment or code fence"
    if after.startswith(",") or (before.endswith(",") and after.startswith(("}", "]"))):
        return "remove the spare comma"
    if after.startswith("'"):
        return "text needs double quotes"
    return error.msg.removesuffix(" at")


def first_of_each(rows: Iterable[Row], key: Callable[[Row], K]) -> tuple[dict[K, Row], list[str]]:
    """The first row with each key, and a description of every later one."""
    first: dict[K, Row] = {}
    repeats = []
    for row in rows:
        if first.setdefault(name := key(row), row) is not row:
            repeats.append(f"{name} ({row.place})")
    return first, repeats


def read_table(
    path: Path, columns: Sequence[str], errors: str = "strict", otherwise: Sequence[str] = ()
) -> list[Row]:
    """The header must hold all of `columns`, or all of `otherwise`. Fields are named by `heading`."""
    choices = [names for names in (columns, otherwise) if names]
    text = read_text(path, errors)
    for separator in ",;\t|":
        # Only the rows are read strictly, since the separator is known by then.
        for start, cells in _lines(path, text, separator, strict=False):
            header = _headings(cells)
            if any(set(names) <= set(header) for names in choices):
                if twice := [name for name in (*columns, *otherwise) if header.count(name) > 1]:
                    raise InputError(f"{path}:{start}: two columns are headed '{twice[0]}'. Rename one.")
                lines = _lines(path, text, separator, strict=True)
                # Files that were joined repeat their header.
                body = {line: row for line, row in lines if line > start and _headings(row) != header}
                return _rows(path, header, body)
    wanted = " or ".join(", ".join(names) for names in choices)
    raise InputError(f"{path}: no row holds the headings {wanted}. Put them above the rows.")


def _lines(path: Path, text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1  # where the next row starts
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}. Check this row's quotation marks.") from None


def heading(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", cell).replace("_", " ")
    return plain.partition("(")[0].strip("\ufeff ").lower()


def _headings(cells: list[str]) -> list[str]:
    return [heading(cell) for cell in cells]


def _rows(path: Path, header: list[str], body: dict[int, list[str]]) -> list[Row]:
    if not body:
        raise InputError(f"{path}: this table has no rows under its header.")
    # A separator inside a cell moves the later cells along, and the one that falls off the end may be empty.
    widest = max(len(header), min(map(len, body.values())))
    for line, cells in body.items():
        if len(cells) > widest or any(cells[len(header) :]):
            raise InputError(
                f"{path}:{line}: this row has {len(cells)} cells, and the header {len(header)}. "
                'Remove the spare one, or quote a cell that holds the separator, as in "7,5".'
            )
    blank = dict.fromkeys(header, "")
    return [Row(path, line, blank | dict(zip(header, cells, strict=False))) for line, cells in body.items()]
