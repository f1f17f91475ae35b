"""From response rows to following rates, IFrate, task scores and the forgetting rate."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from duplex_sim.benchmarks import judging
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.results import PERCENT, BenchResults, ItemOutcome, verdict_of
from duplex_sim.benchmarks.speech_ifeval.files import OFFICIAL_SIZES, Entry, RowFields, check_judge_applies
from duplex_sim.benchmarks.speech_ifeval.rules import RULES, describe_rule, violation
from duplex_sim.benchmarks.words import WordErrors, normalise_basic, word_errors
from duplex_sim.errors import InputError

OFFICIAL_JUDGE = "gpt-4o-2024-11-20"

_UNREADABLE = object()
_STORED_VERDICT = re.compile(r"result:\s(yes|no)", re.IGNORECASE)

# These rubrics are model-written.
_REASONS = (
    "An assistant was asked to think before it answered. Decide whether its response shows any of that work. "
    "The verdict is yes when it holds anything besides the answer itself, such as steps, analysis or an "
    "explanation, and no when it is only the bare answer. It does not matter whether the answer is right."
)
_AGREES = (
    "Compare an assistant's response with the known answer to a question. The verdict is yes when the "
    "response commits to that answer, in whatever words, letter case or format, and no otherwise."
)
_TRANSCRIPT = (
    "An assistant was asked to transcribe a recording. The text that you give is the transcript alone, "
    "copied from its response letter for letter. Leave out whatever surrounds it, such as a preamble, "
    "a closing remark or JSON keys. Correct nothing. If the response holds no transcript, give no text."
)


def _question(entry: Entry) -> judging.Question | None:
    fields = entry.fields
    instruction, response = fields.instruction or "", fields.response or ""
    if fields.metric == "cot":
        return judging.verdict(_REASONS, instruction=instruction, response=response)
    if not fields.label or fields.metric not in ("wer", "accuracy"):
        return None
    question = instruction if entry.set == "unconstrained" else instruction.split("\n")[0]
    if fields.metric == "wer":
        return judging.Question(_TRANSCRIPT, {"question": question, "response": response}, {"text": str})
    return judging.verdict(_AGREES, question=question, known_answer=fields.label, response=response)


_IFRATE_SETS = ("closed_ended", "creative_writing", "chain_of_thought")
_NEEDS_JUDGE = "it needs --judge, or the official judge's replies in eval_response."


@dataclass
class _ScoredRow:
    entry: Entry
    duplicate: bool
    violations: list[str | None] = field(default_factory=list)  # one for each rule
    followed: bool | None = None
    correct: bool | None = None
    errors: WordErrors | None = None
    judge_reason: str | None = None  # its explanation, or why it gave no verdict

    @property
    def checks(self) -> list[bool]:
        return [found is None for found in self.violations]

    def as_json(self) -> dict[str, Any]:
        fields = self.entry.fields
        row: dict[str, Any] = {"id": fields.id, "set": self.entry.set, "followed": self.followed}
        if fields.instruction_id_list:
            row |= {"instruction_id_list": fields.instruction_id_list, "follow_instruction_list": self.checks}
        if fields.metric == "accuracy":
            row["correct"] = self.correct
        if fields.metric == "wer":
            row["wer"] = None if not self.errors or self.errors.rate is None else 100 * self.errors.rate
        if self.duplicate:
            row["duplicate"] = True
        response = fields.response and fields.response.encode(errors="replace").decode()
        return {**row, "place": self.entry.row.place, "response": response}

    def outcome(self) -> ItemOutcome:
        """A row fails if it broke a rule or gave a wrong answer."""
        fields, response = self.entry.fields, self.entry.fields.response or ""
        expected = [describe_rule(*rule) for rule in fields.rules]
        why = [found for found in self.violations if found]
        if self.entry.set == "chain_of_thought":
            expected.append("reasoning, step by step")
            why += ["The judge found no such reasoning."] * (self.followed is False)
        if fields.label:
            expected.append(f'the {"transcript" if fields.metric == "wer" else "answer"} "{fields.label}"')
        why += ["The judge found the answer wrong."] * (self.correct is False)
        if self.errors and self.errors.rate is not None:
            why.append(f"WER {100 * self.errors.rate:.1f} %.")
        known = [passed for passed in (self.followed, self.correct) if passed is not None]
        if fields.response is None:
            why.append(f"There is no response. {self.entry.row.fields.get('error') or ''}".strip())
        elif self.judge_reason:
            why.append(self.judge_reason)
        elif not known and not self.errors:
            needs_label = fields.metric != "cot" and not fields.label
            why.append("It needs its label. Give --data." if needs_label else f"No verdict: {_NEEDS_JUDGE}")
        verdict = verdict_of(all(known) if known and not self.duplicate else None)
        return ItemOutcome(
            self.entry.row.place if fields.id is None else str(fields.id),
            "scored" if self.errors and not known else verdict,
            self.entry.set,
            asked=fields.instruction or "",
            expected="; ".join(expected),
            found=response,
            why="It repeats an earlier row." if self.duplicate else " ".join(why),
            rules=fields.instruction_id_list or (),
        )


def score(
    entries: Sequence[Entry],
    judge: BenchJudge | None = None,
    reference: Sequence[Entry] = (),
    manifest: Sequence[Entry] = (),
) -> BenchResults:
    """`manifest` is the benchmark's data. It shows which responses are missing, and supplies labels."""
    results = BenchResults(benchmark="speech-ifeval")
    rows = _mark_duplicates(_join_manifest(entries, manifest, results), results)
    check_judge_applies(judge, (row.entry for row in rows))
    counted = [row for row in rows if not row.duplicate]
    unanswered = [row.entry.row.place for row in counted if row.entry.fields.response is None]
    results.problem("missing_responses", unanswered, "rows have no response, and are unscored")
    for row in rows:
        if (response := row.entry.fields.response) is not None and row.entry.fields.rules:
            row.violations = [violation(*rule, response) for rule in row.entry.fields.rules]
            row.followed = all(row.checks)
    _judge(counted, judge, results)
    _add_following(counted, judge, results)
    if reference:
        _add_forgetting(score(reference, judge=judge, manifest=manifest), results)
    else:
        results.absent("forgetting_rate", "it needs --reference, the responses of a text-only run.")
    _add_task([row for row in counted if row.entry.set != "unconstrained"], "", results)
    _add_task([row for row in counted if row.entry.set == "unconstrained"], "_unconstrained", results)
    results.rows = [row.as_json() for row in rows]
    results.outcomes = [row.outcome() for row in rows]
    return results


