"""Replaying a run: the same findings wherever its folder has been, and every change shown."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim import Audio, Clear, EndOfUtterance
from duplex_sim.engine import script
from duplex_sim.replay.other_agent import play_to
from duplex_sim.replay.verify import replay
from duplex_sim.scoring import words
from tests import puppet, sounds
from tests.live import fake

EXAMPLES = Path(__file__).parents[2] / "examples"


def quiet(*_):
    pass


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(run, name, old, new):
    file = min(run.rglob(name), key=lambda path: len(path.parts))
    text, changes = re.subn(old, new, file.read_text(encoding="utf-8"), count=1)
    assert changes
    file.write_text(text, encoding="utf-8")


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(EXAMPLES / "pharmacy-run", tmp_path / "example")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return duplex_sim.run(EXAMPLES / "pharmacy.yaml", out=tmp_path_factory.mktemp("run"), control=True)


def with_no_model_or_network(*arguments):
    barred = ["torch", "transformers", "piper"]
    program = (
        f"import socket, sys; sys.modules.update(dict.fromkeys({barred})); socket.socket.connect = None;"
        "from duplex_sim.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_committed_pair_gets_opposite_behaviour_and_opens_with_no_model_or_network(tmp_path):
    run = shutil.copytree(EXAMPLES / "persona-run", tmp_path / "example")
    results = json.loads(with_no_model_or_network("replay", run, "--json"))
    assert results["differences"] == []
    checks = [(check["action"], check["verdict"]) for case in results["cases"] for check in case["checks"]]
    assert checks == [("take_turn", "pass")] * 2 + [("listen", "pass")] * 2
    with_no_model_or_network("report", run)
    assert "Contrast score" in (run / "report.html").read_text(encoding="utf-8")


def test_the_committed_recording_of_format_1_replays_with_no_model_or_network(example):
    """Recording the example again would only hide that old runs broke. See docs/replay.md."""
    before = contents(example)
    results = json.loads(with_no_model_or_network("replay", example, "--json"))
    (case,) = results["cases"]
    assert results["differences"] == []
    assert [check["verdict"] for check in case["checks"]] == ["pass", "pass"]
    assert (case["agent"], case["judgement"]["judge"]) == ("local", "local")
    assert case["pas"] is not None
    assert contents(example) == before


def test_a_run_holds_no_path_and_survives_a_move_and_crlf(first, tmp_path):
    run = shutil.copytree(first.run, tmp_path / "moved")
    for file in [*run.rglob("*.json*"), *run.rglob("*.md")]:
        assert Path(first.run).name + "/" not in file.read_text(encoding="utf-8")
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    replayed = replay(run, quiet)
    assert replayed.differences == []
    assert replayed.cases[0].checks == first.cases[0].checks


@pytest.mark.parametrize(
    ("name", "old", "new", "field"),
    [
        ("events.jsonl", r'("audio","at":)(\d+)', lambda m: f"{m[1]}{int(m[2]) + 4800}", "start"),
        ("events.jsonl", r'("clear","at":)(\d+)', lambda m: f"{m[1]}{int(m[2]) - 2400}", "heard"),
        ("events.jsonl", r'"compute_us":\[', '"compute_us":[1', "digest"),
        ("manifest.json", '"within_ms": 1200', '"within_ms": 100', "checks[0].verdict"),
        ("run.json", '"response_latency_p95_ms": 1000', '"response_latency_p95_ms": 9000', "limits"),
        ("findings.json", '"pass"', '"fail"', "checks[0].verdict"),
        ("results.json", '"verdict": "pass"', '"verdict": "fail"', "checks[0].verdict"),
        ("judgements.json", r'"score":[\d.]+', '"score":1.5', "pas"),
        ("judgements.json", r"(?s).+", "", "pas"),
    ],
)
def test_a_change_is_shown(example, name, old, new, field):
    edit(example, name, old, new)
    assert any(difference.field.endswith(field) for difference in replay(example, quiet).differences)


def test_new_rules_are_told_apart_from_faults(example, cli):
    done = cli("replay", example)
    assert (
        done.returncode,
        "scoring rules have changed" in done.stdout,
        "events[3].end_s" in done.stdout,
    ) == (0, True, True)
    edit(example, "findings.json", r"^\{", '{"rules": 999, ')
    assert "events[3].end_s" in [difference.field for difference in replay(example, quiet).differences]


def test_a_difference_exits_1(example, cli):
    edit(example, "manifest.json", '"within_ms": 1200', '"within_ms": 100')
    done = cli("replay", example)
    assert done.returncode == 1
    assert 'checks[0].verdict is "pass" in findings.json, but replays as "fail"' in done.stdout


def test_stored_measurements_are_not_trusted(example):
    duplex_sim.score(example)  # brings them up to today's method
    edit(example, "measurements.json", r'"agent_speech":\[.*?\]\]', '"agent_speech":[]')
    assert duplex_sim.score(example).summary[0].ias["all"] == 0
    assert replay(example, quiet).differences == []


def test_cases_from_before_a_resume_are_still_compared(scenario, tmp_path):
    steps = "[{say: Is anybody there at all, expect: take_turn}]"
    path, run = scenario(f"cases: [{{id: a, user: {steps}}}, {{id: b, user: {steps}}}]"), tmp_path / "run"
    early = duplex_sim.run(path, out=run, only="a")
    duplex_sim.run(path, out=run, only="b", profile="paper", resume=True)
    replayed = replay(run, quiet)
    assert (len(replayed.cases), replayed.profile, replayed.differences) == (2, "paper", [])
    edit(Path(early.cases[0].path), "findings.json", '"pass"', '"fail"')
    assert [difference.id for difference in replay(run, quiet).differences] == ["a"]


def test_a_wall_clock_recording_replays_with_its_underrun_and_stored_transcript(tmp_path, monkeypatch):
    class Recogniser:
        def __init__(self, model, language):
            pass

        def transcribe(self, audio):
            return "far platform"

    cues = (2.0, Audio(sounds.answer(1))), (3.2, Audio(sounds.answer(3)), EndOfUtterance()), (5.0, Clear())
    steps = [{"say": "Far platform.", "expect": "readback"}]
    folder = puppet.record(tmp_path, steps, puppet.Puppet(*cues), wall=True)
    with pytest.raises(duplex_sim.InputError, match="nothing to compare with"):
        replay(folder, quiet)
    monkeypatch.setattr(words, "Recogniser", Recogniser)
    duplex_sim.score(folder)
    monkeypatch.setattr(words, "Recogniser", None)
    replayed = replay(folder, quiet)
    (case,) = replayed.cases
    assert (replayed.differences, case.underruns, case.checks[0].verdict) == ([], 1, "pass")
    (folder / "transcript.json").unlink()
    assert "checks[0].verdict" in [difference.field for difference in replay(folder, quiet).differences]


def test_the_recorded_user_barges_in_on_a_slower_agent_with_no_voice(first, tmp_path, monkeypatch):
    monkeypatch.setattr(script, "load_voice", None)
    before = contents(Path(first.run))
    second = play_to(Path(first.run), ["reference:reply_ms=1100,yield_ms=450"], tmp_path, quiet)
    old, new = first.cases[0], second.cases[0]
    assert new.setup == old.setup
    assert [check.latency_ms for check in new.checks] == pytest.approx([1600, 450], abs=10)
    assert new.speech["user"][1][0] - new.speech["agent"][0][0] == pytest.approx(1, abs=0.01)
    assert [limit.passed for limit in second.limits] == [False, False]
    assert replay(tmp_path, quiet).differences == []
    assert contents(Path(first.run)) == before
    with pytest.raises(duplex_sim.InputError, match="outside it"):
        play_to(Path(first.run), ["silent"], Path(first.run), quiet)


def test_a_live_session_replays_and_its_person_can_be_played_to_another_agent(tmp_path):
    said = (0.5, sounds.speech(sounds.QUESTION)), (7, sounds.speech(sounds.OBJECTION))
    agent = puppet.Puppet(puppet.says(4, sounds.answer(8), "The next one"), (7.3, Clear()))
    fake.hold(fake.FakeCard(sounds.channel(12, *said)), agent, 12, run=(run := tmp_path / "live"))
    duplex_sim.score(run)
    assert replay(run, quiet).differences == []

    (case,) = play_to(run, ["reference:yield_ms=900"], tmp_path / "second", quiet).cases
    assert [(check.action, check.verdict) for check in case.checks] == [
        ("take_turn", "pass"),
        ("yield", "fail"),
    ]
