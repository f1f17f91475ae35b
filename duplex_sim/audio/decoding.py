"""Users' audio files, decoded by FFmpeg. This loads PyAV, so import it only when there is a file to read."""

import contextlib
import io
import itertools
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import av
import numpy as np
from av.container import InputContainer

from duplex_sim.audio.files import HEADERLESS, UNLABELLED_SUFFIXES
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import InputError

# `unfinished`: the audio runs to the end of the file, whatever length the header gives.
State = Literal["whole", "damaged", "unfinished"]

TAGS = (b"TAG", b"ID3", b"APETAGEX", b"LYRICS")  # how the notes that taggers append to any file begin

_UNKNOWN_BYTES = 0x7FFF0000  # programs that write WAV to a pipe declare this size or more
_LONGEST_HEADER, _LONGEST_MP3_FRAME = 282, 2881  # bytes
_SEGMENT_OR_CLUSTER = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")  # the Matroska elements that hold the audio


def state_of(file: BinaryIO) -> State | None:
    """None for a container that is not WAV, MP4, Matroska or Ogg."""
    size, head = file.seek(0, io.SEEK_END), _read(file, 0, 12)
    if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:] == b"WAVE":
        return _wav_state(file, size, head[:4])
    if head[4:8] == b"ftyp":
        return _walk(file, size, _mp4_box)
    if head[:4] == b"\x1a\x45\xdf\xa3":
        return _walk(file, size, _matroska_element)
    return _walk(file, size, _ogg_page) if head[:4] == b"OggS" else None


def unread_byte_order(head: bytes) -> str | None:
    """FFmpeg reads the first of these as noise, and does not know the others."""
    if head.startswith(b"RIFX"):
        return "a big-endian WAV"
    if head.startswith((b"dns.", b"\0ds.")):
        return "a little-endian AU file"
    if head[8:12] == b"AIFC" and (b"42n1" in head or b"23ni" in head):
        return "a little-endian AIFF of 24 or 32 bits"
    return None


def states_mp3_length(path: Path, audio_start: int) -> bool:
    """An encoder that knows the length writes it in a silent frame before the audio."""
    with path.open("rb") as file:
        before = _read(file, max(0, audio_start - _LONGEST_MP3_FRAME), min(audio_start, _LONGEST_MP3_FRAME))
    return re.search(rb"(Xing|Info)\0\0\0|VBRI\0", before) is not None


def has_constant_bitrate(mp3: Path) -> bool:
    """LAME and FFmpeg then name the frame that holds the length `Info`, and otherwise `Xing`."""
    with mp3.open("rb") as file:
        return b"Info\0\0\0" in file.read(2 * _LONGEST_MP3_FRAME)


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def _wav_state(file: BinaryIO, size: int, kind: bytes) -> State:
    def chunk(start: int) -> tuple[bytes, int]:
        """Its name, and where it ends."""
        head = _read(file, start, 8)
        return head[:4], start + 8 + int.from_bytes(head[4:], "little")

    name, start, end = b"WAVE", 0, 12
    while name != b"data":
        start = end + end % 2  # chunks are padded to an even length
        name, end = chunk(start)
        if start >= size or not name.isascii() or b"\0" in name:
            return "damaged"
    if kind in (b"RF64", b"BW64"):  # the real size is in the first chunk
        end = start + 8 + int.from_bytes(_read(file, 28, 8), "little")
    elif end > size and end - start >= _UNKNOWN_BYTES:
        return "unfinished"
    if end > size:
        return "damaged"
    if size - end < 8 or _read(file, end, 8).startswith(TAGS):
        return "whole"
    for name, next_end in (chunk(end), chunk(end + 1)):  # not every writer pads
        if re.fullmatch(rb"[\w ]{4}", name) and next_end <= size + 1:
            return "damaged" if name == b"RIFF" else "whole"  # a second file was joined on
    return "unfinished"


