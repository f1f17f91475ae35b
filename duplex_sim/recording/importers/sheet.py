"""A CSV that gives each call's file or files, whose each channel is, and any tags."""

import codecs
import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from duplex_sim.recording.importers.folder import CallFiles, as_text
from duplex_sim.rows import Row, read_table, read_text

SHEET = "calls.csv"  # at the top of a folder, it is read without being named
SUFFIXES = (".csv", ".tsv")

_FILE, _PAIR, _CHANNELS = "file", ("user file", "agent file"), ("user channel", "agent channel")
_POSITIONS = {"left": 0, "l": 0, "first": 0, "right": 1, "r": 1, "second": 1}

# Excel's plain "CSV" is Windows-1252. If that is wrong, a tag is misspelt, or a file is listed as missing.
_AS_WINDOWS = "duplex-sim-windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "backslashreplace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def with_sheets(
    sheets: Sequence[Path], found: Sequence[CallFiles], swapped: bool
) -> tuple[list[CallFiles], list[str]]:
    """The sheets' calls, then the `found` ones that they leave out; and the ids of those.

    `swapped` holds for the rows that name no channel.
    """
    tables = {sheet: read_table(sheet, [_FILE], _AS_WINDOWS, _PAIR) for sheet in sheets}
    finder, first_numbers = _FileFinder(found), {sheet: _first_number(rows) for sheet, rows in tables.items()}
    calls: list[CallFiles] = []
    claimed: dict[str, Row] = {}
    for row in itertools.chain(*tables.values()):
        named = [finder.find(name, row) for name in _file_names(row)]
        for each in named:
            if (earlier := claimed.get(place := _place(each.files[0]))) is not None:
                raise row.error(f"{each.id} is also named at {earlier.place}. Name each file once.")
            claimed[place] = row
        files = tuple(each.files[0] for each in named)
        is_swapped = len(files) == 1 and _is_swapped(row, first_numbers[row.path], swapped)
        is_stated = len(files) == 2 or any(_channel_cells(row))
        calls.append(CallFiles(named[0].id, files, is_swapped, named[0].tags | _tags(row), is_stated))
    rest = [call for call in found if _place(call.files[0]) not in claimed]
    return [*calls, *rest], [call.id for call in rest]


def is_own_sheet(path: Path) -> bool:
    """Some platforms export a calls.csv of their own, which names no files or channels."""
    words = read_text(path, _AS_WINDOWS).lower() if path.name.lower() == SHEET else ""
    return _FILE in words or "channel" in words


def _file_names(row: Row) -> list[str]:
    names = [row.fields.get(column) for column in (_FILE, *_PAIR)]
    if list(map(bool, names)) not in ([True, False, False], [False, True, True]):
        raise row.error("give either a file, or both a user_file and an agent_file.")
    return [name for name in names if name]


def _tags(row: Row) -> dict[str, str]:
    own = (_FILE, *_PAIR, *_CHANNELS, "")
    cells = {name.replace(" ", "_"): cell for name, cell in row.fields.items() if cell and name not in own}
    for name, cell in cells.items():
        if "chan" in name and cell.lower() in _POSITIONS:  # as a tag, it would swap nothing
            raise row.error(f"whose channel is '{name}'? Head this column agent_channel or user_channel.")
    return {name: " ".join(_composed(cell).split()) for name, cell in cells.items()}


def _composed(text: str) -> str:
    """A Mac stores an accent apart from its letter, and a keyboard does not."""
    return unicodedata.normalize("NFC", text)


class _FileFinder:
    """A name counts from the sheet's folder. Failing that, it is the end of one found call's path."""

    def __init__(self, found: Sequence[CallFiles]) -> None:
        self._by_path = {_place(call.files[0]): call for call in found}
        self._by_ending: dict[str, list[CallFiles]] = defaultdict(list)
        for call in found:
            parts = _composed(as_text(call.files[0].as_posix())).casefold().split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(call)

    def find(self, name: str, row: Row) -> CallFiles:
        name = name.replace("\\", "/").removeprefix("./")
        spellings = (
            row.path.parent / form for form in (name, unicodedata.normalize("NFD", name), _composed(name))
        )
        if path := next(filter(os.path.exists, spellings), None):
            return self._by_path.get(_place(path)) or CallFiles(name, (path,))
        matches = self._by_ending.get(_composed(name).casefold(), [])
        if len(matches) > 1:
            raise row.error(f"{name} could be {matches[0].id} or {matches[1].id}. Give its subfolder too.")
        return matches[0] if matches else CallFiles(name, (row.path.parent / name,))


def _channel_cells(row: Row) -> list[str]:
    """The user's and the agent's. A data frame writes 1 as 1.0."""
    return [row.fields.get(column, "").lower().removesuffix(".0") for column in _CHANNELS]


def _first_number(rows: Sequence[Row]) -> int | None:
    """Whether this sheet counts channels from 0 or from 1; None when it does not show."""
    numbers = {cell for row in rows for cell in _channel_cells(row)} & {"0", "2"}
    return {"0": 0, "2": 1}[numbers.pop()] if len(numbers) == 1 else None


def _is_swapped(row: Row, first_number: int | None, default: bool) -> bool:
    positions = _POSITIONS | ({} if first_number is None else {str(first_number + n): n for n in (0, 1)})
    answers = set()
    for column, cell, when_swapped in zip(_CHANNELS, _channel_cells(row), (1, 0), strict=True):
        if cell in positions:
            answers.add(positions[cell] == when_swapped)
        elif cell in ("0", "1", "2"):
            raise row.error(
                f"this sheet does not show whether {column} counts from 0 or 1. Write left or right."
            )
        elif cell:
            raise row.error(f"'{cell}' is no {column}. Write left or right.")
    if len(answers) > 1:
        raise row.error("the user and the agent have the same channel. Give one left, and the other right.")
    return answers.pop() if answers else default


def _place(path: Path) -> str:
    """Links are not resolved, since two links to one file are two calls."""
    return os.path.normpath(path.absolute())
