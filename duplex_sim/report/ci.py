"""Results as tests, for CI. JUnit, the summary for a pull request and pytest agree on what a case means."""

import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from duplex_sim.figures.results import LimitResult, Results
from duplex_sim.recording.recording import AUDIO
from duplex_sim.report import dialogue, tables
from duplex_sim.report.markup import markdown_blocks
from duplex_sim.report.tables import Document, Table
from duplex_sim.report.text import printable
from duplex_sim.scoring.results import CaseResult

_MOST_CASES = 15
_MOST_EXPLAINED = 5  # failures that are shown with their dialogue
_LONGEST_TEXT = 300  # characters in a cell of the summary
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")  # what XML forbids besides control characters

UNCHECKED = "This case has no checks, so it cannot pass."


def case_name(case: CaseResult) -> str:
    return f"{case.id} #{case.repeat}" if case.repeat > 1 else case.id


def faults(case: CaseResult) -> list[str]:
    """Why it was not measured, or each check that it did not pass. As in IAS, not elicited is no pass."""
    if case.status != "ok":
        return [f"{case.status}: {case.reason}"]
    return [
        f"{check.rule or check.action} {'failed' if check.verdict == 'fail' else 'not elicited'} "
        f"at {check.window_s[0]:.2f} s: {check.reason}"
        for check in case.checks
        if check.verdict != "pass"
    ]


def is_unmeasured(case: CaseResult) -> bool:
    """It says nothing about the agent: it was not measured, or all that it did not pass is unscored."""
    missed = [check for check in case.checks if check.verdict != "pass"]
    return case.status != "ok" or bool(missed and all(check.unscored for check in missed))


def is_unchecked(case: CaseResult) -> bool:
    """Recorded, with nothing to pass or fail."""
    return case.status == "ok" and not case.checks


def was_retried(case: CaseResult) -> bool:
    return any(attempt.went_wrong for attempt in case.attempts)


def audio_of(case: CaseResult) -> Path:
    return Path(case.path) if case.agent is None else Path(case.path, AUDIO)


def explanation(case: CaseResult) -> list[str]:
    return [*dialogue.as_text(dialogue.incidents(case)), f"Audio: {audio_of(case)}"]


def limit_explanation(limit: LimitResult, cases: Sequence[CaseResult]) -> Iterator[str]:
    """The dialogue around the first moments that broke a limit."""
    unchecked = (case.model_copy(update={"checks": []}) for case in cases if limit.case in (None, case.id))
    found = ((case, incidents) for case in unchecked if (incidents := dialogue.incidents(case, [limit])))
    for case, incidents in itertools.islice(found, _MOST_EXPLAINED):
        yield from (f"In {case_name(case)}:", *dialogue.as_text(incidents))


def junit_xml(results: Results) -> bytes:
    root = Element("testsuites", name="duplex-sim")
    suites: dict[str | None, Element] = {}

    def add(
        agent: str | None, name: str, kind: str, problems: Sequence[str], more: Sequence[str] = ()
    ) -> Element:
        suite = _text(agent or "duplex-sim")
        if agent not in suites:
            suites[agent] = SubElement(root, "testsuite", name=suite)
        test = SubElement(suites[agent], "testcase", classname=suite, name=_text(name), time="0")
        if problems:
            problem = SubElement(test, kind, message=_text(" ".join(problems)))
            problem.text = "\n".join(map(_text, [*problems, *more]))
        return test

    for case in results.cases:
        kind = "error" if is_unmeasured(case) else "failure"
        kind, problems = ("skipped", [UNCHECKED]) if is_unchecked(case) else (kind, faults(case))
        test = add(case.agent, case_name(case), kind, problems, explanation(case) if problems else ())
        test.set("time", f"{case.duration_s:.3f}")
        if notes := [*map(str, results.reused), *case.notes]:
            SubElement(test, "system-out").text = "\n".join(map(_text, notes))
    for limit in results.limits:
        kind = "error" if limit.stalled else "failure" if limit.applicable else "skipped"
        add(
            limit.agent,
            f"limit: {limit.name}" + f" in {limit.case}" * bool(limit.case),
            kind,
            [] if limit.verdict == "met" else [limit.reason],
            [] if limit.passed else list(limit_explanation(limit, results.cases)),
        )
    if results.unrecorded:
        add(None, "unfinished run", "error", [f"Cases that have no recording: {results.unrecorded}."])
    if results.unjudged:
        add(None, "judge", "error", [f"Cases that lack a verdict: {results.unjudged}."])

    for group in (root, *suites.values()):
        counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        for count, tag in counts.items():
            if group is not root or count != "skipped":  # Jenkins' schema allows it only on a suite
                group.set(count, str(len(group.findall(f".//{tag}"))))
        group.set("time", f"{sum(float(test.attrib['time']) for test in group.iter('testcase')):.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))


def pull_request_summary(results: Results) -> str:
    """A run in a screenful of Markdown: what failed, and then the figures."""
    return f"### duplex-sim: {', '.join(_tallies(results))}\n\n{markdown_blocks(_summary(results), '####')}"


def _tallies(results: Results) -> Iterator[str]:
    cases, limits = results.cases, [limit for limit in results.limits if limit.applicable]
    if results.review and not any(case.agent or case.checks for case in cases):
        yield tables.extent(results.review.figures)
    else:
        unchecked = sum(map(is_unchecked, cases))
        yield f"{sum(not faults(case) for case in cases) - unchecked} of {len(cases)} cases passed"
        counts = {
            "had no checks": unchecked,
            "could not be judged": results.unjudged,
            "could not be measured": sum(case.status != "ok" for case in cases) + results.unrecorded,
        }
        yield from (f"{count} {what}" for what, count in counts.items() if count)
    if limits:
        yield f"{sum(limit.passed for limit in limits)} of {len(limits)} limits met"


def _summary(results: Results) -> Document:
    if results.limits:
        limits = [[limit.name, limit.verdict, limit.reason] for limit in results.limits]
        yield Table("Limits", ["Limit", "Result", "Why"], limits)
    failed = [
        [case_name(case), case.agent or "-", textwrap.shorten(" ".join(faults(case)), _LONGEST_TEXT)]
        for case in sorted(filter(faults, results.cases), key=lambda case: case.status == "ok")
    ]
    yield from tables.abridged("Failures", ["Case", "Agent", "What went wrong"], failed, _MOST_CASES)
    yield from dialogue.as_tables(results.cases, results.limits, _MOST_EXPLAINED)
    noted = [[case_name(case), " ".join(case.notes)] for case in results.cases if case.notes]
    yield from tables.abridged("Notes on cases", ["Case", "Note"], noted, _MOST_CASES)
    yield from map(str, results.reused)
    if retried := sum(map(was_retried, results.cases)):
        yield f"Cases that did not pass in an earlier attempt: {retried}. results.json lists the attempts."
    yield from tables.side_by_side(
        {tables.label(each, results): tables.figure_sections(each.figures) for each in results.summary}
    )
    yield f"Ranges are 95 % intervals. Scored with the {results.profile} profile."
    yield from dict.fromkeys([*(note for each in results.summary for note in each.notes), *results.notes])
