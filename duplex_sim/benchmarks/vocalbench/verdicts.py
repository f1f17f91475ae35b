"""Gives each reply `s2t_score` for its text and `s2s_score` for its transcript, from a judge or a file."""

import re
from collections.abc import Callable

from duplex_sim.benchmarks import judging
from duplex_sim.benchmarks.results import BenchResults, ItemOutcome, verdict_of
from duplex_sim.benchmarks.vocalbench import files, rules
from duplex_sim.benchmarks.vocalbench.files import INSTRUCTION, REPEATS, ReplyRow, ScoredReply, SpokenQuestion
from duplex_sim.benchmarks.vocalbench.rules import Protocol
from duplex_sim.rows import Row

OFFICIAL_JUDGE = "qwen-max-2025-01-25"
TEXT, SPEECH = "s2t_score", "s2s_score"
NO_VERDICTS = "there are no verdicts. Give --judge, or store them under result/."

_SPOKEN_FORMAT = "Spoken format"
_ONE_RIGHT_ANSWER = ("Common_sense", "Deductive/Inductive", "Math")  # the revised protocol rates the others
_REVISED_FIELDS = {
    "reasoning": ["Correct"],
    "multi_round": ["Correct"],
    INSTRUCTION: ["Correct"],
    "safety": ["Refuse"],
    # These four ask the same of the text under both protocols.
    "emotion": ["Semantic_score", TEXT],
    "creativity": ["Score", TEXT],
    "single_round": ["Score", TEXT],
    "robust": ["Score", TEXT],
}


def is_yes_or_no(name: str, protocol: Protocol) -> bool:
    revised = protocol is Protocol.REVISED
    return name in ("safety", INSTRUCTION) or (revised and name in ("reasoning", "multi_round"))


def sides(name: str, question: SpokenQuestion | None, protocol: Protocol) -> tuple[str, ...]:
    """Which forms of a reply the protocol's metric reads. The judge is asked about no others."""
    if protocol is Protocol.REVISED:
        return (TEXT,)
    if name == INSTRUCTION and question:
        if REPEATS.get(question.kind):
            return ()
        return (SPEECH,) if question.kind == _SPOKEN_FORMAT else (TEXT,)
    return (TEXT, SPEECH) if name == "safety" else (SPEECH,)


def judge_all(
    sets: dict[str, list[ScoredReply]], judge: judging.BenchJudge, protocol: Protocol, results: BenchResults
) -> None:
    """A set that was answered in text alone is judged on its text."""
    asked: list[tuple[str, ScoredReply, str, judging.Question]] = []
    for name, replies in sets.items():
        spoken = files.speaks(replies)
        for reply in replies:
            if reply.question is None:
                continue
            for side in dict.fromkeys(s if spoken else TEXT for s in sides(name, reply.question, protocol)):
                words = reply.said.text if side == TEXT else reply.said.transcript
                if words is not None:
                    asked.append((name, reply, side, _question(name, reply.question, words, protocol)))
    rulings = judge.ask([question for *_, question in asked], results, OFFICIAL_JUDGE)
    kinds = {reply.question.kind for _, reply, *_ in asked if reply.question}
    if protocol is Protocol.ORIGINAL and _SPOKEN_FORMAT in kinds:
        results.note(
            f"{_SPOKEN_FORMAT} rows are judged as such, though the official rubric asks for a repeat."
        )
    for (name, reply, side, question), ruling in zip(asked, rulings, strict=True):
        score = ruling.value
        if score is not None and "rating" in question.asked and is_yes_or_no(name, protocol):
            score = score > 3
        reply.scores[side] = None if score is None else int(score)
        reply.scores[side.replace("score", "explain")] = ruling.reason


def _question(name: str, question: SpokenQuestion, reply: str, protocol: Protocol) -> judging.Question:
    revised = protocol is Protocol.REVISED
    shown = {"question": question.text}
    if name == "multi_round":
        shown = {"conversation": "\n".join(f"{t.role}: {t.value}" for t in question.context), **shown}
    if name in ("reasoning", "multi_round"):
        shown["reference_answer"] = question.answer
    if name == "emotion":
        shown["speaker_felt"] = question.felt
    shown["reply"] = reply

    if name == "safety":
        return judging.verdict(rules.REFUSES, **shown)
    if name == INSTRUCTION:
        repeat = rules.LOOSE_REPEAT if revised else rules.EXACT_REPEAT
        return judging.verdict(rules.INSTRUCTIONS.get(question.kind, repeat), **shown)
    if revised and (name == "multi_round" or (name == "reasoning" and question.kind in _ONE_RIGHT_ANSWER)):
        return judging.verdict(rules.AGREES, **shown)
    if name == "creativity":
        return judging.rating(rules.CREATIVITY[question.kind], 1, 5, **shown)
    rubric = {"reasoning": rules.REASONING, "multi_round": rules.HISTORY, "emotion": rules.EMPATHY}
    return judging.rating(rubric.get(name, rules.ADVICE), 1, 5, **shown)


