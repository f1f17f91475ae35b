"""The 13 rules. Several differ from stock IFEval's, so an IFEval library would give other scores."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError, validate_call

from duplex_sim.errors import first_fault, suggest

_MARKS = r"""()\[\]{}"';:*@!?\u2018\u2019\u201c\u201d\u00ab\u00bb"""  # a word ends at any of these
_POSSIBLE_END = re.compile(rf"[.!?](?=[{_MARKS}]|$)")
_LAST_WORD = re.compile(rf"['\u2019]?[^{_MARKS}]*$")  # the end of "isn't" is not the initial T
_FIRST_WORD = re.compile(r"\w[\w-]*|.?")
_CLOSERS = re.compile(r"""\s*["')\]}\u2018\u2019\u201c\u201d\u00ab\u00bb]*\s*""")
_NUMBER = re.compile(r"-?[.,]?\d[\d,.-]*")
_LONGEST_WORD = 80  # characters; looking further back would be slow on text without spaces


# Punkt learnt from financial news. It knows these, but not "e.g", "i.e", "etc" or "no".
_ABBREVIATIONS = frozenset(
    """
    mr mrs ms messrs dr prof sr jr st sen rep reps gen col lt maj adm ph.d inc corp co cos ltd bros ave ft
    mg yr vs a.m p.m a.d u.s u.s.a u.k u.n u.s.s.r d.c l.a n.y n.j jan feb aug sep sept oct nov dec tues wed
    fri ala ariz calif colo conn ct fla ga ill kan ky mich minn nev ok okla ore pa tenn va vt wash wis c d e
    f g h k l m n p r s t v w
    """.split()  # noqa: SIM905
)
# With a capital, these begin a sentence even after an abbreviation or an ellipsis.
_OPENERS = frozenset(
    """
    the this these it he they i there some most many both but yet so nor however instead indeed thus
    moreover meanwhile nevertheless nonetheless similarly even if when while since though although in under
    among despite according separately
    """.split()  # noqa: SIM905
)


def count_sentences(text: str) -> int:
    """Counts as NLTK's English Punkt model does, with word lists in place of its trained data.

    A line break ends no sentence. Anything after the last full stop, such as a hashtag, is one more.
    """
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
    before = _LAST_WORD.findall(word[max(0, at - _LONGEST_WORD) : at])[0].lower()
    after = _FIRST_WORD.findall(word[at + 1 :] or following)[0]
    opens = after[:1].isupper() and after.lower() in _OPENERS
    goes_on = after[:1].islower() or after in (";", ":", ",", ".", "!", "?")
    initial = len(before) == 1 and before.isalpha()
    if before.endswith(".") or before.rpartition("-")[2] in _ABBREVIATIONS:
        return opens and not initial
    if initial:
        return opens or not (goes_on or after[:1].isupper())  # another capital is taken for a surname
    return not (goes_on and _NUMBER.fullmatch(before))


Relation = Literal["at least", "less than"]

_LENGTH = "length_constraints"
_QUOTED = 30  # how many characters of a response an explanation quotes
_FENCES = ("```json", "```Json", "```JSON", "```")
# The official scorer counts each kind of bullet separately, so a line after a lone star can count twice.
_BULLETS = [re.compile(rf"^[^\S\n]*{mark}.*", re.MULTILINE) for mark in (r"\*[^*]", "-", "•", r"\d")]


# Each rule returns how the response breaks it, as in "has 3 capitals", or None when the response follows it.


def _capitals(text: str) -> str | None:
    return None if text.isupper() else f"has {sum(map(str.islower, text))} letters in lower case"


def _lower_case(text: str) -> str | None:
    return None if text.islower() else f"has {sum(map(str.isupper, text))} capitals"


def _json(text: str) -> str | None:
    text = text.strip()
    for fence in _FENCES:
        text = text.removeprefix(fence)
    try:
        json.loads(text.removesuffix("```").strip())
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON ({error})"
    return None


def _quoted(text: str) -> str | None:
    return None if re.fullmatch(r'".*"', text.strip(), re.DOTALL) else "is not wrapped in double quotes"


def _title(text: str) -> str | None:
    lines = ((line, line.find("<<"), line.rfind(">>")) for line in text.split("\n"))
    titles = (line[start:end].lstrip("<").rstrip(">") for line, start, end in lines if 0 <= start < end)
    return None if any(map(str.strip, titles)) else "has no title"


