"""Mono calls against the same calls in two channels, which give the truth; then CPU time and memory.

python perf/mono.py CALLS [--tuning] [ROW ...]
python perf/mono.py CALLS --cost

CALLS is results/recordings of github.com/Axionis47/pgai-voice-tester: 27 calls with the agent on the left.
In the order of their names, every third from the first was used for tuning. The others are reported.
A reply is right when it starts within 500 ms of the true one, and its latency is within 150 ms.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

import duplex_sim
from duplex_sim.audio.files import read_call
from duplex_sim.timebase import RATE

PHONE_RATE = 8000


def with_noise(mix, below_db):
    seconds = mix[: len(mix) // RATE * RATE].reshape(-1, RATE).std(axis=1)
    speech = np.sqrt(np.mean(np.square(seconds[seconds > seconds.max() / 10])))
    # It is made at the phone's rate, so that none of it is lost when the mix is saved.
    noise = np.random.default_rng(0).normal(0, speech * 10 ** (-below_db / 20), len(mix) // 3 + 1)
    return mix + soxr.resample(noise, PHONE_RATE, RATE)[: len(mix)]


ROWS = {
    "plain": lambda agent, user: agent + user,
    "quiet-caller": lambda agent, user: agent + user / 4,  # 12 dB down
    "noise-18": lambda agent, user: with_noise(agent + user, 18),
    "noise-10": lambda agent, user: with_noise(agent + user, 10),
}


def save(path, mix):
    soundfile.write(path, soxr.resample(mix / 2, RATE, PHONE_RATE), PHONE_RATE, "ULAW")
    return path


def replies(case):
    return list(zip(case.timing.reply_start_s, case.timing.response_latency_ms, strict=True))


def compared(truth, mono):
    true, found = replies(truth), replies(mono)
    right = [any(abs(at - s) <= 0.5 and abs(ms - m) <= 150 for s, m in found) for at, ms in true]
    own = sum(
        max(0, min(b, d) - max(a, c)) * (1 if who == "user" else -1)
        for who, spans in truth.speech.items()
        for a, b in spans
        for c, d in mono.speech.get("user", ())
    )
    return Counter(
        calls=1,
        refused=mono.status != "ok",
        reversed=own < 0,
        replies=len(true),
        early=sum(ms < 0 for _, ms in true),
        reported=len(found),
        right=sum(right),
    )


def accuracy(calls, rows, scratch):
    totals = {row: Counter() for row in rows}
    for call in calls:
        (truth,) = duplex_sim.score(call, agent_channel="left").cases
        agent, user = np.concatenate(list(read_call(call))).T
        for row in rows:
            mix = save(scratch / "mono.wav", ROWS[row](agent, user))
            counts = compared(truth, duplex_sim.score(mix, first_speaker="agent").cases[0])
            print(call.stem[:8], row, dict(+counts), file=sys.stderr)
            totals[row].update(counts)
    for row, n in totals.items():
        print(
            f"{row}: {n['calls']} calls, {n['refused']} refused, {n['reversed']} reversed. "
            f"Of {n['replies']} replies ({n['early']} early), {n['right'] / n['replies']:.1%} were right. "
            f"Of {n['reported']} reported, {n['right'] / max(1, n['reported']):.1%} were right."
        )


def cost(calls, scratch):
    mixes = [np.concatenate(list(read_call(call))).sum(axis=1) for call in calls[:4]]
    files = [save(scratch / f"{number}.wav", mix) for number, mix in enumerate(mixes)]
    duplex_sim.score(files[0])  # loads the models
    start = time.process_time()
    duplex_sim.score(files, workers=1)
    minutes = sum(map(len, mixes)) / RATE / 60
    print(f"{(time.process_time() - start) / minutes:.2f} s of CPU a minute, over {minutes:.0f} minutes")
    for minutes in (3, 30):
        file = save(scratch / "long.wav", np.resize(mixes[0], minutes * 60 * RATE))
        subprocess.run([sys.executable, __file__, str(file), "--memory"], check=True)


def peak_memory(file):
    """Linux's own count for this process. `getrusage` would start from its parent's."""
    (case,) = duplex_sim.score(file).cases
    (peak,) = (
        line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line
    )
    print(f"{int(peak) / 1024:.0f} MB for {case.duration_s / 60:.0f} minutes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    for flag in ("--tuning", "--cost", "--memory"):
        parser.add_argument(flag, action="store_true")
    given = parser.parse_intermixed_args()
    if given.memory:
        return peak_memory(given.calls)
    every = enumerate(sorted(given.calls.glob("*.mp3")))
    calls = [call for number, call in every if (number % 3 == 0) == given.tuning]
    with tempfile.TemporaryDirectory() as scratch:
        return cost(calls, Path(scratch)) if given.cost else accuracy(calls, given.rows, Path(scratch))


if __name__ == "__main__":
    main()
