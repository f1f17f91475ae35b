"""Scoring a two-channel call: ten minutes beside stock Silero and hotato, and then longer calls.

python perf/calls.py
"""

import itertools
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from timing import in_turns, program, timed

from duplex_sim.models.synthesis import load_voice
from duplex_sim.timebase import RATE

CALL_RATE = 16_000  # Silero's own, so that the peers need not resample
NOISE = 0.001  # 40 dB under the speech, which leaves no digital silence to skip
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium"]
TURNS = [
    "Could you check whether my parcel has left the depot yet?",
    "It left this morning, and it should be with you by four o'clock.",
    "I will be out until six, so could the driver leave it next door?",
    "Of course. I have added a note for the driver, and you will get a message when it arrives.",
]

# The least that a user of the library would write. It finds speech, and no events.
STOCK_SILERO = """
import sys, soundfile, torch
from silero_vad import get_speech_timestamps, load_silero_vad
model, (audio, rate) = load_silero_vad(), soundfile.read(sys.argv[1], dtype="float32")
print([len(get_speech_timestamps(torch.from_numpy(channel.copy()), model)) for channel in audio.T])
"""


def write_call(path, minutes):
    """The speakers take turns, with gaps of 0.2 to 1.2 s. Returns how many turns the agent took."""
    clips = [soxr.resample(load_voice(VOICES[i % 2]).say(t), RATE, CALL_RATE) for i, t in enumerate(TURNS)]
    random, left = np.random.default_rng(1), minutes * 60 * CALL_RATE
    with soundfile.SoundFile(path, "w", CALL_RATE, 2, "PCM_16") as call:
        for turn, clip in enumerate(itertools.cycle(clips)):
            gap = int(random.uniform(0.2, 1.2) * CALL_RATE)
            if gap + len(clip) + CALL_RATE > left:
                call.write(random.normal(0, NOISE, (left, 2)))
                return turn // 2
            block = random.normal(0, NOISE, (gap + len(clip), 2))
            block[gap:, turn % 2] += clip
            call.write(block)
            left -= len(block)


def written(path, minutes):
    """In another process, because Linux counts this one's memory in the peak of each that it starts."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_call, path, minutes).result()


def score(path, turns):
    run = timed(program("duplex-sim"), "score", path, "--json")
    found = len(json.loads(run.output)["cases"][0]["timing"]["response_latency_ms"])
    assert found == turns, f"found {found} of {turns} replies"
    return run


def main(folder):
    call = folder / "call.wav"
    turns = written(call, 10)
    runs = in_turns(
        {
            "duplex-sim": partial(score, call, turns),
            "stock Silero": partial(timed, sys.executable, "-c", STOCK_SILERO, call),
            "hotato": partial(timed, program("hotato"), "scan", "--stereo", call),
        }
    )
    print("| ten minutes | seconds | times real time | ours is faster by | peak MB |\n|---|---|---|---|---|")
    for name, run in runs.items():
        ratio = run.seconds / runs["duplex-sim"].seconds
        print(f"| {name} | {run.seconds:.2f} | {600 / run.seconds:.0f} | {ratio:.1f} | {run.peak_mb:.0f} |")

    print("\n| minutes | seconds | peak MB |\n|---|---|---|")
    for minutes in (30, 60, 120):
        run = score(call, written(call, minutes))
        print(f"| {minutes} | {run.seconds:.1f} | {run.peak_mb:.0f} |")

    started = in_turns({"help": partial(timed, program("duplex-sim"), "--help")})
    print(f"\nduplex-sim --help: {started['help'].seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
