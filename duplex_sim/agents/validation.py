"""What an agent gives us, checked and made safe to store."""

import json
from collections.abc import Mapping
from numbers import Real
from typing import Any, get_args

import numpy as np

from duplex_sim.agents.interface import AgentEvent, AgentView, Audio, StageTime, Text, ToolCall, Transfer
from duplex_sim.audio.samples import Samples, from_pcm16
from duplex_sim.errors import AgentError
from duplex_sim.recording.format import Stage
from duplex_sim.spec import redact

MAX_JSON = 100_000  # characters in a tool's arguments or result

_VIEWS = get_args(AgentView.__annotations__["kind"])
_STAGES = get_args(Stage)
_DAY_MS = 86_400_000  # a larger value is a timestamp, not a duration
_LOUDEST = 8.0  # a model may overshoot 1 a little; beyond this the samples are on another scale


def checked_event(event: AgentEvent) -> AgentEvent:
    if not isinstance(event, AgentEvent):
        raise AgentError(f"The agent sent a {type(event).__name__}, which is not one of duplex_sim's events.")
    if isinstance(event, Text) and not isinstance(event.text, str):
        raise AgentError(f"The agent sent Text that holds {type(event.text).__name__}, not str.")
    if isinstance(event, Transfer) and not isinstance(event.to, str):
        raise AgentError(f"The agent sent a Transfer whose `to` is {type(event.to).__name__}, not str.")
    if isinstance(event, AgentView) and not (event.kind in _VIEWS and isinstance(event.text, str)):
        raise AgentError(f"The agent sent an AgentView that is not valid. Its kinds are {', '.join(_VIEWS)}.")
    if isinstance(event, StageTime) and not (
        event.stage in _STAGES
        and (event.ms is None or (isinstance(event.ms, Real) and 0 <= event.ms < _DAY_MS))
    ):
        raise AgentError(
            f"The agent sent a StageTime that is not valid. Its stages are {', '.join(_STAGES)}, "
            "and ms is a number that is 0 or more."
        )
    if isinstance(event, ToolCall) and not (
        isinstance(event.name, str) and isinstance(event.arguments, Mapping | None)
    ):
        raise AgentError("The agent sent a ToolCall without a name as str and arguments as a dict.")
    return Audio(checked_samples(event.samples), event.utterance) if isinstance(event, Audio) else event


def checked_samples(samples: Samples) -> Samples:
    given = np.asarray(samples)
    if given.ndim != 1 or not (given.dtype == np.int16 or given.dtype.kind == "f"):
        raise AgentError(
            f"The agent sent {given.dtype} audio of shape {given.shape}. Send flat floats or int16."
        )
    floats = from_pcm16(given.astype(np.int16)) if given.dtype == np.int16 else given.astype(np.float32)
    if not np.abs(floats).max(initial=0) <= _LOUDEST:  # NaN fails this too
        raise AgentError("The agent sent audio that is NaN or far outside -1 to 1. Scale it, or send int16.")
    return floats


def storable_text(text: str) -> str:
    """Without keys, and without the half characters that a token stream can end a piece with."""
    return redact(text).encode(errors="replace").decode()


def storable_json(value: Any) -> Any:
    """A copy that JSON can hold, with `storable_text` for each text."""
    text = json.dumps(value, default=str, skipkeys=True)
    if len(text) > MAX_JSON:
        raise AgentError(f"The agent's tool call exceeds the maximum of {MAX_JSON:,} characters.")
    return with_storable_texts(json.loads(text, parse_constant=str))


def with_storable_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable_text(key): with_storable_texts(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(with_storable_texts, value))
    return storable_text(value) if isinstance(value, str) else value
