"""The code-switching and dialect sets. The questions are model-written."""

import json

import numpy as np
import pytest
import soundfile

from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.vocalbench.files import open_bank
from duplex_sim.benchmarks.vocalbench.scoring import ScoringOptions, score
from duplex_sim.errors import InputError
from tests.chat_server import ChatServer, Raw

ANSWERS = [("里斯本", "Lisbon"), ("简·奥斯汀", "Jane Austen"), ("水星", "Mercury"), ("尼罗河", "Nile")]
HEADER = "id,dialect,question,answer,audio,standard_audio\n"


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def numbered(rows):
    return [{"Qid": f"cs-{number:03}", **row} for number, row in enumerate(rows)]


def reply(root, name, *texts):
    write(root / f"model/json/{name}.json", numbered({"Response": text} for text in texts))


def judge(request):
    """The reply itself says how to rule."""
    text = json.loads(request.body["messages"][-1]["content"])["reply"]
    if text == "fail":
        return Raw(500)
    if text.isdigit():
        return {"reason": "", "rating": int(text[0] if "understood" in request.text else text[-1])}
    return {"reason": "", "verdict": text == "alias"}


def scored(root, judged=True):
    with ChatServer(judge) as server:
        how = ScoringOptions(judge=BenchJudge(f"openai:url={server.url},tries=1") if judged else None)
        return score(root / "model", open_bank(root / "data"), how)


@pytest.fixture
def root(tmp_path):
    mixed = [{"Answer_zh": zh, "Answer_en": en, "Category": "Acoustic"} for zh, en in ANSWERS]
    english = [{"Answer": en} for _, en in ANSWERS]
    for name, rows in {"cs_knowledge": mixed, "cs_knowledge_en": english, "cs_open_ended": english}.items():
        asked = ({"Question": f"{name} {n}?", **row} for n, row in enumerate(rows))
        write(tmp_path / f"data/json/{name}.json", numbered(asked))
    return tmp_path


def test_either_answer_or_part_of_a_name_needs_no_judge(root):
    reply(root, "cs_knowledge", "是里斯本。", "奥斯汀写的", "是MERCURY", "no")
    reply(root, "cs_knowledge_en", "lisbon", "alias", "Mercury", "The Nile")
    results = scored(root)
    assert results.metrics == {
        "cs_knowledge_accuracy": 75,
        "cs_knowledge_en_accuracy": 100,
        "code_switching_preserve_rate": 75,
    }
    assert sum("correct_explain" in row for row in results.rows) == 2


@pytest.mark.parametrize(
    ("mixed", "english", "rate"),
    [
        (["no", "alias"], ["alias", "alias", "no", "no"], 50),  # not 50 % over 50 %
        (["alias", "alias"], ["alias", "no"], 100),
        (["no", "no"], ["no", "no"], None),
    ],
)
def test_the_preserve_rate_is_over_whole_pairs_and_at_most_100(root, mixed, english, rate):
    reply(root, "cs_knowledge", *mixed)
    reply(root, "cs_knowledge_en", *english)
    assert scored(root).metrics["code_switching_preserve_rate"] == rate


@pytest.mark.parametrize("judged", [True, False])
def test_replies_without_a_verdict_do_not_raise_the_accuracy(root, judged):
    reply(root, "cs_knowledge", "里斯本", "fail", "fail", "fail")
    reply(root, "cs_knowledge_en", "Lisbon", "Jane Austen", "Mercury", "Nile")
    results = scored(root, judged)
    assert results.metrics["cs_knowledge_accuracy"] is results.metrics["code_switching_preserve_rate"] is None
    assert "between 25.00 and 100.00" in " ".join(results.notes)


@pytest.mark.parametrize(("explanation", "accuracy"), [("错误 不一致", 50), ("无法判断", None)])
def test_a_stored_false_counts_only_if_the_judge_said_so(root, explanation, accuracy):
    rows = [{"Correct": True, "Explain": "正确"}, {"Correct": False, "Explain": explanation}]
    write(root / "model/result/cs_knowledge.json", numbered({"Response": "x", **row} for row in rows))
    assert scored(root, judged=False).metrics["cs_knowledge_accuracy"] == accuracy


def test_open_ended_replies_get_two_ratings(root):
    reply(root, "cs_open_ended", "51", "42", "33", "fail")
    results = scored(root)
    expected = {"cs_relevance": 4, "cs_relevance_rate": 200 / 3, "cs_semantic": 2}
    assert (results.metrics, results.unscored) == (pytest.approx(expected), dict.fromkeys(expected, 1))


def test_the_mandarin_editions_other_sets_are_not_scored_by_english_rules(root):
    for name in ("chinese_knowledge", "single_round"):
        write(root / f"data/json/{name}.json", numbered([{"Question": "怎么养花"}]))
    reply(root, "single_round", "4")
    reply(root, "cs_knowledge_en", "Lisbon")
    assert {row["set"] for row in scored(root).rows} == {"cs_knowledge_en"}


def test_a_dialect_set_without_answers_is_rated(root):
    write(root / "data/json/dialect.json", numbered({"Question": text} for text in "ab"))
    reply(root, "dialect", "2", "4")
    reply(root, "dialect_standard", "5", "5")
    expected = {"dialect_rating": 3, "dialect_standard_rating": 5, "dialect_preserve_rate": 60}
    assert scored(root).metrics == expected


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("b,Scots,Why?,,1.wav,2.wav", "has no answer"),
        ("b,Scots,Why?,So,1.wav,1.wav", "the same file"),
        ("a,Scots,Why?,So,1.wav,2.wav", "in this file twice"),
        ("b,Scots,,So,1.wav,2.wav", "needs 'question'"),
    ],
)
def test_a_faulty_dialect_row_is_named(tmp_path, row, fault):
    (tmp_path / "dialect.csv").write_text(f"{HEADER}a,Scots,Who?,Me,1.wav,2.wav\n{row}\n")
    with pytest.raises(InputError, match=f"dialect.csv:3: .*{fault}"):
        open_bank(tmp_path).of("dialect")


AGENT = """
import duplex_sim

class ByLength(duplex_sim.Responder):
    takes, gives = ["audio"], ["text"]

    async def respond(self, request):
        return duplex_sim.Response(text="alias" if len(request.audio) > 30_000 else "no")
"""


def test_run_asks_both_sides_of_a_dialect_set(tmp_path, cli):
    (tmp_path / "mine.py").write_text(AGENT)
    (tmp_path / "Dialect.CSV").write_text(
        f"{HEADER}1,Scots,Who?,Me,short.wav,long.wav\n2,Scots,Why?,So,long2.wav,long.wav\n"
        "问 3,Geordie,How?,Thus,long2.wav,long.wav\n",
        encoding="utf-8",
    )
    for name, seconds in {"short": 1, "long": 2, "long2": 2}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(16_000 * seconds), 16_000)
    with ChatServer(judge) as server:
        options = "--data", ".", "--set", "dialect", "--judge", f"openai:url={server.url}", "--json"
        done = cli("bench", "vocalbench", "run", "--agent", "mine.py:ByLength", "--out", "run", *options)
    results = json.loads(done.stdout)
    assert results["metrics"]["dialect_preserve_rate"] == pytest.approx(200 / 3)
    groups = {row["group"]: row["percent"] for row in results["tables"]["Preserve rate of dialect"]}
    assert groups == {"Scots": 50, "Geordie": 100}
    first = json.loads((tmp_path / "run/json/dialect.json").read_text().splitlines()[0])
    assert (first["Qid"], first["Response"]) == ("1", "no")
