"""One option at several values, written `snr_db=20/10/0`: of a line condition, an agent or the caller."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from duplex_sim.errors import InputError
from duplex_sim.spec import Spec

T = TypeVar("T")

MOST_VALUES = 20

SweepKind = Literal["line", "agent", "caller", "load"]


class Swept(BaseModel):
    """A recording's place in a sweep."""

    model_config = ConfigDict(frozen=True)

    option: str  # such as noise:snr_db or endpoint_ms
    value: float | str
    label: str  # the run's conditions, or the agent's option, at this value
    series: str  # the same for every value of one sweep
    kind: SweepKind = Field(default="line", exclude_if=lambda kind: kind == "line")
    # The agent's name at no particular value. A case under a line condition has none until it is scored.
    agent: str | None = Field(default=None, exclude_if=lambda agent: agent is None)


def only_one(sweeps: Sequence[T]) -> T | None:
    if len(sweeps) > 1:
        raise InputError("A run sweeps one option. Give the others one value each.")
    return sweeps[0] if sweeps else None


def at_each_value(spec: Spec, option: str, read: Callable[[Spec], T]) -> dict[T, Spec]:
    """The spec at each of the option's values, by what `read` makes of it, so that 5 and 5.0 are one."""
    specs = [Spec(spec.name, {**spec.options, option: v.strip()}) for v in spec.options[option].split("/")]
    if len(specs) > MOST_VALUES or len(points := {read(each): each for each in specs}) < len(specs):
        raise InputError(f"{spec.name}: sweep {option} over at most {MOST_VALUES} values, each given once.")
    return points
