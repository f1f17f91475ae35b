"""From the network's chances to a channel's utterances, its doubts and its quality."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps, gaps, runs, touching
from duplex_sim.speech.dropouts import dropouts
from duplex_sim.speech.levels import FRAME, SPEECH_RANGE_DB, Margins, Mask, Powers, from_db, to_db
from duplex_sim.speech.network import MASKED, MUSIC, VOICES
from duplex_sim.speech.vad import FRAMES_PER_STEP, VAD_RATE, VAD_STEP, Floats
from duplex_sim.timebase import RATE, from_ms, from_s, to_ms

STEP = VAD_STEP * RATE // VAD_RATE  # in samples of the clock, as are all lengths here
GRID = math.lcm(FRAME, STEP)  # the network's steps and the 5 ms frames both begin at the multiples of this
_HOP = STEP // FRAMES_PER_STEP

HIDDEN_EDGE = "background sound hides where speech starts or ends"
UNCLEAR_SOUND = "a sound may or may not be speech"
SECOND_VOICE = "a second voice is nearly as loud as the speaker's"
LOUD_NOISE = "the background is nearly as loud as the speaker"
LOUD_ECHO = "echo of the other speaker is nearly as loud as the speaker"
NOT_SPEECH = "the channel is loud, but holds no speech"

# These are round values. _POSSIBLE, _SURE and _WIDEST_EDGE were chosen on the tuning split of training/.
_LIKELY = 0.5  # an utterance lasts while its chance is over this, and must reach _SURE
_POSSIBLE, _SURE = 0.3, 0.75  # a stretch whose chance is between these is in doubt,
_WIDEST_EDGE = from_ms(150)  # if it is longer than this
_CONCEIVABLE = 0.05  # speech is conceivable where its chance is over this
_MASKED = 0.6

_REACH = from_ms(250)  # the furthest that the level moves an edge
_SLACK = from_ms(45)  # the network's own precision
_CLEAN_DB = 70  # a frame this far below an utterance's peak counts as digital silence
_QUIET = from_ms(100)  # a line is quiet if nothing is loud for this long beyond an edge
_ALIGNMENT_DB = 0.5  # our frames straddle those in which an utterance's edge was just loud enough

_ECHO_STRENGTH = 0.25  # from here on, the other channel is said to have an echo in this one
_LOUD_ECHO_DB = -4  # its peaks, against the mean level of the channel's own speech
_LOUD_DB = -32  # of full scale
SILENCE_DB = -100.0  # stands for digital silence


@dataclass(frozen=True)
class Bleed:
    """The other speaker's voice in this channel, as crosstalk or echo."""

    delay_ms: int
    gain_db: float


@dataclass(frozen=True)
class Quality:
    """Levels are mean powers, in dB of full scale."""

    speech_db: float | None = None  # None when nobody spoke, or a script did
    background_db: float | None = SILENCE_DB  # None when the speaker never stopped
    voices: bool = False
    music: bool = False
    loud_without_speech: bool = False


@dataclass(frozen=True)
class ChannelSpeech:
    spans: list[Span]  # the best reading
    doubts: list[Doubt]  # where it may be wrong, whether it says speech or silence
    quality: Quality
    bleed: Bleed | None
    natural_ends: Sequence[int] = ()  # of the utterances that die away, and were not broken off
    broken_ends: Sequence[int] = ()  # of those that stop dead in the middle of a word
    levels_db: Sequence[float] = ()  # the mean power of each utterance
    dropouts: Sequence[Span] = ()


