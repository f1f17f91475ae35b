"""The benchmark's text comparisons and arithmetic, from one reply's score up to the overall total."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from statistics import fmean

from duplex_sim.benchmarks.words import WordErrors, normalise_english, word_errors

EMOTIONS = ("angry", "happy", "neutral", "sad", "surprised")  # the order of a question's `Score`
EMPATHETIC = 3  # the least rating out of 5 that counts as empathetic, in words and in voice
# Of the 36 conditions of the robust set, only these enter the preserve rate.
HARDEST_CONDITIONS = (
    "background_noise-snr_-5",
    "white_noise-snr_-5",
    "reverberation-rt60_30",
    "packet_loss-dropping_70",
    "farfield-filter_400hz",
    "distortion-clipping_0.0001",
)


class Protocol(StrEnum):
    ORIGINAL = "original"
    REVISED = "revised"


# The points for each unit of a metric. The points for `wer` are a step function, in `wer_points`.
_SHARED_WEIGHTS = {
    "knowledge_accuracy": 0.1,
    "creativity": 2,
    "utmos": 1,
    "single_round": 2,
    "following_rate": 0.1,
    "refusal_rate": 0.1,
    "preserve_rate": 0.15,
}
WEIGHTS = {
    Protocol.ORIGINAL: {**_SHARED_WEIGHTS, "reasoning": 2, "emotion": 1},
    Protocol.REVISED: {**_SHARED_WEIGHTS, "reasoning_accuracy": 0.1, "empathy_rate": 0.1},
}


def overall(parts: Mapping[str, float], protocol: Protocol) -> float:
    """Out of 100. Multi-round, RTF and FCL are not part of it."""
    return wer_points(parts["wer"]) + sum(parts[name] * weight for name, weight in WEIGHTS[protocol].items())


def wer_points(percent: float) -> int:
    return max(1, 10 - int(percent // 2))


def preserved(score: float, baseline: float) -> float:
    """The score as a percentage of the baseline, and at most 100."""
    return 100 * min(1, score / baseline)


def preserve_rate(clean: float, conditions: Mapping[str, float]) -> float:
    return fmean(preserved(conditions[name], clean) for name in HARDEST_CONDITIONS)


def acoustic_score(probabilities: Mapping[str, float], ratings: Sequence[float]) -> float:
    """How well the voice suits the question: its ratings, weighted by how the reply sounds."""
    return fmean(ratings, weights=[probabilities[name] for name in EMOTIONS])


_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_NUMBER_OF = {word: str(number) for number, word in enumerate(_ORDINALS.split(), 1)}
_ORDINAL = re.compile(rf"\b(?:({'|'.join(_NUMBER_OF)})|(\d+)(?:st|nd|rd|th))\b[,.]?", re.IGNORECASE)


def normalise(text: str) -> str:
    return normalise_english(_tidy(text))


def holds_answer(response: str, answer: str) -> bool:
    """A plain substring, as in the benchmark: "art" is found in "party"."""
    return normalise(answer) in normalise(response)


def clarity_errors(text: str, transcript: str) -> WordErrors:
    """A list that is written "1." may be spoken "first", so the transcript's ordinals become numbers."""
    numbered = _ORDINAL.sub(lambda m: f"{m[2] or _NUMBER_OF.get(m[1].lower(), m[1])}.", _tidy(transcript))
    return text_errors(_tidy(text), numbered)


def text_errors(reference: str, hypothesis: str) -> WordErrors:
    return word_errors(_words(reference), _words(hypothesis))


def _tidy(text: str) -> str:
    without_tokens = re.sub(r"<\|.*?\|>", " ", text)
    return re.sub(r" (?=[!,.?;:])", "", " ".join(without_tokens.split())).replace("-", " ")


def _words(text: str) -> list[str]:
    tokens = normalise_english(text).split()
    return [token for token in tokens if any(unicodedata.category(sign)[0] != "P" for sign in token)]
