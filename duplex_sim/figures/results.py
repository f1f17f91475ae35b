"""What `run` and `score` return, and print with --json. Unknown is None, never 0."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from duplex_sim.checks.check import ActionName
from duplex_sim.checks.evidence import Profile
from duplex_sim.figures.statistics import Estimate, Rate
from duplex_sim.recording.format import FORMAT, RecordedMode, Status
from duplex_sim.recording.run import Reuse
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scenario.sweeps import SweepKind
from duplex_sim.scoring.judge import Conflict
from duplex_sim.scoring.results import Behaviour, CaseResult, CheckName, Withheld


class Measured(Estimate):
    """The value of one figure of the catalogue."""

    hits: int | None = None  # the count behind a rate
    withheld: int = 0
    reason: str | None = None  # why it is unknown
    expected: bool = Field(default=False, exclude=True)  # some case set out to measure it

    def as_estimate(self) -> Estimate:
        return Estimate(**dict(self))

    def as_rate(self) -> Rate:
        return Rate(**dict(self) | {"hits": self.hits or 0})


Figures = dict[str, Measured]  # by key, in the catalogue's order


class Spread(BaseModel):
    count: int
    p50: float | None
    p95: float | None


class Tally(Estimate):
    """The percent of some checks that passed."""

    passed: int
    failed: int
    not_elicited: int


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
    """One agent under one clock mode. Modes are never pooled, and nor are mono and two-channel calls."""

    agent: str | None
    clock: RecordedMode | None
    mono: bool = Field(default=False, exclude_if=lambda value: not value)
    cases: dict[Status, int]
    suite: str | None  # a digest of its cases' audio, prompts and checks
    seeds: list[int] = []  # of the order in which each of its runs was played
    figures: Figures  # the fields below are views and breakdowns of these
    contrast: dict[str, float | None] = {}  # from -100 to 100: "all", and by level; empty without a pair
    pairs: dict[str, Estimate] = {}  # `contrast`, with its intervals and the number of pairs
    ias: dict[str, float | None]  # percent: "all", and by level
    checks: dict[str, Tally]  # what each IAS was made from
    actions: dict[ActionName, Tally]  # every action that was checked, even if IAS leaves it out
    actions_by_level: dict[str, dict[ActionName, Tally]]
    balanced_ias: Estimate = Estimate()  # the mean of the rates of the actions that IAS counts
    task_success: float | None = None  # percent of the cases that have outcome checks
    task_success_every_time: float | None = None  # percent of those that passed in every repeat
    tasks: Rate = Rate()  # `task_success`, with its count and interval
    roles: dict[str, Tally]
    rules: dict[str, Tally] = Field(default={}, exclude_if=lambda value: not value)  # of --rules, by id
    entailment_gap: float | None
    differences: dict[str, Estimate]  # between levels, paired, in points
    matched_audio: dict[str, MatchedLevel]  # by level
    timing: dict[str, Spread]
    moments: dict[MomentKind, int | None] = {}  # None when no case was measured
    withheld: list[Withheld] = []
    answered: Rate = Rate()  # of the user's turns
    backchannels_per_minute: dict[str, float | None] = {}  # "all", and by role
    pas: PersonaSummary | None
    notes: list[str]

    @property
    def unmeasured(self) -> int:
        return sum(self.cases.values()) - self.cases["ok"]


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
    figures: Figures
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
    case: str | None = Field(default=None, exclude_if=lambda value: value is None)  # if it is for one case
    limit: float
    value: float | None  # unknown fails
    passed: bool
    applicable: bool = True  # false when --only left out every case that measures it; then it cannot fail
    stalled: bool = Field(default=False, exclude_if=lambda value: not value)  # our stalls may have failed it
    reason: str

    @property
    def verdict(self) -> Literal["met", "failed", "not applicable"]:
        return "not applicable" if not self.applicable else "met" if self.passed else "failed"


class CallFigures(BaseModel):
    """Of some recorded calls. Only those that were scored count in the minutes and the estimates."""

    calls: int
    unscored: int
    look_swapped: int
    mono: int = 0  # of the calls
    minutes: float
    figures: Figures  # the fields below are views of these
    response_latency_p50_ms: Estimate
    response_latency_p95_ms: Estimate
    time_to_yield_p50_ms: Estimate
    answered: Rate
    moments_per_minute: dict[MomentKind, Estimate]
    withheld: list[Withheld]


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

    @property
    def complete(self) -> bool:
        """Whether every case was recorded, measured and judged."""
        return not (self.unrecorded or self.unjudged) and all(case.status == "ok" for case in self.cases)

    @property
    def passed(self) -> bool:
        """Whether the command would exit 0. The limits alone say nothing of cases that were not measured."""
        return self.complete and all(limit.passed for limit in self.limits)
