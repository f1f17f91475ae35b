"""Reads the question files, and a model's folder of replies in the official layout."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.vocalbench import rules
from duplex_sim.benchmarks.vocalbench.rules import EMOTIONS
from duplex_sim.errors import InputError, suggest
from duplex_sim.rows import Row, first_of_each, heading, read_rows, read_table

_DIALECT_FILES = ("dialect.json", "dialect.jsonl", "dialect.csv", "dialect.tsv")


class _DialectRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(validation_alias=AliasChoices("id", "qid"))
    question: str
    answer: str = ""
    dialect: str = ""
    audio: str = ""
    standard_audio: str = Field("", validation_alias=AliasChoices("standard audio", "audio standard"))


def _read_dialect_side(path: Path, standard: bool) -> list[Row]:
    """A dialect row is one question spoken in two ways. Returns one side, as official question rows."""
    if path.suffix.lower() in (".csv", ".tsv"):
        rows = read_table(path, ["id", "question"], otherwise=["qid", "question"])
    else:
        rows = read_rows(path)
    filled = ({heading(k): v for k, v in row.fields.items() if v not in (None, "")} for row in rows)
    pairs = [
        (row, replace(row, fields=own).parse(_DialectRow)) for row, own in zip(rows, filled, strict=True)
    ]
    has_answers = any(pair.answer for _, pair in pairs)
    side = []
    for row, pair in pairs:
        if has_answers and not pair.answer:
            raise row.error("this row has no answer, and others have. Give every row an answer, or none.")
        if pair.audio and pair.audio == pair.standard_audio:
            raise row.error("audio and standard_audio are the same file. Give a recording of each.")
        audio = (pair.standard_audio if standard else pair.audio).replace("\\", "/")
        fields = {"Qid": pair.id, "Question": pair.question, "Answer": pair.answer, "Category": pair.dialect}
        side.append(replace(row, fields=fields | {"Audio": audio}))
    return side


SAMPLE_PREFIX = "sample_"  # It keeps replies to the samples from being scored against real questions.
INSTRUCTION = "instruction_following"
SETS = (
    "knowledge",
    "reasoning",
    "creativity",
    "single_round",
    "multi_round",
    INSTRUCTION,
    "emotion",
    "safety",
    "robust",
)
# Code-switching comes from the Mandarin edition, and dialect from the user. Neither is part of `overall`.
CODE_SWITCHING = ("cs_knowledge", "cs_knowledge_en", "cs_open_ended")
DIALECT = ("dialect", "dialect_standard")
PAIRED = (*CODE_SWITCHING, *DIALECT)
BASELINES = {"cs_knowledge": "cs_knowledge_en", "dialect": "dialect_standard"}
# The kinds of instruction that ask for a sentence to be said back, and what else each one checks.
REPEATS = {
    "Plain repeat": (),
    "With emotion": ("emotion",),
    "With speed": ("speed",),
    "With speed & emotion": ("emotion", "speed"),
}

_ID = re.compile(r"(?P<set>\w+)-(?:(?P<condition>[\w.-]+)-)?(?P<number>[0-9]{1,9})")
_NEEDED = {
    "knowledge": ["Answer"],
    "reasoning": ["Answer"],
    "creativity": ["Category"],
    "multi_round": ["Answer", "Context"],
    INSTRUCTION: ["Category"],
    "emotion": ["Question_emo", "Score"],
    "cs_knowledge": ["Answer_zh", "Answer_en"],
    "cs_knowledge_en": ["Answer"],
    "cs_open_ended": ["Answer"],
}
_KINDS = {"creativity": [*rules.CREATIVITY], INSTRUCTION: [*REPEATS, *rules.INSTRUCTIONS]}


class Key(NamedTuple):
    """Ids are matched without their first word, since chat-007 is also used for single_round-007."""

    condition: str  # a robustness condition, or the whole id of a dialect question, which may be any text
    number: int


class Turn(BaseModel):
    role: Literal["user", "assistant"] = Field(alias="from")
    value: str


class SpokenQuestion(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str = Field(alias="Qid")
    text: str = Field(alias="Question")
    audio: str = Field("", alias="Audio")
    answer: str = Field("", validation_alias=AliasChoices("Answer", "Answer_en"))
    mandarin_answer: str = Field("", alias="Answer_zh")
    category: str = Field("", alias="Category")
    subcategory: str | None = Field(None, alias="Sub-category")
    topic: str = Field("", alias="Topic")
    source: str = Field("", alias="Source")
    context: list[Turn] = Field([], alias="Context")
    felt: str = Field("", alias="Question_emo")
    asked_emotion: str | None = Field(None, alias="Text_emo")
    ratings: list[Annotated[float, Field(ge=1, le=5)]] = Field([], alias="Score", min_length=5, max_length=5)

    @property
    def kind(self) -> str:
        return self.subcategory or self.category

    @property
    def target(self) -> str:
        """The sentence to be said back."""
        return self.text.partition(".")[2]

    @property
    def named_emotion(self) -> str | None:
        return next((name for name in EMOTIONS if name in self.text.lower()), None)

    @property
    def named_speed(self) -> str | None:
        return next((word for word in ("twice", "half") if word in self.text.partition(".")[0].lower()), None)


@dataclass
class QuestionBank:
    """The questions of one copy of the benchmark. A set is read when it is first asked for."""

    folder: Path
    is_sample: bool = False
    _sets: dict[str, dict[Key, SpokenQuestion]] = field(default_factory=dict)

    @property
    def sets(self) -> tuple[str, ...]:
        """We cannot score the Mandarin edition's other sets, although they have the English sets' names."""
        return PAIRED if find_file(self.folder, "chinese_knowledge") else (*SETS, *PAIRED)

    def of(self, name: str) -> dict[Key, SpokenQuestion]:
        """Empty when the set's file is absent."""
        if name not in self._sets:
            path = _question_file(self.folder, name)
            self._sets[name] = _read_questions(path, name) if path else {}
        return self._sets[name]

    def find(self, name: str, key: Key) -> SpokenQuestion | None:
        if name == "robust" and not self.of(name):  # every condition asks the same questions
            return self.of("robust_clean").get(Key("", key.number))
        return self.of(name).get(key)

    def audio(self, question: SpokenQuestion) -> Path:
        """The spoken question's file or, if it is missing, the path at which it is expected."""
        home = self.folder.absolute()
        roots = [home.parent / "audio", home / "audio", home]
        places = [root / question.audio for root in roots]
        return next((path for path in places if path.is_file()), places[0 if home.name == "json" else 1])


