"""Each part's data, read from its published layout."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from duplex_sim.benchmarks.flm_audio.text import Language, language_of
from duplex_sim.benchmarks.rows import read_rows, read_text
from duplex_sim.errors import InputError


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


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}:{number}", line


def _librispeech(data: Path) -> Iterator[Task]:
    # A folder of several splits is never pooled: the evaluation is on test-clean.
    root = next((d for d in (data / "LibriSpeech/test-clean", data / "test-clean") if d.is_dir()), data)
    for path in [root] if root.is_file() else sorted(root.rglob("[!.]*.trans.txt")):
        for place, line in _lines(path):
            name, *words = line.split()
            yield Task(name, " ".join(words), place, path.with_name(f"{name}.flac"), language="en")


def _fleurs(data: Path) -> Iterator[Task]:
    root = next((d for d in (data / "data/cmn_hans_cn", data / "cmn_hans_cn") if d.is_dir()), data)
    path = _the_list(root, "test.tsv")
    folder = path.parent / path.stem  # where the archive unpacks to depends on where that is done
    folder = folder if folder.is_dir() else path.parent / "audio" / path.stem
    for place, line in _lines(path):
        if len(cells := line.split("\t")) < 4:  # not the csv module: quotation marks are part of the text
            raise InputError(f"{place}: a row needs an id, a file name and two texts, with tabs between.")
        name = cells[1].strip()
        yield Task(name.removesuffix(".wav"), cells[3].strip(), place, folder / name)


def _llama_questions(data: Path) -> Iterator[Task]:
    path = _the_list(data, "llama_questions*.tsv")
    wanted = ("questions", "answer", "wav filename")
    columns: list[int] = []
    for place, line in _lines(path):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t"))]
        if not columns:
            if set(wanted) <= set(header := [cell.lower() for cell in cells]):
                columns = [header.index(name) for name in wanted]
        elif len(cells) <= max(columns):
            raise InputError(
                f"{place}: a row needs a question, an answer and a file name, with tabs between."
            )
        else:
            question, answer, name = (cells[column] for column in columns)
            yield Task(name.removesuffix(".wav"), answer, place, path.parent / name, question, language="en")
    if not columns:
        raise InputError(
            f"{path}:1: the header must be Questions, Answer and Wav Filename, with tabs between."
        )


def _seed_tts(data: Path) -> Iterator[Task]:
    path = _the_list(data, "meta.lst")
    for place, line in _lines(path):
        match [cell.strip() for cell in line.split("|")]:
            case [name, prompt_text, prompt, text] | [name, prompt_text, prompt, text, _]:
                pass
            case [name, text, prompt]:
                prompt_text = ""
            case [name, text]:
                prompt_text = prompt = ""
            case _:
                raise InputError(f"{place}: write a row as name|prompt text|prompt audio|text to speak.")
        voice = path.parent / prompt if prompt else None
        yield Task(name.removesuffix(".wav"), text, place, prompt_audio=voice, prompt_text=prompt_text)


class _ChatRow(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    audio: str
    question: str
    reference: str


def _chat(data: Path) -> Iterator[Task]:
    path = _the_list(data, "chat.jsonl")
    for row in read_rows(path):
        chat = row.parse(_ChatRow)
        audio, language = path.parent / chat.audio, language_of(chat.question)
        yield Task(chat.id, chat.reference, row.place, audio, chat.question, language=language)


_READERS: dict[str, Callable[[Path], Iterator[Task]]] = {
    "librispeech": _librispeech,
    "fleurs": _fleurs,
    "llama-questions": _llama_questions,
    "seed-tts": _seed_tts,
    "chat": _chat,
}
