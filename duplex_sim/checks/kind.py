"""What each kind of check declares about itself, so that no other code has to compare action names.

A floor check is about turn-taking and counts in IAS. An outcome check is about what the agent said and did,
and counts in task success. `check.KINDS` lists both.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from duplex_sim.checks.evidence import CallEvidence, Evidence, Verdict
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import from_s

E = TypeVar("E", Evidence, CallEvidence)
Control = Literal["no_barge_in", "twin"]

ANSWER_WINDOW = from_s(10)


@dataclass(frozen=True)
class StepTimes:
    """Where a checked step fell in the conversation, in samples."""

    span: Span
    cue: Span  # the step's speech from its first sound to its last, or the whole of a pause
    is_pause: bool
    turn_start: int  # since when the user has held the floor, with no check asking the agent to take it
    turn_end: int  # the end of the user's last word before the next wait
    next_turn: int | None  # where the user next speaks, not counting labelled sounds


class Kind(ABC, Generic[E]):
    # The fields that a check of this kind takes, each with its default value or None.
    fields: ClassVar[Mapping[str, float | None]] = {}

    @abstractmethod
    def strict(self, evidence: E) -> Verdict:
        """The default rule, which gives no free pass to an agent that is silent, deaf, or only grunts."""

    @property
    def thresholds(self) -> dict[str, float]:
        return {name: default for name, default in self.fields.items() if default is not None}


class OutcomeKind(Kind[CallEvidence]):
    observes: ClassVar[Literal["words", "tools", "hang_up", "transfer", "judge"]]
    is_awaited: ClassVar[bool] = False  # the caller keeps waiting while this has not happened yet


class FloorKind(Kind[Evidence]):
    asks_for: ClassVar[Literal["silence", "backchannel", "turn", "words", "stop", "going_on"]]
    swept: ClassVar[tuple[str, str] | None] = None  # the threshold sweep's axis, and the field that it moves
    in_paper_ias: ClassVar[bool] = False
    needs_words: ClassVar[bool] = False  # it compares the agent's words with a `text`
    needs_barge_in: ClassVar[bool] = False  # the user must speak, and the deadline counts from their onset
    needs_answer: ClassVar[bool] = False  # the caller waits until the window ends or an answer has come
    control: ClassVar[Control | None] = None  # how a control recording removes the cause of the behaviour

    def window(self, step: StepTimes, deadline: int) -> Span:
        """The default window for a step in which the user speaks."""
        if not self.needs_answer:
            return step.cue
        # An answer has from the user's last word until they speak again, but at least to the deadline.
        end, latest = step.cue.end, step.cue.end + ANSWER_WINDOW
        return Span(end, max(end + deadline, min(latest, step.next_turn or latest)))

    @abstractmethod
    def paper(self, evidence: Evidence) -> Verdict:
        """DSB-IFEval's published rule, free passes included."""

    def against_control(self, evidence: Evidence, control: Evidence) -> Verdict:
        """The strict verdict, given the same conversation without the cause."""
        return self.strict(evidence)
