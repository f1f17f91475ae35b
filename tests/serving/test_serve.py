"""`duplex-sim serve`, as a child process on loopback."""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import duplex_sim
from duplex_sim import serving
from duplex_sim.agents.interface import AgentView
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.pcm import Hello, Start
from duplex_sim.recording import store
from duplex_sim.recording.format import Ticks

TOKEN = "correct-horse-battery"
START = json.dumps({"type": "start", "prompt": "", "lockstep": True})
SHORT = "cases: [{id: a, user: [pause: 0.2]}]"

# Its output depends on every bit of its input, and on each report.
AWKWARD = """
import numpy as np
from duplex_sim import *
from duplex_sim.agents.interface import AgentView, ToolFinished

class Awkward(Agent):
    input_rate, output_rate, supports_lockstep, max_conversations = 16000, 22050, True, 1
    note, decision_interval_ms, takes_prompt = "Awkward.", 40, False

    def open(self, line):
        return Talk(line)

class Talk(Conversation):
    frames, total, reports = 0, 0.0, ()

    async def start(self):
        print("noise on stdout")
        self.line.send(Text(self.line.prompt, "hi"))
        self.line.send(Audio(np.sin(np.arange(30000) / 9) / 3, "hi"), after_ms=13.3)

    async def hear(self, frame):
        self.frames, self.total = self.frames + 1, self.total + float(np.abs(frame).sum())
        if self.line.prompt == "raise":
            raise KeyError("oops")
        if self.line.prompt == "nan":
            self.line.send(Audio(np.array([np.nan])))
        if self.line.prompt == "huge":
            self.line.send(Audio(np.zeros(2**22 + 1, np.float32)))
        if self.line.prompt == "tools" and self.frames == 5:
            self.line.send(AgentView("transcript", "A table."))
            self.line.send(ToolCall("log", {"n": 1}, "own", own=True))
            self.line.send(ToolFinished("own", [1]), after_ms=30)
            self.line.send(Pause(), after_ms=3.1)
            self.line.send(ToolCall(self.line.tools[0].name, {"day": self.line.tools[0].description}))
        if self.frames == 30 and self.line.prompt != "tools":
            self.line.send(Clear())

    async def played(self, played):
        self.reports += (repr(played),)
        if played.cut:
            for event in (Text("again"), Audio(np.full(999, 77, np.int16)), EndOfUtterance()):
                self.line.send(event, after_ms=1.7)

    async def tool_result(self, call, result):
        self.reports += (repr((call, result)),)
        self.line.send(Resume(), after_ms=7.7)

    async def pressed(self, key):
        self.reports += (key,)
        if key == "#":
            self.line.send(EndOfUtterance("hi"))
            self.line.send(HangUp(), after_ms=45)

    def details(self):
        return {"total": self.total, "reports": self.reports}
"""