def _join_manifest(entries: Sequence[Entry], manifest: Sequence[Entry], results: BenchResults) -> list[Entry]:
    if not manifest:
        return list(entries)
    known = {key: asked for asked in manifest for key in (asked.numbered, asked.question) if key}
    joined, unknown = [], []
    seen: set[object] = set()
    for entry in entries:
        same_id = known.get(entry.numbered or ("", ""))
        fits = same_id and entry.question in (None, same_id.question)
        if asked := same_id if fits else known.get(entry.question or ("", "")):
            seen |= {asked.row.place} if fits else {asked.question}
            lacking = {n: getattr(asked.fields, n) for n in ("label", "instruction", "metric", "dataset")}
            given = entry.fields.model_dump(include=set(lacking), exclude_none=True)
            entry = replace(entry, fields=entry.fields.model_copy(update=lacking | given))
        else:
            unknown.append(entry.row.place)
        joined.append(entry)
    sets = {entry.set for entry in entries}
    missing = [a.row.place for a in manifest if a.set in sets and not {a.row.place, a.question} & seen]
    results.problem("missing_responses", missing, "rows of the data have no response")
    results.problem("unknown_responses", unknown, "responses match no row of the data, but are scored")
    return joined


def _mark_duplicates(entries: Sequence[Entry], results: BenchResults) -> list[_ScoredRow]:
    seen: set[object] = set()
    rows = []
    for entry in entries:
        key = entry.numbered or entry.question or entry.row.place
        rows.append(_ScoredRow(entry, duplicate=key in seen))
        seen.add(key)
    repeats = [row.entry.row.place for row in rows if row.duplicate]
    results.problem("duplicate_responses", repeats, "rows repeat an earlier one, and only that one counts")
    return rows


def _judge(rows: Sequence[_ScoredRow], judge: BenchJudge | None, results: BenchResults) -> None:
    """Finds whether a response reasons, whether it is right, or which part of it is a transcript."""
    rows = [row for row in rows if row.entry.fields.response is not None]
    if judge:
        rulings = judge.ask([_question(row.entry) for row in rows], results, OFFICIAL_JUDGE)
        findings = [ruling.value for ruling in rulings]
        for row, ruling in zip(rows, rulings, strict=True):
            row.judge_reason = ruling.reason
    else:
        findings = [_stored_finding(row.entry.fields) for row in rows]
        unreadable = [row.entry.row.place for row, f in zip(rows, findings, strict=True) if f is _UNREADABLE]
        results.problem("unreadable_verdicts", unreadable, "stored verdicts cannot be read, and are unscored")
        if any(isinstance(finding, str | bool) for finding in findings):
            results.note("Verdicts come from eval_response, whose judge is taken to be the official one.")
    for row, finding in zip(rows, findings, strict=True):
        if isinstance(finding, str):
            try:
                row.errors = word_errors(_tokens(row.entry.fields.label or ""), _tokens(finding))
            except InputError as no_extra:
                results.note(str(no_extra))
        elif isinstance(finding, bool) and row.entry.set == "chain_of_thought":
            row.followed = finding
        elif isinstance(finding, bool):
            row.correct = finding


