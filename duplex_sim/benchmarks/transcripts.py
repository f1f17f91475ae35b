"""What was said in audio files: recognised only where a VAD hears speech."""

from pathlib import Path

from duplex_sim.audio.files import read_mono
from duplex_sim.audio.samples import Samples
from duplex_sim.errors import InputError
from duplex_sim.models.recognition import Recogniser
from duplex_sim.speech import speech_in
from duplex_sim.timebase import from_ms

_MARGIN = from_ms(250)  # of audio around the speech that the recogniser gets


def spoken_part(samples: Samples) -> Samples:
    """From the first speech to the last; empty when there is none, since Whisper would invent some."""
    if not (speech := speech_in(samples)):
        return samples[:0]
    return samples[max(0, speech[0].start - _MARGIN) : speech[-1].end + _MARGIN]


def words_in(path: Path, recogniser: Recogniser) -> str:
    """Raises ModelUnavailable, or a plain InputError when the file is missing or damaged."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    return recogniser.transcribe(spoken_part(read_mono(path)))
