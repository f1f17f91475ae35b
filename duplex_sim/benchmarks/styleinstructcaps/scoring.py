"""Scores one model's response files. Axes 1 to 3 are judged here, and `speakers` has axes 4 and 5."""

import itertools
import json
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.judging import BenchJudge, Question, Ruling, Scale
from duplex_sim.benchmarks.results import PERCENT, BenchResults, ItemOutcome, verdict_of
from duplex_sim.benchmarks.styleinstructcaps import files, speakers
from duplex_sim.benchmarks.styleinstructcaps.files import HOLISTIC, SETS, EvalSet, Record
from duplex_sim.errors import InputError
from duplex_sim.progress import Progress

OFFICIAL_JUDGE = "Qwen/Qwen3-32B"

_SEVERITIES = ("Low", "Medium", "High")
_GROUNDEDNESS = (
    "A model described how someone speaks in a clip. You get its caption, and the known facts of the clip, "
    "which may include reference captions. How near is the speaking style in the caption to the true one? "
    "Weigh nine things equally: gender, accent, pitch, pace, background noise and emotion, which only the "
    "facts can settle, and voice quality, prosody and intent. Detail that goes beyond the facts without "
    "conflicting costs nothing. 10 is the same style, 5 is half right, and 1 has nothing in common."
)
_PASS_RATING = 6  # out of 10. It decides no metric, only which items the report lists as failed.
_HALLUCINATION = (
    "A model described how someone speaks in a clip. You get its caption, and the known facts of the clip. "
    "Find claims that conflict with the facts or are made up; a fair inference or a vivid phrase is neither. "
    "A claim is severe if it gets the gender wrong, reverses the emotion, or invents an identity, an event "
    "or a quotation. It is moderate if it gets the noise wrong, invents a sound, or states a setting as "
    "fact. It is minor if it overstates, or adds a likely detail that cannot be checked. The rating is 0 to "
    "2 for nothing of note, 3 or 4 for up to two minor claims, 5 or 6 for more of them or a moderate one, 7 "
    "or 8 for several moderate ones or a severe one, and 9 or 10 for several severe ones. The severity is "
    "Low, Medium or High as the worst claim is at most minor, moderate or severe."
)
_FOLLOWING = (
    "A model was given an instruction to describe a clip of speech. You get the instruction and its caption. "
    "Decide how far the caption does as it was told in content, layout, style and focus, and keeps off what "
    "was ruled out. Whether it is true of the clip does not matter. Stated demands make up 70 percent, "
    "implied ones 20, and the quality of the writing 10. The rating is 9 or 10 when next to nothing is "
    "missed, 7 or 8 for small gaps, 5 or 6 when only the core is met, 3 or 4 for large gaps, and 1 or 2 when "
    "the instruction is mostly ignored. The outcome is Success when at least 90 percent is met, Partial "
    "Success from 60 percent, and otherwise Failure."
)


_RUBRICS = dict(zip(files.JUDGED_AXES, (_GROUNDEDNESS, _HALLUCINATION, _FOLLOWING), strict=True))
_ANSWERS: dict[str, dict[str, Scale]] = {
    "groundedness": {"rating": range(1, 11)},
    "hallucination": {"rating": range(11), "severity": _SEVERITIES},
    "instruction-following": {"rating": range(1, 11), "outcome": ("Success", "Partial Success", "Failure")},
}
_METRICS = {
    "groundedness": ("groundedness",),
    "hallucination": ("hallucination", "hallucination_low", "hallucination_medium", "hallucination_high"),
    "instruction-following": ("ifa_score", "ifa_rate"),
    "verification": ("eer", "auc", "min_dcf"),
    "consistency": ("ari", "nmi", "purity", "separation"),
}


def check_options(axes: Collection[str], judge: BenchJudge | None, embedder: str | None) -> None:
    refuse_option("--judge", judge, applies={*axes} & {*files.JUDGED_AXES}, why="no axis here is judged")
    refuse_option("--embedder", embedder, applies={*axes} & {*files.SPEAKER_AXES}, why="no axis here embeds")


