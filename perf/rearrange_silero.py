"""Makes the shipped VAD model from silero-vad's own: the same function, as matrix products.

python perf/rearrange_silero.py      (needs onnx; put the hash that it prints in floor/vad.py)

onnxruntime convolves each 32 ms frame alone, and a frame is too small to keep the processor busy.
As matrices, each layer takes all the frames of a batch in one product.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from duplex_sim.speech.vad import SILERO_PATH
from duplex_sim.storage import file_digest

STOCK = Path(__file__).parents[1] / "tests" / "floor" / "silero_vad_16k_sequence.onnx"
STRIDES = {1: 2, 2: 2, 3: 1}  # of the encoder's later convolutions
BINS = 129
EVEN, ODD = np.arange(0, BINS, 2), np.arange(1, BINS, 2)

# A padded frame is five hops of 128 samples, and each of its four spectra covers two of them. As in an FFT,
# the even bins need only the sum of those two, and the odd bins only their difference.
GRAPH = """
<ir_version: 8, opset_import: ["" : 16]>
silero (float[n, 576] input, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[n] speech_probs, float[1, 1, 128] hn, float[1, 1, 128] cn)
<int64[4] padding = {0, 0, 0, 64}, int64[3] as_hops = {-1, 5, 128},
 int64[4] early_hops = {0, 1, 2, 3}, int64[4] late_hops = {1, 2, 3, 4},
 int64[6] edges = {0, 1, 0, 0, 1, 0}, int64[4, 3] neighbours = {0, 1, 2, 1, 2, 3, 2, 3, 4, 3, 4, 5},
 int64[2] as_triples = {-1, 387}, int64[2] as_frames = {-1, 512}, int64[3] as_steps = {-1, 1, 128},
 int64[1] flat = {-1}>
{
    padded = Pad <mode = "reflect"> (input, padding)
    hops = Reshape (padded, as_hops)
    early = Gather <axis = 1> (hops, early_hops)
    late = Gather <axis = 1> (hops, late_hops)
    rising = Mul (early, window_rise)
    falling = Mul (late, window_fall)
    both = Add (rising, falling)
    difference = Sub (rising, falling)
    even = MatMul (both, even_basis)
    odd = MatMul (difference, odd_basis)
    even_squares = Mul (even, even)
    odd_squares = Mul (odd, odd)
    even_real, even_imaginary = Split <axis = 2> (even_squares)
    odd_real, odd_imaginary = Split <axis = 2> (odd_squares)
    even_power = Add (even_real, even_imaginary)
    odd_power = Add (odd_real, odd_imaginary)
    power = Concat <axis = 2> (even_power, odd_power)
    spectra = Sqrt (power)

    edged = Pad (spectra, edges)
    triples = Gather <axis = 1> (edged, neighbours)
    in0 = Reshape (triples, as_triples)
    sum0 = Gemm (in0, weight0, bias0)
    out0 = Relu (sum0)
    in1 = Reshape (out0, as_frames)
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


def halved(basis):
    """The windowed Fourier basis (samples, real and imaginary bins), as a window and two smaller bases."""
    rise, fall = np.split(basis[:, 0], 2)  # bin 0 is the bare window
    signs = np.tile(np.where(np.arange(BINS) % 2, -1, 1), 2).astype(np.float32)
    bare = (basis[:128] + signs * basis[128:]) / (rise + fall)[:, None]
    even, odd = (bare[:, [*bins, *bins + BINS]] for bins in (EVEN, ODD))
    return {"window_rise": rise, "window_fall": fall, "even_basis": even, "odd_basis": odd}


def main():
    stock = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(STOCK).graph.initializer}
    weights = {
        **halved(stock["stft.forward_basis_buffer"][:, 0].T),
        "weight0": stock["encoder.0.weight"].T[:, [*EVEN, *ODD]].reshape(3 * BINS, -1),
        "bias0": stock["encoder.0.bias"],
        "lstm_input": stock["onnx::LSTM_209"],
        "lstm_state": stock["onnx::LSTM_210"],
        "lstm_bias": stock["onnx::LSTM_211"],
        "output_weight": stock["output.weight"][0],
        "output_bias": stock["output.bias"],
    }
    length = 4
    for layer, stride in STRIDES.items():
        weights[f"weight{layer}"], length = unrolled(stock[f"encoder.{layer}.weight"], length, stride)
        weights[f"bias{layer}"] = np.tile(stock[f"encoder.{layer}.bias"], length)

    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, SILERO_PATH)
    print(file_digest(SILERO_PATH))


if __name__ == "__main__":
    main()
