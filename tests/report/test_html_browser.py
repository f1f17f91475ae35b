"""The report in headless Chromium, from disk."""

import shutil
from pathlib import Path
from statistics import median

import pytest
import yaml
from playwright.sync_api import expect

import duplex_sim
from duplex_sim import AgentView, Failure, HangUp, StageTime, ToolCall
from duplex_sim.figures.summary import summarise
from duplex_sim.recording.format import ClockHealth, DeviceHealth
from duplex_sim.recording.recording import AGENT_INPUT, AUDIO
from duplex_sim.report.html.cases import describe
from duplex_sim.report.html.page import render
from duplex_sim.scenario.conditions import Noise
from duplex_sim.scoring.judge import Judgement
from tests.puppet import Puppet, says
from tests.report.browsing import MARKUP, column, playback_start, served
from tests.sounds import OBJECTION, QUESTION, answer, speech

BARGE_IN = [{"say": QUESTION}, {"wait": "agent_starts"}, {"pause": 1}]
CASES = [
    {"id": "quick", "user": [{"say": QUESTION, "expect": {"action": "take_turn", "within_ms": 2000}}]},
    {"id": "slow", "user": [{"say": QUESTION, "expect": {"action": "take_turn", "within_ms": 300}}]},
    {"id": "barge", "prompt": "Be brief.", "user": [*BARGE_IN, {"say": OBJECTION, "expect": "yield"}]},
]


def run_in(folder, cases, agents):
    (folder / "scenario.yaml").write_text(yaml.safe_dump({"cases": cases}), encoding="utf-8")
    return duplex_sim.run(folder / "scenario.yaml", agents, out=folder / "run")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("report"), CASES, ["reference", "silent"])


@pytest.fixture
def run(results, tmp_path):
    """A copy, so every test is also of a folder that has been moved."""
    return shutil.copytree(results.run, tmp_path / "moved #1 é")


def seconds_at(page, selector, duration_s):
    axis, box = (page.locator(name).first.bounding_box() for name in ("#case .timeline img", selector))
    return [(x - axis["x"]) / axis["width"] * duration_s for x in (box["x"], box["x"] + box["width"])]


def rewrite(run, results, change):
    """Writes the page again with cases that only a judge, a microphone or a long run would give."""
    results = results.model_copy(deep=True)

    def summarised():
        results.summary = summarise(results.cases, {})
        return results

    cases = change(results, lambda case: describe(case, Path(results.run), summarised()))
    summarised()
    (run / "report.html").write_text("".join(render("changed", results, cases)), encoding="utf-8")


def test_the_top_shows_the_cases_that_passed_and_the_tables_each_agents_interval(visit, run, results):
    page = visit(run)
    assert page.locator(".tile:first-child b").all_inner_texts() == ["2 of 3", "0 of 3"]
    row = page.locator("#figures tr").filter(has=page.get_by_text("IAS", exact=True))
    for cell, summary in zip(row.locator("td").all(), results.summary, strict=True):
        ias = summary.checks["all"]
        expect(cell).to_contain_text(f"{ias.value:.1f} %{ias.low:.1f} to {ias.high:.1f} · {ias.passed}/3")
    heads = page.locator("#checks .check-head", has_text="take_turn")
    expect(heads).to_have_text(
        ["take_turn reference50.0 % 1 of 2 passed", "take_turn silent0.0 % 0 of 2 passed"]
    )
    expect(page.get_by_role("img", name="Response latency of reference")).to_be_visible()


def test_filters_and_search(visit, run):
    page = visit(run)
    assert column(page, "verdict") == ["✕ fail"] * 3 + ["○ not elicited"] + ["✓ pass"] * 2
    page.select_option("#filter-verdict", "fail")
    page.select_option("#filter-agent", "reference")
    assert (column(page, "case"), page.inner_text("#count")) == (["slow"], "1 of 6")
    page.select_option("#filter-verdict", "")
    page.fill("#search", OBJECTION.upper())
    assert column(page, "case") == ["barge"]


def test_sorting_puts_unknown_values_last_both_ways(visit, run, results):
    page = visit(run)
    known = sorted(round(median(ms)) for case in results.cases if (ms := case.timing.response_latency_ms))
    for order in (known, known[::-1]):
        page.click("th.latency button")
        assert column(page, "latency") == [f"{ms} ms" for ms in order] + [""] * 3
    page.click("th.case button")
    assert column(page, "case") == sorted(case.id for case in results.cases)


