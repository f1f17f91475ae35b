"""The traps of OpenAI's two protocols. A hand-moved clock plays the audio out, so heard lengths are exact."""

import asyncio
import contextlib
import json
from types import SimpleNamespace

import numpy as np
import pytest
from websockets.asyncio.server import serve

from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote.openai_realtime import OpenAIRealtime
from duplex_sim.audio.samples import silence
from duplex_sim.engine.line import RecordedLine
from duplex_sim.errors import AgentError, InputError, Unreachable
from duplex_sim.recording.format import AudioArrived, Cleared, TextArrived, UtteranceEnded
from duplex_sim.recording.journal import EventLog
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import RATE, TICK
from tests.adapters.peers.openai_live import Live
from tests.adapters.peers.openai_realtime import BetaRealtime, MinimalRealtime, Realtime

SECOND = np.full(RATE, 0.25, dtype=np.float32)


class Call:
    """The test speaks for the server through `peer`, and moves time with `play`."""

    def __init__(self, agent, prompt):
        self.position, self.told = 0, []
        clock = SimpleNamespace(mode="wall", now=lambda: self.position)
        self.log = EventLog()
        self.line = RecordedLine(Case.unscripted("a", prompt), clock, RATE, self.log, self.told.append)
        self.conversation = agent.open(self.line)

    async def exchange(self):
        with contextlib.suppress(Exception):  # a pong comes only after all that went before it
            await (await self.peer.socket.ping())
        await asyncio.sleep(0.02)

    async def play(self, milliseconds):
        """Returns how many of those milliseconds held sound."""
        await self.exchange()
        sound = sum(np.count_nonzero(self.line.play()) for _ in range(milliseconds // 20))
        self.position += milliseconds // 20 * TICK
        while self.told:
            await self.conversation.played(self.told.pop(0))
        await self.exchange()
        return sound * 1000 // RATE

    def logged(self, kind):
        return [entry for entry in self.log.news if isinstance(entry, kind)]

    @property
    def truncations(self):
        return [(event["item_id"], event["audio_end_ms"]) for event in self.peer.events[1:]]


@contextlib.asynccontextmanager
async def calling(kind=Realtime, options="", prompt="Be brief."):
    async def handle(socket):
        call.peer = kind(socket)
        await call.peer.greet()
        async for _ in call.peer.listen():
            pass

    async with serve(handle, "127.0.0.1", 0) as server:
        spec = kind.spec.format(address=f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        call = Call(resolve(f"{spec},{options}", {}).agent, prompt)
        try:
            await call.conversation.start()
            yield call
        finally:
            call.line.close()
            await call.conversation.close()


def echoing(**changes):
    class Stubborn(Realtime):
        async def greet(self):
            await self.emit("session.updated", session=await self.settings() | changes)

    return Stubborn


@pytest.mark.parametrize("kind", [Realtime, BetaRealtime])
async def test_a_barge_in_after_response_done_truncates_that_item_at_its_own_heard_length(kind):
    async with calling(kind) as call:
        await call.peer.speak(SECOND, "One.")
        assert await call.play(1500) == 1000
        await call.peer.user_starts()  # nothing is playing
        await call.peer.speak(np.tile(SECOND, 4), "Two.", number=2)
        assert await call.play(700) == 700
        await call.peer.user_starts()
        assert await call.play(500) == 0
    assert (call.truncations, len(call.logged(Cleared)), call.line.failure) == ([("i2", 700)], 1, None)
    assert [entry.text for entry in call.logged(TextArrived)] == ["One.", "Two."]
    assert call.conversation.details()["usage"]["output_token_details.audio_tokens"] == 30


@pytest.mark.parametrize("kind", [Realtime, MinimalRealtime])
async def test_late_audio_of_a_cut_reply_is_dropped_and_the_next_reply_is_not(kind):
    async with calling(kind) as call:
        await call.peer.speak(SECOND[:5000], last=False)
        assert await call.play(400) == 208
        await call.peer.user_starts()
        await call.peer.speak(SECOND, last=False)
        await call.peer.done(1, "cancelled", reason="turn_detected")
        assert await call.play(400) == 0
        await call.peer.user_stops()
        await call.peer.speak(SECOND, number=2)
        assert await call.play(1200) == 1000
    assert call.truncations == ([("i1", 208)] if kind is Realtime else [])


async def test_a_response_that_is_cut_before_its_first_audio_is_never_played():
    async with calling() as call:
        await call.peer.speak(SECOND[:0], last=False)
        await call.peer.user_starts()
        await call.peer.speak(SECOND)
        assert (await call.play(400), call.truncations) == (0, [])


@pytest.mark.parametrize("announces", [True, False])
async def test_a_server_may_use_the_same_ids_for_every_reply(announces):
    async with calling() as call:
        call.peer.started = set() if announces else {1}
        for _ in range(2):
            await call.peer.speak(SECOND)
            assert await call.play(200) == 200
            await call.peer.user_starts()
            await call.peer.user_stops()
            assert await call.play(200) == 0
            call.peer.started = set() if announces else {1}
    assert call.truncations == [("i1", 200)] * 2


async def test_each_item_of_a_response_is_truncated_by_itself():
    async with calling() as call:
        for item in ("a", "b"):
            ids = {"response_id": "r", "item_id": item, "output_index": 0, "content_index": 0}
            await call.peer.emit("response.output_audio.delta", delta="AQEB" * 16_000, **ids)
            await call.peer.emit("response.output_audio.done", **ids)
        await call.play(300)
        await call.peer.user_starts()
        await call.play(20)
    assert call.truncations == [("a", 300), ("b", 0)]


async def test_deltas_may_split_a_sample():
    async with calling(MinimalRealtime) as call:
        for _ in range(2):
            await call.peer.emit("response.audio.delta", delta="AQEB")
        await call.peer.done(1)
        await call.play(20)
    assert (sum(chunk.length for chunk in call.logged(AudioArrived)), call.line.failure) == (3, None)
    assert len(call.logged(UtteranceEnded)) == 1


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (Realtime, "yields=false"),
        (
            echoing(audio={"input": {"turn_detection": {"type": "server_vad", "interrupt_response": False}}}),
            "",
        ),
    ],
)
async def test_without_interruption_nothing_is_flushed(kind, options):
    async with calling(kind, options) as call:
        await call.peer.speak(SECOND)
        await call.peer.user_starts()
        assert await call.play(1000) == 1000
    assert call.conversation.details()["flush"] == "never"


@pytest.mark.parametrize(
    ("error", "fatal"),
    [
        ({"type": "invalid_request_error", "message": "Too long.", "event_id": "truncate_1"}, False),
        ({"type": "unknown_event", "message": "Unknown type conversation.item.truncate"}, False),
        ({"type": "invalid_request_error", "message": "Idle.", "code": "response_cancel_not_active"}, False),
        ({"type": "server_error", "message": "Out of memory."}, True),
        ({"type": "invalid_request_error", "message": "Over.", "code": "session_expired"}, True),
    ],
)
async def test_only_errors_about_stopping_a_reply_are_harmless(error, fatal):
    async with calling() as call:
        await call.peer.speak(SECOND)
        await call.peer.user_starts()
        await call.play(20)
        await call.peer.emit("error", error=error)
        await call.exchange()
    (words,) = [str(call.line.failure)] if fatal else call.conversation.details()["ignored_errors"]
    assert (error["message"] in words, call.line.failure is not None) == (True, fatal)
    assert isinstance(call.line.failure, Unreachable) == (error.get("code") == "session_expired")


async def test_a_failed_response_is_an_error_and_not_a_silent_agent():
    async with calling() as call:
        await call.peer.done(1, "failed", error={"code": "insufficient_quota"})
        await call.exchange()
    assert "insufficient_quota" in str(call.line.failure)


async def test_a_reply_that_stalls_is_an_error_though_the_socket_lives():
    async with calling(options="silence_timeout_s=0.1") as call:
        await call.peer.speak(SECOND, last=False)
        await call.exchange()
        with pytest.raises(AgentError, match="went quiet"):
            await call.conversation.finish()
        with pytest.raises(AgentError, match=r"went quiet.* in mid-reply"):
            await call.conversation.hear(silence(TICK))


@pytest.mark.parametrize("kind", [Realtime, BetaRealtime])
@pytest.mark.parametrize(
    ("options", "sent"),
    [("endpoint_ms=0", '"silence_duration_ms": 0'), ("vad=semantic,eagerness=low", '"eagerness": "low"')],
)
async def test_the_options_and_an_empty_prompt_reach_the_server(kind, options, sent):
    async with calling(kind, f"{options},voice=cedar", prompt="") as call:
        session, request = call.peer.events[0]["session"], call.peer.socket.request
    assert (session["instructions"], "type" in session) == ("", kind is Realtime)
    assert sent in json.dumps(session)
    assert '"voice": "cedar"' in json.dumps(session)
    assert (request.path, "Authorization" in request.headers) == (
        "/v1/realtime?model=gpt-realtime-2.1",
        False,
    )


async def test_beta_can_be_asked_for():
    class Unannounced(BetaRealtime):
        greeting = ()

    async with calling(Unannounced, "beta=true") as call:
        assert call.peer.socket.request.headers["OpenAI-Beta"] == "realtime=v1"
    assert call.conversation.details()["dialect"] == "beta"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"instructions": "You are cheerful."}, "kept its own prompt"),
        ({"audio": {"output": {"format": {"type": "audio/pcmu"}}}}, "24 kHz PCM16"),
    ],
)
async def test_a_setting_that_the_server_overrules_is_an_error(changes, cause):
    with pytest.raises(AgentError, match=cause):
        async with calling(echoing(**changes), prompt=""):
            pass


