"""What each agent is, takes and needs, read from its signature and docstrings."""

import inspect
import re
from importlib.metadata import entry_points
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.registry import BUILT_IN, ENTRY_POINTS, find_class
from duplex_sim.errors import InputError, describe
from duplex_sim.spec import options_of, redact

_LABELLED = re.compile(r"(\w+(?:, \w+)*): (.*)")
_NEEDS = "Needs"


class Option(BaseModel):
    name: str
    required: bool
    default: str | None  # as a spec would have it
    choices: list[str] | None
    help: str | None


class Listing(BaseModel):
    name: str
    built_in: bool
    summary: str | None = None
    needs: str | None = None
    options: list[Option] = []
    error: str | None = None  # why it could not be read


def list_agents() -> list[Listing]:
    """One package that fails to import must not hide the others."""
    listings = []
    for name in dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names)]):
        try:
            listings.append(look_up(name))
        except InputError as error:
            listings.append(Listing(name=name, built_in=name in BUILT_IN, error=str(error)))
    return listings


def look_up(name: str) -> Listing:
    kind = find_class(name, {})
    try:
        parameters = options_of(kind)
    except Exception as error:  # such as an annotation that names what was never imported
        raise InputError(f"Could not read the options of {name}: {describe(error)}") from error
    summary, helps = None, dict[str, str]()
    for parent in reversed(kind.__mro__):
        if issubclass(parent, Agent) and parent is not Agent:
            own_summary, own_helps = _read_docstring(parent, {*parameters, _NEEDS})
            summary, helps = own_summary or summary, helps | own_helps
    return Listing(
        name=name,
        built_in=name in BUILT_IN,
        summary=summary,
        needs=helps.get(_NEEDS),
        options=[_option(parameter, helps.get(key)) for key, parameter in parameters.items()],
    )


def _read_docstring(kind: type, labels: set[str]) -> tuple[str, dict[str, str]]:
    """The first paragraph, and each `label: text`, which runs on to the next label or blank line."""
    text = inspect.cleandoc(kind.__doc__ or "")
    if text.startswith(f"{kind.__name__}("):  # what a dataclass without a docstring is given
        return "", {}
    summary: list[str] = []
    helps: dict[str, list[str]] = {}
    lines = summary
    for line in text.splitlines():
        if (match := _LABELLED.fullmatch(line)) and (lines is not summary or match[1] in labels):
            lines = [match[2]]
            helps |= dict.fromkeys(match[1].split(", "), lines)
        elif line.strip():
            lines.append(line.strip())
        else:
            lines = []
    return " ".join(summary), {label: " ".join(lines) for label, lines in helps.items()}


def _option(parameter: inspect.Parameter, help_text: str | None) -> Option:
    required, kind = parameter.default is parameter.empty, parameter.annotation
    default = None if required or parameter.default is None else _written(parameter.default)
    return Option(
        name=parameter.name,
        required=required,
        default=default and redact(f"{parameter.name}={default}").partition("=")[2],
        choices=[_written(choice) for choice in get_args(kind)] if get_origin(kind) is Literal else None,
        help=help_text,
    )


def _written(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
