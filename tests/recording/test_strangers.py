"""A run that someone else made, or that is damaged: it is refused with its file's name, or is harmless."""

import hashlib
import io
import json
import shutil
import socket
import tracemalloc
from pathlib import Path

import pytest
from rich.console import Console

import duplex_sim
from duplex_sim import InputError
from duplex_sim.recording import store
from duplex_sim.recording.run import Run
from duplex_sim.replay.draft import draft
from duplex_sim.replay.other_agent import play_to
from duplex_sim.replay.verify import replay
from duplex_sim.report.html.page import report
from duplex_sim.report.outputs import page_files
from duplex_sim.report.terminal import show
from tests.replay.test_replay import EXAMPLES, contents, edit, quiet

HOSTILE = "\x1b]0;title\x07[/bold][link=x]{{ 7 * 7 }}</script><img src=x>"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(EXAMPLES / "pharmacy-run", tmp_path / "run")


@pytest.fixture
def folder(run):
    return next(run.glob("*/*/"))


def change_manifest(folder, change):
    manifest = json.loads((folder / store.MANIFEST).read_bytes())
    change(manifest)
    (folder / store.MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def link(path, target):
    try:
        path.symlink_to(target, target.is_dir())
    except OSError:
        pytest.skip("this account may not make links")


def every_use(run):
    return [
        lambda: duplex_sim.score(run),
        lambda: replay(run, quiet),
        lambda: draft(run, run.parent / "draft.yaml"),
        lambda: play_to(run, ["silent"], run.parent / "second", quiet),
    ]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("run.json", '"local-', '"../local-'),
        ("run.json", '"local-', '"C:local-'),
        ("run.json", '"format": 1', '"format": "one\\\\n"'),
        pytest.param("run.json", "(?s).+", "[" * 5000, id="nesting"),
        ("manifest.json", '"length": 250560', '"length": -1'),
        ("manifest.json", '"length": 250560', '"length": 25056000'),
        ("manifest.json", r'"controls": \[\]', '"controls": [99]'),
        ("manifest.json", '"name": "local"', r'"name": "\\ud800"'),
        (
            "manifest.json",
            '"voice"',
            '"conditions": [{"name": "noise", "snr_db": 0, "path": "a.wav"}], "voice"',
        ),
        ("events.jsonl", '"at":51840', '"at":-5'),
        ("events.jsonl", '"length":222240', f'"length":{10**400}'),
        ("events.jsonl", '"length":222240', '"length":0'),
        ("events.jsonl", r"\[\[0,35040\]\]", "[[35040,0]]"),
        ("events.jsonl", r"\[\[0,35040\]\]", "[[0,4000000000]]"),
        ("events.jsonl", '"index":3', '"index":-1'),
        ("events.jsonl", '"at":75840,"end"', '"at":0,"end"'),
        ("events.jsonl", r'"compute_us":\[', f'"compute_us":[{10**400},'),
    ],
    ids=lambda value: value[:30],
)
def test_nonsense_is_refused_with_its_file_and_a_cure(run, name, old, new):
    edit(run, name, old, new)
    for use in every_use(run):
        with pytest.raises(InputError, match=rf"{name}(:\d+)?: damaged \(.*\). Restore"):
            use()


@pytest.mark.parametrize("name", ["run.json", "manifest.json", "findings.json", "results.json"])
def test_a_newer_format_is_named_as_such(run, name):
    edit(run, name, "(?s).+", '{"format": 4, "other": "fields"}')
    with pytest.raises(InputError, match=f"{name}: this is format 4, from a newer duplex-sim"):
        replay(run, quiet)


def test_audio_that_claims_days_is_refused(run, folder):
    flac, days = bytearray((folder / "audio.flac").read_bytes()), 2**32 - 1
    flac[22:26] = days.to_bytes(4)
    (folder / "audio.flac").write_bytes(flac)
    change_manifest(folder, lambda m: m.update(length=days, audio_sha256=hashlib.sha256(flac).hexdigest()))
    with pytest.raises(InputError, match="hours"):
        duplex_sim.score(run)


