"""Ogg Opus over a WebSocket, as Moshi framed it: binary messages whose first byte is their kind.

The codec delays sound by `CODEC_DELAY_MS` each way. We record that and leave it in: taking it out would mean
playing samples before they had arrived, and a real user of these servers waits for it too.
"""

from importlib.metadata import distributions
from typing import Any

import numpy as np

from duplex_sim.agents.remote.connect import quote
from duplex_sim.agents.remote.limits import check_audio
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import AgentError, InputError
from duplex_sim.timebase import RATE

READY, AUDIO, TEXT, CONTROL, METADATA, ERROR = (bytes([kind]) for kind in range(6))

CODEC_DELAY_MS = 6.5
PACKET = 960  # samples; sphn holds back whatever does not fill one

_SPHN = next((each.version for each in distributions(name="sphn")), "")  # read once: it is slow
_BYTES_AT_ONCE, _SECONDS_AT_ONCE = 512, 5  # sphn fails when one call decodes to more seconds


def check_sphn() -> None:
    """The servers of PersonaPlex and FLM-Audio install 0.1, whose methods have other meanings."""
    if not _SPHN:
        raise InputError(
            "This agent needs sphn, which has no wheel for Linux on Arm or for Intel Macs. "
            "With Rust and CMake installed, build it: pip install 'sphn>=0.2.1,<0.3'"
        )
    if not _SPHN.startswith("0.2."):
        raise InputError(
            f"This agent needs sphn 0.2, but sphn {_SPHN} is installed. Give duplex-sim an environment "
            "apart from the server's, and there run: pip install 'sphn>=0.2.1,<0.3'"
        )


def codec_details() -> dict[str, Any]:
    return {"sphn": _SPHN, "codec_delay_each_way_ms": CODEC_DELAY_MS, "codec_delay_removed": False}


def split(message: str | bytes) -> tuple[bytes, bytes]:
    """A server's message as its kind and its payload. Its reports of errors are raised."""
    if isinstance(message, str):
        raise ValueError(f"text where bytes belong: {quote(message)}")
    kind, payload = message[:1], message[1:]
    if kind == ERROR:
        said = quote(payload.decode(errors="replace"))
        raise AgentError(f"The server reported an error ({said}). Check its log.")
    return kind, payload


class Encoder:
    """One Ogg stream. Its headers go out with the first audio."""

    def __init__(self) -> None:
        import sphn

        self._writer = sphn.OpusStreamWriter(RATE)

    def encode(self, samples: Samples) -> bytes:
        """Takes whole packets, so that nothing is held back."""
        packets = np.ascontiguousarray(samples, dtype=np.float32).reshape(-1, PACKET)
        return b"".join(self._writer.append_pcm(packet) for packet in packets)


class Decoder:
    """One Ogg stream, cut anywhere. Only samples count: servers get granule positions and pre-skip wrong."""

    def __init__(self) -> None:
        import sphn

        self._reader = sphn.OpusStreamReader(RATE)

    def decode(self, data: bytes) -> Samples:
        pieces, length = [silence(0)], 0
        for at in range(0, len(data), _BYTES_AT_ONCE):
            try:
                pieces.append(self._reader.append_bytes(data[at : at + _BYTES_AT_ONCE]))
            except ValueError as error:
                if "buffer too small" not in str(error):
                    raise
                raise AgentError(
                    f"The server sent Opus past the limit of {_SECONDS_AT_ONCE} s in one page, "
                    f"or in {_BYTES_AT_ONCE} bytes. Send shorter pages."
                ) from None
            length += len(pieces[-1])
            check_audio(length, RATE)  # a few bytes of silence decode to thousands of samples
        return np.concatenate(pieces)
