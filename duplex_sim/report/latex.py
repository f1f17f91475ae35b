"""Tables as a LaTeX fragment that needs no package, and that fits the page of the plain article class.

LaTeX cannot shrink or split a table without a package, so the layout is worked out here from the widths of
the letters. A table is set smaller, then has its long cells wrapped, and at last is split by columns.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from duplex_sim.report.tables import Cell, Document, Table
from duplex_sim.report.text import printable
from duplex_sim.storage import MARK


@dataclass(frozen=True)
class _Size:
    """A font size. Lengths are in the width of one of its digits."""

    command: str
    line: float  # The article class's line is 345 pt long.
    gap: float  # between two columns
    lines: int  # that fit on a page, under a caption


_SMALL = _Size(r"\small", line=74, gap=2.6, lines=42)
_SMALLER = _Size(r"\scriptsize\setlength{\tabcolsep}{3pt}", line=86, gap=1.6, lines=56)
_TINY = 0.86  # The size of an interval, relative to the smaller font.
_LONGEST_WORD = 14  # letters; a longer word may be broken anywhere
# A column of text gets at least a width between these, which is enough to keep its cells to `_MOST_LINES`.
_NARROWEST_TEXT, _WIDEST_TEXT, _MOST_LINES = 16, 40, 10
_FLOATS_HELD = 12  # LaTeX can hold back only a few tables while it looks for room.
# Upper bounds for Computer Modern's letters. Any other counts as two digits.
_WIDTHS = {
    **dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZw+=<>~&", 1.6),
    **dict.fromkeys("bdghknpquvxy", 1.12),
    **dict.fromkeys("0123456789aceoz/*_?$[]{}\\^|", 1),
    **dict.fromkeys(" fijlrstI.,:;!'()-", 0.8),
}
_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{special: f"{{{special}}}" for special in "[]*`"},  # A line break would take [ or * as its own.
}
# pdflatex stops at a letter that its default fonts lack. XeTeX and LuaTeX, which define \Umathchar, do not.
_UNKNOWN_LETTER = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ–—‘’“”†…]")  # noqa: RUF001
_BREAK = "\n"  # Marks where a long word may be broken. Printable text never holds it.

Column = Sequence[Cell]  # the header, and then the rows' cells


def as_latex(document: Document) -> str:
    """Each table floats, with a caption and a label."""
    blocks, labels, floats = [f"% {MARK}"], set[str](), 0
    for part in document:
        if isinstance(part, str):
            blocks.append(rf"{{\raggedright {_text(part, may_break=True)}\par}}")
            continue
        label = "-".join(re.findall("[a-z0-9]+", part.title.lower()))
        for number, body in enumerate(_bodies(part)):
            unique = f"{label}-{len(labels)}" if label in labels else label
            labels.add(unique)
            caption = _text(part.title + ", continued" * bool(number), may_break=True)
            head = [
                r"\begin{table}[!htbp]",
                r"\centering",
                rf"\caption{{{caption}}}",
                rf"\label{{tab:{unique}}}",
            ]
            blocks.append("\n".join([*head, *body, r"\end{table}"]))
            floats += 1
            blocks += [r"\clearpage"] * (floats % _FLOATS_HELD == 0)
    return "\n\n".join(blocks) + "\n"


def _bodies(table: Table) -> Iterator[list[str]]:
    """The lines of each tabular that the table needs. Every one repeats the header and the first column."""
    columns: list[Column] = list(zip(table.headers, *table.rows, strict=True))
    full = [max(map(_width, column)) for column in columns]
    least = [_least_width(column, table.is_numeric(index)) for index, column in enumerate(columns)]
    size = _SMALL if sum(full) + _SMALL.gap * len(full) <= _SMALL.line else _SMALLER
    for group in _column_groups(least, size):
        spare = size.line - sum(least[index] + size.gap for index in group)
        wanted = sum(full[index] - least[index] for index in group)
        share = min(1, spare / wanted) if wanted else 1
        widths = [least[index] + share * (full[index] - least[index]) for index in group]
        sides = ["r" if table.is_numeric(index) else "l" for index in group]
        header, *rows = (
            _row(cells, widths, sides, size)
            for cells in zip(*(columns[index] for index in group), strict=True)
        )
        for page in _pages(rows, size.lines - header[1]):
            begin = rf"\begin{{tabular}}{{{''.join(sides)}}}"
            yield [size.command, begin, r"\hline", header[0], r"\hline", *page, r"\hline", r"\end{tabular}"]


def _column_groups(least: Sequence[float], size: _Size) -> list[list[int]]:
    groups = [[0]]
    for index in range(1, len(least)):
        if sum(least[each] + size.gap for each in (*groups[-1], index)) > size.line:
            groups.append([0])
        groups[-1].append(index)
    return groups


def _pages(rows: Sequence[tuple[str, float]], room: float) -> list[list[str]]:
    pages, used = [list[str]()], 0.0
    for text, lines in rows:
        if pages[-1] and used + lines > room:
            pages.append([])
            used = 0
        pages[-1].append(text)
        used += lines
    return pages


def _row(
    cells: Sequence[Cell], widths: Sequence[float], sides: Sequence[str], size: _Size
) -> tuple[str, float]:
    """Returns the row, and about how many lines high it is."""
    texts, lines = [], 1.0
    for cell, width, side in zip(cells, widths, sides, strict=True):
        if not isinstance(cell, str):
            texts.append(rf"\shortstack[r]{{{_text(cell.value)}\\ \tiny ({_text(cell.interval)})}}")
            lines = max(lines, 2)
        elif _width(cell) <= width + 1e-6:
            texts.append(_text(cell))
        else:
            ragged = r"\raggedleft" if side == "r" else r"\raggedright"
            content = rf"{ragged}\strut {_text(cell, may_break=True)}\strut"
            texts.append(rf"\parbox[t]{{{width / size.line:.3f}\linewidth}}{{{content}}}")
            lines = max(lines, 1 + 1.4 * _width(cell) / width)
    return " & ".join(texts) + r" \\", lines


def _least_width(column: Column, is_numeric: bool) -> float:
    """A number is never wrapped, but its header may be."""
    header, *cells = column
    wrapped = [header] if is_numeric else column
    words = [word for text in wrapped for word in _breakable(str(text)).split()]
    whole = max(map(_width, cells), default=0)
    readable = min(max(_NARROWEST_TEXT, whole / _MOST_LINES), _WIDEST_TEXT, whole)
    return max([whole if is_numeric else readable, *map(_width, words)])


def _width(cell: Cell) -> float:
    if not isinstance(cell, str):
        return max(_width(cell.value), _TINY * _width(f"({cell.interval})"))
    shown = _UNKNOWN_LETTER.sub(lambda letter: _code(letter[0]), printable(cell))
    return sum(_WIDTHS.get(letter, 2.1) for letter in shown)


def _breakable(text: str) -> str:
    def broken(word: re.Match[str]) -> str:
        """It breaks after punctuation where it can."""
        return _BREAK.join(re.findall(rf".{{1,{_LONGEST_WORD}}}?(?:[-_:,=/.]|$)|.{{1,8}}", word[0]))

    long_words = re.sub(rf"\S{{{_LONGEST_WORD + 1},}}", broken, printable(text))
    return _UNKNOWN_LETTER.sub(lambda letter: letter[0] + _BREAK * (letter[0] != _BREAK), long_words)


def _code(letter: str) -> str:
    return f"(U+{ord(letter):04X})"


def _text(text: str, may_break: bool = False) -> str:
    def guarded(letter: re.Match[str]) -> str:
        if letter[0] == _BREAK:
            return r"\allowbreak{}"
        return rf"\ifx\Umathchar\undefined{{}}{_code(letter[0])}\else{{}}{letter[0]}\fi{{}}"

    escaped = (_breakable(text) if may_break else printable(text)).translate(str.maketrans(_ESCAPES))
    return _UNKNOWN_LETTER.sub(guarded, re.sub(r"-(?=-)", "-{}", escaped))
