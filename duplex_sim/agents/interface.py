"""All that an agent must offer, and all that it is told: the prompt, the user's audio, and what was heard."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from duplex_sim.audio.samples import Samples
from duplex_sim.errors import AgentError
from duplex_sim.recording.format import Stage
from duplex_sim.timebase import RATE


@dataclass(frozen=True)
class Audio:
    """Mono samples at the agent's `output_rate`: floats between -1 and 1, or int16.

    Without a name in `utterance`, audio and text belong to the utterance that is open, or open a new one.
    """

    samples: Samples
    utterance: str | None = None


@dataclass(frozen=True)
class Text:
    """The next piece of an utterance's words. Name the utterance when its text may come after its end."""

    text: str
    utterance: str | None = None


@dataclass(frozen=True)
class EndOfUtterance:
    """All of the utterance's audio has been sent. Until then, running out of audio is an underrun."""

    utterance: str | None = None


@dataclass(frozen=True)
class Clear:
    """Stop now: drops the audio that has not been heard yet, and ends its utterances."""


@dataclass(frozen=True)
class Pause:
    """Hold the audio that has not been heard yet, until `Resume` plays it or `Clear` drops it."""


@dataclass(frozen=True)
class Resume:
    """Play on from where `Pause` stopped."""


@dataclass(frozen=True)
class ToolCall:
    """Calls one of `line.tools`. Its result comes back through `Conversation.tool_result`."""

    name: str  # empty where a server hides it
    arguments: Mapping[str, Any] | None = field(default_factory=dict)  # None where a server hides them
    id: str | None = None  # the agent's own, to tell calls apart
    own: bool = False  # the agent runs this tool itself, and sends `ToolFinished` when it is done


@dataclass(frozen=True)
class ToolFinished:
    """A tool that the agent ran itself has returned."""

    id: str | None = None
    result: Any = None


@dataclass(frozen=True)
class HangUp:
    """End the call, once the audio that was already sent has played."""


@dataclass(frozen=True)
class Transfer:
    """Hand the caller to someone else, once the audio that was already sent has played. It ends the call."""

    to: str = ""  # a number, SIP address or queue; empty where the line hides it


@dataclass(frozen=True)
class AgentView:
    """What the agent believes about the user. The report draws it, and no measurement uses it."""

    kind: Literal["speech_started", "turn_ended", "transcript"]
    text: str = ""


@dataclass(frozen=True)
class StageTime:
    """How long one stage of the agent's pipeline delayed its reply to the user's latest turn.

    Without `ms`, the stage ends now, and it began when the stage before it, or the user's speech, ended.
    """

    stage: Stage
    ms: float | None = None


@dataclass(frozen=True)
class Failure:
    """The agent cannot go on. The case becomes an `error`."""

    message: str | AgentError  # an adapter gives the error itself, whose type says whose fault it is


AgentEvent = (
    Audio
    | Text
    | EndOfUtterance
    | Clear
    | Pause
    | Resume
    | ToolCall
    | ToolFinished
    | HangUp
    | Transfer
    | AgentView
    | StageTime
    | Failure
)


@dataclass(frozen=True)
class Tool:
    """A tool that the scenario declares, and whose side we play."""

    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON Schema


@dataclass(frozen=True)
class Played:
    """How much of an utterance the user heard, told once it has played out or been cleared."""

    utterance: str | None
    heard_ms: int
    cut: bool


class Line(Protocol):
    """The agent's end of one conversation."""

    prompt: str
    tools: Sequence[Tool]
    lockstep: bool  # true when time stands still until `hear` returns

    def send(self, event: AgentEvent, after_ms: float = 0) -> None:
        """Never blocks. The event arrives now, or exactly `after_ms` from now on the sample clock."""


class Conversation:
    """One case's state. Its methods are called one at a time, in order."""

    dialled_at: float | None = None
    """When it began to connect, by `time.monotonic`, if `start` does slow work of ours before that."""
    longest_lag_ms: int = 0
    """The most audio that a server behind this conversation had been sent and not yet answered."""

    def __init__(self, line: Line) -> None:
        self.line = line

    async def start(self) -> None:
        """Connect and warm up. The clock starts when this returns."""

    async def hear(self, frame: Samples) -> None:
        """The user's next 20 ms at the agent's `input_rate`. Frames never stop, silence included."""

    async def played(self, played: Played) -> None:
        pass

    async def tool_result(self, call: ToolCall, result: Any) -> None:
        """What the tool returned, as a JSON value. A tool that failed gives {"error": its message}."""

    async def pressed(self, key: str) -> None:
        """The user pressed a telephone key: a digit, * or #."""

    async def finish(self) -> None:
        """Called after the last frame. Raise here if the silence at the end was really a failure."""

    async def close(self) -> None:
        """Called at the end, and after a failure too."""

    def details(self) -> dict[str, Any]:
        """Settings, models and usage to store with the recording, as JSON values."""
        return {}


class Agent(ABC):
    """Holds what lives long, such as models. The constructor's parameters are the agent's options."""

    input_rate: int = RATE
    output_rate: int = RATE
    supports_lockstep: bool = False
    """True when all that a frame causes is sent before `hear` returns."""
    takes_prompt: bool = True
    """False when it cannot be given the prompt, so that benchmarks which need text refuse it."""
    reports_tools: bool = True
    """False when we cannot see its tool calls, so that checks on them are refused."""
    reports_hang_up: bool = True
    """False when it has no way to end a call, so that a check for that is refused."""
    reports_transfer: bool = True
    """False when we cannot see it transfer a call, so that a check for that is refused."""
    takes_keys: bool = True
    """False when it cannot be sent telephone keys, so that a script that presses them is refused."""
    continuous: bool = False
    """True when it streams audio all the time, silence included, with no ends of utterances."""
    decision_interval_ms: int | None = None
    """How often it decides whether to speak, which limits how finely it can be timed."""
    max_conversations: int | None = 1
    """How many wall-clock conversations it can hold at once; None for any number."""
    timeout_s: float = 30
    """How long one call to a conversation may take before the agent counts as hung."""
    note: str | None = None
    """What a reader of its results must know."""

    async def load(self) -> None:  # noqa: B027 - optional
        """Load models. Called once, before the first conversation."""

    @abstractmethod
    def open(self, line: Line) -> Conversation: ...

    async def close(self) -> None:  # noqa: B027 - optional
        pass
