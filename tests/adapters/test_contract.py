"""What every adapter must do. Each module in peers/ lists its protocol's servers in PEERS."""

import importlib
import socket
import ssl
from pathlib import Path

import numpy as np
import pytest
import trustme

import duplex_sim
from duplex_sim.agents.registry import resolve
from duplex_sim.errors import Unreachable
from duplex_sim.speech.levels import loud_part
from duplex_sim.timebase import RATE
from tests.adapters.peer import REPLY_S, REPLY_TEXT, Server
from tests.adapters.peers.moshi import MoshiPeer
from tests.adapters.peers.openai_realtime import Realtime
from tests.adapters.peers.pcm import PcmTurns
from tests.adapters.wiretap import tapped
from tests.sounds import seconds, speech

PEERS = [
    peer
    for path in sorted((Path(__file__).parent / "peers").glob("*.py"))
    for peer in importlib.import_module(f"tests.adapters.peers.{path.stem}").PEERS
]
PROMPT = "You sell tickets & say “hello” 100% of the time."
WORDS = "Next train?"


def each(peers):
    return pytest.mark.parametrize("kind", peers, ids=lambda kind: kind.__name__)


def supports_lockstep(kind):
    return resolve(kind.spec.format(address="127.0.0.1:1"), {}).agent.supports_lockstep


@pytest.fixture
def call(scenario, tmp_path):
    def run(server, options="", length_s=None, **settings):
        length_s = length_s or server.kind.reply_at_s + server.kind.lateness_s + REPLY_S + 0.5
        pause = max(0, length_s - seconds(speech(WORDS)))
        path = scenario(
            f"cases: [{{id: call, prompt: '{PROMPT}', user: [say: '{WORDS}', pause: {pause:.2f}]}}]"
        )
        spec = f"{server.spec},{options}"
        return duplex_sim.run(path, spec, out=tmp_path / "run", **settings).cases

    return run


def check_conversation(server, case, slack_s):
    kind = server.kind
    assert (case.status, case.reason) == ("ok", None)
    assert not kind.takes_prompt or PROMPT in server.peers[-1].prompt
    said = loud_part(np.concatenate(server.heard))
    assert said.length / RATE == pytest.approx(seconds(speech(WORDS)), abs=0.06)
    ((start_s, end_s),) = case.speech["agent"]
    assert -0.02 <= start_s - kind.reply_at_s <= kind.lateness_s + slack_s
    assert -0.05 <= end_s - start_s - REPLY_S <= slack_s
    assert [said.heard for said in case.words] == [REPLY_TEXT] * kind.gives_text


@each(PEERS)
def test_a_conversation_on_the_wall_clock(kind, call):
    with Server(kind) as server:
        (case,) = call(server, clock="wall")
    check_conversation(server, case, slack_s=0.03)


@each([kind for kind in PEERS if supports_lockstep(kind)])
def test_lockstep_is_the_default_and_repeats_exactly(kind, call):
    with Server(kind) as server:
        first, second = call(server, repeat=2)
    server.heard = server.heard[: len(server.heard) // 2]
    check_conversation(server, first, slack_s=0.03)
    assert (first.clock.mode, first.events, len(server.peers)) == ("lockstep", second.events, 2 + kind.probes)


@each(PEERS)
def test_a_busy_server_is_tried_again_and_each_case_is_a_fresh_conversation(kind, call):
    with Server(kind, "busy_once") as server:
        cases = call(server, length_s=0.1, repeat=2)
    assert ([case.status for case in cases], server.attempts) == (["ok", "ok"], 3 + kind.probes)


@each(PEERS)
@pytest.mark.parametrize(
    ("fault", "cause"), [("unauthorised", "HTTP 401"), ("rejects", ""), ("mute", "handshake_timeout_s")]
)
def test_a_refusal_is_an_error_before_the_clock_starts(kind, fault, cause, call):
    if fault == "mute" and not kind.greets:
        pytest.skip("in this protocol a server says nothing until its agent speaks")
    with Server(kind, fault) as server:
        (case,) = call(server, f"handshake_timeout_s={0.3 if fault == 'mute' else 20}")
    assert (case.status, cause in case.reason) == ("error", True), case.reason
    assert fault == "mute" or "handshake_timeout_s" not in case.reason
    assert "raised" not in case.reason


@each(PEERS)
def test_an_unreachable_server_is_an_error(kind, call):
    with Server(kind) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # held, so that no other server can take the port
        server.port = deaf.getsockname()[1]
        (case,) = call(server)
    assert (case.status, "Check that the server is running" in case.reason) == ("error", True)


@pytest.mark.parametrize(
    ("adapter", "kind", "needed"),
    [
        ("pcm", Realtime, "openai-realtime"),
        ("openai-realtime", PcmTurns, "pcm"),
        ("gemini-live", Realtime, "openai-realtime"),
        ("moshi", PcmTurns, "pcm"),
        ("pipecat", MoshiPeer, "moshi"),
    ],
)
async def test_another_adapters_server_is_named_and_is_no_failure_of_the_agents(adapter, kind, needed):
    with pytest.raises(Unreachable, match=f"a server for the {needed} adapter"):
        async with tapped(kind, spec=adapter + ":url=ws://{address}/api/chat"):
            pass


@each(PEERS)
@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        ("drops", ["connection was lost"]),
        ("malformed", ["malformed"]),
        ("floods", ["the maximum", "more audio for each step"]),
        ("goes_quiet", ["went quiet"]),
    ],
)
def test_a_fault_in_mid_reply_is_an_error_and_never_a_yield(kind, fault, causes, call):
    with Server(kind, fault) as server:
        (case,) = call(server, length_s=120 if fault == "floods" else None)
    assert (case.status, case.events) == ("error", [])
    assert any(cause in case.reason for cause in causes), case.reason
    assert case.duration_s > kind.reply_at_s - 0.1


@each([kind for kind in PEERS if kind.streams])
def test_a_model_slower_than_real_time_is_reported(kind, call):
    with Server(kind, "slow") as server:
        (case,) = call(server, clock="wall", length_s=3.2)
    assert case.status == "ok"
    assert any("slower than real time" in note for note in case.notes)


@each(PEERS[:1])
def test_a_self_signed_certificate_needs_its_ca_or_an_opt_in(kind, call, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Server(kind, tls=tls) as server:
        options = ["", f"ca_file={tmp_path / 'ca.pem'}", "insecure=true"]
        refused, signed, waived = (call(server, option, length_s=0.1)[0] for option in options)
    assert (refused.status, signed.status, waived.status) == ("error", "ok", "ok")
    assert "ca_file=" in refused.reason
