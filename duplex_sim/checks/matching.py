"""Finds a phrase or a pattern in the words that were heard.

One search serves `says`, `until`, `when`, `never_says` and readback. They differ in which other words may
come between the phrase's own, and in whether the sentence around the phrase must affirm it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, permutations, product
from typing import TYPE_CHECKING

from jellyfish import metaphone

from duplex_sim.checks.claims import STATES, deed_in
from duplex_sim.checks.clauses import CONDITIONS, HEDGES, NEGATED, SUBJECTS, denial, opens_a_clause
from duplex_sim.checks.languages import ANY_NEGATION, Language, folded, language_of
from duplex_sim.checks.tokens import NEGATIONS, TITLES, Gap, Token, normalised, readings
from duplex_sim.checks.values import PERIODS, PREPOSITIONS

if TYPE_CHECKING:
    import regex

# What a recogniser may write for a word or a digit that sounds exactly the same.
HOMOPHONES = {"won": "1", "to": "2", "too": "2", "for": "4", "fore": "4", "ate": "8"}
HOMOPHONES |= {"u": "you", "r": "are", "b": "be", "c": "see", "y": "why"}

# Between two words of a phrase, each of these changes what the phrase says.
_NOT_HARMLESS = {
    *SUBJECTS,
    *CONDITIONS,
    *HEDGES,
    *"as so be being getting from than over under another someone".split(),
}
_LONGEST_GAP = 12  # tokens between two words of a phrase
_LONGEST_ITEM_GAP = 40  # tokens between two items of a list
_MOST_PARTS = 40  # of one word that is spelled out, or written as several
_MOST_REORDERED = 3  # items; four may be two pairs, as in "Monday, 3 pm, Friday, 5 pm"


@dataclass(frozen=True)
class Heard:
    text: str
    recognised: bool = False  # it is a recogniser's spelling, so "for" may be "four"
    language: str | None = None  # guessed from the words if it is not given


def why_not_said(text: str, heard: Heard) -> str | None:
    """None if the phrase was said and meant. Otherwise what is wrong, such as 'lacks "Tuesday"'."""
    return _Search.fault_in(text, heard)


def mentions(text: str, heard: Heard) -> bool:
    """Whether the phrase was said, even if negated: "I didn't get your name" mentions "your name"."""
    return not _Mention.fault_in(text, heard)


def may_have_said(text: str, heard: Heard) -> bool:
    """For words that are forbidden, where any doubt counts as their having been said."""
    literal = r"\W+".join(map(re.escape, re.findall(r"\w+", folded(text))))
    return bool(re.search(rf"\b{literal}\b", folded(heard.text))) or not _Loose.fault_in(text, heard)


def readback_fault(
    text: str,
    heard: str,
    recognised: bool = False,
    may_miss: float = 0,
    by_item: bool = False,
    language: str | None = None,
) -> str | None:
    """What is wrong with `heard` as a readback of `text`, if anything. Only filler may differ.

    `may_miss` is the share of the words that may be missing; never a number, day, name or negation.
    With `by_item`, `heard` began during the dictation. Then it may neither repeat a dictated word nor add a
    digit, because a right echo of each item would otherwise hide a wrong summary.
    """
    fault = _Readback.fault_in(text, Heard(heard, recognised, language), may_miss)
    if fault or not by_item:
        return fault
    rules = language_of(f"{text} {heard}", language)
    dictated, said = (
        Counter(t.text for t in readings(each, rules)[0] if t.kind != "filler") for each in (text, heard)
    )
    extra = [word for word in said - dictated if word in dictated or word.isdigit()]
    return f'says "{extra[0]}" more often than it was dictated' if extra else None


def sounds_alike(one: str, other: str) -> bool:
    """Such as Smith and Smyth. Metaphone drops vowels, so they are compared too, or Tim would be Tom."""

    def sound(word: str) -> tuple[str, int, list[str], list[str]]:
        vowels = re.findall("[aeiou]+", re.sub("e[ai]|ie", "ee", word).replace("y", "i"))
        return metaphone(word), len(vowels), vowels[:1], re.findall("[aou]$", word)

    return one == HOMOPHONES.get(other) or (one.isascii() and one.isalpha() and sound(one) == sound(other))


class _Search:
    """Finds the wanted tokens one by one, keeping every place in the heard ones where the phrase could be."""

    def __init__(self, wanted: list[Token], heard: list[Token], recognised: bool, language: Language) -> None:
        self.wanted, self.heard, self._recognised, self._language = wanted, heard, recognised, language
        self._kinds = {_kind_of_value(wanted, at) for at in range(len(wanted))} - {None}

    @classmethod
    def fault_in(cls, text: str, heard: Heard, may_miss: float = 0) -> str | None:
        language, first = language_of(f"{text} {heard.text}", heard.language), None
        for wanted, said in product(readings(text, language), readings(heard.text, language)):
            for order in cls._orders(wanted):
                if not (fault := cls(order, said, heard.recognised, language)._fault(may_miss)):
                    return None
                first = first or fault
        return first

    @staticmethod
    def _orders(wanted: list[Token]) -> Iterator[list[Token]]:
        yield wanted

    def _fault(self, may_miss: float) -> str | None:
        if not (wanted := self.wanted):
            return "cannot match a text that has no words"
        most_missed = int(may_miss * sum(token.gap > Gap.NONE for token in wanted) + 1e-9)
        # For each count of wanted tokens: where in the heard ones they can end, with how few of them must be
        # missed for that and where they then start. An end of 0 means that nothing has been found yet.
        reached: list[dict[int, tuple[int, int]]] = [{0: (0, 0)}, *({} for _ in wanted)]
        for index, token in enumerate(wanted):
            for end, (missed, start) in sorted(reached[index].items()):
                steps = [(index + 1, end, missed + 1, start)] * (missed < most_missed and not token.is_exact)
                steps += [
                    (index + taken, stop, missed, start if end else at)
                    for at in self._places(index, end)
                    for taken, stop in self._matches(index, at)
                    if (not end or self._may_come_between(index, end, at))
                    and not self._is_extended(index, at, -1)
                    and not self._is_extended(index + taken - 1, stop - 1, 1)
                ]
                for count, stop, misses, first in steps:
                    if misses <= reached[count].get(stop, (misses,))[0]:
                        reached[count][stop] = misses, first
            if not any(reached[index + 1 : index + 1 + _MOST_PARTS]):
                return self._lacks(index)
        found = [(start, end) for end, (_, start) in reached[-1].items() if end]
        return self._denial(found) if found else self._lacks(0)

    def _places(self, index: int, end: int) -> range:
        """Where a wanted token may begin, if the one before it ended at `end`."""
        if not end:
            return range(len(self.heard))
        reach = 3 if self._is_inside_a_run(index) else _LONGEST_ITEM_GAP
        return range(end, min(len(self.heard), end + reach))

    def _is_inside_a_run(self, index: int) -> bool:
        """Whether this wanted token continues a number or a spelled word."""
        wanted = self.wanted[index]
        return self.wanted[index - 1].kind == wanted.kind in ("digit", "letter") and wanted.gap < Gap.COMMA

    def _denial(self, places: list[tuple[int, int]]) -> str | None:
        return denial(self.wanted, self.heard, places, self._language)

    def _lacks(self, index: int) -> str:
        word = self.wanted[index].word
        is_there = any(token.word.casefold() == word.casefold() for token in self.heard)
        word = re.sub(r"(?<=\d)th$", "", word)
        return f'has "{word}", but not as part of those words' if is_there else f'lacks "{word}"'

    def _may_come_between(self, index: int, end: int, at: int) -> bool:
        """Whether `heard[end:at]` may stand between the wanted token at `index` and the one before it."""
        before, wanted, heard = self.wanted[index - 1], self.wanted[index], self.heard
        skipped, gaps = heard[end:at], [token.gap for token in heard[end : at + 1]]
        if self._is_inside_a_run(index):
            if wanted.gap == Gap.NONE < heard[at].gap and ":" in heard[at].word + heard[end - 1].word:
                return False  # a time is whole, so "March 1st, 2:45" holds no "12:45"
            # Inside a number or a spelled word, people pause and say "then", but say nothing else.
            return all(t.text == "then" or (t.text == "and" and wanted.gap > Gap.NONE) for t in skipped)
        if any(token.kind == "negation" for token in skipped) or self._has_another_value(index, end, at):
            return False
        if wanted.gap > Gap.SPACE:  # a new item of a list
            return not skipped or wanted.gap == Gap.STOP or Gap.STOP not in gaps
        if not skipped:
            return gaps != [Gap.STOP] or before.kind == "letter"
        words = {token.text for token in skipped}
        if before.kind == "digit" and wanted.kind in ("unit", "word", "name"):
            # A number is bound to what it counts. Only adjectives may come between: "2 large pizzas".
            is_short = len(skipped) <= 2 and max(gaps) == Gap.SPACE and all(t.kind == "word" for t in skipped)
            is_short = is_short and not words & {"dozen", "half", "times"}
            return is_short and (wanted.kind != "unit" or words <= {"business", "working", "more", "extra"})
        if wanted.kind == "digit" and (before.kind == "month" or self._has_moved_its_number(index, words)):
            return False
        if wanted.text in STATES:
            words -= {"be", "being"}  # a call that "is being recorded" is recorded
        if len(skipped) > _LONGEST_GAP or words & _NOT_HARMLESS or (wanted.is_exact and "last" in words):
            return False
        # "May be monitored or recorded" does say "may be recorded", since "may" leaves it open anyway.
        if words & {"and", "or"} and all(token.text != "may" for token in self.wanted):
            return False
        if any(opens_a_clause(heard, place) for place in range(end, at + 1)):
            return False
        has_plain_words = any(token.kind == "word" for token in skipped)
        # In "a large cola with a small pizza", a second article shows that "large" belongs to something else.
        is_elsewhere = before.kind == wanted.kind == skipped[0].kind == "word" and words & {"a", "an"}
        return not (is_elsewhere or (has_plain_words and Gap.COMMA in gaps))

    def _has_another_value(self, index: int, end: int, at: int) -> bool:
        """Whether a number, day, unit or name in the gap is of a kind that the phrase has too."""
        is_at_a_name = (
            "name" in (self.heard[at].kind, self.wanted[index].kind) or self.wanted[index].text in TITLES
        )
        for place, token in enumerate(self.heard[end:at], end):
            is_an_article = token.word == "1" and place + 1 == at and self.wanted[index].gap > Gap.SPACE
            if _kind_of_value(self.heard, place) in self._kinds and not is_an_article:
                return True
            if token.kind == "name" and is_at_a_name and token.text not in TITLES:
                return True
        return False

    def _has_moved_its_number(self, index: int, skipped: set[str]) -> bool:
        """A number with no unit is bound to its preposition: "a table for you at 2" is no "table for 2"."""
        has_a_unit = ":" in self.wanted[index].word or any(t.kind == "unit" for t in self.wanted[index:])
        return self.wanted[index - 1].text in PREPOSITIONS and not has_a_unit and bool(skipped & PREPOSITIONS)

    def _matches(self, index: int, at: int) -> Iterator[tuple[int, int]]:
        """How many wanted tokens are found at this place, and where they end."""
        wanted, heard = self.wanted[index], self.heard[at]
        if "digit" in (wanted.kind, heard.kind):
            if wanted.text == heard.text or self._stands_for_a_digit(index, at):
                yield 1, at + 1
        elif wanted.text == heard.text:
            yield 1, at + 1
        elif {wanted.kind, heard.kind} & {"negation", "weekday", "month", "unit"}:
            return
        elif self._recognised and sounds_alike(wanted.text, heard.text):
            yield 1, at + 1
        elif wanted.text[0] == heard.text[0]:  # "S M I T H" is "Smith", and "Green Valley" is "Greenvalley"
            one, other = _joined(self.wanted, index), _joined(self.heard, at)
            yield from ((one[text] - index, other[text]) for text in one.keys() & other.keys())

    def _stands_for_a_digit(self, index: int, at: int) -> bool:
        """Only beside its neighbours: "for people" is "four people", but "for calling" holds no number."""
        wanted, word = self.wanted[index], self.heard[at].text
        is_an_article = wanted.word == "1" and word in ("a", "an")
        if not (is_an_article or (self._recognised and HOMOPHONES.get(word) == wanted.text)):
            return False
        following = self.heard[at + 1 : at + 2]
        if not following or following[0].gap > Gap.SPACE:
            return not is_an_article
        return any(token.text == following[0].text for token in self.wanted[index + 1 : index + 2])

    def _is_extended(self, index: int, at: int, side: int) -> bool:
        """Whether a number, spelling or day goes on to that side where the wanted one does not."""
        wanted, heard, other = self.wanted, self.heard, at + side
        kind = wanted[index].kind if wanted[index].kind == "digit" else heard[at].kind
        if kind not in ("digit", "letter", "weekday"):
            return False
        if 0 <= index + side < len(wanted) and wanted[index + side].kind == kind:
            return False
        if kind == "digit" and side > 0 and _is_a_count(wanted, index) and _has_a_unit(heard, at):
            return True
        if not 0 <= other < len(heard) or heard[other].kind != kind:
            return False
        if kind == "weekday" and heard[at].text.endswith("day") != heard[other].text.endswith("day"):
            return False  # "tomorrow, Tuesday" is one day
        gap = heard[max(at, other)].gap
        if gap < Gap.COMMA or side < 0:
            return gap < Gap.STOP
        if ":" in heard[other].word or (heard[at].word[-1].isalpha() and kind == "digit"):
            return False  # a time, or what follows a day of the month
        # After punctuation it may begin something else, as in "0192, 3 people".
        after = next((token for token in heard[other : other + _MOST_PARTS] if token.kind != kind), None)
        return after is None or after.gap > Gap.SPACE


class _Mention(_Search):
    def _denial(self, places: list[tuple[int, int]]) -> None:
        return None


class _Loose(_Mention):
    """Any words of the same sentence may come between, and a number may be part of a longer one."""

    def _may_come_between(self, index: int, end: int, at: int) -> bool:
        if self.wanted[index - 1].kind == self.wanted[index].kind == "digit" and end == at:
            return True
        if self.wanted[index].gap == Gap.NONE:
            return all(token.text in ("then", "and") for token in self.heard[end:at])
        return self.wanted[index].gap == Gap.STOP or all(t.gap < Gap.STOP for t in self.heard[end : at + 1])

    def _matches(self, index: int, at: int) -> Iterator[tuple[int, int]]:
        yield from super()._matches(index, at)
        wanted, heard = self.wanted[index].text, self.heard[at].text
        if len(wanted) > 3 and heard.removeprefix(wanted) in ("s", "es", "d", "ed", "ing"):
            yield 1, at + 1

    def _is_extended(self, index: int, at: int, side: int) -> bool:
        return False


class _Readback(_Search):
    """The dictation's filler need not be repeated, and other words may come only between its items."""

    def __init__(self, wanted: list[Token], heard: list[Token], recognised: bool, language: Language) -> None:
        kept = [  # where filler was left out, a new item begins
            replace(token, gap=Gap.COMMA) if index and wanted[index - 1].kind == "filler" else token
            for index, token in enumerate(wanted)
            if token.kind != "filler"
        ]
        super().__init__(kept or wanted, heard, recognised, language)

    @staticmethod
    def _orders(wanted: list[Token]) -> Iterator[list[Token]]:
        """As dictated, and then with its items reordered: "insulin, 12 units" is "12 units of insulin"."""
        yield wanted
        for at in range(2, len(wanted)):  # "extra strength Tylenol" is "Tylenol Extra Strength"
            first, second, name = wanted[at - 2 : at + 1]
            if first.kind == second.kind == "word" and name.kind == "name" and second.gap == Gap.SPACE:
                moved = [replace(name, gap=first.gap), replace(first, gap=Gap.SPACE), second]
                yield [*wanted[: at - 2], *moved, *wanted[at + 1 :]]
                break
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

    def _may_come_between(self, index: int, end: int, at: int) -> bool:
        wanted, heard, before = self.wanted[index], self.heard[at], self.heard[at - 1]
        if wanted.gap > Gap.SPACE and heard.gap == Gap.NONE:
            return False  # "2 at 7" is not 27
        if end < at and before.kind == "digit" and before.word != "1" and heard.gap == Gap.SPACE:
            return False  # a number that was not dictated counts the item, as in "two large fries"
        may_add = wanted.gap > Gap.SPACE or wanted.kind == "digit"
        is_filler = all(token.kind == "filler" for token in self.heard[end:at])
        return (may_add or is_filler) and super()._may_come_between(index, end, at)

    def _denial(self, places: list[tuple[int, int]]) -> str | None:
        """A readback may be a question, as in "Booked for Tuesday?", so it is never taken for a claim."""
        *first, last = self.wanted
        return denial([*first, replace(last, written="?")], self.heard, places, self._language)


