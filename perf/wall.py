"""What the wall-clock benchmarks share: the server on one core, and conversations with it on another."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from stream_server import LATENCY_MS
from timing import CORES, program, start

from duplex_sim.recording import store
from duplex_sim.recording.format import Ticks

TURN = [{"say": "Could you check where my parcel is?", "expect": "take_turn"}, {"wait": "agent_finishes"}]


@contextlib.contextmanager
def server(*arguments):
    script = Path(__file__).with_name("stream_server.py")
    with start(sys.executable, script, *arguments, cores=CORES[-1:], stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def run_command(folder, url, turns, at_once):
    """One case for each number of `turns`."""
    scenario = folder / "wall.yaml"
    cases = [{"id": f"call_{number}", "user": TURN * count} for number, count in enumerate(turns)]
    scenario.write_text(json.dumps({"cases": cases}))
    options = ["--agent", f"pcm:url={url}", "--concurrency", at_once]
    return [program("duplex-sim"), "run", scenario, *options, "--out", folder / "run", "--json"]


def lateness_ms(case):
    return [us / 1000 for us in store.load(Path(case["path"])).entries(Ticks)[0].lateness_us]


def errors_ms(case):
    return [latency - LATENCY_MS for latency in case["timing"]["response_latency_ms"]]
