"""Makes the shipped VAD model from silero-vad's own: the same weights, as matrix products over spectra.

python -m training.rearrange_silero      (put the digest that it prints in duplex_sim/speech/vad.py)

The tracker has the spectra already, so the model's own Fourier transform is left out. onnxruntime convolves
each 32 ms step alone, which is too little to keep the processor busy. As matrices, each layer takes all the
steps of a batch in one product.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from duplex_sim.speech.vad import FRAMES_PER_STEP, SILERO_PATH
from duplex_sim.storage import file_digest

STOCK = Path(__file__).parents[1] / "tests" / "speech" / "silero_vad_16k_sequence.onnx"
STRIDES = (1, 2, 2, 1)  # of the encoder's convolutions

# In the first convolution, the first two outputs read only frames 0 to 2, and the last two frames 1 to 3.
GRAPH = """
<ir_version: 8, opset_import: ["" : 16]>
silero (float[n, 4, 129] spectra, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[n] chances, float[1, 1, 128] hn, float[1, 1, 128] cn)
<int64[2] as_rows = {-1, 516}, int64[3] as_steps = {-1, 1, 128}, int64[1] flat = {-1},
 int64[1] across = {1}, int64[1] at0 = {0}, int64[1] at1 = {129}, int64[1] at3 = {387}, int64[1] at4 = {516}>
{
    frames = Reshape (spectra, as_rows)
    early = Slice (frames, at0, at3, across)
    late = Slice (frames, at1, at4, across)
    early_sum = Gemm (early, early_weight, half_bias)
    late_sum = Gemm (late, late_weight, half_bias)
    early_out = Relu (early_sum)
    late_out = Relu (late_sum)
    in1 = Concat <axis = 1> (early_out, late_out)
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
    odds = Add (weighted, output_bias)
    squashed = Sigmoid (odds)
    chances = Reshape (squashed, flat)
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
        "lstm_input": stock["onnx::LSTM_209"],
        "lstm_state": stock["onnx::LSTM_210"],
        "lstm_bias": stock["onnx::LSTM_211"],
        "output_weight": stock["output.weight"][0],
        "output_bias": stock["output.bias"],
    }
    length = FRAMES_PER_STEP
    for layer, stride in enumerate(STRIDES):
        weights[f"weight{layer}"], length = unrolled(stock[f"encoder.{layer}.weight"], length, stride)
        weights[f"bias{layer}"] = np.tile(stock[f"encoder.{layer}.bias"], length)
    first, bias = weights.pop("weight0"), weights.pop("bias0")
    weights |= {"early_weight": first[:387, :256], "late_weight": first[129:, 256:], "half_bias": bias[:256]}

    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, SILERO_PATH)
    print(file_digest(SILERO_PATH))


if __name__ == "__main__":
    main()
