"""Each carrier's side of a call, beyond the contract suite."""

import asyncio
import base64
import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from duplex_sim.agents.interface import Clear, EndOfUtterance, HangUp, Transfer
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.carriers.base import CallFlow
from duplex_sim.errors import InputError, RateLimited, Unreachable
from tests.adapters.peers.carriers import PEERS, ExotelPeer, PlivoPeer, TelnyxPeer, TwilioPeer, VonagePeer
from tests.adapters.wiretap import SOUND, tapped

every_carrier = pytest.mark.parametrize("kind", PEERS)
STREAM = '<Connect><Stream url="{}"><Parameter name="shop" value="A &amp; B"/></Stream></Connect>'


@contextlib.asynccontextmanager
async def called(options="", kind=TwilioPeer):
    async with tapped(kind, options) as tap:
        await tap.hear(0.1)
        yield tap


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


@every_carrier
async def test_a_mark_comes_back_when_the_audio_before_it_has_played(kind):
    async with called(kind=kind) as tap:
        await tap.peer.mark("idle")
        for name in ("first", "second"):
            await tap.peer.speak(SOUND)  # 0.2 s
            await tap.peer.mark(name)
        await tap.settle()
        for seconds, due in [(0.18, 1), (0.04, 2), (0.16, 2), (0.04, 3)]:
            await tap.hear(seconds)
            assert tap.peer.marks == ["idle", "first", "second"][:due]


@every_carrier
async def test_a_clear_empties_the_buffer_and_returns_the_waiting_marks_except_at_plivo(kind):
    cut = [] if kind is PlivoPeer else ["cut"]
    async with called(kind=kind) as tap:
        await tap.peer.speak(SOUND.repeat(20))
        await tap.peer.mark("cut")
        await tap.peer.clear()
        await tap.peer.speak(SOUND)
        await tap.peer.mark("next")
        await tap.settle()
        await tap.hear(0.02)
        assert (tap.peer.marks, len(tap.sent(Clear))) == (cut, 1)
        await tap.hear(0.2)
        assert tap.peer.marks == [*cut, "next"]


@every_carrier
async def test_keys_reach_the_bot(kind):
    async with called(kind=kind) as tap:
        await tap.conversation.pressed("#")
        await tap.settle()
    assert tap.peer.keys == ["#"]


@every_carrier
@pytest.mark.parametrize(
    ("waits", "has_close_frame", "events"),
    [(True, True, [HangUp]), (True, False, [HangUp]), (False, True, [Clear, HangUp]), (False, False, [])],
    ids=["goodbye", "its handler returns", "hangs up on its goodbye", "lost in mid-speech"],
)
async def test_a_close_drops_the_speech_that_has_not_played(kind, waits, has_close_frame, events):
    async with called(kind=kind) as tap:
        await tap.peer.speak(SOUND)
        await tap.peer.mark("bye")
        await tap.settle()
        while waits and not tap.peer.marks:
            await tap.hear(0.02)
        await tap.peer.socket.close() if has_close_frame else tap.peer.socket.transport.close()
        await tap.settle()
    assert ([type(event) for event in tap.sent(Clear, HangUp)], bool(tap.error)) == (events, not events)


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
        ({"event": "playAudio"}, "plivo adapter", True),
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
    """Gives its address, and the requests that it got. An answer is an HTTP status, or a body.

    A redirect's status leads to /moved, and every answer sets a cookie.
    """
    requests, answers = [], list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            requests.append((self.command, self.path, self.headers, dict(parse_qsl(body))))
            answer = answers.pop(0)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Location", "/moved")
            self.send_header("Set-Cookie", "call=1")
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
    """Returns the address at which we would open the stream."""
    flow = CallFlow(resolve(f"twilio:url=http://{address}/voice,{options}", {}).agent, "CA1")
    return flow.stream_address((await flow.find_stream()).target)


def signature(url, form):
    return resolve("twilio:url=ws://localhost", {}).agent.signature(url, url, form)


@contextlib.asynccontextmanager
async def through_webhook(kind, *answers, options=""):
    name = kind.spec.partition(":")[0]
    with webhook(*answers) as (hook, requests):
        spec = f"{name}:url=http://{hook}/voice,stream_url=ws://{{address}}/media"
        async with tapped(kind, options, spec=spec) as tap:
            tap.requests = requests
            await tap.settle()
            yield tap


