"""A benchmark's folder follows the rule of any run: continued, set aside whole, or reused when asked."""

import json
import os

import numpy as np
import pytest

import duplex_sim
from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.items import Item
from duplex_sim.benchmarks.responders.registry import ResolvedResponder
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError
from duplex_sim.recording.run import Plan, Run, locked
from duplex_sim.storage import digest

ITEMS = [Item(word, instruction=word, speech_to=f"wav/{word}.wav") for word in ("one", "two", "three")]


class Server(duplex_sim.Responder):
    """It goes by one name whatever it says, as a model behind an address does."""

    takes, gives = ("text_alone",), ("text", "speech")

    def __init__(self, says, fails=""):
        self.says, self.fails, self.asked = says, fails, []

    async def respond(self, request):
        self.asked.append(request.instruction)
        if request.instruction == self.fails:
            return duplex_sim.Response(error="busy")
        return duplex_sim.Response(self.says, np.zeros(len(self.says), np.float32))


def ask(out, server, items=ITEMS, resume=False, stop_at=None, benchmark="test"):
    def progress(stage, done, total):
        if total and done == stop_at:
            raise InputError("stopped")

    with Collector(benchmark, "server", out, resume, progress=progress) as collector:
        collector.responder = ResolvedResponder("server", "server", server)
        collector.collect(items, ["said.txt"])
        (out / "said.txt").write_text(" ".join(answer.text for answer in collector.answers.values()))
        return collector.finish(BenchResults(benchmark=benchmark, metrics={"rate": 1}))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_finished_run_is_set_aside_whole_and_asked_afresh(tmp_path):
    ask(tmp_path, Server("old"))
    before = contents(tmp_path)
    results = ask(tmp_path, Server("newer", fails="two"))
    assert ((tmp_path / "said.txt").read_text(), results.reused) == ("newer newer", [])
    assert sorted(path.name for path in (tmp_path / "wav").iterdir()) == ["one.wav", "three.wav"]
    assert contents(tmp_path / "earlier/1") == before
    assert "3 items were asked more than once" in " ".join(results.notes)


def test_an_interrupted_run_goes_on_and_says_what_it_reused(tmp_path):
    with pytest.raises(InputError, match="stopped"):
        ask(tmp_path, Server("a"), stop_at=2)
    results = ask(tmp_path, server := Server("b"))
    assert (server.asked, (tmp_path / "said.txt").read_text()) == (["three"], "a a b")
    [reused] = json.loads((tmp_path / "results.json").read_text())["reused"]
    assert (reused["count"], reused["total"]) == (2, 3)
    for output in (" ".join(results.notes), (tmp_path / "report.html").read_text("utf-8")):
        assert "2 of 3 responses were reused" in output
        assert reused["latest"] in output
    assert not (tmp_path / "earlier").exists()


def test_resume_asks_what_failed_and_keeps_the_attempt(tmp_path):
    assert list(ask(tmp_path, Server("a", fails="two")).failures) == ["two"]
    results = ask(tmp_path, server := Server("b"), resume=True)
    assert (server.asked, results.failures, (tmp_path / "said.txt").read_text()) == (["two"], {}, "a b a")
    assert "two (attempt 2)" in " ".join(results.notes)
    [attempt] = tmp_path.glob("attempts/*/*/1/response.json")
    assert json.loads(attempt.read_text())["failure"] == "busy"


def test_resume_with_other_items_reuses_only_the_unchanged(tmp_path):
    ask(tmp_path, Server("a"))
    before = contents(tmp_path)
    ask(tmp_path, server := Server("b"), [ITEMS[0], Item("two", instruction="changed")], resume=True)
    assert (server.asked, (tmp_path / "said.txt").read_text()) == (["changed"], "a b")
    assert [path.name for path in (tmp_path / "wav").iterdir()] == ["one.wav"]
    assert contents(tmp_path / "earlier/1") == before


def test_nothing_else_is_overwritten(tmp_path):
    with Run.begin(tmp_path / "run", Plan(scenario="test")):
        pass
    ask(tmp_path / "bench", Server("a"))
    (tmp_path / "mine/wav").mkdir(parents=True)
    before = contents(tmp_path)
    for out, benchmark in (("run", "test"), ("mine", "test"), ("bench", "another")):
        with pytest.raises(InputError, match="Choose another --out"):
            ask(tmp_path / out, Server("b"), benchmark=benchmark)
    with (
        pytest.raises(InputError, match="Choose another"),
        Run.begin(tmp_path / "bench", Plan(scenario="test")),
    ):
        pass
    with pytest.raises(InputError, match="duplex-sim bench test score"):
        duplex_sim.score(tmp_path / "bench")
    with locked(tmp_path / "bench"), pytest.raises(InputError, match="another run is writing"):
        ask(tmp_path / "bench", Server("b"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("resume", [True, False])
def test_a_folder_of_format_1_is_resumed_or_set_aside(tmp_path, resume):
    stored = {"id": "one", "fingerprint": digest("server", None, ITEMS[0].digest())}
    files = {
        ".responses/agent.txt": "server",
        ".responses/1.json": json.dumps({**stored, "answer": {"text": "old", "speech": "wav/one.wav"}}),
        "wav/one.wav": "sound",
        "said.txt": "old",
        "results.json": '{\n "benchmark": "test",\n "agent": "server",\n "run": "."\n}',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 86400))
    before = contents(tmp_path)
    results = ask(tmp_path, Server("new"), resume=resume)
    assert (tmp_path / "said.txt").read_text() == ("old new new" if resume else "new new new")
    if resume:
        assert results.reused[0].latest == "1970-01-02T00:00:00+00:00"
        assert (tmp_path / "wav/one.wav").read_text() == "sound"
    else:
        assert contents(tmp_path / "earlier/1").items() >= before.items()
