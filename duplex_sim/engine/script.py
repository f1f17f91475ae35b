"""A case's user audio, rendered before the clock starts, and the scripts of its controls.

A control is the same case without the cause of a check: no barge-in, or harmless words in place of a trigger.
"""

import functools
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from duplex_sim.audio.cough import cough
from duplex_sim.audio.files import encode_flac, read_mono
from duplex_sim.audio.samples import FULL_SCALE, Pcm16, Samples, as_recorded, from_pcm16, silence, to_pcm16
from duplex_sim.coercion import MAX_SECONDS
from duplex_sim.engine.impaired_line import Materials
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import PAUSE, Span, close_gaps
from duplex_sim.models.synthesis import SENTENCE_GAP, Voice, load_voice
from duplex_sim.recording import store
from duplex_sim.recording.recording import USER, Recording
from duplex_sim.recording.run import noise_copy
from duplex_sim.scenario.cases import Case, rest_of_turn
from duplex_sim.scenario.conditions import Noise
from duplex_sim.scenario.load import Scenario
from duplex_sim.scenario.schema import Step, continuation, trails_off
from duplex_sim.speech import loud_spans, speech_in
from duplex_sim.storage import digest, write_atomically
from duplex_sim.timebase import RATE, from_ms, from_s

_RECENT = 16  # cached clips; a conversation's levels are rendered in a row, and share their speech
_LONGEST_JOINED = 1000  # characters; the voice's memory use grows with the square of its length
_HESITATION_MARK = re.compile(r"^\s*(\.\.+|\u2026)|\s*(\.\.+|[\u2026\u2013\u2014-]+)\s*$")
_UNSAID_WORDS = 4
_COMMAS = ",;: "
_LONG_PAUSE_S = 0.5
_LONGEST_NOISE = from_s(300)  # limited, since the noise is sent to a worker with every case


def speak(voice: Voice, steps: Sequence[Step]) -> dict[int, Samples]:
    """The audio of each `say`, by its index."""
    sounds: dict[int, Samples] = {}
    for indexes in _sentence_groups(steps):
        texts = tuple(steps[index].say or "" for index in indexes)
        sounds.update(zip(indexes, _spoken(voice, texts, _unspoken_rest(steps, indexes[-1])), strict=True))
    return sounds


def _sentence_groups(steps: Sequence[Step]) -> Iterator[list[int]]:
    """The `say` steps, in groups that are spoken in one go. After a long pause a speaker starts afresh."""
    group: list[int] = []
    for index, step in enumerate(steps):
        if step.say is not None:
            group.append(index)
            rest = continuation(steps, index)
            if (
                rest is None
                or sum(between.pause or 0 for between in steps[index:rest]) >= _LONG_PAUSE_S
                or sum(len(steps[at].say or "") for at in [*group, rest]) > _LONGEST_JOINED
            ):
                yield group
                group = []


def _unspoken_rest(steps: Sequence[Step], index: int) -> str | None:
    """The rest of an unfinished sentence, which the voice speaks too and which is then cut off."""
    text = steps[index].say or ""
    if (rest := continuation(steps, index)) is not None:
        return (steps[rest].say or "")[:_LONGEST_JOINED]
    # Any words will do where the user never goes on, and the line's own are in the right language.
    return " ".join(re.findall(r"[\w']+", text)[-_UNSAID_WORDS:]) + "." if trails_off(text) else None


@functools.lru_cache(_RECENT)
def _spoken(voice: Voice, texts: tuple[str, ...], going_on: str | None) -> list[Samples]:
    # The voice lets its pitch fall at a comma, a dash or an ellipsis, much as at a full stop.
    parts = [*texts[:-1], texts[-1].rstrip(_COMMAS), going_on] if going_on else texts
    if len(parts) == 1:
        sounds = [voice.say(parts[0])]
    else:
        sounds = voice.say_in_parts([_HESITATION_MARK.sub("", part) for part in parts])[: len(texts)]
    for text, samples in zip(texts, sounds, strict=True):
        if not len(samples):
            raise InputError(
                f"The voice {voice.name} cannot pronounce {text!r}. Reword it, or choose another voice."
            )
    return [_without_long_pauses(samples) for samples in sounds]


