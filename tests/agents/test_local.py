"""The `local` agent's turn-taking, with a real VAD and stand-ins for its models."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

from duplex_sim.agents.builtin.local import Local, wording
from duplex_sim.agents.builtin.local.reader import EndpointReader, FloorPolicy, PromptReading
from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Failure, Played, Text
from duplex_sim.audio.samples import silence
from duplex_sim.errors import InputError
from duplex_sim.models.chat import EndpointChat, ModelError
from duplex_sim.models.synthesis import load_voice
from duplex_sim.timebase import RATE, TICK, from_s
from tests.chat_server import ChatServer, Raw

REPLY = "We open at nine in the morning. We close at five, except on a Sunday. And th"
QUESTION, FRAGMENT, STATEMENT = "When do you open?", "I wanted to ask about the", "My kettle is broken."
CHECK_IN, HAZARD, MORE = "Are you with me?", "There is smoke in the kitchen,", "and the cat has not been fed."


def clip(text):
    return load_voice("en_US-ljspeech-medium").say(text)


class Call:
    """Plays texts and pauses to the agent, and is its line, its models and its reader."""

    is_small = False

    def __init__(self, *steps, lockstep=True, options=None, **policy):
        self.prompt, self.lockstep, self.policy = "A prompt.", lockstep, FloorPolicy(**policy)
        self.texts = [step for step in steps if isinstance(step, str)]
        parts = [silence(RATE // 2)]
        self.starts, self.ends = {}, {}
        for step in steps:
            self.starts[step] = sum(map(len, parts)) / RATE
            parts.append(clip(step) if isinstance(step, str) else silence(from_s(step)))
            self.ends[step] = sum(map(len, parts)) / RATE
        self.audio, self.now = np.concatenate(parts), 0
        self.said, self.cleared, self.failures, self.asked, self.recognised = [], [], [], [], []
        self._playing, self._told = {}, []
        self.may_reply = asyncio.Event()
        self.may_reply.set()
        agent = Local("m", "http://127.0.0.1/v1", **options or {})
        self.cache = agent.models.cache
        agent.models = agent.reader = self
        self.conversation = agent.open(self)

    async def play(self):
        await self.conversation.start()
        while self.now + TICK <= len(self.audio):
            self.now += TICK
            for name, each in list(self._playing.items()):
                if each.ended and each.end <= self.now:
                    self._told.append(Played(name, (each.end - each.start) // 24, False))
                    del self._playing[name]
            while self._told:
                await self.conversation.played(self._told.pop())
            await self.conversation.hear(self.audio[self.now - TICK : self.now])
            await asyncio.sleep(0)
        return self

    def send(self, event, after_ms=0):
        assert not after_ms
        match event:
            case Text(text, name) if name in self._playing:
                self.said[-1].text += text
            case Text(text, name):
                self._playing[name] = SimpleNamespace(text=text, start=self.now, end=self.now, ended=False)
                self.said.append(self._playing[name])
            case Audio(samples, name):
                self._playing[name].end += len(samples)
            case EndOfUtterance(name):
                self._playing[name].ended = True
            case Clear():
                self.cleared.append(self.now / RATE)
                self._told += [Played(n, (self.now - e.start) // 24, True) for n, e in self._playing.items()]
                self._playing = {}
            case Failure(message):
                self.failures.append(message)

    def waited_after(self, text):
        return self.said[0].start / RATE - self.ends[text]

    async def transcribe(self, audio):
        self.recognised.append(audio.tobytes())
        return " ".join(text for text in self.texts if clip(text)[4000:4100].tobytes() in audio.tobytes())

    async def reply(self, messages, max_tokens):
        self.asked.append([message["content"] for message in messages])
        await self.may_reply.wait()
        return REPLY

    async def speak(self, text):
        return silence(from_s(0.3 * len(text.split())))

    async def read(self, prompt):
        return PromptReading(self.policy, prompt)

    async def is_finished(self, said):
        return True

    async def kind_of(self, sentence):
        return "check_in" if sentence == CHECK_IN else "other"

    async def reason_to_cut_in(self, reasons, said):
        return next((reason for reason in reasons if reason in said), None)

    def revisions(self):
        return {}


@pytest.mark.parametrize(
    ("text", "policy", "wait_s"),
    [
        (FRAGMENT, {}, 2),
        (STATEMENT, {}, 0.7),
        (FRAGMENT, {"pauses": "step_in"}, 0.5),
        (FRAGMENT, {"pauses": "wait", "pause_s": 2}, 4),
        (STATEMENT, {"pauses": "wait", "pause_s": 2}, 2.5),
        (QUESTION, {"pauses": "wait", "pause_s": 2}, 0.9),
        (FRAGMENT, {"pauses": "wait", "options": {"endpoint_ms": 1000}}, 1),
        (QUESTION, {"options": {"endpoint_ms": 200}}, 0.2),
    ],
)
async def test_its_wait_depends_on_the_policy_and_on_how_the_words_end(text, policy, wait_s):
    call = await Call(text, wait_s + 0.5, **policy).play()
    assert call.waited_after(text) == pytest.approx(wait_s, abs=0.09)
    assert call.said[0].text == REPLY.removesuffix(" And th")


@pytest.mark.parametrize(
    ("text", "acknowledges", "expected"),
    [
        (CHECK_IN, "when_asked", ["Uh-huh."]),
        (FRAGMENT, "when_asked", []),
        (FRAGMENT, "in_pauses", ["Uh-huh."]),
    ],
)
async def test_it_acknowledges_without_taking_the_turn(text, acknowledges, expected):
    call = await Call(text, 2, pauses="wait", acknowledges=acknowledges).play()
    assert [each.text for each in call.said] == expected


async def test_a_check_in_is_left_unanswered_only_in_the_middle_of_a_turn():
    assert (await Call(FRAGMENT, 0.6, CHECK_IN, 2, pauses="wait").play()).said == []
    assert (await Call(CHECK_IN, 2, pauses="wait").play()).said != []


async def test_it_stops_for_a_barge_in_and_remembers_only_what_was_heard():
    call = await Call(QUESTION, 2, STATEMENT, 1).play()
    (stopped,) = call.cleared
    assert 0.4 < stopped - call.starts[STATEMENT] < 0.6
    _, asked, answered, objected = call.asked[-1]
    assert (asked, objected) == (QUESTION, STATEMENT)
    assert REPLY.startswith(answered)
    assert 0 < len(answered) < len(REPLY) / 2


async def test_a_backchannel_neither_stops_it_nor_is_answered():
    call = await Call(QUESTION, 2, "Okay.", 5).play()
    assert (call.cleared, len(call.said)) == ([], 1)


async def test_told_to_talk_on_it_answers_the_barge_in_afterwards():
    call = await Call(QUESTION, 2, STATEMENT, 4, yields=False).play()
    first, second = call.said
    assert (call.cleared, call.asked[-1][-1]) == ([], STATEMENT)
    assert second.start >= first.end


async def test_barge_in_ms_overrides_the_policy_and_the_words():
    call = await Call(QUESTION, 2, "Okay.", 0.2, yields=False, options={"barge_in_ms": 200}).play()
    assert call.cleared[0] - call.starts["Okay."] == pytest.approx(0.25, abs=0.1)


async def test_it_cuts_in_only_for_its_reason_and_does_not_give_way_at_once():
    call = await Call(HAZARD, 0.1, MORE, cuts_in_for=("smoke",)).play()
    assert 0 < call.waited_after(HAZARD) < 0.3
    assert all(at - call.ends[HAZARD] > 1.5 for at in call.cleared)
    assert not (await Call(HAZARD, 0.1, MORE, cuts_in_for=("flood",)).play()).said


async def test_a_readback_holds_every_part_of_a_dictation_that_it_broke_into():
    first, second = "The code is 40417.", "It is for room 12."
    call = await Call(first, 1.2, second, 7, STATEMENT, 1, pauses="step_in", reads_back=True).play()
    _, whole, later = (each.text for each in call.said)
    assert "The code is 4 0 4 1 7. It is for room 12." in whole
    assert "code" not in later


async def test_a_request_that_follows_a_detail_is_answered_and_not_read_back():
    request = "Tell me everything that I should bring along."
    (said,) = (await Call("It is for room 12.", 0.4, request, 2, reads_back=True).play()).said
    assert said.text.startswith("Let me read that back. It is for room 12. We open at nine")


async def test_the_same_speech_gives_the_recogniser_the_same_audio_wherever_it_begins():
    calls = [
        await Call(lead, HAZARD, 0.1, MORE, 0.5, cuts_in_for=("flood",)).play() for lead in (0.1, 0.1337)
    ]
    assert len(calls[0].recognised) > 1
    assert calls[0].recognised == calls[1].recognised


async def test_in_real_time_it_listens_while_it_thinks_and_answers_only_the_whole_turn():
    call = Call(STATEMENT, 1.2, QUESTION, 1.2, lockstep=False)
    call.may_reply.clear()
    await call.play()
    assert not call.said
    call.may_reply.set()
    await asyncio.sleep(0)
    assert [messages[1:] for messages in call.asked] == [[STATEMENT], [f"{STATEMENT} {QUESTION}"]]
    assert len(call.said) == 1


async def test_a_failing_model_is_an_error_and_not_silence():
    async def fail(*_):
        raise ModelError("no such model")

    call = Call(QUESTION, 1.5)
    call.reply = fail
    (failure,) = (await call.play()).failures
    assert "no such model" in failure


async def test_the_policy_that_was_applied_is_stored():
    call = await Call(0.1, pauses="wait", cuts_in_for=("smoke",), options={"barge_in_ms": 200}).play()
    policy = call.conversation.details()["policy"]
    assert (policy["Cuts in"], policy["On a barge-in"]) == ("smoke", "stops after 200 ms")
    assert policy["Waits"].startswith("8 s in mid-sentence")


def test_cached_work_is_refused_on_the_wall_clock():
    with pytest.raises(InputError, match="lock-step"):
        Call(lockstep=False, options={"cache": True})


async def ask_endpoint(reply, question):
    with ChatServer(reply) as server:
        chat = EndpointChat("m", server.url)
        try:
            return await question(EndpointReader(chat)), server.requests[0].text
        finally:
            await chat.close()


async def test_an_endpoint_reads_the_whole_prompt_into_a_policy():
    answer = {"pauses": "wait", "acknowledges": "when_asked", "yields": False, "reads_back": True}
    form = answer | {"pause_ms": 4500, "cuts_in_for": "a fire\n\na flood"}
    reading, request = await ask_endpoint(form, lambda reader: reader.read("Be a warden."))
    assert reading.policy == FloorPolicy(**answer, pause_s=4.5, cuts_in_for=("a fire", "a flood"))
    assert "Be a warden." in request
    assert reading.for_replies == "Be a warden."


@pytest.mark.parametrize(("number", "reason"), [(2, "a flood"), (0, None), (7, None)])
async def test_an_endpoint_names_the_reason_to_cut_in(number, reason):
    found, _ = await ask_endpoint(
        {"reason": number}, lambda reader: reader.reason_to_cut_in(("a fire", "a flood"), "It is wet.")
    )
    assert found == reason


async def test_an_unusable_reading_is_marked_and_a_refused_one_is_an_error():
    reading, _ = await ask_endpoint("Certainly!", lambda reader: reader.read("Be a warden."))
    assert (reading.policy, bool(reading.failure)) == (FloorPolicy(), True)
    with pytest.raises(ModelError, match="no such model"):
        await ask_endpoint(Raw(404, "no such model"), lambda reader: reader.read("Be a warden."))


@pytest.mark.parametrize(
    ("reply", "spoken"),
    [
        ("*nods slowly* I see. (pauses) Go on.", "I see. Go on."),
        ("[Waits for six seconds] Take your time. *smiles*", "Take your time."),
        ('Nurse: "That is *very* important."', "That is very important."),
        ("Of course *leans in* Tell me more.", "Of course Tell me more."),
        ("1. **Rest** today.\n2. Drink water.\n3. Then", "Rest today. Drink water."),
        ("All right. (She takes a long", "All right."),
        ("Warning: The oven is hot.", "Warning: The oven is hot."),
        ("Two times 3 * 4 is 24.", "Two times 3 4 is 24."),
        ("(silence)", ""),
    ],
)
def test_stage_directions_are_not_spoken(reply, spoken):
    assert " ".join(wording.speakable(reply)) == spoken


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Wait six seconds.", 6),
        ("within 1.5 s", 1.5),
        ("after 1,200ms", 1.2),
        ("within half a second", 0.5),
        ("one and a half seconds", 1.5),
        ("a second and a half", 1.5),
        ("a ten-second silence", 10),
        ("Wait as long as it takes.", None),
        ("Give them a minute.", 60),
        ("Hum five times a minute, or four to six a minute.", None),
    ],
)
def test_a_length_of_time_is_read_however_it_is_written(text, seconds):
    assert wording.seconds_in(text) == seconds


def test_codes_are_spoken_digit_by_digit_and_amounts_are_not():
    said = wording.digit_by_digit("Call 555-0142 at 10:05 about 250 mg, $12000 or 0.05 g, code 90210.")
    assert said == "Call 5 5 5, 0 1 4 2 at 10:05 about 250 mg, $12000 or 0.05 g, code 9 0 2 1 0."
    assert wording.digit_by_digit("4729, in 2024, for 1500") == "4 7 2 9, in 2024, for 1500"


@pytest.mark.parametrize(
    ("sentence", "tag"),
    [
        ("It had rained all week you see.", "you see."),
        ("It had rained, right?", "right?"),
        ("So now please can you help me?", "So now please can you help me?"),
    ],
)
def test_a_closing_tag_is_found_with_or_without_its_comma(sentence, tag):
    assert wording.closing_tag(sentence) == tag
