"""A call's audio in a form that browsers play, with the user on the left, for its review."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import soxr

from duplex_sim.audio.decoding import has_constant_bitrate
from duplex_sim.audio.files import flac_writer, tracks_in
from duplex_sim.audio.samples import Samples, silence, to_pcm16
from duplex_sim.recording.importers.folder import CallFiles
from duplex_sim.recording.recording import AUDIO
from duplex_sim.timebase import RATE

# By container and codec: what every browser plays, and starts exactly where it is asked to.
_PLAYED_AS = {
    ("wav", "pcm_s16le"): "audio.wav",
    ("flac", "flac"): "audio.flac",
    ("mp3", "mp3"): "audio.mp3",
    ("ogg", "opus"): "audio.ogg",
    ("ogg", "vorbis"): "audio.ogg",
}
_TELEPHONE_RATE, _WIDEBAND_RATE = 8_000, 16_000


def name_if_playable(call: CallFiles) -> str | None:
    """What to call the source in a review, if it plays as it is."""
    track, *others = tracks_in(call.files[0])
    if others or call.swapped or call.files[1:] or track.rate < _TELEPHONE_RATE:
        return None
    # A browser finds its place from the stated length. Only Ogg has times all through.
    if track.container != "ogg" and not track.stated_s:
        return None
    if track.container == "mp3" and not has_constant_bitrate(track.path):
        return None
    return _PLAYED_AS.get((track.container, track.codec))


def link_or_copy(source: Path, target: Path) -> None:
    """A hard link takes no space, and still lets the folder be moved or zipped."""
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)


@contextlib.contextmanager
def transcoder(call: CallFiles, folder: Path) -> Iterator[Callable[[Samples], None]]:
    """Takes the call's blocks. FLAC is larger than Opus, which would take as long to encode as to score."""
    own_rate = max(track.rate for track in tracks_in(*call.files))
    rate = _TELEPHONE_RATE if own_rate <= _TELEPHONE_RATE else _WIDEBAND_RATE
    stream = soxr.ResampleStream(RATE, rate, 2)
    with (folder / AUDIO).open("wb") as file, flac_writer(file, 2, rate) as flac:
        yield lambda block: flac.write(to_pcm16(stream.resample_chunk(block.copy(order="C"))))
        flac.write(to_pcm16(stream.resample_chunk(silence(0).reshape(0, 2), last=True)))
