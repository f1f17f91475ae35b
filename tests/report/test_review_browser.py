"""A review's page and a benchmark's, in headless Chromium."""

import csv
import shutil

import pytest
from playwright.sync_api import expect

import duplex_sim
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.speech_ifeval.files import parse_entry
from duplex_sim.benchmarks.speech_ifeval.scoring import score
from duplex_sim.benchmarks.tables import page as html_page
from duplex_sim.rows import Row
from tests.calls.made import encode, exchange, save
from tests.report.browsing import MARKUP, column, playback_start


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Moved away from its calls, which are gone."""
    root = tmp_path_factory.mktemp("review")
    calls = root / "calls"
    save(calls / "quick.wav", exchange(0.6, 0.6))
    save(calls / "mono.wav", exchange(0.6)[:, 0])
    encode(calls / "slowest.mka", exchange(0.6, 2.9), "aac")
    encode(calls / "slow.mp3", exchange(0.6, 2.3), "libmp3lame")
    with (calls / "calls.csv").open("w", newline="") as file:
        rows = [("quick.wav", "old", "A"), ("slowest.mka", MARKUP, "A"), ("slow.mp3", MARKUP, "B")]
        csv.writer(file).writerows([("file", "version", "customer"), *rows])
    results = duplex_sim.score(calls, out=root / "review")
    shutil.rmtree(calls)
    return (root / "review").rename(root / "moved #1"), results


@pytest.mark.parametrize("rank", [0, 1])
def test_each_moment_is_one_click_from_being_heard(visit, review, rank):
    page, moment = visit(review[0]), review[1].review.worst[rank]
    assert page.locator("#moments a").all_inner_texts() == ["slowest.mka", "slow.mp3"]
    page.click(f"#moments button >> nth={rank}")
    assert playback_start(page) == pytest.approx(moment.start_s - 2, abs=0.05)
    expect(page.locator(".timeline .moment")).to_have_text("▲ slow_reply")
    expect(page.locator(".line.chosen")).to_contain_text(f"slow_reply {moment.lost_s:.1f} s")
    page.get_by_text("Draft a test").click()
    expect(page.locator(".draft code")).to_contain_text(f"--at {moment.start_s}")


def test_tags_group_and_filter_everything(visit, review):
    page = visit(review[0])
    assert column(page, "verdict") == ["! error", "scored", "scored", "scored"]
    page.select_option("#filter-by", "version")
    assert set(page.locator("#figures thead >> nth=0").locator("b").all_inner_texts()) == {
        "old",
        MARKUP,
        "(none)",
    }
    page.select_option("[id='filter-tag.customer']", "B")
    page.reload()
    [case] = [case for case in review[1].cases if case.id == "slow.mp3"]
    median = page.get_by_role("row").filter(has_text="Response latency, median").locator("b")
    assert median.all_inner_texts() == [f"{sum(case.timing.response_latency_ms) / 2:.0f} ms"]
    assert page.locator("#moments a").all_inner_texts() == column(page, "case") == ["slow.mp3"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_call_that_was_not_scored_says_why(visit, review):
    expect(visit(review[0], "#case=mono.wav").locator("#dialogue")).to_contain_text("mono mix")


def test_a_benchmarks_failures_come_first_and_say_why(visit, tmp_path):
    rule = {
        "instruction_id_list": ["length_constraints:number_words"],
        "kwargs": [{"relation": "at least", "num_words": 4}],
    }
    answers = {"Go on.": "One two three four.", MARKUP: "Too short."}
    rows = [
        {"id": n, "instruction": asked, "response": said, **rule}
        for n, (asked, said) in enumerate(answers.items())
    ]
    (tmp_path / "report.html").write_bytes(
        html_page(score([parse_entry(Row(tmp_path, 1, row)) for row in rows]))
    )
    page = visit(tmp_path)
    first = [column(page, name)[0] for name in ("verdict", "asked", "expected", "found", "why")]
    assert first == ["✕ fail", MARKUP, "at least 4 words", "Too short.", "It has 2 words."]
    assert (
        page.get_by_role("row").filter(has_text="50.00").first.get_by_role("cell").nth(2).inner_text() == "%"
    )
    page.select_option("#filter-verdict", "pass")
    assert column(page, "asked") == ["Go on."]


def test_a_benchmark_with_no_table_shows_its_notes(visit, tmp_path):
    (tmp_path / "report.html").write_bytes(
        html_page(BenchResults(benchmark="b", notes=["Nothing was collected."]))
    )
    expect(visit(tmp_path).locator(".note")).to_have_text("Note: Nothing was collected.")
