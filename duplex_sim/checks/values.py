"""Whether a number, day or date is the one that the agent settles on.

There are countless ways to correct a value or rule it out, so these rules list what is harmless instead. A
later value of the same sort counts as a correction unless it is clearly about something else, and a day or a
time must be introduced and described in words that are known to put it forward.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile

from duplex_sim.checks.tokens import HUM, Gap, Token, text_of

PREPOSITIONS = {"for", "at", "on", "in", "of", "to", "with", "by"}
PERIODS = set("hour day week month year hourly daily weekly monthly morning afternoon evening night".split())

_VALUE_KINDS = {"digit", "weekday", "month"}
_DAYS = ("day", "relative day", "date")  # sorts of value
_DETERMINERS = {"the", "a", "an", "your", "our", "this", "that"}
# English has only so many prepositions, so those that leave their object out can all be listed.
_LEAVES_OUT = re.compile(
    r"\b((apart|aside|away|different) from|(exception|exclusive|place|lieu|short|outside) of|opposed to"
    r"|(save|but) for|bar|barring|besides|excluding|excepting|outside|unlike|versus|than)"
    r" ((on|at|for|the|this|next|and|or|\w+day) )*$"
)
_BEFORE_A_VERB = re.compile("|i|we|you|to|will|would|can|could|should|must|please|lets|just|is|are|im|have")
_BEFORE_A_DAY = set(
    """every each later early earlier late only both either also still now until till through by from since
    between about around see got found say said show offer suggest try book booked reserve reserved schedule
    scheduled confirm confirmed confirming open reopen close closed available free due ready start starting
    beginning effective arrive arriving leave leaving depart departing return returning back come coming visit
    want wanted like prefer choose chose requested mean make delivered ship shipped deliver call""".split()
)
_PARTICLES = ("before", "after", "out", "off", "past")
_AFTER_ONE = {"is", "was", "has", "of", "that", "which", "i", "you"}
_ASIDES = {"but", "and", "so", "afraid", "sorry", "sadly", "unfortunately", "however", "actually"}
_SUITS = set(
    """free available open fine good great perfect possible work works suit suits yours confirmed set correct
    right earliest soonest latest next first best only lovely ideal option opening date time when sharp
    instead""".split()
)
_OFFERS_ANOTHER = set("or maybe sorry mean meant no actually rather wait correction make".split())
# After one of these, even a value with a subject of its own may be a correction.
_REPAIR = re.compile(
    r"\b(sorry(?! (for|about|to) )|apolog\w+(?! for )|mean|meant|no|actually|rather|(?<!the )wait"
    r"|correct(ion|ed)|oops|mis(take|read|spoke)\w*|wrong|instead|changed|moved|make that) "
)
# These words name nothing, so they do not show that a value is about something else.
_NAMES_NOTHING = set(
    """say says said show shows showing see read reads look looks looking like seems appears turns out system
    screen record records chart file label calendar now new really fact correct right real actual updated
    latest should must can could let lets go got put need take try check again second maybe yes but
    however although though also how what about""".split()
)
# An aside that begins with any other word may announce a correction.
_GOES_ON = PREPOSITIONS | set(
    """also and plus then next after afterwards before additionally otherwise if as just please remember note
    thanks thank okay great good perfect yes finally meanwhile your""".split()
)
_LONGEST_ASIDE = 3  # tokens
_REACH = 40  # tokens after a phrase in which another value is looked for


def why_not_put_forward(
    phrase: Sequence[Token], before: Sequence[Token], found: Sequence[Token], after: Sequence[Token]
) -> str | None:
    """For an English phrase that was heard as `found`, with the rest of its clause around it."""
    if leaves_out := _LEAVES_OUT.search(text_of(before)):
        return f'has it only after "{leaves_out[1]}"'
    sort = _sort_of([*before, *found, *after], len(before))
    is_a_bare_number = all(token.kind == "digit" and token.word.isdigit() for token in phrase)
    if is_a_bare_number and len(phrase) <= 2 and found[0].kind == "digit" and sort in ("date", None):
        return 'has it only in a date, or as the word "one"'
    if sort not in (*_DAYS, "time"):
        return None
    has_an_article = bool(before) and before[-1].text in ("the", "that")
    first, before = (before[-1], before[:-1]) if has_an_article else (found[0], before)
    if first.gap > Gap.SPACE or not before or before[-1].text in _ASIDES:
        # It is the subject, so what is said of it decides: "Tuesday is free", but not "Tuesday just went".
        said = list(dropwhile(lambda token: token.kind != "filler" and token.text in PERIODS, after))
        words = [t for at, t in enumerate(said) if t.kind == "word" and not _follows_a_preposition(said, at)]
        if words and not any(token.text in _SUITS for token in words):
            return f'follows it with "{words[-1].word}", which may rule it out'
        return None
    # A verb that acts on a day must be a known one: "I have Tuesday", but not "we skip Tuesday".
    earlier, _, governor = re.sub(r"((the|this|next) )+$", "", text_of(before)).strip().rpartition(" ")
    is_a_verb = _BEFORE_A_VERB.fullmatch(earlier.rpartition(" ")[2]) and before[-1].kind != "name"
    is_unknown = governor not in _BEFORE_A_DAY and any(
        t.text == governor and t.kind == "word" for t in before
    )
    is_a_particle = governor in _PARTICLES and not re.search(r"\b(drop|check)\w*$", earlier)
    is_an_object = has_an_article or is_a_particle or (is_a_verb and sort != "time")
    if is_unknown and is_an_object:
        return f'has it only after "{governor}"'
    return None


def _follows_a_preposition(tokens: Sequence[Token], at: int) -> bool:
    earlier = (t.text for t in reversed(tokens[:at]) if t.kind != "word" and t.text not in _DETERMINERS)
    return next(earlier, "") in PREPOSITIONS


def rival(phrase: Sequence[Token], heard: Sequence[Token], start: int, end: int) -> Token | None:
    """Another number or day that is offered beside the phrase's, or that may correct it afterwards."""
    kinds = {token.kind for token in phrase} & _VALUE_KINDS
    if not kinds:
        return None
    own = {token.word.lower() for token in (*phrase, *heard[start:end])}

    def is_another(token: Token) -> bool:
        return token.kind in kinds and token.gap > Gap.NONE and token.word.lower() not in own

    # "From 4 to 5" is a change or opening hours, whereas "4 to 5" is a range that leaves the value open.
    leading = {token.text for token in heard[max(0, start - 8) : end]}
    for edge, side in ((start, -1), (end - 1, 1)):
        if heard[edge].kind == "digit" and 0 <= edge + 2 * side < len(heard) and "from" not in leading:
            link, other = heard[edge + side], heard[edge + 2 * side]
            is_a_range = link.text == "to" or (link.text == "and" and "between" in leading)
            if is_a_range and other.kind == "digit":
                return other
    earlier = [t for t in heard[max(0, start - 4) : start] if t.kind != "filler" or t.text == "or"]
    if earlier and earlier[-1].text == "or" and (offered := [t for t in earlier if t.kind in kinds]):
        return next((token for token in offered if token.word.lower() not in own), None)
    sorts = {_sort_of(heard, at) for at in range(start, end) if heard[at].gap > Gap.NONE} - {None}
    later = (at for at in range(end, min(len(heard), end + _REACH)) if is_another(heard[at]))
    return next((heard[at] for at in later if _may_replace(heard, start, end, at, sorts)), None)


