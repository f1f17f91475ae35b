"""Calls whose two speakers share one channel: importing them, and what they cannot support."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import InputError
from duplex_sim.floor.events import OTHER, Speaker
from duplex_sim.floor.spans import PAUSE, close_gaps
from duplex_sim.models.failures import ModelUnavailable
from duplex_sim.models.hub import fetch_file
from duplex_sim.recording.calls import CallFiles, import_call
from duplex_sim.recording.recording import AGENT, Recording
from duplex_sim.scoring.measure import keep_measurements
from duplex_sim.speech import SEGMENTER, CallTracker, ChannelSpeech, DetectorName, Quality, diarize

_LEAST_CLEARANCE_DB = 15  # of the speech over the background; see perf/mono.py


def import_mono(call: CallFiles, detector: DetectorName, on_block: Callable[[Samples], None]) -> Recording:
    """The recording has the mix on both channels, and its measurements say who spoke when."""
    # The mix is heard as an agent's channel. On a user's, the quieter speaker would be taken for background.
    tracker = CallTracker(detector, speakers=["agent"])

    def analyse(block: Samples) -> None:
        on_block(block)
        tracker.feed(silence(len(block)), np.ascontiguousarray(block[:, AGENT]))

    recording = import_call(call, analyse)
    recording.manifest.detector = detector
    mix = tracker.result()["agent"]
    try:
        model = fetch_file(*SEGMENTER, "A mono call needs this model, to tell its speakers apart.")
    except InputError as error:
        raise ModelUnavailable(str(error)) from error
    found = diarize(lambda: (np.ascontiguousarray(b[:, AGENT]) for b in recording.blocks()), mix.spans, model)

    if call.first_speaker == "agent" and found.second and found.first[-1].start < found.second[0].start:
        # An agent that only greets cannot be told from an announcement and then an agent that nobody answers.
        found = replace(found, first=mix.spans, second=[], announcement=[])

    # An announcement is played by the agent's side, and holds the recording notice that rules look for.
    first: Speaker = call.first_speaker if found.second else "agent"
    spans = {first: found.first, OTHER[first]: found.second}
    spans["agent"] = close_gaps([*spans["agent"], *found.announcement], PAUSE)
    doubts = sorted([*mix.doubts, *found.doubts])
    channels = {who: ChannelSpeech(spans[who], doubts, mix.quality, None, mix.natural_ends) for who in OTHER}
    measured = keep_measurements(recording, detector, channels)
    measured.mono, measured.announcement = True, list(found.announcement)
    measured.voices_confused = bool(mix.spans) and not found.second
    measured.untimeable = _why_untimeable(mix.quality, bool(mix.spans), bool(found.second))
    return recording


def _why_untimeable(quality: Quality, has_speech: bool, has_two_voices: bool) -> str | None:
    if not has_speech:
        return "This mono call cannot be timed, since no speech was found in it."
    speech_db, background_db = quality.speech_db, quality.background_db
    if (
        speech_db is not None
        and background_db is not None
        and speech_db - background_db < _LEAST_CLEARANCE_DB
    ):
        return (
            f"This mono call is too noisy to be timed: its speech is only {speech_db - background_db:.0f} dB "
            f"above the background, and needs {_LEAST_CLEARANCE_DB} dB."
        )
    if not has_two_voices:
        return (
            "This mono call cannot be timed, since two speakers could not be told apart in it. "
            "If the file holds one speaker alone, pair it with the other's in a CSV."
        )
    return None
