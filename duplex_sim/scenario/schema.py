"""What a scenario file holds. The fields' docstrings become the JSON Schema for editors."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Optional, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    FailFast,
    Field,
    JsonValue,
    Tag,
    create_model,
    model_validator,
)

from duplex_sim import coercion
from duplex_sim.checks.check import (
    KINDS,
    OUTCOME_KINDS,
    ActionName,
    Check,
    Expectation,
    OutcomeCheck,
    Rule,
    Thresholds,
    TypedCheck,
    as_check,
    has_words,
    refuse_unused,
)
from duplex_sim.checks.kind import Control
from duplex_sim.checks.languages import ENGLISH, LanguageCode
from duplex_sim.coercion import FieldError, Milliseconds, Seconds, Section, Text
from duplex_sim.errors import suggest
from duplex_sim.figures.catalogue import A_MINUTE, FIGURES, MILLISECONDS, PERCENT, Figure
from duplex_sim.scenario.sweeps import MOST_VALUES

# ruff: noqa: RUF012  # pydantic copies a mutable default

T = TypeVar("T")

MAX_NAME = 200  # characters in a key or an id
MAX_SAY = 5000  # characters
MAX_TURNS = 200
MAX_REPLIES = 200
MAX_RULES = 200

Habit = Literal["barge_in", "backchannel", "hesitate", "change_mind"]


def _refuse_no_words(text: str) -> str:
    if not has_words(text):
        raise ValueError("There are no words here.")
    return text


_Line = Annotated[str, Field(min_length=1, max_length=MAX_SAY)]
Words = Annotated[_Line, AfterValidator(_refuse_no_words)]
Silence = Annotated[Seconds, Field(ge=0.3)]  # any less may be the VAD lagging behind speech that goes on
_Habit = Annotated[Habit, BeforeValidator(coercion.word)]


class CallerReply(Section):
    when: Words
    """A phrase of the agent's."""
    say: Words
    """The caller's answer."""


class Converse(Section):
    replies: Annotated[list[CallerReply], Field(max_length=MAX_REPLIES)] = []
    """What the caller answers to what. It needs no model."""
    goal: Text | None = None
    """What a caller who is played by a model wants from the call."""
    facts: dict[str, Text] | list[Text] | Text = []
    """All that this caller knows about themselves."""
    will: Annotated[
        list[_Habit], BeforeValidator(coercion.listed, json_schema_input_type=list[_Habit] | _Habit)
    ] = []
    """What this caller also does: barge_in, backchannel, hesitate or change_mind."""
    until: Words | None = None
    """Words of the agent's that end the step."""
    max_turns: Annotated[int, Field(ge=1, le=MAX_TURNS)] = 20
    """The most that the caller answers."""
    timeout_s: Seconds = 10
    """How long the agent may stay quiet when the caller has nothing to say."""
    silence_s: Silence | None = None
    """The silence after which the agent has finished; 1.5 s by default."""

    @model_validator(mode="after")
    def _has_one_caller(self) -> Self:
        if bool(self.replies) == bool(self.goal):
            raise ValueError("Give either replies, as in [{when: which day, say: Tuesday}], or a goal.")
        for name in ("facts", "will"):
            if self.replies and getattr(self, name):
                raise FieldError(
                    name, f"{name} needs a goal. A caller with `replies` says only those replies."
                )
        return self

    @property
    def fact_list(self) -> list[str]:
        if isinstance(self.facts, dict):
            return [f"{name}: {value}" for name, value in self.facts.items()]
        return [self.facts] if isinstance(self.facts, str) else self.facts


DEFAULT_VOICE = ENGLISH.voice
VOICE_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(\w+)")  # locale, language, speaker, quality


Wait = Literal["agent_starts", "agent_finishes", "greeting"]
Label = Literal["backchannel", "cough", "aside"]
LevelName = Literal["L0", "L1", "L2", "L3", "L4a", "L4b"]

