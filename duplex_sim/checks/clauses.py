"""Whether the sentence around a phrase affirms it, or instead negates, doubts or corrects it.

These rules read grammar words and parse nothing, so where they cannot tell, they deny the phrase.
"""

import re
from collections.abc import Iterator, Sequence

from duplex_sim.checks.languages import ENGLISH, Language
from duplex_sim.checks.tokens import HUM, Gap, Token

SUBJECTS = {"i", "im", "we", "he", "she", "they"}
CONJUNCTIONS = {"but", "because", "although", "though", "however", "whereas", "while", "since", "otherwise"}
CONDITIONS = {"if", "whether", "unless", "until", "once", "when", "before", "after"}
# Before or after a claim such as "booked", these words say that it may not be true.
DOUBTS = set(
    """maybe perhaps might probably possibly hopefully almost nearly tried trying try attempted attempting
    supposed pending doubt unsure unclear unlikely wish trouble problem error mistake wrong false
    cancelled declined denied rejected full thought partly partially""".split()
)

_VERBS = set("is are was were has have had do does did will would can could shall should may".split())
_QUESTION_WORDS = {"what", "which", "when", "where", "who", "why", "how"}
_COURTESIES = {"please", "sorry", "thanks", "thank", "goodbye", "bye"}
_OPENERS = SUBJECTS | _COURTESIES | {"you", "your", "it", "that", "there", "this", "let", "so", "then"}
_DID_NOT_HAPPEN = re.compile(
    r"\b((supposed|meant|tried|attempted|hoped|(was|were) (due|going)) to|\w+ould have)\b"
)
_NOT_YET = re.compile(
    r"\b((needs?|ha(s|ve)|yet|about|going|like|wants?|still) (\w+ )?to"
    r"|lets?|waiting (for|to)|(?<!able to )(?<!managed to )get(ting)?)\b"
)
_TAKEN_BACK = re.compile(
    r"\b(actually|wait|mean|correction)\b.*\b(not|failed)\b|^not$"
    r"|^but (that|it|you) (.*(cancelled|failed)|(is|are|was|were|did|has|have) not)"
)
_CORRECTIONS = {"sorry", "mean", "meant", "no", "actually", "rather", "wait", "correction", "make"}
_WITHOUT = ("without", "except", "avoid", "sin", "sans", "ohne", "sem")
_LONGEST_CLAUSE = 40  # tokens; this keeps the search linear in text that has no punctuation
_NEARBY = 12  # tokens after a phrase in which a correction of it is looked for


def opens_a_clause(tokens: Sequence[Token], at: int) -> bool:
    token, following = tokens[at], tokens[at + 1].text if at + 1 < len(tokens) else ""
    if token.gap == Gap.STOP or token.text in CONJUNCTIONS or token.text == "please":
        return True
    if token.text in ("and", "so", "or"):
        return following in _OPENERS | {"not", "nothing"} or (token.gap == Gap.COMMA and token.text != "or")
    if token.gap < Gap.COMMA or token.text == "that":
        return False
    if token.text in _VERBS:  # as in ", is that right?" or ", do not be late"
        return following in _OPENERS | {"not"}
    return token.text in _OPENERS | _QUESTION_WORDS | {"the"}


