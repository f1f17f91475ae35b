"""The cascade with its real recogniser and voice."""

import pytest

import duplex_sim
from tests.chat_server import ChatServer, Raw

pytestmark = pytest.mark.local


def test_it_hears_the_words_answers_aloud_and_stops_on_a_barge_in(tmp_path):
    (case,) = duplex_sim.run("barge_in", "local", out=tmp_path).cases
    assert [check.verdict for check in case.checks] == ["pass", "pass"]
    assert case.words[0].estimated
    assert "card" in " ".join(f"{said.heard} {said.unheard}" for said in case.words).lower()
    assert all(rtf > 0.01 for rtf in case.timing.rtf)


@pytest.mark.parametrize("clock", ["lockstep", "wall"])
def test_an_endpoint_gets_the_prompt_the_words_and_only_what_was_heard_of_its_reply(tmp_path, clock):
    reply = "Bring some proof of your address to the front desk and we will print one for you straight away."
    with ChatServer(reply) as server:
        agent = f"local:model=m,url={server.url},recogniser=openai/whisper-tiny"
        duplex_sim.run("barge_in", agent, clock=clock, out=tmp_path, max_lateness_ms=1000)
    prompt, asked, answered, objected = (
        message["content"] for message in server.requests[-1].body["messages"]
    )
    assert "public library" in prompt
    assert "library card" in asked.lower()
    assert reply.startswith(answered)
    assert 0 < len(answered) < len(reply) / 2
    assert "daughter" in objected


def test_a_failing_endpoint_is_an_error_and_not_silence(tmp_path):
    with ChatServer(Raw(404, "no such model")) as server:
        (case,) = duplex_sim.run("barge_in", f"local:model=m,url={server.url}", out=tmp_path).cases
    assert case.status == "error"
    assert "no such model" in case.reason