@contextlib.contextmanager
def served(agent):
    command = [sys.executable, "-m", "duplex_sim", "serve", "--agent", agent, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
            rest, log = process.communicate(timeout=30)
    assert (process.returncode, rest, "Traceback" in log, TOKEN in log) == (0, "", False, False), log


def url_of(spec):
    return spec.removeprefix("pcm:url=").partition(",")[0]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    file = tmp_path_factory.mktemp("agent") / "awkward.py"
    file.write_text(AWKWARD)
    with served(f"{file}:Awkward") as spec:
        yield f"{file}:Awkward", spec


def check_identical(scenario, agents, out):
    here, there = (store.load(Path(case.path)) for case in duplex_sim.run(scenario, agents, out=out).cases)
    assert (there.manifest.status, there.manifest.clock.mode) == ("ok", "lockstep")
    assert (here.folder / "audio.flac").read_bytes() == (there.folder / "audio.flac").read_bytes()
    logs = [[entry for entry in each.log if not isinstance(entry, Ticks)] for each in (here, there)]
    assert logs[0] == logs[1]
    there.manifest.agent.details.pop("pcm")
    traits = [each.manifest.agent.model_dump(exclude={"name", "spec"}) for each in (here, there)]
    assert traits[0] == traits[1]
    return traits[1]


def test_a_served_reference_records_what_it_does_in_process(tmp_path):
    with served("reference:reply_ms=137") as spec:
        assert check_identical("barge_in", ["reference:reply_ms=137", spec], tmp_path)["details"]["models"]


def test_so_does_a_class_with_its_own_rates_that_acts_on_reports(awkward, scenario, tmp_path):
    path = scenario("cases: [{id: a, prompt: Hé, user: [say: Next train?, pause: 0.2]}]")
    traits = check_identical(path, awkward, tmp_path / "run")
    assert (len(traits["details"]["reports"]), traits["decision_interval_ms"]) == (2, 40)


async def test_the_agents_traits_reach_the_client(awkward):
    await (agent := resolve(awkward[1], {}).agent).load()
    assert (agent.takes_prompt, agent.reports_tools, agent.takes_keys) == (False, True, True)


def test_a_first_version_client_is_spared_reports_and_told_of_what_it_cannot_do():
    line = serving._OutgoingLine(Start.model_validate_json(START), Hello(version=1))
    line.send(AgentView("turn_ended"))
    line.send(duplex_sim.ToolCall("log", own=True))
    assert (line.failure, line.outbox.qsize()) == (None, 0)
    line.send(duplex_sim.Pause())
    assert "Pause, for which this client is too old" in line.failure


def test_a_fault_costs_one_case(awkward, scenario, tmp_path):
    cases = ", ".join(f"{{id: {p}, prompt: {p}, user: [pause: 0.2]}}" for p in ("raise", "nan", "fine"))
    raised, nan, fine = duplex_sim.run(scenario(f"cases: [{cases}]"), awkward[1], out=tmp_path / "run").cases
    assert (raised.status, nan.status, fine.status) == ("error", "error", "ok")
    assert ("KeyError: 'oops' (at awkward.py" in raised.reason, "NaN" in nan.reason) == (True, True)


def test_a_message_past_a_limit_is_refused_at_either_end(awkward, scenario, tmp_path):
    with connect(url_of(awkward[1])) as socket, pytest.raises(ConnectionClosed, match="limit of 4194304"):  # noqa: PT012
        socket.send("x" * (2**22 + 1))
        list(socket)
    path = scenario("cases: [{id: a, prompt: huge, user: [pause: 0.2]}]")
    assert "maximum of 16 MB" in duplex_sim.run(path, awkward[1], out=tmp_path / "run").cases[0].reason


def test_an_agent_that_outruns_the_socket_is_stopped():
    line = serving._OutgoingLine(Start(prompt="", lockstep=True), Hello(version=1, format="float32"))
    for _ in range(12):
        line.send(duplex_sim.Audio(np.zeros(3 * 2**20, np.float32)))
    assert ("maximum of 128 MB" in line.failure, line.outbox.qsize()) == (True, 11)


@pytest.mark.parametrize("messages", [["{"], [b"1234"], [START, b"123"], [START, '{"type": "dance"}']])
def test_a_bad_message_is_answered_with_an_error(awkward, messages):
    with connect(url_of(awkward[1])) as socket:
        for message in messages:
            socket.send(message)
        last = json.loads(list(socket)[-1])
    assert (last["type"], "docs/pcm.md" in last["text"]) == ("error", True)


def test_a_full_server_says_so_and_has_room_once_the_client_has_gone(awkward, scenario, tmp_path):
    with connect(url_of(awkward[1])) as first, connect(url_of(awkward[1])) as second:
        first.send(START)
        assert [json.loads(first.recv())["type"] for _ in range(2)] == ["hello", "text"]
        second.send(START)
        with pytest.raises(ConnectionClosed, match="1013"):
            list(second)
    assert duplex_sim.run(scenario(SHORT), awkward[1], out=tmp_path / "run").cases[0].status == "ok"


def test_a_browser_is_refused(awkward):
    with pytest.raises(InvalidStatus, match="403"):
        connect(url_of(awkward[1]), origin="http://localhost")


def test_a_token_is_checked_and_never_stored(scenario, tmp_path, monkeypatch):
    monkeypatch.setenv("DUPLEX_SIM_TOKEN", TOKEN)
    with served("silent") as spec:
        for number, (token, status) in enumerate([(TOKEN, "ok"), (TOKEN[:-1], "error"), ("", "error")]):
            monkeypatch.setenv("DUPLEX_SIM_TOKEN", token)
            (case,) = duplex_sim.run(scenario(SHORT), spec, out=tmp_path / str(number)).cases
            assert case.status == status
            assert status == "ok" or "DUPLEX_SIM_TOKEN" in case.reason
    assert not any(TOKEN in path.read_text() for path in tmp_path.rglob("*.json*"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gpu-box", "127.0.0.1.example"])
@pytest.mark.parametrize("token", [None, "short"])
async def test_a_wider_address_needs_a_token(host, token, monkeypatch):
    monkeypatch.setattr(serving, "serve", lambda *_, **__: pytest.fail("It went on to bind."))
    with pytest.raises(duplex_sim.InputError, match="DUPLEX_SIM_TOKEN"):
        await serving.serving(None, host, 0, token, print).__aenter__()
    serving.check_exposure(host, TOKEN)


def test_what_cannot_be_served_is_explained(awkward, cli):
    taken = cli("serve", "--agent", "silent", "--port", url_of(awkward[1]).rpartition(":")[2])
    remote = cli("serve", "--agent", awkward[1], "--port", "0")
    assert (taken.returncode, "another --port" in taken.stderr) == (2, True)
    assert (remote.returncode, "directly" in remote.stderr) == (2, True)