def _without_long_pauses(samples: Samples) -> Samples:
    """Some voices rest for half a second at a comma, which an agent would take for the end of a turn."""
    keep = np.ones(len(samples), dtype=bool)
    for before, after in pairwise(loud_spans(samples)):
        if after.start - before.end > SENTENCE_GAP:
            keep[before.end + SENTENCE_GAP // 2 : after.start - SENTENCE_GAP // 2] = False
    return samples[keep]


@dataclass(frozen=True)
class Clip:
    samples: Samples
    speech: list[Span]


@dataclass(frozen=True)
class Script:
    case: Case
    clips: dict[int, Clip]  # by the index of a say, play or cough step
    models: dict[str, str] = field(default_factory=dict)  # SHA-256 by name
    materials: Materials | None = None  # only under line conditions
    replies: dict[str, Clip] = field(default_factory=dict)  # of its `converse` steps, by their words
    folder: Path = Path()  # where its relative paths begin
    twins: dict[int, "Script"] = field(default_factory=dict)  # by the step of an interrupt
    pooled: Case | None = None  # of a pair's side: the case with both sides' checks, for the caller

    @property
    def digest(self) -> str:
        clips = (*self.clips.values(), *self.replies.values())
        return digest([hashlib.sha256(to_pcm16(clip.samples).data).hexdigest() for clip in clips])

    @property
    def seconds(self) -> float:
        """Of speech and pauses. How long the waits will take is up to the agent."""
        pauses = sum(step.pause or 0 for step in self.case.steps)
        return pauses + sum(len(clip.samples) for clip in self.clips.values()) / RATE

    def keep_noise(self, run: Path) -> None:
        """Copies a user's noise file into the run, so that it can be played to another agent later."""
        noise, samples = _noise_file(self.case), self.materials.noise if self.materials else None
        if noise and samples is not None and not (copy := run / noise_copy(noise.sha256)).exists():
            write_atomically(copy, encode_flac(samples))

    def control(self, index: int) -> "Script":
        """The script without the cause of that step's check."""
        if twin := self.twins.get(index):
            return replace(twin, materials=self.materials)
        steps, clips = self.case.steps, dict(self.clips)
        if steps[index].control == "no_barge_in":
            kept = without_barge_in(steps, index, len(clips.pop(index).samples))
        else:
            kept = with_twin(steps, index, None)
            if (at := trigger_of(steps, index)) is not None:
                clips[at] = replace(clips[at], samples=unintelligible(clips[at].samples))
        clips = {at: clip for at, clip in clips.items() if at < len(kept) - 1}
        case = self.case.model_copy(update={"steps": kept})
        return replace(self, case=case, clips=clips, twins={}, pooled=None)


def script_of(scenario: Scenario, case: Case) -> Script:
    if (folder := scenario.recordings.get(case.id)) is None:
        script = render(case, scenario.folders[case.id])
    else:
        script = _under_conditions(_recorded(case, store.load(folder)), run=folder.resolve().parents[1])
    if checks := scenario.pooled_checks.get(case.script_key):
        steps = [s.model_copy(update={"expect": c}) for s, c in zip(case.steps, checks, strict=True)]
        return replace(script, pooled=case.model_copy(update={"steps": steps}))
    return script


def render(case: Case, folder: Path) -> Script:
    """`folder` is where the case's relative paths begin."""
    twins = {}
    for index, step in enumerate(case.steps):
        if step.control == "twin" and (words := twin_words(case.steps, index)):
            steps = with_twin(case.steps, index, words)
            twins[index] = _rendered(case.model_copy(update={"steps": steps}), folder)
    return _under_conditions(replace(_rendered(case, folder), twins=twins))


def _under_conditions(script: Script, run: Path | None = None) -> Script:
    if not (case := script.case).conditions:
        return script
    clips = (clip for index, clip in script.clips.items() if case.steps[index].cough is None)
    spoken = (clip.samples[start:end] for clip in clips for start, end in clip.speech)
    speech = as_recorded(np.concatenate([silence(0), *spoken]))
    return replace(script, materials=Materials(speech, _noise_of(case, run)))


def _noise_file(case: Case) -> Noise | None:
    return next((c for c in case.conditions or () if isinstance(c, Noise) and c.sha256), None)


def _noise_of(case: Case, run: Path | None) -> Pcm16 | None:
    """A case that was read from a run names no file, so `run` is where its copy is."""
    if (noise := _noise_file(case)) is None:
        return None
    path = noise.path or store.not_linked((run or Path()) / noise_copy(noise.sha256))
    if not path.is_file():
        raise InputError(f"{path}: this noise file is missing. Restore it, or run the scenario again.")
    return _read_noise(path, noise.sha256)


@functools.lru_cache(4)
def _read_noise(path: Path, sha256: str | None) -> Pcm16:
    """At full scale, so that a faint recording loses nothing to 16 bits, and its copy reads the same."""
    samples = read_mono(path)[:_LONGEST_NOISE]
    if not (peak := float(np.abs(samples).max(initial=0))):
        raise InputError(f"{path}: this file is silent, so it cannot be noise at any SNR. Choose another.")
    return to_pcm16(samples * np.float32((FULL_SCALE - 1) / FULL_SCALE / peak))


def _rendered(case: Case, folder: Path) -> Script:
    clips, models, spoken = {}, {}, {}
    if any(step.say for step in case.steps):
        voice = load_voice(
            str(folder / case.voice) if case.voice.endswith(".onnx") else case.voice, case.speed
        )
        models, spoken = {case.voice: voice.hash}, speak(voice, case.steps)
    for index, step in enumerate(case.steps):
        if step.play is not None:
            clips[index] = _read_clip(path := folder / step.play, path.stat().st_mtime_ns)
        elif step.cough is not None:
            clips[index] = _cough_clip(step.cough)
        elif step.say is not None:
            clips[index] = Clip(spoken[index], close_gaps(loud_spans(spoken[index]), PAUSE))
    script = Script(case, clips, models, folder=folder.absolute())
    for reply in (reply for step in case.steps if step.converse for reply in step.converse.replies):
        alone = _rendered(case.model_copy(update={"steps": [Step(say=reply.say)]}), folder)
        script.replies[reply.say] = alone.clips[0]
        models |= alone.models
    return script


def _recorded(case: Case, recording: Recording) -> Script:
    spoken = [step for step in recording.steps if step.speech]
    sounds = recording.clips(USER, (Span(step.at, step.end) for step in spoken))
    clips = {
        step.index: Clip(from_pcm16(sound), [span.shifted(-step.at) for span in step.speech])
        for step, sound in zip(spoken, sounds, strict=True)
    }
    models = {name: sha256 for name, sha256 in recording.manifest.models.items() if name == case.voice}
    stored = (index for index in recording.manifest.controls if case.steps[index].control == "twin")
    twins = {}
    for index in stored if recording.manifest.status == "ok" else ():
        twin = store.load_control(recording, index)
        twins[index] = _recorded(case.model_copy(update={"steps": twin.manifest.case.steps}), twin)
    return Script(case, clips, models, twins=twins)


@functools.lru_cache(_RECENT)
def _cough_clip(seed: int) -> Clip:
    return Clip(sound := cough(seed), close_gaps(loud_spans(sound), PAUSE))


@functools.lru_cache(_RECENT)
def _read_clip(path: Path, modified_ns: int) -> Clip:
    """A file may hold silence and noise, so the tracker finds its speech; a cough or a tone counts whole."""
    samples = read_mono(path)
    speech = speech_in(samples) or close_gaps(loud_spans(samples), PAUSE)
    if not speech:
        raise InputError(f"{path}: this file is silent. For silence, use a pause step.")
    return Clip(samples, speech)


_TAIL_S = 1.5  # recorded past a check's deadline
_BARGE_IN_S = 3  # recorded past the point where the barge-in would have ended
_KEPT_ENDING = from_ms(150)  # how a word dies away decides how long the next gap seems
_NEUTRAL_WORDS = (
    "and apart from that it has been a fairly ordinary week with mild weather and nothing much to report"
)


def without_barge_in(steps: Sequence[Step], index: int, length: int) -> list[Step]:
    """The steps up to that one, and silence in place of its `length` samples."""
    until_s = max(
        [length / RATE + _BARGE_IN_S, *(c.window_s[1] for c in steps[index].floor_checks if c.window_s)]
    )
    return [*map(_unchecked, steps[:index]), _silence(until_s)]


def trigger_of(steps: Sequence[Step], index: int) -> int | None:
    """The user's last line up to that step, which an interrupt there is a response to."""
    return next((at for at in range(index, -1, -1) if steps[at].say or steps[at].play), None)


def with_twin(steps: Sequence[Step], index: int, twin: str | None) -> list[Step]:
    """The steps to the end of that one's turn. Without `twin`, the trigger's step is kept."""
    kept = [*map(_unchecked, steps[:index]), *map(_unchecked, rest_of_turn(steps, index))]
    if twin and (trigger := trigger_of(steps, index)) is not None:
        kept[trigger] = Step(say=twin)
    checks = steps[index].floor_checks
    deadlines_s = ((c.window_s or (0,))[0] + (c.asked.within_ms or 0) / 1000 for c in checks)
    return [*kept, _silence(max(deadlines_s))]


def twin_words(steps: Sequence[Step], index: int) -> str | None:
    """The scenario's own twin, or stock words of the trigger's length.

    None where other words would lose the timing that the check hangs on: in a file, or under `window_s`.
    """
    if (at := trigger_of(steps, index)) is None:
        return None
    trigger = steps[at]
    if trigger.twin or not trigger.say or any(check.window_s for check in steps[index].floor_checks):
        return trigger.twin
    words = itertools.islice(itertools.cycle(_NEUTRAL_WORDS.split()), max(3, len(trigger.say.split())))
    return " ".join(words) + re.split(r"\w", trigger.say)[-1]


def unintelligible(samples: Samples) -> Samples:
    """The same voice with the same gaps, but with each sound played backwards."""
    reversed_ = samples.copy()
    for start, end in loud_spans(samples[: max(0, len(samples) - _KEPT_ENDING)]):
        reversed_[start:end] = samples[start:end][::-1]
    return reversed_


def _unchecked(step: Step) -> Step:
    return step.model_copy(update={"expect": []})


def _silence(seconds: float) -> Step:
    return Step(pause=min(MAX_SECONDS, seconds + _TAIL_S))
