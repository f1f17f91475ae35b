import json

import numpy as np
import pytest
import soundfile

from duplex_sim.benchmarks import words
from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.flm_audio import scoring
from duplex_sim.benchmarks.flm_audio.files import read_tasks
from duplex_sim.benchmarks.flm_audio.running import run
from duplex_sim.benchmarks.flm_audio.scoring import ScoringModels, recognition_tokens, score, seed_tokens
from duplex_sim.benchmarks.items import spoken
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.errors import InputError
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.recognition import Recogniser
from duplex_sim.rows import read_rows
from tests.benchmarks.helpers import write_jsonl
from tests.chat_server import ChatServer, Raw
from tests.reference_data import reference_data

CLONER = """
from duplex_sim import Responder, Response

class Cloner(Responder):
    takes = ("text_alone", "voice_sample")
    gives = ("text", "speech")

    async def respond(self, request):
        return Response(request.instruction, request.voice_sample)
"""


def scored(path, part, data=None, judge=None, recogniser=None, speaker="./absent"):
    models = ScoringModels(judge, recogniser, speaker if part == "seed-tts" else None)
    return score([path], part, data, models, lambda *_: None)


@pytest.fixture(autouse=True)
def no_large_download(monkeypatch):
    monkeypatch.setattr(
        scoring,
        "Recogniser",
        lambda model, *more, **options: Recogniser(
            model.replace("openai/whisper-large-v3", "./absent"), *more, **options
        ),
    )


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


@pytest.fixture
def pairs(tmp_path):
    def write(*rows):
        write_jsonl(tmp_path / "pairs.jsonl", rows)
        return tmp_path / "pairs.jsonl"

    return write


@pytest.mark.parametrize("name", ["wer_en_real", "wer_en_edge", "wer_zh_edge"])
def test_wer_equals_the_official_scripts(name):
    folder = reference_data("flm-audio")
    results = scored(folder / f"{name}.jsonl", "seed-tts")
    summary = json.loads((folder / "summary.json").read_text())[name]
    assert results.metrics["wer_mean"] == summary["mean_wer_percent"]
    assert results.metrics["wer_pooled"] == summary["pooled_wer_percent"]
    expected = [row.fields for row in read_rows(folder / f"{name}.expected.jsonl")]
    assert [{key: row[key] for key in expected[0]} for row in results.rows] == expected


def test_mean_and_pooled_differ(cli, pairs):
    path = pairs(
        {"reference": "one two", "hypothesis": "one three"},
        {"reference": "a b c d e f g h", "hypothesis": "A b c d e f g h."},
    )
    metrics = json.loads(cli("bench", "flm-audio", "score", path, "--part", "seed-tts", "--json").stdout)[
        "metrics"
    ]
    assert metrics == {"wer_mean": 25, "wer_pooled": 10, "sim": None, "sim_variance": None}


def test_each_part_has_its_own_tokens():
    assert seed_tokens("Don't re-read, don\u2019t.", "en") == ["don't", "reread", "dont"]
    assert seed_tokens("开 TV。", "zh") == ["开", "T", "V"]
    assert recognition_tokens("开 (TV)。", "zh") == ["开", "t", "v"]
    assert recognition_tokens("TWO COLOURS", "en") == recognition_tokens("2 colors.", "en")


@pytest.mark.parametrize(
    ("answer", "response", "exact", "contained"),
    [
        ("The Nile", "nile.", True, True),
        ("Brasília", "It is Brasilia!", False, True),
        ("ten", "Quite often", False, False),
        ("Vitamin A", "vitamin C", False, False),
        ("1,000", "About 1000 years", False, True),
        ("3", "It is 3.5", False, False),
        ("北京", "首都是北京。", False, True),
        ("Rome", "", False, False),
    ],
)
def test_answer_accuracy(pairs, answer, response, exact, contained):
    results = scored(pairs({"reference": answer, "hypothesis": response}), "llama-questions")
    assert results.metrics == {"accuracy_exact": 100 * exact, "accuracy_contained": 100 * contained}


