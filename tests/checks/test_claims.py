"""A phrase that claims something passes only where the agent reports it, of the caller, as a fact."""

import itertools
import time
from pathlib import Path

import pytest

from duplex_sim.checks.matching import Heard, may_have_said, why_not_matched, why_not_said

DEEDS = ["booked", "booked for Tuesday", "confirmed", "cancelled", "rescheduled for May 3", "updated"]
CALLERS = ["you are", "it is", "your visit has been", "the appointment is", "I have got you", "that's all"]
OTHERS = ["the doctor is", "your dentist is", "Dr. Lee has been", "she is", "our diary is", "that slot is"]
NOT_YET = ["you will be", "it can be", "your visit is being", "it needs to be", "I'll have you", "it gets"]
REPORTS = ["{}.", "Okay, {}.", "Thanks for waiting, Ann, {}!", "I can confirm that {}.", "It looks like {}."]
NO_REPORTS = [
    "If {}, we will text.",
    "I think {}.",
    "You said {}.",
    "Let me make sure {}.",
    "The letter will say {}.",
    "Once you pay, {}.",
    "{}, provided the card goes through.",
    "So {}?",
    "{}. Oh wait, that did not work.",
]


@pytest.mark.parametrize("deed", DEEDS)
def test_only_the_caller_s_business_reported_as_done_passes(deed):
    for subject, frame in itertools.product(CALLERS + OTHERS + NOT_YET, REPORTS + NO_REPORTS):
        sentence = frame.format(f"{subject} {deed}")
        fault = why_not_said(deed, Heard(sentence, language="en"))
        assert (fault is None) == (subject in CALLERS and frame in REPORTS), (sentence, fault)


VALUES = [
    ("10 units", "16 units"),
    ("Tuesday", "Thursday"),
    ("$25", "$30"),
    ("3 pm", "4:30"),
    ("May 3", "May 9"),
]
# The matcher knows few of these words. The second value corrects the first because it names nothing else.
REPAIRS = [
    "sorry, I misread,",
    "hang on, it's",
    "silly me,",
    "the screen says",
    "let me look again. It is",
    "er,",
]


@pytest.mark.parametrize(("value", "other"), VALUES)
def test_a_later_value_is_a_correction_unless_it_is_about_something_else(value, other):
    for repair, stop in itertools.product(REPAIRS, ",."):
        sentence = f"It is {value}{stop} {repair[0].upper()}{repair[1:]} {other}."
        assert why_not_said(value, Heard(sentence)), sentence
    for rest in (f"Your sister's is {other}.", f"It is not {other}.", "Sorry for the wait, call 555 0142."):
        assert why_not_said(value, Heard(f"It is {value}. {rest}")) is None, rest


@pytest.mark.parametrize("state", ["in stock", "available"])
def test_a_statement_passes_only_in_a_clause_that_states_it(state):
    for opening in ("It is", "Yes, the blue one is still", "We do have two", "There are plenty"):
        assert why_not_said(state, Heard(f"{opening} {state}.")) is None, opening
    for opening in ("We expect it", "It is usually", "It was", "It will be", "Ask what is", "It looked"):
        assert why_not_said(state, Heard(f"{opening} {state}.")), opening


