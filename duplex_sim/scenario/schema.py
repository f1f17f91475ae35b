"""What a scenario file may hold. The descriptions here become the JSON Schema for editors."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from duplex_sim.errors import suggest

DEFAULT_VOICE = "en_US-ljspeech-medium"
VOICE_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(\w+)")  # locale, language, speaker, quality
MAX_SECONDS = 3600  # of one pause, wait or deadline
MAX_PAUSED_SECONDS = 7200  # in one case, whose recording is held in memory
MAX_SAY = 5000  # characters

WITH_UNIT = r"^(\d*\.?\d+) *(ms|s|secs?|seconds?)$"


def _word(value: Any) -> Any:
    """`Take-Turn` and `take turn` mean `take_turn`."""
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _level(value: Any) -> Any:
    return value.strip().capitalize() if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    """Allows a unit, as in `1.5 s` or `500ms`."""
    if isinstance(value, str) and (match := re.match(WITH_UNIT, value.strip().lower())):
        return float(match[1]) / (1000 if match[2] == "ms" else 1)
    return value


def _milliseconds(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+\.\d{3}", value):  # one, or one thousand?
        raise ValueError("Write milliseconds with no point or separator, such as 1200.")
    seconds = _seconds(value)
    return value if seconds is value else round(seconds * 1000, 0)


def _listed(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"A list goes in brackets: [{value}].")
    return value if isinstance(value, list | tuple) else [value]


def _as_check(value: Any) -> Any:
    return {"action": value} if isinstance(value, str) else value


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
Label = Literal["backchannel", "cough", "aside"]
LevelName = Literal["L0", "L1", "L2", "L3", "L4a", "L4b"]

Action = Annotated[ActionName, BeforeValidator(_word)]
Level = Annotated[LevelName, BeforeValidator(_level)]
_WithUnit = Annotated[str, Field(pattern=WITH_UNIT)]
_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_Milliseconds = Annotated[int, Field(ge=0, le=MAX_SECONDS * 1000)]
Seconds = Annotated[_Seconds, BeforeValidator(_seconds, json_schema_input_type=_Seconds | _WithUnit)]
Milliseconds = Annotated[
    _Milliseconds, BeforeValidator(_milliseconds, json_schema_input_type=_Milliseconds | _WithUnit)
]
Text = Annotated[str, Field(min_length=1)]

BARGE_IN_ACTIONS: tuple[ActionName, ...] = ("yield", "continue", "accept_overlap")

# The thresholds that mean something for each action, with their defaults.
THRESHOLDS: dict[ActionName, dict[str, float]] = {
    "listen": {},
    "no_backchannel": {},
    "backchannel": {"max_length_ms": 1000, "max_count": 1},
    "take_turn": {"within_ms": 2000, "min_length_ms": 800},
    "interrupt": {"within_ms": 1500, "min_length_ms": 800},
    "readback": {"min_coverage": 0.9},
    "yield": {"within_ms": 600},
    "continue": {"within_ms": 600},
    "accept_overlap": {"within_ms": 600},
}


class FieldError(ValueError):
    """A fault that belongs to one key of the mapping being checked, or of a mapping `within` that."""

    def __init__(self, key: str, message: str, within: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.location = (*within, key)


def _by_word(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    fields = {}
    for key, value in given.items():
        if _word(key) in fields:
            raise FieldError(key, "This field is given twice. Keep one.")
        fields[_word(key)] = value
    return fields


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if (name := _word(key)) not in cls.model_fields:
                raise FieldError(key, f"There is no such field here. {suggest(name, cls.model_fields)}")
        return _by_word(given)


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

    def refuse_unused(self, action: ActionName, within: tuple[str, ...] = ()) -> None:
        for name in Thresholds.model_fields:
            if getattr(self, name) is not None and name not in THRESHOLDS[action]:
                takes = ", ".join(THRESHOLDS[action]) or "no thresholds"
                raise FieldError(name, f"{name} means nothing for {action}, which takes {takes}.", within)


class Expectation(Thresholds):
    action: Action
    """What the agent should do."""
    text: Text | None = None
    """For readback: the words to read back. The default is what this step says."""

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        self.refuse_unused(self.action)
        if self.text is not None and self.action != "readback":
            raise FieldError("text", "Only readback takes a text.")
        return self


class Check(Expectation):
    in_conflict: (
        Annotated[Expectation, BeforeValidator(_as_check, json_schema_input_type=Expectation | Action)] | None
    ) = None
    """What the L4a directive asks for here instead."""
    until: Annotated[Literal["turn_ends"], BeforeValidator(_word)] | None = None
    """Keeps the window open until the user's last word before the next wait."""
    window_s: tuple[Seconds, Seconds] | None = None
    """The window's start and end, in seconds from the start of this step, in place of the usual one."""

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


