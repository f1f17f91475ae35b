"""Speech to text, and the cache of transcripts. It gives words only: no time is taken from a recogniser."""

import contextlib
import functools
import hashlib
import json
import re
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soxr

from duplex_sim.audio.files import wav_bytes
from duplex_sim.audio.samples import Samples, to_pcm16
from duplex_sim.floor.spans import Span
from duplex_sim.models import DEFAULT_RECOGNISER as DEFAULT_RECOGNISER
from duplex_sim.models.failures import CircuitBreaker, ModelError, ModelUnavailable, cause_of
from duplex_sim.models.hub import fetch_file, load_checkpoint, revision_of
from duplex_sim.models.server import ModelServer
from duplex_sim.spec import Spec, redact
from duplex_sim.storage import cache_dir, digest, write_atomically
from duplex_sim.timebase import RATE, from_ms, from_s

if TYPE_CHECKING:
    from duplex_sim.models.moonshine import Moonshine
    from duplex_sim.models.whisper import Hypothesis, Whisper

WHISPER = "openai/whisper-base"
TRUNCATED = "[…]"  # ends a text that a token limit cut short
_MARGIN = from_ms(100)  # of audio to give it on each side of the speech, so that no word is clipped

_RECIPE = 2  # Raise it when the same audio would give other words, so that cached ones are made again.
_MOONSHINE = "onnx-community/moonshine-base-ONNX"
_MODEL_RATE = 16_000
_WINDOW = from_s(30)  # all that Whisper hears at once
_CUT_SEARCH = from_s(8)  # before a window's end; long enough to hold a breath
_CUT_QUIET_MS = 200
_SHORTEST = from_ms(20)
_SHORTEST_WORD = from_ms(150)
# Moonshine's text is doubted when the mean log probability of its tokens is below these.
_LEAST_MEAN, _LEAST_IN_A_PHRASE, _LEAST_WITH_DIGITS = -0.3, -0.75, -0.9
_PHRASE_TOKENS = 5
_LETTERS_PER_S = 16  # of unhurried speech, not counting its pauses
_SKIPPED_LETTERS = 10  # A text that is this much too short may have skipped a phrase.
_SHORTEST_PART = _MODEL_RATE  # samples
_CURE = (
    "Name a Whisper model on the Hugging Face hub, such as openai/whisper-base, a folder holding one, "
    "or an endpoint, as in openai:url=http://127.0.0.1:8000/v1,model=NAME."
)


class Recogniser:
    """Models write sentences for silence and noise, so give it only what a VAD took for speech.

    `spec` is the default, a Whisper model's hub name or folder, or `openai:...` for an endpoint. `language`
    is a code such as es or es-MX; without one the model detects it. `quick=False` keeps Whisper to its
    published 30 s window. Making one loads nothing. Its methods block, may be called from several threads,
    and raise ModelUnavailable.
    """

    def __init__(
        self, spec: str = DEFAULT_RECOGNISER, language: str | None = None, quick: bool = True
    ) -> None:
        self._engine: _LocalWhisper | _TranscriptionServer
        if _is_endpoint(spec):
            self._engine = Spec.parse(spec).build(_TranscriptionServer)
        elif spec == DEFAULT_RECOGNISER:
            self._engine = _MoonshineThenWhisper()
        else:
            self._engine = _LocalWhisper(spec, quick)
        self.model = redact(spec)
        self._language = re.split("[-_]", language.strip().lower())[0] if language else None
        self._breaker = CircuitBreaker()
        self._texts: dict[str, str] = {}  # by the audio's digest, for a model that is not pinned
        self._locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._locks_lock = threading.Lock()

    @property
    def revision(self) -> str | None:
        """Of a local model, once it has been downloaded."""
        return self._engine.revision

    def load(self) -> None:
        """Do the slow preparation now, not in the first call."""
        self._engine.load()

    def transcribe(self, samples: Samples) -> str:
        """`recognise`, through a cache. It is in memory for an endpoint that could swap its model."""
        content = hashlib.sha256(to_pcm16(samples).tobytes()).hexdigest()
        with self._locks_lock:
            lock = self._locks.setdefault(content, threading.Lock())
        with lock:
            if content in self._texts:
                return self._texts[content]
            if path := self._cache_file(content):
                with contextlib.suppress(OSError, UnicodeDecodeError):  # It is absent or damaged.
                    return path.read_text(encoding="utf-8")
            text = self.recognise(samples)
            if path := self._cache_file(content):
                with contextlib.suppress(OSError):  # A full or read-only cache must not cost the transcript.
                    write_atomically(path, text)
            else:
                self._texts[content] = text
            return text

    def _cache_file(self, content: str) -> Path | None:
        key = digest(_RECIPE, self._engine.identity, self._language, content)
        return cache_dir("transcripts") / f"{key}.txt" if self._engine.is_pinned else None

    def recognise(self, samples: Samples) -> str:
        """The words in 24 kHz mono audio of any length, with no cache."""
        texts = []
        for window in (window for window in windows(samples) if len(window) >= _SHORTEST):
            try:
                with self._breaker.request():
                    texts.append(self._engine.hear(soxr.resample(window, RATE, _MODEL_RATE), self._language))
            except ModelError as error:
                raise ModelUnavailable(f"The recogniser failed: {error}") from None
        return " ".join(" ".join(texts).split())


