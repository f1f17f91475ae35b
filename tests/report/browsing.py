"""Reading a page in the browser."""

import contextlib
import functools
import http.server
import threading

from playwright.sync_api import expect

AUDIO = "#case .player audio"
MARKUP = "</script><img src=x onerror=document.title='ran'><!--<script>{{ 7*7 }}\"'&amp;"
# The audio stands still until its start has been noted, so a busy machine cannot move the reading.
NOTE_START = """() => {
    const audio = document.querySelector("#case .player audio") ?? new Audio();
    audio.defaultPlaybackRate = audio.playbackRate = 0;
    audio.addEventListener("playing", () => {
        audio.dataset.start = audio.currentTime;
        audio.playbackRate = 1;
    }, { once: true });
    audio.addEventListener("timeupdate", () => {
        if (audio.currentTime > Number(audio.dataset.start) + 0.1) audio.dataset.moved = true;
    });
}"""


@contextlib.contextmanager
def served(folder):
    """Gives the address of a server that, like `python -m http.server`, answers no range requests."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def column(page, name):
    return page.locator(f"#table td.{name}").all_text_contents()


def playback_start(page):
    """Where the browser began to play, once it has gone on from there."""
    expect(page.locator(AUDIO)).to_have_attribute("data-moved", "true")
    return float(page.get_attribute(AUDIO, "data-start"))
