"""A CSV that gives each call's file or files, whose each channel is, its date, and any tags."""

import codecs
import contextlib
import functools
import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from duplex_sim.errors import InputError
from duplex_sim.floor.events import Speaker
from duplex_sim.recording.calls import CallFiles, as_text, first_few, refuse_too_many
from duplex_sim.rows import Row, heading, read_table, read_text
from duplex_sim.storage import is_ours, opening_of

SHEET = "calls.csv"  # it applies to the calls in and below its folder, without being named
_SPELLINGS = (SHEET, SHEET.capitalize(), SHEET.upper(), "calls.CSV", "Calls.CSV")
SUFFIXES = (".csv", ".tsv")

_FILE, _PAIR, _CHANNELS = "file", ("user file", "agent file"), ("user channel", "agent channel")
_POSITIONS = {"left": 0, "l": 0, "first": 0, "right": 1, "r": 1, "second": 1}
_FIRST_SPEAKER = "first speaker"
_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("agent", "bot", "assistant"), "agent"),
    **dict.fromkeys(("user", "caller", "customer"), "user"),
}
_SPEAKERS_HEADING = re.compile(
    r'(?:^|[,;\t|]) *"?(?:(?:user|agent)[ _](?:channel|file)|first[ _]speaker)"? *(?:[,;\t|]|$)', re.MULTILINE
)

# Of a platform's own export.
_IDENTIFIER = re.compile(r"id$|file|name$|record|url|path|audio|^call$")  # a heading over the calls' names
_MOST_IDENTIFIERS = 20  # columns that are tried
_TITLE_LINES = 20  # the header is among these
_SHORTEST_ID, _LONGEST_HEADING, _LONGEST_TAG = 12, 60, 200  # characters

# Excel's plain "CSV" is Windows-1252. If that is wrong, a tag is misspelt, or a file is listed as missing.
_AS_WINDOWS = "duplex-sim-windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "backslashreplace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def is_sheet(path: Path) -> bool:
    """Whether this is a calls.csv of the user's. A review writes a table of the same name."""
    return path.name.lower() == SHEET and bool(opening_of(path)) and not is_ours(path)


@dataclass
class Sheets:
    """The calls as their sheets describe them."""

    calls: list[CallFiles]
    read: list[Path] = field(default_factory=list)  # the sheets that named a call
    notes: list[str] = field(default_factory=list)
    listed: set[Path] = field(default_factory=set)  # the places of the files that they named

    def apply(
        self, sheet: Path, rows: Sequence[Row], calls: list[CallFiles], adds_calls: bool
    ) -> list[CallFiles]:
        """Those calls, with the ones that the rows name first and in the rows' order."""
        from duplex_sim.recording.dates import dates_in  # here, since dateutil is slow to load

        if adds_calls:  # Count them first, because looking for each file takes far longer.
            refuse_too_many(sum(bool(_file_names(row)) for row in rows), sheet)
        finder, first_number = _FileFinder(calls), _first_number(rows)
        known = {_place(call.files[0]) for call in calls}
        dates, note_on_dates = dates_in(rows)
        described: list[CallFiles] = []
        claimed: dict[Path, Row] = {}
        for row, date in zip(rows, dates, strict=True):
            named = [finder.find(name, row) for name in _file_names(row)]
            if not named or (not adds_calls and known.isdisjoint(_place(each.files[0]) for each in named)):
                continue
            for each in named:
                if (earlier := claimed.get(place := _place(each.files[0]))) is not None:
                    raise row.error(f"{each.id} is also named at {earlier.place}. Name each file once.")
                claimed[place] = row
            call = replace(named[0], tags=named[0].tags | _tags(row), date=date or named[0].date)
            if named[1:]:
                call.files, call.swapped, call.channel_stated = tuple(n.files[0] for n in named), False, True
            elif any(_channel_cells(row)):
                call.swapped, call.channel_stated = _is_swapped(row, first_number), True
            if first := row.fields.get(_FIRST_SPEAKER):
                if first.lower() not in _SPEAKERS:
                    raise row.error(f"'{first}' is not a valid first_speaker. Write agent or user.")
                call.first_speaker, call.first_stated = _SPEAKERS[first.lower()], True
            described.append(call)
        if claimed:
            self.read.append(sheet)
            self.listed |= claimed.keys()
            self.notes += filter(None, [note_on_dates])
        return [*described, *(call for call in calls if _place(call.files[0]) not in claimed)]


