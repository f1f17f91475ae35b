"""How far the tracker's timing is from timing that is known by construction.

python perf/accuracy.py [TRIALS]
"""

import itertools
import sys
from collections import defaultdict

import numpy as np
import soxr
from piper import PiperVoice, SynthesisConfig

from duplex_sim.floor.events import Track, find_events
from duplex_sim.floor.withheld import Doubts, withhold
from duplex_sim.models.synthesis import load_voice
from duplex_sim.speech import CallTracker, loud_part, reference_speech
from duplex_sim.timebase import RATE, from_s

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 150
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"]

SENTENCES = [
    "Is there a cheaper flight if I leave on the sixth?",
    "He forgot to feed the fish before he left.",
    "Shall we move the meeting to half past two?",
    "The parcel should have reached you last week.",
    "Four of the windows still need new locks.",
    "Actually I would rather pay in cash.",
    "Which of these roads goes down to the beach?",
    "Put the rest of the soup in the fridge.",
    "My sister has never been on a ship.",
    "Thursday evening suits both of us.",
    "Can you tell me why the light keeps flashing?",
    "Someone has parked right across our gate.",
    "Most of the seats were taken by eight.",
    "You will find the switch behind the desk.",
    "How long does the battery usually last?",
    "Every answer on that page is wrong.",
]


def render():
    """Each clip with its natural lead-in and tail, and where the 35 dB definition puts its speech."""
    clips = []
    for name in VOICES:
        piper = PiperVoice.load(load_voice(name).path)
        for text in SENTENCES:
            (chunk,) = piper.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0, volume=0.7))
            samples = soxr.resample(chunk.audio_float_array, chunk.sample_rate, RATE)
            clips.append((samples, loud_part(samples)))
    return clips


def place(clip, onset, trimmed):
    samples, (start, end) = clip
    audio = np.zeros(from_s(11), dtype=np.float32)
    audio[onset - start : onset - start + len(samples)] = samples
    if trimmed:
        audio[:onset] = audio[onset + end - start :] = 0
    return audio, onset + end - start


def noisy(audio, clip, snr_db, random):
    if snr_db is None:
        return audio
    rms = clip[0][slice(*clip[1])].std()
    return audio + random.normal(0, rms * 10 ** (-snr_db / 20), len(audio)).astype(np.float32)


def measure(user, agent, kind, truth):
    """Each method's error in samples; infinite when it did not find the event."""
    errors = {}
    for detector in ("silero", "webrtc"):
        tracker = CallTracker(detector)
        tracker.feed(user, agent)
        channels = tracker.result().values()
        events = find_events(*(Track(each.spans, len(user)) for each in channels))
        events = withhold(events, Doubts(*(each.doubts for each in channels)))
        found = [
            e.latency for e in events if (e.kind, e.speaker) == (kind, "agent") and e.latency is not None
        ]
        errors[f"ours, {detector}"] = found[0] - truth if found else np.inf
    asked, answered = reference_speech(user), reference_speech(agent)
    if not asked or not answered:
        return errors | {"stock Silero": np.inf}
    stock = answered[0].start - asked[-1].end if kind == "take_turn" else answered[-1].end - asked[0].start
    return errors | {"stock Silero": stock - truth}


def turn_gap(clips, snr_db, trimmed, random):
    question, reply = (clips[index] for index in random.choice(len(clips), 2, replace=False))
    user, user_end = place(question, from_s(random.uniform(0.8, 1.2)), trimmed)
    gap = from_s(random.uniform(0.1, 1.2))
    agent, _ = place(reply, user_end + gap, trimmed)
    return measure(
        noisy(user, question, snr_db, random), noisy(agent, reply, snr_db, random), "take_turn", gap
    )


def time_to_yield(clips, snr_db, trimmed, random):
    reply, objection = (clips[index] for index in random.choice(len(clips), 2, replace=False))
    onset = from_s(random.uniform(0.8, 1.2))
    agent, agent_end = place(reply, onset, trimmed)
    barge_in = onset + from_s(random.uniform(0.6, 0.9))
    agent[min(agent_end, barge_in + from_s(random.uniform(0.2, 0.8))) :] = 0
    stop = onset + loud_part(agent[onset:]).end  # earlier than the cut, when that fell between words
    if stop <= barge_in:  # it was already silent, so there is no yield to time
        return time_to_yield(clips, snr_db, trimmed, random)
    user, _ = place(objection, barge_in, trimmed)
    user, agent = noisy(user, objection, snr_db, random), noisy(agent, reply, snr_db, random)
    return measure(user, agent, "yield", stop - barge_in)


def main():
    clips = render()
    print(
        "| measure | noise | clips | method | bias (ms) | p95 (ms) | untimed |\n|---|---|---|---|---|---|---|"
    )
    conditions = [(None, True), (None, False), (20, True), (10, True)]
    for trial, (snr_db, trimmed) in itertools.product((turn_gap, time_to_yield), conditions):
        random, errors = np.random.default_rng(1), defaultdict(list)
        for _ in range(TRIALS):
            for method, error in trial(clips, snr_db, trimmed, random).items():
                errors[method].append(error * 1000 / RATE)
        for method, values in errors.items():
            known = [value for value in values if np.isfinite(value)] or [np.nan]
            p95 = np.percentile(np.abs(known), 95, method="higher")
            print(
                f"| {trial.__name__.replace('_', ' ')} | {f'{snr_db} dB' if snr_db else 'none'} "
                f"| {'trimmed' if trimmed else 'with tails'} | {method} "
                f"| {np.median(known):+.0f} | {p95:.1f} | {np.isinf(values).sum()} of {TRIALS} |"
            )


if __name__ == "__main__":
    main()
