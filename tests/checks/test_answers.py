"""Which short replies count as an answer."""

import pytest

from duplex_sim.checks.answers import is_complete_answer
from duplex_sim.checks.evidence import Segment
from duplex_sim.floor.spans import Span


@pytest.mark.parametrize(
    ("text", "source", "expected"),
    [
        ("We open at nine,", "recogniser", True),
        ("We open at nine,", "agent", False),
        ("We have a,", "recogniser", False),
        ("Okay, right, sure,", "recogniser", False),
        ("Well actually,", "recogniser", False),
    ],
)
def test_a_recogniser_s_final_comma_does_not_break_off_a_whole_clause(text, source, expected):
    assert is_complete_answer(Segment(Span(0, 1), text, source=source)) is expected
