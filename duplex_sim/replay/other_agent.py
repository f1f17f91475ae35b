"""Plays the user of a run to other agents."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from duplex_sim.api import running
from duplex_sim.errors import InputError
from duplex_sim.progress import Progress
from duplex_sim.recording import store
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.run_folder import INDEX, read_index
from duplex_sim.replay.draft import draft
from duplex_sim.replay.verify import recordings_in
from duplex_sim.scenario.file import MAX_SCRIPT_HOURS, is_too_long
from duplex_sim.scenario.load import Scenario, load_scenario
from duplex_sim.scoring import findings
from duplex_sim.scoring.results import Results
from duplex_sim.timebase import TICK


def play_to(run: Path, agents: Sequence[str], out: Path, progress: Progress) -> Results:
    """An ordinary run, with the first one's cases, limits, profile, detector, repeats and controls."""
    if out.resolve().is_relative_to(run.resolve()):
        raise InputError(f"{out}: a replay leaves {run} as it is. Choose an --out outside it.")
    sources = recordings_in(run)
    index = read_index(run) if (run / INDEX).exists() else None
    scenario = Scenario(run.resolve().name)
    if index:
        scenario = Scenario(index.scenario, notes=[*index.notes], limits=index.limits)

    wanted = dict.fromkeys(index.recordings.values() if index else ())
    # By case id and point of a sweep: the latest recording that holds all of the user's speech.
    chosen: dict[tuple[str, object], Recording] = {}
    repeat, control = 1, False
    for recording in map(store.load, sources.paths):
        manifest = recording.manifest
        if is_too_long(manifest.case.steps):
            raise InputError(f"{recording.folder}: its steps pass the limit of {MAX_SCRIPT_HOURS} hours.")
        wanted[manifest.case.id] = None
        repeat, control = max(repeat, manifest.repeat), control or bool(manifest.controls)
        rival = chosen.get(key := (manifest.case.id, manifest.case.swept), recording)
        if _is_whole(recording) and manifest.recorded_at >= rival.manifest.recorded_at:
            chosen[key] = Recording(recording.folder, manifest, [*recording.steps])
    if not chosen:
        raise InputError(f"{run}: no conversation here reached its end. Run its scenario instead.")
    repeat = min(repeat, len(sources.paths) + sources.unrecorded)  # a lone third repeat is one conversation
    kept = {case_id for case_id, _ in chosen}
    if lost := [case_id for case_id in wanted if case_id not in kept]:
        listed = ", ".join(lost[:3]) + (" and more" if len(lost) > 3 else "")
        scenario.notes.append(f"Left out, since the first run lacks some of their user's speech: {listed}.")

    latest = max(chosen.values(), key=lambda recording: recording.manifest.recorded_at)
    found = store.read_derived(latest.folder / findings.FILE, findings.Findings)
    with TemporaryDirectory(prefix="duplex-sim-") as scratch:
        for number, recording in enumerate(chosen.values()):
            case, origin = recording.manifest.case, recording.audio_path
            if not recording.steps:  # a person spoke, so the waits and barge-ins must first be found
                draft(recording.folder, file := Path(scratch, f"user-{number}.yaml"))
                case = case.model_copy(update={"steps": load_scenario(file).cases[0].steps})
                origin = file.parent
            scenario.cases.append(case)
            scenario.folders[case.id] = origin
        results = running.run(
            scenario,
            agents,
            out=out,
            repeat=repeat,
            control=control,
            profile=found.profile if found else "strict",
            detector=latest.manifest.detector,
            progress=progress,
        )
    results.unrecorded = len(lost) * repeat * len(agents)
    return results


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
