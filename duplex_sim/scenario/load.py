"""Finds a scenario, checks all of it, and expands it to cases, before anything costly starts."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from duplex_sim import coercion
from duplex_sim.checks.check import Check, OutcomeCheck, Rule
from duplex_sim.checks.languages import LANGUAGES
from duplex_sim.coercion import FieldError
from duplex_sim.errors import InputError, suggest
from duplex_sim.scenario import conditions, dsb_ifeval
from duplex_sim.scenario.cases import MAX_CASES, Case, expand, pooled_checks
from duplex_sim.scenario.schema import DEFAULT_VOICE, VOICE_NAME, CaseEntry, Limits, RulesFile, ScenarioFile
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.spec import Spec

if TYPE_CHECKING:
    from duplex_sim.scenario.document import Document, Location

File = TypeVar("File", bound=coercion.Section)

_MOST_ERRORS = 10

_WRONG_SHAPE = {
    "string_type": "This should be text. Put it in quotes if it holds a colon or begins with a bracket.",
    "string_too_long": "This text exceeds the maximum of {max_length:,} characters. Shorten or split it.",
    "list_type": "This should be a list, with a dash before each item.",
    "too_short": "This list needs at least one item.",
    "too_long": "This list exceeds the maximum of {max_length:,} items. Split it.",
    "string_too_short": "This text is empty.",
    "dict_type": "This should be a mapping of `name: value` lines.",
    "model_type": "This should be a mapping of `field: value` lines, with a space after each colon.",
    "float_parsing": "This should be a plain number with a point, such as 0.5.",
    "int_parsing": "This should be a whole number with no point or separator, such as 1200.",
    "less_than_equal": "This should be a number no greater than {le:.12g}.",
    "greater_than_equal": "This should be {ge:.12g} or more.",
    "greater_than": "This should be more than {gt:.0f}.",
}


def load_rules(path: Path) -> list[Rule]:
    """The rules for `score --rules`, in the file's order."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file of rules.")
    document = _read(path)
    if not isinstance(document.data, dict):
        raise document.error((), "A file of rules needs a `rules:` line, with a list of rules under it.")
    return _checked(document, RulesFile).rules


def _read(path: Path) -> Document:
    from duplex_sim.scenario.document import Document  # PyYAML is slow to load, and scoring needs none.

    return Document(path)


def _checked(document: Document, model: type[File]) -> File:
    try:
        return model.model_validate(document.data)
    except ValidationError as invalid:
        faults = [document.mistyped(), *(_explain(document, e) for e in invalid.errors()[:_MOST_ERRORS])]
        raise InputError("\n".join(dict.fromkeys(str(fault) for fault in faults if fault))) from None


def _explain(document: Document, error: ErrorDetails) -> InputError:
    location, context = error["loc"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), ValueError):
        return document.error(
            (*location, *cause.location) if isinstance(cause, FieldError) else location, str(cause)
        )
    if error["type"] == "missing":
        return document.error(location[:-1], f"The field '{location[-1]}' is missing or empty.")
    if error["type"] == "literal_error":
        given = textwrap.shorten(str(error["input"]), 60, placeholder="...")
        nearest = suggest(given, re.findall(r"'(\w+)'", context["expected"]))
        return document.error(location, f"'{given}' is not valid here. {nearest}")
    if error["type"] == "model_type" and not location:
        return document.error(location, "A scenario needs a `cases:` line, with a list of cases under it.")
    wording = _WRONG_SHAPE.get(error["type"])
    return document.error(location, wording.format_map(context) if wording else f"{error['msg']}.")


# In a whole scenario. Levels and aliases multiply what a small file holds.
MAX_TOTALS = {"cases": MAX_CASES, "steps": 1_000_000, "characters of prompts": 250_000_000}

_SUFFIXES = (".yaml", ".yml")
_MOST_CHOICES = 20  # case ids in one message
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the scenarios inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "scenarios" if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent / "scenarios"


