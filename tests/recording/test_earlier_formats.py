"""What formats 1 and 2 stored opens whole, and is known to be ours.

Those releases wrote the files in earlier_formats/, so they are never made again. The loose files there are
cut to their first lines. tests/recording/test_runs.py opens a whole run of format 1.
"""

import json
import shutil
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim import storage
from duplex_sim.recording.run import Run
from tests.recording.test_runs import contents

STORED = Path(__file__).with_name("earlier_formats")
OUTPUTS = [
    path
    for pattern in ("*/*.*", "2/run/*.*", "2/review/*.*")
    for path in sorted(STORED.glob(pattern))
    if path.name not in ("hello.yaml", "run.json")
]


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "2", tmp_path / "old"))


def holds(now, then):
    """Whether today's value has all that was stored. It may have gained fields."""
    if isinstance(then, dict):
        return all(holds(now.get(name), value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("path", OUTPUTS, ids=lambda path: path.relative_to(STORED).as_posix())
def test_an_earlier_releases_output_is_ours(path):
    assert storage.is_ours(path)


@pytest.mark.usefixtures("old")
def test_a_run_opens_with_its_gate():
    results = duplex_sim.score("run")
    assert [check.verdict for check in results.cases[0].checks] == ["pass"]
    assert [(limit.name, limit.passed) for limit in results.limits] == [("fail_under", True)]


@pytest.mark.usefixtures("old")
def test_a_review_opens_whole_and_stays_as_it_is():
    before, results = contents(Path("review")), duplex_sim.score("review")
    stored = json.loads(Path("review/results.json").read_bytes())
    assert holds(results.model_dump(mode="json")["cases"], stored["cases"])
    assert [case.tags for case in results.cases] == [{"version": "v7"}, {"version": "v8"}]
    assert [case.timing.reply_start_s for case in results.cases] == [[2.116], [2.017]]
    assert results.review.settings["slow_reply_s"] == 0.5
    assert contents(Path("review")) == before


@pytest.mark.usefixtures("old")
def test_updating_a_review_keeps_its_transcripts_and_sets_it_aside_whole():
    before, words = contents(Path("review")), [case.user_words for case in duplex_sim.score("review").cases]
    assert all(words)
    assert [case.user_words for case in duplex_sim.score("calls", out="review").cases] == words
    assert list(map(contents, Run.read(Path("review")).earlier_runs())) == [before]
