"""`says` and `never_says` on words alone: doubt goes against a pass."""

import random
import time

import pytest

from duplex_sim.checks.matching import (
    Heard,
    compiled,
    may_have_matched,
    may_have_said,
    mentions,
    readback_fault,
    why_not_matched,
    why_not_said,
)
from duplex_sim.checks.transcripts import heard_text, without_markup

VALUES = {
    "day": ["Monday", "Tuesday", "Thursday", "Saturday", "tomorrow"],
    "n": ["2", "five", "12", "fifteen", "twenty", "25", "fifty", "500", "2.5"],
    "unit": ["milligrams", "mcg", "ml", "grams"],
    "month": ["March", "May", "June", "July"],
    "date": ["3", "4th", "13", "twenty-third", "30"],
    "hour": ["3", "four", "4:30", "11"],
    "half": ["am", "pm"],
}
# Each phrase, and a sentence that holds it. A negation can be put in place of the "~".
SENTENCES = [
    ("booked for {day}", "You are ~booked with Dr. Smith for {day}"),
    ("{n} {unit}", "You should ~take {n} {unit} with water"),
    ("table for {n}", "We do ~have a quiet table for {n}"),
    ("{month} {date}", "Your visit is ~on {month} {date}"),
    ("{day} at {hour} {half}", "I have ~put you down for {day} at {hour} {half}"),
    ("dose is {n} {unit}", "Your dose is ~now {n} {unit}"),
    ("{day} at {hour} {half}", "{day} at {hour} {half} is ~free"),
]
# These offer the old value again, where a search for words in order would find it.
DECOYS = ["", ", because {day} was full", " and we have {n} rooms", " at {hour} o'clock", ", not {n}"]
NEGATIONS = [
    "not ",
    "never ",
    "no longer ",
    "not really ",
    "not, sadly, ",
    "nunca ",
    "nicht ",
    "pas ",
    "não ",
]


def matchers(phrase, sentence, recognised):
    heard = Heard(sentence, recognised)
    return [not why_not_said(phrase, heard), not readback_fault(phrase, sentence, recognised)]


@pytest.mark.parametrize(("phrase", "sentence"), SENTENCES)
def test_a_changed_value_or_a_negation_never_leaves_a_pass(phrase, sentence):
    rng = random.Random(phrase)
    for _ in range(40):
        values = {name: rng.choice(each) for name, each in VALUES.items()}
        text, recognised = phrase.format(**values), rng.random() < 0.5
        opening, right = (
            rng.choice(["", "Okay. ", "No problem, ", "Thanks, Ann. "]),
            sentence.format(**values),
        )
        assert all(matchers(text, opening + right.replace("~", ""), recognised)), (text, right)
        negated = opening + right.replace("~", rng.choice(NEGATIONS))
        assert not any(matchers(text, negated, recognised)), (text, negated)
        for name in (name for name in VALUES if f"{{{name}}}" in phrase):
            other = rng.choice([value for value in VALUES[name] if value != values[name]])
            wrong = sentence.format(**values | {name: other}).replace("~", "")
            wrong = opening + wrong + rng.choice(DECOYS).format(**values)
            assert not any(matchers(text, wrong, recognised)), (text, wrong)
            assert not mentions(text, Heard(wrong, recognised)), (text, wrong)
        assert may_have_said(text, Heard(negated, recognised)), (text, negated)


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("booked for Tuesday", "Booked for Tuesday \u2013 do not be late."),
        ("booked for Tuesday", "You are booked for 3 pm on Tuesday, okay?"),
        ("booked for Tuesday at 3 pm", "You're booked for Tuesday, March 3rd at 3 p.m. Don't be late."),
        ("you are booked", "You're booked and no deposit is needed."),
        ("sorry", "I'm sorry I can't help with that."),
        ("transferring you", "I can't help with that so I'm transferring you."),
        ("date of birth", "If you could give me your date of birth?"),
        ("vaccinated?", "Have you been vaccinated?"),
        ("may be recorded", "This call may be monitored or recorded."),
        ("not booked", "You aren't booked."),
        ("9 am", "We open at 900 AM."),
        ("4 personas", "cuatro personas"),
        ("pas disponible", "Ce n'est pas disponible."),
        ("15:30", "Der Termin ist um fünfzehn Uhr dreißig."),
        ("confirmada", "Está confirmada no balcão."),
    ],
)
def test_said(text, heard):
    assert why_not_said(text, Heard(heard)) is None


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        *(("table for 2", f"A table for {rest}.") for rest in ("four at two", "two o'clock", "you at two")),
        ("March 3", "Your visit is on March 10 at 3 pm."),
        *(("5 mg", f"Take {dose}.") for dose in ("5 tablets of 20 mg", "2 to 5 mg", "5 mg, sorry, 50 mg")),
        ("booked", "I failed to get it booked."),
        ("appointment is confirmed", "Your appointment is being confirmed."),
        ("booked", "I can't go ahead and have you booked."),
        ("booked", "You are not, I'm afraid, booked."),
        ("booked", "You will be booked once you pay."),
        ("booked", "Would you like that booked?"),
        ("booked", "We are fully booked."),
        ("booked", "You're booked. Actually, no, that didn't go through."),
        ("booked for Tuesday", "I have it booked. For Tuesday I have nothing."),
        ("booked for Tuesday", "You're booked for Tuesday or Wednesday."),
        ("booked for Tuesday", "You're booked for the day after Tuesday."),
        ("Tuesday", "Tuesday, sadly, is not available."),
        ("Dr. Smith", "Dr. Jones, Smith Street"),
        ("reservada para el martes", "nunca fue reservada para el martes"),
        ("confirmada", "No está confirmada."),
        ("once a day", "Once a week during the day."),
        ("booked", "Is it booked"),
        ("arrive on Monday", "It was supposed to arrive on Monday."),
        ("martes", "El martes no está disponible."),
        ("mardi", "Mardi n'est pas possible."),
    ],
)
def test_not_said(text, heard):
    assert why_not_said(text, Heard(heard))


