"""A check as a scenario writes it. Its `action` is the tag that selects its kind."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from duplex_sim import coercion
from duplex_sim.checks.barge_in import AcceptOverlap, Continue, Yield
from duplex_sim.checks.kind import FloorKind, OutcomeKind, StepTimes
from duplex_sim.checks.matching import compiled
from duplex_sim.checks.outcomes import Calls, Criterion, HangsUp, NeverCalls, NeverSays, Says, Transfers
from duplex_sim.checks.turn_taking import Backchannel, Interrupt, Listen, NoBackchannel, Readback, TakeTurn
from duplex_sim.coercion import FieldError, Milliseconds, Seconds, Section, Text
from duplex_sim.floor.events import Speaker
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import from_ms, from_s

ActionName = Literal[
    "listen",
    "backchannel",
    "no_backchannel",
    "interrupt",
    "take_turn",
    "readback",
    "yield",
    "continue",
    "accept_overlap",
]
Action = Annotated[ActionName, BeforeValidator(coercion.word)]
OutcomeName = Literal["says", "never_says", "calls", "never_calls", "hangs_up", "transfers", "criterion"]

FLOOR_KINDS: dict[ActionName, FloorKind] = {
    "listen": Listen(),
    "backchannel": Backchannel(),
    "no_backchannel": NoBackchannel(),
    "interrupt": Interrupt(),
    "take_turn": TakeTurn(),
    "readback": Readback(),
    "yield": Yield(),
    "continue": Continue(),
    "accept_overlap": AcceptOverlap(),
}
OUTCOME_KINDS: dict[OutcomeName, OutcomeKind] = {
    "says": Says(),
    "never_says": NeverSays(),
    "calls": Calls(),
    "never_calls": NeverCalls(),
    "hangs_up": HangsUp(),
    "transfers": Transfers(),
    "criterion": Criterion(),
}
KINDS: dict[str, FloorKind | OutcomeKind] = dict([*FLOOR_KINDS.items(), *OUTCOME_KINDS.items()])

_AFTERMATH = from_s(1.5)  # long enough to tell a turn from a grunt, and a stop from a breath


def has_words(text: str | None) -> bool:
    return any(character.isalnum() for character in text or "")


def as_check(value: Any) -> Any:
    return {"action": value} if isinstance(value, str) else value


def refuse_unused(given: Section, action: str, names: Iterable[str], within: tuple[str, ...] = ()) -> None:
    takes = KINDS[action].fields
    for name in sorted(names):
        if getattr(given, name) is not None and name not in takes:
            listed = ", ".join(takes) or "no thresholds"
            raise FieldError(name, f"{name} does not apply to {action}, which takes {listed}.", within)


class Thresholds(Section):
    within_ms: Milliseconds | None = None
    """The deadline to start speaking (take_turn, interrupt), or to stop (yield)."""
    min_length_ms: Milliseconds | None = None
    """Speech shorter than this is a grunt, not a turn or an interruption."""
    max_length_ms: Milliseconds | None = None
    """A backchannel must be shorter than this."""
    max_count: Annotated[int, Field(ge=1)] | None = None
    """The most backchannels that the window may hold."""
    min_coverage: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the dictated words that a readback must hold."""
    may_cut_in: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    """The agent is free to interrupt earlier in the user's turn."""
    to_clause_end: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    """For continue: the agent may stop at the end of a clause, and drop the rest of its answer."""


class Expectation(Thresholds):
    action: Action
    """What the agent should do."""
    text: Text | None = None
    """For readback: the words to read back. The default is what this step says."""

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        refuse_unused(self, self.action, [*Thresholds.model_fields, "text"])
        return self

    @property
    def kind(self) -> FloorKind:
        return FLOOR_KINDS[self.action]


