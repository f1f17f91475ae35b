"""Each latency is split into the stages that the agent reports."""

import pytest

from duplex_sim import StageTime, ToolCall, score
from tests.puppet import Puppet, perform, record, says
from tests.sounds import QUESTION, answer, seconds, speech

ASK = {"say": QUESTION}
USUAL = {"endpointing": 300, "recognition": 100, "model": 200, "synthesis": 100}


@pytest.fixture
def asked():
    return seconds(speech(QUESTION))


@pytest.mark.parametrize("how", ["durations", "ends", "after_the_reply"])
@pytest.mark.parametrize("slow", USUAL)
def test_a_planted_delay_lands_in_its_stage(tmp_path, asked, slow, how):
    planted, cues, at_s = USUAL | {slow: 2000}, [], asked
    for stage, ms in planted.items():
        at_s += ms / 1000
        cues.append((at_s + 3 * (how == "after_the_reply"), StageTime(stage, None if how == "ends" else ms)))
    results = score(record(tmp_path, [ASK], Puppet(*cues, says(at_s + 0.05, answer(3.5)))))
    (case,) = results.cases
    assert case.timing.stages == [pytest.approx(planted | {"rest": 50}, abs=10)]
    assert results.summary[0].figures[f"stage_{slow}_p50_ms"].value == pytest.approx(2000, abs=10)
    longest = case.moments[0].reason.removeprefix("The agent reported these stages: ").split(",")[0]
    assert longest.startswith(slow)


def test_tools_are_timed_from_the_log_and_the_model_runs_twice(tmp_path, asked):
    agent = Puppet(
        (asked + 0.3, StageTime("model"), ToolCall("book")),
        (asked + 1.7, StageTime("model")),
        says(asked + 1.8, answer(2)),
    )
    case = perform(tmp_path, [ASK], agent, tools=[{"name": "book", "takes_s": 1}])
    assert case.timing.stages == [pytest.approx({"model": 700, "tools": 1000, "rest": 100}, abs=25)]


def test_a_report_belongs_to_one_reply_and_no_report_is_unknown(tmp_path, asked):
    second_s = 2 * asked + 4
    agent = Puppet(says(asked + 0.5, answer(2)), (second_s + 0.2, StageTime("model", 150)))
    agent.cues += (says(second_s + 0.5, answer(2)),)
    first, second = perform(tmp_path, [ASK, {"pause": 4}, ASK], agent).timing.stages
    assert (first, second) == (None, pytest.approx({"model": 150, "rest": 350}, abs=10))


@pytest.mark.parametrize("event", [StageTime("llm", 5), StageTime("model", -1), StageTime("model", "5")])
def test_a_bad_report_is_explained(tmp_path, event):
    assert "StageTime that is not valid" in perform(tmp_path, [ASK], Puppet((0.1, event))).reason
