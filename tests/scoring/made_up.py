"""Results built by hand, with no recording behind them."""

from duplex_sim.figures.assemble import results_of
from duplex_sim.recording.format import ClockHealth
from duplex_sim.scoring.results import CaseResult, CheckResult, Setup


def case(
    conversation, level, passed, action="take_turn", *, setup=None, check=None, mode="lockstep", **fields
):
    """`passed` None makes it an error."""
    verdict = {"verdict": "pass" if passed else "fail", "reason": "why", **(check or {})}
    checked = CheckResult(action=action, latency_ms=None, window_s=(0, 1), within_ms=None, step=0, **verdict)
    usual = {
        "user_audio": str(conversation),
        "prompt": "",
        "checks": "",
        "detector": "silero",
        "controls": [],
    }
    return CaseResult(
        **{"agent": "a", **fields},
        id=f"{conversation}-{level}",
        conversation=str(conversation),
        level=level,
        status="error" if passed is None else "ok",
        duration_s=1,
        path="",
        clock=ClockHealth(mode=mode, load=fields.get("load")),
        setup=Setup(**usual | (setup or {})),
        checks=[] if passed is None else [checked],
    )


def results(cases, profile="strict", notes=(), agent_notes=None):
    return results_of(cases, profile, notes=notes, agent_notes=agent_notes or {})
