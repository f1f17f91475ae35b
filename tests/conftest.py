import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.forking import can_fork, run_forked

ROOT = Path(__file__).parents[1]

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Synthesised speech is kept between test runs, apart from the user's own cache.
os.environ["DUPLEX_SIM_CACHE"] = str(ROOT / ".pytest_cache" / "duplex-sim")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
for key in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
    os.environ.pop(key, None)  # no test may reach a hosted service

# uv installs no bytecode, and many containers forbid writing any. Then each process that a test starts would
# compile all of its libraries again, which doubles the time that it takes to start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A shell's background job ignores Ctrl-C, and so would the commands that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Keeps the garbage collector from walking every library and test item again and again."""
    gc.freeze()
    gc.set_threshold(5000)  # as the command line does


@pytest.fixture(scope="session", autouse=True)
def _cases_in_order():
    """A run in this process that is given no seed plays its cases as listed, so that no test is flaky."""
    from duplex_sim.engine import batch, order

    in_order = order.MAX_SEED + 1  # no fresh seed is this large

    def shuffled(takes, seed):
        return list(takes) if seed == in_order else order.shuffled(takes, seed)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "fresh_seed", lambda: in_order)
        patch.setattr(batch, "shuffled", shuffled)
        yield


@pytest.fixture
def cli(tmp_path):
    """Runs the command line as a user would, in an empty folder. With `env`, Python starts afresh."""

    def run(*arguments, env=None):
        words = list(map(str, arguments))
        if env is None and can_fork():
            done = run_forked(words, tmp_path, timeout=300)
        else:
            command = [sys.executable, "-m", "duplex_sim", *words]
            done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300, env=env)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def scenario(tmp_path):
    """Writes a scenario file and returns its path."""

    def write(text, name="scenario.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write