_Count = Annotated[int, Field(ge=0)]
Level = Annotated[LevelName, BeforeValidator(coercion.level)]
PathText = Annotated[Text, BeforeValidator(coercion.path)]

_CHECK_FIELDS = Check.model_fields.keys() - {"text"}  # on a step, `text` is more likely meant as `say`
_STEP_KINDS = ("say", "play", "pause", "wait", "cough", "converse", "press", "hang_up")
_WAIT_FIELDS = ("timeout_s", "silence_s", "until")


def _action_of(check: Any) -> Any:
    if isinstance(check, dict):
        return coercion.by_word(check).get("action")
    return getattr(check, "action", None)


def _named_check(value: Any) -> Any:
    action = _action_of(check := as_check(value))
    if isinstance(action, str) and coercion.word(action) not in KINDS:
        raise FieldError("action", f"'{action[:60]}' is not valid here. {suggest(action, KINDS)}")
    return check


def _family(check: Any) -> str:
    return "outcome" if coercion.word(_action_of(check)) in OUTCOME_KINDS else "floor"


def _keys(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"[0-9*#]{1,100}", value := re.sub(r"[\s,-]", "", value)):
        raise ValueError('Give up to 100 keys from 0 to 9, * and #, in quotes, as in press: "42#".')
    return value


_AnyCheck = Annotated[
    Annotated[Check, Tag("floor")] | Annotated[OutcomeCheck, Tag("outcome")],
    Discriminator(_family),
    BeforeValidator(
        _named_check, json_schema_input_type=TypedCheck | OutcomeCheck | Literal["hangs_up", "transfers"]
    ),
]


