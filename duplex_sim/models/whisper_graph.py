"""Whisper's network as two ONNX graphs, fed with the weights of an ordinary checkpoint.

Ready-made ONNX exports exist for only some checkpoints, and always encode 30 s. These graphs run any
checkpoint, on a window of any length. Batches are of one, so a tensor is (positions, width).
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper

from duplex_sim.models.hub import onnx_session

Tensor = NDArray[np.float32]
# Each tensor is read when it is needed, so that those which get quantised are never all in memory.
Weights = dict[str, Callable[[], Tensor]]
CONTRIB = "com.microsoft"  # onnxruntime's own operators
_BLOCK = 128  # weights that share one scale when they are quantised
_ROWS = 1024  # that are quantised at once, so that the vocabulary's matrix is never copied whole


class Graph:
    """Built one operator at a time, then run. Float weights are inputs, so graphs share them uncopied."""

    def __init__(self, weights: Weights, heads: int, quantised: bool) -> None:
        self._weights, self._heads, self._quantised = weights, heads, quantised
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        # The model is filled in place, since each of onnx's `make_` functions would copy all of the weights.
        self._model = ModelProto(ir_version=8, opset_import=opsets, graph={"name": "whisper"})
        self._inputs: dict[str, None] = {}

    def input(self, name: str) -> str:
        self._inputs[name] = None
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"t{len(self._model.graph.node)}"
        self._model.graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def layer(self, operator: str, x: str, name: str, **attributes: Any) -> str:
        """An operator that takes the weight, and any bias, that the checkpoint has under `name`."""
        bias = [self.input(f"{name}.bias")] if f"{name}.bias" in self._weights else []
        return self.add(operator, x, self.input(f"{name}.weight"), *bias, **attributes)

    def linear(self, x: str, name: str) -> str:
        if not self._quantised:
            return self.layer("Gemm", x, name, transB=1)
        rows, columns = (weight := self._weights[f"{name}.weight"]()).shape
        blocks = weight.reshape(rows, -1, _BLOCK)
        peaks = np.maximum(blocks.max(axis=2, keepdims=True), -blocks.min(axis=2, keepdims=True))
        scales = np.maximum(peaks / 127, np.finfo(np.float32).tiny)
        levels = np.empty(blocks.shape, np.uint8)
        for part in (slice(row, row + _ROWS) for row in range(0, rows, _ROWS)):
            levels[part] = blocks[part] / scales[part] + 128.5
        stored = [numpy_helper.from_array(t, f"{name}.{n}") for n, t in enumerate((levels, scales.ravel()))]
        self._model.graph.initializer.extend(stored)
        # Accuracy level 4 quantises `x` by blocks too, so a large activation affects only its own block.
        layout = {"K": columns, "N": rows, "bits": 8, "block_size": _BLOCK, "accuracy_level": 4}
        product = self.add("MatMulNBits", x, *(tensor.name for tensor in stored), domain=CONTRIB, **layout)
        has_bias = f"{name}.bias" in self._weights
        return self.add("Add", product, self.input(f"{name}.bias")) if has_bias else product

    def norm(self, x: str, name: str) -> str:
        return self.layer("LayerNormalization", x, name)

    def gelu(self, x: str) -> str:
        return self.add("Gelu", x, domain=CONTRIB)

    def attend(self, x: str, keys: str, values: str, name: str) -> str:
        first = self.add("Constant", value_ints=[0])
        batched = [self.add("Unsqueeze", t, first) for t in (self.linear(x, f"{name}.q_proj"), keys, values)]
        mixed = self.add("MultiHeadAttention", *batched, domain=CONTRIB, num_heads=self._heads)
        return self.linear(self.add("Squeeze", mixed, first), f"{name}.out_proj")

    def by_head(self, x: str) -> str:
        """(heads, positions, width of a head), which attention would otherwise work out for each token."""
        shape = self.add("Constant", value_ints=[0, self._heads, -1])
        return self.add("Transpose", self.add("Reshape", x, shape), perm=[1, 0, 2])

    def feed_forward(self, x: str, name: str) -> str:
        hidden = self.gelu(self.linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.add("Add", x, self.linear(hidden, f"{name}.fc2"))

    def finish(self, outputs: list[str]) -> "Graph":
        for declared, names in ((self._model.graph.input, self._inputs), (self._model.graph.output, outputs)):
            declared.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
        model = self._model.SerializeToString()
        del self._model  # The session makes its own copy of the quantised weights.
        self._session = onnx_session(model)
        self._fed = {name: self._weights[name]() for name in self._inputs if "." in name}
        self._weights = {}
        return self

    def run(self, **inputs: Tensor) -> list[Tensor]:
        """Safe to call from several threads."""
        return list(self._session.run(None, self._fed | inputs))


def encoder(weights: Weights, config: Mapping[str, Any], quantised: bool) -> Graph:
    """From `mel` and `positions` to the keys, then the values, of the audio for each decoder layer."""
    g = Graph(weights, config["encoder_attention_heads"], quantised)
    x = g.gelu(g.layer("Conv", g.input("mel"), "encoder.conv1", pads=[1, 1]))
    x = g.gelu(g.layer("Conv", x, "encoder.conv2", pads=[1, 1], strides=[2]))
    x = g.add("Add", g.add("Transpose", g.add("Flatten", x, axis=2)), g.input("positions"))
    for n in range(config["encoder_layers"]):
        name = f"encoder.layers.{n}"
        normed = g.norm(x, f"{name}.self_attn_layer_norm")
        keys, values = (g.linear(normed, f"{name}.self_attn.{part}_proj") for part in "kv")
        x = g.feed_forward(g.add("Add", x, g.attend(normed, keys, values, f"{name}.self_attn")), name)
    x = g.norm(x, "encoder.layer_norm")
    layers = range(config["decoder_layers"])
    return g.finish(
        [g.by_head(g.linear(x, f"decoder.layers.{n}.encoder_attn.{p}_proj")) for n in layers for p in "kv"]
    )


def decoder(weights: Weights, config: Mapping[str, Any], quantised: bool) -> Graph:
    """One step: from `token`, `audio0`... and `past0`... to the logits, then the next step's past."""
    g = Graph(weights, config["decoder_attention_heads"], quantised)
    x = g.input("token")
    present: list[str] = []
    for n in range(config["decoder_layers"]):
        name = f"decoder.layers.{n}"
        normed = g.norm(x, f"{name}.self_attn_layer_norm")
        for part in "kv":
            new = g.linear(normed, f"{name}.self_attn.{part}_proj")
            present.append(g.add("Concat", g.input(f"past{len(present)}"), new, axis=0))
        x = g.add("Add", x, g.attend(normed, present[-2], present[-1], f"{name}.self_attn"))
        keys, values = g.input(f"audio{2 * n}"), g.input(f"audio{2 * n + 1}")
        heard = g.attend(g.norm(x, f"{name}.encoder_attn_layer_norm"), keys, values, f"{name}.encoder_attn")
        x = g.feed_forward(g.add("Add", x, heard), name)
    return g.finish([g.linear(g.norm(x, "decoder.layer_norm"), "decoder.embed_tokens"), *present])
