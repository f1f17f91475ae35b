"""Asks an agent the questions, and leaves its replies in the official layout."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr

from duplex_sim.audio.files import read_mono, wav_bytes
from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks.collecting import Collector
from duplex_sim.benchmarks.items import Item, spoken
from duplex_sim.benchmarks.responders.registry import ResolvedResponder
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.vocalbench import files
from duplex_sim.benchmarks.vocalbench.files import BASELINES, PAIRED, QuestionBank, SpokenQuestion
from duplex_sim.benchmarks.vocalbench.rules import HARDEST_CONDITIONS, normalise
from duplex_sim.benchmarks.vocalbench.scoring import ScoringOptions, metrics_of, score
from duplex_sim.errors import InputError, suggest
from duplex_sim.storage import cache_dir, file_digest, write_atomically
from duplex_sim.timebase import RATE, from_ms

_FILE = Path(__file__).with_name("samples.json")


def question_bank(data: Path | None) -> QuestionBank:
    """Without `data`, gives a few model-written questions for each set, whose audio is made on demand."""
    if data:
        return files.open_bank(data)
    folder = cache_dir("samples") / f"vocalbench-{file_digest(_FILE)[:16]}" / "json"
    sets = json.loads(_FILE.read_text(encoding="utf-8"))
    clean, prefix = sets["single_round"][0], f"{files.SAMPLE_PREFIX}robust"
    sets["robust"] = [clean | {"Qid": f"{prefix}-{c}-000", "Category": c} for c in HARDEST_CONDITIONS]
    for name, rows in sets.items():
        with_audio = [{**row, "Audio": f"{row['Qid']}.wav"} for row in rows]
        write_atomically(folder / f"{name}.json", json.dumps(with_audio))
    return QuestionBank(folder, is_sample=True)


def _render_sample(bank: QuestionBank, question: SpokenQuestion) -> None:
    if not (path := bank.audio(question)).is_file():
        speech = read_mono(spoken(question.text))
        if question.category in HARDEST_CONDITIONS:
            speech = _degraded(speech, question.category.partition("-")[0])
        write_atomically(path, wav_bytes(speech, RATE))


def _degraded(speech: Samples, damage: str) -> Samples:
    """Rough likenesses of the benchmark's conditions, whose own recipes are not in its repository."""
    random = np.random.default_rng(0)
    length, frame = len(speech), from_ms(20)
    noise = random.normal(size=length)
    if damage == "background_noise":
        noise = np.roll(speech[::-1], RATE // 2).astype(float)  # a voice that says nothing
    if damage.endswith("noise"):
        sound = speech + noise * speech.std() / noise.std() * 10 ** (5 / 20)
    elif damage == "reverberation":
        room = noise * 10 ** (-np.arange(length) / RATE)  # 60 dB down after 3 s
        sound = np.fft.irfft(np.fft.rfft(speech, 2 * length) * np.fft.rfft(room, 2 * length))[:length]
    elif damage == "packet_loss":
        sound = speech * np.repeat(random.random(length // frame + 1) > 0.7, frame)[:length]
    elif damage == "farfield":
        sound = soxr.resample(soxr.resample(speech, RATE, 800), 800, RATE)
    else:
        sound = np.clip(speech, -0.0001, 0.0001)
    return np.asarray(0.5 * sound / np.abs(sound).max(), dtype=np.float32)


_WRITTEN = ["json", "wav"]


def run(
    collector: Collector, bank: QuestionBank, options: ScoringOptions, only: Sequence[str]
) -> BenchResults:
    agent, out, limit = collector.responder, collector.out, collector.limit
    for name in only:
        if name not in bank.sets:
            raise InputError(f"There is no set '{name}' to ask here. {suggest(name, bank.sets)}")
        if not bank.of(name):
            raise InputError(f"{bank.folder} has no {name}.json. Give --data a folder that has it.")
    only = [*only, *(BASELINES[name] for name in only if name in BASELINES)]
    resumed = collector.resumed_ids(_WRITTEN)
    chosen = {
        name: questions
        for name in bank.sets
        if (questions := _chosen(bank, name, limit if name in only or not only else 0, resumed))
    }
    if not chosen:
        raise InputError(f"{bank.folder} has no questions to ask. Give --data the VocalBench repository.")
    options.check(chosen)
    agent.require(["audio"], "VocalBench")
    if "multi_round" in chosen:
        agent.require(["history"], "the multi_round set (--set chooses others)")
    if any(name in PAIRED for name in chosen):
        agent.require(["text"], "a code-switching or dialect set (--set chooses others)")
    # Scoring would prefer the files in these folders to the new replies.
    if (out / "json_asr").exists() or (out / "result").exists():
        raise InputError(f"{out}: this folder holds files that `run` did not write. Choose another --out.")
    normalise("")  # a missing [bench] extra must stop us now, and not after the run

    items = {name: [_item(agent, bank, name, q) for q in questions] for name, questions in chosen.items()}
    collector.collect([item for group in items.values() for item in group], _WRITTEN, required=())
    for name, group in items.items():
        # The Mandarin edition's scripts read other field names.
        id_field, text_field = ("Qid", "Response") if name in PAIRED else ("question_id", "prediction")
        rows = [
            {id_field: question.id, text_field: answer.text, "fcl_ms": answer.fcl_ms, "rtf": answer.rtf}
            for question, item in zip(chosen[name], group, strict=True)
            if (answer := collector.answers.get(item.id))
        ]
        collector.write_rows(f"json/{files.names_of(name)[0]}.json", rows)
    if collector.answers:
        return score(out, bank, options, collector.progress)
    results = options.blank_results()
    metrics = [metric for name in chosen for metric in metrics_of(name, options.protocol)]
    results.absent([*metrics, "overall"], "no reply was collected.")
    return results


def _chosen(bank: QuestionBank, name: str, limit: int | None, resumed: set[str]) -> list[SpokenQuestion]:
    """The limit applies to each dialect and each robustness condition, since the preserve rate needs six."""
    taken: Counter[str] = Counter()
    questions = []
    for key, question in bank.of(name).items():
        group = question.category if name in files.DIALECT else key.condition
        taken[group] += 1
        if limit is None or taken[group] <= limit or _item_id(name, question) in resumed:
            questions.append(question)
    return questions


def _item_id(name: str, question: SpokenQuestion) -> str:
    """The two sides of a pair share their question's id."""
    return f"{name}/{question.id}" if name in PAIRED else question.id


def _item(agent: ResolvedResponder, bank: QuestionBank, name: str, question: SpokenQuestion) -> Item:
    if bank.is_sample:
        _render_sample(bank, question)
    if not question.audio:
        field = {"dialect": "audio", "dialect_standard": "standard_audio"}.get(name, "Audio")
        raise InputError(f"{bank.folder}: {question.id} needs '{field}', the path of its spoken question.")
    return Item(
        _item_id(name, question),
        audio=bank.audio(question),
        history=[{"role": turn.role, "content": turn.value} for turn in question.context],
        speech_to=f"wav/{files.names_of(name)[0]}/{question.id}.wav" if agent.can("speech") else None,
    )
