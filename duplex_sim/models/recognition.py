"""Speech to text, and the cache of transcripts. It gives words only: no time is taken from a recogniser."""

import contextlib
import functools
import hashlib
import json
import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import soxr

from duplex_sim.audio.files import wav_bytes
from duplex_sim.audio.samples import Samples, to_pcm16
from duplex_sim.models.failures import CircuitBreaker, ModelError, ModelUnavailable
from duplex_sim.models.hub import folder_revision, load_checkpoint
from duplex_sim.models.server import ModelServer
from duplex_sim.spec import Spec, redact
from duplex_sim.storage import cache_dir, digest, write_atomically
from duplex_sim.timebase import RATE, from_ms, from_s

if TYPE_CHECKING:
    from duplex_sim.models.whisper import Whisper

DEFAULT_RECOGNISER = "openai/whisper-base"
RECOGNISER_MARGIN = from_ms(100)  # of audio to give it on each side of the speech, so that no word is clipped

_RECIPE = 1  # raise it when the same audio would give other words, so that cached ones are made again
_MODEL_RATE = 16_000
_WINDOW = from_s(30)  # all that Whisper hears at once
_CUT_SEARCH = from_s(8)  # before a window's end; long enough to hold a breath
_CUT_QUIET = from_ms(200)  # longer than the closure inside a word
_SHORTEST = from_ms(20)
_CURE = (
    "Name a Whisper model on the Hugging Face hub, such as openai/whisper-base, a folder holding one, "
    "or an endpoint, as in openai:url=http://127.0.0.1:8000/v1,model=NAME."
)


class Recogniser:
    """Models write sentences for silence and noise, so give it only what a VAD took for speech.

    `spec` is a Whisper model's hub name or folder, or `openai:...` for an endpoint. `language` is a code
    such as en or zh; without one the model detects it. `quick=False` keeps Whisper to its published
    30 s window. Making one loads nothing. Its methods block, may be called from several threads,
    and raise ModelUnavailable.
    """

    def __init__(
        self, spec: str = DEFAULT_RECOGNISER, language: str | None = None, quick: bool = True
    ) -> None:
        self._engine: _LocalWhisper | _TranscriptionServer
        if spec.partition(":")[0].strip() == "openai":
            self._engine = Spec.parse(spec).build(_TranscriptionServer)
        else:
            self._engine = _LocalWhisper(spec, quick)
        self.model = redact(spec)
        self._language = language
        self._breaker = CircuitBreaker()
        self._locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._locks_lock = threading.Lock()

    @property
    def revision(self) -> str | None:
        """Known once a local model has been loaded."""
        return self._engine.revision

    def load(self) -> None:
        """Do the slow preparation now, not in the first call."""
        self._engine.load()

    def transcribe(self, samples: Samples) -> str:
        """`recognise`, through the cache: the same audio is recognised once, whoever asks."""
        content = hashlib.sha256(to_pcm16(samples).tobytes()).hexdigest()
        key = digest(_RECIPE, self._engine.identity, self._language, content)
        path = cache_dir("transcripts") / f"{key}.txt"
        with self._locks_lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            with contextlib.suppress(OSError, UnicodeDecodeError):  # absent or damaged
                return path.read_text(encoding="utf-8")
            text = self.recognise(samples)
            with contextlib.suppress(OSError):  # a full or read-only cache must not cost the transcript
                write_atomically(path, text)
            return text

    def recognise(self, samples: Samples) -> str:
        """The words in 24 kHz mono audio of any length. Use it where the time taken is being measured."""
        texts = []
        for window in (window for window in windows(samples) if len(window) >= _SHORTEST):
            try:
                with self._breaker.request():
                    texts.append(self._engine.hear(soxr.resample(window, RATE, _MODEL_RATE), self._language))
            except ModelError as error:
                raise ModelUnavailable(f"The recogniser failed: {error}") from None
        return " ".join(" ".join(texts).split())


class _LocalWhisper:
    def __init__(self, model: str, quick: bool) -> None:
        self._model, self._quick = model, quick
        self.identity = f"{folder_revision(model) or model}, {'quick' if quick else 'as published'}"
        self.revision: str | None = None
        self._unavailable: ModelUnavailable | None = None

    def load(self) -> "Whisper":
        with _LOADING:
            if self._unavailable:  # or every call would try the download again
                raise self._unavailable
            try:
                whisper, self.revision = _shared_whisper(self._model, folder_revision(self._model))
            except ModelUnavailable as error:
                self._unavailable = error
                raise
            return whisper

    def hear(self, audio: Samples, language: str | None) -> str:
        whisper = self.load()
        if language and not whisper.knows(language):
            raise ModelUnavailable(f"The model '{self._model}' does not know the language '{language}'.")
        return whisper.transcribe(audio, language, self._quick)


_LOADING = threading.Lock()


@functools.cache
def _shared_whisper(model: str, folder_state: str | None) -> tuple["Whisper", str]:
    """One copy for the scorer, the caller and the agent. A folder whose files change is loaded again."""
    from duplex_sim.models.whisper import Whisper

    return load_checkpoint(model, Whisper, _CURE)


class _TranscriptionServer(ModelServer):
    def __init__(self, model: str = "gpt-transcribe", url: str | None = None, timeout_s: float = 60) -> None:
        super().__init__(model, url, timeout_s, retries=3)

    def load(self) -> None:
        import openai  # noqa: F401  # it takes a second or so

    def hear(self, audio: Samples, language: str | None) -> str:
        import openai

        wav = wav_bytes(audio, _MODEL_RATE)
        options = self.client_options("/audio/transcriptions", openai.DefaultHttpxClient)
        try:
            with openai.OpenAI(**options) as client:
                body = client.audio.transcriptions.with_raw_response.create(
                    model=self.name, file=("speech.wav", wav), language=language or openai.omit
                ).text
        except openai.OpenAIError as error:
            raise self.explain(error) from None
        try:
            return redact(json.loads(body)["text"].encode(errors="replace").decode())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self.failure("sent something other than a transcription", body) from None


def windows(samples: Samples) -> Iterator[Samples]:
    """Pieces that fit Whisper's window, cut where it is quietest so that no word is split."""
    while len(samples) > _WINDOW:
        first = _WINDOW - _CUT_SEARCH
        energy = np.cumsum(np.square(samples[first:_WINDOW], dtype=np.float64))
        cut = first + int(np.argmin(energy[_CUT_QUIET:] - energy[:-_CUT_QUIET])) + _CUT_QUIET // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples
