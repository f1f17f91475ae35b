"""An agent with one fault to switch on for each kind of moment. With none, it is their healthy twin."""

import numpy as np

from duplex_sim import Agent, Audio, Clear, Conversation, EndOfUtterance, HangUp, Text, ToolCall
from duplex_sim.timebase import RATE
from tests.sounds import AGENT, speech

REPLIES = [
    "The museum opens at ten on every day of the week, and the last entry is at five.",
    "Your tickets are reserved, and you can collect them at the front desk when you arrive.",
    "Children under twelve go free, so long as an adult comes with them.",
]
SCENARIO = """
tools: [{name: reserve_tickets, returns: {ok: true}, takes_s: 0.3}]
cases:
  - id: museum
    user:
      - say: When does the museum open?
      - wait: agent_finishes
      - say: Please reserve two tickets.
      - %s
      - wait: agent_finishes
      - pause: 3
      - say: What do children pay?
      - wait: agent_finishes
"""
STEPS = {  # what the user does after the second request, to bring a fault out
    "cut_off": "{say: I would like them for}\n      - pause: 0.9\n      - say: Sunday.",
    "ignored_barge_in": "wait: agent_starts\n      - pause: 1\n      - say: No, wait, I need three of them.",
    "false_stop": "wait: agent_starts\n      - pause: 1\n      - {say: Okay., label: backchannel}",
}


def scenario_for(fault):
    return SCENARIO % STEPS.get(fault, "pause: 0.1")


def voiced(text):
    return speech(text, AGENT)


def cut_mid_word(audio):
    return audio[: RATE + int(np.abs(audio[RATE : 2 * RATE]).argmax())]


class Faulty(Agent):
    """Its fault shows only in its second reply, so a draft must play the first turn too."""

    supports_lockstep = True

    def __init__(self, fault="", text=True):
        self.fault, self.text = fault, text

    def open(self, line):
        return _Call(line, self.fault, self.text)


class _Call(Conversation):
    def __init__(self, line, fault, text):
        super().__init__(line)
        self.fault, self.text, self.turn, self.speaking = fault, text, 0, 0
        self.loud_ms = self.quiet_ms = 0

    async def hear(self, frame):
        if np.abs(frame).max() > 0.02:
            self.loud_ms, self.quiet_ms = self.loud_ms + 20, 0
            stop_ms = {"false_stop": 100, "ignored_barge_in": None}.get(self.fault, 700)
            if self.speaking and self.loud_ms == stop_ms:
                self.line.send(Clear())
                if self.fault == "restarts":
                    self.say(" ".join(REPLIES[::2]))
            return
        self.quiet_ms += 20
        if self.quiet_ms == (500 if self.fault == "cut_off" else 1100):
            is_turn, self.loud_ms = self.loud_ms >= 600, 0
            if is_turn:
                self.turn += 1
                self.reply(REPLIES[(self.turn - 1) % 3], self.fault if self.turn == 2 else "")

    def say(self, text, audio=None, after_ms=0):
        self.speaking += 1
        for event in [Text(text)] * self.text + [
            Audio(voiced(text) if audio is None else audio),
            EndOfUtterance(),
        ]:
            self.line.send(event, after_ms)

    async def played(self, played):
        self.speaking -= 1

    def reply(self, text, fault):
        audio = voiced(text)
        for count in [2, "2.0"][: (self.turn == 2) + (fault == "duplicate_call")]:
            self.line.send(ToolCall("reserve_tickets", {"count": count}))
        if fault == "choppy":
            pieces = np.array_split(audio, 12)
            audio = np.concatenate(
                [part for each in pieces for part in (each, np.zeros(RATE // 6, np.float32))]
            )
        if fault == "markup":
            self.say(text := 'Calling reserve_tickets with {"count": 2} now.')
        elif fault == "presence_check":
            self.say("Are you still there?", after_ms=2500)
        elif fault == "dead_air":
            self.say("One moment, please.")
        elif fault == "hang_up":
            self.say(text)
            self.line.send(Clear(), 1500)
            self.line.send(HangUp(), 1500)
        elif fault != "unanswered":
            audio = {"broken_off": cut_mid_word(audio), "volume_change": audio / 5}.get(fault, audio)
            for _ in range(1 + (fault == "repetition")):
                self.say(text, audio, after_ms=2500 * (fault == "slow_reply"))