def test_gaps_repeats_and_strangers_are_counted(pairs, tmp_path):
    data = put(tmp_path / "meta.lst", "a|Go home.\nb|Stay here.\n")
    path = pairs(*({"id": i, "hypothesis": h} for i, h in [("a", "go home"), ("a", "no"), ("z", "what")]))
    results = scored(path, "seed-tts", data)
    assert results.problems == {"duplicate_responses": 1, "unknown_responses": 1, "missing_responses": 1}
    assert [(row["id"], row["wer"]) for row in results.rows] == [("a", 0), ("b", None)]
    assert results.unscored == {"wer_mean": 1, "wer_pooled": 1}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"reference": "...", "hypothesis": "a"}, "no words"),
        ({"reference": "a", "response": "a"}, "needs 'hypothesis'"),
        ({"hypothesis": "a"}, "needs 'reference'"),
        ({"reference": "a", "hypothesis": "a", "lang": "fr"}, "'lang' is not valid"),
        ({"reference": "a", "hypothesis": "a", "part": "chat"}, "--part chat"),
    ],
)
def test_a_bad_row_names_its_line(pairs, row, message):
    with pytest.raises(InputError, match=f"pairs.jsonl:2: .*{message}"):
        scored(pairs({"reference": "a", "hypothesis": "a"}, row), "seed-tts")


def test_a_judge_failure_is_not_a_score(pairs):
    path = pairs(*({"question": "Why?", "reference": "So.", "hypothesis": h} for h in ("fine", "lost")))
    assert scored(path, "chat").metrics == {"judge_score": None}
    with ChatServer(lambda r: Raw(500) if '"lost"' in r.text else {"reason": "", "rating": 7}) as server:
        results = scored(path, "chat", judge=BenchJudge(f"openai:model=m,url={server.url},tries=1"))
    assert (results.metrics, results.unscored) == ({"judge_score": 7}, {"judge_score": 1})
    assert results.models["judge"].substitute


def test_the_published_layouts_are_read(tmp_path):
    chapter = put(tmp_path / "LibriSpeech/test-clean/1/2/1-2.trans.txt", "1-2-0003 IT WON'T GO\n").parent
    put(tmp_path / "LibriSpeech/dev-clean/5/6/5-6.trans.txt", "5-6-0001 ANOTHER SPLIT\n")
    fleurs = put(tmp_path / "data/cmn_hans_cn/test.tsv", '1\t9.wav\t"早。\t早\n1\t8.wav\t早。\t早\n').parent
    put(tmp_path / "llama_questions_300.tsv", "Questions\tAnswer\tWav Filename\r\nWho?\tA cat\t7.wav\r\n")
    put(
        tmp_path / "en/meta.lst",
        "a|Hi.|p/1.wav|One.\nb|Hi.|p/1.wav|Two.|x.wav\nc.wav|Three.|p/2.wav\nd|Four.",
    )

    def read(part):
        return [(t.id, t.reference, t.audio or t.prompt_audio) for t in read_tasks(part, tmp_path)]

    assert read("librispeech") == [("1-2-0003", "IT WON'T GO", chapter / "1-2-0003.flac")]
    assert read("fleurs") == [(name, "早", fleurs / f"audio/test/{name}.wav") for name in "98"]
    assert read("llama-questions") == [("7", "A cat", tmp_path / "7.wav")]
    one, two = tmp_path / "en/p/1.wav", tmp_path / "en/p/2.wav"
    assert read("seed-tts") == [
        ("a", "One.", one),
        ("b", "Two.", one),
        ("c", "Three.", two),
        ("d", "Four.", None),
    ]
    put(tmp_path / "zh/meta.lst", "a|早\nno fields\n")
    with pytest.raises(InputError, match="one of its lists"):
        read("seed-tts")
    with pytest.raises(InputError, match=r"meta\.lst:2"):
        read_tasks("seed-tts", tmp_path / "zh")


@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("llama-questions", 'Set 1;;\n;;\nWAV_FILENAME;Questions;Answer\n7.wav;"Who,\nthen?";A cat\n'),
        ("seed-tts", '"7"|"Hi."|"p.wav"|"A cat"\n|||\n'),
        ("fleurs", '"1"\t"7.wav"\t"A cat."\t"A cat"\n'),
        ("chat", '{"id": 7.0, "audio": "7.wav", "question": "Who?", "reference": "A cat"}'),
    ],
)
def test_lists_that_went_through_a_spreadsheet(tmp_path, part, content):
    [task] = read_tasks(part, put(tmp_path / "list", content))
    assert (task.id, task.reference) == ("7", "A cat")


@pytest.mark.parametrize(
    "row",
    ["b|p.wav|Two.", "b|p.wav", "b|Hi.|p.wav|One | two.", "b|Oh | hi.|p.wav|Two.", "name|prompt|wav|text"],
)
def test_another_field_is_never_taken_for_the_text_to_speak(tmp_path, row):
    with pytest.raises(InputError, match=r"meta\.lst:2: write a row as"):
        read_tasks("seed-tts", put(tmp_path / "meta.lst", f"a|Hi.|p.wav|One.\n{row}"))


