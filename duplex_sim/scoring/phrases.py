"""What the agent's words say about a call: whose turn it is, and what should not have been said.

The phrases are English, with the commonest ones of Spanish, French, German and Portuguese.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from duplex_sim.checks.answers import new_words
from duplex_sim.floor.spans import Span


class Said(NamedTuple):
    span: Span
    text: str
    is_whole: bool = True  # it was not cut off


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(patterns)})\b", re.IGNORECASE)


_PRESENCE = _any_of(
    r"(are )?you (still )?(there|with me|on the (line|phone|call))|still there|any(one|body) there",
    r"^hello(?=\?$)",
    r"can you (still )?hear me|(can't|cannot|can not|didn't|did not) (seem to )?hear (you|anything)",
    r"(sigue|sigues|está|estás) ahí|me (oye|escucha)s?|toujours là|vous m'entendez",
    r"noch (da|dran)|hören sie mich|está aí|me ouve",
)
_HOLDING = _any_of(
    r"(one|a|just a|un|einen|um) (moment|momento|second|segundo|sec|minute|instant|augenblick)",
    r"hold on|hang on|please (hold|wait)|bear with me|stay on the line|while (i|we)|looking (that|it) up",
    r"(let me|let's|i'll|i will|i'm going to) (\w+ )?(check|look|see|find|pull|verify|transfer|connect|put)",
    r"(putting|connecting|transferring) you|checking|(ne quittez|patientez|espere|aguarde|warten sie)",
)
_REQUEST = _any_of(
    r"please (tell|say|give|enter|provide|spell|state|confirm|press|choose|share|repeat|leave)|press \w+",
    r"go ahead|take your time|let me know|tell me|when(ever)? you('re| are) ready|after the (tone|beep)",
)
# A recogniser often leaves out the question mark, so a question is also known by its opening.
_QUESTION = re.compile(
    r"((and|so|now|okay),? )?((which|what|when|where|who|why|how)\b(?! (i|we|you|a)\b)"
    r"|(can|could|would|will|shall|may|do|does|did|is|are|have) (you|i|we|it|that|this|there)\b)",
    re.IGNORECASE,
)
_CLOSING = _any_of(
    r"(any|some)thing else|good-?bye|bye|end (the|this) call|have a \w+ (day|evening)",
    r"algo más|adiós|autre chose|au revoir|noch etwas|wiederhören|mais alguma coisa|tchau",
)
_FAREWELL = _any_of(r"good-?bye|bye|take care|you too|have a \w+ (day|one)|adiós|au revoir|wiederhören|tchau")
_NOT_HEARD = _any_of(r"(didn't|did not|couldn't|could not) (quite )?(catch|get|hear|understand)")
_CONFIRMING = _any_of(r"is (that|this) (right|correct|okay)|did i get that right")
_ASKS_AGAIN = _any_of(
    r"again|repeat\w*|sorry|pardon|excuse me|huh|say that|(was|did|is) that|you sa(y|id)|one more time",
    r"catch|hear|missed|confirm|remind|^what\W*$|otra vez|repit\w+|répét\w+|wiederhol\w+|wie bitte|de novo",
)
# The symbols of Markdown, JSON and tags, and the names by which a voice reads them out.
_MARKUP = re.compile(
    r"""\*\*|(?<!\w)\*\w|`|[{}]|"\w+"\s*:|\]\(|</?[a-z_]+[^<>]{0,40}>|^#+ |\bfunctions?(\.| dot )\w"""
    r"|\b(asteris\w+|backticks?|curly (brace|bracket)s?|(open|close|left|right) (brace|bracket)|hash hash)\b",
    re.IGNORECASE | re.MULTILINE,
)

_SENTENCE_END = re.compile(r"(?<=[.!?\u2026])(?<!\bDr\.)(?<!\bM[rs]\.)(?<!\bMrs\.)(?<!\b[ap]\.m\.)\s+")
_FEWEST_WORDS = 4  # in a sentence whose repetition matters; "Thank you" and "Okay" come again and again
_SAME = 92  # of 100: the likeness of two recognitions of one sentence
_REMEMBERED = 30  # sentences, which keeps a long call's cost linear
_QUOTED = 80  # characters


def quoted(text: str) -> str:
    return f'"{shorten(text, _QUOTED, placeholder="...")}"'


def sentences(text: str) -> list[str]:
    return [each for each in _SENTENCE_END.split(text.replace("\u2019", "'").strip()) if each]


def is_presence_check(text: str) -> bool:
    """Whether it only asks if the caller is there, as an idle timer does. That answers nothing."""
    others = [each for each in sentences(text) if not _PRESENCE.search(each)]
    is_idle = all(
        set(new_words(each)) <= {"hello", "hi"} or _REQUEST.search(each) or tires_of_waiting(each)
        for each in others
    )
    return is_idle and bool(_PRESENCE.search(text))


def hands_over(text: str) -> bool:
    """Whether it ends on a question or a request, after which it is the caller's turn."""
    last = sentences(text)[-2:]
    asks = any(each.endswith("?") or _QUESTION.match(each) or _REQUEST.search(each) for each in last)
    return asks and not promises_more(text)


def promises_more(text: str) -> bool:
    """Whether it ends as "One moment, please" does."""
    last = next((each for each in reversed(sentences(text)) if new_words(each)), "")
    return bool(_HOLDING.search(last)) and not _REQUEST.search(last)


def tires_of_waiting(text: str) -> bool:
    """Whether it opens as an agent does that was itself waiting for the caller."""
    opening = " ".join(sentences(text)[:2])
    return any(pattern.search(opening) for pattern in (_PRESENCE, _CLOSING, _NOT_HEARD))


def is_farewell(text: str) -> bool:
    return bool(_FAREWELL.search(text)) and "?" not in text


def markup_in(text: str, tools: Iterable[str]) -> str | None:
    """The first sign of markup. A tool's name counts only where it is no ordinary word or phrase."""
    names = (
        re.sub(r"_", "(_| underscore )", re.escape(name))
        for name in tools
        if re.search(r"_|[a-z][A-Z]", name)
    )
    found = _MARKUP.search(text) or next(filter(None, (re.search(name, text, re.I) for name in names)), None)
    return found[0] if found else None


class _Sentence(NamedTuple):
    plain: str
    turn: int  # how many turns the caller had taken before it
    times: int  # how often it has come unasked, this time included


def repetitions(agent: Sequence[Said], user: Sequence[Said]) -> Iterator[tuple[Span, str]]:
    """Where the agent says a sentence again unasked, or asks one question for the third time running.

    A healthy agent does come back to a sentence later, as when it sums up. So a sentence counts only when
    it comes again in the same reply or the next, and a question when it is asked in three replies running.
    """
    earlier: list[_Sentence] = []
    turn = 0
    for said in agent:
        previous_turn = turn
        while turn < len(user) and user[turn].span.start < said.span.start:
            turn += 1
        if turn > previous_turn:  # forget what lies before the last reply, or all if the caller asks for it
            is_asked = any(
                not each.text or _ASKS_AGAIN.search(each.text) for each in user[previous_turn:turn]
            )
            asks_the_same = turn > 1 and _is_same(_plain(user[turn - 1].text), _plain(user[turn - 2].text))
            earlier = [
                each
                for each in earlier
                if each.turn == previous_turn
                and not is_asked
                and (each.plain[-1] == "?" or not asks_the_same)
            ]
        repeated = None
        for sentence in filter(_is_substantial, sentences(said.text)):
            plain = _plain(sentence)
            times = 1 + max((each.times for each in earlier if _is_same(each.plain, plain)), default=0)
            if times >= (3 if plain[-1] == "?" else 2):
                repeated = repeated or f"It said {quoted(sentence)} {times} times."
            if said.is_whole:
                earlier = [*earlier[-_REMEMBERED:], _Sentence(plain, turn, times)]
        if repeated:
            yield said.span, repeated


def _is_substantial(sentence: str) -> bool:
    is_routine = any(pattern.search(sentence) for pattern in (_PRESENCE, _HOLDING, _CLOSING, _CONFIRMING))
    fewest = 2 if sentence.endswith("?") else _FEWEST_WORDS
    return len(sentence.split()) >= fewest and bool(new_words(sentence)) and not is_routine


def _plain(sentence: str) -> str:
    return " ".join(re.findall(r"\w+", sentence.casefold())) + "?" * sentence.endswith("?")


def _is_same(one: str, other: str) -> bool:
    """Sentences that differ in a number or by a whole word, such as a day, say different things."""
    from rapidfuzz import fuzz  # It is slow to load, and many commands compare no words.

    words, others = one.split(), other.split()
    changed = (
        [(a, b) for a, b in zip(words, others, strict=False) if a != b] if len(words) == len(others) else []
    )
    return (
        fuzz.ratio(one, other) >= _SAME
        and re.findall(r"\d+", one) == re.findall(r"\d+", other)
        and all(fuzz.ratio(*pair) >= 85 for pair in changed)
    )
