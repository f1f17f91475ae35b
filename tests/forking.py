"""Runs a command in a process of its own, without waiting a second or two for its imports each time.

A server imports the package once and is forked for each command. The command still has its own folder,
environment, file descriptors and exit code, and shares no state with the test or with other commands.
It runs no exit handlers and finds its modules loaded, so tests of start-up and exit need a fresh Python.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_PRELOADED = [
    "duplex_sim.api",
    "duplex_sim.cli",
    "duplex_sim.benchmarks.leaderboard",
    "onnxruntime",
    __name__,
]


def can_fork():
    # On macOS, system libraries that the imports load are not safe to use after a fork.
    return sys.platform == "linux"


def run_forked(arguments, cwd, timeout):
    """As `subprocess.run` of `python -m duplex_sim`, with its output captured as text."""
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(_PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = forks.Process(target=_main, args=(arguments, cwd, dict(os.environ), outputs))
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, outputs))


def _main(arguments, cwd, environment, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.path.insert(0, str(cwd))  # as `python -m` does
    sys.argv = ["duplex-sim", *arguments]
    runpy.run_module("duplex_sim", run_name="__main__")
