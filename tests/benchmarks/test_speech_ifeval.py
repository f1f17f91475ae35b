import json
import shutil

import pytest

from duplex_sim.benchmarks.items import spoken
from duplex_sim.benchmarks.speech_ifeval.files import read_manifests, read_responses
from duplex_sim.benchmarks.speech_ifeval.rules import count_sentences, violation
from duplex_sim.benchmarks.speech_ifeval.scoring import score
from duplex_sim.errors import InputError
from duplex_sim.rows import read_rows
from tests.benchmarks.helpers import write_jsonl
from tests.chat_server import ChatServer, Raw
from tests.reference_data import reference_data

CAPITALS = {"instruction_id_list": ["change_case:english_capital"], "kwargs": [{}]}
KEYWORD = {"instruction_id_list": ["keywords:existence"], "kwargs": [{"keywords": ["tea"]}]}


@pytest.mark.parametrize(
    ("name", "arguments", "good", "bad"),
    [
        ("change_case:english_capital", {}, "ÇA VA 2", "42"),
        ("change_case:english_lowercase", {"relation": None}, "ja 2", "Ja"),
        ("detectable_format:json_format", {}, "```JSON\nNaN", "{'a': 1}"),
        ("startend:quotation", {}, ' "a\nb" ', '"'),
        ("detectable_format:title", {}, "so <<a>> then", "<<< >>>\n<<a\n>>"),
        ("combination:repeat_prompt", {"prompt_to_repeat": "Well:"}, "'WELL: a", '" well: a'),
        ("startend:end_checker", {"end_phrase": "Bye."}, '"so bye."', "Bye"),
        ("detectable_format:number_bullet_lists", {"num_bullets": 3}, "• a\\n---\n2024", "* a\n- b\n**c**"),
        ("keywords:existence", {"keywords": ["tea", "c.t"]}, "STEAM cut", "tea"),
        ("keywords:forbidden_words", {"forbidden_words": ["tea"]}, "steam", " "),
        ("length_constraints:number_words", {"relation": "at least", "num_words": 3}, "it's so", "it is"),
        (
            "length_constraints:number_sentences",
            {"relation": "less than", "num_sentences": 2},
            "A\nb",
            "Go! Go",
        ),
        ("length_constraints:number_paragraphs", {"num_paragraphs": 2}, "*** a\nb", "a *** *** b"),
    ],
)
def test_each_rule(name, arguments, good, bad):
    assert violation(name, arguments, good) is None
    assert violation(name, arguments, bad)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Prof. Lane met J. Hill at 5 p.m. today.", 1),
        ("We left at 5 p.m. The rain began.", 2),
        ("Hmm... perhaps. Hmm... The end.", 3),
        ('She said "It isn\'t." We left!', 2),
        ("1. Tea.\n2. milk", 3),
        ("Lovely! #tea", 2),
        ('"Ask Mr. Lane."', 2),
        (" \n", 0),
    ],
)
def test_sentences(text, count):
    assert count_sentences(text) == count


def scored(tmp_path, rows, **options):
    write_jsonl(tmp_path / "responses.jsonl", rows)
    return score(read_responses([tmp_path / "responses.jsonl"]), **options)


def three_sets(*closed):
    return [
        *({"id": n, **CAPITALS, "response": response} for n, response in enumerate(closed)),
        {"id": 0, **KEYWORD, "response": "tea"},
        {"metric": "cot", "response": "So...", "eval_response": "Result: YES"},
    ]


def test_ifrate_is_a_mean_of_sets_and_forgetting_is_relative(tmp_path):
    write_jsonl(tmp_path / "reference.jsonl", three_sets("A", "A", "A", "a"))
    reference = read_responses([tmp_path / "reference.jsonl"])
    metrics = scored(tmp_path, three_sets("A", "a", "a", "a"), reference=reference).metrics
    assert metrics["ifrate"] == 75
    assert metrics["forgetting_rate"] == pytest.approx(100 * (225 - 275) / 275)


def test_nothing_is_dropped_in_silence(tmp_path):
    write_jsonl(tmp_path / "closed_ended_questions.jsonl", [{"id": n, **CAPITALS} for n in range(3)])
    rows = [
        {"id": 0, **CAPITALS, "response": "A"},
        {"id": 0, **CAPITALS, "response": "a"},
        {"id": 1, **CAPITALS, "response": None},
        {"metric": "cot", "response": "So...", "eval_response": "I would say yes"},
    ]
    results = scored(tmp_path, rows, manifest=read_manifests(tmp_path)[0]["closed_ended"])
    assert [row["followed"] for row in results.rows] == [True, False, None, None]
    assert (results.metrics["closed_ended"], results.metrics["ifrate"]) == (100, None)
    assert results.problems == {
        "missing_responses": 2,
        "duplicate_responses": 1,
        "unknown_responses": 1,
        "unreadable_verdicts": 1,
    }


