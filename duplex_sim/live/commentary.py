"""What to tell the person while they talk. It is provisional: the scores come from the recording."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.ma

from duplex_sim.audio.samples import Samples
from duplex_sim.engine.callers.interface import Tick
from duplex_sim.floor.events import UNFINISHED, Event, Speaker, Track, find_events
from duplex_sim.floor.spans import PAUSE, Span, close_gaps
from duplex_sim.floor.withheld import Doubts, withhold
from duplex_sim.recording.format import Cleared, Entry, Glitch, Marked, TextArrived, Underrun
from duplex_sim.scoring.live import GLITCHES, echo_warning, glitch_doubts
from duplex_sim.scoring.timing import find_replies
from duplex_sim.speech import Bleed, SpeechTracker
from duplex_sim.timebase import from_ms, from_s, to_ms

SILENT_DB = -60.0

_SETTLED = from_s(2.5)  # by then a backchannel can be told from a turn, and an echo from the user
_OPEN = from_s(3)  # speech older than this is not looked at again
_OLDEST_EVENT = from_s(60)  # older events are not reported, since the follower has dropped their context
_SAME_EVENT = from_ms(400)  # a later look may move an event's start this far
_WORDS_WAIT = from_s(1)  # for the next piece of the agent's text
_WORDS_LINE = 200  # characters
_MUTED_AFTER = from_s(3)
_WARN_EVERY = from_s(10)  # on a busy machine, glitches would bury the conversation
_FALL_DB = 1.0  # for each tick; a meter that fell at once would flicker
_KEPT = 500  # of each kind of recent happening

_NAMES: dict[Speaker, str] = {"user": "you", "agent": "agent"}


@dataclass(frozen=True)
class Notice:
    at: int
    who: str  # you, agent, mark or warning
    text: str


class Follower:
    """Keeps the last two minutes of both speakers' speech up to date."""

    def __init__(self) -> None:
        self.length = self._looked = 0
        self.speech: dict[Speaker, list[Span]] = {"user": [], "agent": []}
        self.echo: Bleed | None = None
        self._trackers = {speaker: SpeechTracker(speaker=speaker) for speaker in self.speech}

    def feed(self, said: Samples, heard: Samples) -> None:
        self._trackers["user"].feed(said, heard)
        self._trackers["agent"].feed(heard, said)
        self.length += len(said)

    def look(self) -> None:
        since, self._looked = max(0, self._looked - _OPEN), self.length
        self.echo = self._trackers["user"].bleed() or self.echo
        for speaker, tracker in self._trackers.items():
            tracker.catch_up()
            old = (span for span in self.speech[speaker] if span.end > self.length - 2 * _OLDEST_EVENT)
            kept = [Span(start, min(end, since)) for start, end in old if start < since]
            new = [Span(max(start, since), end) for start, end in tracker.speech(since)]
            self.speech[speaker] = close_gaps(kept + new, PAUSE)