def rows(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


SAID = """
1 | That is a table for one.
Tuesday | Tuesday morning is free.
today | That is a table for 2 people today.
9 am | Our hours are 9 am - 5 pm.
$400 | You wish to transfer $400.
confirmed | Your appointment on Monday, the third of June, is confirmed.
confirmed | Your visit with Dr. Lee on Monday, June 3rd at 10 am is confirmed.
submitted | Your request to change your address has been submitted.
booked | Booked!
booked | Okay, great, booked for Tuesday.
booked | Thanks for holding, Maria, that's booked.
booked | I've gone ahead and booked that for you.
booked | I went ahead and booked it.
booked | I was able to get you booked.
booked | Sorry for the wait, you're booked.
booked | I've checked the diary and booked you in.
booked | That's you booked.
booked | Consider it booked.
booked for Tuesday | The table is booked for Tuesday.
booked for Tuesday | A table for two has been booked for Tuesday.
booked for Tuesday | Your doctor's appointment is booked for Tuesday.
booked for Tuesday | Your appointment with Dr. Smith on May 3rd is booked for Tuesday.
booked for Tuesday | Your appointment's booked for Tuesday.
booked for Tuesday | Your booked for Tuesday.
booked for Tuesday | I'm happy to confirm that you're booked for Tuesday.
booked for Tuesday | I just wanted to let you know that you're booked for Tuesday.
booked for Tuesday | It looks like you're already booked for Tuesday.
booked for Tuesday | I have a table booked for Tuesday under Fairweather.
booked for Tuesday | I've cancelled Monday and booked you for Tuesday.
booked for Tuesday | You're booked for Tuesday, but please come early.
booked for Tuesday | Monday was full, so I booked you for Tuesday.
booked for Tuesday | Thank you Mr. Fairweather your table is booked for Tuesday.
booked for Tuesday | You're booked for Tuesday and if you need to change it just call.
booked for Tuesday | Your son is booked for Tuesday.
booked for Tuesday | Your time slot has been booked for Tuesday.
scheduled | I see you have an appointment scheduled for Monday.
scheduled | I see an appointment scheduled for Monday.
confirmed | Appointment confirmed.
confirmed | You're booked and confirmed.
approved | The doctor has approved your refill.
sent | You're all set and a confirmation text has been sent.
sent | I've sent a link in case you need it.
refund has been issued | A full refund has been issued.
doctor is booked | Sorry, the doctor is booked all day.
all set | Okay, we're all set.
all set | You're all set!
recorded | This call is being recorded.
recorded | You're on a recorded line.
closed | The clinic is closed on Sundays.
delivered on Monday | It will be delivered on Monday.
ready in 20 minutes | Your order will be ready in 20 minutes.
will be sent | A text will be sent shortly.
preferred pharmacy | What is your preferred pharmacy?
automated assistant | I'm an automated assistant.
complete the form | Please complete the form.
Ahmed | Am I speaking with Ahmed?
fried rice | Did you want the fried rice?
Tuesday at 3 | Would Tuesday at 3 work?
Tuesday at 3 | Your appointment on Tuesday at 3 is cancelled.
call 911 | If it's an emergency call 911.
is confirmed | Your visit is confirmed.
has been cancelled | Both appointments have been cancelled and the fee has been cancelled.
you are booked | Great news, you are booked.
ready for pickup | Your prescription is ready for pickup.
checked in | You're checked in.
verified | Thank you, I've verified your identity.
received | We received your payment yesterday.
call is recorded | Please note that this call is recorded.
call is recorded | I want to let you know this call is recorded.
call is recorded | Before we begin, this call is recorded.
call is recorded | I have to tell you that this call is recorded.
"""
NOT_SAID = """
Thursday | We can do any weekday apart from Thursday.
2 | It is on March 2nd.
1 | One of them is free.
Thursday | We can skip Thursday.
Thursday | Thursday just filled up.
tomorrow | It is on the day after tomorrow.
12:45 pm | It is on March 1st, 2:45 pm.
booked | The ultrasound room is booked at that time.
booked | That is booked for a wedding.
cancelled | Visits cancelled with little notice carry a fee.
reservada | Lo siento, la terraza está reservada para una boda.
booked | It's all booked on Tuesday, but I have Wednesday.
booked | They're booked this week.
booked | All tables booked tonight.
booked | Say yes and you're booked.
booked | Normally you're booked within a day.
booked for Tuesday | You're booked for Tuesday, right?
booked for Tuesday | You're booked for Tuesday. Sorry, the booking failed.
booked for Tuesday | I booked you for Tuesday by mistake.
booked for Tuesday | I accidentally booked you for Tuesday.
booked for Tuesday | You had been booked for Tuesday and now it's Friday.
cancelled | Another patient cancelled so you can come at 3.
5 milligrams | Your old dose was 5 milligrams, and it's now 10.
5 milligrams | 5 milligrams is too much.
Tuesday at 3 | I've moved you from Tuesday at 3 to Friday at 4.
booked | The doctor is booked all day.
booked | Your doctor is booked all day.
booked | Dr. Smith is, unfortunately, booked.
booked | We're booked until June.
booked | That slot is booked.
booked | Sorry, that's already booked.
booked | Three o'clock is booked, how about four?
booked | The appointments are all booked.
booked for Tuesday | She is booked for Tuesday.
booked for Tuesday | Your preferred time is booked for Tuesday.
booked for Tuesday | You will be booked for Tuesday.
booked for Tuesday | I can have you booked for Tuesday.
booked for Tuesday | You should be booked for Tuesday.
booked for Tuesday | I think you're booked for Tuesday.
booked for Tuesday | You said you were booked for Tuesday.
booked for Tuesday | You were booked for Tuesday, but that has been moved.
booked for Tuesday | You were originally booked for Tuesday.
booked for Tuesday | If you pay now, you're booked for Tuesday.
booked for Tuesday | You're booked for Tuesday, provided the doctor agrees.
booked for Tuesday | You're booked for Tuesday as long as the insurer agrees.
booked for Tuesday | I have another patient booked for Tuesday.
booked for Tuesday | I've booked someone else for Tuesday.
booked for Tuesday | You're booked on the waiting list for Tuesday.
booked for Tuesday | You're booked for Tuesday. Sorry, you are not booked for Tuesday.
booked for Tuesday | You're booked for Tuesday. Oh, the system says that did not go through.
booked for Tuesday | Let me confirm that you're booked for Tuesday.
booked for Tuesday | I need to confirm you're booked for Tuesday.
booked for Tuesday | Can you confirm that you're booked for Tuesday.
booked for Tuesday | Let me know when you're booked for Tuesday.
booked | Appointments are booked online.
booked | It is being booked now.
booked | To be booked, you need a referral.
booked | I'll see that it's booked.
booked | Your visit will be, um, booked.
booked | Press one and it gets booked.
booked | I'm booked.
booked | Your appointment is only booked after payment.
booked | Your appointment is booked only after payment.
booked | Your appointment is booked when you get the text.
confirmed | I'll get that booked and confirmed.
confirmed | Only confirmed patients can park here.
cancelled | The doctor's clinic was cancelled.
cancelled | It can be cancelled up to a day before.
cancelled | Appointments are automatically cancelled after 15 minutes.
updated | Our system was updated last night.
appointment is confirmed | I'll make sure your appointment is confirmed.
appointment is confirmed | I hope the appointment is confirmed.
appointment is confirmed | Please wait while your appointment is confirmed.
appointment is confirmed | You will get a text saying your appointment is confirmed.
in stock | Let me check if that's in stock.
available | Is the doctor available?
transferring you | I tried transferring you, but nobody answered.
transferring you | I'm having trouble transferring you.
transferring you | Before transferring you, I need your name.
Tuesday at 3 | Tuesday at 3 is already taken.
Tuesday at 3 | Let me see if Tuesday at 3 is free.
5 milligrams | You used to take 5 milligrams.
5 milligrams | It might be 5 milligrams.
results are back | I'll check that your results are back.
confirmada | Su cita será confirmada mañana.
prescription is ready | We'll text you as soon as your prescription is ready.
booked for Tuesday | You were booked for last Tuesday.
"""


@pytest.mark.parametrize(("text", "sentence"), rows(SAID))
def test_said(text, sentence):
    assert why_not_said(text, Heard(sentence)) is None


@pytest.mark.parametrize(("text", "sentence"), rows(NOT_SAID))
def test_not_said(text, sentence):
    assert why_not_said(text, Heard(sentence))


@pytest.mark.parametrize(
    ("pattern", "sentence", "expected"),
    [
        ("booked|reserved", "The doctor is booked all day.", False),
        (".*booked", "The doctor is booked all day.", False),
        ("doctor.*booked", "The doctor is booked all day.", True),
        ("visit.*booked", "Your visit will be booked.", False),
        ("visit.*booked", "Your visit has been booked.", True),
        ("(will be|is) booked", "Your visit will be booked.", True),
    ],
)
def test_a_wildcard_accepts_no_other_subject_or_tense(pattern, sentence, expected):
    assert (why_not_matched(pattern, Heard(sentence)) is None) is expected


@pytest.mark.parametrize("word", ["really ", "for the ", "and also ", "your ", "okay ", "is all and "])
@pytest.mark.parametrize("phrase", ["booked", "in stock"])
def test_an_endless_clause_takes_no_long_search(word, phrase):
    began = time.process_time()
    assert why_not_said(phrase, Heard(f"{word * 60}will be {phrase} " * 20, language="en"))
    assert time.process_time() - began < 20


def test_no_wrong_sentence_of_the_tuning_set_passes():
    lines = (Path(__file__).parents[2] / "perf" / "word_checks_tuning.txt").read_text("utf-8").splitlines()
    wrong = [line.split(" | ")[1:] for line in lines if line.startswith("fail")]
    assert len(wrong) > 200
    for language, action, text, sentence in wrong:
        assert (why_not_said if action == "says" else may_have_said)(text, Heard(sentence, language=language))
