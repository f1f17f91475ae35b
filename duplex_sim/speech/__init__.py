"""All of the acoustics: audio goes in, and spans, doubts and quality come out.

The rest of the package imports only these names, and an import contract enforces that.
"""

from duplex_sim.speech.bleed import Bleed
from duplex_sim.speech.call import CallTracker, Follower, scripted_call
from duplex_sim.speech.channel import LOUD_ECHO, NOT_SPEECH, ChannelSpeech
from duplex_sim.speech.levels import loud_part, loud_spans, without_pauses
from duplex_sim.speech.panning import PanMeter
from duplex_sim.speech.quality import Quality
from duplex_sim.speech.silero_reference import reference_speech
from duplex_sim.speech.tracker import LOOK_BACK, MEMORY, SpeechTracker, speech_in
from duplex_sim.speech.vad import DetectorName, load_models, model_digests

__all__ = [
    "LOOK_BACK",
    "LOUD_ECHO",
    "MEMORY",
    "NOT_SPEECH",
    "Bleed",
    "CallTracker",
    "ChannelSpeech",
    "DetectorName",
    "Follower",
    "PanMeter",
    "Quality",
    "SpeechTracker",
    "load_models",
    "loud_part",
    "loud_spans",
    "model_digests",
    "reference_speech",
    "scripted_call",
    "speech_in",
    "without_pauses",
]
