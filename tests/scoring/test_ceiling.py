"""Where the prompt-blind ceiling is shown, and where it would mislead."""

import pytest

from duplex_sim.figures.ceiling import CEILINGS
from duplex_sim.report import export, tables
from duplex_sim.report.html.run import render
from duplex_sim.scenario.load import load_scenario
from tests.scoring.made_up import case, results


@pytest.fixture(scope="module")
def suite():
    return load_scenario("dsb-ifeval")


def scored(suite, only, passed=True, profile="strict"):
    return results([case(each.conversation, each.level, passed) for each in suite.select([only])], profile)


@pytest.mark.parametrize(
    ("only", "profile", "levels"),
    [
        ("*", "strict", set(CEILINGS)),
        ("*", "paper", set()),
        ("*-i1-L1", "strict", {"L1"}),
        ("*-i1-*", "strict", set(CEILINGS) - {"all"}),  # L0 weighs five times as much here
        ("DSB-R2-*", "strict", set()),  # a timer passes all of this role's listening
    ],
)
def test_it_holds_only_for_whole_levels(suite, only, profile, levels):
    assert set(scored(suite, only, profile=profile).summary[0].ceiling) == levels


@pytest.mark.parametrize(("passed", "side"), [(True, ">above"), (False, ">not above")])
def test_it_is_marked_in_the_report_and_the_tables(suite, passed, side):
    found, ceiling = scored(suite, "*-i1-L1", passed), f"{CEILINGS['L1']:.1f}"
    page = "".join(render("suite", found, []))
    assert f"{side} the ceiling of {ceiling}" in page
    assert f'class="zero ceiling" x1="{CEILINGS["L1"]}%"' in page
    assert tables.headline(found).rows[-1][:2] == ["Prompt-blind ceiling", ceiling]
    for write in (export.as_csv, export.as_markdown, export.as_latex):
        assert f"the ceiling of {ceiling}" in write(found)
