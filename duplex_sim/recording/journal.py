"""A recording while it is being made: its audio, and a journal of its log, both growing on disk.

`seal` turns them into a stored recording. After a kill or a full disk, `recover` does the same.
"""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.ma  # np.percentile would import it mid-run, and make other conversations' ticks late
import soundfile
from pydantic import TypeAdapter, ValidationError

from duplex_sim.audio.files import MAX_HOURS, FlacStream, flac_writer
from duplex_sim.audio.samples import Pcm16
from duplex_sim.errors import InputError
from duplex_sim.recording import store
from duplex_sim.recording.format import AudioArrived, ClockHealth, Entry, Glitch, GlitchKind, Manifest, Ticks
from duplex_sim.recording.recording import AGENT_INPUT, AUDIO, Recording
from duplex_sim.recording.store import flac_shape
from duplex_sim.storage import GrowingFile, remove_own, replace_own
from duplex_sim.timebase import RATE, TICK, from_ms

# The first manifest, then numbered entries; a later line replaces an earlier one with the same number.
JOURNAL = "journal.jsonl"

_LINE: TypeAdapter[tuple[int, Entry]] = TypeAdapter(tuple[int, Entry])
_STOPPED = "duplex-sim was killed or ran out of disk, and this is what it had written."


class JournalWriter:
    """Every method blocks on the disk, and raises OSError when that fails."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._files = [GrowingFile(folder / JOURNAL)]
        self._encoders: dict[str, Any] = {}
        self._files[0].write(manifest.model_dump_json(exclude_none=True).encode() + b"\n")

    def write(self, entries: dict[int, Entry], audio: Pcm16, agent_input: Pcm16 | None) -> None:
        """The log goes first, so that it covers whatever audio is there."""
        self._files[0].write(b"".join(_LINE.dump_json(line) + b"\n" for line in entries.items()))
        self._files[0].check()
        self._encode(AUDIO, audio, channels=2)
        if agent_input is not None:
            self._encode(AGENT_INPUT, agent_input, channels=1)

    def close(self) -> None:
        for each in (*self._encoders.values(), *self._files):
            each.close()
        for file in self._files:
            file.check()

    def _encode(self, name: str, pcm: Pcm16, channels: int) -> None:
        if name not in self._encoders:
            self._files.append(GrowingFile(self._folder / name))
            self._encoders[name] = flac_writer(self._files[-1], channels)
        self._encoders[name].write(pcm)
        for file in self._files:
            file.check()


def seal(folder: Path, manifest: Manifest) -> Recording:
    """`manifest` has the audio's length, and gains what the log says of the clock."""
    ticks, log = Ticks(at=manifest.length), list[Entry]()
    for entry in _entries(folder):
        if isinstance(entry, Ticks):
            ticks.lateness_us += entry.lateness_us
            ticks.compute_us += entry.compute_us
            ticks.compute_lag += entry.compute_lag
            continue
        if isinstance(entry, AudioArrived):  # a journal that was cut short holds audio that was still queued
            entry.heard = min(entry.heard, max(0, manifest.length - entry.start))
        log.append(entry)
    log.sort(key=lambda entry: entry.at)
    _add_health(manifest.clock, ticks, [entry.kind for entry in log if isinstance(entry, Glitch)])
    recording = store.save(folder, manifest, [*log, ticks])
    remove_own(folder / JOURNAL)
    return recording


def recover(folder: Path) -> bool:
    """Whether there was any audio to keep."""
    if store.is_recording(folder):
        return True
    journal, audio = (store.not_linked(folder / name) for name in (JOURNAL, AUDIO))
    if not (journal.is_file() and audio.is_file() and (flac_shape(audio) or ())[:2] == (RATE, 2)):
        return False
    try:
        with journal.open("rb") as lines:
            manifest = Manifest.model_validate_json(lines.readline())
        # The audio is encoded again, because the header of a file that was cut short states no length.
        mended = store.not_linked(folder / f"mended-{AUDIO}")
        with GrowingFile(mended) as file, flac_writer(file, channels=2) as writer:
            for tick in _readable_ticks(audio):
                writer.write(tick)
                manifest.length += TICK
        if not manifest.length:
            return False
        if flac_shape(mended) != (RATE, 2, manifest.length):
            raise OSError("its audio could not be copied")
        replace_own(mended, audio)
        if manifest.clock.device:
            manifest.clock.device.failure = _STOPPED
        seal(folder, manifest)
    except (OSError, ValidationError, soundfile.SoundFileError) as error:
        raise InputError(
            f"{folder}: this session was cut short, and could not be recovered yet ({error}). "
            "If the disk is full, make room and try again."
        ) from None
    return True


def _readable_ticks(path: Path) -> Iterator[Pcm16]:
    with contextlib.suppress(soundfile.SoundFileError), FlacStream(path) as file:  # it ends in mid-frame
        for _ in range(MAX_HOURS * 3600 * RATE // TICK):
            if len(tick := file.read(TICK, dtype="int16")) < TICK:
                return
            yield tick


def _entries(folder: Path) -> list[Entry]:
    entries: dict[int, Entry] = {}
    with (folder / JOURNAL).open("rb") as lines, contextlib.suppress(ValidationError):  # a last half line
        lines.readline()
        entries.update(map(_LINE.validate_json, lines))
    return [entries[number] for number in sorted(entries)]


def _add_health(clock: ClockHealth, ticks: Ticks, glitches: list[str]) -> None:
    if ticks.lateness_us:
        p50, p99, worst = (np.percentile(ticks.lateness_us, [50, 99, 100]) / 1000).round(2).tolist()
        clock.lateness_p50_ms, clock.lateness_p99_ms, clock.lateness_max_ms = p50, p99, worst
    if clock.device:
        clock.device.overflows, clock.device.underflows = map(glitches.count, ("overflow", "underflow"))


_SAME_GLITCH = from_ms(100)


class EventLog:
    def __init__(self) -> None:
        self.ticks = Ticks(at=0)  # the clock's and the agent's readings since the last `take`
        self.news: list[Entry] = []  # the entries that were added in this tick
        self._numbers = itertools.count()
        self._changed: dict[int, Entry] = {}
        self._glitches: dict[GlitchKind, tuple[int, Glitch]] = {}  # the latest of each kind

    def add(self, entry: Entry) -> int:
        """Returns the entry's number, which `amend` needs."""
        self._changed[number := next(self._numbers)] = entry
        self.news.append(entry)
        return number

    def amend(self, number: int, entry: Entry) -> None:
        """Call this after changing an entry, since it may already be on disk."""
        self._changed[number] = entry

    def glitch(self, kind: GlitchKind, start: int, end: int) -> None:
        """Stalls merge only where they overlap, since their lengths bound the error of a time."""
        number, latest = self._glitches.get(kind, (0, None))
        if latest and start - latest.end <= (0 if kind == "late" else _SAME_GLITCH):
            latest.at, latest.end = min(latest.at, start), max(latest.end, end)
            self.amend(number, latest)
        else:
            latest = Glitch(at=start, end=end, kind=kind)
            self._glitches[kind] = (self.add(latest), latest)

    def take(self) -> dict[int, Entry]:
        """The entries that are new or amended, by number."""
        changed, self._changed = self._changed, {}
        if self.ticks.lateness_us or self.ticks.compute_us:
            changed[next(self._numbers)], self.ticks = self.ticks, Ticks(at=0)
        return changed
