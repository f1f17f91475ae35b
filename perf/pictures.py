"""Makes the pictures in docs/images from today's product.

python perf/pictures.py [FOLDER]      (needs chromium on PATH, and looks best with the Inter font)

FOLDER keeps the runs behind the pictures. Without it, they go to a temporary one.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright
from report_open import QUIET

import duplex_sim

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
VERSIONS = {"v7": "reference:endpoint_ms=2300", "v8": "reference:endpoint_ms=700"}


def opposite_prompts(folder: Path) -> Path:
    """The shipped recording of the `local` agent, which takes too long to record again here."""
    run = shutil.copytree(ROOT / "examples" / "persona-run", folder / "persona", dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "duplex_sim", "report", run], check=True)
    return run


def failed_booking(folder: Path) -> Path:
    duplex_sim.run("booking", "receptionist:mistake=wrong_day", out=folder / "booking", only="booking")
    return folder / "booking"


def review(folder: Path) -> Path:
    """Recordings of two settings of the `reference` agent stand in for two versions' calls."""
    (calls := folder / "calls").mkdir(exist_ok=True)
    rows = ["file,version,agent_channel"]
    for version, agent in VERSIONS.items():
        for case in duplex_sim.run("hesitations", agent, out=folder / version).cases:
            shutil.copy(Path(case.path, "audio.flac"), calls / (name := f"{len(rows):04}.flac"))
            rows.append(f"{name},{version},right")
    (calls / "calls.csv").write_text("\n".join(rows), encoding="utf-8")
    duplex_sim.score(calls, out=folder / "review")
    return folder / "review"


def visit(browser: Browser, run: Path, address: str, height: int, ready: str) -> Page:
    page = browser.new_page(viewport={"width": 1200, "height": height}, device_scale_factor=1.5)
    page.goto(f"{(run / 'report.html').as_uri()}{address}")
    page.wait_for_selector(ready)
    page.wait_for_function("() => [...document.images].every((image) => image.complete)")
    return page


def photograph(folder: Path) -> None:
    pair, booking, calls = opposite_prompts(folder), failed_booking(folder), review(folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = visit(browser, pair, "", 900, "#pair img >> nth=1")
        page.locator("#pair").screenshot(path=IMAGES / "opposites.png")
        page = visit(browser, booking, "#case=booking", 720, "#case img")
        page.locator("#case").screenshot(path=IMAGES / "report.png")
        page = visit(browser, calls, "", 1600, "#figures table")
        page.select_option("#filter-by", "version")
        height = page.evaluate("document.getElementById('figures').getBoundingClientRect().bottom") + 10
        page.screenshot(path=IMAGES / "review.png", clip={"x": 0, "y": 0, "width": 1200, "height": height})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        photograph(Path(sys.argv[1] if sys.argv[1:] else temporary).resolve())
