"""Writes the page: one HTML file with its style and script inlined, and a policy that allows no others.

Python works out every figure and chooses its words. The script only filters, draws and plays.
"""

import base64
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from duplex_sim.figures.catalogue import MEANINGS, MOMENTS, STAGE_TIMES, STAGES, TIMING
from duplex_sim.figures.pairs import pairs_in
from duplex_sim.figures.results import CallFigures, Curve, Results, Review, Summary
from duplex_sim.figures.review import call_figures
from duplex_sim.figures.statistics import grouped
from duplex_sim.figures.summary import CONTRAST_NOTE, Cases, by_agent
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import CALL_TABLES, Run, is_run
from duplex_sim.report import tables
from duplex_sim.report.ci import faults, is_unchecked
from duplex_sim.report.html import charts
from duplex_sim.report.html.cases import describe
from duplex_sim.report.tables import Document, Row, Sections
from duplex_sim.report.text import printable
from duplex_sim.scoring.withheld import withheld_notes
from duplex_sim.storage import MARK

Json = dict[str, Any]
Tags = tuple[tuple[str, str], ...]  # each tag with its value, in the order of Review.by_tag

_MOST_CELLS = 400  # groups by two tags at once; each takes some milliseconds to resample
_MEANS = "Means"
# The figures at the top of the page, for a study of instruction following and for anything else.
_STUDY_TILES = ("contrast", "ias", "entailment_gap", "pas")
_TEST_TILES = ("task_success", "response_latency_p50_ms", "response_latency_p95_ms", "answered")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(printable=printable)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def report(folder: Path, results: Results, progress: Progress | None = None) -> Iterator[str]:
    """`folder` is a run's, a review's or one recording's. The page is yielded in pieces, case by case."""

    def described() -> Iterator[Json]:
        written = counter(progress, "Writing the report", len(results.cases))
        for case in results.cases:
            yield describe(case, folder, results)
            written()

    title = Run.read(folder).plan.scenario if is_run(folder) else folder.resolve().name
    notes = [n.replace(str(folder), folder.name) if folder.is_absolute() else n for n in results.notes]
    return render(title, results.model_copy(update={"notes": notes}), described())


def render(title: str, results: Results, cases: Iterable[Json]) -> Iterator[str]:
    names = [tables.label(summary, results) for summary in results.summary]
    groups = by_agent(results.cases)
    agents = {name: groups[s.agent, s.clock, s.mono] for name, s in zip(names, results.summary, strict=True)}
    pairs = _pairs(results.cases, agents)
    is_study = bool(pairs) or any(case.level or case.role for case in results.cases)
    sections = [tables.figure_sections(summary.figures) for summary in results.summary]
    breakdowns = [tables.breakdowns(summary) for summary in results.summary]
    leading = (tables.BY_LEVEL, tables.BY_ACTION) if is_study else ()
    settings = {
        "noun": "call" if results.review else "case",
        "is_study": is_study,
        "agents": [
            {"name": name, "mono": summary.mono, "sections": _sections(own | parts)}
            for name, summary, own, parts in zip(names, results.summary, sections, breakdowns, strict=True)
        ],
        "first": leading if is_study else (TIMING, STAGE_TIMES, MOMENTS),
        "folded": sorted({_MEANS, *itertools.chain(*breakdowns)} - set(leading)),
        "meanings": MEANINGS,
        "stages": {"title": STAGE_TIMES, "labels": STAGES},
        "pairs": pairs,
        **(_tag_settings(results.cases, results.review) if results.review else {"tags": [], "groups": []}),
    }
    return _page(
        "report.html",
        ["case.js", "report.js"],
        title=title,
        results=results,
        is_study=is_study,
        cards=[
            _card(name, s, agents[name], is_study) for name, s in zip(names, results.summary, strict=True)
        ],
        shared_notes=[n for s in results.summary[:1] for n in s.notes if _is_a_footnote(n, results.summary)],
        plain_tables=tables.side_by_side(dict(zip(names, sections, strict=True))),
        extent=results.review and tables.extent(results.review.figures),
        sweeps=list(charts.sweeps(results.curves)),
        sweep_notes=charts.sweep_notes(results.curves),
        histograms=list(charts.histograms(agents)),
        by_turn=[] if is_study else [chart for chart in charts.by_turn(agents) if len(chart.values) > 2],
        over_time=charts.over_time(results.cases),
        exports=CALL_TABLES,
        settings=settings,
        data=cases,
    )


def benchmark_page(title: str, document: Document, items: Iterable[Json]) -> str:
    """An item has an `id` and a `verdict`, and may have `group`, `asked`, `expected`, `found` and `why`."""
    return "".join(_page("bench.html", ["bench.js"], title=title, document=document, data=list(items)))


