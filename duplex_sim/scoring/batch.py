"""Scores many recordings."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from duplex_sim.recording import store
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.sources import Sources

_AT_ONCE = 32  # recordings in memory while their judge is being waited for


async def score_all(
    sources: Sources, scorer: Scorer, on_scored: Callable[[], None]
) -> tuple[list[CaseResult], dict[str, str]]:
    """The cases, and each agent's own note by its name."""
    noted: list[tuple[CaseResult, str]] = []
    room = asyncio.Semaphore(_AT_ONCE)

    async def score_one(path: Path) -> CaseResult:
        async with room:
            recording = store.load(path)
            result = await scorer.score(recording)
            if recording.manifest.agent.note:
                noted.append((result, recording.manifest.agent.note))
            on_scored()
            await asyncio.sleep(0)  # holds its room for a turn of the loop, which lets Ctrl-C in
            return result

    try:
        cases = await asyncio.gather(*map(score_one, sources.paths))
    finally:
        if scorer.judge:
            await scorer.judge.close()
    return cases, {case.agent: note for case, note in noted if case.agent}
