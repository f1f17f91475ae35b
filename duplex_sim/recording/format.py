"""Format 3: what a recording's manifest and event log hold. Positions and lengths are samples at 24 kHz."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, JsonValue
from pydantic.dataclasses import dataclass

from duplex_sim.floor.spans import Span
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.schema import Step
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.speech import DetectorName
from duplex_sim.timebase import ClockMode

FORMAT = 3
VERSION = version("duplex-sim")

Status = Literal["ok", "error", "invalid"]
Blame = Literal["agent", "ours"]  # who caused a case not to be `ok`
Source = Literal["script", "microphone", "file"]  # where the user's audio came from
RecordedMode = Literal[ClockMode, "device"]  # a run can ask for a ClockMode; `live` follows the sound card
SentKind = Literal["audio", "stop", "tool", "hang_up"]
Stage = Literal["endpointing", "recognition", "model", "tools", "synthesis"]  # of an agent's pipeline
Side = Literal["left", "right"]  # of a call's two channels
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
    name: str | None = None  # as the user wrote it, without secrets; an audio file names no agent
    spec: str | None = None  # for people to read; no agent is ever built from it
    continuous: bool = False
    reports_tools: bool = Field(default=False, exclude_if=lambda value: not value)  # into the log
    decision_interval_ms: int | None = None
    note: str | None = None
    details: dict[str, JsonValue] = {}  # settings, models and usage, as the agent reports them
    swept: Swept | None = Field(default=None, exclude_if=lambda value: value is None)


class DeviceHealth(BaseModel):
    """The sound card of a live session."""

    input: str
    output: str
    rate: int
    input_latency_ms: _Reading  # as the driver reports it
    output_latency_ms: _Reading
    buffer_ms: _Reading  # ours, between the agent's channel and the driver
    overflows: int = 0  # times that microphone audio was lost
    underflows: int = 0  # times that the speaker had nothing to play
    drift_ppm: float | None = None  # how much faster than the system's clock; None when unknown
    failure: str | None = None  # why the device ended the session


class ClockHealth(BaseModel):
    """Lateness and backlog do not exist in lock-step."""

    mode: RecordedMode | None = None  # unknown for an audio file
    lateness_p50_ms: float | None = None
    lateness_p99_ms: float | None = None
    lateness_max_ms: float | None = None
    backlog_max_ms: int | None = None  # user audio that the agent had not yet taken
    connect_ms: int | None = None  # from dialling to the first tick
    started_unix_s: float | None = None  # when the first tick began, in seconds since 1970
    concurrency: int | None = None  # as the user stated it
    load: float | None = None  # the mean number of our conversations in progress, this one included
    device: DeviceHealth | None = None


class Attempt(BaseModel):
    """An earlier recording of the same case with the same agent."""

    recorded_at: str | None
    status: Status
    reason: str | None = None
    passed: bool | None = None  # whether all its checks did; None when it had none, or was never scored

    @property
    def went_wrong(self) -> bool:
        return self.status != "ok" or self.passed is False


class Manifest(BaseModel):
    format: int = FORMAT
    version: str  # of duplex-sim
    source: Source
    recorded_at: str | None = None  # unknown for what was imported
    fingerprint: str | None = None  # of the case and the agent, in the run that holds the recording
    attempts: list[Attempt] = []  # the oldest first
    case: Case  # with its steps as they were performed
    planned_steps: list[Step] | None = None  # the scenario's, where the caller chose steps of its own
    repeat: int = Field(default=1, ge=1)
    controls: list[int] = []  # the steps whose checks have a control
    controlled: bool = False  # it has such checks, and a control was to be recorded wherever one was needed
    agent: AgentInfo
    status: Status
    reason: str | None = None
    fault: Blame | None = None
    length: Position
    clock: ClockHealth
    detector: DetectorName = "silero"
    models: dict[str, str] = {}  # SHA-256 by name
    user_audio: str | None = None  # a digest of a script's clips
    audio_sha256: str = ""  # empty until the audio has ended

    def fail(self, status: Status, reason: str | None, fault: Blame | None) -> None:
        """Only the first failure is recorded."""
        if self.status == "ok":
            self.status, self.reason, self.fault = status, reason, fault


class Findings(BaseModel):
    """One case's stored result. A replay is compared with it, and a review is read back from it."""

    format: int = FORMAT
    rules: int = 1  # the edition of the rules of measurement that it was found by
    profile: Literal["strict", "paper"] = "strict"
    detector: DetectorName
    recogniser: str = ""
    moments: dict[str, float] = {}  # the thresholds that were given in place of the case's own
    files: dict[str, str] = {}  # digests, by path inside the recording's folder
    found: dict[str, Any]  # a CaseResult; formats 1 and 2 kept only part of a recording's
    # An imported call has no manifest, so these stand here.
    fingerprint: str | None = None  # None when it should be scored again regardless
    audio: Annotated[str, Field(pattern=r"^audio\.\w+$")] | None = None  # the name of its copy of the call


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
    cut_short: bool = False  # a hang-up came before its end, or before its start
    stuck: str | None = None  # why the `converse` that ends with this step could not go on


