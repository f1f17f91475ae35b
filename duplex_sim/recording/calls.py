"""Calls that something else recorded: finding their files, importing them, and keeping a playable copy."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from duplex_sim.audio.files import AUDIO_SUFFIXES, flac_writer, read_call, read_mono_call, tracks_in
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.floor.events import Speaker
from duplex_sim.recording.format import VERSION, AgentInfo, ClockHealth, Manifest
from duplex_sim.recording.recording import AUDIO, Recording
from duplex_sim.recording.run import LOCK, PLAN, Run, is_run
from duplex_sim.recording.store import is_recording, is_stored_call
from duplex_sim.scenario.cases import Case
from duplex_sim.storage import GrowingFile, digest, file_digest
from duplex_sim.timebase import RATE

MAX_CALLS = 20_000  # in one review, whose page holds them all

# What operating systems, archivers, file servers and office programs leave among other people's files.
_LITTER = re.compile(
    r"\._.*|\.DS_Store|__MACOSX|Icon\r|\.AppleDouble|\.Spotlight-V100|\.fseventsd|\.Trash.*|\.git"
    r"|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information|.*Zone\.Identifier"
    r"|@eaDir|lost\+found|~\$.*|\.~lock\..*"
    r"|\..*[0-9a-f]{6}\.draft",  # a recording or a file of ours that is not finished
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class CallFiles:
    """Where one call's audio is, and what the user has told us about it."""

    id: str
    files: tuple[Path, ...]  # one with both speakers, or the user's and then the agent's
    swapped: bool = False  # the agent is on the first channel
    tags: dict[str, str] = field(default_factory=dict)
    date: str | None = None  # ISO 8601
    channel_stated: bool = False  # by a sheet or an option
    fault: str | None = None  # why it cannot be read, where that is known already
    audio_version: str | None = None  # `audio_digest`, once that is known
    mono: bool = False  # its speakers share a channel; this is False until its audio has been read
    first_speaker: Speaker = "agent"  # if it is mono
    first_stated: bool = False  # by a sheet or an option

    @property
    def roles_stated(self) -> bool:
        return self.first_stated if self.mono else self.channel_stated

    @property
    def agent_channel(self) -> str:
        if self.mono:
            return "mono"
        return as_text(self.files[1].name) if self.files[1:] else "first" if self.swapped else "second"


def as_text(name: str | Path) -> str:
    """A file's name need not be UTF-8. Such bytes are written as escapes, so two names never merge."""
    return os.fsencode(name).decode(errors="backslashreplace")


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (" and more" if len(names) > 3 else "")


@dataclass
class Listing:
    """What a folder and its subfolders hold."""

    calls: list[CallFiles] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # files that are not audio
    ours: list[Path] = field(default_factory=list)  # runs, reviews and recordings, which were passed over


