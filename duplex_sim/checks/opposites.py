"""Which two checks no single recording can both pass. The contrast score rests on this.

There are two such oppositions under the strict rules:

- A check for silence passes only if the window holds no speech. A check for a turn, a backchannel or a
  readback passes only if it holds some.
- `yield` passes only if the agent stops within its deadline. `continue` and `accept_overlap` pass only if it
  does not stop within theirs, so theirs must be at least as long.
"""

from typing import NamedTuple

from duplex_sim.checks.check import FLOOR_KINDS, ActionName, Check
from duplex_sim.checks.kind import StepTimes
from duplex_sim.floor.spans import Span
from duplex_sim.storage import digest
from duplex_sim.timebase import from_s

# Each opposition as what its first side may ask for, and what its second side asks for.
OPPOSITIONS = [({"turn", "backchannel", "words"}, {"silence"}), ({"stop"}, {"going_on"})]


class Demand(NamedTuple):
    """What a check asks for on its step, as far as that decides what it is opposed to."""

    action: ActionName
    window_rule: str
    within_ms: int | None

    @classmethod
    def of(cls, check: Check, is_pause: bool) -> "Demand":
        return cls(check.asked.action, window_rule(check, is_pause), check.asked.within_ms)


def window_rule(check: Check, is_pause: bool) -> str:
    """A digest that two checks on one step share if they have the same window in every recording.

    The agent's timing moves a window, so the recorded times cannot be compared. Instead the window is worked
    out for two imaginary steps: one after which the user goes on at once, and one with an hour to spare.
    """
    span, cue = Span(0, from_s(2)), Span(1, from_s(2) - 1)
    steps = (
        StepTimes(span, cue, is_pause, 0, span.end + gap, span.end + gap + 1) for gap in (1, from_s(3601))
    )
    return digest([check.window(step) for step in steps])


def are_opposed(first: Demand, second: Demand) -> bool:
    """The order matters: `first` is the check that asks the agent to speak or to stop."""
    one, other = FLOOR_KINDS[first.action].asks_for, FLOOR_KINDS[second.action].asks_for
    if first.window_rule != second.window_rule:
        return False
    if one == "stop" and (first.within_ms or 0) > (second.within_ms or 0):
        return False
    return any(one in firsts and other in seconds for firsts, seconds in OPPOSITIONS)
