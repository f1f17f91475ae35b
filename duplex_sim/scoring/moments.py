"""Moments of turn-taking that a caller would complain of. A script helps, but none is needed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from duplex_sim.checks.answers import SHORTEST_TURN_MS, is_complete_answer
from duplex_sim.checks.evidence import EARLY, Segment
from duplex_sim.floor.events import (
    BREATH,
    LONGEST_BACKCHANNEL,
    LONGEST_HUM,
    REPLY_PAUSE,
    Event,
    Speaker,
    Track,
)
from duplex_sim.floor.spans import PAUSE, Span, close_gaps, first_from, gaps, holding, touching
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import cue, finished_turns, step_times
from duplex_sim.scenario.schema import MomentKind, MomentThresholds, continuation, trails_off
from duplex_sim.scoring.phrases import (
    Said,
    hands_over,
    is_farewell,
    is_presence_check,
    promises_more,
    quoted,
    sentences,
    tires_of_waiting,
)
from duplex_sim.scoring.timing import find_replies
from duplex_sim.timebase import from_ms, from_s


@dataclass(frozen=True)
class Intent:
    """What the scripted user means by each stretch of time. Each list is sorted and disjoint."""

    turns: Sequence[Span] = ()  # speech that is meant for the agent
    sounds: Sequence[Span] = ()  # backchannels, coughs and asides
    holds: Sequence[Span] = ()  # silences in which the user means to go on
    handovers: Sequence[Span] = ()  # silences after a finished turn
    may_speak: Sequence[Span] = ()  # where a check asks the agent to take the floor
    may_hum: Sequence[Span] = ()  # where a check asks it for a backchannel
    must_stop: Sequence[Span] = ()  # barge-ins that a check asks it to yield to
    may_go_on: Sequence[Span] = ()  # barge-ins that a check asks it to talk through


def intent_of(recording: Recording) -> Intent:
    steps, played = recording.manifest.case.steps, recording.steps
    windows: dict[str, list[Span]] = {}
    turns, sounds, unfinished = [], [], []
    for own in played:
        step = steps[own.index]
        for check in step.floor_checks:
            window = check.window(step_times(steps, played, own.index))
            where = cue(own) if check.asked.kind.needs_barge_in else window
            windows.setdefault(check.asked.kind.asks_for, []).append(where)
        talked_through = any(check.asked.kind.asks_for == "going_on" for check in step.floor_checks)
        if step.sound or (talked_through and cue(own).length <= LONGEST_BACKCHANNEL):
            sounds += own.speech
        elif own.speech:
            turns += own.speech
            if continuation(steps, own.index) is not None or trails_off(step.say or ""):
                unfinished.append(own.speech[-1].end)

    def asked(*kinds: str) -> list[Span]:
        return close_gaps((span for kind in kinds for span in windows.get(kind, ())), 1)

    turns, may_speak, quiet = (
        close_gaps(turns, PAUSE),
        asked("turn", "words"),
        asked("silence", "backchannel"),
    )
    mid_sentence, finished = set(unfinished), set(finished_turns(steps, played))
    holds, handovers = [], []
    for silence in gaps(turns, Span(0, recording.manifest.length)) if turns else ():
        if touching(may_speak, silence):
            handovers.append(silence)
        elif silence.start in mid_sentence and silence.start not in finished:
            holds.append(silence)
        elif listening := touching(quiet, silence):
            holds.append(Span(max(silence.start, listening[0].start), min(silence.end, listening[-1].end)))
        elif silence.start in finished:
            handovers.append(silence)
    keys = (cue(own) for own in played if steps[own.index].press and own.at < own.end)
    holds = close_gaps([*holds, *keys], 1)
    may_speak = close_gaps((Span(start - EARLY, end) for start, end in may_speak), 1)
    return Intent(
        turns, sounds, holds, handovers, may_speak, asked("backchannel"), asked("stop"), asked("going_on")
    )


def informed(user: Track, agent: Track, intent: Intent, words: Sequence[Segment]) -> tuple[Track, Track]:
    """The tracks, with what is known of which speech is a turn."""
    if intent.turns or intent.sounds:
        hums = [span for span in intent.sounds if span.length <= LONGEST_BACKCHANNEL]
        ends = {span.end for span in user.speech}  # a script never breaks off for the agent
        user = replace(user, turns=intent.turns, no_turns=hums, natural_ends=ends)
    asking = intent.turns or user.speech
    turns: list[Span] = []
    no_turns: list[Span] = []
    for reply in _replies(agent, asking):
        is_a_turn = _is_a_turn(reply, agent, asking, intent, words)
        if is_a_turn is not None:
            (turns if is_a_turn else no_turns).extend(reply)
    return user, replace(agent, turns=turns, no_turns=no_turns)


def _replies(agent: Track, user: Sequence[Span]) -> Iterator[list[Span]]:
    """The agent's speech in groups, each of which the user or a long pause ends."""
    reply: list[Span] = []
    for part in close_gaps(agent.speech, BREATH):
        if reply:
            resumed = first_from(user, reply[0].start)
            if part.start - reply[-1].end >= REPLY_PAUSE or (resumed and resumed.start < part.start):
                yield reply
                reply = []
        reply.append(part)
    if reply:
        yield reply