def _kind_of_value(tokens: Sequence[Token], at: int) -> str | None:
    """A day of the month is part of a date, so it is no rival to a time or an amount."""
    if (kind := tokens[at].kind) == "digit":
        return "month" if any(t.kind == "month" for t in tokens[max(0, at - 2) : at]) else kind
    if tokens[at].text in PERIODS:
        return "period"
    return kind if kind in ("weekday", "month", "unit") else None


def _is_a_count(wanted: Sequence[Token], last: int) -> bool:
    """Whether the phrase ends like "table for 2", where "for 2 pm" would mean something else."""
    word = wanted[last].word
    return last + 1 == len(wanted) > len(word) and word.isdigit() and wanted[last - len(word)].text == "for"


def _has_a_unit(heard: Sequence[Token], last: int) -> bool:
    following = heard[last + 1 : last + 2]
    return ":" in heard[last].word or any(t.kind == "unit" and t.gap == Gap.SPACE for t in following)


def _joined(tokens: Sequence[Token], start: int) -> dict[str, int]:
    """The texts that the tokens from here make when they are joined, and where each ends."""
    texts, text = {}, ""
    for end, token in enumerate(tokens[start : start + _MOST_PARTS], start + 1):
        if token.kind == "digit" or (end > start + 2 and token.kind != "letter"):
            break
        text += token.text
        texts[text] = end
    return texts