def open_bank(data: Path) -> QuestionBank:
    if not data.is_dir():
        raise InputError(f"{data}: no such folder. Give --data the VocalBench repository or its json folder.")
    for folder in (data / "json", data):
        if any(_question_file(folder, name) for name in (*SETS, *PAIRED, "robust_clean")):
            return QuestionBank(folder)
    raise InputError(
        f"{data}: there are no question files here, such as knowledge.json or dialect.csv. "
        "Give --data the VocalBench repository or its json folder."
    )


def names_of(name: str) -> tuple[str, ...]:
    """The official scripts call one set by two names. The first is the one that `run` writes."""
    return ("instruction", INSTRUCTION) if name == INSTRUCTION else (name,)


def find_file(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for stem in names_of(name) for suffix in (".json", ".jsonl"))
    return next((path for path in paths if path.is_file()), None)


def _question_file(folder: Path, name: str) -> Path | None:
    if name not in DIALECT:
        return find_file(folder, name)
    found = sorted(path for path in folder.glob("*") if path.name.lower() in _DIALECT_FILES)
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def id_of(row: Row) -> str:
    if (name := row.fields.get("question_id", row.fields.get("Qid"))) is None:
        raise row.error(f"this row needs 'question_id' or 'Qid'. It has: {', '.join(row.fields) or 'none'}.")
    return str(name).strip()


def key_of(row: Row, name: str) -> Key:
    if name in DIALECT:
        return Key(id_of(row), 0)
    if not (parts := _ID.fullmatch(id_of(row))):
        raise row.error(
            f"'{id_of(row)}' is not an id like knowledge-0007 or robust-white_noise-snr_5-007. "
            "Give the question's Qid."
        )
    condition = (parts["condition"] or "").replace("dropping_0.", "dropping_")  # as the revised scripts say
    return Key(condition, int(parts["number"]))


def _read_questions(path: Path, name: str) -> dict[Key, SpokenQuestion]:
    questions: dict[Key, SpokenQuestion] = {}
    for row in _read_dialect_side(path, name == "dialect_standard") if name in DIALECT else read_rows(path):
        question = row.parse(SpokenQuestion)
        for needed in _NEEDED.get(name, []):
            if str(row.fields.get(needed, "")).strip() == "":
                raise row.error(f"a question of the {name} set needs '{needed}'.")
        if (kinds := _KINDS.get(name)) and question.kind not in kinds:
            raise row.error(f"there is no category '{question.kind}'. {suggest(question.kind, kinds)}")
        if name == INSTRUCTION and question.kind in REPEATS:
            _check_repeat(row, question)
        if questions.setdefault(key_of(row, name), question) is not question:
            raise row.error(f"{question.id} is in this file twice. Keep one.")
    return questions


def _check_repeat(row: Row, question: SpokenQuestion) -> None:
    checks = REPEATS[question.kind]
    if not question.target.strip():
        raise row.error("the sentence to be said back must follow the question's first full stop.")
    if "speed" in checks and not question.named_speed:
        raise row.error("the question's first sentence must say 'twice' or 'half'.")
    if "emotion" in checks and not (question.named_emotion and question.asked_emotion in EMOTIONS):
        raise row.error(f"the question and its 'Text_emo' must name one of: {', '.join(EMOTIONS)}.")


_TRANSCRIPT_FIELDS = AliasChoices("asr_pred", "Response_hyp", "Pred_ASR")
# For each kind of stored result, the suffixes that may follow the set's name in its file name.
_RESULT_FILES = {"judge": ["", "_semantic"], "final": ["_final"], "acoustic": ["_acoustic_norm", "_acoustic"]}