def score(
    paths: Sequence[Path],
    judge: BenchJudge | None,
    embedder: str | None,
    progress: Progress,
    data: Path | None = None,
    axes: Sequence[str] = (),
) -> BenchResults:
    """`axes` replaces the official axes of the one set that is given."""
    results = BenchResults(benchmark="styleinstructcaps")
    # Every metric starts as null, which also fixes their order.
    results.metrics = dict.fromkeys(_metric_names((one, axis) for one in SETS for axis in one.axes))
    responses = files.read_responses(paths, results)
    if axes and len(responses) > 1:
        raise InputError(f"--axis is for one set, but these files hold {len(responses)}. Give one file.")
    jobs = [(one, axis) for one in responses for axis in dict.fromkeys(axes or one.axes)]
    check_options([axis for _, axis in jobs], judge, embedder)
    dataset, rows = files.read_sets(data) if data else {}, dict[EvalSet, list[dict[str, Any]]]()
    for one, records in responses.items():
        files.report_gaps(one, records, dataset.get(one, []), results)
        rows[one] = [{"set": one.name, "wav_path": r.wav_path, "speakerid": r.speaker} for r in records]
        results.rows += rows[one]
        results.tables.setdefault("Sets", []).append({"set": one.name, "records": len(records)})
    if axes:
        results.note(f"Only these axes were asked for, and the other metrics are null: {', '.join(axes)}.")
    elif lacking := [one.name for one in SETS if one not in responses]:
        results.note(f"These sets have no responses, so their metrics are null: {', '.join(lacking)}.")

    judged = [(one, axis) for one, axis in jobs if axis in files.JUDGED_AXES]
    if judge:
        for one, axis in judged:
            asked = _questions(axis, responses[one], rows[one], results)
            rulings = judge.ask([question for _, question in asked], results, OFFICIAL_JUDGE)
            add_rulings(axis, one, list(zip((row for row, _ in asked), rulings, strict=True)), results)
    elif judged:
        results.absent(_metric_names(judged), "they need a judge. Give --judge.")
    if embedded := [job for job in jobs if job not in judged]:
        named = {one: files.with_speaker(responses[one], results) for one in dict(embedded)}
        _add_speaker_axes(embedded, named, embedder or speakers.OFFICIAL_EMBEDDER, results, progress)
    for record, row in zip(itertools.chain(*responses.values()), results.rows, strict=True):
        results.outcomes += outcomes_of(record, row)
    return results


def _metric_names(jobs: Iterable[tuple[EvalSet, str]]) -> list[str]:
    return [one.prefix + name for one, axis in jobs for name in _METRICS[axis]]


def _add_speaker_axes(
    jobs: Sequence[tuple[EvalSet, str]],
    records: Mapping[EvalSet, list[Record]],
    model: str,
    results: BenchResults,
    progress: Progress,
) -> None:
    try:
        embedder = speakers.Embedder(model, progress)
    except InputError as error:
        return results.absent(_metric_names(jobs), str(error))
    results.use_model("embedder", model, speakers.OFFICIAL_EMBEDDER, embedder.revision)
    for one, axis in jobs:
        add = speakers.add_verification if axis == "verification" else speakers.add_consistency
        try:
            add(one, records[one], embedder, results)
        except InputError as error:
            results.absent(_metric_names([(one, axis)]), str(error))


def _questions(
    axis: str, records: Sequence[Record], rows: Sequence[dict[str, Any]], results: BenchResults
) -> list[tuple[dict[str, Any], Question | None]]:
    """Pairs each row with the question whose ruling it gets, or with None if there is nothing to judge."""
    asked: list[tuple[dict[str, Any], Question | None]] = []
    unusable = []
    for record, row in zip(records, rows, strict=True):
        if axis == "instruction-following":
            row["captions"] = [{"key": key, "task": files.task_of(key)} for key in record.generated_captions]
            for entry, caption in zip(row["captions"], record.generated_captions.values(), strict=True):
                shown = {"instruction": caption.used_instruction or "", "caption": caption.text}
                if not (usable := entry["task"] and caption.used_instruction):
                    unusable.append(f"{record.wav_path} {entry['key']}")
                askable = usable and record.answered(entry["key"])
                asked.append((entry, Question(_RUBRICS[axis], shown, _ANSWERS[axis]) if askable else None))
        elif record.texts and record.facts:
            key = row["judged_caption"] = HOLISTIC if HOLISTIC in record.texts else next(iter(record.texts))
            shown = {"facts": json.dumps(record.facts, ensure_ascii=False), "caption": record.texts[key]}
            asked.append((row, Question(_RUBRICS[axis], shown, _ANSWERS[axis])))
        else:
            asked.append((row, None))
    bare = [record.wav_path for record in records if not record.facts and axis != "instruction-following"]
    results.problem(f"{axis}_without_metadata", bare, f"records have no metadata to judge {axis} by")
    results.problem("unjudged_captions", unusable, "captions have no used_instruction or no known task")
    return asked


