"""Reads each part's data in its published layout, and pairs a model's responses with the references."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from duplex_sim.audio.files import AUDIO_SUFFIXES
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError
from duplex_sim.rows import Row, read_rows, read_table, read_text

Language = Literal["en", "zh"]

HAN = re.compile("[\u3400-\u9fff]")


def language_of(text: str) -> Language:
    return "zh" if HAN.search(text) else "en"


@dataclass(frozen=True)
class Task:
    id: str
    reference: str  # the transcript, the right answer, or the text to speak
    place: str  # the file and line that it came from
    audio: Path | None = None
    question: str = ""
    prompt_audio: Path | None = None  # the voice to imitate
    prompt_text: str = ""
    language: Language | None = None

    @property
    def lang(self) -> Language:
        return self.language or language_of(self.reference)


def read_tasks(part: str, data: Path) -> list[Task]:
    """`data` is the part's list, or a folder with the list somewhere inside."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder.")
    tasks: dict[str, Task] = {}
    for task in _READERS[part](data):
        if (first := tasks.setdefault(task.id, task)) is not task:
            raise InputError(f"{task.place}: '{task.id}' is also at {first.place}. Keep one.")
        if not task.id or not any(map(str.isalnum, task.reference)):
            raise InputError(f"{task.place}: this row needs both a name and a text.")
    if not tasks:
        raise InputError(f"{data}: no {part} items are in it.")
    return list(tasks.values())


def _find_list(data: Path, pattern: str) -> Path:
    if data.is_file():
        return data
    found = [path for path in sorted(data.rglob(pattern)) if not path.name.startswith(".")]
    if not found:
        raise InputError(f"{data}: there is no {pattern} in this folder. Give --data the list itself.")
    if len(found) > 1:
        raise InputError(f"{data}: give --data one of its lists: {', '.join(map(str, found[:5]))}.")
    return found[0]


