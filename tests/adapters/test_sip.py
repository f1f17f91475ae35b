"""The contract again, over SIP, and what is SIP's own."""

import asyncio
import io
import re
import socket
import struct
import sys

import numpy as np
import pytest
import soundfile

from duplex_sim.agents.interface import Audio, Clear, HangUp, Transfer
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.encoding import AudioFormat
from duplex_sim.errors import AgentError, InputError, RateLimited, Unreachable
from tests.adapters.sip_server import (
    LOUD,
    PASSWORD,
    QUIET,
    FarEnd,
    calling,
    dialled,
    header,
    is_authorised,
)


async def failure_of(call):
    try:
        async with call as tap:
            await tap.hear(0.1)
            await tap.conversation.finish()
    except AgentError as error:
        return error
    pytest.fail("The call went well.")


@pytest.mark.parametrize(("law", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_g711_agrees_with_libsndfile(law, subtype):
    codes = bytes(range(256))
    levels, _ = soundfile.read(
        io.BytesIO(codes), -1, samplerate=8000, channels=1, format="RAW", subtype=subtype
    )
    g711 = AudioFormat(law, 8000)
    assert g711.decode(codes).tolist() == levels.tolist()
    assert g711.decode(g711.encode(levels.astype(np.float32))).tolist() == levels.tolist()


@pytest.mark.parametrize(("formats", "silence", "tcp"), [("0 96", b"\xff", False), ("8 96", b"\xd5", True)])
async def test_a_call_from_invite_to_bye(formats, silence, tcp):
    far = FarEnd(formats=formats, extra="Record-Route: <sip:far;lr>, <sip:near;lr>\r\n")
    async with calling(far, "headers=X-Shop=A%26B,prompt_header=X-Prompt", tcp) as tap:
        far.speak(LOUD, LOUD)
        await tap.hear(0.1)
    invite, ack, bye = far.messages
    assert (header(invite, "X-Shop"), header(invite, "X-Prompt")) == ("A&B", "Be%20brief.")
    assert header(invite, "Via").startswith(f"SIP/2.0/{'TCP' if tcp else 'UDP'} 127.0.0.1:")
    assert [header(message, "CSeq") for message in far.messages] == ["1 INVITE", "1 ACK", "2 BYE"]
    for message in (ack, bye):
        assert message.split()[1] == "sip:own@127.0.0.1;state=a%20b"
        assert header(message, "Route").startswith("<sip:near;lr>")
        assert header(message, "To").endswith(";tag=far")
    assert [(packet.kind, packet.payload) for packet in far.packets] == [(int(formats[0]), silence * 160)] * 5
    assert [len(audio.samples) for audio in tap.sent(Audio)] == [160, 160]


async def test_a_proxys_challenge_and_the_servers_are_answered_and_acknowledged(monkeypatch):
    monkeypatch.setenv("SIP_PASSWORD", PASSWORD)
    async with calling(far := FarEnd(407, 401, 200), "user=alice,headers=X-Shop=1"):
        pass
    first, _, last = far.got("INVITE")
    assert is_authorised(last, "Proxy-Authorization")
    assert is_authorised(last, "Authorization")
    assert (header(last, "X-Shop"), header(last, "To")) == ("1", header(first, "To"))
    assert (len(far.got("ACK")), header(far.got("ACK")[0], "Via")) == (3, header(first, "Via"))


@pytest.mark.parametrize(("trusted", "invites"), [(True, 2), (False, 1)])
async def test_a_password_is_tried_once_and_only_where_keys_may_go(trusted, invites, monkeypatch):
    monkeypatch.setenv("SIP_PASSWORD", PASSWORD)
    if not trusted:
        monkeypatch.setattr("duplex_sim.credentials.LOOPBACK", ())
    error = await failure_of(calling(far := FarEnd(401)))
    assert (type(error), "SIP_PASSWORD" in str(error), len(far.got("INVITE"))) == (Unreachable, True, invites)


@pytest.mark.parametrize("first", [486, None], ids=["busy", "lost"])
async def test_a_busy_server_and_a_lost_invite_are_tried_again(first):
    async with calling(far := FarEnd(first, 200)):
        pass
    assert len({header(invite, "Call-ID") for invite in far.got("INVITE")}) == (2 if first else 1)


@pytest.mark.parametrize(
    ("far", "kind", "cause"),
    [
        (FarEnd(404), Unreachable, "before the @"),
        (FarEnd(302), Unreachable, "Dial <sip:own@"),
        (FarEnd(503), RateLimited, "busy"),
        (FarEnd(formats="9"), Unreachable, "wants RTP/AVP G722"),
        (FarEnd(profile="RTP/SAVP"), Unreachable, "without SRTP"),
        (FarEnd(), Unreachable, "no audio came"),
    ],
)
async def test_a_call_that_cannot_be_had_is_not_the_agents_failure(far, kind, cause):
    error = await failure_of(calling(far))
    assert (type(error), cause in str(error)) == (kind, True), error
    assert len(far.got("BYE")) == (far.answers == [200])


@pytest.mark.parametrize(
    ("status", "kind", "cause"), [(None, Unreachable, "firewall"), (180, AgentError, "rang")]
)
async def test_no_answer(status, kind, cause):
    error = await failure_of(calling(far := FarEnd(status), "handshake_timeout_s=0.4"))
    assert (type(error), cause in str(error), len(far.got("CANCEL"))) == (kind, True, status == 180)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM])
