"""Voice activity detectors, whose output is one of the network's inputs. Each object follows one stream."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, silence, to_pcm16

Probabilities = NDArray[np.float32]
DetectorName = Literal["silero", "webrtc"]

VAD_RATE = 16_000
VAD_FRAME = 512  # samples at VAD_RATE: 32 ms

# silero-vad 6.3's weights, in a faster graph that perf/rearrange_silero.py makes.
SILERO_PATH = Path(__file__).parent / "model" / "silero.onnx"
SILERO_SHA256 = "2e9bc59e9c697cdbd36b2e54022996bf3f9180576ddad0c280432cc00623a407"

# Silero misses short words right after a reset or digital silence, so it always hears this faint noise too.
HISS = np.random.default_rng(0).normal(0, 1e-4, VAD_FRAME).astype(np.float32)
_WARM_UP = 8  # frames


class Detector(Protocol):
    def __call__(self, frames: Samples, gains: Samples) -> Probabilities:
        """The chance of speech in each of the next frames (n, VAD_FRAME), amplified by its gain."""


@functools.cache
def session(model: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more only spin, on a model this small
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


class Silero:
    _CONTEXT = 64  # samples of the previous frame that the model needs before each new one

    def __init__(self) -> None:
        self._session = session(SILERO_PATH)
        self._context = silence(self._CONTEXT)
        self._hidden = self._cell = np.zeros((1, 1, 128), dtype=np.float32)

    def __call__(self, frames: Samples, gains: Samples) -> Probabilities:
        heard = np.empty((len(frames), self._CONTEXT + VAD_FRAME), dtype=np.float32)
        heard[0, : self._CONTEXT], heard[1:, : self._CONTEXT] = self._context, frames[:-1, -self._CONTEXT :]
        heard[:, self._CONTEXT :] = frames
        heard *= gains[:, None]
        self._context = frames[-1, -self._CONTEXT :].copy()
        inputs = {"input": heard, "h": self._hidden, "c": self._cell}
        speech, self._hidden, self._cell = self._session.run(["speech_probs", "hn", "cn"], inputs)
        return np.asarray(speech, dtype=np.float32).ravel()


@functools.cache
def _after_hiss() -> Silero:
    silero = Silero()
    silero(np.tile(HISS, (_WARM_UP, 1)), silence(_WARM_UP) + 1)
    return silero


def warm_silero() -> Silero:
    return copy.copy(_after_hiss())  # a call replaces the state's arrays, so copies may share them


class WebRtc:
    _LENGTH = 480  # it takes 30 ms, so it hears all but the last 2 ms of each frame
    _AGGRESSIVENESS = 3

    def __init__(self) -> None:
        import webrtcvad

        self._vad = webrtcvad.Vad(self._AGGRESSIVENESS)

    def __call__(self, frames: Samples, gains: Samples) -> Probabilities:
        pcm = to_pcm16(frames[:, : self._LENGTH] * gains[:, None])
        return np.array([self._vad.is_speech(frame.tobytes(), VAD_RATE) for frame in pcm], dtype=np.float32)


DETECTORS: dict[DetectorName, Callable[[], Detector]] = {"silero": warm_silero, "webrtc": WebRtc}
