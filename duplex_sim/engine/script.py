"""A case's user audio, rendered before the clock starts."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.floor.levels import loud_spans
from duplex_sim.floor.spans import Span, close_gaps
from duplex_sim.floor.speech import PAUSE
from duplex_sim.floor.tracker import SpeechTracker
from duplex_sim.scenario.cases import Case
from duplex_sim.speech.synthesis import load_voice
from duplex_sim.storage import digest


@dataclass(frozen=True)
class Clip:
    samples: Samples
    speech: list[Span]


@dataclass(frozen=True)
class Script:
    case: Case
    clips: dict[int, Clip]  # by the index of a say or play step
    models: dict[str, str]

    @property
    def digest(self) -> str:
        return digest(
            [hashlib.sha256(to_pcm16(clip.samples).data).hexdigest() for clip in self.clips.values()]
        )


def render(case: Case, folder: Path) -> Script:
    """`folder` is where the case's relative paths begin."""
    clips, models = {}, {}
    for index, step in enumerate(case.steps):
        if step.play is not None:
            clips[index] = _read_clip(folder / step.play)
        elif step.say is not None:
            voice = load_voice(str(folder / case.voice) if case.voice.endswith(".onnx") else case.voice)
            models[case.voice] = voice.hash
            samples = voice.say(step.say)
            if not len(samples):
                raise InputError(f"{case.id}: the voice {case.voice} cannot pronounce {step.say!r}.")
            clips[index] = Clip(samples, close_gaps(loud_spans(samples), PAUSE))
    return Script(case, clips, models)


def _read_clip(path: Path) -> Clip:
    """A file may hold silence and noise, so the tracker finds its speech; a cough or a tone counts whole."""
    samples = read_mono(path)
    tracker = SpeechTracker()
    tracker.feed(samples)
    speech = tracker.speech() or close_gaps(loud_spans(samples), PAUSE)
    if not speech:
        raise InputError(f"{path}: this file is silent. For silence, use a pause step.")
    return Clip(samples, speech)
