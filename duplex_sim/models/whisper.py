"""Whisper in this process, on onnxruntime: features, greedy decoding, and tokens to text."""

import functools
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from duplex_sim.audio.samples import Samples
from duplex_sim.errors import require
from duplex_sim.models import whisper_graph
from duplex_sim.models.whisper_graph import Tensor, Weights

RATE = 16_000
_FFT, _HOP = 400, 160  # samples
_WHOLE_WINDOW_S = 30  # what it was trained on
# The encoder's cost grows with the window, so short speech is first tried in a short window.
_SHORT_WINDOW_S = 8
_SILENCE_AFTER_S = 2  # without it, the model misses the end and repeats itself
# The whole window is used after all if the model is unsure, or says something twice running.
_SURE = -0.5  # mean log probability of a token
_REPEATED = re.compile(r"(\w.{2,}?)\W*\1", re.IGNORECASE)
# Greedy Whisper can repeat itself until its token limit. Fast English is about 6 tokens a second, while
# scripts such as Tamil's take several tokens for each letter.
_ENGLISH_TOKENS_PER_S, _TOKENS_PER_S = 12, 30
_SPARE_TOKENS = 16

# The vocabulary spells a printable byte as itself, and the others as the characters from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {256 + n: byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))}


class Hypothesis(NamedTuple):
    text: str
    scores: list[float]  # each token's log probability
    truncated: bool  # The decoder reached its token limit before the end of the text.


class Whisper:
    """A checkpoint in the layout of transformers. Safe to use from several threads."""

    def __init__(self, folder: Path, quantised: bool = False) -> None:
        config = _read_json(folder / "config.json")
        if config["model_type"] != "whisper":
            raise ValueError(f"it is a {config['model_type']} model")
        weights = _open_weights(folder)
        # Decoding needs the embeddings too, so they are read only once and shared with the graphs.
        embeddings = {name: functools.cache(read) for name, read in weights.items() if ".embed_" in name}
        self._embeddings = {name: read() for name, read in embeddings.items()}
        self._rules = _read_json(folder / "generation_config.json")
        self._languages: dict[str, int] = self._rules["lang_to_id"] if self._rules["is_multilingual"] else {}
        self._words = {token: word for word, token in _read_vocabulary(folder).items()}
        self._filters = _mel_filters(config["num_mel_bins"])
        self._encoder = whisper_graph.encoder(weights | embeddings, config, quantised)
        self._decoder = whisper_graph.decoder(weights | embeddings, config, quantised)

    def knows(self, language: str) -> bool:
        return language == "en" or f"<|{language}|>" in self._languages

    def transcribe(self, audio: Samples, language: str | None, quick: bool) -> Hypothesis:
        """Decodes at most 30 s of 16 kHz audio. Without `quick`, it always uses the published 30 s window."""
        short_s = max(_SHORT_WINDOW_S, -(-len(audio) // RATE) + _SILENCE_AFTER_S)
        if quick and short_s < _WHOLE_WINDOW_S:
            found = self._decode(audio, short_s, language)
            if not found.truncated and np.mean(found.scores) > _SURE and not _REPEATED.search(found.text):
                return found
        return self._decode(audio, _WHOLE_WINDOW_S, language)

    def _decode(self, audio: Samples, window_s: int, language: str | None) -> Hypothesis:
        mel = self._log_mel(np.pad(audio, (0, window_s * RATE - len(audio))))
        positions = self._embeddings["encoder.embed_positions.weight"][: mel.shape[-1] // 2]
        heard = {f"audio{n}": part for n, part in enumerate(self._encoder.run(mel=mel, positions=positions))}
        places = self._embeddings["decoder.embed_positions.weight"]
        past = [places[:0]] * len(heard)

        def after(token: int) -> Tensor:
            embedded = self._embeddings["decoder.embed_tokens.weight"][token] + places[len(past[0])]
            earlier = {f"past{n}": part for n, part in enumerate(past)}
            logits, *past[:] = self._decoder.run(token=embedded[None], **heard, **earlier)
            return logits.ravel()

        rules = self._rules
        logits = after(rules["decoder_start_token_id"])
        scores = []
        tokens_per_s = _ENGLISH_TOKENS_PER_S
        if self._languages:
            allowed = [self._languages[f"<|{language}|>"]] if language else list(self._languages.values())
            best, score = likeliest(logits[allowed])
            scores.append(score)
            after(allowed[best])
            if allowed[best] != self._languages["<|en|>"]:
                tokens_per_s = _TOKENS_PER_S
            after(rules["task_to_id"]["transcribe"])
        logits = after(rules["no_timestamps_token_id"])
        logits[rules.get("begin_suppress_tokens") or []] = -np.inf
        tokens: list[int] = []
        for _ in range(min(_SPARE_TOKENS + tokens_per_s * len(audio) // RATE, len(places) - len(past[0]))):
            logits[rules.get("suppress_tokens") or []] = -np.inf
            token, score = likeliest(logits)
            scores.append(score)
            if token == rules["eos_token_id"]:
                return Hypothesis(self._text(tokens), scores, truncated=False)
            tokens.append(token)
            logits = after(token)
        return Hypothesis(self._text(tokens), scores, truncated=True)

    def _log_mel(self, audio: Samples) -> Tensor:
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, _FFT // 2, "reflect"), _FFT)
        power = np.abs(np.fft.rfft(frames[:-1:_HOP] * np.hanning(_FFT + 1)[:-1])) ** 2
        # `@` would wake the BLAS library's threads, which spin and slow the encoder.
        level = np.log10(np.maximum(np.einsum("bf,tf->bt", self._filters, power), 1e-10))
        return np.asarray((np.maximum(level, level.max() - 8)[None] + 4) / 4, np.float32)

    def _text(self, tokens: list[int]) -> str:
        spelled = "".join(self._words[token] for token in tokens if token < self._rules["eos_token_id"])
        return spelled.translate(_BYTES).encode("latin-1").decode(errors="replace")


def likeliest(logits: Tensor) -> tuple[int, float]:
    """Returns the likeliest token and its log probability."""
    return int(logits.argmax()), -float(np.log(np.exp(logits - logits.max()).sum()))


def _mel_filters(bands: int) -> Tensor:
    """Triangles of equal area on Slaney's scale, which is linear below 1 kHz (mel 15), then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FFT, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners])


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _read_vocabulary(folder: Path) -> Any:
    if (folder / "vocab.json").exists():
        return _read_json(folder / "vocab.json")
    return _read_json(folder / "tokenizer.json")["model"]["vocab"]


def _open_weights(folder: Path) -> Weights:
    files = [*folder.glob("model.safetensors")]
    if not files and (index := folder / "model.safetensors.index.json").exists():
        files = [folder / shard for shard in set(_read_json(index)["weight_map"].values())]
    weights: Weights = {}
    for file in files:
        names = _open_tensors(file).keys()
        weights |= {name: functools.partial(_read_tensor, file, name) for name in names}
    if not files:
        for file in folder.glob("pytorch_model*.bin"):
            pickled = require("torch", "local", file.name).load(file, map_location="cpu", weights_only=True)
            weights |= {name: tensor.float().numpy for name, tensor in pickled.items()}
    if not weights:
        raise FileNotFoundError("it has no model.safetensors")
    return {name.removeprefix("model."): read for name, read in weights.items()}


def _open_tensors(file: Path) -> Any:
    return safetensors.safe_open(file, "numpy")


def _read_tensor(file: Path, name: str) -> Tensor:
    return np.asarray(_open_tensors(file).get_tensor(name), np.float32)
