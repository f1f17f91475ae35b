"""Test voice agents with a simulated caller, and measure recorded calls."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duplex_sim.agents.interface import (
        Agent,
        AgentView,
        Audio,
        Clear,
        Conversation,
        EndOfUtterance,
        Failure,
        HangUp,
        Line,
        Pause,
        Played,
        Resume,
        StageTime,
        Text,
        ToolCall,
        Transfer,
    )
    from duplex_sim.api import run, score
    from duplex_sim.benchmarks.responders import Request, Responder, Response
    from duplex_sim.errors import InputError
    from duplex_sim.figures.results import Results

__all__ = [
    "Agent",
    "AgentView",
    "Audio",
    "Clear",
    "Conversation",
    "EndOfUtterance",
    "Failure",
    "HangUp",
    "InputError",
    "Line",
    "Pause",
    "Played",
    "Request",
    "Responder",
    "Response",
    "Results",
    "Resume",
    "StageTime",
    "Text",
    "ToolCall",
    "Transfer",
    "run",
    "score",
]

_HOMES = {"run": "api", "score": "api", "InputError": "errors", "Results": "figures.results"}
_HOMES |= dict.fromkeys(["Request", "Responder", "Response"], "benchmarks.responders")


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    """Imports on first use, so that `duplex-sim --help` loads no numerical library."""
    if name not in __all__:
        raise AttributeError(f"module 'duplex_sim' has no attribute '{name}'")
    return getattr(importlib.import_module(f"duplex_sim.{_HOMES.get(name, 'agents.interface')}"), name)
