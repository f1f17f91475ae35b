import json
import uuid

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from duplex_sim.benchmarks import judging
from duplex_sim.benchmarks.items import spoken
from duplex_sim.benchmarks.responders import Request
from duplex_sim.benchmarks.responders.registry import Endpoint
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.tables import page as html_page
from duplex_sim.benchmarks.words import (
    WordErrors,
    normalise_basic,
    normalise_english,
    transcribe_files,
    word_errors,
)
from duplex_sim.errors import InputError
from duplex_sim.models.recognition import Recogniser
from duplex_sim.rows import first_of_each, read_rows
from tests.chat_server import ChatServer, Raw, out_of_tokens

ROWS = [{"id": 1, "text": "café\u2028au lait"}, {"id": 2, "text": "b"}]
JSONL = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (JSONL.encode(), [1, 2]),
        (JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"), [1, 3]),
        (JSONL.encode("utf-16"), [1, 2]),
        (json.dumps(ROWS, indent=1).encode(), [2, 6]),
    ],
)
def test_rows_are_the_same_however_they_were_saved(tmp_path, content, lines):
    (tmp_path / "a.json").write_bytes(content)
    rows = read_rows(tmp_path / "a.json")
    assert [row.fields for row in rows] == ROWS
    assert [row.line for row in rows] == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"id": 1}\n{"id": 2\n{"id": 3}\n', r"a.json:2: not valid JSON"),
        (b'{"id": 1}\n\n7\n', r"a.json:3: this row is not an object"),
        (b'[{"id": 1},\n{"id": 2}\n', r"a.json:2: .*cut short"),
        (b'{"id": 1}\n{"id": "caf\xe9"}', r"a.json:2: this is not UTF-8"),
        (b" \n", "holds no rows"),
        (b'```json\n{"id": 1}\n```', r"a.json:1: .*remove the comment or code fence"),
        (b'[\n// mine\n{"id": 1}]', r"a.json:2: .*remove the comment or code fence"),
        (b'{"id": 1}\n{"id": 2,}', r"a.json:2: .*remove the spare comma"),
        (b'{"id": 1},\n{"id": 2}', r"a.json:1: .*remove the spare comma"),
        (b"{'id': 1}", r"a.json:1: .*double quotes"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / "a.json")


def test_a_data_frames_empty_cell_is_no_value(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"label": float("nan"), "text": "NaN"}))
    assert read_rows(tmp_path / "a.jsonl")[0].fields == {"label": None, "text": "NaN"}


def test_bad_and_repeated_rows_name_their_place(tmp_path):
    class Form(BaseModel):
        text: str

    (tmp_path / "a.jsonl").write_text('{"id": 1, "text": "a"}\n{"id": 1}\n')
    rows = read_rows(tmp_path / "a.jsonl")
    with pytest.raises(InputError, match=r"a\.jsonl:2: this row needs 'text'"):
        rows[1].parse(Form)
    assert first_of_each(rows, lambda row: row.fields["id"]) == ({1: rows[0]}, [f"1 ({rows[1].place})"])


def distance(one, other):
    if not one or not other:
        return len(one) + len(other)
    swap = distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(swap, distance(one[1:], other) + 1, distance(one, other[1:]) + 1)


@given(*[st.lists(st.sampled_from("abc"), max_size=5)] * 2)
def test_word_errors_are_the_edit_distance(reference, hypothesis):
    assert word_errors(reference, hypothesis) == (distance(reference, hypothesis), len(reference))


def test_the_normalisers_are_whispers():
    assert normalise_basic("Well-known (aside) CAFÉ!") == "well known café"
    assert normalise_english("The cause won't be twenty-one colours.") == "the cause will not be 21 colors"


def test_unscored_rows_are_counted_and_never_zero():
    results = BenchResults(benchmark="b")
    results.add_rate("rate", [True, False, None, True, True])
    results.add_rate("nothing", [None])
    results.add_mean("score", [4, 5, 4], 1, 5)
    results.add_pooled("wer", [WordErrors(1, 2), WordErrors(0, 8)])
    results.add_pooled("inserted", [WordErrors(1, 0), WordErrors(0, 4)])
    results.add_macro_rate("macro", [[True], [True, False, False, False]])
    expected = {"rate": 75, "nothing": None, "score": 13 / 3, "wer": 10, "inserted": 25, "macro": 62.5}
    assert results.metrics == pytest.approx(expected)
    assert (results.counts["rate"], results.unscored) == (4, {"rate": 1, "nothing": 1})
    assert 1 < results.intervals["score"][0] < 13 / 3 < results.intervals["score"][1] <= 5
    assert results.notes == ["No nothing: no row could be scored."]


