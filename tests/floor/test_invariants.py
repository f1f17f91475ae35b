"""What holds for the events of any two speakers' speech, whether generated or from real calls."""

import itertools
import os
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import duplex_sim
from duplex_sim.floor.events import BREATH, OTHER, Track, find_events
from duplex_sim.floor.spans import Doubt, Span
from duplex_sim.floor.withheld import Doubts, withhold
from duplex_sim.timebase import from_ms, from_s

TURNS = ("take_turn", "interrupt")


def check_invariants(speech, acts):
    """`acts` holds a kind, a speaker and a span for each event."""
    acts = [(kind, speaker, span) for kind, speaker, span in acts if kind in (*TURNS, "backchannel")]
    said = []
    for speaker, spans in speech.items():
        for span in spans:
            homes = [act for act in acts if act[1] == speaker and act[2].overlap(span)]
            assert len(homes) == 1, (speaker, span, homes)
            kind, _, whole = homes[0]
            assert whole.overlap(span) == span.length
            if kind != "backchannel":
                said.append((span, speaker, whole))
    assert all(any(span.start == whole.start for span in speech[who]) for _, who, whole in acts)

    # Whoever speaks after the other has had the floor alone, for longer than a breath, begins a turn.
    last_end = {"user": -BREATH, "agent": -BREATH}
    for span, speaker, whole in sorted(said):
        if last_end[speaker] + BREATH <= last_end[OTHER[speaker]] <= span.start:
            assert whole.start == span.start, (speaker, span)
        last_end[speaker] = span.end


@st.composite
def tracks(draw):
    lengths = st.sampled_from([100, 200, 400, 800, 1200, 3000]).flatmap(lambda ms: st.integers(ms // 2, ms))
    pauses = st.sampled_from([600, 1000, 2500, 6000]).flatmap(lambda ms: st.integers(300, ms))
    steps = draw(st.lists(st.tuples(pauses, lengths), max_size=9))
    edges = list(itertools.accumulate(map(from_ms, itertools.chain(*steps))))
    speech = list(map(Span, edges[::2], edges[1::2]))
    roles = [draw(st.sampled_from(["", "", "", "cut", "natural", "broken", "turn", "hum"])) for _ in speech]

    def having(role):
        return [span for span, own in zip(speech, roles, strict=True) if own == role]

    cuts, natural, broken = ([span.end for span in having(role)] for role in ("cut", "natural", "broken"))
    doubts = [Doubt(span, "why") for span in speech if draw(st.integers(0, 5)) == 0]
    return (speech, cuts, natural, broken, having("turn"), having("hum")), doubts


def track(*spans_ms, cut_ms=None):
    speech = [Span(*map(from_ms, span)) for span in spans_ms]
    return (speech, [from_ms(cut_ms)] if cut_ms else [], [], [], [], []), []


# Speakers who come back in each other's pauses, which about one generated call in two thousand has.
@example(track((910, 1866), (2185, 2447)), track((354, 1035), (1884, 2060)), 3)
@example(track((0, 2000), (2350, 2900)), track((1999, 2100), (2910, 4400), cut_ms=2100), 3)
@settings(max_examples=400)
@given(tracks(), tracks(), st.sampled_from([0, 0.1, 3]))
def test_generated_speech_is_all_accounted_for(user, agent, tail_s):
    parts = {"user": user[0], "agent": agent[0]}
    speech = {speaker: part[0] for speaker, part in parts.items()}
    length = max([0, *(span.end for spans in speech.values() for span in spans)]) + from_s(tail_s)
    both = {speaker: Track(part[0], length, *part[1:]) for speaker, part in parts.items()}
    events = find_events(*both.values())
    for found in (events, withhold(events, Doubts(user[1], agent[1]))):
        check_invariants(speech, [(event.kind, event.speaker, event.span) for event in found])
    for event in (event for event in events if event.kind == "backchannel"):
        assert not both[event.speaker].is_broken_off(event.span)


@pytest.mark.skipif(
    "DUPLEX_SIM_REAL_CALLS" not in os.environ, reason="it names a folder of two-channel calls"
)
def test_real_calls_are_all_accounted_for():
    cases = duplex_sim.score(Path(os.environ["DUPLEX_SIM_REAL_CALLS"]), swap_channels=True).cases
    assert any(case.events for case in cases)
    for case in cases:
        speech = {who: [Span(*map(from_s, span)) for span in spans] for who, spans in case.speech.items()}
        check_invariants(
            speech, [(e.kind, e.speaker, Span(from_s(e.start_s), from_s(e.end_s))) for e in case.events]
        )