@dataclass
class Scenario:
    name: str
    cases: list[Case] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)  # by case id: where its relative paths begin
    recordings: dict[str, Path] = field(default_factory=dict)  # or a recording to cut its clips from
    agents: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)

    @cached_property
    def pooled_checks(self) -> dict[str, list[list[Check | OutcomeCheck]]]:
        """They cover every case, so that `--only` does not change how the caller behaves."""
        return pooled_checks(self.cases)

    def select(self, patterns: Sequence[str]) -> list[Case]:
        """The cases whose id, or whose conversation's, matches a glob. No globs means all."""

        def matches(case: Case, pattern: str) -> bool:
            return any(name == pattern or fnmatchcase(name, pattern) for name in (case.id, case.conversation))

        for pattern in patterns:
            if not any(matches(case, pattern) for case in self.cases):
                nearest = suggest(pattern, [case.id for case in self.cases])
                if nearest.count(", ") >= _MOST_CHOICES:
                    nearest = "`duplex-sim list` shows them all."
                raise InputError(f"No case of {self.name} matches '{pattern}'. {nearest}")
        return [case for case in self.cases if not patterns or any(matches(case, p) for p in patterns)]


def load_scenario(source: str | Path) -> Scenario:
    """`source` is a file, a folder of files, DSB-IFEval's official folder, or a shipped name."""
    path = locate(Path(source))
    if (path / dsb_ifeval.MANIFEST).exists():
        cases, notes = dsb_ifeval.read_official(path)
        return Scenario(path.resolve().name, cases, {case.id: path for case in cases}, notes=notes)
    files = scenario_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: this folder holds no .yaml file.")
    scenario = Scenario(path.resolve().stem)
    totals: Counter[str] = Counter()
    for file in files:
        _add(scenario, _read(file), totals)
    return scenario


def scenario_files(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))  # not an editor's draft
    files = (path for path in visible if path.suffix.lower() in _SUFFIXES and not path.is_dir())
    return sorted(files, key=lambda path: path.name)  # Windows would sort paths without their letter case


def locate(source: Path) -> Path:
    if source.exists():
        return source
    shipped = {
        path.stem: path for path in sorted(SHIPPED.iterdir()) if path.is_dir() or path.suffix == ".yaml"
    }
    name = str(source).removesuffix(".yaml")
    if name in shipped:
        return shipped[name]
    beside = scenario_files(source.parent) if source.parent.is_dir() else []
    nearest = suggest(str(source), [*map(str, beside), *shipped])
    raise InputError(f"{source}: no such file or shipped scenario. {nearest}")


def _add(scenario: Scenario, document: Document, totals: Counter[str]) -> None:
    file = _checked(document, ScenarioFile)
    _add_agents(scenario, file, document)
    _add_limits(scenario, file, document)
    _check_voices(file.voice, document, ("voice",))
    if file.description and file.description not in scenario.notes:
        scenario.notes.append(file.description)
    shared = _conditions(file.conditions, document, ("conditions",))
    for index, conversation in enumerate(file.cases):
        place = ("cases", index)
        for number, step in enumerate(conversation.user):
            if step.play:
                _check_file(step.play, document, (*place, "user", number, "play"))
        _check_tools(conversation, file, document, place)
        _check_voices(conversation.voice, document, (*place, "voice"))
        try:
            cases = expand(conversation, file)
        except FieldError as error:
            raise document.error((*place, *error.location), str(error)) from None
        own = _conditions(conversation.conditions, document, (*place, "conditions"))
        line = conditions.combined(shared, own)
        for case in cases:
            if case.id in scenario.folders:
                raise document.error((*place, "id"), f"'{case.id}' is used twice. Rename one.")
            scenario.folders[case.id] = document.path.parent
        for caller, case in product(_callers(conversation, file), cases):
            scenario.cases.append(case.model_copy(update={**caller, "conditions": line}))
            totals.update({"cases": 1, "steps": len(case.steps), "characters of prompts": len(case.prompt)})
        for what, most in MAX_TOTALS.items():
            if totals[what] > most:
                fault = f"This exceeds the maximum of {most:,} {what}. Split the scenario."
                raise document.error(place, fault)