@dataclass(slots=True, kw_only=True)
class AudioArrived:
    type: Literal["audio"] = "audio"
    at: Position
    utterance: int
    start: Position  # where it was placed
    length: Position
    heard: Position  # less than its length when it was cleared, paused, or the recording ended first
    resumed: bool = False  # no arrival, but the rest of an earlier chunk, placed again after a pause

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + self.heard)


@dataclass(slots=True, kw_only=True)
class AudioDropped:
    """Audio came under the name of an utterance that had been cleared, and was not played."""

    type: Literal["dropped"] = "dropped"
    at: Position
    utterance: int
    length: Position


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
class Paused:
    type: Literal["pause"] = "pause"
    at: Position


@dataclass(slots=True, kw_only=True)
class Resumed:
    type: Literal["resume"] = "resume"
    at: Position


@dataclass(slots=True, kw_only=True)
class ToolCalled:
    type: Literal["tool_call"] = "tool_call"
    at: Position
    call: int
    name: str  # empty, as `arguments` is None, where the agent's server hides it
    arguments: dict[str, JsonValue] | None


@dataclass(slots=True, kw_only=True)
class ToolReturned:
    type: Literal["tool_result"] = "tool_result"
    at: Position
    call: int
    result: JsonValue


@dataclass(slots=True, kw_only=True)
class KeyPressed:
    type: Literal["key"] = "key"
    at: Position
    key: str


@dataclass(slots=True, kw_only=True)
class HungUp:
    type: Literal["hang_up"] = "hang_up"
    at: Position
    by: Literal["user", "agent"]
    transferred_to: str | None = None  # None for a plain hang-up; empty where the line hides it


@dataclass(slots=True, kw_only=True)
class Viewed:
    """The agent's own report of what the user is doing. No measurement uses it."""

    type: Literal["view"] = "view"
    at: Position
    kind: Literal["speech_started", "turn_ended", "transcript"]
    text: str = ""


@dataclass(slots=True, kw_only=True)
class StageReported:
    """The agent's own account of how long a stage took. Without `ms`, the stage ended at this position."""

    type: Literal["stage"] = "stage"
    at: Position
    stage: Stage
    ms: _Reading | None = None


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
    """Our loop fell behind or, in a live session, the microphone lost audio or the speaker had a gap."""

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
    # Where lock-step deadlines count compute: each event's position and kind, and how many ms later
    # it would have come in real time.
    compute_lag: list[tuple[Position, SentKind, _Reading]] = Field(default_factory=list)


Entry = Annotated[
    StepPlayed
    | AudioArrived
    | AudioDropped
    | TextArrived
    | UtteranceEnded
    | Cleared
    | Paused
    | Resumed
    | ToolCalled
    | ToolReturned
    | KeyPressed
    | HungUp
    | Viewed
    | StageReported
    | Underrun
    | Marked
    | Glitch
    | Ticks,
    Field(discriminator="type"),
]


_FAULTS = {"invalid": "ours"}  # format 1 does not say whose fault an `error` was

CALL_OF_FORMAT_2 = "call.json"  # a review stored this in place of findings.json


def migrated(path: Path, content: dict[str, Any], number: int) -> dict[str, Any]:
    """A file of an earlier format, as today's. Raises ValueError if it is not what that format held."""
    try:
        if number == 1 and path.name == "manifest.json":
            content["source"] = "script" if content["case"]["steps"] else "microphone"
            content["fault"] = _FAULTS.get(content["status"])
            content["controlled"] = bool(content.get("controls"))
        if number == 1 and path.name == "run.json":
            places = content.get("recordings", {})
            content["recordings"] = {place: {"case": case_id} for place, case_id in places.items()}
        if path.name == "run.json":
            content["given_limits"] = content.get("limits", {})
            if content.get("calls"):  # its folder of calls is no longer claimed whole
                content["files"] = [name for name in content.get("files", []) if name != "scored"]
        if path.name == CALL_OF_FORMAT_2:
            content["found"], content["fingerprint"] = content["result"], content.get("key")
            content["found"]["timing"]["reply_start_s"] = list(_reply_starts(content["found"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a field is missing or of the wrong kind: {error}") from None
    return content | {"format": FORMAT}


def _reply_starts(result: dict[str, Any]) -> Iterator[float]:
    """Format 2 kept only a reply's latency. It belongs to the next turn that began so long after the user."""
    ends_ms = {round(1000 * end_s) for _, end_s in result["speech"].get("user", ())}
    turns = (
        e for e in result["events"] if e["speaker"] == "agent" and e["kind"] in ("take_turn", "interrupt")
    )
    for latency_ms in result["timing"]["response_latency_ms"]:
        for turn in turns:
            end_ms = round(1000 * turn["start_s"]) - latency_ms
            # All three times were rounded to the millisecond.
            if turn["latency_ms"] == latency_ms or ends_ms & {end_ms - 1, end_ms, end_ms + 1}:
                yield turn["start_s"]
                break
