"""Any benchmark's results as one HTML file."""

from pathlib import Path
from typing import Any

from duplex_sim.benchmarks import terminal
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError
from duplex_sim.report.html.page import render
from duplex_sim.storage import write_atomically

_MOST_ROWS = 5000  # a browser grows slow on a longer table


def write_page(results: BenchResults, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give --report the name of a file, such as report.html.")
    failures = [{"item": name, "why it failed": why} for name, why in results.failures.items()]
    page = render(
        "bench.html",
        ["bench.css"],
        title=terminal.title(results),
        notes=results.notes,
        tables=[_table(heading, rows) for heading, rows in terminal.tables(results).items()],
        folded=[
            _table(name, rows) for name, rows in (("Failed items", failures), ("Rows", results.rows)) if rows
        ],
    )
    write_atomically(path, page.encode(errors="replace"))


def _table(heading: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    columns = terminal.columns_of(rows)
    return {
        "heading": heading,
        "total": len(rows),
        "columns": [(column, terminal.is_numeric(column, rows)) for column in columns],
        "rows": [[terminal.cell(row.get(column, "")) for column in columns] for row in rows[:_MOST_ROWS]],
    }
