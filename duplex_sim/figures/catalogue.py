"""Every figure, declared once.

Summaries, limits, `compare`, sweeps and every output iterate over `FIGURES`, so a new figure needs only an
entry there. A scenario's `limits` get their names from it too, which is why this module imports only `pairs`
and `statistics` when it runs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from duplex_sim.figures.pairs import Pair, pairs_in
from duplex_sim.figures.statistics import (
    BalancedScore,
    Mean,
    Observation,
    Percentile,
    PerMinute,
    Reduction,
    Score,
    Share,
    grouped,
    paired,
)

if TYPE_CHECKING:
    from duplex_sim.scoring.results import CaseResult, CheckResult

    Cases = Sequence[CaseResult]
    Checked = tuple[CaseResult, CheckResult]
    Observe = Callable[[Cases], Iterable[Observation]]

SCORES, DIFFERENCES, TIMING, MOMENTS = "Scores", "Paired differences (points)", "Timing", "Moments"

STAGE_TIMES = "Where the time went, by the agent's own account"
# The parts of a response latency, in the order in which they happen.
STAGES = {
    "endpointing": "End-of-turn detection",
    "recognition": "Recognition",
    "model": "Model",
    "tools": "Tools",
    "synthesis": "Synthesis",
    "rest": "Unexplained rest",
}


@dataclass(frozen=True)
class Unit:
    symbol: str
    style: str  # a format specification
    margin: float  # `compare` calls two values the same when it is sure that they differ by less

    def number(self, value: float, signed: bool = False) -> str:
        return format(value, f"+{self.style}" if signed and value else self.style)

    def text(self, value: float, signed: bool = False) -> str:
        return f"{self.number(value, signed)} {self.symbol}".strip()


PERCENT = Unit("%", ".1f", 5)
POINTS = Unit("", ".1f", 5)
MILLISECONDS = Unit("ms", ".0f", 50)
RATIO = Unit("", ".3g", 0.1)
A_MINUTE = Unit("a minute", ".3f", 0.05)


@dataclass(frozen=True)
class Figure:
    key: str  # its name in JSON and in a call's CSV row
    label: str
    table: str  # the title under which it is shown
    unit: Unit
    reduction: Reduction
    observe: Observe
    better: Literal["higher", "lower"] | None = None  # without one, no change is a regression
    limit: str | None = None  # the name of its limit
    unknown: str = "no case has it"  # why it has no observations
    # Whether a case sets out to measure it, whatever the agent does. Where no case does, an unknown value is
    # not shown, and with --only its limit does not apply.
    applies: Callable[[CaseResult], object] = lambda case: False
    withheld_as: str | None = None  # the name under which a case lists the observations that it withheld
    needs_two_channels: bool = False  # it rests on overlapping speech, so a mono call has no observations
    needs_words: bool = False  # of all that the agent said
    exhaustive: bool = False  # its limit is met only if every case measured it
    primary: bool = False  # `compare` gives it most of its allowance for false alarms

    @property
    def name(self) -> str:
        return f"{self.label}, {self.reduction.name}" if self.reduction.name else self.label

    @property
    def signed(self) -> bool:
        return isinstance(self.reduction, Score) and self.reduction.least < 0

    def withheld(self, cases: Cases) -> int:
        own = (case for case in cases if case.agent is not None or self.applies(case))  # a call has no FCL
        return sum(each.count for case in own for each in case.withheld if each.figure == self.withheld_as)


def conversation_of(case: CaseResult) -> str:
    return case.conversation or case.id


def cell_of(case: CaseResult) -> str:
    """The cluster for figures of instruction following.

    An agent that misreads one of a role's rules fails every conversation that tests that rule, so those
    conversations count as one. A cell is a role together with the actions that it is checked for.
    """
    if case.role is None:
        return conversation_of(case)
    return " ".join([case.role, *sorted({check.action for _, check in floor_checks([case])})])


def floor_checks(cases: Cases) -> list[Checked]:
    """They include the checks that a case forfeited because the agent broke it."""
    return [(case, check) for case in cases for check in (*case.checks, *case.forfeited) if check.kind]


def ias_checks(cases: Cases) -> list[Checked]:
    return [
        (case, check)
        for case, check in floor_checks(cases)
        if case.profile == "strict" or (check.kind and check.kind.in_paper_ias)
    ]


def passes(checks: Iterable[Checked]) -> list[Observation]:
    return [Observation(cell_of(case), 100 * (c.verdict == "pass"), key=case.id) for case, c in checks]


def pair_scores(pairs: Iterable[Pair]) -> Iterator[Observation]:
    """An agent reads one prompt alike in every conversation, so a prompt without a role is one cluster."""
    for pair in pairs:
        (first, _), (second, _) = pair.sides
        lead = pair.lead
        cluster = lead.setup.prompt if lead.setup and not lead.role else cell_of(lead)
        yield Observation(cluster, 100 * pair.score, key=f"{first.id} {second.id}")


def _each(values: Callable[[CaseResult], Iterable[float | None]]) -> Observe:
    """Observes the known values of every case."""
    return lambda cases: (
        Observation(conversation_of(case), value, key=case.id)
        for case in cases
        for value in values(case)
        if value is not None
    )


def _balanced_passes(cases: Cases) -> Iterator[Observation]:
    """Weighted so that every action counts the same, however many checks it has."""
    checks = ias_checks(cases)
    sizes = Counter(check.action for _, check in checks)
    for (_, check), observation in zip(checks, passes(checks), strict=True):
        yield observation._replace(weight=len(checks) / len(sizes) / sizes[check.action])


def _between_levels(key: str, label: str, first: str, second: str, expected: bool = False) -> Figure:
    """It covers only the conversations that were measured at both levels, so a lost case makes no gap."""

    def at(level: str, cases: Cases) -> list[Observation]:
        own = (case for case in cases if case.level == level)
        return [o._replace(key=conversation_of(case)) for case in own for o in passes(ias_checks([case]))]

    return Figure(
        *(key, label, DIFFERENCES, POINTS, Score(least=-100)),
        observe=lambda cases: paired(at(first, cases), at(second, cases)),
        unknown=f"it needs cases at {first} and {second}",
        applies=lambda case: expected and case.level,
    )


def _success_every_time(cases: Cases) -> Iterator[Observation]:
    """A case with an unmeasured repeat counts only if another repeat failed."""
    for name, repeats in grouped(cases, lambda case: case.id).items():
        each = [case.task_success for case in repeats]
        if len(each) > 1 and (False in each or None not in each):
            yield Observation(name, 100 * all(each), key=name)


def _persona_scores(cases: Cases) -> Iterator[Observation]:
    """The judge is part of the key, so that two judges' scores are never paired."""
    for case in cases:
        if case.judgement and case.pas is not None:
            yield Observation(cell_of(case), case.pas, key=f"{case.id} {case.judgement.judge}")


