"""Who is who: a folder comes out right, or asks and meets no gate."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import duplex_sim
from duplex_sim.floor.events import OTHER
from duplex_sim.scoring import roles
from tests.calls.made import barge_in, exchange, save

LIMIT = "response_latency_p50_ms=5000"


def folder_of(path, *audio):
    for number, call in enumerate(audio):
        save(path / "calls" / f"{number}.wav", call * (1 - number / 100))  # so that none is a copy
    return path / "calls"


def outcome(results):
    return {case.agent_channel for case in results.cases}, results.limits[0].passed


def test_a_clear_folder_is_decided_either_way_round(tmp_path):
    right = duplex_sim.score(folder_of(tmp_path / "right", barge_in()), limit=LIMIT)
    assert outcome(right) == ({"second"}, True)

    calls = folder_of(tmp_path, *[barge_in()[:, ::-1]] * roles.FEWEST_TO_SWAP)
    left = duplex_sim.score(calls, limit=LIMIT, out=tmp_path / "review")
    assert outcome(left) == outcome(duplex_sim.score(tmp_path / "review")) == ({"first"}, True)
    assert left.cases[0].timing == right.cases[0].timing
    assert "inferred to be the left: that speaker" in " ".join(left.notes)
    again = duplex_sim.score(calls, out=tmp_path / "review")
    assert "5 of 5 calls had not changed" in " ".join(again.notes)


@pytest.mark.parametrize(
    "calls",
    [
        lambda: [exchange(0.6)],
        lambda: [barge_in()[:, ::-1]],
        lambda: [barge_in(), barge_in(), barge_in()[:, ::-1]],
    ],
    ids=["weak", "too few to swap", "mixed"],
)
def test_otherwise_it_asks_and_meets_no_gate(tmp_path, calls):
    results = duplex_sim.score(folder_of(tmp_path, *calls()), limit=LIMIT)
    assert outcome(results) == ({"second"}, False)
    assert "--agent-channel" in " ".join(results.notes)


def test_a_comparison_does_not_pass_on_assumed_roles(tmp_path, cli):
    folder_of(tmp_path, exchange(0.6))
    done = cli("compare", "calls", "calls", "--fail-on-regression")
    assert (done.returncode, "not known which speaker" in done.stderr) == (3, True)


def test_a_stated_channel_settles_it_and_is_remembered_but_a_sheet_outranks_it(tmp_path):
    calls, out = folder_of(tmp_path, exchange(0.6)[:, ::-1]), tmp_path / "review"
    assert outcome(duplex_sim.score(calls, limit=LIMIT, out=out, agent_channel="left")) == ({"first"}, True)
    shutil.copy(calls / "0.wav", calls / "1.wav")
    assert outcome(duplex_sim.score(calls, out=out)) == ({"first"}, True)
    (calls / "calls.csv").write_text("file,agent_channel\n1.wav,right\n")
    assert [case.agent_channel for case in duplex_sim.score(calls, out=out).cases] == ["second", "first"]


@given(
    st.lists(st.dictionaries(st.sampled_from(list(roles._POINTS)), st.sampled_from(list(OTHER))), max_size=8)
)
def test_the_side_does_not_depend_on_which_way_round_the_calls_were_scored(calls):
    mirrored = [{sign: OTHER[who] for sign, who in signs.items()} for signs in calls]
    assert roles.setting_shown(calls, "right") == roles.setting_shown(mirrored, "left")