_PATTERN_TIME_S = 0.5
_MOST_COPIES = 100_000  # the library writes out each counted repeat in memory
_CONTEXT = 300  # characters on each side of a pattern's match that are read for a negation
_SYMBOLS = {
    "asteris[a-z]+": "*",
    "(?:open |left )?(?:curly )?braces?": "{",
    "underscore": "_",
    "backtick": "`",
}


def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError, with a message for the user."""
    import regex  # It is slow to load, and few scenarios have a pattern.

    if math.prod(int(count) or 1 for count in re.findall(r"\{\s*(\d+)", pattern)) > _MOST_COPIES:
        raise ValueError("This pattern's counted repeats are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError) as error:
        raise ValueError(
            f"This is not a valid regular expression ({error}). For plain words, use text."
        ) from None


def why_not_matched(pattern: str, heard: Heard) -> str | None:
    """Like `why_not_said`, for a regular expression. Raises TimeoutError."""
    language, search, faults = language_of(heard.text, heard.language), compiled(pattern), []
    for text in _spellings(heard.text, language, between_digits="[ -]"):
        # If the pattern still matches with the negations blanked out, only a wildcard had matched them.
        blanked = re.sub(r"\w+(?:['\u2019]t)?", lambda m: "x" * len(m[0]) if _negates(m[0]) else m[0], text)
        for match in list(search.finditer(text, timeout=_PATTERN_TIME_S)):
            start, end = match.span()
            has_negation = blanked[start:end] != match[0]
            if has_negation and search.fullmatch(blanked, start, end, timeout=_PATTERN_TIME_S):
                faults.append(NEGATED)
            elif fault := _denial_in(text, start, end, pattern, language):
                faults.append(fault)
            else:
                return None
        if faults:
            return faults[0]
    return "does not match it"


def may_have_matched(pattern: str, heard: Heard) -> bool:
    """Like `may_have_said`, for a regular expression. Raises TimeoutError."""
    voiced = heard.text
    for name, symbol in _SYMBOLS.items():
        voiced = re.sub(rf"(?i)\b{name}\b", symbol, voiced)
    texts = [*_spellings(heard.text, language_of(heard.text, heard.language), "[ ,.-]{1,3}"), voiced]
    return any(compiled(pattern).search(text, timeout=_PATTERN_TIME_S) for text in texts)


def _spellings(text: str, language: Language, between_digits: str) -> list[str]:
    """As written, with its numbers as digits, and with each run of digits closed up, as `\\d{16}` needs."""
    forms = [text, *(normalised(text, language, other_reading) for other_reading in (False, True))]
    return list(dict.fromkeys([*forms, *(re.sub(rf"(?<=\d){between_digits}(?=\d)", "", f) for f in forms)]))


def _negates(word: str) -> bool:
    word = folded(word)
    return word in NEGATIONS or word in ANY_NEGATION or word == "cannot" or word.endswith(("'t", "\u2019t"))


def _denial_in(text: str, start: int, end: int, pattern: str, language: Language) -> str | None:
    """What the sentence around a pattern's match does to it, with the match widened to whole words."""
    if start == end:
        return "does not match it"
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    head = re.sub(r"\w+$", "", before) if text[start : start + 1].isalnum() else before
    if re.fullmatch("(?i)un|non|in|dis", before[len(head) :]):
        return NEGATED  # as "unconfirmed" does "confirmed"
    tail = re.sub(r"^[\w']+", "", after) if text[end - 1 : end].isalnum() else after
    whole = before + text[start:end] + after
    heard, leading, upto = (
        readings(part, language)[0] for part in (whole, head, whole[: len(whole) - len(tail)])
    )
    first, last = len(leading), min(len(upto), len(heard))
    if first >= last:  # it matched only punctuation
        return None
    # What only a wildcard matched is not asked for: "visit.*booked" does not accept "visit will be booked".
    spelled = {token.text for token in readings(re.sub(r"\\\w", " ", pattern), language)[0]}
    phrase = [
        token if "?" in text[start:end] else replace(token, written=token.word)
        for token in heard[first:last]
        if token.is_exact or token.text in spelled or deed_in([token], language) == 0
    ]
    return denial(phrase or heard[first:last], heard, [(first, last)], language)
