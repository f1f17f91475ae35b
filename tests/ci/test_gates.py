"""Limits, JUnit and the summary for a pull request."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import duplex_sim
from duplex_sim.report.ci import junit_xml, pull_request_summary
from duplex_sim.scenario.load import load_scenario

CASES = "cases: [{id: a, user: [{say: Is anybody there at all, expect: take_turn}]}]"


def outcomes(xml):
    tests = ElementTree.fromstring(xml).iter("testcase")
    return {test.get("name"): [problem.tag for problem in test] for test in tests}


def test_limits_gate_the_run_and_any_later_score(scenario, cli, tmp_path):
    limits = (
        "limits: {min_ias: 100, response_latency_p95_ms: 0.5s, fcl_p50_ms: 650, time_to_yield_p95_ms: 900}"
    )
    path = scenario(f"{limits}\n{CASES}")
    done = cli("run", path, "--out", "run", "--junit", "reports/run.xml", "--fail-under", 50)
    assert done.returncode == 1
    assert "over the limit of 500 ms" in done.stderr
    expected = {
        "a": [],
        "limit: min_ias": [],
        "limit: response_latency_p95_ms": ["failure"],
        "limit: time_to_yield_p95_ms": ["failure"],  # unknown, since nobody barged in
        "limit: fcl_p50_ms": [],
        "limit: fail_under": [],
    }
    assert outcomes((tmp_path / "reports/run.xml").read_bytes()) == expected
    assert "1 of 1 cases passed, 3 of 5 limits met" in (tmp_path / "run/summary.md").read_text()

    path.unlink()
    done = cli("score", "run", "--junit", "score.xml", "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["limits"][-3]["value"] is None
    assert outcomes((tmp_path / "score.xml").read_bytes()) == expected


def test_each_run_s_limits_hold_for_its_own_cases(scenario, tmp_path):
    duplex_sim.run(scenario(f"limits: {{min_ias: 100}}\n{CASES}"), out=tmp_path / "gated")
    duplex_sim.run(scenario(CASES), "silent", out=tmp_path / "free")
    (limit,) = duplex_sim.score([tmp_path / "gated", tmp_path / "free"]).limits
    assert (limit.agent, limit.passed) == ("reference", True)


def test_a_silent_agent_meets_no_limit(scenario, tmp_path):
    path = scenario(f"limits: {{min_ias: 50, response_latency_p95_ms: 9000, fcl_p95_ms: 9000}}\n{CASES}")
    assert [limit.passed for limit in duplex_sim.run(path, "silent", out=tmp_path / "run").limits] == [
        False
    ] * 3


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ("{min_ias: 0.9}", "Did you mean 90"),
        ("{fcl_p99_ms: 5}", "Did you mean 'fcl_p9"),
        ("{min_ias: 80}", "Another file sets this to 90"),
    ],
)
def test_a_limit_that_would_mislead_is_refused(scenario, tmp_path, limits, message):
    scenario("limits: {min_ias: 90}\ncases: [{id: b, user: [pause: 1]}]", "1.yaml")
    scenario(f"limits: {limits}\n{CASES}", "2.yaml")
    with pytest.raises(duplex_sim.InputError, match=message):
        load_scenario(tmp_path)


def test_the_last_line_says_why_nothing_was_measured(scenario, cli, tmp_path):
    (tmp_path / "bot.py").write_text(
        "import duplex_sim\nclass Bot(duplex_sim.Agent):\n"
        "    supports_lockstep = True\n    def open(self, line): raise OSError('no database')\n"
    )
    done = cli("run", scenario(CASES), "--agent", "bot.py:Bot", "--limit", "response_latency_p95_ms=900")
    *_, gate, last = done.stderr.splitlines()
    assert done.returncode == 3
    assert "since no case was measured" in gate
    assert last.startswith("Not measured: 1 of 1. a: ")
    assert "no database" in last


def test_unmeasured_cases_are_errors_and_any_text_stays_text(scenario, tmp_path):
    results = duplex_sim.run(scenario(CASES), "silent", out=tmp_path / "run")
    (failed,) = results.cases
    odd = "<b>&]]> \x00\x1b[2J \ud800\uffff `a`|b\n# @everyone"
    results.cases += [
        failed.model_copy(update={"id": status, "status": status, "reason": odd, "checks": []})
        for status in ("error", "invalid")
    ]
    results.unrecorded = 2
    xml = junit_xml(results)
    assert outcomes(xml) == {
        "a": ["failure"],
        "error": ["error"],
        "invalid": ["error"],
        "unfinished run": ["error"],
    }
    root = ElementTree.fromstring(xml)
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "3"]
    assert "<b>&]]>" in root.find(".//error").get("message")
    assert Path(root.find(".//failure").text.rpartition("Audio: ")[2]).is_file()

    lines = pull_request_summary(results).splitlines()
    assert lines[0] == "### duplex-sim: 0 of 3 cases passed, 4 could not be measured"
    assert any(line.endswith(r"`` `a`\|b `` `#` `@everyone` |") for line in lines)


def test_a_gate_from_the_command_line_is_in_the_results_and_on_the_page(scenario, cli, tmp_path):
    flags = ["--agent", "silent", "--fail-under", 50, "--limit", "fcl_p50_ms=0.7s"]
    assert cli("run", scenario(CASES), "--out", "run", *flags).returncode == 1
    limits = json.loads((tmp_path / "run/results.json").read_text())["limits"]
    assert [(each["name"], each["limit"]) for each in limits] == [("fcl_p50_ms", 700), ("fail_under", 50)]
    assert cli("report", "run").returncode == 0
    assert "under the limit of 50 %" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("mistake", [["--no-such-flag"], ["--agent", "nobody"], ["--limit", "speed=1"]])
def test_bad_input_leaves_no_old_junit_file(scenario, cli, tmp_path, mistake):
    old = tmp_path / "old.xml"
    old.write_bytes(junit_xml(duplex_sim.Results(profile="strict", cases=[], summary=[])))
    assert cli("run", scenario(CASES), "--junit=old.xml", *mistake).returncode == 2
    assert not old.exists()


def test_a_case_with_no_checks_is_no_passed_test(scenario, tmp_path):
    results = duplex_sim.run(scenario("cases: [{id: a, user: [pause: 1]}]"), "silent", out=tmp_path / "run")
    assert outcomes(junit_xml(results)) == {"a": ["skipped"]}
    assert "0 of 1 cases passed, 1 had no checks" in (tmp_path / "run/summary.md").read_text()
