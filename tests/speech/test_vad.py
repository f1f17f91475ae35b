from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import soxr

from duplex_sim.speech import vad
from duplex_sim.speech.inputs import Spectrometer
from duplex_sim.speech.silero_reference import stock_probabilities
from duplex_sim.storage import file_digest
from duplex_sim.timebase import RATE
from tests.sounds import OBJECTION, QUESTION, channel, noise, speech

STOCK = Path(__file__).with_name("silero_vad_16k_sequence.onnx")
STOCK_SHA256 = "b8918bcf4e9e13870dd43a6eda22ab4faaa0afcb22b9c7cd6bc85900d30cffca"  # as in silero-vad 6.3


def call(gain):
    audio = gain * channel(8, (0.5, speech(QUESTION)), (5, speech(OBJECTION))) + noise(8 * RATE, gain / 100)
    return soxr.resample(audio, RATE, vad.VAD_RATE)


def test_the_models_are_the_pinned_ones():
    assert (file_digest(vad.SILERO_PATH), file_digest(STOCK)) == (vad.SILERO_SHA256, STOCK_SHA256)


@pytest.mark.parametrize("gain", [1, 0.02])
def test_our_graph_gives_what_sileros_own_does_frame_by_frame(gain):
    audio, stock = call(gain), onnxruntime.InferenceSession(STOCK)
    padded, hidden = np.pad(audio, (64, 0)), np.zeros((1, 1, 128), dtype=np.float32)
    cell, expected = hidden, []
    for start in range(0, len(audio), vad.VAD_STEP):
        inputs = {"input": padded[None, start : start + 576], "h": hidden, "c": cell}
        chance, hidden, cell = stock.run(["speech_probs", "hn", "cn"], inputs)
        expected.append(chance.item())
    np.testing.assert_allclose(stock_probabilities(audio), expected, atol=1e-4)
    assert min(expected) < 0.1
    assert max(expected) > 0.9


def test_each_stream_carries_its_own_state_between_calls():
    spectra = Spectrometer()(call(1).reshape(-1, vad.VAD_STEP)).magnitudes
    silero, other, singly = vad.Silero(), vad.Silero(), []
    for step in spectra[:, None]:
        singly.append(silero.chances(step))
        other.chances(step[:, ::-1])
    np.testing.assert_allclose(np.concatenate(singly), vad.Silero().chances(spectra), atol=1e-4)
