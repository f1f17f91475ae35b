"""Any benchmark's results as one HTML file."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from duplex_sim.benchmarks import terminal
from duplex_sim.benchmarks.results import BenchResults, ItemOutcome
from duplex_sim.report.html.page import render


def page(results: BenchResults) -> bytes:
    return render(
        "bench.html",
        ["table.css", "bench.css", "table.js", "bench.js"],
        title=terminal.title(results),
        notes=results.notes,
        tables=[_table(heading, rows) for heading, rows in terminal.tables(results).items()],
        data=list(_items(results)),
    ).encode(errors="replace")


def _items(results: BenchResults) -> Iterator[dict[str, Any]]:
    for name, why in results.failures.items():
        yield {"id": name, "verdict": "error", "why": why}
    # Rows that nothing explains, such as people's ratings, are shown as they are.
    for outcome in results.outcomes or (
        ItemOutcome(str(number), "scored", found=terminal.listed(row))
        for number, row in enumerate(results.rows, 1)
    ):
        yield asdict(outcome)


def _table(heading: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    columns = terminal.columns_of(rows)
    return {
        "heading": heading,
        "columns": [(column, terminal.is_numeric(column, rows)) for column in columns],
        "rows": [[terminal.cell(row.get(column, "")) for column in columns] for row in rows],
    }
