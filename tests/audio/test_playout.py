import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from duplex_sim.audio.playout import Playout


def sound(*values):
    return np.array(values, dtype=np.float32)


def test_audio_starts_where_it_arrives_or_after_what_is_queued():
    playout = Playout()
    assert [playout.add(sound(1, 2, 3), 1), playout.add(sound(4), 2), playout.add(sound(5), 7)] == [1, 4, 7]
    assert [playout.play(3).tolist() for _ in range(3)] == [[0, 1, 2], [3, 4, 0], [0, 5, 0]]


def test_a_clear_cuts_on_its_sample_and_frees_the_queue():
    playout = Playout()
    playout.add(sound(1, 2, 3, 4, 5), 0)
    playout.add(sound(6), 0)
    assert playout.play(2).tolist() == [1, 2]
    playout.clear(3)
    assert playout.add(sound(9), 4) == 4
    assert playout.play(5).tolist() == [3, 0, 9, 0, 0]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 20)), max_size=10), st.integers(1, 17))
def test_bursts_sound_whole_and_in_order_however_they_are_played(bursts, step):
    playout, expected, at = Playout(), [], 0
    for number, (wait, length) in enumerate(bursts, start=1):
        at += wait
        expected += [0] * (at - len(expected)) + [number] * length
        assert playout.add(sound(*[number] * length), at) == len(expected) - length
    heard = [sample for _ in range(0, len(expected), step) for sample in playout.play(step)]
    assert heard == expected + [0] * (-len(expected) % step)
