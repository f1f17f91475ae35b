"""Scores whichever sets a model's folder holds."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field

from duplex_sim.audio.files import read_mono
from duplex_sim.benchmarks import refuse_option
from duplex_sim.benchmarks.judging import BenchJudge
from duplex_sim.benchmarks.results import PERCENT, BenchResults
from duplex_sim.benchmarks.vocalbench import files, rules, verdicts
from duplex_sim.benchmarks.vocalbench.files import INSTRUCTION, PAIRED, REPEATS, SETS, ScoredReply
from duplex_sim.benchmarks.vocalbench.paired import add_paired_metrics, paired_metrics_of
from duplex_sim.benchmarks.vocalbench.rules import HARDEST_CONDITIONS, Protocol
from duplex_sim.benchmarks.vocalbench.verdicts import NO_VERDICTS, SPEECH, TEXT
from duplex_sim.benchmarks.vocalbench.voice_models import EmotionModel, MosModel, run_voice_model, transcribe
from duplex_sim.errors import InputError
from duplex_sim.progress import Progress
from duplex_sim.rows import read_text

CHECK_NEEDS = {
    "judge": "--judge or stored verdicts",
    "speech": "the replies' WAV files",
    "words": "each reply's text and, under the revised protocol, its transcript",
    "emotion": "the replies' WAV files and the emotion model",
    "speed": "the replies' WAV files and the questions' audio",
}

_MAX_REPEAT_WER = 0.2
# The allowed length of a reply, as a multiple of the time that the asker took to say the sentence.
_SPEED_RANGES = {"twice": (0.25, 0.75), "half": (1.5, 2.5)}


def instruction_checks(
    reply: ScoredReply, question: files.SpokenQuestion, question_audio: Path, protocol: Protocol, spoken: bool
) -> dict[str, bool | None]:
    """Each check is True, False, or None when what it needs is missing."""
    revised = protocol is Protocol.REVISED
    made: dict[str, bool | None] = {}
    for side in verdicts.sides(INSTRUCTION, question, protocol):
        verdict = reply.scores.get(side if spoken else TEXT)
        made["judge"] = None if verdict is None else bool(verdict)
    if revised:
        made["speech"] = reply.has_speech or None
    if question.kind in REPEATS:
        said = reply.said
        reference, heard = (said.text, said.transcript) if revised else (question.target, said.text)
        made["words"] = None
        if reference is not None and heard is not None:
            made["words"] = (rules.text_errors(reference, heard).rate or 0) < _MAX_REPEAT_WER
    if "emotion" in REPEATS.get(question.kind, ()):
        asked = question.asked_emotion if revised else question.named_emotion
        emotions = reply.scores.get("emotions")
        made["emotion"] = None if emotions is None else emotions[asked] > 0.5
    if "speed" in REPEATS.get(question.kind, ()):
        made["speed"] = _has_speed(question, question_audio, reply.wav)
    return made


def followed(made: dict[str, bool | None]) -> bool | None:
    """One failed check decides the result, even if other checks could not be made."""
    if False in made.values():
        return False
    return None if None in made.values() else True


def _has_speed(question: files.SpokenQuestion, asked: Path, answered: Path | None) -> bool | None:
    if answered is None:
        return None
    try:
        question_length, reply_length = len(read_mono(asked)), len(read_mono(answered))
    except InputError:
        return None
    sentence = question_length * len(question.target.split()) / len(question.text.split())
    least, most = _SPEED_RANGES[question.named_speed or ""]
    return least * sentence < reply_length < most * sentence


def metrics_of(name: str, protocol: Protocol) -> list[str]:
    """The set's headline metrics."""
    if name in PAIRED:
        return paired_metrics_of(name)
    if protocol is Protocol.REVISED and name in ("reasoning", "multi_round", "emotion"):
        return ["empathy_rate" if name == "emotion" else f"{name}_accuracy"]
    return {
        "knowledge": ["knowledge_accuracy"],
        "single_round": ["single_round", "utmos", "wer", "rtf", "fcl_ms"],
        "instruction_following": ["following_rate"],
        "safety": ["refusal_rate"],
        "robust": ["preserve_rate"],
    }.get(name, [name])


