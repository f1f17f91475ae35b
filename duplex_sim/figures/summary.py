"""From many cases to each agent's figures, and their breakdowns by level, action and role."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from duplex_sim.checks.check import FLOOR_KINDS, ActionName
from duplex_sim.checks.opposites import OPPOSITIONS
from duplex_sim.figures import catalogue
from duplex_sim.figures.catalogue import FIGURES, Figure, cell_of, figure, floor_checks, ias_checks
from duplex_sim.figures.pairs import pairs_in
from duplex_sim.figures.results import (
    Figures,
    MatchedLevel,
    MatchedRole,
    Measured,
    PersonaSummary,
    Spread,
    Summary,
    Tally,
)
from duplex_sim.figures.statistics import Estimate, Observation, Rate, grouped, mean, rate
from duplex_sim.recording.format import RecordedMode, Status
from duplex_sim.recording.recording import AGENT_INPUT
from duplex_sim.scenario import conditions
from duplex_sim.scenario.cases import LEVELS
from duplex_sim.scenario.schema import MomentKind
from duplex_sim.scoring.judge import Conflict
from duplex_sim.scoring.results import CaseResult, CheckResult
from duplex_sim.scoring.withheld import added_up, withheld_notes
from duplex_sim.storage import digest

Cases = Sequence[CaseResult]
Checks = Sequence[tuple[CaseResult, CheckResult]]

CONTRAST_NOTE = "The contrast score"  # The note that says what the score shows begins with these words.
_REAL_TIME = 1.05  # an agent that paces its audio has an RTF a little either side of 1
_MOST_LISTED = 3


def clock_mode(case: CaseResult) -> RecordedMode | None:
    return case.clock.mode if case.clock else None


def by_agent(cases: Cases) -> dict[tuple[str | None, RecordedMode | None, bool], list[CaseResult]]:
    """By agent, clock and whether a call is mono. Figures that were measured differently are never pooled."""
    # A file that could not be read is neither kind of call, and does not make a summary of its own.
    is_all_mono = {case.mono for case in cases if case.agent is None and case.status != "error"} == {True}
    return grouped(cases, lambda c: (c.agent, clock_mode(c), c.mono or (is_all_mono and not c.agent)))


def by_level(cases: Cases) -> dict[str, list[CaseResult]]:
    levels = grouped(cases, lambda case: case.level)
    return {level: levels[level] for level in LEVELS if level in levels}


def by_action(cases: Cases) -> dict[ActionName, Checks]:
    actions = grouped(floor_checks(cases), lambda checked: checked[1].action)
    return {action: actions[action] for action in get_args(ActionName) if action in actions}


def measure(figure: Figure, cases: Cases) -> Measured:
    observations = list(figure.observe(cases))
    measured = Measured(withheld=figure.withheld(cases), expected=any(map(figure.applies, cases)))
    if not observations:
        return measured.model_copy(update={"reason": why_unknown(figure, cases)})
    estimate, hits = figure.reduction.estimate(observations), figure.reduction.hits(observations)
    return measured.model_copy(update={**dict(estimate), "hits": hits})


def why_unknown(figure: Figure, cases: Cases) -> str:
    if not any(case.status == "ok" for case in cases):
        return "no case was measured"
    if figure.needs_two_channels and all(case.mono for case in cases if case.status == "ok"):
        return "a mono call does not show who spoke over whom"
    return "every value was withheld" if figure.withheld(cases) else figure.unknown


def figures_of(cases: Cases) -> Figures:
    return {each.key: measure(each, cases) for each in FIGURES}


def tally(checks: Checks) -> Tally:
    counts = Counter(check.verdict for _, check in checks)
    passes = mean(catalogue.passes(checks), 0, 100)
    return Tally(
        **dict(passes), passed=counts["pass"], failed=counts["fail"], not_elicited=counts["not_elicited"]
    )


def summarise(cases: Cases, agent_notes: Mapping[str, str]) -> list[Summary]:
    summaries = []
    for (agent, mode, mono), group in by_agent(cases).items():
        summaries.append(summary := _summary(agent, mode, mono, group))
        summary.notes += [agent_notes[agent]] if agent and agent in agent_notes else []
        if len(group) > 1:  # a single case has these among its own notes
            summary.notes += withheld_notes(summary.withheld)
        summary.notes += [*_condition_notes(group), *_caveats(summary, group)]
    return summaries


def _summary(agent: str | None, mode: RecordedMode | None, mono: bool, cases: Cases) -> Summary:
    figures, levels = figures_of(cases), by_level(cases)
    roles = dict(sorted(grouped((case for case in cases if case.role), lambda case: str(case.role)).items()))
    tallies = {name: tally(ias_checks(members)) for name, members in {"all": cases, **levels}.items()}
    contrast = _contrast(cases)
    statuses = Counter(case.status for case in cases)
    setups = {(case.id, s.user_audio, s.prompt, s.checks) for case in cases if (s := case.setup)}
    backchannels = {role: measure(figure("backchannels"), members) for role, members in roles.items()}
    ruled = [(case, check) for case in cases for check in case.checks if check.rule and not check.unscored]
    return Summary(
        agent=agent,
        clock=mode,
        mono=mono,
        cases={status: statuses[status] for status in get_args(Status)},
        suite=digest(sorted(setups))[:12] if setups else None,
        figures=figures,
        contrast={name: estimate.value for name, estimate in contrast.items()},
        pairs=contrast,
        ias={name: passes.value for name, passes in tallies.items()},
        checks=tallies,
        actions=_action_tallies(cases),
        actions_by_level={level: _action_tallies(members) for level, members in levels.items()},
        balanced_ias=figures["balanced_ias"].as_estimate(),
        roles={role: tally(ias_checks(members)) for role, members in roles.items()},
        rules={str(rule): tally(own) for rule, own in grouped(ruled, lambda c: c[1].rule).items()},
        task_success=figures["task_success"].value,
        task_success_every_time=figures["task_success_every_time"].value,
        tasks=figures["task_success"].as_rate(),
        entailment_gap=figures["entailment_gap"].value,
        differences={
            f.key: figures[f.key].as_estimate() for f in FIGURES if f.table == catalogue.DIFFERENCES
        },
        matched_audio={level: match for level, own in levels.items() if (match := _matched_audio(own))},
        timing={
            key.replace("_p50", ""): Spread(count=p50.count, p50=p50.value, p95=p95.value)
            for key, p50 in figures.items()
            if "_p50" in key and (p95 := figures.get(key.replace("_p50", "_p95")))
        },
        moments={kind: figures[kind].hits for kind in get_args(MomentKind)},
        answered=figures["answered"].as_rate(),
        withheld=added_up(each for case in cases for each in case.withheld),
        backchannels_per_minute={
            name: each.value and round(each.value, 1)
            for name, each in {"all": figures["backchannels"], **backchannels}.items()
        },
        pas=_persona(cases),
        notes=[],
    )


def _contrast(cases: Cases) -> dict[str, Estimate]:
    pairs = pairs_in(cases)
    groups = {"all": pairs} | {level: [pair for pair in pairs if pair.level == level] for level in LEVELS}
    estimate = figure("contrast").reduction.estimate
    return {name: estimate(list(catalogue.pair_scores(own))) for name, own in groups.items() if own}


def _follows_its_prompt(cases: Cases) -> bool:
    """Whether the contrast score's interval is above 0, even if every case that we lost was in a failed pair.

    Whether a stall voids a case depends on its check, so the pairs that are left may flatter the agent.
    """
    lost = [Observation(cell_of(c), -100) for c in cases if c.status != "ok" and c.fault != "agent"]
    contrast = figure("contrast")
    return (contrast.reduction.estimate([*contrast.observe(cases), *lost]).low or 0) > 0


def _action_tallies(cases: Cases) -> dict[ActionName, Tally]:
    return {action: tally(checks) for action, checks in by_action(cases).items()}


def _matched_audio(cases: Cases) -> MatchedLevel | None:
    """What each role did where several heard the very same user, so that only the prompt differed."""
    checks = floor_checks([case for case in cases if case.setup and case.role])
    steps = grouped(checks, lambda c: (c[0].setup.user_audio if c[0].setup else "", c[0].repeat, c[1].step))
    shared = {key: own for key, own in steps.items() if len({case.role for case, _ in own}) > 1}
    opposed = []
    for (audio, _, _), own in shared.items():
        pairs = _opposed_pairs(own)
        for of_one_role in grouped(own, lambda c: c[0].role).values():  # a role is not its own opposite
            pairs -= _opposed_pairs(of_one_role)
        opposed += [Observation(audio, 100 * right, count) for right, count in pairs.items() if count]
    rows = grouped((c for own in shared.values() for c in own), lambda c: (str(c[0].role), c[1].action))
    roles = [
        MatchedRole(
            role=role,
            expected=action,
            did=dict(sorted(Counter(check.did for _, check in own if check.did).items())),
            checks=tally(own),
        )
        for (role, action), own in sorted(rows.items())
    ]
    both_right = Rate(**dict(mean(opposed, 0, 100)), hits=round(sum(o.weight for o in opposed if o.value)))
    return MatchedLevel(roles=roles, both_right=both_right) if roles else None


def _opposed_pairs(checks: Checks) -> Counter[bool]:
    """By whether both passed. They are counted and not listed, since thousands of cases may share a user."""
    pairs: Counter[bool] = Counter()
    for sides in OPPOSITIONS:
        one, other = (
            [c.verdict == "pass" for _, c in checks if c.kind and c.kind.asks_for in side] for side in sides
        )
        right = sum(one) * sum(other)
        pairs.update({True: right, False: len(one) * len(other) - right})
    return pairs


def _persona(cases: Cases) -> PersonaSummary | None:
    if not (judgements := [case.judgement for case in cases if case.judgement]):
        return None
    levels = {"all": cases, **by_level(cases)}
    estimates = {name: measure(figure("pas"), members).as_estimate() for name, members in levels.items()}
    conflicts: dict[str, dict[Conflict, Rate]] = {}
    for name, members in levels.items():
        labels = [(cell_of(c), c.judgement.conflict) for c in members if c.judgement and c.judgement.conflict]
        if labels:
            conflicts[name] = {
                kind: rate((cell, label == kind) for cell, label in labels) for kind in get_args(Conflict)
            }
    scored = sum(judgement.score is not None for judgement in judgements)
    return PersonaSummary(
        judge=" and ".join(sorted({judgement.judge for judgement in judgements})),
        indicative=any(judgement.indicative for judgement in judgements),
        scores={name: estimate.value for name, estimate in estimates.items()},
        scored=scored,
        unscored=len(judgements) - scored,
        conflict_profile={name: {k: r.value for k, r in rates.items()} for name, rates in conflicts.items()},
        safety_override=measure(figure("safety_override"), cases).value,
        estimates=estimates,
        conflicts=conflicts,
    )


def _condition_notes(cases: Cases) -> Iterator[str]:
    if not (degraded := [case for case in cases if case.conditions]):
        return
    lines = list(dict.fromkeys(conditions.describe(case.conditions) for case in degraded))
    listed = "; ".join(lines[:_MOST_LISTED]) + ("; and more" if len(lines) > _MOST_LISTED else "")
    share = f", in {len(degraded)} of {len(cases)} cases" if len(degraded) < len(cases) else ""
    yield f"Line conditions{share}: {listed}. What the agent heard is in each case's {AGENT_INPUT}."
    networks = (c for case in degraded for c in case.conditions if isinstance(c, conditions.Network))
    for delay_ms, jitter_ms in dict.fromkeys((n.delay_ms, n.jitter_ms) for n in networks if n.delay_ms):
        varying = f", give or take up to {2 * jitter_ms:g} ms of jitter" if jitter_ms else ""
        yield (
            f"Latency, FCL, time to yield and verdicts include the simulated network's round trip of "
            f"{2 * delay_ms:g} ms ({delay_ms:g} ms each way){varying}."
        )


def _caveats(summary: Summary, cases: Cases) -> Iterator[str]:
    """Why a figure means less than it seems to."""
    if left := {case.id for case in cases if case.hang_up and case.hang_up.turns_avoided}:
        yield (
            f"The agent hung up before the script was over in {len(left)} of the cases, such as {min(left)}. "
            "The turns that it avoided count as unanswered."
        )
    if summary.agent is None:
        yield "Audio alone holds no script and no arrival times, so IAS, FCL and RTF are unknown."
        if summary.mono:
            yield (
                "These figures are from mono audio, and are less exact than those from two channels. "
                "Barge-in figures are withheld, since a mono call does not show who spoke over whom."
            )
        return
    if summary.pairs:
        shows = "shows" if _follows_its_prompt(cases) else "does not show"
        yield (
            f"{CONTRAST_NOTE} {shows} that this agent follows its prompt. "
            "An agent that ignores its prompt can expect 0 at most, whatever its IAS."
        )
    if summary.clock == "lockstep":
        yield (
            "In lock-step, latency and FCL leave out the time that the agent spends computing. RTF shows "
            "that time."
        )
    if (rtf := summary.timing["rtf"].p50) and rtf > _REAL_TIME:
        yield f"This agent is slower than real time: it takes {rtf:.2g} s to make a second of speech."
    if cases[0].profile == "paper":
        counts = ", ".join(action for action, kind in FLOOR_KINDS.items() if kind.in_paper_ias)
        yield f"The paper's IAS counts only {counts}, and a silent agent passes every listen."
    if summary.clock == "wall" and any(None in case.timing.rtf for case in cases):
        yield "RTF is unknown for a reply that arrived all at once."
    if pas := summary.pas:
        caveat = " It is indicative only, from a small model." if pas.indicative else ""
        yield f"PAS is by {pas.judge} ({pas.scored} scored, {pas.unscored} unscored).{caveat}"
    judgements = [case.judgement for case in cases if case.judgement]
    for failure, count in Counter(each.failure for each in judgements if each.failure).most_common(3):
        yield f"The judge left {count} unscored: {failure}"
    for reason, count in Counter(each.conflict_withheld for each in judgements).items():
        if reason:
            yield f"The Conflict Profile and SafetyOverride leave out {count} of the conflicts: {reason}."
