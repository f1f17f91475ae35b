"""Audio files of any common rate, depth and container, read at the clock's rate."""

import io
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

MAX_HOURS = 12
_BLOCK_S = 10
_SAME_CHANNELS_DB = -30  # their difference against their sum; a lossy codec leaves less than this


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames > MAX_HOURS * 3600 * file.samplerate:
                raise InputError(f"{path}: longer than the limit of {MAX_HOURS} hours. Split it.")
            yield file
    except (soundfile.SoundFileError, TypeError) as error:  # TypeError: headerless .raw
        raise InputError(
            f"{path}: not audio that can be read ({getattr(error, 'error_string', error)}) "
            "Use WAV, FLAC, MP3 or Ogg; `ffmpeg -i FILE out.flac` converts other kinds."
        ) from None


def _blocks(file: Any) -> Iterator[Samples]:
    stream = soxr.ResampleStream(file.samplerate, RATE, file.channels)
    while len(block := file.read(_BLOCK_S * file.samplerate, dtype="float32", always_2d=True)):
        if not np.isfinite(block).all():
            raise InputError(f"{file.name}: some samples are not numbers (NaN or infinity). Export it again.")
        yield block if file.samplerate == RATE else stream.resample_chunk(block)
    if file.samplerate != RATE:
        yield stream.resample_chunk(block, last=True)


def read_mono(path: Path) -> Samples:
    """The whole file, with its channels mixed."""
    with _opened(path) as file:
        return np.concatenate([silence(0), *(block.mean(axis=1) for block in _blocks(file))])


def read_stereo(path: Path) -> Iterator[Samples]:
    """Blocks of shape (samples, 2), so that a long call never sits in memory."""
    with _opened(path) as file:
        if file.channels != 2:
            found = "is mono" if file.channels == 1 else f"has {file.channels} channels"
            raise InputError(
                f"{path}: this file {found}. Telling who spoke needs two channels, "
                "the user on the first and the agent on the second. Export the call as dual-channel audio."
            )
        yield from _blocks(file)


def read_call(path: Path) -> Iterator[Samples]:
    """`read_stereo` for a file from elsewhere, which may be empty, or a mono mix saved as stereo."""
    length, common, different = 0, 0.0, 0.0
    for block in read_stereo(path):
        length += len(block)
        common += float(np.square(block[:, 0] + block[:, 1]).sum())
        different += float(np.square(block[:, 0] - block[:, 1]).sum())
        yield block
    if not length:
        raise InputError(f"{path}: this file holds no samples. Export the call again.")
    if min(common, different) < max(common, different) * 10 ** (_SAME_CHANNELS_DB / 10):
        raise InputError(
            f"{path}: the two channels are identical, so this is a mono mix. "
            "Export the call with the user and the agent on separate channels."
        )


def encode_flac(pcm: Pcm16) -> bytes:
    encoded = io.BytesIO()
    soundfile.write(encoded, pcm, RATE, format="FLAC", subtype="PCM_16")
    return encoded.getvalue()