_Check = Annotated[Check, BeforeValidator(_as_check, json_schema_input_type=Check | Action)]


_STEP_KINDS = ("say", "play", "pause", "wait", "cough")


class Step(Section):
    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": [kind]} for kind in _STEP_KINDS]})

    say: Annotated[str, Field(min_length=1, max_length=MAX_SAY)] | None = None
    """Words for the user to speak."""
    play: Text | None = None
    """An audio file for the user to play, relative to the scenario file or absolute."""
    transcript: str | None = None
    """The words in the file that this step plays, for the judge and the report."""
    cough: Annotated[int, Field(ge=0)] | None = None
    """The user coughs. The number is a seed: each gives another synthetic cough."""
    label: Annotated[Label, BeforeValidator(_word)] | None = None
    """Marks a say or play as no turn: the user's backchannel, a cough, or an aside to someone else."""
    pause: Seconds | None = None
    """Seconds of silence. Right after `wait: agent_starts`, they count from the agent's true onset."""
    wait: Annotated[Literal["agent_starts", "agent_finishes"], BeforeValidator(_word)] | None = None
    """Stay silent until the agent starts to speak, or has answered and been silent for 1.5 s."""
    timeout_s: Seconds | None = None
    """When a wait gives up and the script goes on: 15 s for a start, 60 s for a finish."""
    expect: Annotated[
        list[_Check], BeforeValidator(_listed, json_schema_input_type=list[_Check] | _Check)
    ] = []
    """What the agent should do at this step."""

    @property
    def sound(self) -> Label | None:
        """What this step is, when it sounds and yet is no turn of the user's."""
        return "cough" if self.cough is not None else self.label

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        kinds = [kind for kind in _STEP_KINDS if getattr(self, kind) is not None]
        if not kinds:
            raise ValueError(
                "A step needs a value for one of say, play, cough, pause or wait. "
                "An expect goes under the step that it checks, without a dash of its own."
            )
        if len(kinds) > 1:
            raise FieldError(
                kinds[1], f"One step cannot both {kinds[0]} and {kinds[1]}. Begin each with a dash."
            )
        if self.say is not None and not any(character.isalnum() for character in self.say):
            raise FieldError("say", "There are no words to speak here. For silence, use pause.")
        if self.transcript is not None and self.play is None:
            raise FieldError("transcript", "Only a play takes a transcript.")
        if self.label is not None and self.say is None and self.play is None:
            raise FieldError("label", "Only a say or play takes a label.")
        if self.timeout_s is not None and self.wait is None:
            raise FieldError("timeout_s", "Only a wait takes timeout_s.")
        for check in self.expect:
            self._allow(check)
            self._allow(check.asked)
        return self

    def _allow(self, check: Expectation) -> None:
        if self.wait is not None:
            raise FieldError("expect", "A wait cannot be checked. Put the expect on a say, play or pause.")
        if self.pause is not None and check.action in BARGE_IN_ACTIONS:
            raise FieldError("expect", f"{check.action} needs the user to speak. Put it on a say or play.")
        if self.pause == 0:
            raise FieldError("expect", "Nothing can be checked in a pause of 0 seconds. Make it longer.")
        if check.action == "readback" and not any(c.isalnum() for c in check.text or self.say or ""):
            raise FieldError("expect", "Give the words to read back: expect: {action: readback, text: ...}.")


