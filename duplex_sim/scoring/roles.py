"""Who is who in recorded calls: which of the two speakers is the agent, where nobody has said.

Each call gives a few signs, and the signs of all a folder's calls decide once for the whole folder.
A wrong decision would report the caller's figures as the agent's, so weak or mixed evidence decides nothing.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from duplex_sim.floor.events import OTHER, Speaker
from duplex_sim.recording.format import Side
from duplex_sim.scoring.results import CaseResult

Signs = Mapping[str, Speaker]  # for each sign that a call shows, the speaker whom it marks as the agent

# Roles are set by the agent's side in a call with two channels, and by who speaks first in a mono call.
Setting = Side | Speaker
_REVERSED: dict[Setting, Setting] = {"left": "right", "right": "left", "agent": "user", "user": "agent"}
_USUAL: dict[Setting, Speaker] = {"right": "agent", "left": "user"}  # convention puts the agent on the right

_ASK_FOR_THE_CHANNEL = "Listen to a call, and score the calls with --agent-channel left or right"
_ASK_FOR_THE_FIRST = "Listen to a call, and score the calls with --first-speaker agent or user"
FEWEST_TO_SWAP = 5  # calls; five that agree would do so by chance one time in 32

# The signs of an agent. Each completes the sentence "The agent ...".
_OPENS = "opens the call"
_TALKS_MORE = "talks more"
_IS_CUT_IN_ON = "is cut in on more"
_REPLIES_LATER = "replies later"
_WAITS = "waits for silence where the other speaker does not"

_POINTS = {_WAITS: 2, _IS_CUT_IN_ON: 1, _OPENS: 0.5, _TALKS_MORE: 0.5, _REPLIES_LATER: 0.5}
_LOOKS_SWAPPED = 2  # more points for the other speaker, in one call
_MOST_DISSENT = 0.1  # the share of a folder's calls that may look swapped against its decision

_SHORTEST_OPENING_S = 1  # a person who picks up says "Hello?", and the agent that dialled then opens
_QUICKEST_AGENT_MS = 200  # an agent must hear some silence before it answers, and a person need not
_EARLIEST_MS = 700  # an earlier start is a cut-off, which agents make too
_CLEARLY = 1.25  # times as much, or as late


def signs_in(case: CaseResult) -> Signs:
    """Of a call with its details."""
    if case.status != "ok" or silent_speakers(case):
        return {}
    talk = {who: math.fsum(b - a for a, b in case.speech[who]) for who in OTHER}
    cut_ins = Counter(event.speaker for event in case.events if event.kind in ("interrupt", "backchannel"))
    reply_ms = {who: median(times) for who in OTHER if (times := _reply_times_ms(case, who))}
    turns = (event for event in case.events if event.kind in ("take_turn", "interrupt"))
    opener = next((turn.speaker for turn in turns if turn.end_s - turn.start_s >= _SHORTEST_OPENING_S), None)
    is_quick = {who: reply_ms.get(who, math.inf) < _QUICKEST_AGENT_MS for who in OTHER}
    signs: dict[str, Speaker] = {}
    for who, other in OTHER.items():
        shown = {
            _WAITS: is_quick[other] and not is_quick[who],
            _IS_CUT_IN_ON: cut_ins[other] > 2 * cut_ins[who],
            _OPENS: opener == who,
            _TALKS_MORE: talk[who] > _CLEARLY * talk[other],
            _REPLIES_LATER: reply_ms.get(who, 0)
            > _CLEARLY * max(_QUICKEST_AGENT_MS, reply_ms.get(other, math.inf)),
        }
        signs |= {sign: who for sign, is_shown in shown.items() if is_shown}
    return signs


def why_swapped(signs: Signs, mono: bool = False) -> str | None:
    """A warning about one call. Nothing is swapped on this evidence."""
    if _lead_of("user", signs) < _LOOKS_SWAPPED:
        return None
    shown = _listed([sign for sign, who in signs.items() if who == "user"])
    what = "speakers" if mono else "channels"
    return f"The {what} look swapped: the speaker who was taken for the caller {shown}."


@dataclass(frozen=True)
class Decision:
    agent: Speaker | None  # the agent, named as the calls were scored; None when the evidence is not enough
    evidence: str


def decide(calls: Sequence[Signs], usual: Speaker | None) -> Decision:
    """`usual` is the speaker whom convention makes the agent. It takes more evidence to name the other.

    In mono calls convention favours nobody, so it takes that much to name either.
    """
    calls = [signs for signs in calls if signs]
    votes, held = _pooled(calls)
    for who, other in OTHER.items():
        # Replying later never counts for the usual side or against it, or a quick agent would be doubted
        # for being quick. It only has to agree before the usual side is overruled.
        own, against = ([sign for sign in held[each] if sign != _REPLIES_LATER] for each in (who, other))
        dissent = sum(_lead_of(other, signs) >= _LOOKS_SWAPPED for signs in calls)
        is_enough = len(own) >= 2
        if who != usual:
            # A mono call seldom shows who is cut in on, so there replying later may be the third sign.
            count = len(own if usual else held[who])
            is_enough = count >= 3 and _REPLIES_LATER not in held[other] and len(calls) >= FEWEST_TO_SWAP
        if is_enough and not against and dissent <= _MOST_DISSENT * len(calls):
            counts = _listed([f"{sign} in {votes[sign, who]}" for sign in held[who]])
            return Decision(who, f"that speaker {counts} of {len(calls)} calls")
    is_mixed = all(any(_lead_of(who, signs) > 0 for signs in calls) or held[who] for who in OTHER)
    return Decision(None, "the signs disagree" if is_mixed else "the calls give too little evidence")


def _pooled(calls: Sequence[Signs]) -> tuple[Counter[tuple[str, Speaker]], dict[Speaker, list[str]]]:
    """How many calls show each sign for each speaker, and the signs that the folder as a whole shows."""
    votes = Counter(vote for signs in calls for vote in signs.items())

    def holds(sign: str, who: Speaker) -> bool:
        count = votes[sign, who]
        return 3 * count >= max(1, len(calls)) and count > 2 * votes[sign, OTHER[who]]

    return votes, {who: [sign for sign in _POINTS if holds(sign, who)] for who in OTHER}


def setting_shown(calls: Sequence[Signs], scored_as: Setting) -> tuple[Setting | None, str]:
    """The right setting and the evidence, from calls that were all scored with one setting."""
    decision = decide(calls, _USUAL.get(scored_as))
    settings: dict[Speaker | None, Setting] = {"agent": scored_as, "user": _REVERSED[scored_as]}
    return settings.get(decision.agent), decision.evidence


def how_to_state(cases: Sequence[CaseResult]) -> str:
    """What would settle the roles that are only assumed."""
    asks = (_ASK_FOR_THE_FIRST if case.mono else _ASK_FOR_THE_CHANNEL for case in cases if case.roles_assumed)
    return ". ".join(dict.fromkeys(asks))


def is_doubted(case: CaseResult) -> bool:
    """A very quick agent looks swapped in every call, so the user's word settles it."""
    return case.looks_swapped and not case.channel_stated


