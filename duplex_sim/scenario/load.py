"""Finds a scenario, checks all of it, and expands it to cases, before anything costly starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from duplex_sim.errors import InputError, suggest
from duplex_sim.scenario.cases import Case, expand
from duplex_sim.scenario.document import Document
from duplex_sim.scenario.schema import FieldError, ScenarioFile

MAX_CASES = 50_000

_SUFFIXES = (".yaml", ".yml")
_MOST_ERRORS = 10
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the scenarios inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "scenarios" if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent / "scenarios"

_WRONG_SHAPE = {
    "string_type": "This should be text. Put it in quotes if it holds a colon or begins with [ or {.",
    "list_type": "This should be a list, with a dash before each item.",
    "too_short": "This list needs at least one item.",
    "string_too_short": "This text is empty.",
    "dict_type": "This should be a mapping of `name: value` lines.",
    "model_type": "This should be a mapping of `field: value` lines, with a space after each colon.",
    "float_parsing": "This should be a number with a point, such as 1.5.",
    "int_parsing": "This should be a whole number with no unit or separator, such as 1200.",
}


@dataclass
class Scenario:
    name: str
    cases: list[Case] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)  # by case id: where its relative paths begin
    agents: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def select(self, patterns: Sequence[str]) -> list[Case]:
        """The cases whose id, or whose conversation's, matches a glob. No globs means all."""

        def matches(case: Case, pattern: str) -> bool:
            return any(name == pattern or fnmatchcase(name, pattern) for name in (case.id, case.conversation))

        for pattern in patterns:
            if not any(matches(case, pattern) for case in self.cases):
                nearest = suggest(pattern, [case.id for case in self.cases][:20])
                raise InputError(f"No case of {self.name} matches '{pattern}'. {nearest}")
        return [case for case in self.cases if not patterns or any(matches(case, p) for p in patterns)]


def load_scenario(source: str | Path) -> Scenario:
    """`source` is a file, a folder of files, or the name of a shipped scenario."""
    path = _locate(Path(source))
    files = _scenario_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: this folder holds no .yaml file.")
    scenario = Scenario(path.resolve().stem)
    for file in files:
        _add(scenario, Document(file))
    return scenario


def _scenario_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)


def _locate(source: Path) -> Path:
    if source.exists():
        return source
    shipped = {
        path.stem: path for path in sorted(SHIPPED.iterdir()) if path.is_dir() or path.suffix == ".yaml"
    }
    name = str(source).removesuffix(".yaml")
    if name in shipped:
        return shipped[name]
    beside = _scenario_files(source.parent) if source.parent.is_dir() else []
    nearest = suggest(str(source), [*map(str, beside), *shipped])
    raise InputError(f"{source}: no such file or shipped scenario. {nearest}")


def _add(scenario: Scenario, document: Document) -> None:
    try:
        file = ScenarioFile.model_validate(document.data)
    except ValidationError as invalid:
        messages = dict.fromkeys(str(_explain(document, error)) for error in invalid.errors()[:_MOST_ERRORS])
        raise InputError("\n".join(messages)) from None

    folder = document.path.parent
    scenario.agents |= file.agents
    if file.description and file.description not in scenario.notes:
        scenario.notes.append(file.description)
    for index, conversation in enumerate(file.cases):
        for number, step in enumerate(conversation.user):
            if step.play and not (folder / step.play).is_file():
                message = f"There is no file {folder / step.play}. Paths count from the scenario's folder."
                raise document.error(("cases", index, "user", number, "play"), message)
        try:
            cases = expand(conversation, file)
        except FieldError as error:
            raise document.error(("cases", index, error.key), str(error)) from None
        for case in cases:
            if case.id in scenario.folders:
                raise document.error(("cases", index, "id"), f"'{case.id}' is used twice. Rename one.")
            scenario.folders[case.id] = folder
        scenario.cases += cases
        if len(scenario.cases) > MAX_CASES:
            raise document.error(("cases", index), f"This passes the limit of {MAX_CASES:,} cases.")


def _explain(document: Document, error: ErrorDetails) -> InputError:
    location, context = error["loc"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), ValueError):
        return document.error(
            (*location, cause.key) if isinstance(cause, FieldError) else location, str(cause)
        )
    if error["type"] == "missing":
        return document.error(location[:-1], f"The field '{location[-1]}' is missing or empty.")
    if error["type"] == "literal_error":
        nearest = suggest(str(error["input"]), re.findall(r"'(\w+)'", context["expected"]))
        return document.error(location, f"'{error['input']}' is not valid here. {nearest}")
    return document.error(location, _WRONG_SHAPE.get(error["type"], f"{error['msg']}."))
