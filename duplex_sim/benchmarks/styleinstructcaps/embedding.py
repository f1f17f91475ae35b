"""Captions as unit vectors, the way that E5 models are meant to be used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duplex_sim.models.hub import load_pretrained, require_local
from duplex_sim.progress import Progress

OFFICIAL_EMBEDDER = "intfloat/e5-base-v2"

Vectors = NDArray[np.float32]

_MAX_TOKENS = 512
_BATCH = 16
_CURE = f"Name a text encoder on the Hugging Face hub, such as {OFFICIAL_EMBEDDER}, or a folder holding one."


class Embedder:
    def __init__(self, model: str) -> None:
        require_local("Embedding captions")
        (self._tokenizer, self._network), self.revision = load_pretrained(model, _read, _CURE)

    def embed(self, captions: Sequence[str], progress: Progress) -> Vectors:
        distinct = sorted(set(captions), key=lambda text: (len(text), text))  # like lengths need less padding
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(distinct), _BATCH):
            progress("Embedding captions", start, len(distinct))
            batch = distinct[start : start + _BATCH]
            vectors.update(zip(batch, self._embed_batch(batch), strict=True))
        progress("Embedding captions", len(distinct), len(distinct))
        return np.stack([vectors[caption] for caption in captions])

    def _embed_batch(self, captions: Sequence[str]) -> Any:
        import torch

        texts = [f"query: {caption}" for caption in captions]
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            states = self._network(**tokens).last_hidden_state
        # At unit length, the sum over real tokens is the same as their mean.
        total = (states * tokens["attention_mask"].unsqueeze(-1)).sum(dim=1)
        return torch.nn.functional.normalize(total, dim=1).numpy()


def _read(folder: Path) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    network = AutoModel.from_pretrained(folder, dtype=torch.float32)
    if network.main_input_name != "input_ids" or network.config.is_encoder_decoder:
        raise ValueError(f"it is a {network.config.model_type} model")
    return AutoTokenizer.from_pretrained(folder), network
