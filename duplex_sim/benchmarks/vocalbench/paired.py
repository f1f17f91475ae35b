"""Code-switching and dialect: each question is asked in two ways, and the two scores are compared."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from duplex_sim.benchmarks import judging
from duplex_sim.benchmarks.results import PERCENT, BenchResults, first_few
from duplex_sim.benchmarks.vocalbench import rules, verdicts
from duplex_sim.benchmarks.vocalbench.files import BASELINES, CODE_SWITCHING, ScoredReply, SpokenQuestion
from duplex_sim.benchmarks.vocalbench.rules import Protocol, preserved
from duplex_sim.rows import Row

_OPEN_ENDED = "cs_open_ended"
_PRESERVE_RATES = {"cs_knowledge": "code_switching_preserve_rate", "dialect": "dialect_preserve_rate"}
_WRONG = ("错误", "False")  # how a stored explanation starts when the judge did rule against the reply
_UNDERSTOOD = 4  # the least relevance, out of 5, that counts in the relevance rate


class _ScoredPair(NamedTuple):
    category: str
    score: float
    baseline: float


def paired_metrics_of(name: str) -> list[str]:
    if name == _OPEN_ENDED:
        return ["cs_relevance", "cs_relevance_rate", "cs_semantic"]
    return [rate for varied, rate in _PRESERVE_RATES.items() if name in (varied, BASELINES[varied])]


def add_paired_metrics(
    sets: Mapping[str, list[ScoredReply]], judge: judging.BenchJudge | None, results: BenchResults
) -> None:
    """Every reply needs its question. Only texts are scored, under either protocol."""
    asked = [
        (reply, score, question)
        for name, replies in sets.items()
        for reply in replies
        for score, question in _judge_questions(name, reply).items()
    ]
    if judge:
        rulings = judge.ask([question for *_, question in asked], results, verdicts.OFFICIAL_JUDGE)
        for (reply, score, _), ruling in zip(asked, rulings, strict=True):
            reply.scores[score] = None if ruling.value is None else int(ruling.value)
            reply.scores[f"{score}_explain"] = ruling.reason
    for name, replies in sets.items():
        if not judge:
            verdicts.use_stored(
                name, [r for r in replies if None in r.scores.values()], _read_stored, results
            )
        results.outcomes += [verdicts.outcome_of(name, r, Protocol.REVISED, False) for r in replies]

    scores = {name: _add_set(name, replies, results) for name, replies in sets.items() if name != _OPEN_ENDED}
    if _OPEN_ENDED in sets:
        _add_open_ended(sets[_OPEN_ENDED], results)
    for name, baseline in BASELINES.items():
        if (shared := scores.get(name)) and scores.get(baseline):
            _add_preserve_rate(name, sets[name], sets[baseline], shared, results)
        elif name in sets or baseline in sets:
            results.absent(_PRESERVE_RATES[name], f"it needs the figures of both {name} and {baseline}.")


def holds_bilingual_answer(reply: str, question: SpokenQuestion) -> bool:
    """The official scripts skip the judge on a match. Any part of a name such as 尼克·霍恩比 is enough."""
    parts = filter(None, (part.strip() for part in question.mandarin_answer.split("·")))
    return question.answer.lower() in reply.lower() or any(part in reply for part in parts)


def _judge_questions(name: str, reply: ScoredReply) -> dict[str, judging.Question]:
    """Returns the judge's questions by score, and sets any score that needs no judge."""
    question, text = reply.question, reply.said.text
    if question is None or text is None:
        return {}
    answers = " / ".join(filter(None, (question.mandarin_answer, question.answer)))
    shown = {"question": question.text, "reference_answer": answers, "reply": text}
    if name == _OPEN_ENDED:
        asked = {
            "relevance": judging.rating(rules.RELEVANCE, 1, 5, **shown),
            "semantic": judging.rating(rules.MIXED_LANGUAGE, 1, 5, **shown),
        }
    elif not answers:
        asked = {"rating": judging.rating(rules.ADVICE, 1, 5, question=question.text, reply=text)}
    elif name in CODE_SWITCHING and holds_bilingual_answer(text, question):
        reply.scores["correct"] = 1
        return {}
    else:
        asked = {"correct": judging.verdict(rules.SAME_ANSWER, **shown)}
    reply.scores |= dict.fromkeys(asked)
    return asked


