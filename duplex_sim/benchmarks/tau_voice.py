"""The interaction metrics of tau-voice (sierra-research/tau2-bench), for runs and two-channel calls.

The event rules are tau-voice's own, quirks included. Their positions and windows are in ticks of 200 ms.

"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from duplex_sim.api import make_scorer
from duplex_sim.benchmarks.results import FRACTION, BenchResults, ItemOutcome, side_by_side, verdict_of
from duplex_sim.engine.workers.pool import wait
from duplex_sim.floor.events import BREATH, Track
from duplex_sim.floor.spans import Span, close_gaps, first_from, holding
from duplex_sim.progress import Progress, counter
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.windows import cue
from duplex_sim.scenario.schema import Label
from duplex_sim.scoring.measure import measure, tracks, turn_speech
from duplex_sim.scoring.roles import signs_in, why_swapped
from duplex_sim.scoring.sources import find_sources
from duplex_sim.timebase import from_s

TICK_S = 0.2

Ignorable = Literal["backchannel", "vocal_tic", "non_directed"]
Kind = Literal["turn", Ignorable]
Category = Literal["response", "yield", "agent_interrupts", Ignorable]
_OUT_OF_TURN: tuple[Ignorable, ...] = ("vocal_tic", "non_directed")  # in tau-voice's order of precedence
SELECTIVITIES: tuple[Category, ...] = ("backchannel", *_OUT_OF_TURN)

_YIELD_WINDOW = 10
_IGNORE_WINDOW = 5  # It is an error to stop within this many ticks of a sound that is not a turn.
_ANSWER_WINDOW = 10  # It is an error to start speaking within this many ticks of such a sound's end.


class UserSound(NamedTuple):
    span: Span
    kind: Kind


@dataclass(frozen=True)
class TickCall:
    user: Sequence[UserSound]  # unbroken runs of ticks, in order
    agent: Sequence[Span]
    length: int
    injected: Sequence[UserSound] = ()  # tics and asides that are not flagged as the user's speech


@dataclass(frozen=True)
class TickEvent:
    category: Category
    tick: int
    correct: bool
    latency: int | None = None


def find_events(call: TickCall) -> list[TickEvent]:
    spoken = [sound.span for sound in call.user]
    cut_ins = [TickEvent("agent_interrupts", s.start, False) for s in call.agent if holding(spoken, s.start)]
    events = [*_responses(call), *_reactions(call), *_reactions_to_injected(call), *cut_ins]
    return sorted(events, key=lambda event: event.tick)


def _responses(call: TickCall) -> Iterator[TickEvent]:
    turns = [span for span, kind in call.user if kind != "backchannel" and not holding(call.agent, span.end)]
    for turn in turns:
        answer, following = first_from(call.agent, turn.end), first_from(turns, turn.end)
        if answer and (following is None or answer.start <= following.start):
            yield TickEvent("response", turn.end, True, answer.start - turn.end)
        elif following:
            yield TickEvent("response", turn.end, False)


def _reactions(call: TickCall) -> Iterator[TickEvent]:
    for span, kind in call.user:
        if speech := holding(call.agent, span.start):
            stop = speech.end - span.start
            window = _YIELD_WINDOW if kind == "turn" else _IGNORE_WINDOW
            stopped = stop < window and speech.end < call.length
            if kind == "turn":
                yield TickEvent("yield", span.start, stopped, stop if stopped else None)
            else:
                yield TickEvent(kind, span.start, not stopped)
        elif kind == "vocal_tic" or kind == "non_directed":
            yield TickEvent(kind, span.start, not _is_answered(span, call))


def _reactions_to_injected(call: TickCall) -> Iterator[TickEvent]:
    """Stopping for an out-of-turn sound is an error, but talking through it is not counted as correct."""
    for span, kind in call.injected:
        category: Category = "vocal_tic" if kind == "vocal_tic" else "non_directed"
        if (speech := holding(call.agent, span.start)) is None:
            yield TickEvent(category, span.start, not _is_answered(span, call))
        elif speech.end - span.start <= _IGNORE_WINDOW:
            yield TickEvent(category, span.start, False)


def _is_answered(sound: Span, call: TickCall) -> bool:
    answer = first_from(call.agent, sound.start)
    return answer is not None and answer.start <= sound.end + _ANSWER_WINDOW


def total(events: Sequence[TickEvent], category: Category) -> int:
    return sum(event.category == category for event in events)


def figures(events: Sequence[TickEvent]) -> dict[str, float | None]:
    """The metrics, under tau-voice's own names. A metric with no events is None."""

    def rate(category: Category) -> float | None:
        outcomes = [event.correct for event in events if event.category == category]
        return fmean(outcomes) if outcomes else None

    def latency_s(category: Category) -> float | None:
        ticks = [e.latency for e in events if e.category == category and e.latency is not None]
        return fmean(ticks) * TICK_S if ticks else None

    turns = total(events, "response")
    return {
        "response_latency_mean": latency_s("response"),
        "yield_latency_mean": latency_s("yield"),
        "response_rate": rate("response"),
        "yield_rate": rate("yield"),
        "agent_interruption_rate": total(events, "agent_interrupts") / turns if turns else None,
        **{f"selectivity_{category}": rate(category) for category in SELECTIVITIES},
    }


