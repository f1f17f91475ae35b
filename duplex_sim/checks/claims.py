"""Whether a clause reports a deed, as in "You are booked", or states a fact, as in "It is in stock".

There are countless ways to use "booked" without reporting a booking, and only a few ways to report one.
So this module lists the shapes of clause that do report one, and every other shape fails.
"""

import functools
import re
from collections.abc import Iterator, Sequence

from duplex_sim.checks.languages import ENGLISH, MONTHS, Language
from duplex_sim.checks.tokens import Gap, Token, text_of

# These say how things stand. They hold for any subject, and in the future too: "calls may be recorded".
STATES = set(
    """recorded monitored automated closed located required needed covered accepted allowed included based
    limited recommended expected estimated delayed open available eligible stock due""".split()
)
# These are also said of the business's own diary: "we are booked" turns the caller down.
_DIARY = {"booked", "reserved", "scheduled", "rescheduled", "confirmed", "cancelled", "moved", "changed"}
_PARTICLE = r"up|out|off|through|back|over|under|by|from|until|within|into|next|online|\w+ly"

# The patterns below are matched against `text_of` a clause, in which one space follows each word.
_AUXILIARY = "is|are|was|were|has|have|had|been|got"
_NOT_YET = "will|would|shall|should|can|could|may|might|must|be|being|gets?|getting|wants?|needs?|like|try"
_PREPOSITION = "for|at|on|in|of|to|with|from|under|about|and"
_PRONOUN = "i|im|we|you|it|he|she|they"
_DETERMINER = "(?:the|a|an|that|this|those|these|both|your|our|his|her|their) "
_ADVERB = (
    r"(?:now|just|all|also|already|both|indeed|still|then|(?:gone|went) ahead and|currently|actually|finally"
    r"|successfully|officially|definitely|fully|completely|safely|recently|automatically|unfortunately) "
)
_NOUN = (
    rf"(?:(?!(?:{_AUXILIARY}|{_NOT_YET}|{_PREPOSITION}|{_PRONOUN}|wh(?:at|ich|o|en|ere)) |{_DETERMINER})\S+ )"
)
# Such as "with Dr. Lee on May 3", "to change your address" or "that you asked for".
_DETAILS = (
    rf"(?:(?:(?:{_PREPOSITION}|you|that you) |to {_NOUN}(?=the |your ))(?:{_DETERMINER}|may )?{_NOUN}*)*"
)
_VERBS = rf"(?:(?:{_AUXILIARY}) |{_ADVERB})*"
# In "I have checked and booked it", the second verb shares the subject of the first.
_SHARED_VERBS = rf"{_VERBS}(?:(?:(?!(?:{_NOT_YET}) )\S+ )+and {_VERBS})?"

