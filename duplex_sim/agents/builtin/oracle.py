"""The calibration agent, which is told the script and does what each check expects.

It shows that a scenario can be passed, and that the tracker and verifiers see it when it is.
"""

import asyncio
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from duplex_sim.agents.builtin import send_whole
from duplex_sim.agents.builtin.reference import AGENT_VOICE, SimulatedAgent
from duplex_sim.agents.interface import Agent, Clear, Conversation, Line
from duplex_sim.audio.samples import Samples
from duplex_sim.checks.answers import SHORTEST_TURN_MS
from duplex_sim.checks.check import Expectation
from duplex_sim.errors import AgentError
from duplex_sim.floor.spans import Span
from duplex_sim.models.synthesis import load_voice
from duplex_sim.recording.format import StepPlayed
from duplex_sim.recording.windows import step_times
from duplex_sim.scenario.schema import Step
from duplex_sim.speech import without_pauses
from duplex_sim.timebase import RATE, from_ms, from_s

# A turn is made of whole sentences, which differ, so that the oracle neither breaks off nor repeats itself.
_SENTENCES = [f"This is line {number}." for number in range(1, 21)]
_HUM = "Mm-hm."
_REACTION = from_ms(250)
_TURN = from_ms(SHORTEST_TURN_MS) + _REACTION
_LONGEST_HUM = from_ms(350)


class Oracle(SimulatedAgent):
    """Is told the expected action, and does it: a check on the instrument, never a result."""

    note = (
        "ORACLE: it is told the expected action. Its score checks the instrument, and says nothing about "
        "any real agent."
    )

    async def load(self) -> None:
        self.voice = await asyncio.to_thread(load_voice, AGENT_VOICE)
        self.sounds = await self.sounds_of([*_SENTENCES, _HUM])

    async def sounds_of(self, texts: Sequence[str]) -> dict[str, Samples]:
        return {text: without_pauses(await asyncio.to_thread(self.voice.say, text)) for text in texts}

    def open(self, line: Line) -> Conversation:
        raise AgentError("The oracle must be told the script, so it runs only inside `duplex-sim run`.")


@dataclass(frozen=True)
class Briefing:
    steps: Sequence[Step]
    clips: Mapping[int, tuple[int, Sequence[Span]]]  # by step: its length, and its speech

    def until_a_wait(self, first: int) -> Iterator[tuple[int, int, Sequence[Span]]]:
        """The index, length and speech of each step from `first` to the next wait."""
        for index, step in enumerate(self.steps[first:], first):
            if step.wait:
                break
            yield index, *self.clips.get(index, (from_s(step.pause or 0), []))


class BriefedOracle(Agent):
    """The oracle for one case. Between two waits the script's timing is fixed, so it plans that far."""

    supports_lockstep = True

    def __init__(self, oracle: Oracle, briefing: Briefing) -> None:
        self._oracle, self._briefing = oracle, briefing
        self._played: list[StepPlayed] = []

    def open(self, line: Line) -> Conversation:
        readbacks = [c.asked.text for step in self._briefing.steps for c in step.floor_checks if c.asked.text]
        self._speaker = _OracleConversation(line, self._oracle, readbacks)
        return self._speaker

    def step_begins(self, index: int, at: int) -> None:
        steps = self._briefing.steps
        if index < len(self._played):
            return
        if steps[index].wait:
            self._played.append(StepPlayed(at=at, end=at, index=index))
            return None if steps[index].wait == "greeting" else self._answer(index, at)
        stretch = self._lay_out(index, at)
        quiet_until = 0
        for played in stretch:
            for check in steps[played.index].floor_checks:
                span = check.window(step_times(steps, self._played, played.index))
                self._act(check.asked, span)
                if check.asked.kind.asks_for == "silence":
                    quiet_until = max(quiet_until, span.end)
        self._speaker.quiet_until = quiet_until
        if stretch[-1].index == len(steps) - 1:
            self._answer(len(steps), stretch[-1].end)

    def _lay_out(self, first: int, at: int) -> list[StepPlayed]:
        """The steps from this one to the next wait, where they will fall."""
        steps = self._briefing.steps
        if first and steps[first - 1].wait == "agent_starts" and steps[first].pause is not None:
            at = self._speaker.latest.start  # that pause counts from our onset
        for index, length, speech in self._briefing.until_a_wait(first):
            spans = [span.shifted(at) for span in speech]
            self._played.append(StepPlayed(at=at, end=at + length, index=index, speech=spans))
            at += length
        return self._played[first:]

    def _act(self, expected: Expectation, span: Span) -> None:
        deadline = span.length if expected.within_ms is None else from_ms(expected.within_ms)
        at = span.start + min(_REACTION, deadline // 2, span.length // 2)
        match expected.kind.asks_for:
            case "turn":
                self._speaker.talk(at, max(_TURN, from_ms(expected.min_length_ms or 0) + _REACTION))
            case "words":
                self._speaker.say(at, [expected.text or ""])
            case "backchannel":
                self._speaker.say(
                    at, [_HUM], min(_LONGEST_HUM, from_ms(expected.max_length_ms or 0) * 3 // 4)
                )
            case "stop":
                self._speaker.stop(at)

    def _answer(self, wait: int, at: int) -> None:
        """Answers at the end of the user's turn. Before a barge-in, for long enough to outlast it."""
        steps, speaker, length = self._briefing.steps, self._speaker, _TURN
        barge_in = wait < len(steps) and steps[wait].wait == "agent_starts"
        if barge_in:
            length += sum(own for _, own, _ in self._briefing.until_a_wait(wait + 1))
        if barge_in or speaker.latest.end < at:
            speaker.talk(max(at, speaker.quiet_until) + _REACTION, length)


class _OracleConversation(Conversation):
    def __init__(self, line: Line, oracle: Oracle, readbacks: Sequence[str]) -> None:
        super().__init__(line)
        self.latest = Span(0, 0)  # the last thing that it planned to say
        self.quiet_until = 0
        self._oracle, self._readbacks, self._sentences = oracle, readbacks, itertools.cycle(_SENTENCES)
        self._now = 0

    async def start(self) -> None:
        self._sounds = self._oracle.sounds | await self._oracle.sounds_of(self._readbacks)

    async def hear(self, frame: Samples) -> None:
        self._now += len(frame)

    def talk(self, at: int, shortest: int) -> None:
        texts = []
        while shortest > 0:
            texts.append(next(self._sentences))
            shortest -= len(self._sounds[texts[-1]])
        self.say(at, texts)

    def say(self, at: int, texts: Sequence[str], longest: int | None = None) -> None:
        sound = np.concatenate([self._sounds[text] for text in texts])
        if longest is not None and longest < len(sound):  # it fades out, as a finished sound does
            sound = sound[:longest] * np.linspace(3, 0, longest, dtype=np.float32).clip(max=1)
        start = self.latest.start if self.latest.holds(at) else at
        self.latest = Span(start, max(at, self.latest.end) + len(sound))
        send_whole(self.line, " ".join(texts), sound, self._ms_until(at))

    def stop(self, at: int) -> None:
        self.latest = Span(self.latest.start, min(at, self.latest.end))
        self.line.send(Clear(), self._ms_until(at))

    def _ms_until(self, at: int) -> float:
        return (at - self._now) * 1000 / RATE
