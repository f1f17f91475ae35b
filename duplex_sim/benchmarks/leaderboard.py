"""Scores several models, and makes the tables that each benchmark's paper prints, with a row for each."""

import functools
import inspect
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.collecting import note_history
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.tau_voice import MIN_EVENTS
from duplex_sim.errors import InputError, first_fault
from duplex_sim.progress import Progress
from duplex_sim.recording.run import Run, is_run
from duplex_sim.report.markup import as_csv
from duplex_sim.report.tables import Table
from duplex_sim.rows import read_text

_SELECTIVITIES = {"S_BC": "backchannel", "S_VT": "vocal_tic", "S_ND": "non_directed"}
_MARKS = {
    "*": "A figure with * may not be comparable with published ones: see the notes on its model.",
    "†": "A figure with † comes from results in which some items are missing or unscored.",
}

# A paper's columns, in its order: for each metric, the heading and the number of decimals.
Columns = dict[str, tuple[str, int]]

_IFEVAL: Columns = {
    "closed_ended": ("Closed-ended", 2),
    "creative_writing": ("Creative writing", 2),
    "chain_of_thought": ("CoT", 2),
    "ifrate": ("IFrate", 2),
    "forgetting_rate": ("Forgetting rate", 2),
}
_VOCALBENCH: Columns = {  # Each protocol has one of the two metrics for reasoning, and one for emotion.
    "knowledge_accuracy": ("Knowledge", 2),
    "reasoning": ("Reasoning", 3),
    "reasoning_accuracy": ("Reasoning", 2),
    "creativity": ("Creativity", 4),
    "utmos": ("UTMOS", 3),
    "wer": ("WER", 3),
    "single_round": ("Single-round", 3),
    "following_rate": ("FR", 2),
    "emotion": ("Emotion", 3),
    "empathy_rate": ("EER", 2),
    "refusal_rate": ("RR", 2),
    "preserve_rate": ("PR", 2),
    "overall": ("Overall", 3),
    "code_switching_preserve_rate": ("Code-switching PR", 2),
    "dialect_preserve_rate": ("Dialect PR", 2),
}
_STYLE: Columns = {
    "groundedness": ("Meta", 2),
    "hallucination": ("Hall.", 2),
    "hallucination_low": ("Low %", 1),
    "hallucination_medium": ("Mid %", 1),
    "hallucination_high": ("High %", 1),
    "ifa_score": ("IFA", 2),
    "ifa_rate": ("IFA %", 1),
    "ari": ("ARI", 3),
    "nmi": ("NMI", 3),
    "purity": ("Purity", 3),
    "separation": ("InterSep", 3),
    "eer": ("EER", 3),
    "auc": ("AUC", 3),
    "min_dcf": ("minDCF", 4),
}
_TAU: Columns = {
    "response_latency_mean": ("L_R", 2),
    "yield_latency_mean": ("L_Y", 2),
    "response_rate": ("R_R", 2),
    "yield_rate": ("R_Y", 2),
    "agent_interruption_rate": ("I_A", 2),
    **{f"selectivity_{sound}": (heading, 2) for heading, sound in _SELECTIVITIES.items()},
}
_FULL_DUPLEX: Columns = {
    "tor": ("TOR", 3),
    "frequency": ("freq", 3),
    "jsd": ("JSD", 3),
    "rating": ("rating", 3),
    "latency_s": ("latency", 3),
    **{f"C_{name}": (name.lower(), 2) for name in ("RESPOND", "RESUME", "UNCERTAIN_HANDLING", "UNKNOWN")},
    "stop_latency_s": ("stop", 3),
    "response_latency_s": ("response", 3),
}
_FULL_DUPLEX_TASKS = ("pause", "backchannel", "turn-taking", "interruption", "overlap")
_FLM: Columns = {
    "wer_mean": ("WER", 3),
    "wer_pooled": ("pooled WER", 3),
    "sim": ("SIM", 3),
    "accuracy_exact": ("exact", 1),
    "accuracy_contained": ("contained", 1),
    "judge_score": ("judge", 2),
    **{name: (name, 1) for name in ("helpfulness", "naturalness", "responsiveness", "robustness")},
}
_RANKED_BY = ("IFrate", "Overall")


