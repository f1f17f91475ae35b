"""A CSV that gives each call's file or files, whose each channel is, and any tags."""

import codecs
import functools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from duplex_sim.errors import InputError
from duplex_sim.recording.calls import CallFiles, as_text, first_few
from duplex_sim.rows import Row, read_table, read_text
from duplex_sim.storage import is_ours, opening_of

SHEET = "calls.csv"  # it applies to the calls in and below its folder, without being named
_SPELLINGS = (SHEET, SHEET.capitalize(), SHEET.upper(), "calls.CSV", "Calls.CSV")
SUFFIXES = (".csv", ".tsv")

_FILE, _PAIR, _CHANNELS = "file", ("user file", "agent file"), ("user channel", "agent channel")
_POSITIONS = {"left": 0, "l": 0, "first": 0, "right": 1, "r": 1, "second": 1}

# Excel's plain "CSV" is Windows-1252. If that is wrong, a tag is misspelt, or a file is listed as missing.
_AS_WINDOWS = "duplex-sim-windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "backslashreplace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def is_sheet(path: Path) -> bool:
    """Whether this is a calls.csv of the user's. A review writes a table of the same name."""
    return path.name.lower() == SHEET and bool(opening_of(path)) and not is_ours(path)


def with_sheets(
    calls: list[CallFiles], named: Sequence[Path], found: Sequence[Path]
) -> tuple[list[CallFiles], list[Path], list[str]]:
    """The calls with their sheets' files, channels and tags; the sheets that were read; and notes.

    `named` sheets were on the command line, and `found` ones are in the folders that were. A calls.csv
    above the calls applies too, but adds no calls. A nearer sheet outranks a farther, and a named one all.
    """
    folders_above = functools.cache(_folders_above)
    for sheet in named:  # to learn its files, since other sheets may speak of them too
        calls = _applied(sheet, calls, adds_calls=True)[0]
    inside = {_place(sheet): sheet for sheet in found}
    folders = {each for call in calls for each in folders_above(call.files[0].parent)}
    above = {_place(path): path for each in folders for name in _SPELLINGS if is_sheet(path := each / name)}
    unnamed = {place: path for place, path in (above | inside).items() if place not in map(_place, named)}
    read, listed, notes = [], set[Path](), []
    for place in sorted(unnamed, key=lambda place: (len(place.parts), place)):
        sheet, below, others = unnamed[place], list[CallFiles](), list[CallFiles]()
        for call in calls:
            (below if place.parent in folders_above(call.files[0].parent) else others).append(call)
        if _concerns(sheet, below, is_inside=place in inside):
            below, own = _applied(sheet, below, adds_calls=place in inside and not named)
            calls, listed = [*others, *below], listed | own
            read += [sheet] * bool(own)
            if own and place not in inside:
                notes.append(f"Channels and tags were read from {as_text(os.path.relpath(sheet))}.")
    for sheet in named:
        calls, own = _applied(sheet, calls, adds_calls=True)
        listed |= own
    if (named or read) and (left := [call.id for call in calls if _place(call.files[0]) not in listed]):
        notes.append(
            f"Calls that the CSV leaves out, and that have no tags: {len(left)} ({first_few(left)})."
        )
    return calls, [*named, *read], notes


def _folders_above(folder: Path) -> set[Path]:
    """The folder and its parents, both as it was named and where its links lead."""
    named = Path(os.path.normpath(folder.absolute()))
    return {Path(os.path.realpath(each)) for each in (named, *named.parents)} | {
        *_place(folder / "x").parents
    }


def _concerns(sheet: Path, calls: Sequence[CallFiles], is_inside: bool) -> bool:
    """Whether a calls.csv that nobody named must be read. Some platforms export one that names no files."""
    try:
        text = _composed(read_text(sheet, _AS_WINDOWS)).casefold()
    except (InputError, OSError):
        if is_inside:
            raise
        return False
    names = (_composed(as_text(call.files[0].name)).casefold() for call in calls)
    return (_FILE in text or "channel" in text) and (is_inside or any(name in text for name in names))


def _applied(sheet: Path, calls: list[CallFiles], adds_calls: bool) -> tuple[list[CallFiles], set[Path]]:
    """The calls, with those that the sheet names first and in its order; and the files that it names."""
    rows = read_table(sheet, [_FILE], _AS_WINDOWS, _PAIR)
    finder, first_number = _FileFinder(calls), _first_number(rows)
    known = {_place(call.files[0]) for call in calls}
    listed: list[CallFiles] = []
    claimed: dict[Path, Row] = {}
    for row in rows:
        named = [finder.find(name, row) for name in _file_names(row)]
        if not adds_calls and known.isdisjoint(_place(each.files[0]) for each in named):
            continue
        for each in named:
            if (earlier := claimed.get(place := _place(each.files[0]))) is not None:
                raise row.error(f"{each.id} is also named at {earlier.place}. Name each file once.")
            claimed[place] = row
        call = replace(named[0], tags=named[0].tags | _tags(row))
        if named[1:]:
            call.files, call.swapped, call.channel_stated = tuple(n.files[0] for n in named), False, True
        elif any(_channel_cells(row)):
            call.swapped, call.channel_stated = _is_swapped(row, first_number), True
        listed.append(call)
    return [*listed, *(call for call in calls if _place(call.files[0]) not in claimed)], set(claimed)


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
            parts = _composed(as_text(call.files[0].absolute().as_posix())).casefold().split("/")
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


def _is_swapped(row: Row, first_number: int | None) -> bool:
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
    return answers.pop()


def _place(path: Path) -> Path:
    """The file itself is not resolved, since two links to one file are two calls."""
    return Path(os.path.realpath(path.parent), path.name)
