"""When we press Fun-Audio-Chat's button. The socket is replaced, so all runs on the sample clock."""

from types import SimpleNamespace

import numpy as np
import pytest

from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Text
from duplex_sim.agents.remote import opus
from duplex_sim.agents.remote.fun_audio_chat import PAUSE, START, FunAudioChat
from duplex_sim.errors import AgentError
from duplex_sim.speech.levels import loud_part
from duplex_sim.timebase import RATE, TICK
from tests.sounds import OBJECTION, QUESTION, answer, channel, seconds, speech


class Call:
    def __init__(self, **options):
        self.events, self.sent, self.now_s = [], [], 0.0
        self.encoder = opus.Encoder()
        line = SimpleNamespace(prompt="", lockstep=False, send=self.events.append)
        self.conversation = FunAudioChat(**options).open(line)
        self.conversation.send = self.keep

    async def keep(self, message):
        self.sent.append((self.now_s, message))

    async def say(self, text="", then_s=0.0):
        """Returns when the speech ended."""
        sound = speech(text) if text else np.zeros(0, np.float32)
        end_s, audio = self.now_s + seconds(sound), channel(seconds(sound) + then_s + 0.02, (0, sound))
        for frame in audio[: len(audio) // TICK * TICK].reshape(-1, TICK):
            self.now_s += TICK / RATE
            await self.conversation.hear(frame)
        return end_s

    def server_writes(self, text):
        self.conversation.on_message(b"\x02" + text.encode())

    def server_speaks(self, length_s):
        self.conversation.on_message(b"\x01" + self.encoder.encode(answer(length_s)))

    async def first_exchange(self, reply_s):
        await self.say(QUESTION, 1)
        self.server_writes("[Processing...]")
        self.server_speaks(reply_s)
        self.sent.clear()

    def times(self, message):
        return [at_s for at_s, each in self.sent if each == message]

    def recorded_s(self):
        """How much speech the server holds, since each START wipes what it had."""
        after = [message for at_s, message in self.sent if at_s > self.times(START)[-1]]
        stream = b"".join(message[1:] for message in after if message[:1] == opus.AUDIO)
        return loud_part(opus.Decoder().decode(stream)).length / RATE

    def kinds(self):
        return [type(event) for event in self.events]


@pytest.mark.parametrize("endpoint_ms", [500, 1200])
async def test_a_whole_turn_is_handed_over_at_the_endpoint(endpoint_ms):
    call = Call(endpoint_ms=endpoint_ms)
    await call.say(then_s=2)
    end_s = await call.say(QUESTION, 2)
    assert call.times(PAUSE) == [pytest.approx(end_s + endpoint_ms / 1000, abs=0.06)]
    assert call.recorded_s() == pytest.approx(seconds(speech(QUESTION)), abs=0.06)


async def test_a_user_who_goes_on_during_the_handover_keeps_one_turn():
    call = Call()
    await call.say(QUESTION, 0.42)
    end_s = await call.say(OBJECTION, 1)
    assert (len(call.times(START)), len(call.times(PAUSE))) == (2, 1)
    assert call.recorded_s() == pytest.approx(end_s, abs=0.06)


async def test_a_barge_in_mutes_the_reply_and_waits_for_the_server_to_finish_it():
    call = Call()
    await call.first_exchange(reply_s=4)
    await call.say(OBJECTION)
    for _ in range(4):
        call.server_speaks(0.4)
        last_audio_s = call.now_s
        await call.say(then_s=0.4)
    await call.say(then_s=1.5)
    assert [kind for kind in call.kinds() if kind is not EndOfUtterance] == [Audio, Clear]
    assert call.times(START) == [pytest.approx(last_audio_s + 1, abs=0.03)]


async def test_short_speech_during_a_reply_is_no_turn():
    call = Call(barge_in_ms=1500)
    await call.first_exchange(reply_s=4)
    await call.say("Okay.", 4)
    assert (call.kinds(), call.sent) == ([Audio], [])


async def test_a_turn_that_the_server_wiped_is_sent_again():
    call = Call()
    await call.first_exchange(reply_s=0.4)
    await call.say(OBJECTION, 3.5)
    call.server_writes("[Processing...]")
    await call.say(then_s=3)
    assert (len(call.times(PAUSE)), call.conversation.details()["turns_sent_again"]) == (2, 1)
    assert call.conversation.details()["accepted_after_endpoint_ms"][1] == pytest.approx(2800, abs=60)
    assert call.recorded_s() == pytest.approx(seconds(speech(OBJECTION)), abs=0.06)


@pytest.mark.parametrize(("final", "words"), [([], "in20"), (["\n[Final: in 20]"], "in 20")])
async def test_markers_stay_out_of_the_words_and_the_final_text_wins(final, words):
    call = Call()
    await call.first_exchange(reply_s=0.4)
    for text in ["in", "20", *final]:
        call.server_writes(text)
    await call.say(then_s=1)
    await call.say(OBJECTION, 1)
    call.server_writes("[Processing...]")
    assert call.kinds() == [Audio, Text, EndOfUtterance]
    assert call.events[1] == Text(words, call.events[0].utterance)


@pytest.mark.parametrize("accepted", [False, True])
async def test_a_turn_with_no_answer_is_an_error_and_not_silence(accepted):
    call = Call(silence_timeout_s=3)
    await call.say(QUESTION, 1)
    if accepted:
        call.server_writes("[Processing...]")
    with pytest.raises(AgentError, match="went quiet"):
        await call.say(then_s=4)


async def test_endless_text_is_an_error_though_it_is_held_back():
    call = Call()
    await call.first_exchange(reply_s=0.4)
    call.server_writes("x" * 600_000)
    with pytest.raises(AgentError, match="maximum of 1,000,000 characters"):
        call.server_writes("x" * 600_000)


def test_the_note_says_whose_endpointing_it_is():
    assert "(900 ms of silence)" in FunAudioChat(endpoint_ms=900).note
