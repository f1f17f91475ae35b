"""Writing the report: when, of what, and what it leaves in the folder."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import duplex_sim
from duplex_sim.figures.assemble import results_of
from duplex_sim.recording import store, waveform
from duplex_sim.report.html import charts
from duplex_sim.report.html.page import report
from duplex_sim.scoring.results import CaseResult, MomentResult
from tests.puppet import Puppet, record, says
from tests.sounds import OBJECTION, QUESTION, answer

TWO_CASES = "cases: [{id: one, user: [pause: 1]}, {id: two, user: [pause: 1]}]"


def embedded(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_run_names_its_report_and_report_writes_it_again(cli, scenario, tmp_path):
    done = cli("run", scenario(TWO_CASES), "--agent", "silent", "--out", "out")
    assert "out/report.html" in (done.stdout + done.stderr).replace("\\", "/")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    first = (moved / "report.html").read_bytes()
    (moved / "report.html").unlink()

    done = cli("report", moved)
    assert (done.returncode, done.stdout.strip()) == (0, str(moved / "report.html"))
    assert (moved / "report.html").read_bytes() == first
    cli("report", moved, "--profile", "paper")
    assert "paper profile" in (moved / "report.html").read_text(encoding="utf-8")


def test_a_failed_limit_is_shown(scenario, tmp_path):
    path = scenario(f"limits: {{min_ias: 50}}\n{TWO_CASES}")
    [limit] = duplex_sim.run(path, "silent", out=tmp_path / "out").limits
    assert f"✕ fail</span> {limit.reason}" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_report_refuses_what_is_not_a_run(cli, tmp_path):
    done = cli("report", tmp_path)
    assert (done.returncode, "holds run.json" in done.stderr) == (2, True)


def test_it_covers_what_was_resumed_and_holds_no_absolute_path(scenario, tmp_path):
    path, out = scenario(TWO_CASES), tmp_path / "out"
    duplex_sim.run(path, "silent", out=out)
    assert "were reused" in duplex_sim.run(path, "silent", out=out, resume=True).notes[-1]
    assert str(tmp_path) not in (out / "report.html").read_text(encoding="utf-8")

    assert len(duplex_sim.run(path, "reference", out=out, only="two", resume=True).cases) == 3
    cases = embedded(out)
    assert [(c["agent"], c["id"]) for c in cases] == [
        ("silent", "one"),
        ("silent", "two"),
        ("reference", "two"),
    ]
    assert all(
        (out / case["place"] / file).is_file() for case in cases for file in ("audio.flac", waveform.FILE)
    )


def test_an_earlier_damaged_recording_does_not_cost_a_run_its_report(scenario, tmp_path):
    path, out = scenario(TWO_CASES), tmp_path / "out"
    duplex_sim.run(path, "silent", out=out, only="one")
    next(out.glob("*/one*/audio.flac")).write_bytes(b"junk")
    duplex_sim.run(path, "silent", out=out, only="two")
    assert [case["id"] for case in embedded(out)] == ["two"]


def test_the_waveform_shows_each_channel_when_it_sounds_and_is_drawn_once(tmp_path):
    folder = record(tmp_path, [{"say": QUESTION}, {"pause": 6}], Puppet(says(4, answer(2))))
    results = duplex_sim.score(folder)
    list(report(folder, results))
    image = folder / waveform.FILE
    root = ElementTree.parse(image).getroot()
    step_s = results.cases[0].duration_s / float(root.get("viewBox").split()[2])
    for path, speaker in zip(root.findall(".//{*}path"), ("user", "agent"), strict=True):
        changes = [int(x) * step_s for x in re.findall(r"H(\d+)v", path.get("d"))]
        speech = results.cases[0].speech[speaker]
        assert (changes[0], changes[-1]) == pytest.approx((speech[0][0], speech[-1][1]), abs=0.2)

    drawn, file = image.read_bytes(), image.stat().st_ino
    waveform.draw_if_missing(store.load(folder))
    assert image.stat().st_ino == file
    other = record(tmp_path, [{"pause": 1}], Puppet())
    shutil.copy(image, other)
    waveform.draw_if_missing(store.load(other))
    assert (other / waveform.FILE).read_bytes() != drawn


@pytest.mark.parametrize("series", [[[0]], [[600, 600], []], [[-1999, 3], [400, 59_000]]])
def test_a_histogram_holds_every_value(series):
    chart = charts.Histogram("title", dict(zip("ab", series, strict=False)))
    assert [counts.total() for counts in chart.counts.values()] == list(map(len, series))
    assert all(0 <= chart.x.percent(value) < 100 for values in series for value in values)
    assert 0 in chart.x.ticks


@pytest.mark.parametrize(
    ("options", "title", "values"),
    [
        ({"agent": "reference:yield_ms=100/500"}, "Time to yield (ms), median", ["100", "500"]),
        ({"condition": "noise:snr_db=30,kind=pink/white"}, None, ["clean", "pink", "white"]),
    ],
)
def test_a_sweep_draws_the_figure_that_it_moves(scenario, tmp_path, options, title, values):
    user = f"[say: '{QUESTION}', wait: agent_starts, pause: 1, {{say: '{OBJECTION}', expect: yield}}]"
    results = duplex_sim.run(scenario(f"cases: [{{id: a, user: {user}}}]"), out=tmp_path / "out", **options)
    [(_, _, drawn)] = charts.sweeps(results.curves)
    assert title in (None, *(chart.title for chart in drawn))
    assert all(chart.values == values and any(chart.series[0]) for chart in drawn)


def test_moments_that_touch_are_one_incident():
    spans = [("dead_air", 10, 14), ("unanswered", 14.5, 20), ("unanswered", 21, 25), ("slow_reply", 40, 43)]
    call = CaseResult(id="a", duration_s=60, path="a", moments=[MomentResult(*span) for span in spans])
    worst = results_of([call], "strict").review.worst
    assert [(moment.kind, moment.lost_s) for moment in worst] == [("unanswered", 5.5), ("slow_reply", 3)]


def test_a_run_counts_its_report_s_cases_and_writes_the_results_that_it_returns(scenario, tmp_path):
    stages = []
    results = duplex_sim.run(
        scenario(TWO_CASES), "silent", out=tmp_path, progress=lambda *s: stages.append(s)
    )
    assert ("Writing the report", 2, 2) in stages
    results.run = "."
    for case in results.cases:
        case.path = Path(case.path).relative_to(tmp_path).as_posix()
    assert (tmp_path / "results.json").read_text(encoding="utf-8") == results.model_dump_json(indent=1)
