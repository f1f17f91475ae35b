"""The few lines of a call around each thing that went wrong, so that a failure explains itself in text."""

import itertools
import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from duplex_sim.checks.tokens import readings
from duplex_sim.figures.catalogue import FIGURES
from duplex_sim.figures.results import LimitResult
from duplex_sim.figures.review import length_s
from duplex_sim.report.tables import Document, Table
from duplex_sim.scoring.findings import with_details
from duplex_sim.scoring.results import CaseResult, MomentResult

_MOST_LINES = 8
_LONGEST_LINE = 240  # characters
_MOST_INCIDENTS = 3  # of one case


class Line(NamedTuple):
    at_s: float
    who: str
    text: str


class Incident(NamedTuple):
    title: str
    lines: list[Line]


def described(moment: MomentResult, case: CaseResult) -> str:
    length = f"{moment.kind} from {moment.start_s:.2f} s, for {length_s(moment, case):.1f} s"
    return f"{length}. {moment.reason}" if moment.reason else length


def incidents(case: CaseResult, limits: Sequence[LimitResult] = ()) -> list[Incident]:
    """Its checks that did not pass, and then its moments that broke one of the limits."""
    failed = {limit.name for limit in limits if not limit.passed and limit.agent == case.agent}
    kinds = {figure.withheld_as for figure in FIGURES if figure.limit in failed}
    verdicts = {"fail": "failed", "not_elicited": "was not elicited"}
    missed = (check for check in case.checks if check.verdict != "pass")
    found = [(f"{c.rule or c.action} {verdicts[c.verdict]}", c.at_s or c.window_s[0]) for c in missed]
    moments = [moment for moment in case.moments if moment.kind in kinds]
    if not (found or moments) or not ((case := with_details(case)).user_words or case.words):
        return []
    found += [(described(moment, case), moment.start_s) for moment in moments]
    lines = _dialogue(case)
    titles: dict[tuple[Line, ...], list[str]] = {}  # those that share their lines are shown together
    for title, at_s in found:
        titles.setdefault(_around(at_s, lines), []).append(title)
    shown = [Incident("; ".join(dict.fromkeys(each)), list(near)) for near, each in titles.items() if near]
    return shown[:_MOST_INCIDENTS]


def as_text(found: Sequence[Incident]) -> Iterator[str]:
    for title, lines in found:
        yield title
        yield from (f"  {at_s:6.1f} s  {who}: {text}" for at_s, who, text in lines)


def as_tables(cases: Sequence[CaseResult], limits: Sequence[LimitResult], most: int) -> Document:
    """The first `most` incidents of these cases."""
    found = ((case, incident) for case in cases for incident in incidents(case, limits))
    for case, (title, lines) in itertools.islice(found, most):
        rows = [[f"{at_s:.1f}", who, text] for at_s, who, text in lines]
        yield Table(f"{case.id}: {title}", ["At (s)", "Who", "What"], rows)


def _around(at_s: float, lines: Sequence[Line]) -> tuple[Line, ...]:
    """From the user's last line before that time to their next one, or the part of that nearest to it."""
    turns = [line.at_s for line in lines if line.who == "user"]
    start_s = max((each for each in turns if each <= at_s + 0.01), default=0)
    end_s = min((each for each in turns if each > at_s + 0.01), default=math.inf)
    near = [line for line in lines if start_s <= line.at_s < end_s]
    if not any(line.who == "agent" for line in near):  # the user cut in, or went on, so show the neighbours
        near = [*[line for line in lines if line.at_s < start_s][-1:], *near]
        near += [line for line in lines if line.at_s >= end_s][:1]
    nearest = sorted(near[1:], key=lambda line: abs(line.at_s - at_s))[: _MOST_LINES - 1]
    return tuple(line for line in near if line is near[0] or line in nearest)


def _dialogue(case: CaseResult) -> list[Line]:
    lines = [Line(words.start_s, "user", words.text or "(speech)") for words in case.user_words]
    lines += _misheard(case)
    lines += [
        Line(w.start_s, "agent", w.heard + " [cut off]" * bool(w.unheard)) for w in case.words if w.heard
    ]
    for speaker, spans in case.speech.items():
        said = case.user_words if speaker == "user" else case.words
        for start_s, end_s in spans:
            if not any(each.start_s < end_s and start_s < each.end_s for each in said):
                lines.append(Line(start_s, speaker, f"(speech, {end_s - start_s:.1f} s)"))
    for call in case.tool_calls:
        arguments = "" if call.arguments is None else json.dumps(call.arguments, ensure_ascii=False)
        lines.append(Line(call.start_s, "tool call", f"{call.name or 'a tool'} {arguments}"))
        if call.end_s is not None:
            lines.append(Line(call.end_s, "tool result", json.dumps(call.result, ensure_ascii=False)))
    lines += [Line(key.at_s, "key", key.text) for key in case.keys]
    if end := case.hang_up:
        how = "hangs up" if end.transferred_to is None else f"transfers the call {end.transferred_to}"
        lines.append(Line(end.at_s, "line", f"the {end.by} {how}"))
    shortened = (line._replace(text=textwrap.shorten(line.text, _LONGEST_LINE)) for line in lines)
    return sorted(shortened, key=lambda line: line.at_s)


def _misheard(case: CaseResult) -> Iterator[Line]:
    """The agent's own transcript of each of the user's turns, where its words are not those that we said."""

    def words(text: str) -> list[str]:
        return [token.text for token in readings(text)[0]]

    said: list[str] = []
    transcripts = [each for each in case.agent_view if each.kind == "transcript"]
    for line, following in itertools.zip_longest(case.user_words, case.user_words[1:]):
        said.append(line.text or "")
        until_s = following.start_s if following else math.inf
        if own := [each for each in transcripts if line.start_s <= each.at_s < until_s]:
            if all(said) and words(heard := " ".join(each.text for each in own)) != words(" ".join(said)):
                yield Line(own[0].at_s, "agent heard", heard)
            said = []
