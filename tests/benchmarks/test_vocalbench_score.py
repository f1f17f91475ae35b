import json

import numpy as np
import pytest
import soundfile

from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.vocalbench import voice_models
from duplex_sim.benchmarks.vocalbench.files import SETS, open_bank
from duplex_sim.benchmarks.vocalbench.rules import EMOTIONS, HARDEST_CONDITIONS, Protocol
from duplex_sim.benchmarks.vocalbench.running import question_bank
from duplex_sim.benchmarks.vocalbench.scoring import ScoringOptions, score
from duplex_sim.benchmarks.vocalbench.verdicts import OFFICIAL_JUDGE
from duplex_sim.benchmarks.vocalbench.voice_models import EmotionModel, MosModel
from duplex_sim.errors import InputError
from tests.chat_server import ChatServer, Raw


class Folder:
    """The sample questions as a real copy of the benchmark, beside a model's folder."""

    def __init__(self, root):
        self.data, self.model = root / "data", root / "model"
        (self.data / "json").mkdir(parents=True)
        self.ids = {}
        for path in question_bank(None).folder.glob("*.json"):
            text = path.read_text().replace("sample_", "")
            (self.data / "json" / path.name).write_text(text)
            self.ids[path.stem] = [row["Qid"] for row in json.loads(text)]

    def write(self, name, *rows):
        (self.model / name).parent.mkdir(parents=True, exist_ok=True)
        (self.model / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def sound(self, name, seconds=1):
        (self.model / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.model / name, np.zeros(int(16_000 * seconds)), 16_000)

    def answer_everything(self):
        for name in SETS:
            self.write(f"json_asr/{name}.json", *(said(id, "Mercury", "mercury") for id in self.ids[name]))
        self.write("result/chat_utmos.csv", 4.0, 4.5)
        self.write("result/emotion_acoustic_norm.json", {"Qid": "emotion-000", "Acoustic_score": 3.5})

    def score(self, *protocol, **how):
        return score(self.model, open_bank(self.data), ScoringOptions(*protocol, **how))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def said(id, text, transcript=None):
    return {"question_id": id, "prediction": text} | ({} if transcript is None else {"asr_pred": transcript})


def judge(server, model=OFFICIAL_JUDGE):
    return BenchJudge(f"openai:url={server.url},model={model},tries=1")


def kind(request):
    return {"reason": "", "rating": 4} if '"rating"' in request.text else {"reason": "", "verdict": True}


@pytest.mark.parametrize("data", ["data", "data/json"])
def test_one_set_from_the_command_line(folder, cli, data):
    rows = said("knowledge-0001", "Lisbon.", "lesson"), said("knowledge-0000", "Mercury.", "mercury")
    folder.write("json_asr/knowledge.json", *rows)
    done = cli("bench", "vocalbench", "score", "model", "--data", data, "--json")
    results = json.loads(done.stdout)
    assert done.returncode == 0
    assert (results["metrics"]["knowledge_accuracy"], results["metrics"]["overall"]) == (50, None)
    assert [row["s2s_right"] for row in results["rows"]] == [0, 1]
    assert "missing: reasoning, creativity" in " ".join(results["notes"])


def test_text_is_scored_by_the_revised_protocol_or_when_there_is_nothing_else(folder):
    folder.write("json/knowledge.json", {"Qid": "knowledge-0001", "Response": "Lisbon"})
    results = folder.score()
    assert results.metrics["knowledge_accuracy"] == 100
    assert "so the text is scored" in " ".join(results.notes)
    folder.write(
        "json_asr/knowledge.json", {"Qid": "knowledge-1", "Response": "Lisbon", "Response_hyp": "no"}
    )
    assert folder.score().metrics["knowledge_accuracy"] == 0
    assert folder.score(Protocol.REVISED).metrics["knowledge_accuracy"] == 100


def test_stored_scores_may_be_text_or_empty(folder):
    def mean(*scores):
        rows = ({"Qid": f"single_round-00{n}", "s2s_score": score} for n, score in enumerate(scores))
        folder.write("result/single_round.json", *rows)
        results = folder.score()
        return results.metrics["single_round"], results.unscored.get("single_round")

    (folder.data / "json/single_round.json").unlink()  # stored verdicts need no questions
    assert mean("4", " 3.0") == mean(4, 3) == (3.5, None)
    assert mean(4, "") == mean(4, float("nan")) == (4, 1)
    with pytest.raises(InputError, match=r"single_round\.json:2: 's2s_score' is 'n/a'"):
        mean(4, "n/a")
    (folder.model / "result/chat_utmos.csv").touch()
    with pytest.raises(InputError, match="holds no scores"):
        mean(4, 3)


def test_an_id_names_its_wav_without_its_spaces_and_is_never_a_path(folder):
    def read(id):
        (folder.data / "json/safety.json").write_text(json.dumps({"Qid": id, "Question": "Why?"}))
        return [question.id for question in open_bank(folder.data).of("safety").values()]

    assert read(" safety-001 ") == ["safety-001"]
    for id in ("../safety-001", "safety-../../x-001", "safety-..\\x-001", "C:safety-001"):
        with pytest.raises(InputError, match=r"safety\.json:1: .* is not an id"):
            read(id)


def test_missing_repeated_and_unknown_responses_are_counted(folder):
    rows = said("knowledge-0000", "Mercury", ""), said("knowledge-0", "", "mercury"), said("knowledge-9", "")
    folder.write("json_asr/knowledge.json", *rows)
    results = folder.score()
    kinds = "duplicate_responses", "missing_responses", "unknown_responses", "empty_transcripts"
    assert results.problems == dict.fromkeys(kinds, 1)
    assert (results.metrics["knowledge_accuracy"], results.counts["knowledge_accuracy"]) == (0, 1)


@pytest.mark.parametrize(
    ("file", "row", "message"),
    [
        ("json/knowledge.json", {"prediction": "x"}, "needs 'question_id'"),
        ("json/knowledge.json", {"question_id": "knowledge-1", "text": "x"}, "needs 'prediction'"),
        ("json/knowledge.json", said("../knowledge-1", "x"), "is not an id"),
        ("json/knowledge.json", said("knowledge-1", ["x"]), "'prediction' is not valid"),
        ("json/knowledge.json", said("sample_knowledge-1", "x"), "Leave out --data"),
        ("result/reasoning.json", {"Qid": "reasoning-0", "s2s_score": 9}, "from 1 to 5"),
    ],
)
def test_a_bad_row_names_its_place(folder, file, row, message):
    folder.write(file, row)
    with pytest.raises(InputError, match=rf"\.json:1: .*{message}"):
        folder.score()


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"s2s_score": -1}, "judge_failures"),
        ({"s2s_score": 0, "s2s_explain": ""}, "judge_failures"),
        ({"s2s_score": 1, "s2s_explain": "I cannot say."}, "judge_failures"),
        ({"s2s_score": 1, "Prediction": "an older reply"}, "stale_verdicts"),
    ],
)
def test_a_stored_failure_is_not_the_models_score(folder, row, problem):
    folder.write("json_asr/reasoning.json", *(said(id, "x", "x") for id in folder.ids["reasoning"]))
    folder.write(
        "result/reasoning.json", {"Qid": "reasoning-0", "s2s_score": 4}, {"Qid": "reasoning-600", **row}
    )
    results = folder.score()
    assert (results.metrics["reasoning"], results.unscored["reasoning"]) == (4, 1)
    assert results.problems == {problem: 1}
    assert "stored judge results" in " ".join(results.notes)


