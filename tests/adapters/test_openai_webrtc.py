"""The contract again, over WebRTC."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import duplex_sim
from duplex_sim.agents.registry import resolve
from duplex_sim.errors import InputError
from tests.adapters.webrtc_server import WebRtcServer
from tests.sounds import ANSWER, answer, seconds, speech

WORDS = "Next train?"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    monkeypatch.setattr("aioice.ice.get_host_addresses", lambda use_ipv4, use_ipv6: ["127.0.0.1"])


@pytest.fixture
def call(scenario, tmp_path):
    def run(server, pause_s=2, options=""):
        path = scenario(f"cases: [{{id: call, prompt: Be brief., user: [say: '{WORDS}', pause: {pause_s}]}}]")
        spec = f"{server.spec},{options}"
        return duplex_sim.run(path, spec, out=tmp_path / "run", max_lateness_ms=60_000).cases[0]

    return run


def test_five_seconds_of_audio_take_five_seconds_each_way(call, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    with WebRtcServer(answer(5), ANSWER) as server:
        case = call(server, pause_s=6.5)
    assert (case.status, case.reason, server.peers[0].prompt) == ("ok", None, "Be brief.")
    ((path, headers),) = server.requests
    assert (path, headers["Authorization"]) == (
        "/v1/realtime/calls?model=gpt-realtime-2.1",
        "Bearer sk-not-a-real-key",
    )
    assert -0.1 < case.speech["agent"][-1][1] - case.speech["agent"][0][0] - 5 < 0.5
    assert " ".join(said.heard for said in case.words) == ANSWER
    # The server answers packet for packet, so the span above shows our pace too.
    heard = np.concatenate(server.heard)
    assert len(heard) / 48_000 == pytest.approx(case.duration_s, abs=0.5)
    loud = np.flatnonzero(np.abs(heard) > 0.01)
    assert (loud[-1] - loud[0]) / 48_000 == pytest.approx(seconds(speech(WORDS)), abs=0.1)


def test_the_server_stops_a_reply_itself_and_its_unheard_words_are_left_out(call):
    with WebRtcServer(answer(5), ANSWER, "barge_in") as server:
        case = call(server)
    ((start_s, end_s),), (said,) = case.speech["agent"], case.words
    assert 0.4 < end_s - start_s < 1
    assert said.heard in ("the", "the next", "the next one")
    assert [event["type"] for event in server.peers[0].events] == ["session.update"]


def test_the_silence_that_a_stall_held_up_is_skipped(call):
    with WebRtcServer(answer(0.5), "Yes.", "stalls") as server:
        case = call(server)
    (skipped_ms,) = re.findall(
        r'"skipped_silence_ms": ?(\d+)', (Path(case.path) / "manifest.json").read_text()
    )
    assert (int(skipped_ms) > 300, len(case.speech["agent"])) == (True, 1)


def test_a_server_that_sends_no_silence_keeps_its_gaps_and_a_cut_reply_does_not_leak_into_the_next(call):
    with WebRtcServer(answer(1), "Yes.", "sends_no_silence") as server:
        case = call(server, pause_s=4.5)
    (_, cut_s), _ = case.speech["agent"]
    assert (case.status, case.reason, cut_s < 2) == ("ok", None, True)
    lines = map(json.loads, (Path(case.path) / "events.jsonl").read_text().splitlines())
    lengths = [line["length"] for line in lines if line["type"] == "audio"]
    assert sum(lengths) / 480 == pytest.approx(25 + 50 - 8, abs=0.2)  # packets, less 4 held back of each


def test_a_busy_server_is_tried_again(call):
    with WebRtcServer(answer(1), "", "busy_once") as server:
        case = call(server, pause_s=0.1)
    assert (case.status, case.reason, len(server.requests)) == ("ok", None, 2)


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        ("unauthorised", "", "HTTP 401"),
        ("no_sdp", "", "malformed"),
        ("rejects", "", "No such voice"),
        ("mute", "handshake_timeout_s=0.5", "handshake_timeout_s"),
        ("drops", "", "connection was lost"),
        ("malformed", "", "malformed"),
        ("floods", "", "floods"),
        ("sends_no_audio", "silence_timeout_s=1", "sent no audio for its reply"),
        ("goes_quiet", "silence_timeout_s=2", "went quiet"),  # the call ends first
    ],
)
def test_a_fault_is_an_error_and_never_a_yield(fault, options, cause, call):
    with WebRtcServer(answer(3), ANSWER, fault) as server:
        case = call(server, 30 if fault == "floods" else 2, options)
    assert (case.status, case.events, cause in case.reason) == ("error", [], True), case.reason


def test_an_unreachable_server_is_an_error(call):
    with WebRtcServer(answer(1), "") as server:
        pass
    assert "Check that the server is running" in call(server).reason


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiortc", None)
    with pytest.raises(InputError, match=r"needs the \[webrtc\] extra"):
        resolve("openai-realtime:transport=webrtc", {})