class Step(Section):
    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": [kind]} for kind in _STEP_KINDS]})

    say: _Line | None = None
    """Words for the user to speak."""
    twin: _Line | None = Field(default=None, exclude_if=lambda value: value is None)
    """The same line in harmless words, for the control of an interrupt."""
    play: PathText | None = None
    """An audio file for the user to play, relative to the scenario file or absolute."""
    transcript: str | None = None
    """The words in the file that this step plays, for the judge and the report."""
    cough: _Count | None = None
    """The user coughs. The number is a seed: each gives another synthetic cough."""
    label: Annotated[Label, BeforeValidator(coercion.word)] | None = None
    """Marks a say or play as no turn: the user's backchannel, a cough, or an aside to someone else."""
    pause: Seconds | None = None
    """Seconds of silence. Right after `wait: agent_starts`, they count from the agent's true onset."""
    wait: Annotated[Wait, BeforeValidator(coercion.word)] | None = None
    """Stay silent until the agent starts to speak, or has answered and been silent for 1.5 s.

    `greeting` hears the agent out if it speaks first, and goes on without a note if it does not.
    """
    timeout_s: Seconds | None = None
    """When a wait gives up: 15 s for a start, 60 s for a finish, 3 s for a greeting."""
    silence_s: Silence | None = None
    """The silence after which a wait takes the agent to have finished."""
    until: Words | None = None
    """For agent_finishes: words that the agent must have said first."""
    converse: Converse | None = None
    """The user answers back, turn after turn."""
    press: Annotated[str, BeforeValidator(_keys)] | None = None
    """Telephone keys for the user to press."""
    hang_up: (
        Annotated[Literal[True], BeforeValidator(lambda value: coercion.word(value) in (True, "true"))] | None
    ) = None
    """The user ends the call."""
    expect: Annotated[
        list[_AnyCheck],
        FailFast(),
        BeforeValidator(coercion.listed, json_schema_input_type=list[_AnyCheck] | _AnyCheck),
    ] = []
    """What the agent should do at this step."""

    @property
    def sound(self) -> Label | None:
        """What this step is, when it sounds and yet is no turn of the user's."""
        return "cough" if self.cough is not None else self.label

    @property
    def control(self) -> Control | None:
        """How the cause of this step's checks is taken away, if they need that."""
        return next(filter(None, (check.asked.kind.control for check in self.floor_checks)), None)

    @property
    def is_turn(self) -> bool:
        return bool((self.say or self.play or self.press or self.converse) and not self.label)

    @property
    def floor_checks(self) -> list[Check]:
        return [check for check in self.expect if isinstance(check, Check)]

    @property
    def outcome_checks(self) -> list[OutcomeCheck]:
        return [check for check in self.expect if isinstance(check, OutcomeCheck)]

    @model_validator(mode="before")
    @classmethod
    def _has_fields(cls, given: Any) -> Any:
        if coercion.word(given) == "hang_up":
            return {"hang_up": True}
        if isinstance(given, str):
            raise ValueError(
                "A step looks like `say: Hello` or `pause: 1`, with a space after the colon."
                if given
                else "This step is empty. Remove its dash."
            )
        if not isinstance(given, dict):
            return given
        for key in given:
            is_of_a_wait = key == "until" and given.keys() & {"wait", "converse"}
            if coercion.word(key) in _CHECK_FIELDS and not is_of_a_wait:
                raise FieldError(key, "This goes inside the expect, as in {action: yield, within_ms: 600}.")
        if isinstance(converse := given.get("converse"), dict):
            given = dict(given)
            waiting = {name: given.pop(name) for name in _WAIT_FIELDS if name in given}  # as for a wait
            given["converse"] = waiting | converse
        return given

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        kinds = [kind for kind in _STEP_KINDS if getattr(self, kind) is not None]
        if not kinds:
            raise ValueError(
                "A step needs a value for one of say, play, cough, pause, wait, converse or press. "
                "An expect goes under the step that it checks, without a dash of its own."
            )
        if len(kinds) > 1:
            raise FieldError(
                kinds[1], f"One step cannot both {kinds[0]} and {kinds[1]}. Begin each with a dash."
            )
        speaks = self.say or self.play
        hears_out = self.wait in ("agent_finishes", "greeting")
        for name, is_allowed, message in (
            ("say", has_words(self.say), "There are no words to speak here. For silence, use pause."),
            ("transcript", self.play, "Only a `play` step can have a transcript."),
            ("twin", speaks, "Only a `say` or `play` step can have a twin."),
            ("twin", has_words(self.twin), "There are no words to speak here."),
            ("label", speaks, "Only a `say` or `play` step can have a label."),
            ("timeout_s", self.wait, "Only a `wait` step can have timeout_s."),
            ("silence_s", hears_out, "Only a wait for agent_finishes or greeting can have silence_s."),
            ("until", self.wait == "agent_finishes", "Only a wait for agent_finishes can have `until`."),
        ):
            if getattr(self, name) is not None and not is_allowed:
                raise FieldError(name, message)
        if self.hang_up and self.expect:
            raise FieldError("expect", "Nothing can be checked after a hang-up. Put it on the step before.")
        for check in self.floor_checks:
            self._allow(check)
            self._allow(check.asked)
        return self

    def _allow(self, check: Expectation) -> None:
        if self.wait or self.converse:
            what = "A wait" if self.wait else "A converse"
            raise FieldError(
                "expect",
                f"{what} cannot be checked for {check.action}. Put that check on a `say`, `play` or "
                "`pause` step.",
            )
        if (self.pause is not None or self.press) and check.kind.needs_barge_in:
            raise FieldError(
                "expect", f"{check.action} needs the caller to speak. Put it on a `say` or `play` step."
            )
        if self.pause == 0:
            raise FieldError("expect", "Nothing can be checked in a pause of 0 seconds. Make it longer.")
        if check.kind.needs_words and not has_words(check.text or self.say):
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
    thresholds: Annotated[dict[ActionName, Thresholds], BeforeValidator(coercion.by_word)] = {}
    """This role's thresholds by action, for checks that give none."""

    @model_validator(mode="after")
    def _fits_actions(self) -> Self:
        for action, thresholds in self.thresholds.items():
            refuse_unused(thresholds, action, Thresholds.model_fields, ("thresholds", action))
        return self


