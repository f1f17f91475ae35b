"""Text as tokens that are the same however it was written: "$100" and "a hundred dollars" give one list."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum
from typing import Literal

from text_to_num import alpha2digit

from duplex_sim.checks.languages import ANY_NEGATION, ENGLISH, MONTHS, WEEKDAYS, Language, folded

DIGIT_NAMES = "zero one two three four five six seven eight nine".split()
_GRAM, _LITRE, _METRE = "gram(?:me?|[oa])?s?", "lit(?:er|r[eo])s?", "m[e\u00e8]t(?:er|r[eo])s?"
UNITS = {  # each with the ways in which it is written after a number, in all our languages
    "milligrams": f"mgs?|mill?i{_GRAM}",
    "micrograms": f"mcg|\u03bcg|mi[ck]ro{_GRAM}",
    "grams": f"g|{_GRAM}",
    "kilograms": f"kgs?|(?:k|qu)ilo(?:s|{_GRAM})?",
    "milliliters": f"mls?|mill?i{_LITRE}",
    "liters": _LITRE,
    "millimeters": f"mm|mill?[i\u00ed]{_METRE}",
    "centimeters": f"cm|[cz]ent[i\u00ed]{_METRE}",
    "kilometers": f"km|kil[o\u00f3]{_METRE}",
    "ounces": "oz|ounce",
    "pounds": "lbs?|pound|gbp",
    "dollars": "dollar|bucks?|usd|d[o\u00f3]lar(?:es)?",
    "euros": "euro|eur",
    "cents": "cent|pence",
    "percent": "per cent|por ci?ento|pour cent|prozent",
    "feet": "ft|foot",
    "seconds": "secs?",
    "minutes": "mins?|minuten?|minutos?",
    "hours": "hrs?|hour|horas?|stunden?",
    "days": "day|d[i\u00ed]as?|jours?|tagen?",
    "weeks": "week|semanas?|semaines?|wochen?",
    "months": "month|m[e\u00ea]s(?:es)?|mois|monaten?",
    "years": "year|a[n\u00f1]os?|ans|jahren?",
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
    "cancelled": "canceled",
    "tuesday": "tues?",
    "wednesday": "weds?",
    "thursday": "thu|thurs?",
    "friday": "fri",
}
_CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PHONETIC_ALPHABET = """alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike
november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu""".split()

LETTER_NAMES = dict(
    zip(
        "ay bee see dee ee eff gee aitch eye jay kay ell em en pee cue ar ess tee vee ex why zee".split(),
        "ABCDEFGHIJKLMNPQRSTVXYZ",
        strict=True,
    )
)

_LETTER = "|".join(LETTER_NAMES)
_SCALE = "|".join(_SCALES)
_MONTH = "|".join(MONTHS)
_DIGIT = "|".join(DIGIT_NAMES[1:])
_TEEN = "ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_GROUP = rf"(?>(?:{_TENS})(?:[ -](?:{_DIGIT})\b)?|{_TEEN}|{_DIGIT}|zero|oh)\b"  # a number below 100
_HOUR = r"(?<![\d.:])([01]?\d|2[0-3])"
_UNIT = "|".join(UNITS)
_MONEY = "dollars|pounds|euros"
_CALL_SIGN = "|".join(_PHONETIC_ALPHABET)

Rule = tuple[str, str | Callable[[re.Match[str]], str]]


def _any_of(forms: Mapping[str, str], pattern: str) -> list[Rule]:
    return [(pattern.format(written), f" {plain}") for plain, written in forms.items()]


def _month(number: str) -> str:
    return MONTHS[int(number) - 1]


def _before(minutes: str, hour: str) -> str:
    return f"{(int(hour) - 1) or 12}:{60 - int(minutes):02}"


_WORDS: list[Rule] = [
    (r"\b(can)(?:'t|not)\b", r"\1 not"),
    (r"\bwon't\b", "will not"),
    (r"n't\b", " not"),
    (r"\b(ai|is|was|do|does|did|could|has|have|ca|wo)nt\b", r"\1 not"),
    (r"\bI am\b", "I'm"),
    (r", I'm (?:afraid|sorry),(?= (?:is|are|was|has))", ""),
    (r"'s(?= been\b)", " has"),
    (r"\b(it|that|there|here|s?he|what|who)'s\b", r"\1 is"),
    (
        r"'(re|ve|ll|d)\b",
        lambda m: " " + {"re": "are", "ve": "have", "ll": "will", "d": "would"}[m[1].lower()],
    ),
    (r"\b(?:no longer|far from|other than|anything but)\b", "not"),
    (r"\b((?:any|every) \w+) but\b", r"\1 not"),
    (r"\bstop(?= \w+ing\b)", "avoid"),
    (r"\b(?:fully|completely) booked\b|\bbooked (?:up|out|solid|by (?:someone|another))\b", "full"),
    (r"\bwait(?:ing)?[ -]list(?:ed)?\b", "waitlist"),
    (r"\b(?:instead of|rather than)\b", "not"),
    (r"\b(?:u+[hm]+|erm?|dash|hyphen)\b", " "),
    (r"\b(one|a) (moment|second)\b", "a moment"),  # these are no numbers
    (r"\bno one\b", "nobody"),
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
        lambda m: re.sub(r"\w+", lambda w: LETTER_NAMES[w[0].lower()], m[0]),
    ),
    (r"(?<![\d,])(\d{1,3}),(?=\d{4})", r"\g<1>000, "),  # Whisper writes "4000 1234" as "4,1234"
    (rf"\b({_SCALE})(?= {_GROUP},? {_GROUP})", r"\1,"),
    (rf"\b(?:{_CALL_SIGN})(?:,? (?:{_CALL_SIGN}))+\b", lambda m: re.sub(r"(\w)\w+", r"\1", m[0].upper())),
]
_AMOUNTS: list[Rule] = [
    (r"([$£€]) ?(\d+(?:\.\d+)?)", lambda m: f"{m[2]} {_CURRENCIES[m[1]]}"),
    (r"(?<=\d) ?([$£€])", lambda m: f" {_CURRENCIES[m[1]]}"),
    *_any_of(UNITS, r"(?<=\d)[ -]?(?:{})\b"),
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
    (r"(?<=\d) o ?clock\b", ":00"),
    (r"(?<=\d) ?([ap])\.? ?m\b(?:\.(?! (?-i:[A-Z])(?!\w+day)))?", lambda m: f" {m[1].lower()}m"),
    (rf"{_HOUR}\.?([0-5]\d)(?= [ap]m\b)", r"\1:\2"),
    (r"\b(?:12 )?(noon|midday|midnight)\b", lambda m: "12 am" if "night" in m[1].lower() else "12 pm"),
    (r"\bhalf past (\d\d?)\b", r"\1:30"),
    (r"\b(?:a )?quarter (?:past|after) (\d\d?)\b", r"\1:15"),
    (r"\b(?:a )?quarter (?:to|till) (\d\d?)\b", lambda m: _before("15", m[1])),
    (r"\b([12]?\d) (?:minutes )?past (\d\d?)\b", lambda m: f"{m[2]}:{int(m[1]):02}"),
    (r"(?<![\d.:])0(\d:\d\d)", r"\1"),
    *_AMOUNTS,
    (
        rf"(\d) ({_MONEY})(?:,? (?:and )?(\d\d?) cents| (\d\d)\b(?!\W?\d))",
        lambda m: f"{m[1]}.{int(m[3] or m[4]):02} {m[2]}",
    ),
    (rf"\b0\.(\d\d) (?:{_MONEY})", lambda m: f"{int(m[1])} cents"),
    # Dates, with the month first
    *_any_of({month: month[:3] for month in MONTHS} | {"september": "sept?"}, r"\b(?:{})\b\.?(?= \d)"),
    (r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b", lambda m: f"{_month(m[2])} {m[3]}th {m[1]}"),
    (rf"\b(?:the )?(\d\d?)(?:st|nd|rd|th)? (?:of )?({_MONTH})\b(?! \d\d?(?:\b|[a-z]))", r"\2 \1th"),
    (rf"\b({_MONTH}) (?:the )?0?(\d\d?)\b(?!:| [ap]m\b)", r"\1 \2th"),
    *_any_of(_SHORT_FORMS, r"\b(?:{})\b(?:\.(?= \d))?"),
]
_OTHER_NUMBERS: list[Rule] = [
    (rf"(?<=\bat ){_HOUR}\.([0-5]\d)\b", r"\1:\2"),
    (r"\b(1[3-9]|2[0-3]):(\d\d)\b", lambda m: f"{int(m[1]) - 12}:{m[2]} pm"),
    (r"(?<![\d.] )\b(5|10|20|25) (?:minutes )?to (1[0-2]|[1-9])\b", lambda m: _before(m[1], m[2])),
    (r"(?<=\d) (?:in the|this) morning\b", " am"),
    (r"(?<=\d) (?:(?:in the|this) (?:afternoon|evening)|tonight)\b", " pm"),
    (rf"\b(0?[1-9]|1[0-2])/0?(\d\d?)\b(?! (?:{_UNIT}))", lambda m: f"{_month(m[1])} {m[2]}th"),
    (r"\b(1[3-9]|[23]\d)/(0?[1-9]|1[0-2])\b", lambda m: f"{_month(m[2])} {m[1]}th"),
]
_ZEROS: list[Rule] = [(r"(?<=\d)\.0+\b", ""), (r"(\d\.\d*[1-9])0+\b", r"\1")]

# The full stop of a title does not end a sentence. After a street's name, "Dr." and "St." may end one.
_TITLES: list[Rule] = [
    (r"\b(mrs?|ms|prof|sra?|dra|mme)\.", r"\1"),
    (r"(?<!\d )\b(dr|st)\.(?= (?-i:[A-Z]))(?! (?:i|you|we|it|the|is)\b)", r"\1"),
    (r"\b((?:dr|mrs?|ms|prof) [a-z])\.", r"\1"),
]


def _foreign_numbers(language: Language) -> list[Rule]:
    """Brings decimal commas, times and dates into the form that English ones are given."""
    month = "|".join({*language.months.split(), *folded(language.months).split()})
    return [
        (r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?!\d)", lambda m: m[0].replace(".", "")),
        (r"(?<=\d),(?=\d)", "."),
        (r"(?<=\d)(?:[oa]|er|re|ère|ème|e)\b", ""),  # the endings of ordinal numbers
        (rf"{_HOUR} ?(?:h|heures?|uhr)(?: ?([0-5]\d))?\b", lambda m: f"{int(m[1])}:{m[2] or '00'}"),
        (rf"{_HOUR}(?::00)? (?:y media|e meia|et demie)\b", r"\1:30"),
        (r"(?<=:\d\d) uhr\b", ""),
        (rf"\b0?(\d\d?)\.? (?:de )?({month})\b", r"\2 \1th"),
        ("%", " percent"),
        *_AMOUNTS,
    ]


def normalised(text: str, language: Language = ENGLISH, other_reading: bool = False) -> str:
    """Numbers become digits, and units and dates get one spelling. Letter case and punctuation are kept."""
    text = unicodedata.normalize("NFKC", text.replace("\u00bd", " 1/2").replace("\u2019", "'"))
    text = _rewritten(" ".join(text.split()), _TITLES)
    idioms: Rule = (rf"\b(?:{language.idioms})\b", lambda m: re.sub(r"\W", "", m[0]))  # each becomes one word
    if language is ENGLISH:
        text = alpha2digit(_rewritten(text, [*_WORDS, idioms, *_OTHER_WORDS * other_reading]), "en", 0)
        return _rewritten(text, _NUMBERS + _OTHER_NUMBERS * other_reading + _ZEROS)
    # A lone "un" or "ein" is left as a word, because it is usually the article.
    text = alpha2digit(_rewritten(text, [idioms, *language.rewrites]), language.code, threshold=2)
    return _rewritten(unicodedata.normalize("NFKC", text), _foreign_numbers(language) + _ZEROS)


def _rewritten(text: str, rules: list[Rule]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE).replace("  ", " ")
    return text


TokenKind = Literal["digit", "letter", "weekday", "month", "unit", "name", "negation", "word", "filler"]

HUM = re.compile(r"m+(h+m+)?|h+m+|h?u+h+|u+m+|[ao]+h+|er+m?")
NEGATIONS = set(
    """not no never without none neither nor nothing nobody nowhere non un hardly rarely seldom barely
    unable unavailable
    impossible unsuccessful fail fails failed failure avoid refuse refused except""".split()
)
TITLES = ("dr", "mister", "missus", "ms", "prof")

_PLAIN_NEGATIONS = ("no", "never", "without")  # these are all read as "not"
_FILLER = """a an the this that these those is are was were be been being will would shall do does did have
has had i im you your we our my me us it its there here he she they his her their them and or so then well
just please okay for at on in of to with as""".split()
_KINDS: dict[str, TokenKind] = {
    **dict.fromkeys([*WEEKDAYS, "today", "tomorrow", "yesterday"], "weekday"),
    **dict.fromkeys(MONTHS, "month"),
    **dict.fromkeys([*UNITS, "am", "pm"], "unit"),
}
# A number with its ordinal ending, one character of a script that has no spaces, or a word.
# Its wide ranges are slow to compile, so it is left as text until it is used.
_WORD = r"(\d+(?:[.:]\d+)?)((?i:st|nd|rd|th)\b)?|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+"


class Gap(IntEnum):
    """What separates a token from the one before it."""

    NONE = 0  # two digits of one number
    SPACE = 1
    COMMA = 2
    STOP = 3


@dataclass(frozen=True)
class Token:
    text: str  # one character of a number, or a word in lower case; in English if the glossary has it
    kind: TokenKind
    gap: Gap
    word: str  # the word or number that it is part of, for messages
    written: str  # its own part of the text, with the punctuation that follows it

    @property
    def is_exact(self) -> bool:
        """Whether a listener would count any change to it as a mistake."""
        return self.kind not in ("word", "filler")


def text_of(tokens: Sequence[Token]) -> str:
    """For patterns to search: each token's text, followed by one space."""
    return "".join(f"{token.text} " for token in tokens)


