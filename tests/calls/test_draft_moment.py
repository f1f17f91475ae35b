"""One moment of a call becomes a scenario that fails for as long as an agent repeats it."""

import numpy as np
import pytest

import duplex_sim
from duplex_sim.replay.draft import draft
from duplex_sim.scenario.load import load_scenario
from tests.calls.made import barge_in, exchange, save
from tests.sounds import OBJECTION, QUESTION, answer, channel, seconds, speech


def drafted(tmp_path, audio, kind, **options):
    save(tmp_path / "calls" / "a.wav", audio)
    results = duplex_sim.score(tmp_path / "calls", out=tmp_path / "review", **options)
    [moment] = [moment for moment in results.cases[0].moments if moment.kind == kind]
    (tmp_path / "calls" / "a.wav").unlink()
    draft(next((tmp_path / "review" / "scored").iterdir()), tmp_path / "moment.yaml", at_s=moment.start_s)
    scenario = load_scenario(tmp_path / "moment.yaml")
    assert getattr(scenario.limits, f"max_{kind}") == 0
    return sum(bool(step.play) for step in scenario.cases[0].steps)


def passes(tmp_path, agent):
    limits = duplex_sim.run(tmp_path / "moment.yaml", agent, out=tmp_path / "run").limits
    return all(limit.passed for limit in limits)


def test_a_slow_reply_keeps_its_threshold(tmp_path):
    assert drafted(tmp_path, exchange(0.6, 1.8, 0.6), "slow_reply", moment="slow_reply_s=1.2") == 2
    assert [passes(tmp_path, f"reference:endpoint_ms={ms}") for ms in (1600, 600)] == [False, True]
    assert not passes(tmp_path, "silent")


def test_an_unanswered_turn(tmp_path):
    call = np.concatenate([exchange(0.6), exchange(3) * [1, 0], exchange(0.6)])
    assert drafted(tmp_path, call, "unanswered") == 2
    assert [passes(tmp_path, agent) for agent in ("silent", "reference")] == [False, True]


def test_an_ignored_barge_in_keeps_the_question_before_it(tmp_path):
    user = channel(13, (0.3, speech(QUESTION)), (5, speech(OBJECTION)))
    call = np.concatenate(
        [exchange(0.6), np.stack([user, channel(13, (3.5, answer(7)))], axis=1), exchange(0.6)]
    )
    assert drafted(tmp_path, call, "ignored_barge_in") == 3
    assert [passes(tmp_path, agent) for agent in ("reference:yields=false", "reference")] == [False, True]


def test_a_false_stop(tmp_path):
    user = channel(13, (0.3, speech(QUESTION)), (5, speech("Okay.")))
    call = np.stack([user, channel(13, (3.5, answer(2)), (8, answer(3)))], axis=1)
    assert drafted(tmp_path, call, "false_stop") == 2
    agents = ("reference", "silent", "reference:ignore_ms=900")
    assert [passes(tmp_path, agent) for agent in agents] == [False, False, True]


def test_a_cut_off_in_the_users_pause(tmp_path):
    pause_s = 0.3 + seconds(speech(QUESTION))
    user = channel(14, (0.3, speech(QUESTION)), (pause_s + 1.2, speech(OBJECTION)))
    call = np.stack([user, channel(14, (pause_s + 0.6, answer(1.5)), (9, answer(3)))], axis=1)
    assert drafted(tmp_path, call, "cut_off") == 2
    assert [passes(tmp_path, f"reference:endpoint_ms={ms}") for ms in (500, 1400)] == [False, True]


def test_a_time_past_the_end_is_refused(tmp_path):
    with pytest.raises(duplex_sim.InputError, match="lasts only"):
        draft(save(tmp_path / "a.wav", exchange(0.6)), tmp_path / "a.yaml", at_s=60)


def test_a_call_that_looks_swapped_is_drafted_only_once_its_side_is_stated(tmp_path):
    save(call := tmp_path / "a.wav", barge_in()[:, ::-1])
    with pytest.raises(duplex_sim.InputError, match=r"look swapped.*--swap-channels"):
        draft(call, tmp_path / "a.yaml")
    assert draft(call, tmp_path / "a.yaml", swap_channels=True) == []