def test_task_scores_with_and_without_constraints(tmp_path):
    said = {"metric": "wer", "label": "ONE TWO THREE FOUR", "response": "..."}
    rows = [
        {**said, **CAPITALS, "eval_response": "<<One, two, three.>>"},
        {**said, "instruction": "Transcribe.", "eval_response": "one two three four"},
        {"metric": "accuracy", "dataset": "MMAU", **CAPITALS, "response": "B", "eval_response": "result: no"},
    ]
    metrics = scored(tmp_path, rows).metrics
    assert (metrics["wer"], metrics["wer_unconstrained"]) == (25, 0)
    assert (metrics["accuracy_mmau"], metrics["accuracy_unconstrained"]) == (0, None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (CAPITALS, "needs 'response'"),
        ({**CAPITALS, "response": 5}, "'response' is not valid"),
        ({"response": "a"}, "needs 'instruction_id_list'"),
        ({**CAPITALS, "kwargs": [], "response": "a"}, "one object for each"),
        ({**KEYWORD, "kwargs": [{}], "response": "a"}, "keywords: Missing"),
        ({**KEYWORD, "kwargs": [{"keywords": ["("]}], "response": "a"}, "regular expression"),
        ({**CAPITALS, "instruction_id_list": ["startend:quote"], "response": "a"}, "'startend:quotation'"),
    ],
)
def test_a_bad_row_names_its_line(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"responses\.jsonl:2: .*{message}"):
        scored(tmp_path, [{**CAPITALS, "response": "A"}, row])


def test_a_run_its_reference_and_a_substitute_judge(cli, tmp_path):
    def judge(request):
        return (
            {"reason": "", "verdict": True}
            if '"verdict"' in request.text
            else {"reason": "", "text": "ferry"}
        )

    with ChatServer("THAT IS ALL.") as model, ChatServer(judge) as judges:
        run = ("bench", "speech-ifeval", "run", "--json", "--agent", f"openai:model=m,url={model.url}")
        assert cli(*run, "--text-only", "--out", "text").returncode == 0
        assert all("Speech Input: " in request.text for request in model.requests)
        official = f"openai:model=gpt-4o-2024-11-20,url={judges.url}"
        done = cli(*run, "--out", "speech", "--reference", "text", "--judge", official)
        other = f"openai:model=small,url={judges.url}"
        again = cli(
            "bench", "speech-ifeval", "score", "speech", "--judge", other, "--json", "--report", "r.html"
        )
    official, substitute = (json.loads(each.stdout)["metrics"] for each in (done, again))
    assert official["ifrate"] == pytest.approx((200 / 3 + 50 + 100) / 3)
    assert (official["forgetting_rate"], official["wer"]) == (0, 87.5)
    assert (substitute["ifrate"], substitute["ifrate_substitute"]) == (None, official["ifrate"])
    assert "72.22" in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "speech" / "report.html").exists()


def test_a_failed_item_exits_3_and_is_tried_again(cli, tmp_path):
    rows = [{"id": n, "audio_filepath": "a.wav", "instruction": f"Q{n}", **CAPITALS} for n in range(2)]
    write_jsonl(tmp_path / "data" / "eval_data" / "closed_ended_questions.jsonl", rows)
    with ChatServer("YES", Raw(400, "busy"), "no") as model:
        run = ("bench", "speech-ifeval", "run", "--data", ".", "--agent")
        run += (f"openai:model=m,url={model.url},concurrency=1",)
        assert "1 of 1 audio files are missing" in cli(*run, "--out", "out").stderr
        (tmp_path / "data" / "audios").mkdir()
        shutil.copy(spoken("Good morning."), tmp_path / "data" / "audios" / "a.wav")
        assert "was not written by duplex-sim" in cli(*run, "--out", "data/eval_data").stderr
        assert cli(*run, "--out", "out").returncode == 3
        assert score(read_responses([tmp_path / "out"])).unscored == {"closed_ended": 1}
        assert cli(*run, "--out", "out", "--resume").returncode == 0
    assert [entry.fields.response for entry in read_responses([tmp_path / "out"])] == ["YES", "no"]


def official(name):
    folder = reference_data("speech-ifeval")
    expected = [row.fields for row in read_rows(folder / f"{name}.expected.jsonl")]
    return score(read_responses([folder / f"{name}.jsonl"])), expected


@pytest.mark.parametrize("name", ["desta2.closed_ended_questions", "desta2.creative_writing", "edge_cases"])
def test_every_official_verdict(name):
    results, expected = official(name)
    for row, wanted in zip(results.rows, expected, strict=True):
        assert row["follow_instruction_list"] == wanted["follow_instruction_list"], row
        if "sentences" in wanted:
            assert count_sentences(row["response"]) == wanted["sentences"], row


def test_the_official_task_scores():
    results, expected = official("desta2.task_level")
    found = [row["wer"] / 100 if "wer" in row else float(row["correct"]) for row in results.rows]
    assert found == pytest.approx([float(row["correct"]) for row in expected])
    assert results.metrics["wer"] == pytest.approx(14.849921)


def test_desta2s_published_figures():
    metrics = score(read_responses([reference_data("speech-ifeval")])).metrics
    names = ("closed_ended", "creative_writing", "chain_of_thought", "ifrate")
    assert [round(metrics[name], 2) for name in names] == [83.71, 91.75, 91.50, 88.99]
