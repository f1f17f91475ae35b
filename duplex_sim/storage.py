"""The only module that changes the disk, so that no command can destroy a file of the user's.

There are two kinds of place:

- An *output* is a path that the user chose, where anything may already lie. `write_output` replaces a file
  only when there is evidence that we wrote it, and `write_new` replaces nothing.
- *Our own places* are the cache, scratch folders, and the folders that a `Run` made for its recordings.
  The functions in the last section write there without asking.

tests/test_storage.py fails when another module writes, or when a command's code uses that last section.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import platformdirs

from duplex_sim.errors import InputError

Content = str | bytes | Iterable[str] | Iterable[bytes]

MARK = "Written by duplex-sim"  # in a comment on a file's first line, it shows that the file is ours

# How the other files that we write begin, in this release and in earlier ones. Never remove a pattern.
_OPENINGS = re.compile(
    "|".join(
        (
            rf"(<!--|%|#) {MARK}",
            r'<\?xml [^>]*>\s*<testsuites name="duplex-sim"',
            r"<!doctype html>.*?Content-Security-Policy.*? · duplex-sim</title>",
            r'\{\s*"format": ?\d+,\s*"profile": ?"(strict|paper)",\s*"run":',
            r'\{\s*"benchmark": ?"[^"]+",\s*"agent":[^\n]*\s*"run":',
            r"### duplex-sim: ",
            r"(## |\\begin\{center\}\s*\\textbf\{)IAS \(\\?%\) and Entailment Gap, [^\n]* profile",
            r"table,agent,clock,profile,name,value,low,high,",
            r"call,status,reason,duration_s,agent_channel,looks_swapped,",
            r"call,speaker,event,start_s,end_s,latency_ms,withheld,",
            r"call,kind,start_s,end_s,lost_s\b",
            r'<svg [^>]*font-family="sans-serif" font-size="13">\s*<rect [^>]*fill="white"/>\s*'
            r'<text [^>]*font-size="17" font-weight="bold">[^<]*=\*',
        )
    ),
    re.DOTALL,
)
_OPENING_BYTES = 4096
_EDITED_BY_HAND = (".csv", ".md", ".tex")  # people add to these, and that leaves their opening as it was


def cache_dir(kind: str) -> Path:
    root = os.environ.get("DUPLEX_SIM_CACHE") or platformdirs.user_cache_dir("duplex-sim")
    return Path(root) / kind


def digest(*parts: object) -> str:
    """A short, stable key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def opening_of(path: Path) -> str:
    """The start of a file as text. It is empty for anything that is not a readable file."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_OPENING_BYTES).decode("utf-8-sig", "replace")
    return ""


# Outputs: paths that the user chose.


def is_ours(path: Path) -> bool:
    """Whether this file begins as ours do, or is byte for byte what we last wrote at this path."""
    if _OPENINGS.match(opening_of(path)):
        return True
    return (written := _receipt_for(path)) is not None and written == file_digest(path)


def was_edited(path: Path) -> bool:
    """Whether this is a table or document that has changed since we wrote it."""
    written = _receipt_for(path) if path.suffix.lower() in _EDITED_BY_HAND else None
    return written is not None and written != file_digest(path)


def check_output(*paths: Path) -> None:
    """Raises InputError unless `write_output` may write each path. Call it before any slow work."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder. Give the name of a file.")
        if not (folder := next(filter(os.path.lexists, path.absolute().parents))).is_dir():
            raise InputError(f"{folder}: this is not a folder, so {path} cannot be written.")
        if not path.is_file() or not path.stat().st_size:  # as from mktemp, which leaves nothing to lose
            continue
        if not is_ours(path):
            raise InputError(
                f"{path}: duplex-sim did not write this file, and will not replace it. "
                "Move it, or choose another name."
            )
        if was_edited(path):
            raise InputError(
                f"{path}: this file has changed since duplex-sim wrote it, and will not be replaced. "
                "Move it, or choose another name."
            )


def write_output(path: Path, content: Content) -> None:
    """Writes a file, or replaces one of ours. A link is followed, and what it points to is judged."""
    check_output(path)
    if path.exists() and not path.is_file():  # a pipe, or a device such as /dev/stdout
        with path.open("wb") as stream:
            stream.writelines(_pieces(content))
        return
    write_atomically(target := path.resolve() if path.is_symlink() else path, content)
    keep_receipt(target)


def remove_output(path: Path) -> None:
    """Removes a file if it is ours and unedited, and leaves anything else."""
    with contextlib.suppress(OSError):
        if is_ours(path) and not was_edited(path):
            path.resolve().unlink()


def check_new(*paths: Path) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{path}: this already exists. Delete it, or choose another name.")


def write_new(path: Path, content: Content) -> None:
    """For a file that the user goes on to edit, such as a drafted scenario. It is never replaced."""
    check_new(path)
    write_atomically(path, content)


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[None]:
    """Reserves a name for a folder that `write_new` fills. A failure removes whatever was written."""
    check_new(path)
    try:
        yield
    except BaseException:
        remove_own(path)
        raise


def move(source: Path, target: Path) -> None:
    """Moves a file or folder to a free name. It can lose nothing, so it may be used anywhere."""
    check_new(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def make_folder(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def append_to(path: Path) -> IO[bytes]:
    """Opens a log, which can be read back too. What it already holds stays."""
    return path.open("a+b")


def keep_receipt(path: Path) -> None:
    """Notes the digest of a file that we have just written.

    Receipts lie in the cache, to leave no litter among the user's files. Without its receipt, a file is
    judged by its opening alone.
    """
    with contextlib.suppress(OSError):
        write_atomically(_receipt_path(path), file_digest(path))


def _receipt_for(path: Path) -> str | None:
    return opening_of(_receipt_path(path)) or None if path.is_file() else None


def _receipt_path(path: Path) -> Path:
    return cache_dir("written") / digest(str(path.resolve()))


# Our own places: the cache, scratch folders, and the folders of a run's recordings.


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that only this user can read, and that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="duplex-sim-") as name:
        yield Path(name)


def write_atomically(path: Path, content: Content) -> None:
    """Readers see the old file or the new, whenever this process dies. A link is replaced, not followed."""
    with _replacing(path) as draft, draft.open("wb") as file:
        file.writelines(_pieces(content))


def copy_own(source: Path, target: Path) -> None:
    """Copies a file or a folder. It makes no hard link, through which one could change the other."""
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)
    else:
        with _replacing(target) as draft:
            shutil.copyfile(source, draft)


def replace_own(source: Path, target: Path) -> None:
    source.replace(target)


def remove_own(path: Path) -> None:
    """Removes a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


class GrowingFile(io.FileIO):
    """A file that an encoder writes bit by bit. Leaving its `with` block raises any failure of the disk.

    libsndfile calls `write` from C, where an exception is lost, so a full disk is kept for `check`.
    """

    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        super().__init__(path, "w+")
        self._path = path
        self._error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while len(rest) and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = _about(self._path, error)
        return len(data)

    def check(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *_: object) -> None:
        self.close()
        self.check()


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        # A full disk names no file, or names the source of a copy. The user needs to know which disk it is.
        is_about_draft = error.filename is None or str(draft) in map(str, (error.filename, error.filename2))
        raise (_about(path, error) if is_about_draft else error) from None
    finally:
        draft.unlink(missing_ok=True)


def _about(path: Path, error: OSError) -> OSError:
    return OSError(error.errno, error.strerror or str(error), str(path))


def _pieces(content: Content) -> Iterator[bytes]:
    for piece in [content] if isinstance(content, str | bytes) else content:
        yield piece.encode() if isinstance(piece, str) else piece