def _split_lines(path: Path, separator: str | None) -> Iterator[tuple[str, list[str]]]:
    """The csv module would misread these lists, in which a lone quotation mark is part of the text."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if any(cells := [_unquoted(cell.strip()) for cell in line.split(separator)]):
            yield f"{path}:{number}", cells


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _is_audio(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def _librispeech(data: Path) -> Iterator[Task]:
    # A folder of several splits is never pooled: the evaluation is on test-clean.
    root = next((d for d in (data / "LibriSpeech/test-clean", data / "test-clean") if d.is_dir()), data)
    for path in [root] if root.is_file() else sorted(root.rglob("[!.]*.trans.txt")):
        for place, (name, *words) in _split_lines(path, None):
            yield Task(name, " ".join(words), place, path.with_name(f"{name}.flac"), language="en")


def _fleurs(data: Path) -> Iterator[Task]:
    root = next((d for d in (data / "data/cmn_hans_cn", data / "cmn_hans_cn") if d.is_dir()), data)
    path = _find_list(root, "test.tsv")
    folder = path.parent / path.stem  # The archive may have been unpacked in either place.
    folder = folder if folder.is_dir() else path.parent / "audio" / path.stem
    for place, cells in _split_lines(path, "\t"):
        if len(cells) < 4 or not _is_audio(cells[1]):
            raise InputError(
                f"{place}: a row needs an id, an audio file's name and two texts, with tabs between. "
                "This list has no header."
            )
        yield Task(cells[1].removesuffix(".wav"), cells[3], place, folder / cells[1])


def _llama_questions(data: Path) -> Iterator[Task]:
    path = _find_list(data, "llama_questions*.tsv")
    columns = ("questions", "answer", "wav filename")
    for row in read_table(path, columns):
        question, answer, name = (row.fields[column] for column in columns)
        yield Task(name.removesuffix(".wav"), answer, row.place, path.parent / name, question, language="en")


def _seed_tts(data: Path) -> Iterator[Task]:
    path = _find_list(data, "meta.lst")
    for place, cells in _split_lines(path, "|"):
        # The forms differ only in their number of fields, so a lost field or a stray | moves the audio path.
        match cells:
            case [name, prompt_text, prompt, text] if _is_audio(prompt) or not prompt:
                pass
            case [name, prompt_text, prompt, text, real] if _is_audio(prompt) and (
                _is_audio(real) or not real
            ):
                pass
            case [name, text, prompt] if _is_audio(prompt) or not prompt:
                prompt_text = ""
            case [name, text] if not _is_audio(text):
                prompt_text = prompt = ""
            case _:
                raise InputError(
                    f"{place}: write a row as name|prompt text|prompt.wav|text to speak, "
                    "with no | in a text, and no header."
                )
        voice = path.parent / prompt if prompt else None
        yield Task(name.removesuffix(".wav"), text, place, prompt_audio=voice, prompt_text=prompt_text)


class _ChatRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: int | str
    audio: str
    question: str
    reference: str


def _chat(data: Path) -> Iterator[Task]:
    path = _find_list(data, "chat.jsonl")
    for row in read_rows(path):
        chat = row.parse(_ChatRow)
        audio, language = path.parent / chat.audio, language_of(chat.question)
        yield Task(str(chat.id), chat.reference, row.place, audio, chat.question, language=language)


_READERS: dict[str, Callable[[Path], Iterator[Task]]] = {
    "librispeech": _librispeech,
    "fleurs": _fleurs,
    "llama-questions": _llama_questions,
    "seed-tts": _seed_tts,
    "chat": _chat,
}


RESPONSES = "responses.jsonl"

_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() or None if isinstance(word, str) else word)


@dataclass
class Pair:
    task: Task
    id: str | int  # as the file gave it
    hypothesis: str | None = None
    speech: Path | None = None


class _PairRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: int | str | None = None
    part: Annotated[str | None, _ANY_CASE] = None
    lang: Annotated[Language | None, _ANY_CASE] = None
    question: str = ""
    reference: str | None = None
    hypothesis: str | None = None
    audio: str | None = None  # the response as speech
    prompt_audio: str | None = None


def read_pairs(
    paths: Sequence[Path], part: str, tasks: Sequence[Task] | None, results: BenchResults
) -> list[Pair]:
    """With `tasks` from --data, the references come from there, and an unanswered task gets an empty pair."""
    known = None if tasks is None else {task.id: task for task in tasks}
    pairs, repeats, unknown = [], [], []
    seen: set[tuple[str, object]] = set()
    rows = (
        numbered for path in paths for numbered in enumerate(_response_rows(path, part, known is not None), 1)
    )
    for number, row in rows:
        given = row.parse(_PairRow)
        name = number if given.id is None else given.id
        if given.part not in (None, part):
            raise row.error(f"this is a response to {given.part}. Give --part {given.part}.")
        if not given.model_fields_set & {"hypothesis", "audio"}:
            raise row.error(f"this row needs 'hypothesis' or 'audio'. It has: {', '.join(row.fields)}.")
        if known is None:
            task = _task_from_row(row, given, str(name), part)
        elif given.id is None:
            raise row.error("this row needs 'id', to find it in --data.")
        elif (found := known.get(str(name).removesuffix(".wav"))) is None:
            unknown.append(name)
            continue
        else:
            task = found
        # Two files may number different items alike, so across files the reference must match too.
        keys = {(task.id, row.path), (task.id, task.reference)}
        if given.id is not None and keys & seen:
            repeats.append(f"{name} ({row.place})")
            continue
        seen |= keys
        speech = row.path.parent / given.audio if given.audio else None
        pairs.append(Pair(task, name, given.hypothesis, speech))
    answered = {pair.task.id for pair in pairs}
    pairs += [Pair(task, task.id) for task in tasks or () if task.id not in answered]
    results.problem(
        "duplicate_responses", repeats, "responses repeat an earlier one, which is the one scored"
    )
    results.problem("unknown_responses", unknown, "responses match nothing in --data, and are not scored")
    missing = [pair.id for pair in pairs if pair.hypothesis is None and pair.speech is None]
    results.problem("missing_responses", missing, "items have no response, and are not scored")
    return pairs


def stated_part(path: Path) -> str | None:
    """Returns the part that a run's responses belong to, or None for any other path."""
    file = path / RESPONSES if path.is_dir() else path
    return read_rows(file)[0].parse(_PairRow).part if file.name == RESPONSES and file.is_file() else None


def _response_rows(path: Path, part: str, has_list: bool) -> list[Row]:
    if not path.is_dir():
        return read_rows(path)
    if (path / RESPONSES).exists():
        return read_rows(path / RESPONSES)
    if part != "seed-tts":
        raise InputError(f"{path}: there is no {RESPONSES} in this folder. Give a file of pairs.")
    if not has_list:
        raise InputError(f"{path}: to score a folder of WAV files, give its list, as in --data en/meta.lst")
    if not (wavs := [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() == ".wav"]):
        raise InputError(f"{path}: there is no WAV file in this folder. Give the one that holds NAME.wav.")
    return [Row(wav, 1, {"id": wav.stem, "audio": wav.name}) for wav in wavs]


def _task_from_row(row: Row, given: _PairRow, name: str, part: str) -> Task:
    if given.reference is None:
        raise row.error(f"this row needs 'reference', or give --data. It has: {', '.join(row.fields)}.")
    if not any(map(str.isalnum, given.reference)):
        raise row.error("the reference has no words. Fill it in, or remove the row.")
    if part == "chat" and not given.question:
        raise row.error("this row needs 'question', for the judge to see.")
    voice = row.path.parent / given.prompt_audio if given.prompt_audio else None
    return Task(name, given.reference, row.place, None, given.question, voice, language=given.lang)