def with_sheets(calls: list[CallFiles], named: Sequence[Path], found: Sequence[Path]) -> Sheets:
    """`named` sheets were on the command line, and `found` ones are in the folders that were.

    A calls.csv above the calls applies too, but adds no calls. A nearer sheet outranks a farther one, and
    a named sheet outranks them all.
    """
    sheets, folders_above = Sheets(calls), functools.cache(_folders_above)
    tables = {sheet: _rows(sheet, calls, is_named=True) for sheet in named}
    for sheet, rows in tables.items():  # to learn its files, since other sheets may speak of them too
        sheets.calls = sheets.apply(sheet, rows, sheets.calls, adds_calls=True)
    inside = {_place(sheet): sheet for sheet in found}
    folders = {each for call in sheets.calls for each in folders_above(call.files[0].parent)}
    above = {_place(path): path for each in folders for name in _SPELLINGS if is_sheet(path := each / name)}
    unnamed = {place: path for place, path in (above | inside).items() if place not in map(_place, named)}
    for place in sorted(unnamed, key=lambda place: (len(place.parts), place)):
        sheet, below, others = unnamed[place], list[CallFiles](), list[CallFiles]()
        for call in sheets.calls:
            (below if place.parent in folders_above(call.files[0].parent) else others).append(call)
        if (place in inside or _mentions(sheet, below)) and (rows := _rows(sheet, below, is_named=False)):
            sheets.calls = others + sheets.apply(sheet, rows, below, adds_calls=place in inside and not named)
            if sheet in sheets.read and place not in inside:
                sheets.notes.append(f"Channels and tags were read from {as_text(os.path.relpath(sheet))}.")
    for sheet, rows in tables.items():
        sheets.calls = sheets.apply(sheet, rows, sheets.calls, adds_calls=True)
    if sheets.read and (left := [c.id for c in sheets.calls if _place(c.files[0]) not in sheets.listed]):
        sheets.notes.append(
            f"Calls that the CSV leaves out, and that have no tags: {len(left)} ({first_few(left)})."
        )
    return sheets


def _folders_above(folder: Path) -> set[Path]:
    """The folder and its parents, both as it was named and where its links lead."""
    named, real = Path(os.path.normpath(folder.absolute())), Path(os.path.realpath(folder))
    return {Path(os.path.realpath(each)) for each in (named, *named.parents)} | {real, *real.parents}


def _text(sheet: Path) -> str:
    """In lower case. Of a file that is not all text, this is the opening, which shows its headings."""
    with contextlib.suppress(InputError, OSError):
        return _composed(read_text(sheet, _AS_WINDOWS)).casefold()
    return opening_of(sheet).casefold()


def _mentions(sheet: Path, calls: Sequence[CallFiles]) -> bool:
    """Whether a sheet above the calls is about them. It may be about other calls, and have any fault."""
    text = _text(sheet)
    names = (
        file.stem if len(file.stem) >= _SHORTEST_ID else file.name for call in calls for file in call.files
    )
    return any(_composed(as_text(name)).casefold() in text for name in names)


