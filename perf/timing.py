"""What the benchmarks share: timing whole processes on chosen cores. Linux only."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

CORES = sorted(os.sched_getaffinity(0))

# Every contestant starts from compiled bytecode, as after `pip install`, and has no threads to spin.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@dataclass(frozen=True)
class Timed:
    seconds: float  # on the wall, from the start of the process to its end
    peak_mb: float  # of the largest process
    output: str


def program(name):
    """A command that was installed beside this Python."""
    path = Path(sys.executable).with_name(name)
    if not path.exists():
        sys.exit(f"{name} is not installed here. See docs/performance.md.")
    return path


def start(*command, cores=CORES[:1], **options):
    return subprocess.Popen(
        list(map(str, command)), preexec_fn=lambda: os.sched_setaffinity(0, cores), text=True, **options
    )


def timed(*command, cores=CORES[:1], exit_codes=(0,)):
    began = time.perf_counter()
    process = start(*command, cores=cores, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exit_codes:
        sys.exit(f"Exit code {process.returncode} from: {' '.join(map(str, command))}")
    return Timed(time.perf_counter() - began, usage.ru_maxrss / 1000, output)


def watched(*command, cores=CORES[:1]):
    """The output, and samples of (seconds, MB resident in the process, MB in its largest child)."""
    began, samples = time.perf_counter(), []
    with tempfile.TemporaryFile("w+") as output:
        process = start(*command, cores=cores, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                own = psutil.Process(process.pid)
                children = [child.memory_info().rss for child in own.children()]
                sizes = (own.memory_info().rss / 1e6, max(children, default=0) / 1e6)
                samples.append((time.perf_counter() - began, *sizes))
            time.sleep(1)
        output.seek(0)
        return output.read(), samples


def in_turns(contestants, rounds=5):
    """Each contestant's median run. They take turns, after one untimed round that warms the caches."""
    runs = [{name: run() for name, run in contestants.items()} for _ in range(rounds + 1)][1:]
    by_seconds = {name: {each[name].seconds: each[name] for each in runs} for name in contestants}
    return {name: found[statistics.median_low(found)] for name, found in by_seconds.items()}
