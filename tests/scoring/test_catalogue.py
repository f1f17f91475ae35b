"""Every figure of the catalogue reaches every output, and a new one needs nothing else."""

import html
import io
from dataclasses import replace
from typing import get_args

import pytest
from rich.console import Console

from duplex_sim.figures import catalogue
from duplex_sim.figures.assemble import results_of
from duplex_sim.figures.catalogue import FIGURES
from duplex_sim.figures.comparison import compare
from duplex_sim.figures.gates import check_limits
from duplex_sim.recording.run import Gates
from duplex_sim.report import export, tables, terminal
from duplex_sim.report.ci import pull_request_summary
from duplex_sim.report.html.page import render
from duplex_sim.report.markup import as_markdown
from duplex_sim.scenario.schema import Limits, MomentKind
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.scoring.judge import Judgement
from duplex_sim.scoring.results import EventResult, HangUpResult, MomentResult, Timing, Withheld
from tests.scoring.made_up import case


def cases_with_every_figure(**fields):
    return [
        case(
            *(number, level, True, "listen" if level == "L3" else "take_turn"),
            setup={"prompt": level, "agent_input": str(number)},
            check={"window_rule": "the pause"},
            repeat=repeat,
            role="nurse",
            task_success=True,
            pas=80,
            judgement=Judgement(judge="j", indicative=False, score=80, conflict="persona_wins"),
            timing=Timing(
                response_latency_ms=[640],
                fcl_ms=[610],
                rtf=[0.25],
                greeting_ms=900,
                stages=[dict.fromkeys(catalogue.STAGES, 100)],
            ),
            events=[
                EventResult("yield", "agent", 0, 1, 230),
                EventResult("backchannel", "agent", 0, 1, None),
            ],
            speech={"user": [(0, 1)], "agent": [(0, 1)]},
            answered_turns=1,
            moments_sought=get_args(MomentKind),
            load=4,
            moments=[MomentResult(kind, 0, 1) for kind in get_args(MomentKind)],
            hang_up=HangUpResult(1, "agent"),
            **fields,
        )
        for number in range(2)
        for level in ("L1", "L2", "L3", "L4b")
        for repeat in (1, 2)
    ]


@pytest.fixture
def outputs(monkeypatch, tmp_path):
    """Each output's text, with one more figure in the catalogue."""
    new = replace(catalogue.figure("answered"), key="new_share", label="A new share", limit=None)
    FIGURES.append(new)
    try:
        results = results_of(cases_with_every_figure(), "strict")
        terminal.show(results, console := Console(file=io.StringIO(), width=200))
        swept = Swept(kind="agent", agent="a", option="x", value=1.0, series="x=*", label="x=1")
        curves = results_of(cases_with_every_figure(swept=swept), "strict").curves
        comparison = compare([("old", results), ("new", results)])
        files = export.export_files(results, tmp_path) | export.comparison_files(comparison, tmp_path)
        yield {
            "terminal": console.file.getvalue(),
            "summary.md": pull_request_summary(results),
            "page": html.unescape("".join(render("title", results, []))),
            "sweep": as_markdown(tables.curve_tables(curves)),
            "json": results.summary[0].model_dump_json(),
            "calls.csv": "".join(next(export.call_sheets(results.cases))),
            **{file.name: "".join(text).replace("\\", "") for file, text in files.items()},
        }
    finally:
        FIGURES.remove(new)


def test_every_figure_is_in_every_output(outputs):
    def name_in(output, figure):
        if output in ("json", "calls.csv"):
            return figure.key
        return figure.label if output in ("terminal", "page") else tables.name_of(figure)

    missing = [
        (output, f.key) for output, text in outputs.items() for f in FIGURES if name_in(output, f) not in text
    ]
    assert (missing, len(outputs), FIGURES[-1].key) == ([], 12, "new_share")


def test_keys_and_names_are_unique_and_every_moment_is_a_figure():
    assert len({f.key for f in FIGURES}) == len({tables.name_of(f) for f in FIGURES}) == len(FIGURES)
    assert {f"max_{kind}" for kind in get_args(MomentKind)} <= Limits.model_fields.keys()


@pytest.mark.parametrize("figure", [f for f in FIGURES if f.limit], ids=lambda figure: figure.limit)
def test_every_limit_can_pass_and_fail_and_nothing_unknown_passes(figure):
    def passes(limit, cases, selected=False):
        (result,) = check_limits(Gates.model_construct(**{figure.limit: round(limit)}), cases, selected)
        return result.passed

    cases = cases_with_every_figure()
    value = figure.reduction.exact(list(figure.observe(cases)))
    assert passes(value, cases)
    assert not passes(value + (1 if figure.better == "higher" else -1), cases)
    assert not passes(value, [case(1, "L1", None)], selected=True)
    if figure.withheld_as:
        cases[0].withheld = [Withheld(figure=figure.withheld_as, reason="noise", count=100)]
        assert not passes(value, cases)


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [
        ("min_task_success", "not applicable"),
        ("time_to_yield_p95_ms", "not applicable"),
        ("response_latency_p95_ms", "failed"),  # the user spoke, so it is the agent that left this unknown
    ],
)
def test_with_only_some_cases_a_limit_that_none_measures_does_not_apply(limit, verdict):
    silent = [case(1, "L1", False, speech={"user": [(0, 1)]})]
    gates = Gates(**{limit: 90})
    assert [check_limits(gates, silent, selected)[0].verdict for selected in (True, False)] == [
        verdict,
        "failed",
    ]
