"""Reconciles the text that an agent says it spoke with what a recogniser heard in its audio."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from jellyfish import metaphone
from rapidfuzz.distance import Indel

from duplex_sim.checks.languages import language_of
from duplex_sim.checks.matching import HOMOPHONES
from duplex_sim.checks.tokens import DIGIT_NAMES, HUM, Gap, Token, readings

_ALIKE = 0.6  # the share of letters, or of consonant sounds, that a misheard stretch keeps
_CUT_WORDS = 2  # how far off the estimated end of a cut utterance may be
_SPOKEN = dict(zip("0123456789.", [*DIGIT_NAMES, "point"], strict=True))


def without_markup(text: str) -> str:
    """Voices leave out Markdown's symbols. If one is read out, the recogniser writes its name."""
    return " ".join(re.sub(r"[*`{}\[\]<>~]+|(?<!\S)#+(?!\w)|(?<!\w)_+|_+(?!\w)", "", text).split())


def heard_text(text: str, recognised: str, cut: bool = False, language: str | None = None) -> str:
    """The agent's `text`, with the recogniser's words in each stretch where those sound different.

    The recogniser may misspell, but it must hear something like each word, and no other number or day.
    """
    if not text.strip():
        return recognised
    if all(map(HUM.fullmatch, re.findall(r"\w+", text.casefold()))) and len(recognised.split()) <= 1:
        return text  # a recogniser gives a hum as any short word
    rules = language_of(text, language)
    pairs = product(readings(text, rules), readings(recognised, rules))
    parts = min((list(_compared(*pair, cut)) for pair in pairs), key=_overruled)
    if not _overruled(parts) and any(map(str.isalnum, recognised)):
        return text
    if 2 * _overruled(parts) >= sum(len(part.own) for part in parts):
        return recognised
    tokens = [token for part in parts for token in (part.own if part.agrees else part.heard)]
    written = [tokens[0].written] if tokens else []
    for before, token in pairwise(tokens):  # two words that meet where the source changes need a space
        is_one_number = token.gap == Gap.NONE and before.kind == "digit"
        written += [" " * (before.written[-1].isalnum() and not is_one_number), token.written]
    return "".join(written).strip()


class _Part(NamedTuple):
    own: list[Token]
    heard: list[Token]
    agrees: bool


def _overruled(parts: Sequence[_Part]) -> int:
    return sum(max(len(part.own), len(part.heard)) for part in parts if not part.agrees)


def _compared(own: list[Token], heard: list[Token], cut: bool) -> Iterator[_Part]:
    own_at = heard_at = 0
    for block in Indel.opcodes([t.text for t in own], [t.text for t in heard]).as_matching_blocks():
        one, other = own[own_at : block.a], heard[heard_at : block.b]
        at_the_cut = cut and not block.size and own_at > 0 and max(len(one), len(other)) <= _CUT_WORDS
        is_near = _is_misheard(one, other) or (at_the_cut and not any(token.is_exact for token in one))
        # Recognisers often lose the "n't" of "isn't", and that must not turn a refusal into a pass.
        is_near |= [token.kind for token in one] == ["negation"] and not any(t.is_exact for t in other)
        yield _Part(one, other, (is_near and not _contradicts(one, other)) or _runs_into_tens(one, other))
        own_at, heard_at = block.a + block.size, block.b + block.size
        yield _Part(own[block.a : own_at], heard[block.b : heard_at], True)


def _contradicts(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    """Whether the recogniser has another number, day, unit or letter there, or a negation."""
    own_kinds, heard_kinds = ({token.kind for token in tokens} for tokens in (own, heard))
    return bool(own_kinds & heard_kinds & {"digit", "weekday", "month", "unit", "letter"}) or (
        "negation" in heard_kinds - own_kinds
    )


def _runs_into_tens(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    """Whether the word after a round number was taken for its last digit, as in "80 Forest" and "84st"."""
    is_digit = [token.kind for token in heard] == ["digit"]
    return is_digit and len(own) == 2 and own[0].text == "0" and _is_misheard(own[1:], heard)


def _is_misheard(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    # Small words are spoken so faintly that a recogniser drops them, swaps them or writes a letter.
    if all(token.kind == "filler" for token in own) and all(
        t.kind == "filler" or (own and t.kind == "letter") for t in heard
    ):
        return True
    one, other = (
        "".join(_SPOKEN.get(same := HOMOPHONES.get(token.text, token.text), same) for token in tokens)
        for tokens in (own, heard)
    )
    sounds = [metaphone(one), metaphone(other)]
    alike = Indel.normalized_similarity(*sounds) if all(sounds) else 0
    return max(alike, Indel.normalized_similarity(one, other)) >= _ALIKE
