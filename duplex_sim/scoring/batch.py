"""Scores many recordings into one set of results."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from duplex_sim.recording import store
from duplex_sim.recording.run import Gates
from duplex_sim.scoring.calls.gates import confirm
from duplex_sim.scoring.calls.review import gather
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.conditions import keep_apart
from duplex_sim.scoring.curves import curves
from duplex_sim.scoring.limits import check_gates
from duplex_sim.scoring.results import CaseResult, Results
from duplex_sim.scoring.sources import Sources
from duplex_sim.scoring.summary import summarise
from duplex_sim.scoring.sweep import sweep

_AT_ONCE = 32  # recordings in memory while their judge is being waited for


async def score_all(
    sources: Sources, scorer: Scorer, on_scored: Callable[[], None], gates: Gates | None = None
) -> Results:
    """`gates` are applied besides those that the runs have stored, and replace their namesakes."""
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
    keep_apart(cases)
    calls, review, call_notes = gather(sources.review) if sources.review else ([], None, [])
    cases += calls
    agent_notes = {case.agent: note for case, note in noted if case.agent}
    results = Results(
        profile=scorer.profile,
        cases=cases,
        summary=summarise(cases, scorer.profile, agent_notes),
        sweep=sweep(cases, scorer.profile) if scorer.sweep else None,
        curves=curves(cases, scorer.profile),
        unrecorded=sources.unrecorded,
        unjudged=sum(_is_unjudged(case, scorer) for case in cases),
        reused=[run.plan.reused for run in sources.runs if run.plan.reused],
        review=review,
        notes=list(dict.fromkeys([*call_notes, *sources.notes])),
    )
    results.limits = check_gates(results, sources.runs, gates or Gates())
    if gates and results.limits and calls:
        confirm(results.limits, gates, calls)
    return results


def _is_unjudged(case: CaseResult, scorer: Scorer) -> bool:
    judge_failed = scorer.judge and case.judgement and case.judgement.failure
    return bool(judge_failed or any(check.unscored for check in case.checks))
