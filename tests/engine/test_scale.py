"""Workers, several servers, a cluster, and resuming after each way of being stopped."""

import asyncio
import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim import Agent, Conversation
from duplex_sim.agents import registry
from duplex_sim.recording import store

WITNESS = f"{Path(__file__).with_name('crew.py')}:Witness"


@pytest.fixture
def trail(tmp_path):
    (tmp_path / "trail").mkdir()
    return tmp_path / "trail"


@pytest.fixture
def prompts(scenario):
    def write(*names):
        return scenario(
            "cases:\n" + "".join(f"- {{id: {n}, prompt: {n}, user: [pause: 0.2]}}\n" for n in names)
        )

    return write


def visits(trail):
    return Counter(path.name.split(".")[0] for path in trail.glob("*.*"))


def wait_for(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def outcome(results):
    return [(case.id, case.status, case.checks, case.events) for case in results.cases]


def test_workers_give_the_same_results_as_one_process(tmp_path):
    one, two = (duplex_sim.run("backchannel", out=tmp_path / str(n), workers=n) for n in (1, 2))
    assert outcome(one) == outcome(two)


def test_a_crashing_agent_costs_one_case_and_the_error_is_retried(prompts, trail, tmp_path):
    path, agent = prompts("a", "crash", "b", "c", "d"), f"{WITNESS}:trail={trail}"
    for _ in range(2):
        results = duplex_sim.run(path, agent, out=tmp_path / "run", workers=2, resume=True)
        assert [case.status for case in results.cases] == ["ok", "error", "ok", "ok", "ok"]
    assert "exit code 7" in results.cases[1].reason
    assert visits(trail) == {"a": 1, "crash": 2, "b": 1, "c": 1, "d": 1}
    assert str(os.getpid()) not in {path.name.split(".")[1] for path in trail.iterdir()}


def test_after_kill_9_the_same_command_redoes_nothing_that_finished(prompts, trail, tmp_path):
    path, agent = prompts("a", "b", "stall", "c"), f"{WITNESS}:trail={trail}"
    command = [sys.executable, "-m", "duplex_sim", "run", path, "--agent", agent, "--out", tmp_path / "run"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: visits(trail)["stall"])
            with pytest.raises(duplex_sim.InputError, match="another run is writing here"):
                duplex_sim.run(path, agent, out=tmp_path / "run")
        finally:
            first.kill()
    results = duplex_sim.run(path, agent, out=tmp_path / "run")
    assert [case.status for case in results.cases] == ["ok"] * 4
    assert visits(trail) == {"a": 1, "b": 1, "stall": 2, "c": 1}


def test_after_a_full_disk_the_run_resumes(prompts, trail, tmp_path, monkeypatch):
    path, agent, write = prompts("a", "big", "c"), f"{WITNESS}:trail={trail}", store.write_atomically

    def fill_up(file, content):
        if "big" in file.parent.name and file.name == "manifest.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(file, content)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_atomically", fill_up)
        with pytest.raises(duplex_sim.InputError, match=r"No space left on device.*same --out"):
            duplex_sim.run(path, agent, out=tmp_path / "run")
    assert duplex_sim.score(tmp_path / "run").unrecorded == 2
    assert [case.status for case in duplex_sim.run(path, agent, out=tmp_path / "run").cases] == ["ok"] * 3
    assert visits(trail) == {"a": 1, "big": 2, "c": 1}


class Farm(Agent):
    """Stands for a server at each address, and counts the conversations that it holds."""

    now, most, total = Counter(), Counter(), Counter()

    def __init__(self, url: str, max_conversations: int):
        self.url, self.max_conversations = url, max_conversations

    def open(self, line):
        if "dead" in self.url:
            raise ConnectionRefusedError
        url = self.url
        Farm.now[url] += 1
        Farm.total[url] += 1
        Farm.most[url] = max(Farm.most[url], Farm.now[url])

        class Call(Conversation):
            async def start(self):
                async with asyncio.timeout(60):
                    while Farm.most.total() < 4:  # holds on until both servers are full
                        await asyncio.sleep(0.01)

            async def close(self):
                Farm.now[url] -= 1

        return Call(line)


def test_each_address_is_held_to_its_own_limit_and_a_dead_one_costs_no_case(prompts, tmp_path, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "farm", f"{__name__}:Farm")
    agent = "farm:url=ws://one,ws://dead,ws://two,max_conversations=2"
    results = duplex_sim.run(prompts(*"abcdefghij"), agent, out=tmp_path / "run", max_lateness_ms=60_000)
    assert [case.status for case in results.cases] == ["ok"] * 10
    assert (Farm.most, Farm.total.total()) == ({"ws://one": 2, "ws://two": 2}, 10)
    assert "ws://dead" in results.notes[0]


def test_a_user_s_own_remote_agent_is_held_to_its_limit_across_workers(prompts, trail, tmp_path):
    agent = f"{Path(__file__).with_name('crew.py')}:Client:url=ws://one,trail={trail}"
    duplex_sim.run(prompts(*"abcd"), agent, out=tmp_path / "run", workers=2)
    assert len({path.name.split(".")[1] for path in trail.iterdir()}) == 1


def test_the_cost_is_said_before_the_first_conversation(prompts, tmp_path):
    said = []
    duplex_sim.run(
        prompts("a", "b"), "silent", out=tmp_path / "run", repeat=15, progress=lambda *p: said.append(p)
    )
    plan = said.index(("silent: 30 cases, 6 seconds of caller audio, plus its replies.", 0, 0))
    assert said[plan + 1] == ("Talking to silent", 0, 30)


@pytest.mark.parametrize("clock", ["lockstep", "wall"])
def test_a_cluster_finishes_the_run_when_a_worker_is_killed(prompts, trail, tmp_path, clock):
    from distributed import LocalCluster

    shutil.copy(Path(__file__).with_name("crew.py"), tmp_path)  # the workers start in another folder
    path, agent = prompts("a", "b", "stall", "c", "d", "e"), f"crew.py:Witness:trail={trail}"
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=0, local_directory=tmp_path / "dask", **loopback) as cluster:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        start += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        (tmp_path / "elsewhere").mkdir()
        workers = [
            subprocess.Popen(start, cwd=tmp_path / "elsewhere", stderr=subprocess.DEVNULL) for _ in "12"
        ]
        command = [sys.executable, "-m", "duplex_sim", "run", path, "--agent", agent, "--out", "run"]
        command += ["--scheduler", address, "--clock", clock]
        command += ["--max-lateness-ms", "60000"] if clock == "wall" else []
        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as run:
                victim = int(wait_for(lambda: next(trail.glob("stall.*"), None)).name.split(".")[1])
                assert victim in {worker.pid for worker in workers}
                os.kill(victim, signal.SIGKILL)
                assert run.wait(120) == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert [case.status for case in duplex_sim.score(tmp_path / "run").cases] == ["ok"] * 6
    assert visits(trail)["stall"] == 2
