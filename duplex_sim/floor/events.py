"""The floor rules: from two speakers' utterances to what each of them did. They need no script or words.

Every utterance lies in exactly one act of its speaker, which is a `take_turn`, an `interrupt` or a
`backchannel`. The first two are turns, and span all that the speaker says until the floor changes hands.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from duplex_sim.floor.spans import PAUSE, Span, first_from, gaps, holding, touching
from duplex_sim.timebase import from_ms

Speaker = Literal["user", "agent"]
EventKind = Literal["listen", "backchannel", "interrupt", "take_turn", "yield", "continue", "overlap"]
Speech = Mapping[Speaker, Sequence[Span]]

OTHER: dict[Speaker, Speaker] = {"user": "agent", "agent": "user"}

BREATH = from_ms(700)  # a speaker who is back sooner than this never gave way
REPLY_PAUSE = from_ms(2000)  # an opener such as "Sure." and what follows within this are one reply
LONGEST_BACKCHANNEL = from_ms(1050)
LONGEST_HUM = from_ms(600)  # "mm-hm", "okay" and "right" are shorter, and "Which day?" is longer
_BLIP = from_ms(240)  # no word is this short
_QUICKEST_STOP = from_ms(150)  # nobody reacts to a sound sooner
_QUICKEST_REPLY = from_ms(80)  # an agent that is back sooner was going on anyway
_AWAITED = from_ms(900)  # an agent that is silent this long is waiting, not between two sentences
_TURN_PAUSE = from_ms(1400)  # a speaker who goes on within this still held the floor
_SHORT_REACTION = from_ms(1000)  # a stop within this of a short remark's start is a response to it
_FALSE_START = from_ms(900)  # a short remark this close before an interruption is its first word
_GAVE_WAY = from_ms(2000)  # coming back after this long is a new interruption, not a failed yield
_LAST_SYLLABLE = from_ms(200)  # and so is coming back this near to the other's end
_SHORTEST_LISTEN = from_ms(500)

UNFINISHED = "the recording ends before the sound does"


@dataclass(frozen=True)
class Event:
    kind: EventKind
    speaker: Speaker
    span: Span
    latency: int | None = None  # samples
    withheld: str | None = None  # why the audio cannot support a latency, or a backchannel
    opening_end: int | None = None  # of the words with which an interruption won the floor

    @property
    def opening(self) -> Span:
        """The part of a turn that broke in on the other speaker."""
        return Span(self.span.start, self.opening_end or self.span.end)


@dataclass(frozen=True)
class Track:
    """One speaker's part in a recording."""

    speech: Sequence[Span]
    length: int  # of the recording
    cuts: Sequence[int] = ()  # where queued audio was dropped, which no breath does
    natural_ends: Collection[int] = ()  # of the utterances that were finished, and not broken off
    broken_ends: Collection[int] = ()  # of those whose sound stops dead in the middle of a word
    # What a script or the words tell. Other speech is judged by its length and timing.
    turns: Sequence[Span] = ()  # meant as a turn, however short
    no_turns: Sequence[Span] = ()  # a hum or a grunt, whatever follows it

    def is_cut(self, span: Span) -> bool:
        """Whether a cut came in the span, or in the breath after it."""
        following = first_from(self.speech, span.end)
        until = min(span.end + BREATH, following.start if following else self.length)
        return any(span.start < cut <= until for cut in self.cuts)

    def is_broken_off(self, span: Span) -> bool:
        """Whether the log or the sound shows that the speaker had more to say."""
        return span.end in self.broken_ends or self.is_cut(span)

    def stop_for(self, cut_in: Span, within: int = 0, patience: int | None = None) -> int | None:
        """Where this speaker stops for good because of `cut_in`, if they do.

            speech  ======= ===|            ====
            cut_in       ============
                         |-----| time to yield

        They must stay stopped for longer than a breath, and until `cut_in` ends or `patience` runs out.
        A stop after `cut_in` has ended counts when it comes `within` that long of its start.
        """
        last_chance = max(cut_in.end, cut_in.start + max(within, _SHORT_REACTION))
        for span in touching(self.speech, Span(cut_in.start, last_chance)):
            if span.end > last_chance:
                return None
            following = first_from(self.speech, span.end)
            if following is None:
                return span.end if self.length - span.end >= PAUSE else None  # else the recording stopped
            silent = following.start - span.end
            waited = following.start >= cut_in.end
            if patience is not None:
                waited = following.start >= cut_in.end - _LAST_SYLLABLE or silent >= patience
            if waited and (silent >= BREATH or self.is_cut(span)):
                return span.end
        return None


