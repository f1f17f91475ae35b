"""Where a hosted service's own documentation or client says how it behaves. Only loopback is connected to."""

import asyncio
import contextlib
import json
import ssl
from urllib.parse import parse_qs, urlsplit

import openai
import pytest
import trustme
from google.genai import types
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

import duplex_sim
from duplex_sim.agents.registry import resolve
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable
from duplex_sim.proxies import proxy_for
from tests.adapters.peer import Server
from tests.adapters.peers.gemini_live import GeminiLivePeer, read_setup
from tests.adapters.peers.moshi import MoshiPeer
from tests.adapters.peers.openai_live import Live
from tests.adapters.peers.openai_realtime import Realtime
from tests.adapters.wiretap import SOUND, tapped

KEY = "not-a-real-key-0123"
LIMIT = {
    "type": "tokens",
    "code": "rate_limit_exceeded",
    "message": "Limit reached. Please try again in 1.5s.",
}
MODERATION = {"type": "invalid_request_error", "code": "content_filter", "message": "Stopped by moderation."}


@pytest.mark.parametrize(
    ("error", "kind", "wait_s"),
    [
        (LIMIT, RateLimited, 1.5),
        (LIMIT | {"message": "Please try again in 250ms."}, RateLimited, 0.25),
        ({"type": "insufficient_quota", "code": "insufficient_quota"}, Unreachable, None),
        ({"type": "server_error"}, AgentError, None),
    ],
)
async def test_a_failed_response_says_whose_fault_it_is(error, kind, wait_s):
    async with tapped(Realtime) as tap:
        tap.peer.emit = lambda kind, **fields: tap.peer.socket.send(json.dumps({"type": kind, **fields}))
        await tap.peer.done(1, "failed", error=error)  # the package's type lacks the message that is sent
        await tap.settle()
    assert (type(tap.error), getattr(tap.error, "retry_after_s", None)) == (kind, wait_s)


async def test_a_tier_that_allows_three_calls_at_once_costs_no_case(scenario, tmp_path):
    talking, refused = set(), []

    async def handle(socket):
        peer = Realtime(socket)
        with contextlib.suppress(ConnectionClosed):
            await peer.greet()
            await socket.recv()  # the limit comes only once the call is under way
            if len(talking) >= 3:
                refused.append(peer)
                failed = {"status": "failed", "status_details": {"error": LIMIT}}
                return await socket.send(json.dumps({"type": "response.done", "response": failed}))
            talking.add(peer)
            while await socket.recv():
                pass
        talking.discard(peer)

    async with serve(handle, "127.0.0.1", 0) as server:
        spec = Realtime.spec.format(address=f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        path, options = (
            scenario("cases: [{id: a, user: [pause: 1]}]"),
            {"repeat": 12, "max_lateness_ms": 60_000},
        )
        results = await asyncio.to_thread(duplex_sim.run, path, spec, out=tmp_path / "run", **options)
    assert ([case.status for case in results.cases], bool(refused)) == (["ok"] * 12, True)


async def test_a_rate_limit_in_mid_call_is_one_on_live_and_gemini_too():
    async with tapped(Live) as live, tapped(GeminiLivePeer) as gemini:
        await live.peer.emit("error", error=LIMIT)
        await gemini.peer.speak(SOUND)
        await gemini.peer.socket.close(1011, "Resource has been exhausted (e.g. check quota).")
        await live.settle()
        await gemini.settle()
    assert (type(live.error), type(gemini.error)) == (RateLimited, RateLimited)


@pytest.mark.parametrize(("reason", "filtered"), [("content_filter", True), ("max_output_tokens", False)])
async def test_a_realtime_reply_that_a_filter_stopped_is_no_yield(reason, filtered):
    async with tapped(Realtime) as tap:
        await tap.peer.speak(SOUND, last=False)
        await tap.peer.done(1, "incomplete", reason=reason)
        await tap.settle()
    assert ("safety filter" in str(tap.error), isinstance(tap.error, Unreachable)) == (filtered, False)


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("GENERATED_AUDIO_SAFETY", "safety filter"),
        ("PROHIBITED_INPUT_CONTENT", "safety filter"),
        ("MALFORMED_FUNCTION_CALL", "gave up"),
        ("NEED_MORE_INPUT", "None"),
        ("RESPONSE_REJECTED", "None"),
    ],
)
async def test_nor_is_geminis(reason, cause):
    async with tapped(GeminiLivePeer) as tap:
        await tap.peer.content(turn_complete=True, turn_complete_reason=types.TurnCompleteReason[reason])
        await tap.settle()
    assert cause in str(tap.error)


async def test_a_live_session_goes_on_after_moderation():
    async with tapped(Live) as tap:
        await tap.hear(0.1, level=0.3)
        await tap.hear(2.1)
        await tap.peer.emit("error", error=MODERATION)
        await tap.settle()
        await tap.hear(2.1)
        await tap.hear(0.1, level=0.3)
    assert (tap.error, [cut["at_s"] for cut in tap.conversation.details()["moderated"]]) == (None, [2.2])


