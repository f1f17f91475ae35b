"""Runs the trained model on a stream. The repository's training/ folder makes and describes it."""

import functools
import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from duplex_sim.speech.inputs import INPUTS, LOOK_AHEAD
from duplex_sim.speech.vad import FRAMES_PER_STEP, SILERO_PATH, SILERO_SHA256, DetectorName, Floats, session

MODEL_PATH = Path(__file__).parent / "model" / "tracker.onnx"
WIDTH = 80  # of the network's state
CONTEXT = 2  # earlier steps that its convolutions read

# For each step it gives the chance that the channel's own speaker is talking in each frame, and then the
# chances that other voices are audible, that music is, and that the background is too loud to time speech in.
VOICES, MUSIC, MASKED = range(FRAMES_PER_STEP, FRAMES_PER_STEP + 3)
OUTPUTS = MASKED + 1


def load_models() -> None:
    """Loading takes several ticks, so a real-time run does it before its clock starts."""
    session(SILERO_PATH)
    session(MODEL_PATH)


@functools.cache
def model_digests(detector: DetectorName) -> dict[str, str]:
    """The SHA-256 of each model that finds speech, by name."""
    digests = {"tracker": hashlib.sha256(MODEL_PATH.read_bytes()).hexdigest()}
    return digests | {"silero": SILERO_SHA256} if detector == "silero" else digests


class Network:
    """Follows one channel. Its answer for a step is provisional until LOOK_AHEAD more steps have come."""

    def __init__(self) -> None:
        self._context = np.zeros((CONTEXT, FRAMES_PER_STEP, INPUTS), dtype=np.float32)
        self._hidden = self._cell = np.zeros((1, WIDTH), dtype=np.float32)
        self._pending = np.zeros((0, 2 * WIDTH), dtype=np.float32)
        self._pending_steps = np.zeros(0, dtype=np.intp)

    def __call__(self, steps: NDArray[np.intp], inputs: Floats) -> tuple[NDArray[np.intp], Floats]:
        """The steps whose answers are new or revised, and a row of OUTPUTS for each."""
        inputs, steps = np.concatenate([self._context, inputs]), np.concatenate([self._pending_steps, steps])
        frames = inputs.reshape(-1, INPUTS)
        given = {"inputs": frames, "pending": self._pending, "hidden": self._hidden, "cell": self._cell}
        chances, encoded, self._hidden, self._cell = session(MODEL_PATH).run(None, given)
        self._context = inputs[-CONTEXT:].copy()
        self._pending, self._pending_steps = encoded[-LOOK_AHEAD:].copy(), steps[-LOOK_AHEAD:]
        return steps, chances