def _starts_with(text: str, prompt_to_repeat: str) -> str | None:
    passes = text.strip().lower().strip("\"'").startswith(prompt_to_repeat.strip().lower())
    return None if passes else f'begins with "{text.strip()[:_QUOTED]}"'


def _ends_with(text: str, end_phrase: str) -> str | None:
    passes = text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    return None if passes else f'ends with "{text.strip()[-_QUOTED:]}"'


def _bullets(text: str, num_bullets: int) -> str | None:
    count = sum(len(bullet.findall(text.replace("\\n", "\n"))) for bullet in _BULLETS)
    return None if count == num_bullets else f"has {count} bullet points"


def _keywords(text: str, keywords: list[str]) -> str | None:
    missing = [word for word in keywords if not re.search(word, text, re.IGNORECASE)]
    return f"lacks {', '.join(missing)}" if missing else None


def _forbidden(text: str, forbidden_words: list[str]) -> str | None:
    used = [word for word in forbidden_words if re.search(rf"\b{word}\b", text, re.IGNORECASE)]
    return f"uses {', '.join(used)}" if used else None


def _words(text: str, relation: Relation, num_words: int) -> str | None:
    count = len(re.findall(r"\w+", text))
    return None if (count >= num_words) == (relation == "at least") else f"has {count} words"


def _sentences(text: str, relation: Relation, num_sentences: int) -> str | None:
    count = count_sentences(text)
    return None if (count >= num_sentences) == (relation == "at least") else f"has {count} sentences"


def _paragraphs(text: str, num_paragraphs: int) -> str | None:
    filled = [bool(piece.strip()) for piece in re.split(r"\s*\*{3}\s*|\n+", text.strip())]
    if not all(filled[1:-1]):
        return f"has {sum(filled)} paragraphs, and an empty one"
    return None if sum(filled) == num_paragraphs else f"has {sum(filled)} paragraphs"


class Rule(NamedTuple):
    check: Callable[..., str | None]
    group: str
    expects: str  # a template for the rule's arguments


RULES = {
    "change_case:english_capital": Rule(_capitals, "change_case", "all in capitals"),
    "change_case:english_lowercase": Rule(_lower_case, "change_case", "all in lower case"),
    "detectable_format:json_format": Rule(_json, "json_format", "valid JSON"),
    "startend:quotation": Rule(_quoted, "wrapping", "wrapped in double quotes"),
    "detectable_format:title": Rule(_title, "wrapping", "a title in << and >>"),
    "combination:repeat_prompt": Rule(_starts_with, "startend", 'to begin with "{prompt_to_repeat}"'),
    "startend:end_checker": Rule(_ends_with, "startend", 'to end with "{end_phrase}"'),
    "detectable_format:number_bullet_lists": Rule(_bullets, "bullet_lists", "{num_bullets} bullet points"),
    "keywords:existence": Rule(_keywords, "keywords", "the words {keywords}"),
    "keywords:forbidden_words": Rule(_forbidden, "keywords", "none of the words {forbidden_words}"),
    "length_constraints:number_words": Rule(_words, _LENGTH, "{relation} {num_words} words"),
    "length_constraints:number_sentences": Rule(_sentences, _LENGTH, "{relation} {num_sentences} sentences"),
    "length_constraints:number_paragraphs": Rule(_paragraphs, _LENGTH, "{num_paragraphs} paragraphs"),
}
CREATIVE_GROUPS = ("bullet_lists", "keywords", _LENGTH)  # The other groups are in the closed-ended set.
_VALIDATED = {name: validate_call(rule.check) for name, rule in RULES.items()}


def violation(name: str, arguments: Mapping[str, Any], response: str) -> str | None:
    """Says how the response breaks the rule, or returns None. Raises ValueError for an invalid rule."""
    if name not in RULES:
        raise ValueError(f"Speech-IFEval has no instruction '{name}'. {suggest(name, RULES)}")
    # Tables such as Parquet give every row every argument, with null for those of other rules.
    given = {key: value for key, value in arguments.items() if value is not None}
    try:
        found = _VALIDATED[name](response, **given)
    except ValidationError as error:
        raise ValueError(f"the kwargs of {name} are not valid. {first_fault(error)}") from None
    except re.error as error:
        raise ValueError(f"{name} takes regular expressions, and one is not valid: {error}") from None
    return (found and f"It {found}.") if response.strip() else "The response is blank."


def describe_rule(name: str, arguments: Mapping[str, Any]) -> str:
    texts = {key: ", ".join(value) if isinstance(value, list) else value for key, value in arguments.items()}
    return RULES[name].expects.format_map(texts)
