"""Whether a broken sentence sounds unfinished to the smart-turn model that Pipecat ships.

    python perf/unfinished.py [SCENARIO]      (needs pipecat-ai)

Each fragment before a pause of a second or more is judged with the turn that leads up to it, as Pipecat does:
as a run plays it, and with each line synthesised alone.
"""

import sys
from collections import defaultdict

import numpy as np
import soxr
from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3

from duplex_sim.audio.samples import silence
from duplex_sim.engine.script import speak
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.load import load_scenario
from duplex_sim.scenario.schema import continuation, trails_off
from duplex_sim.timebase import RATE, from_s

_STOP = from_s(0.2)  # Pipecat asks the model after this much silence
_MODEL_RATE = 16_000


def endings(case):
    """(kind, the index of a say) for each place where the user falls silent for long."""
    for index, (step, following) in enumerate(zip(case.steps, case.steps[1:], strict=False)):
        if not step.say or not (following.wait or (following.pause or 0) >= 1):
            continue
        if continuation(case.steps, index) is not None or trails_off(step.say):
            yield ("fragments at a comma" if step.say.endswith(",") else "fragments in mid-clause"), index
        elif following.wait and index < 2:
            yield "finished turns", index


def turn_until(case, index, sounds):
    first = max((at + 1 for at in range(index) if case.steps[at].wait), default=0)
    steps = range(first, index + 1)
    return np.concatenate([sounds.get(at, silence(from_s(case.steps[at].pause or 0))) for at in steps])


def main(source="dsb-ifeval"):
    model, seen, taken = LocalSmartTurnAnalyzerV3(), set(), defaultdict(list)

    def sounds_finished(samples):
        audio = soxr.resample(np.concatenate([samples, silence(_STOP)]), RATE, _MODEL_RATE)
        return model._predict_endpoint(audio)["prediction"]

    for case in load_scenario(source).cases:
        voice = load_voice(case.voice)
        for kind, index in endings(case):
            if (line := (case.voice, case.steps[index].say)) not in seen:
                seen.add(line)
                played = speak(voice, case.steps)
                alone = {
                    at: voice.say(case.steps[at].say.removesuffix("...")) for at in played if at <= index
                }
                taken[kind].append([sounds_finished(turn_until(case, index, way)) for way in (alone, played)])
    for kind, rows in taken.items():
        alone, played = np.sum(rows, axis=0)
        print(f"{kind}, taken for finished: {alone} of {len(rows)} said alone, {played} as played")


if __name__ == "__main__":
    main(*sys.argv[1:])