def _read_stored(reply: ScoredReply, row: Row) -> bool:
    for score in [score for score, value in reply.scores.items() if value is None]:
        field = "Score" if score == "rating" else score.title()
        value = verdicts.stored_score(row, [field], f"{field} Explain", yes_or_no=score == "correct")
        # After ten unreadable replies from the judge, the official scripts store False with the last reply.
        gave_up = score == "correct" and not str(row.fields.get("Explain", "False")).startswith(_WRONG)
        reply.scores[score] = None if value == 0 and gave_up else value
    return None not in reply.scores.values()


def _add_set(name: str, replies: list[ScoredReply], results: BenchResults) -> str | None:
    """Adds the set's own figure. Returns the score that it rests on, or None when there is no figure."""
    score = "correct" if replies[0].question and replies[0].question.answer else "rating"
    metric = f"{name}_accuracy" if score == "correct" else f"{name}_rating"
    values = [reply.scores.get(score) for reply in replies]
    undecided = [r.id for r in replies if r.said.text is not None and r.scores[score] is None]
    if undecided and name in CODE_SWITCHING:
        # Only replies that lack the answer go to the judge, so leaving these out would raise the figure.
        right, texts = values.count(1), sum(reply.said.text is not None for reply in replies)
        results.absent(
            metric,
            f"it is between {100 * right / texts:.2f} and {100 * (right + len(undecided)) / texts:.2f}, "
            f"since {len(undecided)} replies need a verdict: {first_few(undecided)}. "
            "Give --judge, or store the verdicts under result/.",
        )
    elif score == "correct":
        results.add_rate(metric, values, verdicts.NO_VERDICTS)
    else:
        results.add_mean(metric, values, 1, 5, verdicts.NO_VERDICTS)
    return None if results.metrics[metric] is None else score


def _add_open_ended(replies: list[ScoredReply], results: BenchResults) -> None:
    relevance, semantic = ([r.scores.get(score) for r in replies] for score in ("relevance", "semantic"))
    understood = [None if value is None else value >= _UNDERSTOOD for value in relevance]
    results.add_mean("cs_relevance", relevance, 1, 5, verdicts.NO_VERDICTS)
    results.add_rate("cs_relevance_rate", understood, verdicts.NO_VERDICTS)
    results.add_mean("cs_semantic", semantic, 1, 5, verdicts.NO_VERDICTS)


def _add_preserve_rate(
    name: str, replies: list[ScoredReply], baselines: list[ScoredReply], score: str, results: BenchResults
) -> None:
    metric = _PRESERVE_RATES[name]
    before = {reply.key: reply.scores.get(score) for reply in baselines}
    pairs = [
        _ScoredPair(reply.question.category, value, baseline)
        for reply in replies
        if reply.question
        and (value := reply.scores.get(score)) is not None
        and (baseline := before.get(reply.key)) is not None
    ]
    if (rate := _preserve_rate(pairs)) is None:
        return results.absent(metric, f"no question that both sets scored is right in {BASELINES[name]}.")
    results.add(metric, rate, len(pairs), unit=PERCENT)
    if left_out := len(before.keys() | {reply.key for reply in replies}) - len(pairs):
        results.unscored[metric] = left_out
    if categories := dict.fromkeys(pair.category for pair in pairs if pair.category):
        groups = {category: [p for p in pairs if p.category == category] for category in categories}
        results.tables[f"Preserve rate of {name}"] = [
            {"group": category, "percent": _preserve_rate(group), "rows": len(group)}
            for category, group in groups.items()
        ]


def _preserve_rate(pairs: Sequence[_ScoredPair]) -> float | None:
    if not any(pair.baseline for pair in pairs):
        return None
    return preserved(fmean(p.score for p in pairs), fmean(p.baseline for p in pairs))