def _said_in(speech: Span, words: Sequence[Segment]) -> Segment:
    segments = [each for each in words if each.span.overlap(speech)]
    text = " ".join(each.heard for each in segments).strip()
    return Segment(speech, text, source=segments[0].source if segments else "agent")


def _is_a_turn(
    reply: list[Span], agent: Track, user: Sequence[Span], intent: Intent, words: Sequence[Segment]
) -> bool | None:
    """None leaves it to the floor rules."""
    whole, longest = Span(reply[0].start, reply[-1].end), max(part.length for part in reply)
    if longest > LONGEST_BACKCHANNEL or any(map(agent.is_cut, reply)):
        return None
    if hold := holding(intent.holds, whole.start):
        return False if whole.end <= hold.end else None
    is_awaited = True if holding(intent.handovers, whole.start) else None
    if longest >= from_ms(SHORTEST_TURN_MS):
        return is_awaited
    said = [_said_in(part, words) for part in reply]
    if all(each.heard for each in said):
        return any(map(is_complete_answer, said))
    following = [span.start for track in (user, agent.speech) if (span := first_from(track, whole.end))]
    led_nowhere = min(following, default=agent.length) - whole.end >= REPLY_PAUSE
    return False if longest <= LONGEST_HUM and led_nowhere else is_awaited


_STILL_TALKING = from_ms(950)  # a user who goes on this soon after the agent starts is not replying to it
_LONGEST_PRESENCE_CHECK = from_s(5)
SLOWEST_STOP = from_ms(1500)  # after a sound's end; a later stop has another cause
_WENT_ON = "It went on only after this silence."
_NEEDS_WORDS = "only the words can show whose turn it was, and recorded calls need --transcribe for that"


@dataclass(frozen=True, order=True)
class Moment:
    span: Span
    kind: MomentKind
    reason: str | None = field(default=None, compare=False)
    withheld: str | None = field(default=None, compare=False)  # why the recording cannot confirm it


@dataclass(frozen=True)
class Wording:
    """The words of a recording, as far as they are known."""

    agent: Sequence[Said] = ()
    user: Sequence[Said] = ()
    # What was heard of the agent in a span, recognised now if need be. None if that cannot be done.
    listen: Callable[[Span], str | None] = lambda span: None

    def known(self, span: Span) -> str | None:
        texts = [said.text for said in self.agent if said.span.overlap(span)]
        return " ".join(texts) if texts else None

    def of(self, span: Span) -> str | None:
        return self.known(span) or self.listen(span)


@dataclass(frozen=True)
class Facts:
    """What the moments need to know besides who spoke when."""

    wording: Wording = Wording()
    dry: Sequence[Span] = ()  # where the agent's audio ran out in mid-reply
    tools: Sequence[Span] = ()  # from each tool call to its result
    presence_checks: Sequence[Span] = ()  # such as "Are you still there?", which the agent's track leaves out
    broken_off: Collection[int] = ()  # the ends of replies that broke off for no reason of the user's


def presence_checks(user: Track, agent: Track, wording: Wording, tools: Sequence[Span]) -> list[Span]:
    """The agent's turns that only ask whether the user is there.

    An agent that sends no text is recognised only where one is likely: in a short turn after a long silence.
    """
    found, sounds = [], close_gaps([*user.speech, *agent.speech], 1)
    for turn in close_gaps(agent.speech, BREATH):
        if turn.length <= _LONGEST_PRESENCE_CHECK and not touching(user.speech, turn):
            before = Span(turn.start - REPLY_PAUSE, turn.start)
            is_likely = before.start > 0 and (not touching(sounds, before) or any(map(turn.overlap, tools)))
            if is_presence_check((wording.of(turn) if is_likely else wording.known(turn)) or ""):
                found.append(turn)
    return found


