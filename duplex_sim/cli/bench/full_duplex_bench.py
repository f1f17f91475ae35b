"""`duplex-sim bench full-duplex-bench`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from duplex_sim.cli import common
from duplex_sim.cli.bench import shared

if TYPE_CHECKING:
    from duplex_sim.benchmarks.full_duplex_bench.scoring import SubsetScorer
    from duplex_sim.progress import Progress

app = shared.commands("Full-Duplex-Bench v1 and v1.5: pauses, turns, interruptions, backchannels, overlaps.")

Task = Annotated[
    Literal["pause", "turn-taking", "interruption", "backchannel", "overlap"] | None,
    typer.Option(case_sensitive=False, help="Only this task. The default is what each subset's files show."),
]
Distribution = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your copy of icc_gt_distribution.json, for JSD.")
]


@app.command()
def run(
    agent: Annotated[str, typer.Option(metavar="SPEC", help="NAME[:key=value,...] or file.py:Class.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The samples, which get the outputs. Without it, five of ours run."),
    ] = None,
    task: Task = None,
    out: shared.Out = None,
    resume: shared.Resume = False,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The agent's system prompt.")] = "",
    limit: shared.Limit = None,
    workers: shared.Workers = 1,
    clock: Annotated[
        Literal["wall", "lockstep"] | None,
        typer.Option(case_sensitive=False, help="The default is lockstep for an agent that supports it."),
    ] = None,
    judge: shared.Judge = None,
    recogniser: common.Recogniser = "openai/whisper-base",
    distribution: Distribution = None,
    report: shared.Report = None,
    as_json: shared.Json = False,
) -> None:
    """Play each input.wav to an agent, write output.wav and output.json beside it, and score them."""
    from duplex_sim.agents.registry import resolve
    from duplex_sim.benchmarks.collecting import finish_run
    from duplex_sim.benchmarks.full_duplex_bench import folders, playing, samples
    from duplex_sim.recording.run import Plan, Run

    with shared.running(folders.NAME, out) as (folder, progress):
        resolved, scorer = resolve(agent, {}), _scorer(judge, recogniser, distribution, progress)
        root = data or folder / "samples"
        if data is None:
            Run.existing(folder, Plan(scenario=folders.NAME))  # refuses another run's folder
            samples.write_samples(root)
        tasks = folders.find_tasks(root, task, limit)
        subsets = [subset for subset, _ in tasks]
        for subset, its_task in tasks:  # so that a damaged file stops the run before it costs anything
            for path in subset.samples:
                folders.read_marks(path, its_task)
        playback = playing.played(subsets, resolved, folder, resume, prompt, clock, workers, progress)
        with playback as (done, failures):
            for path in (path for subset in subsets for path in subset.samples):
                scorer.transcribe(path)
            results = scorer.score(tasks)
            results.agent, results.failures = resolved.name, failures
            if not data:
                results.note(samples.NOTE)
            elif limit:
                results.note(f"Only the first {limit} samples of each subset were played.")
            finish_run(done, results)
    shared.finish(results, as_json, report)


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A subset, a folder of them, or one sample.")],
    task: Task = None,
    judge: shared.Judge = None,
    recogniser: Annotated[
        str, typer.Option(metavar="MODEL", help="The Whisper model for samples that have no output.json.")
    ] = "openai/whisper-base",
    distribution: Distribution = None,
    report: shared.Report = None,
    as_json: shared.Json = False,
) -> None:
    """The benchmark's own figures for outputs that are already there, each beside a corrected one."""
    from duplex_sim.benchmarks.full_duplex_bench.folders import find_tasks

    with common.working() as progress:
        scorer = _scorer(judge, recogniser, distribution, progress)
        results = scorer.score(find_tasks(folder, task))
    shared.finish(results, as_json, report)


def _scorer(
    judge: str | None, recogniser: str, distribution: Path | None, progress: "Progress"
) -> "SubsetScorer":
    from duplex_sim.benchmarks.full_duplex_bench.folders import read_distribution
    from duplex_sim.benchmarks.full_duplex_bench.scoring import SubsetScorer
    from duplex_sim.models.recognition import Recogniser

    human = read_distribution(distribution) if distribution else None
    return SubsetScorer(Recogniser(recogniser), shared.judge_of(judge), human, progress)
