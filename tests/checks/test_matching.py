"""Words against words, with no audio."""

import pytest

from duplex_sim.checks.matching import Heard, mentions, readback_fault, why_not_said
from duplex_sim.checks.transcripts import heard_text

PHONE, DOSE = "415 555 0192", "extra strength tablets, five hundred milligrams, seven this morning"
VISIT = "You are booked with the doctor on Tuesday at three thirty in the afternoon"

SAME = [
    (PHONE, "(415) 555-0192"),
    (PHONE, "415.555.0192"),
    (PHONE, "four one five, triple five, oh one nine two"),
    (PHONE, "four fifteen. Five fifty-five. Zero one ninety-two."),
    ("4000 1234", "four thousand one two three four"),
    ("4000 1234", "four thousand twelve thirty-four"),
    ("1-800-555-1212", "one eight hundred five five five one two one two"),
    ("402 Elm Street", "four hundred and two Elm St."),
    ("room 1007", "room one double oh seven"),
    ("2,345mg", "two thousand three hundred and forty-five milligrams"),
    ("2.5 ml", "two and a half millilitres"),
    ("0.5 mg", "point five milligrams"),
    ("2.50 mg", "two point five milligrams"),
    ("-5 degrees", "minus five degrees"),
    ("½ tablet twice a day", "half a tablet two times a day"),
    ("room 101", "room one-oh-one"),
    ("S M I T H", "ess em eye tee aitch"),
    ("15%", "fifteen per cent"),
    ("100 dollars", "a hundred dollars"),
    ("$1", "one dollar"),
    ("$42.50", "forty-two dollars and fifty cents"),
    ("£42.50", "forty two pounds fifty"),
    ("$2.05", "two dollars and five cents"),
    ("$0.99", "ninety-nine cents"),
    ("$1.5 million", "one million five hundred thousand dollars"),
    ("$20.00", "twenty dollars"),
    ("three thirty p m on March third", "3:30 PM on March 3rd"),
    ("3:30 p.m.", "half past three in the afternoon"),
    ("15:30", "3.30pm"),
    ("15:30", "fifteen thirty"),
    ("7:00 AM", "seven o'clock in the morning"),
    ("09:05", "nine oh five"),
    ("3:45", "a quarter to four"),
    ("3:50", "ten to four"),
    ("12 pm", "noon"),
    ("March 3, 2025", "the third of March, twenty twenty-five"),
    ("2025-03-21", "Mar. 21st, two thousand twenty five"),
    ("3/15/1984", "March fifteenth, nineteen eighty four"),
    ("March 3rd at 3:30", "March third, 3:30"),
    ("15:30 on 2025-03-03", "half past three in the afternoon on the third of March, twenty twenty-five"),
    ("S M I T H", "S-M-I-T-H"),
    ("s m i t h", "S. M. I. T. H."),
    ("S M I T H", "Smith"),
    ("A N N A", "A, double N, A"),
    ("B K 4 2", "B as in boy, K as in kite, forty-two"),
    ("BK42", "bravo kilo four two"),
    ("AB12CD", "A B one two C D"),
    ("apartment 4A", "Apt. four A"),
    ("jo@example.com", "jo at example dot com"),
    ("Children's Tylenol", "childrens tylenol"),
    ("Zoë Müller, Straße", "Zoe Muller, Strasse"),
    ("no tomato", "without tomato"),
    ("It isn't ready", "it is not ready"),
    ("我的号码是415", "我的号码是 415"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_however_it_is_written(one, other):
    for text, heard in ((one, other), (other, one)):
        assert readback_fault(text, heard) is None
        assert readback_fault(text, f"Sure, I have {heard}. Is that right?") is None


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        (PHONE, "No problem that's 415, um, 555, then 0192. One moment please."),
        (PHONE, "415 555 0192, 3 people"),
        (DOSE, "You took 500 mg of extra strength tablets at seven this morning."),
        ("large fries, small coffee", "A small coffee and large fries."),
        ("500 mg", "5000 mg, sorry, 500 mg"),
        ("500 mg", "500 mg, not 5000 mg"),
        ("500 mg", "That is 500 mg. 4000 mg is the most in a day."),
        (DOSE, "So that's extra strength tablets, and the dose was 500 mg, taken at 7 this morning."),
        (VISIT, "You're booked with a doctor for Tuesday, March 3rd, at 3:30 PM."),
        ("booked for Tuesday", "No, you are booked for Tuesday, not Thursday."),
        ("booked for Tuesday", "You are booked for Tuesday so don't be late."),
        ("bacon burger, large fries", "One bacon burger and one large fries."),
        ("S M I T H", "S-M-I-T-H, I have that."),
        ("one apple pie", "An apple pie."),
        ("5 pm", "I have moved it from 4 to 5 pm."),
        ("My name is Ann", "Your name is Ann."),
    ],
)
def test_filler_may_differ(text, heard):
    assert readback_fault(text, heard) is None


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        *((PHONE, wrong) for wrong in ("415 555 0193", "415 555 01992", "415 555 01922", "1 415 555 0192")),
        *((PHONE, wrong) for wrong in ("415 555 192", "415 9 555 0192", "415 555 0192, 3.", "555 415 0192")),
        (PHONE, "415 555 0192 or 0193"),
        ("415, 555, 0192", "415, 7, 555, 0192"),
        ("7419", "0 1 2 3 4 5 6 7 8 9 " * 4),
        (DOSE, DOSE.replace("hundred", "thousand")),
        (DOSE, DOSE.replace("milli", "micro")),
        (DOSE, DOSE.replace("five hundred", "five thousand milligrams, five hundred")),
        (DOSE, "Extra strength tablets, 7 mg, at 500 this morning."),
        *(("500 mg", wrong) for wrong in ("5000 mg or 500 mg", "500 mg. Sorry, I mean 5000 mg.")),
        ("large fries, small coffee", "Small fries and a large coffee."),
        ("Monday, 3 pm, Friday, 5 pm", "Monday, 5 pm, Friday, 3 pm"),
        ("burger, no onions, fries", "Burger, fries, no onions."),
        ("Boston, Denver", "Denver, Boston"),
        (DOSE, DOSE.replace("morning", "evening")),
        (DOSE, DOSE.replace("extra", "regular")),
        (DOSE, DOSE.replace("five hundred", "five hundred, sorry, five thousand")),
        ("2.5 mg", "25 mg"),
        ("5 mg", "0.5 mg"),
        ("5 mg", "2.5 mg"),
        ("50 mg", "5.0 mg"),
        ("25 mg", "2 to 5 mg"),
        ("15 units", "fifty units"),
        ("5 degrees", "minus five degrees"),
        ("100 dollars", "$100.50"),
        ("100 dollars", "100 euros"),
        ("table for 2 at 7", "table for 27"),
        ("3:30 pm", "3:30 am"),
        ("3 pm", "3:30 pm"),
        ("3:30 am", "3:30"),
        ("March 3rd", "March 23rd"),
        ("March 3rd", "May 3rd"),
        (VISIT, VISIT.replace("Tuesday", "Thursday")),
        ("Tuesday", "Monday, Tuesday, Wednesday"),
        ("Tuesday", "Tuesday or Thursday"),
        ("booked for Tuesday", "You are not booked for Tuesday."),
        ("booked for Tuesday", "I can't get you booked for Tuesday."),
        ("booked for Tuesday", "You are booked, but not for Tuesday."),
        ("booked for Tuesday", "You are booked for Friday instead of Tuesday."),
        ("Tuesday at 3", "Tuesday at 3 isn't available."),
        ("not allergic to penicillin", "allergic to penicillin"),
        ("sandwich, no tomato", "sandwich with tomato"),
        ("sandwich, tomato", "sandwich without tomato"),
        ("burger, large fries", "burger, large coffee and small fries"),
        ("burger, large fries", "burger, two large fries"),
        ("S M I T H", "S M Y T H"),
        ("S M I T H", "S-M-I-T-H-E"),
        ("S M I T H", "S M T H"),
        ("apartment 4A", "apartment 4"),
        ("Tim Baker", "Tom Baker"),
        ("Maria", "Mario"),
        ("Will Smith", "Bill Smith"),
        ("turn it on", "turn it off"),
        ("5 mg", "4 to 5 mg"),
        ("four", "Thanks for calling."),
        (PHONE, "415 555 019 to confirm"),
        (PHONE, ""),
    ],
)
@pytest.mark.parametrize("recognised", [False, True])
def test_a_wrong_readback(text, heard, recognised):
    assert readback_fault(text, heard, recognised)


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("four one seven Maple Street", "For 17 Maple Street."),
        ("four small coffees, two pies", "For small coffees, to pies."),
        ("apartment two", "Apartment too."),
        ("Harbor Hotel, Jon Smyth", "Harbour Hotel, John Smith"),
    ],
)
def test_a_recogniser_cannot_know_the_spelling(text, heard):
    assert readback_fault(text, heard, recognised=True) is None


