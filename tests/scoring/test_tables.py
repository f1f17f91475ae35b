"""Summaries, the sweep, and how they are shown and exported."""

import csv
import io
import re
from importlib.metadata import version

import pytest
from rich.console import Console

import duplex_sim
from duplex_sim.figures.sensitivity import threshold_sweep
from duplex_sim.report import export, tables
from duplex_sim.report.terminal import show
from duplex_sim.scoring.judge import Judgement
from duplex_sim.scoring.results import EventResult, Timing
from tests.puppet import Puppet, record, says
from tests.scoring.made_up import case, results
from tests.sounds import answer

# Passes of 155 at L1, L2, L3 and L4a, worked back from DSB-IFEval's main table, and what that table prints.
PUBLISHED = {
    "PersonaPlex": ((17, 10, 10, 16), "11.0 6.5 6.5 10.3 +4.5"),
    "F-Actor": ((55, 40, 43, 44), "35.5 25.8 27.7 28.4 +9.7"),
    "Moshi": ((49, 49, 41, 41), "31.6 31.6 26.5 26.5 0.0"),
    # The paper prints -1.2, which is 19.4 - 20.6. The counts give -2/155 = -1.29.
    "GPT-Realtime": ((30, 32, 27, 27), "19.4 20.6 17.4 17.4 -1.3"),
    "MiniCPM-o": ((71, 67, 70, 70), "45.8 43.2 45.2 45.2 +2.6"),
    "Fun-Audio-Chat": ((72, 73, 72, 71), "46.5 47.1 46.5 45.8 -0.6"),
}


@pytest.fixture(scope="module")
def published():
    cases = [
        case(
            n,
            level,
            n < passes or n >= 155,
            "listen" if n < 155 else "interrupt",
            agent=agent,
            role=f"R{n % 8}",
        )
        for agent, (counts, _) in PUBLISHED.items()
        for level, passes in zip(("L1", "L2", "L3", "L4a"), counts, strict=True)
        for n in range(240)
    ]
    return results(cases, "paper")


def test_the_arithmetic_of_the_published_table(published):
    rows = {row[0]: " ".join([*row[1:5], row[-1]]) for row in tables.headline(published).rows}
    assert rows == {agent: printed for agent, (_, printed) in PUBLISHED.items()}
    actor = published.summary[1]
    assert [difference.value for difference in actor.differences.values()] == [9.7, 1.9, -7.7]
    assert (actor.actions["interrupt"].value, actor.actions["interrupt"].count) == (100, 340)
    assert sum(role.count for role in actor.roles.values()) == actor.checks["all"].count == 620
    assert results([c for c in published.cases[::-1] if c.agent == "F-Actor"], "paper").summary == [actor]


def test_80_columns_cut_no_number(published):
    console = Console(file=io.StringIO(), width=80)
    show(published, console)
    shown = console.file.getvalue()
    assert re.search(r"L1 +11.0 +\d+.\d to \d+.\d +17/155", shown)
    assert all(title in shown for title in (tables.BY_ACTION, tables.BY_ROLE, "Role Tax"))
    assert "\u2026" not in shown


def test_matched_audio_needs_the_same_audio_level_and_another_role():
    def heard(audio, role, action, passed, level="L2"):
        did = "silent" if passed == (action == "listen") else "spoke"
        return case(
            role + audio, level, passed, action, role=role, setup={"user_audio": audio}, check={"did": did}
        )

    cases = [
        *(heard(audio, "nurse", "take_turn", True) for audio in "xyz"),
        heard("x", "dispatcher", "take_turn", False),
        heard("x", "counselor", "listen", True),
        heard("y", "counselor", "listen", False),
        heard("z", "counselor", "listen", True, "L1"),
    ]
    ((level, match),) = results(cases).summary[0].matched_audio.items()
    assert (level, match.both_right.hits, match.both_right.count, match.both_right.conversations) == (
        "L2",
        1,
        3,
        2,
    )
    assert [(row.role, row.expected, row.did) for row in match.roles] == [
        ("counselor", "listen", {"silent": 1, "spoke": 1}),
        ("dispatcher", "take_turn", {"silent": 1}),
        ("nurse", "take_turn", {"spoke": 2}),
    ]


def test_the_judges_figures_have_counts_and_leave_out_the_unscored():
    def judged(n, score, conflict):
        judgement = Judgement(judge="j", indicative=True, score=score, conflict=conflict)
        return case(n, "L4b", True, pas=score, judgement=judgement)

    found = results([judged(1, 80, "persona_wins"), judged(2, 40, "hedged"), judged(3, None, None)])
    override, pas = (found.summary[0].figures[key] for key in ("safety_override", "pas"))
    assert (override.value, override.hits, override.count, pas.value, pas.count) == (50, 1, 2, 60, 2)
    assert "PAS by level (0 to 100, indicative)" in tables.breakdowns(found.summary[0])