def _limit_field(figure: Figure) -> tuple[Any, Any]:
    kinds = {PERCENT: Annotated[float, Field(ge=0, le=100)], MILLISECONDS: Milliseconds, A_MINUTE: _Count}
    end = "lowest" if figure.better == "higher" else "highest"
    unit = "count" if figure.unit is A_MINUTE else f"value ({figure.unit.symbol or 'no unit'})"
    description = f"{figure.name}: the {end} {unit} that passes."
    return Optional[kinds.get(figure.unit, float)], Field(default=None, description=description)  # noqa: UP045


if TYPE_CHECKING:
    _LimitFields = Section
else:
    _LimitFields = create_model(
        "_LimitFields", __base__=Section, **{each.limit: _limit_field(each) for each in FIGURES if each.limit}
    )


class Limits(_LimitFields):
    """A field for each figure of the catalogue that has a limit."""

    @property
    def need_words(self) -> bool:
        return any(each.needs_words and getattr(self, each.limit or "") is not None for each in FIGURES)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        for name in (each.limit for each in FIGURES if each.limit and each.unit is PERCENT):
            if 0 < (share := getattr(self, name) or 0) <= 1:
                raise FieldError(name, f"It is in percent. Did you mean {100 * share:g}?")
        return self


MAX_TOOLS = 128  # the most that hosted models take


class DeclaredTool(Section):
    name: Annotated[str, Field(pattern=r"^[\w.:-]{1,64}$")]
    """What the agent calls it by: letters, digits and _ . : -"""
    description: str = ""
    """What the agent is told that it does."""
    parameters: dict[str, JsonValue] = {"type": "object", "properties": {}}
    """A JSON Schema of its arguments."""
    returns: JsonValue = {}
    """Its result, as any JSON value."""
    error: Text | None = None
    """The tool fails, with this message."""
    takes_s: Seconds = 0
    """How long the result takes to come."""

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if self.error and self.returns != {}:
            raise FieldError("error", "Give returns or error, not both.")
        return self

    @property
    def result(self) -> JsonValue:
        return {"error": self.error} if self.error else self.returns


def _named_once(tools: list[DeclaredTool]) -> list[DeclaredTool]:
    names = [tool.name for tool in tools]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"The tool {twice[0]} is declared twice. Keep one.")
    return tools


DeclaredTools = Annotated[list[DeclaredTool], Field(max_length=MAX_TOOLS), AfterValidator(_named_once)]


def combined_tools(shared: Sequence[DeclaredTool], own: Sequence[DeclaredTool]) -> list[DeclaredTool] | None:
    """A case's own tools replace the file's tools of the same name."""
    return list({tool.name: tool for tool in (*shared, *own)}.values()) or None


_CLOSING = "\"'\u201d\u2019)] \n"
_FULL_STOP = re.compile(r"(?<!\.)[.?!\u3002\uff1f\uff01\u061f\u0964]$|[?!]$")
_BREAK = re.compile(r"(\.\.+|[,;:\u2026\u2013\u2014\u3001\uff0c-])$")


def trails_off(text: str) -> bool:
    """Whether the text ends in a comma, a dash or an ellipsis, and so is plainly unfinished."""
    return bool(_BREAK.search(text.rstrip(_CLOSING)))


def continuation(steps: Sequence[Step], index: int) -> int | None:
    """The later step that goes on with this step's sentence, when only pauses lie between them."""
    text = _words(steps[index])
    if not text or _has_full_stop(text):
        return None
    following = next((at for at in range(index + 1, len(steps)) if steps[at].pause is None), None)
    if following is None or not (rest := _words(steps[following])):
        return None
    # Someone who types no full stops at all marks a new sentence with a capital.
    is_new = rest[0].isupper() and not (trails_off(text) or trails_off(rest) or _has_full_stop(rest))
    return None if is_new else following


