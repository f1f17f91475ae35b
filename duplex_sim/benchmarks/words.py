"""Transcribes responses' audio files, normalises text as Whisper does, and counts word errors."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.errors import InputError, require
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.recognition import Recogniser
from duplex_sim.progress import Progress, counter
from duplex_sim.speech import speech_in
from duplex_sim.timebase import from_ms

_NOT_IN_WHISPER = ("cause", "kinda", "sorta", "dunno")  # The package rewrites these, and Whisper does not.


class WordErrors(NamedTuple):
    edits: int
    length: int  # of the reference

    @property
    def rate(self) -> float | None:
        """A fraction, which may exceed 1. None for an empty reference."""
        return self.edits / self.length if self.length else None


def word_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> WordErrors:
    """The edit distance between two lists of tokens."""
    return WordErrors(Levenshtein.distance(reference, hypothesis), len(reference))


def normalise_basic(text: str) -> str:
    """Lower case, without punctuation or bracketed spans. For any language."""
    return str(_normaliser("basic")(text)).strip()


def normalise_english(text: str) -> str:
    """As `normalise_basic`, with numbers, contractions and spellings made uniform."""
    return str(_normaliser("english")(text)).strip()


@functools.cache
def _normaliser(kind: str) -> Any:
    module = require(f"whisper_normalizer.{kind}", "bench", "Normalising text")
    if kind == "basic":
        return module.BasicTextNormalizer()
    normaliser = module.EnglishTextNormalizer()
    for word in _NOT_IN_WHISPER:
        normaliser.replacers.pop(rf"\b{word}\b", None)
    return normaliser


_MARGIN = from_ms(250)  # of audio around the speech that the recogniser gets


def spoken_part(samples: Samples) -> Samples:
    """Trims the silence at both ends. Audio without speech becomes empty, or Whisper would invent words."""
    if not (speech := speech_in(samples)):
        return samples[:0]
    return samples[max(0, speech[0].start - _MARGIN) : speech[-1].end + _MARGIN]


def transcribe_files(
    jobs: Sequence[tuple[Path, Recogniser]], problem: str, results: BenchResults, progress: Progress | None
) -> list[str | None]:
    """A file that cannot be read gets None, and is counted in `results` under the name `problem`."""
    step, texts, unreadable = counter(progress, "Transcribing", len(jobs)), list[str | None](), []
    for path, recogniser in jobs:
        try:
            texts.append(recogniser.transcribe(spoken_part(read_mono(path))))
        except ModelUnavailable as error:
            # Drop the earlier transcripts too, or the score would rest on silent and cached files alone.
            results.note(f"{len(jobs)} spoken responses are not scored. {error} See --recogniser.")
            return [None] * len(jobs)
        except InputError as error:
            texts.append(None)
            unreadable.append(str(error))
        step()
    results.problem(problem, unreadable, "audio files cannot be read, and are not scored")
    return texts