def _walk(file: BinaryIO, size: int, measure: Callable[[bytes], tuple[int, int] | None]) -> State:
    """`measure` gives a part's length (0 for all that is left) and the step to the next, from its header."""
    start = 0
    while start < size and not (head := _read(file, start, _LONGEST_HEADER)).startswith(TAGS):
        if (part := measure(head.ljust(_LONGEST_HEADER, b"\0"))) is None:
            file.seek(start)  # zeros may pad the end, but within the file they are a hole
            is_padding = not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))
            return "whole" if is_padding else "damaged"
        length, step = part
        if start + length > size:
            return "damaged"
        start += step or size
    return "whole"


def _mp4_box(head: bytes) -> tuple[int, int] | None:
    length = int.from_bytes(head[:4])
    length = int.from_bytes(head[8:16]) if length == 1 else length
    return (length, length) if any(head[4:8]) else None


def _matroska_element(head: bytes) -> tuple[int, int] | None:
    """Its id and its length each tell their own width by their leading zeros."""
    id_width = 9 - head[0].bit_length()
    width = 9 - head[id_width].bit_length()
    if id_width > 4 or width > 8:
        return None
    unknown = 2 ** (7 * width) - 1  # as a live recorder leaves it
    content, header = int.from_bytes(head[id_width : id_width + width]) & unknown, id_width + width
    length = header if content == unknown else header + content
    return length, header if head.startswith(_SEGMENT_OR_CLUSTER) else length


def _ogg_page(head: bytes) -> tuple[int, int] | None:
    """After 26 bytes come the number of its segments and their lengths."""
    length = 27 + head[26] + sum(head[27 : 27 + head[26]])
    return (length, length) if head.startswith(b"OggS") else None


# FFmpeg also reads playlists and session descriptions, which would make it open other files and addresses.
_FORMATS = (
    "wav,w64,flac,ogg,mp3,aac,mov,matroska,aiff,au,caf,nistsphere,asf,amr,avi,flv,mpegts,"
    "g722,g729,gsm,mulaw,alaw,s16le,voc,avr,iff,ircam,epaf,pvf,sds,wve"
)
_TIMED_FORMATS = ("mov", "matroska", "ogg", "mpegts", "asf", "flv")  # Their tracks may start at any time.
_DELAYING_CODECS = (
    "mp2",
    "mp3",
    "aac",
    "ac3",
    "wma",
)  # Their encoders put 500 samples or more before the audio.
_LAME_DELAY = 1105  # samples, with the decoder's share
# Their headers count the samples. For others FFmpeg may guess a length from the file's size.
_COUNTED_FORMATS = ("flac", "aiff", "au", "nistsphere")
_SHORTEST_GAP_S = 0.008  # Timestamps may be rounded to 1 ms, and the shortest usual packet is 10 ms.
_JITTER_FRAMES = 25  # A late timestamp is jitter, not a gap, if one of this many frames is on time again.
_LONGEST_UNPLACED_GAP_S = 0.05  # Times can be wrong by this much where an Ogg page does not place a gap.
_LOSSY_SLACK_S = 0.15  # a lossy file's stated length may count its codec's delay and padding
_LOSSLESS_SLACK_S = 0.001
# With FFmpeg's own 4 kB, handling a packet costs more than decoding it. It still probes as many bytes.
_LARGE_WAV_PACKETS = {"max_size": str(32 * 4096), "max_probe_packets": "1"}


class NotAudio(InputError):
    """The file is empty, or of some other kind."""


@dataclass(frozen=True)
class AudioTrack:
    """One audio stream of a file."""

    path: Path
    index: int
    container: str  # as FFmpeg names them
    codec: str
    rate: int
    channels: int
    start_s: float
    delay_s: float | None  # what its codec put before the audio and FFmpeg leaves in; None when unknown
    stated_s: float  # the length that its header gives, or 0
    least_s: float  # it is truncated if it ends sooner
    unfinished: bool
    shares_timestamps: bool  # An Ogg page has one timestamp for all of its packets.

    def frames(self) -> Iterator[Samples]:
        """Of shape (samples, channels). Silence takes the place of packets that were lost or never sent."""
        position = 0
        with _opened(self.path, self.unfinished) as container:
            for gap, frame in _with_gaps(_decoded(container, self.index, self.path), self.rate):
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                    raise InputError(f"{self.path}: its rate or channels change midway. Export it again.")
                if gap and self.container == "flac":  # It cannot state a gap, so frames were lost.
                    raise _truncated(self.path)
                if self.shares_timestamps and gap > _LONGEST_UNPLACED_GAP_S * self.rate:
                    raise InputError(
                        f"{self.path}: its timing cannot be recovered. Silent packets were left out (DTX), "
                        "and an Ogg page of several packets does not say where. Record without DTX."
                    )
                yield from self.silence(gap)
                position += gap + frame.samples
                yield _samples(frame)
        if position < self.least_s * self.rate:
            raise _truncated(self.path)

    def silence(self, length: int) -> Iterator[Samples]:
        """A second at a time, since a damaged timestamp may ask for years."""
        for start in range(0, length, self.rate):
            yield np.zeros((min(self.rate, length - start), self.channels), np.float32)


