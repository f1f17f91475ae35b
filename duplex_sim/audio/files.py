"""Audio files at the clock's rate: users' in any format, through PyAV, and our own FLAC."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile
import soxr

from duplex_sim.audio.samples import Pcm16, Samples, silence, to_pcm16
from duplex_sim.errors import InputError
from duplex_sim.timebase import RATE

if TYPE_CHECKING:
    from duplex_sim.audio.decoding import AudioTrack

MAX_HOURS = 6
# Telephony's files without a header, by suffix: FFmpeg's name for the encoding, and the rate. All are mono.
HEADERLESS = {
    **dict.fromkeys((".ul", ".ulaw", ".ulw", ".mu", ".mulaw", ".pcmu"), ("mulaw", 8000)),
    **dict.fromkeys((".al", ".alaw", ".alw", ".pcma"), ("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8000)),
    **{f".sln{rate // 1000}": ("s16le", rate) for rate in (12000, 16000, 24000, 32000, 44100, 48000, 96000)},
}
UNLABELLED_SUFFIXES = (".raw", ".pcm")  # Nothing states their rate or their channels.
# In a folder, such a file that cannot be read is an error. Any other is only listed as not audio.
AUDIO_SUFFIXES = (
    *(".wav", ".w64", ".rf64", ".flac", ".aiff", ".aif", ".aifc", ".au", ".caf", ".sph", ".nist"),
    *(".mp3", ".aac", ".m4a", ".mp4", ".mov", ".3gp", ".wma"),
    *(".ogg", ".oga", ".opus", ".webm", ".weba", ".mka", ".mkv"),
    *(".g722", ".gsm", ".amr", *HEADERLESS, *UNLABELLED_SUFFIXES),
)

_BLOCK_S = 10
_FLAC_EFFORT = 3 / 8  # level 3 of 8: 1 % larger than the default, and a third faster
_NEGLIGIBLE_OFFSET = 0.03  # of the RMS; speech has a mean of its own below this
_SAME_CORRELATION = 0.998  # a lossy codec leaves two copies more alike than this
_SAME_LEVEL_DB = 5  # a copy any fainter is bleed into a silent channel, which can be scored
_ENOUGH_SOUND = RATE * 1e-3  # the energy of a second at -30 dB; a line's hiss may differ between two copies


def read_mono(path: Path) -> Samples:
    """The whole file, with its channels mixed."""
    return _mixed(_side_by_side(tracks_in(path), RATE))


def read_at_own_rate(path: Path) -> tuple[Samples, int]:
    """As `read_mono` without resampling, and the rate."""
    tracks = tracks_in(path)
    return _mixed(_side_by_side(tracks, tracks[0].rate)), tracks[0].rate


def read_call(path: Path, *more: Path) -> Iterator[Samples]:
    """Blocks of shape (samples, 2), from two channels, two one-channel tracks or two one-channel files."""
    tracks, name = tracks_in(path, *more), " and ".join(map(str, (path, *more)))
    if (channels := sum(track.channels for track in tracks)) != 2:
        found = "is mono: a mono mix, or one speaker alone" if channels == 1 else f"has {channels} channels"
        raise InputError(
            f"{name}: this {'call' if more else 'file'} {found}. This needs two channels, one for the "
            "caller and one for the agent. Export the call as dual-channel audio."
        )
    likeness = _Likeness()
    for block in _call_blocks(tracks, name):
        likeness.add(block)
        yield block
    if likeness.are_copies():
        raise InputError(
            f"{name}: the two channels are identical, so this is a mono mix. "
            "Export the call with the user and the agent on separate channels."
        )


def read_mono_call(path: Path) -> Iterator[Samples]:
    """Blocks of shape (samples, 2), with the file's first channel on both."""
    return (np.stack([block[:, 0]] * 2).T for block in _call_blocks(tracks_in(path), str(path)))


def is_mono(path: Path) -> bool:
    """Whether the file has one channel, or the same sound on two. It is read only until the two differ."""
    tracks, likeness = tracks_in(path), _Likeness()
    if (channels := sum(track.channels for track in tracks)) != 2:
        return channels == 1
    for block in _call_blocks(tracks, str(path)):
        likeness.add(block)
        if likeness.energies.max() > _ENOUGH_SOUND and not likeness.are_copies():
            break
    return likeness.are_copies()


class _Likeness:
    """Compares two channels, block by block."""

    def __init__(self) -> None:
        self.energies, self._product = np.zeros(2), 0.0

    def add(self, block: Samples) -> None:
        first, second = block.T
        self.energies += first @ first, second @ second
        self._product += float(first @ second)

    def are_copies(self) -> bool:
        faint, loud = sorted(self.energies)
        is_alike = abs(self._product) > _SAME_CORRELATION * np.sqrt(faint * loud)
        return bool(is_alike and loud < faint * 10 ** (_SAME_LEVEL_DB / 10))


def _call_blocks(tracks: Sequence["AudioTrack"], name: str) -> Iterator[Samples]:
    length = 0
    for block in _side_by_side(tracks, RATE, centred=True):
        length += len(block)
        yield block
    if not length:
        raise InputError(f"{name}: this file holds no samples. Export the call again.")


def tracks_in(*paths: Path) -> list["AudioTrack"]:
    """PyAV takes 50 ms to import, which a run that reads no file is spared."""
    from duplex_sim.audio.decoding import find_tracks

    return [track for path in paths for track in find_tracks(path)]