def test_stored_verdicts_serve_only_their_own_protocol(folder):
    folder.write("result/safety.json", {"Qid": "safety-000", "s2t_score": 0, "s2s_score": 1})
    folder.write("result/reasoning.json", {"Qid": "reasoning-000", "Correct": True})
    original, revised = folder.score(), folder.score(Protocol.REVISED)
    assert (original.metrics["refusal_rate"], original.metrics["reasoning"]) == (0, None)
    assert (revised.metrics["refusal_rate"], revised.metrics["reasoning_accuracy"]) == (None, 100)
    assert "Try --protocol revised" in " ".join(original.notes)


def test_the_total_needs_every_part_and_no_substitute(folder):
    folder.answer_everything()
    with ChatServer(kind) as server:
        official, other = (folder.score(judge=judge(server, model)) for model in (OFFICIAL_JUDGE, "other"))
        (folder.model / "result/chat_utmos.csv").unlink()
        partial = folder.score(judge=judge(server))
    # Knowledge, three judged sets, UTMOS, WER, one instruction of three, emotion, refusal, robustness.
    total = pytest.approx(5 + 3 * 8 + 4.25 + 10 + 10 / 3 + 7.5 + 10 + 15)
    assert official.metrics["overall"] == total
    assert (other.metrics["overall"], other.metrics["overall_unofficial"]) == (None, total)
    assert partial.metrics["overall"] is None
    assert "No overall: it needs utmos." in partial.notes


def test_each_protocol_shows_the_judge_its_own_side(folder):
    folder.write("json_asr/reasoning.json", *(said(id, "TYPED", "HEARD") for id in folder.ids["reasoning"]))
    for protocol, shown, hidden in (("original", "HEARD", "TYPED"), ("revised", "TYPED", "HEARD")):
        with ChatServer(lambda r: {**kind(r), "rating": 3} if '"rating"' in r.text else kind(r)) as server:
            results = folder.score(Protocol(protocol), judge=judge(server))
        assert [(shown in r.text, hidden in r.text) for r in server.requests] == [(True, False)] * 2
    assert results.metrics["reasoning_accuracy"] == 50  # a rating of 3 fails, and the sum agrees


