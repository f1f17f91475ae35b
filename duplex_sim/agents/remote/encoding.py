"""Audio as the protocols carry it: 16-bit PCM, G.711 and base64."""

import base64
import functools
import re
from dataclasses import dataclass
from typing import Literal

import av
import numpy as np
from numpy.typing import NDArray

from duplex_sim.agents.remote.limits import RATES, USUAL_RATES, check_audio
from duplex_sim.audio.resample import Resampler
from duplex_sim.audio.samples import Samples, from_pcm16, silence, to_pcm16
from duplex_sim.errors import AgentError, Unreachable
from duplex_sim.timebase import RATE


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


def whole_frame(frame: Samples, rate: int) -> Samples:
    """Resampling leaves a stream's first frame short of 20 ms, and servers count on whole ones."""
    return np.pad(frame, (missing, 0)) if (missing := rate // 50 - len(frame)) > 0 else frame


PHONE_RATE = 8000

Law = Literal["mulaw", "alaw"]


@functools.cache
def _codes(law: Law) -> NDArray[np.uint8]:
    """G.711 codes each sample by itself, so one table from FFmpeg serves all audio."""
    frame = av.AudioFrame.from_ndarray(np.arange(2**16, dtype=np.uint16).view(np.int16)[None], "s16", "mono")
    frame.sample_rate = PHONE_RATE
    return np.frombuffer(b"".join(map(bytes, _codec(law, "w").encode(frame))), np.uint8)


@functools.cache
def _levels(law: Law) -> Samples:
    (frame,) = _codec(law, "r").decode(av.Packet(bytes(range(256))))
    return from_pcm16(frame.to_ndarray()[0].astype(np.int16))


def _codec(law: Law, mode: Literal["r", "w"]) -> av.AudioCodecContext:
    codec = av.CodecContext.create(f"pcm_{law}", mode)
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.format, codec.layout = PHONE_RATE, "s16", "mono"
    return codec


@dataclass(frozen=True)
class AudioFormat:
    encoding: Law | Literal["pcm"]  # the last is 16-bit and little-endian
    rate: int

    @staticmethod
    @functools.lru_cache(maxsize=32)
    def named(name: str) -> "AudioFormat":
        """From a service's name for it, such as PCMU, pcm_16000 or audio/x-l16;rate=8000."""
        match = re.fullmatch(r"(?:audio/)?(?:x-)?([a-z]+|l16)(?:(?:_|; *rate=)(\d{1,6}))?", name.lower())
        if not match or match[1] not in _ENCODINGS or (rate := int(match[2] or PHONE_RATE)) not in RATES:
            raise Unreachable(f"We cannot speak the audio format {name[:50]!r}. Use G.711 or 16-bit PCM.")
        return AudioFormat(_ENCODINGS[match[1]], rate)

    def encode(self, samples: Samples) -> bytes:
        if self.encoding == "pcm":
            return pcm_bytes(samples)
        return _codes(self.encoding)[to_pcm16(samples).view(np.uint16)].tobytes()

    def decode(self, data: bytes) -> Samples:
        if self.encoding == "pcm":
            return pcm_samples(data)
        return _levels(self.encoding)[np.frombuffer(data, np.uint8)]


PCM_24K = AudioFormat("pcm", RATE)

_ENCODINGS: dict[str, Law | Literal["pcm"]] = {
    **dict.fromkeys(("mulaw", "ulaw", "pcmu"), "mulaw"),
    **dict.fromkeys(("alaw", "pcma"), "alaw"),
    **dict.fromkeys(("pcm", "l16"), "pcm"),
}


class Encoder:
    """Converts the caller's frames at `rate` to the bytes of a stream."""

    def __init__(self, rate: int, audio: AudioFormat) -> None:
        self._rate, self._audio, self._resampler = rate, audio, Resampler(rate, audio.rate)

    def encode(self, frame: Samples) -> bytes:
        samples = self._resampler.process(whole_frame(frame, self._rate))
        return self._audio.encode(whole_frame(samples, self._audio.rate))


class Decoder:
    """Converts the bytes of one utterance to samples at `rate`.

    Its resampler holds back 1 ms, which must not be heard at the start of the next utterance.
    """

    def __init__(self, rate: int = RATE) -> None:
        self._rate, self._odd_byte = rate, b""  # a message may end in the middle of a sample
        self._audio: AudioFormat | None = None

    def decode(self, data: bytes, audio: AudioFormat) -> Samples:
        if audio != self._audio:
            if audio.rate not in RATES:
                raise AgentError(f"The server sent audio at {audio.rate} Hz. {USUAL_RATES}")
            self._audio, self._resampler = audio, Resampler(audio.rate, self._rate)
        data = self._odd_byte + data
        whole = len(data) - len(data) % 2 if audio.encoding == "pcm" else len(data)
        samples, self._odd_byte = audio.decode(data[:whole]), data[whole:]
        check_audio(len(samples), audio.rate)
        # Resampling one second at a time bounds the memory.
        seconds = (samples[at : at + audio.rate] for at in range(0, len(samples), audio.rate))
        return np.concatenate([silence(0), *map(self._resampler.process, seconds)])
