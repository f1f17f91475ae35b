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
from duplex_sim.figures.assemble import results_of
from duplex_sim.recording import store
from duplex_sim.recording.recording import FINDINGS
from duplex_sim.report.html.page import report
from duplex_sim.rows import Row
from duplex_sim.scoring.findings import read_call, without_details
from duplex_sim.scoring.results import CheckResult
from tests.calls.made import encode, exchange, save
from tests.report.browsing import MARKUP, column, playback_start


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Moved away from its calls, which are gone."""
    root = tmp_path_factory.mktemp("review")
    calls = root / "calls"
    save(calls / "quick.wav", exchange(0.6, 0.6))
    save(calls / "three.wav", exchange(0.6)[:, [0, 1, 1]])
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


def test_a_link_to_a_tag_that_is_not_there_lists_no_call(visit, review):
    for address in ("#tag.version=v9", "#tag.colour=red"):
        page = visit(review[0], address)
        assert (page.inner_text("#count"), page.locator("#moments li").count()) == ("0 of 4", 0)
        expect(page.locator("#tags .chosen")).to_contain_text("(not found)")


SAID = {
    "quick": ("I want a refund.", "This call may be recorded.", "Nothing."),
    "slow": ("Is this recorded? It may be.", "Hello.", "A real, person, please."),
    "slowest": ("Person real.", "No refund.", "Goodbye."),
}


@pytest.fixture(scope="module")
def transcribed(tmp_path_factory):
    """Calls with made-up words and dates, and a rule that only the first keeps."""
    root = tmp_path_factory.mktemp("words")
    for number, name in enumerate(SAID):
        save(root / "calls" / f"{name}.wav", exchange(0.6, 1.2 + number, 3.5))
    duplex_sim.score(root / "calls", out=root / "review")
    folders = [file.parent for file in (root / "review").rglob(FINDINGS)]
    cases = sorted((without_details(read_call(each)[1], each) for each in folders), key=lambda case: case.id)
    for number, (case, (first, reply, last)) in enumerate(zip(cases, SAID.values(), strict=True)):
        findings = store.read_findings(case.stored)
        findings.found["user_words"] = [
            {"start_s": at_s, "end_s": at_s + 1, "text": text} for at_s, text in ((0.3, first), (12, last))
        ]
        agent = {"start_s": 3.5, "end_s": 5, "heard": reply, "unheard": "", "estimated": False}
        findings.found["words"] = [agent | {"source": "recogniser"}]
        store.write_findings(case.stored, findings)
        rule = {"action": "says", "rule": "notice", "latency_ms": None, "within_ms": None, "at_s": 3.5}
        case.checks = [
            CheckResult(**rule, verdict="fail" if number else "pass", reason="Why.", window_s=(0, 15))
        ]
        case.date = f"2026-03-0{1 + 2 * number}T09:00:00"
    page = report(root / "review", results_of(cases, "strict"))
    (root / "review" / "report.html").write_text("".join(page), encoding="utf-8")
    return root / "review"


def test_search_takes_phrases_exclusions_and_a_speaker_and_opens_at_the_match(visit, transcribed):
    page = visit(transcribed)
    for search, calls in {
        "may be recorded": ["quick", "slow"],
        '"may be recorded"': ["quick"],
        '-agent:"MAY BE recorded"': ["slow", "slowest"],
        "agent:refund": ["slowest"],
        "refund -caller:refund": ["slowest"],
        "(* [": [],
        "user:“real person": ["slow"],
    }.items():
        page.fill("#search", search)
        assert sorted(column(page, "case")) == [f"{name}.wav" for name in calls], search
    page.click("#table button.round")
    assert playback_start(page) == pytest.approx(10, abs=0.05)
    expect(page.locator(".line.chosen mark")).to_have_text("real, person")


def test_a_rule_has_its_pass_rate_and_each_offender_opens_on_the_words(visit, transcribed):
    page = visit(transcribed)
    expect(page.locator(".check-head")).to_have_text("notice33.3 % 1 of 3 passed")
    expect(page.locator("#checks a")).to_have_text(["slow.wav", "slowest.wav"])
    page.click("#checks a >> nth=1")
    expect(page.locator(".line.chosen").locator("xpath=preceding-sibling::*[1]")).to_contain_text(
        "No refund."
    )
    for button in page.get_by_role("button", name="Draft a test").all()[::-1]:
        button.click()
    drafts = [command.split()[-1] for command in page.locator(".draft code").all_inner_texts()]
    assert len(set(drafts)) == 2
    assert all("slowest" in name for name in drafts)


def test_figures_are_drawn_over_time_and_latency_by_turn(visit, transcribed):
    page = visit(transcribed)

    def points(chart):
        found = (text.split(": ") for text in chart.locator("title").all_text_contents())
        return {x: float(y.split()[0].rstrip(",")) for x, y in found}

    by_day = points(page.get_by_role("img", name="Response latency (ms), median against day"))
    assert by_day == pytest.approx({"2026-03-01": 1200, "2026-03-03": 2200, "2026-03-05": 3200}, abs=80)
    assert points(page.locator("#by-turn")) == pytest.approx({"1": 600, "2": 2200, "3": 3500}, abs=80)


def test_a_call_without_a_transcript_is_not_listed_as_one_that_never_said_it(visit, review):
    assert column(visit(review[0], "#search=-agent:recorded"), "case") == []


def test_a_call_that_was_not_scored_says_why(visit, review):
    expect(visit(review[0], "#case=three.wav").locator("#dialogue")).to_contain_text("3 channels")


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
