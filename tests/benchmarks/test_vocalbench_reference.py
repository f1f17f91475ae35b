"""Against the official scripts' results and the published leaderboard."""

import csv
import json
import shutil

import pytest

from duplex_sim.benchmarks.vocalbench.files import QuestionBank, open_bank
from duplex_sim.benchmarks.vocalbench.rules import Protocol, normalise, overall
from duplex_sim.benchmarks.vocalbench.scoring import ScoringOptions, score
from tests.reference_data import reference_data

DATA = reference_data("vocalbench")
SUMMARY = json.loads((DATA / "summary.json").read_text())


def lines(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def place(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(DATA / name, path)


def test_normalisation():
    rows = lines("normalise.jsonl")
    assert [normalise(row["text"]) for row in rows] == [row["normalised"] for row in rows]


def test_knowledge_and_clarity_row_by_row(tmp_path):
    place("knowledge.questions.json", tmp_path / "data/knowledge.json")
    place("knowledge.json_asr.json", tmp_path / "json_asr/knowledge.json")
    place("knowledge.json_asr.json", tmp_path / "json_asr/single_round.json")
    results = score(tmp_path, open_bank(tmp_path / "data"), ScoringOptions())
    for expected, knowledge, clarity in zip(
        lines("knowledge.expected.jsonl"), results.rows[:500], results.rows[500:], strict=True
    ):
        assert {name: (clarity | knowledge)[name] for name in expected} == expected
    assert results.metrics["knowledge_accuracy"] == pytest.approx(SUMMARY["knowledge"]["s2s_right"] / 5)
    assert results.metrics["wer"] == pytest.approx(SUMMARY["knowledge"]["wer_percent"], abs=1e-6)


def test_preserve_rate(tmp_path):
    expected = SUMMARY["robustness"]
    for name in ("single_round", "robust"):
        place(f"{name}.result.json", tmp_path / f"result/{name}.json")
    every = [f"single_round-{n:03}" for n in range(200)]
    for name, ids in (("single_round", every), ("robust_clean", expected["clean_qids"])):
        rows = [{"Qid": f"{name}-{n}", "Question": "?", "Answer": answer} for n, answer in enumerate(ids)]
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    metrics = score(tmp_path, QuestionBank(tmp_path), ScoringOptions()).metrics
    assert metrics["robust_clean"] == pytest.approx(expected["clean_score"])
    assert metrics["preserve_rate"] == pytest.approx(expected["preserve_rate_percent"])


def test_empathy_rate(tmp_path):
    for name in ("emotion_semantic", "emotion_acoustic"):
        place(f"{name}.result.json", tmp_path / f"result/{name}.json")
    metrics = score(tmp_path, QuestionBank(tmp_path), ScoringOptions(Protocol.REVISED)).metrics
    for suffix, part in (("", "both"), ("_semantic", "semantic"), ("_acoustic", "acoustic")):
        assert metrics[f"empathy_rate{suffix}"] == pytest.approx(100 * SUMMARY["empathy_fraction"][part])


def test_leaderboard():
    names = {
        "knowledge_pct": "knowledge_accuracy",
        "wer_pct": "wer",
        "following_pct": "following_rate",
        "refusal_pct": "refusal_rate",
        "preserve_pct": "preserve_rate",
    }
    rows = list(csv.DictReader((DATA / "leaderboard.csv").read_text().splitlines()))
    assert len(rows) == 9
    for row in rows:
        parts = {names.get(name, name): float(value) for name, value in row.items() if name != "model"}
        total = overall(parts, Protocol.ORIGINAL)
        assert total == pytest.approx(parts["overall_recomputed"], abs=1e-4)
        assert (abs(total - parts["overall_published"]) < 0.002) == (row["model"] != "Kimi-Audio")
