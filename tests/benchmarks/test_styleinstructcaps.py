import json
import shutil

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from duplex_sim.benchmarks.items import spoken
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.styleinstructcaps import plots, speakers
from duplex_sim.benchmarks.styleinstructcaps.files import HOLISTIC, META, Record
from duplex_sim.benchmarks.styleinstructcaps.plots import plot_models
from duplex_sim.benchmarks.styleinstructcaps.scoring import score
from duplex_sim.benchmarks.styleinstructcaps.speakers import Embedder
from duplex_sim.errors import InputError
from tests.chat_server import ChatServer, Raw

VOICE = "prompt1_speaker_idiosyncratic_style"
MOOD = "expressive_emotional_style"


def quiet(*_):
    pass


class LetterCounts:
    revision = None

    def __init__(self, model, progress):
        pass

    def __call__(self, captions):
        counts = np.array([[caption.count(letter) for letter in "abcxyz"] for caption in captions], "float32")
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


def record(clip, captions, **metadata):
    captions = {k: {"used_instruction": "Describe it.", "generated_caption": c} for k, c in captions.items()}
    return {"wav_path": clip, "generated_captions": captions, "metadata": {"source": "VCTK", **metadata}}


def voices(*names):
    return [
        record(f"{name}{n}", {VOICE: letter * 9 + "x" * n}, speakerid=name)
        for name, letter in zip(names, "abc", strict=False)
        for n in range(4)
    ]


def saved(path, records):
    path.write_text(json.dumps(records, indent=1))
    return path


def ruling(request):
    if "garble" in request.text:
        return "<think>Point 3 is"
    if '"severity"' in request.text:
        return {"reason": "", "rating": 6, "severity": "Medium"}
    if '"outcome"' in request.text:
        return {
            "reason": "",
            "rating": 8,
            "outcome": "Partial Success" if "Glum" in request.text else "Success",
        }
    return {"reason": "", "rating": 9}


@pytest.fixture
def judged_by(tmp_path, monkeypatch):
    monkeypatch.setenv("DUPLEX_SIM_CACHE", str(tmp_path / "cache"))

    def scored(records, **options):
        with ChatServer(ruling) as server:
            judge = BenchJudge(f"openai:model=Qwen3-32B,url={server.url},tries=1")
            return score([saved(tmp_path / "r.json", records)], judge, None, quiet, **options)

    return scored


def test_an_unreadable_verdict_is_not_the_best_score(judged_by):
    results = judged_by([record("a", {MOOD: "Glum.", HOLISTIC: "Slow."}), record("b", {HOLISTIC: "garble"})])
    found = {name: value for name, value in results.metrics.items() if value is not None}
    assert found == {
        "groundedness": 9,
        "hallucination": 6,
        "hallucination_low": 0,
        "hallucination_medium": 100,
        "hallucination_high": 0,
        "ifa_score": 8,
        "ifa_rate": 50,
    }
    assert results.problems == {"judge_failures": 3, "missing_responses": 1}
    assert results.rows[0]["judged_caption"] == HOLISTIC
    assert not results.models["judge"].substitute


@pytest.mark.parametrize(
    ("given", "metric"),
    [
        (record("a", {HOLISTIC: "Slow."}, source="eval_giga"), "unseen_audio_ifa_score"),
        (record("a", {f"prompt7_{HOLISTIC}_style": "Slow."}), "unseen_prompts_ifa_score"),
    ],
)
def test_the_unseen_sets_are_told_apart(judged_by, given, metric):
    metrics = judged_by([given]).metrics
    assert (metrics[metric], metrics["ifa_score"]) == (8, None)


def test_an_empty_caption_is_judged_unless_it_failed(judged_by):
    failed = record("b", {MOOD: ""}) | {"status": "timeout"}
    results = judged_by(
        [record("a", {MOOD: ""}) | {"status": "Success"}, failed, record("a", {MOOD: "Again."})]
    )
    assert (results.counts["ifa_score"], results.metrics["groundedness"]) == (1, None)
    assert results.problems == {"empty_captions": 1, "missing_responses": 1, "duplicate_responses": 1}


def test_axes_can_be_chosen(judged_by):
    assert judged_by(voices("p", "q"), axes=["groundedness"]).metrics["groundedness"] == 9


