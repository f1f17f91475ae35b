"""Format 1: what a recording's manifest and event log hold. Positions and lengths are samples at 24 kHz."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, JsonValue
from pydantic.dataclasses import dataclass

from duplex_sim.floor.spans import Span
from duplex_sim.floor.vad import DetectorName
from duplex_sim.scenario.cases import Case
from duplex_sim.timebase import ClockMode

FORMAT = 1

Status = Literal["ok", "error", "invalid"]
RecordedMode = Literal[ClockMode, "device"]  # a run can ask for a ClockMode; `live` follows the sound card
GlitchKind = Literal["overflow", "underflow", "late"]

# The bounds are far beyond any real value. They keep a damaged file's numbers out of the arithmetic.
_FURTHEST = 2**32  # samples: 49 hours
Position = Annotated[int, Field(ge=0, le=_FURTHEST)]  # or a length
_Reading = Annotated[int, Field(gt=-(2**53), lt=2**53)]


def _in_order(spans: list[Span]) -> list[Span]:
    edges = [0, *(edge for span in spans for edge in span), _FURTHEST]
    if edges != sorted(edges):
        raise ValueError("spans must lie in the recording, one after another")
    return spans


Spans = Annotated[list[Span], AfterValidator(_in_order)]


class AgentInfo(BaseModel):
    name: str  # as the user wrote it, without secrets
    spec: str  # for people to read; no agent is ever built from it
    continuous: bool = False
    decision_interval_ms: int | None = None
    note: str | None = None
    details: dict[str, JsonValue] = {}  # settings, models and usage, as the agent reports them


class DeviceHealth(BaseModel):
    """The sound card of a live session."""

    input: str
    output: str
    rate: int
    input_latency_ms: _Reading  # as the driver reports it
    output_latency_ms: _Reading
    buffer_ms: _Reading  # ours, between the agent's channel and the driver
    overflows: int  # times that microphone audio was lost
    underflows: int  # times that the speaker had nothing to play
    drift_ppm: float | None = None  # how much faster than the system's clock; None when unknown
    failure: str | None = None  # why the device ended the session


class ClockHealth(BaseModel):
    """Lateness and backlog do not exist in lock-step."""

    mode: RecordedMode
    lateness_p50_ms: float | None = None
    lateness_p99_ms: float | None = None
    lateness_max_ms: float | None = None
    backlog_max_ms: int | None = None  # user audio that the agent had not yet taken
    device: DeviceHealth | None = None


class Manifest(BaseModel):
    format: int = FORMAT
    version: str  # of duplex-sim
    recorded_at: str
    fingerprint: str  # of everything that affects the recording; resuming compares it
    case: Case
    repeat: int = Field(default=1, ge=1)
    controls: list[int] = []  # the barge-in steps that were also recorded without the user's speech
    agent: AgentInfo
    status: Status
    reason: str | None = None
    length: Position
    clock: ClockHealth
    detector: DetectorName
    models: dict[str, str]  # SHA-256 by name
    user_audio: str  # a digest of the user's clips
    audio_sha256: str = ""


# A stream logs fifty entries a second. As models they would take four times the memory, and each pass of
# the garbage collector over them would make a tick late.
@dataclass(slots=True, kw_only=True)
class StepPlayed:
    """One step of the user's script. Its speech is known from construction."""

    type: Literal["step"] = "step"
    at: Position
    end: Position
    index: int
    speech: Spans = Field(default_factory=list)
    timed_out: bool = False


@dataclass(slots=True, kw_only=True)
class AudioArrived:
    type: Literal["audio"] = "audio"
    at: Position
    utterance: int
    start: Position  # where it was placed
    length: Position
    heard: Position  # less than its length when it was cleared, or the recording ended first

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + self.heard)


@dataclass(slots=True, kw_only=True)
class TextArrived:
    type: Literal["text"] = "text"
    at: Position
    utterance: int
    text: str
    start: Position  # where audio that came with it would be placed


@dataclass(slots=True, kw_only=True)
class UtteranceEnded:
    type: Literal["end"] = "end"
    at: Position
    utterance: int


@dataclass(slots=True, kw_only=True)
class Cleared:
    type: Literal["clear"] = "clear"
    at: Position
    dropped: Position
    cut: bool  # an utterance was under way


@dataclass(slots=True, kw_only=True)
class Underrun:
    """The buffer ran dry in the middle of an utterance."""

    type: Literal["underrun"] = "underrun"
    at: Position
    end: Position


@dataclass(slots=True, kw_only=True)
class Marked:
    """The person in a live session pressed the key that marks a moment."""

    type: Literal["mark"] = "mark"
    at: Position


@dataclass(slots=True, kw_only=True)
class Glitch:
    """In a live session, the microphone lost audio, the speaker had a gap, or our loop fell behind."""

    type: Literal["glitch"] = "glitch"
    at: Position
    end: Position
    kind: GlitchKind


@dataclass(slots=True, kw_only=True)
class Ticks:
    """For each 20 ms tick: how late it was (wall clock), or how long the agent computed (lock-step)."""

    type: Literal["ticks"] = "ticks"
    at: Position
    lateness_us: list[_Reading] = Field(default_factory=list)
    compute_us: list[_Reading] = Field(default_factory=list)


Entry = Annotated[
    StepPlayed | AudioArrived | TextArrived | UtteranceEnded | Cleared | Underrun | Marked | Glitch | Ticks,
    Field(discriminator="type"),
]
