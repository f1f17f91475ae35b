"""Recordings on disk: a folder each, which is whole once its manifest is there."""

import codecs
import contextlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from duplex_sim.audio.files import MAX_HOURS, read_stereo
from duplex_sim.errors import InputError, first_fault
from duplex_sim.recording.format import (
    CALL_OF_FORMAT_2,
    FORMAT,
    AudioArrived,
    Entry,
    Findings,
    Manifest,
    migrated,
)
from duplex_sim.recording.recording import AUDIO, FINDINGS, Recording, control_name
from duplex_sim.scenario.cases import rest_of_turn
from duplex_sim.scenario.conditions import Noise
from duplex_sim.storage import digest, file_digest, opening_of, write_atomically
from duplex_sim.timebase import RATE, TICK, from_s

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

MANIFEST = "manifest.json"
EVENTS = "events.jsonl"

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_CURE = "Restore the file, or delete it and run again with --resume."
_LARGEST_MB = 1000  # of a JSON file; an hour of an endless stream logs about 20
_LONGEST_CAUSE = 200  # characters


_MANIFEST_OPENING = re.compile(r'\{\s*"format": ?\d+,\s*"version": ?"[^"]*",\s*"(source|case)":')
_FINDINGS_OPENING = re.compile(
    r'\{\s*"format": ?\d+,\s*("rules": ?\d+,\s*"profile"|"key": ?[^,]+,\s*"audio"):'
)


def is_recording(folder: Path) -> bool:
    """By its content, since exporters write a manifest.json too. A damaged one is known by its files."""
    if _MANIFEST_OPENING.match(opening_of(folder / MANIFEST)):
        return True
    return all((folder / name).exists() for name in (MANIFEST, EVENTS, AUDIO))


def is_stored_call(folder: Path) -> bool:
    """Whether this is one call's folder in a review."""
    return not (folder / MANIFEST).exists() and bool(
        _FINDINGS_OPENING.match(opening_of(_findings_in(folder)))
    )


def read_findings(folder: Path) -> Findings:
    return read_versioned(_findings_in(folder), Findings)


def write_findings(folder: Path, findings: Findings) -> None:
    write_atomically(folder / FINDINGS, findings.model_dump_json())


def _findings_in(folder: Path) -> Path:
    return next(filter(Path.exists, (folder / FINDINGS, folder / CALL_OF_FORMAT_2)), folder / FINDINGS)


def save(folder: Path, manifest: Manifest, log: list[Entry]) -> Recording:
    """Completes a folder that already holds the audio."""
    manifest.audio_sha256 = file_digest(folder / AUDIO)
    write_atomically(folder / EVENTS, b"".join(_ENTRY.dump_json(entry) + b"\n" for entry in log))
    write_manifest(folder, manifest)
    return _stored(folder, manifest, log)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1, exclude_none=True))


def read_manifest(folder: Path) -> Manifest:
    return read_versioned(folder / MANIFEST, Manifest)


def _stored(folder: Path, manifest: Manifest, log: list[Entry]) -> Recording:
    return Recording(manifest, log, folder / AUDIO, lambda: read_stereo(folder / AUDIO), folder, derived=None)


def read_versioned(path: Path, kind: type[Model]) -> Model:
    try:
        content = _parse(_read(path))
        number = content.get("format", 1) if isinstance(content, dict) else FORMAT
        if isinstance(number, int) and number > FORMAT:
            raise InputError(
                f"{path}: this is format {number}, from a newer duplex-sim. "
                f"This one reads format {FORMAT}; upgrade it."
            )
        if number in range(1, FORMAT) and isinstance(content, dict):
            content = migrated(path, content, number)
        elif number != FORMAT:
            raise ValueError(f"format: it should be from 1 to {FORMAT}")
        return kind.model_validate(content)
    except ValueError as error:
        raise damaged(path, error) from None


def load(folder: Path) -> Recording:
    """Raises InputError unless the files are whole and agree, since they may come from anyone."""
    manifest = read_manifest(folder)
    if file_digest(_own_file(folder / AUDIO)) != manifest.audio_sha256:
        raise InputError(f"{folder / AUDIO}: this is not the audio that was recorded. {_CURE}")
    if fault := next(_manifest_faults(manifest, folder / AUDIO), None):
        raise damaged(folder / MANIFEST, fault)
    recording = _stored(folder, manifest, _lines(folder / EVENTS, _ENTRY.validate_json))
    if fault := next(_log_faults(recording), None):
        raise damaged(folder / EVENTS, fault)
    return recording


def load_control(recording: Recording, step: int) -> Recording:
    """The same case, recorded without the cause of that step's check."""
    control = recording.controls.get(step) or load(not_linked(recording.path / control_name(step)))
    if control.manifest.status != "ok" or step_in_control(recording, control, step) < 0:
        raise damaged(control.path / MANIFEST, f"it is not the control of step {step}")
    return control


def step_in_control(recording: Recording, control: Recording, step: int) -> int:
    """That step's number in its control, where a caller who answers back may have taken other steps first.

    A control ends with a silence, which replaces a barge-in or follows the rest of a twin's turn.
    """
    steps = recording.manifest.case.steps
    return len(control.steps) - 1 - (len(rest_of_turn(steps, step)) if steps[step].control == "twin" else 0)