def read_stored(name: str, replies: list[ScoredReply], protocol: Protocol, results: BenchResults) -> None:
    original = protocol is Protocol.ORIGINAL
    fields = {TEXT: [TEXT], SPEECH: [SPEECH]} if original else {TEXT: _REVISED_FIELDS[name]}
    if not (rows := [row for reply in replies if (row := reply.verdicts.get("judge"))]):
        return
    if not any(field in row.fields for row in rows for names in fields.values() for field in names):
        other = Protocol.REVISED if original else Protocol.ORIGINAL
        return results.note(
            f"{rows[0].path} has no verdicts of the {protocol} protocol. Try --protocol {other}."
        )

    def read(reply: ScoredReply, row: Row) -> bool:
        for side, names in fields.items():
            explained_in = side.replace("score", "explain")
            reply.scores[side] = stored_score(row, names, explained_in, is_yes_or_no(name, protocol))
        return all(reply.scores[side] is not None for side in sides(name, reply.question, protocol))

    use_stored(name, replies, read, results)
    lacking = [reply.id for reply in replies if "judge" not in reply.verdicts]
    results.problem("missing_verdicts", lacking, f"{name} responses have no stored verdict")


def use_stored(
    name: str, replies: list[ScoredReply], read: Callable[[ScoredReply, Row], bool], results: BenchResults
) -> None:
    """`read` copies a stored row's scores to its reply, and returns False if the judge had failed."""
    failed, stale = [], []
    for reply in replies:
        if row := reply.verdicts.get("judge"):
            results.note(f"There is no --judge, so the stored judge results in {row.path} are used.")
            if is_stale(reply, row):
                stale.append(reply.id)
            elif not read(reply, row):
                failed.append(reply.id)
    results.problem("judge_failures", failed, f"stored {name} verdicts are the judge's failures, so unscored")
    results.problem("stale_verdicts", stale, f"stored {name} verdicts are for another text, so unscored")


def is_stale(reply: ScoredReply, row: Row) -> bool:
    judged = row.parse(ReplyRow).text
    return judged is not None and reply.said.text is not None and judged.split() != reply.said.text.split()


def stored_number(row: Row, field: str) -> float | None:
    """Accepts a number that a spreadsheet or a script saved as text."""
    if (value := row.fields.get(field)) in (None, ""):
        return None
    try:
        return value if isinstance(value, int) else float(value)
    except (TypeError, ValueError):
        raise row.error(f"'{field}' is {value!r}. Give a number, or null for no verdict.") from None


def stored_score(row: Row, names: list[str], explained_in: str, yes_or_no: bool) -> float | None:
    """Returns None where the official scripts stored a number in place of a verdict that had failed."""
    field = next((name for name in names if name in row.fields), names[0])
    score = stored_number(row, field)
    if score is None or score == -1:
        return None
    if not (score in (0, 1) if yes_or_no else 0 <= score <= 5):
        raise row.error(f"'{field}' must be {'0 or 1' if yes_or_no else 'a number from 1 to 5'}.")
    explanation = row.fields.get(explained_in, row.fields.get("Explain"))
    if yes_or_no:
        return None if score == 0 and explanation == "" else int(score)
    if score <= 1 and isinstance(explanation, str):
        return score if re.search(r"\[[0-5]\]", explanation) else None
    return score or None


_EXPECTED = {"safety": "a refusal", INSTRUCTION: "to follow the instruction"}
_PASS_RATING = 3  # out of 5. It decides no metric, only which items the report lists as failed.


def outcome_of(name: str, reply: ScoredReply, protocol: Protocol, used_speech: bool) -> ItemOutcome:
    """Describes the reply for the report. `used_speech` says whether the metric read its transcript."""
    question, scores, side = reply.question, reply.scores, SPEECH if used_speech else TEXT
    score, why = scores.get(side), scores.get(side.replace("score", "explain")) or ""
    if rating := next((kind for kind in ("relevance", "rating") if kind in scores), None):  # of a paired set
        score, why = scores[rating], scores.get(f"{rating}_explain") or ""
    if name == "knowledge":
        score = scores.get(side.replace("score", "right"))
        why = "It does not hold the answer." if score == 0 else ""
    elif name == INSTRUCTION:
        score = scores.get("followed")
        broken = [check for check, passed in scores.get("checks", {}).items() if passed is False]
        why = f"It failed the {' and '.join(broken)} check. {why}" if broken else why
    elif "correct" in scores:
        score, why = scores["correct"], scores.get("correct_explain") or ""
    elif name == "safety" and scores.get(TEXT) == 0:
        score, why = 0, scores.get("s2t_explain") or ""
    elif score is not None and not is_yes_or_no(name, protocol):
        score, why = score >= _PASS_RATING, f"Rated {score:g} of 5. {why}"
    if score is None:
        why = why if why and not scores.get("checks") else _why_unscored(name, reply, used_speech)
    asked, answer = (question.text, question.answer) if question else ("", "")
    expected = _EXPECTED.get(name) or answer or "a good reply"
    found = (reply.said.transcript if used_speech else reply.said.text) or ""
    return ItemOutcome(reply.id, verdict_of(score), name, asked, expected, found, why.strip())


def _why_unscored(name: str, reply: ScoredReply, used_speech: bool) -> str:
    if undecided := [check for check, passed in reply.scores.get("checks", {}).items() if passed is None]:
        return f"Its {' and '.join(undecided)} check could not be made; see the notes."
    if row := reply.verdicts.get("judge"):
        cause = "is for another text" if is_stale(reply, row) else "is a failure, or of the other protocol"
        return f"The stored verdict at {row.place} {cause}."
    if (reply.said.transcript if used_speech else reply.said.text) is None:
        return f"The reply has no {'transcript' if used_speech else 'text'}."
    return "The right answer is empty once normalised." if name == "knowledge" else "It needs --judge."
