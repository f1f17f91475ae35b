import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from duplex_sim.floor.events import Track, find_events
from duplex_sim.speech import LOOK_BACK, CallTracker, SpeechTracker, loud_part
from duplex_sim.timebase import RATE, TICK, from_ms
from tests.sounds import AGENT, OBJECTION, QUESTION, USER, answer, channel, noise, seconds, speech


def spans(audio, detector="silero"):
    tracker = SpeechTracker(detector)
    tracker.feed(audio)
    return in_seconds(tracker.speech())


def in_seconds(found):
    return [edge / RATE for span in found for edge in span]


def both(user, agent):
    return tracked([np.stack([user, agent], axis=1)])


def tracked(blocks):
    tracker = CallTracker("silero")
    for block in blocks:
        tracker.feed(*block.T)
    return tracker.result().values()


@pytest.mark.parametrize("detector", ["silero", "webrtc"])
@pytest.mark.parametrize("gain", [1, 0.01])
def test_clean_boundaries_are_within_ten_milliseconds(detector, gain):
    clip = speech(QUESTION)
    found = spans(gain * channel(6, (1.2345, clip)), detector)
    assert found == pytest.approx([1.2345, 1.2345 + seconds(clip)], abs=0.01)


@pytest.mark.parametrize("cut_s", [1.9003, 1.9021, 1.9044])
def test_a_cut_is_placed_inside_its_frame(cut_s):
    assert spans(channel(4, (1, answer(cut_s - 1))))[1] == pytest.approx(cut_s, abs=0.0005)


def test_boundaries_hold_in_noise():
    clip = speech(QUESTION)
    found = spans(channel(6, (1.2345, clip)) + noise(6 * RATE, clip.std() / 10))
    assert found == pytest.approx([1.2345, 1.2345 + seconds(clip)], abs=0.04)


@pytest.mark.parametrize("detector", ["silero", "webrtc"])
@pytest.mark.parametrize("rms", [0, 0.001, 0.1])
def test_silence_and_noise_are_not_speech(detector, rms):
    assert spans(noise(10 * RATE, rms), detector) == []


@pytest.mark.parametrize("voice", [USER, AGENT])
@pytest.mark.parametrize("word", ["Mm-hm.", "Yeah.", "Uh-huh."])
def test_a_150_ms_backchannel_is_found(voice, word):
    clip = speech(word, voice)[: from_ms(150)]
    assert spans(channel(4, (2, clip))) == pytest.approx([2, 2 + loud_part(clip).end / RATE], abs=0.01)


@pytest.mark.parametrize(("pause_s", "count"), [(0.25, 1), (0.35, 2), (7, 2)])
def test_only_a_pause_of_300_ms_ends_speech(pause_s, count):
    assert len(spans(channel(12, (1, answer(1)), (2 + pause_s, speech(QUESTION)[:RATE])))) == 2 * count


@settings(max_examples=15)
@given(st.lists(st.integers(0, 8 * RATE), max_size=30))
def test_any_chunking_gives_the_same_speech(cuts):
    audio = channel(8, (0.5, speech(QUESTION)), (5, answer(2)))
    tracker = SpeechTracker()
    for piece in np.split(audio, sorted(cuts)):
        tracker.feed(piece)
        tracker.speech()
    assert in_seconds(tracker.speech()) == spans(audio)


@settings(max_examples=12)
@given(st.lists(st.integers(0, 12 * RATE), max_size=40), st.sampled_from([0, 0.003]))
def test_any_chunking_of_a_call_gives_the_same_events(cuts, noise_rms):
    user = channel(12, (0.5, speech(QUESTION)), (5, speech(OBJECTION)), (10, speech("Mm-hm.")))
    agent = channel(12, (3.6, answer(1.8)), (8.7, answer(2.8))) + 0.03 * user
    call = np.stack([user, agent], axis=1) + noise(24 * RATE, noise_rms).reshape(-1, 2)

    def events(blocks):
        channels = tracked(blocks)
        return find_events(*(Track(each.spans, len(call)) for each in channels))

    whole = events([call])
    assert {"take_turn", "yield", "backchannel"} <= {event.kind for event in whole}
    assert events(np.split(call, sorted(cuts))) == whole


def test_a_late_question_looks_back_only_so_far_and_times_speech_alike():
    tracker = SpeechTracker()
    tracker.feed(channel(70, (1, answer(2)), (10, answer(45)), (60.1234, speech(QUESTION))))
    _, long, last = tracker.speech()
    assert tracker.speech(since=58 * RATE) == [last]
    clipped, _ = tracker.speech(since=50 * RATE)
    assert clipped.end == long.end
    assert clipped.start / RATE == pytest.approx(50 - LOOK_BACK / RATE, abs=0.3)


def test_in_lock_step_only_the_very_same_audio_is_spared_its_analysis(monkeypatch):
    def asked(start_s, lockstep=True):
        tracker = SpeechTracker(lockstep=lockstep)
        for frame in channel(6, (start_s, speech(OBJECTION))).reshape(-1, TICK):
            tracker.feed(frame)
        return tracker.speech(), tracker.speech(since=5 * RATE), tracker.result()

    first = asked(1)
    assert (first, asked(1.02)) == (asked(1, lockstep=False), asked(1.02, lockstep=False))
    monkeypatch.delattr(CallTracker, "feed")
    assert asked(1) == first


