"""From scored cases to the results of a command."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from duplex_sim.checks.evidence import Profile
from duplex_sim.figures.gates import check_gates
from duplex_sim.figures.results import Results
from duplex_sim.figures.review import review_of
from duplex_sim.figures.sensitivity import threshold_sweep
from duplex_sim.figures.summary import summarise
from duplex_sim.figures.sweeps import curves, keep_apart
from duplex_sim.recording.run import Gates, Run
from duplex_sim.scoring.results import CaseResult


def results_of(
    cases: list[CaseResult],
    profile: Profile,
    *,
    runs: Sequence[Run] = (),
    gates: Gates | None = None,
    unrecorded: int = 0,
    judged: bool = False,
    swept_thresholds: bool = False,
    agent_notes: Mapping[str, str] = {},
    settings: Mapping[str, str | float] = {},
    notes: Sequence[str] = (),
) -> Results:
    """Summarises the cases, and applies the gates.

    `gates` apply besides those that `runs` have stored, and replace their namesakes. `judged` says that a
    judge was asked. `agent_notes` are the agents' own notes by name. `settings` are the detector and the
    moments' thresholds that recorded calls were scored with.
    """
    for case in cases:
        case.profile = profile
    keep_apart(cases)
    calls = [case for case in cases if case.agent is None]
    not_audio = [name for run in runs for name in run.plan.not_audio or ()]
    summaries = summarise(cases, agent_notes)
    for run in runs:
        agents = {case.agent for case in cases if Path(case.path).is_relative_to(run.folder)}
        for summary in summaries:
            summary.seeds += [run.plan.seed] if run.plan.seed is not None and summary.agent in agents else []
    if len({case.mono for case in calls if case.status == "ok"}) > 1:
        pooled = (
            "Mono and two-channel calls have separate summaries, and each must meet the limits. "
            "The figures by tag and by date, and those under `review` in the JSON, pool both kinds."
        )
        notes = [*notes, pooled]
    return Results(
        profile=profile,
        cases=cases,
        summary=summaries,
        sweep=threshold_sweep(cases) if swept_thresholds else None,
        curves=curves(cases, summaries),
        limits=check_gates(cases, runs, gates or Gates(), unrecorded),
        unrecorded=unrecorded,
        unjudged=sum(_is_unjudged(case, judged) for case in cases),
        reused=[run.plan.reused for run in runs if run.plan.reused],
        review=review_of(calls, settings, not_audio) if calls else None,
        notes=list(dict.fromkeys(notes)),
    )


def _is_unjudged(case: CaseResult, judged: bool) -> bool:
    judge_failed = judged and case.judgement and case.judgement.failure
    return bool(judge_failed or any(check.unscored for check in case.checks))
