"""DSB-IFEval's threshold sweep: how far the scores, and the agents' ranking, hang on the deadlines."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from duplex_sim.figures.catalogue import conversation_of, ias_checks
from duplex_sim.figures.results import Range, Sweep, SweepSetting, SweptAgent
from duplex_sim.figures.statistics import kendall_tau
from duplex_sim.figures.summary import Checks, by_agent
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.verdicts import SWEPT_THRESHOLDS_MS

_SETTINGS = [
    dict(zip(SWEPT_THRESHOLDS_MS, values, strict=True))
    for values in itertools.product(*SWEPT_THRESHOLDS_MS.values())
]


def threshold_sweep(cases: Sequence[CaseResult]) -> Sweep:
    """The cases must come from a scorer that was asked to sweep."""
    agents, gaps = [], []
    for (agent, clock, _), group in by_agent(cases).items():
        if checks := ias_checks(group):
            passes = _passes(checks)
            gap = _gaps(checks, passes)
            ias, gap_range = _range(passes.mean(axis=0)), None if gap is None else _range(gap)
            agents.append(SweptAgent(agent=agent, clock=clock, ias=ias, entailment_gap=gap_range))
            gaps += [] if gap is None else [gap]
    settings = [
        SweepSetting(
            thresholds_ms=setting,
            tau=kendall_tau([gap[0] for gap in gaps], [gap[column] for gap in gaps]),
        )
        for column, setting in enumerate(_SETTINGS, start=1)
    ]
    taus = [setting.tau for setting in settings if setting.tau is not None]
    reason = None
    if len(gaps) < 2:
        reason = "A ranking needs two or more agents with cases at L1 and L2."
    elif len({gap[0] for gap in gaps}) == 1:
        reason = "Every agent has the same Entailment Gap at the default thresholds, so there is no ranking."
    elif tied := len(settings) - len(taus):
        reason = f"At {tied} settings every agent has the same Entailment Gap; those have no tau."
    return Sweep(
        agents=agents,
        mean_tau=round(float(np.mean(taus)), 3) if taus else None,
        min_tau=round(min(taus), 3) if taus else None,
        reason=reason,
        settings=settings,
    )


def _passes(checks: Checks) -> NDArray[np.float64]:
    """100 for a pass. A row for each check; a column for its own thresholds, then one for each setting."""
    columns = {axis: np.array([setting[axis] for setting in _SETTINGS]) for axis in SWEPT_THRESHOLDS_MS}
    passes = np.empty((len(checks), 1 + len(_SETTINGS)))
    for row, (_, check) in zip(passes, checks, strict=True):
        row[:] = check.verdict == "pass"
        axis, _ = (check.kind.swept if check.kind else None) or ("", "")
        for ms, verdict in check.swept.items():
            row[1:][columns[axis] == ms] = verdict == "pass"
    return 100 * passes


def _gaps(checks: Checks, passes: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The Entailment Gap in each column, paired as `statistics.paired` does it."""
    keys = [(conversation_of(case), case.level) for case, _ in checks]
    counts = Counter(keys)
    pairs = {name: min(counts[name, "L1"], counts[name, "L2"]) for name, _ in counts}
    if not (total := sum(pairs.values())):
        return None
    signs = {"L1": 1, "L2": -1}
    weights = [signs.get(level or "", 0) * pairs[name] / counts[name, level] for name, level in keys]
    return np.asarray(np.dot(weights, passes) / total).round(9)  # equal gaps must tie exactly


def _range(values: NDArray[np.float64]) -> Range:
    default, least, most = (round(float(v), 1) + 0.0 for v in (values[0], values[1:].min(), values[1:].max()))
    return Range(default=default, least=least, most=most)
