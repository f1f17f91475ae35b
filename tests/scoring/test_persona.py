"""PAS through whole runs, with our own mock as the judge's endpoint."""

import uuid

import duplex_sim
from tests.chat_server import ChatServer, Raw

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
    # The first reply was cut by the barge-in, so its last words come once, from the second.
    asked = next(request.text for request in server.requests if "junction" in request.text)
    assert (asked.count("Thank you"), asked.count("talk over me")) == (2, 1)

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
