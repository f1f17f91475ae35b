"""Failures that users should read as a message, never as a traceback."""

import difflib
import importlib
import os
import re
import shlex
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple


class InputError(Exception):
    """Something that the user gave us is wrong or missing. The message says where, and the cure."""


class AgentError(Exception):
    """The agent failed. The case becomes an `error`."""


class Unreachable(AgentError):
    """We cannot get to the agent, as with a refused key or an expired session. That is not its fault."""


class RateLimited(Unreachable):
    """The server is full or over its quota, so fewer conversations at once, or a later try, may work."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid word or, when none is near, all of them."""
    choices = {choice.lower(): choice for choice in valid}
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{choices[near[0]]}'?"
    return f"Choose from: {', '.join(choices.values())}." if choices else "There are none to choose from."


def describe(error: BaseException) -> str:
    """One line for an exception. Our own messages stand alone; others need their type to make sense."""
    if isinstance(error, InputError | AgentError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


class Fault(NamedTuple):
    field: str  # dotted, as in turns.1.text; empty when the whole value is at fault
    message: str  # without a full stop
    kind: str = ""  # pydantic's name for it, such as "missing"

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


def first_fault(error: Exception) -> Fault:
    """The first of a pydantic error's faults, for a one-line message. Any other error gives its own text."""
    from pydantic_core import ValidationError  # here, so that --help does not load it

    if not isinstance(error, ValidationError):
        return Fault("", str(error).rstrip("."))
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ").rstrip(".")
    return Fault(".".join(map(str, first["loc"])), message, first["type"])


def describe_with_place(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{describe(error)} (at {Path(place.filename).name}:{place.lineno})"


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{purpose} needs the [{extra}] extra. Run: {_install_command(extra)}") from error


def _install_command(extra: str) -> str:
    """Names this Python and the extra's own packages, so it works in any folder, however we were installed.

    It never names duplex-sim, which is not on PyPI.
    """
    from importlib.metadata import distribution

    ours = distribution("duplex-sim")
    lines = (line.partition(";") for line in ours.requires or ())
    packages = [package for package, _, marker in lines if re.search(rf"extra == .{extra}\b", marker)]
    if (ours.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        return command_line("uv", "pip", "install", "--python", sys.executable, *packages)
    return command_line(sys.executable, "-m", "pip", "install", *packages)


def command_line(*words: object) -> str:
    """The words as this system's shell wants them typed."""
    texts = list(map(str, words))
    if os.name == "nt":  # cmd.exe knows no single quotes
        return " ".join(text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"' for text in texts)
    return shlex.join(texts)
