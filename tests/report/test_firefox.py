"""Playback and seeking in Firefox, whose media rules differ from Chromium's.

Playwright cannot drive a stock Firefox, so these tests speak WebDriver BiDi to it. They need `firefox-esr`
or `firefox` and `pulseaudio` on PATH, and run with `pytest -n 0 -m peer tests/report/test_firefox.py`.
"""

import itertools
import json
import re
import shutil
import subprocess
import time

import pytest
from websockets.sync.client import connect

import duplex_sim
from tests.calls.made import encode, exchange, save
from tests.live.pulse import virtual_devices
from tests.report.browsing import AUDIO, NOTE_START, served

pytestmark = pytest.mark.peer

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE_S = 60
CODECS = {"mp3": "libmp3lame", "ogg": "libopus", "m4a": "aac", "mka": "aac"}


class Firefox:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._numbers), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(PATIENCE_S))
        assert answer["type"] == "success", answer
        return answer["result"]

    def visit(self, url):
        for each in ("about:blank", url):
            self._send("browsingContext.navigate", context=self._tab, url=each, wait="complete")
        self.value(f"({NOTE_START})()")

    def value(self, code):
        found = self._send(
            "script.evaluate", expression=code, target={"context": self._tab}, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"].get("value")

    def of(self, selector, name):
        return self.value(f"document.querySelector({selector!r})?.{name}")

    def wait_for(self, selector, name):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := self.of(selector, name)):
            assert time.monotonic() < deadline, (selector, name, self.of(AUDIO, "error?.message"))
            time.sleep(0.1)
        return found

    def click(self, selector, share=0.5):
        """With the real pointer, since a browser plays sound only after a user's own gesture."""
        self.wait_for(selector, "offsetWidth")
        x, y, width, height = (
            self.of(selector, f"getBoundingClientRect().{n}") for n in ["x", "y", "width", "height"]
        )
        move = {"type": "pointerMove", "x": round(x + share * width), "y": round(y + height / 2)}
        self._perform(
            "pointer", [move, *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))]
        )

    def press(self, key):
        self._perform("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def playback_start(self):
        self.wait_for(AUDIO, "dataset.moved")
        return float(self.of(AUDIO, "dataset.start"))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (FIREFOX and shutil.which("pulseaudio")):
        pytest.skip("Firefox or PulseAudio is not on PATH")
    profile = tmp_path_factory.mktemp("profile")
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')  # it must reach no host
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with (
        virtual_devices() as (_, env),
        subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{url}/session", proxy=None, open_timeout=PATIENCE_S) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    root, call = tmp_path_factory.mktemp("review"), exchange(0.6, 2.9)
    for suffix in ("wav", "flac"):
        save(root / "calls" / f"call.{suffix}", call)
    for suffix, codec in CODECS.items():
        encode(root / "calls" / f"call.{suffix}", call, codec)
    results = duplex_sim.score(root / "calls", out=root / "review")
    return root / "review", {case.id: case for case in results.cases}


@pytest.mark.parametrize("suffix", ["wav", "flac", *CODECS])
def test_a_call_in_each_format_plays_from_its_moment(firefox, review, suffix):
    firefox.visit(f"{review[0].as_uri()}/report.html#case=call.{suffix}")
    firefox.click("#case .toggle")
    [moment] = review[1][f"call.{suffix}"].moments
    assert firefox.playback_start() == pytest.approx(moment.start_s - 2, abs=0.1)


@pytest.mark.parametrize("from_disk", [True, False])
def test_a_click_on_the_timeline_seeks_and_space_pauses(firefox, review, from_disk):
    with served(review[0]) as server:
        firefox.visit(f"{review[0].as_uri() if from_disk else server}/report.html#case=call.flac")
        firefox.click("#case .timeline", share=0.25)
        assert firefox.playback_start() == pytest.approx(review[1]["call.flac"].duration_s / 4, abs=0.1)
        firefox.click("#zoom-in")  # the focus is now on a button, which Space must not press
        width = firefox.of("#case .timeline", "offsetWidth")
        firefox.press(" ")
        assert (firefox.of(AUDIO, "paused"), firefox.of("#case .timeline", "offsetWidth")) == (True, width)


def test_a_runs_failure_plays_in_one_click(firefox, scenario, tmp_path):
    path = scenario("cases: [{id: a, user: [pause: 4, {say: Are you open today, expect: take_turn}]}]")
    [case] = duplex_sim.run(path, "silent", out=tmp_path / "run").cases
    firefox.visit((tmp_path / "run" / "report.html").as_uri())
    firefox.click("#hear-worst")
    assert firefox.playback_start() == pytest.approx(case.checks[0].window_s[0] - 2, abs=0.1)