def _with_gaps(frames: Iterator[av.AudioFrame], rate: int) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame, after the number of samples that its timestamp shows to be missing before it."""
    ahead = deque[tuple[int, av.AudioFrame]]()  # with how far each timestamp is beyond the decoded samples
    decoded, offset, filled, shortest = 0, 0, None, _SHORTEST_GAP_S * rate
    for frame in itertools.chain(frames, [None]):
        if frame is not None:
            offset = offset if frame.time is None else round(frame.time * rate) - decoded
            ahead.append((offset, frame))
            decoded += frame.samples
        while len(ahead) > (0 if frame is None else _JITTER_FRAMES):
            filled, gap = ahead[0][0] if filled is None else filled, 0
            if ahead[0][0] > filled and (least := min(each for each, _ in ahead) - filled) >= shortest:
                gap = least
            filled += gap
            yield gap, ahead.popleft()[1]


def find_tracks(path: Path) -> list[AudioTrack]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    with path.open("rb") as file:
        if not (head := file.read(64)):
            raise NotAudio(f"{path}: this file is empty. Export it again.")
        if kind := unread_byte_order(head):
            raise InputError(f"{path}: {kind} cannot be read. Convert it: sox FILE out.flac")
        state = state_of(file)
    if state == "damaged":
        raise _truncated(path)
    try:
        tracks = list(_tracks(path, state == "unfinished"))
    except (av.FFmpegError, OSError, ValueError):
        tracks = []
    if not tracks and path.suffix.lower() in UNLABELLED_SUFFIXES:
        raise InputError(
            f"{path}: its timing cannot be recovered, because no header states its rate and channels. "
            "Convert it with the right ones. For Asterisk's stereo MixMonitor on a narrowband line: "
            "ffmpeg -f s16le -ar 8000 -ac 2 -i FILE out.flac"
        )
    if not tracks:
        raise NotAudio(f"{path}: not audio that can be read. Export it as WAV, FLAC, MP3, M4A, Ogg or WebM.")
    return tracks


def _tracks(path: Path, unfinished: bool) -> Iterator[AudioTrack]:
    """The file is opened for each track, since each one's first packets must be read."""
    for index in itertools.count():
        with _opened(path, unfinished) as container:
            if count := len(container.streams.audio):
                yield _track(path, container, index, unfinished)
        if index + 1 >= count:
            return


def _track(path: Path, container: InputContainer, index: int, unfinished: bool) -> AudioTrack:
    stream, kind = container.streams.audio[index], container.format.name
    packets = container.demux(stream)
    packet = next(packets)
    # A header may misstate the rate and channels, as HE-AAC's does, so the first frame decides.
    first = next((frame for each in itertools.chain([packet], packets) for frame in each.decode()), None)
    if (source := first or stream.codec_context) is None or source.sample_rate <= 0:
        raise ValueError("no codec can decode it")
    start_s = max(0.0, first.time or 0.0) if first and kind.startswith(_TIMED_FORMATS) else 0.0
    length_s = float((stream.duration or 0) * (stream.time_base or 0))
    is_stated = kind in _COUNTED_FORMATS or (kind == "mp3" and states_mp3_length(path, packet.pos or 0))
    codec = stream.codec_context.codec.canonical_name
    pages = [each.pos for each in itertools.islice(packets, 50 if kind == "ogg" else 0) if each.size]
    exact = stream.codec_context.name.startswith(("pcm_", "flac"))
    return AudioTrack(
        path=path,
        index=index,
        container=kind,
        codec=codec,
        rate=source.sample_rate,
        channels=source.layout.nb_channels,
        start_s=start_s,
        delay_s=_delay_s(path, kind, codec, packet, first) if first else 0,
        stated_s=length_s if is_stated or (kind == "wav" and not unfinished) else 0,
        least_s=length_s - (_LOSSLESS_SLACK_S if exact else _LOSSY_SLACK_S) if is_stated else 0,
        unfinished=unfinished,
        shares_timestamps=len(set(pages)) < len(pages),
    )


