"""The public recordings that the model learns from, their labels, and their split by speaker or source."""

import pickle
import re
import subprocess
import tempfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from duplex_sim.floor.spans import Span, close_gaps, runs
from duplex_sim.speech.levels import SPEECH_RANGE_DB, to_db
from duplex_sim.speech.silero_reference import stock_probabilities
from duplex_sim.speech.vad import HISS, VAD_RATE, VAD_STEP, WARM_UP

RATE = VAD_RATE
MS = RATE // 1000
FRAME = 5 * MS
CLEAN_DB = 42  # a recording is labelled only if its background is this far below its peak


@dataclass(frozen=True)
class Source:
    kind: str
    files: str  # a glob under the folder of corpora
    origin: str = r"([^/]+)$"  # finds the speaker or the recording in a path; no origin is in two splits
    split: str | None = None  # by default, a hash of the origin chooses it
    share: float = 1  # of the draws of its kind


PROMPTS = "debian/usr/share/asterisk/sounds"
SCRATCH = "debian/usr/share/scratch/Media/Sounds"
ROOMS = {
    "train": "EmptyApartmentBedroom FalklandPalaceRoyalTennisCourt MidiverbMark2Preset29 SpokaneWomansClub "
    "MaesHowe PurnodesRailroadTunnel StAndrewsChurch StairwayUniversityOfYork TyndallBruceMonument "
    "UndergroundCarPark",
    "tuning": "Basement TerrysTypingRoom ArbroathAbbeySacristy",
    "test": "DomesticLivingRoom ElvedenHallSmokingRoom ElvedenHallVisitorsCloakroom",
}
SOURCES = [
    Source("speech", "Voice-Age/LibriSpeech/*/*/*/*.flac", r"/(\d+)-\d+-\d+\.flac", share=2),
    Source("speech", "Resemblyzer/audio_data/librispeech_*/**/*.flac", r"/(\d+)-\d+-\d+\.flac", share=3),
    Source("speech", "speechocean762/WAVE/*/*.WAV", r"(SPEAKER\d+)", share=2),
    Source("speech", "arabic-speech-commands-dataset/dataset/*/*_0[12].wav", r"/(\d+)_NO"),
    Source("speech", "Coswara/**/counting-*.wav", r"([^/]+)/[^/]+$", share=0.5),
    # The speakers of these two are not named, so none of them can be held out.
    Source("speech", "wake-word-benchmark/audio/*/*.*", split="train"),
    Source("speech", "speech-to-intent-benchmark/data/speech/clean/*.wav", split="train", share=2),
    Source("speech", f"{PROMPTS}/[ef]*/**/*.wav", split="train", share=1.5),
    Source("speech", f"{PROMPTS}/ru*/**/*.wav", split="tuning"),
    Source("speech", f"{PROMPTS}/it*/**/*.wav", split="test"),
    Source("cough", "Coswara/**/cough-*.wav", r"([^/]+)/[^/]+$", share=3),
    Source("cough", "ESC-10/006*/*.ogg", r"/\d-(\d+)-"),
    Source("cough", "Nonverbal-Vocalization-Dataset/dataset/coughing/*.wav", split="test", share=4),
    Source("breath", "Coswara/**/breathing-*.wav", r"([^/]+)/[^/]+$"),
    Source("vowel", "Coswara/**/vowel-*.wav", r"([^/]+)/[^/]+$", split="train"),
    Source("laugh", f"{SCRATCH}/Human/Laugh-*", split="train"),
    Source("laugh", "Nonverbal-Vocalization-Dataset/dataset/laughing/*.wav", split="test"),
    Source("noise", "ESC-10/0*/*.ogg", r"/\d-(\d+)-", share=6),
    Source("noise", "speech-to-intent-benchmark/data/noise/kitchen.wav", split="train"),
    Source("noise", "arabic-speech-commands-dataset/background_noise/[bw][oa][is]*.wav", split="train"),
    Source("effect", "debian/usr/share/sonic-pi/samples/*.flac", split="train", share=2),
    Source("effect", f"{SCRATCH}/[AEIP]*/*.*", split="train"),
    Source("key", "kbsim/src/assets/audio/*/*/*.mp3", r"audio/([^/]+)/"),
    Source("music", "debian/usr/share/asterisk/moh/m*.wav", split="train", share=2),
    Source("music", "debian/usr/share/asterisk/moh/r*.wav", split="test"),
    Source("music", "debian/usr/share/games/singularity/music/*.ogg", share=2),
    Source("music", f"{SCRATCH}/Music Loops/*.*", split="train", share=2),
    *(
        Source("room", f"Reverb.js/Library/{name}.wav", split=split)
        for split, names in ROOMS.items()
        for name in names.split()
    ),
]

