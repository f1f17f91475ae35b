"""Finds the agent that a spec names, and lists each agent's options from its signature and docstring."""

import inspect
import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from duplex_sim.agents.interface import Agent
from duplex_sim.agents.isolated import Isolated, with_usual_rates
from duplex_sim.agents.loader import build, code_digest, load_class
from duplex_sim.errors import InputError, describe
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.spec import Spec, options_of, redact

ENTRY_POINTS = "duplex_sim.agents"

BUILT_IN = {
    "reference": "duplex_sim.agents.builtin.reference:Reference",
    "silent": "duplex_sim.agents.builtin.reference:Silent",
    "babbler": "duplex_sim.agents.builtin.reference:Babbler",
    "oracle": "duplex_sim.agents.builtin.oracle:Oracle",
    "local": "duplex_sim.agents.builtin.local:Local",
    "receptionist": "duplex_sim.agents.builtin.receptionist:Receptionist",
    "f-actor": "duplex_sim.agents.builtin.f_actor:FActor",
    "openai-realtime": "duplex_sim.agents.remote.openai_realtime:OpenAIRealtime",
    "openai-live": "duplex_sim.agents.remote.openai_live:OpenAILive",
    "gemini-live": "duplex_sim.agents.remote.gemini_live:GeminiLive",
    "elevenlabs": "duplex_sim.agents.remote.elevenlabs:ElevenLabs",
    "deepgram": "duplex_sim.agents.remote.deepgram:Deepgram",
    "personaplex": "duplex_sim.agents.remote.moshi:PersonaPlex",
    "moshi": "duplex_sim.agents.remote.moshi:Moshi",
    "flm-audio": "duplex_sim.agents.remote.moshi:FlmAudio",
    "fun-audio-chat": "duplex_sim.agents.remote.fun_audio_chat:FunAudioChat",
    "minicpm-o": "duplex_sim.agents.remote.minicpm_o:MiniCpmO",
    "pipecat": "duplex_sim.agents.remote.pipecat:Pipecat",
    "livekit": "duplex_sim.agents.remote.livekit:LiveKit",
    "twilio": "duplex_sim.agents.remote.carriers:Twilio",
    "telnyx": "duplex_sim.agents.remote.carriers:Telnyx",
    "plivo": "duplex_sim.agents.remote.carriers:Plivo",
    "exotel": "duplex_sim.agents.remote.carriers:Exotel",
    "vonage": "duplex_sim.agents.remote.carriers:Vonage",
    "sip": "duplex_sim.agents.remote.sip:Sip",
    "pcm": "duplex_sim.agents.remote.pcm:Pcm",
}

_OPTIONS_NAME_CODE = ("livekit", "f-actor", "local")  # their options choose a file or a model to run
_NEXT_ADDRESS = re.compile(r"\s*,\s*(?=\w+://)")


@dataclass(frozen=True)
class ResolvedAgent:
    """An agent as a run knows it."""

    name: str
    spec: str  # without secrets
    agent: Agent  # built from the first source
    sources: tuple[str, ...] = ()  # the specs to build it from, secrets included: one for each server
    code: str | None = None  # a digest of a user's own code, so that editing it ends all reuse
    options: Collection[str] = ()  # the names of all that it takes
    is_remote: bool = False  # it talks to a server, whose `max_conversations` holds across all workers
    is_object: bool = False  # the user built it, so no other process can
    swept: Swept | None = None  # when it is one value of a swept option


def resolve(source: str | Agent, defined: Mapping[str, str], home: Path | None = None) -> ResolvedAgent:
    """`defined` holds a scenario's own names for specs; options given with such a name override its own."""
    if isinstance(source, Agent):
        # Nothing tells whether an object equals one of an earlier run, so its recordings are never reused.
        name = type(source).__name__
        isolated = Isolated(with_usual_rates(source, name))
        return ResolvedAgent(name, name, isolated, (name,), uuid.uuid4().hex, is_object=True)
    given = Spec.parse(source)
    spec = with_definition(given, defined)
    kind = find_class(spec.name, defined, home)
    specs = [spec]
    if "url" in spec.options:
        addresses = dict.fromkeys(_NEXT_ADDRESS.split(spec.options["url"]))
        specs = [Spec(spec.name, {**spec.options, "url": address}) for address in addresses]
    agent, *_ = [with_usual_rates(build(each, kind), each.name) for each in specs]
    options, is_own = options_of(kind), spec.name not in BUILT_IN
    return ResolvedAgent(
        name=f"{given} (oracle)" if spec.name == "oracle" != given.name else str(given),
        spec=str(spec),
        agent=Isolated(agent) if is_own else agent,
        sources=tuple(each.text for each in specs),
        code=code_digest(kind) if is_own else None,
        options=options,
        is_remote="url" in spec.options or bool(getattr(agent, "url", None)),
    )


def with_definition(given: Spec, defined: Mapping[str, str]) -> Spec:
    base = Spec.parse(defined[given.name]) if given.name in defined else given
    if given.name in defined and _means_something_else(given.name, base):
        raise InputError(
            f"The scenario's `agents` defines '{given.name}', which already names an agent. A scenario "
            "may not change what such a name runs. Rename the definition, or remove it."
        )
    return Spec(base.name, {**base.options, **given.options})


def _means_something_else(name: str, definition: Spec) -> bool:
    """Someone else's scenario must never run its own code under a name that the user trusts."""
    if name in BUILT_IN:
        return definition.name != name or name in _OPTIONS_NAME_CODE
    is_class_path = ":" in name or ("." in name and all(map(str.isidentifier, name.split("."))))
    return is_class_path or name in known_agents()


def known_agents() -> dict[str, str]:
    """Import paths by name. An installed package cannot take a built-in name."""
    return BUILT_IN | {p.name: p.value for p in entry_points(group=ENTRY_POINTS) if p.name not in BUILT_IN}


def find_class(name: str, defined: Mapping[str, str], home: Path | None = None) -> type[Agent]:
    return load_class(name, BUILT_IN if name in BUILT_IN else known_agents(), (Agent,), defined, home)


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
