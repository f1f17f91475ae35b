"""Moonshine, a fast recogniser of English, on onnxruntime. Unlike Whisper it needs no padded window."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from duplex_sim.audio.samples import Samples
from duplex_sim.models.hub import onnx_session
from duplex_sim.models.whisper import RATE, Hypothesis, likeliest
from duplex_sim.models.whisper_graph import CONTRIB

ENCODER, DECODER = "onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx"
TOKENIZER = "tokenizer.json"

_START, _END = 1, 2  # token ids
_PUNCTUATION = (b",", b".", b"?", b"!")
_SHORTEST = RATE // 10  # The encoder's convolutions fail on less than about 60 ms.
# Fast English is about 6 tokens a second, so reaching this limit means that the decoder is looping.
_TOKENS_PER_S, _SPARE_TOKENS = 9, 6


class Moonshine:
    """The 8-bit ONNX export in `folder`. Safe to use from several threads."""

    def __init__(self, folder: Path) -> None:
        self._encoder = onnx_session((folder / ENCODER).read_bytes())
        # A decoding step is too small to gain from more threads.
        self._decoder = onnx_session(_with_integer_logits(onnx.load(folder / DECODER)), threads=1)
        self._empty_past = {
            each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32)
            for each in self._decoder.get_inputs()
            if each.name.startswith("past_key_values")
        }
        vocabulary = json.loads((folder / TOKENIZER).read_bytes())["model"]["vocab"]
        self._bytes = {token: _spelling(piece) for piece, token in vocabulary.items() if token > _END}

    def transcribe(self, audio: Samples) -> Hypothesis:
        """Decodes 16 kHz audio greedily."""
        audio = np.pad(audio, (0, max(0, _SHORTEST - len(audio))))
        [encoded] = self._encoder.run(None, {"input_values": audio[None]})
        past, tokens, scores = dict(self._empty_past), [_START], list[float]()
        while tokens[-1] != _END and len(scores) < _SPARE_TOKENS + _TOKENS_PER_S * len(audio) // RATE:
            step = {"input_ids": np.array([tokens[-1:]]), "use_cache_branch": np.array([bool(scores)])}
            logits, *present = self._decoder.run(None, {"encoder_hidden_states": encoded, **step, **past})
            if not scores:
                logits[..., _END] = -np.inf  # Otherwise it often gives no text for a string of digits.
            # Only the first step computes the keys and values of the audio.
            past |= {
                name: new for name, new in zip(past, present, strict=True) if not scores or "decoder" in name
            }
            token, score = likeliest(logits.ravel())
            tokens.append(token)
            scores.append(score)
        pieces = [self._bytes.get(token, b"") for token in tokens[1:]]
        # Doubt between a comma and a full stop says nothing about the words.
        scores = [s for piece, s in zip(pieces, scores, strict=True) if piece not in _PUNCTUATION]
        text = b"".join(pieces).decode(errors="replace")
        return Hypothesis(text, scores or [-np.inf], truncated=tokens[-1] != _END)


def _spelling(piece: str) -> bytes:
    """SentencePiece writes a space as U+2581, and a byte that is not a whole character as <0xE9>."""
    byte = re.fullmatch(r"<0x(\w\w)>", piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace("\u2581", " ").encode()


def _with_integer_logits(decoder: Any) -> bytes:
    """The export turns its largest matrix back into floats for every token. This multiplies it as it is."""
    for branch in (attribute.g for node in decoder.graph.node for attribute in node.attribute):
        floats = {node.output[0]: node for node in branch.node if node.op_type == "DequantizeLinear"}
        for node in list(branch.node):
            if node.op_type == "MatMul" and (weights := floats.get(node.input[1])):
                node.op_type, node.domain, node.input[1:] = "DynamicQuantizeMatMul", CONTRIB, weights.input
                branch.node.remove(weights)
    decoder.opset_import.append(onnx.helper.make_opsetid(CONTRIB, 1))
    return bytes(decoder.SerializeToString())
