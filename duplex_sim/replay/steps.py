"""From who spoke when to a user's script that would make it happen again, with checks that it passed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from duplex_sim.checks.check import FLOOR_KINDS, Check
from duplex_sim.checks.evidence import Evidence
from duplex_sim.coercion import MAX_SECONDS
from duplex_sim.engine.callers.waiting import FINISHED
from duplex_sim.floor.events import BREATH, Event, Track, find_events
from duplex_sim.floor.spans import Span, close_gaps, first_from, holding, touching
from duplex_sim.recording.format import StepPlayed
from duplex_sim.recording.windows import cue, finished_turns, step_times
from duplex_sim.scenario.schema import Label, Step
from duplex_sim.timebase import from_ms, from_s, to_ms, to_s

Fields = dict[str, Any]  # as a scenario file has them

_MARGIN = from_ms(40)  # kept around speech, so that no consonant is clipped
_ONE_CLIP = from_ms(900)  # the user's utterances that are closer stay in one clip
# The VAD needs this long to notice the agent's onset, so an earlier barge-in cannot be timed from it.
_NOTICED = from_ms(400)
_TURN = from_ms(800)
_SLOWEST_YIELD_MS = 2000  # a later stop is more likely the end of the reply
_SLACK_MS = 250  # between what the agent did and the drafted deadline
_PATIENT = from_s(12)  # a wait that took longer gets a timeout of its own


@dataclass
class Drafted:
    fields: Fields
    span: Span  # in the source; for `play`, the audio to cut out
    speech: list[Span] = field(default_factory=list)


def utterances(user: Track, agent: Track) -> list[Span]:
    """The user's speech, joined across short pauses in which the agent did not start."""
    joined: list[Span] = []
    for span in user.speech:
        if joined and span.start - joined[-1].end < _ONE_CLIP:
            answer = first_from(agent.speech, joined[-1].end)
            if answer is None or answer.start >= span.start:
                joined[-1] = Span(joined[-1].start, span.end)
                continue
        joined.append(span)
    return joined


def draft_steps(
    spoken: Sequence[Span], labels: Mapping[Span, Label], user: Track, agent: Track
) -> list[Drafted]:
    """`labels` are of the speech that was no turn of the user's."""
    steps: list[Drafted] = []
    last, labelled = Span(0, 0), False
    events = find_events(user, agent)
    asides = {event.span.start for event in events if (event.speaker, event.kind) == ("user", "backchannel")}
    turns, long_turns = close_gaps(agent.speech, BREATH), close_gaps(agent.speech, 2 * FINISHED)
    for index, speech in enumerate(spoken):
        following = spoken[index + 1].start if index + 1 < len(spoken) else user.length
        clip = Span(max(last.end, speech.start - _MARGIN), min(following, speech.end + _MARGIN))
        under = holding(turns, speech.start)
        if under is None and speech.start in asides:  # in a pause of the agent's, which then goes on
            under = holding(long_turns, speech.start)
        steps += _lead_in(last, labelled, clip.start, under, agent)
        last, labelled = clip, speech in labels
        steps.append(
            Drafted({"play": "clip", **({"label": labels[speech]} if labelled else {})}, clip, [speech])
        )
    steps += _hear_out(Span(last.end, agent.length), labelled, agent)
    _add_checks(steps, [event for event in events if event.speaker == "agent"], user, agent)
    return steps