@functools.lru_cache(256)
def readings(text: str, language: Language = ENGLISH) -> list[list[Token]]:
    """The plain reading and, if there is one, another: "15:30" may be "fifteen thirty" or "3:30 pm"."""
    forms = dict.fromkeys(normalised(text, language, other_reading) for other_reading in (False, True))
    return [tokens_of(form, language) for form in forms]


def tokens_of(text: str, language: Language) -> list[Token]:
    """`text` has been normalised."""
    words = list(re.finditer(_WORD, text))
    tokens: list[Token] = []
    for index, word in enumerate(words):
        gap = _gap(words[index - 1], word) if index else Gap.STOP
        after = text[word.end() : words[index + 1].start() if index + 1 < len(words) else None]
        if number := word[1]:
            digits = re.findall(r"[\d.]:?", number.removesuffix(":00"))
            digits[-1] += (word[2] or "") + after
            for place, written in enumerate(digits):
                tokens.append(Token(written[0], "digit", Gap.NONE if place else gap, word[0], written))
            continue
        plain = folded(word[0])
        plain = language.glossary.get(plain) or (plain if word[0] == "NE" else ANY_NEGATION.get(plain, plain))
        kind = _kind(words, index, plain, gap)
        if kind == "name" and language.code == "de" and tokens[-1].text not in TITLES:
            kind = "word"  # every German noun has a capital
        plain = "not" if kind == "negation" and plain in _PLAIN_NEGATIONS else plain
        tokens.append(Token(plain, kind, gap, word[0], word[0] + after))
    return tokens


