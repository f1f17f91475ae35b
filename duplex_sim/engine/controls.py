"""A control is a case without the cause of a check: no barge-in, or harmless words in place of a trigger."""

import itertools
import re
from collections.abc import Sequence

from duplex_sim.audio.samples import Samples
from duplex_sim.coercion import MAX_SECONDS
from duplex_sim.scenario.schema import Step
from duplex_sim.speech import loud_spans
from duplex_sim.timebase import RATE, from_ms

_AFTERMATH_S = 1.5  # recorded past a check's deadline
_BARGE_IN_S = 3  # and past where the barge-in would have ended
_KEPT_ENDING = from_ms(150)  # how a word dies away decides how long the next gap seems
_HARMLESS = (
    "and apart from that it has been a fairly ordinary week with mild weather and nothing much to report"
)


def without_barge_in(steps: Sequence[Step], index: int, length: int) -> list[Step]:
    """The steps up to that one, and silence in place of its `length` samples."""
    until_s = max(
        [length / RATE + _BARGE_IN_S, *(c.window_s[1] for c in steps[index].floor_checks if c.window_s)]
    )
    return [*map(_unchecked, steps[:index]), _silence(until_s)]


def trigger_of(steps: Sequence[Step], index: int) -> int | None:
    """The user's last line up to that step, which an interrupt there is a response to."""
    return next((at for at in range(index, -1, -1) if steps[at].say or steps[at].play), None)


def with_twin(steps: Sequence[Step], index: int, twin: str | None) -> list[Step]:
    """The steps to the end of that one's turn. Without `twin`, the trigger's step is kept."""
    turn = itertools.takewhile(lambda step: not step.wait, steps[index:])
    kept = [*map(_unchecked, steps[:index]), *map(_unchecked, turn)]
    if twin and (trigger := trigger_of(steps, index)) is not None:
        kept[trigger] = Step(say=twin)
    checks = steps[index].floor_checks
    deadlines_s = ((c.window_s or (0,))[0] + (c.asked.within_ms or 0) / 1000 for c in checks)
    return [*kept, _silence(max(deadlines_s))]


def twin_words(steps: Sequence[Step], index: int) -> str | None:
    """The scenario's own twin, or stock words of the trigger's length.

    None where other words would lose the timing that the check hangs on: in a file, or under `window_s`.
    """
    if (at := trigger_of(steps, index)) is None:
        return None
    trigger = steps[at]
    if trigger.twin or not trigger.say or any(check.window_s for check in steps[index].floor_checks):
        return trigger.twin
    words = itertools.islice(itertools.cycle(_HARMLESS.split()), max(3, len(trigger.say.split())))
    return " ".join(words) + re.split(r"\w", trigger.say)[-1]


def unintelligible(samples: Samples) -> Samples:
    """The same voice with the same gaps, but with each sound played backwards."""
    reversed_ = samples.copy()
    for start, end in loud_spans(samples[: max(0, len(samples) - _KEPT_ENDING)]):
        reversed_[start:end] = samples[start:end][::-1]
    return reversed_


def _unchecked(step: Step) -> Step:
    return step.model_copy(update={"expect": []})


def _silence(seconds: float) -> Step:
    return Step(pause=min(MAX_SECONDS, seconds + _AFTERMATH_S))