def _lead_in(last: Span, labelled: bool, until: int, under: Span | None, agent: Track) -> Iterator[Drafted]:
    """What the user waits for between the last clip and the next, which may come `under` an agent's turn."""
    at = last.end
    if under is None:
        if any(span.length >= _TURN for span in close_gaps(touching(agent.speech, Span(at, until)), BREATH)):
            for wait in _hear_out(Span(at, until), labelled, agent):
                yield wait
                at = wait.span.end
    elif until - under.start >= _NOTICED and _is_awaitable(under, last, agent):
        if earlier := [span for span in touching(agent.speech, Span(at, until)) if span.end <= under.start]:
            yield from _pause(Span(at, earlier[-1].end + BREATH // 2))  # or the wait would take this for it
        yield _wait("agent_starts", Span(at, max(at, under.start)))
        at = under.start
    yield from _pause(Span(at, until))


def _is_awaitable(turn: Span, last: Span, agent: Track) -> bool:
    """Whether a wait after the last clip would find this turn's onset."""
    sounding = holding(agent.speech, last.end)
    return turn.start >= last.end or (sounding is not None and sounding.start == turn.start > last.start)


def _hear_out(gap: Span, after_label: bool, agent: Track) -> Iterator[Drafted]:
    """`agent_finishes` counts from the user's last turn, so alone it finds only the first reply to that."""
    at = gap.start
    for number, reply in enumerate(close_gaps(touching(agent.speech, gap), FINISHED)):
        if number or (after_label and reply.start > at):
            yield _wait("agent_starts", Span(at, reply.start))
        yield _wait("agent_finishes", Span(at, reply.end + FINISHED))
        at = reply.end + FINISHED


def _wait(what: str, span: Span) -> Drafted:
    timeout = {"timeout_s": min(MAX_SECONDS, math.ceil(2 * to_s(span.length)))}
    return Drafted({"wait": what, **(timeout if span.length > _PATIENT else {})}, span)


def _pause(span: Span) -> Iterator[Drafted]:
    if (seconds := round(to_s(span.length), 2)) > 0:
        yield Drafted({"pause": min(MAX_SECONDS, seconds)}, span)


def _add_checks(drafted: list[Drafted], events: Sequence[Event], user: Track, agent: Track) -> None:
    """The agent's `events` suggest checks, and the verifiers keep those that this conversation passes."""
    steps = [Step.model_validate(step.fields) for step in drafted]
    played = [
        StepPlayed(at=step.span.start, end=step.span.end, index=index, speech=step.speech)
        for index, step in enumerate(drafted)
    ]
    finished = finished_turns(steps, played)

    def passes(fields: Fields, index: int) -> bool:
        check = Check.model_validate({**FLOOR_KINDS[fields["action"]].thresholds, **fields})
        times = step_times(steps, played, index)
        evidence = Evidence(
            check, check.window(times), times.cue, user.speech, agent, finished, times.turn_start
        )
        return check.kind.strict(evidence).outcome == "pass"

    def suggested(index: int) -> Iterator[Fields]:
        step, (start, end) = steps[index], cue(played[index])
        if step.wait or (step.pause and (index == 0 or steps[index - 1].wait)):
            return
        turns = (later for later in played[index + 1 :] if later.speech and not steps[later.index].sound)
        resumed = next((later.speech[0].start for later in turns), user.length)
        if step.pause and not touching(agent.speech, Span(start, end)):
            yield {"action": "listen"}
        for event in events:
            at, latency_ms = event.span.start, to_ms(event.latency or 0)
            if event.kind == "backchannel" and start <= at < end:
                yield {"action": "backchannel"}
            elif step.pause:
                continue
            elif event.kind == "yield" and at == start and latency_ms <= _SLOWEST_YIELD_MS:
                yield {"action": "yield", "within_ms": _deadline(latency_ms)}
            elif event.kind == "continue" and at == start:
                yield {"action": "continue"}
            elif step.sound:
                continue  # it asks for no answer, and what follows may answer the turn before it
            elif event.kind in ("take_turn", "interrupt") and end - from_ms(150) <= at < resumed:
                yield {"action": "take_turn", "within_ms": _deadline(to_ms(at - end)), **_brief(at, agent)}
            elif event.kind == "interrupt" and start < at < end:
                since = max(0, to_s(at - played[index].at) - 0.5)
                within = [round(since, 1), round(since + 1.5, 1)]
                if within[1] <= MAX_SECONDS:
                    yield {"action": "interrupt", "window_s": within, **_brief(at, agent)}

    for index, step in enumerate(drafted):
        checks = {fields["action"]: fields for fields in suggested(index) if passes(fields, index)}
        if checks:
            step.fields["expect"] = list(checks.values())


def _deadline(latency_ms: int) -> int:
    return min(MAX_SECONDS * 1000, 100 * math.ceil((max(0, latency_ms) + _SLACK_MS) / 100))


def _brief(onset: int, agent: Track) -> Fields:
    """A turn that was hardly long enough must not fail for being a little shorter next time."""
    turn = holding(close_gaps(agent.speech, BREATH), onset)
    length_ms = to_ms(turn.end - onset) if turn else 0
    return {"min_length_ms": length_ms // 200 * 100} if length_ms < to_ms(_TURN) + _SLACK_MS else {}
