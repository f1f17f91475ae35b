"""The dates of calls, as a spreadsheet or a platform's export spells them."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from dateutil import parser

from duplex_sim.rows import Row

# Headings of a column that may hold the date, the likeliest first.
_HEADINGS = ("start|began|initiat", r"dat(e|um|a)|fecha", "creat|recorded|timestamp", r"time|day|when|\bat$")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?\d\d(?:\d\d)?(?!\d)")
_FIRST_YEAR, _LAST_YEAR = 1990, 2100  # these tell a date from a duration or an id
_EXCEL_DAY_0 = datetime(1899, 12, 30)


class _Words(parser.parserinfo):
    """English, German, French, Spanish and Portuguese, without accents."""

    JUMP: ClassVar = [*parser.parserinfo.JUMP, "de", "del", "um", "le", "uhr"]  # type: ignore[misc]
    MONTHS: ClassVar = [  # type: ignore[misc]
        (*english, *others.split())  # type: ignore[misc]  # the stubs allow only three names
        for english, others in zip(
            parser.parserinfo.MONTHS,
            (
                "januar janvier janv enero ene janeiro",
                "februar fevrier fevr febrero fevereiro fev",
                "marz mrz mars marzo marco",
                "avril avr abril abr",
                "mai mayo maio",
                "juni juin junio junho",
                "juli juillet juil julio julho",
                "aout agosto ago",
                "septembre septiembre setembro set",
                "oktober okt octobre octubre outubro out",
                "novembre noviembre novembro",
                "dezember dez decembre diciembre dic dezembro",
            ),
            strict=True,
        )
    ]


def dates_in(rows: Sequence[Row]) -> tuple[list[str | None], str | None]:
    """Each row's date in ISO 8601, from the likeliest column; and a note, if some dates are unknown."""
    headings = (name for pattern in _HEADINGS for name in rows[0].fields if re.search(pattern, name))
    for name in dict.fromkeys(headings):
        cells = [unicodedata.normalize("NFKC", row.fields[name]) for row in rows]
        day_first = _is_day_first(cells)
        dates = [
            _parsed(cell, bool(day_first), counts_days=bool(re.search("dat|start ?time|creat", name)))
            for cell in cells
        ]
        if 2 * sum(map(bool, dates)) <= sum(map(bool, cells)):
            continue
        if day_first is None:
            row, cell = next((r, c) for r, c in zip(rows, cells, strict=True) if _DAY_AND_MONTH.search(c))
            return [None] * len(rows), (
                f"{row.place}: the dates were not read, since this column does not show whether '{cell}' "
                "has the day or the month first. Write them as 2026-01-31."
            )
        unread = [row for row, cell, date in zip(rows, cells, dates, strict=True) if cell and not date]
        if not unread:
            return dates, None
        first = f"{unread[0].place}: '{unread[0].fields[name]}' is not a date."
        return dates, f"{first} Calls whose date is unknown: {len(unread)}. Write it as 2026-01-31."
    return [None] * len(rows), None


def _is_day_first(cells: Sequence[str]) -> bool | None:
    """One order holds for a whole column. None when it matters, and the column shows neither or both."""
    found = [(int(m[1]), m[2], int(m[3])) for cell in cells if (m := _DAY_AND_MONTH.search(cell))]
    orders = {first > 12 for first, _, second in found if max(first, second) > 12}
    if len(orders) == 1:
        return orders.pop()
    # Only those who write the day first write it with full stops.
    is_clear = not orders and all(mark == "." or first == second for first, mark, second in found)
    return True if is_clear else None


def _parsed(cell: str, day_first: bool, counts_days: bool) -> str | None:
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", cell):  # Unix time, in seconds or milliseconds
            when = datetime.fromtimestamp(float(cell) / (1000 if cell.isdecimal() and cell[10:] else 1), UTC)
            when = when.replace(tzinfo=None)
        elif counts_days and re.fullmatch(r"\d{5}([.,]\d+)?", cell):  # as Excel stores a date
            when = _EXCEL_DAY_0 + timedelta(seconds=round(86_400 * float(cell.replace(",", "."))))
        else:
            when = _from_words(cell, day_first and bool(_DAY_AND_MONTH.search(cell)))
        if _FIRST_YEAR <= when.year <= _LAST_YEAR:
            return when.isoformat(timespec="seconds").removesuffix("T00:00:00")
    return None


def _from_words(cell: str, day_first: bool) -> datetime:
    """The time stays as it was written, without its zone. Raises ValueError unless the date is whole."""
    text = re.sub("[年月]", "-", cell).replace("日", " ")
    text = re.sub(r"\(.*\)", "", text)  # JavaScript adds "(zone name)".
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    # The parser takes a missing part from its default, so two defaults give two answers.
    one, other = (
        parser.parse(text, _WORDS, default=default, dayfirst=day_first, ignoretz=True)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other or re.fullmatch(r"[\d.,]{1,7}", text):
        raise ValueError(cell)
    return one


_WORDS = _Words()
