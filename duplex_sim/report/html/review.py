"""A review's report.html: the figures of many calls, their worst moments, and each call."""

import base64
import itertools
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from duplex_sim.figures.results import CallFigures, Results, Review
from duplex_sim.figures.review import call_figures, ranked_moments
from duplex_sim.progress import Progress, counter
from duplex_sim.recording import waveform
from duplex_sim.recording.run import CALL_TABLES, Run
from duplex_sim.report import tables
from duplex_sim.report.html import page
from duplex_sim.scoring.findings import read_call
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.withheld import withheld_notes

_ASSETS = (*page.CASE_ASSETS, "review.css", "figures.js", "review.js")
_DETAILS = {"events", "speech", "words", "user_words", "moments", "notes", "quality", "withheld"}
_MOST_CELLS = 400  # groups by two tags at once; each takes some milliseconds to resample
_MOST_LISTED = 1000  # files that are not audio

Chosen = tuple[tuple[str, str], ...]  # tags with a value each, in the order of Review.by_tag


def report(folder: Path, results: Results, progress: Progress | None = None) -> Iterator[str]:
    run, review = Run.read(folder), results.review
    assert review
    settings = {
        "tags": [[tag, list(groups)] for tag, groups in review.by_tag.items()],
        "groups": [[chosen, _shown(figures)] for chosen, figures in _groups(results.cases, review)],
        "no_tag": tables.NO_TAG,
    }
    return page.stream(
        "review.html",
        _ASSETS,
        title=run.plan.scenario,
        extent=tables.extent(review.figures),
        results=results,
        not_audio=review.not_audio[:_MOST_LISTED],
        exports=CALL_TABLES,
        settings=settings,
        data=_calls(run, results.cases, progress),
    )


def _groups(cases: Sequence[CaseResult], review: Review) -> Iterator[tuple[Chosen, CallFigures]]:
    """The page has no statistics of its own, so it gets all calls, each tag's values, and pairs of those."""
    yield (), review.figures
    for tag, groups in review.by_tag.items():
        yield from ((((tag, value),), figures) for value, figures in groups.items())
    room, tags = _MOST_CELLS, review.by_tag
    for pair in sorted(
        itertools.combinations(tags, 2), key=lambda two: len(tags[two[0]]) * len(tags[two[1]])
    ):
        cells: dict[Chosen, list[CaseResult]] = defaultdict(list)
        for case in cases:
            cells[tuple((tag, case.tags.get(tag, "")) for tag in pair)].append(case)
        if (room := room - len(cells)) < 0:
            return
        yield from ((chosen, call_figures(group)) for chosen, group in cells.items())


def _shown(figures: CallFigures) -> dict[str, Any]:
    rows = [
        {
            "key": row.figure.key,
            "unit": row.unit.symbol,
            "name": row.figure.name,
            "text": f"{row.value} {row.unit.symbol}",
            "range": "too few calls" if row.estimate.low is None else row.interval,
            **row.estimate.model_dump(),
        }
        for section in tables.figure_sections(figures.figures).values()
        for row in section
        if row.figure
    ]
    return {
        "extent": tables.extent(figures),
        "rows": rows,
        "withheld": list(withheld_notes(figures.withheld)),
    }


def _calls(run: Run, cases: Sequence[CaseResult], progress: Progress | None) -> Iterator[dict[str, Any]]:
    """A call's events are compressed, and unpacked only when it is opened, so that the page opens quickly."""
    written = counter(progress, "Writing the report", len(cases))
    for folder in (case.stored for case in cases if case.stored):
        (stored, case), place = read_call(folder), folder.relative_to(run.folder).as_posix()
        details = json.dumps(case.model_dump(mode="json", include=_DETAILS), separators=(",", ":"))
        latencies = case.timing.response_latency_ms
        said = [*(words.heard for words in case.words), *(words.text or "" for words in case.user_words)]
        yield {
            **case.model_dump(
                include={"id", "status", "reason", "duration_s", "agent_channel", "looks_swapped"}
            ),
            "tags": list(case.tags.items()),
            "place": place,
            "audio": stored.audio and f"{place}/{stored.audio}",
            "waveform": f"{place}/{waveform.FILE}",
            "latency_ms": round(median(latencies)) if latencies else None,
            "ranked": [[moment.kind, moment.start_s, moment.lost_s] for moment in ranked_moments(case)],
            "said": " ".join(said),
            "details": base64.b64encode(zlib.compress(details.encode())).decode(),
        }
        written()
