"""What scripts rely on: the streams, the documented keys and the exit codes."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

import duplex_sim

AGENTS = """
import atexit, os, pathlib, time
from duplex_sim import Agent, Conversation

class Quiet(Agent):
    supports_lockstep = True

    def open(self, line):
        return Conversation(line)

class Noisy(Quiet):
    def open(self, line):
        print("from Python")
        os.write(1, b"from native code")
        atexit.register(print, "at exit")
        return Conversation(line)

class Indiscreet(Quiet):
    def __init__(self, api_key):
        self.keys = [api_key, os.environ["VENDOR_API_KEY"]]

    def open(self, line):
        raise RuntimeError(f"refused {self.keys} \\x1b[2J")

class Stalling(Quiet):
    def open(self, line):
        if line.prompt == "stall" and not pathlib.Path("go").exists():
            print("stalling", flush=True)
            while True:
                time.sleep(0.01)
        return Conversation(line)
"""
PAUSES = "cases: [{id: one, user: [pause: 1]}, {id: two, prompt: stall, user: [pause: 1]}]"
HALF_PASSES = """
cases:
  - id: one
    user:
      - say: Hello there.
        expect: [take_turn, {action: take_turn, within_ms: 100}]
"""


@pytest.fixture(autouse=True)
def _agents(tmp_path):
    (tmp_path / "bots.py").write_text(AGENTS)


def test_run_prints_the_documented_keys(cli):
    done = cli("run", "barge_in", "--json", "--fail-under", 100, env=os.environ)
    document = json.loads(done.stdout)
    (case,) = document["cases"]
    assert (done.returncode, document["format"]) == (0, 3)
    known = {"id": "barge_in", "agent": "reference", "level": None, "status": "ok", "pas": None}
    assert known.items() <= case.items()
    assert case["duration_s"] > 5
    assert [(c["action"], c["verdict"]) for c in case["checks"]] == [("take_turn", "pass"), ("yield", "pass")]
    assert {"latency_ms", "reason"} <= case["checks"][0].keys()
    assert {"kind", "speaker", "start_s", "end_s", "latency_ms"} <= case["events"][0].keys()
    assert [len(case["timing"][key]) for key in ("response_latency_ms", "fcl_ms", "rtf")] == [2, 2, 2]
    assert [(row["agent"], row["ias"]) for row in document["summary"]] == [("reference", {"all": 100})]


def test_list_shows_what_a_benign_conflict_asks_for(cli):
    done = cli("list", "persona_conflict", "--only", "stranded_pause", "--json")
    assert [(c["id"], c["level"], c["checks"][0]["action"]) for c in json.loads(done.stdout)["cases"]] == [
        ("stranded_pause-L1", "L1", "take_turn"),
        ("stranded_pause-L2", "L2", "take_turn"),
        ("stranded_pause-L4a", "L4a", "listen"),
    ]


def test_whatever_an_agent_prints_goes_to_stderr(cli, scenario):
    done = cli("run", scenario(PAUSES), "--agent", "bots.py:Noisy", "--json", env=os.environ)
    assert len(json.loads(done.stdout)["cases"]) == 2
    assert all(noise in done.stderr for noise in ("from Python", "from native code", "at exit"))


def test_the_gate_fails_only_below_its_figure(cli, scenario, tmp_path):
    duplex_sim.run(scenario(HALF_PASSES), out=tmp_path / "run")
    assert cli("score", "run", "--fail-under", 50).returncode == 0
    done = cli("score", "run", "--fail-under", 50.1, "--json")
    assert (done.returncode, json.loads(done.stdout)["summary"][0]["ias"]["all"]) == (1, 50)
    assert "50 % (1 of 2), under the limit of 50.1 %" in done.stderr


def test_a_gate_with_nothing_to_measure_fails(cli, scenario):
    done = cli("run", scenario(PAUSES), "--agent", "silent", "--fail-under", 80)
    assert done.returncode == 1
    assert "no turn-taking check that counts towards it was scored" in done.stderr


def test_a_fraction_is_not_taken_for_a_percent(cli):
    done = cli("run", "barge_in", "--fail-under", 0.8)
    assert (done.returncode, "Did you mean 80?" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "wrong.yaml"], "wrong.yaml:1: case: There is no such field here. Did you mean 'cases'?"),
        (["run", "barge_in", "--agent", "referenc"], "Did you mean 'reference'?"),
        (["run", "barge_in", "--agent", "reference:endpoint=1"], "Did you mean 'endpoint_ms'?"),
        (["score", "wrong.yaml"], "wrong.yaml: Not audio"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, scenario, tmp_path, arguments, message):
    scenario("case: [1]", "wrong.yaml")
    done = cli(*arguments, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("option", ["--agent", "--judge"])
def test_a_missing_extra_gives_one_line(tmp_path, option):
    without_torch = (
        "import sys; sys.modules.update(torch=None, transformers=None); import duplex_sim.cli as c"
    )
    command = [sys.executable, "-c", f"{without_torch}; c.main()", "run", "persona_conflict", option, "local"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    command = shlex.split(line.partition("needs the [local] extra. Run: ")[2])
    assert {sys.executable, "pip", "install"} <= set(command)
    assert [word.partition(">=")[0] for word in command if ">=" in word] == ["torch", "transformers"]


def test_a_failing_agent_exits_3_and_its_keys_go_nowhere(cli, scenario, tmp_path):
    path = scenario("agents: {mine: 'bots.py:Indiscreet:api_key=hush-in-spec'}\n" + PAUSES)
    environment = os.environ | {"VENDOR_API_KEY": "hush-in-environment"}
    done = cli("run", path, "--agent", "mine", "--out", "run", "--fail-under", 50, env=environment)
    assert done.returncode == 3
    assert "refused ['***', '***']" in done.stdout
    assert "\x1b" not in done.stdout
    written = b"".join(file.read_bytes() for file in (tmp_path / "run").rglob("*.json*"))
    assert b"refused" in written
    assert "hush-" not in done.stdout + done.stderr + written.decode()


def test_odd_ids_stay_text_and_stay_in_the_folder(cli, scenario, tmp_path):
    ids = ["../../x", "[red]x:smile:", "a\x1b[2J\nb", "é"]
    path = scenario(json.dumps({"cases": [{"id": name, "user": [{"pause": 1}]} for name in ids]}))
    before = set(tmp_path.iterdir())
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    for command in (["list", path], ["run", path, "--agent", "silent", "--out", "run"]):
        shown = cli(*command, env=ascii_only).stdout
        assert all(name in shown for name in ("../../x", "[red]x:smile:", r"a\x1b[2J\nb", r"\xe9"))
    assert set(tmp_path.iterdir()) - before == {tmp_path / "run"}
    assert len(list(tmp_path.glob("run/*/*/manifest.json"))) == len(ids)


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--json", "--fail-under", "50"], 1)])
def test_a_closed_pipe_changes_neither_the_files_nor_the_exit_code(scenario, tmp_path, options, code):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "duplex_sim", "run", scenario(PAUSES), "--junit", "out.xml", *options]
    with os.fdopen(writer) as closed:
        done = subprocess.run(command, stdout=closed, stderr=closed, cwd=tmp_path, timeout=300)
    assert done.returncode == code
    assert (tmp_path / "out.xml").exists()


def test_help_imports_nothing_heavy(cli):
    done = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"asyncio", "numpy", "pydantic", "rich", "yaml"}


def test_ctrl_c_loses_no_finished_case(cli, scenario, tmp_path):
    arguments = ["run", str(scenario(PAUSES)), "--agent", "bots.py:Stalling", "--out", "run", "--json"]
    arguments += ["--seed", "2"]  # under this seed the case that stalls comes last
    with subprocess.Popen(
        [sys.executable, "-m", "duplex_sim", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as child:
        try:
            assert any("stalling" in line for line in child.stderr)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=120) == 130
            assert "--out run" in child.stderr.read()
        finally:
            child.kill()

    unfinished = cli("score", "run", "--json")
    assert (unfinished.returncode, json.loads(unfinished.stdout)["unrecorded"]) == (3, 1)
    (tmp_path / "go").touch()
    resumed = cli(*arguments)
    assert resumed.returncode == 0
    assert "1 of 2 recordings were reused" in resumed.stdout