async def test_a_closed_port_is_reported_at_once(kind):
    with socket.socket(type=kind) as deaf:
        deaf.bind(("127.0.0.1", 0))  # held, so that no other server can take the port
        uri = f"sip:bot@127.0.0.1:{deaf.getsockname()[1]}"
        if kind == socket.SOCK_DGRAM:
            deaf.connect(deaf.getsockname())  # it now refuses everyone else
        error = await failure_of(dialled(f"sip:uri={uri}{';transport=tcp' * (kind == socket.SOCK_STREAM)}"))
    assert (type(error), "Check that the server is running" in str(error)) == (Unreachable, True)


async def test_a_web_server_is_named():
    far = FarEnd()
    far.take = lambda _: far.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    error = await failure_of(calling(far, tcp=True))
    assert (type(error), "twilio adapter" in str(error)) == (Unreachable, True)


async def test_ringing_tones_are_not_the_agents_speech():
    async def pick_up():
        while not far.got("INVITE"):
            await asyncio.sleep(0.005)
        far.speak(LOUD, LOUD)
        await asyncio.sleep(0.05)
        far.respond(far.got("INVITE")[0], 200)

    far, picking_up = FarEnd(183), asyncio.create_task(pick_up())
    async with calling(far) as tap:
        await tap.hear(0.1)
    await picking_up
    assert tap.events == []


async def test_keys_go_as_rfc_4733_events_in_place_of_the_audio():
    async with calling(far := FarEnd()) as tap:
        for key in "4#":
            await tap.conversation.pressed(key)
        await tap.hear(0.3, level=0.2)
    began = far.packets[0].timestamp
    events = [
        (p.timestamp - began, p.marker, *struct.unpack("!BBH", p.payload)) for p in far.packets if p.kind
    ]
    assert {packet.kind for packet in far.packets} == {0, 96}
    assert events == [
        (at, count == 1, code, 10 + 128 * (count == 5), count * 160)
        for at, code in [(0, 4), (1120, 11)]
        for count in (1, 2, 3, 4, 5, 5, 5)
    ]
    assert [p.timestamp - began for p in far.packets if not p.kind] == [800, 960, 1920, 2080, 2240]


async def test_a_server_that_takes_no_keys_says_so():
    async with calling(FarEnd(formats="0")) as tap:
        with pytest.raises(Unreachable, match="telephone-event"):
            await tap.conversation.pressed("4")


@pytest.mark.parametrize(
    ("audio", "reason", "cause"),
    [
        (LOUD, "Q.850;cause=16", None),
        (QUIET, "", "before it had spoken"),
        (LOUD, "Q.850;cause=41", "was lost"),
    ],
    ids=["goodbye", "mute", "failure"],
)
async def test_only_a_normal_bye_after_speech_is_a_hang_up(audio, reason, cause):
    async with calling(far := FarEnd()) as tap:
        await tap.hear(0.02)
        far.speak(audio, audio, audio)
        far.request("BYE", f"Reason: {reason}\r\n" if reason else "")
        await tap.settle()
        await tap.settle()
    assert (len(far.got("SIP/2.0 200")), far.got("BYE"), len(tap.sent(Audio))) == (1, [], 3)
    assert (len(tap.sent(HangUp)), cause in str(tap.error) if cause else tap.error) == (
        not cause,
        cause and True,
    )


async def test_a_server_may_close_its_connection_right_after_its_bye():
    async with calling(far := FarEnd(), tcp=True) as tap:
        far.speak(LOUD)
        far.request("BYE")
        far.stream.close()
        await tap.settle()
        await tap.settle()
    assert (len(tap.sent(HangUp)), tap.error) == (1, None)


async def test_a_hold_stops_our_audio():
    async with calling(far := FarEnd()) as tap:
        for direction in ("sendonly", "sendrecv"):
            far.request("INVITE", sdp=far.sdp(direction))
            await tap.settle()
            await tap.hear(0.1)
    held, resumed = far.got("SIP/")
    assert ("a=recvonly" in held, "a=sendrecv" in resumed, len(far.packets)) == (True, True, 5)