# What callers phone about. Any other noun is the caller's only after "your".
_BUSINESS = "|".join(
    """appointment booking reservation visit consultation checkup session table room tickets seats? flight
    ticket ride order payment refund charge fee deposit balance bill invoice receipt credit discount transfer
    transaction subscription membership plan policy account card claim application request case complaint
    cancellation change update prescription refill referral results test scan procedure confirmation reminder
    text email message link code form note package parcel delivery shipment item replacement return repair
    service callback address number password details information cleaning exam meeting lesson class stay trip
    interview profile amount money""".split()
)
_SHARED = "table|room|seats?|flight|class|session|ride"  # other callers book these too
_OCCASION = "|".join([r"\d", r"\w+day", "tomorrow", "tonight", *MONTHS])
_TIME_OF_DAY = "morning|afternoon|evening|week|month|same|other"
_PERSON_OR_TIME = (
    r"doctor|dr|gp|nurse|surgeon|provider|barber|advis[eo]r|\w+(?:ist|ician)|team|clinic|office|branch"
    r"|(?:preferred|requested|usual|chosen) \w+|choice"
)
_CALLERS = (
    r"(?:you|it|that|this|those|they|everything|both) "
    rf"|(?:(?:all|both) (?:of )?)?your (?!{_NOUN}*(?:{_PERSON_OR_TIME})s? (?!{_NOUN})){_NOUN}*{_DETAILS}"
    # A final "s" is let through for "the table's booked", but "tables are booked" is a general remark.
    rf"|(?:{_DETERMINER})?(?!all ){_NOUN}*(?:{_BUSINESS})(?:s(?! are| were| have))? {_DETAILS}|both {_NOUN}+"
)
# Words that may open the clause and leave its claim standing.
_LEAD_IN = (
    r"(?:(?:okay|alright|all right|yes|yep|sure|great|good|perfect|excellent|wonderful|done|well|thanks"
    r"|thank you|sorry|good news|got it) "
    rf"(?:{_NOUN}+(?=your? |i ))?|(?:and|but|so|because|since|as|however) |{_ADVERB}"
    rf"|(?:for|on|with|as of|according to) (?:{_DETERMINER})?{_NOUN}+"
    r"|(?:(?:i can|to|(?:im|we are) (?:happy|pleased|glad|calling) to) (?:confirm|say|report|see|tell you)"
    r"|(?:im|i|i do|we|we are) (?:glad|afraid|see|seeing|show|showing|found)|(?:it )?(?:looks like|shows)"
    r"|(?:our |the |my )?(?:records|system) shows?|(?:that|which) means|the good news is|(?:please )?note"
    r"|you know|a reminder|(?:im|we are) sorry(?: to say)?|it says(?: here)?"
    r"|(?:please )?(?:remember|be (?:aware|advised)|(?:keep|bear) in mind)) (?:that )?)*"
)
_HAS_IT = (
    rf"(?:i|we|you) (?:do )?(?:{_ADVERB})*(?:have got|have|got|(?:was|were|have been) able to get"
    r"|(?:have )?managed to get) |(?:that|there) is |consider "
)
_OF_THE_CALLER = (
    rf"{_LEAD_IN}(?:(?:{_HAS_IT})?(?:{_CALLERS}){_SHARED_VERBS}|(?P<us>(?:i|im|we) {_SHARED_VERBS}))?"
)
_OF_ANYONE = rf"{_LEAD_IN}(?:{_DETERMINER})?{_NOUN}+{_DETAILS}{_VERBS}"
_THING = (
    rf"(?:{_PRONOUN}) |(?:{_DETERMINER})?{_NOUN}*"
    rf"(?:(?!to (?!the |your |\d|\w+day))(?:{_PREPOSITION}) (?:{_DETERMINER}|may )?{_NOUN}+)*"
)
# All that may come before a statement's phrase, as in "the flu shot is" or "we do have the blue one".
_STATES_A_FACT = (
    rf"(?:while (?=im ))?{_LEAD_IN}(?:{_THING})"
    rf"(?:(?:is|are|ha(?:s|ve)|been|being|do|does|stays?|remains?|back|only|conveniently) "
    rf"|{_ADVERB})*"
    rf"(?:(?:on )?an? |(?:there (?:is|are)|(?:i|we) have|has|have|got|see|show|found) "
    rf"(?:{_THING})(?:(?:is|are) )?)?"
)
# "I wanted to let you know that ..." has words of wishing and delay, and yet it only introduces a statement.
JUST_TELLING = re.compile(r".*\b(?<!will )(?<!can )(let(ting)? you know|to (tell|inform|remind) you) ")
_PASSIVE = re.compile(r"\b(im|is|are|was|were|been) ")
# What may follow a deed, once its numbers, days and names are taken out, and add nothing but its details.
_ONLY_DETAILS = re.compile(
    r"(?:(?:for|at|on|in|of|to|with|under|and|the|you|it|next|this|now|then"
    r"|straight|out|over|successfully|as requested) "
    r"|(?:your|the) \w+ (?:name |number |address )?|(?:morning|afternoon|evening|night|people|guests) )*"
)
_TURNS_DOWN = re.compile(
    r"\b(sorry|afraid|unfortunately|sadly|already|all (day|week|month|morning|afternoon|evening)|until"
    r"|through|rest of|another|someone|somebody|everything|they|but|this week|tonight|all booked on)\b"
)

# The long patterns are slow to compile, so that waits until a check needs them.
_compiled = functools.cache(re.compile)


def deed_in(phrase: Sequence[Token], language: Language) -> int | None:
    """The place of the word, such as "booked", with which the phrase says that something has been done."""
    for at, token in enumerate(phrase):
        if token.kind == "negation" or re.fullmatch(_NOT_YET, token.text):
            return None  # the phrase asks for something else, as "will be sent" does
        is_a_participle = re.fullmatch(language.participle, token.word.lower()) and token.kind != "name"
        if is_a_participle and token.text not in STATES:
            if at + 1 == len(phrase) or language is not ENGLISH:
                return at
            following = phrase[at + 1]
            is_a_particle = re.fullmatch(_PARTICLE, following.text)
            is_an_adjective = following.kind in ("word", "name") and not is_a_particle
            is_a_request = token.text in ("set", "complete") and re.match(_DETERMINER, f"{following.text} ")
            if not (is_an_adjective or is_a_request):  # as in "fried rice" and "complete the form"
                return at
    return None


