"""Scores held-out calls in eight conditions, beside stock Silero and, if one is named, another release.

A call has three replies, a soft backchannel and a barge-in. The callers are people, whose sentences keep the
breaths and room tone that were recorded around them. The agents are synthetic voices and people.
"""

import json
import subprocess
import sys
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
import soxr

from duplex_sim import timebase
from duplex_sim.floor.spans import Span
from duplex_sim.speech import reference_speech
from training.corpora import RATE, Clip, load, read, scaled
from training.mixing import TELEPHONE, add, convolved, filtered, gain, mu_law, unit

CONDITIONS = (
    "quiet line",
    "noise 20 dB down",
    "noise 10 dB down",
    "a recorded room",
    "8 kHz mu-law, noise 20 dB down",
    "a second voice 20 dB down",
    "the agent's echo, 15 dB down",
    "sounds behind the agent",
)
SOUNDS = ("cough", "laugh")  # on a quiet line, in the backchannel's place
RIGHT_MS = 150
LEVEL_DB = -24


@dataclass
class Call:
    """Positions are samples at RATE."""

    user: np.ndarray
    agent: np.ndarray
    gaps: list[Span] = field(default_factory=list)  # from the user's end to the agent's start
    backchannel: Span | None = None
    barge_in: Span | None = None  # from the user's start to the agent's stop
    rate: int = RATE  # of its file


class CallMaker:
    """`more` is a folder of further material: noise-*.flac, and sentence-*.flac with a labels.jsonl."""

    def __init__(self, library, more=None):
        self._library, self.random = library, np.random.default_rng(0)
        self.sentences = None  # in place of the library's callers
        self.labelled, self._noises = [], []
        if more:
            self._noises = [unit(read(path)) for path in sorted(more.glob("noise-*.flac"))]
            for label in map(json.loads, (more / "labels.jsonl").read_text().splitlines()):
                if label["file"].startswith("sentence-"):
                    samples, speech = (
                        read(more / label["file"]),
                        Span(*(int(s * RATE) for s in label["speech_s"][0])),
                    )
                    self.labelled.append(Clip(scaled(samples, samples[slice(*speech)]), (speech,)))

    def _wait(self, least_s, most_s):
        return int(self.random.uniform(least_s, most_s) * RATE)

    def _draw(self, kind, least_s=0, most_s=99):
        while (
            not least_s * RATE < (clip := self._library.draw(kind, self.random)).extent.length < most_s * RATE
        ):
            pass
        return clip

    @staticmethod
    def _say(channel, at, clip, level_db=0):
        add(channel, at - clip.extent.start, clip.samples * gain(level_db))
        return at + clip.extent.length

    def dry(self, sound=None):
        call = Call(np.zeros(90 * RATE, np.float32), np.zeros(90 * RATE, np.float32))
        agent_kind = self.random.choice(["synthetic", "sentence"], p=[0.7, 0.3])

        def exchange(at, least_s):
            question = (
                self.random.choice(self.sentences) if self.sentences else self._draw("sentence", 1.5, 5)
            )
            end = self._say(call.user, at, question)
            call.gaps.append(Span(end, end := end + self._wait(0.3, 1.2)))
            start = end
            while end - start < least_s * RATE:
                end = self._say(
                    call.agent, end + (end > start) * self._wait(0.1, 0.25), self._draw(agent_kind, 1, 5)
                )
            return Span(start, end)

        first = exchange(self._wait(0.8, 1.5), 3.5 if sound is None else 3 + len(sound.samples) / RATE)
        at = first.start + self._wait(0.8, 1.2)
        if sound is None:
            call.backchannel = Span(at, self._say(call.user, at, self._draw("word", 0.2, 0.6), -6))
        else:
            add(call.user, at, sound.samples.astype(np.float32))
            call.backchannel = Span(at, at + len(sound.samples))
        second = exchange(first.end + self._wait(0.5, 1), 3)
        at = second.start + self._wait(1, 1.5)
        call.agent[at + self._wait(0.3, 0.7) :] = 0
        call.barge_in = Span(at, int(np.flatnonzero(np.abs(call.agent) > 1 / 8)[-1]))
        length = exchange(at, 1).end + self._wait(1.5, 1.5)
        call.user, call.agent = call.user[:length], call.agent[:length]
        return call

    def _looped(self, samples, length):
        return unit(
            np.resize(np.roll(samples.astype(np.float32), self.random.integers(len(samples))), length)
        )

    def _noise(self, length, kinds=("noise", "noise", "music")):
        if self._noises and self.random.random() < 0.5:
            return self._looped(self._noises[self.random.integers(len(self._noises))], length)
        return self._looped(self._library.draw(self.random.choice(kinds), self.random).samples, length)

    def _talker(self, length):
        voice, at = np.zeros(length, np.float32), self._wait(-1, 0)
        while at < length:
            at = self._say(voice, at, self._draw("sentence")) + self._wait(0.2, 0.8)
        return voice

    def call(self, condition, sound=None):
        call = self.dry(sound)
        length = len(call.user)
        if "noise" in condition:
            call.user += self._noise(length) * gain(-10 if "10" in condition else -20)
        elif "room" in condition:
            response = self._library.draw("room", self.random).samples.astype(np.float32)
            call.user = convolved(call.user, response / np.linalg.norm(response))
        elif "second voice" in condition:
            call.user += self._talker(length) * gain(-20)
        elif "echo" in condition:
            add(call.user, self._wait(0.02, 0.5), call.agent * gain(-15))
        elif "behind" in condition and self.random.random() < 0.3:
            call.agent += unit(sum(self._talker(length) for _ in range(6))) * gain(-25)
        elif "behind" in condition:
            call.agent += self._noise(length) * gain(self.random.uniform(-25, -15))
        for name in ("user", "agent"):
            samples = getattr(call, name) + self.random.standard_normal(length, np.float32) * gain(-55)
            samples = (samples * gain(LEVEL_DB)).clip(-1, 1)
            if "mu-law" in condition:
                samples, call.rate = mu_law(soxr.resample(filtered(samples, TELEPHONE[-1]), RATE, 8000)), 8000
            setattr(call, name, samples)
        return call

    def calls(self, count):
        for condition in CONDITIONS:
            self.random = np.random.default_rng(zlib.crc32(condition.encode()))
            yield from ((condition, self.call(condition)) for _ in range(count))
        for kind in SOUNDS if not self.sentences else ():
            # One sound of each person, and the longest, so that nobody counts twice.
            by_length = sorted(self._library.every(kind), key=lambda clip: len(clip.samples))
            for sound in {clip.origin: clip for clip in by_length}.values():
                yield kind, self.call("quiet line", sound)