def _rows(sheet: Path, calls: Sequence[CallFiles], is_named: bool) -> list[Row]:
    """The sheet's rows, each with the columns that name its files. There are none if it is passed over.

    A sheet that was written for us has our headings, and its faults stop the review, since they could
    reverse the speakers. A platform's own export is read if one of its columns identifies the calls.
    """
    text = _text(sheet)
    is_for_us = bool(_SPEAKERS_HEADING.search(text))
    try:
        rows = read_table(sheet, [_FILE], _AS_WINDOWS, _PAIR)
    except InputError:
        if not (exported := _exported_rows(sheet, text, calls)) and (is_named or is_for_us):
            raise
        return exported
    names = [row.fields.get(_FILE, "") for row in rows]
    if all(Path(name).suffix and "://" not in name for name in filter(None, names)):
        return rows
    is_found = any(name and (sheet.parent / name).is_file() for name in names if len(name) < _LONGEST_TAG)
    return rows if is_found else _exported_rows(sheet, text, calls) or rows * (is_named or is_for_us)


def _exported_rows(sheet: Path, text: str, calls: Sequence[CallFiles]) -> list[Row]:
    """The rows that belong to a call, by the column of ids, file names or URLs that identifies the most."""
    files: dict[str, Path | None] = {}  # by each name that a file may go by; None if several files do
    for file in (call.files[0] for call in calls):
        for name in _names_of(file):
            files[name] = None if name in files else file
    cells = re.split(r"[,;\t|\n]", "\n".join(text.split("\n", _TITLE_LINES)[:_TITLE_LINES]))
    columns = dict.fromkeys(heading(cell.strip('" ')) for cell in cells if len(cell) < _LONGEST_HEADING)
    best: dict[Path, Row] = {}
    for column in itertools.islice(filter(_IDENTIFIER.search, columns), _MOST_IDENTIFIERS):
        matched: dict[Path, Row] = {}
        with contextlib.suppress(InputError):  # it was no heading, or the table is malformed
            for row in read_table(sheet, [column], _AS_WINDOWS):
                last = unquote(re.split(r"[/\\]", row.fields[column].partition("?")[0])[-1])
                name = _composed(last).casefold()
                if (match := files.get(name) or files.get(Path(name).stem)) and match not in matched:
                    # An export may hold whole transcripts and signed URLs, which are no use as tags.
                    tags = {
                        k: v if len(v) < _LONGEST_TAG and "://" not in v else ""
                        for k, v in row.fields.items()
                    }
                    matched[match] = replace(row, fields=tags | {column: "", _FILE: str(match.absolute())})
        best = max(best, matched, key=len)
    return list(best.values())


def _names_of(file: Path) -> set[str]:
    """Its name and stem, and any long part of that, as a platform puts a call's id between other things."""
    name = _composed(as_text(file.name)).casefold()
    stem = Path(name).stem
    starts = [0, *(mark.end() for mark in re.finditer(r"[\W_]", stem))]
    ends = [*(start - 1 for start in starts[1:]), len(stem)]
    return {name, stem} | {stem[a:b] for a in starts for b in ends if b - a >= _SHORTEST_ID}


def _file_names(row: Row) -> list[str]:
    names = [row.fields.get(column) for column in (_FILE, *_PAIR)]
    is_blank = not any(names[1:]) and (names[0] or "").lower().strip(":`") in ("", "total", "totals", "sum")
    if is_blank and not any(_channel_cells(row)):  # a row of totals, or a call that was not recorded
        return []
    if list(map(bool, names)) not in ([True, False, False], [False, True, True]):
        raise row.error("give either a file, or both a user_file and an agent_file.")
    return [name for name in names if name]


def _tags(row: Row) -> dict[str, str]:
    own = (_FILE, *_PAIR, *_CHANNELS, _FIRST_SPEAKER, "")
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
            raise row.error(f"'{cell}' is not a valid {column}. Write left or right.")
    if len(answers) > 1:
        raise row.error("the user and the agent have the same channel. Give one left, and the other right.")
    return answers.pop()


def _place(path: Path) -> Path:
    """The file itself is not resolved, since two links to one file are two calls."""
    return Path(os.path.realpath(path.parent), path.name)
