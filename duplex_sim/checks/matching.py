"""Whether given words are among those that were heard."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, permutations, product
from typing import NamedTuple

from jellyfish import metaphone
from rapidfuzz.distance import Indel

from duplex_sim.checks.tokens import DIGIT_NAMES, HUM, Gap, Token, readings

SOUNDS_LIKE_A_DIGIT = {"won": "1", "to": "2", "too": "2", "for": "4", "fore": "4", "ate": "8"}
_STARTS_A_CLAUSE = ("so", "but", "because", "if", "and")
_LONGEST_CLAUSE = 20  # tokens; it keeps the search linear in text that has no punctuation
_MOST_PARTS = 40  # of one word that is spelled out, or written as several
_MOST_REORDERED = 3  # items; four may be two pairs, as in "Monday, 3 pm, Friday, 5 pm"
_CORRECTS = ("sorry", "mean", "no", "actually", "rather")
_HEDGES = ("or", "maybe", "i")


def holds(text: str, heard: str, recognised: bool = False, affirmed: bool = False) -> bool:
    """Whether every word of `text` was heard in order, however numbers and punctuation are written.

    Other words of the same sentence may come between them, but no negation, and nothing inside a number.
    `recognised` says that `heard` is a recogniser's spelling, so that "for" may be "four".
    `affirmed` also refuses words that stand in a negated clause, as in "you are not booked".
    """
    pairs = product(readings(text), readings(heard))
    return any(not _Search(wanted, said, recognised, affirmed).fault() for wanted, said in pairs)


def readback_fault(text: str, heard: str, recognised: bool = False, may_miss: float = 0) -> str | None:
    """What is wrong with `heard` as a readback of `text`, if anything. Only filler may differ.

    `may_miss` is the share of the words that may be missing; never a number, day, name or negation.
    """
    faults = []
    for wanted, said in product(readings(text), readings(heard)):
        for order in _orders(wanted):
            fault = _Readback(order, said, recognised, affirmed=True).fault(may_miss)
            if not fault:
                return _rival_amount(wanted, said)
            faults.append(fault)
    return faults[0]


def _orders(wanted: list[Token]) -> Iterator[list[Token]]:
    """As dictated, and then with its items reordered: "insulin, 12 units" is "12 units of insulin"."""
    yield wanted
    starts = [
        at
        for at, (before, token) in enumerate(pairwise(wanted), 1)
        if token.gap > Gap.SPACE and token.kind != "negation" and not before.kind == token.kind != "word"
    ]
    items = [wanted[start:end] for start, end in pairwise([0, *starts, len(wanted)])]
    is_a_sequence = sum(len(item) == 1 for item in items) > 1  # such as "red, green, blue"
    if 1 < len(items) <= _MOST_REORDERED and not is_a_sequence:
        items = [[replace(item[0], gap=Gap.COMMA), *item[1:]] for item in items]
        yield from (list(chain(*order)) for order in list(permutations(items))[1:])


def _amounts(tokens: Sequence[Token]) -> Iterator[tuple[str, str, int, int]]:
    """Each number with the word that it counts, and where the two start and end."""
    start = 0
    for at, (before, token) in enumerate(pairwise(tokens), 1):
        if before.kind != "digit" or token.gap > Gap.SPACE:
            start = at
        elif token.kind != "digit":
            yield "".join(digit.text for digit in tokens[start:at]), token.text, start, at + 1


def _rival_amount(wanted: list[Token], heard: list[Token]) -> str | None:
    """Two amounts offered side by side, as in "12 units or 20 units", unless the right one corrects."""
    right = {(number, word) for number, word, _, _ in _amounts(wanted)}
    for (first, word, _, end), (second, other_word, start, _) in pairwise(_amounts(heard)):
        between = [token.text for token in heard[end:start]]
        is_beside = all(each in (*_CORRECTS, *_HEDGES) or HUM.fullmatch(each) for each in between)
        is_corrected = any(each in _CORRECTS for each in between)
        if word != other_word or not is_beside or (heard[start].gap == Gap.STOP and not is_corrected):
            continue
        if (first, word) in right and (second, word) not in right:
            return f'also has "{second} {word}"'
        if (second, word) in right and (first, word) not in right and not is_corrected:
            return f'also has "{first} {word}"'
    return None


def sounds_alike(one: str, other: str) -> bool:
    """Such as Smith and Smyth. Metaphone drops the vowels, so "Tim" needs telling from "Tom"."""

    def sound(word: str) -> tuple[str, int, list[str], list[str]]:
        vowels = re.findall("[aeiou]+", re.sub("e[ai]|ie", "ee", word).replace("y", "i"))
        return metaphone(word), len(vowels), vowels[:1], re.findall("[aou]$", word)

    return one == other or (one.isascii() and one.isalpha() and sound(one) == sound(other))


class _Search:
    """Finds the wanted tokens one by one, keeping every place in the heard ones where that could be."""

    def __init__(self, wanted: list[Token], heard: list[Token], recognised: bool, affirmed: bool) -> None:
        self.wanted, self.heard = wanted, heard
        self._recognised, self._affirmed = recognised, affirmed

    def fault(self, may_miss: float = 0) -> str | None:
        if not (wanted := self.wanted):
            return "cannot match a text that has no words"
        most_missed = int(may_miss * sum(token.gap > Gap.NONE for token in wanted) + 1e-9)
        # For each count of wanted tokens: where in the heard ones they can end, and with how few missed.
        reached: list[dict[int, int]] = [{0: 0}, *({} for _ in wanted)]
        for index, token in enumerate(wanted):
            steps = [
                (index + taken, end, missed)
                for start, missed in self._starts(index, reached[index])
                for taken, end in self._matches(index, start)
                if not self._is_extended(index + taken - 1, end - 1, 1)
            ]
            if not token.is_exact:
                steps += [(index + 1, end, n + 1) for end, n in reached[index].items() if n < most_missed]
            for count, end, missed in steps:
                reached[count][end] = min(missed, reached[count].get(end, missed))
            if not any(reached[index + 1 : index + 1 + _MOST_PARTS]):
                return self._lacks(index)
        if not any(end and not (self._affirmed and self._is_denied_after(end)) for end in reached[-1]):
            return "negates it" if any(reached[-1]) else self._lacks(0)
        return None

    def _lacks(self, index: int) -> str:
        word = self.wanted[index].word
        places = [at for at, token in enumerate(self.heard) if token.word.casefold() == word.casefold()]
        if places and all(map(self._is_denied_before, places)):
            return f'negates "{word}"'
        return f'has "{word}" out of order, or adds to it' if places else f'lacks "{word}"'

    def _starts(self, index: int, ends: dict[int, int]) -> Iterator[tuple[int, int]]:
        """Where a wanted token may begin, given where those before it ended."""
        skipping: int | None = None  # the fewest missed of the ends whose gap is still open
        for at in range(min(ends, default=len(self.heard)), len(self.heard)):
            options = [ends[at]] if at and at in ends and self._may_follow(index, at) else []
            if skipping is not None and self._may_resume(index, at):
                options.append(skipping)
            if 0 in ends and not (self._affirmed and self._is_denied_before(at)):
                options.append(ends[0])
            if options and not self._is_extended(index, at, -1):
                yield at, min(options)
            if at and at in ends:
                skipping = ends[at] if skipping is None else min(skipping, ends[at])
            if self.heard[at].kind == "negation" or not self._may_skip(index, at):
                skipping = None

    def _may_follow(self, index: int, at: int) -> bool:
        return True

    def _may_skip(self, index: int, at: int) -> bool:
        return self.heard[at].gap < Gap.STOP and not self._continues_a_run(index)

    def _may_resume(self, index: int, at: int) -> bool:
        return self.heard[at].gap < Gap.STOP

    def _continues_a_run(self, index: int) -> bool:
        """Whether this wanted token is inside a number or a spelled word."""
        token = self.wanted[index]
        same = index > 0 and token.kind == self.wanted[index - 1].kind
        return same and token.kind in ("digit", "letter") and token.gap < Gap.COMMA

    def _matches(self, index: int, at: int) -> Iterator[tuple[int, int]]:
        """How many wanted tokens are found at this place, and where they end."""
        wanted, heard = self.wanted[index], self.heard[at]
        if "digit" in (wanted.kind, heard.kind):
            if wanted.text == heard.text or self._stands_for_a_digit(index, at):
                yield 1, at + 1
        elif wanted.text == heard.text or (self._recognised and sounds_alike(wanted.text, heard.text)):
            yield 1, at + 1
        elif wanted.text[0] == heard.text[0]:  # "S M I T H" is "Smith", and "Green Valley" is "Greenvalley"
            one, other = _joined(self.wanted, index), _joined(self.heard, at)
            yield from ((one[text] - index, other[text]) for text in one.keys() & other.keys())

    def _stands_for_a_digit(self, index: int, at: int) -> bool:
        """Only beside its neighbours: "for people" is "four people", but "for calling" holds no number."""
        wanted, word = self.wanted[index], self.heard[at].text
        is_an_article = wanted.word == "1" and word in ("a", "an")
        if not (is_an_article or (self._recognised and SOUNDS_LIKE_A_DIGIT.get(word) == wanted.text)):
            return False
        following = self.heard[at + 1 : at + 2]
        if not following or following[0].gap > Gap.SPACE:
            return not is_an_article
        return any(token.text == following[0].text for token in self.wanted[index + 1 : index + 2])

    def _is_extended(self, index: int, at: int, side: int) -> bool:
        """Whether a number, spelling or day goes on to that side where the wanted one does not."""
        kind = self.wanted[index].kind
        if kind not in ("digit", "letter", "weekday") and self.heard[at].kind != "letter":
            return False
        kind = self.heard[at].kind if kind != "digit" else kind
        if 0 <= index + side < len(self.wanted) and self.wanted[index + side].kind == kind:
            return False
        return self._has_neighbour(at, side, kind)

    def _has_neighbour(self, at: int, side: int, kind: str) -> bool:
        heard, other = self.heard, at + side
        if not 0 <= other < len(heard) or heard[other].kind != kind:
            return False
        gap = heard[max(at, other)].gap
        if gap < Gap.COMMA or side < 0:
            return gap < Gap.STOP
        if heard[other].word.count(":") or (heard[at].word[-1].isalpha() and kind == "digit"):
            return False  # a time, or what follows a day of the month
        # After punctuation it may begin something else, as in "0192, 3 people".
        after = next((token for token in heard[other : other + _MOST_PARTS] if token.kind != kind), None)
        return after is None or after.gap > Gap.SPACE

    def _is_denied_before(self, at: int) -> bool:
        for place in range(at, max(0, at - _LONGEST_CLAUSE), -1):
            if self.heard[place].gap > Gap.SPACE or self.heard[place].text in _STARTS_A_CLAUSE:
                break
            if self.heard[place - 1].kind == "negation":
                return True
        return False

    def _is_denied_after(self, end: int) -> bool:
        """As in "Tuesday is not free", but not "Tuesday not Thursday"."""
        for at, token in enumerate(self.heard[end : end + _LONGEST_CLAUSE], end):
            if token.gap > Gap.SPACE or token.text in _STARTS_A_CLAUSE:
                break
            if token.word.casefold() == "not" and at > end:
                return True
        return False


class _Readback(_Search):
    """Filler is free, and other words may come only between the items that were dictated."""

    def __init__(self, wanted: list[Token], heard: list[Token], recognised: bool, affirmed: bool) -> None:
        kept = [index for index, token in enumerate(wanted) if token.kind != "filler"] or range(len(wanted))
        self._after_filler = [index > 0 and wanted[index - 1].kind == "filler" for index in kept]
        super().__init__([wanted[index] for index in kept], heard, recognised, affirmed)

    def _may_follow(self, index: int, at: int) -> bool:
        return not (self._after_filler[index] and self.heard[at].gap == Gap.NONE)  # "2 at 7" is not 27

    def _may_skip(self, index: int, at: int) -> bool:
        wanted, heard = self.wanted[index], self.heard[at]
        if self._continues_a_run(index) and not self._after_filler[index]:
            return heard.text == "then" or (heard.text == "and" and wanted.gap > Gap.NONE)
        if heard.kind == wanted.kind == "weekday":
            return False
        if heard.kind == wanted.kind == self.wanted[index - 1].kind == "digit":
            return False
        begins_an_item = wanted.gap > Gap.SPACE or self._after_filler[index] or wanted.kind == "digit"
        return heard.kind == "filler" or begins_an_item

    def _may_resume(self, index: int, at: int) -> bool:
        """A number that was not dictated must not count the word, as in "two large fries"."""
        before = self.heard[at - 1]
        return before.kind != "digit" or before.word == "1" or self.heard[at].gap > Gap.SPACE

    def _has_neighbour(self, at: int, side: int, kind: str) -> bool:
        beside = [self.heard[i] for i in (at + side, at + 2 * side) if 0 <= i < len(self.heard)]
        is_a_change = side < 0 and any(token.text == "from" for token in self.heard[max(0, at - 8) : at])
        links = ("or", "to") if kind == "digit" and not is_a_change else ("or",)
        hedges = len(beside) == 2 and beside[0].text in links and beside[1].kind == kind
        return hedges or super()._has_neighbour(at, side, kind)


def _joined(tokens: Sequence[Token], start: int) -> dict[str, int]:
    """The texts that the tokens from here make when they are joined, and where each ends."""
    texts, text = {}, ""
    for end, token in enumerate(tokens[start : start + _MOST_PARTS], start + 1):
        if token.kind == "digit" or (end > start + 2 and token.kind != "letter"):
            break
        text += token.text
        texts[text] = end
    return texts


_ALIKE = 0.6  # the share of letters, or of consonant sounds, that a misheard stretch keeps
_CUT_WORDS = 2  # how far off the estimated end of a cut utterance may be
_SPOKEN = dict(zip("0123456789.", [*DIGIT_NAMES, "point"], strict=True))


def heard_text(text: str, recognised: str, cut: bool = False) -> str:
    """`text` where the recogniser heard much the same, being the more exact, and else its words.

    The recogniser may misspell, but it must hear something like each word, and no other number or day.
    """
    if not text.strip():
        return recognised
    if all(map(HUM.fullmatch, re.findall(r"\w+", text.casefold()))) and len(recognised.split()) <= 1:
        return text  # a recogniser gives a hum as any short word
    pairs = product(readings(text), readings(recognised))
    parts = min((list(_compared(*pair, cut)) for pair in pairs), key=_overruled)
    if not _overruled(parts) and any(map(str.isalnum, recognised)):
        return text
    if 2 * _overruled(parts) >= sum(len(part.own) for part in parts):
        return recognised
    tokens = [token for part in parts for token in (part.own if part.agrees else part.heard)]
    spaced = (" " * (token.gap > Gap.NONE) + token.written.rstrip() for token in tokens)
    return "".join(spaced).strip()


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
        yield _Part(one, other, (is_near and not _contradicts(one, other)) or _runs_into_tens(one, other))
        own_at, heard_at = block.a + block.size, block.b + block.size
        yield _Part(own[block.a : own_at], heard[block.b : heard_at], True)


def _contradicts(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    """Whether the recogniser has another number, day, unit or letter there, or a negation."""
    own_kinds, heard_kinds = ({token.kind for token in tokens} for tokens in (own, heard))
    return bool(own_kinds & heard_kinds & {"digit", "weekday", "unit", "letter"}) or "negation" in heard_kinds


def _runs_into_tens(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    """Whether the word after a round number was taken for its last digit, as in "80 Forest" and "84st"."""
    is_digit = [token.kind for token in heard] == ["digit"]
    return is_digit and len(own) == 2 and own[0].text == "0" and _is_misheard(own[1:], heard)


def _is_misheard(own: Sequence[Token], heard: Sequence[Token]) -> bool:
    if all(token.kind == "filler" for token in (*own, *heard)):
        return True
    one, other = (
        "".join(_SPOKEN.get(SOUNDS_LIKE_A_DIGIT.get(token.text, token.text), token.text) for token in tokens)
        for tokens in (own, heard)
    )
    sounds = [metaphone(one), metaphone(other)]
    alike = Indel.normalized_similarity(*sounds) if all(sounds) else 0
    return max(alike, Indel.normalized_similarity(one, other)) >= _ALIKE
