"""Audio as the protocols carry it: 16-bit PCM, base64, G.711, and streams that name their own rate."""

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


class AnyRate:
    """Converts one utterance to the clock's rate, for protocols that name the rate in each message."""

    def __init__(self) -> None:
        self._rate, self._resampler = RATE, Resampler(RATE, RATE)

    def convert(self, samples: Samples, rate: int) -> Samples:
        if rate != self._rate:
            if rate not in RATES:
                raise AgentError(f"The server sent audio at {rate} Hz. {USUAL_RATES}")
            self._rate, self._resampler = rate, Resampler(rate, RATE)
        return _resampled(samples, rate, self._resampler)


PHONE_RATE = 8000

Law = Literal["mulaw", "alaw"]


def g711_bytes(samples: Samples, law: Law) -> bytes:
    return _codes(law)[to_pcm16(samples).view(np.uint16)].tobytes()


def g711_samples(data: bytes, law: Law) -> Samples:
    return _levels(law)[np.frombuffer(data, np.uint8)]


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


_ENCODINGS: dict[str, Law | Literal["pcm"]] = {
    **dict.fromkeys(("mulaw", "ulaw", "pcmu"), "mulaw"),
    **dict.fromkeys(("alaw", "pcma"), "alaw"),
    **dict.fromkeys(("pcm", "l16"), "pcm"),
}


class Transcoder:
    """Converts both ways between samples at our `rate` and the bytes of a stream."""

    def __init__(self, rate: int, audio: AudioFormat) -> None:
        self.audio, self._rate = audio, rate
        self._outgoing, self._has_sent = Resampler(rate, audio.rate), False
        self._incoming: Resampler | None = None
        self._odd_byte = b""  # a message may end in the middle of a sample

    def encode(self, frame: Samples) -> bytes:
        """Takes 20 ms. Resampling leaves the first frame short, and servers count on whole ones."""
        samples = self._outgoing.process(np.pad(frame, (-len(frame) % (self._rate // 50), 0)))
        if not self._has_sent:
            samples, self._has_sent = np.pad(samples, (-len(samples) % (self.audio.rate // 50), 0)), True
        return (
            pcm_bytes(samples) if self.audio.encoding == "pcm" else g711_bytes(samples, self.audio.encoding)
        )

    def decode(self, data: bytes, begins_utterance: bool) -> Samples:
        """The resampler holds back 1 ms, which must not be heard at the start of the next utterance."""
        if begins_utterance or not self._incoming:
            self._incoming, self._odd_byte = Resampler(self.audio.rate, self._rate), b""
        if self.audio.encoding == "pcm":
            data = self._odd_byte + data
            whole = len(data) - len(data) % 2
            samples, self._odd_byte = pcm_samples(data[:whole]), data[whole:]
        else:
            samples = g711_samples(data, self.audio.encoding)
        return _resampled(samples, self.audio.rate, self._incoming)


def _resampled(samples: Samples, rate: int, resampler: Resampler) -> Samples:
    check_audio(len(samples), rate)
    seconds = (samples[at : at + rate] for at in range(0, len(samples), rate))  # to bound the memory
    return np.concatenate([silence(0), *map(resampler.process, seconds)])