def _openings(before: Sequence[Token], found: Sequence[Token]) -> Iterator[str]:
    """The clause's words before the phrase. A comma or an "and" may or may not begin it, so each is tried."""
    starts = [at for at, token in enumerate(before) if token.gap > Gap.SPACE or before[at - 1].text == "and"]
    if found[0].gap == Gap.COMMA and not re.search(rf"\b({_AUXILIARY}|{_NOT_YET}) ", text_of(before)):
        starts.append(len(before))  # as in "Okay Ann, booked"
    return (JUST_TELLING.sub("you know ", text_of(before[start:])) for start in (0, *starts))


def is_asserted(phrase: Sequence[Token], before: Sequence[Token], found: Sequence[Token]) -> bool:
    """Whether a statement that was heard as `found`, after `before` in its clause, is given as a fact."""
    words = {token.text for token in phrase}
    # "We will be closed" is a fact, whereas "it will be in stock" means that it is not in stock now.
    is_wanted_now = words & {"stock", "available"} and not any(token.is_exact for token in phrase)
    modals = ["will"] * (not is_wanted_now) + ["may"] * bool(words & {"recorded", "monitored"})
    like_is = rf"\b({'|'.join(['is', *modals])}) be (\w+ed (and|or) )?"
    openings = (re.sub(like_is, "is ", each) for each in _openings(before, found))
    return any(map(_compiled(_STATES_A_FACT).fullmatch, openings))


def why_not_reported(
    phrase: Sequence[Token],
    deed: int,
    before: Sequence[Token],
    found: Sequence[Token],
    after: Sequence[Token],
    sentence: str,
) -> str | None:
    """The phrase was heard as `found`, between `before` and `after` in a clause of the `sentence`."""
    word = phrase[deed].text
    place = next((at for at, token in enumerate(found) if token.text == word), deed)
    subject = text_of(found[:place])
    is_named = not re.fullmatch(_VERBS, text_of(phrase[:deed]))
    if is_named:  # a subject that the phrase names is the right one, so any accepted noun can stand for it
        subject = "order " + "".join(re.findall(rf"\b(?:{_NOT_YET}) (?!\d)", subject))
    is_for_caller = re.search(rf"\b{word} ((?!so |and |but |if |when )\S+ ){{0,3}}your? ", sentence)
    has_only_details = _ONLY_DETAILS.fullmatch(text_of([t for t in after if not t.is_exact]))
    goes_on = re.search(rf"\b{word} (after|before|until|when|once) ", sentence)
    has_an_object = re.search(rf"\b{word} (it |them |{_DETERMINER}(?!{_TIME_OF_DAY}))", sentence)
    has_an_occasion = re.search(rf"\b{word} (in )?(under|for ((this|next) )?({_OCCASION})) ", sentence)
    fault = "does not report it as done"
    is_a_clause = re.search(rf"\b({_AUXILIARY}|{_PRONOUN}|your|and) ", text_of(before) + text_of(found))
    if not (is_a_clause or (has_only_details and not goes_on)):
        return fault  # it only describes a noun, as in "visits cancelled late carry a fee"
    for opening in _openings(before, found):
        clause = opening + subject
        if word not in _DIARY and any(token.is_exact for token in phrase):
            # In "delivered on Monday" the news is the day, so the delivery may still lie ahead.
            clause = re.sub(r"\b(will|should) be ", "is ", clause)
        # In "your sister booked it" the noun is who did it, and not what was booked.
        is_active = (
            has_an_object and not _PASSIVE.search(clause) and not re.search(rf"\b({_PRONOUN}) ", clause)
        )
        shape = _compiled(_OF_THE_CALLER).fullmatch(clause)
        if shape and not (is_active and clause and not is_named):
            is_callers = is_named or is_for_caller or re.search(r"\byour? ", clause)
            # Of anything but the caller's own, "is booked" may mean that someone else has it.
            if re.search(rf"\b({_SHARED}) (is|are) ", clause):
                may_be_taken = not has_an_occasion
            else:
                is_vague = not (has_an_occasion or has_only_details)
                may_be_taken = is_vague and "it is " in clause.replace("that", "it")
            is_taken = word in ("booked", "reserved") and not is_callers
            is_taken = is_taken and bool(may_be_taken or _TURNS_DOWN.search(sentence))
            is_right = not (is_taken or (word in _DIARY and _PASSIVE.search(shape["us"] or "")))
        elif _compiled(_OF_ANYONE).fullmatch(clause):
            # "The doctor has approved your refill" is about the caller.
            is_right = bool(is_for_caller) and not (word in _DIARY and _PASSIVE.search(clause))
        else:
            continue
        if is_right:
            return None
        fault = "has it only about something else (to accept that, name it in the phrase)"
    return fault