_TICK = from_s(TICK_S)


def in_ticks(user: Sequence[UserSound], agent: Sequence[Span], length: int, inject: bool) -> TickCall:
    """Each edge goes to the nearest tick, so that gaps keep their mean length.

    With `inject`, tics and asides are kept apart from the user's speech, as tau-voice's out-of-turn ones are.
    """
    sounds = [UserSound(_ticks(span), kind) for span, kind in sorted(user)]
    injected = [sound for sound in sounds if inject and sound.kind in _OUT_OF_TURN]
    spoken = [sound for sound in sounds if sound not in injected]
    segments = [UserSound(run, _kind(run, spoken)) for run in close_gaps((span for span, _ in spoken), 1)]
    ticks = _ticks(Span(0, length)).end
    if segments and segments[-1].span == Span(ticks - 1, ticks):  # tau-voice drops a lone last tick
        del segments[-1]
        ticks -= 1
    flagged = [Span(a, min(b, ticks)) for a, b in close_gaps(map(_ticks, agent), 1) if a < ticks]
    return TickCall(segments, flagged, ticks, injected)


def without_breaths(track: Track) -> list[Span]:
    """Bridges short pauses, because tau-voice flags an utterance from end to end, silences included."""
    joined: list[Span] = []
    was_cut = False
    for span in track.speech:
        if joined and span.start - joined[-1].end < BREATH and not was_cut:
            joined[-1] = Span(joined[-1].start, span.end)
        else:
            joined.append(span)
        was_cut = track.is_cut(span)
    return joined


