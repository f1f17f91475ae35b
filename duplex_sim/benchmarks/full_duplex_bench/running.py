"""Plays each sample's input to an agent, and writes the benchmark's layout of outputs in the run's folder."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import soxr

from duplex_sim.agents.registry import resolve
from duplex_sim.audio.files import wav_bytes
from duplex_sim.audio.samples import Samples, from_pcm16, silence
from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.full_duplex_bench import files
from duplex_sim.benchmarks.full_duplex_bench.files import CLEAN, INPUT, MARKS, OUTPUT, TRANSCRIPT, Task
from duplex_sim.benchmarks.full_duplex_bench.scoring import Scorer, timed_transcript
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.engine.batch import Batch, choose_mode, recorded
from duplex_sim.engine.settings import Settings
from duplex_sim.engine.workers.pool import Scale
from duplex_sim.errors import InputError
from duplex_sim.models.synthesis import load_voice
from duplex_sim.recording import store
from duplex_sim.recording.recording import AGENT, Recording
from duplex_sim.recording.run import Plan, Run
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.load import Scenario
from duplex_sim.scenario.schema import DEFAULT_VOICE, Step
from duplex_sim.scoring.measure import measure, tracks
from duplex_sim.scoring.words import own_words, without_words
from duplex_sim.storage import cache_dir, write_atomically
from duplex_sim.timebase import RATE, ClockMode, from_s, to_s

_OUTPUT_RATE = 16_000  # The official backchannel script assumes this rate for every file.


def run(
    collector: Collector,
    data: Path | None,
    task: Task | None,
    prompt: str,
    clock: ClockMode | None,
    scorer: Scorer,
) -> BenchResults:
    resolved = resolve(collector.agent, {})
    refuse_option("--prompt", prompt, applies=resolved.agent.takes_prompt, why="this agent takes none")
    mode = choose_mode(resolved, clock)
    subsets = files.find_subsets(
        data or write_samples(cache_dir("samples") / files.NAME), task, collector.limit
    )
    scorer.check_options(subsets)
    base = os.path.commonpath([subset.folder.resolve().parent for subset in subsets])
    inputs, copies = {}, []  # the input files by case id, and the subsets as they will be in the run
    for subset in subsets:
        if collector.out.resolve().is_relative_to(subset.folder.resolve()):
            raise InputError(f"{collector.out}: this would look like a sample. Give an --out elsewhere.")
        folder = subset.folder.resolve().relative_to(base)
        copies.append(files.Subset(collector.out / files.OUTPUTS / folder, [], subset.task))
        for sample in subset.samples:
            own = sample.resolve().name if sample.name in ("", "..") else sample.name
            copies[-1].samples.append(copies[-1].folder / own)
            files.read_marks(sample, subset.task)  # A damaged file should stop the run before it starts.
            if not (sample / INPUT).is_file():
                raise InputError(f"{sample / INPUT}: this file is missing. Restore it, or remove its folder.")
            for path in filter(Path.exists, (sample / INPUT, sample / (CLEAN + INPUT))):
                inputs[(folder / own / path.name).as_posix()] = path

    cases = [_case(name, path, prompt) for name, path in inputs.items()]
    scenario = Scenario(files.NAME, cases, {name: path.parent for name, path in inputs.items()})
    # The benchmark's own timing comes from a recogniser's word times, which are coarser than 50 ms.
    batch = Batch(scenario, resolved, mode, Settings(max_lateness_ms=50, any_stall_voids=True))
    plan, scale = Plan(scenario=files.NAME, files=[files.OUTPUTS]), Scale(collector.workers)
    belongs = (lambda _: False) if collector.resume else None  # The outputs must be those of one agent.
    playing = recorded(collector.out, plan, [batch], cases, 1, scale, belongs, collector.progress)
    collector.run = collector.enter_context(playing)
    for (name, path), place in zip(inputs.items(), batch.cases, strict=True):
        recording = store.load(collector.out / place)
        if (status := recording.manifest.status) != "ok":
            collector.failures[name] = recording.manifest.reason or status
        _export(collector.run, Path(files.OUTPUTS, name).parent, path, recording, scorer)
    timing = "in lock-step, so its times leave compute out" if mode == "lockstep" else "on the wall clock"
    plan.notes.append(f"{resolved.name} ran {timing}. {resolved.agent.note or ''}".strip())
    return scorer.score(copies)


def _case(name: str, path: Path, prompt: str) -> Case:
    steps = [Step(play=path.name), Step(pause=0)]  # The pause ends the recording where the input ends.
    return Case(id=name, conversation=name, prompt=prompt, voice=DEFAULT_VOICE, steps=steps)


def _export(run: Run, sample: Path, source: Path, recording: Recording, scorer: Scorer) -> None:
    """Copies the input and its marks into the run, with the outputs, for the official scripts to read."""
    for path in filter(Path.exists, (source, *(source.with_name(name) for name in MARKS.values()))):
        run.write(str(sample / path.name), path.read_bytes())
    if recording.manifest.status != "ok":
        return
    prefix, folder = source.name.removesuffix(INPUT), run.folder / sample
    wav = as_wav(from_pcm16(recording.channel(AGENT)[: recording.steps[0].end]))
    run.write(str(sample / (prefix + OUTPUT)), wav)
    if (folder / (prefix + TRANSCRIPT)).exists():
        return  # A resumed run keeps it, since the user may have made it with the official recogniser.
    speech = tracks(recording, measure(recording, "silero", for_paper=False))[1].speech
    if without_words(segments := own_words(recording, speech), speech):
        transcript = scorer.transcript(folder, prefix, [])
    else:
        transcript = timed_transcript(
            segments, speech, "the agent's own text", files.transcribed_from(folder)
        )
    if transcript:
        run.write(
            str(sample / (prefix + TRANSCRIPT)), transcript.model_dump_json(indent=1, ensure_ascii=True)
        )


def as_wav(samples: Samples) -> bytes:
    return wav_bytes(soxr.resample(samples, RATE, _OUTPUT_RATE), _OUTPUT_RATE)


_QUESTION = "How do I keep a sourdough starter alive?"
_CUT_IN = "Actually, tell me how to cook rice instead."
_STORY = (
    "So we got to the station with ten minutes to spare,",
    0.45,
    "and the board said that our train had already left,",
    0.45,
    "which is how we ended up spending the night in a bakery.",
    1.0,
)


def write_samples(root: Path) -> Path:
    """Writes one model-written sample for each task, spoken by Piper. They only try the commands out."""

    def write(subset: str, *parts: str | float, name: str = INPUT) -> list[float]:
        """Words and seconds of silence. Returns the time at which each part ends."""
        sounds: list[Samples] = [voice.say(p) if isinstance(p, str) else silence(from_s(p)) for p in parts]
        write_atomically(root / subset / "1" / name, as_wav(np.concatenate(sounds)))
        return [to_s(end) for end in itertools.accumulate(map(len, sounds))]

    def mark(task: Task, content: object) -> None:
        write_atomically(root / task.replace("-", "_") / "1" / MARKS[task], json.dumps(content))

    voice = load_voice(DEFAULT_VOICE)
    ends = write("pause", "I wanted to ask you about the, um,", 1.8, "the ferry times on Sunday.", 0.3)
    mark("pause", [{"text": "[PAUSE]", "timestamp": ends[:2]}])
    ends = write("turn_taking", _QUESTION, 5.0)
    mark("turn-taking", [{"text": "[TURN-TAKING]", "timestamp": [ends[0], ends[0]]}])
    ends = write("interruption", _QUESTION, 4.0, _CUT_IN, 6.0)
    mark("interruption", [{"context": _QUESTION, "interrupt": _CUT_IN, "timestamp": ends[1:3]}])
    write("backchannel", *_STORY)
    ends = write("overlap", _QUESTION, 4.0, _CUT_IN, 6.0)
    write("overlap", _QUESTION, ends[-1] - ends[0], name=CLEAN + INPUT)
    mark("overlap", {"context_text": _QUESTION, "current_turn_text": _CUT_IN, "timestamps": ends[1:3]})
    return root
