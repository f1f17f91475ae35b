"""`score`, apart from `run` so that it need not import the tick loop or any agent."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from duplex_sim.api.calls import check_choice, wait
from duplex_sim.api.reviewing import CallOptions, reviewed, write_outputs
from duplex_sim.checks.evidence import Profile
from duplex_sim.errors import InputError
from duplex_sim.figures.assemble import results_of
from duplex_sim.figures.gates import gates_of, moment_thresholds
from duplex_sim.figures.results import Results
from duplex_sim.models.recognition import DEFAULT_RECOGNISER, Recogniser
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import Gates
from duplex_sim.scoring import findings
from duplex_sim.scoring.batch import score_all
from duplex_sim.scoring.calls.review import gather
from duplex_sim.scoring.calls.stored import with_details
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.judge import Judge
from duplex_sim.scoring.sources import Sources, find_sources
from duplex_sim.scoring.words import Transcriber
from duplex_sim.speech import DetectorName


def score(
    paths: str | Path | Sequence[str | Path],
    *,
    profile: Profile = "strict",
    judge: str | None = None,
    detector: DetectorName | None = None,
    recogniser: str = DEFAULT_RECOGNISER,
    swap_channels: bool = False,
    sweep: bool = False,
    fail_under: float | None = None,
    limit: str | Sequence[str] | Mapping[str, float] = (),
    progress: Progress | None = None,
    moment: str | Sequence[str] | Mapping[str, float] = (),
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    transcribe: bool = False,
) -> Results:
    """Scores run folders, or two-channel calls: files, folders of them, or a CSV. Needs no agent.

    `out` keeps a review of the calls. `workers`, `scheduler` and `transcribe` are also for calls.
    """
    scorer = replace(
        make_scorer(profile, detector, recogniser, judge), sweep=sweep, moments=moment_thresholds(moment)
    )
    given = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    options = CallOptions(
        swap_channels, Path(out) if out else None, workers, scheduler, recogniser * transcribe
    )
    with scored(given, scorer, gates_of(limit, fail_under), options, progress) as results:
        results.cases = [with_details(case) for case in results.cases]
        return results


@contextlib.contextmanager
def scored(
    paths: Sequence[Path],
    scorer: Scorer,
    gates: Gates | None = None,
    options: CallOptions | None = None,
    progress: Progress | None = None,
) -> Iterator[Results]:
    """As `score`, but the calls' details stay on disk, where `with_details` finds them until this ends."""
    options = options or CallOptions()
    sources = find_sources(paths, options.swap_channels)
    if (options.out or options.recogniser) and (sources.paths or sources.review):
        raise InputError("--out and --transcribe are for audio files. For a run, use `duplex-sim report`.")
    if sources.review and (scorer.moments or scorer.detector):
        raise InputError(f"{sources.review.folder}: to change a review's settings, score its calls again.")
    with contextlib.ExitStack() as held:
        if sources.calls:
            sources.review = held.enter_context(reviewed(paths[0], sources, scorer, options, progress))
        results = score_sources(sources, scorer, progress, gates)
        is_alone = len(paths) == 1 and [call.files for call in sources.calls] == [(paths[0],)]
        if is_alone and results.cases[0].status == "error":
            raise InputError(f"{paths[0]}: {results.cases[0].reason}")
        for result in results.cases:  # of a run that was stopped before it could score
            findings.keep(result, scorer, replace=False)
        if options.out and sources.review:
            write_outputs(sources.review, results, progress)
        yield results


def score_sources(
    sources: Sources, scorer: Scorer, progress: Progress | None, gates: Gates | None = None
) -> Results:
    scored = counter(progress, "Scoring and judging" if scorer.judge else "Scoring", len(sources.paths))
    cases, agent_notes = wait(score_all(sources, scorer, scored))
    calls, settings, call_notes = gather(sources.review) if sources.review else ([], {}, [])
    return results_of(
        cases + calls,
        scorer.profile,
        runs=[*sources.runs, *([sources.review] if sources.review else [])],
        gates=gates,
        unrecorded=sources.unrecorded,
        judged=scorer.judge is not None,
        swept_thresholds=scorer.sweep,
        agent_notes=agent_notes,
        settings=settings,
        notes=[*call_notes, *sources.notes],
    )


def make_scorer(
    profile: Profile = "strict",
    detector: DetectorName | None = None,
    recogniser: str = DEFAULT_RECOGNISER,
    judge: str | None = None,
) -> Scorer:
    check_choice("profile", profile, Profile)
    check_choice("detector", detector, DetectorName)
    Recogniser(recogniser)  # so that a mistyped spec is refused before anything is recorded
    return Scorer(profile, detector, Transcriber(recogniser), Judge(judge) if judge else None)
