"""Audio as the protocols carry it."""

import base64

import numpy as np

from duplex_sim.audio.samples import Samples, from_pcm16, to_pcm16


def pcm_bytes(samples: Samples) -> bytes:
    """16-bit, little-endian."""
    return to_pcm16(samples).astype("<i2", copy=False).tobytes()


def pcm_samples(data: bytes) -> Samples:
    return from_pcm16(np.frombuffer(data, dtype="<i2"))


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Takes both alphabets, and raises on anything else instead of decoding it to noise."""
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
