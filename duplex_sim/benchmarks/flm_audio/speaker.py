"""How alike two voices are, by a speaker-verification model."""

from pathlib import Path
from typing import Any

import soxr

from duplex_sim.audio.samples import Samples
from duplex_sim.models.hub import fetch_file, load_pretrained, require_local
from duplex_sim.timebase import RATE, from_ms

SHORTEST_VOICE = from_ms(400)  # an x-vector head spends 300 ms on context, then needs two frames

_CURE = "Give --speaker-model an x-vector model that transformers loads, or a folder holding one."


class SpeakerModel:
    def __init__(self, model: str) -> None:
        require_local("Speaker similarity")
        self.model = model
        (self._extractor, self._network), self.revision = load_pretrained(model, self._read, _CURE)

    def similarity(self, one: Samples, other: Samples) -> float:
        """The cosine between two whole clips, from -1 to 1."""
        import torch

        with torch.inference_mode():
            return float(torch.cosine_similarity(self._embed(one), self._embed(other)))

    def _embed(self, samples: Samples) -> Any:
        rate = self._extractor.sampling_rate
        features = self._extractor(
            soxr.resample(samples, RATE, rate), sampling_rate=rate, return_tensors="pt"
        )
        return self._network(features.input_values).embeddings

    def _read(self, folder: Path) -> tuple[Any, Any]:
        import torch
        from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioXVector

        # Any wav2vec 2.0 model would load, with a random head that gives plausible figures.
        if not any(
            name.endswith("XVector") for name in AutoConfig.from_pretrained(folder).architectures or []
        ):
            raise ValueError("it has no speaker head")
        if not Path(self.model).expanduser().is_dir() and not any(folder.glob("*.safetensors")):
            fetch_file(self.model, "pytorch_model.bin", _CURE)  # models of this age may have nothing newer
        network = AutoModelForAudioXVector.from_pretrained(folder, dtype=torch.float32)
        return AutoFeatureExtractor.from_pretrained(folder), network
