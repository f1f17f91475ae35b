"""Both channels of a call: a whole recording, or a conversation that is still going on."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.events import Speaker
from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps
from duplex_sim.speech.bleed import Bleed, find_bleed, shows_no_bleed
from duplex_sim.speech.channel import ChannelSpeech, track_both, track_channel, without_bleed
from duplex_sim.speech.features import IN_STEP, Analyser, Features, analysed
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import FRAME, Powers
from duplex_sim.speech.quality import mask_of
from duplex_sim.speech.speech import find_speech
from duplex_sim.speech.tracker import SpeechTracker
from duplex_sim.speech.vad import DetectorName
from duplex_sim.timebase import from_s

# Lengths are in 5 ms frames.
_STRETCH = from_s(15) // FRAME
_ECHO_TAIL = from_s(1) // FRAME  # longer than any delay and ringing


class CallTracker:
    """Finds both speakers in a whole recording, which it is given block by block.

    In noise, a VAD's edges depend on where its frames fall, so trimming a file would move its latencies.
    For a file, silence is therefore put first, to start a frame at the first block's loudest moment.
    """

    def __init__(self, detector: DetectorName, is_file: bool = True) -> None:
        self._user, self._agent = Analyser(detector), Analyser(detector)
        self._lead = 0  # samples of that silence
        self._is_file, self._has_begun = is_file, False

    def feed(self, said: Samples, heard: Samples) -> None:
        if self._is_file and not self._has_begun:
            self._has_begun, self._lead = True, -_loudest(said**2 + heard**2) % IN_STEP
            self.feed(silence(self._lead), silence(self._lead))
        self._user.feed(said)
        self._agent.feed(heard)

    def result(self) -> dict[Speaker, ChannelSpeech]:
        user, agent = self._user.features(), self._agent.features()
        said = (without_bleed if self._is_file else _without_echo)(user, agent.bands)
        users, agents = track_both(said, without_bleed(agent, user.bands))
        return {"user": self._placed(users), "agent": self._placed(agents)}

    def _placed(self, channel: ChannelSpeech) -> ChannelSpeech:
        def placed(span: Span) -> Span:
            return Span(max(0, span.start - self._lead), max(0, span.end - self._lead))

        return replace(
            channel,
            spans=list(map(placed, channel.spans)),
            doubts=[Doubt(placed(span), reason) for span, reason in channel.doubts],
            natural_ends=[end - self._lead for end in channel.natural_ends],
        )


def scripted_call(agent: SpeechTracker, scripted: Sequence[Span], said: Iterable[Samples]) -> ChannelSpeech:
    """The agent's channel, opposite a script. The user's audio is read only if it may have an echo."""
    features = agent.features()
    is_apart = shows_no_bleed(scripted, features.bands)
    heard = (Frames(features), None) if is_apart else without_bleed(features, analysed(said, None).bands)
    return track_channel(*heard, mask_of(scripted, len(features.bands)), may_be_ambience=True)


def _loudest(power: Samples) -> int:
    total = power.cumsum(dtype=np.float64)
    return int((total[FRAME:] - total[:-FRAME]).argmax()) if len(total) > FRAME else 0


def _without_echo(features: Features, agent: Powers) -> tuple[Frames, Bleed | None]:
    """The person's channel with the agent's echo marked, and that echo at its loudest.

    An echo moves when devices drift or overflow, and goes when headphones are put on, so each stretch
    has its own. One with too little speech to show it takes a neighbour's.
    """
    starts = range(0, len(agent), _STRETCH)
    ends = [min(start + _STRETCH, len(agent)) for start in starts]
    stretches = [slice(max(0, end - _STRETCH), end) for end in ends]
    found = [find_bleed(agent[stretch], features.bands[stretch]) for stretch in stretches]
    overall = find_bleed(agent, features.bands)

    power = agent.sum(axis=1)
    expected = np.zeros_like(power)
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        before = max(0, start - _ECHO_TAIL)
        near = [bleed for bleed in found[max(0, index - 1) : index + 2] if bleed]
        for bleed in near or filter(None, [overall]):
            echo = bleed.expected(power[before : end + _ECHO_TAIL])[start - before : end - before]
            np.maximum(expected[start:end], echo, out=expected[start:end])
    loudest = max(filter(None, [*found, overall]), key=lambda bleed: bleed.gain_db, default=None)
    return Frames(features, expected if loudest else None), loudest


_TRACKER_LIFE = from_s(15)  # a tracker's cost grows with its age, so a fresh pair starts this often
_OPEN = from_s(3)  # speech older than this is not looked at again
_MEMORY = from_s(120)
_ECHO_EVERY = from_s(1)


@dataclass
class _Pair:
    start: int
    user: SpeechTracker = field(default_factory=SpeechTracker)
    agent: SpeechTracker = field(default_factory=SpeechTracker)


class Follower:
    def __init__(self) -> None:
        self.length = 0
        self.speech: dict[Speaker, list[Span]] = {"user": [], "agent": []}
        self.echo: Bleed | None = None
        self._pairs = deque([_Pair(0)], maxlen=2)  # the older pair is used while the newer one warms up
        self._looked = self._sought_echo = 0

    def feed(self, said: Samples, heard: Samples) -> None:
        if self.length - self._pairs[-1].start >= _TRACKER_LIFE:
            self._pairs.append(_Pair(self.length))
        for pair in self._pairs:
            pair.user.feed(said)
            pair.agent.feed(heard)
        self.length += len(said)

    def look(self) -> None:
        self._pairs[-1].user.catch_up()
        self._pairs[-1].agent.catch_up()
        pair = self._pairs[0]
        user, agent = pair.user.features(), pair.agent.features()
        since = max(pair.start, self._looked - _OPEN)
        self._looked = self.length
        if self.length - self._sought_echo >= _ECHO_EVERY:
            self._sought_echo = self.length
            if echo := find_bleed(agent.bands, user.bands):
                since = since if self.echo else pair.start  # take back what was mistaken for the user
                self.echo = echo
        bleed = self.echo.expected(agent.bands.sum(axis=1)) if self.echo else None
        self._revise("user", since, pair.start, find_speech(user, bleed, since - pair.start))
        self._revise("agent", since, pair.start, find_speech(agent, None, since - pair.start))

    def _revise(self, speaker: Speaker, since: int, origin: int, found: list[Span]) -> None:
        old = (span for span in self.speech[speaker] if span.end > self.length - _MEMORY)
        kept = [Span(start, min(end, since)) for start, end in old if start < since]
        new = [Span(max(start + origin, since), end + origin) for start, end in found if end + origin > since]
        self.speech[speaker] = close_gaps(kept + new, PAUSE)