def judged(events, call):
    """The error of each reply in ms, or NaN if it has no time, and whether the backchannel is a floor act."""

    def placed(event):
        return Span(int(event["start_s"] * RATE), int(event["end_s"] * RATE))

    replies = [
        (placed(e).start, e["latency_ms"])
        for e in events
        if (e["kind"], e["speaker"]) == ("take_turn", "agent")
    ]
    errors = []
    for gap in call.gaps:
        near = [latency for start, latency in replies if gap.start - RATE < start < gap.end + 1.5 * RATE]
        errors.append(near[0] - gap.length * 1000 / RATE if near and near[0] is not None else np.nan)
    acts = (
        e for e in events if e["speaker"] == "user" and e["kind"] in ("backchannel", "interrupt", "take_turn")
    )
    return errors, any(placed(act).overlap(call.backchannel) for act in acts)


def stock_silero(call):
    """It has no floor rules, so it is told which of its edges are meant: the nearest to the true ones."""
    asked, answered = (
        [
            Span(*(edge * RATE // timebase.RATE for edge in span))
            for span in reference_speech(each, rate=call.rate)
        ]
        for each in (call.user, call.agent)
    )
    errors = []
    for gap in call.gaps:
        end = min((span.end - gap.start for span in asked), key=abs, default=np.nan)
        start = min((span.start - gap.end for span in answered), key=abs, default=np.nan)
        errors.append((start - end) * 1000 / RATE)
    return errors, any(span.overlap(call.backchannel) for span in asked)


# One call at a time, since earlier releases leave the events out of the results for a folder.
SCORE = """
import json, sys, duplex_sim
results = (json.loads(duplex_sim.score(path).model_dump_json()) for path in sys.argv[1:])
print(json.dumps([each["cases"][0]["events"] for each in results]))
"""


def scored(checkout, paths):
    """The events of each call, as that checkout of duplex-sim finds them."""
    command = [sys.executable, "-c", SCORE, *(path.resolve() for path in paths)]
    return json.loads(subprocess.check_output(command, cwd=checkout))


def cell(outcomes):
    errors = np.concatenate([errors for errors, _ in outcomes])
    right, wrong = np.sum(np.abs(errors) <= RIGHT_MS), np.sum(np.abs(errors) > RIGHT_MS)
    found = np.mean([found for _, found in outcomes])
    return (
        f"{right / len(errors):.1%} / {wrong / len(errors):.1%} / {np.nanmedian(errors):+.0f} / {found:.0%}"
    )


def print_table(outcomes):
    print("Replies right / replies wrong / bias in ms / backchannels found\n")
    print(f"| Condition | {' | '.join(outcomes)} |\n{'|---' * (1 + len(outcomes))}|")
    for name, conditions in [*((each, [each]) for each in CONDITIONS), ("all", CONDITIONS)]:
        cells = (cell([call for each in conditions for call in found[each]]) for found in outcomes.values())
        print(f"| {name} | {' | '.join(cells)} |")
    for kind in (kind for kind in SOUNDS if outcomes["This tracker"][kind]):
        cells = (f"{sum(act for _, act in found[kind])} of {len(found[kind])}" for found in outcomes.values())
        print(f"| {kind}s that became floor acts | {' | '.join(cells)} |")


def compare(maker, folder, count, beside):
    checkouts = {"This tracker": Path(__file__).parents[1]} | ({"Other release": beside} if beside else {})
    calls, outcomes = {}, {name: defaultdict(list) for name in (*checkouts, "Stock Silero")}
    folder.mkdir(exist_ok=True)
    for index, (condition, call) in enumerate(maker.calls(count)):
        path = folder / f"{index:04}.wav"
        soundfile.write(path, np.stack([call.user, call.agent], axis=1), call.rate)
        outcomes["Stock Silero"][condition].append(stock_silero(call))
        call.user = call.agent = None
        calls[path] = condition, call
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda checkout: scored(checkout, calls), checkouts.values())
    for tracker, every in zip(checkouts, found, strict=True):
        for events, (condition, call) in zip(every, calls.values(), strict=True):
            outcomes[tracker][condition].append(judged(events, call))
    print_table(outcomes)


def evaluate(work, split, count, more=None, beside=None):
    maker = CallMaker(load(work, split), more)
    print("\nWith held-out speakers as the callers:")
    compare(maker, work / f"calls-{split}-{count}", count, beside)
    if maker.labelled:
        print("\nWith the labelled sentences as the callers' speech:")
        maker.sentences = maker.labelled
        compare(maker, work / f"calls-{split}-{count}-labelled", count, beside)