def _delay_s(
    path: Path, kind: str, codec: str, packet: "av.Packet[av.AudioStream]", first: av.AudioFrame
) -> float | None:
    """`packet` and `first` are the track's first packet and first decoded frame."""
    if kind in ("mpegts", "asf", "flv"):
        return None  # Their clocks do not start at 0.
    packet_s = float((packet.pts or 0) * (packet.time_base or 0))
    # A header that states the delay makes FFmpeg skip it, or moves the timestamps to allow for it.
    if not codec.startswith(_DELAYING_CODECS) or packet_s != 0 or (first.time or 0) > 0:
        return 0
    with path.open("rb") as file:  # Even with no header, LAME fills its frames' spare bytes with its name.
        return _LAME_DELAY / first.sample_rate if codec == "mp3" and b"LAME" in file.read(2**18) else None


# PyAV 18, the last for Python 3.11, must be told to accept tags that are not UTF-8. Later ones have no such
# option, and always accept them.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# The options are chosen before the format is known, so some do not apply. PyAV 19 warns of each.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


@contextlib.contextmanager
def _opened(path: Path, unfinished: bool) -> Iterator[InputContainer]:
    """FFmpeg gets an open file and never its name, which it would read as a URL, and only in UTF-8."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "ignore_length": f"{unfinished:d}"}
    if path.suffix.lower() == ".wav":
        options |= _LARGE_WAV_PACKETS
    with io.FileIO(path) as file:
        encoding = None
        if path.suffix.lower() in HEADERLESS and not _read(file, 0, 4).startswith((b"RIFF", b".snd")):
            encoding, rate = HEADERLESS[path.suffix.lower()]
            options["sample_rate"] = str(rate)
        file.seek(0)
        # Only the suffix tells FFmpeg that a file is raw G.722 or GSM.
        file.name = f"audio{path.suffix if path.suffix.isascii() else ''}"
        with av.open(file, "r", encoding, container_options=options, **_LENIENT_TAGS) as container:
            yield container


def _decoded(container: InputContainer, index: int, path: Path) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[index]
    if stream.codec_context.name == "alac":  # its last frame is already short, and FFmpeg trims it again
        stream.codec_context.options = {"flags2": "+skip_manual"}
    # A WAV's size has been checked, and an unfinished one may end within a sample.
    is_wav = container.format.name == "wav"
    try:
        for packet in container.demux(stream):
            try:
                if packet.is_corrupt and not is_wav:
                    raise _truncated(path)
                yield from stream.decode(packet)
            except av.InvalidDataError:
                content = bytes(packet)
                is_tag = container.format.name in ("mp3", "aac") and content.startswith((*TAGS, b"\0"))
                is_last_scrap = is_wav and (packet.pos or 0) + len(content) >= (container.size or 0)
                if not (is_tag or is_last_scrap):
                    raise
    except (av.FFmpegError, OSError):
        raise _truncated(path) from None


def _samples(frame: av.AudioFrame) -> Samples:
    raw = frame.to_ndarray()
    raw = raw.T if frame.format.is_planar else raw.reshape(frame.samples, -1)
    if raw.dtype.kind == "f":
        return raw.astype(np.float32, copy=False)
    scaled = np.multiply(raw, np.float32(2.0 ** (1 - frame.format.bits)), dtype=np.float32)
    return scaled - np.float32(1) if raw.dtype.kind == "u" else scaled


def _truncated(path: Path) -> InputError:
    return InputError(
        f"{path}: this file is truncated or damaged, so part of its audio is missing. "
        "Copy it again, or keep what is left with `ffmpeg -i FILE out.flac`."
    )
