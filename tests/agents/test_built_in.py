from pathlib import Path

import pytest

import duplex_sim
from duplex_sim.agents import registry
from duplex_sim.recording import store
from tests.puppet import read_channels

PARROT = Path(__file__).parents[2] / "examples" / "parrot.py"


def verdicts(results):
    return [(check.action, check.verdict) for case in results.cases for check in case.checks]


def test_the_reference_agent_keeps_the_delays_that_it_is_given(tmp_path):
    (case,) = duplex_sim.run(
        "barge_in", "reference:endpoint_ms=710,reply_ms=123,yield_ms=457", out=tmp_path
    ).cases
    assert [check.latency_ms for check in case.checks] == pytest.approx([833, 457], abs=10)
    assert case.timing.fcl_ms == pytest.approx([833, 833], abs=10)


def test_the_reference_agent_can_talk_on(tmp_path):
    results = duplex_sim.run("barge_in", "reference:yields=false", out=tmp_path)
    assert verdicts(results) == [("take_turn", "pass"), ("yield", "fail")]


def test_the_backchannel_example_tells_its_two_agents_apart(tmp_path):
    results = duplex_sim.run("backchannel", ["reference", "attentive"], out=tmp_path)
    assert [summary.ias["all"] for summary in results.summary] == [0, 100]


def test_the_matched_pair_has_the_same_audio_and_opposite_verdicts(tmp_path):
    results = duplex_sim.run("persona_conflict", only="*_pause-L2", out=tmp_path)
    first, second = (read_channels(store.load(Path(case.path)))[0] for case in results.cases)
    assert (first == second).all()
    assert verdicts(results) == [("take_turn", "pass"), ("listen", "fail")]


def test_the_babbler_never_pauses(tmp_path):
    results = duplex_sim.run("barge_in", "babbler", out=tmp_path)
    assert results.cases[0].speech["agent"] == [pytest.approx((0, results.cases[0].duration_s), abs=0.05)]
    assert verdicts(results) == [("take_turn", "fail"), ("yield", "fail")]


def test_the_example_agent_works_from_its_file_and_is_short(tmp_path):
    results = duplex_sim.run("barge_in", f"{PARROT}:Parrot:patience_ms=500", out=tmp_path)
    assert verdicts(results) == [("take_turn", "pass"), ("yield", "pass")]
    assert len(PARROT.read_text().splitlines()) < 40


@pytest.mark.parametrize("spec", ["parrot:Parrot", "parrot.Parrot", "polly"])
def test_a_class_is_found_by_import_path_or_entry_point(spec, tmp_path, monkeypatch):
    installed = tmp_path / "polly-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: polly\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[duplex_sim.agents]\npolly = parrot:Parrot\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(PARROT.parent)
    assert registry.resolve(f"{spec}:patience_ms=900", {}).agent.inner.patience_ms == 900


@pytest.mark.parametrize(
    ("spec", "nearest"), [(f"{PARROT}:Parot", "'Parrot'"), ("referenc:endpoint_ms", "'reference'")]
)
def test_a_misspelt_agent_gets_the_nearest_name(spec, nearest):
    with pytest.raises(duplex_sim.InputError, match=f"Did you mean {nearest}"):
        registry.resolve(spec, {})
