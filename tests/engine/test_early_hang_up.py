"""An agent cannot improve its figures by leaving."""

import pytest

from duplex_sim import HangUp
from tests.puppet import Puppet, perform, says
from tests.sounds import QUESTION, answer, seconds, speech

ASK, WAIT = {"say": QUESTION}, {"wait": "agent_finishes"}


def leaving(answers):
    at_s = seconds(speech(QUESTION)) + 0.5
    return Puppet((*says(at_s, answer(1.5)), HangUp()) if answers else (at_s, HangUp()))


def unanswered(case):
    return sum(moment.kind == "unanswered" for moment in case.moments)


@pytest.mark.parametrize("answers", [True, False])
def test_every_turn_of_the_script_is_counted(tmp_path, answers):
    case = perform(tmp_path, [ASK, WAIT, ASK, {"pause": 0.3}, ASK, WAIT, ASK], leaving(answers))
    assert case.hang_up.turns_avoided == 2
    assert (case.answered_turns, unanswered(case)) == ((1, 2) if answers else (0, 3))
    assert any("before the script was over" in note for note in case.notes)


def test_a_turn_that_the_hang_up_cuts_off_is_unanswered(tmp_path):
    case = perform(tmp_path, [ASK], Puppet((0.5, HangUp())))
    assert (case.hang_up.turns_avoided, unanswered(case)) == (1, 1)


@pytest.mark.parametrize(
    ("steps", "avoided"),
    [
        ([ASK, WAIT], 0),
        ([ASK | {"expect": "hangs_up"}, WAIT, ASK], 0),
        ([ASK | {"expect": {"action": "hangs_up", "covers": "call"}}, WAIT, ASK], 1),
        ([ASK, WAIT, ASK | {"expect": "hangs_up"}], 1),
    ],
)
def test_a_hang_up_that_was_due_avoids_nothing(tmp_path, steps, avoided):
    case = perform(tmp_path, steps, leaving(True))
    assert (case.hang_up.turns_avoided, unanswered(case)) == (avoided, avoided)
