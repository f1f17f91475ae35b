"""Results as JUnit XML: a suite for each agent, and a test for each case and each limit."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from duplex_sim.figures.results import Results
from duplex_sim.report.failures import UNCHECKED, audio_of, case_name, faults, is_unchecked, is_unmeasured
from duplex_sim.report.text import printable

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")  # what XML forbids besides control characters


def junit_xml(results: Results) -> bytes:
    root = Element("testsuites", name="duplex-sim")
    suites: dict[str | None, Element] = {}

    def add(
        agent: str | None, name: str, kind: str, problems: Sequence[str], more: Sequence[str] = ()
    ) -> Element:
        suite = _text(agent or "duplex-sim")
        if agent not in suites:
            suites[agent] = SubElement(root, "testsuite", name=suite)
        test = SubElement(suites[agent], "testcase", classname=suite, name=_text(name))
        if problems:
            problem = SubElement(test, kind, message=_text(" ".join(problems)))
            problem.text = "\n".join(map(_text, [*problems, *more]))
        return test

    for case in results.cases:
        kind = "error" if is_unmeasured(case) else "failure"
        kind, problems = ("skipped", [UNCHECKED]) if is_unchecked(case) else (kind, faults(case))
        test = add(case.agent, case_name(case), kind, problems, [f"Audio: {audio_of(case)}"])
        if notes := [*map(str, results.reused), *case.notes]:
            SubElement(test, "system-out").text = "\n".join(map(_text, notes))
    for limit in results.limits:
        add(limit.agent, f"limit: {limit.name}", "failure", [] if limit.passed else [limit.reason])
    if results.unrecorded:
        add(None, "unfinished run", "error", [f"Cases that have no recording: {results.unrecorded}."])
    if results.unjudged:
        add(None, "judge", "error", [f"Cases that lack a verdict: {results.unjudged}."])

    for group in (root, *suites.values()):
        for count, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            group.set(count, str(len(group.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text))
