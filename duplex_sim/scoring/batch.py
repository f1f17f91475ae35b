"""Scores whatever the user points at: runs, single recordings, audio files, and folders of audio files."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from duplex_sim.errors import InputError
from duplex_sim.recording import official, store
from duplex_sim.recording.run_folder import INDEX, is_recording, read_index
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.conditions import curves, keep_apart
from duplex_sim.scoring.results import CaseResult, Results
from duplex_sim.scoring.summary import summarise
from duplex_sim.scoring.sweep import sweep

_AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".aiff", ".aif", ".au", ".caf")
_AT_ONCE = 32  # recordings in memory while their judge is being waited for


@dataclass
class Sources:
    paths: list[Path] = field(default_factory=list)  # recordings' folders, and audio files
    notes: list[str] = field(default_factory=list)
    unrecorded: int = 0


def find_sources(paths: Sequence[Path]) -> Sources:
    sources = Sources()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if not path.is_dir() or is_recording(path):
            sources.paths.append(path)
        elif (path / INDEX).exists():
            _add_run(sources, path)
        elif described := sorted(path.glob(f"*{official.DESCRIPTION_SUFFIX}")):
            sources.paths += sorted([*described, *path.glob(f"*{official.AUDIO_SUFFIX}")])
        elif audio := sorted(file for file in path.iterdir() if file.suffix.lower() in _AUDIO_SUFFIXES):
            sources.paths += audio
        else:
            raise InputError(f"{path}: this folder holds neither a run ({INDEX}) nor audio files.")
    sources.paths = list(dict.fromkeys(official.description_of(path) or path for path in sources.paths))
    sources.paths = [official.convert(p) if official.description_of(p) else p for p in sources.paths]
    return sources


def refuse_swapping_runs(sources: Sources) -> None:
    if any(path.is_dir() for path in sources.paths):
        raise InputError("Only audio files can have their channels swapped; a run knows which is which.")


def _add_run(sources: Sources, run: Path) -> None:
    index = read_index(run)
    folders = [run / place for place in index.recordings]
    sources.paths += filter(is_recording, folders)
    sources.notes += index.notes
    if missing := [place for place in index.recordings if not is_recording(run / place)]:
        sources.unrecorded += len(missing)
        listed = ", ".join(missing[:3]) + (" and more" if len(missing) > 3 else "")
        sources.notes.append(
            f"{run} is unfinished: {len(missing)} of its {len(folders)} cases have no recording ({listed}). "
            "Run it again with the same --out."
        )


async def score_all(
    sources: Sources, scorer: Scorer, swap_channels: bool, on_scored: Callable[[], None]
) -> Results:
    noted: list[tuple[CaseResult, str]] = []
    room = asyncio.Semaphore(_AT_ONCE)

    async def score_one(path: Path) -> CaseResult:
        async with room:
            if path.is_dir():
                recording = store.load(path)
                result = await scorer.recording(recording)
                if recording.manifest.agent.note:
                    noted.append((result, recording.manifest.agent.note))
            else:
                result = scorer.call(path, swap_channels)
            on_scored()
            await asyncio.sleep(0)  # holds its room for a turn of the loop, which lets Ctrl-C in
            return result

    try:
        cases = await asyncio.gather(*map(score_one, sources.paths))
    finally:
        if scorer.judge:
            await scorer.judge.close()
    keep_apart(cases)
    agent_notes = {case.agent: note for case, note in noted if case.agent}
    return Results(
        profile=scorer.profile,
        cases=cases,
        summary=summarise(cases, scorer.profile, agent_notes),
        sweep=sweep(cases, scorer.profile) if scorer.sweep else None,
        curves=curves(cases, scorer.profile),
        unrecorded=sources.unrecorded,
        notes=list(dict.fromkeys(sources.notes)),
    )
