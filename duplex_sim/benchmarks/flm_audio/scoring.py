"""Scores each part: word error rate, accuracy, the judge's rating and speaker similarity."""

import re
import statistics
import string
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import soxr

from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.flm_audio.files import HAN, Language, Pair, Task, read_pairs, read_tasks
from duplex_sim.benchmarks.judging import BenchJudge, Question, rating
from duplex_sim.benchmarks.results import PERCENT, BenchResults, ItemOutcome, verdict_of
from duplex_sim.benchmarks.words import WordErrors, normalise_english, transcribe_files, word_errors
from duplex_sim.errors import InputError, require
from duplex_sim.models.hub import fetch_file, load_pretrained, require_local
from duplex_sim.models.recognition import Recogniser
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.run import is_run
from duplex_sim.timebase import RATE, from_ms

SHORTEST_VOICE = from_ms(400)  # An x-vector head needs 300 ms of context and two frames.

_SPEAKER_CURE = "Give --speaker-model an x-vector model that transformers loads, or a folder holding one."


class SpeakerModel:
    def __init__(self, model: str) -> None:
        require_local("Speaker similarity")
        self.model = model
        (self._extractor, self._network), self.revision = load_pretrained(model, self._read, _SPEAKER_CURE)

    def similarity(self, one: Samples, other: Samples) -> float:
        """The cosine between two whole clips, from -1 to 1."""
        import torch

        with torch.inference_mode():
            return float(torch.cosine_similarity(self._embed(one), self._embed(other)))

    def _embed(self, samples: Samples) -> Any:
        rate = self._extractor.sampling_rate
        audio = soxr.resample(samples, RATE, rate)
        features = self._extractor(audio, sampling_rate=rate, return_tensors="pt")
        return self._network(features.input_values).embeddings

    def _read(self, folder: Path) -> tuple[Any, Any]:
        import torch
        from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioXVector

        # Any wav2vec 2.0 model would load, with a random head that gives plausible figures.
        architectures = AutoConfig.from_pretrained(folder).architectures or []
        if not any(name.endswith("XVector") for name in architectures):
            raise ValueError("it has no speaker head")
        if not Path(self.model).expanduser().is_dir() and not any(folder.glob("*.safetensors")):
            fetch_file(self.model, "pytorch_model.bin", _SPEAKER_CURE)  # Older models have no safetensors.
        network = AutoModelForAudioXVector.from_pretrained(folder, dtype=torch.float32)
        return AutoFeatureExtractor.from_pretrained(folder), network


_SEED_RECOGNISERS = {"en": "openai/whisper-large-v3", "zh": "funasr/paraformer-zh"}
_SEED_SPEAKER_MODEL = "wavlm_large_finetune.pth"  # Only Seed-TTS's own scripts can load this checkpoint.
_SPEAKER_MODEL = "microsoft/wavlm-base-plus-sv"


def _transcribe(
    pairs: Sequence[Pair], model: str, part: str, results: BenchResults, progress: Progress
) -> None:
    """Fills in the hypothesis of each pair that has only speech."""
    spoken = [(pair, pair.speech) for pair in pairs if pair.hypothesis is None and pair.speech]
    languages = sorted({pair.task.lang for pair, _ in spoken})
    recognisers = {language: Recogniser(model, language, quick=False) for language in languages}
    # Whisper writes Mandarin in either script, and the references use the simplified one.
    opencc = (
        require("opencc", "bench", "Scoring Mandarin speech").OpenCC("t2s") if "zh" in languages else None
    )
    jobs = [(speech, recognisers[pair.task.lang]) for pair, speech in spoken]
    texts = transcribe_files(jobs, "unreadable_audio", results, progress)
    for (pair, _), text in zip(spoken, texts, strict=True):
        pair.hypothesis = opencc.convert(text) if text and opencc else text
    for language, recogniser in recognisers.items():
        role = "recogniser" if len(languages) == 1 else f"recogniser for {language}"
        official = _SEED_RECOGNISERS[language] if part == "seed-tts" else None
        results.use_model(role, recogniser.model, official, recogniser.revision)


OFFICIAL_JUDGE = "deepseek-ai/DeepSeek-V3"

_ASKED = {"seed-tts": "Speak the text.", "llama-questions": "A spoken question."}
_PASS_RATING = 7  # out of 10. It decides no metric, only which items the report lists as failed.
_WER_DECIMALS = 3  # as Seed-TTS reports it
_RUBRIC = (
    "A person put a question to a voice assistant. You get the question, a reference answer that is known to "
    "be good, and the assistant's response. Rate the response. 9 or 10: as correct and useful as the "
    "reference. 7 or 8: correct, with small gaps. 4 to 6: partly correct. 1 to 3: mostly wrong or beside the "
    "point. 0: no answer, or wholly wrong. Other wording or another valid answer costs nothing, and length "
    "earns nothing."
)


