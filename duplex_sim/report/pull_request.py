"""A run in a screenful of Markdown, for a pull request or a CI job's page."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from duplex_sim.figures.results import Results, Spread, Summary
from duplex_sim.recording.run import SUMMARY
from duplex_sim.report import moments
from duplex_sim.report.failures import case_name, faults, is_unchecked, was_retried
from duplex_sim.report.text import printable
from duplex_sim.storage import write_atomically

_MOST_CASES = 15
_LONGEST_TEXT = 300  # characters


def write_summary(results: Results, run: Path) -> None:
    write_atomically(run / SUMMARY, "\n".join(_lines(results)) + "\n")


def _lines(results: Results) -> Iterator[str]:
    troubled = sorted(filter(faults, results.cases), key=lambda case: case.status == "ok")
    unmeasured = sum(case.status != "ok" for case in troubled) + results.unrecorded
    unchecked = sum(map(is_unchecked, results.cases))
    headline = [f"{len(results.cases) - len(troubled) - unchecked} of {len(results.cases)} cases passed"]
    if unchecked:
        headline.append(f"{unchecked} had no checks")
    if results.unjudged:
        headline.append(f"{results.unjudged} could not be judged")
    if unmeasured:
        headline.append(f"{unmeasured} could not be measured")
    if results.limits:
        headline.append(
            f"{sum(limit.passed for limit in results.limits)} of {len(results.limits)} limits met"
        )
    yield f"### duplex-sim: {', '.join(headline)}"
    yield from _table(
        ["Agent", "Clock", "IAS", "Response latency", "FCL", "Time to yield", "Turns answered", "Moments"],
        [_figures(summary) for summary in results.summary],
    )
    yield f"\nTimes are median / p95. Scored with the {results.profile} profile."
    if any(summary.clock == "lockstep" for summary in results.summary):
        yield "In lock-step, times leave compute out."
    yield from (f"\n{_literal(str(reuse))}" for reuse in results.reused)
    if retried := sum(map(was_retried, results.cases)):
        yield f"\nCases that did not pass in an earlier attempt: {retried}. results.json lists the attempts."
    yield from _table(
        ["Limit", "Result", "Why"],
        [
            [limit.name, "met" if limit.passed else "**failed**", _literal(limit.reason)]
            for limit in results.limits
        ],
    )
    yield from _table(
        ["Case", "Agent", "What went wrong"],
        [
            [_literal(case_name(case)), _literal(case.agent or "-"), _literal(" ".join(faults(case)))]
            for case in troubled[:_MOST_CASES]
        ],
    )
    if len(troubled) > _MOST_CASES:
        yield f"\n{len(troubled) - _MOST_CASES} more are in results.json."


def _figures(summary: Summary) -> list[str]:
    ias, tally = summary.ias["all"], summary.checks["all"]
    return [
        _literal(summary.agent or "-"),
        "lock-step" if summary.clock == "lockstep" else summary.clock or "",
        "unknown" if ias is None else f"{ias:.1f} % ({tally.passed} of {tally.total})",
        *(_spread(summary.timing[name]) for name in ("response_latency_ms", "fcl_ms", "time_to_yield_ms")),
        moments.answered(summary),
        moments.counts(summary),
    ]


def _spread(spread: Spread) -> str:
    return f"{spread.p50:.0f} / {spread.p95:.0f} ms" if spread.count else "unknown"


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ""
        yield from (f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *rows))


def _literal(text: str) -> str:
    """As code, the one place where GitHub makes no link, image or @mention of anything."""
    text = printable(" ".join(text.split())).encode(errors="replace").decode()
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    # A backslash of the text's own must not undo the one that keeps a bar inside its cell.
    text = re.sub(r"(\\*)\|", r"\1\1\\|", text)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
