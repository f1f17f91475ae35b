"""Writes the sheet on which people rate conversations, and scores the filled-in sheets."""

import csv
import io
import re
import statistics
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from duplex_sim.audio.files import AUDIO_SUFFIXES
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError
from duplex_sim.figures.statistics import Observation, mean
from duplex_sim.report.text import printable
from duplex_sim.rows import Row, first_of_each, read_table
from duplex_sim.storage import write_new

DIMENSIONS = ("helpfulness", "naturalness", "responsiveness", "robustness")

_COLUMNS = ("conversation", "rater", *DIMENSIONS)
_BEST = 10
_BLANKS = ("", "-", "n/a", "na", "#n/a")
_TOTALS = ("total", "sum", "mean", "average")


def write_sheet(paths: Sequence[Path], raters: int, sheet: Path) -> int:
    """A row for each recording and rater. Returns the number of recordings."""
    recordings: dict[Path, None] = {}
    for path in paths:
        found = [f for f in (path, *sorted(path.rglob("[!.]*"))) if f.suffix.lower() in AUDIO_SUFFIXES]
        if not path.exists() or not found:
            raise InputError(f"{path}: no recording is there. Give audio files, or folders that hold them.")
        recordings |= dict.fromkeys(found)
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)  # or a name could be split at a semicolon
    writer.writerow([*_COLUMNS[:2], *(f"{name} (0-{_BEST})" for name in DIMENSIONS), "comment"])
    for rater in range(1, raters + 1):
        for recording in recordings:
            # After ./ it is the same path, and no spreadsheet takes it for a formula.
            name = re.sub(r"^(?=[^\w./])", "./", printable(recording.as_posix()))
            writer.writerow([name, f"rater {rater}", *[""] * (len(DIMENSIONS) + 1)])
    # Excel needs the byte order mark.
    write_new(sheet, table.getvalue().encode("utf-8-sig", "replace"))
    return len(recordings)


def score_sheets(paths: Sequence[Path]) -> BenchResults:
    """Raters may share one sheet, or each fill in their own rows of a copy."""
    results = BenchResults(benchmark="flm-audio", part="ratings")
    # Excel's plain CSV uses the system's code page. Names only need to be distinct, so escaping is enough.
    rows = [_parse_ratings(row) for path in paths for row in read_table(path, _COLUMNS, "backslashreplace")]
    filled = [row for row in rows if any(row.fields[name] is not None for name in DIMENSIONS)]
    chosen, repeats = first_of_each(filled, _rater_key)
    results.problem("duplicate_ratings", repeats, "rows repeat a rater and conversation; the first is scored")
    for row in rows:
        chosen.setdefault(_rater_key(row), row)
    kept = [row for row in rows if chosen[_rater_key(row)] is row]
    gaps = [row.place for row in kept if None in row.fields.values()]
    results.problem("missing_ratings", gaps, "rows have blank ratings, which are left out")
    results.rows = [row.fields for row in kept]
    for name in DIMENSIONS:
        given = [Observation(row["conversation"], row[name]) for row in results.rows if row[name] is not None]
        if len(given) < len(kept):
            results.unscored[name] = len(kept) - len(given)
        if not given:
            results.absent(name, "nobody has rated it.")
            continue
        results.add(name, statistics.fmean(r.value for r in given), len(given), unit=f"on 0 to {_BEST}")
        estimate = mean(given, 0, _BEST)  # the ratings of one conversation are resampled together
        if estimate.low is not None and estimate.high is not None:
            results.intervals[name] = (estimate.low, estimate.high)
    return results


def _rater_key(row: Row) -> str:
    return f"{row.fields['conversation']} by {row.fields['rater'].casefold()}"


def _parse_ratings(row: Row) -> Row:
    # Chinese keyboards type digits at full width, and macOS stores an accent apart from its letter.
    given = {name: unicodedata.normalize("NFKC", cell) for name, cell in row.fields.items()}
    rated = Row(row.path, row.line, {name: given[name] for name in _COLUMNS[:2]})
    if any(not name or name.lower().rstrip(":") in _TOTALS for name in rated.fields.values()):
        raise row.error("this row needs a conversation and a rater. Remove it if it is a total or a note.")
    if given.get("comment", "").isdecimal():
        raise row.error(
            f"the comment is only '{given['comment']}', so a decimal comma may have moved the ratings along. "
            'Write 7.5 or "7,5", and words in a comment.'
        )
    for name in DIMENSIONS:
        number = re.fullmatch(r"'?(\d+(?:[.,]\d+)?(?:[Ee][+-]\d+)?)(?: ?/ ?10)?", given[name])
        value = float(number[1].replace(",", ".")) if number else None
        if given[name].lower() not in _BLANKS and (value is None or value > _BEST):
            raise row.error(f"{name} is '{given[name]}'. Give a number from 0 to {_BEST}, or leave it blank.")
        rated.fields[name] = value
    return rated