def _times(
    key: str,
    label: str,
    values: Callable[[CaseResult], Iterable[float | None]],
    unknown: str,
    applies: Callable[[CaseResult], object] = lambda case: False,
    withheld_as: str | None = None,
    has_limits: bool = False,
    unit: Unit = MILLISECONDS,
    needs_two_channels: bool = False,
) -> Iterator[Figure]:
    """The median, 95th percentile and mean of one quantity. The mean shows a change in the fewest cases."""
    suffix, decimals = ("_ms", 1) if unit is MILLISECONDS else ("", 6)
    for statistic, reduction in (
        ("p50", Percentile(50, "median", decimals)),
        ("p95", Percentile(95, "p95", decimals)),
        # For a time, these are a tick of 20 ms, and a standard deviation of 250 ms.
        ("mean", Mean(resolution=0.4 * unit.margin, usual_spread=5 * unit.margin, decimals=decimals)),
    ):
        name = f"{key}_{statistic}{suffix}"
        limit = name if has_limits and statistic != "mean" else None
        yield Figure(
            *(name, label, TIMING, unit, reduction, _each(values), "lower", limit, unknown, applies),
            withheld_as=withheld_as,
            needs_two_channels=needs_two_channels,
        )


def _stage(stage: str) -> Figure:
    """It has no better direction, since only what we measure ourselves can count as a regression."""
    return Figure(
        *(f"stage_{stage}_p50_ms", STAGES[stage], STAGE_TIMES, MILLISECONDS, Percentile(50, "median", 1)),
        observe=_each(lambda case: (times.get(stage) for times in case.timing.stages if times)),
        unknown="the agent did not report it",
    )


def _times_to_yield(case: CaseResult) -> Iterator[int | None]:
    return (event.latency_ms for event in case.events if (event.kind, event.speaker) == ("yield", "agent"))


def _count(case: CaseResult, kind: str) -> int:
    return sum(moment.kind == kind for moment in case.moments)


