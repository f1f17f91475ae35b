"""How long a report takes to write, and to open from disk in headless Chromium.

python perf/report_open.py      (needs chromium on PATH, and about 500 MB of temporary space)

One page has 1,038 cases, which are copies of a run of persona_conflict. The other lists 5,000 copies of a
three-minute conversation with its words, as a large review does.
"""

import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import duplex_sim
from duplex_sim.figures.results import Results
from duplex_sim.figures.summary import summarise
from duplex_sim.report.html import page as html
from duplex_sim.report.html.cases import describe

CASES = 1038
CALLS = 5000
OPENINGS = 3
TURN = "say: I would like to move my appointment to another day., wait: agent_finishes"
TURNS = 13
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The second frame begins once the first has been painted.
PAINTED_MS = """() => new Promise((done) =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def multiplied(small: Results, run: Path) -> Results:
    cases = []
    for number, case in zip(range(CASES), itertools.cycle(small.cases)):
        folder = shutil.copytree(case.path, run / str(number))
        cases.append(case.model_copy(update={"id": f"{case.id}-{number}", "path": str(folder)}))
    return Results(profile=small.profile, cases=cases, summary=summarise(cases, {}))


def opening_times_s(report: Path, cases: int = CASES) -> list[float]:
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for _ in range(OPENINGS):
            page = browser.new_page()  # in a context of its own, so nothing is cached
            page.goto(report.as_uri())
            times.append(page.evaluate(PAINTED_MS) / 1000)
            assert page.inner_text("#count") == f"{cases} of {cases}"
            page.close()
    return times


def print_opening(report: Path, cases: int) -> None:
    times, size = opening_times_s(report, cases), f"{report.stat().st_size / 1e6:.1f} MB"
    print(f"Opened ({size}): median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


def many_cases(folder: Path) -> None:
    results = multiplied(duplex_sim.run("persona_conflict", out=folder / "small"), run := folder / "large")
    print(f"{CASES} cases, {sum(case.duration_s for case in results.cases) / 3600:.1f} hours of audio")
    start = time.perf_counter()
    (run / "report.html").write_text("".join(html.report(run, results)), encoding="utf-8")
    print(f"Written: {time.perf_counter() - start:.1f} s")
    print_opening(run / "report.html", CASES)


def many_calls(folder: Path) -> None:
    (scenario := folder / "long.yaml").write_text(
        f"cases: [{{id: call, user: [{', '.join([TURN] * TURNS)}]}}]"
    )
    results = duplex_sim.run(scenario, "reference:endpoint_ms=2200", out=(run := folder / "long"))
    call = describe(results.cases[0], run, results)
    print(f"{CALLS} calls of {call['duration_s']:.0f} s, with {len(results.cases[0].moments)} moments each")
    copies = (call | {"name": f"call-{number}"} for number in range(CALLS))
    (run / "report.html").write_text("".join(html.render("calls", results, copies)), encoding="utf-8")
    print_opening(run / "report.html", CALLS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        many_cases(Path(folder))
        many_calls(Path(folder))


if __name__ == "__main__":
    main()
