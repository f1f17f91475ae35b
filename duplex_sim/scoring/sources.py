"""Finds what there is to score in whatever the user points at: runs, recordings, calls and sheets of them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from duplex_sim.errors import InputError
from duplex_sim.recording import dsb_ifeval, sheet, store
from duplex_sim.recording.calls import CallFiles, as_text, audio_beside, calls_in, first_few, refuse_too_many
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.run import EARLIER, PLAN, Run, is_run
from duplex_sim.scoring.findings import read_call
from duplex_sim.scoring.measure import import_and_measure


@dataclass
class Sources:
    paths: list[Path] = field(default_factory=list)  # recordings' folders
    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unrecorded: int = 0
    calls: list[CallFiles] = field(default_factory=list)  # audio files, still to be scored
    not_audio: list[str] = field(default_factory=list)
    call_notes: list[str] = field(default_factory=list)  # on the calls' files, which their review keeps

    @property
    def review(self) -> Run | None:
        """The one of the runs that holds scored calls."""
        return next((run for run in self.runs if run.plan.calls), None)

    @classmethod
    def of_run(cls, run: Run) -> "Sources":
        sources = cls()
        sources.add_run(run)
        return sources

    def add_run(self, run: Run) -> None:
        self.runs.append(run)
        self.notes += run.plan.notes
        self.unrecorded += run.plan.left_out
        if run.plan.reused:
            self.notes.append(str(run.plan.reused))
        if earlier := run.earlier_runs():
            self.notes.append(
                f"This is run {len(earlier) + 1} in its folder. The others are kept in {EARLIER}/."
            )
        if run.plan.calls:
            return
        self.paths += run.recorded()
        if missing := run.missing():
            self.unrecorded += len(missing)
            self.notes.append(
                f"{run.folder} is unfinished: {len(missing)} of its {len(run.plan.recordings)} cases have no "
                f"recording ({first_few(missing)}). Run it again with the same --out."
            )

    def recordings(self) -> Iterator[Recording]:
        """One at a time. A call that cannot be read raises InputError."""
        if self.review:
            raise InputError(
                f"{self.review.folder}: this is a review. Give the calls, or one call's folder in it."
            )
        yield from map(store.load, self.paths)
        yield from map(import_and_measure, self.calls)


def find_sources(paths: Sequence[Path], swap_channels: bool = False, out: Path | None = None) -> Sources:
    """`out` is the folder of a review that is to be brought up to date, and may lie among its calls."""
    sources, sheets, others, ours = Sources(), list[Path](), list[Path](), list[Path]()
    stored_calls = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if store.is_recording(path) or dsb_ifeval.description_of(path):
            sources.paths.append(path)
        elif not path.is_dir() and path.suffix.lower() in sheet.SUFFIXES:
            sheets.append(path)
        elif not path.is_dir():
            sources.calls.append(CallFiles(as_text(path.stem), (path,)))
        elif store.is_stored_call(path):
            stored_calls.append(_stored_call(path))
        elif is_run(path):
            _add_folder_of_run(sources, path)
        elif described := sorted(path.glob(f"*{dsb_ifeval.DESCRIPTION_SUFFIX}")):
            sources.paths += sorted([*described, *path.glob(f"*{dsb_ifeval.AUDIO_SUFFIX}")])
        else:
            listing = calls_in(path)
            if not (listing.calls or any(map(sheet.is_sheet, listing.others))):
                inside = f" Did you mean {listing.ours[0]}?" if listing.ours else ""
                raise InputError(f"{path}: this folder holds neither a run ({PLAN}) nor audio files.{inside}")
            sources.calls += listing.calls
            others += listing.others
            ours += [each for each in listing.ours if not out or each.resolve() != out.resolve()]
    unique = dict.fromkeys(dsb_ifeval.description_of(path) or path for path in sources.paths)
    sources.paths = [dsb_ifeval.convert(p) if dsb_ifeval.description_of(p) else p for p in unique]
    if swap_channels and (sources.paths or sources.runs or stored_calls):
        raise InputError(
            "Only audio files can have their channels swapped; a run has already recorded which is the "
            "agent's."
        )
    _apply_sheets(sources, sheets, others, swap_channels)
    sources.calls += stored_calls
    _name_and_tag(sources.calls)
    if ours:
        names = first_few(list(map(as_text, ours)))
        sources.call_notes.append(
            f"Runs and reviews among the calls, which were left out: {len(ours)} ({names})."
        )
    if not (sources.calls or sources.paths or sources.runs):
        raise InputError(f"{paths[0]}: this holds no calls." if paths else "Give at least one path.")
    refuse_too_many(len(sources.calls), paths[0])
    if (review := sources.review) and (
        sources.calls or sum(bool(run.plan.calls) for run in sources.runs) > 1
    ):
        raise InputError(f"{review.folder}: a review cannot be pooled with other calls. Use `compare`.")
    return sources


def _add_folder_of_run(sources: Sources, folder: Path) -> None:
    run = Run.read(folder)
    if run.plan.calls and not run.plan.finished_at:
        raise InputError(f"{folder}: this review is unfinished. Score its calls into it again.")
    sources.add_run(run if run.plan.calls else Run.open(folder))
    if beside := [as_text(file) for file in itertools.islice(audio_beside(folder), 4)]:
        sources.notes.append(
            f"{folder} also holds audio that was not read ({first_few(beside)}). Name it to score it."
        )


def _stored_call(folder: Path) -> CallFiles:
    found, case = read_call(folder)
    if not found.audio:
        raise InputError(f"{folder}: this call has no audio. {case.reason}")
    return CallFiles(
        case.id,
        (store.not_linked(folder / found.audio),),
        tags=case.tags,
        date=case.date,
        channel_stated=True,
    )


def _apply_sheets(sources: Sources, named: list[Path], others: list[Path], swapped: bool) -> None:
    """Gives the calls their channels and tags, and notes the files that are neither audio nor a sheet."""
    calls = list({call.files[0].absolute(): call for call in sources.calls}.values())
    sheets = sheet.with_sheets(calls, named, list(filter(sheet.is_sheet, others)))
    sources.calls, sources.call_notes = sheets.calls, sheets.notes
    for call in sources.calls if swapped else ():
        if not call.channel_stated:
            call.swapped = True
    used = {file.absolute() for file in (*sheets.read, *(f for call in sources.calls for f in call.files))}
    sources.not_audio = [as_text(file) for file in others if file.absolute() not in used]
    if names := sources.not_audio:
        unread = not sheets.read and any(name.lower().endswith(sheet.SUFFIXES) for name in names)
        hint = " To take tags from a CSV, give it a `file` column, and name it calls.csv." * unread
        sources.call_notes.append(f"Files that are not audio: {len(names)} ({first_few(names)}).{hint}")


def _name_and_tag(calls: Sequence[CallFiles]) -> None:
    """Makes the calls' ids distinct, and tags calls from several subfolders with their folder."""
    namesakes = Counter(call.id for call in calls)
    for call in calls:
        if namesakes[call.id] > 1:
            call.id = as_text(call.files[0].as_posix())
    if len({call.id.partition("/")[0] if "/" in call.id else "" for call in calls}) > 1:
        for call in (call for call in calls if "/" in call.id.strip("/")):
            call.tags.setdefault("folder", call.id.strip("/").partition("/")[0])