def silent_speakers(case: CaseResult) -> list[Speaker]:
    return [speaker for speaker in OTHER if not any(a < b for a, b in case.speech.get(speaker, ()))]


def settle_roles(cases: Sequence[CaseResult], signs: Sequence[Signs]) -> Iterator[str]:
    """Marks the calls whose roles are only assumed, and yields notes on who was taken for the agent."""
    for mono in (False, True):
        own = [pair for pair in zip(cases, signs, strict=True) if pair[0].mono == mono]
        scored = [case for case, _ in own if case.status == "ok"]
        yield from _first_speakers_taken(scored) if mono else _channels_taken(scored)
        if unstated := [pair for pair in own if pair[0].status != "error" and not pair[0].channel_stated]:
            yield _settle(unstated, mono)
        if mono:
            _doubt_odd_ones([pair for pair in own if pair[1]])
        if swapped := [case.id for case in scored if case.looks_swapped]:
            which = f" in {len(swapped)} of {len(scored)} calls, such as {swapped[0]}" if scored[1:] else ""
            what = "speakers" if mono else "channels"
            cure = "--first-speaker, or first_speaker" if mono else "--agent-channel, or agent_channel"
            yield (
                f"The {what} look swapped{which}. If they are, these figures describe the user, "
                f"not the agent. Listen, and then use {cure} in a CSV."
            )
        for speaker in OTHER:
            if scored[1:] and (silent := [case.id for case in scored if speaker in silent_speakers(case)]):
                share = f"{len(silent)} of {len(scored)} calls"
                yield f"The {speaker} never speaks in {share}, such as {silent[0]}."


