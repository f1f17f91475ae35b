"""All of the acoustics: audio goes in, and spans, doubts and quality come out.

    audio ─► inputs.py (spectra, the VAD, echo) ─► network.py ─► utterances.py ─► spans, doubts, quality

diarization.py divides a mono call's utterances between its speakers.

The rest of the package imports only the names below, and an import contract enforces that.
"""

from duplex_sim.speech.diarization import NO_PAUSE, SEGMENTER, diarize
from duplex_sim.speech.levels import loud_part, loud_spans, without_pauses
from duplex_sim.speech.network import load_models, model_digests
from duplex_sim.speech.panning import PanMeter
from duplex_sim.speech.silero_reference import reference_speech
from duplex_sim.speech.tracker import LOOK_BACK, CallTracker, SpeechTracker, speech_in
from duplex_sim.speech.utterances import LOUD_ECHO, NOT_SPEECH, Bleed, ChannelSpeech, Quality
from duplex_sim.speech.vad import DetectorName

__all__ = [
    "LOOK_BACK",
    "LOUD_ECHO",
    "NOT_SPEECH",
    "NO_PAUSE",
    "SEGMENTER",
    "Bleed",
    "CallTracker",
    "ChannelSpeech",
    "DetectorName",
    "PanMeter",
    "Quality",
    "SpeechTracker",
    "diarize",
    "load_models",
    "loud_part",
    "loud_spans",
    "model_digests",
    "reference_speech",
    "speech_in",
    "without_pauses",
]