def test_spellings_that_look_alike(pairs):
    accent = {"lang": " EN", "part": "Seed-TTS", "reference": "Café", "hypothesis": "cafe\u0301"}
    results = scored(pairs(accent, {"reference": "Don't", "hypothesis": "don\u2019t"}), "seed-tts")
    assert [row["wer"] for row in results.rows] == [0, 1]
    assert any("curly apostrophes" in note for note in results.notes)


@pytest.mark.parametrize(
    ("name", "out", "message"),
    [("1", "data", "was not written by duplex-sim"), ("../x", "run", "outside the run")],
)
def test_an_answer_is_saved_neither_over_the_data_nor_outside_the_run(tmp_path, name, out, message):
    audio = put(tmp_path / "data/1.wav", "the question")
    put(
        audio.with_name("chat.jsonl"),
        json.dumps({"id": name, "audio": audio.name, "question": "?", "reference": "So."}),
    )
    with pytest.raises(InputError, match=message):
        run(Collector("flm-audio", "reference", tmp_path / out), "chat", audio.parent, ScoringModels())
    assert list(tmp_path.rglob("*.wav")) == [audio]


def test_heard_mandarin_is_simplified_and_a_lost_model_scores_nothing(tmp_path, monkeypatch):
    data = put(tmp_path / "meta.lst", "a|图书馆\nb|银行\n")
    for name in "ab":
        put(tmp_path / f"wavs/{name}.wav", "")
    for step in ("read_mono", "spoken_part"):  # so that the recogniser gets the file's path
        monkeypatch.setattr(words, step, lambda path: path)
    monkeypatch.setattr(Recogniser, "transcribe", lambda _, path: {"a": "圖書館", "b": "銀行"}[path.stem])
    results = scored(tmp_path / "wavs", "seed-tts", data)
    assert results.metrics["wer_pooled"] == 0
    assert results.models["recogniser"].substitute

    def only_silence(_, path):
        if path.stem == "b":
            raise ModelUnavailable("No model.")
        return ""

    monkeypatch.setattr(Recogniser, "transcribe", only_silence)
    assert scored(tmp_path / "wavs", "seed-tts", data).metrics["wer_pooled"] is None


def test_run_resumes_and_its_folder_scores_again(cli):
    with ChatServer("It is Rome.", Raw(400), "Mercury") as server:
        command = ["bench", "flm-audio", "run", "--out", "run", "--json"]
        command += ["--agent", f"openai:model=m,url={server.url},concurrency=1"]
        first, second = cli(*command), cli(*command, "--resume")
    assert (first.returncode, second.returncode, len(server.requests)) == (3, 0, 4)
    assert json.loads(first.stdout)["unscored"]["accuracy_exact"] == 1
    again = cli("bench", "flm-audio", "score", "run", "--json")
    assert json.loads(again.stdout)["metrics"] == json.loads(second.stdout)["metrics"]
    assert [row["contained"] for row in json.loads(again.stdout)["rows"]] == [True, True, False]
    assert json.loads(again.stdout)["reused"] == json.loads(second.stdout)["reused"] != []


def test_cloning_needs_an_agent_that_takes_a_voice(cli, tmp_path):
    done = cli("bench", "flm-audio", "run", "--part", "seed-tts", "--agent", "reference", "--out", "run")
    assert done.returncode == 2
    assert "voice to imitate" in done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.local
def test_synthesis_is_scored_on_its_audio(cli, tmp_path):
    """Real Whisper. The speaker model has random weights, so it shows the plumbing and nothing more."""
    import torch
    from transformers import Wav2Vec2FeatureExtractor, WavLMConfig, WavLMForXVector

    torch.manual_seed(0)
    small = WavLMConfig(
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 7,
        tdnn_dim=[16] * 5,
    )
    WavLMForXVector(small).save_pretrained(tmp_path / "voices")
    Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "voices")
    put(tmp_path / "cloner.py", CLONER)
    words = "The library opens late on Fridays."
    soundfile.write(tmp_path / "short.wav", np.zeros(100), 16_000)
    put(tmp_path / "meta.lst", f"a|x|{spoken(words)}|{words}\nb|x|short.wav|{words}\n")
    done = cli(
        *("bench", "flm-audio", "run", "--part", "seed-tts", "--agent", "cloner.py:Cloner", "--json"),
        *("--data", "meta.lst", "--recogniser", "openai/whisper-tiny", "--speaker-model", "./voices"),
    )
    results = json.loads(done.stdout)
    assert [(row["wer"], row["sim"]) for row in results["rows"]] == [
        (0, pytest.approx(1, abs=1e-3)),
        (1, None),
    ]
    assert results["problems"] == {"uncompared_voices": 1}
    assert results["models"]["speaker model"]["substitute"]