async def end_of_call(tap):
    await tap.peer.speak(SOUND)
    await tap.settle()
    await tap.hear(0.3)
    await tap.peer.socket.close()
    async with asyncio.timeout(20):
        while not (tap.error or tap.sent(HangUp, Transfer)):
            await asyncio.sleep(0.005)
    return tap.sent(HangUp, Transfer)


CONNECT = STREAM.format("wss://bot.invalid/media")
DIAL = "<Dial><Number> +12025550199 </Number></Dial>"
TRANSFER = Transfer("+12025550199")
WEBSOCKET = {"type": "websocket", "uri": "wss://bot.invalid/", "content-type": "audio/l16;rate=8000"}
PLIVO_STREAM = '<Stream bidirectional="true">wss://bot.invalid/</Stream>'
PHONE = {"type": "phone", "number": "+12025550199"}


@pytest.mark.parametrize(
    ("kind", "answers", "ending"),
    [
        (TwilioPeer, [twiml(CONNECT + "<Say>Bye.</Say><Hangup/>" + DIAL)], HangUp()),
        (TwilioPeer, [twiml(CONNECT + "<Say>Hold on.</Say>" + DIAL)], TRANSFER),
        (TwilioPeer, [twiml(CONNECT + "<Enqueue>support</Enqueue>")], Transfer("support")),
        (TwilioPeer, [twiml(CONNECT + "<Redirect>next</Redirect>"), twiml(DIAL)], TRANSFER),
        (TwilioPeer, [twiml(CONNECT.replace("<Connect", '<Connect action="/end"')), twiml(DIAL)], TRANSFER),
        (
            TwilioPeer,
            [twiml(CONNECT.replace("<Connect", '<Connect action="/end"') + DIAL), twiml("")],
            HangUp(),
        ),
        (TelnyxPeer, [twiml(CONNECT.replace("<Stream", '<Stream bidirectionalMode="rtp"') + DIAL)], TRANSFER),
        (PlivoPeer, [twiml(PLIVO_STREAM.replace(">", ' keepCallAlive="true">', 1) + DIAL)], TRANSFER),
        (PlivoPeer, [twiml(PLIVO_STREAM + '<Wait length="60"/>')], HangUp()),
        (
            VonagePeer,
            [json.dumps([{"action": "connect", "endpoint": [e]} for e in (WEBSOCKET, PHONE)])],
            TRANSFER,
        ),
    ],
)
async def test_the_call_goes_on_with_the_instructions_after_the_stream(kind, answers, ending):
    async with through_webhook(kind, *answers) as tap:
        assert (await end_of_call(tap), tap.error) == ([ending], None)


async def test_a_pause_after_the_stream_leaves_the_caller_in_silence():
    async with through_webhook(TwilioPeer, twiml(CONNECT + '<Pause length="40"/>')) as tap:
        await end_of_call(tap)
    assert (tap.delays_ms[-1], "REST API" in tap.conversation.details()["notes"][0]) == (40_000, True)


async def test_an_instruction_that_we_cannot_follow_is_no_hang_up_and_not_the_bots_failure():
    async with through_webhook(TwilioPeer, twiml(CONNECT + "<Record/>")) as tap:
        assert (await end_of_call(tap), type(tap.error)) == ([], Unreachable)


async def test_a_webhook_that_stalls_after_the_stream_names_the_timeout_that_ran_out():
    async with through_webhook(TwilioPeer, twiml(CONNECT + "<Redirect>next</Redirect>")) as tap:
        tap.agent.handshake_timeout_s, tap.agent.fetch = 0.05, lambda *_: asyncio.Future()
        assert await end_of_call(tap) == []
    assert re.search(r"0\.05 s.*raise handshake_timeout_s", str(tap.error)), tap.error


async def test_a_webhook_can_redirect_keep_a_cookie_and_play_a_menu_first():
    menu = twiml('<Gather action="/choice"><Say>Press 2.</Say></Gather>' + CONNECT)
    async with through_webhook(TwilioPeer, 307, 302, menu) as tap:
        first, moved, fetched = tap.requests
    assert (moved[0], moved[1], moved[3], moved[2]["Cookie"]) == ("POST", "/moved", first[3], "call=1")
    assert (fetched[0], "CallSid=" in fetched[1], first[3]["FromCountry"]) == ("GET", True, "US")
    async with through_webhook(TwilioPeer, menu, twiml(CONNECT), options="digits=2") as tap:
        assert (tap.requests[1][1], tap.requests[1][3]["Digits"]) == ("/choice", "2")


