"""Twilio's side of a call, beyond the contract suite."""

import asyncio
import base64
import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from duplex_sim.agents.interface import Clear, EndOfUtterance, HangUp
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.twilio import find_stream, signature
from duplex_sim.errors import InputError, RateLimited, Unreachable
from tests.adapters.peers.twilio import TwilioPeer
from tests.adapters.wiretap import SOUND, tapped

STREAM = '<Connect><Stream url="{}"><Parameter name="shop" value="A &amp; B"/></Stream></Connect>'


@contextlib.asynccontextmanager
async def called(options=""):
    async with tapped(TwilioPeer, options) as tap:
        await tap.hear(0.1)
        yield tap


def marks(tap):
    return [mark["name"] for mark in tap.peer.got("mark")]


async def test_the_messages_have_twilios_shape():
    async with called("parameters=to=+15550100&note=a%26b") as tap:
        await tap.conversation.pressed("#")
    await asyncio.sleep(0.02)
    connected, *numbered = tap.peer.messages
    assert connected == {"event": "connected", "protocol": "Call", "version": "1.0.0"}
    assert [message["event"] for message in numbered] == ["start", *["media"] * 5, "dtmf", "stop"]
    assert [message["sequenceNumber"] for message in numbered] == list("12345678")
    start = tap.peer.start
    assert {message["streamSid"] for message in numbered} == {start["streamSid"]}
    assert re.fullmatch(r"(..[0-9a-f]{32}){3}", start["streamSid"] + start["callSid"] + start["accountSid"])
    assert start["mediaFormat"] == {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    assert start["customParameters"] == {"to": "+15550100", "note": "a&b", "prompt": "Be brief."}
    silence = base64.b64encode(b"\xff" * 160).decode()
    assert tap.peer.got("media")[2] == {
        "track": "inbound",
        "chunk": "3",
        "timestamp": "40",
        "payload": silence,
    }
    assert tap.peer.got("dtmf") == [{"track": "inbound_track", "digit": "#"}]


async def test_a_mark_comes_back_when_the_audio_before_it_has_played():
    async with called() as tap:
        await tap.peer.say("mark", mark={"name": "idle"})
        for name in ("first", "second"):
            await tap.peer.speak(SOUND)  # 0.2 s
            await tap.peer.say("mark", mark={"name": name})
        await tap.settle()
        for seconds, due in [(0.18, 1), (0.04, 2), (0.16, 2), (0.04, 3)]:
            await tap.hear(seconds)
            assert marks(tap) == ["idle", "first", "second"][:due]


async def test_a_clear_returns_the_waiting_marks_and_empties_the_buffer():
    async with called() as tap:
        await tap.peer.speak(SOUND.repeat(20))
        await tap.peer.say("mark", mark={"name": "cut"})
        await tap.peer.say("clear")
        await tap.peer.speak(SOUND)
        await tap.peer.say("mark", mark={"name": "next"})
        await tap.settle()
        await tap.hear(0.02)
        assert (marks(tap), len(tap.sent(Clear))) == (["cut"], 1)
        await tap.hear(0.2)
        assert marks(tap) == ["cut", "next"]


async def test_a_short_gap_does_not_end_an_utterance_and_a_long_one_does():
    async with called() as tap:
        await tap.peer.speak(SOUND)
        await tap.settle()
        await tap.hear(0.5)
        assert not tap.sent(EndOfUtterance)
        await tap.hear(0.1)
        assert len(tap.sent(EndOfUtterance)) == 1


@pytest.mark.parametrize(("speaks", "code", "hangs_up"), [(1, 1000, 1), (0, 1000, 0), (1, 1011, 0)])
async def test_only_a_normal_close_after_speech_is_a_hang_up(speaks, code, hangs_up):
    async with called() as tap:
        await tap.peer.speak(SOUND * speaks)
        await tap.peer.socket.close(code)
        await tap.settle()
    assert (len(tap.sent(HangUp)), tap.error is None) == (hangs_up, hangs_up)


@pytest.mark.parametrize(
    ("message", "cause", "ours"),
    [
        (b"\x12\x00", "pipecat adapter", True),
        ({"type": "session.created"}, "openai-realtime", True),
        ({"event": "playAudio"}, "Plivo", True),
        ({"event": "clear"}, "streamSid", False),
        (1008, "TWILIO_AUTH_TOKEN", True),
    ],
)
async def test_the_wrong_kind_of_server_is_named(message, cause, ours):
    async with called() as tap:
        if isinstance(message, int):
            await tap.peer.socket.close(message)
        else:
            await tap.peer.socket.send(message if isinstance(message, bytes) else json.dumps(message))
        await tap.settle()
    assert (cause in str(tap.error), isinstance(tap.error, Unreachable)) == (True, ours), tap.error


async def test_a_bot_that_sends_nothing_gets_a_note():
    async with called() as tap:
        assert "sent nothing at all" in tap.conversation.details()["notes"][0]


@contextlib.contextmanager
def webhook(*answers):
    """Gives its address, and the requests that it got. An answer is an HTTP status, or a body."""
    requests, answers = [], list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            requests.append((self.command, self.path, self.headers, dict(parse_qsl(body))))
            answer = answers.pop(0)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def twiml(verbs):
    return f'\n  <?xml version="1.0" encoding="UTF-8"?><Response>{verbs}</Response>'


async def follow(address, options=""):
    return await find_stream(resolve(f"twilio:url=http://{address}/voice,{options}", {}).agent, "CA1")


async def test_a_call_goes_through_the_webhook_to_the_stream(monkeypatch):
    monkeypatch.setenv("TWILIO_AUTH_TOKEN", "not-a-real-token")
    answers = twiml("<Say>Wait.</Say><Redirect>next</Redirect>"), twiml(STREAM.format("wss://a.invalid/x"))
    with webhook(*answers) as (hook, requests):
        spec = f"twilio:url=http://{hook}/voice,stream_url=ws://{{address}}/media"
        async with tapped(TwilioPeer, "caller=+15550123", spec=spec) as tap:
            await tap.hear(0.1)
    assert [request[:2] for request in requests] == [("POST", "/voice"), ("POST", "/next")]
    _, _, headers, form = requests[1]
    assert (form["CallSid"], form["From"]) == (tap.peer.start["callSid"], "+15550123")
    assert headers["X-Twilio-Signature"] == signature(f"http://{hook}/next", form)["X-Twilio-Signature"]
    assert "X-Twilio-Signature" in tap.peer.socket.request.headers
    assert tap.peer.start["customParameters"] == {"shop": "A & B"}
    assert "<Say>" in tap.conversation.details()["notes"][0]


def test_the_signature_is_that_of_twilios_own_library_and_goes_only_where_keys_may(monkeypatch):
    url, form = "https://bot.example.com/voice?shop=1", {"To": "+15550100", "CallSid": "CA1", "From": "Zoë"}
    monkeypatch.setenv("TWILIO_AUTH_TOKEN", "not-a-real-token")
    assert signature(url, form) == {}
    monkeypatch.setenv("DUPLEX_SIM_KEY_HOSTS", "bot.example.com")
    assert signature(url, form) == {"X-Twilio-Signature": "h4tB+LZJuh/1w9hiGOT4B2xuJPc="}


@pytest.mark.parametrize(
    ("written", "used"),
    [
        ("wss://127.0.0.1/media?token=1", "ws://{}/media"),
        ("wss://127.0.0.1:1/media", "wss://127.0.0.1:1/media"),
        ("wss://bot.invalid/media", "wss://bot.invalid/media"),
    ],
)
async def test_a_bot_with_no_tls_that_names_itself_is_reached_without(written, used):
    with webhook(twiml(STREAM.format(written))) as (hook, _):
        assert (await follow(hook)).url == used.format(hook)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (403, "TWILIO_AUTH_TOKEN"),
        (426, "write ws://"),
        ("<!DOCTYPE html><html></html>", "not TwiML"),
        ('{"status": "ok"}', "not TwiML"),
        ('<!DOCTYPE r [<!ENTITY a "b">]><Response>&a;</Response>', "not TwiML"),
        (twiml(""), "holds nothing"),
        (twiml("<Gather/>" + STREAM.format("ws://127.0.0.1:1")), "holds <Gather>"),
        (twiml('<Start><Stream url="ws://127.0.0.1:1"/></Start>'), "only listens"),
        (twiml("<Connect><ConversationRelay/></Connect>"), "ConversationRelay"),
        (twiml("<Dial><Sip>sip:bot@bot.invalid</Sip></Dial>"), "sip adapter"),
        (twiml(STREAM.format("/media")), "no WebSocket address"),
        (twiml("<Redirect>ftp://127.0.0.1:1/voice</Redirect>"), "no HTTP address"),
        (twiml("<Redirect>/voice</Redirect>"), "limit of 5"),
        (twiml('<Reject reason="busy"/>'), "busy"),
    ],
)
async def test_a_webhook_that_leads_to_no_stream_says_why(answer, cause):
    with webhook(*[answer] * 6) as (hook, _), pytest.raises(Unreachable, match=cause) as raised:
        await follow(hook)
    assert isinstance(raised.value, RateLimited) == (cause == "busy")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("url=localhost:7860", "Give its webhook"),
        ("url=ws://localhost/ws,parameters=shop", "NAME=VALUE"),
        ("url=ws://localhost/ws,stream_url=ws://localhost/ws", "goes with a webhook"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        resolve(f"twilio:{options}", {})
