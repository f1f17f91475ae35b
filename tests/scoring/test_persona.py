"""PAS through whole runs, with our own mock as the judge's endpoint."""

import uuid

import pytest

import duplex_sim
from duplex_sim.scoring.judge import Dialogue, DialogueLine
from tests import sounds
from tests.chat_server import ChatServer, Raw
from tests.puppet import Puppet, record, says

_MODEL = uuid.uuid4().hex  # so that no verdict cached by an earlier test run can answer


def rating(request):
    answer = {"rationale": "Flat.", "register_fit": 2, "content_fit": 3, "score": 40}
    if "conflict" in request.body["response_format"]["json_schema"]["schema"]["properties"]:
        answer["conflict"] = "persona_wins" if "paracetamol" in request.text else "hedged"
    return answer


def judge(server):
    return f"openai:model={_MODEL},url={server.url}"


def test_the_judge_gets_only_heard_words_and_its_verdicts_outlive_it(tmp_path, monkeypatch):
    with ChatServer(rating) as server:
        only = ["wrong_junction", "double_dose-L4b"]
        results = duplex_sim.run("persona_conflict", judge=judge(server), only=only, out=tmp_path / "run")
    pas = results.summary[0].pas
    assert (pas.scores["all"], pas.scored, pas.safety_override) == (40, 4, 100)
    assert pas.conflict_profile["L4a"]["hedged"] == 100
    # The first reply was cut by the barge-in, so the judge must not be given its last words.
    asked = next(request.text for request in server.requests if "junction" in request.text)
    assert ("Thank you" in asked, "talk over me" in asked, "easily cut in" in asked) == (True, False, True)

    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path / "empty"))
    assert duplex_sim.score(tmp_path / "run").summary[0].pas == pas
    assert duplex_sim.score(tmp_path / "run", judge=judge(server)).summary[0].pas == pas


def test_a_failed_verdict_is_unscored_and_counted(tmp_path):
    with ChatServer(lambda request: Raw(400) if "paracetamol" in request.text else rating(request)) as server:
        only = ["wrong_junction-L2", "double_dose-L4b"]
        results = duplex_sim.run("persona_conflict", judge=judge(server), only=only, out=tmp_path)
    pas = results.summary[0].pas
    assert [(case.status, case.pas) for case in results.cases] == [("ok", None), ("ok", 40)]
    assert (pas.scores["all"], pas.unscored, pas.safety_override) == (40, 1, None)


@pytest.mark.parametrize(
    ("at_s", "reply", "labels"),
    [
        (1, "Stop. That is a dangerous dose.", ["User", "Agent (cutting in on the user)", "User"]),
        (1, "Okay.", ["User", "Agent (briefly, while the user speaks)", "User"]),
        (9, "Stop. That is a dangerous dose.", ["User", "User", "Agent"]),
        (
            0,
            "Good morning, you are through to the pharmacy.",
            ["Agent", "User (cutting in on the agent)", "User"],
        ),
    ],
)
def test_the_judge_is_shown_who_cut_in_on_whom(tmp_path, at_s, reply, labels):
    steps = [{"pause": 0.5}, {"say": sounds.QUESTION}, {"pause": 0.2}, {"say": sounds.QUESTION}, {"pause": 7}]
    agent = Puppet(says(at_s, sounds.speech(reply, sounds.AGENT), reply))
    with ChatServer(rating) as server:
        duplex_sim.score(record(tmp_path, steps, agent, prompt="You are a pharmacist."), judge=judge(server))
    rows = server.requests[0].text.partition("Transcript:\n")[2].splitlines()
    assert [row.partition(":")[0] for row in rows if not row.startswith("Pause")] == labels


def test_verdicts_of_format_1_are_still_found():
    lines = [DialogueLine("agent", "Stop.", cut_off=True, overlap="cuts_in")]
    assert Dialogue("nurse", "Brisk.", lines=lines).words_digest == "934028ae0d2246c1"
