"""One whole channel of a recording, in the least memory."""

import numpy as np

from duplex_sim.audio.files import read_stereo
from duplex_sim.audio.samples import Pcm16, to_pcm16
from duplex_sim.recording.recording import Recording

USER, AGENT = 0, 1


def read_channel(recording: Recording, channel: int) -> Pcm16:
    return np.concatenate([to_pcm16(block[:, channel]) for block in read_stereo(recording.audio_path)])
