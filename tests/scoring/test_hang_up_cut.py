"""A hang-up that cuts the first word of a reply, which begins soon after the caller's turn."""

from types import SimpleNamespace

import pytest

from duplex_sim.floor.spans import Span
from duplex_sim.scoring.moments import _broken_off
from duplex_sim.timebase import from_ms


@pytest.mark.parametrize(
    ("caller_ends_ms", "dies_away", "count"), [(1000, False, 1), (1000, True, 0), (1600, False, 0)]
)
def test_only_an_overlap_or_a_natural_end_excuses_it(caller_ends_ms, dies_away, count):
    reply = Span(from_ms(1400), from_ms(1680))
    recording = SimpleNamespace(underruns=[], agent_hang_up=reply.end, utterances=[], entries=lambda _: [])
    user = SimpleNamespace(speech=[Span(0, from_ms(caller_ends_ms))])
    agent = SimpleNamespace(length=reply.end, natural_ends=[reply.end] * dies_away, broken_ends=[])
    assert len(list(_broken_off(recording, [reply], user, agent, []))) == count
