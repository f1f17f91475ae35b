"""ElevenLabs Agents and Deepgram's Voice Agent API, beyond the contract suite.

For the `peer` tests, DUPLEX_SIM_ELEVENLABS_PYTHON, DUPLEX_SIM_DEEPGRAM_PYTHON and
DUPLEX_SIM_PLIVO_STREAM_PYTHON name Pythons with elevenlabs, deepgram-sdk and plivo-stream-sdk.
"""

import asyncio
import json

import pytest
from websockets.asyncio.server import serve

from duplex_sim.agents.interface import (
    Audio,
    Clear,
    HangUp,
    StageTime,
    Text,
    ToolCall,
    ToolFinished,
    Transfer,
)
from duplex_sim.agents.registry import resolve
from duplex_sim.errors import Unreachable
from tests.adapters.peers.carriers import PlivoPeer
from tests.adapters.peers.platforms import PEERS, DeepgramPeer, ElevenLabsPeer
from tests.adapters.real_bots import BOTS, python_with
from tests.adapters.wiretap import BOOK, SOUND, Wiretap, tapped

both = pytest.mark.parametrize("kind", PEERS)


async def short_exchange(peer):
    await peer.speak(SOUND, "Hello.")
    await peer.interrupt()
    await peer.call_tool("book", {"day": "Tuesday"})


async def our_side(kind):
    """Returns what our adapter understood, and its tap."""
    async with tapped(kind) as tap:
        await short_exchange(tap.peer)
        await tap.settle()
        await tap.conversation.tool_result(tap.sent(ToolCall)[0], {"table": 12})
        await tap.settle()
    described = {
        Audio: lambda event: ["audio", len(event.samples)],
        Text: lambda event: ["text", event.text],
        Clear: lambda _: ["clear"],
        ToolCall: lambda event: ["tool", event.arguments["day"]],
    }
    return [described[type(event)](event) for event in tap.sent(*described)], tap


async def vendor_client(package, *arguments):
    script = BOTS / "vendor_clients.py"
    client = await asyncio.create_subprocess_exec(python_with(package), script, *arguments, stdout=-1)
    return json.loads((await client.communicate())[0])


@both
async def test_speech_a_barge_in_and_a_tool(kind):
    seen, tap = await our_side(kind)
    assert sorted(seen) == [["audio", len(SOUND)], ["clear"], ["text", "Hello."], ["tool", "Tuesday"]]
    assert '{"table": 12}' in tap.peer.messages[-1].values()


