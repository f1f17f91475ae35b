"""A recogniser, a voice and a booking dialogue that need only numpy, for bots in other people's frameworks.

The test renders each line beforehand, at 24 kHz, into the folder that BOT_FOLDER names.
"""

import functools
import json
import os
from pathlib import Path

import numpy as np

RATE = 24_000
GREETING = "Hello, how can I help?"
QUESTIONS = {"day": "Which day would you like to come?", "name": "What is your last name?"}
CONFIRMATIONS = {day: f"Your table is booked for {day}. Goodbye." for day in ("Tuesday", "Friday")}
LONG_ANSWER = (
    "the next one leaves from the far platform in about twenty minutes "
    "and there is another one along the river line an hour after that"
)
KEYS_ANSWER = "Thank you for the numbers."
BOT_LINES = [
    GREETING,
    *QUESTIONS.values(),
    *(part for line in CONFIRMATIONS.values() for part in line.replace(". ", ".|").split("|")),
    LONG_ANSWER,
    KEYS_ANSWER,
]


def settings():
    return json.loads((Path(os.environ["BOT_FOLDER"]) / "settings.json").read_text())


def delay_s(stage):
    """What the test has planted in this stage."""
    return settings().get("delays_s", {}).get(stage, 0)


@functools.cache
def clips(name):
    return dict(np.load(Path(os.environ["BOT_FOLDER"]) / f"{name}.npz"))


def voice(text):
    """PCM16 of the known sentences in the text, with a breath after each, as a real voice has."""
    known = sorted((text.index(line), clip) for line, clip in clips("bot").items() if line in text)
    samples = np.concatenate([np.pad(clip, (0, RATE // 5)) for _, clip in known])
    return (samples * 32767).astype("<i2").tobytes()


def recognise(pcm, rate):
    """The caller's line whose loudness rises and falls most like the audio's, or nothing."""
    heard = envelope(np.frombuffer(pcm, "<i2") / 32768, rate)
    likeness = {
        line: np.correlate(heard, envelope(clip, RATE), "full").max()
        for line, clip in clips("caller").items()
    }
    best = max(likeness, key=likeness.get)
    return best if likeness[best] > 0.85 else ""


def envelope(samples, rate):
    step = rate // 100
    levels = samples[: len(samples) // step * step].reshape(-1, step).std(axis=1)
    return levels / (np.linalg.norm(levels) + 1e-9)


def next_move(said):
    """From all that the caller has said: a line to speak, or the arguments with which to book."""
    if not said:  # A bot that does not greet has heard a line that its VAD cut in two.
        return GREETING if settings().get("greets", True) else LONG_ANSWER
    if "42" in said[-1]:
        return KEYS_ANSWER
    if settings().get("uses_tool"):
        return {"day": "Tuesday", "name": "Fairweather"}
    if "book" not in (everything := " ".join(said)):
        return LONG_ANSWER
    answers = {"day": "Tuesday", "name": "Fairweather"}
    for topic in settings().get("order", QUESTIONS):
        if answers[topic] not in everything:
            return QUESTIONS[topic]
    return answers | {"day": settings().get("books", "Tuesday")}