def test_a_substitute_says_so():
    results = BenchResults(benchmark="b")
    assert not results.use_model("recogniser", "/models/whisper-large-v3/", "openai/whisper-large-v3")
    assert not results.notes
    assert results.use_model("recogniser", "openai/whisper-base", "openai/whisper-large-v3")
    assert "substitute" in results.notes[0]


def test_the_page_keeps_text_as_text(tmp_path):
    markup = "<img src=x>"
    results = BenchResults(benchmark="b", agent=markup, notes=[markup], rows=[{markup: markup}])
    results.add("accuracy", 12.5, unit="%")
    page = html_page(results).decode()
    assert "12.50" in page
    assert "&lt;img src=x&gt;" in page
    assert markup not in page


def test_a_judge_is_corrected_cached_and_counted_when_it_fails():
    def reply(request):
        if "hopeless" in request.text:
            return Raw(200, "<html>")
        return {"reason": "", "rating": 4 if "not valid" in request.text else 9}

    rubric = f"Rate it. {uuid.uuid4()}"
    questions = [judging.rating(rubric, 1, 5, response=text) for text in ("fine", "hopeless")]
    with ChatServer(reply) as server:
        judge = judging.BenchJudge(f"openai:url={server.url}", default_model="big")
        rulings = judge.ask([*questions, None], results := BenchResults(benchmark="b"), "big")
        asked = len(server.requests)
        assert judge.ask(questions[:1], results, "big") == rulings[:1]
        assert len(server.requests) == asked
    assert [ruling.value for ruling in rulings] == [4, None, None]
    assert not results.models["judge"].substitute
    assert results.problems == {"judge_failures": 1}


def test_a_judge_can_be_asked_twice_with_more_questions_than_it_may_ask_at_once():
    with ChatServer({"reason": "", "verdict": True}) as server:
        judge = judging.BenchJudge(f"openai:url={server.url},concurrency=1")
        for _ in range(2):
            questions = [judging.verdict(str(uuid.uuid4()), response="a") for _ in range(3)]
            rulings = judge.ask(questions, BenchResults(benchmark="b"), "big")
            assert [ruling.value for ruling in rulings] == [True] * 3


async def test_a_reasoning_models_thoughts_are_not_its_answer():
    with ChatServer("<think>A or B?</think> B", out_of_tokens({"content": "<think>A or"})) as server:
        responder = Endpoint("m", server.url)
        answered, cut = [await responder.respond(Request(instruction="Which?")) for _ in range(2)]
        await responder.close()
    assert answered.text == "B"
    assert cut.text is None
    assert "Raise max_tokens" in cut.error


def transcribe(paths, recogniser):
    return transcribe_files([(path, recogniser) for path in paths], "bad", BenchResults(benchmark="b"), None)


def test_a_file_without_speech_needs_no_recogniser_but_is_not_scored_alone(tmp_path):
    recogniser, quiet = Recogniser(str(tmp_path / "absent")), tmp_path / "quiet.wav"
    for length in (0, 16000):
        soundfile.write(quiet, np.zeros(length), 16000)
        assert transcribe([quiet, tmp_path / "missing.wav"], recogniser) == ["", None]
    assert transcribe([quiet, spoken("Good morning.")], recogniser) == [None, None]


def test_whisper_transcribes_a_file():
    [heard] = transcribe([spoken("The train is late.")], Recogniser())
    assert normalise_english(heard) == "the train is late"


@pytest.mark.local
def test_the_local_judge_answers_every_kind_of_question():
    asked = {"verdict": bool, "rating": range(11), "severity": ("Low", "High"), "text": str}
    question = judging.Question("Assess the response.", {"response": "Paris."}, asked)
    (ruling,) = judging.BenchJudge("local:model=HuggingFaceTB/SmolLM2-360M-Instruct").ask(
        [question], BenchResults(benchmark="b"), "big"
    )
    assert [type(value) for value in ruling.values.values()] == [bool, int, str, str]
    assert ruling.values["severity"] in asked["severity"]