def plot(curves: Sequence[Curve]) -> str:
    """The page's sweep charts as one SVG picture."""
    template = _TEMPLATES.get_template("conditions.svg")
    return template.render(sweeps=charts.sweeps(curves), notes=charts.sweep_notes(curves), mark=MARK)


def _page(template: str, scripts: Sequence[str], **context: object) -> Iterator[str]:
    def static(name: str) -> str:
        return (files(__package__) / "static" / name).read_text("utf-8")

    def source(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    style, script = static("page.css"), "\n".join(map(static, ["page.js", *scripts]))
    # Only this very script may run, so nothing in a stranger's folder can. Browsers differ on whether
    # 'self' covers the files beside a page on disk.
    policy = (
        f"default-src 'none'; script-src {source(script)}; style-src {source(style)}; "
        "img-src 'self' file: data:; media-src 'self' file: blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'"
    )
    return _TEMPLATES.get_template(template).generate(
        context, style=style, script=script, policy=policy, version=version("duplex-sim")
    )


def _is_a_footnote(note: str, summaries: Sequence[Summary]) -> bool:
    """A note that every agent has goes below the figures, but the claim stays beside its score."""
    return not note.startswith(CONTRAST_NOTE) and all(note in summary.notes for summary in summaries)


def _card(name: str, summary: Summary, cases: Cases, is_study: bool) -> Json:
    """One agent's card at the top of the page. A test's card begins with the cases that passed."""
    rows = tables.figure_rows(summary.figures)
    known = {row.figure.key: row for row in rows if row.figure and row.value != "-"}
    is_a_test = not is_study and any(case.checks for case in cases)
    checked = [case for case in cases if is_a_test and not is_unchecked(case)]
    tiles = [known[key] for key in (*_STUDY_TILES * is_study, *_TEST_TILES) if key in known]
    return {
        "name": name,
        "summary": summary,
        "checked": len(checked),
        "passed": sum(not faults(case) for case in checked),
        "tiles": tiles,
    }


def _pairs(cases: Cases, agents: Mapping[str, Cases]) -> list[Json]:
    """Each side is a case's number on the page and its check's. A case that broke has no check to show."""
    numbers = {id(case): number for number, case in enumerate(cases)}
    return [
        {"score": pair.score, "sides": [[numbers[id(c)], c.checks.index(check)] for c, check in pair.sides]}
        for own in agents.values()
        for pair in pairs_in(own)
        if all(case.status == "ok" for case, _ in pair.sides)
    ]


def _sections(sections: Sections) -> Json:
    shown: Json = {}
    for title, rows in sections.items():
        for row in rows:
            shown.setdefault(_MEANS if charts.is_mean(row) else title, []).append(_row(row))
    return shown


def _row(row: Row) -> Json:
    return {
        "label": row.figure and row.figure.label,
        "name": row.figure.name if row.figure else row.name,
        "unit": row.unit.symbol,
        "signed": row.signed,
        "text": row.value,
        "interval": row.estimate.low is not None and row.interval,
        "count": row.count if "/" in row.count else f"n = {row.count}",
        "detail": row.detail,
        **row.estimate.model_dump(include={"value", "low", "high"}),
    }


def _tag_settings(calls: Cases, review: Review) -> Json:
    def shown(group: CallFigures) -> Json:
        sections = _sections(tables.figure_sections(group.figures))
        return {
            "extent": tables.extent(group),
            "sections": sections,
            "notes": [*withheld_notes(group.withheld)],
        }

    return {
        "tags": [[tag, list(groups)] for tag, groups in review.by_tag.items()],
        "groups": [[tags, shown(group)] for tags, group in _tag_groups(calls, review)],
        "no_tag": tables.NO_TAG,
    }


def _tag_groups(calls: Cases, review: Review) -> Iterator[tuple[Tags, CallFigures]]:
    """The script has no statistics of its own, so it gets the figures of each tag, and of pairs of tags."""

    def cells(names: tuple[str, str]) -> dict[Tags, Any]:
        return grouped(calls, lambda call: tuple((tag, call.tags.get(tag, "")) for tag in names))

    room, tags = _MOST_CELLS, review.by_tag
    for tag, groups in tags.items():
        yield from ((((tag, value),), figures) for value, figures in groups.items())
    pairs = sorted(itertools.combinations(tags, 2), key=lambda two: len(tags[two[0]]) * len(tags[two[1]]))
    for found in map(cells, pairs):
        if (room := room - len(found)) < 0:
            return
        yield from ((chosen, call_figures(group)) for chosen, group in found.items())
