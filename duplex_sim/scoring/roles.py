"""Whether a call's channels look swapped. Nothing is swapped on this evidence, which is only a hint."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from duplex_sim.floor.events import OTHER, Speaker
from duplex_sim.scoring.results import CaseResult

_QUICKEST_AGENT_MS = 200  # an agent must hear some silence before it answers, and a person need not
_EARLIEST_MS = 700  # an earlier start is a cut-off, which agents make too
_TALKS_MORE = 1.5  # times
_CLEANER_DB = 15
_CONVINCING = 2  # more points for the other reading than for this one


def why_swapped(case: CaseResult) -> str | None:
    swapped, straight = (dict(_signs_of_a_person(case, speaker)) for speaker in ("agent", "user"))
    if sum(swapped.values()) - sum(straight.values()) < _CONVINCING:
        return None
    *first, last = swapped
    signs = f"{', '.join(first)} and {last}" if first else last
    return f"The channels look swapped: the speaker who was taken for the agent {signs}."


def is_doubted(case: CaseResult) -> bool:
    """A very quick agent looks swapped in every call, so a sheet's word settles it."""
    return case.looks_swapped and not case.channel_stated


def silent_speakers(case: CaseResult) -> list[Speaker]:
    return [speaker for speaker in OTHER if not any(a < b for a, b in case.speech.get(speaker, ()))]


def notes_on_roles(cases: Sequence[CaseResult]) -> Iterator[str]:
    scored = [case for case in cases if case.status == "ok"]
    sides = {"first": "the first channel (left)", "second": "the second channel (right)"}
    taken = [sides.get(case.agent_channel or "", "a file of its own") for case in scored]
    if len(set(taken)) == 1:
        yield f"The agent was taken from {taken[0]}."
    elif taken:
        counts = (f"{side} in {taken.count(side)}" for side in dict.fromkeys(taken))
        yield f"The agent was taken from {', and '.join(counts)} of the calls."
    if swapped := [case.id for case in scored if case.looks_swapped]:
        which = f" in {len(swapped)} of {len(scored)} calls, such as {swapped[0]}" if scored[1:] else ""
        yield (
            f"The channels look swapped{which}. If they are, these figures describe the user, not the agent. "
            "Listen, and then use --swap-channels, or agent_channel in a CSV."
        )
    for speaker in ("user", "agent"):
        if scored[1:] and (silent := [case.id for case in scored if speaker in silent_speakers(case)]):
            yield f"The {speaker} never speaks in {len(silent)} of {len(scored)} calls, such as {silent[0]}."


def _signs_of_a_person(case: CaseResult, speaker: Speaker) -> Iterator[tuple[str, float]]:
    """Each with its points."""
    other = OTHER[speaker]
    own, others = case.speech.get(speaker), case.speech.get(other)
    if not own or not others:
        return
    if (replies := _reply_times_ms(case, speaker)) and median(replies) < _QUICKEST_AGENT_MS:
        yield f"replies after {median(replies):.0f} ms", 2
    cut_ins = [event.speaker for event in case.events if event.kind in ("interrupt", "backchannel")]
    if cut_ins.count(speaker) > 2 * cut_ins.count(other):
        yield "does most of the cutting in", 1
    own_db, others_db = (case.quality[each].background_db for each in (speaker, other))
    if own_db is not None and others_db is not None and own_db > others_db + _CLEANER_DB:
        yield "has the noisier line", 1
    if _TALKS_MORE * math.fsum(b - a for a, b in own) < math.fsum(b - a for a, b in others):
        yield "says much less", 0.5
    if own[0] > others[0]:
        yield "does not speak first", 0.5


def _reply_times_ms(case: CaseResult, speaker: Speaker) -> list[int]:
    """Negative for a reply that began before the other had stopped."""
    timed = [(e.kind, e.speaker, e.latency_ms) for e in case.events if e.latency_ms is not None]
    after = [ms for kind, who, ms in timed if (kind, who) == ("take_turn", speaker)]
    early = [
        -ms for kind, who, ms in timed if (kind, who) == ("yield", OTHER[speaker]) and ms <= _EARLIEST_MS
    ]
    return after + early