def test_speech_is_timed_alike_after_twenty_minutes():
    tracker, said = SpeechTracker(), speech(QUESTION)
    for _ in range(20):
        tracker.feed(channel(60, (50.1234, said)))
        tracker.catch_up()
    start_s = 19 * 60 + 50.1234
    found = tracker.speech(since=19 * 60 * RATE)
    assert in_seconds(found) == pytest.approx([start_s, start_s + seconds(said)], abs=0.01)


@pytest.mark.parametrize("decibels", [12, 24, 36])
def test_a_much_quieter_reply_is_still_the_agents(decibels):
    said = speech(QUESTION, AGENT)
    found = spans(channel(12, (1, answer(3)), (7, said * np.float32(10 ** (-decibels / 20)))))
    assert found[2:] == pytest.approx([7, 7 + seconds(said)], abs=0.01)


@pytest.mark.parametrize("speed", [1 / 2, 2 / 3, 1.5, 2])
def test_a_reply_at_the_wrong_sample_rate_is_still_speech(speed):
    said = soxr.resample(speech(QUESTION, AGENT), RATE * speed, RATE)
    found = spans(channel(8, (1, said)))
    assert [found[0], found[-1]] == pytest.approx([1, 1 + seconds(said)], abs=0.03)


@pytest.mark.parametrize(("gain", "delay_s"), [(0.1, 0.02), (0.1, 0.3), (0.3, 0.55), (0.02, 0.15)])
def test_the_caller_never_hears_its_own_echo_as_the_agent(gain, delay_s):
    said = channel(8, (0, speech(QUESTION)))
    heard, tracker = channel(8, (delay_s, gain * speech(QUESTION)), (5, answer(2))), SpeechTracker()
    for at in range(0, 5 * RATE, TICK):
        tracker.feed(heard[at : at + TICK], said[at : at + TICK])
        if at >= len(speech(QUESTION)):
            assert tracker.speech(len(speech(QUESTION))) == []
    tracker.feed(heard[5 * RATE :], said[5 * RATE :])
    assert in_seconds(tracker.speech()) == pytest.approx([5, 7], abs=0.01)


def test_a_reply_that_stops_dead_is_told_from_one_that_was_finished():
    said = speech(QUESTION, AGENT)
    cut = said[: np.abs(said[RATE // 2 :]).argmax() + RATE // 2]
    _, agent = both(channel(10), channel(10, (1, said), (6, cut)))
    assert (len(agent.spans), agent.broken_ends) == (2, [agent.spans[1].end])


@pytest.mark.parametrize(("pitch_hz", "length_s"), [(440, 0.12), (1000, 0.16), (1400, 0.5)])
def test_a_beep_after_a_sentence_does_not_break_it_off(pitch_hz, length_s):
    said = speech(QUESTION, AGENT)
    beep = 0.4 * np.sin(2 * np.pi * pitch_hz * np.arange(length_s * RATE) / RATE).astype(np.float32)
    _, agent = both(channel(10), channel(10, (1, said), (1.1 + len(said) / RATE, beep)))
    assert (bool(agent.spans), agent.broken_ends) == (True, [])


@pytest.mark.parametrize(("gain_db", "delay_s"), [(-30, 0.003), (-20, 0.08), (-12, 0.35)])
@pytest.mark.parametrize("user_gain", [1, 0.1])
def test_echo_is_not_the_users_speech_but_their_barge_in_is(gain_db, delay_s, user_gain):
    echo = channel(12, (1 + delay_s, answer(5))) * 10 ** (gain_db / 20)
    said = speech(OBJECTION)
    user, agent = both(user_gain * (echo + channel(12, (5.6, said))), channel(12, (1, answer(5))))
    assert in_seconds(user.spans) == pytest.approx([5.6, 5.6 + seconds(said)], abs=0.06)
    assert in_seconds(agent.spans) == pytest.approx([1, 6], abs=0.01)
    assert user.bleed.delay_ms / 1000 == pytest.approx(delay_s, abs=0.008)
    assert user.bleed.gain_db == pytest.approx(gain_db + 20 * np.log10(user_gain), abs=2)


def test_a_channel_that_holds_only_echo_is_silent_and_its_source_is_not():
    agent = channel(8, (1, answer(5)))
    user, agent = both(agent * 0.1, agent)
    assert (user.spans, len(agent.spans)) == ([], 1)


def test_a_quiet_speaker_who_talks_only_over_the_other_is_not_taken_for_bleed():
    said = speech(OBJECTION)
    user, _ = both(channel(8, (2, said)) * 0.05, channel(8, (1.9, answer(seconds(said)))))
    assert in_seconds(user.spans) == pytest.approx([2, 2 + seconds(said)], abs=0.01)


@pytest.mark.parametrize("onset_s", [1.35, 1.5, 1.6, 1.7])
@pytest.mark.parametrize("text", [QUESTION, OBJECTION])
def test_a_short_overlap_is_not_taken_for_an_echo(text, onset_s):
    user, _ = both(channel(6, (onset_s, speech(text))), channel(6, (1, answer(1.1))))
    assert in_seconds(user.spans) == pytest.approx([onset_s, onset_s + seconds(speech(text))], abs=0.01)