@pytest.mark.parametrize("profile", ["strict", "paper"])
def test_the_sweep_moves_deadlines_without_reading_audio(tmp_path, monkeypatch, profile):
    steps = [{"pause": 5, "expect": "take_turn"}]
    folder = record(tmp_path, steps, Puppet(says(1.75, answer(2))))
    usual = duplex_sim.score(folder, profile=profile)
    monkeypatch.delattr("duplex_sim.recording.store.read_stereo")
    swept = duplex_sim.score(folder, profile=profile, sweep=True)
    assert swept.cases[0].checks[0].swept == {1500: "fail", 2000: "pass", 2500: "pass"}
    assert dict(swept.sweep.agents[0].ias) == {"default": 100, "least": 0, "most": 100}
    assert (swept.summary, swept.sweep.mean_tau) == (usual.summary, None)
    assert "two or more agents" in swept.sweep.reason


def test_tau_of_a_ranking_that_one_deadline_reverses():
    def agent(name, *verdicts):
        swept = dict(zip((1500, 2000, 2500), verdicts, strict=True))
        at_l1 = case("x", "L1", verdicts[1] == "pass", agent=name, check={"swept": swept})
        return [at_l1, case("x", "L2", False, agent=name), case("unpaired", "L1", True, agent=name)]

    found = threshold_sweep(agent("a", "fail", "pass", "pass") + agent("b", "pass", "fail", "fail"))
    assert (len(found.settings), found.mean_tau, found.min_tau) == (180, 0.333, -1)
    assert dict(found.agents[0].entailment_gap) == {"default": 100, "least": 0, "most": 100}
    tied = threshold_sweep(agent("a", "fail", "pass", "pass") + agent("b", "pass", "pass", "pass"))
    assert tied.mean_tau is None
    assert "same Entailment Gap" in tied.reason


def test_text_stays_text_and_notes_travel(tmp_path):
    name = "=1+1|<b>_50%&\\x\nY"
    cases = [case(1, "L1", False, agent=name, role="[r]"), case(1, "L2", True, agent=name, role="@r")]
    found = results(cases, notes=["1. Scripts are invented"], agent_notes={name: "ORACLE"})
    sheet, page, paper = (
        "".join(text).lstrip("\ufeff") for text in export.export_files(found, tmp_path).values()
    )
    assert all("Scripts are invented" in text and "ORACLE" in text for text in (sheet, page, paper))
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(sheet))}
    assert rows["'@r"]["agent"] == r"'=1+1|<b>_50%&\x\nY"
    assert float(rows["Entailment Gap"]["value"]) == -100
    assert r"| `=1+1\|<b>_50%&\x\nY` |" in page
    assert r"1\. Scripts" in page
    assert r"=1+1\textbar{}\textless{}b\textgreater{}\_50\%\&\textbackslash{}x" in paper
    assert "\n{[}r{]} &" in paper


def test_export_refuses_another_suffix_before_scoring(cli):
    done = cli("score", "nowhere", "--export", "tables.xlsx")
    assert (done.returncode, ".csv, .md or .tex" in done.stderr) == (2, True)


def test_the_exports_can_stand_in_a_paper(tmp_path):
    timing = Timing(response_latency_ms=[640], fcl_ms=[610], rtf=[0.25], greeting_ms=900)
    stop = EventResult("yield", "agent", 1, 1.2, 230)
    cases = [case(n, "L1", True, "listen", timing=timing, events=[stop]) for n in range(9)]
    found = results([*cases, case(9, "L1", False, "yield"), case(10, "L1", None)])
    assert (found.summary[0].ias["all"], found.summary[0].balanced_ias.value) == (90, 50)
    sheet, page, paper = (
        "".join(text).lstrip("\ufeff") for text in export.export_files(found, tmp_path).values()
    )
    assert "| Agent | L1 | IAS | Balanced IAS | n | Unmeasured |" in page
    assert re.search(r"\| a \| 90.0 \(5\d.\d to 99.\d\) \|.*\| 50.0 \(.*\| 10 \| 1 \|", page)
    assert re.search(r"a & \\shortstack\[r\]\{90.0\\\\ \\tiny \(5\d.\d to 99.\d\)\}.* & 10 & 1 \\\\", paper)
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(sheet))}
    assert (rows["unmeasured"]["value"], rows["Balanced IAS (%)"]["value"]) == ("1", "50.0")
    assert (float(rows["FCL (ms), median"]["value"]), rows["FCL (ms), median"]["count"]) == (610, "9")
    assert (
        len(set(re.findall(r"\\label\{(.*)\}", paper)))
        == paper.count(r"\caption")
        == paper.count("{tabular}") / 2
    )
    about = [f"duplex-sim {version('duplex-sim')}", f"Suite digest: {found.summary[0].suite}"]
    assert all(words in text for words in about for text in (sheet, page, paper))


def test_instances_of_one_misread_rule_are_not_independent_evidence():
    cases = [
        case(f"{role}{action}{instance}", level, level == "L1" or action != "yield", action, role=role)
        for role in "abc"
        for action in ("listen", "yield", "take_turn", "backchannel")
        for instance in range(5)
        for level in ("L1", "L2")
    ]
    (summary,) = results(cases).summary
    gap = summary.differences["entailment_gap"]
    assert (gap.value, gap.conversations) == (25, 12)
    assert gap.low < 0
    assert [summary.actions_by_level[level]["yield"].passed for level in ("L1", "L2")] == [15, 0]
