"""Voice activity detectors, whose output is one of the network's inputs. Each object follows one stream."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from duplex_sim.audio.samples import Samples, to_pcm16

Floats = NDArray[np.float32]
DetectorName = Literal["silero", "webrtc"]

VAD_RATE = 16_000
VAD_STEP = 512  # samples at VAD_RATE: 32 ms
FRAMES_PER_STEP = 4
HOP = VAD_STEP // FRAMES_PER_STEP  # from one frame to the next: 8 ms
WINDOW = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
_SCALED_WINDOW = WINDOW * np.float32(len(WINDOW))

# silero-vad 6.3's weights, in a graph that starts from spectra. training/rearrange_silero.py makes it.
SILERO_PATH = Path(__file__).parent / "model" / "silero.onnx"
SILERO_SHA256 = "a54eecfadc6f6bf8844e75e0a805cb7307ee60402c32c0d321b393f727c3bd9a"

# Silero misses short words right after a reset or digital silence, so it always hears this faint noise too.
HISS = np.random.default_rng(0).normal(0, 1e-4, VAD_STEP).astype(np.float32)
WARM_UP = 8  # steps of that noise after a reset


def spectra_of(steps: Samples) -> Floats:
    """The magnitudes of each step's four frames. A row of `steps` is the hop before it, and then the step."""
    row, sample = steps.strides
    shape = len(steps), FRAMES_PER_STEP, len(WINDOW)
    frames: Samples = np.ndarray(shape, steps.dtype, steps, strides=(row, HOP * sample, sample))
    # Without a `norm`, NumPy transforms in double precision, which takes half as long again.
    return np.abs(np.fft.rfft(frames * _SCALED_WINDOW, norm="forward")).astype(np.float32, copy=False)


class Detector(Protocol):
    def __call__(self, steps: Samples, spectra: Floats, gains: Floats) -> Floats:
        """The chance of speech in each of the next steps, amplified by its gain. See `spectra_of`."""


@functools.cache
def session(model: Path) -> Any:
    import onnxruntime

    # glibc gives large blocks back to the system at once, until it has seen one as large as this freed.
    # Faulting their pages in again for each batch of audio would take a third of the tracker's time.
    np.empty(30_000_000, dtype=np.uint8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more only spin, on a model this small
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


class Silero:
    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros((1, 1, 128), dtype=np.float32)

    def chances(self, spectra: Floats) -> Floats:
        given = {"spectra": spectra, "h": self._hidden, "c": self._cell}
        chances, self._hidden, self._cell = session(SILERO_PATH).run(None, given)
        return np.asarray(chances, dtype=np.float32)

    def __call__(self, steps: Samples, spectra: Floats, gains: Floats) -> Floats:
        return self.chances(spectra * gains[:, None, None] + _HISS_SPECTRA)


_HISS_SPECTRA = spectra_of(np.concatenate([HISS[-HOP:], HISS])[None])


@functools.cache
def _after_hiss() -> Silero:
    silero = Silero()
    silero.chances(_HISS_SPECTRA.repeat(WARM_UP, axis=0))
    return silero


def warm_silero() -> Silero:
    return copy.copy(_after_hiss())  # a call replaces the state's arrays, so copies may share them


class WebRtc:
    _LENGTH = 480  # it takes 30 ms, so it hears all but the first 2 ms of each step
    _AGGRESSIVENESS = 3

    def __init__(self) -> None:
        import webrtcvad

        self._vad = webrtcvad.Vad(self._AGGRESSIVENESS)

    def __call__(self, steps: Samples, spectra: Floats, gains: Floats) -> Floats:
        pcm = to_pcm16(steps[:, -self._LENGTH :] * gains[:, None] + HISS[: self._LENGTH])
        return np.array([self._vad.is_speech(step.tobytes(), VAD_RATE) for step in pcm], dtype=np.float32)


DETECTORS: dict[DetectorName, Callable[[], Detector]] = {"silero": warm_silero, "webrtc": WebRtc}
