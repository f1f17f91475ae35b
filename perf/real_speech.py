"""How far `score` is from known timing on people's speech, in noise and rooms, beside stock Silero.

python perf/real_speech.py FOLDER... [--calls 60] [--rows quiet,room]

real_calls.py says what the folders hold. Calls take turns at 8, 16 and 24 kHz, and are saved as 16-bit files.
"""

import argparse
import json
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from real_calls import LEVEL, Material, at_level, behind, build_call, in_room

import duplex_sim
from duplex_sim.audio.files import read_mono
from duplex_sim.speech.silero_reference import reference_speech
from duplex_sim.timebase import RATE, from_s

RATES = (8000, 16000, 24000)
ROOM_DIRECT_DB = (-5, 0, 5, 10)
CROWDS, TYPING = ("cafe", "crowd", "babble"), ("typing", "typing2")
MUSIC = ("music", "hold", "waltz", "song", "ragtime", "strings", "drums", "plum")
USERS_LINE = ("quiet", "noise", "room")  # the rows that stock Silero and the shifts are tried on
SHIFTS_MS = (4, 8, 12, 16, 20, 24, 28)


def rows(material):
    """By name, what is done to a call's two channels. Rows whose sounds are not at hand are left out."""

    def one_of(sounds, names, random):
        names = [name for name in sounds if names is None or name in names]
        return sounds[names[random.integers(len(names))]]

    def hiss(channel, random):
        return channel + random.normal(0, LEVEL * 10 ** (-55 / 20), len(channel))

    def user_in(sounds, below_db):
        return lambda call, r: (behind(call.user, one_of(sounds, None, r), below_db, r), call.agent)

    def agent_in(names, below_db, thinking=False):
        def mix(call, r):
            only = [(start + from_s(0.2), end) for start, end in call.gaps] if thinking else None
            return call.user, behind(call.agent, one_of(material.noises, names, r), below_db, r, only)

        return mix if material.noises.keys() & names else None

    found = {
        "quiet line": lambda call, r: (hiss(call.user, r), hiss(call.agent, r)),
        "noise 20 dB down": user_in(material.noises, 20),
        "noise 10 dB down": user_in(material.noises, 10),
        "room, RT60 0.8 s": lambda call, r: (
            hiss(in_room(call.user, 0.8, r.choice(ROOM_DIRECT_DB), r), r),
            call.agent,
        ),
        "agent: crowd 25 dB down": agent_in(CROWDS, 25),
        "agent: typing 20 dB down": agent_in(TYPING, 20),
        "agent: music 15 dB down": agent_in(MUSIC, 15),
        "agent thinks: typing 10 dB down": agent_in(TYPING, 10, thinking=True),
        "agent thinks: music 15 dB down": agent_in(MUSIC, 15, thinking=True),
        "agent thinks: music at full level": agent_in(MUSIC, 0, thinking=True),
        "agent: crowd 10 dB down": agent_in(CROWDS, 10),
        "second voice 20 dB down": user_in(material.talkers, 20),
        "second voice 10 dB down": user_in(material.talkers, 10),
        "user 30 dB quieter": lambda call, r: (hiss(call.user * 10 ** (-30 / 20), r), call.agent),
        "panned 75/25": lambda call, r: (
            0.75 * call.user + 0.25 * call.agent,
            0.25 * call.user + 0.75 * call.agent,
        ),
    }
    return {name: mix for name, mix in found.items() if mix}


def score(user, agent, rate):
    with tempfile.TemporaryDirectory() as folder:
        both = soxr.resample(np.stack([user, agent], axis=1), RATE, rate)
        soundfile.write(path := Path(folder, "call.wav"), both / max(1, np.abs(both).max()), rate, "PCM_16")
        return duplex_sim.score(path).cases[0]


def gap_errors(case, call):
    """In ms. NaN for a turn that was withheld or missed."""
    turns = [e for e in case.events if (e.kind, e.speaker) == ("take_turn", "agent")]
    for gap in call.gaps:
        near = [e.latency_ms for e in turns if gap.start - RATE < from_s(e.start_s) < gap.end + from_s(1.5)]
        yield near[0] - gap.length * 1000 / RATE if near and near[0] is not None else np.nan


def yield_error(case, call):
    stops = [e.latency_ms for e in case.events if (e.kind, e.speaker) == ("yield", "agent")]
    return stops[-1] - call.barge_in.length * 1000 / RATE if stops and stops[-1] is not None else np.nan


def stock_errors(user, agent, rate, call):
    """It has no floor rules, so it is told which of its edges are meant: the nearest to the true ones."""
    asked, answered = (
        reference_speech(soxr.resample(np.float32(x), RATE, rate), rate=rate) for x in (user, agent)
    )
    for gap in call.gaps:
        end = min((span.end - gap.start for span in asked), key=abs, default=np.nan)
        start = min((span.start - gap.end for span in answered), key=abs, default=np.nan)
        yield (start - end) * 1000 / RATE if max(abs(start), abs(end)) < RATE else np.nan


