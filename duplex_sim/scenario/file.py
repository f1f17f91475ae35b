"""What a scenario file holds: its conversations, and the settings that they share."""

# ruff: noqa: RUF012  # pydantic copies a mutable default
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from duplex_sim import coercion
from duplex_sim.coercion import FieldError, Section, Text
from duplex_sim.scenario.document import MAX_NAME
from duplex_sim.scenario.schema import (
    DEFAULT_VOICE,
    DeclaredTools,
    Level,
    Limits,
    MomentThresholds,
    PathText,
    Role,
    Step,
)

MAX_STEPS = 10_000  # in one case
MAX_SCRIPT_HOURS = 5  # under the longest recording, with room for the last reply

_USUAL_WAIT_S = 15
_CHARACTERS_PER_S = 15  # of speech

_Levels = Annotated[
    list[Level],
    Field(min_length=1),
    BeforeValidator(coercion.listed, json_schema_input_type=list[Level] | Level),
]


def _as_specs(value: Any) -> Any:
    specs = value if isinstance(value, list) else [value]
    if any(isinstance(spec, dict) for spec in specs):
        raise ValueError("Write each condition with no space after its colon, as in noise:snr_db=10.")
    return specs


_Conditions = Annotated[list[Text], BeforeValidator(_as_specs, json_schema_input_type=list[Text] | Text)]


_Step = Annotated[Step, BeforeValidator(lambda step: step, json_schema_input_type=Step | Literal["hang_up"])]


def is_too_long(steps: list[Step]) -> bool:
    return sum(map(_rough_seconds, steps)) > MAX_SCRIPT_HOURS * 3600


def _rough_seconds(step: Step) -> float:
    """How long the step takes with an agent that never speaks. A file is not opened to find out."""
    if step.converse:
        return step.converse.max_turns * _USUAL_WAIT_S
    if step.wait:
        return _USUAL_WAIT_S if step.timeout_s is None else step.timeout_s
    return step.pause or len(step.say or "") / _CHARACTERS_PER_S


class CaseEntry(Section):
    id: Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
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
    voice: PathText | None = None
    """This user's Piper voice."""
    conditions: _Conditions = []
    """Line conditions for this case, added to the file's. Each replaces its namesake there."""
    tools: DeclaredTools = []
    """Tools for this case, added to the file's. Each replaces its namesake there."""
    user: Annotated[list[_Step], Field(min_length=1, max_length=MAX_STEPS)]
    """The user's script."""

    @model_validator(mode="after")
    def _ends_in_time(self) -> Self:
        if any(step.hang_up for step in self.user[:-1]):
            raise FieldError("user", "No step can follow hang_up. Make it the last.")
        if is_too_long(self.user):
            raise FieldError(
                "user",
                f"These pauses, waits and words could pass the limit of {MAX_SCRIPT_HOURS} hours. "
                "Split the case, or lower its waits' timeout_s.",
            )
        return self


class ScenarioFile(Section):
    description: str | None = None
    """A note that reports show."""
    voice: PathText = DEFAULT_VOICE
    """A Piper voice by name, or the path of its .onnx file."""
    levels: _Levels | None = None
    """The levels for cases that name none. The default is all that the role has the texts for."""
    agents: dict[str, Text] = {}
    """Names for agent specs, to use with --agent."""
    conditions: _Conditions = []
    """Line conditions for every case, such as noise:snr_db=10 or telephone."""
    tools: DeclaredTools = []
    """Tools that the agent may call in every case. We play their side."""
    roles: dict[str, Role] = {}
    """The roles that cases can name."""
    limits: Limits = Limits()
    """What each agent must meet over the whole run, or it exits 1. An unknown figure fails its limit."""
    moments: MomentThresholds = MomentThresholds()
    """How long is too long, for each kind of moment."""
    cases: Annotated[list[CaseEntry], Field(min_length=1, fail_fast=True)]
    """The conversations. One with a role becomes a case for each level."""
