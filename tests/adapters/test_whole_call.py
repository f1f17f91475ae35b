"""Tools, keys, hang-ups and the agent's own view, in each protocol's messages."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from duplex_sim.agents.interface import (
    AgentView,
    Audio,
    Clear,
    HangUp,
    StageTime,
    Text,
    ToolCall,
    ToolFinished,
)
from duplex_sim.agents.registry import resolve
from duplex_sim.agents.remote import pipecat
from duplex_sim.agents.remote.pipecat import SpokenWords
from duplex_sim.errors import Unreachable
from tests.adapters.peers.gemini_live import GeminiLivePeer, read_setup
from tests.adapters.peers.moshi import PersonaPlexPeer
from tests.adapters.peers.openai_realtime import BetaRealtime, Realtime
from tests.adapters.peers.pcm import PcmTurns
from tests.adapters.peers.pipecat import PipecatPeer
from tests.adapters.wiretap import BOOK, SOUND, Wiretap, tapped

TUESDAY = {"day": "Tuesday"}


@pytest.mark.parametrize("kind", [PcmTurns, Realtime, GeminiLivePeer, PipecatPeer])
@pytest.mark.parametrize(
    ("level", "code", "hangs_up"),
    [(1, 1000, True), (1, None, True), (0, 1000, False), (1, 1001, False), (1, 1011, False)],
)
async def test_only_a_normal_close_after_speech_is_a_hang_up(kind, level, code, hangs_up):
    async with tapped(kind) as tap:
        await tap.peer.speak(SOUND * level)
        await tap.peer.socket.close(code)
        await tap.settle()
        if hangs_up:
            await tap.hear(0.1)
            await tap.conversation.finish()
    assert (len(tap.sent(HangUp)), tap.error is None) == (hangs_up, hangs_up)


async def test_a_model_that_cannot_hang_up_has_failed_when_it_closes():
    async with tapped(PersonaPlexPeer) as tap:
        await tap.peer.speak(SOUND)
        await tap.peer.socket.close()
        await tap.settle()
    assert (tap.sent(HangUp), "connection was lost" in str(tap.error)) == ([], True)


@pytest.mark.parametrize(
    ("spec", "traits"),
    [
        ("moshi", ""),
        ("minicpm-o", ""),
        ("fun-audio-chat", ""),
        ("openai-live", ""),
        ("openai-realtime", "tools keys"),
        ("openai-realtime:end_call=true", "tools hang_up keys"),
        ("openai-realtime:url=ws://127.0.0.1:9", "tools hang_up keys"),
        ("gemini-live", "tools keys"),
        ("gemini-live:end_call=true", "tools hang_up keys"),
        ("pipecat", "tools hang_up keys"),
        ("pipecat:rtvi=false", "hang_up"),
    ],
)
def test_what_each_adapter_can_observe(spec, traits):
    agent = resolve(spec, {}).agent
    has = {"tools": agent.reports_tools, "hang_up": agent.reports_hang_up, "keys": agent.takes_keys}
    assert [name for name in has if has[name]] == traits.split()


async def test_a_first_version_pcm_server_is_sent_no_key():
    async with tapped(PcmTurns) as tap:
        assert (tap.agent.takes_prompt, tap.agent.reports_tools, tap.agent.takes_keys) == (True, False, False)
        with pytest.raises(Unreachable, match="takes_keys"):
            await tap.conversation.pressed("4")


async def realtime_calls(peer, *calls, status="completed"):
    """Each of `calls` is a name and the text of its arguments. The response is left open."""
    await peer.emit("response.created", response={"id": "r1"})
    for number, (name, arguments) in enumerate(calls):
        call = {"call_id": f"c{number}", "arguments": arguments}
        named = {} if isinstance(peer, BetaRealtime) else {"name": name}
        place = {"response_id": "r1", "output_index": number}
        await peer.emit("response.function_call_arguments.done", item_id="i", **place, **call, **named)
        item = {"type": "function_call", "name": name, "status": status, **call}
        await peer.emit("response.output_item.done", item=item, **place)


def kinds(peer):
    return [event.get("item", event)["type"] for event in peer.events[1:]]


@pytest.mark.parametrize("kind", [Realtime, BetaRealtime])
async def test_realtime_is_asked_to_go_on_once_all_results_are_in_and_its_response_is_done(kind):
    async with tapped(kind) as tap:
        await realtime_calls(tap.peer, ("book", json.dumps(TUESDAY)), ("book", "{}"))
        await tap.settle()
        first, second = tap.sent(ToolCall)
        await tap.conversation.tool_result(first, {"table": 12})
        await tap.peer.done(1)
        await tap.settle()
        assert kinds(tap.peer) == ["function_call_output"]
        await tap.conversation.tool_result(second, {"error": "Full."})
        await tap.settle()
    assert tap.peer.events[0]["session"]["tools"] == [{"type": "function", **vars(BOOK)}]
    assert (first, tap.peer.events[1]["item"]["output"]) == (ToolCall("book", TUESDAY, "c0"), '{"table": 12}')
    assert kinds(tap.peer) == ["function_call_output", "function_call_output", "response.create"]


@pytest.mark.parametrize("busy", ["responding", "user"])
async def test_realtime_is_not_asked_to_talk_over_itself_or_the_user(busy):
    async with tapped(Realtime) as tap:
        await realtime_calls(tap.peer, ("book", "{}"))
        if busy == "user":
            await tap.peer.done(1)
            await tap.peer.user_starts()
        await tap.settle()
        await tap.conversation.tool_result(tap.sent(ToolCall)[0], None)
        await tap.settle()
        assert kinds(tap.peer) == ["function_call_output"]
        await (tap.peer.user_stops() if busy == "user" else tap.peer.done(1))
        await tap.settle()
    assert kinds(tap.peer).count("response.create") == (busy == "responding")
    assert [view.kind for view in tap.sent(AgentView)] == ["speech_started", "turn_ended"] * (busy == "user")


@pytest.mark.parametrize(
    ("status", "calls"), [("incomplete", []), ("completed", [ToolCall("book", {}, "c0")])]
)
async def test_broken_arguments_are_a_call_only_if_the_model_finished_them(status, calls):
    async with tapped(Realtime) as tap:
        await realtime_calls(tap.peer, ("book", '{"day": "Tue'), status=status)
        await tap.settle()
    assert (tap.sent(ToolCall), tap.error) == (calls, None)


async def test_realtime_hangs_up_through_end_call_after_its_goodbye():
    async with tapped(Realtime, "end_call=true") as tap:
        await realtime_calls(tap.peer, ("end_call", "{}"))
        await tap.peer.speak(SOUND, "Goodbye.")
        await tap.settle()
    assert [tool["name"] for tool in tap.peer.events[0]["session"]["tools"]] == ["book", "end_call"]
    assert [type(event) for event in tap.sent(Audio, HangUp, ToolCall)] == [Audio, HangUp]


@pytest.mark.parametrize(("keys", "wait_s"), [("42#", 0), ("42", 1)])
async def test_a_hosted_model_gets_the_keys_in_one_message(keys, wait_s):
    async with tapped(Realtime) as realtime, tapped(GeminiLivePeer) as gemini:
        for tap in (realtime, gemini):
            for key in keys:
                await tap.conversation.pressed(key)
                await tap.hear(0.3)
            await tap.hear(wait_s)
    assert kinds(realtime.peer) == ["message", "response.create"]
    (written,) = gemini.peer.messages
    assert keys in written.realtime_input.text == realtime.peer.events[1]["item"]["content"][0]["text"]


async def test_gemini_gets_each_result_but_that_of_a_call_that_it_cancelled():
    async with tapped(GeminiLivePeer) as tap:
        calls = [{"id": name, "name": "book", "args": TUESDAY} for name in "ab"]
        await tap.peer.say(tool_call={"function_calls": calls})
        await tap.peer.say(tool_call_cancellation={"ids": ["a"]})
        await tap.settle()
        for call in tap.sent(ToolCall):
            await tap.conversation.tool_result(call, 12)
        await tap.settle()
    (declared,) = read_setup(tap.peer.first_message)[0].tools[0].function_declarations
    assert (declared.name, declared.parameters_json_schema) == ("book", BOOK.parameters)
    assert tap.sent(ToolCall) == [ToolCall("book", TUESDAY, name) for name in "ab"]
    ((answer,),) = [message.tool_response.function_responses for message in tap.peer.messages]
    assert (answer.id, answer.name, answer.response) == ("b", "book", {"output": 12})


async def test_gemini_hangs_up_through_end_call_after_its_goodbye():
    async with tapped(GeminiLivePeer, "end_call=true") as tap:
        await tap.peer.say(tool_call={"function_calls": [{"id": "a", "name": "end_call"}]})
        await tap.settle()
        assert len(tap.peer.messages) == 1  # a blocking model says nothing until it has the result
        await tap.peer.speak(SOUND, "Goodbye.")
        await tap.settle()
    assert [type(event) for event in tap.sent(Audio, HangUp, ToolCall)] == [Audio, Audio, HangUp]


async def test_gemini_with_tools_that_do_not_block_hangs_up_only_when_it_is_idle():
    async with tapped(GeminiLivePeer, "end_call=true") as tap:
        await tap.peer.say(tool_call={"function_calls": [{"id": "a", "name": "end_call"}]})
        await tap.peer.content(turn_complete=True, interaction_status="IN_PROGRESS")
        await tap.peer.speak(SOUND, "Goodbye.", last=False)
        await tap.peer.content(turn_complete=True, interaction_status="IDLE")
        await tap.settle()
    assert [type(event) for event in tap.sent(Audio, HangUp)] == [Audio, Audio, HangUp]


@pytest.mark.parametrize(
    ("model", "behavior"),
    [
        ("gemini-3.8-live", "BLOCKING"),
        ("gemini-3.8-live-extended-thinking", None),
        ("gemini-3.1-flash-live", None),
    ],
)
async def test_geminis_tools_are_declared_as_blocking_where_that_is_needed_and_allowed(model, behavior):
    async with tapped(GeminiLivePeer, f"model={model}") as tap:
        (declared,) = read_setup(tap.peer.first_message)[0].tools[0].function_declarations
    assert declared.behavior == behavior


async def test_a_hosted_model_is_timed_from_the_end_of_the_turn_to_its_first_audio():
    async with tapped(Realtime) as realtime, tapped(GeminiLivePeer) as gemini:
        await realtime.peer.user_stops()
        await gemini.peer.socket.send(json.dumps({"voiceActivity": {"type": "ACTIVITY_END"}}))
        for tap in (realtime, gemini):
            await tap.settle()
            await asyncio.sleep(0.05)
            await tap.peer.speak(SOUND)
            await tap.settle()
            ended, model = tap.stages
            assert (ended, model.stage, model.ms >= 50) == (StageTime("endpointing"), "model", True)


@pytest.mark.parametrize(
    ("reports", "endpointing_ms", "recognition_ms"),
    [("", 100, 700), ("processing", 500, 300), ("vad", 500, 300)],
)
def test_pipecats_metrics_are_sorted_into_stages(reports, endpointing_ms, recognition_ms, monkeypatch):
    """The speech ends at 0 s, the VAD stops at 0.4, the transcript comes at 0.7 and the turn ends at 0.8."""
    tap = Wiretap(())
    stages = pipecat.StageTimes(tap)

    def at(seconds, kind, **data):
        monkeypatch.setattr(pipecat, "time", SimpleNamespace(monotonic=lambda: seconds))
        stages.take(kind, data)

    at(-3, "metrics", ttfb=[{"processor": "Ears#0", "value": 0.0}])
    at(-2, "user-started-speaking")
    if reports == "vad":
        at(0.4, "vad-user-stopped-speaking")
    at(0.7, "metrics", processing=[{"processor": "Ears#0", "value": 0.3}] * (reports == "processing"))
    at(0.7, "user-transcription", final=True)
    at(0.7, "metrics", ttfb=[{"processor": "Ears#0", "value": 0.7}])
    at(0.8, "user-stopped-speaking")
    at(0.8, "bot-llm-started")
    at(1.0, "metrics", ttfb=[{"processor": "Brain#0", "value": 0.2}])
    at(
        1.1, "metrics", processing=[{"processor": "Mouth#0", "value": 0.1}]
    )  # before it says that it has begun
    at(1.1, "bot-tts-started")
    at(1.1, "metrics", ttfb=[{"processor": "Mouth#0", "value": 0.1}])
    assert {each.stage: round(each.ms) for each in tap.stages} == {
        "endpointing": endpointing_ms,
        "recognition": recognition_ms,
        "model": 200,
        "synthesis": 100,
    }


def test_a_pipecat_models_reasoning_is_part_of_its_time():
    stages, model = pipecat.StageTimes(tap := Wiretap(())), {"processor": "OpenAILLMService#0"}
    stages.take("metrics", {"ttfb": [model | {"value": 0.25}]})
    stages.take("metrics", {"ttfat": [model | {"ttfat": 2.25, "ttfb": 0.25, "thinking_time": 2}]})
    assert tap.stages == [StageTime("model", 250), StageTime("model", 2000)]


async def test_a_pipecat_bot_goes_on_after_its_tool_has_raised():
    async with tapped(PipecatPeer) as tap:
        say = tap.peer.say
        await say("llm-function-call-in-progress", tool_call_id="a", function_name="book", arguments=TUESDAY)
        await say("error", error="Error executing function call [book]: Full.", fatal=False)
        await say("llm-function-call-stopped", tool_call_id="a", cancelled=False, result="It failed.")
        await tap.settle()
    assert (tap.sent(ToolFinished), tap.error) == ([ToolFinished("a", {"error": "Full."})], None)


async def test_an_error_that_comes_after_its_pipecat_tool_has_ended_is_not_the_next_ones():
    async with tapped(PipecatPeer) as tap:
        say = tap.peer.say
        await say("llm-function-call-in-progress", tool_call_id="a")
        await say("llm-function-call-stopped", tool_call_id="a", cancelled=False)
        await say("error", error="Error executing function call [book]: Full.", fatal=False)
        await say("llm-function-call-in-progress", tool_call_id="b")
        await say("llm-function-call-stopped", tool_call_id="b", cancelled=False)
        await tap.settle()
    assert (tap.sent(ToolFinished), tap.error) == ([ToolFinished("a", None), ToolFinished("b", None)], None)


async def test_a_pipecat_bot_that_closes_in_mid_speech_is_not_heard_to_the_end():
    async with tapped(PipecatPeer) as tap:
        await tap.peer.speak(SOUND)
        await tap.peer.socket.close()
        await tap.settle()
    assert tap.sent(Clear, HangUp) == [Clear(), HangUp()]


async def test_what_a_hosted_model_heard_is_its_view():
    async with (
        tapped(Realtime, "transcribe=true") as realtime,
        tapped(GeminiLivePeer, "transcribe=true") as gemini,
    ):
        fields = {"item_id": "u", "content_index": 0, "usage": {"type": "duration", "seconds": 1}}
        await realtime.peer.emit(
            "conversation.item.input_audio_transcription.completed", transcript="Hi.", **fields
        )
        await gemini.peer.content(input_transcription={"text": "Hi."})
        await realtime.settle()
        await gemini.settle()
    assert realtime.peer.events[0]["session"]["audio"]["input"]["transcription"]
    assert read_setup(gemini.peer.first_message)[0].input_audio_transcription is not None
    assert realtime.events == gemini.events == [AgentView("transcript", "Hi.")]


async def test_pipecat_reports_its_own_tools_and_takes_keys():
    async with tapped(PipecatPeer) as tap:
        say = tap.peer.say
        await say("user-transcription", text="Tues", final=False)
        await say("user-transcription", text="Tuesday.", final=True)
        await say("llm-function-call-in-progress", tool_call_id="a", function_name="book", arguments=TUESDAY)
        await say("llm-function-call-stopped", tool_call_id="a", cancelled=False, result={"table": 12})
        await say("llm-function-call-in-progress", tool_call_id="b")  # all that a bot says by default
        await tap.conversation.pressed("#")
        await tap.settle()
    assert tap.events == [
        AgentView("transcript", "Tuesday."),
        ToolCall("book", TUESDAY, "a", own=True),
        ToolFinished("a", {"table": 12}),
        ToolCall("", None, "b", own=True),
    ]
    assert [(message["type"], message["data"]) for message in tap.peer.messages] == [
        ("dtmf", {"buttons": ["#"]})
    ]
    assert "function_call_report_level" in tap.conversation.details()["notes"][0]


def output(status, spoken, text="Your table is booked."):
    progress = {"accumulated_text": spoken, "remaining_text": text.removeprefix(spoken)}
    return {"text": text, "segment_id": 7, "spoken_status": status, "spoken_progress": progress}


async def test_a_pipecat_sentence_counts_once_and_only_as_far_as_it_was_spoken():
    async with tapped(PipecatPeer) as tap:
        await tap.peer.speak(SOUND, last=False)
        await tap.peer.say("bot-output", text="Only shown.", spoken_status="new")
        await tap.peer.say("bot-output", **output("new", ""))
        await tap.peer.say("bot-tts-text", text="Your")
        await tap.peer.say("bot-output", **output("in-progress", "Your"))
        await tap.peer.say("bot-output", **output("in-progress", "Your table"))
        await tap.settle()
    assert "".join(piece.text for piece in tap.sent(Text)) == "Your table"


@pytest.mark.parametrize(("interrupted", "heard"), [(False, "Your table is booked."), (True, "Your table")])
def test_without_word_times_a_stream_gets_its_words_at_speaking_pace(interrupted, heard):
    pieces = []
    words = SpokenWords(pieces.append)
    words.on_output(output("new", ""))
    words.on_sound(0.7)
    if interrupted:
        words.on_interruption()
        words.on_sound(5)
    else:
        words.on_output(output("completed", "Your table is booked."))
    assert (pieces[0], " ".join(pieces)) == ("Your table", heard)