def content_digests(folder: Path, controls: Sequence[int]) -> dict[str, str]:
    """Of what the manifests and logs say and not of their bytes, which git may give other line ends."""
    digests = {}
    places = {"": folder, **{f"{name}/": not_linked(folder / name) for name in map(control_name, controls)}}
    for inside, place in places.items():
        if (place / MANIFEST).exists():  # a failed case may lack its controls
            try:
                digests[inside + MANIFEST] = digest(_parse(_read(place / MANIFEST)))
            except ValueError as error:
                raise damaged(place / MANIFEST, error) from None
            digests[inside + EVENTS] = digest(_lines(place / EVENTS, _parse))
    return digests


def read_derived(recording: Recording, name: str, kind: type[Model]) -> Model | None:
    """Something that scoring kept with a recording; None when it must be worked out again."""
    if recording.derived is not None and name in recording.derived:
        return kept if isinstance(kept := recording.derived[name], kind) else None
    try:
        return kind.model_validate(_parse(_read(recording.folder / name))) if recording.folder else None
    except (InputError, ValueError):
        return None


def write_derived(recording: Recording, name: str, content: BaseModel) -> None:
    """A run that cannot be written to can still be scored, so a failure here only costs time later."""
    if recording.derived is not None:
        recording.derived[name] = content
        return
    with contextlib.suppress(OSError):
        write_atomically(recording.path / name, content.model_dump_json())


def not_linked(path: Path) -> Path:
    """A run may come from a stranger, whose links must not make us read or write other files."""
    if path.is_symlink():
        raise InputError(f"{path}: this is a link. Copy the run with its real files.")
    return path


def _own_file(path: Path) -> Path:
    if not not_linked(path).is_file():
        raise InputError(f"{path}: this file is missing. {_CURE}")
    return path


def _read(path: Path) -> bytes:
    if _own_file(path).stat().st_size > _LARGEST_MB * 1e6:
        raise damaged(path, f"it is larger than the maximum of {_LARGEST_MB} MB")
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def _parse(text: bytes) -> object:
    """Unlike the json module, this refuses endless nesting, and half characters that we could not write."""
    return from_json(text, allow_inf_nan=False)


def _lines(path: Path, parse: Callable[[bytes], T]) -> list[T]:
    parsed = []
    for number, line in enumerate(io.BytesIO(_read(path)), start=1):
        try:
            if line.strip():
                parsed.append(parse(line))
        except ValueError as error:
            raise damaged(f"{path}:{number}", error) from None
    return parsed


def damaged(place: Path | str, cause: Exception | str) -> InputError:
    cause = cause if isinstance(cause, str) else str(first_fault(cause))
    return InputError(f"{place}: damaged ({' '.join(str(cause).split())[:_LONGEST_CAUSE]}). {_CURE}")


def _manifest_faults(manifest: Manifest, audio: Path) -> Iterator[str]:
    if not 0 < manifest.length <= from_s(MAX_HOURS * 3600):
        yield f"length: a recording lasts from one sample to {MAX_HOURS} hours"
    if flac_shape(audio) != (RATE, 2, manifest.length):
        yield f"length: {audio.name} is not {manifest.length} samples of stereo FLAC at {RATE} Hz"
    if manifest.controls != sorted(set(manifest.controls) & set(range(len(manifest.case.steps)))):
        yield "controls: these are not steps of the case"
    if any(isinstance(each, Noise) and each.path for each in manifest.case.conditions or ()):
        yield "case.conditions: a recording cannot name a path on this machine"


def _log_faults(recording: Recording) -> Iterator[str]:
    manifest, steps, log = recording.manifest, recording.steps, recording.log
    planned, whole = len(manifest.case.steps), manifest.status == "ok"
    if whole and not (len(steps) == planned and log and log[-1].type == "ticks"):
        yield "some lines are missing"
    if [step.index for step in steps] != list(range(planned))[: len(steps)]:
        yield "its steps are not those of the manifest"
    reached = 0
    for step in steps:
        speech = [edge for span in step.speech for edge in span]
        fits = reached <= step.at <= min([step.end, *speech])
        if whole or step is not steps[-1]:  # a failure may have cut the last one off
            fits &= max([step.end, *speech]) <= min(step.end, manifest.length) + TICK
        if not fits:
            yield f"step {step.index} is out of order, or lies outside the audio"
        reached = step.end
    for chunk in recording.entries(AudioArrived):
        if chunk.heard > chunk.length:
            yield f"more is heard of the chunk at {chunk.at} than was sent"


def flac_shape(path: Path) -> tuple[int, int, int] | None:
    """The rate, channels and length in the header, so that no other format's decoder sees the file."""
    with path.open("rb") as file:
        header = file.read(26)
    bits = int.from_bytes(header[18:])  # STREAMINFO: 20 of rate, 3 of channels, 5 of depth, 36 of length
    return (bits >> 44, (bits >> 41) % 8 + 1, bits % 2**36) if header.startswith(b"fLaC") else None
