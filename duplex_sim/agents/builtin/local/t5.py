"""FLAN-T5 in this process. It writes nothing: its answers are read from its logits and hidden states."""

import contextlib
import json
import threading
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duplex_sim.models.hub import folder_revision, load_pretrained, require_local
from duplex_sim.storage import cache_dir, digest, write_atomically

Vectors = NDArray[np.float64]

_RECIPE = 1  # raise it when the same input would give other numbers, so that cached ones are made again
_BATCH = 16
_LONGEST = 512  # tokens, as it was trained
_CURE = "Name a FLAN-T5 model on the Hugging Face hub, such as google/flan-t5-large, or a folder holding one."


class T5:
    """Its methods block, and calls from several threads take turns. `keep` caches an answer on disk."""

    def __init__(self, model: str) -> None:
        require_local("Reading a prompt on this machine")
        self.name, self._identity = model, folder_revision(model) or model
        self.revision: str | None = None
        self._lock = threading.Lock()

    def load(self) -> None:
        if self.revision is None:
            (self._tokenizer, self._network), self.revision = load_pretrained(self.name, _read, _CURE)

    def log_odds(self, question: str, answers: tuple[str, str], keep: bool) -> float:
        """Of the first answer against the second, by their first tokens."""

        def compute() -> float:
            first, second = (self._tokenizer.encode(answer)[0] for answer in answers)
            logits = self._run([question])[0].logits[0, -1]
            return float(logits[first] - logits[second])

        return float(self._cached(("odds", question, answers), compute, keep))

    def chance_of_ending(self, task: str, words: str, keep: bool) -> float:
        """That the sentence would end here, had the model written these words for the task."""

        def compute() -> float:
            ends = [*self._tokenizer.convert_tokens_to_ids([".", "?", "!"]), self._tokenizer.eos_token_id]
            logits = self._run([task], self._tokenizer.encode(words, add_special_tokens=False))[0].logits
            return float(logits[0, -1].softmax(0)[ends].sum())

        return float(self._cached(("ending", task, words), compute, keep))

    def states(self, questions: Sequence[str], keep: bool) -> Vectors:
        """For each question, what the model holds as it reads it and as it is about to answer."""

        def compute() -> list[list[float]]:
            ordered = sorted(questions, key=len)  # so that a batch needs little padding
            batches = [ordered[at : at + _BATCH] for at in range(0, len(ordered), _BATCH)]
            found = {
                text: row for batch in batches for text, row in zip(batch, self._states(batch), strict=True)
            }
            return [found[text].round(4).tolist() for text in questions]

        return np.array(self._cached(("states", questions), compute, keep))

    def _states(self, questions: Sequence[str]) -> Vectors:
        output, mask = self._run(questions)
        reading, answering = output.encoder_hidden_states, output.decoder_hidden_states
        middle = reading[len(reading) // 2]
        mean = (middle / middle.norm(dim=-1, keepdim=True) * mask[..., None]).sum(1) / mask.sum(1)[:, None]
        layers = [mean, answering[len(answering) * 3 // 4][:, 0], answering[-1][:, 0]]
        return np.hstack([layer.double().numpy() for layer in layers])

    def _run(self, texts: Sequence[str], written: Sequence[int] = ()) -> tuple[Any, Any]:
        import torch

        inputs = self._tokenizer(
            list(texts), return_tensors="pt", padding=True, truncation=True, max_length=_LONGEST
        )
        begun = torch.tensor([[self._tokenizer.pad_token_id, *written]] * len(texts))
        with torch.inference_mode():
            output = self._network(
                **inputs, decoder_input_ids=begun, use_cache=False, output_hidden_states=True
            )
        return output, inputs["attention_mask"]

    def _cached(self, key: object, compute: Callable[[], Any], keep: bool) -> Any:
        path = cache_dir("readings") / f"{digest(_RECIPE, self._identity, key)}.json"
        with self._lock:
            if not keep:
                return compute()
            with contextlib.suppress(OSError, ValueError):  # absent or damaged
                return json.loads(path.read_bytes())
            value = compute()
            with contextlib.suppress(OSError):  # a full or read-only cache must not cost the answer
                write_atomically(path, json.dumps(value))
            return value


def _read(folder: Path) -> tuple[Any, Any]:
    import torch
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    network = T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    # 8-bit weights are three times as fast. The inputs of `wo` have too wide a range for them.
    layers = [
        name
        for name, layer in network.named_modules()
        if isinstance(layer, torch.nn.Linear) and not name.endswith(("wo", "lm_head"))
    ]
    # torch has deprecated this, and lacks it on some processors. The model then runs as it is.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(AttributeError, RuntimeError):
        tools = torch.ao.quantization
        tools.quantize_dynamic(
            network, dict.fromkeys(layers, tools.per_channel_dynamic_qconfig), inplace=True
        )
    return AutoTokenizer.from_pretrained(folder), network
