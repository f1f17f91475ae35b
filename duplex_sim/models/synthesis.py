"""Text to speech with Piper: repeatable, trimmed to the speech, and cached on disk."""

import functools
import json
import re
import threading
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import soxr

from duplex_sim.audio.files import encode_flac, read_flac
from duplex_sim.audio.samples import Samples, as_recorded, silence, to_pcm16
from duplex_sim.errors import InputError, describe
from duplex_sim.models.hub import fetch_file, onnx_session
from duplex_sim.scenario.schema import VOICE_NAME
from duplex_sim.speech import loud_part
from duplex_sim.storage import cache_dir, digest, file_digest, write_atomically
from duplex_sim.timebase import RATE, from_ms

_PEAK = 0.7  # leaves room for the resampler's overshoot
_HOLD = 2.5  # times a phoneme's usual length


class PiperModel:
    def __init__(self, path: Path) -> None:
        from piper import PiperConfig, PiperVoice

        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        # With an arena, the longest sentence's memory would be held for good.
        session = onnx_session(_opened(path), memory_arena=False)
        self._voice = PiperVoice(session=session, config=config)

    def sentences(self, text: str) -> list[list[str]]:
        """The phonemes of each sentence, with its spaces and punctuation."""
        return [phonemes for phonemes in self._voice.phonemize(text) if phonemes]

    def speak(
        self, phonemes: Sequence[str], held: Iterable[range] = (), marks: Iterable[int] = (), speed: float = 1
    ) -> tuple[Samples, list[int]]:
        """One sentence's audio with the `held` phonemes drawn out, and where each marked phoneme starts."""
        config, ids = self._voice.config, self._voice.phonemes_to_ids(phonemes)

        def ids_before(phoneme: int) -> int:
            return len(self._voice.phonemes_to_ids(phonemes[:phoneme])) - 1  # less the id that ends a text

        stretch = np.ones(len(ids), dtype=np.float32)
        for some in held:
            stretch[ids_before(some.start) : ids_before(some.stop)] = _HOLD
        inputs = {
            "input": np.array([ids], dtype=np.int64),
            "input_lengths": np.array([len(ids)], dtype=np.int64),
            # Both noise scales are 0, so that the same text always sounds the same.
            "scales": np.array([0, config.length_scale / speed, 0], dtype=np.float32),
            "stretch": stretch,
        }
        if config.num_speakers > 1:
            inputs["sid"] = np.array([getattr(config, "default_speaker_id", 0)], dtype=np.int64)
        sound, *_, frames = (output.ravel() for output in self._voice.session.run(None, inputs))
        sound = sound / max(np.abs(sound).max(), 1e-8) * _PEAK
        samples: Samples = soxr.resample(sound.astype(np.float32), config.sample_rate, RATE)
        return samples, [round(len(samples) * frames[: ids_before(at)].sum() / frames.sum()) for at in marks]


@functools.cache
def _piper_model(path: Path, identity: str) -> PiperModel:
    """One voice at several speeds is loaded once, and again only if its `identity` changes."""
    return PiperModel(path)


def _opened(path: Path) -> bytes:
    """The network's one Ceil node rounds each id's length to whole frames.

    Its input is multiplied by a new input, `stretch`, and its result becomes the last output.
    """
    import onnx

    model = onnx.load_model_from_string(path.read_bytes())
    graph = model.graph
    ((index, ceil),) = ((index, node) for index, node in enumerate(graph.node) if node.op_type == "Ceil")
    multiply = onnx.helper.make_node("Mul", [ceil.input[0], "stretch"], ["stretched"])
    ceil.input[0] = "stretched"
    if all(output.name != ceil.output[0] for output in graph.output):
        graph.output.add().name = ceil.output[0]
    graph.node.insert(index, multiply)
    graph.input.append(onnx.helper.make_tensor_value_info("stretch", onnx.TensorProto.FLOAT, ["ids"]))
    return bytes(model.SerializeToString())


SENTENCE_GAP = from_ms(180)  # well short of the pause that ends an utterance

_RECIPE = 1  # raise it when the same text would sound different, so that cached audio is made again
_CUTTING = 1  # the same, for speech that is cut into parts
_FADE_OUT, _FADE_IN = from_ms(60), from_ms(10)
# The vowels of the International Phonetic Alphabet.
_VOWELS = frozenset("aeiouyæøœɐɑɒɔəɚɛɜɪʊʌᵻ")  # noqa: RUF001
_VOICE_CURE = (
    "Name a voice of rhasspy/piper-voices, such as en_US-ljspeech-medium, "
    "or give the path of a Piper .onnx file that has its .onnx.json beside it."
)

# Piper spells these hums out letter by letter, and reads "$42" as "dollar forty two".
_RESPELLINGS = [
    (re.compile(r"\b(m+-?hm+)\b", re.IGNORECASE), "[[ m\u02c8hm ]]"),
    (re.compile(r"\$(\d+(?:,\d{3})*)\.(\d\d)\b"), r"\1 dollars \2"),
    (re.compile(r"\$1\b(?![.,]\d)"), "1 dollar"),
    (re.compile(r"\$(\d+(?:,\d{3})*(?:\.\d+)?(?: (?:thousand|million|billion))?)"), r"\1 dollars"),
]


