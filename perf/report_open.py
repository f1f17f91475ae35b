"""How long a report of 1,038 cases takes to write, and to open from disk in headless Chromium.

python perf/report_open.py [RUN]      (needs chromium on PATH, and about 500 MB of temporary space)

The cases are copies of RUN's recordings, or else of a new run of persona_conflict.
"""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import duplex_sim
from duplex_sim.figures.results import Results
from duplex_sim.figures.summary import summarise
from duplex_sim.report.outputs import page_files

CASES = 1038
OPENINGS = 5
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:]:
            small = duplex_sim.score(sys.argv[1])
        else:
            small = duplex_sim.run("persona_conflict", out=Path(folder, "small"))
        run = Path(folder, "large")
        results = multiplied(small, run)
        print(f"{CASES} cases, {sum(case.duration_s for case in results.cases) / 3600:.1f} hours of audio")
        start = time.perf_counter()
        report = run / "report.html"
        report.write_text("".join(dict(page_files(run, results))[report.name]), encoding="utf-8")
        print(f"Written: {time.perf_counter() - start:.1f} s")
        times = opening_times_s(report)
        size = f"{report.stat().st_size / 1e6:.1f} MB"
        print(f"Opened ({size}): median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
