"""A review is a run: what a second command into its folder keeps, sets aside and refuses."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim import InputError, storage
from duplex_sim.models.recognition import Recogniser
from duplex_sim.recording import calls as importer
from tests.calls.made import exchange, save
from tests.recording.test_runs import CASES, contents


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("calls/a.wav"), exchange(0.6))


@pytest.fixture
def recognised(monkeypatch):
    """Stands in for the model, and lists the clips that it was given."""
    clips = []
    monkeypatch.setattr(Recogniser, "recognise", lambda _, clip: clips.append(clip) or "my secret")
    return clips


def ids(results):
    return [case.id for case in results.cases]


def test_other_calls_set_the_review_aside_whole():
    duplex_sim.score("calls", out="review")
    before = contents(Path("review"))
    save(Path("week2/calls/b.wav"), exchange(0.9))
    assert ids(duplex_sim.score("week2/calls", out="review")) == ["b.wav"]
    assert contents(Path("review/earlier/1")) == before
    assert ids(duplex_sim.score("review/earlier/1")) == ["a.wav"]


def test_a_failed_update_leaves_the_review_as_it_was(monkeypatch):
    def offline(*_):
        raise InputError("offline")

    duplex_sim.score("calls", out="review")
    before = contents(Path("review"))
    monkeypatch.setattr(Recogniser, "recognise", offline)
    with pytest.raises(InputError, match="offline"):
        duplex_sim.score("calls", out="review", transcribe=True)
    assert contents(Path("review")) == before


def test_transcripts_last_for_as_long_as_their_audio(recognised):
    def transcribed(**options):
        return [bool(case.user_words) for case in duplex_sim.score("calls", out="review", **options).cases]

    assert transcribed(transcribe=True) == [True]
    clips = len(recognised)
    save(Path("calls/b.wav"), exchange(0.9))
    assert transcribed() == transcribed(moment="slow_reply_s=0.1") == [True, False]
    assert len(recognised) == clips
    save(Path("calls/a.wav"), exchange(0.7))
    assert transcribed() == [False, False]


def test_without_out_no_words_are_left_on_disk(recognised, tmp_path, monkeypatch):
    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert duplex_sim.score("calls", transcribe=True).cases[0].user_words[0].text == "my secret"
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"my secret" in path.read_bytes()]


def test_its_audio_is_its_own_copy():
    duplex_sim.score("calls", out="review")
    [copy] = Path("review").rglob("audio.*")
    assert (copy.stat().st_nlink, copy.read_bytes()) == (1, Path("calls/a.wav").read_bytes())


def test_a_table_that_the_user_added_to_is_set_aside():
    duplex_sim.score("calls", out="review")
    with Path("review/calls.csv").open("a") as table:
        table.write("my note")
    duplex_sim.score("calls", out="review")
    assert Path("review/earlier/1/calls.csv").read_text().endswith("my note")


@pytest.mark.parametrize("swap_channels", [False, True], ids=["copied", "transcoded"])
def test_a_full_disk_is_blamed_on_the_review(monkeypatch, swap_channels):
    class Full(storage.io.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    def copy(source, target):
        raise OSError(errno.ENOSPC, "No space left on device", str(source), None, str(target))

    monkeypatch.setattr(importer, "GrowingFile", type("File", (storage.GrowingFile, Full), {}))
    monkeypatch.setattr(shutil, "copyfile", copy)
    with pytest.raises(OSError, match="No space") as raised:
        duplex_sim.score("calls", out="review", swap_channels=swap_channels)
    assert raised.value.filename.startswith("review")


@pytest.mark.parametrize("name", ["manifest.json", "run.json", "call.json", "findings.json"])
def test_an_exporters_file_hides_no_call(name):
    save(Path("calls/tuesday/b.wav"), exchange(0.9))
    Path("calls/tuesday", name).write_text('{"format": 2, "version": "1", "scenario": "export"}')
    assert ids(duplex_sim.score("calls")) == ["a.wav", "tuesday/b.wav"]
    assert ids(duplex_sim.score("calls/tuesday")) == ["b.wav"]


def test_a_review_hides_no_call():
    with pytest.raises(InputError, match=r"holds the calls \(a.wav\)"):
        duplex_sim.score("calls/a.wav", out="calls")
    duplex_sim.score("calls", out="calls/review")
    save(Path("calls/review/late.wav"), exchange(0.9))
    assert ids(duplex_sim.score("calls")) == ["a.wav", "review/late.wav"]
    assert "late.wav" in " ".join(duplex_sim.score("calls/review").notes)


@pytest.mark.parametrize(
    "named", ["calls/day/b.wav", "calls/day", "calls", ".", "link/b.wav", "calls/day/.."]
)
def test_the_sheet_applies_however_a_call_is_named(named):
    save(Path("calls/day/b.wav"), exchange(0.9)[:, ::-1])
    os.symlink("calls/day", "link")  # noqa: PTH211
    Path("calls/calls.csv").write_text("file,agent_channel,shop\nb.wav,left,Oslo\na.wav,right,Rome\n")
    [case] = [case for case in duplex_sim.score(named).cases if case.path.endswith("b.wav")]
    assert (case.agent_channel, case.tags["shop"]) == ("first", "Oslo")


def test_a_second_sheet_adds_to_the_folders_own():
    Path("calls/calls.csv").write_text("file,agent_channel\na.wav,left\n")
    Path("tags.csv").write_text("file,shop\ncalls/a.wav,Oslo\n")
    for paths in (["calls", "tags.csv"], ["tags.csv"]):
        [case] = duplex_sim.score(paths).cases
        assert (case.agent_channel, case.tags) == ("first", {"shop": "Oslo"})


def test_a_reviews_gate_is_stored_and_survives_an_update():
    def gates(path, **options):
        return [(limit.limit, limit.passed) for limit in duplex_sim.score(path, **options).limits]

    stated = {"out": "review", "agent_channel": "right"}
    assert gates("calls", limit="response_latency_p50_ms=100", **stated) == [(100, False)]
    save(Path("calls/b.wav"), exchange(0.9))
    assert gates("review") == gates("calls", out="review") == [(100, False)]
    assert gates("calls", out="review", limit="response_latency_p50_ms=2000") == [(2000, True)]


def test_a_runs_gate_survives_resuming_but_a_scenarios_follows_its_file(scenario):
    def gates(limits, **options):
        path = scenario(f"limits: {limits}\n{CASES}")
        results = duplex_sim.run(path, "silent", out="run", clock="lockstep", **options)
        return {limit.name: limit.limit for limit in results.limits}

    gates("{max_cut_off: 1, max_false_stop: 1}", limit="max_cut_off=0", fail_under=100)
    assert gates("{max_cut_off: 2}", resume=True) == {"max_cut_off": 0, "fail_under": 100}
    assert gates("{max_cut_off: 2}") == {"max_cut_off": 2}


def test_workers_score_a_run_as_one_process_does(scenario):
    duplex_sim.run(scenario(CASES), "silent", out="run")
    assert duplex_sim.score("run", workers=2) == duplex_sim.score("run")


@pytest.mark.parametrize(
    ("path", "option"),
    [
        ("calls", {"sweep": True}),
        ("calls", {"judge": "openai:model=m,url=http://127.0.0.1:1"}),
        ("calls", {"profile": "paper"}),
        ("calls", {"fail_under": 50}),
        ("calls", {"limit": "fcl_p50_ms=100"}),
        ("calls", {"recogniser": "openai/whisper-tiny"}),
        ("run", {"transcribe": True}),
        ("run", {"judge": "openai:model=m,url=http://127.0.0.1:1"}),
        ("run", {"out": "other"}),
        ("run", {"agent_channel": "left"}),
        ("run", {"language": "es"}),
        ("calls", {"language": "es"}),
        ("calls", {"limit": "min_task_success=90"}),
        ("review", {"workers": 2}),
        ("review", {"moment": "slow_reply_s=1"}),
    ],
)
def test_an_option_that_cannot_apply_is_refused_before_any_work(path, option):
    shutil.copytree(Path(__file__).parents[1] / "recording/earlier_formats/2", ".", dirs_exist_ok=True)
    with pytest.raises(InputError, match="cannot apply"):
        duplex_sim.score(path, progress=lambda *_: pytest.fail("work began"), **option)
