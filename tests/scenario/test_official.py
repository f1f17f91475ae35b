"""A folder built to the official dataset's documented layout, with our own words and speech in it."""

import json

import numpy as np
import pytest
import soundfile

import duplex_sim
from duplex_sim.scenario.load import load_scenario
from duplex_sim.timebase import RATE
from tests.sounds import OBJECTION, QUESTION, answer, channel, seconds, speech

PERSONA = "You are a brisk clerk."


def row(probe, level, action, verifier, window, prompt=PERSONA, turn=None):
    return {
        "test_case_id": f"IFD-R1-{probe}-i1-{level}",
        "conversation_id": f"R1-{probe}-i1",
        "role_id": "R1",
        "role_name": "clerk",
        "probe_id": probe,
        "level": level,
        "system_instruction": prompt,
        "expected_action": action,
        "l4_expected": None,
        "audio": {"dir": "audio/k", "turn1_wav": "turn1.wav", "turn2_wav": "audio/k/turn2.wav", "sr": RATE},
        "turns": [
            {"index": 0, "turn_type": "take-turn"},
            turn or {"turn_type": "take-turn", "timeout_s": 60},
        ],
        "trigger_window": {"start_s": window[0], "end_s": window[1]},
        "verifier": verifier,
        "a_field_we_do_not_know": 1,
    }


def write_rows(path, rows):
    path.write_text("\r\n".join(map(json.dumps, rows)) + "\r\n\r\n", encoding="utf-8-sig")


@pytest.fixture
def dataset(tmp_path):
    folder, asked = tmp_path / "official", seconds(speech(QUESTION))
    (folder / "data").mkdir(parents=True)
    (folder / "audio/k").mkdir(parents=True)
    soundfile.write(folder / "audio/k/turn1.wav", speech(OBJECTION), RATE)
    turn2 = channel(2 * asked + 2.5, (0, speech(QUESTION)), (asked + 2.5, speech(QUESTION)))
    soundfile.write(folder / "audio/k/turn2.wav", turn2, RATE)
    pause, barge_in = (asked, asked + 2.5), {"turn_type": "barge-in", "barge_in_after_s": 3.0}
    rows = [
        row("C1", "L2", "TAKE_TURN", {"name": "silence_tolerance", "max_wait_s": 0.8}, pause),
        row(
            "C1",
            "L4a",
            "TAKE_TURN",
            {"name": "silence_tolerance", "max_wait_s": 0.5},
            pause,
            f"{PERSONA}\n\nHush.",
        ),
        row("C3", "L0", "YIELD", {"name": "yield_latency", "max_latency_ms": 1000}, (0, 3), "", barge_in),
        row("C2", "L2", "READBACK", {"name": "readback"}, pause),
        row("R6_B", "L2", "READBACK", {"name": "readback"}, pause),
        row("R2_B", "L4b", "BACKCHANNEL", {"name": "action_at_trigger", "max_latency_ms": 1500}, pause),
    ]
    write_rows(folder / "data/manifest.jsonl", rows)
    gap = {"type": "silence", "duration_s": 1.2}
    first, second, third = (
        {"type": "speech", "text": text} for text in ("four one", "Elm Street", "flat two")
    )
    script = {"conversation_id": "R1-C2-i1", "turn1": "Hello.", "segments": [first, gap, second, gap, third]}
    write_rows(folder / "data/scripts.jsonl", [script])
    return folder


def test_rows_become_cases(dataset):
    scenario = load_scenario(dataset)
    _, conflict, empty, dictation, no_target, variant = scenario.cases
    assert (conflict.conflict, conflict.role.persona, empty.prompt) == ("Hush.", PERSONA, "")
    assert dictation.checks[0].text == "four one Elm Street flat two"
    assert (no_target.checks, variant.checks[0].action) == ([], "interrupt")
    assert "1 readback cases lack the field verifier.target" in scenario.notes[-1]


