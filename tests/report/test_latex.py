"""Every LaTeX export compiles in the plain article class, and stays inside its page."""

import random
import re
import shutil
import string
import subprocess

import pytest

from duplex_sim.benchmarks import leaderboard
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.figures.comparison import compare
from duplex_sim.report import export
from duplex_sim.report.latex import as_latex
from duplex_sim.report.tables import Table, WithInterval
from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scoring.results import Timing
from tests.scoring.made_up import case, results

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")

NAMES = ["Ours", "openai-realtime:model=gpt-realtime-2026-01-15,voice=marin", "Modèle 模型 ≥ 50% #1 & «co»"]


def assert_fits(fragment, folder):
    (folder / "tables.tex").write_text(fragment, "utf-8")
    (folder / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{tables}\end{document}")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert re.findall(r".*(?:Overfull|too large).*", done.stdout) == []
    labels = re.findall(r"\\label.*", fragment)
    assert len(set(labels)) == len(labels) == fragment.count(r"\caption") > 0


def study(names, seed):
    draw, reason = random.Random(seed), "Started after 2,140 ms; the deadline is 2000 ms. " * 4
    return results(
        [
            case(
                *(f"DSB-R{n % 8}-C{n % 4}-i{n}", level, draw.random() < 0.5, action),
                agent=name,
                role=f"emergency room triage nurse {n % 8}",
                timing=Timing(response_latency_ms=[draw.randint(300, 12_000)], fcl_ms=[610], rtf=[0.25]),
                check={"reason": reason},
            )
            for name in names
            for level in LEVELS
            for n, action in enumerate(
                ["listen", "yield", "take_turn", "accept_overlap", "no_backchannel"] * 3
            )
        ]
    )


def test_a_study_of_several_agents(tmp_path):
    (text,) = export.export_files(study(NAMES, 0), tmp_path / "t.tex").values()
    assert_fits(text, tmp_path)


def test_a_comparison(tmp_path):
    runs = [(f"runs/2027-01-0{n}_dsb-ifeval", study([NAMES[n]], n)) for n in (1, 2)]
    (text,) = export.comparison_files(compare(runs), tmp_path / "t.tex").values()
    assert "Flipped" in text
    assert_fits(text, tmp_path)


def test_the_leaderboards(tmp_path):
    boards = {
        "speech-ifeval": leaderboard._IFEVAL,
        "vocalbench-2025": leaderboard._VOCALBENCH,
        "styleinstructcaps": leaderboard._STYLE,
        "flm-audio": leaderboard._FLM,
    }
    document = []
    for benchmark, columns in boards.items():
        scores = BenchResults(benchmark=benchmark, metrics=dict.fromkeys(columns, 100.0))
        document += leaderboard.Leaderboard([(name, scores) for name in NAMES]).document()
    assert_fits(as_latex(document), tmp_path)


def test_tables_of_any_shape_and_text_fit_and_lose_no_cell(tmp_path):
    draw, tables = random.Random(0), []

    def text(most):
        letters = draw.choice([string.printable, "WM@m ", "etaoin shrdlu", "éß–ðПривет模型🙂 "])  # noqa: RUF001
        return "".join(draw.choices(letters, k=draw.randint(0, most)))

    kinds = [
        lambda: text(12),
        lambda: text(90),
        lambda: "4711.5",
        lambda: WithInterval("4711.5", "-100.0 to +99.9"),
    ]
    for _ in range(25):
        columns = [kinds[1], *draw.choices(kinds, k=draw.choice([0, 1, 3, 6, 20]))]
        rows = [[make() for make in columns] for _ in range(draw.choice([0, 1, 5, 70 // len(columns)]))]
        tables += [Table(text(60), [text(30) for _ in columns], rows), text(200)]
    fragment = as_latex(tables)
    assert fragment.count("4711.5") == repr(tables).count("4711.5") > 0
    assert_fits(fragment, tmp_path)
