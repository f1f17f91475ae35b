"""Replayed arrivals against the line that first took them."""

from types import SimpleNamespace

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from duplex_sim import Audio, Clear, EndOfUtterance, Pause, Resume, Text
from duplex_sim.engine.line import RecordedLine
from duplex_sim.recording.journal import EventLog
from duplex_sim.replay.verify import play_again, stray_sample
from duplex_sim.scenario.cases import Case
from tests.sounds import noise

names = st.sampled_from([None, "a", "b"])
events = st.one_of(
    st.builds(Audio, st.integers(1, 3000).map(lambda length: noise(length, 0.1, length)), names),
    st.builds(EndOfUtterance, names),
    st.builds(Text, st.just("word"), names),
    st.sampled_from([Clear(), Pause(), Resume()]),
)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 7, 20, 55, 130]), events), max_size=14),
    st.booleans(),
    st.booleans(),
)
@example([(0, Audio(noise(3000, 0.1), "a")), (55, Clear()), (0, EndOfUtterance("a"))], True, False)
@example(
    [(0, Audio(noise(99, 0.1), n)) for n in "ab"] + [(0, Clear()), (0, EndOfUtterance("a"))], True, False
)
@example([(0, Audio(noise(120, 0.1))), (7, Pause()), (0, Resume()), (0, Audio(noise(99, 0.1)))], False, True)
def test_any_arrivals_replay_to_the_same_log_and_audio(sent, resampled, continuous):
    clock = SimpleNamespace(mode="wall", now=lambda: 0)
    line = RecordedLine(
        Case.unscripted("a"),
        clock,
        16_000 if resampled else 24_000,
        log := EventLog(),
        lambda played: None,
        continuous,
    )
    at_ms = 0
    for gap_ms, event in sent:
        line.send(event, after_ms=(at_ms := at_ms + gap_ms))
    heard = np.concatenate([line.play() for _ in range(25)])
    line.close()
    logged = sorted(log.news, key=lambda entry: entry.at)

    replayed = play_again(logged, len(heard))
    assert replayed == logged
    assert stray_sample([np.stack([heard, heard], axis=1)], replayed) is None
    assert np.count_nonzero(heard) >= 0.99 * sum(getattr(entry, "heard", 0) for entry in logged) - 20
