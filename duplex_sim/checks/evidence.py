"""What a check is given, and what it returns. Positions are samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import Span, close_gaps, first_from, touching
from duplex_sim.timebase import from_ms

if TYPE_CHECKING:
    from duplex_sim.checks.check import Expectation, OutcomeCheck


@dataclass(frozen=True)
class Segment:
    span: Span
    heard: str
    unheard: str = ""
    cut: bool = False  # in a cut utterance, the line between heard and unheard is an estimate
    source: Literal["agent", "recogniser"] = "agent"

    def heard_after(self, position: int) -> str:
        share = (position - self.span.start) / max(1, self.span.length)
        return split_text(self.heard, share)[1]


def heard_words(segments: Sequence[Segment]) -> str:
    return " ".join(segment.heard for segment in segments)


def split_text(text: str, share: float) -> tuple[str, str]:
    """Cuts at that share of the characters, before the word that it falls in."""
    cut = max(0, int(len(text) * share))
    if cut >= len(text):
        return text, ""
    if " " in text:  # scripts that have no spaces are cut at any character
        cut = text.rfind(" ", 0, cut + 1) + 1
    return text[:cut].strip(), text[cut:].strip()


Profile = Literal["strict", "paper"]
Outcome = Literal["pass", "fail", "not_elicited"]

SAME_MOMENT = from_ms(150)  # two runs of one reply agree this closely, even on the wall clock
EARLY = from_ms(200)  # people also start this long before the other speaker's last word ends


@dataclass(frozen=True)
class Evidence:
    """What a floor check is decided on."""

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
    language: str | None = None

    @property
    def deadline(self) -> int:
        return from_ms(self.check.within_ms or 0)

    @property
    def agent_in_window(self) -> list[Span]:
        return touching(self.agent.speech, self.window)

    @property
    def begun_in_window(self) -> list[Span]:
        return [span for span in self.agent_in_window if self.window.holds(span.start)]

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
    at: int | None = None  # what decided it, if that is not where the latency ends


@dataclass(frozen=True)
class CalledTool:
    at: int
    name: str  # empty if the agent's server hides it
    arguments: Mapping[str, Any] | None  # None if the agent's server hides them
    result: Any = None  # None if it never came, or if the agent's server hides it
    has_returned: bool = False
    is_scripted: bool = False  # the result is the one that the scenario declares, even if that is an error


@dataclass(frozen=True)
class CallEvidence:
    """What an outcome check is decided on."""

    check: "OutcomeCheck"
    window: Span
    user_ends: Sequence[int]  # where each of the user's turns ended, in the whole call
    speech: Sequence[Span]  # of the speaker who is checked, which is the agent except in some rules
    heard: Callable[[], list[Segment]]  # slow: it may run the recogniser
    calls: Sequence[CalledTool]
    ended_at: int | None = None  # where the agent hung up or transferred the call
    transferred_to: str | None = None  # empty if the line hides it; None if there was no transfer
    language: str | None = None
    agent_left: bool = False  # the agent ended the call, in this window or later
    own_text: Sequence[Segment] = ()  # the part of the agent's own text that was played in the window
    judged: Verdict = Verdict(
        "not_elicited", "No judge has decided this. Use `score` with --judge.", unscored=True
    )


def verdict(passed: bool, reason: str, latency: int | None = None) -> Verdict:
    return Verdict("pass" if passed else "fail", reason, latency)
