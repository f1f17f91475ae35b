"""Disk habits that the caches and the recordings share."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def cache_dir(kind: str) -> Path:
    root = os.environ.get("DUPLEX_SIM_CACHE") or platformdirs.user_cache_dir("duplex-sim")
    return Path(root) / kind


def digest(*parts: object) -> str:
    """A short, stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: str | bytes | Iterable[str]) -> None:
    """Readers see the old file or the new, whenever this process dies. A link is replaced, not followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            for piece in [content] if isinstance(content, str | bytes) else content:
                file.write(piece.encode() if isinstance(piece, str) else piece)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