def test_one_click_plays_the_first_failure_and_back_returns(visit, run, results):
    page = visit(run)
    page.click("#hear-worst")
    check = results.cases[1].checks[0]
    assert playback_start(page) == pytest.approx(max(0, check.window_s[0] - 2), abs=0.05)
    expect(page.locator("#verdicts")).to_contain_text(check.reason)
    page.click("#next")
    expect(page.locator("#case-facts")).to_have_text("silent")
    page.go_back()
    expect(page.locator("#case")).to_be_hidden()


@pytest.mark.parametrize("zooms", [0, 2])
def test_audio_plays_from_the_click_and_the_link_returns_there(visit, run, results, zooms):
    page, duration_s = visit(run, "#case=barge&t=4"), results.cases[2].duration_s
    for _ in range(zooms):
        page.click("#zoom-in")
    axis = page.locator("#case .timeline img").bounding_box()
    page.mouse.click(axis["x"] + axis["width"] * 4.5 / duration_s, axis["y"] + 20)
    assert playback_start(page) == pytest.approx(4.5, abs=0.05)

    again = visit(run, "#" + page.url.split("#")[1])
    expect(again.locator("#case-title")).to_have_text("barge")
    again.click("#case .toggle")
    assert playback_start(again) == pytest.approx(4.5, abs=0.05)


def test_a_case_is_drawn_where_it_happened(visit, run, results):
    page, case = visit(run, "#case=barge"), results.cases[2]
    check, stop = case.checks[0], next(e for e in case.events if e.kind == "yield")
    for selector, times in {
        ".window": check.window_s,
        ".deadline": [check.window_s[0] + check.within_ms / 1000] * 2,
        ".speech.agent": case.speech["agent"][0],
        ".speech.user": case.speech["user"][0],
    }.items():
        assert seconds_at(page, f"#case .timeline {selector}", case.duration_s) == pytest.approx(
            times, abs=0.04
        )
    assert seconds_at(page, ".event.yield", case.duration_s)[0] == pytest.approx(stop.start_s, abs=0.04)
    expect(page.locator(".line del").first).to_have_text(case.words[0].unheard)
    for text in (case.words[0].heard, OBJECTION, "Be brief.", "lock-step"):
        expect(page.locator("#details")).to_contain_text(text)


def test_a_link_to_no_case_says_so(visit, run):
    expect(visit(run, "#case=<b>gone").locator("#no-such-case")).to_have_text(
        "This page has no case <b>gone."
    )


def test_missing_audio_is_explained(visit, run, faults):
    next(run.glob("reference*/slow*/audio.flac")).unlink()
    expect(visit(run, "#case=slow").locator("#case .missing")).to_be_visible()
    faults[:] = [fault for fault in faults if "ERR_FILE_NOT_FOUND" not in str(fault)]


