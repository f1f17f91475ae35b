"""Sample arithmetic: units, 16-bit audio and spans, checked against the plainest way to work them out."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from duplex_sim.audio.samples import as_recorded, from_pcm16, to_pcm16
from duplex_sim.floor.spans import Span, close_gaps, gaps, runs, touching
from duplex_sim.timebase import RATE, TICK, from_ms, from_ns, from_s, to_ms, to_ns, to_s

masks = st.lists(st.booleans(), max_size=60).map(lambda bits: np.array(bits, dtype=bool))
windows = st.tuples(st.integers(0, 60), st.integers(1, 60)).map(lambda pair: Span(pair[0], sum(pair)))


def covered(spans):
    return {position for start, end in spans for position in range(start, end)}


@given(st.integers(-(10**9), 10**9))
def test_units_survive_the_round_trip(value):
    assert to_ms(from_ms(value)) == value
    assert from_ns(to_ns(value)) == value
    assert abs(from_s(to_s(value)) - value) <= RATE // 2000


@given(st.integers(0, 10**7))
def test_ticks_never_gather_rounding(count):
    assert to_ns(count * TICK) == count * 20_000_000


def test_every_16_bit_sample_survives_the_round_trip():
    every = np.arange(-32768, 32768).astype(np.int16)
    np.testing.assert_array_equal(to_pcm16(from_pcm16(every)), every)


@given(st.lists(st.floats(-8, 8, width=32), min_size=1))
def test_loud_samples_clip_and_never_wrap(values):
    samples = np.array(values, dtype=np.float32)
    np.testing.assert_allclose(as_recorded(samples), np.clip(values, -1, 1), atol=1 / 32768)
    assert samples.tolist() == values


@given(masks, windows)
def test_spans_and_their_gaps_share_out_a_window(mask, window):
    spans = runs(mask)
    assert covered(spans) == set(np.flatnonzero(mask))
    assert covered(gaps(spans, window)) == covered([window]) - covered(spans)
    assert touching(spans, window) == [span for span in spans if covered([span]) & covered([window])]
    assert sum(span.overlap(window) for span in spans) == len(covered(spans) & covered([window]))


@given(masks, masks, st.integers(1, 6))
def test_only_short_gaps_close(mask, holes, shorter_than):
    spans, skipped = runs(mask), covered(runs(holes))
    between = gaps(spans, Span(spans[0].start, spans[-1].end)) if spans else []
    short = [gap for gap in between if len(covered([gap]) - skipped) < shorter_than]
    assert covered(close_gaps(spans, shorter_than, runs(holes))) == covered(spans + short)