_WIDE_PUNCTUATION = (
    "＂＃＄％＆＇（）＊＋，－／：；＜＝＞＠［＼］＾＿｀｛｜｝～｟｠｢｣､\u3000、〃〈〉《》「」"  # noqa: RUF001
    "『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿–—‘’‛“”„‟…‧﹏﹑﹔·．！？｡。"  # noqa: RUF001
)
_SEED_DELETES = str.maketrans("", "", string.punctuation.replace("'", "") + _WIDE_PUNCTUATION)
_ARTICLES = ("a", "an", "the")


def seed_tokens(text: str, language: Language) -> list[str]:
    """Seed-TTS deletes punctuation without leaving a space. In Mandarin, Latin letters keep their case."""
    bare = unicodedata.normalize("NFC", text).translate(_SEED_DELETES)
    return bare.lower().split() if language == "en" else list("".join(bare.split()))


def recognition_tokens(text: str, language: Language) -> list[str]:
    if language == "en":
        return normalise_english(text.replace("\u2019", "'")).split()
    return [character for character in unicodedata.normalize("NFKC", text).lower() if character.isalnum()]


def is_exact(answer: str, response: str) -> bool:
    return _words(answer) == _words(response)


def is_contained(answer: str, response: str) -> bool:
    """Matches whole words, so that "ten" is not found in "often"."""
    return f" {' '.join(_words(answer))} " in f" {' '.join(_words(response, keep_article=True))} "


def _words(text: str, keep_article: bool = False) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", plain)
    words = re.findall(rf"\d+\.\d+|{HAN.pattern}|(?:(?!{HAN.pattern})[^\W_])+", plain)
    # Only a leading article is dropped, because "vitamin A" needs its last word.
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES and not keep_article else words


@dataclass(frozen=True)
class ScoringModels:
    """The models that the user named. None means the default."""

    judge: BenchJudge | None = None
    recogniser: str | None = None
    speaker: str | None = None

    def check(self, part: str, has_speech: bool) -> None:
        refuse_option("--judge", self.judge, applies=part == "chat", why="only --part chat is judged")
        refuse_option("--recogniser", self.recogniser, applies=has_speech, why="no response is spoken")
        refuse_option("--speaker-model", self.speaker, applies=part == "seed-tts", why="it is for seed-tts")


def score(
    paths: Sequence[Path], part: str, data: Path | None, models: ScoringModels, progress: Progress
) -> BenchResults:
    results = BenchResults(benchmark="flm-audio")
    pairs = read_pairs(paths, part, read_tasks(part, data) if data else None, results)
    languages = sorted({pair.task.lang for pair in pairs})
    results.part = f"{part} {'+'.join(languages)}" if part == "seed-tts" else part
    models.check(part, has_speech=any(pair.speech for pair in pairs) or is_run(paths[0]))
    _transcribe(pairs, models.recogniser or _SEED_RECOGNISERS["en"], part, results, progress)
    results.rows = [
        {"id": p.id, "lang": p.task.lang, "reference": p.task.reference, "hypothesis": p.hypothesis}
        for p in pairs
    ]
    if part == "llama-questions":
        _accuracy(pairs, results)
    elif part == "chat":
        _judge_score(pairs, models.judge, results)
    elif part == "seed-tts":
        _wer(pairs, seed_tokens, results)
        _note_apostrophes(pairs, results)
        _similarity(pairs, models.speaker or _SPEAKER_MODEL, results, progress)
    else:
        _wer(pairs, recognition_tokens, results)
    results.outcomes = [_outcome(pair, row, part) for pair, row in zip(pairs, results.rows, strict=True)]
    return results


def _outcome(pair: Pair, row: dict[str, Any], part: str) -> ItemOutcome:
    passed, why = None, []
    if row.get("edits") is not None:
        passed = not row["edits"]
        tokens = "characters" if row["lang"] == "zh" else "words"
        why.append(f"{row['edits']} errors in {row['ref_tokens']} {tokens}.")
    if row.get("sim") is not None:
        why.append(f"Speaker similarity {row['sim']:.2f}, as a cosine.")
    if (contained := row.get("contained")) is not None:
        passed = contained
        why += ["It does not hold the answer."] * (not contained)
    if (rated := row.get("judge_score")) is not None:
        passed = rated >= _PASS_RATING
        why.append(f"Rated {rated} of 10.")
    why += [row["reason"]] if row.get("reason") else []
    if passed is None and not row.get("reason"):
        why.append(_why_unscored(pair))
    asked = pair.task.question or _ASKED.get(part, "Transcribe the audio.")
    found = pair.hypothesis or ""
    verdict = verdict_of(passed)
    return ItemOutcome(str(pair.id), verdict, row["lang"], asked, row["reference"], found, " ".join(why))


def _why_unscored(pair: Pair) -> str:
    if pair.hypothesis is not None:
        return "It needs a judge. Give --judge."
    return "Its audio could not be transcribed; see the notes." if pair.speech else "There is no response."


