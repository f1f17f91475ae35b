"""An endless stream makes up for a stall in silence, and nothing else is ever skipped."""

import numpy as np
import pytest
import soundfile

from duplex_sim import Audio, score
from duplex_sim.audio.playout import CatchUp, Playout
from duplex_sim.replay.verify import replay
from duplex_sim.timebase import RATE, TICK, from_ms, from_s, to_ms
from tests.puppet import Puppet, record
from tests.sounds import QUESTION, answer, channel, noise

SOUND = np.full(from_s(1), 0.3, np.float32)


def delays_ms(track, arrival, chunk_ms=20, new_utterances=()):
    """How long after its place in the track each sound is heard. `arrival` takes and gives seconds."""
    catch_up, playout, chunk = CatchUp(), Playout(), from_ms(chunk_ms)
    for place in range(0, len(track), chunk):
        at, samples = from_s(arrival(place / from_s(1))), track[place : place + chunk]
        playout.add(catch_up.trim(samples, at, playout.end, place in map(from_s, new_utterances)), at)
    heard = playout.play(playout.end)
    assert np.count_nonzero(heard > 0.2) == np.count_nonzero(track > 0.2)
    sounds = (np.flatnonzero(each > 0.2)[:: len(SOUND)] for each in (heard, track))
    return [to_ms(int(delay)) for delay in np.subtract(*sounds)]


def stall(start_s, end_s):
    return lambda due_s: end_s if start_s <= due_s < end_s else due_s


@pytest.mark.parametrize("chunk_ms", [20, 100, 1000])
@pytest.mark.parametrize("background", [0, 0.01])
def test_a_stall_delays_only_what_is_said_before_the_next_silence(chunk_ms, background):
    track = channel(10, (0, SOUND), (1.1, SOUND), (8, SOUND)) + noise(from_s(10), background)
    assert delays_ms(track, stall(1, 1.3), chunk_ms) == pytest.approx([0, 300, 0], abs=2)


def test_the_silence_that_a_stall_held_up_is_skipped_at_once():
    assert delays_ms(channel(5, (2.1, SOUND)), stall(1, 2)) == [0]


def test_a_slow_start_is_made_up_for_even_after_a_greeting():
    assert delays_ms(channel(6, (0.1, SOUND), (4, SOUND)), stall(0, 0.5)) == pytest.approx([500, 0], abs=2)


def test_audio_that_is_sent_ahead_keeps_its_pauses():
    track = channel(8, (0.1, SOUND), (5, SOUND))
    assert delays_ms(track, lambda due_s: 2 + due_s / 2) == [2000, 2000]
    assert delays_ms(track, lambda due_s: max(0, due_s - 1)) == [0, 0]


def test_the_time_between_utterances_is_no_stall():
    def arrival(due_s):  # the second comes 3 s on, and its first second at once
        return due_s if due_s < 1 else max(4, due_s + 2)

    track = channel(8, (0, SOUND), (1, SOUND), (6, SOUND))
    assert delays_ms(track, arrival, new_utterances=[1]) == [0, 3000, 3000]


def test_steady_jitter_keeps_its_cover():
    def arrival(due_s):
        return due_s + 0.015 * (round(due_s * 50) % 5 == 4)

    assert delays_ms(channel(6, (4, SOUND)), arrival) == [15]


@pytest.mark.parametrize(
    ("stalls_s", "notes"), [((1, 1.4), 1), ((2.6, 3), 0)], ids=["in speech", "in silence"]
)
def test_a_stall_does_not_lengthen_a_later_latency_and_the_run_replays(stalls_s, notes, tmp_path):
    track, arrival = channel(8, (0.5, answer(1)), (6.5, answer(1))), stall(*stalls_s)
    cues = [(arrival(at / RATE), Audio(track[at : at + TICK])) for at in range(0, len(track), TICK)]
    agent = Puppet(*cues, continuous=True)
    folder = record(tmp_path, [{"pause": 3.5}, {"say": QUESTION}, {"pause": 2}], agent, wall=True)
    score(folder)
    replayed = replay(folder, lambda *_: None)
    (case,) = replayed.cases
    assert case.speech["agent"][-1][0] == pytest.approx(6.5, abs=0.01)
    assert (replayed.differences, sum("arrived too late" in note for note in case.notes)) == ([], notes)


@pytest.mark.parametrize(("late_from_s", "heard_s"), [(0.5, (0.508, 1.508)), (1, (0.5, 1.5))])
def test_a_little_lateness_moves_the_start_of_speech_but_not_its_middle(late_from_s, heard_s, tmp_path):
    track = channel(2, (0.5, SOUND))
    places = [(at, at / RATE) for at in range(0, len(track), TICK)]
    cues = [(due_s + 0.008 * (due_s >= late_from_s), Audio(track[at : at + TICK])) for at, due_s in places]
    folder = record(tmp_path, [{"pause": 2}], Puppet(*cues, continuous=True), wall=True)
    loud = np.flatnonzero(soundfile.read(folder / "audio.flac")[0][:, 1])
    assert (loud[0], loud[-1] + 1) == tuple(map(from_s, heard_s))