def _gap(before: re.Match[str], word: re.Match[str]) -> Gap:
    between = word.string[before.end() : word.start()]
    ends_a_number = before[2] or ":" in before[0] or ":" in word[0]  # as in "March 3rd, 3:30"
    if re.search(r"(?<!\.)\.(?!\.)|[!?\u3002]", between):  # an ellipsis is only a hesitation
        return Gap.STOP
    if ends_a_number and before[1] and word[1]:
        return Gap.STOP
    return Gap.COMMA if re.search(r"[,;:().\u2014\u3001]| [-\u2013]+ |--", between) else Gap.SPACE


def _kind(words: Sequence[re.Match[str]], index: int, plain: str, gap: Gap) -> TokenKind:
    word = words[index][0]
    following = words[index + 1] if index + 1 < len(words) else None
    if following and _gap(words[index], following) > Gap.SPACE:
        following = None
    if plain in NEGATIONS and (plain != "no" or following):  # "No, ..." answers, and negates nothing
        return "negation"
    if len(plain) == 1 and plain.isascii() and (plain not in "ai" or _is_spelled(words, index, gap)):
        return "letter"
    if plain == "minus" and following and following[1]:
        return "digit"
    if plain in _KINDS and (word.lower() != "may" or (following and following[1])):
        return _KINDS[plain]
    if word.istitle() and gap == Gap.SPACE and plain not in ("i", "im", "you", "your"):
        return "name"
    is_a_first_name = plain == "will" and following and following[0].istitle() and len(following[0]) > 1
    if (plain in ("on", "in") and not following) or is_a_first_name:
        return "word"  # as in "turn it on" and "Will Smith"
    return "filler" if plain in _FILLER or HUM.fullmatch(plain) else "word"


def _is_spelled(words: Sequence[re.Match[str]], index: int, gap: Gap) -> bool:
    """Whether an "a" or an "I" is a letter, and not the word."""
    word, beside = words[index], words[max(0, index - 1) : index + 2]
    if (word[0] == "A" and gap == Gap.SPACE) or word.string[word.start() - 1 : word.start()].isdigit():
        return True
    letters = (other[0] for other in beside if len(other[0]) == 1 and other[0].lower() not in "ai")
    return len(word[0]) == 1 and any(c.isalpha() and c.isupper() == word[0].isupper() for c in letters)