class Commentary:
    def __init__(self) -> None:
        self.follower = Follower()
        self.levels_db: dict[Speaker, float] = {"user": SILENT_DB, "agent": SILENT_DB}
        self.unsettled: list[Notice] = []  # the latest events, which may yet turn out to be something else
        self.latency_ms: int | None = None  # of the last reply
        self.words: Notice | None = None  # the agent's, while more may come
        self.echoes = False
        self._words_came = 0
        self._utterance = -1
        self._notices: list[Notice] = []
        self._told: deque[Event] = deque(maxlen=_KEPT)
        self._cuts: deque[int] = deque(maxlen=_KEPT)
        self._dry: deque[Span] = deque(maxlen=_KEPT)
        self._glitches: deque[Glitch] = deque(maxlen=_KEPT)
        self._quiet_until: dict[str, int] = {}  # by kind of glitch
        self._may_be_muted = True

    @property
    def now(self) -> int:
        return self.follower.length

    @property
    def floor(self) -> str:
        speaking = [
            _NAMES[speaker]
            for speaker, spans in self.follower.speech.items()
            if spans and self.now - spans[-1].end < PAUSE
        ]
        return "both" if len(speaking) == 2 else speaking[0] if speaking else "nobody"

    def add(self, tick: Tick) -> None:
        self.follower.feed(tick.said, tick.heard)
        for speaker, frame in zip(_NAMES, (tick.said, tick.heard), strict=True):
            level_db = 10 * float(np.log10(np.square(frame).mean() + 1e-12))
            self.levels_db[speaker] = max(SILENT_DB, level_db, self.levels_db[speaker] - _FALL_DB)
        if tick.said.any():
            self._may_be_muted = False
        elif self._may_be_muted and self.now >= _MUTED_AFTER:
            self._may_be_muted = False
            self._warn(
                "The microphone gives only zeros. Is it muted, or is this terminal not allowed to use it?"
            )
        for entry in tick.news:
            self._note(entry)

    def look(self, last: bool = False) -> list[Notice]:
        """What there is to say since the look before."""
        self.follower.look()
        if not self.echoes and (warning := echo_warning(self.follower.echo)):
            self.echoes = True
            self._warn(warning)
        if last or self.now - self._words_came >= _WORDS_WAIT:
            self._end_words()
        self.unsettled = []
        for event, notice in self._new_events():
            if last or self.now >= _settles_at(event):
                self._told.append(event)
                self._notices.append(notice)
            else:
                self.unsettled.append(notice)
        notices, self._notices = self._notices, []
        return sorted(notices, key=lambda notice: notice.at)

    def _new_events(self) -> Iterator[tuple[Event, Notice]]:
        speech = self.follower.speech
        dry = [span for span in self._dry if span.end > self.now - _OLDEST_EVENT]
        agent = Track(close_gaps(speech["agent"], PAUSE, dry), self.now, self._cuts)
        doubts = Doubts(clock=glitch_doubts(self._glitches))
        events = withhold(find_events(Track(speech["user"], self.now), agent), doubts)
        latencies = {r.speech.start: to_ms(r.speech.start - r.user_end) for r in find_replies(events)}
        self.latency_ms = latencies[max(latencies)] if latencies else self.latency_ms
        for event in events:
            if (
                event.kind in ("listen", "overlap")
                or event.withheld == UNFINISHED
                or event.span.start < self.now - _OLDEST_EVENT
            ):
                continue
            if not any(_is_same(event, told) for told in self._told):
                text: str = event.kind
                if event.kind == "yield" and event.latency is not None:
                    text += f" after {to_ms(event.latency)} ms"
                elif event.speaker == "agent" and event.span.start in latencies:
                    text += f", latency {latencies[event.span.start]} ms"
                yield event, Notice(event.span.start, _NAMES[event.speaker], text)

    def _note(self, entry: Entry) -> None:
        match entry:
            case TextArrived():
                if entry.utterance != self._utterance or (self.words and len(self.words.text) > _WORDS_LINE):
                    self._end_words()
                so_far = self.words or Notice(entry.start, "agent", "")
                self.words = Notice(so_far.at, "agent", so_far.text + entry.text)
                self._utterance, self._words_came = entry.utterance, self.now
            case Cleared(cut=True):
                self._cuts.append(entry.at)
            case Underrun():
                self._dry.append(Span(entry.at, entry.end))
            case Marked():
                self._notices.append(Notice(entry.at, "mark", "marked"))
            case Glitch():
                self._glitches.append(entry)
                if self.now >= self._quiet_until.get(entry.kind, 0):
                    self._quiet_until[entry.kind] = self.now + _WARN_EVERY
                    self._warn(f"{GLITCHES[entry.kind]}.")

    def _end_words(self) -> None:
        if self.words and (text := " ".join(self.words.text.split())):
            self._notices.append(Notice(self.words.at, "agent", f'"{text}"'))
        self.words = None

    def _warn(self, text: str) -> None:
        self._notices.append(Notice(self.now, "warning", text))


def _settles_at(event: Event) -> int:
    """Keeping the floor through an interruption is sure only when that has ended."""
    return (event.span.end if event.kind == "continue" else event.span.start) + _SETTLED


def _is_same(one: Event, other: Event) -> bool:
    alike = (one.kind, one.speaker) == (other.kind, other.speaker)
    return alike and abs(one.span.start - other.span.start) < _SAME_EVENT