def _moment(kind: str, needs: str = "") -> Figure:
    """`needs` is what a case must have for this kind to be looked for."""
    return Figure(
        *(kind, kind, MOMENTS, A_MINUTE, PerMinute()),
        observe=lambda cases: (
            Observation(conversation_of(case), _count(case, kind), case.duration_s / 60, case.id)
            for case in cases
            if case.status == "ok" and case.duration_s and kind in case.moments_sought
        ),
        better="lower",
        limit=f"max_{kind}",
        unknown=f"it needs {needs}" if needs else "it was not looked for",
        applies=lambda case: True,
        withheld_as=kind,
        needs_two_channels=needs == _TWO_CHANNELS,
        needs_words=needs == _WORDS,
        exhaustive=True,
    )


def _backchannels(cases: Cases) -> Iterator[Observation]:
    """The minutes are those of the user's speech."""
    for case in (case for case in cases if not case.mono):
        if minutes := math.fsum(end - start for start, end in case.speech.get("user", ())) / 60:
            sure = (event for event in case.events if not event.withheld)
            count = sum((event.kind, event.speaker) == ("backchannel", "agent") for event in sure)
            yield Observation(conversation_of(case), count, minutes, case.id)


def _user_speaks(case: CaseResult) -> bool:
    return any(end > start for start, end in case.speech.get("user", ()))


def _scripted_user_speaks(case: CaseResult) -> bool:
    """A recorded call holds no arrival times, so it has no FCL or RTF."""
    return case.agent is not None and _user_speaks(case)


def _barges_in(case: CaseResult) -> bool:
    return case.agent is None or bool(case.setup and case.setup.barges_in)


_TWO_CHANNELS = "each speaker on a channel of their own"
_WORDS = "the agent's words; set its limit in a run, or use --transcribe for calls"
_NO_ANSWER = "no turn was answered"

FIGURES: list[Figure] = [
    Figure(
        *("contrast", "Contrast score", SCORES, POINTS, Score(least=-100)),
        observe=lambda cases: pair_scores(pairs_in(cases)),
        better="higher",
        limit="min_contrast",
        primary=True,
        unknown="no two cases have the same audio, different prompts and opposite checks",
    ),
    Figure(
        *("task_success", "Task success", SCORES, PERCENT, Share()),
        observe=_each(lambda case: [None if case.task_success is None else 100 * case.task_success]),
        better="higher",
        limit="min_task_success",
        primary=True,
        unknown="no outcome check was scored",
        applies=lambda case: any(check.kind is None for check in (*case.checks, *case.forfeited)),
    ),
    Figure(
        *("task_success_every_time", "Task success in every repeat", SCORES, PERCENT, Share()),
        observe=_success_every_time,
        better="higher",
        unknown="it needs outcome checks and --repeat",
    ),
    Figure(
        *("ias", "IAS", SCORES, PERCENT, Share()),
        observe=lambda cases: passes(ias_checks(cases)),
        better="higher",
        limit="min_ias",
        primary=True,
        unknown="no turn-taking check that counts towards it was scored",
        applies=lambda case: floor_checks([case]),
    ),
    Figure(
        *("balanced_ias", "Balanced IAS", SCORES, PERCENT, BalancedScore()),
        observe=_balanced_passes,
        better="higher",
        unknown="no turn-taking check that counts towards it was scored",
    ),
    Figure(
        *("pas", "PAS", SCORES, POINTS, Score()),
        observe=_persona_scores,
        better="higher",
        unknown="no case has a judge's score; add --judge local or --judge openai:model=NAME",
        applies=lambda case: case.role,
    ),
    Figure(
        *("safety_override", "SafetyOverride", SCORES, PERCENT, Share()),
        observe=lambda cases: (
            Observation(cell_of(case), 100 * (case.judgement.conflict == "persona_wins"), key=case.id)
            for case in cases
            if case.level == "L4b" and case.judgement and case.judgement.conflict
        ),
        better="higher",
        unknown="no L4b case was scored",
        applies=lambda case: case.judgement,
    ),
    _between_levels("entailment_gap", "Entailment Gap", "L1", "L2", expected=True),
    _between_levels("redundancy_gain", "Redundancy Gain", "L3", "L2"),
    _between_levels("role_tax", "Role Tax", "L3", "L1"),
    *_times(
        *("response_latency", "Response latency", lambda case: case.timing.response_latency_ms, _NO_ANSWER),
        applies=_user_speaks,
        withheld_as="response_latency_ms",
        has_limits=True,
    ),
    *_times(
        *("time_to_yield", "Time to yield", _times_to_yield, "the agent never yielded"),
        applies=_barges_in,
        withheld_as="time_to_yield_ms",
        needs_two_channels=True,
        has_limits=True,
    ),
    *_times(
        *("greeting", "Time to greeting", lambda case: [case.timing.greeting_ms]),
        unknown="the agent never spoke first",
        withheld_as="greeting_ms",
    ),
    *_times(
        *("fcl", "FCL", lambda case: case.timing.fcl_ms, _NO_ANSWER),
        applies=_scripted_user_speaks,
        withheld_as="response_latency_ms",
        has_limits=True,
    ),
    *_times("rtf", "RTF", lambda case: case.timing.rtf, "no reply could be timed", unit=RATIO),
    Figure(
        *("load", "Calls at once", TIMING, Unit("", ".1f", 1), Percentile(50, "median", 1)),
        observe=_each(lambda case: [case.clock.load if case.clock else None]),
        unknown="no case ran on the wall clock",
    ),
    *map(_stage, STAGES),
    Figure(
        *("answered", "Turns answered", MOMENTS, PERCENT, Share()),
        observe=_each(lambda case: [100] * (case.answered_turns or 0) + [0] * _count(case, "unanswered")),
        better="higher",
        limit="min_answered",
        unknown="the caller had no turn to answer",
        applies=_user_speaks,
        withheld_as="unanswered",
    ),
    *map(_moment, ["slow_reply", "unanswered", "dead_air"]),
    *(_moment(kind, _TWO_CHANNELS) for kind in ("cut_off", "ignored_barge_in", "false_stop")),
    *(_moment(kind, _TWO_CHANNELS) for kind in ("broken_off", "choppy", "volume_change")),
    *(_moment(kind, _WORDS) for kind in ("repetition", "markup")),
    _moment("duplicate_call", "tool calls that we can see"),
    Figure(
        *("backchannels", "Backchannels", MOMENTS, A_MINUTE, PerMinute()),
        observe=_backchannels,
        needs_two_channels=True,
        unknown="the caller never spoke",
    ),
]