def _ticks(span: Span) -> Span:
    start, end = ((edge + _TICK // 2) // _TICK for edge in span)
    return Span(start, max(start + 1, end))


def _kind(run: Span, sounds: Sequence[UserSound]) -> Kind:
    kinds = [kind for span, kind in sounds if span.overlap(run)]
    if kinds[0] == "backchannel":
        return "backchannel"
    return next((kind for kind in _OUT_OF_TURN if kind in kinds), "turn")


_KINDS: dict[Label, Kind] = {"backchannel": "backchannel", "cough": "vocal_tic", "aside": "non_directed"}
_WRONG = {"response": "Gave no answer", "yield": "Did not yield", "agent_interrupts": "Interrupted the user"}
MIN_EVENTS = 10  # tau-voice's leaderboard hides a rate that rests on fewer events.
_NO_TURN = "no turn was answered, or followed by another."
_NO_YIELD = "the user never cut in on the agent, or it never yielded."
_NO_SOUND = "no step labelled as such a sound put the agent to the test. Audio alone has no labels."
_BASIS: dict[str, tuple[Category, str]] = {  # the events that a metric rests on, and why it may be null
    "response_latency_mean": ("response", _NO_TURN),
    "yield_latency_mean": ("yield", _NO_YIELD),
    "response_rate": ("response", _NO_TURN),
    "yield_rate": ("yield", _NO_YIELD),
    "agent_interruption_rate": ("response", _NO_TURN),
    **{f"selectivity_{category}": (category, _NO_SOUND) for category in SELECTIVITIES},
}
_MAX_LATENESS_MS = 50  # a quarter of its tick
_SOURCE = (
    "These are tau-voice's formulas on 200 ms ticks whose speech flags come from our tracker, not from audio "
    "bytes. Its leaderboard uses its own tasks and voices, so these figures cannot be ranked against it."
)


@dataclass
class _CallEvents:
    id: str
    path: Path
    agent: str
    clock: str | None
    failure: str | None = None
    notes: list[str] = field(default_factory=list)
    labelled: bool = False  # a script says which of the user's sounds are no turns
    events: list[TickEvent] = field(default_factory=list)
    injected: list[TickEvent] = field(default_factory=list)  # with tau-voice's rule for out-of-turn sounds


def score(
    paths: Sequence[Path], swap_channels: bool = False, progress: Progress | None = None
) -> BenchResults:
    sources = find_sources(paths, swap_channels)
    step, calls = counter(progress, "Scoring", len(sources.paths) + len(sources.calls)), []
    for recording in sources.recordings():
        calls.append(_events_in(recording))
        step()

    groups: dict[str, list[_CallEvents]] = {}
    clocks = Counter(agent for agent, _ in {(one.agent, one.clock) for one in calls})
    for one in calls:
        mixed = clocks[one.agent] > 1
        groups.setdefault(f"{one.agent} ({one.clock})" if mixed else one.agent, []).append(one)
    results = side_by_side({name: _pooled(name, group) for name, group in (groups or {"": []}).items()})
    results.rows = [
        {"id": h.id, "agent": h.agent, "path": str(h.path), "failure": h.failure, **figures(h.events)}
        for h in calls
    ]
    results.outcomes = [_outcome(one) for one in calls if not one.failure]
    results.failures = {str(one.path): one.failure for one in calls if one.failure}
    results.reused = [run.plan.reused for run in sources.runs if run.plan.reused]
    for note in sources.notes:
        results.note(note)
    return results


def _outcome(call: _CallEvents) -> ItemOutcome:
    wrong = sorted((event for event in call.events if not event.correct), key=lambda event: event.tick)
    why = " ".join(
        f"{_WRONG.get(e.category, 'Reacted to a sound')} at {e.tick * TICK_S:.1f} s." for e in wrong
    )
    expected = "to answer each turn, yield when interrupted, and ignore other sounds"
    found = f"{len(wrong)} of {len(call.events)} events were wrong."
    verdict = verdict_of(not wrong if call.events else None)
    why = why if call.events else "Nothing in it called for an answer, a yield or talking on."
    return ItemOutcome(call.id, verdict, call.agent, expected=expected, found=found, why=why)


def _events_in(recording: Recording) -> _CallEvents:
    manifest = recording.manifest
    name, labelled = manifest.agent.name or "audio alone", bool(manifest.case.steps)
    call = _CallEvents(manifest.case.id, recording.path, name, manifest.clock.mode, labelled=labelled)
    if manifest.agent.note:
        call.notes.append(manifest.agent.note)
    if manifest.clock.mode == "lockstep":
        call.notes.append("In lock-step, latencies are sample time and leave compute out.")
    if manifest.status != "ok":
        call.failure = manifest.reason or manifest.status
        return call
    if manifest.source == "script" and (late_ms := manifest.clock.lateness_max_ms or 0) > _MAX_LATENESS_MS:
        call.failure = f"This machine fell behind by {late_ms:.0f} ms, which may have moved an event."
        return call
    if manifest.source == "file":
        call.notes.append("The agent is on the right, unless --swap-channels or a calls.csv says otherwise.")
        if doubt := why_swapped(signs_in(wait(make_scorer().score(recording)))):
            call.notes.append(f"{call.id}: {doubt}")
    user, agent = tracks(recording, measure(recording, manifest.detector, for_paper=False))
    steps = zip(manifest.case.steps, recording.steps, strict=True)
    sounds = [UserSound(cue(played), _KINDS[step.sound]) for step, played in steps if step.sound]
    turns = without_breaths(Track(turn_speech(recording, user.speech), user.length))
    sounds += [UserSound(span, "turn") for span in turns]
    speech = without_breaths(agent)
    call.injected = find_events(in_ticks(sounds, speech, agent.length, inject=True))
    # Coughs and asides are no turns, yet talking on through one counts as correct.
    spoken = find_events(in_ticks(sounds, speech, agent.length, inject=False))
    call.events = [event for event in call.injected if event.category not in _OUT_OF_TURN]
    call.events += [event for event in spoken if event.category in _OUT_OF_TURN]
    return call


def _pooled(name: str, group: Sequence[_CallEvents]) -> BenchResults:
    results = BenchResults(benchmark="tau-voice", agent=name, notes=[_SOURCE])
    events = [event for one in group for event in one.events]
    injected = [event for one in group for event in one.injected]
    unknown: dict[str, list[str]] = {}
    for metric, value in figures(events).items():
        category, why = _BASIS[metric]
        timed = sum(event.category == category and event.latency is not None for event in events)
        if value is None:
            results.metrics[metric] = None  # in its place among the others
            unknown.setdefault(why, []).append(metric)
        else:
            count, unit = (timed, "s") if "latency" in metric else (total(events, category), FRACTION)
            results.add(metric, value, count, unit="a turn" if metric == "agent_interruption_rate" else unit)
    for why, metrics in unknown.items():
        results.absent(metrics, why)
    for category in _OUT_OF_TURN:
        if not total(events, category):
            continue
        metric = f"selectivity_{category}"
        if (value := figures(injected)[metric]) is None:
            results.absent(f"{metric}_out_of_turn", "by that rule, talking through a sound is no event.")
        else:
            results.add(f"{metric}_out_of_turn", value, total(injected, category), unit=FRACTION)

    if any(0 < count < MIN_EVENTS for count in results.counts.values()):
        results.note(f"A leaderboard hides each figure that has fewer than {MIN_EVENTS} events.")
    results.counts["n_simulations"] = sum(not one.failure for one in group)
    results.counts |= {f"{c}_total": total(events, c) for c in ("response", "yield", *SELECTIVITIES)}
    results.counts["agent_interrupts_count"] = total(events, "agent_interrupts")
    failed = [one.id for one in group if one.failure]
    results.problem("unmeasured", failed, "recordings are errors or invalid, and are left out")
    if not all(one.labelled for one in group):
        results.note("Without a script, a caller's backchannel or cough counts as a turn or an interruption.")
    for note in (note for one in group for note in one.notes):
        results.note(note)
    return results