class Check(Expectation):
    in_conflict: (
        Annotated[Expectation, BeforeValidator(as_check, json_schema_input_type=Expectation | Action)] | None
    ) = None
    """What the L4a directive asks for here instead."""
    until: Annotated[Literal["turn_ends"], BeforeValidator(coercion.word)] | None = None
    """Keeps the window open until the user's last word before the next wait."""
    window_s: tuple[Seconds, Seconds] | None = None
    """The window's start and end, in seconds from the start of this step, in place of the usual one."""

    @field_validator("window_s", mode="before")
    @classmethod
    def _is_a_pair(cls, window: Any) -> Any:
        if window is not None and not (isinstance(window, list | tuple) and len(window) == 2):
            raise ValueError("Give a start and an end in brackets, as in [2.0, 4.5].")
        return window

    @model_validator(mode="after")
    def _has_one_window(self) -> Self:
        if self.window_s and self.until:
            raise FieldError("until", "Give until or window_s, not both.")
        if self.window_s and self.window_s[0] >= self.window_s[1]:
            raise FieldError("window_s", "The window must end after it starts, as in [2.0, 4.5].")
        return self

    @property
    def asked(self) -> Expectation:
        """What the prompt really asks for: at L4a the directive, not the persona."""
        return self.in_conflict or self

    def window(self, step: StepTimes) -> Span:
        """The stretch that it looks at. `in_conflict` shares it, since both are about the same moment."""
        if self.window_s:
            return Span(*map(from_s, self.window_s)).shifted(step.span.start)
        start, end = step.cue if step.is_pause else self.kind.window(step, from_ms(self.within_ms or 0))
        return Span(start, max(end, step.turn_end) if self.until else end)

    def decided_by(self, step: StepTimes) -> int:
        """How long the recording must last for the verdict to be sure."""
        start, end = self.window(step)
        if self.kind.needs_barge_in:
            end = max(end, step.span.end)
        elif self.kind.needs_answer and not step.is_pause and not self.window_s:
            end = start  # the rest of this window is recorded only until an answer has come
        deadline = start + from_ms(max(self.within_ms or 0, self.asked.within_ms or 0))
        length = from_ms(max(c.min_length_ms or c.max_length_ms or 0 for c in (self, self.asked)))
        return max(end, deadline) + max(_AFTERMATH, length)


class OutcomeCheck(Section):
    action: Annotated[OutcomeName, BeforeValidator(coercion.word)]
    """What the agent should say or do, from the start of this step until the user's next turn."""
    text: Text | None = None
    """The phrase to be heard or, for a criterion, what the judge should find true."""
    pattern: Text | None = None
    """A regular expression, in place of text. Letter case is ignored."""
    tool: Text | None = None
    """The tool's name."""
    args: dict[str, JsonValue] | None = None
    """Arguments that the call must have, whatever others it has."""
    returns: JsonValue = Field(default=None, exclude_if=lambda value: value is None)
    """What the tool's result must hold, whatever else it holds."""
    times: Annotated[int, Field(ge=1)] | None = Field(default=None, exclude_if=lambda value: value is None)
    """Exactly how many such calls there must be. Without it, one or more will do."""
    to: Text | None = Field(default=None, exclude_if=lambda value: value is None)
    """The number, address or queue to which the call must be transferred."""
    within_ms: Milliseconds | None = None
    """The deadline, from the end of the user's latest turn."""
    covers: Annotated[int, Field(ge=0)] | Literal["call"] = 0
    """How many of the following steps it also covers, or `call` for all of them."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        compiled(pattern or "")
        return pattern

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        takes = self.kind.fields
        refuse_unused(self, self.action, OutcomeCheck.model_fields.keys() - {"action", "covers"})
        if "tool" in takes and self.tool is None:
            raise FieldError("action", f"Name the tool, as in {{action: {self.action}, tool: book}}.")
        if self.text is not None and self.pattern is not None:
            raise FieldError("pattern", "Give text or pattern, not both.")
        if "text" in takes and not (self.pattern or has_words(self.text)):
            raise FieldError("action", f"Give the words, as in {{action: {self.action}, text: ...}}.")
        return self

    @property
    def kind(self) -> OutcomeKind:
        return OUTCOME_KINDS[self.action]


class Rule(OutcomeCheck):
    """An outcome check over the whole of a recorded call."""

    id: Text
    speaker: Annotated[Speaker, BeforeValidator(coercion.word)] = "agent"

    @model_validator(mode="after")
    def _needs_only_audio(self) -> Self:
        if self.kind.observes not in ("words", "judge"):
            raise FieldError(
                "action", f"Audio does not show {self.action}. Use says, never_says or criterion."
            )
        if self.speaker == "user" and self.kind.observes == "judge":
            raise FieldError(
                "speaker", "The judge reads both speakers. Name the caller in the criterion's text."
            )
        if self.covers not in (0, "call"):
            raise FieldError("covers", "A rule always covers the whole call. Leave this out.")
        return self


# As a user may type it: in full, or as the action's name alone.
TypedCheck = Annotated[Check, BeforeValidator(as_check, json_schema_input_type=Check | Action)]
