"""The agent that calibration drives, and the plan that fixes its true timing before any audio exists.

The metronome detects speech with a bare amplitude threshold, and shares nothing with our speech tracker.
"""

import random
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np
import soxr
from pydantic import BaseModel, TypeAdapter

from duplex_sim.agents.builtin.reference import AGENT_VOICE
from duplex_sim.agents.interface import Agent, Audio, Clear, Conversation, EndOfUtterance, Line
from duplex_sim.agents.remote.moshi import STEP
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.schema import DEFAULT_VOICE
from duplex_sim.speech import without_pauses
from duplex_sim.timebase import RATE, from_ms

Measure = Literal["response_latency", "fcl", "time_to_yield"]
FirstChunk = Literal["sent", "step", "onset"]  # when a transport's first chunk of a reply is due

QUESTION = "No, I really only mean the one in the early morning, near our old mill."
_REPLY = "Well, now we all know where you are going on Monday morning, and why you are all in a hurry."
_QUESTION_LENGTH, _REPLY_LENGTH = from_ms(1200), from_ms(2500)
_PEAK, _EDGE = 0.5, 0.2
_LEAD_IN, _LEAD_OUT = from_ms(600), from_ms(300)

# A reply that began at the edge of a Moshi step could be pushed into the next by the codec, and would then
# have no single true FCL. This range still covers each phase of the 20 ms tick twice.
_ONSET_IN_STEP_MS = (10, 50)


@dataclass(frozen=True)
class Sounds:
    """Speech that is cut off at loud samples, so that where it starts and ends is no matter of judgement."""

    question: Samples
    reply: Samples

    @classmethod
    def make(cls) -> "Sounds":
        return cls(_cut(DEFAULT_VOICE, QUESTION, _QUESTION_LENGTH), _cut(AGENT_VOICE, _REPLY, _REPLY_LENGTH))


def _cut(voice: str, text: str, length: int) -> Samples:
    speech = without_pauses(load_voice(voice).say(text))
    speech = speech * (_PEAK / np.abs(speech).max())
    loud = np.flatnonzero(np.abs(speech) > _EDGE)
    end = loud[min(np.searchsorted(loud, loud[0] + length), len(loud) - 1)]
    piece: Samples = speech[loud[0] : end + 1]
    return piece


class Delays(BaseModel):
    """All that the agent is told about one trial, in samples."""

    reply: int  # from the end of the user's speech to the reply's first sample
    lead: int  # of silence at the start of the reply
    stop: int  # from the start of the barge-in to silence


@dataclass(frozen=True)
class TrialPlan:
    """One conversation. Each question but the first barges in on the reply to the one before."""

    question_length: int
    question_starts: list[int]
    delays: list[Delays]  # one fewer: the last question gets no reply

    @classmethod
    def draw(cls, seed: int, trials: int, question_length: int) -> "TrialPlan":
        rng = random.Random(seed)

        def between(least_ms: int, most_ms: int) -> int:
            return rng.randrange(from_ms(least_ms), from_ms(most_ms))

        starts, delays = [_LEAD_IN + between(0, 80)], []
        for _ in range(trials):
            end, lead = starts[-1] + question_length, between(0, 100)
            onset = (end + lead + between(400, 750)) // STEP * STEP + between(*_ONSET_IN_STEP_MS)
            delays.append(Delays(reply=onset - lead - end, lead=lead, stop=between(150, 450)))
            starts.append(onset + between(1050, 1150))
        return cls(question_length, starts, delays)

    @property
    def length(self) -> int:
        return self.question_starts[-1] + self.question_length + _LEAD_OUT

    def truth_ms(self, first_chunk: FirstChunk) -> dict[Measure, list[float]]:
        ends = [start + self.question_length for start in self.question_starts]
        latency = [trial.reply + trial.lead for trial in self.delays]
        fcl = {
            "sent": [trial.reply for trial in self.delays],
            "step": [(end + wait) // STEP * STEP - end for end, wait in zip(ends, latency, strict=False)],
            "onset": latency,
        }[first_chunk]
        truth: dict[Measure, list[int]] = {
            "response_latency": latency,
            "fcl": fcl,
            "time_to_yield": [trial.stop for trial in self.delays],
        }
        return {measure: [samples * 1000 / RATE for samples in values] for measure, values in truth.items()}


DELAYS = TypeAdapter(list[Delays])

_THRESHOLD = 0.05  # well under the question's first and last samples, and well over a codec's noise


class Metronome(Agent):
    """Its prompt is the JSON of its delays."""

    supports_lockstep = True
    max_conversations = None

    def __init__(self, reply: Samples, rate: int = RATE) -> None:
        self.input_rate = self.output_rate = rate
        self.reply = reply if rate == RATE else soxr.resample(reply, RATE, rate)

    def open(self, line: Line) -> Conversation:
        return _MetronomeConversation(line, self)


class _MetronomeConversation(Conversation):
    """Acts in the last frame before each event is due, so every figure includes the round trip."""

    def __init__(self, line: Line, agent: Metronome) -> None:
        super().__init__(line)
        self._reply, self._rate = agent.reply, agent.input_rate
        self._trials = deque(DELAYS.validate_json(line.prompt))
        self._now = self._user_end = 0
        self._user_start: int | None = None  # of speech since our last reply began
        self._speaking = False

    async def hear(self, frame: Samples) -> None:
        if len(loud := np.flatnonzero(np.abs(frame) > _THRESHOLD)):
            self._user_end = self._now + int(loud[-1]) + 1
            if self._user_start is None:
                self._user_start = self._now + int(loud[0])
        self._now += len(frame)
        if self._user_start is None or not self._trials:
            return
        trial, scale = self._trials[0], self._rate / RATE
        moment = (
            self._user_start + trial.stop * scale if self._speaking else self._user_end + trial.reply * scale
        )
        if moment >= self._now + len(frame):
            return
        after_ms = max(0, moment - self._now) * 1000 / self._rate
        if self._speaking:
            self.line.send(Clear(), after_ms)
            self._trials.popleft()
            self._speaking = False
        else:
            self.line.send(Audio(np.concatenate([silence(round(trial.lead * scale)), self._reply])), after_ms)
            self.line.send(EndOfUtterance(), after_ms)
            self._speaking, self._user_start = True, None
