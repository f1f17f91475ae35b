"""Sets the values of a sweep side by side: a line condition's beside a clean line, or an agent option's."""

from collections import defaultdict
from collections.abc import Sequence

from duplex_sim.checks.evidence import Profile
from duplex_sim.figures.adherence import conversation_of, counted, observed, tally
from duplex_sim.figures.results import Curve, Point
from duplex_sim.figures.statistics import Observation, mean, paired, shared_mean, unbounded_mean
from duplex_sim.figures.summary import answered
from duplex_sim.recording.format import RecordedMode
from duplex_sim.scenario.sweeps import Swept
from duplex_sim.scoring.results import CaseResult

_Key = tuple[str | None, RecordedMode | None]  # an agent and its clock


def curves(cases: Sequence[CaseResult], profile: Profile) -> list[Curve]:
    """One for each agent, clock mode and sweep."""
    clean: dict[_Key, list[CaseResult]] = defaultdict(list)
    swept: dict[tuple[_Key, str], dict[str | None, list[CaseResult]]] = defaultdict(lambda: defaultdict(list))
    sweeps: dict[str, Swept] = {}  # any one value of each series
    for case in cases:
        mode = case.clock.mode if case.clock else None
        if case.swept:
            swept[(case.swept.agent, mode), case.swept.series][case.agent].append(case)
            sweeps[case.swept.series] = case.swept
        elif not case.conditions:
            clean[case.agent, mode].append(case)
    found = []
    for (key, series), groups in swept.items():
        baseline = clean[key] if sweeps[series].kind == "line" else []
        points = [_point(group, baseline, profile) for group in groups.values()]
        found.append(
            Curve(
                kind=sweeps[series].kind,
                agent=key[0],
                clock=key[1],
                option=sweeps[series].option,
                conditions=series,
                clean=_point(baseline, baseline, profile) if baseline else None,
                points=sorted(points, key=lambda point: point.value if isinstance(point.value, float) else 0),
            )
        )
    return found


def _point(cases: Sequence[CaseResult], clean: Sequence[CaseResult], profile: Profile) -> Point:
    here, there = ([(c.id, observed(c, check)) for c, check in counted(s, profile)] for s in (cases, clean))
    latencies = [Observation(conversation_of(c), ms) for c in cases for ms in c.timing.response_latency_ms]
    measured = [case for case in cases if case.status == "ok"]
    cut_offs = [(case, sum(moment.kind == "cut_off" for moment in case.moments)) for case in measured]
    swept = cases[0].swept
    has_clean_line = swept is None or swept.kind == "line"
    preserve_rate, reason = _preserved(here, there) if has_clean_line else (None, None)
    per_100 = unbounded_mean([Observation(conversation_of(c), 100 * n) for c, n in cut_offs], resolution=100)
    per_100.low = per_100.low and max(0, per_100.low)
    return Point(
        value=swept.value if swept else None,
        agent=cases[0].agent,
        unmeasured=len(cases) - len(measured),
        ias=tally(counted(cases, profile)),
        ias_change=mean(paired(here, there), -100, 100) if swept and has_clean_line else None,
        response_latency_ms=unbounded_mean(latencies),
        cut_offs=sum(count for _, count in cut_offs) if measured else None,
        cut_offs_per_100_cases=per_100,
        answered=answered(cases),
        preserve_rate=preserve_rate,
        reason=reason,
    )


def _preserved(
    here: Sequence[tuple[str, Observation]], clean: Sequence[tuple[str, Observation]]
) -> tuple[float | None, str | None]:
    """VocalBench's min(1, score / clean score), over the cases measured on both lines."""
    kept, whole = shared_mean(here, clean), shared_mean(clean, here)
    if kept is None:
        return None, "No check was scored both here and on the clean line."
    if not whole:
        return None, "IAS is 0 on the clean line, so there is nothing to preserve."
    return round(100 * min(1, kept / whole), 1), None
