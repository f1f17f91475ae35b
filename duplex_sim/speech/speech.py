"""From a channel's features to its utterances: the VAD says whether, and level says when."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from duplex_sim.floor.spans import PAUSE, Doubt, Span, close_gaps, runs, touching
from duplex_sim.speech.background import Background
from duplex_sim.speech.features import Features
from duplex_sim.speech.frames import Frames
from duplex_sim.speech.levels import FRAME, SPEECH_RANGE_DB, Mask, Powers, from_db
from duplex_sim.speech.sounds import missed_words, murmurs
from duplex_sim.speech.utterances import PAUSE_FRAMES, SEARCH, Sound, Stretch
from duplex_sim.speech.voice import Voice, find_voice, usual_peak

HIDDEN_EDGE = "background sound hides where speech starts or ends"
UNCLEAR_SOUND = "a sound may or may not be speech"
FAINT_VOICE = "a faint voice may be someone else's"
CROWD = "a voice may be one of the crowd behind the speaker"
SECOND_VOICE = "a second voice is nearly as loud as the speaker's"

# Lengths are in 5 ms frames.
_BEFORE, _AFTER = 40, 160  # around a sound, this much of what the other speaker does is looked at
_LONGEST_HIDDEN, _FILLED = 180, 0.3
_TALKED_THROUGH = 0.85
_LONGEST_LEAD, _STRESSED_DB = 30, -5  # from an utterance's start to its first syllable this loud
_LONGEST_BACKCHANNEL, _SHORTEST_TURN = 200, 100


@dataclass(frozen=True)
class Speech:
    spans: list[Span] = field(default_factory=list)  # the best reading
    doubts: list[Doubt] = field(default_factory=list)  # where it may be wrong, whether speech or silence
    has_second_voice: bool = False


def find_speech(features: Features, bleed: Powers | None = None, since: int = 0) -> list[Span]:
    """The utterances that the VAD heard after `since`. `bleed` is the power that is not this speaker's."""
    return speech_of(Frames(features, bleed), since=since).spans


def speech_of(
    frames: Frames, other_talks: Mask | None = None, since: int = 0, may_be_ambience: bool = False
) -> Speech:
    """Knowing when the other speaker talks, it can tell a second voice, and keep more of what is unclear."""
    if not (level := usual_peak(frames, may_be_ambience)):
        return Speech()
    voice = find_voice(frames, level, other_talks)
    spans, doubts = [], [(section, SECOND_VOICE) for section in voice.contested]
    unclear = [(stretch, FAINT_VOICE) for stretch in voice.faint]
    for sound in _sounds(frames, voice, since // FRAME):
        if sound.likeness == "speech":
            spans.append(sound.span)
            doubts += [(edge, HIDDEN_EDGE) for edge in sound.unsure]
        elif sound.likeness != "no":
            unclear.append((sound.span, UNCLEAR_SOUND))
            if sound.likeness == "perhaps" and _is_talked_through(sound.span, other_talks):
                spans.append(sound.span)
    spans += [span for span, _ in unclear if _begins_a_turn(span, other_talks)]
    if other_talks is not None:
        spans = close_gaps(spans, PAUSE_FRAMES)

        def is_wanted(span: Span) -> bool:
            return not touching(spans, span) and _is_talked_through(span, other_talks)

        for murmur in murmurs(frames, voice, is_wanted):
            unclear.append((murmur, UNCLEAR_SOUND))
            insort(spans, murmur)
        doubts += [(span, CROWD) for span in _may_be_crowd(spans, frames, voice, other_talks)]
        spans += _hidden_pauses(close_gaps(spans, PAUSE_FRAMES), frames, level, other_talks)
    return Speech(
        close_gaps((_in_samples(span, frames) for span in spans), PAUSE),
        sorted(Doubt(Span(start * FRAME, end * FRAME), reason) for (start, end), reason in doubts + unclear),
        has_second_voice=bool(voice.faint or voice.rivalled.any() or voice.crowded.any()),
    )


def _sounds(frames: Frames, voice: Voice, since: int) -> Iterator[Sound]:
    background, marked = Background(frames, voice), voice.voiced | missed_words(frames, voice)
    for span in runs(marked, joining=PAUSE_FRAMES):
        if span.end + SEARCH > since:
            yield from Stretch(frames, voice, background, marked, span).sounds()


# An unclear sound counts as speech in two places, where it interrupts nobody. It stays in doubt.


def _is_talked_through(span: Span, other_talks: Mask | None) -> bool:
    if other_talks is None or span.length > _LONGEST_BACKCHANNEL:
        return False
    return bool(other_talks[max(0, span.start - _BEFORE) : span.end + _AFTER].mean() > _TALKED_THROUGH)


def _begins_a_turn(span: Span, other_talks: Mask | None) -> bool:
    if other_talks is None or span.length < _SHORTEST_TURN:
        return False
    return not other_talks[span.start : span.start + _SHORTEST_TURN].any()


def _may_be_crowd(spans: list[Span], frames: Frames, voice: Voice, other_talks: Mask) -> Iterator[Span]:
    """One of a loud crowd can be as loud as the speaker, but takes no notice of the other speaker's turns."""
    for start, end in (span for span in spans if voice.in_loud_crowd[span.start]):
        stressed = frames.level[start:end] > voice.level * from_db(_STRESSED_DB)
        lead, tail = int(stressed.argmax()), int(stressed[::-1].argmax())
        if other_talks[start : min(end, start + _LONGEST_BACKCHANNEL)].mean() > _TALKED_THROUGH:
            yield Span(start, end)
        if lead > _LONGEST_LEAD:
            yield Span(start, start + lead)
        if tail > 2 * _LONGEST_LEAD and other_talks[end - 1]:
            yield Span(end - tail, end)


def _hidden_pauses(spans: list[Span], frames: Frames, level: float, other_talks: Mask) -> Iterator[Span]:
    """A short pause that is full of breath or noise may be none, so it ends no utterance."""
    for before, after in pairwise(spans):
        if after.start - before.end < _LONGEST_HIDDEN:
            pause = slice(before.end, after.start)
            filled = frames.level[pause] > level * from_db(-SPEECH_RANGE_DB)
            if filled.mean() > _FILLED and not other_talks[pause].any():
                yield Span(before.end, after.start)


def _in_samples(span: Span, frames: Frames) -> Span:
    """Whole frames alone would make every cut 2.5 ms late, on average."""
    lead, tail = int(frames.margins[span.start, 0]), int(frames.margins[span.end - 1, 1])
    return Span(span.start * FRAME + lead, span.end * FRAME - tail)