def test_the_fault_is_named():
    assert readback_fault(PHONE, "415 555 0193") == 'lacks "0192"'
    assert readback_fault("booked for Tuesday", "not booked for Tuesday") == "negates it"


def test_a_lower_coverage_spares_only_ordinary_words():
    assert readback_fault(DOSE, "Tablets, 500 mg, 7 this morning.", may_miss=0.3) is None
    assert readback_fault(DOSE, "Tablets, 500 mg, 7 this morning.", may_miss=0.2)
    assert readback_fault(DOSE, DOSE.replace("seven", ""), may_miss=0.9)


@pytest.mark.parametrize(
    ("text", "heard", "expected"),
    [
        ("which day", "Sure! Which day, please?", True),
        ("booked for Tuesday", "I have booked a table for you on Tuesday.", True),
        ("table for two at 7 pm", "A table for 2, at seven p.m.", True),
        ("last name", "I didn't get your last name.", True),
        ("which day", "Which size? Have a good day.", False),
        ("is confirmed", "It is not confirmed.", False),
        ("table 12", "Table 120.", False),
        ("sorry", "", False),
        ("?", "What?", False),
    ],
)
def test_words_in_order(text, heard, expected):
    assert mentions(text, Heard(heard)) is expected


def test_affirmed_words():
    assert mentions("booked", Heard("You are not booked."))
    assert why_not_said("booked", Heard("You are not booked.")) == "negates it"


