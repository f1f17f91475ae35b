"""A recording's two waveforms, as an image beside its audio.

A page on disk cannot fetch data. It could load a script, but a stranger's folder could then supply one.
"""

import math

import numpy as np
import soundfile

from duplex_sim.errors import InputError
from duplex_sim.recording.recording import Recording
from duplex_sim.storage import digest, write_atomically
from duplex_sim.timebase import from_ms, from_s

FILE = "waveform.svg"

_METHOD = 1  # raise it when the drawing changes, so that stored ones are drawn again
_FINEST = from_ms(20)
_MOST_PEAKS = 30_000  # for each channel; ten minutes at the finest
_READ = from_s(10)  # at a time, so that a long call never sits in memory
_HEAD = 200  # bytes, which hold the stamp
_REACH = 46  # of a full-scale peak, in a lane 100 high
_COLOURS = ("#3f83e0", "#d9822b")  # user, agent; both show on light and dark


def draw(recording: Recording) -> None:
    """Does nothing when this audio has been drawn already."""
    path, length = recording.folder / FILE, recording.manifest.length
    stamp = f"<!-- {digest(_METHOD, recording.manifest.audio_sha256)} -->"
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            if stamp.encode() in file.read(_HEAD):
                return
    width = max(_FINEST, math.ceil(length / _MOST_PEAKS))
    lanes = "".join(_lane(index, peaks) for index, peaks in enumerate(_peaks(recording, width)))
    write_atomically(
        path,
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {length / width} 200" '
        f'preserveAspectRatio="none">{stamp}{lanes}</svg>',
    )


def _peaks(recording: Recording, width: int) -> tuple[list[int], list[int]]:
    channels: tuple[list[int], list[int]] = ([], [])
    try:
        for block in soundfile.blocks(recording.audio_path, _READ // width * width, dtype="int16"):
            size = np.abs(block).view(np.uint16)  # the view makes the size of -32768 right
            for peaks, channel in zip(channels, size.T, strict=True):
                loudest = np.maximum.reduceat(channel, np.arange(0, len(channel), width)) / 32768
                heights = np.rint(_REACH * np.sqrt(loudest))  # the root shows quiet speech
                peaks += heights.astype(int).tolist()
    except (soundfile.SoundFileError, ValueError):
        raise InputError(
            f"{recording.audio_path}: damaged. Delete it, and run again with the same --out."
        ) from None
    return channels


def _lane(index: int, peaks: list[int]) -> str:
    """The upper half as steps, and its mirror image."""
    rises = np.diff([0, *peaks, 0])
    places = np.flatnonzero(rises)
    steps = "".join(map("H{}v{}".format, places.tolist(), (-rises[places]).tolist()))
    return (
        f'<g transform="translate(0 {50 + 100 * index})" fill="{_COLOURS[index]}">'
        f'<path id="c{index}" d="M0 .5V0{steps}H{len(peaks)}V.5z"/>'
        f'<use href="#c{index}" transform="scale(1 -1)"/></g>'
    )
