"""From a stretch that the VAD marked to the utterances in it. Positions and lengths are in 5 ms frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from duplex_sim.floor.spans import PAUSE, Span, close_gaps, runs, widened
from duplex_sim.speech import room, sounds
from duplex_sim.speech.background import Background, Noise
from duplex_sim.speech.edges import END, REACH, START, Contrast, Edge, Side, chained_edge, voted_edge
from duplex_sim.speech.frames import SURE, Frames
from duplex_sim.speech.levels import FRAME, SPEECH_RANGE_DB, Mask, from_db, moving_mean
from duplex_sim.speech.voice import Voice

PAUSE_FRAMES = PAUSE // FRAME
SEARCH = 80  # an edge may lie this far outside the stretch

_SHORTEST = 10
_BREATH_DB = 24  # what the VAD marks this far below the rest of an utterance is its speaker breathing
_FAINTEST_DB = 27  # a voice this far below the channel's own speaker is somebody else
_IN_CROWD_DB = -4  # against the speaker's usual peak; anything softer may be one of the crowd
_SOLID_DB = 3  # in noise, the heart of an utterance beats the ceiling by this for 45 ms,
_BRIDGE = 0.8  # or has this probability, which also carries it over a part that the noise hides

_FIRST_SYLLABLE_DB = 10  # below the utterance's peak
_LONGEST_LEAD = 34  # from the start to that syllable; anything longer may be breath, typing or music
_FAINT_LEAD_DB = 17
_LOUD_NOISE_DB = -18
_FOLLOWING = 140
_STARTLED = 30  # a sudden sound can make the VAD sure for this long,
_SUSTAINED = 70  # and only speech for this long
_UNHEARD, _AUDIBLE_DB = 0.5, 24
_SETTLING = 8  # the VAD's delay, and the rise of a syllable


@dataclass(frozen=True)
class Sound:
    span: Span
    likeness: sounds.Likeness
    unsure: list[Span]  # edges that cannot be placed


class Stretch:
    def __init__(
        self, frames: Frames, voice: Voice, background: Background, marked: Mask, span: Span
    ) -> None:
        self._frames, self._voice, self._span = frames, voice, span
        self._window = Span(max(0, span.start - SEARCH), min(len(frames), span.end + SEARCH))
        self._part = slice(*self._window)
        self._background = background
        self._rivalled = bool(voice.rivalled[span.start])

        power = frames.power[self._part]
        self._marked = np.zeros(len(power), dtype=bool)
        self._marked[slice(*span.shifted(-self._window.start))] = marked[slice(*span)]
        self._peak = float(power[self._marked].max())
        for start, end in runs(self._marked):
            if power[start:end].max() < self._peak * from_db(-_BREATH_DB):
                self._marked[start:end] = False
        self._marked &= frames.clear_of_bleed[self._part]

        # Its first half is held against what came before it, and its second against what follows.
        self._middle = (span.start + span.end) // 2
        self._before = self._contrast(background.before(span.start))
        self._after = self._contrast(background.after(span.end))

    def sounds(self) -> Iterator[Sound]:
        for core in self._cores():
            is_audible = self._frames.power[slice(*core)].max() > self._voice.level * from_db(-_FAINTEST_DB)
            if is_audible and core.length >= _SHORTEST and (sound := self._sound(core)):
                yield sound

    def _contrast(self, noise: Noise) -> Contrast:
        return Contrast(self._frames, self._window, noise, self._peak)

    def _cores(self) -> Iterator[Span]:
        """Each is surely all one sound, though that may reach further."""
        origin, middle = self._window.start, self._middle - self._window.start
        halves = zip(self._masks(self._before), self._masks(self._after), strict=True)
        heart, faint, bridge = (np.concatenate([first[:middle], second[middle:]]) for first, second in halves)
        pieces = [piece for piece in runs(heart | faint) if heart[slice(*piece)].any()]
        bridges = runs(bridge & widened(heart, PAUSE_FRAMES, PAUSE_FRAMES)) if bridge.any() else []
        for group in close_gaps(pieces + bridges, PAUSE_FRAMES):
            inside = [piece for piece in pieces if group.holds(piece.start)]
            if inside and np.count_nonzero(heart[slice(*group)]) >= _SHORTEST:
                start, end = inside[0].start + origin, inside[-1].end + origin
                yield Span(max(start, self._span.start - REACH), min(end, self._span.end + REACH))

    def _masks(self, contrast: Contrast) -> tuple[Mask, Mask, Mask]:
        """What is surely the sound, what is part of it if it touches that, and what joins two parts."""
        loud, nothing = self._voice.loud[self._part], np.zeros_like(self._marked)
        if self._rivalled:
            return self._marked & loud, nothing, nothing
        if contrast.is_quiet:
            return self._marked & contrast.sounding, contrast.sounding, nothing
        solid = contrast.in_range & (moving_mean(contrast.ratios, 9).max(axis=1) > from_db(_SOLID_DB))
        bridge = self._frames.probability[self._part] > _BRIDGE
        return self._marked & (solid | (bridge & loud)), nothing, bridge

    def _sound(self, core: Span) -> Sound | None:
        frames = self._frames
        before = self._before if core.start < self._middle else self._after
        after = self._before if core.end <= self._middle else self._after
        start, end = self._edge(START, before, core), self._edge(END, after, core)
        if end.at - start.at < _SHORTEST:
            return None
        in_room = room.falls_slowly(frames, Span(start.at, end.at))
        likeness: sounds.Likeness = "speech"
        if not sounds.is_plain_speech(frames, self._voice, core):
            likeness = sounds.likeness(frames, self._voice, core, self._background.is_clear)
            if likeness == "speech" and (start.is_drowned or end.is_drowned or self._is_noise(core, after)):
                likeness = "perhaps"
        is_soft = frames.level[slice(*core)].max() < self._voice.level * from_db(_IN_CROWD_DB)
        in_crowd = self._voice.crowded[core.start] or self._voice.in_loud_crowd[core.start]
        if likeness == "speech" and is_soft and in_crowd:
            likeness = "perhaps"
        if likeness == "speech":
            start = self._after_music(self._without_lead(start, end.at, in_room), end.at)
        if in_room:
            direct = room.end_of_direct_sound(frames, Span(start.at, end.at), after.noise, after.is_quiet)
            end = Edge(direct) if direct < end.at else end
        unsure = [edge.unsure for edge in (start, end) if edge.unsure]
        return Sound(Span(start.at, end.at), likeness, unsure) if start.at < end.at else None

    def _is_noise(self, core: Span, after: Contrast) -> bool:
        """Whether the VAD was only startled, as by the first note of loud music or one voice in a crowd."""
        level, probability = self._frames.level, self._frames.probability
        if np.count_nonzero(probability[core.start : core.end + _SETTLING] > SURE) >= _STARTLED:
            return False
        following = slice(core.end, core.end + _FOLLOWING)
        audible = level[following] > self._voice.level * from_db(-SPEECH_RANGE_DB)
        goes_on = np.count_nonzero(audible & (probability[following] < _UNHEARD)) > _FOLLOWING / 2
        return bool(goes_on or after.noise.top > self._voice.level * from_db(_LOUD_NOISE_DB))

    def _edge(self, side: Side, contrast: Contrast, core: Span) -> Edge:
        if not contrast.is_quiet:
            return voted_edge(side, self._frames, contrast, core, self._rivalled)
        if side is START:
            return chained_edge(side, contrast, core.start, self._span.start - REACH)
        return chained_edge(side, contrast, core.end, self._span.end + REACH)

    def _without_lead(self, start: Edge, end: int, in_room: bool) -> Edge:
        """A sound too short to be taken for background may run straight into the first word."""
        level, probability = self._frames.level[start.at : end], self._frames.probability[start.at : end]
        first = int(np.argmax(level > level.max() * from_db(-_FIRST_SYLLABLE_DB)))
        if _LONGEST_LEAD < first < len(level) - _SHORTEST:
            heard = probability[_SETTLING:first]
            is_faint = np.sort(level[: first - _SETTLING])[-4] < level.max() * from_db(-_FAINT_LEAD_DB)
            if np.sort(heard)[len(heard) // 2] < 0.35 or (is_faint and heard.mean() < 0.95):
                lead = Noise.of(self._frames, slice(start.at, start.at + first - _SETTLING))
                rest = Span(start.at + first, end)
                return voted_edge(START, self._frames, self._contrast(lead), rest, rivalled=True)
            if heard.mean() < 0.85:
                return Edge(start.at, Span(start.at, start.at + first))
        woke = int(np.argmax(probability > SURE))
        if woke > _LONGEST_LEAD and self._background.is_ever_loud and not (start.unsure or in_room):
            return Edge(start.at, Span(start.at, start.at + woke))
        return start

    def _after_music(self, start: Edge, end: int) -> Edge:
        """Hold music may be as loud as the reply that it runs into, and only the VAD tells them apart."""
        level, probability = self._frames.level[start.at : end], self._frames.probability[start.at : end]
        sure = runs(probability > SURE, joining=_LONGEST_LEAD // 2)
        woke = next((span.start for span in sure if span.length > _SUSTAINED), 0)
        audible = level[:woke] > level.max(initial=0) * from_db(-_AUDIBLE_DB)
        if np.count_nonzero(audible & (probability[:woke] < _UNHEARD)) <= _LONGEST_LEAD:
            return start
        return Edge(start.at, Span(start.at, start.at + woke))