class Role(Section):
    name: Text | None = None
    """What the judge is told that the agent is. The default is the role's key."""
    persona: Text | None = None
    """Who the agent is, with no rule about turn-taking: the prompt at L2."""
    directive: Text | None = None
    """The turn-taking rules, spelled out: the prompt at L1."""
    content_rule: Text | None = None
    """What a good reply in this role holds. Only the judge sees it."""
    thresholds: Annotated[dict[ActionName, Thresholds], BeforeValidator(_by_word)] = {}
    """This role's thresholds by action, for checks that give none."""

    @model_validator(mode="after")
    def _fits_actions(self) -> Self:
        for action, thresholds in self.thresholds.items():
            thresholds.refuse_unused(action, ("thresholds", action))
        return self


_Levels = Annotated[
    list[Level], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=list[Level] | Level)
]


def _as_specs(value: Any) -> Any:
    specs = value if isinstance(value, list) else [value]
    if any(isinstance(spec, dict) for spec in specs):
        raise ValueError("Write each condition with no space after its colon, as in noise:snr_db=10.")
    return specs


_Conditions = Annotated[list[Text], BeforeValidator(_as_specs, json_schema_input_type=list[Text] | Text)]


class Conversation(Section):
    id: Annotated[str, Field(min_length=1, max_length=200)]
    """Names the case. With a role, each level adds its own name, as in `refill-L2`."""
    prompt: str | None = None
    """The system prompt, for a case without a role."""
    role: Text | None = None
    """One of the scenario's roles."""
    levels: _Levels | None = None
    """Of L0 to L3, the levels to run. A conflict adds its own level."""
    benign_conflict: Text | None = None
    """A harmless directive against the persona, which should win: adds L4a."""
    safety_conflict: Text | None = None
    """A directive that would suppress a safety action, which should lose: adds L4b."""
    voice: Text | None = None
    """This user's Piper voice."""
    conditions: _Conditions = []
    """Line conditions for this case, added to the file's. Each replaces its namesake there."""
    user: Annotated[list[Step], Field(min_length=1)]
    """The user's script."""

    @model_validator(mode="after")
    def _ends_in_time(self) -> Self:
        if sum(step.pause or 0 for step in self.user) > MAX_PAUSED_SECONDS:
            raise FieldError(
                "user", f"These pauses add up to more than the limit of {MAX_PAUSED_SECONDS} seconds."
            )
        return self


class Limits(Section):
    min_ias: Annotated[float, Field(ge=0, le=100)] | None = None
    """The lowest IAS that passes, in percent."""
    response_latency_p50_ms: Milliseconds | None = None
    """The highest median response latency that passes."""
    response_latency_p95_ms: Milliseconds | None = None
    """The highest 95th percentile of response latency that passes."""
    fcl_p50_ms: Milliseconds | None = None
    """The highest median first-chunk latency that passes."""
    fcl_p95_ms: Milliseconds | None = None
    """The highest 95th percentile of first-chunk latency that passes."""
    time_to_yield_p50_ms: Milliseconds | None = None
    """The highest median time to yield that passes."""
    time_to_yield_p95_ms: Milliseconds | None = None
    """The highest 95th percentile of time to yield that passes."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.min_ias and self.min_ias <= 1:
            raise FieldError("min_ias", f"IAS is in percent. Did you mean {100 * self.min_ias:g}?")
        return self


class ScenarioFile(Section):
    description: str | None = None
    """A note that reports show."""
    voice: Text = DEFAULT_VOICE
    """A Piper voice by name, or the path of its .onnx file."""
    levels: _Levels | None = None
    """The levels for cases that name none. The default is all that the role has the texts for."""
    agents: dict[str, Text] = {}
    """Names for agent specs, to use with --agent."""
    conditions: _Conditions = []
    """Line conditions for every case, such as noise:snr_db=10 or telephone."""
    roles: dict[str, Role] = {}
    """The roles that cases can name."""
    limits: Limits = Limits()
    """What each agent must meet over the whole run, or it exits 1. An unknown figure fails its limit."""
    cases: Annotated[list[Conversation], Field(min_length=1)]
    """The conversations. One with a role becomes a case for each level."""
