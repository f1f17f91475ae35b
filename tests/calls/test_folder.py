"""A folder as it was exported: every file is accounted for, and a second run does only what changed."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import duplex_sim
from duplex_sim.figures.summary import summarise
from duplex_sim.recording.calls import MAX_CALLS
from tests.calls.made import barge_in, encode, exchange, save


def by_id(results):
    return {case.id: case for case in results.cases}


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def scored_count(*paths, **options):
    stages = []
    results = duplex_sim.score(paths, progress=lambda *stage: stages.append(stage), **options)
    return results, max((total for name, _, total in stages if name == "Scoring"), default=0)


@pytest.fixture
def calls(tmp_path):
    folder = tmp_path / "calls"
    save(folder / "quick.wav", exchange(0.6))
    save(folder / "monday" / "slow.flac", exchange(0.6, 3.5))
    return folder


def test_every_file_is_scored_or_listed(calls, cli, tmp_path):
    encode(calls / "monday" / "a.m4a", exchange(0.6), "aac")
    save(calls / "no-suffix", exchange(0.6))
    save(calls / os.fsdecode(b"caf\xe9.wav"), exchange(0.6))
    save(calls / "=three.wav", exchange(0.6)[:, [0, 1, 1]])
    (calls / "cut.wav").write_bytes((calls / "quick.wav").read_bytes()[:50_000])
    (calls / "gone.wav").symlink_to("nowhere.wav")
    (calls / "loop").symlink_to(calls)
    (calls / "notes.txt").write_text("Exported on Friday.")
    for litter in ("._quick.wav", ".DS_Store", "__MACOSX/quick.wav", "Thumbs.db"):
        (calls / litter).parent.mkdir(exist_ok=True)
        (calls / litter).write_bytes(b"\0\5\26\7")

    done = cli("score", "calls", "--out", "calls/review", "--json", "--junit", "junit.xml")
    results = json.loads(done.stdout)
    cases = {case["id"]: case for case in results["cases"]}
    assert done.returncode == 3
    assert {name for name, case in cases.items() if case["status"] == "ok"} == {
        *("quick.wav", "monday/slow.flac", "monday/a.m4a", "no-suffix", "caf\\xe9.wav")
    }
    causes = {"=three.wav": "3 channels", "cut.wav": "truncated", "gone.wav": "No such file"}
    assert len(cases) == 8
    assert all(cause in cases[name]["reason"] for name, cause in causes.items())
    assert results["review"]["not_audio"] == ["calls/notes.txt"]
    assert cases["quick.wav"]["events"]
    assert json.loads((calls / "review" / "results.json").read_bytes())["cases"] == results["cases"]
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "3"
    exported = {row["call"]: row for row in rows(calls / "review" / "calls.csv")}
    assert (exported["'=three.wav"]["slow_reply"], exported["monday/slow.flac"]["slow_reply"]) == ("", "1")

    again = cli("score", "calls", "--out", "calls/review")
    assert "7 of 8 calls had not changed" in again.stdout
    assert cli("score", "calls/cut.wav").returncode == 2


def test_the_figures_are_those_of_the_whole_cases(calls, tmp_path):
    save(calls / "barge.wav", barge_in())
    results = duplex_sim.score(calls, out=tmp_path / "review", limit="max_slow_reply=0")
    assert results.summary == summarise(results.cases, {})
    figures, minutes = results.review.figures, sum(case.duration_s for case in results.cases) / 60
    assert figures.moments_per_minute["slow_reply"].value == pytest.approx(1 / minutes, abs=0.001)
    assert figures.time_to_yield_p50_ms.value == pytest.approx(400, abs=30)
    [worst] = results.review.worst
    assert (worst.call, worst.lost_s) == ("monday/slow.flac", pytest.approx(3.5, abs=0.1))
    assert [limit.passed for limit in results.limits] == [False]

    turns = [row for row in rows(tmp_path / "review" / "turns.csv") if row["speaker"] == "agent"]
    latencies = [ms for case in results.cases for ms in case.timing.response_latency_ms]
    assert [int(row["latency_ms"]) for row in turns if row["latency_ms"]] == latencies
    assert duplex_sim.score(tmp_path / "review").cases == results.cases


def test_a_second_run_does_only_what_changed(calls, tmp_path):
    out = tmp_path / "review"
    assert scored_count(calls, out=out)[1] == 2
    assert scored_count(calls, out=out)[1] == 0

    before = (calls / "quick.wav").stat()
    save(calls / "quick.wav", exchange(0.6)[:, ::-1])
    os.utime(calls / "quick.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (calls / "quick.wav").stat().st_size == before.st_size
    results, count = scored_count(calls, out=out)
    assert (count, by_id(results)["quick.wav"].speech["agent"][0][0]) == (1, pytest.approx(0.3, abs=0.1))

    (calls / "quick.wav").unlink()
    (calls / "calls.csv").write_text("file,Agent_version\nslow.flac,2\u00a0b\n", "utf-8")
    results, count = scored_count(calls, out=out)
    assert (count, [case.tags for case in results.cases]) == (0, [{"agent_version": "2 b"}])
    assert len(list((out / "scored").iterdir())) == 1
    assert scored_count(calls, out=out, moment="slow_reply_s=4")[0].review.worst == []


def test_it_replaces_nothing_of_the_users(calls, tmp_path):
    (tmp_path / "calls.csv").write_text("file\nquick.wav\n")
    for out, message in ((calls, "holds the calls"), (tmp_path, "calls.csv was not written by duplex-sim")):
        with pytest.raises(duplex_sim.InputError, match=message):
            duplex_sim.score(calls, out=out)
    duplex_sim.score(calls, out=tmp_path / "review")
    with pytest.raises(duplex_sim.InputError, match="holds a run of 'calls'"):
        duplex_sim.score(calls / "monday", out=tmp_path / "review")


def test_swapped_channels_are_named(tmp_path):
    save(tmp_path / "right.wav", barge_in())
    save(tmp_path / "wrong.wav", barge_in()[:, ::-1])
    results = duplex_sim.score(tmp_path)
    assert [(c.agent_channel, bool(c.looks_swapped)) for c in results.cases] == [
        ("second", False),
        ("second", True),
    ]
    assert "look swapped in 1 of 2 calls, such as wrong.wav" in " ".join(results.notes)


def test_no_gate_is_met_by_swapped_or_one_sided_calls(tmp_path):
    def gate(limit, **options):
        [result] = duplex_sim.score(tmp_path, limit=limit, **options).limits
        return result.passed, result.reason

    save(tmp_path / "dead.wav", exchange(3) * [1, 0])
    assert not gate("max_slow_reply=0", agent_channel="right")[0]
    save(tmp_path / "slow.wav", exchange(1.5))
    save(tmp_path / "wrong.wav", barge_in()[:, ::-1])
    (tmp_path / "calls.csv").write_text("file,agent_channel\nslow.wav,right\ndead.wav,right\n")
    assert not gate("response_latency_p50_ms=2000")[0]

    (tmp_path / "calls.csv").write_text("file,agent_channel\nwrong.wav,right\ngone.wav,\n")
    passed, reason = gate("response_latency_p50_ms=1000", agent_channel="right")
    assert (passed, "1 of 4 could not be measured" in reason) == (True, True)


def test_copies_silent_channels_and_a_platforms_own_sheet_are_noted(calls):
    shutil.copy(calls / "quick.wav", calls / "quick2.wav")
    save(calls / "dead.wav", exchange(0.6) * [0, 1])
    (calls / "calls.csv").write_text("id,cost\n1,0.2\n")
    notes = " ".join(duplex_sim.score(calls, out=calls / "review").notes)
    assert "quick2.wav of quick.wav" in notes
    assert "The user never speaks in 1 of 4 calls, such as dead.wav" in notes
    assert "give it a `file` column" in notes


def test_too_many_calls_are_refused_before_any_is_read(tmp_path):
    (tmp_path / "many.csv").write_text("file\n" + "".join(f"{n}.wav\n" for n in range(MAX_CALLS + 1)))
    with pytest.raises(duplex_sim.InputError, match="maximum of 20,000 calls"):
        duplex_sim.score(tmp_path / "many.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file;user_file;agent_file;agent_channel;Kund\nå.wav;;;left;Åsa\n;u.wav;a.wav;;Bo\n", "cp1252"),
        ("file,user_file,agent_file,agent_channel,Kund\nå.wav,,,left,Åsa\n,u.wav,a.wav,,Bo\n", "utf-8"),
        (
            "Week 3;;\r\n\r\nFile;User file;Agent file;User channel;Kund\r\n"
            ".\\Å.WAV;;;2;Åsa\r\n;u.wav;a.wav;;Bo",
            "utf-8-sig",
        ),
        (
            "kund\tagent_channel\tfile\tuser_file\tagent_file\nÅsa\t0.0\ta\u030a.wav\t\t\nBo\t\t\tu.wav\ta.wav\n",
            "utf-16",
        ),
    ],
)
def test_a_sheet_gives_files_channels_and_tags(tmp_path, text, encoding):
    call = exchange(0.8)
    save(tmp_path / "å.wav", call[:, ::-1])
    save(tmp_path / "u.wav", call[:, 0])
    save(tmp_path / "a.wav", call[:, 1], 8000)
    (tmp_path / "calls.csv").write_text(text, encoding=encoding)
    results = duplex_sim.score(tmp_path)
    assert [(c.id, c.agent_channel, c.tags) for c in results.cases] == [
        ("å.wav", "first", {"kund": "Åsa"}),
        ("u.wav", "a.wav", {"kund": "Bo"}),
    ]
    assert [c.timing.response_latency_ms for c in results.cases] == [[pytest.approx(800, abs=60)]] * 2
    assert list(results.review.by_tag["kund"]) == ["Åsa", "Bo"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,agent_channel\nquick.wav,1\n", "calls.csv:2: .*from 0 or 1"),
        ("file,agent_channel,user_channel\nquick.wav,left,L\n", "same channel"),
        ("file\nquick.wav\n./quick.wav\n", "calls.csv:3: quick.wav is also named"),
        ("user_file,agent_file\nquick.wav,\n", "both a user_file and an agent_file"),
        ("title,agent_channel\nquick.wav,left\n", "no row holds the headings file or"),
        ("file,bot_channel\nquick.wav,left\n", "whose channel is 'bot_channel'"),
    ],
)
def test_an_unclear_sheet_is_refused(calls, text, message):
    (calls / "calls.csv").write_text(text)
    with pytest.raises(duplex_sim.InputError, match=message):
        duplex_sim.score(calls)


def test_workers_and_a_cluster_give_the_same_review(calls, tmp_path):
    distributed = pytest.importorskip("distributed")
    encode(calls / "a.webm", exchange(0.6), "libopus")
    (calls / "bad.wav").write_bytes(b"<html>")
    alone = duplex_sim.score(calls, out=tmp_path / "alone", workers=1)
    assert duplex_sim.score(calls, workers=2).cases == alone.cases
    local = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(protocol="tcp", **local) as cluster:
        assert (
            duplex_sim.score(calls, out=tmp_path / "dask", scheduler=cluster.scheduler_address).cases
            == alone.cases
        )
    files = [
        sorted(p.relative_to(tmp_path / n) for p in (tmp_path / n).rglob("*")) for n in ("alone", "dask")
    ]
    assert files[0] == files[1]


def test_ctrl_c_keeps_what_was_scored(calls, tmp_path):
    for number in range(30):
        shutil.copy(calls / "monday" / "slow.flac", calls / f"{number}.flac")
    command = [sys.executable, "-m", "duplex_sim", "score", "calls", "--out", "review", "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("Scoring: 3/32" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Stopped." in process.stderr.read()
    assert process.returncode == 130
    with pytest.raises(duplex_sim.InputError, match="unfinished"):
        duplex_sim.score(tmp_path / "review")
    assert 0 < scored_count(calls, out=tmp_path / "review", workers=1)[1] <= 29
