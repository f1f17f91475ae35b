"""Where each speaker spoke in a recording. This is stored, and holds no threshold of any verdict."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from duplex_sim.audio.samples import Samples, from_pcm16
from duplex_sim.floor.events import Speaker, Track
from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps
from duplex_sim.floor.withheld import Doubts
from duplex_sim.recording.calls import CallFiles, import_call
from duplex_sim.recording.format import Glitch, Manifest, Spans
from duplex_sim.recording.recording import AGENT, USER, Recording
from duplex_sim.recording.store import read_derived, write_derived
from duplex_sim.scoring.live import glitch_doubts
from duplex_sim.speech import (
    Bleed,
    CallTracker,
    ChannelSpeech,
    DetectorName,
    PanMeter,
    Quality,
    model_digests,
    reference_speech,
)
from duplex_sim.storage import digest

METHOD = 14  # raise it when the same audio and models would give other spans, so that they are found again

FILE = "measurements.json"
_PAPER_SHORTEST_MS = 90  # of speech, and of silence


class Measurements(BaseModel):
    key: str
    agent_speech: Spans
    user_speech: Spans = []  # only where a person spoke; a script's is known from construction
    echo: Bleed | None = None  # of the agent, on that person's channel
    agent_bleed: Bleed | None = None  # of the user, on the agent's channel
    doubts: dict[Speaker, list[Doubt]] = {}
    quality: dict[Speaker, Quality] = {}
    unmixed: bool = False  # the speakers were panned across both channels
    mono: bool = False  # the speakers share one channel. The next three fields are about such a call
    announcement: Spans = []  # the part of `agent_speech` that opens the call in a third voice
    voices_confused: bool = False  # all the speech was given to the agent, since two voices were not found
    untimeable: str | None = None  # why it cannot be timed
    natural_ends: dict[Speaker, list[int]] = {}  # of the utterances that die away
    broken_ends: list[int] = []  # of the agent's that stop dead in the middle of a word
    agent_levels_db: list[float] = []  # of each span of its speech, where that is known
    dropouts: Spans = []  # in the agent's speech
    paper_speech: Spans | None = None  # the agent's, by the paper's VAD settings; found when first needed


def measure(recording: Recording, detector: DetectorName, for_paper: bool = False) -> Measurements:
    found = read_derived(recording, FILE, Measurements)
    if found is None or found.key != _key(recording.manifest, detector):
        found = _measured(recording, detector)
    if for_paper and found.paper_speech is None:
        audio = from_pcm16(recording.channel(AGENT))
        found.paper_speech = close_gaps(
            reference_speech(audio, _PAPER_SHORTEST_MS, _PAPER_SHORTEST_MS), PAUSE
        )
        write_derived(recording, FILE, found)
    return found


def _measured(recording: Recording, detector: DetectorName) -> Measurements:
    source = recording.manifest.source
    tracker = CallTracker(detector, source == "file", ("agent",) if source == "script" else ("user", "agent"))
    for block in recording.blocks():
        tracker.feed(block[:, USER], block[:, AGENT])
    return keep_measurements(recording, detector, tracker.result())


def import_and_measure(
    call: CallFiles, detector: DetectorName = "silero", on_block: Callable[[Samples], None] | None = None
) -> Recording:
    """A call from an audio file, analysed in the one pass that decodes it, unless it must be unmixed."""
    both, pan = CallTracker(detector), PanMeter()

    def analyse(block: Samples) -> None:
        if on_block:
            on_block(block)
        said, heard = np.ascontiguousarray(block[:, USER]), np.ascontiguousarray(block[:, AGENT])
        both.feed(said, heard)
        pan.feed(said, heard)

    recording = import_call(call, analyse)
    recording.manifest.detector = detector
    if (unmixing := pan.unmixing()) is None:
        keep_measurements(recording, detector, both.result())
    else:
        mixed = recording.read_audio
        recording.read_audio = lambda: (block @ unmixing for block in mixed())
        measure(recording, detector).unmixed = True
    return recording


def keep_measurements(
    recording: Recording, detector: DetectorName, channels: Mapping[Speaker, ChannelSpeech]
) -> Measurements:
    """A scripted user's channel may be left out, since its speech is known from construction."""
    channels = {"user": ChannelSpeech([], [], Quality(), None), **channels}
    found = Measurements(
        key=_key(recording.manifest, detector),
        agent_speech=channels["agent"].spans,
        user_speech=channels["user"].spans,
        echo=channels["user"].bleed,
        agent_bleed=channels["agent"].bleed,
        doubts={speaker: channel.doubts for speaker, channel in channels.items()},
        quality={speaker: channel.quality for speaker, channel in channels.items()},
        natural_ends={speaker: list(channel.natural_ends) for speaker, channel in channels.items()},
        broken_ends=list(channels["agent"].broken_ends),
        agent_levels_db=list(channels["agent"].levels_db),
        dropouts=list(channels["agent"].dropouts),
    )
    write_derived(recording, FILE, found)
    return found


def doubts_in(recording: Recording, measured: Measurements) -> Doubts:
    """Every reason to withhold a figure of this recording."""
    clock = glitch_doubts(recording.entries(Glitch))
    return Doubts(measured.doubts.get("user", ()), measured.doubts.get("agent", ()), clock)


def _key(manifest: Manifest, detector: DetectorName) -> str:
    return digest(METHOD, detector, model_digests(detector), manifest.audio_sha256)


def tracks(recording: Recording, measured: Measurements) -> tuple[Track, Track]:
    """The user's and the agent's. Time that the buffer ran dry is no pause of the agent's."""
    length = recording.manifest.length
    scripted = (span for step in recording.steps for span in step.speech)
    user = close_gaps([*scripted, *measured.user_speech], PAUSE)
    agent = close_gaps(measured.agent_speech, PAUSE, not_counting=recording.underruns)
    ends = measured.natural_ends
    return (
        Track(user, length, natural_ends=set(ends.get("user", ()))),
        Track(agent, length, recording.cuts, set(ends.get("agent", ())), set(measured.broken_ends)),
    )


def turn_speech(recording: Recording, user: Sequence[Span]) -> Sequence[Span]:
    """The user's speech without the steps that are backchannels, coughs or asides."""
    steps = recording.manifest.case.steps
    if not any(step.sound for step in steps):
        return user
    turns = (played for played in recording.steps if not steps[played.index].sound)
    return close_gaps((span for played in turns for span in played.speech), PAUSE)