def _mixed(blocks: Iterable[Samples]) -> Samples:
    return np.concatenate([silence(0), *(block.mean(axis=1) for block in blocks)])


def _side_by_side(tracks: Sequence["AudioTrack"], rate: int, centred: bool = False) -> Iterator[Samples]:
    """The tracks' channels on one time line, which begins with the first track and ends with the last."""
    starts_s = _starts_s(tracks)
    sources = [_resampled(t, s - min(starts_s), rate, centred) for t, s in zip(tracks, starts_s, strict=True)]
    if len(sources) == 1:
        yield from sources[0]
        return
    for blocks in itertools.zip_longest(*(_in_blocks(source, _BLOCK_S * rate) for source in sources)):
        filled = [
            silence(0).reshape(0, t.channels) if b is None else b for t, b in zip(tracks, blocks, strict=True)
        ]
        length = max(map(len, filled))
        yield np.hstack([np.pad(block, ((0, length - len(block)), (0, 0))) for block in filled])


def _starts_s(tracks: Sequence["AudioTrack"]) -> list[float]:
    """When each track's first sample was heard. A delay that all of the tracks share does not matter."""
    formats = {(track.container, track.codec, track.rate, track.delay_s) for track in tracks}
    if len(formats) == 1 or len({track.path for track in tracks}) == 1:
        return [track.start_s for track in tracks]
    if unknown := [track for track in tracks if track.delay_s is None]:
        raise InputError(
            f"{unknown[0].path}: its timing cannot be recovered. It does not state the delay that its "
            "encoder added, so it cannot be aligned with a track in another format or at another rate. "
            "Export both sides in the same format and rate, or as WAV."
        )
    return [track.start_s - (track.delay_s or 0) for track in tracks]


def _resampled(track: "AudioTrack", delay_s: float, rate: int, centred: bool) -> Iterator[Samples]:
    _refuse_too_long(track, track.stated_s)
    # Each channel is kept whole in memory, since all later work is several times slower on interleaved ones.
    streams = [soxr.ResampleStream(track.rate, rate, 1) for _ in range(track.channels)]

    def converted(rows: Samples, last: bool = False) -> Samples:
        return np.stack([each.resample_chunk(row, last) for each, row in zip(streams, rows, strict=True)]).T

    frames, length = itertools.chain(track.silence(round(delay_s * track.rate)), track.frames()), 0
    for block in _in_blocks(frames, _BLOCK_S * track.rate):
        length += len(block)
        _refuse_too_long(track, length / track.rate)
        if not np.isfinite(block).all():
            raise InputError(
                f"{track.path}: some samples are not numbers (NaN or infinity). Export it again."
            )
        rows = block.T.copy()
        rows = _without_offset(rows) if centred else rows
        yield rows.T if track.rate == rate else converted(rows)
    if track.rate != rate:
        yield converted(silence(0).reshape(track.channels, 0), last=True)


def _in_blocks(pieces: Iterable[Samples], size: int) -> Iterator[Samples]:
    """The same samples, `size` at a time, and then the rest."""
    held, length = list[Samples](), 0
    for piece in pieces:
        held.append(piece)
        length += len(piece)
        while length >= size:
            joined = np.concatenate(held) if held[1:] else held[0]
            held, length = [joined[size:]], length - size
            yield joined[:size]
    if length:
        yield np.concatenate(held)


def _refuse_too_long(track: "AudioTrack", seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(f"{track.path}: longer than the maximum of {MAX_HOURS} hours. Split it.")


def _without_offset(rows: Samples) -> Samples:
    """A DC offset hides quiet speech. Audio without one is left as it is, so its silence stays digital."""
    for channel in rows:
        offset, power = float(channel.mean()), float(channel @ channel) / len(channel)
        if offset**2 >= _NEGLIGIBLE_OFFSET**2 * (power - offset**2):
            channel -= channel.mean(dtype=np.float64)
    return rows


class FlacStream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read and write."""
        return False


def read_flac(path: Path, channels: int = 1) -> Iterator[Samples]:
    """A file that we wrote, in blocks of shape (samples, channels). It spares a run the loading of PyAV."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        with path.open("rb") as raw, FlacStream(raw.fileno(), closefd=False) as file:
            if (file.samplerate, file.channels) != (RATE, channels):
                raise InputError(f"{path}: this is not the audio that duplex-sim wrote here. Restore it.")
            while len(block := file.read(_BLOCK_S * RATE, dtype="float32", always_2d=True)):
                yield block
    except soundfile.SoundFileError:
        raise InputError(f"{path}: this file is truncated or damaged. Restore it, or delete it.") from None


def read_stereo(path: Path) -> Iterator[Samples]:
    """A recording's own audio."""
    return read_flac(path, channels=2)


def flac_writer(into: io.IOBase, channels: int, rate: int = RATE) -> Any:
    return FlacStream(into, "w", rate, channels, "PCM_16", format="FLAC", compression_level=_FLAC_EFFORT)


def encode_flac(pcm: Pcm16) -> bytes:
    """Of shape (samples,) or (samples, channels)."""
    encoded = io.BytesIO()
    with flac_writer(encoded, channels=1 if pcm.ndim == 1 else pcm.shape[1]) as writer:
        writer.write(pcm)
    return encoded.getvalue()


def wav_bytes(samples: Samples, rate: int) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, to_pcm16(samples), rate, format="WAV")
    return file.getvalue()
