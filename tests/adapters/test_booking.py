"""The shipped `booking` scenario from greeting to hang-up, in the messages of each hosted model."""

import json

import numpy as np
import pytest

import duplex_sim
from duplex_sim.timebase import from_ms
from tests.adapters.bots.stand_ins import CONFIRMATIONS, GREETING, QUESTIONS
from tests.adapters.peer import Server
from tests.adapters.peers.gemini_live import GeminiLivePeer
from tests.adapters.peers.openai_realtime import Realtime
from tests.adapters.peers.platforms import DeepgramPeer, ElevenLabsPeer
from tests.sounds import AGENT, speech

ENDPOINT = from_ms(700)


class RealtimeBot(Realtime):
    responses = 0

    async def say_line(self, text):
        self.responses += 1
        await self.speak(speech(text, AGENT), text, number=self.responses)

    async def call_tool(self, name, arguments):
        self.responses += 1
        response = f"r{self.responses}"
        item = {"type": "function_call", "name": name, "call_id": name, "arguments": json.dumps(arguments)}
        await self.emit("response.created", response={"id": response})
        await self.emit("response.output_item.done", item=item, response_id=response, output_index=0)
        await self.done(self.responses)

    def results(self):
        if self.events[-1]["type"] == "response.create":  # it says nothing of a result until it is asked to
            return [json.loads(event["item"]["output"]) for event in self.events if "item" in event]
        return []


class GeminiBot(GeminiLivePeer):
    async def say_line(self, text):
        await self.speak(speech(text, AGENT), text)

    async def call_tool(self, name, arguments):
        await self.say(tool_call={"function_calls": [{"id": name, "name": name, "args": arguments}]})
        if name == "end_call":
            await self.content(turn_complete=True)

    def results(self):
        answers = (message.tool_response.function_responses[0] for message in self.messages)
        return [answer.response.get("output", answer.response) for answer in answers]


class DeepgramBot(DeepgramPeer):
    async def say_line(self, text):
        await self.speak(speech(text, AGENT), text)

    def results(self):
        return [json.loads(message["content"]) for message in self.messages]


class ElevenLabsBot(ElevenLabsPeer):
    async def say_line(self, text):
        await self.speak(speech(text, AGENT), text)

    def results(self):
        return [json.loads(message["result"]) for message in self.messages if "result" in message]


class Restaurant(Server):
    """Whatever day it books, it says Tuesday."""

    books = "Tuesday"

    async def _converse(self, peer):
        questions, quiet, self.results = list(QUESTIONS.values()), None, []
        async with self._speaking:
            await peer.say_line(GREETING)
        async for piece in peer.listen():
            if np.abs(piece).max(initial=0) > 0.02:
                quiet = 0
            elif quiet is not None:
                quiet += len(piece)
            async with self._speaking:
                if quiet and quiet >= ENDPOINT:
                    quiet = None
                    if questions:
                        await peer.say_line(questions.pop())
                    else:
                        await peer.call_tool("book", {"day": self.books, "last_name": "Fairweather"})
                elif not self.results and peer.results():
                    self.results = peer.results()
                    await peer.say_line(CONFIRMATIONS["Tuesday"])
                    await peer.call_tool("end_call", {})


@pytest.mark.parametrize(
    ("kind", "day", "failed"),
    [
        (RealtimeBot, "Tuesday", []),
        (GeminiBot, "Tuesday", []),
        (GeminiBot, "Friday", ["calls"]),
        (DeepgramBot, "Tuesday", []),
        (ElevenLabsBot, "Tuesday", []),
    ],
)
def test_booking(kind, day, failed, tmp_path):
    server = Restaurant(kind)
    server.books = day
    with server:
        (case,) = duplex_sim.run(
            "booking",
            server.spec + ",end_call=true" * (kind is not ElevenLabsBot),
            only="booking",
            out=tmp_path,
        ).cases
    assert (case.status, len(case.checks), server.results) == ("ok", 4, [{"table": 12}]), case.reason
    assert [check.action for check in case.checks if check.verdict != "pass"] == failed
    assert [said.text for said in case.user_words[1:]] == ["It is Fairweather.", "Tuesday, please."]


def test_a_tool_that_elevenlabs_may_have_run_unseen_neither_passes_nor_fails(scenario, tmp_path):
    tools = "tools: [{name: refund}, {name: book}]"
    checks = "[{action: never_calls, tool: refund}, {action: calls, tool: book}, transfers]"
    path = scenario(f"{tools}\ncases: [{{id: a, user: [{{say: Next train please., expect: {checks}}}]}}]")
    with Server(ElevenLabsPeer) as server:
        (case,) = duplex_sim.run(path, server.spec, out=tmp_path / "run").cases
    assert ([check.unscored for check in case.checks], case.task_success) == ([True] * 3, None), case.reason
    assert "agent_tool_response" in case.checks[0].reason
