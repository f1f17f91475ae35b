"""Who held the floor in one recording: its events, timing and moments."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from duplex_sim.floor.events import Event, Track, find_events
from duplex_sim.floor.spans import Span, touching
from duplex_sim.floor.withheld import FELL_BEHIND, DoubtList, withhold
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import finished_turns
from duplex_sim.scenario.schema import MomentThresholds
from duplex_sim.scoring import moments
from duplex_sim.scoring.moments import Facts, MomentFinder, Wording
from duplex_sim.scoring.results import CaseResult, EventResult, MomentResult, Timing, Withheld
from duplex_sim.scoring.timing import find_replies, slow_reply_reason, time_greeting, time_replies
from duplex_sim.scoring.verdicts import Analysis, verified_yields
from duplex_sim.scoring.withheld import added_up, why_withheld, withheld_latencies
from duplex_sim.scoring.words import HeardWords
from duplex_sim.speech import NO_PAUSE
from duplex_sim.timebase import from_s, to_ms, to_s

_WAITS = ("slow_reply", "unanswered", "dead_air")


def add_turns(
    result: CaseResult, analysis: Analysis, words: HeardWords, wording: Wording, thresholds: MomentThresholds
) -> None:
    recording, doubts = analysis.recording, analysis.doubts
    intent = moments.intent_of(recording)
    user, agent = moments.informed(analysis.user, analysis.agent, intent, words.so_far())
    events_of = _mono_events if result.mono else find_events
    events = events_of(user, agent)
    sure_events = withhold(events, doubts)
    result.events = list(map(EventResult.of, verified_yields(sure_events, result.checks, recording, agent)))
    result.speech = {"user": list(map(Span.to_s, user.speech)), "agent": list(map(Span.to_s, agent.speech))}

    # What the agent says after a cough or a backchannel answers the turn before it, if anything.
    asking = replace(user, speech=intent.turns) if intent.sounds else user
    tools = [tool.span for tool in recording.tools]
    idling = moments.presence_checks(user, agent, wording, tools)
    answering = replace(agent, speech=[span for span in agent.speech if not touching(idling, span)])
    turns = events_of(asking, answering) if intent.sounds or idling else events
    sure_turns = sure_events if turns is events else withhold(turns, doubts)
    result.timing = time_replies(find_replies(sure_turns), recording, user.speech, agent.speech)
    withheld = list(withheld_latencies(sure_events, sure_turns))
    if (greeting_ms := time_greeting(recording, user, agent)) is not None:
        if reason := doubts.reason_in(Span(0, agent.speech[0].start)):
            withheld.append(Withheld(figure="greeting_ms", reason=reason))
        else:
            result.timing.greeting_ms = greeting_ms

    found = list(moments.find_defects(analysis, wording, words.own_text))
    broken_ends = {moment.span.end for moment in found if moment.kind == "broken_off"}
    facts = Facts(wording, recording.underruns, tools, idling, broken_ends)
    finder = MomentFinder(turns, asking, answering, intent, thresholds, facts)
    result.moments_sought = moments.kinds_sought(recording, agent, wording, result.mono)
    result.answered_turns = len(finder.answers())
    found += finder.find(events)
    for moment in sorted(each for each in found if each.kind in result.moments_sought):
        least = from_s(getattr(thresholds, f"{moment.kind}_s")) if moment.kind in _WAITS else None
        if reason := moment.withheld or why_withheld(moment.span, doubts, least):
            withheld.append(Withheld(figure=moment.kind, reason=reason))
        else:
            start_s, end_s = moment.span.to_s()
            why = slow_reply_reason(result.timing, end_s) if moment.kind == "slow_reply" else moment.reason
            result.moments.append(MomentResult(moment.kind, start_s, end_s, why))
    result.withheld = added_up(withheld)
    _note_uncertain(result.timing, _timed(turns, events), _timed(sure_turns, sure_events), doubts.clock)
    result.moments += _unanswered_by_hanging_up(recording, agent, result.moments)


def _mono_events(user: Track, agent: Track) -> list[Event]:
    """A mono call shows who had the floor, but not who spoke over whom, or when the other then stopped."""
    return [
        Event("take_turn", event.speaker, event.span, withheld=NO_PAUSE)
        if event.kind == "interrupt"
        else event
        for event in find_events(user, agent)
        if event.kind not in ("yield", "continue", "overlap")
    ]


def _timed(turns: Sequence[Event], events: Sequence[Event]) -> list[tuple[str, Span]]:
    """Each stretch that is timed, with the name of its figure."""
    yields = (e.span for e in events if (e.kind, e.speaker) == ("yield", "agent") and e.latency is not None)
    waits = (reply.wait for reply in find_replies(turns))
    return [*(("response_latency_ms", s) for s in waits), *(("time_to_yield_ms", s) for s in yields)]


def _note_uncertain(
    timing: Timing, measured: list[tuple[str, Span]], kept: list[tuple[str, Span]], stalls: DoubtList
) -> None:
    """Keeps what a limit needs to know: how unsure the kept times are, and how long the others measured."""
    withheld = set(measured) - set(kept)
    for figure, span in measured:
        if stalls.reason_in(span) == FELL_BEHIND:
            timing.upper_bounds_ms.setdefault(figure, []).append(to_ms(span.length))
        elif (figure, span) in withheld:
            timing.unclear_ms.setdefault(figure, []).append(to_ms(span.length))
        else:
            timing.stall_ms = max(timing.stall_ms, to_ms(stalls.delay_in(span)))


def turns_avoided(recording: Recording) -> int:
    """How many of the script's turns the caller could not finish, because the agent hung up unasked.

    A turn is all that the caller says or presses from one wait to the next.
    """
    if not _left_unasked(recording):
        return 0
    turns = itertools.groupby(recording.script, key=lambda pair: pair[0].wait is None)
    return sum(any(step.is_turn and played.cut_short for step, played in turn) for _, turn in turns)


def _left_unasked(recording: Recording) -> bool:
    """Whether the agent hung up, and no check on the caller's latest turn asked it to."""
    if not recording.steps or not recording.agent_hang_up:
        return False
    steps = recording.manifest.case.steps
    begun = [played.index for played in recording.steps if played.at < played.end or not played.cut_short]
    latest_turn = max((index for index in begun if steps[index].is_turn), default=0)
    next_turn = next((i for i in range(latest_turn + 1, len(steps)) if steps[i].is_turn), len(steps))
    for index, step in enumerate(steps[:next_turn]):
        for check in step.outcome_checks:
            # A hang-up that may come anywhere in the call excuses none of the turns that it cuts off.
            is_anywhere = check.covers == "call"
            is_due = next_turn == len(steps) if is_anywhere else index + int(check.covers) >= latest_turn
            if check.kind.observes in ("hang_up", "transfer") and is_due:
                return False
    return True


def _unanswered_by_hanging_up(
    recording: Recording, agent: Track, found: Sequence[MomentResult]
) -> list[MomentResult]:
    """One moment for each avoided turn, and one if the agent also hung up in place of its last answer."""
    if not (avoided := turns_avoided(recording)):
        return []
    end_s = to_s(recording.manifest.length)
    missed = [MomentResult("unanswered", end_s, end_s) for _ in range(avoided)]
    steps, played = recording.manifest.case.steps, recording.steps
    waiting = next(own.index for own in played if own.cut_short)
    if steps[waiting].wait and (asked := finished_turns(steps[: waiting + 1], played)):
        is_counted = any(each.kind == "unanswered" and each.start_s == to_s(asked[-1]) for each in found)
        if not is_counted and not any(span.end > asked[-1] for span in agent.speech):
            missed.insert(0, MomentResult("unanswered", to_s(asked[-1]), end_s))
    return missed
