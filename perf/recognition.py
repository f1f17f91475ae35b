"""Word error rate and CPU time of the default recogniser, beside other recognisers, in one run.

    python perf/recognition.py --librispeech DIR --digits DIR --prompts DIR [--faster-whisper MODEL]
        [--released CHECKOUT] [--size 1] [--tuning]

--librispeech is any split of LibriSpeech (CC BY 4.0), --digits the `recordings` of the Free Spoken Digit
Dataset (CC BY-SA 4.0), and --prompts the /usr/share of Debian's asterisk-core-sounds-{en,es,fr}{,-wav}
(CC BY-SA 3.0). --released is a checkout of another version of duplex-sim. Needs the [bench] extra.

Half of each corpus, by speaker where it has several, is for tuning. Published figures come from the other.
Every recogniser has its own process on one core, and none is told the language. Loading is not timed.
"""

import argparse
import gzip
import os
import pickle
import random
import re
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 24_000
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def read(path):
    samples, rate = soundfile.read(path, dtype="float32")
    return soxr.resample(samples, rate, RATE)


def joined(clips, gap_s):
    """With a faint noise floor, and the 100 ms margin that scoring gives a turn."""
    gap, margin = np.zeros(int(gap_s * RATE)), np.zeros(RATE // 10)
    audio = np.concatenate([margin, *[part for clip in clips for part in (clip, gap)][:-1], margin])
    return (audio + np.random.default_rng(0).normal(0, 2e-4, len(audio))).astype(np.float32)


def phone_line(audio):
    """8 kHz and mu-law, with noise 25 dB down."""
    narrow = soxr.resample(audio, RATE, 8000)
    narrow += np.random.default_rng(0).normal(0, narrow.std() / 18, len(narrow))
    coded = np.round(127 * np.sign(narrow) * np.log1p(255 * np.abs(narrow)) / np.log(256)) / 127
    return soxr.resample((np.sign(coded) * (256 ** np.abs(coded) - 1) / 255).astype(np.float32), 8000, RATE)


def make_sets(options):
    rng, half = random.Random(0), slice(0 if options.tuning else 1, None, 2)

    def some(things, count):
        return rng.sample(things, round(count * options.size))

    def prompts(language, least, most):
        listed = options.prompts / f"doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
        [folder] = options.prompts.glob(f"asterisk/sounds/{language}_*")
        lines = re.findall(
            r"^([\w/-]+): *([^\[\]()<>*#\n]+)$", gzip.decompress(listed.read_bytes()).decode(), re.M
        )
        found = [(folder / f"{name}.wav", text) for name, text in lines if least <= len(text.split()) <= most]
        return [(path, text) for path, text in found if path.exists()][half]

    readers = sorted(path for path in options.librispeech.iterdir() if path.is_dir())[half]
    sentences = [
        (listed.with_name(f"{name}.flac"), text)
        for reader in readers
        for listed in sorted(reader.rglob("*.trans.txt"))
        for name, _, text in (line.partition(" ") for line in listed.read_text().splitlines())
    ]
    speakers = sorted({path.name.split("_")[1] for path in options.digits.glob("*.wav")})[half]

    def digits(count):
        speaker, values = rng.choice(speakers), rng.choices(range(10), k=count)
        clips = [read(options.digits / f"{value}_{speaker}_{rng.randrange(50)}.wav") for value in values]
        return joined(clips, 0.15), " ".join(DIGITS[value] for value in values)

    def switched(index):
        """English and Spanish by the same speaker in one turn, in either order."""
        parts = [rng.choice(prompts("en", 6, 16)), rng.choice(prompts("es", 5, 12))][:: (-1) ** index]
        return joined([read(path) for path, _ in parts], 0.1), " ".join(text for _, text in parts)

    def clips(found, count):
        return [(joined([read(path)], 0), text) for path, text in some(found, count)]

    words = [(path, text) for path, text in prompts("en", 1, 1) if len(text) > 2 and "/" not in text]
    return {
        "read speech": clips(sentences, 8),
        "read, on a phone line": [(phone_line(audio), text) for audio, text in clips(sentences, 8)],
        "telephone prompts": clips(prompts("en", 4, 30), 20),
        "digit strings": [digits(rng.randint(4, 10)) for _ in some(range(99), 12)],
        "one word": [digits(1) for _ in some(range(99), 10)] + clips(words, 10),
        "Spanish and French": clips(prompts("es", 3, 20), 5) + clips(prompts("fr", 3, 20), 5),
        "change of language": [switched(index) for index in range(round(6 * options.size))],
    }


def tokens(text, name):
    """Numbers become single digits, so that "4 2", "42" and "four two" are the same."""
    from duplex_sim.benchmarks.words import normalise_basic, normalise_english

    text = re.sub(r"\b(oh|o)\b", "zero", text, flags=re.I) if name in ("digit strings", "one word") else text
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    text = re.sub(rf"\b({'|'.join(DIGITS)})\b", lambda m: f" {DIGITS.index(m[1].lower())} ", text, flags=re.I)
    plain = normalise_basic(text) if name == "digit strings" else normalise_english(text)
    return re.sub(r"\d", r" \g<0> ", re.sub(r"\bone\b", "1", plain).replace(".", " ")).split()


def work(spec):
    """Reads the sets from stdin, and writes each one's texts and CPU seconds to stdout."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if spec.startswith("faster-whisper:"):
        from faster_whisper import WhisperModel

        model = WhisperModel(spec.partition(":")[2], device="cpu", compute_type="int8", cpu_threads=1)

        def recognise(audio):
            options = {"beam_size": 1, "temperature": 0, "without_timestamps": True}
            return "".join(
                part.text for part in model.transcribe(soxr.resample(audio, RATE, 16_000), **options)[0]
            )
    else:
        from duplex_sim.models.recognition import Recogniser

        recognise = (Recogniser(spec) if spec else Recogniser()).recognise
    sets, results = pickle.load(sys.stdin.buffer), {}
    for clips in sets.values():
        recognise(clips[0][0][: 2 * RATE])
    for name, clips in sets.items():
        began = time.process_time()
        results[name] = [recognise(audio) for audio, _ in clips], time.process_time() - began
    pickle.dump(results, sys.stdout.buffer)


def main(options):
    from duplex_sim.benchmarks.words import word_errors

    sets = make_sets(options)
    runs = {"default": ("", {})}
    if options.released:
        runs["released"] = "", {"PYTHONPATH": str(options.released)}
    if options.faster_whisper:
        runs["faster-whisper"] = f"faster-whisper:{options.faster_whisper}", {}
    print(
        "| Recogniser | Set | Words | Audio, s | WER, % | CPU s for each audio s |\n|---|---|---|---|---|---|"
    )
    for label, (spec, environment) in runs.items():
        python = options.peer_python if label == "faster-whisper" else sys.executable
        command, given = [python, __file__, "--work", spec], pickle.dumps(sets)
        done = subprocess.run(
            command, input=given, stdout=subprocess.PIPE, env=os.environ | environment, check=True
        )
        for name, (texts, cpu_s) in pickle.loads(done.stdout).items():
            pairs = [
                (tokens(said, name), tokens(text, name))
                for (_, said), text in zip(sets[name], texts, strict=True)
            ]
            edits, words = map(sum, zip(*(word_errors(*pair) for pair in pairs), strict=True))
            audio_s = sum(len(audio) for audio, _ in sets[name]) / RATE
            figures = f"{words} | {audio_s:.0f} | {100 * edits / words:.1f} | {cpu_s / audio_s:.3f}"
            print(f"| {label} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        sys.exit(work(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for corpus in ("--librispeech", "--digits", "--prompts"):
        parser.add_argument(corpus, type=Path, required=True)
    parser.add_argument("--released", type=Path)
    parser.add_argument("--faster-whisper", help="a model's name or folder")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has faster-whisper")
    parser.add_argument("--size", type=float, default=1, help="scales every set")
    parser.add_argument("--tuning", action="store_true")
    main(parser.parse_args())