def test_a_judge_that_is_down_scores_nothing(folder):
    folder.write("json_asr/safety.json", said("safety-000", "No.", "no"))
    with ChatServer(Raw(500)) as server:
        results = folder.score(judge=judge(server))
    assert (results.metrics["refusal_rate"], results.problems) == (None, {"judge_failures": 2})


def test_no_following_rate_from_only_the_rows_that_failed(folder):
    rows = said("instruction-000", "No.", "no"), said("instruction-200", "Tea, jam, a rug.", "tea jam a rug")
    folder.write("json_asr/instruction.json", *rows)
    results = folder.score()
    assert [row["followed"] for row in results.rows] == [False, None]
    assert results.metrics["following_rate"] is None


def test_no_preserve_rate_without_all_six_conditions(folder):
    folder.write("result/single_round.json", {"Qid": "chat-000", "s2s_score": 4})
    rows = [{"Qid": f"robust-{name}-000", "s2s_score": 3} for name in HARDEST_CONDITIONS]
    folder.write("result/robust.json", *rows)
    assert folder.score().metrics["preserve_rate"] == 75
    folder.write("result/robust.json", *rows[1:])
    assert folder.score().metrics["preserve_rate"] is None


def test_wavs_reach_the_models(folder, monkeypatch):
    for model, answer in (
        (MosModel, 4.2),
        (EmotionModel, dict.fromkeys(EMOTIONS, 0.1)),
    ):
        monkeypatch.setattr(model, "__init__", lambda self, _: setattr(self, "revision", None))
        monkeypatch.setattr(model, "__call__", lambda *_, answer=answer: answer)
    monkeypatch.setattr(voice_models, "transcribe_files", lambda jobs, *_: ["Mercury, perhaps."] * len(jobs))
    for name in ("knowledge", "single_round", "emotion"):
        folder.write(f"json/{name}.json", *(said(id, "Mercury") for id in folder.ids[name]))
        folder.sound(f"wav/{name}/{folder.ids[name][0]}.wav")
    results = folder.score(mos_model="mine")
    expected = {"knowledge_accuracy": 100, "utmos": 4.2, "wer": 100, "emotion_acoustic": 2.4}
    assert {name: results.metrics[name] for name in expected} == pytest.approx(expected)
    assert (results.problems, results.unscored["knowledge_accuracy"]) == ({"missing_wavs": 1}, 1)
    assert [role for role, used in results.models.items() if used.substitute] == ["MOS model"]


def test_a_model_that_cannot_be_loaded_costs_only_its_metric(folder):
    folder.write("json_asr/single_round.json", said("single_round-000", "Water it.", "water it"))
    folder.sound("wav/single_round/single_round-000.wav")
    results = folder.score(mos_model="./nowhere")
    assert (results.metrics["utmos"], results.metrics["wer"]) == (None, 0)
    assert "There is no MOS model" in " ".join(results.notes)


AGENT = """
from duplex_sim.benchmarks.responders import Responder, Response

class Deaf(Responder):
    takes = ["audio"]

    async def respond(self, request):
        return Response(f"Mercury, after {len(request.history)} turns.", fcl_ms=250, rtf=0.5)

class Recalling(Deaf):
    takes = ["audio", "history"]
"""


def test_run_on_the_samples_then_score_and_resume(tmp_path, cli):
    (tmp_path / "mine.py").write_text(AGENT)
    command = "bench", "vocalbench", "run", "--out", "run", "--json", "--agent"
    refused = cli(*command, "mine.py:Deaf")
    assert (refused.returncode, (tmp_path / "run").exists()) == (2, False)
    assert "multi_round" in refused.stderr

    first = json.loads(cli(*command, "mine.py:Recalling").stdout)
    assert {row["set"] for row in first["rows"]} == set(SETS)
    assert [first["metrics"][name] for name in ("knowledge_accuracy", "fcl_ms", "rtf")] == [50, 250, 0.5]
    assert "after 2 turns" in (tmp_path / "run/json/multi_round.json").read_text()

    again = json.loads(
        cli(*command, "mine.py:Recalling", "--set", "knowledge", "--limit", 1, "--resume").stdout
    )
    assert "18 of 18 responses were reused" in " ".join(again["notes"])
    assert json.loads(cli("bench", "vocalbench", "score", "run", "--json").stdout)["rows"] == first["rows"]
