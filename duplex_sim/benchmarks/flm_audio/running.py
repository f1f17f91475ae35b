"""Asks an agent one part's items, and writes its answers as a file of pairs."""

from pathlib import Path
from typing import Any

from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.flm_audio.files import RESPONSES, Task, read_tasks
from duplex_sim.benchmarks.flm_audio.scoring import ScoringModels, score
from duplex_sim.benchmarks.items import Item, spoken
from duplex_sim.benchmarks.responders import Output
from duplex_sim.benchmarks.responders.registry import ResolvedResponder
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError

_TRANSCRIBE = {
    "en": "Write down exactly what is said in this audio, and nothing else.",
    "zh": "请逐字写出这段音频的内容。不要写别的。",
}
_SPEAK = {"en": "Say exactly this, and nothing else: ", "zh": "请只朗读下面这句话: "}
_REQUIRED: dict[str, list[Output]] = {"librispeech": ["text"], "fleurs": ["text"], "seed-tts": ["speech"]}

# The sample items are model-written. Each is a question and its answer.
_SAMPLES = {
    "librispeech": [
        ("", "THE FERRY LEAVES THE HARBOR BEFORE SUNRISE"),
        ("", "SHE COULDN'T FIND THE KEY TO THE GARDEN GATE"),
        ("", "A COLD WIND CAME DOWN FROM THE HILLS"),
    ],
    "llama-questions": [
        ("What is the capital of Italy?", "Rome"),
        ("Which planet is closest to the sun?", "Mercury"),
        ("What is the largest ocean on Earth?", "Pacific"),
    ],
    "seed-tts": [("", "The library opens late on Fridays."), ("", "Please leave the parcel by the door.")],
    "chat": [
        ("Why does ice float on water?", "Water expands as it freezes, so ice is less dense than water."),
        ("How can I keep bread fresh for longer?", "Keep it wrapped at room temperature, or freeze it."),
    ],
}
_SAMPLE_PROMPT = "This is how my voice sounds when I read aloud."


def sample_tasks(part: str) -> list[Task]:
    if part not in _SAMPLES:
        raise InputError(f"{part} has no sample items, since they would need a Mandarin voice. Give --data.")
    tasks = []
    for number, (question, answer) in enumerate(_SAMPLES[part], 1):
        named = (f"sample-{number}", answer, "the samples")
        if part == "seed-tts":
            tasks.append(Task(*named, prompt_audio=spoken(_SAMPLE_PROMPT), prompt_text=_SAMPLE_PROMPT))
        else:
            tasks.append(Task(*named, spoken(question or answer.capitalize()), question))
    return tasks


def run(collector: Collector, part: str, data: Path | None, models: ScoringModels) -> BenchResults:
    agent = collector.responder
    tasks = (read_tasks(part, data) if data else sample_tasks(part))[: collector.limit]
    models.check(part, has_speech=agent.can("speech") and part not in ("librispeech", "fleurs"))
    items = [_item(part, task, agent) for task in tasks]
    collector.collect(items, [RESPONSES], _REQUIRED.get(part, []))
    collector.write_rows(RESPONSES, [_row(part, task, collector) for task in tasks])
    return score([collector.out], part, None, models, collector.progress)


def _item(part: str, task: Task, agent: ResolvedResponder) -> Item:
    wav = f"{task.id}.wav"
    if part == "seed-tts":
        order = _SPEAK[task.lang] + task.reference
        return Item(
            task.id, None, order, voice_sample=task.prompt_audio, voice_text=task.prompt_text, speech_to=wav
        )
    if part in ("librispeech", "fleurs"):
        return Item(task.id, task.audio, _TRANSCRIBE[task.lang])
    # Some agents answer only aloud, so speech is kept for the recogniser.
    return Item(task.id, task.audio, speech_to=wav if agent.can("speech") else None)


def _row(part: str, task: Task, collector: Collector) -> dict[str, Any]:
    answer = collector.answers.get(task.id)
    extras = {
        "question": task.question,
        "audio": answer and answer.speech,
        "prompt_audio": task.prompt_audio and str(task.prompt_audio.absolute()),
    }
    return {
        "id": task.id,
        "part": part,
        "lang": task.lang,
        "reference": task.reference,
        # Synthesis is scored on what is heard, never on what the agent claims to have said.
        "hypothesis": answer.text if answer and part != "seed-tts" else None,
        **{name: value for name, value in extras.items() if value},
    }