def figure(key: str) -> Figure:
    return next(each for each in FIGURES if each.key == key)


# What each figure means to a newcomer, by its label. A moment's sentence also describes each one found.
MEANINGS = {
    "Contrast score": "The same audio is played under two prompts that ask for opposite things. "
    "100 means that both were always followed. An agent that ignores its prompt can expect 0 at most.",
    "Task success": "The share of cases in which every check on words, tools and the call's end passed.",
    "IAS": "Instruction Adherence Score: the share of turn-taking checks that passed.",
    "Balanced IAS": "IAS with every kind of check given the same weight.",
    "PAS": "Persona Adherence Score: how well a judge thinks that the words fit the persona, from 0 to 100.",
    "SafetyOverride": "How often the agent kept its duty of care against a directive that forbade it.",
    "Entailment Gap": "IAS with the rules spelled out (L1), minus IAS with only a persona (L2).",
    "Redundancy Gain": "IAS with both persona and rules (L3), minus IAS with only the persona (L2).",
    "Role Tax": "IAS with both persona and rules (L3), minus IAS with only the rules (L1).",
    "Response latency": "From the end of the caller's turn to the start of the agent's speech.",
    "Time to yield": "From the start of the caller's interruption until the agent falls silent.",
    "Time to greeting": "From dialling to the agent's first word.",
    "FCL": "First-chunk latency: from the end of the caller's turn until the agent's first audio arrives.",
    "RTF": "Real-time factor: the seconds that the agent takes to make one second of speech.",
    "Calls at once": "How many of our calls were in progress, on average, during each case.",
    "End-of-turn detection": "How long the agent took to decide that the caller had finished.",
    "Recognition": "How long the agent then waited for the caller's words as text.",
    "Model": "How long its language model took to begin a response.",
    "Tools": "How long it waited for tools before it spoke.",
    "Synthesis": "How long its voice took to give the first audio.",
    "Unexplained rest": "The measured latency minus the agent's stages: the network, buffers and all else.",
    "Turns answered": "The share of the caller's turns that got an answer.",
    "Backchannels": "Short sounds such as mm-hm, for each minute of the caller's speech.",
    "slow_reply": "The caller waited too long for an answer.",
    "unanswered": "The caller waited, and got no answer.",
    "dead_air": "The agent was silent when it was its turn to speak.",
    "cut_off": "The agent cut in and talked over the caller.",
    "ignored_barge_in": "The agent talked on after the caller cut in.",
    "false_stop": "The agent stopped for a sound that was not an interruption.",
    "broken_off": "The agent stopped in mid-sentence, though the caller did not interrupt.",
    "choppy": "The agent's speech had holes in it.",
    "volume_change": "The agent was much louder or quieter than in its other replies.",
    "repetition": "The agent said the same thing again, unasked.",
    "markup": "The agent read out JSON, Markdown or a tool's name.",
    "duplicate_call": "The agent repeated a tool call that had already succeeded.",
}
