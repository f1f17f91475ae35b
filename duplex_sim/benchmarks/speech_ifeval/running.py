"""Puts the benchmark's items to an agent, writes the official response files, and scores them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.items import Item, spoken
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.speech_ifeval import files
from duplex_sim.benchmarks.speech_ifeval.files import FILES, UNANSWERED, Entry
from duplex_sim.benchmarks.speech_ifeval.scoring import score
from duplex_sim.errors import InputError

_SYSTEM = "Do exactly what the instruction asks."
_SAMPLES = Path(__file__).with_name("samples")  # model-written, with no audio: Piper speaks `textual_audio`


def run(
    collector: Collector,
    data: Path | None,
    text_only: bool,
    judge: BenchJudge | None,
    reference: Sequence[Entry],
) -> BenchResults:
    agent = collector.responder
    if not text_only and not agent.can("audio"):
        raise InputError(f"{agent.name} cannot take audio. For a reference run, add --text-only.")
    agent.require(["text_alone" if text_only else "instruction", "text"], "Speech-IFEval")
    if text_only:
        collector.responder = replace(agent, name=f"{agent.name} (text only)")
    manifests, audio = files.read_manifests(data or _SAMPLES)
    system = _SYSTEM if agent.can("system") else ""
    asked = {
        f"{name}/{number}": entry
        for name, entries in manifests.items()
        for number, entry in enumerate(entries[: collector.limit], 1)
    }
    files.check_judge_applies(judge, asked.values())
    items = [_item(key, entry, system, data and audio, text_only) for key, entry in asked.items()]
    collector.collect(items, [*FILES.values(), UNANSWERED])
    contents: dict[str, list[dict[str, object]]] = {name: [] for name in (*FILES.values(), UNANSWERED)}
    for key, entry in asked.items():
        # Another model's response file can serve as the data, but its stored verdicts must not carry over.
        row = {field: value for field, value in entry.row.fields.items() if field != "eval_response"}
        if answer := collector.answers.get(key):
            contents[FILES[key.partition("/")[0]]].append({**row, "response": answer.text})
        else:
            contents[UNANSWERED].append({**row, "response": None, "error": collector.failures[key]})
    for name, rows in contents.items():
        collector.write_rows(name, rows)
    return score(files.read_responses([collector.out]), judge, reference)


def _item(key: str, entry: Entry, system: str, audio: Path | None, text_only: bool) -> Item:
    fields = entry.fields
    heard = "textual_audio" if text_only or audio is None else "audio_filepath"
    for name in ("instruction", heard):
        if not getattr(fields, name):
            raise entry.row.error(f"this row needs '{name}'.")
    if text_only:
        return Item(key, None, f"Speech Input: {fields.textual_audio}\n\n{fields.instruction}", system=system)
    path = audio / str(fields.audio_filepath) if audio else spoken(str(fields.textual_audio))
    return Item(key, path, str(fields.instruction), system=system)
