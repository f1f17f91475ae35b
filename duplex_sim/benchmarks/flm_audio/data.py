"""Each part's data, read from its published layout."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from duplex_sim.audio.files import AUDIO_SUFFIXES
from duplex_sim.benchmarks.flm_audio.text import Language, language_of
from duplex_sim.errors import InputError
from duplex_sim.rows import read_rows, read_table, read_text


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


def _the_list(data: Path, pattern: str) -> Path:
    if data.is_file():
        return data
    found = [path for path in sorted(data.rglob(pattern)) if not path.name.startswith(".")]
    if not found:
        raise InputError(f"{data}: there is no {pattern} in this folder. Give --data the list itself.")
    if len(found) > 1:
        raise InputError(f"{data}: give --data one of its lists: {', '.join(map(str, found[:5]))}.")
    return found[0]


def _lines(path: Path, separator: str | None) -> Iterator[tuple[str, list[str]]]:
    """Not the csv module, since a lone quotation mark is part of the text in these lists."""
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
        for place, (name, *words) in _lines(path, None):
            yield Task(name, " ".join(words), place, path.with_name(f"{name}.flac"), language="en")


def _fleurs(data: Path) -> Iterator[Task]:
    root = next((d for d in (data / "data/cmn_hans_cn", data / "cmn_hans_cn") if d.is_dir()), data)
    path = _the_list(root, "test.tsv")
    folder = path.parent / path.stem  # where the archive unpacks to depends on where that is done
    folder = folder if folder.is_dir() else path.parent / "audio" / path.stem
    for place, cells in _lines(path, "\t"):
        if len(cells) < 4 or not _is_audio(cells[1]):
            raise InputError(
                f"{place}: a row needs an id, an audio file's name and two texts, with tabs between. "
                "This list has no header."
            )
        yield Task(cells[1].removesuffix(".wav"), cells[3], place, folder / cells[1])


def _llama_questions(data: Path) -> Iterator[Task]:
    path = _the_list(data, "llama_questions*.tsv")
    columns = ("questions", "answer", "wav filename")
    for row in read_table(path, columns):
        question, answer, name = (row.fields[column] for column in columns)
        yield Task(name.removesuffix(".wav"), answer, row.place, path.parent / name, question, language="en")


def _seed_tts(data: Path) -> Iterator[Task]:
    path = _the_list(data, "meta.lst")
    for place, cells in _lines(path, "|"):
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
    path = _the_list(data, "chat.jsonl")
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
