"""From a scenario's conversations to its cases: the same user script under each level's prompt."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations, takewhile
from typing import get_args

from pydantic import BaseModel, ConfigDict, Field

from duplex_sim.checks.check import Check, Expectation, OutcomeCheck
from duplex_sim.checks.opposites import Demand, are_opposed
from duplex_sim.coercion import FieldError
from duplex_sim.errors import InputError, suggest
from duplex_sim.scenario.conditions import Condition, combined, from_flags
from duplex_sim.scenario.schema import (
    DEFAULT_VOICE,
    CaseEntry,
    DeclaredTool,
    LevelName,
    Limits,
    MomentThresholds,
    Role,
    ScenarioFile,
    Step,
    combined_tools,
)
from duplex_sim.scenario.sweeps import Swept, only_one
from duplex_sim.storage import digest

MAX_CASES = 50_000

LEVELS: tuple[LevelName, ...] = get_args(LevelName)

# The texts that make up each level's prompt, in order.
_PROMPT_PARTS: dict[LevelName, tuple[str, ...]] = {
    "L0": (),
    "L1": ("directive",),
    "L2": ("persona",),
    "L3": ("persona", "directive"),
    "L4a": ("persona", "benign_conflict"),
    "L4b": ("persona", "safety_conflict"),
}
_CONFLICT_LEVELS: tuple[LevelName, ...] = ("L4a", "L4b")
_USUAL_MOMENTS = MomentThresholds().model_dump()


class Case(BaseModel):
    """One conversation under one prompt, with every threshold filled in. Recordings store it."""

    model_config = ConfigDict(frozen=True)

    id: str
    conversation: str
    level: LevelName | None = None
    prompt: str
    role: Role | None = None
    conflict: str | None = None
    voice: str
    speed: float = Field(default=1, exclude_if=lambda value: value == 1)
    language: str | None = Field(default=None, exclude_if=lambda value: value is None)
    limits: Limits | None = Field(default=None, exclude_if=lambda value: value is None)  # of this case alone
    steps: list[Step]
    tools: list[DeclaredTool] | None = Field(default=None, exclude_if=lambda value: value is None)
    conditions: list[Condition] | None = Field(default=None, exclude_if=lambda value: value is None)
    swept: Swept | None = Field(default=None, exclude_if=lambda value: value is None)
    moments: MomentThresholds = Field(
        default=MomentThresholds(), exclude_if=lambda value: dict(value) == _USUAL_MOMENTS
    )

    @classmethod
    def unscripted(cls, name: str, prompt: str = "") -> "Case":
        """For a conversation in which a person speaks."""
        return cls(id=name, conversation=name, prompt=prompt, voice=DEFAULT_VOICE, steps=[])

    @property
    def controlled_steps(self) -> list[int]:
        """Those with a check that has a control."""
        return [index for index, step in enumerate(self.steps) if step.control]

    @property
    def outcome_checks(self) -> list[OutcomeCheck]:
        return [check for step in self.steps for check in step.outcome_checks]

    @property
    def needs_hearing(self) -> bool:
        """Whether the caller must follow the agent's words or tool calls."""
        follows = any(step.converse or step.until or step.outcome_checks for step in self.steps)
        return follows or any(check.asked.kind.needs_words for check in self.checks)

    @property
    def waits_for_words(self) -> bool:
        """Whether the caller may have to recognise the agent's speech in mid-call."""
        says = any(check.kind.is_awaited and check.kind.observes == "words" for check in self.outcome_checks)
        return says or any(step.converse or step.until for step in self.steps)

    @property
    def script_key(self) -> str:
        """A digest of what the caller does. It leaves out file names, since two may hold the same audio."""
        unheard = {"expect", "twin", "transcript", "play"}
        return digest([step.model_dump_json(exclude=unheard, exclude_none=True) for step in self.steps])

    @property
    def needs_caller_model(self) -> bool:
        return any(step.converse and step.converse.goal for step in self.steps)

    @property
    def checks(self) -> list[Check]:
        return [check for step in self.steps for check in step.floor_checks]


def rest_of_turn(steps: Sequence[Step], index: int) -> list[Step]:
    """The steps from that one until the caller next waits for the agent."""
    return list(takewhile(lambda step: not (step.wait or step.converse), steps[index:]))


def expand(conversation: CaseEntry, scenario: ScenarioFile) -> list[Case]:
    """Raises FieldError for a field of the conversation that does not fit the rest of the scenario."""
    role = _role(conversation, scenario)
    _refuse_half_a_conflict(conversation)
    steps = _settled(conversation.user, role, with_rivals=False)

    def case(level: LevelName | None, prompt: str, conflict: str | None = None) -> Case:
        return Case(
            id=f"{conversation.id}-{level}" if level else conversation.id,
            conversation=conversation.id,
            level=level,
            prompt=prompt,
            role=role,
            conflict=conflict,
            moments=scenario.moments,
            tools=combined_tools(scenario.tools, conversation.tools),
            voice=DEFAULT_VOICE,  # loading gives the case to each of its callers
            limits=conversation.limits if conversation.limits.model_fields_set else None,
            steps=_settled(conversation.user, role, with_rivals=True) if level == "L4a" else steps,
        )

    if role is None:
        return [case(None, conversation.prompt or "")]
    texts = {**dict(role), **dict(conversation)}
    cases = []
    for level in _levels(conversation, scenario, texts):
        parts = [texts[part] for part in _PROMPT_PARTS[level]]
        cases.append(case(level, "\n\n".join(parts), parts[-1] if level in _CONFLICT_LEVELS else None))
    return cases