def to_recognise(speech: Span) -> Span:
    """The audio that holds the words of this speech. It is empty if the speech is too short for any word.

    Whisper writes "Thank you." for the first 50 ms of almost anything, and that must not pass a check.
    """
    if speech.length < _SHORTEST_WORD:
        return Span(speech.start, speech.start)
    return Span(max(0, speech.start - _MARGIN), speech.end + _MARGIN)


def downloaded_revision(spec: str) -> str | None:
    """Changes when a local recogniser's weights do. None for an endpoint, and before the first download."""
    models = (_MOONSHINE, WHISPER) if spec == DEFAULT_RECOGNISER else (spec,)
    revisions = [None] if _is_endpoint(spec) else [revision_of(model) for model in models]
    return "+".join(map(str, revisions)) if all(revisions) else None


def _is_endpoint(spec: str) -> bool:
    return spec.partition(":")[0].strip() == "openai"


class _LocalWhisper:
    def __init__(self, model: str, quick: bool, quantised: bool = False) -> None:
        self._model, self._quick, self._quantised = model, quick, quantised
        self._loaded_revision: str | None = None
        self._whisper: Whisper | None = None
        self._unavailable: ModelUnavailable | None = None

    @property
    def revision(self) -> str | None:
        return self._loaded_revision or revision_of(self._model)

    @property
    def identity(self) -> str | None:
        return self.revision and f"{self.revision}, {'quick' if self._quick else 'as published'}"

    @property
    def is_pinned(self) -> bool:
        return self.revision is not None

    def load(self) -> None:
        self._loaded_whisper()

    def hear(self, audio: Samples, language: str | None) -> str:
        whisper = self._loaded_whisper()
        if language and not whisper.knows(language):
            raise ModelUnavailable(f"The model '{self._model}' does not know the language '{language}'.")
        found = whisper.transcribe(audio, language, self._quick)
        return f"{found.text} {TRUNCATED}" if found.truncated else found.text

    def _loaded_whisper(self) -> "Whisper":
        with self._loading():
            if not self._whisper:
                self._whisper, self._loaded_revision = _shared_whisper(
                    self._model, self._quantised, revision_of(self._model)
                )
            return self._whisper

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        """Remembers a failure, or every call would try the download again."""
        with _LOADING:
            if self._unavailable:
                raise self._unavailable
            try:
                yield
            except ModelUnavailable as error:
                self._unavailable = error
                raise


class _MoonshineThenWhisper(_LocalWhisper):
    """Moonshine hears English at a fraction of Whisper's cost. Whisper hears whatever Moonshine doubts."""

    def __init__(self) -> None:
        super().__init__(WHISPER, quick=True, quantised=True)

    @property
    def revision(self) -> str | None:
        return downloaded_revision(DEFAULT_RECOGNISER)

    def load(self) -> None:
        self._loaded_moonshine()
        super().load()

    def _loaded_moonshine(self) -> "Moonshine":
        with self._loading():
            return _shared_moonshine(revision_of(_MOONSHINE))

    def hear(self, audio: Samples, language: str | None) -> str:
        if language not in (None, "en"):
            return super().hear(audio, language)
        if not self.revision:
            self.load()  # Download both at first use, or a later run without a network could fail midway.
        draft = self._loaded_moonshine().transcribe(audio)
        text = draft.text if _is_confident(draft) else super().hear(audio, language)
        # Both models may skip a phrase in a second language, though Moonshine usually spells it out as it
        # sounds. So a text that is short for the audio, or beside Moonshine's, is tried again in two parts.
        drafted = 0 if draft.truncated else _letters(re.sub(r"\d", "", draft.text))
        expected = max(_LETTERS_PER_S * _seconds_of_sound(audio), drafted) - _SKIPPED_LETTERS
        if _letters(text) < expected and len(audio) > 3 * _SHORTEST_PART:
            cut = _quietest(audio, _SHORTEST_PART, len(audio) - _SHORTEST_PART, _MODEL_RATE)
            in_parts = " ".join(self.hear(part, language) for part in np.split(audio, [cut]))
            if TRUNCATED not in in_parts and _letters(in_parts) > _letters(text) + _SKIPPED_LETTERS:
                return in_parts
        return text


