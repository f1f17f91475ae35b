"""Calls whose every time is known, saved as recorders save them."""

import av
import numpy as np
import soundfile
import soxr

from duplex_sim.timebase import RATE
from tests.sounds import OBJECTION, QUESTION, answer, channel, seconds, speech


def finished(length_s):
    """An answer of that length that dies away as a sentence does, so that it is not `broken_off`."""
    audio = answer(length_s)
    audio[-RATE // 20 :] *= np.geomspace(1, 0.03, RATE // 20, dtype=np.float32)
    return audio


def exchange(*waits_s):
    """The user asks, and the agent answers after each wait."""
    at, user, agent = 0.3, [], []
    for wait_s in waits_s:
        user.append((at, speech(QUESTION)))
        at += seconds(speech(QUESTION)) + wait_s
        agent.append((at, finished(2)))
        at += 2.9
    return np.stack([channel(at, *user), channel(at, *agent)], axis=1)


def barge_in():
    """The agent greets, stops 400 ms after the user cuts in, and answers."""
    reply_s = 3.9 + seconds(speech(OBJECTION))
    agent = channel(reply_s + 4, (0.2, answer(3.2)), (reply_s, finished(3)))
    return np.stack([channel(reply_s + 4, (3, speech(OBJECTION))), agent], axis=1)


def save(path, audio, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        kind = "FLAC" if path.suffix == ".flac" else "WAV"
        soundfile.write(file, soxr.resample(audio, RATE, rate), rate, "PCM_16", format=kind)
    return path


def encode(path, audio, codec):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.ascontiguousarray(soxr.resample(audio, RATE, 48000).T)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=48000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="stereo")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path