async def test_requests_are_signed_for_the_addresses_that_the_bot_knows(monkeypatch):
    monkeypatch.setenv("TWILIO_AUTH_TOKEN", "not-a-real-token")
    monkeypatch.setenv("DUPLEX_SIM_KEY_HOSTS", "bot.invalid")
    answers = twiml("<Redirect>https://bot.invalid/next</Redirect>"), twiml(CONNECT)
    async with through_webhook(TwilioPeer, *answers, options="public_url=https://bot.invalid") as tap:
        signed = [(f"https://bot.invalid{path}", form, headers) for _, path, headers, form in tap.requests]
    for url, form, headers in [*signed, ("wss://bot.invalid/media", {}, tap.peer.socket.request.headers)]:
        assert headers["X-Twilio-Signature"] == signature(url, form)["X-Twilio-Signature"]
    with webhook(twiml(CONNECT)) as (hook, _):
        assert await follow(hook, "public_url=https://bot.invalid") == f"ws://{hook}/media"


async def test_the_webhook_or_the_address_chooses_the_audio_format():
    ncco = json.dumps(
        [{"action": "talk"}, {"action": "connect", "endpoint": [WEBSOCKET | {"headers": {"a": 1}}]}]
    )
    async with through_webhook(VonagePeer, ncco) as vonage:
        await vonage.settle()
    assert vonage.peer.start == {
        "event": "websocket:connected",
        "content-type": "audio/l16;rate=8000",
        "a": 1,
    }
    async with tapped(ExotelPeer, spec="exotel:url=ws://{address}/ws?sample-rate=16000&shop=1") as exotel:
        await exotel.hear(0.06)
    assert [len(base64.b64decode(media["payload"])) for media in exotel.peer.got("media")] == [640] * 3
    assert exotel.peer.start["custom_parameters"] == {"shop": "1"}


@pytest.mark.parametrize(
    ("kind", "answer", "cause"),
    [
        (TelnyxPeer, twiml(CONNECT), "bidirectionalMode"),
        (
            TelnyxPeer,
            twiml(CONNECT.replace("<Stream", '<Stream bidirectionalMode="rtp" bidirectionalCodec="OPUS"')),
            "OPUS",
        ),
        (PlivoPeer, twiml(CONNECT), "twilio or telnyx adapter"),
        (PlivoPeer, twiml(PLIVO_STREAM), "keepCallAlive"),
        (VonagePeer, twiml(CONNECT), "not an NCCO"),
        (VonagePeer, '{"action": "talk"}', "not an NCCO"),
    ],
)
async def test_a_stream_that_we_cannot_play_is_not_the_bots_failure(kind, answer, cause):
    with pytest.raises(Unreachable, match=cause):
        async with through_webhook(kind, answer):
            pass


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
        assert await follow(hook) == used.format(hook)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (403, "TWILIO_AUTH_TOKEN"),
        (426, "write ws://"),
        ("<!DOCTYPE html><html></html>", "not TwiML"),
        ('{"status": "ok"}', "not TwiML"),
        ('<!DOCTYPE r [<!ENTITY a "b">]><Response>&a;</Response>', "not TwiML"),
        (twiml(""), "holds nothing"),
        (twiml("<Gather/>"), "digits=KEYS"),
        (twiml("<Record/>" + CONNECT), "holds <Record>"),
        (twiml('<Start><Stream url="ws://127.0.0.1:1"/></Start>'), "only listens"),
        (twiml("<Connect><ConversationRelay/></Connect>"), "ConversationRelay"),
        (twiml("<Dial><Sip>sip:bot@bot.invalid</Sip></Dial>"), "sip adapter"),
        (twiml(STREAM.format("/media")), "not a WebSocket address"),
        (twiml("<Redirect>ftp://127.0.0.1:1/voice</Redirect>"), "not an HTTP address"),
        (twiml("<Redirect>/voice</Redirect>"), "maximum of 5"),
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
