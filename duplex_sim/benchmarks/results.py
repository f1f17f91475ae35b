"""The results of scoring one model on one benchmark."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from duplex_sim.figures import statistics
from duplex_sim.figures.statistics import Observation
from duplex_sim.recording.run import Reuse

PERCENT, FRACTION = "%", "on 0 to 1"

_NAMED = 5  # items that a note names before it gives only a count


class ModelUsed(BaseModel):
    name: str
    revision: str | None = None
    official: str | None = None  # what the benchmark's authors used
    substitute: bool = False


ItemVerdict = Literal["fail", "unscored", "pass", "scored"]  # `scored` has figures, and no right answer


@dataclass(frozen=True)
class ItemOutcome:
    """What one item asked and how the model did, in words, for the report's list of items."""

    id: str
    verdict: ItemVerdict
    group: str = ""
    asked: str = ""
    expected: str = ""
    found: str = ""
    why: str = ""  # why it failed, or why it could not be scored
    rules: Sequence[str] = ()  # the names of the rules that it was checked by


def verdict_of(passed: float | None) -> ItemVerdict:
    return "unscored" if passed is None else "pass" if passed else "fail"


class BenchResults(BaseModel):
    """The `add` methods take None for a row that could not be scored. They count it and leave it out."""

    benchmark: str
    agent: str | None = None
    run: str | None = None  # the folder that the responses were collected into
    part: str | None = None  # FLM-Audio's part, or the name of a lone Full-Duplex-Bench subset
    metrics: dict[str, float | None] = {}
    units: dict[str, str] = {}  # by metric, or by a column of `tables`
    intervals: dict[str, tuple[float, float]] = {}  # 95 %, by metric
    counts: dict[str, int] = {}  # how many rows each metric rests on
    unscored: dict[str, int] = {}  # how many rows each metric had to leave out
    problems: dict[str, int] = {}  # by kind, such as missing_responses
    failures: dict[str, str] = {}  # why an item could not be collected, by its id
    judge_failure: str | None = None  # why the judge first left a question unanswered
    tables: dict[str, list[dict[str, Any]]] = {}  # breakdowns, by title
    models: dict[str, ModelUsed] = {}  # by role, such as judge
    reused: list[Reuse] = []  # one for each run that reused responses
    notes: list[str] = []
    rows: list[dict[str, Any]] = []
    outcomes: list[ItemOutcome] = Field(default=[], exclude=True)

    def add(self, name: str, value: float, count: int | None = None, *, unit: str) -> None:
        """Adds a metric that has no confidence interval."""
        self.units[name] = unit
        if not math.isfinite(value):
            return self.absent(name, "it is not defined for these rows.")
        self.metrics[name] = float(value)
        if count is not None:
            self.counts[name] = count

    def absent(self, names: str | Sequence[str], why: str) -> None:
        """Makes the metrics null, with a note that gives the reason."""
        names = [names] if isinstance(names, str) else names
        self.metrics |= dict.fromkeys(names)
        self.note(f"No {', '.join(names)}: {why}")

    def add_rate(self, name: str, outcomes: Iterable[bool | None], why: str = "") -> None:
        self.add_mean(name, [None if hit is None else 100 * hit for hit in outcomes], 0, 100, why, PERCENT)

    def add_mean(
        self,
        name: str,
        values: Sequence[float | None],
        least: float = 0,
        most: float | None = None,
        why: str = "",
        unit: str | None = None,
    ) -> None:
        """Give `most` for a bounded scale, or else `unit`. `why` is the reason if every value is None."""
        self.units[name] = unit or f"on {least:g} to {most:g}"
        if why and all(value is None for value in values):
            return self.absent(name, why)
        self._add_weighted(name, [None if value is None else (value, 1) for value in values], least, most)

    def add_macro_rate(self, name: str, sets: Sequence[Sequence[bool | None]]) -> None:
        """Adds the unweighted mean of the sets' rates. Each set needs at least one scored row."""
        sizes = [sum(hit is not None for hit in outcomes) for outcomes in sets]
        rows = [
            None if hit is None else (100.0 * hit, math.lcm(*sizes) // size)
            for outcomes, size in zip(sets, sizes, strict=True)
            for hit in outcomes
        ]
        self.units[name] = PERCENT
        self._add_weighted(name, rows, 0, 100)

    def add_pooled(self, name: str, errors: Sequence[tuple[int, int] | None]) -> None:
        """Adds the pooled word error rate of rows of (edits, reference length): all edits over all words."""
        rates = [row and (100 * row[0] / max(1, row[1]), row[1]) for row in errors]
        self.units[name] = PERCENT
        self._add_weighted(name, rates, 0, None)
        known = [row for row in errors if row]
        # Words said for an empty reference are insertions. The interval would miss them, so there is none.
        if any(edits and not length for edits, length in known) and (words := sum(n for _, n in known)):
            self.metrics[name] = 100 * sum(edits for edits, _ in known) / words
            self.intervals.pop(name, None)

    def problem(self, kind: str, items: Sequence[object], what: str) -> None:
        """Counts any items and names a few in a note. `what` follows the count: "rows have no WAV file"."""
        if items:
            self.problems[kind] = self.problems.get(kind, 0) + len(items)
            self.note(f"{len(items)} {what}: {first_few(items)}")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def use_model(self, role: str, name: str, official: str | None, revision: str | None = None) -> bool:
        """Records which model had a role. Returns whether it is a substitute for the official one."""
        substitute = official is not None and _model_name(name) != _model_name(official)
        self.models[role] = ModelUsed(name=name, revision=revision, official=official, substitute=substitute)
        if substitute:
            self.note(
                f"The {role} is {name}, a substitute for {official}. "
                "Its figures cannot be compared with published ones."
            )
        return substitute

    def _add_weighted(
        self, name: str, rows: Sequence[tuple[float, int] | None], least: float, most: float | None
    ) -> None:
        known = [row for row in rows if row is not None]
        self.counts[name] = len(known)
        if len(known) < len(rows):
            self.unscored[name] = len(rows) - len(known)
        if not (total := sum(weight for _, weight in known)):
            return self.absent(name, "no row could be scored.")
        self.metrics[name] = math.fsum(value * weight for value, weight in known) / total
        sample = [Observation(str(n), v, weight) for n, (v, weight) in enumerate(known) if weight]
        if most is None:
            estimate = statistics.Mean(resolution=0.01, usual_spread=0, decimals=3).estimate(sample)
        else:
            estimate = statistics.mean(sample, least, most, decimals=3)
        if estimate.low is not None and estimate.high is not None:
            floor = least if min(value for value, _ in known) >= least else -math.inf
            self.intervals[name] = (max(floor, estimate.low), estimate.high)


def first_few(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_NAMED])) + (", ..." if len(items) > _NAMED else "")


def side_by_side(groups: Mapping[str, BenchResults]) -> BenchResults:
    """Joins results that must not be pooled. Names get their group's prefix: `candor_turn_taking/tor`."""
    first, *others = groups.values()
    if not others:
        return first
    whole = BenchResults(benchmark=first.benchmark)
    for group, part in groups.items():
        for field in ("metrics", "units", "intervals", "counts", "unscored", "problems", "tables", "models"):
            getattr(whole, field).update({f"{group}/{k}": v for k, v in getattr(part, field).items()})
        whole.rows += part.rows
        whole.outcomes += part.outcomes
        whole.judge_failure = whole.judge_failure or part.judge_failure
        for note in part.notes:
            whole.note(note if all(note in other.notes for other in groups.values()) else f"{group}: {note}")
    return whole


def _model_name(model: str) -> str:
    """Drops the owner or folder, so that a local copy with the same name counts as the official model."""
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()