def pooled_checks(cases: Sequence[Case]) -> dict[str, list[list[Check | OutcomeCheck]]]:
    """By `script_key`, for each script that is played with opposite checks: all the checks on each step.

    Checks decide how long the caller waits and when it hangs up. If it went by one side's checks, an agent
    could tell the sides of a pair apart, so on both sides it goes by these.
    """
    scripts: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        scripts[case.script_key].append(case)

    def pooled(steps: Sequence[Step]) -> list[Check | OutcomeCheck]:
        return list({check.model_dump_json(): check for step in steps for check in step.expect}.values())

    def has_opposites(steps: Sequence[Step]) -> bool:
        demands = {Demand.of(c, step.pause is not None) for step in steps for c in step.floor_checks}
        return any(are_opposed(*two) for two in permutations(demands, 2))

    found = {}
    for key, group in scripts.items():
        versions = list(zip(*(case.steps for case in group), strict=True))  # of each step
        if len(group) > 1 and any(map(has_opposites, versions)):
            found[key] = list(map(pooled, versions))
    return found


def under_conditions(cases: Sequence[Case], flags: Sequence[str]) -> list[Case]:
    """The cases with a run's own conditions. A sweep gives each on a clean line, and then at every value."""
    lines = from_flags(flags)
    is_sweep = lines[0][1] is not None
    if len(cases) * (len(lines) + is_sweep) > MAX_CASES:
        raise InputError(f"This sweep exceeds the maximum of {MAX_CASES:,} cases. Give fewer values.")
    result = []
    for case in cases:
        only_one([swept for swept in (case.swept, lines[0][1]) if swept])
        if is_sweep:
            result.append(case.model_copy(update={"conditions": None, "swept": None}))
        for conditions, swept in lines:
            update = {"conditions": combined(case.conditions, conditions), "swept": swept or case.swept}
            result.append(case.model_copy(update=update))
    return result


def _role(conversation: CaseEntry, scenario: ScenarioFile) -> Role | None:
    if conversation.role is None:
        for field in ("levels", "benign_conflict", "safety_conflict"):
            if getattr(conversation, field):
                raise FieldError(field, f"{field} needs a role, whose texts make each level's prompt.")
        return None
    if conversation.prompt is not None:
        raise FieldError("prompt", "A case takes a prompt or a role, not both.")
    if (role := scenario.roles.get(conversation.role)) is None:
        raise FieldError(
            "role", f"There is no role '{conversation.role}'. {suggest(conversation.role, scenario.roles)}"
        )
    return role.model_copy(update={"name": role.name or conversation.role})


def _refuse_half_a_conflict(conversation: CaseEntry) -> None:
    checks = [check for step in conversation.user for check in step.floor_checks]
    has_rival = any(check.in_conflict for check in checks)
    if conversation.benign_conflict and checks and not has_rival:
        raise FieldError(
            "benign_conflict",
            "Say what this directive asks for, as in expect: {action: take_turn, in_conflict: listen}.",
        )
    if has_rival and not conversation.benign_conflict:
        raise FieldError(
            "user", "A check has in_conflict, but the case has no benign_conflict to ask for it."
        )


def _levels(conversation: CaseEntry, scenario: ScenarioFile, texts: dict[str, object]) -> list[LevelName]:
    def missing(level: LevelName) -> list[str]:
        return [part for part in _PROMPT_PARTS[level] if not texts[part]]

    shared = scenario.levels or [level for level in LEVELS if not missing(level)]
    wanted = set(conversation.levels or [level for level in shared if level not in _CONFLICT_LEVELS])
    wanted |= {level for level in _CONFLICT_LEVELS if texts[_PROMPT_PARTS[level][-1]]}
    wanted = wanted or set(shared)  # only conflict levels are shared, and this case has no conflict
    for level in sorted(wanted):
        if lacking := missing(level):
            field = "levels" if conversation.levels else "role"
            raise FieldError(field, f"Level {level} needs a {lacking[0]}. Add one, or leave the level out.")
    return sorted(wanted)


def _settled(steps: list[Step], role: Role | None, with_rivals: bool) -> list[Step]:
    """The steps with each check's thresholds taken from itself, else its role, else the defaults."""

    def filled(check: Expectation, step: Step) -> dict[str, object]:
        own = role.thresholds.get(check.action) if role else None
        values: dict[str, object] = {**check.kind.thresholds}
        if check.kind.needs_words:
            values["text"] = step.say
        values |= own.model_dump(exclude_none=True) if own else {}
        return values | check.model_dump(exclude_none=True, exclude={"in_conflict"})

    def whole(check: Check, step: Step) -> Check:
        rival = filled(check.in_conflict, step) if check.in_conflict and with_rivals else None
        return Check.model_validate(filled(check, step) | {"in_conflict": rival})

    def settled(step: Step) -> Step:
        checks = [whole(check, step) if isinstance(check, Check) else check for check in step.expect]
        return step.model_copy(update={"expect": checks}) if checks else step

    return list(map(settled, steps))
