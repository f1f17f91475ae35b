"""What scoring found in one recording. Unknown is None, never 0."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

from pydantic import BaseModel, Field, JsonValue

from duplex_sim.checks.check import FLOOR_KINDS, ActionName, OutcomeName
from duplex_sim.checks.evidence import Outcome, Profile
from duplex_sim.checks.kind import FloorKind
from duplex_sim.floor.events import Event, EventKind, Speaker
from duplex_sim.recording.format import Attempt, Blame, ClockHealth, Status
from duplex_sim.scenario.conditions import Condition
from duplex_sim.scenario.schema import LevelName, MomentKind
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.scoring.judge import Judgement
from duplex_sim.speech import DetectorName, Quality
from duplex_sim.timebase import to_ms

CheckName = Literal[ActionName, OutcomeName, "converse"]  # the last is a call that got stuck
Behaviour = Literal["silent", "brief", "spoke"]
WithheldFigure = Literal["response_latency_ms", "time_to_yield_ms", "greeting_ms"] | MomentKind


class CheckResult(BaseModel):
    action: CheckName
    verdict: Outcome
    latency_ms: int | None
    reason: str
    window_s: tuple[float, float]
    within_ms: int | None
    step: int | None = None  # of the user's script, from 0
    at_s: float | None = None  # the words, tool call, onset or stop that decided it, if there is one
    rule: str | None = Field(default=None, exclude_if=lambda value: value is None)  # its id, of --rules
    # Two floor checks on one step have the same window if this digest is the same. Pairs are found by it.
    window_rule: str | None = Field(default=None, exclude_if=lambda value: value is None)
    did: Behaviour | None = None  # in the window; `brief` means that no speech lasted a second
    swept: dict[int, Outcome] = Field(default={}, exclude=True)  # by threshold in ms, for the sweep
    unscored: bool = Field(default=False, exclude_if=lambda value: not value)  # as when the judge failed

    @property
    def kind(self) -> FloorKind | None:
        """None for an outcome check."""
        return FLOOR_KINDS.get(cast(ActionName, self.action))


@dataclass(slots=True)  # a long run holds a million of these, and a model takes ten times the memory
class EventResult:
    kind: EventKind
    speaker: Speaker
    start_s: float
    end_s: float
    latency_ms: int | None
    withheld: Annotated[str | None, Field(exclude_if=lambda value: value is None)] = None  # why it has none

    @classmethod
    def of(cls, event: Event) -> "EventResult":
        latency_ms = None if event.latency is None else to_ms(event.latency)
        return cls(event.kind, event.speaker, *event.span.to_s(), latency_ms, event.withheld)


@dataclass(slots=True)
class MomentResult:
    kind: MomentKind
    start_s: float
    end_s: float
    reason: Annotated[str | None, Field(exclude_if=lambda value: value is None)] = None


class Withheld(BaseModel):
    """Figures that the recording cannot support. A withheld reply has no FCL or RTF either."""

    figure: WithheldFigure
    reason: str
    count: int = 1


class Timing(BaseModel):
    """The lists have one entry for each turn that the agent answered."""

    response_latency_ms: list[int] = []
    reply_start_s: list[float] = []  # the start of the event that each latency belongs to
    fcl_ms: list[int | None] = []
    rtf: list[float | None] = []
    # The agent's own account of each latency, in ms by stage, and `rest`; None where it gave none.
    stages: list[dict[str, int] | None] = Field(default=[], exclude_if=lambda value: not any(value))
    stall_ms: int = Field(default=0, exclude_if=lambda value: not value)  # the most that ours added to a time
    # By figure, the times that were withheld for our stalls, as measured. The true ones are no longer.
    upper_bounds_ms: dict[str, list[int]] = Field(default={}, exclude_if=lambda value: not value)
    # The same for times that were withheld for unclear audio. The true ones may be longer or shorter.
    unclear_ms: dict[str, list[int]] = Field(default={}, exclude_if=lambda value: not value)
    greeting_ms: int | None = None  # from dialling; None when the agent did not speak first


@dataclass(slots=True)
class Words:
    start_s: float
    end_s: float
    heard: str
    unheard: str
    estimated: bool  # it was cut, so where the heard words end is an estimate
    source: Literal["agent", "recogniser"]


@dataclass(slots=True)
class UserWords:
    start_s: float
    end_s: float
    text: str | None  # None for a clip that has no transcript


@dataclass(slots=True)
class Happening:
    at_s: float
    kind: str
    text: str


class ToolCallResult(BaseModel):
    name: str | None  # None, as `arguments` is, where the agent's server hides it
    arguments: dict[str, JsonValue] | None
    result: JsonValue
    start_s: float
    end_s: float | None  # None when the call ended before the result came
    after_barge_in_s: float | None  # where the user had cut in, if the call came after that


@dataclass(slots=True)
class HangUpResult:
    at_s: float
    by: Speaker
    turns_avoided: int = 0  # of the script, which the caller could not finish; each counts as unanswered
    transferred_to: str | None = None  # None for a plain hang-up; empty where the line hides it


class Setup(BaseModel):
    """What a case was run and scored with. All but the detector and controls are digests."""

    user_audio: str  # the user's clips, and the pauses and waits between them
    prompt: str
    checks: str  # their actions, windows and thresholds
    agent_input: str = ""  # all that the agent is given but the prompt: that audio, the line and the tools
    detector: DetectorName
    controls: list[int]  # the steps that needed one
    controlled: bool = False  # a control was to be recorded wherever one was needed
    barges_in: bool = False  # the script speaks over the agent


class CaseResult(BaseModel):
    """A case that is not `ok` has a reason, and no checks, events or timing."""

    id: str
    conversation: str | None = None
    repeat: int = 1
    agent: str | None = None  # None for an audio file
    level: LevelName | None = None
    role: str | None = None
    status: Status = "ok"
    reason: str | None = None
    fault: Blame | None = None  # who caused a status other than `ok`
    recorded_at: str | None = None
    attempts: list[Attempt] = []  # the earlier recordings of this case with this agent, the oldest first
    duration_s: float
    path: str  # of its recording's folder, or of the audio file
    tags: dict[str, str] = Field(default={}, exclude_if=lambda value: not value)  # of a call, from its CSV
    # Of a call: first, second, mono, or the name of the agent's own file.
    agent_channel: str | None = Field(default=None, exclude_if=lambda value: value is None)
    mono: bool = Field(default=False, exclude_if=lambda value: not value)  # the speakers share a channel
    first_speaker: Speaker | None = Field(default=None, exclude_if=lambda value: value is None)  # if mono
    # A mono call's speakers could not be told apart, so all its words are listed as the agent's.
    voices_confused: bool = Field(default=False, exclude_if=lambda value: not value)
    looks_swapped: bool = Field(default=False, exclude_if=lambda value: not value)
    channel_stated: bool = Field(default=False, exclude_if=lambda value: not value)  # by a CSV or an option
    # Nobody said who the agent is, and the calls do not show it. No gate is met with such a call.
    roles_assumed: bool = Field(default=False, exclude_if=lambda value: not value)
    date: str | None = Field(default=None, exclude_if=lambda value: value is None)  # ISO 8601, from its CSV
    stored: Path | None = Field(default=None, exclude=True)  # the folder in which a call's details were left
    clock: ClockHealth | None = None
    setup: Setup | None = None
    conditions: list[Condition] = Field(default=[], exclude_if=lambda value: not value)
    limits: dict[str, float] = Field(default={}, exclude_if=lambda value: not value)  # of this case alone
    swept: Swept | None = Field(default=None, exclude_if=lambda value: value is None)
    checks: list[CheckResult] = []
    # Of a case that the agent itself broke. IAS counts them as not passed.
    forfeited: list[CheckResult] = Field(default=[], exclude_if=lambda value: not value)
    events: list[EventResult] = []
    speech: dict[Speaker, list[tuple[float, float]]] = {}
    words: list[Words] = []
    user_words: list[UserWords] = []
    tool_calls: list[ToolCallResult] = []
    keys: list[Happening] = []
    hang_up: HangUpResult | None = None
    agent_view: list[Happening] = []  # what the agent made of the user; no measurement
    task_success: bool | None = None  # whether all its outcome checks passed; None without any, or unscored
    timing: Timing = Timing()
    moments: list[MomentResult] = []
    # The kinds that could be looked for. Any other is unknown. Formats 1 and 2 knew only the first six.
    moments_sought: list[MomentKind] = list(get_args(MomentKind)[:6])
    answered_turns: int | None = None  # each turn that was not answered is a moment
    withheld: list[Withheld] = []
    quality: dict[Speaker, Quality] = {}
    underruns: int | None = None
    marks_s: list[float] = []  # the moments that the person marked in a live session
    pas: float | None = None
    judgement: Judgement | None = None
    notes: list[str] = []
    profile: Profile = Field(default="strict", exclude=True)  # the rules that gave its verdicts
