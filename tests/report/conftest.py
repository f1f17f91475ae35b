"""Pages in headless Chromium. A console error, or a request outside the page's folder, fails any test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.browsing import NOTE_START

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--mute-audio"])


@pytest.fixture
def faults():
    found = []
    yield found
    assert found == []


@pytest.fixture
def visit(browser, faults):
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(20_000)

    def open_report(run, address="", root=None):
        root = root or run.as_uri()
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith((root, "data:", "blob:")) or faults.append(sent.url)
        )
        page.goto(f"{root}/report.html{address}")
        page.evaluate(NOTE_START)
        return page

    expect.set_options(timeout=20_000)
    yield open_report
    context.close()
