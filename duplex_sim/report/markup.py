"""Tables as Markdown or CSV. Whatever a user or an agent wrote stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from duplex_sim.report.tables import Cell, Document
from duplex_sim.report.text import printable
from duplex_sim.storage import MARK

# A word that Markdown could read as markup, or that GitHub could turn into a link or a mention.
_ACTIVE_WORD = re.compile(r"[\\`*\[\]<>#|~&$@]|\b_|_\b|(?<!\d):\S|:[^\d\s]|www\.")
_BLOCK_START = re.compile(r"^(\d*)([-+.)=])")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # spreadsheets take the full-width forms too


def as_markdown(document: Document) -> str:
    return f"<!-- {MARK} -->\n\n{markdown_blocks(document, '##')}"


def markdown_blocks(document: Document, heading: str) -> str:
    def line(cells: Iterable[Cell]) -> str:
        # A bar ends a cell even inside code, unless it has a backslash that no other one undoes.
        escaped = (re.sub(r"(\\*)\|", r"\1\1\\|", _markdown_text(str(cell))) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    blocks = []
    for part in document:
        if isinstance(part, str):
            blocks.append(_BLOCK_START.sub(r"\1\\\2", _markdown_text(part).strip()))
        else:
            rule = "".join("|--:" if part.is_numeric(index) else "|---" for index in range(len(part.headers)))
            blocks += [f"{heading} {_markdown_text(part.title)}"] * bool(part.title)
            blocks.append("\n".join([line(part.headers), f"{rule}|", *map(line, part.rows)]))
    return "\n\n".join(blocks) + "\n"


def _markdown_text(text: str) -> str:
    """Active words are set as code, the one place where GitHub makes no link, image or mention."""

    def as_code(word: str) -> str:
        fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
        return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"

    words = printable(text).encode(errors="replace").decode().split(" ")
    return " ".join(as_code(word) if _ACTIVE_WORD.search(word) else word for word in words)


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """One line at a time. None is an empty cell, and text that would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        return ("'" if _FORMULA.match(cell) else "") + printable(cell) if isinstance(cell, str) else cell

    def line(cells: Sequence[object]) -> str:
        csv.writer(text := io.StringIO()).writerow(map(inert, cells))
        return text.getvalue()

    yield "\ufeff" + line(header)  # without the byte order mark, Excel misreads UTF-8
    yield from map(line, rows)
