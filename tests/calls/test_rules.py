"""Rules across calls: their verdicts reach every output, and changing one recognises nothing again."""

import itertools
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim.figures.comparison import compare
from duplex_sim.models.recognition import Recogniser
from duplex_sim.report.ci import junit_xml
from tests.calls.made import exchange, save
from tests.calls.test_folder import rows
from tests.chat_server import ChatServer
from tests.recording.test_runs import contents

RULES = """rules:
  - {id: notice, action: says, text: may be recorded, within_ms: 15000}
  - {id: wants_human, action: never_says, speaker: user, text: real person}
"""
CRITERION = "  - {id: resolved, action: criterion, text: The request was dealt with.}\n"
SAID = ["Are you open?", "This call may be recorded.", "Get me a real person.", "No, it may be raining."]


@pytest.fixture(autouse=True)
def heard(tmp_path, monkeypatch):
    """Stands in for the recogniser, and lists the language that it was given for each clip."""
    monkeypatch.chdir(tmp_path)
    save(Path("calls/good.wav"), exchange(0.6))
    save(Path("calls/poor.wav"), exchange(0.9))
    Path("rules.yaml").write_text(RULES)
    languages, said = [], itertools.cycle(SAID)
    monkeypatch.setattr(
        Recogniser, "recognise", lambda self, _: languages.append(self._language) or next(said)
    )
    return languages


def review(**options):
    return duplex_sim.score("calls", out="review", agent_channel="right", **options)


def verdicts(results):
    return [[check.verdict for check in case.checks] for case in results.cases]


def test_verdicts_reach_every_output(heard):
    results = review(rules="rules.yaml", limit="min_task_success=90", language="en-GB")
    assert verdicts(results) == verdicts(duplex_sim.score("review")) == [["pass", "pass"], ["fail", "fail"]]
    assert (results.summary[0].task_success, results.limits[0].passed) == (50, False)
    assert {rule: tally.value for rule, tally in results.summary[0].rules.items()} == {
        "notice": 50,
        "wants_human": 50,
    }
    assert [row["rule:notice"] for row in rows(Path("review/calls.csv"))] == ["pass", "fail"]
    assert b"wants_human failed" in junit_xml(results)
    assert set(heard) == {"en"}


def test_a_changed_rule_recognises_nothing_and_an_update_keeps_the_rules(heard):
    first = review(rules="rules.yaml")
    Path("rules.yaml").write_text(RULES.replace("recorded", "raining"))
    before = contents(Path("review"))
    changed = [["fail", "pass"], ["pass", "fail"]]
    assert verdicts(duplex_sim.score("review", rules="rules.yaml")) == changed
    assert contents(Path("review")) == before
    assert verdicts(review(rules="rules.yaml")) == verdicts(review(moment="slow_reply_s=1")) == changed
    assert len(heard) == len(SAID)

    save(Path("calls/z.wav"), exchange(0.7))
    latest = review()
    assert verdicts(latest) == [*changed, ["fail", "pass"]]
    with pytest.raises(duplex_sim.InputError, match="differ in --rules"):
        compare([("first", first), ("latest", latest)])


def test_a_review_without_words_passes_no_rule():
    review()
    with pytest.raises(duplex_sim.InputError, match="has no words"):
        duplex_sim.score("review", rules="rules.yaml")


def test_a_criterion_is_judged_once_and_its_verdict_stays_in_the_review(monkeypatch, tmp_path):
    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path / "cache"))
    Path("rules.yaml").write_text(RULES + CRITERION)
    with pytest.raises(duplex_sim.InputError, match="needs a judge"):
        review(rules="rules.yaml")
    with ChatServer(lambda asked: {"reason": "A secret.", "met": "open" in asked.text}) as server:
        judge = f"openai:model=m,url={server.url}"
        results = review(rules="rules.yaml", judge=judge)
        review(rules="rules.yaml", judge=judge, moment="slow_reply_s=1")
    assert len(server.requests) == 2
    assert [each[-1] for each in verdicts(results)] == ["pass", "fail"]
    assert verdicts(duplex_sim.score("review")) == verdicts(review()) == verdicts(results)
    assert not [path for path in Path("cache").rglob("*.*") if b"secret" in path.read_bytes()]