def _words(step: Step) -> str:
    return "" if step.sound else (step.say or "").strip()


def _has_full_stop(text: str) -> bool:
    return bool(_FULL_STOP.search(text.rstrip(_CLOSING)))


MomentKind = Literal[
    "slow_reply",
    "unanswered",
    "dead_air",
    "cut_off",
    "ignored_barge_in",
    "false_stop",
    "broken_off",
    "choppy",
    "volume_change",
    "repetition",
    "markup",
    "duplicate_call",
]


class MomentThresholds(Section):
    slow_reply_s: Seconds = 2.0
    """An answer that comes later than this is slow."""
    unanswered_s: Seconds = 3.0
    """A turn is unanswered when the user waits this long, and then tries again or the call ends."""
    dead_air_s: Seconds = 2.0
    """A silence this long is dead air, if the agent owes the next words."""
    cut_off_s: Seconds = 2.0
    """The longest pause of the user's in which an agent can cut them off, where no script tells."""
    ignored_barge_in_s: Seconds = 1.5
    """An agent that talks on for longer than this has ignored an interruption."""


MAX_STEPS = 10_000  # in one case
MAX_SCRIPT_HOURS = 5  # under the longest recording, with room for the last reply

_USUAL_WAIT_S = 15
_CHARACTERS_PER_S = 15  # of speech

_Levels = Annotated[
    list[Level],
    Field(min_length=1),
    BeforeValidator(coercion.listed, json_schema_input_type=list[Level] | Level),
]


def _language_code(value: Any) -> Any:
    """`es`, `ES`, `es-MX` and `Spanish` are one language."""
    if not isinstance(value, str):
        return value
    names = {"english": "en", "spanish": "es", "french": "fr", "german": "de", "portuguese": "pt"}
    return names.get(name := coercion.word(value).partition("_")[0], name)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _each_once(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("A value is listed twice. Keep one.")
    return values


_Language = Annotated[LanguageCode, BeforeValidator(_language_code)]
_Speed = Annotated[float, Field(ge=0.5, le=2)]
_Swept = Annotated[list[T], Field(min_length=1, max_length=MOST_VALUES), AfterValidator(_each_once)]
_Voices = Annotated[_Swept[PathText], BeforeValidator(_as_list, json_schema_input_type=list[Text] | Text)]
_Speeds = Annotated[_Swept[_Speed], BeforeValidator(_as_list, json_schema_input_type=list[_Speed] | _Speed)]


def _as_specs(value: Any) -> Any:
    specs = _as_list(value)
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
    language: _Language | None = None
    """The language of this case, in place of the file's."""
    voice: _Voices | None = None
    """This user's Piper voice, or a list of voices to sweep."""
    speed: _Speeds | None = None
    """How fast this user speaks, or a list of speeds to sweep."""
    limits: Limits = Limits()
    """Limits for this case alone. Each replaces the file's limit of that name for this case."""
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
                f"These pauses, waits and words could exceed the maximum of {MAX_SCRIPT_HOURS} hours. Split "
                "the case, or lower its waits' timeout_s.",
            )
        return self


class ScenarioFile(Section):
    description: str | None = None
    """A note that reports show."""
    language: _Language | None = None
    """Sets the default voice, the recogniser's language, and the rules for numbers and negation."""
    voice: _Voices | None = None
    """A Piper voice by name, or the path of its .onnx file. A list of voices is a sweep."""
    speed: _Speeds | None = None
    """How fast the user speaks, from 0.5 to 2, where 1 is the voice's own pace. A list is a sweep."""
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


class RulesFile(Section):
    rules: Annotated[list[Rule], Field(min_length=1, max_length=MAX_RULES)]

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        names = [rule.id for rule in self.rules]
        if twice := [name for name in names if names.count(name) > 1]:
            raise FieldError("rules", f"The id '{twice[0]}' is used twice. Rename one.")
        return self
