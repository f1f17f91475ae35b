"""Timed words for `output.json`. The words are the agent's own or Whisper's; the times are our tracker's."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks.full_duplex_bench import corrected
from duplex_sim.benchmarks.full_duplex_bench.compatible import Word
from duplex_sim.benchmarks.full_duplex_bench.folders import (
    CLEAN,
    OUTPUT,
    TRANSCRIPT,
    Transcript,
    transcribed_from,
)
from duplex_sim.checks.evidence import Segment
from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import Span, close_gaps, touching
from duplex_sim.models.recognition import RECOGNISER_MARGIN, Recogniser
from duplex_sim.storage import write_atomically
from duplex_sim.timebase import to_s

OWN_TEXT = "the agent's own text"


def timed(segments: Sequence[Segment], speech: Sequence[Span], source: str, since: int = 0) -> Transcript:
    """Only what sounds after `since`, as if the audio had been cut there."""
    placed = [word for segment in segments for word in _spread(segment, speech)]
    words = [
        Word(text, to_s(max(since, s.start)), to_s(s.end)) for s, text in sorted(placed) if s.end > since
    ]
    return Transcript.of(words, f"{source}, timed by duplex-sim's tracker")


def write(path: Path, transcript: Transcript) -> None:
    write_atomically(path, transcript.model_dump_json(indent=1, ensure_ascii=True))


def complete(sample: Path, recogniser: Recogniser) -> None:
    """Writes the transcripts that the sample lacks. Raises ModelUnavailable."""
    for prefix in ("", CLEAN):
        output, path = sample / (prefix + OUTPUT), sample / (prefix + TRANSCRIPT)
        if output.exists() and not path.exists():
            write(path, _recognise(read_mono(output), transcribed_from(sample), recogniser))


def _recognise(output: Samples, since: int, recogniser: Recogniser) -> Transcript:
    speech = [Span(max(since, start), end) for start, end in corrected.track(output).speech if end > since]
    segments = [
        Segment(
            span,
            recogniser.transcribe(
                output[max(since, span.start - RECOGNISER_MARGIN) : span.end + RECOGNISER_MARGIN]
            ),
        )
        for span in close_gaps(speech, BREATH)
    ]
    return timed(segments, speech, recogniser.model, since)


def _spread(segment: Segment, speech: Sequence[Span]) -> list[tuple[Span, str]]:
    """Shares the speech out among the words by their lengths. Only the first and last edges are measured."""
    within = segment.span
    spans = [Span(max(s.start, within.start), min(s.end, within.end)) for s in touching(speech, within)]
    words = segment.heard.split()
    if not spans or not words:
        return []
    per_letter = sum(span.length for span in spans) / sum(map(len, words))

    def position(letters: int) -> int:
        left = round(letters * per_letter)
        for span in spans:
            if left <= span.length:
                return span.start + left
            left -= span.length
        return spans[-1].end

    edges = map(position, itertools.accumulate(map(len, words), initial=0))
    placed = []
    for word, (start, end) in zip(words, itertools.pairwise(edges), strict=True):
        # A word that would straddle a silence goes to the side that holds more of it.
        home = max(spans, key=Span(start, end).overlap)
        placed.append((Span(max(start, home.start), min(end, home.end)), word))
    return placed
