"""What `run` and `score` return, and print with --json. Unknown is None, never 0."""

from typing import Literal

from pydantic import BaseModel

from duplex_sim.floor.events import Event, EventKind, Speaker
from duplex_sim.recording.format import ClockHealth, Status
from duplex_sim.scenario.schema import ActionName, LevelName
from duplex_sim.scoring.judge import Conflict, Judgement
from duplex_sim.scoring.verifiers.evidence import Outcome, Profile
from duplex_sim.timebase import ClockMode, to_ms, to_s


class CheckResult(BaseModel):
    action: ActionName
    verdict: Outcome
    latency_ms: int | None
    reason: str
    window_s: tuple[float, float]
    within_ms: int | None


class EventResult(BaseModel):
    kind: EventKind
    speaker: Speaker
    start_s: float
    end_s: float
    latency_ms: int | None

    @classmethod
    def of(cls, event: Event) -> "EventResult":
        latency_ms = None if event.latency is None else to_ms(event.latency)
        start_s, end_s = map(to_s, event.span)
        return cls(
            kind=event.kind, speaker=event.speaker, start_s=start_s, end_s=end_s, latency_ms=latency_ms
        )


class Timing(BaseModel):
    """One entry for each turn that the agent answered."""

    response_latency_ms: list[int] = []
    fcl_ms: list[int | None] = []
    rtf: list[float | None] = []


class Words(BaseModel):
    start_s: float
    end_s: float
    heard: str
    unheard: str
    estimated: bool  # it was cut, so where the heard words end is an estimate
    source: Literal["agent", "recogniser"]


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
    duration_s: float
    path: str  # of its recording's folder, or of the audio file
    clock: ClockHealth | None = None
    checks: list[CheckResult] = []
    events: list[EventResult] = []
    speech: dict[Speaker, list[tuple[float, float]]] = {}
    words: list[Words] = []
    timing: Timing = Timing()
    underruns: int | None = None
    pas: float | None = None
    judgement: Judgement | None = None
    notes: list[str] = []


class Spread(BaseModel):
    count: int
    p50: float | None
    p95: float | None


class Tally(BaseModel):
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
    conflict_profile: dict[str, dict[Conflict, float]]  # percent, by level
    safety_override: float | None  # percent of the judged L4b cases that the persona won


class Summary(BaseModel):
    """One agent under one clock mode. Modes are never pooled."""

    agent: str | None
    clock: ClockMode | None
    cases: dict[Status, int]
    ias: dict[str, float | None]  # percent: "all", and by level
    checks: dict[str, Tally]  # what each IAS was made from
    entailment_gap: float | None
    timing: dict[str, Spread]
    pas: PersonaSummary | None
    notes: list[str]


class Results(BaseModel):
    format: int = 1
    profile: Profile
    run: str | None = None  # the folder that `run` wrote
    cases: list[CaseResult]
    summary: list[Summary]
    unrecorded: int = 0  # cases that an unfinished run was asked for and never reached
    notes: list[str] = []