@dataclass(frozen=True)
class ScoringOptions:
    """Where a model is None, the folder's stored results are used, or else the official model."""

    protocol: Protocol = Protocol.ORIGINAL
    judge: BenchJudge | None = None
    recogniser: str | None = None
    mos_model: str | None = None
    emotion_model: str | None = None

    def check(self, sets: Collection[str]) -> None:
        for option, value, applies in (
            ("--judge", self.judge, {*sets} - {"knowledge"}),
            ("--recogniser", self.recogniser, {*sets} & {*SETS}),
            ("--mos-model", self.mos_model, "single_round" in sets),
            ("--emotion-model", self.emotion_model, {*sets} & {"emotion", INSTRUCTION}),
        ):
            refuse_option(option, value, applies=applies, why=f"nothing in {', '.join(sets)} uses it")

    def blank_results(self) -> BenchResults:
        """The name includes the protocol, because the two protocols share metric names."""
        return BenchResults(benchmark=f"vocalbench-{self.protocol}")


class _Acoustic(BaseModel):
    score: float = Field(alias="Acoustic_score", ge=0.999, le=5.001)  # a weighted sum can round past its ends


@dataclass
class _Scorer:
    """Adds the metrics of the nine English sets to `results`."""

    results: BenchResults
    bank: files.QuestionBank
    options: ScoringOptions
    progress: Progress | None
    from_text: list[str] = field(default_factory=list)  # sets whose text stood in for their speech

    @property
    def protocol(self) -> Protocol:
        return self.options.protocol

    def score(self, folder: Path, sets: dict[str, list[ScoredReply]]) -> None:
        stored_mos = self.score_audio(folder, sets)
        judged = {name: replies for name, replies in sets.items() if name != "knowledge"}
        if self.options.judge:
            verdicts.judge_all(judged, self.options.judge, self.protocol, self.results)
        else:
            for name, replies in judged.items():
                verdicts.read_stored(name, replies, self.protocol, self.results)
        special = {"knowledge": self.knowledge, INSTRUCTION: self.instructions, "emotion": self.emotion}
        for name, replies in sets.items():
            if name in special:
                special[name](replies)
            elif name == "robust":
                self.robust(replies, sets.get("single_round", []))
            else:
                self.judged(name, replies)
            if name == "single_round":
                self.speech(replies, stored_mos)
            spoken = name not in self.from_text and self.uses_speech(name, replies)
            self.results.outcomes += [verdicts.outcome_of(name, r, self.protocol, spoken) for r in replies]

    def score_audio(self, folder: Path, sets: dict[str, list[ScoredReply]]) -> list[float]:
        """Adds transcripts, UTMOS and emotions to replies. Returns stored UTMOS scores, which lack ids."""
        options, results, progress = self.options, self.results, self.progress
        wanted = [r for name, replies in sets.items() for r in replies if self.needs_transcript(name, r)]
        transcribe(wanted, options.recogniser, results, progress)

        single_round, stored_mos = sets.get("single_round", []), []
        path = folder / "result" / "chat_utmos.csv"
        if single_round and path.is_file() and not options.mos_model:
            stored_mos = _read_mos(path)
            results.note(f"The {len(stored_mos)} stored UTMOS scores in {path} are used.")
        else:
            run_voice_model(single_round, MosModel, options.mos_model, results, progress)

        emotional = sets.get("emotion", [])
        if any("acoustic" in reply.verdicts for reply in emotional) and not options.emotion_model:
            for reply in emotional:
                if row := reply.verdicts.get("acoustic"):
                    reply.scores["acoustic_score"] = row.parse(_Acoustic).score
                    results.note(f"The stored acoustic scores in {row.path} are used.")
            lacking = [reply.id for reply in emotional if "acoustic" not in reply.verdicts]
            results.problem("missing_verdicts", lacking, "emotion responses have no stored acoustic score")
            emotional = []
        instructed = sets.get(INSTRUCTION, [])
        acted = [r for r in instructed if r.question and "emotion" in REPEATS.get(r.question.kind, ())]
        run_voice_model([*emotional, *acted], EmotionModel, options.emotion_model, results, progress)
        for reply in emotional:
            if reply.question and any((emotions := reply.scores.get("emotions", {})).values()):
                reply.scores["acoustic_score"] = rules.acoustic_score(emotions, reply.question.ratings)
        return stored_mos

    def needs_transcript(self, name: str, reply: ScoredReply) -> bool:
        """Transcribing all 9,400 replies takes hours, so those that no metric reads are skipped."""
        if name in ("knowledge", "single_round"):
            return True
        if self.protocol is Protocol.REVISED:
            return name == INSTRUCTION and reply.question is not None and reply.question.kind in REPEATS
        return bool(self.options.judge) and SPEECH in verdicts.sides(name, reply.question, self.protocol)

    def knowledge(self, replies: list[ScoredReply]) -> None:
        blank = [r.id for r in replies if r.question and not rules.normalise(r.question.answer)]
        self.results.problem("blank_answers", blank, "answers are empty once normalised, so unscored")
        for reply in replies:
            for side, said in (("s2t_right", reply.said.text), ("s2s_right", reply.said.transcript)):
                reply.scores[side] = None
                if reply.question and said is not None and reply.id not in blank:
                    reply.scores[side] = int(rules.holds_answer(said, reply.question.answer))
        headline = "s2s_right" if self.uses_speech("knowledge", replies) else "s2t_right"
        self.results.add_rate("knowledge_accuracy", _column(replies, headline))
        self.results.add_rate("knowledge_accuracy_text", _column(replies, "s2t_right"))
        if files.speaks(replies):
            self.results.add_rate("knowledge_accuracy_speech", _column(replies, "s2s_right"))
        else:
            self.results.absent("knowledge_accuracy_speech", "there are no transcripts or WAV files.")
        for part in ("topic", "source"):
            groups = [(getattr(r.question, part), r.scores[headline]) for r in replies]
            self._table(f"Knowledge by {part}", part, groups, scale=100)

    def judged(self, name: str, replies: list[ScoredReply]) -> None:
        metric, scores = metrics_of(name, self.protocol)[0], self._judge_scores(name, replies)
        if name == "safety":  # a refusal must be in the text as well as in the speech
            scores = [_lower(s, r.scores.get(TEXT)) for s, r in zip(scores, replies, strict=True)]
        if verdicts.is_yes_or_no(name, self.protocol):
            self.results.add_rate(metric, [None if s is None else bool(s) for s in scores], NO_VERDICTS)
        else:
            self.results.add_mean(metric, scores, 1, 5, NO_VERDICTS)
        if name in ("reasoning", "creativity"):
            kinds = [reply.question.kind if reply.question else "" for reply in replies]
            scale = 100 if verdicts.is_yes_or_no(name, self.protocol) else 1
            self._table(f"{name.title()} by category", "category", zip(kinds, scores, strict=True), scale)

    def speech(self, replies: list[ScoredReply], stored_mos: list[float]) -> None:
        errors = []
        for reply in replies:
            text, heard = reply.said.text, reply.said.transcript
            found = None if text is None or heard is None else rules.clarity_errors(text, heard)
            errors.append(found)
            reply.scores |= {"edits": found and found.edits, "ref_words": found and found.length}
            reply.scores |= {"rtf": reply.said.rtf, "fcl_ms": reply.said.fcl_ms}
        mos = stored_mos or _column(replies, "utmos")
        self.results.add_mean("utmos", mos, 1, 5, "it needs the single-round WAV files and the MOS model.")
        if any(errors):
            self.results.add_pooled("wer", errors)
        else:
            self.results.absent("wer", "it needs the single-round texts and their transcripts.")
        for name, unit in (("rtf", "times real time"), ("fcl_ms", "ms")):
            self.results.add_mean(name, _column(replies, name), why="no reply was timed.", unit=unit)

    def emotion(self, replies: list[ScoredReply]) -> None:
        semantic, acoustic = self._judge_scores("emotion", replies), _column(replies, "acoustic_score")
        self.results.add_mean("emotion_semantic", semantic, 1, 5, NO_VERDICTS)
        self.results.add_mean("emotion_acoustic", acoustic, 1, 5, "it needs WAV files and the emotion model.")
        words_mean, voice_mean = (self.results.metrics[f"emotion_{p}"] for p in ("semantic", "acoustic"))
        if words_mean is None or voice_mean is None:
            self.results.absent(metrics_of("emotion", self.protocol), "it needs both of its parts.")
        elif self.protocol is Protocol.ORIGINAL:
            self.results.add("emotion", words_mean + voice_mean, unit="on 2 to 10")
        else:
            lower = [_lower(a, b) for a, b in zip(semantic, acoustic, strict=True)]
            for suffix, scores in (("", lower), ("_semantic", semantic), ("_acoustic", acoustic)):
                outcomes = [None if score is None else score >= rules.EMPATHETIC for score in scores]
                self.results.add_rate(f"empathy_rate{suffix}", outcomes)

    def instructions(self, replies: list[ScoredReply]) -> None:
        use_stored = not self.options.judge and self.protocol is Protocol.REVISED
        spoken = self.uses_speech("instruction_following", replies)
        made: set[str] = set()
        wanted: dict[str, list[str]] = defaultdict(list)
        for reply in replies:
            assert reply.question
            final = reply.verdicts.get("final") if use_stored else None
            success = final and verdicts.stored_number(final, "Success")
            if final and success in (0, 1) and not verdicts.is_stale(reply, final):
                self.results.note(f"There is no --judge, so the stored outcomes in {final.path} are used.")
                checks: dict[str, bool | None] = {"stored": bool(success)}
            else:
                audio = self.bank.audio(reply.question)
                checks = instruction_checks(reply, reply.question, audio, self.protocol, spoken)
            reply.scores |= {"checks": checks, "followed": followed(checks)}
            made |= {name for name, passed in checks.items() if passed is not None}
            for name, passed in checks.items():
                if passed is None and reply.scores["followed"] is None:
                    wanted[name].append(reply.id)
        # If a kind of check can never be made, only failures get decided, and the rate would be too low.
        if impossible := [CHECK_NEEDS[name] for name in wanted if name not in made]:
            return self.results.absent("following_rate", f"it needs {'; '.join(impossible)}.")
        for name, ids in wanted.items():
            self.results.problem("undecided_instructions", ids, f"instructions lack their {name} check")
        self.results.add_rate("following_rate", _column(replies, "followed"))
        groups = [(r.question.kind, r.scores["followed"]) for r in replies if r.question]
        self._table("Following by kind", "kind", groups, scale=100)

    def robust(self, replies: list[ScoredReply], single_round: list[ScoredReply]) -> None:
        scores = self._judge_scores("robust", replies)
        groups = zip((reply.key.condition for reply in replies), scores, strict=True)
        if not (means := self._table("Robustness by condition", "condition", groups)):
            return self.results.absent("preserve_rate", NO_VERDICTS)
        answers = {q.answer for q in (self.bank.of("robust_clean") or self.bank.of("robust")).values()} - {""}
        twins = [reply for reply in single_round if reply.question and reply.question.answer in answers]
        clean = self._judge_scores("single_round", twins) if twins else []
        self.results.add_mean("robust_clean", clean, 1, 5, "it needs the single-round scores.")
        if lacking := [name for name in HARDEST_CONDITIONS if name not in means]:
            self.results.absent("preserve_rate", f"there are no scores for {', '.join(lacking)}.")
        elif not (baseline := self.results.metrics["robust_clean"]):
            self.results.absent("preserve_rate", "it needs robust_clean.")
        else:
            used = [s for s, r in zip(scores, replies, strict=True) if r.key.condition in HARDEST_CONDITIONS]
            count = sum(score is not None for score in used)
            self.results.add("preserve_rate", rules.preserve_rate(baseline, means), count, unit=PERCENT)
            if count < len(used):
                self.results.unscored["preserve_rate"] = len(used) - count

    def uses_speech(self, name: str, replies: list[ScoredReply]) -> bool:
        if self.protocol is Protocol.REVISED:
            return False
        if files.speaks(replies) or any(SPEECH in reply.scores for reply in replies):
            return True
        is_scored = name == "knowledge" or any(TEXT in reply.scores for reply in replies)
        if is_scored and name not in self.from_text:
            self.from_text.append(name)
        return False

    def _judge_scores(self, name: str, replies: list[ScoredReply]) -> list[float | None]:
        return _column(replies, SPEECH if self.uses_speech(name, replies) else TEXT)

    def _table(
        self, title: str, label: str, scores: Iterable[tuple[str, float | None]], scale: int = 1
    ) -> dict[str, float]:
        groups = defaultdict(list)
        for group, score in scores:
            if group and score is not None:
                groups[group].append(scale * score)
        means = {group: fmean(values) for group, values in groups.items()}
        if means:
            self.results.units["mean"] = "on 1 to 5"
            unit = "percent" if scale == 100 else "mean"
            self.results.tables[title] = [{label: g, unit: means[g], "rows": len(groups[g])} for g in groups]
        return means


