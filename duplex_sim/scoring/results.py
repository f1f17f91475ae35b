"""What `run` and `score` return, and print with --json. Unknown is None, never 0."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, cast

from pydantic import BaseModel, Field, JsonValue

from duplex_sim.checks.check import FLOOR_KINDS, ActionName, OutcomeName
from duplex_sim.checks.evidence import Outcome, Profile
from duplex_sim.checks.kind import FloorKind
from duplex_sim.floor.events import Event, EventKind, Speaker
from duplex_sim.recording.format import FORMAT, Attempt, Blame, ClockHealth, RecordedMode, Status
from duplex_sim.recording.run import Reuse
from duplex_sim.scenario.conditions import Condition
from duplex_sim.scenario.schema import LevelName, MomentKind
from duplex_sim.scenario.sweeps import SweepKind, Swept
from duplex_sim.scoring.judge import Conflict, Judgement
from duplex_sim.scoring.statistics import Estimate, Rate
from duplex_sim.speech import DetectorName, Quality
from duplex_sim.timebase import to_ms, to_s

CheckName = Literal[ActionName, OutcomeName, "converse"]  # the last is a call that got stuck
Behaviour = Literal["silent", "brief", "spoke"]
WithheldFigure = Literal["response_latency_ms", "time_to_yield_ms", "greeting_ms"] | MomentKind
DifferenceName = Literal["entailment_gap", "redundancy_gain", "role_tax"]


class CheckResult(BaseModel):
    action: CheckName
    verdict: Outcome
    latency_ms: int | None
    reason: str
    window_s: tuple[float, float]
    within_ms: int | None
    step: int | None = None  # of the user's script, from 0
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
        start_s, end_s = map(to_s, event.span)
        return cls(event.kind, event.speaker, start_s, end_s, latency_ms, event.withheld)


@dataclass(slots=True)
class MomentResult:
    kind: MomentKind
    start_s: float
    end_s: float


class Withheld(BaseModel):
    """Figures that the recording cannot support. A withheld reply has no FCL or RTF either."""

    figure: WithheldFigure
    reason: str
    count: int = 1


class Timing(BaseModel):
    """The lists have one entry for each turn that the agent answered."""

    response_latency_ms: list[int] = []
    fcl_ms: list[int | None] = []
    rtf: list[float | None] = []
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


class Setup(BaseModel):
    """What a case was run and scored with. All but the detector and controls are digests."""

    user_audio: str  # the user's clips, and the pauses and waits between them
    prompt: str
    checks: str  # their actions, windows and thresholds
    detector: DetectorName
    controls: list[int]  # the steps that needed one
    controlled: bool = False  # a control was to be recorded wherever one was needed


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
    # Of a call: first, second, or the name of the agent's own file.
    agent_channel: str | None = Field(default=None, exclude_if=lambda value: value is None)
    looks_swapped: bool = Field(default=False, exclude_if=lambda value: not value)
    channel_stated: bool = Field(default=False, exclude_if=lambda value: not value)  # by its CSV
    stored: Path | None = Field(default=None, exclude=True)  # the folder in which a call's details were left
    clock: ClockHealth | None = None
    setup: Setup | None = None
    conditions: list[Condition] = Field(default=[], exclude_if=lambda value: not value)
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
    answered_turns: int | None = None  # each turn that was not answered is a moment
    withheld: list[Withheld] = []
    quality: dict[Speaker, Quality] = {}
    underruns: int | None = None
    marks_s: list[float] = []  # the moments that the person marked in a live session
    pas: float | None = None
    judgement: Judgement | None = None
    notes: list[str] = []


class Spread(BaseModel):
    count: int
    p50: float | None
    p95: float | None


class Tally(Estimate):
    """The percent of some checks that passed."""

    passed: int
    failed: int
    not_elicited: int

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.not_elicited


class PersonaSummary(BaseModel):
    judge: str
    indicative: bool
    scores: dict[str, float | None]  # "all", and by level
    scored: int
    unscored: int
    conflict_profile: dict[str, dict[Conflict, float | None]]  # percent, by level
    safety_override: float | None  # percent of the judged L4b cases that the persona won
    estimates: dict[str, Estimate]  # `scores`, with counts and intervals
    conflicts: dict[str, dict[Conflict, Rate]]  # `conflict_profile`, with counts and intervals


class MatchedRole(BaseModel):
    role: str
    expected: CheckName
    did: dict[Behaviour, int]
    checks: Tally


class MatchedLevel(BaseModel):
    """The cases of one level whose user audio another role heard too."""

    roles: list[MatchedRole]
    both_right: Rate  # of the pairs of roles that should do opposite things


class Summary(BaseModel):
    """One agent under one clock mode. Modes are never pooled."""

    agent: str | None
    clock: RecordedMode | None
    cases: dict[Status, int]
    ias: dict[str, float | None]  # percent: "all", and by level
    checks: dict[str, Tally]  # what each IAS was made from
    ceiling: dict[str, float] = {}  # of the shipped suite: the best IAS of an agent that ignores its prompt
    actions: dict[ActionName, Tally]  # every action that was checked, even if IAS leaves it out
    balanced_ias: Estimate = Estimate()  # the mean of the rates of the actions that IAS counts
    task_success: float | None = None  # percent of the cases that have outcome checks
    task_success_every_time: float | None = (
        None  # percent of those that passed in every repeat; needs --repeat
    )
    tasks: Rate = Rate()  # `task_success`, with its count and interval
    roles: dict[str, Tally]
    entailment_gap: float | None
    differences: dict[DifferenceName, Estimate]  # between levels, paired, in points
    matched_audio: dict[str, MatchedLevel]  # by level
    timing: dict[str, Spread]
    moments: dict[MomentKind, int | None] = {}  # None when no case was measured
    withheld: list[Withheld] = []
    answered: Rate = Rate()  # of the user's turns
    backchannels_per_minute: dict[
        str, float | None
    ] = {}  # the agent's, in the user's speech: "all", and by role
    pas: PersonaSummary | None
    notes: list[str]


class Range(BaseModel):
    default: float  # at the scenario's own thresholds
    least: float
    most: float


class SweptAgent(BaseModel):
    agent: str | None
    clock: RecordedMode | None
    ias: Range
    entailment_gap: Range | None


class SweepSetting(BaseModel):
    thresholds_ms: dict[str, int]
    tau: float | None  # Kendall's tau-b of the agents' Entailment Gaps, against the default


class Sweep(BaseModel):
    agents: list[SweptAgent]
    mean_tau: float | None
    min_tau: float | None
    reason: str | None  # why some or all settings have no tau
    settings: list[SweepSetting]


class Point(BaseModel):
    """An agent at one value of a sweep."""

    value: float | str | None  # None on the clean line
    agent: str | None  # as its summary and its cases name it
    unmeasured: int  # cases that are not `ok`
    ias: Tally
    ias_change: Estimate | None  # from the clean line, paired by case, in points
    response_latency_ms: Estimate  # the mean over the turns that were answered
    cut_offs: int | None = None  # moments; None when no case was measured
    cut_offs_per_100_cases: Estimate = Estimate()
    answered: Rate = Rate()  # of the user's turns
    preserve_rate: float | None  # IAS in percent of the clean line's, 100 at most
    reason: str | None  # why there is no preserve rate


class Curve(BaseModel):
    kind: SweepKind = "line"
    agent: str | None
    clock: RecordedMode | None
    option: str  # such as noise:snr_db
    conditions: str  # the run's, or the agent's option, with * for the swept value
    clean: Point | None
    points: list[Point]  # by rising value; words stay as they were given


class LimitResult(BaseModel):
    agent: str | None
    name: str  # as the scenario has it, or fail_under
    limit: float
    value: float | None  # unknown fails
    passed: bool
    reason: str


class CallFigures(BaseModel):
    """Of some recorded calls. Only those that were scored count in the minutes and the estimates."""

    calls: int
    unscored: int
    look_swapped: int
    minutes: float
    response_latency_p50_ms: Estimate
    response_latency_p95_ms: Estimate
    time_to_yield_p50_ms: Estimate
    answered: Rate
    moments_per_minute: dict[MomentKind, Estimate]
    withheld: list[Withheld]

    def by_name(self) -> dict[str, Estimate]:
        own = {name: value for name, value in self if isinstance(value, Estimate)}
        return own | {str(kind): rate for kind, rate in self.moments_per_minute.items()}


@dataclass(slots=True)
class RankedMoment:
    call: str
    kind: MomentKind
    start_s: float
    end_s: float
    lost_s: float  # its length or, of a cut-off, the time that both spoke


class Review(BaseModel):
    settings: dict[str, str | float]  # the detector, and the moments' thresholds
    figures: CallFigures
    by_tag: dict[str, dict[str, CallFigures]]  # by tag and then by value, which is "" for calls that lack it
    worst: list[RankedMoment]
    not_audio: list[str]


class Results(BaseModel):
    format: int = FORMAT
    profile: Profile
    run: str | None = None  # the folder that `run` wrote
    cases: list[CaseResult]
    summary: list[Summary]
    sweep: Sweep | None = None
    curves: list[Curve] = Field(default=[], exclude_if=lambda value: not value)
    review: Review | None = Field(default=None, exclude_if=lambda value: value is None)  # of audio files
    limits: list[LimitResult] = []
    unrecorded: int = 0  # cases that an unfinished run was asked for and never reached
    unjudged: int = 0  # cases that lack a verdict, from the judge that was asked or on an unscored check
    reused: list[Reuse] = []  # one for each run that reused recordings
    notes: list[str] = []
