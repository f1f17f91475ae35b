"""All that is known about one channel of a whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps, runs, touching
from duplex_sim.speech.bleed import Bleed, find_bleed
from duplex_sim.speech.endings import natural_ends
from duplex_sim.speech.features import Features
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import FRAME, Mask, Powers, from_db, total_power
from duplex_sim.speech.quality import Quality, loud_stretches, mask_of, quality_of
from duplex_sim.speech.speech import SECOND_VOICE, speech_of
from duplex_sim.speech.voice import talking

NOT_SPEECH = "the channel is loud, but holds no speech"
LOUD_NOISE = "the background is nearly as loud as the speaker"
LOUD_ECHO = "echo of the other speaker is nearly as loud as the speaker"

_LOUD_ECHO_DB = -4  # its peaks, against the mean level of the channel's own speech
_ECHO_ONSET = 20 * FRAME

# Lengths are in 5 ms frames.
_SECTION, _LEAST_HEARD = 6000, 300
_LOUD_NOISE_DB = -7  # its median level, against the mean of the speech

# No caller talks through this much of a call, and of an agent that has this much to say.
_LEAST_TALKED_OVER, _TALKED_OVER_SHARE, _CALL_SHARE, _AGENT_SHARE = 1000, 0.6, 0.7, 0.25


@dataclass(frozen=True)
class ChannelSpeech:
    spans: list[Span]
    doubts: list[Doubt]
    quality: Quality
    bleed: Bleed | None  # of the other channel into this one
    natural_ends: Sequence[int] = ()  # of the utterances that die away, and were not broken off


def without_bleed(features: Features, other: Powers) -> tuple[Frames, Bleed | None]:
    bleed = find_bleed(other, features.bands)
    return Frames(features, bleed.expected(total_power(other)) if bleed else None), bleed


def track_channel(
    frames: Frames, bleed: Bleed | None, other_talks: Mask, may_be_ambience: bool = False
) -> ChannelSpeech:
    speech = speech_of(frames, other_talks, may_be_ambience=may_be_ambience)
    quality = quality_of(frames, speech)
    if quality.loud_without_speech:
        return ChannelSpeech([], [Doubt(loud, NOT_SPEECH) for loud in loud_stretches(frames)], quality, bleed)
    doubts = speech.doubts + _under_echo(frames, speech.spans, quality) + _under_noise(frames, speech.spans)
    return ChannelSpeech(speech.spans, doubts, quality, bleed, natural_ends(frames.bands, speech.spans))


def track_call(user: Features, agent: Features) -> tuple[ChannelSpeech, ChannelSpeech]:
    return track_both(without_bleed(user, agent.bands), without_bleed(agent, user.bands))


def track_both(
    user: tuple[Frames, Bleed | None], agent: tuple[Frames, Bleed | None]
) -> tuple[ChannelSpeech, ChannelSpeech]:
    agent_talks = talking(agent[0])
    person = track_channel(*user, agent_talks)
    # A television as loud as the caller shows in no level, only in that it never lets the agent speak.
    user_talks = mask_of(person.spans, len(agent_talks))
    talks_over = (user_talks & agent_talks).sum() > max(
        _LEAST_TALKED_OVER, _TALKED_OVER_SHARE * agent_talks.sum()
    )
    if talks_over and user_talks.mean() > _CALL_SHARE and agent_talks.mean() > _AGENT_SHARE:
        person.doubts.append(Doubt(Span(0, len(agent_talks) * FRAME), SECOND_VOICE))
    return person, track_channel(*agent, talking(user[0]))


def _under_noise(frames: Frames, spans: list[Span]) -> list[Doubt]:
    """Where the noise is nearly as loud as the speaker, whole sentences go unheard."""
    spoken, doubts = mask_of(spans, len(frames)), []
    for start in range(0, len(frames), _SECTION):
        near = slice(max(0, start - _SECTION // 2), start + _SECTION * 3 // 2)
        speech = frames.power[near][spoken[near]]
        rest = frames.level[near][~spoken[near] & frames.over_bleed[near]]
        if min(len(speech), len(rest)) >= _LEAST_HEARD and np.median(rest) > speech.mean() * from_db(
            _LOUD_NOISE_DB
        ):
            doubts.append(Doubt(Span(start * FRAME, min(start + _SECTION, len(frames)) * FRAME), LOUD_NOISE))
    return doubts


def _under_echo(frames: Frames, spans: list[Span], quality: Quality) -> list[Doubt]:
    """The speaker could be talking under it. If they had stopped, the gap before it is still clear."""
    if frames.bleed is None or quality.speech_db is None:
        return []
    doubts = []
    for echo in close_gaps(runs(frames.bleed > from_db(quality.speech_db + _LOUD_ECHO_DB), FRAME), PAUSE):
        was_speaking = touching(spans, Span(echo.start - _ECHO_ONSET, echo.start + _ECHO_ONSET))
        start = echo.start - _ECHO_ONSET if was_speaking else echo.start + _ECHO_ONSET
        if start < echo.end:
            doubts.append(Doubt(Span(max(0, start), echo.end), LOUD_ECHO))
    return doubts