def _may_replace(heard: Sequence[Token], start: int, end: int, at: int, sorts: set[str | None]) -> bool:
    """Whether the value at `at` may take the place of `heard[start:end]`, whose values are of these sorts."""
    places = range(at, end - 1, -1)
    opening = next((p for p in places if heard[p].gap > Gap.SPACE or heard[p].text == "but"), None)
    lead = heard[opening or end : at]  # the words before it, back to the last punctuation or "but"
    between, sort = text_of(heard[end:at]), _sort_of(heard, at)
    words = [t for t in heard[end:at] if t.text == "or" or not (t.kind == "filler" or HUM.fullmatch(t.text))]
    if words and words[-1].text in _OFFERS_ANOTHER:
        return True
    is_alike = sort in sorts or (sort == "number" and not sorts <= set(_DAYS))
    is_negated = [t.kind for t in words if t.kind != "month"][-1:] == ["negation"]
    if is_negated or not is_alike:
        return False
    if _REPAIR.search(between) or any(map(_may_be_a_repair, _asides(heard[end : at + 1]))):
        return True
    if "was" in (t.text for t in heard[max(0, start - 2) : start]) and all(
        t.gap < Gap.STOP for t in heard[end : at + 1]
    ):
        return True  # the sentence goes from an old value to a new one
    if sort == "time" and re.search("[-\u2013]", heard[at - 1].written):
        return False  # opening hours, such as "9 am - 5 pm"
    if opening is None or (lead and lead[0].text in ("and", "as", "to", "then") and lead[0].gap < Gap.STOP):
        return False  # as in "5 mg in the morning and 10 mg at night"
    rest = list(takewhile(lambda token: token.gap <= Gap.SPACE, heard[at + 1 : at + _REACH]))
    is_a_subject = not lead and any(token.text in ("is", "are", "was") for token in rest)
    known = _NAMES_NOTHING | {token.text for token in heard[max(0, start - 8) : end]}
    return not any(
        t.kind in ("word", "name") and t.text not in known for t in (rest if is_a_subject else lead)
    )


def _asides(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The few words that open a sentence and stand apart from it, such as "Hang on" or "Also"."""
    breaks = [at for at, token in enumerate(tokens) if token.gap > Gap.SPACE]
    for start, end in pairwise(breaks):
        if tokens[start].gap == Gap.STOP and end - start <= _LONGEST_ASIDE:
            yield tokens[start:end]


def _may_be_a_repair(aside: Sequence[Token]) -> bool:
    return not (aside[0].text in _GOES_ON or any(token.is_exact for token in aside))


def _sort_of(tokens: Sequence[Token], at: int) -> str | None:
    """What the value that begins here is: a day, a date, a time, a number of some thing, or just a number."""
    token, before = tokens[at], tokens[at - 1].text if at else ""
    if token.kind == "weekday":
        return "relative day" if token.text in ("today", "tomorrow", "yesterday") else "day"
    if token.kind != "digit":
        return "date" if token.kind == "month" else None
    if token.word[-1].isalpha():  # an ordinal number
        return "date"
    following = next((other for other in tokens[at + 1 : at + _REACH] if other.gap > Gap.NONE), token)
    is_counted = following.gap == Gap.SPACE and following.kind in ("unit", "word", "name")
    if ":" in token.word or (is_counted and following.text in ("am", "pm")):
        return "time"
    if token.word == "1" and (
        before in _DETERMINERS or (following.gap == Gap.SPACE and following.text in _AFTER_ONE)
    ):
        return None  # a pronoun, as in "one of them"
    if is_counted:
        return re.sub(r"^(milli|micro|kilo|centi)|s$", "", following.text)
    return {"at": "time", "for": "count", "of": "count"}.get(before, "number")
