"""Reconciles the text that an agent says it spoke with what a recogniser heard in its audio."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, product
from typing import TYPE_CHECKING, NamedTuple

from jellyfish import metaphone

from duplex_sim.checks.languages import language_of
from duplex_sim.checks.matching import HOMOPHONES
from duplex_sim.checks.tokens import DIGIT_NAMES, HUM, Gap, Token, readings

if TYPE_CHECKING:
    from rapidfuzz.distance import MatchingBlock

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
    plain, original = (_merged(parts, *sources) for sources in ((None, None), (text, recognised)))
    # The words are shown as they were written, unless that would change how a check reads them.
    words = [[token.text for token in tokens] for tokens in readings(original, rules)]
    return original if [token.text for token in readings(plain, rules)[0]] in words else plain


class _Part(NamedTuple):
    own: list[Token]
    heard: list[Token]
    agrees: bool


def _merged(parts: Sequence[_Part], text: str | None, recognised: str | None) -> str:
    """Each part from the source that stands. A source whose original is not given stays normalised."""
    own = _Source([token for part in parts for token in part.own], text)
    heard = _Source([token for part in parts for token in part.heard], recognised)
    merged, own_at, heard_at = "", 0, 0
    for agrees, group in groupby((part for part in parts if part.own or part.heard), lambda p: p.agrees):
        run = list(group)
        own_end, heard_end = own_at + sum(len(p.own) for p in run), heard_at + sum(len(p.heard) for p in run)
        source, start, end = (own, own_at, own_end) if agrees else (heard, heard_at, heard_end)
        if start < end:  # two words that meet where the source changes need a space
            is_one_number = source.tokens[start].gap == Gap.NONE and merged[-1:].isdigit()
            merged += " " * (merged[-1:].isalnum() and not is_one_number) + source.written(start, end)
        own_at, heard_at = own_end, heard_end
    return merged.strip()


class _Source:
    """Finds the original words of a stretch of tokens, such as "I've" for "I have"."""

    def __init__(self, tokens: list[Token], original: str | None) -> None:
        self.tokens, self._plain = tokens, "".join(token.written for token in tokens)
        self._offsets = [0, *accumulate(len(token.written) for token in tokens)]
        self._original = original or self._plain
        words = [list(re.finditer(r"\S+\s*", each)) for each in (self._plain, self._original)]
        # Both texts can be cut at each end of a word that normalising left alone.
        self._cuts = [(0, 0), (len(self._plain), len(self._original))]
        for block in _shared_runs(*([word[0].strip() for word in each] for each in words)):
            for step in range(block.size):
                self._cuts += zip(
                    words[0][block.a + step].span(), words[1][block.b + step].span(), strict=True
                )

    def written(self, start: int, end: int) -> str:
        start, end = self._offsets[start], self._offsets[end]
        if not (cuts := sorted(cut for cut in self._cuts if start <= cut[0] <= end)):
            return self._plain[start:end]
        (left, first), (right, last) = cuts[0], cuts[-1]
        return self._plain[start:left] + self._original[first:last] + self._plain[right:end]


def _shared_runs(one: list[str], other: list[str]) -> "list[MatchingBlock]":
    from rapidfuzz.distance import Indel  # It is slow to load, and many commands compare no words.

    return Indel.opcodes(one, other).as_matching_blocks()


def _overruled(parts: Sequence[_Part]) -> int:
    return sum(max(len(part.own), len(part.heard)) for part in parts if not part.agrees)


def _compared(own: list[Token], heard: list[Token], cut: bool) -> Iterator[_Part]:
    own_at = heard_at = 0
    for block in _shared_runs([t.text for t in own], [t.text for t in heard]):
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
    from rapidfuzz.distance import Indel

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