def test_speaker_axes(tmp_path, monkeypatch):
    def scored(records):
        return score([saved(tmp_path / "r.json", records)], None, "./absent", quiet)

    assert scored(voices("p")).metrics["eer"] is None
    monkeypatch.setattr(speakers, "Embedder", LetterCounts)
    results = scored([*voices("p", "q", "r"), record("nobody", {VOICE: "a"})])
    assert [results.metrics[name] for name in ("eer", "auc", "min_dcf", "ari", "purity")] == [0, 1, 0, 1, 1]
    assert results.problems == {"without_speaker": 1}
    assert results.models["embedder"].substitute
    alike = scored([record(clip, {VOICE: "abc"}, speakerid=clip[0]) for clip in ("p1", "p2", "q1", "q2")])
    assert (alike.metrics["eer"], alike.metrics["auc"]) == (None, 0.5)


def test_a_speaker_is_one_however_it_is_written():
    names = [225, 225.0, "225 ", " "]
    assert [Record(**record("a", {}, speakerid=name)).speaker for name in names] == [*["225"] * 3, None]


def test_a_bad_record_names_its_line(tmp_path):
    (tmp_path / "r.json").write_text(f'[\n{json.dumps(record("a", {}))},\n{{"wav_path": "b"}}\n]')
    with pytest.raises(InputError, match=r"r\.json:3: .*generated_captions"):
        score([tmp_path / "r.json"], None, "./absent", quiet)


def test_plots_from_the_official_list(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "Embedder", LetterCounts)
    saved(tmp_path / "one.json", voices("p245", "p347", r"$\nope$"))
    saved(tmp_path / "two.json", voices("p245"))
    (tmp_path / "models.csv").write_text(
        'sep=,\n# name,file\n"One, $\\nope$",one.json\r\nTwo;two.json\nA;B,two.json\n'
    )
    figures = plot_models([tmp_path / "models.csv"], "e5", tmp_path / "plots", quiet)
    assert [figure.name for figure in figures] == ["tsne-all-speakers.png", "tsne-featured-speakers.png"]
    assert all(figure.read_bytes().startswith(b"\x89PNG") for figure in figures)


def test_run_from_parquet_writes_the_official_file(cli, tmp_path):
    folder = tmp_path / "db/data" / META.config
    folder.mkdir(parents=True)
    asked = {f"{MOOD}_instruction": "Mood?", f"{HOLISTIC}_instruction": "All?"}
    rows = [{"source": "ears", "relative_audio_path": name, **asked} for name in ("1.wav", "2.wav")]
    parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "test-0.parquet")
    with ChatServer("Calm.", Raw(400)) as server:
        command = ["bench", "styleinstructcaps", "run", "--data", "db", "--out", "run", "--limit", 1]
        command += ["--agent", f"openai:model=m,url={server.url},concurrency=1"]
        assert "1.wav: no such file" in cli(*command).stderr
        (tmp_path / "db/audio/ears").mkdir(parents=True)
        shutil.copy(spoken("Hello."), tmp_path / "db/audio/ears/1.wav")
        assert cli(*command).returncode == 3
    [written] = json.loads((tmp_path / "run" / f"{META.config}.json").read_text())
    assert written["generated_captions"] == {
        MOOD: {"used_instruction": "Mood?", "generated_caption": "Calm."}
    }
    assert (written["status"], written["metadata"]) == ("error", rows[0])
    results = score([tmp_path / "run"], None, None, quiet, tmp_path / "db")
    assert results.problems == {"missing_responses": 3}


def test_run_needs_no_data(cli):
    with ChatServer("Calm.") as agent, ChatServer(ruling) as judge:
        done = cli(
            *("bench", "styleinstructcaps", "run", "--agent", f"openai:model=m,url={agent.url}", "--json"),
            *("--judge", f"openai:url={judge.url}", "--limit", 1),
        )
    metrics = json.loads(done.stdout)["metrics"]
    assert [metrics[f"{prefix}ifa_score"] for prefix in ("", "unseen_audio_", "unseen_prompts_")] == [8, 8, 8]


@pytest.mark.local
def test_e5_puts_like_captions_together_whatever_the_padding():
    embedder = Embedder("intfloat/e5-small-v2", quiet)
    captions = ["A deep, slow male voice.", "A man speaks slowly in a low voice.", "A girl giggles, " * 200]
    deep, low, girl = embedder(captions)
    assert deep @ low > deep @ girl
    assert deep @ embedder(captions[:1])[0] == pytest.approx(1, abs=1e-5)