class ReplyRow(BaseModel):
    """A row of any of the official files, under either protocol's field names."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    text: str | None = Field(None, validation_alias=AliasChoices("prediction", "Response", "Prediction"))
    transcript: str | None = Field(None, validation_alias=_TRANSCRIPT_FIELDS)
    fcl_ms: float | None = None
    rtf: float | None = None


@dataclass
class ScoredReply:
    id: str
    key: Key
    question: SpokenQuestion | None  # None when the set's question file is absent
    said: ReplyRow
    wav: Path | None
    verdicts: dict[str, Row] = field(default_factory=dict)  # its rows under result/, by kind
    scores: dict[str, Any] = field(default_factory=dict)  # what the results show for it

    @property
    def has_speech(self) -> bool:
        return self.wav is not None or self.said.transcript is not None


def speaks(replies: list[ScoredReply]) -> bool:
    """False for a set that was answered in text alone."""
    return any(reply.has_speech for reply in replies)


def read_set(folder: Path, name: str, bank: QuestionBank, results: BenchResults) -> list[ScoredReply]:
    """Empty when the folder holds nothing for this set."""
    transcribed = _rows_by_key(folder / "json_asr", name, [""], results)
    written = _rows_by_key(folder / "json", name, [""], results)
    verdicts = {
        kind: _rows_by_key(folder / "result", name, ends, results) for kind, ends in _RESULT_FILES.items()
    }
    responses = {**transcribed, **{key: row for key, row in written.items() if key not in transcribed}}
    rows = responses or verdicts["judge"] or verdicts["final"] or verdicts["acoustic"]
    if not rows:
        return []

    has_questions = bool(bank.of(name) or (name == "robust" and bank.of("robust_clean")))
    replies, unknown, changed, textless = [], [], [], []
    for key, row in rows.items():
        _check_origin(row, bank)
        question, said = bank.find(name, key), row.parse(ReplyRow)
        if has_questions and question is None:
            unknown.append(f"{id_of(row)} ({row.place})")
            continue
        if responses and said.text is None:
            if not row.fields.keys() & {"prediction", "Response"}:
                raise row.error(f"this row needs 'prediction' or 'Response', not {', '.join(row.fields)}.")
            textless.append(id_of(row))
        if key in transcribed and key in written:
            first = written[key].parse(ReplyRow)
            said.fcl_ms, said.rtf = first.fcl_ms, first.rtf
            if (first.text or "").split() != (said.text or "").split():
                changed.append(id_of(row))
        own = {kind: found[key] for kind, found in verdicts.items() if key in found}
        replies.append(ScoredReply(id_of(row), key, question, said, _wav(folder, name, id_of(row), key), own))

    missing = [question.id for key, question in bank.of(name).items() if key not in rows]
    orphans = [id_of(row) for found in verdicts.values() for key, row in found.items() if key not in rows]
    results.problem("missing_responses", missing, f"{name} questions have no response, and are left out")
    results.problem("unknown_responses", unknown, f"{name} responses match no question, and are left out")
    results.problem("unused_verdicts", orphans, f"stored {name} results match no response")
    results.problem("missing_texts", textless, f"{name} responses have no text")
    results.problem("changed_responses", changed, f"{name} texts differ in json/, so json_asr/ is used")
    if speaks(replies) and name not in PAIRED:
        mute = [reply.id for reply in replies if not reply.has_speech]
        empty = [reply.id for reply in replies if reply.said.transcript == ""]
        results.problem("missing_wavs", mute, f"{name} responses have no WAV or transcript to score")
        what = f"stored {name} transcripts are empty, which may hide a missing WAV; they count as silence"
        results.problem("empty_transcripts", empty, what)
    return replies


def _rows_by_key(folder: Path, name: str, endings: list[str], results: BenchResults) -> dict[Key, Row]:
    if not (path := next(filter(None, (find_file(folder, name + ending) for ending in endings)), None)):
        return {}
    rows = read_rows(path)
    first, _ = first_of_each(rows, lambda row: key_of(row, name))
    repeats = [f"{id_of(row)} ({row.place})" for row in rows if first[key_of(row, name)] is not row]
    results.problem("duplicate_responses", repeats, "rows repeat an id, and only the first is used")
    return first


def _check_origin(row: Row, bank: QuestionBank) -> None:
    if id_of(row).startswith(SAMPLE_PREFIX) and not bank.is_sample:
        raise row.error("this answers a sample question. Leave out --data.")
    if bank.is_sample and not id_of(row).startswith(SAMPLE_PREFIX):
        raise row.error("this does not answer a sample question. Give --data the VocalBench repository.")


def _wav(folder: Path, name: str, reply_id: str, key: Key) -> Path | None:
    files = [f"{reply_id}.wav"] if key.condition else [f"{reply_id}.wav", f"{key.number}_pred.wav"]
    paths = (folder / "wav" / stem / file for stem in names_of(name) for file in files)
    return next((path for path in paths if path.is_file()), None)
