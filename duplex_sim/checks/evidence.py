"""What a verifier is given, and what it returns. Positions are samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import Span, close_gaps, first_from, touching
from duplex_sim.timebase import from_ms


@dataclass(frozen=True)
class Segment:
    span: Span
    heard: str
    unheard: str = ""
    cut: bool = False  # then the line between heard and unheard is an estimate
    source: Literal["agent", "recogniser"] = "agent"

    def heard_after(self, position: int) -> str:
        share = (position - self.span.start) / max(1, self.span.length)
        return split_text(self.heard, share)[1]


def split_text(text: str, share: float) -> tuple[str, str]:
    """Cuts at that share of the characters, before the word that it falls in."""
    cut = max(0, int(len(text) * share))
    if cut >= len(text):
        return text, ""
    if " " in text:  # or it is a script that has no spaces
        cut = text.rfind(" ", 0, cut + 1) + 1
    return text[:cut].strip(), text[cut:].strip()


if TYPE_CHECKING:
    from duplex_sim.checks.check import Expectation

Profile = Literal["strict", "paper"]
Outcome = Literal["pass", "fail", "not_elicited"]

SAME_MOMENT = from_ms(150)  # two runs of one reply agree this closely, even on the wall clock
EARLY = from_ms(200)  # people too start this much before the other's last word has died away


@dataclass(frozen=True)
class Evidence:
    check: "Expectation"
    window: Span
    cue: Span  # the checked step's speech, or its pause
    user: Sequence[Span]
    agent: Track
    finished_turns: Sequence[int] = ()  # where the user ended a turn and waited for an answer
    turn_start: int | None = None  # as in StepTimes
    sent_ahead: Sequence[Span] = ()  # utterances that were sent whole before the cue, and played to their end
    own_text: Sequence[Segment] = ()  # what the agent says that it said
    heard_in: Callable[[Span], Sequence[Segment]] = lambda span: ()  # slow: it may run the recogniser

    @property
    def deadline(self) -> int:
        return from_ms(self.check.within_ms or 0)

    @property
    def agent_in_window(self) -> list[Span]:
        return touching(self.agent.speech, self.window)

    def turns(self, since: int = 0) -> list[Span]:
        """The agent's speech with its breaths closed, so that "Yes. We open at nine" is one turn."""
        return close_gaps((span for span in self.agent.speech if span.start >= since), BREATH)

    def user_goes_on_after(self, span: Span) -> bool:
        return bool(touching(self.user, Span(span.end, span.end + 1)) or first_from(self.user, span.start))


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str
    latency: int | None = None
    since: int | None = None  # where the latency counts from, if not from the window's start
    unscored: bool = False  # we cannot tell, through no fault of the agent's


def verdict(passed: bool, reason: str, latency: int | None = None) -> Verdict:
    return Verdict("pass" if passed else "fail", reason, latency)
