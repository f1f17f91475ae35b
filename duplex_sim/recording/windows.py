"""The stretch of a conversation that a check looks at. The engine records until it is decided."""

from collections.abc import Sequence

from duplex_sim.floor.spans import Span
from duplex_sim.recording.format import StepPlayed
from duplex_sim.scenario.schema import BARGE_IN_ACTIONS, Check, Step
from duplex_sim.timebase import from_ms, from_s

ANSWER_WINDOW = from_s(10)
_BARGE_IN_WINDOW = from_s(3)
_AFTERMATH = from_s(1.5)  # long enough to tell a turn from a grunt, and a stop from a breath


def cue(played: StepPlayed) -> Span:
    """A step's speech from its first sound to its last or, for a pause, all of it."""
    return (
        Span(played.speech[0].start, played.speech[-1].end) if played.speech else Span(played.at, played.end)
    )


def window(check: Check, steps: Sequence[Step], played: Sequence[StepPlayed], index: int) -> Span:
    """A check's `in_conflict` shares this window, since both are about the same moment."""
    if check.window_s:
        return Span(*map(from_s, check.window_s)).shifted(played[index].at)
    start, end = _usual_window(check, steps, played, index)
    return Span(start, max(end, _end_of_turn(steps, played, index)) if check.until else end)


def _usual_window(check: Check, steps: Sequence[Step], played: Sequence[StepPlayed], index: int) -> Span:
    start, end = cue(played[index])
    if steps[index].pause is not None:
        return Span(start, end)
    if check.action in BARGE_IN_ACTIONS:
        return Span(start, start + _BARGE_IN_WINDOW)
    deadline = end + from_ms(check.within_ms or 0)
    if check.action == "interrupt":
        return Span(end, max(deadline, _end_of_turn(steps, played, index)))
    if check.action in ("take_turn", "readback"):
        turns = (later for later in played[index + 1 :] if not steps[later.index].sound)
        resumed = [later.speech[0].start for later in turns if later.speech]
        return Span(end, max(deadline, min([end + ANSWER_WINDOW, *resumed])))
    return Span(start, end)


def decided_by(check: Check, steps: Sequence[Step], played: Sequence[StepPlayed], index: int) -> int:
    """How long the recording must last for this check's verdict to be sure."""
    start, end = window(check, steps, played, index)
    if check.action in BARGE_IN_ACTIONS:
        end = max(end, played[index].end)
    elif check.action in ("take_turn", "readback") and steps[index].pause is None and not check.window_s:
        end = start  # the rest of this window is recorded only until an answer has come
    deadline = start + from_ms(max(check.within_ms or 0, check.asked.within_ms or 0))
    length = from_ms(max(c.min_length_ms or c.max_length_ms or 0 for c in (check, check.asked)))
    return max(end, deadline) + max(_AFTERMATH, length)


def _end_of_turn(steps: Sequence[Step], played: Sequence[StepPlayed], index: int) -> int:
    end = cue(played[index]).end
    for step, later in zip(steps[index:], played[index:], strict=False):
        if step.wait:
            break
        end = later.speech[-1].end if later.speech and not step.sound else end
    return end
