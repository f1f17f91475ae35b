"""A benchmark's results as the tables that the terminal, the exports and the page all draw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from duplex_sim.benchmarks.results import BenchResults, ItemOutcome
from duplex_sim.report.html.page import benchmark_page
from duplex_sim.report.tables import Document, Table


def title(results: BenchResults) -> str:
    return f"{results.benchmark}: {results.agent}" if results.agent else results.benchmark


def document(results: BenchResults) -> Iterator[Table | str]:
    metrics = [
        {
            "metric": name,
            "value": value,
            "unit": "" if value is None else results.units.get(name, ""),
            "95 % interval": " to ".join(map(_cell, results.intervals.get(name, ()))),
            "rows": results.counts.get(name, ""),
            **({"unscored": results.unscored.get(name, "")} if results.unscored else {}),
        }
        for name, value in results.metrics.items()
    ]
    models = [
        {"role": role, "model": model.name, "stands in for": model.official if model.substitute else ""}
        for role, model in results.models.items()
    ]
    tables: dict[str, Sequence[Mapping[str, object]]] = {
        title(results): metrics,
        **results.tables,
        "Models": models,
    }
    for heading, rows in tables.items():
        if columns := list(dict.fromkeys(column for row in rows for column in row)):
            headers = [
                f"{name} ({results.units[name]})" if name in results.units else name for name in columns
            ]
            yield Table(heading, headers, [[_cell(row.get(name, "")) for name in columns] for row in rows])
    yield from (f"Note: {note}" for note in results.notes)


def items(results: BenchResults) -> Iterator[dict[str, str]]:
    for name, why in results.failures.items():
        yield {"id": name, "verdict": "error", "why": why}
    yield from map(asdict, results.outcomes)
    # Rows that have no outcome in words, such as people's ratings, are shown as they are.
    for number, row in enumerate([] if results.outcomes else results.rows, 1):
        found = ", ".join(f"{name} {_cell(value)}" for name, value in row.items() if value is not None)
        yield asdict(ItemOutcome(str(number), "scored", found=found))


def page(results: BenchResults) -> bytes:
    return benchmark_page(title(results), document(results), items(results)).encode(errors="replace")


def joint_page(leaderboard: Document, named: Sequence[tuple[str, BenchResults]]) -> bytes:
    """The leaderboard, and then every model's items under its name."""
    rows = (i | {"group": f"{name} {i.get('group', '')}".strip()} for name, own in named for i in items(own))
    return benchmark_page(named[0][1].benchmark, leaderboard, rows).encode(errors="replace")


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{4 if 0 < abs(value) < 1 else 3 if 1 <= abs(value) < 10 else 2}f}"
    return "n/a" if value is None else str(value)