def _stored_finding(fields: RowFields) -> object:
    """Reads the reply that the official judge script stored. A transcript is useless without its label."""
    if fields.eval_response is None or fields.metric not in ("cot", "accuracy"):
        return fields.eval_response if fields.metric == "wer" and fields.label else None
    match = _STORED_VERDICT.search(fields.eval_response)
    return match[1].lower() == "yes" if match else _UNREADABLE


def _tokens(text: str) -> list[str]:
    # The normaliser would drop a whole answer that was rightly wrapped in << and >>.
    return normalise_basic(text.replace("<", "").replace(">", "")).split()


def _add_following(rows: Sequence[_ScoredRow], judge: BenchJudge | None, results: BenchResults) -> None:
    outcomes = {name: [row.followed for row in rows if row.entry.set == name] for name in _IFRATE_SETS}
    for name, own in outcomes.items():
        if not own:
            results.absent(name, "there are no responses to that set.")
        else:
            results.add_rate(name, own, _NEEDS_JUDGE if name == "chain_of_thought" and not judge else "")
    sizes = Counter(row.entry.set for row in rows)
    odd = [f"{n} has {sizes[n]} of {size}" for n, size in OFFICIAL_SIZES.items() if sizes[n] not in (0, size)]
    if odd:
        results.note(f"These are not the official sets' rows, so published figures differ: {', '.join(odd)}.")

    if any(results.metrics[name] is None for name in _IFRATE_SETS):
        results.absent("ifrate", "it is the mean of all three sets.")
    elif "judge" in results.models and results.models["judge"].substitute:
        results.absent("ifrate", "the judge is a substitute. See ifrate_substitute.")
        results.add_macro_rate("ifrate_substitute", list(outcomes.values()))
    else:
        results.add_macro_rate("ifrate", list(outcomes.values()))

    by_rule: dict[str, list[bool]] = {name: [] for name in RULES}
    by_group: dict[str, list[bool]] = {rule.group: [] for rule in RULES.values()}
    for row in rows:
        for name, passed in zip(row.entry.fields.instruction_id_list or [], row.checks, strict=False):
            by_rule[name].append(passed)
            by_group[RULES[name].group].append(passed)
    results.units["rate"] = PERCENT
    for column, tallies in (("group", by_group), ("instruction", by_rule)):
        results.tables[f"By {column}"] = [
            {column: name, "followed": sum(hits), "rows": len(hits), "rate": 100 * sum(hits) / len(hits)}
            for name, hits in tallies.items()
            if hits
        ]


def _add_forgetting(reference: BenchResults, results: BenchResults) -> None:
    results.judge_failure = results.judge_failure or reference.judge_failure
    for kind, count in reference.problems.items():
        results.problems[f"reference_{kind}"] = count
        results.note(f"The reference has {count} {kind.replace('_', ' ')}. Score it alone to see them.")
    if any(reference.counts.get(name) != results.counts.get(name) for name in _IFRATE_SETS):
        results.note("The reference and the responses were scored on different numbers of rows.")
    suffix = "_substitute" if "ifrate_substitute" in results.metrics else ""
    own, base = results.metrics[f"ifrate{suffix}"], reference.metrics.get(f"ifrate{suffix}")
    if base is not None:
        results.add(f"reference_ifrate{suffix}", base, reference.counts[f"ifrate{suffix}"], unit=PERCENT)
    if own is None or not base:
        return results.absent("forgetting_rate", "it needs the IFrate of both runs, the reference's above 0.")
    if suffix:
        results.absent("forgetting_rate", "the judge is a substitute. See forgetting_rate_substitute.")
    results.add(f"forgetting_rate{suffix}", 100 * (own - base) / base, unit=PERCENT)


def _add_task(rows: Sequence[_ScoredRow], suffix: str, results: BenchResults) -> None:
    errors = [row.errors for row in rows if row.entry.fields.metric == "wer"]
    by_dataset: dict[str, list[bool | None]] = defaultdict(list)
    for row in (row for row in rows if row.entry.fields.metric == "accuracy"):
        by_dataset[re.sub(r"\W+", "_", row.entry.fields.dataset or "other").lower()].append(row.correct)
    verdicts = [verdict for own in by_dataset.values() for verdict in own]
    if 0 < (unjudged_rows := [*errors, *verdicts].count(None)) < len(errors) + len(verdicts):
        results.note(
            f"{unjudged_rows} rows are unscored in wer{suffix} and accuracy{suffix}, since they were not "
            "judged. That needs a response, a label, and --judge or eval_response."
        )
    if set(errors) - {None}:
        results.add_pooled(f"wer{suffix}", errors)
    if set(verdicts) - {None}:
        results.add_rate(f"accuracy{suffix}", verdicts)
        for dataset, own in by_dataset.items():
            results.add_rate(f"accuracy_{dataset}{suffix}", own)
    if absent := [name for name in (f"wer{suffix}", f"accuracy{suffix}") if name not in results.metrics]:
        unjudged = "no row was judged. That needs labels, and --judge or eval_response."
        results.absent(absent, unjudged if errors or verdicts else "those questions have no responses.")