def _channels_taken(scored: Sequence[CaseResult]) -> Iterator[str]:
    sides = {"first": "the first channel (left)", "second": "the second channel (right)"}
    taken = Counter(sides.get(case.agent_channel or "", "a file of its own") for case in scored)
    if len(taken) == 1:
        yield f"The agent was taken from {min(taken)}."
    elif taken:
        counts = ", and ".join(f"{side} in {count}" for side, count in taken.items())
        yield f"The agent was taken from {counts} of the calls."


def _first_speakers_taken(scored: Sequence[CaseResult]) -> Iterator[str]:
    places: dict[Speaker | None, str] = {"agent": "first", "user": "second"}
    for first, count in Counter(case.first_speaker for case in scored).items():
        which = f"{count} of the mono calls" if scored[1:] else "the mono call"
        yield f"The agent was taken to be the {places[first]} speaker in {which}."


def _settle(unstated: Sequence[tuple[CaseResult, Signs]], mono: bool) -> str:
    """Returns a note, and marks the calls unless their signs confirm the roles that they were scored with."""
    first = unstated[0][0]
    side: Side = "left" if first.agent_channel == "first" else "right"
    taken: Setting = (first.first_speaker or "agent") if mono else side
    found, evidence = setting_shown([signs for _, signs in unstated], taken)
    if found == taken:
        what = "first speaker" if mono else "agent's channel"
        return f"The {what} was not stated, and was inferred to be the {taken}: {evidence}."
    for case, _ in unstated:
        case.roles_assumed = True
    why = f"the calls point to the {found}" if found else evidence
    if mono:
        return f"The {taken} is only assumed to speak first, since {why}. {_ASK_FOR_THE_FIRST}."
    return f"The agent is only assumed to be on the {taken}, since {why}. {_ASK_FOR_THE_CHANNEL}."


def _doubt_odd_ones(calls: Sequence[tuple[CaseResult, Signs]]) -> None:
    """Who speaks first can vary. A call looks swapped if its caller behaves as the other calls' agent."""
    usual = _pooled([signs for _, signs in calls])[1]["agent"] if len(calls) >= FEWEST_TO_SWAP else []
    for case, signs in calls:
        marked = [signs.get(sign) for sign in usual if sign != _OPENS]
        case.looks_swapped |= marked.count("user") >= 2 and "agent" not in marked


def _lead_of(who: Speaker, signs: Signs) -> float:
    return sum(_POINTS[sign] if marked == who else -_POINTS[sign] for sign, marked in signs.items())


def _listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if parts[1:] else parts[0]


def _reply_times_ms(case: CaseResult, speaker: Speaker) -> list[int]:
    """Negative for a reply that began before the other had stopped."""
    timed = [(e.kind, e.speaker, e.latency_ms) for e in case.events if e.latency_ms is not None]
    after = [ms for kind, who, ms in timed if (kind, who) == ("take_turn", speaker)]
    early = [
        -ms for kind, who, ms in timed if (kind, who) == ("yield", OTHER[speaker]) and ms <= _EARLIEST_MS
    ]
    return after + early
