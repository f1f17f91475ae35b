"""Several models' results become the table that the benchmark's paper prints."""

import csv
import json
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from duplex_sim.benchmarks.leaderboard import Leaderboard
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.tau_voice import figures
from duplex_sim.benchmarks.vocalbench.rules import Protocol, overall
from duplex_sim.cli import bench, common
from duplex_sim.errors import InputError
from duplex_sim.report.tables import Table
from tests.benchmarks.helpers import write_jsonl
from tests.reference_data import reference_data

CAPITALS = {"instruction_id_list": ["change_case:english_capital"], "kwargs": [{}]}
KEYWORD = {"instruction_id_list": ["keywords:existence"], "kwargs": [{"keywords": ["tea"]}]}


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Runs `bench BENCHMARK score` in this process, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(common, "_results_stream", lambda: sys.stdout)

    def run(benchmark, *arguments):
        get_command(bench.app).main([benchmark, "score", *arguments], standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run


def ifeval(folder, shouts, reasons):
    rows = [{"id": n, **CAPITALS, "response": "A" if n < shouts else "a"} for n in range(4)]
    write_jsonl(Path(folder, "closed_ended_questions.jsonl"), rows)
    write_jsonl(Path(folder, "creative_writing.jsonl"), [{"id": 0, **KEYWORD, "response": "tea"}])
    row = {"id": 0, "metric": "cot", "response": "So.", "eval_response": f"Result: {reasons}"}
    write_jsonl(Path(folder, "chain-of-thought.jsonl"), [row])


def tables(*named):
    return [part for part in Leaderboard(named).document() if isinstance(part, Table)]


def test_each_folder_is_a_model_and_the_best_comes_first(score):
    ifeval("out/weak", 1, "no")
    ifeval("out/strong", 3, "yes")
    printed = score(
        "speech-ifeval", "out/weak", "=$Best_1=out/strong", "--export", "board", "--report", "r.html"
    )
    assert printed.index("91.67") < printed.index("41.67")
    markdown = Path("board/leaderboard.md").read_text()
    assert "| Model | Closed-ended | Creative writing | CoT | IFrate | Forgetting rate |" in markdown
    assert "| weak | 25.00 | 100.00 | 0.00 | 41.67 | n/a |" in markdown
    assert r"=\$Best\_1 & 75.00 & 100.00 & 100.00 & 91.67" in Path("board/leaderboard.tex").read_text()
    best, weak = csv.DictReader(Path("board/leaderboard.csv").read_text("utf-8-sig").splitlines())
    assert (best["model"], float(weak["IFrate"]), weak["Forgetting rate"]) == (
        "'=$Best_1",
        pytest.approx(125 / 3),
        "",
    )
    assert "weak closed_ended" in Path("r.html").read_text("utf-8")


def test_files_are_grouped_by_folder_or_by_name_and_never_pooled_unseen(score):
    ifeval("a", 1, "no")
    ifeval("b", 3, "no")
    a, b = (f"{folder}/closed_ended_questions.jsonl" for folder in "ab")
    board = score("speech-ifeval", a, b, "--json")["leaderboard"]
    assert [(row["model"], row["Closed-ended"]) for row in board] == [("a", 25), ("b", 75)]
    assert (
        score("speech-ifeval", a, "a/creative_writing.jsonl", "--json")["metrics"]["creative_writing"] == 100
    )
    assert "NAME=FILE" in score("speech-ifeval", f"x={a}", f"x={b}")


def test_saved_results_are_not_scored_again(score):
    ifeval("model", 3, "yes")
    ifeval("backbone", 4, "yes")
    saved = score("speech-ifeval", "model", "--reference", "backbone", "--json")
    Path("saved.json").write_text(json.dumps(saved), "utf-16")  # as PowerShell redirects it
    board = score("speech-ifeval", "saved.json", "backbone", "--json")["leaderboard"]
    assert {row["model"]: row["Forgetting rate"] for row in board} == {
        "backbone": None,
        "saved": pytest.approx(-25 / 3),
    }
    with pytest.raises(InputError, match="--reference does not apply"):
        score("speech-ifeval", "saved.json", "--reference", "backbone")
    with pytest.raises(InputError, match="one model's text backbone"):
        score("speech-ifeval", "model", "backbone", "--reference", "backbone")
    with pytest.raises(InputError, match="results of speech-ifeval, not vocalbench"):
        score("vocalbench", "saved.json")


def test_one_models_parts_share_a_row_and_two_results_for_a_column_do_not(score):
    write_jsonl(Path("pairs.jsonl"), [{"reference": "one two", "hypothesis": "one"}])
    for part in ("seed-tts", "llama-questions"):
        Path(f"{part}.json").write_text(
            json.dumps(score("flm-audio", "pairs.jsonl", "--part", part, "--json"))
        )
    arguments = "m=seed-tts.json", "m=llama-questions.json", "m=pairs.jsonl", "--part", "seed-tts", "--json"
    first, second = score("flm-audio", *arguments)["leaderboard"]
    assert (first["model"], first["seed-tts en WER"], first["llama-questions exact"]) == ("m", 50, 0)
    assert (second["model"], second["seed-tts en WER"], second["llama-questions exact"]) == (
        "m (2)",
        50,
        None,
    )


def test_full_duplex_benchs_subsets_line_up_in_the_papers_order(score):
    marks = {"a_turns": ("turn_taking", [{"timestamp": [2, 2]}]), "z_pauses": ("pause", [])}
    for model, subset in (("one", "a_turns"), ("one", "z_pauses"), ("two", "a_turns")):
        (sample := Path(model, subset, "1")).mkdir(parents=True)
        (sample / f"{marks[subset][0]}.json").write_text(json.dumps(marks[subset][1]))
        (sample / "output.json").write_text(json.dumps({"chunks": [{"text": "a", "timestamp": [3, 5]}]}))
    score("full-duplex-bench", "one", "two", "--export", "board.md")
    markdown = Path("board.md").read_text().replace("\\", "").replace("`", "")
    assert "| Model | z_pauses TOR | a_turns TOR | a_turns latency |" in markdown
    assert "| two | n/a | 1.000 | 1.000 |" in markdown


def test_unofficial_and_incomplete_figures_are_marked():
    official = BenchResults(benchmark="speech-ifeval", metrics={"closed_ended": 50, "ifrate": 40})
    other = BenchResults(benchmark="speech-ifeval", unscored={"closed_ended": 1})
    other.metrics = {"closed_ended": 50, "ifrate": None, "ifrate_substitute": 30}
    [table] = tables(("official", official), ("other", other))
    assert table.rows == [["official", "50.00", "40.00"], ["other", "50.00†", "30.00*"]]
    record = Leaderboard([("other", other)]).records()[0]
    assert (record["unofficial"], record["incomplete"]) == ("IFrate", "Closed-ended")


def test_tau_voice_hides_rare_events_and_gives_each_agent_a_row():
    results = BenchResults(benchmark="tau-voice")
    for agent, coughs in (("pcm:url=ws://a/b", 10), ("other", 9)):
        for metric in figures([]):
            results.add(f"{agent}/{metric}", 0.5, coughs if "tic" in metric else 10, unit="")
    [table] = tables(("", results))
    assert table.headers[-3:] == ["S_VT", "S_ND", "Selectivity"]
    assert [(row[0], *row[-3:]) for row in table.rows] == [
        ("pcm:url=ws://a/b", "0.50", "0.50", "0.50"),
        ("other", "n/a", "0.50", "n/a"),
    ]


def test_styleinstructcaps_has_a_table_only_for_the_sets_that_were_scored():
    metrics = {"groundedness": 5.69, "eer": 0.462917, "balanced_eer": None, "unseen_audio_groundedness": 4.0}
    main, unseen = tables(("m", BenchResults(benchmark="styleinstructcaps", metrics=metrics)))
    assert (main.headers, main.rows) == (["Model", "Meta", "EER"], [["m", "5.69", "0.463"]])
    assert unseen.title == "StyleInstructCaps, unseen audio set"


def test_vocalbenchs_published_rows_come_out_in_its_columns():
    published = list(csv.reader((reference_data("vocalbench") / "leaderboard.csv").read_text().splitlines()))[
        1:
    ]
    names = (
        "knowledge_accuracy reasoning creativity utmos wer single_round following_rate emotion refusal_rate"
    )
    named = []
    for model, *values in published:
        metrics = dict(zip([*names.split(), "preserve_rate"], map(float, values), strict=False))
        metrics["overall"] = overall(metrics, Protocol.ORIGINAL)
        named.append((model, BenchResults(benchmark="vocalbench-original", metrics=metrics)))
    [table] = tables(*named)
    expected = sorted(published, key=lambda row: -float(row[-1]))
    for row, (model, *values) in zip(table.rows, expected, strict=True):
        assert row[0] == model
        assert list(map(float, row[1:])) == pytest.approx(
            [*map(float, values[:10]), float(values[-1])], abs=0.006
        )
