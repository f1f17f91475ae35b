"""Whether a recogniser understands the words that a scenario's checks hang on: triggers and dictations.

python perf/intelligibility.py dsb-ifeval [WHISPER_MODEL]
"""

import sys
from collections import Counter

import numpy as np

from duplex_sim.audio.samples import silence
from duplex_sim.checks.tokens import readings
from duplex_sim.engine.script import speak
from duplex_sim.models.recognition import Recogniser
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.load import load_scenario
from duplex_sim.timebase import from_s

_TRIGGER_WORDS = 8  # a trigger ends its line


def passages(case):
    """(kind, the steps to play, the words that must come through) for each trigger and dictation."""
    for index, step in enumerate(case.steps):
        for check in step.expect:
            if check.action == "interrupt":
                yield "trigger", [index], " ".join(step.say.split()[-_TRIGGER_WORDS:])
            elif check.action == "readback":
                turn = max((n for n in range(index) if case.steps[n].wait), default=0)
                yield "dictation", [n for n in range(turn, index + 1) if case.steps[n].say], check.text


def main(source, model="openai/whisper-base"):
    cases = load_scenario(source).cases
    recogniser, results = Recogniser(model), {"trigger": [], "dictation": []}
    wanted = {
        (c.conversation, kind, tuple(steps), words): c for c in cases for kind, steps, words in passages(c)
    }
    for (conversation, kind, steps, words), case in wanted.items():
        sounds = speak(load_voice(case.voice), case.steps)
        audio = np.concatenate([part for index in steps for part in (sounds[index], silence(from_s(0.5)))])
        heard = recogniser.transcribe(audio)
        target, tokens = ([token.text for token in readings(text)[0]] for text in (words, heard))
        digits = [token for token in target if token.isdigit()]
        # A revised order is never said in the order in which it is read back, so order is not asked for.
        found = (Counter(target) & Counter(tokens)).total()
        results[kind].append(
            (
                found,
                len(target),
                (Counter(digits) & Counter(tokens)).total(),
                len(digits),
                found == len(target),
            )
        )
        if found < len(target):
            print(f"{conversation}: wanted {words!r}, heard {heard!r}", flush=True)
    for kind, rows in results.items():
        found, words, digits_found, digits, whole = np.sum(rows, axis=0)
        print(f"{kind}: {whole} of {len(rows)} exact; {found}/{words} tokens; {digits_found}/{digits} digits")


if __name__ == "__main__":
    main(*sys.argv[1:])