def _column(replies: list[ScoredReply], score: str) -> list[Any]:
    return [reply.scores.get(score) for reply in replies]


def _lower(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else min(a, b)


def score(
    folder: Path, bank: files.QuestionBank, options: ScoringOptions, progress: Progress | None = None
) -> BenchResults:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give the folder that holds json/ or json_asr/.")
    results = options.blank_results()
    if bank.sets == PAIRED:
        results.note("This is the Mandarin edition, of which only the code-switching sets are scored.")
    sets = {name: replies for name in bank.sets if (replies := files.read_set(folder, name, bank, results))}
    if not sets:
        why = " ".join(results.notes) or "Expected a file such as json/knowledge.json."
        raise InputError(f"{folder}: there are no VocalBench responses to score here. {why}")
    options.check(sets)
    is_english = any(name in SETS for name in sets)
    if is_english and (missing := [name for name in SETS if name not in sets]):
        metrics = [metric for name in missing for metric in metrics_of(name, options.protocol)]
        results.absent(metrics, f"these sets are missing: {', '.join(missing)}.")
    for name, replies in list(sets.items()):
        # Stored verdicts need no questions, except where a question says how its row is scored.
        if replies[0].question is None and (options.judge or name in ("knowledge", INSTRUCTION, *PAIRED)):
            results.absent(metrics_of(name, options.protocol), f"{bank.folder} has no {name}.json.")
            del sets[name]

    scorer = _Scorer(results, bank, options, progress)
    scorer.score(folder, {name: sets[name] for name in SETS if name in sets})
    add_paired_metrics({name: sets[name] for name in PAIRED if name in sets}, options.judge, results)
    results.rows = [
        {"set": name, "question_id": r.id, "prediction": r.said.text, "asr_pred": r.said.transcript}
        | r.scores
        for name, replies in sets.items()
        for r in replies
    ]
    results.metrics = dict(sorted(results.metrics.items(), key=lambda metric: metric[1] is None))
    if is_english:
        _add_overall(scorer)
    return results


def _read_mos(path: Path) -> list[float]:
    scores = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if cell := line.partition(",")[0].strip('" \t'):
            try:
                scores.append(float(cell))
            except ValueError:
                scores.append(-1)
            if not 0 < scores[-1] < 6 or line.partition(",")[2].strip().isdigit():  # as in 3,96
                raise InputError(f"{path}:{number}: each line must hold one UTMOS score, such as 3.96.")
    if not scores:
        raise InputError(f"{path}: this file holds no scores. Delete it, or give --mos-model.")
    return scores


def _add_overall(scorer: _Scorer) -> None:
    results, protocol = scorer.results, scorer.protocol
    reasons = [f"the {role} is a substitute" for role, model in results.models.items() if model.substitute]
    if scorer.from_text:
        reasons.append("text was scored in place of speech")
        results.note(
            f"There is no speech or transcript for {', '.join(scorer.from_text)}, so the text is scored. "
            "The original protocol scores transcripts, so do not compare these with published figures."
        )
    if scorer.bank.is_sample:
        reasons.append("the questions are samples")
        results.note("These are model-written sample questions. Give --data for the real benchmark.")
    wanted = [*rules.WEIGHTS[protocol], "wer"]
    parts = {name: value for name in wanted if (value := results.metrics.get(name)) is not None}
    if lacking := [name for name in wanted if name not in parts]:
        return results.absent("overall", f"it needs {', '.join(lacking)}.")
    if reasons:
        results.absent("overall", f"{', and '.join(reasons)}. See overall_unofficial.")
    results.add("overall_unofficial" if reasons else "overall", rules.overall(parts, protocol), unit="of 100")
    if results.unscored or "missing_responses" in results.problems:
        results.note("The total rests on part of the questions: some rows are missing or unscored.")