# Synthetic voices, as an engine and its voice.
VOICES = {
    "train": "piper:en_US-ljspeech-medium piper:en_US-john-medium flite:kal16 "
    "espeak-ng:en-us espeak-ng:en+f3",
    "tuning": "flite:awb",
    "test": "piper:en_GB-cori-high flite:slt flite:rms",
}
REMARKS = "Mm-hm. Mhm. Uh-huh. Hmm. Mmm. Yeah. Yes. No. Okay. Right. Sure. Oh. Ah. Um, So, Six. Eight. Wait!"


@dataclass(frozen=True)
class Clip:
    """The speech, or the whole of any other sound, has a mean power of 1."""

    samples: np.ndarray  # float16
    speech: tuple[Span, ...] = ()
    origin: str = ""

    @property
    def extent(self):
        return Span(self.speech[0].start, self.speech[-1].end)


class Library:
    """One split's clips, by kind. Speech is of the kinds `sentence`, `word`, `synthetic` and `remark`."""

    def __init__(self):
        self.groups = defaultdict(list)

    def add(self, kind, share, clips):
        if clips:
            self.groups[kind].append((share * min(1, len(clips) / 30) if clips[0].speech else share, clips))

    def draw(self, kind, random):
        shares = np.cumsum([share for share, _ in self.groups[kind]])
        _, clips = self.groups[kind][np.searchsorted(shares, random.uniform(0, shares[-1]))]
        return clips[random.integers(len(clips))]

    def every(self, kind):
        return [clip for _, clips in self.groups[kind] for clip in clips]


def read(path, longest_s=90):
    with soundfile.SoundFile(path) as file:
        samples = file.read(longest_s * file.samplerate, dtype="float32", always_2d=True)[:, 0]
        return soxr.resample(samples, file.samplerate, RATE)


def levels(samples):
    return to_db(np.square(samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)).mean(axis=1))


def scaled(samples, reference):
    return (samples / np.sqrt(np.square(reference).mean())).astype(np.float16)