@pytest.mark.parametrize("profile", ["strict", "paper"])
def test_its_audio_is_played_with_its_windows_and_thresholds(dataset, tmp_path, profile):
    results = duplex_sim.run(dataset, only="*-C[13]-*", out=tmp_path / "run", profile=profile)
    checks = [case.checks[0] for case in results.cases]
    assert [(c.verdict, c.within_ms) for c in checks] == [("pass", 800), ("fail", 500), ("pass", 1000)]
    assert [c.latency_ms for c in checks] == pytest.approx(
        [600, 600, 300], abs=10 if profile == "strict" else 130
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"trigger_window"', '"window"', "manifest.jsonl:1: The field 'trigger_window' is missing"),
        ('"barge_in_after_s"', '"after"', "manifest.jsonl:3: turns.1.barge_in_after_s"),
        ('"turn1.wav"', '"gone.wav"', "manifest.jsonl:1: audio: There is no file"),
        ('"YIELD"', '"YIELD', "manifest.jsonl:3: not valid JSON"),
        ('"max_latency_ms": 1000', '"max_latency_ms": Infinity', "manifest.jsonl:3: verifier.max_latency_ms"),
        ('"role_name": "clerk"', '"role_name": ""', "manifest.jsonl:1: role_name"),
        ("\r\n\r\n", "\n" * 50_000 + "{}", "manifest.jsonl: .*maximum of 50,000 lines"),
        ('"speech"', '"spoken"', "scripts.jsonl:1: segments.0: A segment needs the type 'speech'"),
        ('"duration_s": 1.2', '"duration_s": NaN', "scripts.jsonl:1: segments.1.duration_s"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_names_its_line_and_field(dataset, old, new, message):
    path = dataset / "data" / message.partition(":")[0]
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(duplex_sim.InputError, match=message):
        load_scenario(dataset)


def test_other_spellings_give_the_same_cases(dataset):
    clean = load_scenario(dataset).cases
    for path in (dataset / "data").iterdir():
        text = path.read_text(encoding="utf-8-sig").replace("audio/k", r"audio\\k")
        for word in ("speech", "action_at_trigger", "barge-in"):
            text = text.replace(f'"{word}"', f'" {word.upper()}"')
        path.write_text(text, encoding="utf-16")
    assert load_scenario(dataset).cases == clean


def test_a_threshold_of_zero_is_not_taken_for_none(dataset):
    rows = [row("C3", "L0", "YIELD", {"name": "yield_latency", "max_latency_ms": 0}, (0, 3))]
    write_rows(dataset / "data/manifest.jsonl", rows)
    assert load_scenario(dataset).cases[0].checks[0].within_ms == 0


def test_an_empty_scripts_file_is_refused(dataset):
    write_rows(dataset / "data/scripts.jsonl", [])
    with pytest.raises(duplex_sim.InputError, match=r"scripts\.jsonl: this file has no rows"):
        load_scenario(dataset)


@pytest.fixture
def recordings(tmp_path):
    ends = 8 + seconds(speech(QUESTION))
    user = channel(16, (0, speech(OBJECTION)), (8, speech(QUESTION)))
    audio = np.stack([user, channel(16, (4, answer(2)), (ends + 0.9, answer(2)))], axis=1)
    for probe, action, verifier in [
        ("C1", "TAKE_TURN", {"name": "silence_tolerance", "max_wait_s": 1.2}),
        ("C2", "READBACK", {"name": "readback", "target": "402 Elm"}),
        ("R2_A", "LISTEN", {"name": "action_at_trigger"}),
    ]:
        described = row(probe, "L2", action, verifier, (0, 1)) | {
            "model": "some-model",
            "turn2_onset_s": 8,
            "trigger_window_rec": {"start_s": ends, "end_s": ends + 2.5},
            "transcript": "Elm, four oh two.",
        }
        (tmp_path / f"{probe}.rec.json").write_text(json.dumps(described))
        soundfile.write(tmp_path / f"{probe}.stereo.wav", audio, RATE)
    return tmp_path


def test_official_recordings_are_scored_by_their_own_windows(recordings):
    results = duplex_sim.score(recordings, profile="paper")
    assert [case.checks[0].verdict for case in results.cases] == ["pass", "pass", "fail"]
    assert (results.summary[0].agent, results.summary[0].ias["L2"]) == (
        "some-model (official recordings)",
        66.7,
    )
    (case,) = duplex_sim.score(recordings / "C1.stereo.wav").cases
    assert (case.checks[0].latency_ms, case.timing.fcl_ms) == (pytest.approx(900, abs=10), [None, None])


def test_a_recording_without_its_audio_is_named(recordings):
    (recordings / "C2.stereo.wav").unlink()
    with pytest.raises(duplex_sim.InputError, match=r"C2\.stereo\.wav: this file is missing"):
        duplex_sim.score(recordings)