def _callers(conversation: CaseEntry, file: ScenarioFile) -> Iterator[dict[str, object]]:
    """The language, voice and speed of each caller who plays this conversation, as fields of a Case."""
    language = conversation.language or file.language
    # The file's voices speak the file's language, so a case in another one does not inherit them.
    inherited = file.voice if (language or "en") == (file.language or "en") else None
    voices = conversation.voice or inherited or [LANGUAGES[language or "en"].voice]
    speeds = conversation.speed or file.speed or [1.0]
    options = [name for name, values in (("voice", voices), ("speed", speeds)) if len(values) > 1]
    for voice, speed in product(voices, speeds):
        swept, values = None, {"voice": voice, "speed": f"{speed:g}"}
        if options:
            swept = Swept(
                option=",".join(options),
                value=speed if options == ["speed"] else ", ".join(values[name] for name in options),
                label=",".join(f"{name}={values[name]}" for name in options),
                series=",".join(f"{name}=*" for name in options),
                kind="caller",
            )
        yield {"language": language, "voice": voice, "speed": speed, "swept": swept}


def _check_tools(conversation: CaseEntry, file: ScenarioFile, document: Document, case: Location) -> None:
    """A misspelt tool or argument would make `never_calls` pass for ever."""
    tools = {tool.name: tool for tool in (*file.tools, *conversation.tools)}
    for number, step in enumerate(conversation.user):
        location = (*case, "user", number, "expect")
        for check in (check for check in step.outcome_checks if check.tool):
            if (tool := tools.get(check.tool or "")) is None:
                nearest = f" {suggest(check.tool or '', tools)}" if tools else ""
                cure = f"If the agent runs it itself, add {{name: {check.tool}}} to `tools`."
                raise document.error(location, f"The tool '{check.tool}' is not declared.{nearest} {cure}")
            known = tool.parameters.get("properties")
            if isinstance(known, dict) and known and (unknown := (check.args or {}).keys() - known.keys()):
                fault = f"The tool {tool.name} has no parameter '{min(unknown)}'."
                raise document.error(location, f"{fault} {suggest(min(unknown), known)}")


def _add_agents(scenario: Scenario, file: ScenarioFile, document: Document) -> None:
    for name, text in file.agents.items():
        try:
            target = Spec.parse(text).name
            source = coercion.path(target.rpartition(":")[0])
        except (InputError, ValueError) as error:
            raise document.error(("agents", name), str(error)) from None
        if name == "reference" != target:  # or a plain `run` would start whatever the file chose
            raise document.error(("agents", name), "This is the default agent's name. Choose another.")
        if source.endswith(".py"):
            _check_file(source, document, ("agents", name))
            text = f"{(document.path.parent / source).resolve()}{text[len(source) :]}"
        if scenario.agents.setdefault(name, text) != text:
            raise document.error(("agents", name), "Another file gives this name another spec. Rename one.")


def _add_limits(scenario: Scenario, file: ScenarioFile, document: Document) -> None:
    limits = scenario.limits.model_dump(exclude_none=True)
    for name, limit in file.limits.model_dump(exclude_none=True).items():
        if limits.setdefault(name, limit) != limit:
            raise document.error(
                ("limits", name),
                f"Another file sets this to {limits[name]:g}, and a limit holds for the whole run. "
                "Make them agree, or run the files one at a time.",
            )
    scenario.limits = Limits(**limits)


def _conditions(specs: list[str], document: Document, location: Location) -> list[conditions.Condition]:
    parsed = []
    for number, spec in enumerate(specs):
        try:
            parsed.append(conditions.parse(spec, document.path.parent))
            conditions.refuse_twice([condition.name for condition in parsed])
        except InputError as error:
            raise document.error((*location, number), str(error)) from None
    return parsed


def _check_voices(voices: list[str] | None, document: Document, location: Location) -> None:
    for voice in voices or ():
        if voice.endswith(".onnx"):
            _check_file(voice, document, location)
        elif not VOICE_NAME.fullmatch(voice):
            cure = f"Name a Piper voice, such as {DEFAULT_VOICE}, or give the path of its .onnx file."
            raise document.error(location, cure)


def _check_file(name: str, document: Document, location: Location) -> None:
    path = document.path.parent / name
    try:
        if path.is_file():
            return
        beside = [Path(name).with_name(other.name).as_posix() for other in path.parent.glob("*.*")]
    except (OSError, ValueError) as error:
        raise document.error(location, f"This is not a valid path ({error}).") from None
    nearest = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, beside, n=1))
    raise document.error(
        location, f"There is no file {path}. Paths are relative to the scenario's folder.{nearest}"
    )
