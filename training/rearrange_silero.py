"""Makes the shipped VAD model from silero-vad's own: the same weights, as matrix products over spectra.

python -m training.rearrange_silero      (put the digest that it prints in duplex_sim/speech/vad.py)

The tracker has the spectra already, so the model's own Fourier transform is left out. onnxruntime convolves
each 32 ms step alone, which is too little to keep the processor busy. As matrices, each layer takes all the
steps of a batch in one product. The two large layers gather each output's frames instead of repeating their
weights, so that the model fits in a processor's second-level cache.
"""

from pathlib import Path

import onnx
from onnx import numpy_helper, parser

from duplex_sim.speech.vad import SILERO_PATH
from duplex_sim.storage import file_digest

STOCK = Path(__file__).parents[1] / "tests" / "speech" / "silero_vad_16k_sequence.onnx"

GRAPH = """
<ir_version: 8, opset_import: ["" : 16]>
silero (float[n, 4, 129] spectra, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[n] chances, float[1, 1, 128] hn, float[1, 1, 128] cn)
<int64[6] a_frame_each_side = {0, 1, 0, 0, 1, 0},
 int64[12] stride_one = {0, 1, 2, 1, 2, 3, 2, 3, 4, 3, 4, 5}, int64[6] stride_two = {0, 1, 2, 2, 3, 4},
 int64[2] as_rows0 = {-1, 387}, int64[3] as_frames = {-1, 4, 128}, int64[2] as_rows1 = {-1, 384},
 int64[2] as_rows2 = {-1, 128}, int64[3] as_steps = {-1, 1, 128}, int64[1] flat = {-1}>
{
    padded0 = Pad (spectra, a_frame_each_side)
    taps0 = Gather <axis = 1> (padded0, stride_one)
    in0 = Reshape (taps0, as_rows0)
    sum0 = Gemm (in0, weight0, bias0)
    out0 = Relu (sum0)
    frames = Reshape (out0, as_frames)
    padded1 = Pad (frames, a_frame_each_side)
    taps1 = Gather <axis = 1> (padded1, stride_two)
    in1 = Reshape (taps1, as_rows1)
    sum1 = Gemm (in1, weight1, bias1)
    out1 = Relu (sum1)
    in2 = Reshape (out1, as_rows2)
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


# The taps of each convolution that ever read a frame. The last two layers are given two frames and one.
TAPS = (slice(0, 3), slice(0, 3), slice(1, 3), slice(1, 2))


def main():
    stock = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(STOCK).graph.initializer}
    weights = {
        "lstm_input": stock["onnx::LSTM_209"],
        "lstm_state": stock["onnx::LSTM_210"],
        "lstm_bias": stock["onnx::LSTM_211"],
        "output_weight": stock["output.weight"][0],
        "output_bias": stock["output.bias"],
    }
    for layer, taps in enumerate(TAPS):
        kernel = stock[f"encoder.{layer}.weight"][..., taps]  # (outputs, inputs, taps)
        weights[f"weight{layer}"] = kernel.T.reshape(-1, len(kernel))
        weights[f"bias{layer}"] = stock[f"encoder.{layer}.bias"]

    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, SILERO_PATH)
    print(file_digest(SILERO_PATH))


if __name__ == "__main__":
    main()
