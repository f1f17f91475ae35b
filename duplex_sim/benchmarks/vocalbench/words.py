"""The benchmark's comparisons of text: knowledge answers, clarity and repeated sentences."""

import re
import unicodedata

from duplex_sim.benchmarks.text import WordErrors, normalise_english, word_errors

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
    return errors(_tidy(text), numbered)


def errors(reference: str, hypothesis: str) -> WordErrors:
    return word_errors(_words(reference), _words(hypothesis))


def _tidy(text: str) -> str:
    without_tokens = re.sub(r"<\|.*?\|>", " ", text)
    return re.sub(r" (?=[!,.?;:])", "", " ".join(without_tokens.split())).replace("-", " ")


def _words(text: str) -> list[str]:
    tokens = normalise_english(text).split()
    return [token for token in tokens if any(unicodedata.category(sign)[0] != "P" for sign in token)]