def calls_in(folder: Path) -> Listing:
    listing = Listing()
    for path, fault in _walk(folder, {folder.resolve()}, listing.ours):
        if fault or _is_audio(path):
            listing.calls.append(
                CallFiles(as_text(path.relative_to(folder).as_posix()), (path,), fault=fault)
            )
            refuse_too_many(len(listing.calls) // 2, folder)  # a sheet may yet pair them
        else:
            listing.others.append(path)
    return listing


def audio_beside(folder: Path) -> Iterator[Path]:
    """The user's audio files in a folder that is, or is to be, a run's. Only their names are read."""
    found = _walk(folder, {folder.resolve()}, []) if folder.is_dir() else ()
    return (path for path, _ in found if path.suffix.lower() in AUDIO_SUFFIXES)


def refuse_too_many(calls: int, path: Path) -> None:
    if calls > MAX_CALLS:
        raise InputError(f"{path}: more than the maximum of {MAX_CALLS:,} calls. Score them in parts.")


def _walk(
    folder: Path, seen: set[Path], ours: list[Path], written: frozenset[Path] = frozenset()
) -> Iterator[tuple[Path, str | None]]:
    """Links are followed, and each folder is searched once.

    Of a run's folder, only the files that the run has `written` are left out, so it can hide no call.
    """
    if is_run(folder):
        ours.append(folder)
        written |= {folder / PLAN, folder / LOCK}
        with contextlib.suppress(InputError):  # damaged, but its recordings are still known by their content
            written |= set(Run.read(folder).own_paths())
    for path in sorted(folder.iterdir()):
        if path in written or _LITTER.fullmatch(path.name):
            continue
        try:
            if not path.is_dir():
                yield path, None
            elif is_recording(path) or is_stored_call(path):
                ours.append(path)
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                yield from _walk(path, seen, [] if written else ours, written)
        except OSError as error:
            yield path, f"This could not be opened ({error.strerror}), so any calls in it are missing."


def _is_audio(path: Path) -> bool:
    """Some platforms export files with no suffix, so the content decides where the name does not."""
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    from duplex_sim.audio.decoding import NotAudio, find_tracks

    try:
        return path.is_file() and bool(find_tracks(path))
    except NotAudio:
        return False
    except (InputError, OSError):  # damaged or unreadable, which scoring will report
        return True


def import_call(call: CallFiles, on_block: Callable[[Samples], None]) -> Recording:
    """Only decoding tells a file's length, so `on_block` lets that one pass serve the analysis too."""
    if call.fault:
        raise InputError(f"{call.id}: {call.fault}")

    def blocks() -> Iterator[Samples]:
        if call.mono:
            return read_mono_call(*call.files)
        return (block[:, ::-1] if call.swapped else block for block in read_call(*call.files))

    length = 0
    for block in blocks():
        length += len(block)
        on_block(block)
    manifest = call_manifest(call.id, length)
    manifest.audio_sha256 = call.audio_version or audio_digest(call)
    return Recording(manifest, [], call.files[0], blocks)


def call_manifest(name: str, length: int) -> Manifest:
    return Manifest(
        version=VERSION,
        source="file",
        case=Case.unscripted(name),
        agent=AgentInfo(),
        status="ok",
        length=length,
        clock=ClockHealth(),
    )


def audio_digest(call: CallFiles) -> str:
    return digest(
        [file_digest(file) for file in call.files], call.first_speaker if call.mono else call.swapped
    )


# By container and codec: what every browser plays, and starts exactly where it is asked to.
_PLAYED_AS = {
    ("wav", "pcm_s16le"): "audio.wav",
    ("flac", "flac"): "audio.flac",
    ("mp3", "mp3"): "audio.mp3",
    ("ogg", "opus"): "audio.ogg",
    ("ogg", "vorbis"): "audio.ogg",
}
_TELEPHONE_RATE, _WIDEBAND_RATE = 8_000, 16_000


def name_if_playable(call: CallFiles) -> str | None:
    """What to call the source in a review, if it plays as it is."""
    from duplex_sim.audio.decoding import has_constant_bitrate  # here, so that a run never loads PyAV

    track, *others = tracks_in(call.files[0])
    if others or (call.swapped and not call.mono) or call.files[1:] or track.rate < _TELEPHONE_RATE:
        return None
    # A browser finds its place from the stated length. Only Ogg has times all through.
    if track.container != "ogg" and not track.stated_s:
        return None
    if track.container == "mp3" and not has_constant_bitrate(track.path):
        return None
    return _PLAYED_AS.get((track.container, track.codec))


@contextlib.contextmanager
def transcoder(call: CallFiles, folder: Path) -> Iterator[Callable[[Samples], None]]:
    """Takes the call's blocks. FLAC is larger than Opus, which would take as long to encode as to score."""
    own_rate = max(track.rate for track in tracks_in(*call.files))
    rate = _TELEPHONE_RATE if own_rate <= _TELEPHONE_RATE else _WIDEBAND_RATE
    left, right = (
        Resampler(RATE, rate),
        Resampler(RATE, rate),
    )  # twice as fast as soxr
    with GrowingFile(folder / AUDIO) as file, flac_writer(file, 2, rate) as flac:

        def write(*channels: Samples) -> None:
            flac.write(np.stack([to_pcm16(channel) for channel in channels], axis=1))

        yield lambda block: write(left.process(block[:, 0]), right.process(block[:, 1]))
        write(left.flush(), right.flush())