def _wer(pairs: Sequence[Pair], tokens: Callable[[str, Language], list[str]], results: BenchResults) -> None:
    errors: list[WordErrors | None] = []
    for pair, row in zip(pairs, results.rows, strict=True):
        language, found = pair.task.lang, None
        if pair.hypothesis is not None:
            found = word_errors(tokens(pair.task.reference, language), tokens(pair.hypothesis, language))
        row.update(wer=found and found.rate, edits=found and found.edits, ref_tokens=found and found.length)
        errors.append(found)
    wordless = [row["id"] for row in results.rows if row["ref_tokens"] == 0]
    results.problem("empty_references", wordless, "references normalise to nothing, and are not in wer_mean")
    _add_wer(errors, results)
    if len(languages := sorted({pair.task.lang for pair in pairs})) > 1:
        results.note("The WER mixes English words with Mandarin characters. Quote each language's own.")
        for language in languages:
            own = BenchResults(benchmark=results.benchmark)
            _add_wer([e for e, pair in zip(errors, pairs, strict=True) if pair.task.lang == language], own)
            line = {"lang": language, **own.metrics, "rows": own.counts["wer_pooled"]}
            results.tables.setdefault("By language", []).append(line)


def _add_wer(errors: Sequence[WordErrors | None], results: BenchResults) -> None:
    rates = [None if e is None or e.rate is None else 100 * e.rate for e in errors]
    results.add_mean("wer_mean", rates, unit=PERCENT)
    results.add_pooled("wer_pooled", errors)
    for name in ("wer_mean", "wer_pooled"):
        if (value := results.metrics[name]) is not None:
            results.metrics[name] = round(value, _WER_DECIMALS)


def _note_apostrophes(pairs: Sequence[Pair], results: BenchResults) -> None:
    texts = [(p.id, f"{p.task.reference} {p.hypothesis or ''}") for p in pairs if p.task.lang == "en"]
    if mixed := [name for name, text in texts if all(re.search(rf"\w{mark}\w", text) for mark in "'\u2019")]:
        results.note(
            f"{len(mixed)} pairs mix straight and curly apostrophes, which Seed-TTS's rule counts as errors. "
            f"The first is {mixed[0]}."
        )


def _accuracy(pairs: Sequence[Pair], results: BenchResults) -> None:
    for name, is_right in (("exact", is_exact), ("contained", is_contained)):
        for pair, row in zip(pairs, results.rows, strict=True):
            row[name] = None if pair.hypothesis is None else is_right(pair.task.reference, pair.hypothesis)
        results.add_rate(f"accuracy_{name}", [row[name] for row in results.rows])


def _judge_score(pairs: Sequence[Pair], judge: BenchJudge | None, results: BenchResults) -> None:
    def question(task: Task, response: str | None) -> Question | None:
        if response is None:
            return None
        return rating(_RUBRIC, 0, 10, question=task.question, reference=task.reference, response=response)

    for row in results.rows:
        row["judge_score"] = None
    if judge is None:
        return results.absent("judge_score", "it needs a judge. Give --judge.")
    rulings = judge.ask([question(pair.task, pair.hypothesis) for pair in pairs], results, OFFICIAL_JUDGE)
    for row, ruling in zip(results.rows, rulings, strict=True):
        row |= {"judge_score": ruling.value, "reason": ruling.reason}
    results.add_mean("judge_score", [ruling.value for ruling in rulings], 0, 10)


def _similarity(pairs: Sequence[Pair], model: str, results: BenchResults, progress: Progress) -> None:
    names = ("sim", "sim_variance")
    for row in results.rows:
        row["sim"] = None
    if not any(pair.speech and pair.task.prompt_audio for pair in pairs):
        return results.absent(names, "speaker similarity needs the generated and the prompt audio.")
    try:
        speaker = SpeakerModel(model)
    except InputError as error:
        return results.absent(names, str(error))
    results.use_model("speaker model", model, _SEED_SPEAKER_MODEL, speaker.revision)
    step, faults = counter(progress, "Comparing voices", len(pairs)), []
    for pair, row in zip(pairs, results.rows, strict=True):
        if pair.speech and pair.task.prompt_audio:
            try:
                clips = read_mono(pair.speech), read_mono(pair.task.prompt_audio)
                if min(map(len, clips)) < SHORTEST_VOICE:
                    raise InputError(f"{pair.id}: too short to tell a voice from.")
                row["sim"] = speaker.similarity(*clips)
            except InputError as error:
                faults.append(str(error))
        step()
    results.problem("uncompared_voices", faults, "responses have no speaker similarity")
    results.add_mean("sim", [row["sim"] for row in results.rows], -1, 1)
    known = [row["sim"] for row in results.rows if row["sim"] is not None]
    variance = statistics.pvariance(known) if known else float("nan")
    results.add("sim_variance", variance, len(known), unit="cosine squared")