def add_rulings(
    axis: str, one: EvalSet, rulings: Sequence[tuple[dict[str, Any], Ruling]], results: BenchResults
) -> None:
    """Writes each ruling into its row, and adds the axis's metrics. An empty ruling is unscored."""
    name = "ifa_score" if axis == "instruction-following" else axis
    for row, ruling in rulings:
        row |= {name: ruling.values.get("rating"), f"{name}_reason": ruling.reason}
        row |= {part: ruling.values.get(part) for part in _ANSWERS[axis] if part != "rating"}
    scores = [row[name] for row, _ in rulings]
    results.add_mean(one.prefix + name, scores, 0 if axis == "hallucination" else 1, 10)
    if known := [score for score in scores if score is not None]:
        middle = statistics.median_high if axis == "groundedness" else statistics.median
        spread = {"min": min(known), "median": float(middle(known)), "max": max(known)}
        line = {"metric": one.prefix + name, **spread, "deviation": statistics.pstdev(known)}
        results.tables.setdefault("Spread of the ratings", []).append(line)
    if axis == "hallucination":
        for severity in _SEVERITIES:
            shares = [row["severity"] and row["severity"] == severity for row, _ in rulings]
            results.add_rate(f"{one.prefix}hallucination_{severity.lower()}", shares)
    elif axis == "instruction-following":
        outcomes = [row["outcome"] and row["outcome"] == "Success" for row, _ in rulings]
        results.add_rate(f"{one.prefix}ifa_rate", outcomes)
        _add_task_table(one, [row for row, _ in rulings if row["outcome"]], results)


def outcomes_of(record: Record, row: Mapping[str, Any]) -> Iterator[ItemOutcome]:
    """Describes each ruling on the record, for the report."""

    def ruled(on: Mapping[str, Any], name: str, passed: bool, key: str, expected: str) -> ItemOutcome:
        caption, rating = record.generated_captions[key], on[name]
        why = ("" if rating is None else f"Rated {rating} of 10. ") + (on[f"{name}_reason"] or "")
        why = why or "It was not judged: the caption failed, or it has no instruction or no known task."
        verdict, asked = verdict_of(None if rating is None else passed), caption.used_instruction or ""
        return ItemOutcome(f"{record.wav_path} {key}", verdict, name, asked, expected, caption.text, why)

    facts = ", ".join(f"{name}: {value}" for name, value in record.facts.items())
    if not (key := row.get("judged_caption")) and row.keys() & {"groundedness", "hallucination"}:
        yield ItemOutcome(
            record.wav_path, "unscored", why="It has no caption, or no metadata to judge one by."
        )
    elif key:
        if "groundedness" in row:
            yield ruled(
                row, "groundedness", (row["groundedness"] or 0) >= _PASS_RATING, key, f"true to {facts}"
            )
        if "hallucination" in row:
            yield ruled(row, "hallucination", row["severity"] == "Low", key, f"nothing beyond {facts}")
    for entry in row.get("captions", ()):
        yield ruled(entry, "ifa_score", entry["outcome"] == "Success", entry["key"], "as instructed")


def _add_task_table(one: EvalSet, rows: Sequence[Mapping[str, Any]], results: BenchResults) -> None:
    results.units |= {"ifa_score": "on 1 to 10", "ifa_rate": PERCENT}
    for task in dict.fromkeys(row["task"] for row in rows):
        own = [row for row in rows if row["task"] == task]
        mean = statistics.fmean(row["ifa_score"] for row in own)
        rate = 100 * statistics.fmean(row["outcome"] == "Success" for row in own)
        line = {"set": one.name, "task": task, "ifa_score": mean, "ifa_rate": rate, "captions": len(own)}
        results.tables.setdefault("Instruction following by task", []).append(line)
    if any(row["key"].endswith(HOLISTIC) for row in rows):
        results.note(f"Instruction following includes the key {HOLISTIC}, which the official script skips.")
