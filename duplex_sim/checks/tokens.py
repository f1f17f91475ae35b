"""Text as tokens that are the same however it was written: "$100" and "a hundred dollars" give one list."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Literal

from text_to_num import alpha2digit

DIGIT_NAMES = "zero one two three four five six seven eight nine".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
MONTHS = "january february march april may june july august september october november december".split()
UNITS = {
    "milligrams": "mgs?|milligram",
    "micrograms": "mcg|\u03bcg|microgram",
    "grams": "g|gram",
    "kilograms": "kgs?|kilos?|kilogram",
    "milliliters": "mls?|millilit(?:er|res?)",
    "liters": "lit(?:er|res?)",
    "millimeters": "mm|millimet(?:er|res?)",
    "centimeters": "cm|centimet(?:er|res?)",
    "kilometers": "km|kilomet(?:er|res?)",
    "ounces": "oz|ounce",
    "pounds": "lbs?|pound|gbp",
    "dollars": "dollar|bucks?|usd",
    "euros": "euro|eur",
    "cents": "cent|pence",
    "percent": "per cent",
    "feet": "ft|foot",
    "minutes": "mins?|minute",
    "hours": "hrs?|hour",
}
_SHORT_FORMS = {
    "st": "street|saint",
    "dr": "doctor|drive",
    "road": "rd",
    "avenue": "ave",
    "boulevard": "blvd",
    "lane": "ln",
    "apartment": "apt",
    "mister": "mr",
    "missus": "mrs",
    "okay": "ok",
    "tuesday": "tues?",
    "wednesday": "weds?",
    "thursday": "thu|thurs?",
    "friday": "fri",
}
_CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PHONETIC_ALPHABET = """alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike
november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu""".split()

_LETTER_NAMES = dict(
    zip(
        "ay bee see dee ee eff gee aitch eye jay kay ell em en pee cue ar ess tee vee ex why zee".split(),
        "ABCDEFGHIJKLMNPQRSTVXYZ",
        strict=True,
    )
)

_LETTER = "|".join(_LETTER_NAMES)
_SCALE = "|".join(_SCALES)
_MONTH = "|".join(MONTHS)
_DIGIT = "|".join(DIGIT_NAMES[1:])
_TEEN = "ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_GROUP = rf"(?>(?:{_TENS})(?:[ -](?:{_DIGIT})\b)?|{_TEEN}|{_DIGIT}|zero|oh)\b"  # a number below 100
_HOUR = r"(?<![\d.:])([01]?\d|2[0-3])"
_MONEY = "dollars|pounds|euros"
_CALL_SIGN = "|".join(_PHONETIC_ALPHABET)

Rule = tuple[str, str | Callable[[re.Match[str]], str]]


def _any_of(forms: Mapping[str, str], pattern: str) -> list[Rule]:
    return [(pattern.format(written), f" {plain}") for plain, written in forms.items()]


def _month(number: str) -> str:
    return MONTHS[int(number) - 1]


def _before(match: re.Match[str]) -> str:
    return f"{(int(match[2]) - 1) or 12}:{60 - int(match[1]):02}"


_WORDS: list[Rule] = [
    (r"\b(can)(?:'t|not)\b", r"\1 not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"\bI am\b", "I'm"),
    (r"\b(?:instead of|rather than)\b", "not"),
    (r"\b(?:u+[hm]+|erm?|o'? ?clock|dash|hyphen)\b", " "),
    # These hold a negation or a number, and mean neither.
    (r"\b(no|not a) (problem|worries|trouble)\b|\b(not) (worry|forget|mistaken)\b", r"\1\2\3\4"),
    (r"\b(one|a) (moment|second)\b", "a moment"),
    (r"\b([a-z]),? (?:as in|for|like) \1\w+", r"\1"),
    (r"\bzed\b", "Z"),
    (r"-(oh?)-", r" \1 "),
    (r"\btwice\b", "2 times"),
    (r"\bhalf an?\b|(?<![\d/])(?<!\d )\b1/2\b(?!/)", "0.5"),
    ("'", ""),
    ("&", " and "),
    ("%", " percent"),
    (r"(?<=\w)@", " at "),
    (r"(?<=[a-z]{2})\.(?=(?:com|org|net|edu|gov|io|co|uk)\b)", " dot "),
    (rf"\ba(?= (?:{_SCALE})\b)", "one"),
    (rf"(\d+(?:\.\d+)?) ({_SCALE})\b", lambda m: f"{(Decimal(m[1]) * _SCALES[m[2].lower()]).normalize():f}"),
    (rf"\b({_TENS}) and\b", r"\1, and"),  # text2num would add up "twenty and five"
]
# As a card or a phone number is said: "eight hundred five five five" is 800 555, and not 805 55.
_OTHER_WORDS: list[Rule] = [
    (
        rf"\b(?:{_LETTER})(?:,? (?:{_LETTER})\b)+",
        lambda m: re.sub(r"\w+", lambda w: _LETTER_NAMES[w[0].lower()], m[0]),
    ),
    (
        r"(?<![\d,])(\d{1,3}),(?=\d{4})",
        r"\g<1>000, ",
    ),  # Whisper writes "4000 1234" as "4,1234"
    (rf"\b({_SCALE})(?= {_GROUP},? {_GROUP})", r"\1,"),
    (rf"\b(?:{_CALL_SIGN})(?:,? (?:{_CALL_SIGN}))+\b", lambda m: re.sub(r"(\w)\w+", r"\1", m[0].upper())),
]
_NUMBERS: list[Rule] = [
    (r"(?<![\d,])\d{1,3}(?:,\d{3})+(?!\d)", lambda m: m[0].replace(",", "")),
    (r"\b(double|triple) (\d|oh\b|[a-z]\b)", lambda m: f"{m[2]} " * (2 if m[1].lower() == "double" else 3)),
    (
        r"(?<=\d)(?:[, -]+oh?\b)+(?=[, -]*\d|\s*(?:[.?!]|$))|\b(?:oh? ){1,9}(?=\d)",
        lambda m: re.sub("(?i)oh?", "0", m[0]),
    ),
    (r"\d+(?:\.\d+){2,}", lambda m: m[0].replace(".", " ")),
    (r"(\d) point (\d+(?: \d+)*)", lambda m: f"{m[1]}.{m[2].replace(' ', '')}"),
    (r"(?:\bpoint |(?<![\w.])\.)(?=\d)", "0."),
    (r"(\d) (?:and a half|1/2)\b(?!/)", r"\1.5"),
    (r"(?<!\S)(?<!\d )[-\u2212](?=\d)|\bnegative (?=\d)", "minus "),
    # Times
    (r"(?<=\d) ?([ap])\.? ?m\b\.?", lambda m: f" {m[1].lower()}m"),
    (rf"{_HOUR}\.(\d\d)(?= [ap]m\b)", r"\1:\2"),
    (r"\b(?:12 )?(noon|midday|midnight)\b", lambda m: "12 am" if "night" in m[1].lower() else "12 pm"),
    (r"\bhalf past (\d\d?)\b", r"\1:30"),
    (r"\b(?:a )?quarter (?:past|after) (\d\d?)\b", r"\1:15"),
    (r"\b(?:a )?quarter (?:to|till) (\d\d?)\b", lambda m: f"{(int(m[1]) - 1) or 12}:45"),
    (r"\b([12]?\d) (?:minutes )?past (\d\d?)\b", lambda m: f"{m[2]}:{int(m[1]):02}"),
    (r"(?<![\d.:])0(\d:\d\d)", r"\1"),
    # Money and measures
    (r"([$£€]) ?(\d+(?:\.\d+)?)", lambda m: f"{m[2]} {_CURRENCIES[m[1]]}"),
    *_any_of(UNITS, r"(?<=\d)[ -]?(?:{})\b"),
    (
        rf"(\d) ({_MONEY})(?:,? (?:and )?(\d\d?) cents| (\d\d)\b(?!\W?\d))",
        lambda m: f"{m[1]}.{int(m[3] or m[4]):02} {m[2]}",
    ),
    (rf"\b0\.(\d\d) (?:{_MONEY})", lambda m: f"{int(m[1])} cents"),
    # Dates, with the month first
    *_any_of({month: month[:3] for month in MONTHS} | {"september": "sept?"}, r"\b(?:{})\b\.?(?= \d)"),
    (r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b", lambda m: f"{_month(m[2])} {m[3]}th {m[1]}"),
    (rf"\b(\d\d?)(?:st|nd|rd|th)? (?:of )?({_MONTH})\b(?! \d\d?(?:\b|[a-z]))", r"\2 \1th"),
    (rf"\b({_MONTH}) (?:the )?0?(\d\d?)\b(?!:)", r"\1 \2th"),
    *_any_of(_SHORT_FORMS, r"\b(?:{})\b"),
]
_OTHER_NUMBERS: list[Rule] = [
    (rf"(?<=\bat ){_HOUR}\.([0-5]\d)\b", r"\1:\2"),
    (r"\b(1[3-9]|2[0-3]):(\d\d)\b", lambda m: f"{int(m[1]) - 12}:{m[2]} pm"),
    (r"(?<![\d.] )\b(5|10|20|25) (?:minutes )?to (1[0-2]|[1-9])\b", _before),
    (r"(?<=\d) (?:in the|this) morning\b", " am"),
    (r"(?<=\d) (?:(?:in the|this) (?:afternoon|evening)|tonight)\b", " pm"),
    (r"\b(0?[1-9]|1[0-2])/0?(\d\d?)\b", lambda m: f"{_month(m[1])} {m[2]}th"),
    (r"\b(1[3-9]|[23]\d)/(0?[1-9]|1[0-2])\b", lambda m: f"{_month(m[2])} {m[1]}th"),
]
_ZEROS: list[Rule] = [(r"(?<=\d):00\b|(?<=\d)\.0+\b", ""), (r"(\d\.\d*[1-9])0+\b", r"\1")]


def normalised(text: str, other_reading: bool = False) -> str:
    """Letters keep their case, and sentences their punctuation."""
    text = unicodedata.normalize("NFKD", text.replace("\u00bd", " 1/2").replace("\u2019", "'"))
    text = " ".join("".join(c for c in text if not unicodedata.combining(c)).split())
    text = _rewritten(text, _WORDS + _OTHER_WORDS * other_reading)
    text = alpha2digit(text, "en", threshold=0)
    return _rewritten(text, _NUMBERS + _OTHER_NUMBERS * other_reading + _ZEROS)


def _rewritten(text: str, rules: list[Rule]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE).replace("  ", " ")
    return text


TokenKind = Literal["digit", "letter", "weekday", "negation", "unit", "name", "word", "filler"]

HUM = re.compile(r"m+(h+m+)?|h+m+|h?u+h+|u+m+|[ao]+h+|er+m?")
_FILLER = """a an the this that these those is are was were be been being will would shall do does did have
has had i im ive ill id you youre youve youll your we were weve our my me us it its thats theres there here
heres he she they his her their them and or so then well just please ok okay for at on in of to with
as""".split()
_NEGATIONS = ("not", "no", "never", "without", "none", "neither", "nor", "nothing", "unable")
_UNITS = {*MONTHS, *UNITS, "am", "pm", "today", "tomorrow", "yesterday"} - {"may"}  # or of time
# A number with its ordinal ending, one character of a script that has no spaces, or a word.
_WORD = re.compile(r"(\d+(?:[.:]\d+)?)((?i:st|nd|rd|th)\b)?|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+")


class Gap(IntEnum):
    """What parts a token from the one before it."""

    NONE = 0  # two digits of one number
    SPACE = 1
    COMMA = 2
    STOP = 3


@dataclass(frozen=True)
class Token:
    text: str  # a word in lower case, or one character of a number
    kind: TokenKind
    gap: Gap
    word: str  # the word or number that it is part of, for messages
    written: str  # its own part of the text, with the punctuation that follows it

    @property
    def is_exact(self) -> bool:
        """Whether a listener would count any change to it as a mistake."""
        return self.kind not in ("word", "filler")


def readings(text: str) -> list[list[Token]]:
    """The plain reading and, if there is one, another: "15:30" may be "fifteen thirty" or "3:30 pm"."""
    forms = dict.fromkeys(normalised(text, other_reading) for other_reading in (False, True))
    return [_tokens(form) for form in forms]


def _tokens(text: str) -> list[Token]:
    words = list(_WORD.finditer(text))
    tokens: list[Token] = []
    for index, word in enumerate(words):
        gap = _gap(words[index - 1], word) if index else Gap.STOP
        after = text[word.end() : words[index + 1].start() if index + 1 < len(words) else None]
        if number := word[1]:
            digits = re.findall(r"[\d.]:?", number)
            digits[-1] += (word[2] or "") + after
            for place, written in enumerate(digits):
                tokens.append(Token(written[0], "digit", Gap.NONE if place else gap, word[0], written))
        else:
            kind = _kind(words, index, gap)
            plain = "not" if kind == "negation" else word[0].casefold()
            tokens.append(Token(plain, kind, gap, word[0], word[0] + after))
    return tokens


def _gap(before: re.Match[str], word: re.Match[str]) -> Gap:
    between = word.string[before.end() : word.start()]
    ends_a_number = before[2] or ":" in before[0] or ":" in word[0]  # as in "March 3rd, 3:30"
    if re.search(r"[.!?\u3002]", between) or (ends_a_number and before[1] and word[1]):
        return Gap.STOP
    return Gap.COMMA if re.search(r"[,;:()\u2014\u3001]", between) else Gap.SPACE


def _kind(words: Sequence[re.Match[str]], index: int, gap: Gap) -> TokenKind:
    word = words[index]
    lower = word[0].casefold()
    stands_alone = index + 1 == len(words) or _gap(word, words[index + 1]) > Gap.SPACE
    if lower in _NEGATIONS and not (lower == "no" and stands_alone):
        return "negation"
    if len(lower) == 1 and lower.isascii() and (lower not in "ai" or _is_spelled(words, index, gap)):
        return "letter"
    if lower == "minus" and not stands_alone and words[index + 1][1]:
        return "digit"
    if lower in WEEKDAYS:
        return "weekday"
    if lower in _UNITS:
        return "unit"
    if word[0].istitle() and gap == Gap.SPACE and lower not in ("i", "im", "ive", "ill", "id"):
        return "name"
    is_a_first_name = lower == "will" and not stands_alone and words[index + 1][0][1:].islower()
    if (lower in ("on", "in") and stands_alone) or (is_a_first_name and words[index + 1][0].istitle()):
        return "word"  # as in "turn it on" and "Will Smith"
    return "filler" if lower in _FILLER or HUM.fullmatch(lower) else "word"


def _is_spelled(words: Sequence[re.Match[str]], index: int, gap: Gap) -> bool:
    """Whether an "a" or an "I" is a letter, and not the word."""
    word, beside = words[index], words[max(0, index - 1) : index + 2]
    if (word[0] == "A" and gap == Gap.SPACE) or word.string[word.start() - 1 : word.start()].isdigit():
        return True
    letters = (other[0] for other in beside if len(other[0]) == 1 and other[0].lower() not in "ai")
    return any(letter.isalpha() and letter.isupper() == word[0].isupper() for letter in letters)
