"""Makes the shipped VAD model from silero-vad's own: the same weights and sums, as matrix products.

python perf/rearrange_silero.py      (needs onnx; put the hash that it prints in floor/vad.py)

onnxruntime convolves each 32 ms frame alone, and a frame is too small to keep the processor busy.
As matrices, each layer takes all the frames of a batch in one product.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from duplex_sim.floor.vad import SILERO_PATH
from duplex_sim.storage import file_digest

STOCK = Path(__file__).parents[1] / "tests" / "floor" / "silero_vad_16k_sequence.onnx"
STRIDES = (1, 2, 2, 1)  # of the encoder's convolutions

# A padded frame is five hops of 128 samples, and each of its four spectra covers two of them.
GRAPH = """
<ir_version: 8, opset_import: ["" : 16]>
silero (float[n, 576] input, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[n] speech_probs, float[1, 1, 128] hn, float[1, 1, 128] cn)
<int64[4] padding = {0, 0, 0, 64}, int64[3] as_hops = {-1, 5, 128}, int64[2] as_windows = {-1, 256},
 int64[2] as_spectra = {-1, 516}, int64[3] as_steps = {-1, 1, 128}, int64[1] flat = {-1},
 int64[4, 2] hop_pairs = {0, 1, 1, 2, 2, 3, 3, 4}>
{
    padded = Pad <mode = "reflect"> (input, padding)
    hops = Reshape (padded, as_hops)
    paired = Gather <axis = 1> (hops, hop_pairs)
    windows = Reshape (paired, as_windows)
    fourier = MatMul (windows, basis)
    squares = Mul (fourier, fourier)
    real, imaginary = Split <axis = 1> (squares)
    power = Add (real, imaginary)
    magnitude = Sqrt (power)
    in0 = Reshape (magnitude, as_spectra)
    sum0 = Gemm (in0, weight0, bias0)
    in1 = Relu (sum0)
    sum1 = Gemm (in1, weight1, bias1)
    in2 = Relu (sum1)
    sum2 = Gemm (in2, weight2, bias2)
    in3 = Relu (sum2)
    sum3 = Gemm (in3, weight3, bias3)
    encoded = Relu (sum3)
    steps = Reshape (encoded, as_steps)
    states, hn, cn = LSTM <hidden_size = 128> (steps, lstm_input, lstm_state, lstm_bias, , h, c)
    active = Relu (states)
    weighted = MatMul (active, output_weight)
    logits = Add (weighted, output_bias)
    chances = Sigmoid (logits)
    speech_probs = Reshape (chances, flat)
}
"""


def unrolled(kernel, length, stride):
    """A convolution with one step of padding, as a matrix from (time, channel) to (time, channel)."""
    outputs, inputs, width = kernel.shape
    starts = range(0, length, stride)
    matrix = np.zeros((length + 2, inputs, len(starts), outputs), dtype=np.float32)
    for step, start in enumerate(starts):
        matrix[start : start + width, :, step] = kernel.T
    return matrix[1:-1].reshape(length * inputs, -1), len(starts)


def main():
    stock = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(STOCK).graph.initializer}
    weights = {
        "basis": stock["stft.forward_basis_buffer"][:, 0].T,
        "lstm_input": stock["onnx::LSTM_209"],
        "lstm_state": stock["onnx::LSTM_210"],
        "lstm_bias": stock["onnx::LSTM_211"],
        "output_weight": stock["output.weight"][0],
        "output_bias": stock["output.bias"],
    }
    length = 4
    for layer, stride in enumerate(STRIDES):
        weights[f"weight{layer}"], length = unrolled(stock[f"encoder.{layer}.weight"], length, stride)
        weights[f"bias{layer}"] = np.tile(stock[f"encoder.{layer}.bias"], length)

    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, SILERO_PATH)
    print(file_digest(SILERO_PATH))


if __name__ == "__main__":
    main()