def acts_at(case, span):
    acts = (
        e for e in case.events if e.speaker == "user" and e.kind in ("backchannel", "interrupt", "take_turn")
    )
    return [e.kind for e in acts if from_s(e.start_s) < span.end and from_s(e.end_s) > span.start]


def invented(case, call):
    interruptions = [e for e in case.events if e.kind == "interrupt"]
    real = [
        e
        for e in interruptions
        if e.speaker == "user" and abs(from_s(e.start_s) - call.barge_in.start) < RATE / 2
    ]
    return len(interruptions) - len(real[:1])


def cell(errors):
    known = np.array([error for error in errors if not np.isnan(error)])
    return f"{np.median(known):+.0f} / {np.percentile(np.abs(known), 95):.0f}" if len(known) else "-"


def table(material, calls, wanted):
    print("| Audio | 8 kHz | 16 | 24 | All | Timed | Yield | Over 150 | Invented | Backchannels | Stock |")
    print("|---" * 11 + "|")
    for name, mix in rows(material).items():
        if wanted and not any(word in name for word in wanted):
            continue
        random, errors = np.random.default_rng(zlib.crc32(name.encode())), defaultdict(list)
        stock, yields, interruptions, backchannels = [], [], 0, 0
        for index in range(calls):
            call, rate = (
                build_call(material, random, 4 if "thinks" in name else 1.2),
                RATES[index % len(RATES)],
            )
            user, agent = mix(call, random)
            case = score(user, agent, rate)
            errors[rate] += gap_errors(case, call)
            yields.append(yield_error(case, call))
            if name.startswith(USERS_LINE):
                stock += stock_errors(user, agent, rate, call)
            interruptions += invented(case, call)
            backchannels += bool(acts_at(case, call.backchannel))
        every = np.concatenate(list(errors.values()))
        sizes = np.abs([*every, *yields])
        print(
            f"| {name} | {' | '.join(cell(errors[rate]) for rate in RATES)} | {cell(every)} "
            f"| {np.mean(~np.isnan(every)):.0%} | {cell(yields)} "
            f"| {np.sum(sizes > 150)} of {np.sum(sizes >= 0)} "
            f"| {interruptions} | {backchannels / calls:.0%} | {cell(stock)} |",
            flush=True,
        )


def shifts(material, calls):
    random, moves = np.random.default_rng(1), []
    mixes = [mix for name, mix in rows(material).items() if name.startswith(USERS_LINE)]
    for index in range(calls):
        call = build_call(material, random)
        channels, rate = mixes[index % len(mixes)](call, random), RATES[index % len(RATES)]
        cases = [score(*(x[from_s(ms / 1000) :] for x in channels), rate) for ms in SHIFTS_MS]
        errors = np.array([list(gap_errors(case, call)) for case in cases]).T
        moves += [np.ptp(known) for turn in errors if len(known := turn[~np.isnan(turn)])]
    over = np.sum(np.array(moves) > 40)
    print(f"Moved in 4 ms steps: a latency's range is {np.median(moves):.0f} ms at the median, ", end="")
    print(f"{max(moves):.0f} at most, and over 40 for {over} of {len(moves)}.")


def coughs_and_laughs(material):
    for kind in ("cough", "laugh"):
        random, acts = np.random.default_rng(1), []
        for index, sound in enumerate(material.named(kind).values()):
            call = build_call(material, random, aside=at_level(sound))
            acts.append(acts_at(score(call.user, call.agent, RATES[index % len(RATES)]), call.backchannel))
        if acts:
            found, interruptions = sum(map(bool, acts)), sum("interrupt" in each for each in acts)
            print(f"{found} of {len(acts)} {kind}s became floor acts, {interruptions} of them interruptions.")


def meetings(folders):
    labels = [
        (f, json.loads(line)) for f in folders for line in (f / "labels.jsonl").read_text().splitlines()
    ]
    pairs = []
    for folder, label in labels:
        if label["file"].startswith("meeting-"):
            audio = read_mono(folder / label["file"])
            times = np.arange(0, len(audio) / RATE, 0.01)
            found = score(audio, 0 * audio, 16000).speech["user"]
            pairs.append(
                [sum((a <= times) & (times < b) for a, b in s) > 0 for s in (found, label["speech_s"])]
            )
    if pairs:
        ours, truth = np.hstack(pairs)
        print(f"Frame F1 on meetings: {2 * np.sum(ours & truth) / (ours.sum() + truth.sum()):.3f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--calls", type=int, default=60, help="for each row")
    parser.add_argument("--rows", help="words in the names of the rows to run, or 'more' for the rest alone")
    args = parser.parse_args()
    material, wanted = Material(args.folders), args.rows.split(",") if args.rows else []
    table(material, args.calls, wanted)
    if not wanted or "more" in wanted:
        print()
        shifts(material, args.calls // 3)
        coughs_and_laughs(material)
        meetings(args.folders)


if __name__ == "__main__":
    main()