def _is_confident(draft: "Hypothesis") -> bool:
    width = min(_PHRASE_TOKENS, len(draft.scores))
    worst_phrase = np.convolve(draft.scores, np.ones(width) / width, "valid").min()
    # One wrong digit changes a number, and has too little weight in a mean.
    doubts_a_number = any(map(str.isdigit, draft.text)) and min(draft.scores) < _LEAST_WITH_DIGITS
    is_likely = np.mean(draft.scores) >= _LEAST_MEAN and worst_phrase >= _LEAST_IN_A_PHRASE
    return bool(is_likely) and not doubts_a_number and not draft.truncated


def _letters(text: str) -> int:
    """How long the text takes to say, in Latin letters. A digit is a word, and a Chinese character three."""
    return len(re.sub(r"\d", "digit", text).encode())


def _seconds_of_sound(audio: Samples) -> float:
    """The length of the 20 ms frames that are within 25 dB of the loud ones."""
    frame = _MODEL_RATE // 50
    power = np.square(np.pad(audio, (0, -len(audio) % frame))).reshape(-1, frame).mean(axis=1)
    return int(np.sum(power > np.percentile(power, 95) / 10**2.5)) * frame / _MODEL_RATE


_LOADING = threading.Lock()


# The scorer, the caller and the agent share one copy of each model. `revision` is only a key of the cache.
@functools.cache
def _shared_whisper(model: str, quantised: bool, revision: str | None) -> tuple["Whisper", str]:
    from duplex_sim.models.whisper import Whisper

    return load_checkpoint(model, lambda folder: Whisper(folder, quantised), _CURE)


@functools.cache
def _shared_moonshine(revision: str | None) -> "Moonshine":
    from duplex_sim.models.moonshine import DECODER, ENCODER, TOKENIZER, Moonshine

    try:
        return Moonshine(fetch_file(_MOONSHINE, TOKENIZER, _CURE, beside=[ENCODER, DECODER]).parent)
    except Exception as error:  # The hub, protobuf and onnxruntime share no base class.
        raise ModelUnavailable(f"Could not load the recogniser. {cause_of(error)}") from error


class _TranscriptionServer(ModelServer):
    def __init__(
        self, model: str = "gpt-transcribe", url: str | None = None, timeout_s: float = 60, revision: str = ""
    ) -> None:
        super().__init__(model, url, timeout_s, retries=3, pin=revision)

    def load(self) -> None:
        import openai  # noqa: F401  # it takes a second or so

    def hear(self, audio: Samples, language: str | None) -> str:
        import openai

        fields: dict[str, Any] = {"model": self.name, "file": ("speech.wav", wav_bytes(audio, _MODEL_RATE))}
        if language:  # Older versions of the openai package have no `languages` parameter.
            takes_list = self.name.startswith("gpt-transcribe")
            fields["extra_body"] = {"languages": [language]} if takes_list else {"language": language}
        options = self.client_options("/audio/transcriptions", openai.DefaultHttpxClient)
        try:
            with openai.OpenAI(**options) as client:
                body = client.audio.transcriptions.with_raw_response.create(**fields).text
        except openai.OpenAIError as error:
            raise self.explain(error) from None
        try:
            return redact(json.loads(body)["text"].encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self.failure("sent something other than a transcription", body) from None


def windows(samples: Samples) -> Iterator[Samples]:
    """Pieces that fit Whisper's window, cut where it is quietest so that no word is split."""
    while len(samples) > _WINDOW:
        cut = _quietest(samples, _WINDOW - _CUT_SEARCH, _WINDOW, RATE)
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _quietest(samples: Samples, start: int, end: int, rate: int) -> int:
    """The middle of the quietest stretch that is longer than the closure inside a word."""
    width = _CUT_QUIET_MS * rate // 1000
    energy = np.cumsum(np.square(samples[start:end], dtype=np.float64))
    return start + int(np.argmin(energy[width:] - energy[:-width])) + width // 2