def find_events(user: Track, agent: Track) -> list[Event]:
    tracks: dict[Speaker, Track] = {"user": user, "agent": agent}
    speech = {speaker: track.speech for speaker, track in tracks.items()}
    floor = _Floor(tracks)
    for span, speaker in sorted((span, speaker) for speaker, spans in speech.items() for span in spans):
        floor.add(speaker, span)
    events = [*floor.turns, *floor.others, *_listening(speech, floor.turns), *_overlaps(speech)]
    return sorted(events, key=lambda event: (event.span.start, event.kind, event.speaker))


class _Floor:
    """Takes utterances in the order of their starts, and follows who holds the floor."""

    def __init__(self, tracks: Mapping[Speaker, Track]) -> None:
        self._tracks = tracks
        self.turns: list[Event] = []  # those that won the floor; the last one grows until it is lost
        self.others: list[Event] = []
        self._handled: dict[Speaker, int] = {"user": 0, "agent": 0}  # speech before this is accounted for

    def add(self, speaker: Speaker, span: Span) -> None:
        if span.start < self._handled[speaker]:
            return
        if not self.turns:
            return self._take_turn(speaker, span, None)
        turn = self.turns[-1]
        was_talked_over = self._handled[OTHER[speaker]] > turn.span.end or holding(
            self._tracks[OTHER[speaker]].speech, turn.span.end
        )
        if (
            turn.speaker == speaker
            and was_talked_over
            and (stop := self._talked_on_until(speaker, turn.span, span))
        ):
            self._take_turn(speaker, span, span.start - stop)
        elif turn.speaker == speaker and self._starts_afresh(turn, span):
            self._take_turn(speaker, span, None)
        elif turn.speaker == speaker:
            self._hold_until(span.end)
        elif span.start < turn.span.end or self._is_inside_turn(speaker, span, turn.span):
            self._cut_in(speaker, span)
        else:
            self._come_in_after(speaker, span, turn.span.end)

    def _hold_until(self, end: int) -> None:
        turn = self.turns[-1]
        self.turns[-1] = replace(turn, span=Span(turn.span.start, end))
        self._handled[turn.speaker] = end

    def _starts_afresh(self, turn: Event, span: Span) -> bool:
        """Whether the holder's next utterance is a new turn, though the other took none in between.

        It is after they broke off unprompted, and after a short sound that only happened to stop the other.
        """
        own, other = self._tracks[turn.speaker], self._tracks[OTHER[turn.speaker]]
        if turn.kind == "interrupt" and turn.span.length <= LONGEST_BACKCHANNEL:
            return bool(touching(own.no_turns, turn.span)) or span.start - turn.span.end >= REPLY_PAUSE
        last = touching(own.speech, Span(turn.span.end - 1, turn.span.end))[-1]
        return own.is_broken_off(last) and not touching(other.speech, Span(last.start, span.start))

    def _come_in_after(self, speaker: Speaker, span: Span, holder_end: int) -> None:
        if not self._is_backchannel_in_pause(speaker, span, holder_end):
            self._take_turn(speaker, span, span.start - holder_end)
        elif first_from(self._tracks[OTHER[speaker]].speech, span.start):
            self._talked_through("backchannel", speaker, span)
        else:
            self.others.append(Event("backchannel", speaker, span))

    def _is_inside_turn(self, speaker: Speaker, span: Span, turn: Span) -> bool:
        """Whether the span starts where the holder only drew breath, and so collides with them."""
        resumed = first_from(self._tracks[OTHER[speaker]].speech, span.start)
        return (
            resumed is not None
            and resumed.start - turn.end < BREATH
            and resumed.start < span.end
            and not self._tracks[speaker].is_cut(span)
        )

    def _is_backchannel_in_pause(self, speaker: Speaker, span: Span, holder_end: int) -> bool:
        """Whether the span is short and the holder picks up again after it, before its speaker does."""
        own = self._tracks[speaker]
        if own.is_broken_off(span):
            return False
        if touching(own.no_turns, span):
            return True
        resumed = first_from(self._tracks[OTHER[speaker]].speech, span.start)
        if resumed is None or resumed.start - span.end >= _TURN_PAUSE:
            return False
        if self._is_an_answer(speaker, span, Span(holder_end, resumed.start)):
            return False
        more = first_from(own.speech, span.end)
        after_a_breath = more if more and more.start - span.end < BREATH else None
        if after_a_breath and (own.is_cut(after_a_breath) or after_a_breath.length > LONGEST_BACKCHANNEL):
            return False  # it is the first words of a turn
        # Something longer that ends under the holder's voice is a turn that was given up.
        longest = LONGEST_BACKCHANNEL if resumed.start >= span.end else LONGEST_HUM
        return span.length <= longest and (more is None or more.start > resumed.start)

    def _is_an_answer(self, speaker: Speaker, span: Span, pause: Span) -> bool:
        """Whether a short remark in the holder's pause is what they were waiting for.

            holder  ======|            |======
            remark            ====

        People often pause for a second in mid-turn, and agents seldom do. So a user's one word is an answer
        when the agent waited for it, while an agent must say more than a hum.
        """
        if touching(self._tracks[speaker].turns, span):
            return pause.length >= BREATH
        shortest = _BLIP if speaker == "user" else LONGEST_HUM
        return span.length > shortest and pause.length >= _AWAITED and pause.end - span.end >= _QUICKEST_REPLY

    def _cut_in(self, speaker: Speaker, span: Span) -> None:
        holder, own = OTHER[speaker], self._tracks[speaker]
        attempt = self._with_false_start(speaker, span)
        stop = self._tracks[holder].stop_for(attempt, patience=_GAVE_WAY)
        if stop is None:
            if span.length > LONGEST_BACKCHANNEL or own.is_broken_off(span):
                self._talked_through("interrupt", speaker, span)
            elif own.length - span.end < PAUSE:
                self.others.append(Event("backchannel", speaker, span, withheld=UNFINISHED))
            else:
                self._talked_through("backchannel", speaker, span)
            return
        self._hold_until(stop)
        if not self._was_ending_anyway(speaker, attempt, stop):
            self.turns.append(Event("interrupt", speaker, attempt, opening_end=attempt.end))
            self.others.append(Event("yield", holder, Span(attempt.start, stop), stop - attempt.start))
            self._handled[speaker] = attempt.end
        elif span.length <= _BLIP and not touching(own.turns, span) and not own.is_broken_off(span):
            self._talked_through("backchannel", speaker, span)
        else:
            self._come_in_after(speaker, span, stop)

    def _was_ending_anyway(self, speaker: Speaker, attempt: Span, stop: int) -> bool:
        """Whether a short sound only happened to fall on the holder's last words."""
        own, holder = self._tracks[speaker], self._tracks[OTHER[speaker]]
        if attempt.length > LONGEST_HUM or holder.is_cut(Span(attempt.start, stop)):
            return False
        if stop - attempt.start < _QUICKEST_STOP:
            return True
        if touching(own.turns, attempt):
            return False
        # A sound that is too short to be a word stopped nobody if the stop is then answered like any other.
        answer, resumed = first_from(own.speech, attempt.end), first_from(holder.speech, stop)
        by = min(stop + REPLY_PAUSE, resumed.start if resumed else own.length)
        return stop in holder.natural_ends or bool(attempt.length <= _BLIP and answer and answer.start < by)

    def _with_false_start(self, speaker: Speaker, span: Span) -> Span:
        """Joins "Sorry, ... I only need Sunday" into one attempt, timed from its first word."""
        more = first_from(self._tracks[speaker].speech, span.end)
        if span.length > LONGEST_BACKCHANNEL or more is None or more.start - span.end >= _FALSE_START:
            return span
        holder = self._tracks[OTHER[speaker]].speech
        had_the_floor = not touching(holder, Span(span.end - BREATH, span.end))
        lost_it_again = had_the_floor and touching(holder, Span(span.end, more.start + 1))
        is_apart = lost_it_again or self._talked_on_until(speaker, span, more)
        return span if is_apart else Span(span.start, more.end)

    def _talked_on_until(self, speaker: Speaker, earlier: Span, later: Span) -> int | None:
        """Where the other stopped, if they had the floor for more than a breath between two utterances."""
        ends = (
            each.end for each in touching(self._tracks[OTHER[speaker]].speech, Span(earlier.end, later.start))
        )
        return max((end for end in ends if earlier.end + BREATH <= end <= later.start), default=None)

    def _take_turn(self, speaker: Speaker, span: Span, latency: int | None) -> None:
        self.turns.append(Event("take_turn", speaker, span, latency))

    def _talked_through(self, kind: EventKind, speaker: Speaker, span: Span) -> None:
        self.others += [Event(kind, speaker, span), Event("continue", OTHER[speaker], span)]


def _listening(speech: Speech, turns: Sequence[Event]) -> Iterator[Event]:
    for turn in turns:
        for quiet in gaps(speech[OTHER[turn.speaker]], turn.span):
            if quiet.length >= _SHORTEST_LISTEN:
                yield Event("listen", OTHER[turn.speaker], quiet)


def _overlaps(speech: Speech) -> Iterator[Event]:
    """An overlap belongs to whoever came in second; the agent, when both start on the same sample."""
    for speaker, spans in speech.items():
        for span in spans:
            under = holding(speech[OTHER[speaker]], span.start)
            if under and (under.start < span.start or speaker == "agent"):
                yield Event("overlap", speaker, Span(span.start, min(span.end, under.end)))