def test_markup_stays_text_and_a_broken_case_still_plays(visit, tmp_path):
    cases = [{"id": MARKUP, "prompt": MARKUP, "user": [{"say": QUESTION}, {"pause": 5}]}]
    run_in(tmp_path, cases, Puppet(says(3, answer(1), MARKUP), (5, Failure(MARKUP))))
    page = visit(tmp_path / "run")
    assert (column(page, "case"), column(page, "verdict")) == ([MARKUP], ["! error"])
    page.get_by_text("Hear the first error").click()
    assert playback_start(page) == pytest.approx(3, abs=0.1)
    for selector in ("#case-title", ".line.error", ".prompt", ".line >> nth=1"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (1, "scenario · duplex-sim")


def test_an_agents_policy_is_shown_as_text(visit, tmp_path):
    class Reading(Puppet):
        def open(self, line):
            conversation = super().open(line)
            conversation.details = lambda: {"policy": {"Cuts in": MARKUP}}
            return conversation

    run_in(tmp_path, CASES[:1], Reading())
    section = visit(tmp_path / "run", "#case=quick").locator("#side details", has_text="Policy that")
    expect(section.locator("dd")).to_have_text(MARKUP)


def test_a_case_that_failed_before_any_audio_opens(visit, tmp_path):
    class Absent(Puppet):
        def open(self, line):
            raise ConnectionError("nobody home")

    run_in(tmp_path, CASES[:1], Absent())
    expect(visit(tmp_path / "run", "#case=quick").locator("#dialogue")).to_contain_text("nobody home")


def test_no_script_but_the_pages_own_can_run(visit, run, faults):
    script = "document.title = 'ran'"
    (run / "extra.js").write_text(script)
    page_file = run / "report.html"
    extra = f'<script>{script}</script><script src="extra.js"></script></body>'
    page_file.write_text(page_file.read_text(encoding="utf-8").replace("</body>", extra), encoding="utf-8")
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><script>top.{script}</script></svg>'
    next(run.glob("reference*/slow*/waveform.svg")).write_text(svg)
    page = visit(run, "#case=slow")
    assert page.title() == "scenario · duplex-sim"
    assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")
    assert ["Content Security Policy" in fault for fault in faults] == [True, True]
    faults.clear()


def test_a_live_recordings_marks_and_device_and_the_judges_rationale(visit, run, results):
    def change(results, described):
        case = results.cases[2]
        case.agent = case.role = MARKUP
        case.judgement = Judgement(judge=MARKUP, indicative=False, score=70, rationale=MARKUP)
        case.pas, results.cases, results.notes = 70, [case], [MARKUP]
        delays = {"input_latency_ms": 9, "output_latency_ms": 30, "buffer_ms": 40}
        device = DeviceHealth(
            input=MARKUP, output="Desk", rate=48000, overflows=2, underflows=0, drift_ppm=None, **delays
        )
        case.clock, case.marks_s, case.checks = ClockHealth(mode="device", device=device), [4.5], []
        return [described(case)]

    rewrite(run, results, change)
    page = visit(run, "#case=barge")
    assert seconds_at(page, ".mark-line", results.cases[2].duration_s)[0] == pytest.approx(4.5, abs=0.04)
    expect(page.locator("dt:text-is('Rationale') + dd")).to_have_text(MARKUP)
    expect(page.locator(".agent-card h2")).to_have_text(MARKUP)
    expect(page.locator("dt:text-is('Microphone') + dd")).to_have_text(f"{MARKUP}: 9 ms, 2 overflows")
    expect(page.locator(".agent-card")).to_contain_text("device clock")
    page.click(".line.mark button")
    assert playback_start(page) == pytest.approx(2.5, abs=0.05)
    assert page.locator("img").count() == 1


def test_a_long_table_is_shown_in_parts_and_searched_whole(visit, run, results):
    def change(results, described):
        case = described(results.cases[0])
        return [case | {"name": f"case-{number}", "place": str(number)} for number in range(250)]

    rewrite(run, results, change)
    page = visit(run)
    assert len(column(page, "case")) == 50
    page.fill("#search", "case-249")
    assert column(page, "case") == ["case-249"]
    page.fill("#search", "")
    page.click("#more-rows")
    assert len(set(column(page, "case"))) == 250


def test_it_fits_a_phone(visit, run):
    page = visit(run)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#hear-worst")
    assert page.evaluate("document.querySelector('dialog').scrollWidth") <= 360


def test_filters_are_in_the_address_and_outlast_back(visit, run):
    page = visit(run)
    page.select_option("#filter-agent", "reference")
    page.fill("#search", "train")
    page.click("th.case button")
    page.click("#table button.round")
    page.go_back()
    expect(page.locator("#case")).to_be_hidden()
    linked = visit(run, "#" + page.url.split("#")[1])
    page.goto((run / "summary.md").with_name("results.json").as_uri())
    page.go_back()
    for each in (page, linked):
        assert (each.input_value("#filter-agent"), each.input_value("#search")) == ("reference", "train")
        assert column(each, "case") == ["barge", "quick", "slow"]


def test_space_pauses_after_a_click_and_one_player_sounds(visit, run, results):
    def change(results, described):
        results.cases[2].conditions = [Noise(snr_db=10)]
        case = described(results.cases[2])
        shutil.copy(run / case["place"] / AUDIO, run / case["place"] / AGENT_INPUT)
        return [case]

    rewrite(run, results, change)
    page = visit(run, "#case=barge")
    paused = "[...document.querySelectorAll('#case audio')].reverse().map((audio) => audio.paused)"
    page.click("#verdicts button.round >> nth=0")
    playback_start(page)
    page.keyboard.press("Space")
    assert page.evaluate(paused) == [True, True]
    page.click("#case .toggle")
    page.wait_for_selector(
        "#case .toggle:has-text('Pause')"
    )  # or its own play event would pause the second player
    page.evaluate("document.querySelector('#side audio').play()")
    page.wait_for_selector("#case .toggle:has-text('Play')")
    assert page.evaluate(paused) == [True, False]


def test_audio_starts_in_the_right_place_from_a_server_without_ranges(visit, run):
    with served(run) as server:
        page = visit(run, "#case=barge&t=4.5", server)
        page.click("#case .toggle")
        assert playback_start(page) == pytest.approx(4.5, abs=0.05)


def test_a_failed_backchannel_is_heard_where_the_agent_spoke(visit, run, results):
    def change(results, described):
        case = results.cases[2]
        failed = {"action": "backchannel", "verdict": "fail", "window_s": (0, 9), "latency_ms": 1000}
        case.checks = [
            case.checks[0].model_copy(update=failed | {"within_ms": ms}) for ms in (5000, 5100, 5200)
        ]
        case.speech["agent"] = [(1, 1.3), (6, 8)]
        return [described(case)]

    rewrite(run, results, change)
    page = visit(run)
    page.click("#hear-worst")
    assert playback_start(page) == pytest.approx(4, abs=0.05)
    assert (
        len({label.bounding_box()["y"] for label in page.locator("#case .timeline .deadline span").all()})
        == 3
    )


def test_the_whole_call_is_shown_in_order(visit, tmp_path):
    agent = Puppet(
        (2.9, AgentView("transcript", MARKUP)),
        (3, AgentView("turn_ended")),
        says(5.5, answer(2), "Booked."),
        (9, ToolCall("book", {"day": "Friday"})),
        (11, HangUp()),
    )
    booked = {"action": "calls", "tool": "book", "args": {"day": "Tuesday"}, "covers": "call"}
    steps = [{"say": QUESTION, "expect": booked}, {"pause": 5.5}, {"press": "4"}, {"pause": 5}]
    [case] = run_in(tmp_path, [{"id": "call", "tools": [{"name": "book"}], "user": steps}], agent).cases
    page = visit(tmp_path / "run")
    expect(page.locator(".tiles")).to_contain_text("Task success0.0 %")
    page.click("#hear-worst")
    assert playback_start(page) == pytest.approx(case.tool_calls[0].start_s - 2, abs=0.05)
    in_order = [
        QUESTION,
        "slow_reply",
        "Booked.",
        "presses 4",
        'book({"day":"Friday"})',
        "✕ fail calls",
        "hangs up",
    ]
    expect(page.locator(".line")).to_contain_text(in_order)
    expect(page.locator("#case .timeline .view")).to_contain_text([MARKUP[:20], "ended the turn"])
    assert seconds_at(page, "#case .timeline .view", case.duration_s)[0] == pytest.approx(2.9, abs=0.05)


def test_back_undoes_each_filter_and_a_closed_case_leaves_no_step(visit, run):
    page = visit(run)
    page.select_option("#filter-agent", "reference")
    page.locator("#search").press_sequentially("slow")
    for close in (lambda: page.click("#close"), lambda: page.keyboard.press("Escape")):
        page.click("#table a")
        page.click("#case .timeline")
        close()
        page.wait_for_url(lambda url: "case=" not in url)
    for count in ("3 of 6", "6 of 6"):
        page.go_back()
        expect(page.locator("#count")).to_have_text(count)
    expect(visit(run, "#verdict=fail").locator("#table tbody tr").first).to_be_in_viewport()


def test_a_long_call_opens_on_its_failure_and_is_listed_as_failed(visit, tmp_path):
    replies = [says(4 + 5 * turn, answer(1), f"Reply {'abcdefghijklmn'[turn]}.") for turn in range(14)]
    replies[11] = says(59, speech(booked := "You are booked for Friday."), booked)
    steps = [{"say": QUESTION}, {"wait": "agent_finishes"}] * 14
    passes = [{"action": "never_says", "text": word} for word in ["ant", "bee", "cow", "dog"] * 2]
    checks = [
        {**check, "covers": "call"} for check in [*passes, {"action": "says", "text": "booked for Tuesday"}]
    ]
    steps[0] = {"say": QUESTION, "expect": checks}
    tools = [{"name": "book", "returns": {"error": "diary locked"}}]
    agent = Puppet(*replies, (58, ToolCall("book", {})))
    run_in(tmp_path, [{"id": "long", "tools": tools, "user": steps}], agent)

    page = visit(tmp_path / "run", "#verdict=pass")
    assert column(page, "case") == []
    page.select_option("#filter-verdict", "")
    page.fill("#search", 'tool:"diary locked"')
    assert column(page, "case") == ["long"]
    page.set_viewport_size({"width": 1280, "height": 800})
    page.click("#hear-worst")
    assert playback_start(page) == pytest.approx(57, abs=0.3)
    failure = page.locator(".line.chosen.fail")
    said = failure.locator("xpath=preceding-sibling::*[1]")
    expect(said).to_contain_text("booked for Friday")
    for part in (failure, said, page.locator("#verdicts .fail"), page.locator("#case .stage")):
        expect(part).to_be_in_viewport(ratio=1)


def test_a_failed_continue_shows_where_the_agent_stopped_and_no_deadline(visit, tmp_path):
    cases = [{"id": "on", "user": [*BARGE_IN, {"say": OBJECTION, "expect": "continue"}]}]
    [case] = run_in(tmp_path, cases, "reference").cases
    page = visit(tmp_path / "run", "#case=on")
    stop_s = next(event.end_s for event in case.events if event.kind == "yield")
    assert seconds_at(page, ".timeline .failed-at", case.duration_s)[0] == pytest.approx(stop_s, abs=0.1)
    assert page.locator("#case .deadline").count() == 0


def test_stage_times_are_stacked_as_the_agents_own_account(visit, tmp_path):
    agent = Puppet((3.5, StageTime("recognition", 200), StageTime("model", 600)), says(4, answer(2), "Yes."))
    run_in(tmp_path, [{"id": "a", "user": [{"say": QUESTION}, {"pause": 5}]}], agent)
    page = visit(tmp_path / "run", "#case=a")
    for place in ("#figures", "#dialogue"):
        bar = page.locator(f"{place} .stages")
        assert "agent's own account" in bar.get_attribute("title")
        first, second, _ = (part.bounding_box()["width"] for part in bar.locator("i").all())
        assert second / first == pytest.approx(3, rel=0.05)


def test_a_run_with_pairs_opens_on_one_with_its_windows_aligned(visit, tmp_path):
    def side(prompt, action):
        user = [{"wait": "greeting"}, {"say": QUESTION}, {"pause": 2.5, "expect": action}, {"say": OBJECTION}]
        return {"id": action, "prompt": f"You work at a desk. {prompt}", "user": user}

    results = run_in(tmp_path, [side(MARKUP, "listen"), side("Fill every pause.", "take_turn")], "reference")

    def later_on_one_side(results, described):
        results.cases[0].checks[0].window_s = tuple(s + 1.5 for s in results.cases[0].checks[0].window_s)
        return list(map(described, results.cases))

    rewrite(tmp_path / "run", results, later_on_one_side)
    page = visit(tmp_path / "run")
    expect(page.locator(".tile").first).to_contain_text("Contrast score0.0")
    expect(page.locator(".agent-card")).to_contain_text("does not show that this agent follows its prompt")
    expect(page.locator("#pair .judged .badge")).to_have_text(["✓ pass", "✕ fail"])
    expect(page.locator("#pair .own")).to_contain_text(["Fill every pause.", MARKUP])
    windows = page.locator("#pair .window").all()
    assert windows[0].bounding_box()["x"] == pytest.approx(windows[1].bounding_box()["x"], abs=1)
    expect(windows[1]).to_be_in_viewport(ratio=1)
    for side in (0, 1):
        page.click(f"#pair .toggle >> nth={side}")
        expect(page.locator("#pair .toggle")).to_have_text(["Play", "Pause"] if side else ["Pause", "Play"])


def test_no_label_breaks_inside_a_word_on_a_phone(visit, run):
    page = visit(run)
    page.set_viewport_size({"width": 320, "height": 700})
    broken = """() => [...document.querySelectorAll("th, h2, h3, .tile span, .badge")].flatMap((label) =>
        [...label.childNodes].filter((node) => node.data).flatMap((node) =>
            [...node.data.matchAll(/\\w+/g)].filter((word) => {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                return range.getClientRects().length > 1;
            }).map(String)))"""
    assert page.evaluate(broken) == []
    squeezed = """() => [...document.querySelectorAll("#table :is(th, td)")]
        .filter((cell) => cell.scrollWidth > cell.clientWidth + 1 || cell.clientHeight > 2 * cell.clientWidth)
        .map((cell) => cell.className)"""
    assert page.evaluate(squeezed) == []
