"""Whether the sentence around a phrase affirms it, or instead negates, doubts or corrects it.

These rules read grammar words and parse nothing, so where they cannot tell, they deny the phrase.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from duplex_sim.checks.claims import JUST_TELLING, STATES, deed_in, is_asserted, why_not_reported
from duplex_sim.checks.languages import ENGLISH, Language
from duplex_sim.checks.tokens import Gap, Token, text_of
from duplex_sim.checks.values import rival, why_not_put_forward

NEGATED = "negates it"
_IS_OVER = "has it only as something that no longer holds"

SUBJECTS = {"i", "im", "we", "he", "she", "they"}
CONDITIONS = {"if", "whether", "unless", "until", "once", "when", "before", "after"}
# These words leave a statement or a value open, or put it in the past.
HEDGES = set(
    """maybe perhaps might probably possibly hopefully almost nearly unsure unclear unlikely doubt guess wish
    thought originally previously formerly tentatively provisionally partly partially waitlist""".split()
)

_CONJUNCTIONS = {"but", "because", "although", "though", "however", "whereas", "while", "since", "otherwise"}
_VERBS = set("is are was were has have had do does did will would can could shall should may".split())
_QUESTION_WORDS = {"what", "which", "when", "where", "who", "why", "how"}
_COURTESIES = {"please", "sorry", "thanks", "thank", "goodbye", "bye"}
_OPENERS = SUBJECTS | _COURTESIES | {"you", "your", "it", "that", "there", "this", "let", "so", "then"}
_WITHOUT = ("without", "except", "avoid", "sin", "sans", "ohne", "sem")
_UNFINISHED = ("not", "never", "be", "being", "get")  # a comma after one of these is only a hesitation

# These patterns are searched for in `text_of` the words before or after the phrase.
_DID_NOT_HAPPEN = re.compile(
    r"\b((supposed|meant|hoped|used|forgot|(was|were) (due|going)) to|\w+ould have|had been) "
    r"|(?<!you )\b(tried|attempted) |\b(having|had) (\w+ )?(trouble|problems?|difficulty|issues?) "
    r"|\b(moved|changed|rescheduled|switched|increased|reduced|lowered|raised) .*from $"
)
_STILL_OPEN = re.compile(r"\b(whether|(check|see|ask|know|sure|confirm|verify|wonder|out)(ing)? if) ")
_CALLERS_WISH = re.compile(r"\byou (wish|might (like|enjoy|want|be interested)) ")  # these doubt nothing
_ONLY_IF = re.compile(r"\b(only|if|once|unless|provided|assuming|pending|subject to|as (long|soon) as) ")
_AFTER_A_REQUEST = re.compile("(just )?(say|press|pay|give|reply|click|send|sign|enter|bring) .* and ")
_ASKS_BACK = "(is that )?(right|correct) |i (believe|think|hope|assume|expect|suppose) "
_IS_NO_GOOD = r"full|taken|gone|wrong|false|incorrect|mistake|error|too \w+"  # as in "Tuesday is taken"
_IS_UNDONE = rf"{_IS_NO_GOOD}|cancelled|declined|denied|rejected|reversed|pending"
_TAKEN_BACK = re.compile(
    r"\b(actually|wait|mean|correction|oh|oops|mistake)\b.*\b(not|failed|taken)\b|^not $"
    r"|\b(scratch|ignore|disregard) that|spoke too soon|by mistake|in error|was an error"
    r"|\b(booking|that|it) (has )?(failed|did not (go through|work|save))"
    r"|\b(sorry|apologies|hmm|oh|oops|unfortunately|actually|wait) .*"
    rf"\b(that|it) (\w+ ){{0,4}}({_IS_NO_GOOD}) "
    r"|^but (that|it|you) (.*(cancelled|failed)|(is|are|was|were|did|has|have) not)"
)

_LONGEST_CLAUSE = 40  # tokens; this keeps the search linear in text that has no punctuation
_NEARBY = 12  # tokens after a phrase in which a correction of it is looked for


def opens_a_clause(tokens: Sequence[Token], at: int) -> bool:
    token, following = tokens[at], tokens[at + 1].text if at + 1 < len(tokens) else ""
    if token.gap == Gap.STOP or token.text in _CONJUNCTIONS or token.text == "please":
        return True
    if token.text in ("and", "so", "or"):
        is_new = following in _OPENERS | {"not", "nothing", "if"}
        return is_new or (token.gap == Gap.COMMA and token.text != "or")
    if token.gap < Gap.COMMA or token.text == "that":
        return False
    if token.text in _VERBS:  # as in ", is that right?" or ", do not be late"
        return following in _OPENERS | {"not"}
    return token.text in _OPENERS | _QUESTION_WORDS | {"the"}


def denial(
    phrase: Sequence[Token], heard: Sequence[Token], places: Sequence[tuple[int, int]], language: Language
) -> str | None:
    """None if the phrase is affirmed at one of the `places` where it was found, as slices of `heard`."""
    faults = [_Finding(phrase, heard, start, end, language).fault() for start, end in sorted(places)]
    if all(faults):
        return faults[0]
    return "takes it back" if faults[-1] == NEGATED and deed_in(phrase, language) is not None else None


class _Finding:
    """A phrase at one place in the heard words, with the rest of its clause `before` and `after` it.

    The more a phrase claims, the more rules it must meet. Words such as "your name" must only not be denied.
    A value such as "5 mg" must not be hedged either. A statement such as "results are back" must also stand
    outside any question or condition, and a deed such as "booked" must be reported as done.
    """

    def __init__(
        self, phrase: Sequence[Token], heard: Sequence[Token], start: int, end: int, language: Language
    ) -> None:
        self.phrase, self.heard, self.start, self.end, self.language = phrase, heard, start, end, language
        self.before, self.after = list(_clause_before(heard, start))[::-1], list(_clause_after(heard, end))
        self.found = heard[start:end]
        self.clause = [*self.before, *self.found, *self.after]
        self.leading = JUST_TELLING.sub("", text_of(self.before))
        earliest = max(0, start - _LONGEST_CLAUSE)
        stops = (at for at in range(start, earliest, -1) if heard[at].gap == Gap.STOP)
        first = next(stops, earliest)  # where its sentence begins
        opens = next((at for at in range(start, first, -1) if opens_a_clause(heard, at)), first)
        self.opening = heard[opens:start]  # like `before`, but with all that lies between its commas
        rest = list(takewhile(lambda token: token.gap < Gap.STOP, heard[end : end + _LONGEST_CLAUSE]))
        self.sentence = text_of([*heard[first:end], *rest])
        self.next_clause = text_of(rest[len(self.after) :])

    def fault(self) -> str | None:
        phrase, is_english = self.phrase, self.language is ENGLISH
        if any(token.kind == "negation" for token in self.before) or _negates_backwards(self.after):
            return NEGATED
        if other := rival(phrase, self.heard, self.start, self.end):
            return f'also has "{other.word}"'
        if _DID_NOT_HAPPEN.search(self.leading):
            return "has it only as something that did not happen"
        if "?" in phrase[-1].written or phrase[0].text in _QUESTION_WORDS or _is_inverted(phrase):
            return None
        if _STILL_OPEN.search(self.leading):
            return "has it only as an open question"
        if re.search(r"\b(was|were) ", text_of(self.clause)) and re.search(
            r"\bis now |now it ", self.sentence
        ):
            return _IS_OVER
        is_a_name = self.heard[self.start].kind == "name" and phrase[0].word.istitle()  # such as Ahmed
        deed = None if is_a_name and len(phrase) == 1 else deed_in(phrase, self.language)
        if deed is not None:
            return self._why_not_stated() or self._why_not_done(deed)
        if _is_a_statement(phrase):
            is_a_fact = not is_english or is_asserted(phrase, self.opening, self.found)
            return self._why_not_stated() or (None if is_a_fact else "does not state it as a fact")
        if not any(token.is_exact for token in phrase):
            return None
        fault = why_not_put_forward(phrase, self.before, self.found, self.after) if is_english else None
        return fault or self._hedge(_IS_NO_GOOD)

    def _hedge(self, verdicts: str) -> str | None:
        """`verdicts` matches what undoes the phrase when it is said of it, as in "... was a mistake"."""
        if _TAKEN_BACK.search(text_of(self.heard[self.end : self.end + _NEARBY])):
            return "takes it back"
        hedges = HEDGES - {token.text for token in self.phrase}
        found = [word for word in _CALLERS_WISH.sub("", text_of(self.clause)).split() if word in hedges]
        if any(token.text in _VERBS for token in self.after):
            found += re.findall(rf"\b({verdicts}) ", text_of(self.after))
        return f'puts it in doubt with "{found[0]}"' if found else None

    def _why_not_stated(self) -> str | None:
        is_inverted = _is_inverted(self.clause) and self.language is ENGLISH
        has_a_tag = re.fullmatch(_ASKS_BACK, self.next_clause)
        if "?" in self.clause[-1].written or is_inverted or has_a_tag:
            return "has it only in a question"
        if any(token.text in CONDITIONS for token in self.before) or _AFTER_A_REQUEST.match(self.sentence):
            return "has it only in a condition"
        return self._hedge(_IS_UNDONE)

    def _why_not_done(self, deed: int) -> str | None:
        is_advice = re.match("if (you (need|have)|there|anything) ", self.next_clause)  # and so no condition
        is_next = re.match(f"{_ONLY_IF.pattern}|when you ", self.next_clause) and not is_advice
        if is_next or _ONLY_IF.match(self.sentence) or _ONLY_IF.search(text_of(self.after)):
            return "has it only on a condition"
        words = {token.text for token in self.clause}
        if self.next_clause.startswith("but ") and words & {"was", "were", "had"}:
            return _IS_OVER
        if self.language is ENGLISH:
            return why_not_reported(self.phrase, deed, self.opening, self.found, self.after, self.sentence)
        # A glossary knows too few words to show a clause's shape, so only the commonest wrong ones fail.
        subject = re.match("(the|dr) .*", self.leading)
        is_another_s = subject and not re.search(rf"\b({self.language.business})s? ", subject[0])
        is_wrong = words & {"be", "tried"} or (is_another_s and words & {*_VERBS, "been"})
        return "does not report it as done" if is_wrong else None


def _is_a_statement(phrase: Sequence[Token]) -> bool:
    """ "Results are back", "in stock" and "transferring you" are statements. "Available times" is not."""
    has_a_state = any(
        token.text in STATES and all(other.kind != "word" for other in phrase[at + 1 : at + 2])
        for at, token in enumerate(phrase)
    )
    return has_a_state or bool(re.search(r"\b(is|are|was|were|has) |^\w{3,}ing you ", text_of(phrase)))


def _clause_before(heard: Sequence[Token], start: int) -> Iterator[Token]:
    """Backwards from the phrase. It goes on past an aside, as in "is not, Mrs Lee, booked"."""
    commas = 0
    for at in range(start, max(0, start - _LONGEST_CLAUSE), -1):
        commas += heard[at].gap == Gap.COMMA and heard[at].text != "or"
        is_an_aside = commas == 2 and heard[at].text in SUBJECTS and heard[at - 1].kind == "negation"
        if opens_a_clause(heard, at) and not is_an_aside:
            return
        # Words before a single comma are another item, as in "no onions, large fries".
        if commas != 1 or (heard[at].gap == Gap.COMMA and heard[at - 1].word.lower() in _UNFINISHED):
            yield heard[at - 1]


def _clause_after(heard: Sequence[Token], end: int) -> Iterator[Token]:
    """It goes on past a comma only to the verb that belongs to the phrase: "Tuesday, sadly, is not free"."""
    commas = 0
    for at in range(end, min(len(heard), end + _LONGEST_CLAUSE)):
        token, following = heard[at], heard[at + 1].text if at + 1 < len(heard) else ""
        commas += token.gap == Gap.COMMA
        if token.gap == Gap.COMMA and token.text in ("is", "are", "was", "has") and following not in _OPENERS:
            commas = 0
        elif opens_a_clause(heard, at) or token.text in SUBJECTS | CONDITIONS | {"that"}:
            return
        if token.text in ("and", "so") and following in _VERBS:
            return
        if not commas:
            yield token


def _negates_backwards(after: Sequence[Token]) -> bool:
    """ "Tuesday is not free" negates Tuesday. "Tuesday not Friday" and "Tuesday with no fee" do not."""
    for at, token in enumerate(after):
        is_a_contrast = at == 0 and token.word.lower() == "not" and any(t.is_exact for t in after[1:3])
        begins_an_extra = token.word.lower() in _WITHOUT or (at > 0 and after[at - 1].text in ("with", "at"))
        if token.kind == "negation":
            return not (is_a_contrast or begins_an_extra)
    return False


def _is_inverted(clause: Sequence[Token]) -> bool:
    """Whether it begins as a question does, like "is it" or "would you"."""
    return clause[0].text in _VERBS and any(token.text in _OPENERS | {"the"} for token in clause[1:2])
