"""Moments that a caller would complain of. A script helps to find them, but none is needed."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from duplex_sim.checks.answers import SHORTEST_TURN_MS, is_complete_answer
from duplex_sim.checks.evidence import EARLY, Segment
from duplex_sim.checks.outcomes import comparable, is_an_error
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
from duplex_sim.recording.format import Cleared
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import cue, finished_turns, step_times
from duplex_sim.scenario.schema import MomentKind, MomentThresholds, continuation, trails_off
from duplex_sim.scoring.measure import Measurements
from duplex_sim.scoring.phrases import (
    Said,
    hands_over,
    is_farewell,
    is_presence_check,
    markup_in,
    promises_more,
    quoted,
    repetitions,
    sentences,
    tires_of_waiting,
)
from duplex_sim.scoring.timing import find_replies
from duplex_sim.scoring.verdicts import Analysis
from duplex_sim.timebase import from_ms, from_s, to_ms, to_s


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
    for step, own in recording.script:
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

    turns = close_gaps(turns, PAUSE)
    may_speak, quiet = asked("turn", "words"), asked("silence", "backchannel")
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
    keys = (cue(own) for step, own in recording.script if step.press and own.at < own.end)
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
_SLOWEST_STOP = from_ms(1500)  # after a sound's end; a later stop has another cause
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
        self._waits = [reply.wait for reply in find_replies(events)]
        self._yields = [event.span for event in self._of("yield", "agent")]
        self._said = {"user": self._meant("user", user), "agent": self._meant("agent", agent)}

    def _meant(self, speaker: Speaker, track: Track) -> list[Span]:
        """A speaker's speech without backchannels."""
        hums = {event.span for event in self._of("backchannel", speaker)}
        return [span for span in track.speech if span not in hums]

    def _of(self, kind: str, speaker: Speaker) -> Iterator[Event]:
        return (event for event in self._events if (event.kind, event.speaker) == (kind, speaker))

    def answers(self) -> list[Span]:
        """For each of the user's turns that was answered, from its end to the answer; reversed if early."""
        return [wait for wait in self._waits if not touching(self._intent.holds, Span(*sorted(wait)))]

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
        stops = {stop.end for stop in self._yields}
        replied_to = {wait.start for wait in self._waits}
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
        if any(stop.end == turn.end for stop in self._yields):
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
        stops = {stop.start: stop.end for stop in self._yields}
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
        until = min(sound.end + _SLOWEST_STOP, self._next_speech(sound.end, "user"))
        return next((cut for cut in self._agent.cuts if sound.start < cut <= until), None)

    def _was_no_interruption(self, sound: Span, stop: int) -> bool:
        if self._intent.turns or self._intent.sounds:
            finished = stop in self._agent.natural_ends and not self._agent.is_cut(Span(sound.start, stop))
            return not finished and not touching(self._intent.turns, Span(sound.start, max(stop, sound.end)))
        more = first_from(self._user.speech, sound.end)
        by = min(sound.end + REPLY_PAUSE, self._next_speech(stop, "agent"))
        return sound.length <= LONGEST_BACKCHANNEL and not (more and more.start < by)


# Defects in what the agent put out, whatever its turn-taking: its sound, its words and its tool calls.

_SAME_STUTTER = from_s(3)  # holes that are closer belong to one moment
_SHORTEST_FOR_LEVEL = from_s(1)  # a word or two may be soft by nature
_HUNG_UP = "Its own hang-up cut it off"
_LOUDER_DB = 10
_FASTEST_SPEECH = 30  # letters a second, which is twice the usual rate


def kinds_sought(recording: Recording, agent: Track, wording: Wording, is_mono: bool) -> list[MomentKind]:
    """The kinds of moment that this recording can show."""
    # A mix hides who spoke over whom, and its levels and holes may be either speaker's.
    unknown = (
        {"cut_off", "ignored_barge_in", "false_stop", "broken_off", "choppy", "volume_change"}
        if is_mono
        else set()
    )
    if any(wording.known(span) is None for span in agent.speech if span.length > LONGEST_HUM):
        unknown |= {"repetition", "markup"}
    is_hidden = any(tool.arguments is None for tool in recording.tools)
    info = recording.manifest.agent
    if is_hidden or info.details.get("may_hide_tools") or not info.reports_tools:
        unknown.add("duplicate_call")
    return [kind for kind in get_args(MomentKind) if kind not in unknown]


def find_defects(analysis: Analysis, wording: Wording, own_text: Sequence[Segment]) -> Iterator[Moment]:
    recording, measured = analysis.recording, analysis.measured
    yield from _broken_off(recording, measured.agent_speech, analysis.user, analysis.agent, own_text)
    yield from _choppy(measured)
    yield from _volume_changes(measured)
    # A recogniser sometimes writes one sentence twice, which gives more text than the audio can hold.
    plausible = [said for said in wording.agent if not _outruns_its_audio(said)]
    yield from (Moment(span, "repetition", why) for span, why in repetitions(plausible, wording.user))
    yield from _markup(recording, wording, own_text)
    yield from _duplicate_calls(recording)