async def test_a_refer_is_a_transfer():
    async with calling(far := FarEnd()) as tap:
        far.speak(LOUD)
        far.request("REFER", "Refer-To: <tel:+12025550199>\r\n")
        await tap.settle()
        far.request("BYE")
        await tap.settle()
    assert (tap.sent(Transfer, HangUp), len(far.got("SIP/2.0 202"))) == ([Transfer("tel:+12025550199")], 1)


async def test_a_server_that_waits_for_the_result_of_its_refer_is_told():
    async with calling(far := FarEnd()) as tap:
        far.request("REFER", "Refer-To: sip:desk@127.0.0.1\r\n")
        await tap.settle()
    notify, bye = far.messages[-2:]
    assert (header(notify, "Event"), notify.endswith("SIP/2.0 200 OK\r\n"), bye[:3]) == ("refer", True, "BYE")


async def test_a_bye_drops_the_speech_that_was_sent_ahead():
    async with calling(far := FarEnd()) as tap:
        await tap.hear(0.02)
        far.speak(*[LOUD] * 150)
        await tap.settle()
        far.request("BYE")
        await tap.settle()
    assert tap.sent(Clear, HangUp) == [Clear(), HangUp()]


async def test_a_bye_from_another_port_is_answered_there_and_a_strangers_message_is_ignored():
    async with calling(far := FarEnd()) as tap:
        far.speak(LOUD)
        port = int(header(far.got("INVITE")[0], "Contact").strip("<>").rpartition(":")[2])
        with socket.socket(type=socket.SOCK_DGRAM) as other:
            other.connect(("127.0.0.1", port))
            other.settimeout(10)
            other.send(b"not SIP")
            far.write = other.send
            far.request("BYE")
            await tap.settle()
            assert other.recv(2000).startswith(b"SIP/2.0 200")
    assert (tap.sent(HangUp), tap.error) == ([HangUp()], None)


async def test_after_an_offer_that_we_refuse_the_call_goes_on():
    async with calling(far := FarEnd()) as tap:
        far.request("INVITE", sdp=far.sdp().replace("AVP 0 96", "AVP 9"))
        await tap.settle()
        await tap.hear(0.1)
    assert (len(far.got("SIP/2.0 488")), len(far.packets), tap.error) == (1, 5, None)


async def test_a_server_whose_sdp_names_another_address_is_sent_audio_where_its_own_comes_from():
    far = FarEnd()
    with socket.socket(type=socket.SOCK_DGRAM) as unread:
        unread.bind(("127.0.0.1", 0))
        far.sdp = lambda: re.sub(r"audio \d+", f"audio {unread.getsockname()[1]}", FarEnd.sdp(far))
        async with calling(far) as tap:
            far.speak(QUIET)
            await tap.settle()
            await tap.hear(0.1)
    assert (len(far.packets), "SDP" in tap.conversation.details()["notes"][0]) == (5, True)


@pytest.mark.parametrize(
    ("silence_first", "alive", "cause"),
    [(0, True, None), (0, False, "answered nothing"), (30, True, "sent no audio for its reply")],
    ids=["suppresses silence", "died", "lost its media"],
)
async def test_audio_that_stops_is_a_yield_only_from_a_live_server_that_suppresses_silence(
    silence_first, alive, cause
):
    async with calling(far := FarEnd(), "silence_timeout_s=0.6") as tap:
        far.speak(*[QUIET] * silence_first, LOUD)
        await tap.hear(0.02)
        far.alive = alive
        if cause:
            with pytest.raises(AgentError, match=cause):
                await tap.conversation.finish()
        else:
            await tap.conversation.finish()
            assert far.got("OPTIONS")
        far.alive = True


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("uri=bot@localhost", "like sip:bot@HOST"),
        ("uri=ws://localhost/media", "twilio adapter"),
        ("uri=sip:bot@localhost:99999", "like sip:bot@HOST"),
        ("uri=sips:bot@localhost", "only UDP and TCP"),
        ("uri=sip:bot:hunter2@localhost", "SIP_PASSWORD"),
        ("uri=sip:bot@localhost,headers=X-A=1%0D%0AVia: x", "one line"),
        ("uri=sip:bot@localhost,headers=From=me", "Name it X-"),
        ("uri=sip:bot@localhost,caller=+1 202", "no spaces"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause) as raised:
        resolve(f"sip:{options}", {})
    assert "hunter2" not in str(raised.value)


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiosipua", None)
    with pytest.raises(InputError, match=r"needs the \[sip\] extra"):
        resolve("sip:uri=sip:bot@localhost", {})
