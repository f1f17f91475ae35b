"""Who held the floor in one recording: its events, timing and moments."""

from collections.abc import Sequence
from dataclasses import replace

from duplex_sim.checks.evidence import Segment
from duplex_sim.floor.events import Track, find_events
from duplex_sim.floor.spans import Span
from duplex_sim.floor.withheld import Doubts, withhold
from duplex_sim.recording.recording import Recording
from duplex_sim.scenario.schema import MomentThresholds
from duplex_sim.scoring.moments import MomentFinder, informed, intent_of
from duplex_sim.scoring.results import CaseResult, EventResult, MomentResult, Withheld
from duplex_sim.scoring.timing import find_replies, time_greeting, time_replies
from duplex_sim.scoring.verdicts import verified_yields
from duplex_sim.scoring.withheld import added_up, why_withheld, withheld_latencies
from duplex_sim.timebase import to_s


def add_turns(
    result: CaseResult,
    recording: Recording,
    tracks: tuple[Track, Track],
    doubts: Doubts,
    words: Sequence[Segment],
    thresholds: MomentThresholds,
) -> None:
    intent = intent_of(recording)
    user, agent = informed(*tracks, intent, words)
    events = find_events(user, agent)
    sure_events = withhold(events, doubts)
    result.events = list(map(EventResult.of, verified_yields(sure_events, result.checks, recording, agent)))
    result.speech = {
        "user": [(to_s(start), to_s(end)) for start, end in user.speech],
        "agent": [(to_s(start), to_s(end)) for start, end in agent.speech],
    }

    # What the agent says after a cough or a backchannel answers the turn before it, if anything.
    asking = replace(user, speech=intent.turns) if intent.sounds else user
    turns = find_events(asking, agent) if intent.sounds else events
    sure_turns = withhold(turns, doubts) if intent.sounds else sure_events
    result.timing = time_replies(find_replies(sure_turns), recording, user.speech, agent.speech)
    withheld = list(withheld_latencies(sure_events, sure_turns))
    if (greeting_ms := time_greeting(recording, user, agent)) is not None:
        if reason := doubts.reason_in(Span(0, agent.speech[0].start)):
            withheld.append(Withheld(figure="greeting_ms", reason=reason))
        else:
            result.timing.greeting_ms = greeting_ms

    finder = MomentFinder(turns, asking, agent, intent, thresholds)
    result.answered_turns = sum(1 for _ in finder.answers())
    for moment in finder.find(events, recording.underruns):
        if reason := why_withheld(moment.span, doubts):
            withheld.append(Withheld(figure=moment.kind, reason=reason))
        else:
            result.moments.append(MomentResult(moment.kind, *map(to_s, moment.span)))
    result.withheld = added_up(withheld)
