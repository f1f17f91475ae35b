"""Plays each sample's input to an agent on the engine's clock, and writes the benchmark's output files."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import soxr

from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.audio.files import wav_bytes
from duplex_sim.audio.samples import Samples, from_pcm16
from duplex_sim.benchmarks.full_duplex_bench import transcripts
from duplex_sim.benchmarks.full_duplex_bench.folders import (
    BEHAVIOUR,
    CLEAN,
    INPUT,
    NAME,
    OUTPUT,
    RATING,
    TRANSCRIPT,
    Subset,
    transcribed_from,
)
from duplex_sim.engine.batch import Batch, choose_mode, recorded, still_belongs
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Scale
from duplex_sim.errors import InputError
from duplex_sim.progress import Progress
from duplex_sim.recording import store
from duplex_sim.recording.recording import AGENT, Recording
from duplex_sim.recording.run import Plan, Run
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.load import Scenario
from duplex_sim.scenario.schema import DEFAULT_VOICE, Step
from duplex_sim.scoring.measure import measure, tracks
from duplex_sim.scoring.words import own_words, without_words
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import RATE, ClockMode

REPLACED = "replaced"  # in the run's folder: the benchmark's scripts take any folder in the data for a sample

_OUTPUT_RATE = 16_000  # its backchannel script reads every file as if at this rate
_DERIVED = (RATING, BEHAVIOUR, "latency_intervals.json", "general_split.json")


@contextlib.contextmanager
def played(
    subsets: Sequence[Subset],
    resolved: ResolvedAgent,
    run: Path,
    resume: bool,
    prompt: str,
    clock: ClockMode | None,
    workers: int,
    progress: Progress | None,
) -> Iterator[tuple[Run, dict[str, str]]]:
    """Records an ordinary run. Gives it, still locked, and why inputs could not be measured."""
    if inside := [
        subset.folder for subset in subsets if run.resolve().is_relative_to(subset.folder.resolve())
    ]:
        raise InputError(
            f"{run}: the benchmark would take this for a sample. Give an --out outside {inside[0]}."
        )
    mode = choose_mode(resolved, clock)
    samples = [sample for subset in subsets for sample in subset.samples]
    inputs = [sample / INPUT for sample in samples]
    inputs += [path for sample in samples if (path := sample / (CLEAN + INPUT)).exists()]
    base = Path(os.path.commonpath([subset.folder.resolve().parent for subset in subsets]))
    cases = [_case(path, _name(path, base), prompt) for path in inputs]
    scenario = Scenario(NAME, cases, {case.id: path.parent for case, path in zip(cases, inputs, strict=True)})
    # Its own timing comes from a recogniser's word times, which are coarser than 50 ms.
    batch = Batch(scenario, resolved, mode, Settings(max_lateness_ms=50, any_stall_voids=True))

    failures, replaced = {}, 0
    belongs = still_belongs([batch], cases) if resume else None
    with recorded(run, Plan(scenario=NAME), [batch], cases, 1, Scale(workers), belongs, progress) as done:
        for path, place in zip(inputs, batch.cases, strict=True):
            recording = store.load(run / place)
            if (status := recording.manifest.status) != "ok":
                failures[recording.manifest.case.id] = recording.manifest.reason or status
            replaced += _export(path, recording, run / REPLACED / place)
        timing = "in lock-step, so its times leave compute out" if mode == "lockstep" else "on the wall clock"
        done.plan.notes.append(f"{resolved.name} ran {timing}. {resolved.agent.note or ''}".strip())
        if replaced:
            done.plan.notes.append(f"Earlier outputs for {replaced} inputs were moved to {REPLACED}/.")
        if failures:
            done.plan.notes.append(f"{len(failures)} of {len(cases)} inputs were not measured.")
        yield done, failures


def _name(path: Path, base: Path) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, base)).as_posix()


def _case(path: Path, name: str, prompt: str) -> Case:
    if not path.is_file():
        raise InputError(f"{path}: this file is missing. Restore it, or remove its folder.")
    steps = [Step(play=path.name), Step(pause=0)]  # a last pause ends the recording where the input ends
    return Case(id=name, conversation=name, prompt=prompt, voice=DEFAULT_VOICE, steps=steps)


def _export(source: Path, recording: Recording, replaced: Path) -> bool:
    """Returns whether earlier files were moved away. After a failure they would pass for this agent's."""
    sample, prefix = source.parent, source.name.removesuffix(INPUT)
    output, transcript = sample / (prefix + OUTPUT), sample / (prefix + TRANSCRIPT)
    content = None
    if recording.manifest.status == "ok":
        content = as_wav(from_pcm16(recording.channel(AGENT)[: recording.steps[0].end]))
    same = output.is_file() and output.read_bytes() == content
    stale = [] if same else [output, transcript, *(sample / name for name in _DERIVED)]
    if stale := [path for path in stale if path.exists()]:
        folders = (replaced / str(number) for number in itertools.count(1))
        aside = next(folder for folder in folders if not folder.exists())
        aside.mkdir(parents=True)
        for path in stale:
            shutil.move(path, aside)
    if content and not same:
        write_atomically(output, content)
    if content and not transcript.exists():
        speech = tracks(recording, measure(recording, "silero", for_paper=False))[1].speech
        segments = own_words(recording, speech)
        if not without_words(segments, speech):  # else it takes the recogniser
            words = transcripts.timed(segments, speech, transcripts.OWN_TEXT, transcribed_from(sample))
            transcripts.write(transcript, words)
    return bool(stale)


def as_wav(samples: Samples) -> bytes:
    return wav_bytes(soxr.resample(samples, RATE, _OUTPUT_RATE), _OUTPUT_RATE)