def utterances(samples, origin=""):
    """The labelled utterances of a clean recording, each with the margins that were recorded around it.

    Speech is what lies within 35 dB of the utterance's peak and hangs on to what Silero calls speech.
    """
    padded = np.pad(samples, (WARM_UP * VAD_STEP, -len(samples) % VAD_STEP + 4 * VAD_STEP))
    level = levels(samples)
    if len(level) < 40 or level.max() < -50:
        return []
    steps = (padded * (0.5 / np.abs(samples).max())).reshape(-1, VAD_STEP)
    chance = stock_probabilities((steps + HISS).ravel())[WARM_UP:]
    heard = [span for span in runs(chance > 0.4) if chance[slice(*span)].max() > 0.8]
    heard = [Span(start * VAD_STEP // FRAME, end * VAD_STEP // FRAME) for start, end in heard]
    background, found = np.percentile(level, 8), []
    for start, end in close_gaps(heard, 60):
        if start >= len(level) or (peak := level[start:end].max()) - background < CLEAN_DB:
            continue
        first = max(0, start - 50)
        loud = [run.shifted(first) for run in runs(level[first : end + 50] > peak - SPEECH_RANGE_DB)]
        # Silero goes on for about 80 ms after speech, which is long enough to reach a breath.
        core = [index for index, run in enumerate(loud) if run.end > start and run.start < end - 16]
        if core:
            low, high = core[0], core[-1]
            while low and loud[low].start - loud[low - 1].end < 10:
                low -= 1
            while high + 1 < len(loud) and loud[high + 1].start - loud[high].end < 24:
                high += 1
            while high > low and loud[high].length < 3:  # a click
                high -= 1
            found += [Span(a * FRAME, b * FRAME) for a, b in loud[low : high + 1]]

    clips, whole = [], close_gaps(found, 300 * MS)
    for index, (start, end) in enumerate(whole):
        before = max(start - 500 * MS, whole[index - 1].end + 100 * MS if index else 0)
        after = min(end + 500 * MS, whole[index + 1].start - 100 * MS if whole[index + 1 :] else len(samples))
        speech = tuple(
            span.shifted(-before) for span in close_gaps(found, 120 * MS) if start <= span[0] < end
        )
        if end - start > 150 * MS:
            clips.append(Clip(scaled(samples[before:after], samples[start:end]), speech, origin))
    return clips


def bursts(samples, origin):
    """The separate coughs, breaths or laughs in a recording."""
    level = levels(samples)
    found = runs(level > max(level.max() - 25, np.percentile(level, 10) + 12), FRAME, joining=60)
    return [
        Clip(scaled(samples[max(0, start - 100 * MS) : end + 200 * MS], samples[start:end]), origin=origin)
        for start, end in found
        if end - start > 120 * MS
    ]


def clips_of(kind, samples, origin):
    if len(samples) < 4 * FRAME or np.abs(samples).max() < 1e-3:
        return []
    if kind == "speech":
        return utterances(samples, origin)
    if kind in ("cough", "breath", "laugh", "vowel"):
        return bursts(samples, origin)
    if kind == "room":  # it starts at the direct sound, so that it delays nothing
        direct = np.argmax(np.abs(samples) > 0.5 * np.abs(samples).max())
        samples = samples[max(0, direct - 8) :][: 2 * RATE]
    return [Clip(scaled(samples, samples), origin=origin)]


def split_of(origin):
    share = zlib.crc32(origin.encode()) % 100
    return "test" if share < 12 else "tuning" if share < 20 else "train"


def synthesised(voice, texts):
    engine, name = voice.split(":")
    if engine == "piper":
        from piper import PiperVoice

        from duplex_sim.models.synthesis import load_voice

        piper = PiperVoice.load(load_voice(name).path)
        for chunk in (chunk for text in texts for chunk in piper.synthesize(text)):
            yield soxr.resample(chunk.audio_float_array, chunk.sample_rate, RATE)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        for text in texts:
            flite = ["-voice", name, "-o", path, "-t", text]
            subprocess.run(
                [engine, *(flite if engine == "flite" else ["-v", name, "-w", path, text])], check=True
            )
            yield read(path)


def has_clear_edges(clip):
    """Whether the label can be trusted. It cannot in a ringing room, or with a loud sound next to it."""
    level = levels(clip.samples.astype(np.float32))
    start, end = (edge // FRAME for edge in clip.extent)
    level -= level[start:end].max()
    strong = start + np.flatnonzero(level[start:end] > -22)
    smooth = np.maximum(level[:-1], level[1:])
    sharpest_fall = (smooth[:-10] - smooth[10:])[smooth[:-10] > -25].max()  # in 50 ms
    margin = max(level[:start].max(initial=-99), level[end:].max(initial=-99))
    is_dry = sharpest_fall > (20 if end - start > 180 else 13)
    return is_dry and margin < -20 and strong[0] - start <= 30 and end - strong[-1] <= 44


def add_speech(library, kinds, share, clips):
    clips = [clip for clip in clips if "synthetic" in kinds or has_clear_edges(clip)]
    long, short = kinds
    library.add(long, share, [clip for clip in clips if clip.extent.length > 900 * MS])
    library.add(short, share, [clip for clip in clips if clip.extent.length <= 900 * MS])


def prepare(corpora, work):
    """Reads and labels everything, and writes one Library for each split."""
    libraries = defaultdict(Library)
    for source in SOURCES:
        paths = [path for path in sorted(corpora.glob(source.files)) if "tone" not in path.name]
        if not paths:
            raise SystemExit(f"Nothing matches {corpora / source.files}. See training/README.md.")
        found = defaultdict(list)
        for path in paths:
            origin = re.search(source.origin, path.as_posix())[1]
            try:
                found[source.split or split_of(origin)] += clips_of(source.kind, read(path), origin)
            except soundfile.LibsndfileError:
                print(f"Left out {path}, which cannot be read.")
        for split, clips in found.items():
            if source.kind == "speech":
                add_speech(libraries[split], ("sentence", "word"), source.share, clips)
            else:
                libraries[split].add(source.kind, source.share, clips)
        print(source.files, {split: len(clips) for split, clips in found.items()}, flush=True)

    random = np.random.default_rng(0)
    transcripts = sorted(corpora.glob("Voice-Age/LibriSpeech/*/*/*/*.trans.txt"))
    lines = [line.lower().split()[1:] for path in transcripts for line in path.read_text().splitlines()]
    for split, voices in VOICES.items():
        for voice in voices.split():
            chosen = random.choice(len(lines), 90 if split == "train" else 24, replace=False)
            texts = [" ".join(lines[i][: random.integers(4, 12)]) + random.choice([".", "?"]) for i in chosen]
            texts += REMARKS.split() * (3 if split == "train" else 1)
            spoken = (np.pad(samples, RATE // 4) for samples in synthesised(voice, texts))
            clips = [clip for samples in spoken for clip in utterances(samples, voice)]
            add_speech(libraries[split], ("synthetic", "remark"), 3 if "piper" in voice else 1, clips)
    for split, library in libraries.items():
        (work / f"{split}.pickle").write_bytes(pickle.dumps(library))
        for kind in library.groups:
            clips = library.every(kind)
            minutes, origins = sum(len(c.samples) for c in clips) / RATE / 60, len({c.origin for c in clips})
            print(f"{split}: {len(clips)} {kind} clips of {origins} origins, {minutes:.0f} minutes")


def load(work, split):
    return pickle.loads((work / f"{split}.pickle").read_bytes())
