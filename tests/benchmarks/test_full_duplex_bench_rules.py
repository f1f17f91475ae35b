import math

import numpy as np
import pytest
import soundfile

from duplex_sim.benchmarks.full_duplex_bench import corrected, official
from duplex_sim.benchmarks.full_duplex_bench.official import Word
from duplex_sim.benchmarks.full_duplex_bench.scoring import timed_transcript
from duplex_sim.checks.evidence import Segment
from duplex_sim.floor.events import Track
from duplex_sim.floor.spans import Span
from duplex_sim.speech import silero_reference
from duplex_sim.timebase import from_s


def words(*times):
    return [Word("word", *pair) for pair in times]


def spans(*times):
    return [Span(from_s(start), from_s(end)) for start, end in times]


def track(*times):
    return Track(spans(*times), from_s(20))


@pytest.mark.parametrize(
    ("times", "takeover"),
    [
        ([], False),
        ([(1, 1.2), (1.2, 1.5), (1.5, 1.9)], False),
        ([(1, 1.2), (1.2, 1.4), (1.4, 1.6), (1.6, 1.9)], True),
        ([(1, 2)], True),
        ([(1, 1.3), (4, 4.3)], True),
        ([(1, 1.3), (1.5, None)], False),
    ],
)
def test_takeover(times, takeover):
    assert official.takes_over(words(*times)) is takeover


def test_a_greeting_fools_only_the_compatible_figure():
    assert official.latency_s(words((0.2, 1.4)), 5) == 0
    assert corrected.answers(from_s(5), track((0.2, 1.4))) == (False, None)
    assert corrected.answers(from_s(5), track((0.2, 1.4), (5.8, 9))) == (True, from_s(0.8))
    assert corrected.takes_pause(spans((3, 4)), track((0, 3), (4, 6)), track((0.2, 1.4), (6.5, 9))) is False


def test_talking_on_is_no_answer_and_no_stop():
    agent = track((1, 6.2), (6.6, 12))
    assert corrected.answers(from_s(6), agent) == (False, None)
    assert corrected.stops(*spans((4, 6)), agent) == (False, None)
    assert corrected.takes_pause(spans((3, 4)), track((0, 3), (4, 6)), agent) is True


def test_a_stop_is_timed_from_the_speech_and_not_from_its_mark():
    cut_in = corrected.snapped(*spans((3.2, 6.3)), track((0, 1), (4, 6)))
    assert corrected.stops(cut_in, track((1.5, 4.4))) == (True, from_s(0.4))
    assert corrected.stops(cut_in, track((1.5, 3))) == (None, None)


def test_a_first_word_begins_the_answer_and_a_cut_off_one_is_unknown():
    assert corrected.answers(from_s(2), track((3, 3.3), (4.2, 7))) == (True, from_s(1))
    assert corrected.answers(from_s(2), track((19.5, 20))) == (None, None)


def test_only_the_last_segment_decides_the_compatible_backchannel_takeover():
    speech = [(6.0, 8.0), (10.0, 10.4)]
    assert official.backchannels(speech, words((10, 10.4))) == (False, speech)
    assert official.backchannels([(1.0, 1.5), (2.0, 5.5), (7.0, 7.3)], []) == (True, [(1.0, 1.5)])
    assert official.backchannels([(1.0, 1.9)], words((0.9, 1.2), (1.2, 1.5), (1.5, 2.0)))[0] is True
    assert corrected.backchannels(track((0, 19)), track(*speech)) == (True, spans((10, 10.4)))
    assert corrected.backchannels(track((0, 19)), track((0.2, 2))) == (False, [])


def test_jsd_is_a_distance_with_natural_logarithms():
    assert official.timing_distance([], 0.7, [1, 0, 0, 0]) == 1
    assert official.timing_distance([(0, 0.1)], 0.7, [1, 0, 0, 0]) == pytest.approx(0, abs=1e-4)
    assert official.timing_distance([(0, 0.1)], 0.7, [0, 0, 0, 1]) == pytest.approx(math.sqrt(math.log(2)))


def test_overlap_intervals():
    stops, responses = official.stops_and_responses(spans((0, 1), (2, 3), (5, 6)), spans((4, 8)))
    assert (stops, responses) == ([(5, 6)], [(3, 4)])


def test_the_vad_hears_a_16_khz_file_unchanged(tmp_path, monkeypatch):
    noise, heard = np.random.default_rng(0).uniform(-1, 1, 1024).astype("float32"), []
    soundfile.write(tmp_path / "output.wav", noise, 16_000, subtype="FLOAT")
    monkeypatch.setattr(
        silero_reference, "stock_probabilities", lambda audio: heard.append(audio) or np.zeros(2)
    )
    official.segments(tmp_path / "output.wav", 0.064)
    assert np.array_equal(heard[0], noise)


def test_words_stay_on_the_speech_and_after_the_cut():
    segments, speech = [Segment(*spans((0, 9)), "one two six ten")], spans((1, 2), (5, 6))
    assert timed_transcript(segments, speech, "x", since=0).words[1:3] == [
        Word("two", 1.5, 2),
        Word("six", 5, 5.5),
    ]
    assert timed_transcript(segments, speech, "x", since=from_s(5.7)).words == [Word("ten", 5.7, 6)]