async def test_but_a_cut_beside_the_users_speech_is_named_and_never_scored():
    async with tapped(Live) as after, tapped(Live) as before, tapped(Live) as ended:
        await after.hear(0.1, level=0.3)
        for tap in (after, before):
            await tap.peer.emit("error", error=MODERATION)
            await tap.settle()
        with pytest.raises(AgentError, match="safety filter"):
            await before.hear(0.1, level=0.3)
        await ended.peer.end("content")
        await ended.settle()
    assert all("safety filter" in str(tap.error) and "quota" not in str(tap.error) for tap in (after, ended))


async def test_live_may_take_seconds_to_give_its_last_usage():
    class Slow(Live):
        async def end(self, reason):
            await asyncio.sleep(2.2)
            await super().end(reason)

    async with tapped(Slow) as tap:
        pass
    assert tap.conversation.details()["usage"] == {"seconds": 3}


@pytest.mark.parametrize(
    ("options", "level", "proactive"),
    [
        ("", None, False),
        ("proactive=true", None, False),
        ("model=gemini-3.8-live-extended-thinking", "LOW", False),
        ("model=gemini-3.8-live-extended-thinking,thinking_level=high", "HIGH", False),
        ("model=gemini-2.5-flash-native-audio,proactive=true", None, True),
    ],
)
async def test_each_gemini_model_is_sent_the_options_that_it_takes(options, level, proactive):
    async with tapped(GeminiLivePeer, options) as tap:
        setup, _ = read_setup(tap.peer.first_message)
    thinking = setup.generation_config.thinking_config
    assert (thinking and thinking.thinking_level, bool(setup.proactivity)) == (level, proactive)
    assert (".v1alpha." in resolve(f"gemini-live:voice=Zephyr,{options}", {}).agent.url) == proactive
    assert ("cannot be turned off" in tap.agent.note) == ("2.5" not in options)


@pytest.mark.parametrize("option", ["proactive=false", "thinking_level=low"])
def test_what_the_default_gemini_model_cannot_do_is_refused(option):
    with pytest.raises(InputError, match=option.partition("=")[0]):
        resolve(f"gemini-live:{option}", {})


@pytest.mark.parametrize("named", ["&deployment=mine", ",model=mine"])
async def test_azure_is_called_as_the_openai_package_calls_it(named, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    spec = "openai-realtime:url=ws://{address}/openai/realtime?api-version=2025-04-01-preview" + named
    async with tapped(Realtime, spec=spec) as tap:
        ours = tap.peer.socket.request
        base = tap.agent.url.partition("/realtime")[0]
        client = openai.AsyncAzureOpenAI(
            azure_endpoint="http://127.0.0.1", api_version="2025-04-01-preview", websocket_base_url=base
        )
        async with client.realtime.connect(model="mine"):
            theirs = tap.peer.socket.request
    assert ours is not theirs
    assert parse_qs(urlsplit(ours.path).query) == parse_qs(urlsplit(theirs.path).query)
    assert (ours.headers["api-key"], "Authorization" in ours.headers) == (theirs.headers["api-key"], False)
    assert tap.conversation.details()["requested_model"] == "mine"


def test_an_azure_host_gets_its_key_only_when_it_is_listed(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    agent = resolve("openai-realtime:url=wss://mine.openai.azure.com/openai/v1/realtime,model=mine", {}).agent
    with pytest.raises(Unreachable, match="DUPLEX_SIM_KEY_HOSTS"):
        agent.http_headers()
    monkeypatch.setenv("DUPLEX_SIM_KEY_HOSTS", "mine.openai.azure.com")
    assert (agent.http_headers(), agent.address().endswith("?model=mine")) == ({"api-key": KEY}, True)


@pytest.fixture
def proxy(monkeypatch):
    def use(address):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "direct.invalid")
        for name in ("https_proxy", "HTTPS_PROXY", "ws_proxy", "wss_proxy"):
            monkeypatch.setenv(name, address)

    return use


def test_a_server_nearby_is_never_sent_to_the_proxy(proxy):
    proxy("http://127.0.0.1:9")
    for host in ("localhost", "127.0.0.2", "192.168.1.20", "10.0.0.7:8998", "[fd00::1]", "gpu1", "mac.local"):
        assert proxy_for(f"ws://{host}/") is None
    assert proxy_for("wss://direct.invalid/") is None
    assert proxy_for("wss://far.invalid/") == "http://127.0.0.1:9"


@pytest.mark.parametrize(("scheme", "cause"), [("http", "NO_PROXY"), ("socks5h", "python-socks")])
async def test_a_proxy_is_named_in_the_note_and_in_its_errors(scheme, cause, proxy):
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0) as broken:
        address = f"127.0.0.1:{broken.sockets[0].getsockname()[1]}"
        proxy(f"{scheme}://user:secret@{address}")
        agent = resolve("moshi:url=ws://far.invalid/api/chat", {}).agent
        await agent.load()
        with pytest.raises(Unreachable, match=cause) as error:
            await agent.open_socket(agent.url, {})
    assert all(address in text and "secret" not in text for text in (agent.note, str(error.value)))


async def test_a_server_that_speaks_only_tls_is_named_as_one():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("localhost").configure_cert(tls)
    with Server(MoshiPeer, tls=tls) as server, pytest.raises(Unreachable, match="only TLS"):
        await resolve("pcm", {}).agent.open_socket(f"ws://127.0.0.1:{server.port}/api/chat", {})