async def test_settings_that_are_never_confirmed_are_recorded_as_unknown():
    inbox, line = asyncio.Queue(), SimpleNamespace(prompt="", tools=())
    session = OpenAIRealtime(handshake_timeout_s=0.05).open(line)
    session.send, session.receive = asyncio.Queue().put, inbox.get
    inbox.put_nowait('{"type": "session.created"}')
    await session.handshake()
    assert session.details()["settings"] is None


@pytest.mark.parametrize(
    "options", ["eagerness=low", "vad=semantic,endpoint_ms=200", "url=ws://127.0.0.1:1/?model=a,model=b"]
)
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(InputError, match="openai-realtime: "):
        resolve(f"openai-realtime:{options}", {})


async def test_live_answers_a_delegation_and_records_its_usage():
    async with calling(Live, "voice=cedar,eagerness=high") as call:
        delegation = {"id": "d1", "target": "client", "type": "delegation"}
        await call.peer.emit("session.delegation.created", delegation=delegation, offset_ms=0)
        await call.exchange()
        await call.conversation.hear(silence(TICK))
    start, answer, close = call.peer.events
    assert (start["session"]["speech_eagerness"], answer["delegation_id"]) == ("high", "d1")
    details = call.conversation.details()
    assert (close["type"], details["usage"], details["delegations"]) == ("session.close", {"seconds": 3}, 1)


async def test_a_live_session_that_the_server_ends_is_an_error():
    async with calling(Live) as call:
        await call.peer.end("expired")
        await call.exchange()
    assert "ended the session (expired)" in str(call.line.failure)
    assert isinstance(call.line.failure, Unreachable)  # so it does not count against the model
