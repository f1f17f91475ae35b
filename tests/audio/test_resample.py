import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from duplex_sim.audio.resample import Resampler

RATES = [8000, 11025, 16000, 22050, 24000, 44100, 48000]


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate) / rate).astype(np.float32)


def convert(pieces, from_rate, to_rate):
    resampler = Resampler(from_rate, to_rate)
    return np.concatenate([*map(resampler.process, pieces), resampler.flush()])


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_keeps_its_length_pitch_and_place(rate):
    for source, target in ((rate, 24000), (24000, rate)):
        converted = convert([tone(440, source)], source, target)
        assert len(converted) == target
        np.testing.assert_allclose(converted[100:-100], tone(440, target)[100:-100], atol=2e-3)


@given(st.sampled_from(RATES), st.sampled_from(RATES), st.lists(st.integers(0, 5000), max_size=20))
def test_any_chunking_gives_the_same_audio(source, target, cuts):
    audio = np.random.default_rng(1).uniform(-1, 1, 5000).astype(np.float32)
    chunked = convert(np.split(audio, sorted(cuts)), source, target)
    np.testing.assert_allclose(chunked, convert([audio], source, target), atol=1e-5)


def test_it_holds_back_only_a_millisecond():
    assert len(Resampler(24000, 16000).process(np.ones(480, dtype=np.float32))) == 320 - 16


def test_what_the_lower_rate_cannot_hold_is_removed_and_not_folded_down():
    assert np.abs(convert([tone(10_000, 24000)], 24000, 16000)[100:-100]).max() < 1e-3