@dataclass(frozen=True)
class Heard:
    """All that is known of one channel."""

    power: Powers  # of each 5 ms frame
    margins: Margins  # which place an abrupt edge inside its frame
    chances: Floats  # the network's outputs for each step
    echo: Floats  # for each step: the echo's strength, its lag in hops, and the level of its source in dB

    def after(self, position: int) -> "Heard":
        frame, step = position // FRAME, position // STEP
        return Heard(self.power[frame:], self.margins[frame:], self.chances[step:], self.echo[step:])

    @cached_property
    def _chance(self) -> Floats:
        """Of speech, for each hop."""
        return self.chances[:, :FRAMES_PER_STEP].ravel()

    def utterances(self, since: int = 0) -> list[Span]:
        """Those that end after `since`."""
        chance = self._chance
        if chance[max(0, since - _REACH) // _HOP :].max(initial=0) <= _LIKELY:
            return []
        recent = (span for span in _over(chance, _LIKELY, _SURE) if span.end + _REACH + PAUSE > since)
        found = close_gaps((self._by_level(span, chance) for span in recent), PAUSE)
        return [span for span in found if span.end > since]

    def _by_level(self, span: Span, chance: Floats) -> Span:
        """On a clean line an utterance is what lies within 35 dB of its peak, which is exact to the sample.

        Beside digital silence that level may put an edge wherever the network finds speech conceivable.
        Elsewhere it may be a breath or a room's ringing, so it only refines the network's edge, and in
        noise it is not used at all.
        """
        power = self.power
        peak = power[span.start // FRAME : span.end // FRAME + 1].max(initial=0)
        line, reach = peak * from_db(-SPEECH_RANGE_DB - _ALIGNMENT_DB), _REACH // FRAME
        first = max(0, span.start - _REACH) // _HOP
        conceivable = first + (chance[first : (span.end + _REACH) // _HOP] > _CONCEIVABLE).nonzero()[0]
        start, end = span.start // FRAME, span.end // FRAME
        if power[max(0, start - reach) : start + 1].min() < peak * from_db(-_CLEAN_DB):
            start = int(conceivable[0]) * _HOP // FRAME
        if power[end - 1 : end + reach].min() < peak * from_db(-_CLEAN_DB):
            end = (int(conceivable[-1]) + 1) * _HOP // FRAME
        start, end = max(0, start - _SLACK // FRAME), end + _SLACK // FRAME
        loud = (start + (power[start:end] > line).nonzero()[0]).tolist()
        onset, stop = span
        if loud and power[max(0, start - _QUIET // FRAME) : start].max(initial=0) <= line:
            onset = loud[0] * FRAME + int(self.margins[loud[0], 0])
        if loud and power[end : end + _QUIET // FRAME].max(initial=0) <= line:
            stop = (loud[-1] + 1) * FRAME - int(self.margins[loud[-1], 1])
        return Span(onset, stop) if onset < stop else span

    def bleed(self) -> Bleed | None:
        strength, lag, source_db = self.echo.T
        is_echo = (strength > _ECHO_STRENGTH) & (self.chances[:, :FRAMES_PER_STEP].max(axis=1) < _POSSIBLE)
        steps = (
            is_echo & (source_db > source_db.max(initial=SILENCE_DB, where=source_db != 0) - 20)
        ).nonzero()[0]
        if len(steps) * STEP < from_ms(300):
            return None
        frames = (steps * STEP // FRAME)[:, None] + np.arange(STEP // FRAME)
        # The source's level is the peak of 8 ms frames. A peak of our shorter ones would be higher.
        peaks = ((self.power[frames][:, 1:] + self.power[frames][:, :-1]) / 2).max(axis=1)
        gain_db = np.median(to_db(peaks) - source_db[steps])
        if gain_db > 0 and source_db[steps].max() + gain_db > to_db(self.power).max() - 10:
            return None  # this channel is the source, and the other holds its faint copy
        return Bleed(to_ms(int(np.median(lag[steps])) * _HOP), round(float(gain_db), 1))

    def result(self, lead: int = 0) -> ChannelSpeech:
        """The first `lead` samples are not part of the recording."""
        spans, bleed = self.utterances(), self.bleed()
        echoes = self._echoes(bleed, SILENCE_DB + 20)
        loud = runs((self.power > from_db(_LOUD_DB)) & ~self._mask(echoes), FRAME, joining=PAUSE // FRAME)
        quality = self._quality(spans, echoes, loud)
        doubts = [*self._unsure(), *self._masked(), *self._under_echo(spans, bleed, quality)]
        if quality.loud_without_speech:
            spans, doubts = [], [Doubt(span, NOT_SPEECH) for span in loud]

        def placed(span: Span) -> Span:
            return Span(max(0, span.start - lead), max(0, span.end - lead))

        natural = [span.end - lead for span in spans if self._dies_away(span)]
        broken = [span.end - lead for span in spans if self._stops_dead(span)]
        doubts = sorted(Doubt(placed(span), reason) for span, reason in doubts)
        levels = [
            _mean_db(self.power[start // FRAME : end // FRAME + 1]) or SILENCE_DB for start, end in spans
        ]
        holes = [placed(hole) for turn in close_gaps(spans, BREATH) for hole in dropouts(self.power, turn)]
        return ChannelSpeech(list(map(placed, spans)), doubts, quality, bleed, natural, broken, levels, holes)

    def _dies_away(self, span: Span) -> bool:
        """Whether its last 40 ms are 18 dB below its last words, as at the end of a finished sentence."""
        power = self.power[max(span.start, span.end - from_ms(600)) // FRAME : span.end // FRAME]
        tail = from_ms(40) // FRAME
        return len(power) > tail and bool(power[-tail:].mean() < power.max() * from_db(-18))

    def _stops_dead(self, span: Span) -> bool:
        """Whether a voice falls by 35 dB within 10 ms from near its peak. No mouth closes that fast."""
        last = span.end // FRAME
        ending = self.power[max(0, last - from_ms(110) // FRAME) : max(1, last - 2)]
        if ending.max() < ending.min() * from_db(2):  # a beep stops dead too, but no voice is this level
            return False
        peak = float(self.power[max(span.start // FRAME, last - from_ms(600) // FRAME) : last + 1].max())
        first = max(0, last - 6)
        near: list[float] = self.power[first : last + 11].tolist()  # NumPy is slow with so few numbers
        for frame in range(2, min(last + 3, len(self.power) - 8) - first):
            before, after = sum(near[frame - 2 : frame]) / 2, max(near[frame + 2 : frame + 8])
            if before > peak * from_db(-12) and after < before * from_db(-35):
                return True
        return False

    def _unsure(self) -> Iterator[Doubt]:
        chance = self._chance
        sure = _over(chance, _SURE, _SURE)
        for possible in _over(chance, _POSSIBLE, _LIKELY):
            reason = HIDDEN_EDGE if touching(sure, possible) else UNCLEAR_SOUND
            for start, end in gaps(sure, possible):
                if end - start > _WIDEST_EDGE:  # with slack, since the level may have moved the edge
                    yield Doubt(Span(start - _SLACK, end + _SLACK), reason)

    def _masked(self) -> Iterator[Doubt]:
        for start, end in runs(self.chances[:, MASKED] > _MASKED, joining=from_s(2) // STEP):
            if (end - start) * STEP >= from_s(1):
                reason = SECOND_VOICE if self.chances[start:end, VOICES].mean() > 0.5 else LOUD_NOISE
                yield Doubt(Span(start * STEP, end * STEP), reason)

    def _echoes(self, bleed: Bleed | None, over_db: float) -> list[Span]:
        """Where the echo is louder than that."""
        if bleed is None:
            return []
        strength, _, source_db = self.echo.T
        return runs((strength > 0) & (source_db + bleed.gain_db > over_db), STEP, joining=PAUSE // STEP)

    def _under_echo(self, spans: list[Span], bleed: Bleed | None, quality: Quality) -> Iterator[Doubt]:
        """The speaker could be talking under a loud echo. If they had stopped, the gap before it is clear."""
        if quality.speech_db is None:
            return
        for start, end in self._echoes(bleed, quality.speech_db + _LOUD_ECHO_DB):
            was_speaking = touching(spans, Span(start - _QUIET, start + _QUIET))
            if (start := max(0, start - _QUIET) if was_speaking else start + _QUIET) < end:
                yield Doubt(Span(start, end), LOUD_ECHO)

    def _quality(self, spans: list[Span], echoes: list[Span], loud: list[Span]) -> Quality:
        # Near speech there may be breath or a room's ringing, and at the very end a word that has only begun.
        length = len(self.power) * FRAME
        near = [Span(start - from_ms(200), end + from_ms(500)) for start, end in [*spans, *echoes]]
        background = (~self._mask([*near, Span(length - PAUSE, length)])).nonzero()[0]
        speech_db, background_db = _mean_db(self.power[self._mask(spans)]), _usual_db(self.power[background])
        audible = background[self.power[background] > from_db((speech_db or 0) - SPEECH_RANGE_DB)]
        voices = music = False
        if len(audible) * FRAME >= from_s(1):
            voices, music = self.chances[audible * FRAME // STEP][:, [VOICES, MUSIC]].mean(axis=0) > 0.5
        # A word after long hold music is still speech, so no more than 5 s of the loud time is counted.
        loud_time, spoken = (sum(span.length for span in each) for each in (loud, spans))
        is_wordless = loud_time >= from_ms(500) and spoken < min(loud_time, from_s(5)) / 10
        return Quality(speech_db, background_db, bool(voices), bool(music), is_wordless)

    def _mask(self, spans: Sequence[Span]) -> Mask:
        mask = np.zeros(len(self.power), dtype=bool)
        for start, end in spans:
            mask[max(0, start) // FRAME : -(-end // FRAME)] = True
        return mask


def talks_through(user: Sequence[Span], agent: Sequence[Span]) -> Iterator[Doubt]:
    """A television as loud as the user sounds like them, but no caller talks over most of a whole call."""
    call = Span(0, max((span.end for span in [*user[-1:], *agent[-1:]]), default=0))
    said, heard = (sum(span.length for span in each) for each in (user, agent))
    both = sum(span.overlap(other) for span in user for other in touching(agent, span))
    if both > max(from_s(5), 0.6 * heard) and said > 0.7 * call.length and heard > 0.25 * call.length:
        yield Doubt(call, SECOND_VOICE)


def _over(chance: NDArray[np.float32], least: float, peak: float) -> list[Span]:
    """The runs of hops over `least` that reach `peak`, without their short pauses."""
    found = (run for run in runs(chance > least) if chance[run.start : run.end].max() >= peak)
    return close_gaps((Span(start * _HOP, end * _HOP) for start, end in found), PAUSE)


def _usual_db(power: Powers) -> float | None:
    """The median second, so that one door or missed word does not make a quiet line a noisy one."""
    if len(power) * FRAME < from_ms(100):
        return None
    seconds = sorted(np.array_split(power, -(-len(power) * FRAME // RATE)), key=np.mean)
    return _mean_db(seconds[(len(seconds) - 1) // 2])


def _mean_db(power: Powers) -> float | None:
    return max(SILENCE_DB, round(float(to_db(power.mean(keepdims=True))[0]), 1)) if len(power) else None