@pytest.mark.peer
@both
async def test_the_vendors_client_and_ours_hold_the_same_call_with_our_mock(kind):
    ours, tap = await our_side(kind)
    peers, name = [], kind.spec.partition(":")[0]

    async def handle(socket):
        peers.append(peer := kind(socket))
        await peer.greet()
        assert len(await anext(peer.listen()))
        await short_exchange(peer)
        while len(peer.messages) < len(tap.peer.messages):
            peer.messages.append(json.loads(await socket.recv()))

    async with serve(handle, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        settings = [json.dumps(tap.peer.first)] if kind is DeepgramPeer else []
        theirs = await vendor_client(name, name, address, *settings)
    (peer,) = peers
    assert (theirs, peer.messages) == (ours, tap.peer.messages)
    assert tap.peer.first.items() <= peer.first.items()
    assert peer.socket.request.path.startswith(tap.peer.socket.request.path)


@pytest.mark.peer
async def test_plivos_own_types_accept_all_that_we_send():
    async with tapped(PlivoPeer) as tap:
        await tap.settle()
        await tap.peer.clear()
        await tap.peer.mark("idle")
        await tap.settle()
        await tap.conversation.pressed("1")
        await tap.hear(0.04)
    kinds = await vendor_client("plivo_stream", "plivo", json.dumps(tap.peer.messages))
    assert kinds == ["clearedAudio", "dtmf", "media", "playedStream", "start"]


@both
async def test_keys_arrive_as_one_message(kind):
    async with tapped(kind) as tap:
        for key in "42#":
            await tap.conversation.pressed(key)
        await tap.settle()
    assert sum("42#" in str(message) for message in tap.peer.messages) == 1


async def test_elevenlabs_audio_of_an_interrupted_reply_is_dropped():
    async with tapped(ElevenLabsPeer) as tap:
        await tap.peer.interrupt()
        await tap.peer.speak(SOUND, "Too late.")
        tap.peer.event_id += 1
        await tap.peer.speak(SOUND, "Next.")
        await tap.settle()
    assert (len(tap.sent(Audio)), [each.text for each in tap.sent(Text)]) == (1, ["Next."])


@pytest.mark.parametrize(
    ("name", "failed", "ending"),
    [
        ("end_call", False, [HangUp()]),
        ("transfer_to_number", False, [Transfer("")]),
        ("transfer_to_number", True, []),
    ],
)
async def test_elevenlabs_own_tools_are_reported_once_and_can_end_the_call(name, failed, ending):
    async with tapped(ElevenLabsPeer) as tap:
        call = {"tool_name": name, "tool_call_id": "a", "tool_type": "system", "is_error": failed}
        for kind in ("agent_tool_request", "agent_tool_response", "agent_tool_response_full_payload"):
            await tap.peer.say(kind, kind, **call)
        await tap.settle()
    finished = ToolFinished("a", {"error": "It failed."} if failed else None)
    assert tap.events == [ToolCall(name, None, "a", own=True), finished, *ending]


@pytest.mark.parametrize(
    ("ending", "result"),
    [
        ({"state": "success", "result": [{"type": "text", "text": '{"table": 12}'}]}, {"table": 12}),
        ({"state": "failure", "error_message": "Full."}, {"error": "Full."}),
    ],
)
async def test_elevenlabs_mcp_tools_show_their_arguments_and_results(ending, result):
    async with tapped(ElevenLabsPeer) as tap:
        call = {"tool_name": "book", "tool_call_id": "a", "parameters": {"day": "Tuesday"}}
        for state in ({"state": "awaiting_approval"}, {"state": "loading"}, ending):
            await tap.peer.say("mcp_tool_call", "mcp_tool_call", **call, **state)
        await tap.settle()
    assert tap.events == [ToolCall("book", {"day": "Tuesday"}, "a", own=True), ToolFinished("a", result)]


@pytest.mark.parametrize(
    ("status", "events", "mcp_servers", "is_known"),
    [
        (200, ["audio", "agent_tool_response"], [], True),
        (200, ["audio", "agent_tool_response", "mcp_tool_call"], ["diary"], True),
        (200, ["audio", "agent_tool_response"], ["diary"], False),
        (200, ["audio"], [], False),
        (401, ["audio", "agent_tool_response"], [], False),
    ],
)
async def test_an_elevenlabs_agents_settings_say_whether_its_own_tools_are_reported(
    status, events, mcp_servers, is_known, monkeypatch
):
    monkeypatch.setenv("ELEVENLABS_API_KEY", "not-a-real-key")
    settings = {
        "conversation": {"client_events": events},
        "agent": {"prompt": {"mcp_server_ids": mcp_servers}},
    }

    def answer(socket, request):
        assert request.path.startswith("/v1/convai/agents/agent_1")
        return socket.respond(status, json.dumps({"conversation_config": settings}))

    async with serve(None, "127.0.0.1", 0, process_request=answer) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await (agent := resolve(ElevenLabsPeer.spec.format(address=address), {}).agent).load()
    assert ("may_hide_tools" in agent.open(Wiretap(())).details()) != is_known


async def test_an_elevenlabs_key_is_exchanged_for_a_signed_address(monkeypatch):
    monkeypatch.setenv("ELEVENLABS_API_KEY", "not-a-real-key")
    requests = []

    def answer(socket, request):
        requests.append((request.path, request.headers.get("xi-api-key")))
        if "get-signed-url" in request.path:
            return socket.respond(200, json.dumps({"signed_url": f"ws://{address}/signed"}))

    async with serve(
        lambda socket: ElevenLabsPeer(socket).reject(), "127.0.0.1", 0, process_request=answer
    ) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        call = resolve(ElevenLabsPeer.spec.format(address=address), {}).agent.open(Wiretap(()))
        with pytest.raises(Unreachable, match="send_prompt"):
            await call.start()
        await call.close()
    signing = "/v1/convai/conversation/get-signed-url?agent_id=agent_1"
    assert requests == [(signing, "not-a-real-key"), ("/signed", None)]


@pytest.mark.parametrize("says_goodbye", [True, False])
async def test_deepgram_hangs_up_through_end_call_after_any_goodbye(says_goodbye):
    async with tapped(DeepgramPeer, "end_call=true") as tap:
        await tap.peer.call_tool("end_call", {})
        await tap.hear(1)
        assert not tap.sent(HangUp)
        if says_goodbye:
            await tap.peer.speak(SOUND, "Goodbye.")
        await tap.settle()
        await tap.hear(0.1 if says_goodbye else 3.1)
    assert [tool["name"] for tool in tap.peer.first["agent"]["think"]["functions"]] == [BOOK.name, "end_call"]
    assert [type(event) for event in tap.sent(Audio, HangUp, ToolCall)] == [*[Audio] * says_goodbye, HangUp]


async def test_deepgrams_latencies_count_once_for_each_reply():
    async with tapped(DeepgramPeer) as tap:
        await tap.peer.say("ConversationText", role="user", content="Hello?")
        await tap.peer.say("LatencyReport", ttt_text_latency=0.25)
        await tap.peer.speak(SOUND)
        await tap.settle()
    assert tap.stages == [StageTime("endpointing"), StageTime("model", 250), StageTime("synthesis", 125)]