class Entry(NamedTuple):
    table: str
    heading: str
    value: float | None
    decimals: int
    marks: str
    order: int = 0  # Columns with a lower one come first.

    def __str__(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.{self.decimals}f}{self.marks}"


class Leaderboard:
    """Results under one name share a row when they fill different columns, as a benchmark's parts do."""

    def __init__(self, named: Sequence[tuple[str, BenchResults]]) -> None:
        self.rows: dict[str, dict[tuple[str, str], Entry]] = {}  # by model, then by table and heading
        self.notes: dict[str, dict[str, None]] = {}  # the models that each note is about
        for given, results in named:
            for name, entries in _entries(given, results).items():
                known = {entry[:2] for entry in entries if entry.value is not None}
                names = (f"{name} ({n})" if n > 1 else name for n in range(1, len(self.rows) + 2))
                name = next(free for free in names if not known & self._known(free))
                row = self.rows.setdefault(name, {})
                row |= {e[:2]: e for e in entries if e.value is not None or e[:2] not in row}
                for note in _notes(results):
                    self.notes.setdefault(note, {})[name] = None
        self.rows = dict(sorted(self.rows.items(), key=lambda row: -_rank(row[1])))
        entries = sorted((e for row in self.rows.values() for e in row.values()), key=lambda e: e.order)
        self.columns = list(dict.fromkeys(entry[:2] for entry in entries))

    def _known(self, name: str) -> set[tuple[str, str]]:
        return {column for column, entry in self.rows.get(name, {}).items() if entry.value is not None}

    def document(self) -> Iterator[Table | str]:
        for title in dict.fromkeys(table for table, _ in self.columns):
            own = [column for column in self.columns if column[0] == title]
            rows = [
                [name, *(str(row.get(c, "n/a")) for c in own)]
                for name, row in self.rows.items()
                if row.keys() & own
            ]
            yield Table(title, ["Model", *(heading for _, heading in own)], rows)
        used = "".join(e.marks for row in self.rows.values() for e in row.values() if e.value is not None)
        yield from (meaning for mark, meaning in _MARKS.items() if mark in used)
        for note, models in self.notes.items():
            yield f"Note: {note}" if len(models) == len(self.rows) else f"Note on {', '.join(models)}: {note}"

    def records(self) -> list[dict[str, object]]:
        """The unrounded figures. A heading that several tables share gets its table's title."""
        times = Counter(heading for _, heading in self.columns)
        names = {
            (t, heading): f"{t}: {heading}" if times[heading] > 1 else heading for t, heading in self.columns
        }
        records = []
        for model, row in self.rows.items():
            record: dict[str, object] = {"model": model}
            record |= {name: row[column].value if column in row else None for column, name in names.items()}
            for mark, field in zip(_MARKS, ("unofficial", "incomplete"), strict=True):
                record[field] = "; ".join(
                    names[c] for c, e in row.items() if mark in e.marks and e.value is not None
                )
            records.append(record | {"notes": " ".join(n for n, of in self.notes.items() if model in of)})
        return records

    def sheet(self) -> Iterator[str]:
        records = self.records()
        return as_csv(list(records[0]), (list(record.values()) for record in records))


def _rank(row: dict[tuple[str, str], Entry]) -> float:
    return max((e.value for e in row.values() if e.heading in _RANKED_BY and e.value is not None), default=-1)


def _notes(results: BenchResults) -> list[str]:
    """Leaves out why a metric is null when no leaderboard has a column for it."""
    shown = {*_IFEVAL, *_VOCALBENCH, *_STYLE, *_TAU, *_FULL_DUPLEX, *_FLM}
    absent = ((note, re.search(r"(?:^|: )No ([\w, ]+): ", note)) for note in results.notes)
    return [note for note, names in absent if not names or shown & {*names[1].split(", ")}]


