"""Counts sentences as NLTK's English Punkt model does, with word lists in place of its trained data."""

import re

_MARKS = r"""()\[\]{}"';:*@!?\u2018\u2019\u201c\u201d\u00ab\u00bb"""  # a word ends at any of these
_POSSIBLE_END = re.compile(rf"[.!?](?=[{_MARKS}]|$)")
_LAST_WORD = re.compile(rf"['\u2019]?[^{_MARKS}]*$")  # the end of "isn't" is not the initial T
_FIRST_WORD = re.compile(r"\w[\w-]*|.?")
_CLOSERS = re.compile(r"""\s*["')\]}\u2018\u2019\u201c\u201d\u00ab\u00bb]*\s*""")
_NUMBER = re.compile(r"-?[.,]?\d[\d,.-]*")
_LONGEST_WORD = 80  # characters; looking further back would be slow on text without spaces


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Punkt learnt from financial news. It knows these, but not "e.g", "i.e", "etc" or "no".
_ABBREVIATIONS = _words(
    "mr mrs ms messrs dr prof sr jr st sen rep reps gen col lt maj adm ph.d "
    "inc corp co cos ltd bros ave ft mg yr vs a.m p.m a.d u.s u.s.a u.k u.n u.s.s.r d.c l.a n.y n.j "
    "jan feb aug sep sept oct nov dec tues wed fri "
    "ala ariz calif colo conn ct fla ga ill kan ky mich minn nev ok okla ore pa tenn va vt wash wis "
    "c d e f g h k l m n p r s t v w"
)
# With a capital, these begin a sentence even after an abbreviation or an ellipsis.
_OPENERS = _words(
    "the this these it he they i there some most many both "
    "but yet so nor however instead indeed thus moreover meanwhile nevertheless nonetheless similarly even "
    "if when while since though although in under among despite according separately"
)


def count_sentences(text: str) -> int:
    """A line break ends no sentence. Anything after the last end, such as a hashtag, is one more."""
    words = text.split()
    count, rest = 0, ""  # what has come since the last sentence ended
    for word, following in zip(words, [*words[1:], ""], strict=False):
        marks = _possible_ends(word, following)
        # Punkt judges a mark together with the next word, so the end inside `Mr. Lane."` splits both.
        if marks and (_holds_end(word, following) or _holds_end(following, "")):
            count, rest = count + 1, word[marks[-1] + 1 :]
        else:
            rest += f" {word}"
    return count + (not _CLOSERS.fullmatch(rest))


def _possible_ends(word: str, following: str) -> list[int]:
    return [mark.start() for mark in _POSSIBLE_END.finditer(word) if following or mark.end() < len(word)]


def _holds_end(word: str, following: str) -> bool:
    return any(_ends_sentence(word, at, following) for at in _possible_ends(word, following))


def _ends_sentence(word: str, at: int, following: str) -> bool:
    if word[at] != ".":
        return True
    before = _found(_LAST_WORD, word[max(0, at - _LONGEST_WORD) : at]).lower()
    after = _found(_FIRST_WORD, word[at + 1 :] or following)
    opens = after[:1].isupper() and after.lower() in _OPENERS
    goes_on = after[:1].islower() or after in (";", ":", ",", ".", "!", "?")
    initial = len(before) == 1 and before.isalpha()
    if before.endswith(".") or before.rpartition("-")[2] in _ABBREVIATIONS:
        return opens and not initial
    if initial:
        return opens or not (goes_on or after[:1].isupper())  # another capital is taken for a surname
    return not (goes_on and _NUMBER.fullmatch(before))


def _found(pattern: re.Pattern[str], text: str) -> str:
    return match[0] if (match := pattern.search(text)) else ""