class Voice:
    def __init__(self, name: str, speed: float = 1) -> None:
        self.name, self.speed = name, speed
        self.path = _locate(name)
        self.hash = file_digest(self.path)
        # The settings beside the model also change the sound.
        self.identity = digest(self.hash, [*map(file_digest, _files(self.path)[1:])])
        self._version = version("piper-tts")
        self._lock = threading.Lock()

    def say(self, text: str) -> Samples:
        """`synthesise`, through the cache."""
        return self.say_in_parts([text])[0]

    def say_in_parts(self, parts: Sequence[str]) -> list[Samples]:
        """The parts spoken as one text and then cut apart, so that only the last sounds finished."""
        keys = [[parts[0]]] if len(parts) == 1 else [[_CUTTING, parts, at] for at in range(len(parts))]
        names = (
            digest(_RECIPE, self._version, self.identity, *key, *[self.speed] * (self.speed != 1))
            for key in keys
        )
        paths = [cache_dir("speech") / f"{name}.flac" for name in names]
        if all(path.exists() for path in paths):
            return [np.concatenate(list(read_flac(path)))[:, 0] for path in paths]
        pieces = self._synthesise(parts)
        for path, samples in zip(paths, pieces, strict=True):
            if len(samples):
                write_atomically(path, encode_flac(to_pcm16(samples)))
        return pieces

    def synthesise(self, text: str) -> Samples:
        """Audio that begins and ends with speech; empty when the text holds nothing to pronounce."""
        return self._synthesise([text])[0]

    def _synthesise(self, parts: Sequence[str]) -> list[Samples]:
        if not any(character.isalnum() for part in parts for character in part):
            return [silence(0) for _ in parts]
        for pattern, spelling in _RESPELLINGS:
            parts = [pattern.sub(spelling, part) for part in parts]
        pieces: list[list[Samples]] = [[]]
        with self._lock:
            sentences = self._model.sentences(" ".join(parts))
            breaks = [self._break_in(sentences, parts[:at], parts[at:]) for at in range(1, len(parts))]
            for phonemes in sentences:
                here = [at for at in breaks if 0 < at <= len(phonemes)]
                breaks = [at - len(phonemes) for at in breaks]
                samples, cuts = self._model.speak(
                    phonemes, [_hesitation(phonemes, at) for at in here], here, self.speed
                )
                first, *others = _cut(samples, cuts)
                pieces[-1] += [silence(SENTENCE_GAP), _trimmed(first)]
                pieces += [[_trimmed(other)] for other in others]
        pieces += [[] for _ in range(len(parts) - len(pieces))]
        # Rounded to 16 bits, as the cache would return it.
        return [as_recorded(_trimmed(np.concatenate([silence(0), *piece]))) for piece in pieces]

    def _break_in(self, sentences: list[list[str]], before: Sequence[str], after: Sequence[str]) -> int:
        """How many phonemes lie before a break. Words change and merge in context, so it is the best fit."""
        from rapidfuzz.distance import Levenshtein  # It is slow to load, and cached speech needs none.

        whole = list(chain(*sentences))
        head, tail = (list(chain(*self._model.sentences(" ".join(side)))) for side in (before, after))

        def misfit(at: int) -> tuple[int, bool]:
            edits = Levenshtein.distance(whole[:at], head) + Levenshtein.distance(whole[at:], [" ", *tail])
            return edits, whole[at : at + 1] != [" "]

        return min(range(1, len(whole) + 1), key=misfit, default=0)

    @functools.cached_property
    def _model(self) -> PiperModel:
        try:
            return _piper_model(self.path, self.identity)
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{self.name}: not a Piper voice ({describe(error)}). {_VOICE_CURE}") from error


def _hesitation(phonemes: Sequence[str], end: int) -> range:
    """People draw out the syllable before they break off. At a comma the voice does so by itself."""
    start = end
    while start and phonemes[start - 1] not in _VOWELS:
        if phonemes[start - 1] in " ,;:.?!":
            return range(0)
        start -= 1
    while start and phonemes[start - 1] in _VOWELS:
        start -= 1
    return range(start, end)


def _cut(samples: Samples, cuts: Sequence[int]) -> list[Samples]:
    """Each piece fades out and in, since a cut in running speech would click."""
    pieces = np.split(samples.copy(), cuts)
    for before, after in pairwise(pieces):
        tail, head = before[-_FADE_OUT:], after[:_FADE_IN]
        tail *= np.linspace(1, 0, len(tail))
        head *= np.linspace(0, 1, len(head))
    return pieces


def _trimmed(samples: Samples) -> Samples:
    return samples[slice(*loud_part(samples))]


def load_voice(name: str, speed: float = 1) -> Voice:
    """Voices are shared. One whose files have changed is loaded again."""
    state = tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, _files(Path(name))))
    return _shared_voice(name, speed, state)


@functools.cache
def _shared_voice(name: str, speed: float, file_state: object) -> Voice:
    return Voice(name, speed)


def _files(model: Path) -> list[Path]:
    return [path for path in (model, Path(f"{model}.json")) if path.is_file()]


def _locate(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    if not (match := VOICE_NAME.fullmatch(name)):
        raise InputError(f"There is no voice '{name}'. {_VOICE_CURE}")
    locale, language, speaker, quality = match.groups()
    file = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    return fetch_file("rhasspy/piper-voices", file, _VOICE_CURE, beside=[f"{file}.json"])