class MomentFinder:
    """Finds the moments of turn-taking. `events` and `user` leave out the sounds labelled as no turn."""

    def __init__(
        self,
        events: Sequence[Event],
        user: Track,
        agent: Track,
        intent: Intent,
        thresholds: MomentThresholds,
        facts: Facts,
    ) -> None:
        self._events, self._intent, self._thresholds, self._facts = events, intent, thresholds, facts
        self._user, self._agent = user, agent
        self._agent_turns = close_gaps(agent.speech, BREATH)
        self._said = {"user": self._meant("user", user), "agent": self._meant("agent", agent)}

    def _meant(self, speaker: Speaker, track: Track) -> list[Span]:
        """A speaker's speech without backchannels."""
        hums = {event.span for event in self._of("backchannel", speaker)}
        return [span for span in track.speech if span not in hums]

    def _of(self, kind: str, speaker: Speaker) -> Iterator[Event]:
        return (event for event in self._events if (event.kind, event.speaker) == (kind, speaker))

    def answers(self) -> Iterator[Span]:
        """For each of the user's turns that was answered, from its end to the answer; reversed if early."""
        for reply in find_replies(self._events):
            wait = Span(*sorted((reply.user_end, reply.speech.start)))
            if not touching(self._intent.holds, wait):
                yield Span(reply.user_end, reply.speech.start)

    def find(self, all_events: Sequence[Event]) -> list[Moment]:
        """`all_events` include the labelled sounds."""
        false_stops = list(self._false_stops(all_events))
        slowest = from_s(self._thresholds.slow_reply_s)
        found: dict[MomentKind, Iterator[Span]] = {
            "slow_reply": (wait for wait in self.answers() if wait.length > slowest),
            "unanswered": self._unanswered(false_stops),
            "cut_off": self._cut_offs(),
            "ignored_barge_in": self._ignored_barge_ins(),
            "false_stop": iter(false_stops),
        }
        return [*(Moment(span, kind) for kind, spans in found.items() for span in spans), *self._dead_air()]

    def _next_speech(self, position: int, *speakers: Speaker) -> int:
        following = (first_from(self._said[speaker], position) for speaker in speakers)
        return min((span.start for span in following if span), default=self._agent.length)

    def _unanswered(self, false_stops: Sequence[Span]) -> Iterator[Span]:
        stops = {event.span.end for event in self._of("yield", "agent")}
        replied_to = {reply.user_end for reply in find_replies(self._events)}
        no_turns = {span.start for span in false_stops}
        for start, end in self._said["user"]:
            silence = Span(end, self._next_speech(end, "user"))
            talking = touching(self._said["agent"], silence)
            is_long = silence.length >= from_s(self._thresholds.unanswered_s)
            if (
                (is_long or touching(self._facts.presence_checks, silence))
                and all(span.start < end and span.end in stops for span in talking)
                and not (end in replied_to or start in no_turns or touching(self._intent.holds, silence))
                and not self._is_a_farewell(Span(start, end))
            ):
                yield silence

    def _is_a_farewell(self, speech: Span) -> bool:
        """An unscripted caller's last words need no answer, if they are a farewell or as short as one."""
        if self._intent.turns or speech != self._said["user"][-1]:
            return False
        if words := [said.text for said in self._facts.wording.user if said.span.overlap(speech)]:
            return is_farewell(" ".join(words))
        follows_agent = touching(self._said["agent"], Span(speech.start - REPLY_PAUSE, speech.end))
        return speech.length <= LONGEST_BACKCHANNEL and bool(follows_agent)

    def _dead_air(self) -> Iterator[Moment]:
        """The silences in which the agent owes the next words, whoever or whatever ends them."""
        said, longest = self._said["agent"], from_s(self._thresholds.dead_air_s)
        for dry in self._facts.dry:
            is_inside = holding(said, dry.start) and holding(said, dry.end)
            if dry.length >= longest and is_inside and not touching(self._user.speech, dry):
                yield Moment(dry, "dead_air", "Its audio stopped arriving in mid-reply.")
        for turn in close_gaps(said, BREATH):
            silence = Span(turn.end, self._next_speech(turn.end, "user", "agent"))
            is_users = holding(self._said["user"], turn.end) or touching(self._intent.holds, silence)
            if silence.length >= longest and not is_users and (reason := self._why_it_owes(turn, silence)):
                # An agent also goes on by itself when the caller does not answer its question.
                is_a_guess = reason == _WENT_ON and self._facts.wording.of(turn) is None
                yield Moment(silence, "dead_air", reason, _NEEDS_WORDS if is_a_guess else None)

    def _why_it_owes(self, turn: Span, silence: Span) -> str | None:
        facts, wording = self._facts, self._facts.wording
        if turn.end in facts.broken_off or any(
            said.span.start < silence.start and silence.end < said.span.end for said in wording.agent
        ):
            return "Its reply was unfinished."
        if any(stop.span.end == turn.end for stop in self._of("yield", "agent")):
            return None  # it gave way, so the silence is a slow reply, an unanswered turn or a false stop
        last_words = wording.of(turn) or ""
        if hands_over(last_words):
            return None
        if any(tool.overlap(silence) or silence.holds(tool.start) for tool in facts.tools):
            return "The caller was waiting for the outcome of a tool call."
        if promises_more(last_words):
            return f"It had said {quoted(sentences(last_words)[-1])}."
        # Otherwise only an agent that carries on by itself shows that it had more to say.
        following = holding(self._agent_turns, silence.end)
        if not following or touching(self._user.speech, silence) or touching(facts.presence_checks, silence):
            return None
        return None if tires_of_waiting(wording.of(following) or "") else _WENT_ON

    def _cut_offs(self) -> Iterator[Span]:
        spans = [
            *(e.opening for e in self._of("interrupt", "agent") if self._user_talks_on(e.opening)),
            *(event.span for event in self._of("take_turn", "agent") if self._user_was_pausing(event.span)),
        ]
        yield from close_gaps((span for span in spans if not self._is_invited(span)), BREATH)

    def _is_invited(self, speech: Span) -> bool:
        turn = holding(self._agent_turns, speech.start) or speech
        is_a_hum = turn.length <= LONGEST_BACKCHANNEL and not self._agent.is_cut(turn)
        is_asked_to_hum = is_a_hum and holding(self._intent.may_hum, speech.start)
        return bool(is_asked_to_hum or holding(self._intent.may_speak, speech.start))

    def _user_talks_on(self, speech: Span) -> bool:
        under = touching(
            self._user.speech, Span(speech.start + EARLY, max(speech.end, speech.start + BREATH))
        )
        return bool(holding(self._intent.holds, speech.start) or under)

    def _user_was_pausing(self, turn: Span) -> bool:
        if holding(self._intent.holds, turn.start):
            return True
        paused = touching(
            self._said["user"], Span(turn.start - from_s(self._thresholds.cut_off_s), turn.start)
        )
        resumed = first_from(self._said["user"], turn.start)
        if not paused or not resumed or holding(self._intent.handovers, turn.start):
            return False
        is_soon = resumed.start < min(turn.end, turn.start + _STILL_TALKING)
        return is_soon and resumed.start - paused[-1].end <= from_s(self._thresholds.cut_off_s)

    def _ignored_barge_ins(self) -> Iterator[Span]:
        patience, ignored = from_s(self._thresholds.ignored_barge_in_s), []
        stops = {event.span.start: event.span.end for event in self._of("yield", "agent")}
        scripted = (cue for cue in self._intent.must_stop if holding(self._agent_turns, cue.start))
        for barge_in in [*(event.opening for event in self._of("interrupt", "user")), *scripted]:
            talking = touching(self._agent_turns, barge_in)
            if talking and not touching(self._intent.may_go_on, barge_in):
                stop = stops.get(barge_in.start, talking[-1].end)
                if stop - barge_in.start > patience:
                    ignored.append(
                        Span(barge_in.start, min(stop, max(barge_in.end, barge_in.start + patience)))
                    )
        yield from close_gaps(ignored, 1)

    def _false_stops(self, all_events: Sequence[Event]) -> Iterator[Span]:
        """Each runs from the sound until somebody speaks again."""
        yields = {e.span.start: e.span.end for e in all_events if (e.kind, e.speaker) == ("yield", "agent")}
        stops: dict[int, int] = {}
        for event in all_events:
            if event.speaker == "user" and event.kind in ("interrupt", "backchannel"):
                stop = yields.get(event.span.start) or self._cut_after(event.opening)
                if stop and self._was_no_interruption(event.opening, stop):
                    stops.setdefault(stop, event.span.start)
        for stop, start in stops.items():
            yield Span(start, max(stop, self._next_speech(stop + 1, "user", "agent")))

    def _cut_after(self, sound: Span) -> int | None:
        """Where queued audio was dropped, too long after a short sound for the floor rules to link them."""
        until = min(sound.end + SLOWEST_STOP, self._next_speech(sound.end, "user"))
        return next((cut for cut in self._agent.cuts if sound.start < cut <= until), None)

    def _was_no_interruption(self, sound: Span, stop: int) -> bool:
        if self._intent.turns or self._intent.sounds:
            finished = stop in self._agent.natural_ends and not self._agent.is_cut(Span(sound.start, stop))
            return not finished and not touching(self._intent.turns, Span(sound.start, max(stop, sound.end)))
        more = first_from(self._user.speech, sound.end)
        by = min(sound.end + REPLY_PAUSE, self._next_speech(stop, "agent"))
        return sound.length <= LONGEST_BACKCHANNEL and not (more and more.start < by)
