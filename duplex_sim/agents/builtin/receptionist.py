"""A small agent for the `booking` scenario, with mistakes to switch on, which show what each check does."""

import asyncio
import re
from typing import Any, Literal

import numpy as np

from duplex_sim.agents.builtin import send_whole
from duplex_sim.agents.builtin.reference import AGENT_VOICE, Listener, SimulatedAgent
from duplex_sim.agents.interface import Clear, Conversation, HangUp, Line, Played, ToolCall
from duplex_sim.audio.samples import Samples
from duplex_sim.models.recognition import Recogniser
from duplex_sim.models.synthesis import load_voice
from duplex_sim.timebase import from_ms

Mistake = Literal["none", "wrong_day", "asks_phone", "never_books", "stays_on", "slow"]

_DAY = re.compile(r"\b(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day", re.IGNORECASE)
_ENDPOINT = from_ms(600)
_BARGE_IN = from_ms(200)  # this much of the user's speech stops it
_MARGIN = from_ms(100)  # of audio before the speech that the recogniser gets


class Receptionist(SimulatedAgent):
    """Takes a table booking by fixed rules: an example for the `booking` scenario. It ignores the prompt.

    mistake: what it gets wrong, such as booking the wrong day.
    """

    note = "An example that follows fixed rules, and ignores the prompt."

    def __init__(self, mistake: Mistake = "none") -> None:
        self.mistake = mistake

    async def load(self) -> None:
        self.voice = await asyncio.to_thread(load_voice, AGENT_VOICE)
        self.recogniser = Recogniser(language="en")
        if not self.recogniser.revision:  # A download that fails must not count as a failed call.
            await asyncio.to_thread(self.recogniser.load)

    def open(self, line: Line) -> Conversation:
        return _Booking(line, self)


class _Booking(Conversation):
    def __init__(self, line: Line, agent: Receptionist) -> None:
        super().__init__(line)
        self._agent, self._listener = agent, Listener()
        self._frames: list[Samples] = []  # since the user's last turn
        self._day: str | None = None
        self._unplayed = 0  # utterances

    async def start(self) -> None:
        if not self.line.lockstep:  # In lock-step it can wait, and cached transcripts may spare it the model.
            await asyncio.to_thread(self._agent.recogniser.load)
        await self._say("Good evening. How can I help?", after_ms=300)

    async def hear(self, frame: Samples) -> None:
        self._frames.append(frame)
        if (user := self._listener.hear(frame)) is None:
            return
        if self._unplayed and user.length >= _BARGE_IN:
            self.line.send(Clear())
        if self._listener.now - user.end >= _ENDPOINT:
            self._listener.dealt_with = user.end
            audio = np.concatenate(self._frames)[-(self._listener.now - user.start + _MARGIN) :]
            self._frames = []
            await self._answer(await asyncio.to_thread(self._agent.recogniser.transcribe, audio))

    async def played(self, played: Played) -> None:
        self._unplayed -= 1

    async def _answer(self, words: str) -> None:
        mistake = self._agent.mistake
        if self._day is None:
            self._day = day[0].capitalize() if (day := _DAY.search(words)) else None
            question = "What is your phone number?" if mistake == "asks_phone" else "And your last name?"
            await self._say(question if self._day else "Which day would you like?")
        elif mistake == "never_books":
            await self._confirm()
        else:
            name = re.sub(r"^(it is|it's|my name is)\s+", "", words.strip(" ."), flags=re.IGNORECASE)
            await self._say("One moment, please.")
            booked_day = "Friday" if mistake == "wrong_day" else self._day
            self.line.send(ToolCall("book", {"day": booked_day, "last_name": name}))

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        if "error" in result:
            return await self._say("Sorry, I could not book that.")
        await self._confirm(after_ms=7000 if self._agent.mistake == "slow" else 0)

    async def _confirm(self, after_ms: int = 0) -> None:
        await self._say(f"You are booked for {self._day}. Goodbye.", after_ms)
        if self._agent.mistake != "stays_on":
            self.line.send(HangUp(), after_ms)

    async def _say(self, text: str, after_ms: int = 0) -> None:
        self._unplayed += 1
        sound = await asyncio.to_thread(self._agent.voice.say, text)
        send_whole(self.line, text, sound, after_ms)