def denial(
    phrase: Sequence[Token], heard: Sequence[Token], start: int, end: int, language: Language
) -> str | None:
    """How the words around `heard[start:end]`, where the phrase was found, take it back, if they do."""
    before, after = list(_clause_before(heard, start))[::-1], list(_clause_after(heard, end))
    if any(token.kind == "negation" for token in before) or _negates_backwards(after):
        return "negates it"
    if rival := _rival(phrase, heard, start, end):
        return f'also has "{rival.word}"'
    leading = " ".join(token.text for token in before)
    if _DID_NOT_HAPPEN.search(leading):
        return "has it only as something that did not happen"
    if not _is_a_claim(phrase, language):
        return None
    clause, later = [*before, *heard[start:end], *after], heard[end : end + _NEARBY]
    if "?" in clause[-1].written or (_is_inverted(clause) and language is ENGLISH):
        return "has it only in a question"
    doubts = [token for token in before if token.text in DOUBTS | CONDITIONS]
    if any(token.text in _VERBS for token in after):  # as in "... was cancelled"
        doubts += [token for token in after if token.text in DOUBTS]
    following = heard[end + len(after) : end + len(after) + 1]
    doubts += [t for t in following if t.text in ("once", "if", "unless") and t.gap == Gap.SPACE]
    if doubts:
        return f'puts it in doubt with "{doubts[0].word}"'
    if _NOT_YET.search(leading) and phrase[0].text not in SUBJECTS:
        return "has it only as something still to be done"
    return "takes it back" if _TAKEN_BACK.search(" ".join(token.text for token in later)) else None


def _is_a_claim(phrase: Sequence[Token], language: Language) -> bool:
    """ "Booked" and "order is ready" are claims. "Your name" is not, and so it may stand in a question."""
    if "?" in phrase[-1].written or phrase[0].text in _QUESTION_WORDS:
        return False
    if _is_inverted(phrase):
        return False
    has_a_verb = any(token.text in ("is", "are", "was", "were", "has") for token in phrase)
    return has_a_verb or any(re.fullmatch(language.participle, token.word.lower()) for token in phrase)


def _clause_before(heard: Sequence[Token], start: int) -> Iterator[Token]:
    """Backwards from the phrase. It goes on past an aside, as in "is not, Mrs Lee, booked"."""
    commas = 0
    for at in range(start, max(0, start - _LONGEST_CLAUSE), -1):
        commas += heard[at].gap == Gap.COMMA and heard[at].text != "or"
        is_an_aside = commas == 2 and heard[at].text in SUBJECTS and heard[at - 1].kind == "negation"
        if opens_a_clause(heard, at) and not is_an_aside:
            return
        # Words before a single comma are another item, as in "no onions, large fries".
        if commas != 1 or (heard[at].gap == Gap.COMMA and heard[at - 1].word.lower() in ("not", "never")):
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


def _rival(phrase: Sequence[Token], heard: Sequence[Token], start: int, end: int) -> Token | None:
    """Another number or day that is offered beside the phrase's, or that corrects it afterwards."""
    kinds = {token.kind for token in phrase} & {"digit", "weekday", "month"}
    own = {token.word.lower() for token in (*phrase, *heard[start:end])}
    # "From 4 to 5" is a change or opening hours, whereas "4 to 5" is a range that leaves the value open.
    leading = {token.text for token in heard[max(0, start - 8) : end]}

    def is_a_rival(token: Token) -> bool:
        return token.kind in kinds and token.word.lower() not in own

    for edge, side in ((start, -1), (end - 1, 1)):
        if heard[edge].kind == "digit" and 0 <= edge + 2 * side < len(heard) and "from" not in leading:
            link, other = heard[edge + side], heard[edge + 2 * side]
            is_a_range = link.text == "to" or (link.text == "and" and "between" in leading)
            if is_a_range and other.kind == "digit":
                return other
    earlier = [
        token for token in heard[max(0, start - 4) : start] if token.kind != "filler" or token.text == "or"
    ]
    if earlier and earlier[-1].text == "or" and (rival := next(filter(is_a_rival, earlier), None)):
        return rival
    is_offered, in_clause = False, True
    for at, token in enumerate(heard[end : end + _NEARBY], end):
        if is_offered and is_a_rival(token):
            return token
        in_clause = in_clause and (token.text == "or" or not opens_a_clause(heard, at))
        if token.text in _CORRECTIONS or (in_clause and token.text in ("or", "maybe")):
            is_offered = True
        elif token.kind != "filler" and not HUM.fullmatch(token.text):
            is_offered = False
    return None
