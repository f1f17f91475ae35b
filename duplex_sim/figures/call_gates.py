"""Keeps a gate on recorded calls from being met by calls that say nothing about the agent."""

from collections.abc import Sequence

from duplex_sim.figures.gates import check_limits
from duplex_sim.figures.results import LimitResult
from duplex_sim.figures.summary import summarise
from duplex_sim.recording.run import Gates
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.roles import is_doubted, silent_speakers


def confirm(limits: Sequence[LimitResult], gates: Gates, calls: Sequence[CaseResult]) -> None:
    """A limit must also be met without the calls that look swapped, or in which only one side speaks.

    They stay in the figures, since an agent that keeps cutting in can look swapped too.
    """
    scored = [call for call in calls if call.status == "ok"]
    sound = [call for call in scored if not is_doubted(call) and not silent_speakers(call)]
    met = {limit.name for limit in check_limits(gates, summarise(sound, "strict", {})) if limit.passed}
    for limit in (limit for limit in limits if limit.passed and limit.agent is None):
        if limit.name not in met:
            limit.passed = False
            limit.reason += (
                f" But {len(scored) - len(sound)} of {len(scored)} calls look swapped or have a silent "
                "channel, and without them it is not met."
            )
        elif unscored := len(calls) - len(scored):
            limit.reason += f" That leaves out {unscored} of {len(calls)} calls, which were not scored."
