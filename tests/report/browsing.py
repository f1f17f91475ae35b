"""Reading a page in the browser."""

from playwright.sync_api import expect

AUDIO = "#case .player audio"
MARKUP = "</script><img src=x onerror=document.title='ran'><!--<script>{{ 7*7 }}\"'&amp;"


def column(page, name):
    return page.locator(f"#table td.{name}").all_text_contents()


def playback_start(page):
    """Where the browser began to play, once it has gone on from there."""
    expect(page.locator(AUDIO)).to_have_attribute("data-moved", "true")
    return float(page.get_attribute(AUDIO, "data-start"))
