"""Asks an agent for every caption of the sets, and writes the official response files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.items import Item, spoken
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.styleinstructcaps import files
from duplex_sim.benchmarks.styleinstructcaps.files import EvalSet
from duplex_sim.benchmarks.styleinstructcaps.scoring import check_options, score
from duplex_sim.errors import InputError


class DatasetClip(NamedTuple):
    audio: Path
    fields: Mapping[str, Any]  # the dataset's row


def read_clips(data: Path, audio: Path | None) -> dict[EvalSet, list[DatasetClip]]:
    """The dataset has no audio. Each corpus is in a folder named after its `source`, or in `audio` itself."""
    root = audio or data / "audio"

    def locate(fields: Mapping[str, Any]) -> Path:
        direct: Path = root / fields["relative_audio_path"]
        by_source = root / files.clip_name(fields)
        return direct if direct.is_file() and not by_source.is_file() else by_source

    found = files.read_sets(data)
    return {one: [DatasetClip(locate(row.fields), row.fields) for row in rows] for one, rows in found.items()}


def run(
    collector: Collector,
    clips: Mapping[EvalSet, list[DatasetClip]],
    names: Sequence[str],
    judge: BenchJudge | None,
    embedder: str | None,
) -> BenchResults:
    """`names` chooses among the sets. A resumed run keeps its other sets."""
    here, names = [one.name for one in clips], [name.lower() for name in names]
    if lacking := [name for name in names if name not in here]:
        raise InputError(f"The data has no set '{lacking[0]}'. It has: {', '.join(here)}.")
    written = {one: f"{one.config}.json" for one in files.SETS}
    resumed = collector.resumed_ids([*written.values()])
    wanted = {*(names or here), *(item.partition("/")[0] for item in resumed)}
    clips = {one: rows[: collector.limit] for one, rows in clips.items() if one.name in wanted}
    check_options([axis for one in clips for axis in one.axes], judge, embedder)
    items = [
        Item(_id(one, clip, key), clip.audio, instruction)
        for one, rows in clips.items()
        for clip in rows
        for key, instruction in files.instructions(clip.fields).items()
    ]
    collector.collect(items, [*written.values()])
    for one, rows in clips.items():
        records = [_record(one, clip, collector) for clip in rows]
        collector.run.write(written[one], json.dumps(records, indent=1, default=str))
    return score([collector.out / written[one] for one in clips], judge, embedder, collector.progress)


def _id(one: EvalSet, clip: DatasetClip, key: str) -> str:
    return f"{one.name}/{files.clip_name(clip.fields)}/{key}"


def _record(one: EvalSet, clip: DatasetClip, collector: Collector) -> dict[str, Any]:
    asked = files.instructions(clip.fields)
    # A failed caption is left out: the official scripts would judge an empty one as the model's.
    captions = {
        key: {"used_instruction": instruction, "generated_caption": answer.text}
        for key, instruction in asked.items()
        if (answer := collector.answers.get(_id(one, clip, key)))
    }
    return {
        "wav_path": str(clip.audio.absolute()),
        "status": "success" if len(captions) == len(asked) else "error",
        "generated_captions": captions,
        "metadata": clip.fields,
    }


_GENDERS = {"en_US-ljspeech-medium": "female", "en_US-john-medium": "male"}
_REFERENCE = "A {gender} American voice reads calmly and evenly, with no background noise."
_SENTENCES = ("The market closes early when it rains.", "We took the long road back along the river.")
_HOLISTIC = {f"{files.HOLISTIC}_instruction": "Sum up how this person speaks, in two sentences."}
_EMOTION = {"expressive_emotional_style_instruction": "Name the speaker's mood. Do not quote their words."}
_VOICE = {
    "prompt1_speaker_idiosyncratic_style_instruction": "Describe this voice in one sentence.",
    "prompt2_speaker_idiosyncratic_style_instruction": "What would help you know this speaker again?",
}
_UNSEEN = {"prompt1_situational_contextual_style_instruction": "Guess the occasion, in under ten words."}


def sample_clips() -> dict[EvalSet, list[DatasetClip]]:
    """A few model-written items, spoken by two Piper voices, so that `run` works without the dataset."""

    def clip(voice: str, number: int, columns: dict[str, str], reference: str | None = None) -> DatasetClip:
        path, text = f"{voice}-{number}.wav", _SENTENCES[number]
        fields = {"source": "samples", "relative_audio_path": path, "transcription": text, "speakerid": voice}
        if reference:
            fields[reference] = _REFERENCE.format(gender=_GENDERS[voice])
        return DatasetClip(spoken(text, voice), fields | columns)

    voices = list(_GENDERS)
    return {
        files.META: [clip(voice, 0, _EMOTION | _HOLISTIC, files.HOLISTIC) for voice in voices],
        files.SPEAKERS: [clip(voice, number, _VOICE) for voice in voices for number in (0, 1)],
        files.UNSEEN_AUDIO: [clip(voices[0], 1, _HOLISTIC, "ground_truth_caption")],
        files.UNSEEN_PROMPTS: [clip(voices[1], 1, _UNSEEN)],
    }
