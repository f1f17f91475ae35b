"""Line conditions as a scenario or a flag states them: their names, options and ranges."""

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from duplex_sim import coercion
from duplex_sim.errors import InputError, first_fault, suggest
from duplex_sim.scenario.sweeps import Swept, at_each_value, only_one
from duplex_sim.spec import Spec
from duplex_sim.storage import file_digest

_PACKET_MS = 20
_NOT_OPTIONS = ("name", "sha256", "path")


class _Condition(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str

    def __str__(self) -> str:
        """The spec, without the options that were left at their defaults."""
        options = {
            key: f"{value:.12g}" if isinstance(value, float) else str(value)
            for key, field in type(self).model_fields.items()
            if key not in _NOT_OPTIONS and (value := getattr(self, key)) != field.default
        }
        return Spec(self.name, dict(sorted(options.items(), key=lambda option: option[0] == "seed"))).text


class _Seeded(_Condition):
    seed: int = Field(0, ge=0)


class Clipping(_Condition):
    name: Literal["clip"] = "clip"
    percent: float = Field(ge=0, le=90)


class Muffle(_Condition):
    name: Literal["muffle"] = "muffle"
    cutoff_hz: float = Field(ge=100, le=10_000)


class Reverb(_Seeded):
    name: Literal["reverb"] = "reverb"
    rt60_s: float = Field(ge=0.05, le=5)
    direct_db: float = Field(0, ge=-30, le=30)


class Echo(_Condition):
    name: Literal["echo"] = "echo"
    level_db: float = Field(ge=-80, le=0)
    delay_ms: float = Field(100, ge=0, le=2000)


class Noise(_Seeded):
    name: Literal["noise"] = "noise"
    snr_db: float = Field(ge=-20, le=80)
    # None is pink, unless there is a file.
    kind: Annotated[Literal["pink", "white"], BeforeValidator(coercion.word)] | None = None
    file: Annotated[str, BeforeValidator(coercion.path)] | None = None  # as it was typed
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")  # of the file
    path: Path | None = Field(None, exclude=True)  # on this machine

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.kind and self.file:
            raise ValueError("give kind or file, not both")
        return self


class Bursts(_Seeded):
    name: Literal["bursts"] = "bursts"
    snr_db: float = Field(ge=-20, le=80)
    per_minute: float = Field(12, ge=0.01, le=600)
    length_ms: float = Field(300, ge=20, le=10_000)

    @model_validator(mode="after")
    def _leaves_gaps(self) -> Self:
        if self.per_minute * self.length_ms >= 60_000:
            raise ValueError("these would fill the whole minute. Lower per_minute or length_ms, or use noise")
        return self


class Telephone(_Condition):
    name: Literal["telephone"] = "telephone"


class Loss(_Seeded):
    name: Literal["loss"] = "loss"
    percent: float = Field(ge=0, le=95)
    burst_ms: float = Field(100, ge=_PACKET_MS, le=5000)

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.burst_ms < (least := _PACKET_MS * self.percent / (100 - self.percent)):
            raise ValueError(f"to lose {self.percent:g} %, burst_ms must be {-(-least // 1):g} or more")
        return self


class Network(_Seeded):
    name: Literal["network"] = "network"
    delay_ms: float = Field(ge=0, le=1000)  # each way
    jitter_ms: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _never_arrives_early(self) -> Self:
        if self.jitter_ms > self.delay_ms:
            raise ValueError("the delay varies by jitter_ms either way, so delay_ms must be at least that")
        return self


# In the order in which they act.
_Any = Clipping | Muffle | Reverb | Echo | Noise | Bursts | Telephone | Loss | Network
Condition = Annotated[_Any, Field(discriminator="name")]
_KINDS: dict[str, type[_Any]] = {kind.model_fields["name"].default: kind for kind in get_args(_Any)}


def parse(text: str, folder: Path) -> Condition:
    """`folder` is where a noise file's path begins."""
    spec = _spec(text)
    if option := _swept_option(spec):
        raise InputError(f"{spec.name}: a scenario takes one value for {option}. To sweep, use --condition.")
    return _build(spec, folder)


def combined(*layers: Iterable[Condition] | None) -> list[Condition] | None:
    """A later layer's condition replaces one of the same name. A clean line is None, never []."""
    by_name: dict[str, Condition] = {each.name: each for layer in layers for each in layer or ()}
    return [by_name[name] for name in _KINDS if name in by_name] or None


def refuse_twice(names: Sequence[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"The condition {twice[0]} is given twice. Keep one; --condition can sweep an option over "
            "values, as in noise:snr_db=20/10/0."
        )


def describe(conditions: Iterable[Condition] | None) -> str:
    return " + ".join(map(str, conditions or ()))


def labelled(agent: str, label: str) -> str:
    """Each swept value goes by a name of its own, so no table or gate can pool it with another."""
    return f"{agent} [{label}]"


def identity(conditions: Iterable[Condition]) -> list[dict[str, object]]:
    """What decides the audio. A noise file counts by its content, whatever it is called."""
    return [each.model_dump(exclude={"file"}, exclude_none=True) for each in conditions]


def from_flags(texts: Sequence[str]) -> list[tuple[list[Condition], Swept | None]]:
    """The conditions of a run: once, or once for each value of the option that is swept."""
    specs = [_spec(text) for text in texts]
    refuse_twice([spec.name for spec in specs])
    fixed = [_build(spec, Path()) for spec in specs if not _swept_option(spec)]
    if not (sweep := only_one([(spec, option) for spec in specs if (option := _swept_option(spec))])):
        return [(fixed, None)]
    spec, option = sweep
    points = list(at_each_value(spec, option, lambda point: _build(point, Path())))
    series = describe(combined(fixed, [points[0].model_copy(update={option: "*"})]))
    lines: list[tuple[list[Condition], Swept | None]] = []
    for point in points:
        value, label = getattr(point, option), describe(combined(fixed, [point]))
        value = "pink" if value is None else value  # Only a noise's `kind` can be None.
        swept = Swept(option=f"{spec.name}:{option}", value=value, label=label, series=series)
        lines.append(([*fixed, point], swept))
    return lines


def _spec(text: str) -> Spec:
    typed = Spec.parse(text)
    spec = Spec(typed.name.lower(), {key.lower(): value for key, value in typed.options.items()})
    if len(spec.options) < len(typed.options):
        raise InputError(f"{spec.name}: an option is given twice. Keep one.")
    if spec.name not in _KINDS:
        cure = suggest(spec.name.partition(":")[0], _KINDS)
        if re.match(r"\w+ ?[,+]", spec.name):
            cure = "Give each condition its own list item, or its own --condition."
        elif re.search("[=:]", spec.name):
            cure = "Write NAME:key=value,key=value, as in noise:snr_db=10. Inside [ ], put it in quotes."
        raise InputError(f"There is no condition '{spec.name}'. {cure}")
    options = [name for name in _KINDS[spec.name].model_fields if name not in _NOT_OPTIONS]
    for key in spec.options:
        if key not in options:
            cure = suggest(key, options) if options else "It takes none."
            raise InputError(f"{spec.name} has no option '{key}'. {cure}")
    return spec


def _swept_option(spec: Spec) -> str | None:
    """A slash in a file's name divides folders, not values."""
    return only_one([key for key, value in spec.options.items() if "/" in value and key != "file"])


def _build(spec: Spec, folder: Path) -> Condition:
    try:
        condition = _KINDS[spec.name].model_validate(spec.options)
    except ValidationError as invalid:
        key, cure, kind = first_fault(invalid)
        if not key:
            raise InputError(f"{spec.name}: {cure}.") from None
        if kind == "missing":
            raise InputError(f"{spec.name} needs the option '{key}', as in {spec.name}:{key}=...") from None
        if kind == "float_parsing":
            cure = "Write a number with no unit, such as 7.5, or values to sweep, such as 20/10/0"
        raise InputError(f"{spec.name}: {key}={spec.options[key]} is not valid. {cure}.") from None
    if isinstance(condition, Noise) and condition.file is not None:
        try:
            path = (folder / Path(condition.file).expanduser()).resolve()  # a shell leaves the ~ in file=~/a
            found = path.is_file()
        except (OSError, RuntimeError) as error:
            raise InputError(f"noise: this is not a valid path ({error}).") from None
        if not found:
            raise InputError(
                f"noise: there is no file {condition.file}. Paths are relative to {folder.resolve()}."
            )
        return condition.model_copy(update={"path": path, "sha256": _digest(path, path.stat().st_mtime_ns)})
    if isinstance(condition, Noise) and condition.kind == "pink":  # one spelling for one sound
        return condition.model_copy(update={"kind": None})
    return condition


@functools.lru_cache(16)
def _digest(path: Path, modified_ns: int) -> str:
    """Cached, since thousands of cases may name one noise file. `modified_ns` is only part of the key."""
    return file_digest(path)
