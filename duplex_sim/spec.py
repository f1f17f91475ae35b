"""`NAME[:key=value,...]`, the way to name an agent, a judge or a model with its options."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from duplex_sim.errors import InputError, suggest

T = TypeVar("T")

# A name may hold colons (module:Class) and a value commas, so split only where `key=` follows.
_OPTIONS_START = re.compile(r":\s*(?=[\w-]+\s*=)")
_NEXT_OPTION = re.compile(r",\s*(?=[\w-]+\s*=)")

_SECRET_NAME = r"(?:[\w-]*[_-])?(?:api)?(?:key|token|secret|password)"
_SECRET_VALUE = re.compile(rf"(?<![\w-])({_SECRET_NAME}=)[^\s,&'\"]+", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_SHORTEST_SECRET = 8  # characters; shorter values are placeholders such as "none"


def redact(text: str) -> str:
    """Hide keys in text that will be stored or shown: those of the environment, options and URLs."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and re.fullmatch(_SECRET_NAME, name, re.IGNORECASE):
            text = text.replace(value, "***")
    return _URL_PASSWORD.sub("***", _SECRET_VALUE.sub(r"\1***", text))


@dataclass(frozen=True)
class Spec:
    name: str
    options: Mapping[str, str]

    @classmethod
    def parse(cls, text: str) -> "Spec":
        name, *rest = _OPTIONS_START.split(text.strip(), maxsplit=1)
        options = {}
        for pair in _NEXT_OPTION.split(rest[0].rstrip(",")) if rest else []:
            key, _, value = pair.partition("=")
            key = key.strip().replace("-", "_")
            if key in options:
                raise InputError(f"{name}: the option '{key}' is given twice. Keep one.")
            options[key] = value.strip()
        return cls(name, options)

    def __str__(self) -> str:
        """The spec without its secrets."""
        options = ",".join(f"{key}={value}" for key, value in self.options.items())
        return redact(f"{self.name}:{options}" if options else self.name)

    def build(self, factory: Callable[..., T]) -> T:
        """Call the factory with the options, each converted to the type that its parameter declares."""
        parameters = options_of(factory)
        arguments = {}
        for key, value in self.options.items():
            if key not in parameters:
                raise InputError(f"{self.name} has no option '{key}'. {suggest(key, parameters)}")
            arguments[key] = self._convert(parameters[key], value)
        for key, parameter in parameters.items():
            if parameter.default is parameter.empty and key not in arguments:
                raise InputError(f"{self.name} needs the option '{key}', as in {self.name}:{key}=...")
        return factory(**arguments)

    def _convert(self, parameter: inspect.Parameter, value: str) -> Any:
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = str if parameter.default in (parameter.empty, None) else type(parameter.default)
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            given = redact(f"{parameter.name}={value}")
            raise InputError(f"{self.name}: {given} is not valid. {error.errors()[0]['msg']}.") from None


def options_of(factory: Callable[..., object]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(factory, eval_str=True).parameters
    return {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
