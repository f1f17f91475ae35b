"""What the doubts in a recording mean for its verdicts, its counts and its status."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from duplex_sim.checks.evidence import SAME_MOMENT, Verdict
from duplex_sim.floor.events import Event, Speaker
from duplex_sim.floor.spans import Span
from duplex_sim.floor.withheld import FELL_BEHIND, Doubts
from duplex_sim.scoring.results import Withheld, WithheldFigure
from duplex_sim.speech import NOT_SPEECH, Quality

_MOST_IN_DOUBT = 0.5  # of a channel, in a call that can still be timed
_MUCH = 0.3
_LABELS: dict[WithheldFigure, str] = {
    "response_latency_ms": "Response latency",
    "time_to_yield_ms": "Time to yield",
    "greeting_ms": "Time to greeting",
}


def sure_verdict(verdict: Verdict, others: Sequence[Verdict], reason: str | None) -> Verdict:
    """`others` are the verdicts if the agent spoke, or did not, wherever that is in doubt."""
    if all((other.outcome, other.latency) == (verdict.outcome, verdict.latency) for other in others):
        return verdict
    if reason == NOT_SPEECH and verdict.outcome == "fail":
        return Verdict("fail", f"{verdict.reason} Its channel is loud, but holds no speech.")
    if any(other.outcome != verdict.outcome for other in others):
        return Verdict("not_elicited", f"This cannot be told from the agent's audio: {reason}.")
    return Verdict(verdict.outcome, f"The verdict holds, but its time is withheld: {reason}.")


def withheld_latencies(events: Sequence[Event], turns: Sequence[Event]) -> Iterator[Withheld]:
    """Replies are timed from `turns`, which are the events without the user's backchannels and coughs."""
    for event in turns:
        if event.withheld and (event.kind, event.speaker) in (("take_turn", "agent"), ("yield", "user")):
            yield Withheld(figure="response_latency_ms", reason=event.withheld)
    for event in events:
        if event.withheld and (event.kind, event.speaker) == ("yield", "agent"):
            yield Withheld(figure="time_to_yield_ms", reason=event.withheld)


def why_withheld(moment: Span, doubts: Doubts, least: int | None = None) -> str | None:
    """An unsure edge does not excuse a long silence, so much of a moment has to be in doubt.

    `least` is the length that makes it a moment, for a kind that is a wait.
    """
    if doubts.clock.delay_in(moment) > (SAME_MOMENT if least is None else max(0, moment.length - least)):
        return FELL_BEHIND
    if any(each.share_of(moment) > _MUCH for each in doubts.of.values()):
        return doubts.reason_in(moment)
    return None


def added_up(withheld: Iterable[Withheld]) -> list[Withheld]:
    counts: Counter[tuple[WithheldFigure, str]] = Counter()
    for each in withheld:
        counts[each.figure, each.reason] += each.count
    return [Withheld(figure=figure, reason=reason, count=n) for (figure, reason), n in counts.most_common()]


def withheld_notes(withheld: Iterable[Withheld]) -> Iterator[str]:
    for each in withheld:
        times = "once" if each.count == 1 else f"{each.count} times"
        yield f"{_LABELS.get(each.figure, f'The moment {each.figure}')} was withheld {times}: {each.reason}."


def no_speech_note(speaker: Speaker) -> str:
    return (
        f"The {speaker}'s channel is loud, but holds no speech. "
        "If it should, check the sample format and the sample rate of that audio."
    )


def why_untimeable(doubts: Doubts, quality: Mapping[Speaker, Quality], length: int) -> str | None:
    call = Span(0, length)
    for speaker, channel in doubts.of.items():
        if quality[speaker].loud_without_speech:
            return no_speech_note(speaker)
        if channel.share_of(call) > _MOST_IN_DOUBT:
            reason = max(channel.touching(call), key=lambda doubt: doubt.span.length).reason
            return f"This call cannot be timed. On most of the {speaker}'s channel, {reason}."
    return None