def test_chunks_that_claim_days_take_no_memory(run):
    chunk = '{"type":"audio","at":250000,"utterance":9,"start":250000,"length":4000000,"heard":0}\n'
    edit(run, "events.jsonl", '(?={"type":"ticks")', chunk * 100)
    tracemalloc.start()
    differences = replay(run, quiet).differences
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "events.jsonl" in [difference.file for difference in differences]
    assert peak < 200e6  # the chunks would take 1.6 GB


@pytest.mark.parametrize(
    "pattern", ["run.json", "*/", "*/*/", "*/*/manifest.json", "*/*/*.flac", "*/*/*.jsonl"]
)
def test_a_link_is_never_read(run, tmp_path, pattern):
    path = next(path for path in run.glob(pattern) if path.is_dir() == pattern.endswith("/"))
    link(path, path.rename(tmp_path / "elsewhere"))
    for use in every_use(run):
        with pytest.raises(InputError, match=f"{path.name}: this is a link"):
            use()


def test_a_link_in_a_failed_case_s_control_is_never_read(run, folder, tmp_path):
    change_manifest(folder, lambda manifest: manifest.update(controls=[3], status="error"))
    (folder / "findings.json").unlink()
    link(folder / "control-3", shutil.copytree(folder, tmp_path / "elsewhere"))
    with pytest.raises(InputError, match="control-3: this is a link"):
        duplex_sim.score(run)


def test_a_linked_noise_file_is_not_played_to_an_agent(run, folder, tmp_path):
    noise = {"name": "noise", "snr_db": 0, "file": "a.wav", "sha256": "0" * 64}
    change_manifest(folder, lambda manifest: manifest["case"].update(conditions=[noise]))
    link(run / f"noise-{'0' * 16}.flac", Path(shutil.copy(folder / "audio.flac", tmp_path)))
    with pytest.raises(InputError, match="this is a link"):
        play_to(run, ["silent"], tmp_path / "second", quiet)


def test_a_link_is_never_written_through(run, folder, tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    written = [run / "report.html", folder / "waveform.svg", folder / "measurements.json"]
    for path in written:
        path.unlink(missing_ok=True)
        link(path, mine)
    Run.read(run).write("report.html", report(run, duplex_sim.score(run)))
    assert mine.read_text() == "mine"
    assert not any(path.is_symlink() for path in written)


def test_stored_names_are_only_ever_text(run, folder, tmp_path, monkeypatch):
    """The agent, voice, judge and recogniser are not loaded, and nothing is read as markup."""
    (trap := tmp_path / "trap.py").write_text("raise SystemExit('It ran.')")

    def change(manifest):
        manifest["agent"].update(name=HOSTILE, spec=f"{trap}:Agent", note=HOSTILE)
        swept = {"option": HOSTILE, "value": 1, "label": HOSTILE, "series": HOSTILE}
        manifest["case"].update(id=f"../{HOSTILE}", voice=str(trap), swept=swept)

    change_manifest(folder, change)
    edit(run, "findings.json", "openai/whisper-base", "stranger/model")
    for name in ("findings.json", "judgements.json"):
        edit(run, name, '"judge":"local"', '"judge":"openai:model=m"')
    monkeypatch.setattr(socket.socket, "connect", None)
    monkeypatch.setattr("duplex_sim.scoring.words.Recogniser", None)

    results, *_ = (use() for use in every_use(run))
    files = {name: "".join(text) for name, text in page_files(run, results)}
    page = files["report.html"]
    show(results, console := Console(file=io.StringIO(), width=400))
    assert results.cases[0].judgement.judge == "openai:model=m"
    assert "\x1b" not in console.file.getvalue()
    assert "<img src=x>" not in page + files["conditions.svg"]
    assert "{{ 7 * 7 }}" in page
    top = {path.relative_to(tmp_path).parts[0] for path in contents(tmp_path)}
    assert top == {"run", "trap.py", "draft.yaml", "draft-clips", "second"}