def _entries(name: str, results: BenchResults) -> dict[str, list[Entry]]:
    """By the row's name. Only tau-voice's results can hold several agents."""
    groups = list(dict.fromkeys(metric[: metric.rfind("/") + 1] for metric in results.metrics))
    match results.benchmark:
        case "tau-voice":
            return {group[:-1] or name: _tau_entries(results, group) for group in groups}
        case "full-duplex-bench":
            subsets = {Path(row["path"]).parent: row["task"] for row in results.rows}
            entries = []
            for group, (folder, task) in zip(groups, subsets.items(), strict=True):
                subset = group[:-1] or results.part or folder.name
                title = f"Full-Duplex-Bench {'v1.5' if task == 'overlap' else 'v1.0'}"
                columns = {m: (f"{subset} {heading}", n) for m, (heading, n) in _FULL_DUPLEX.items()}
                found = _table(results, title, columns, group)
                found += _table(results, f"{title}, by our corrected rules", columns, f"{group}corrected_")
                entries += [entry._replace(order=_FULL_DUPLEX_TASKS.index(task)) for entry in found]
        case "styleinstructcaps":
            entries = _table(results, "StyleInstructCaps", _STYLE)
            for prefix in ("balanced_", "unseen_audio_", "unseen_prompts_"):
                found = _table(results, f"StyleInstructCaps, {prefix.replace('_', ' ')}set", _STYLE, prefix)
                entries += found if any(entry.value is not None for entry in found) else []
        case "flm-audio":
            part = f"{results.part} " if results.part else ""
            columns = {m: (part + heading, n) for m, (heading, n) in _FLM.items()}
            entries = _table(results, "FLM-Audio", columns)
        case "speech-ifeval":
            entries = _table(results, "Speech-IFEval", _IFEVAL)
        case _:
            protocol = results.benchmark.partition("-")[2]
            entries = _table(results, f"VocalBench, {protocol} protocol", _VOCALBENCH)
    return {name: entries}


def _table(results: BenchResults, title: str, columns: Columns, prefix: str = "") -> list[Entry]:
    """An entry for each of the columns that the results have."""
    is_substituted = "corrected_" not in prefix and any(model.substitute for model in results.models.values())
    has_gaps = any(kind.endswith("missing_responses") for kind in results.problems) or results.failures
    entries = []
    for metric, (heading, decimals) in columns.items():
        names = [prefix + metric + suffix for suffix in ("_substitute", "_unofficial", "")]
        if key := next((name for name in names if name in results.metrics), None):
            marks = "*" if is_substituted or key != names[-1] else ""
            marks += "†" if has_gaps or key in results.unscored else ""
            entries.append(Entry(title, heading, results.metrics[key], decimals, marks))
    return entries


def _tau_entries(results: BenchResults, prefix: str) -> list[Entry]:
    entries = {
        entry.heading: entry._replace(value=None)
        if results.counts.get(prefix + metric, 0) < MIN_EVENTS
        else entry
        for metric, entry in zip(_TAU, _table(results, "tau-voice", _TAU, prefix), strict=True)
    }
    known = [value for heading in _SELECTIVITIES if (value := entries[heading].value) is not None]
    mean = sum(known) / len(known) if len(known) == len(_SELECTIVITIES) else None
    return [*entries.values(), entries["S_BC"]._replace(heading="Selectivity", value=mean)]


class ModelPaths(NamedTuple):
    name: str | None  # as the user gave it
    paths: list[Path]
    saved: BenchResults | None = None  # when the one path holds results, and so needs no scoring


