"""All of the acoustics: audio goes in, and spans, doubts and quality come out."""

from duplex_sim.speech.bleed import Bleed, find_bleed, shows_no_bleed
from duplex_sim.speech.call import CallAnalyser
from duplex_sim.speech.channel import (
    LOUD_ECHO,
    NOT_SPEECH,
    ChannelSpeech,
    track_both,
    track_channel,
    without_bleed,
)
from duplex_sim.speech.endings import natural_ends
from duplex_sim.speech.features import Features, analysed
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import FRAME, Powers, loud_part, loud_spans, without_pauses
from duplex_sim.speech.panning import PanMeter
from duplex_sim.speech.quality import Quality, mask_of
from duplex_sim.speech.silero_reference import reference_speech
from duplex_sim.speech.speech import find_speech
from duplex_sim.speech.tracker import LOOK_BACK, SpeechTracker, speech_in
from duplex_sim.speech.vad import SILERO_SHA256, DetectorName, Silero

__all__ = [
    "FRAME",
    "LOOK_BACK",
    "LOUD_ECHO",
    "NOT_SPEECH",
    "SILERO_SHA256",
    "Bleed",
    "CallAnalyser",
    "ChannelSpeech",
    "DetectorName",
    "Features",
    "Frames",
    "PanMeter",
    "Powers",
    "Quality",
    "Silero",
    "SpeechTracker",
    "analysed",
    "find_bleed",
    "find_speech",
    "loud_part",
    "loud_spans",
    "mask_of",
    "natural_ends",
    "reference_speech",
    "shows_no_bleed",
    "speech_in",
    "track_both",
    "track_channel",
    "without_bleed",
    "without_pauses",
]