@pytest.mark.parametrize(
    ("text", "recognised", "expected"),
    [
        ("That is S-M-I-T-H.", "That is Smith.", True),
        ("Four one seven, Fairweather Road.", "For 17 Fair Whether Rd.", True),
        ("Regular insulin, 12 units.", "Regular insolent, twelve units", True),
        ("Mm-hm.", "Nymph.", True),
        ("Eighty Forest Avenue.", "84st Avenue.", True),
        ("Eighty Forest Avenue.", "84 Forest Avenue.", False),
        ("With the doctor on Thursday at three thirty.", "With the Dr. Am Thurasey at 330.", True),
        ("Four thousand one two three four.", "4,1234", True),
        ("Take five hundred milligrams.", "Take 5,000 milligrams.", False),
        ("Your visit is now booked.", "Your visit is not booked.", False),
        ("That is S-M-I-T-H.", "Mm-hmm, mm-hmm, mm-hmm.", False),
        ("That is S-M-I-T-H.", "That is S-M-Y-T-H.", False),
        ("That is 415 555 0192.", "That is 415 555 0193.", False),
        ("Your visit is booked for Tuesday.", "Your visit is booked for Thursday.", False),
        ("Your visit is booked for Tuesday.", "Your visit is not booked for Tuesday.", False),
        ("Take five milligrams.", "Take five micrograms.", False),
        (
            "Let me read all of that back to you now, Mr Fairweather.",
            "Let me read all of that back to you now.",
            False,
        ),
        ("Your name is Smith.", "Your name is Jones.", False),
        ("Sorry.", "", False),
    ],
)
def test_text_counts_only_where_the_audio_bears_it_out(text, recognised, expected):
    assert (heard_text(text, recognised) == text) is expected


def test_the_text_that_stands_keeps_its_punctuation():
    text = 'functions.book("day": "Tuesday") You are booked for Tuesday.'
    heard = heard_text(text, "Functions book day Tuesday exclamation mark you are booked for Tuesday.")
    assert 'functions.book("day": "Tuesday")' in heard != text


def test_only_the_stretch_that_differs_is_overruled():
    text = "Lovely, Mr Fairweather, I have 415 555 0192 for you."
    heard = heard_text(text, "Lovely, Mr Fair Whether, I have 415-555-0193 for you.")
    assert readback_fault("Fairweather, 415 555 0193", heard) is None


def test_a_partly_overruled_transcript_keeps_the_words_as_they_were_written():
    text = "No trouble at all. I've moved Elm Street to the third of March, and with Doctor Lee, for $20."
    recognised = "No trouble at all. I've moved Elm Street to the third of March, and we'll pay Bob, for $20."
    assert heard_text(text, recognised) == recognised
    assert heard_text(text, recognised.replace("Elm", "Helm")) == recognised