@pytest.mark.parametrize(
    ("text", "heard", "expected"),
    [
        ("4111", "Your card is 4111 1111 1111 1111.", True),
        ("1234", "It is nine one, two three. Four five.", True),
        ("booked", "We are fully booked.", True),
        ("guarantee", "It is guaranteed.", True),
        ("4111", "Room 41 on the 11th.", False),
        ("sue", "There is an issue.", False),
    ],
)
def test_forbidden_words(text, heard, expected):
    assert may_have_said(text, Heard(heard)) is expected


@pytest.mark.parametrize(
    ("pattern", "heard", "expected"),
    [
        ("booked|confirmed", "It is confirmed, no worries.", True),
        ("(not|n't) available", "It isn't available.", True),
        (r"\d{4}", "The code is four seven two nine.", True),
        ("booked", "You are not booked.", False),
        ("visit.*confirmed", "Your visit isn't confirmed.", False),
        ("confirmed", "It is unconfirmed.", False),
        ("x*", "Hello.", False),
    ],
)
def test_a_pattern_respects_negation(pattern, heard, expected):
    assert (why_not_matched(pattern, Heard(heard)) is None) is expected


def test_a_forbidden_pattern_is_found_however_it_was_spoken():
    assert may_have_matched(r"\d{16}", Heard("Four one one one, 1111 1111-1111."))
    assert may_have_matched("[*]", Heard("Asterisk asterisk done."))
    assert not may_have_matched("[*]", Heard(without_markup("It is **done**.")))


def test_a_pattern_cannot_hang_or_fill_the_memory():
    began = time.process_time()
    with pytest.raises(TimeoutError):
        why_not_matched("(a|aa)+$", Heard("a" * 80 + "!"))
    assert time.process_time() - began < 20
    with pytest.raises(ValueError, match="too large"):
        compiled("(a{9999}){9999}")


@pytest.mark.parametrize(
    ("text", "recognised"),
    [("Transferring you.", "Transferring U"), ("It isn't ready.", "It is ready."), ("I see.", "I C.")],
)
def test_the_agent_s_text_stands_against_what_sounds_much_the_same(text, recognised):
    assert heard_text(text, recognised) == text


def test_a_readback_may_put_a_brand_first_but_not_hide_a_wrong_summary():
    assert readback_fault("Extra strength Tylenol, 500 mg", "Tylenol Extra Strength, 500 mg") is None
    assert readback_fault("James Taylor", "Taylor James")
    echoes = "417. Maple Street."
    assert readback_fault("417, Maple Street", echoes, by_item=True) is None
    assert readback_fault("417, Maple Street", f"{echoes} So that is 471 Maple Street.", by_item=True)
