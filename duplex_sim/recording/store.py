"""Recordings on disk: a folder each, which is whole once its manifest is there."""

import contextlib
import hashlib
import json
import shutil
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from duplex_sim.audio.files import encode_flac
from duplex_sim.audio.samples import Pcm16
from duplex_sim.errors import InputError
from duplex_sim.recording.format import FORMAT, Entry, Manifest
from duplex_sim.recording.recording import AUDIO, Recording, control_name
from duplex_sim.storage import file_digest, write_atomically

Model = TypeVar("Model", bound=BaseModel)

Files = dict[str, bytes]  # by path inside the recording's folder

MANIFEST = "manifest.json"
EVENTS = "events.jsonl"

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_CURE = "Restore the file, or delete this case's folder and run it again."


def encode(manifest: Manifest, log: list[Entry], audio: Pcm16) -> tuple[Manifest, Files]:
    """`audio` has shape (samples, 2): user, agent. The manifest comes back with the audio's hash."""
    flac = encode_flac(audio)
    manifest = manifest.model_copy(update={"audio_sha256": hashlib.sha256(flac).hexdigest()})
    return manifest, {
        AUDIO: flac,
        EVENTS: b"".join(_ENTRY.dump_json(entry) + b"\n" for entry in log),
        MANIFEST: manifest.model_dump_json(indent=1, exclude_none=True).encode(),
    }


def save(folder: Path, files: Files) -> None:
    """Replaces any recording in the folder."""
    draft = folder.with_name(f".{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise InputError(
            f"{folder}: could not be written ({error.strerror}). Finished cases are kept. "
            "Make room, and run again with the same --out."
        ) from None
    if folder.exists():
        shutil.rmtree(folder)
    draft.rename(folder)


def read_versioned(path: Path, kind: type[Model]) -> Model:
    try:
        content = json.loads(_own_file(path).read_bytes())
        if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{path}: this is format {content['format']}, and this duplex-sim reads {FORMAT}. Upgrade it."
            )
        return kind.model_validate(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged ({_cause(error)}). {_CURE}") from None


def load(folder: Path) -> Recording:
    manifest = read_versioned(folder / MANIFEST, Manifest)
    if file_digest(_own_file(folder / AUDIO)) != manifest.audio_sha256:
        raise InputError(f"{folder / AUDIO}: this is not the audio that was recorded. {_CURE}")
    log = []
    for number, line in enumerate(_own_file(folder / EVENTS).read_bytes().splitlines(), start=1):
        try:
            if line.strip():
                log.append(_ENTRY.validate_json(line))
        except ValidationError as error:
            raise InputError(f"{folder / EVENTS}:{number}: damaged ({_cause(error)}). {_CURE}") from None
    recording = Recording(folder, manifest, log)
    whole = [step.index for step in recording.steps] == list(range(len(manifest.case.steps)))
    if manifest.status == "ok" and not (whole and log[-1].type == "ticks"):
        raise InputError(f"{folder / EVENTS}: some lines are missing. {_CURE}")
    return recording


def load_control(recording: Recording, step: int) -> Recording:
    """The same case, recorded without the barge-in at that step."""
    if (folder := recording.folder / control_name(step)).is_symlink():
        raise InputError(f"{folder}: this is a link. Copy the run with its real files.")
    return load(folder)


def read_derived(path: Path, kind: type[Model]) -> Model | None:
    """Something that scoring stored beside a recording; None when it must be worked out again."""
    try:
        return kind.model_validate_json(_own_file(path).read_bytes())
    except (InputError, ValidationError):
        return None


def write_derived(path: Path, content: BaseModel) -> None:
    """A run that cannot be written to can still be scored, so a failure here only costs time later."""
    with contextlib.suppress(OSError):
        write_atomically(path, content.model_dump_json())


def _own_file(path: Path) -> Path:
    """A recording may come from a stranger, whose links must not make us read other files."""
    if path.is_symlink():
        raise InputError(f"{path}: this is a link. Copy the run with its real files.")
    if not path.is_file():
        raise InputError(f"{path}: this file is missing. {_CURE}")
    return path


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
