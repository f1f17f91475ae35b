"""Audio files of any common rate, depth and container, read at the clock's rate."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from duplex_sim.audio.samples import Pcm16, Samples, silence
from duplex_sim.errors import InputError
from duplex_sim.timebase import RATE

MAX_HOURS = 6
_BLOCK_S = 10
_FLAC_EFFORT = 3 / 8  # level 3 of 8: 1 % larger than the default, and a third faster
_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a stream whose header gives none
_UNKNOWN_BYTES = 0x7FFF0000  # programs that write WAV to a pipe declare a size above this
_LENGTH_SLACK = 0.02  # an MP3's declared length may be an estimate
_TAG_BYTES = 4096  # what may follow an MP3's audio
_NEGLIGIBLE_OFFSET = 0.03  # of the RMS; speech has a mean of its own below this
_SAME_CORRELATION = 0.998  # a lossy codec leaves two copies more alike than this
_SAME_LEVEL_DB = 5  # a copy any fainter is bleed into a silent channel, which can be scored


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, and each seek garbles the next frames of an MP3."""
        return False


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        file = _Stream(path)
    except (soundfile.SoundFileError, TypeError):  # TypeError: headerless .raw
        path.open("rb").close()  # a file that we may not read raises here, with the system's reason
        cause = "not audio that can be read" if path.stat().st_size else "this file is empty"
        raise InputError(
            f"{path}: {cause}. Use WAV, FLAC, MP3 or Ogg; `ffmpeg -i FILE out.flac` converts other kinds."
        ) from None
    with file:
        _refuse_too_long(file, _declared_frames(file))
        if _lacks_its_end(file.extra_info):
            raise _truncated(path)
        if file.format == "MP3":
            _refuse_misjudged_mp3(path)
        try:
            yield file
        except soundfile.SoundFileError:
            raise _truncated(path) from None


def _declared_frames(file: Any) -> int:
    return 0 if file.frames == _UNKNOWN_FRAMES else int(file.frames)


def _refuse_too_long(file: Any, frames: int) -> None:
    if frames > MAX_HOURS * 3600 * file.samplerate:
        raise InputError(f"{file.name}: longer than the limit of {MAX_HOURS} hours. Split it.")


def _lacks_its_end(log: str) -> bool:
    """libsndfile reads what is left of a cut WAV, AIFF or Ogg file, and says so only in its log."""
    if sizes := re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", log):
        return int(sizes[2]) / (1 - _LENGTH_SLACK) < int(sizes[1]) < _UNKNOWN_BYTES
    return "lacks an end-of-stream bit" in log and "Junk after the last page" in log


def _refuse_misjudged_mp3(path: Path) -> None:
    """With no length in the header, libsndfile guesses one from the first frame, and stops reading there."""
    with path.open("rb") as raw, soundfile.SoundFile(raw) as file:
        file.seek(0, soundfile.SEEK_END)
        unread = path.stat().st_size - raw.tell()
    if unread > max(_TAG_BYTES, path.stat().st_size * _LENGTH_SLACK):
        raise InputError(
            f"{path}: this MP3 does not state its length, and only part of it can be read. "
            "Convert it with `ffmpeg -i FILE out.flac`."
        )


def _truncated(path: Path) -> InputError:
    return InputError(
        f"{path}: this file is truncated or damaged, so part of its audio is missing. "
        "Copy it again, or keep what is left with `ffmpeg -i FILE out.flac`."
    )


def _without_offset(block: Samples) -> Samples:
    """A DC offset hides quiet speech. Audio without one is left as it is, so its silence stays digital."""
    for channel in block.T:
        if abs(offset := channel.mean(dtype=np.float64)) >= _NEGLIGIBLE_OFFSET * channel.std():
            channel -= offset
    return block


def _blocks(file: Any, centred: bool = False) -> Iterator[Samples]:
    stream = soxr.ResampleStream(file.samplerate, RATE, file.channels)
    frames = 0
    while len(block := file.read(_BLOCK_S * file.samplerate, dtype="float32", always_2d=True)):
        frames += len(block)
        _refuse_too_long(file, frames)
        if not np.isfinite(block).all():
            raise InputError(f"{file.name}: some samples are not numbers (NaN or infinity). Export it again.")
        block = _without_offset(block) if centred else block
        yield block if file.samplerate == RATE else stream.resample_chunk(block)
    if frames < _declared_frames(file) * (1 - _LENGTH_SLACK):
        raise _truncated(file.name)
    if file.samplerate != RATE:
        yield stream.resample_chunk(block, last=True)


def read_mono(path: Path) -> Samples:
    """The whole file, with its channels mixed."""
    with _opened(path) as file:
        return np.concatenate([silence(0), *(block.mean(axis=1) for block in _blocks(file))])


def read_stereo(path: Path, centred: bool = False) -> Iterator[Samples]:
    """Blocks of shape (samples, 2), so that a long call never sits in memory."""
    with _opened(path) as file:
        if file.channels != 2:
            found = "is mono" if file.channels == 1 else f"has {file.channels} channels"
            raise InputError(
                f"{path}: this file {found}. Telling who spoke needs two channels, "
                "the user on the first and the agent on the second. Export the call as dual-channel audio."
            )
        yield from _blocks(file, centred)


def read_call(path: Path) -> Iterator[Samples]:
    """`read_stereo` for a file from elsewhere, which may be empty, or a mono mix saved as stereo."""
    length, sums = 0, np.zeros(3)
    for block in read_stereo(path, centred=True):
        length += len(block)
        first, second = np.ascontiguousarray(block.T)
        sums += first @ second, first @ first, second @ second
        yield block
    if not length:
        raise InputError(f"{path}: this file holds no samples. Export the call again.")
    faint, loud = sorted(sums[1:])
    alike = abs(sums[0]) > _SAME_CORRELATION * np.sqrt(faint * loud)
    if alike and loud < faint * 10 ** (_SAME_LEVEL_DB / 10):
        raise InputError(
            f"{path}: the two channels are identical, so this is a mono mix. "
            "Export the call with the user and the agent on separate channels."
        )


def flac_writer(into: io.BytesIO, channels: int) -> Any:
    return _Stream(into, "w", RATE, channels, "PCM_16", format="FLAC", compression_level=_FLAC_EFFORT)


def encode_flac(pcm: Pcm16) -> bytes:
    """Of shape (samples,) or (samples, channels)."""
    encoded = io.BytesIO()
    with flac_writer(encoded, channels=1 if pcm.ndim == 1 else pcm.shape[1]) as writer:
        writer.write(pcm)
    return encoded.getvalue()