def group_by_model(arguments: Sequence[str], pooled: bool) -> list[ModelPaths]:
    """Each folder is a model, and so are the files that have the same NAME or, without one, the same folder.

    With `pooled`, only a NAME sets paths apart.
    """
    models: dict[object, ModelPaths] = {}
    for argument in arguments:
        name, path = _split_name(argument)
        if saved := _read_results(path):
            models[name, path] = ModelPaths(name, [path], saved)
        else:
            folder = path if path.is_dir() else None if name else path.parent
            key = name, None if pooled else folder and folder.resolve(), not pooled and path.is_dir()
            models.setdefault(key, ModelPaths(name, [])).paths.append(path)
    return list(models.values())


def _split_name(argument: str) -> tuple[str | None, Path]:
    """A name may hold = too, as an agent's spec does, so the longest ending that exists is the path."""
    splits = [
        (None, argument),
        *((argument[: m.start()], argument[m.end() :]) for m in re.finditer("=", argument)),
    ]
    name, path = next(
        (split for split in splits if split[1] and Path(split[1]).expanduser().exists()), splits[0]
    )
    return name or None, Path(path).expanduser()


def _read_results(path: Path) -> BenchResults | None:
    """Reads a run's results.json, or saved --json output. Returns None for any other path."""
    text = read_text(path) if path.suffix.lower() == ".json" and path.is_file() else ""
    if not re.match(r'\s*\{\s*"benchmark"\s*:', text):
        return None
    try:
        results = BenchResults.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path}: these results are damaged ({first_fault(error)}). Score again.") from None
    if not results.metrics:
        raise InputError(f"{path}: this is not one model's results. Save each model's --json output apart.")
    return results


def score_each(
    benchmark: str, models: Sequence[ModelPaths], score: "functools.partial[BenchResults]", progress: Progress
) -> list[tuple[str, BenchResults]]:
    """`score` is the benchmark's own command, with its options filled in."""
    for model in models:
        if model.saved and not model.saved.benchmark.startswith(benchmark):
            raise InputError(
                f"{model.paths[0]}: these are results of {model.saved.benchmark}, not {benchmark}."
            )
        if missing := [path for path in model.paths if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file or folder.")
    parameters, needs_scoring = inspect.signature(score.func).parameters, not all(m.saved for m in models)
    for option, value in score.keywords.items():
        flag, is_given = f"--{option.replace('_', '-')}", value != parameters[option].default
        refuse_option(flag, is_given, applies=needs_scoring, why="saved results are not scored again")
    if score.keywords.get("reference") and sum(not model.saved for model in models) > 1:
        raise InputError(
            "--reference is one model's text backbone. Score each model with its own and --json, "
            "and give the saved results here."
        )

    named = []
    for name, paths, saved in models:
        results = saved or score(paths, progress)
        agent = results.agent if saved else _add_runs(results, paths)
        if not saved and len(paths) > 1 and "duplicate_responses" in results.problems:
            results.note(
                "These files were scored as one model's. To compare models, write each as NAME=FILE."
            )
        named.append((name or agent or results.agent or _default_name(paths[0], models), results))
    return named


def _add_runs(results: BenchResults, paths: Sequence[Path]) -> str | None:
    """Adds the history of any run of this benchmark that the paths lie in, and returns its agent."""
    agent = None
    for folder in filter(is_run, dict.fromkeys(path if path.is_dir() else path.parent for path in paths)):
        if results.benchmark.startswith((run := Run.read(folder)).plan.scenario):
            note_history(results, run)
            if not run.plan.finished_at:
                results.note(f"{folder} is unfinished. Run it again with the same --out.")
            agent = next((planned.agent for planned in run.plan.recordings.values()), None)
    return agent


def _default_name(path: Path, models: Sequence[ModelPaths]) -> str:
    """The path, without the parts that all of the models' paths share."""
    own, everyone = path.resolve().parts, [set(model.paths[0].resolve().parts) for model in models]
    differing = [part for part in own if not all(part in other for other in everyone)] or [own[-1]]
    return "/".join(differing).removesuffix(path.suffix if path.is_file() else "")
