"""Plays the user of a run to other agents."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from duplex_sim.api import finish, make_scorer
from duplex_sim.engine.batch import Batch, recorded, resolve_all
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Scale
from duplex_sim.errors import InputError
from duplex_sim.figures.results import Results
from duplex_sim.progress import Progress
from duplex_sim.recording import store
from duplex_sim.recording.calls import first_few
from duplex_sim.recording.format import Findings
from duplex_sim.recording.recording import FINDINGS, Recording
from duplex_sim.recording.run import Plan
from duplex_sim.replay.draft import draft
from duplex_sim.replay.verify import recordings_in
from duplex_sim.scenario.load import Scenario, load_scenario
from duplex_sim.scenario.schema import MAX_SCRIPT_HOURS, is_too_long
from duplex_sim.storage import scratch_folder
from duplex_sim.timebase import TICK


def play_to(run: Path, agents: Sequence[str], out: Path, progress: Progress) -> Results:
    """An ordinary run, with the first one's cases, limits, profile, detector, repeats and controls."""
    if out.resolve().is_relative_to(run.resolve()):
        raise InputError(f"{out}: a replay leaves {run} as it is. Choose an --out outside it.")
    sources = recordings_in(run)
    plan = sources.runs[0].plan if sources.runs else Plan(scenario=run.resolve().name)
    scenario = Scenario(plan.scenario)
    wanted = dict.fromkeys(planned.case for planned in plan.recordings.values())
    # By case id and point of a sweep: the latest recording that holds all of the user's speech.
    chosen: dict[tuple[str, object], Recording] = {}
    repeat, control = 1, False
    for recording in map(store.load, sources.paths):
        manifest = recording.manifest
        if is_too_long(manifest.case.steps):
            raise InputError(f"{recording.path}: its steps exceed the maximum of {MAX_SCRIPT_HOURS} hours.")
        wanted[manifest.case.id] = None
        repeat, control = max(repeat, manifest.repeat), control or manifest.controlled
        rival = chosen.get(key := (manifest.case.id, manifest.case.swept), recording)
        if _is_whole(recording) and _recorded_at(recording) >= _recorded_at(rival):
            chosen[key] = replace(recording, log=[*recording.steps])
    if not chosen:
        raise InputError(f"{run}: no conversation here reached its end. Run its scenario instead.")
    repeat = min(repeat, len(sources.paths) + sources.unrecorded)  # a lone third repeat is one conversation
    plan = Plan(scenario=plan.scenario, notes=[*plan.notes], limits=plan.limits)
    if lost := [case_id for case_id in wanted if case_id not in {case_id for case_id, _ in chosen}]:
        plan.notes.append(
            "Left out, since the original run did not record all of the caller's speech in them: "
            f"{first_few(lost)}."
        )
        plan.left_out = len(lost) * repeat * len(agents)

    latest = max(chosen.values(), key=_recorded_at)
    found, detector = store.read_derived(latest, FINDINGS, Findings), latest.manifest.detector
    settings = Settings(detector, control=control)
    batches = [
        Batch(scenario, a, None, settings, plan.limits) for a in resolve_all(agents, scenario, Scale())
    ]
    with scratch_folder() as scratch:
        for number, recording in enumerate(chosen.values()):
            case = recording.manifest.case
            if recording.steps:
                scenario.recordings[case.id] = recording.path
            else:  # a person spoke, so the waits and barge-ins must first be found
                draft(recording.path, file := Path(scratch, f"user-{number}.yaml"))
                case = case.model_copy(update={"steps": load_scenario(file).cases[0].steps})
                scenario.folders[case.id] = file.parent
            scenario.cases.append(case)
        with recorded(out, plan, batches, scenario.cases, repeat, Scale(), None, progress) as second:
            return finish(second, make_scorer(found.profile if found else "strict", detector), progress)


def _recorded_at(recording: Recording) -> str:
    return recording.manifest.recorded_at or ""


def _is_whole(recording: Recording) -> bool:
    """Whether it holds all of the user's speech."""
    steps = recording.manifest.case.steps
    spoken = {index for index, step in enumerate(steps) if step.say or step.play or step.sound}
    return spoken <= {
        played.index
        for played in recording.steps
        if played.speech and played.speech[-1].end - TICK <= played.end <= recording.manifest.length
        if played.at < played.end
    }