def _broken_off(
    recording: Recording, speech: Sequence[Span], user: Track, agent: Track, own_text: Sequence[Segment]
) -> Iterator[Moment]:
    """Where the agent stops with more to say, although the caller was silent. Each spans its last second.

    `speech` is the agent's as it was heard, whereas its track bridges the times when its audio ran dry.
    """
    found: dict[int, Moment] = {}
    for at, how in _signs_of_breaking_off(recording, speech, agent, own_text):
        if spoken := touching(speech, Span(at - BREATH, at)):
            stop = min(at, spoken[-1].end)
            # A stop soon after the caller spoke may be a yield. A hang-up is excused only by an overlap.
            since = max(stop - _SLOWEST_STOP, spoken[-1].start if how == _HUNG_UP else 0)
            if not touching(user.speech, Span(since, at)):
                last_second = Span(max(spoken[-1].start, stop - from_s(1)), stop)
                reason = f"{how} in mid-sentence, at {to_s(stop):.1f} s."
                found.setdefault(stop, Moment(last_second, "broken_off", reason))
    yield from found.values()


def _signs_of_breaking_off(
    recording: Recording, speech: Sequence[Span], agent: Track, own_text: Sequence[Segment]
) -> Iterator[tuple[int, str]]:
    """The places where the log, the sound or the text shows that the agent had more to say."""
    ran_out = {dry.start: "Its audio stalled" for dry in recording.underruns if dry.length >= BREATH}
    hung_up = recording.agent_hang_up is not None
    if hung_up and not any(last.ended and last.heard == last.length for last in recording.utterances[-1:]):
        ran_out[agent.length] = _HUNG_UP
    for turn in close_gaps(speech, BREATH):
        cause = next((how for at, how in ran_out.items() if abs(at - turn.end) < PAUSE), None)
        # Where the audio ran out, a sound that has not died away is enough. Elsewhere it must stop dead.
        is_cut = turn.end not in agent.natural_ends if cause else turn.end in agent.broken_ends
        # A cut between two words leaves no mark in the sound, but the text is more than the sound can hold.
        is_short = any(
            abs(turn.end - each.span.end) < PAUSE and _outruns_its_audio(Said(each.span, each.heard))
            for each in own_text
        )
        shortest = PAUSE // 2 if cause == _HUNG_UP else PAUSE  # a hang-up may cut the very first word
        is_a_stop = turn.length >= shortest and (cause or turn.end + BREATH <= agent.length)
        if is_a_stop and (is_cut or is_short):
            yield turn.end, cause or "It stopped"
    for cleared in recording.entries(Cleared):
        # A shorter remainder may have been only the silence that ends an utterance.
        if cleared.cut and cleared.dropped >= BREATH and (hung_up or cleared.at + PAUSE <= agent.length):
            yield cleared.at, "It dropped the rest of its reply"


def _outruns_its_audio(said: Said) -> bool:
    letters = sum(map(str.isalpha, said.text))
    return letters > _FASTEST_SPEECH * max(1, to_s(said.span.length)) and not markup_in(said.text, ())


def _choppy(measured: Measurements) -> Iterator[Moment]:
    """One hole may be a stop consonant, so it takes two."""
    for stretch in close_gaps(measured.dropouts, _SAME_STUTTER):
        if len(holes := touching(measured.dropouts, stretch)) > 1:
            lost_ms = to_ms(sum(hole.length for hole in holes))
            yield Moment(stretch, "choppy", f"Its speech has {len(holes)} holes, of {lost_ms} ms in all.")


def _volume_changes(measured: Measurements) -> Iterator[Moment]:
    """Each reply is held against the most usual one, which is the one of median level."""
    levels = dict(zip(measured.agent_speech, measured.agent_levels_db, strict=False))
    replies = {}
    for reply in close_gaps(levels, BREATH):
        parts = touching(measured.agent_speech, reply)
        if (length := sum(part.length for part in parts)) >= _SHORTEST_FOR_LEVEL:
            replies[reply] = sum(levels[part] * part.length for part in parts) / length
    ranked = sorted(replies.values())
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    usual_db = next((level for level in replies.values() if level in middle), 0)  # of two, the earlier
    for reply, level_db in replies.items():
        if abs(change_db := level_db - usual_db) >= _LOUDER_DB:
            how = f"{abs(change_db):.0f} dB {'louder' if change_db > 0 else 'quieter'}"
            yield Moment(reply, "volume_change", f"This reply is {how} than its other replies.")


def _markup(recording: Recording, wording: Wording, own_text: Sequence[Segment]) -> Iterator[Moment]:
    """A voice may leave out the markup in the agent's text, so what was heard decides."""
    tools = {each.name for each in recording.tools}
    tools |= {each.name for each in recording.manifest.case.tools or ()}
    written = [Said(segment.span, segment.heard) for segment in own_text]
    suspects = (said.span for said in (*written, *wording.agent) if markup_in(said.text, tools))
    for span in close_gaps((span for span in suspects if span.length), 1):
        if found := markup_in(heard := wording.listen(span) or wording.known(span) or "", tools):
            yield Moment(span, "markup", f"It read out {quoted(found)}, in {quoted(heard)}.")


def _duplicate_calls(recording: Recording) -> Iterator[Moment]:
    succeeded: dict[Hashable, int] = {}
    for tool in (tool for tool in recording.tools if tool.arguments is not None):
        key = tool.name, comparable(tool.arguments)
        if key in succeeded:
            first = f"which had succeeded at {to_s(succeeded[key]):.1f} s"
            yield Moment(tool.span, "duplicate_call", f"It repeated a call of {tool.name}, {first}.")
        elif tool.has_returned and not is_an_error(tool.result, tool.name):
            succeeded[key] = tool.span.start
