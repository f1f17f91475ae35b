"""Withholds a yield from an agent that stops just as soon when nobody comes in."""

from duplex_sim.floor.events import BREATH
from duplex_sim.floor.spans import close_gaps, holding
from duplex_sim.floor.vad import DetectorName
from duplex_sim.recording.recording import Recording
from duplex_sim.recording.store import load_control
from duplex_sim.recording.windows import cue
from duplex_sim.scoring.measure import measure, tracks
from duplex_sim.scoring.verifiers.evidence import Verdict
from duplex_sim.timebase import from_ms, to_ms

_SAME_MOMENT = from_ms(150)  # two runs of one reply end this close, even on the wall clock


def review(verdict: Verdict, recording: Recording, step: int, detector: DetectorName) -> Verdict:
    if verdict.outcome != "pass" or verdict.latency is None:
        return verdict
    control = load_control(recording, step)
    _, agent = tracks(control, measure(control, detector, for_paper=False))
    barge_in = recording.steps[step]
    moment = control.steps[step].at + cue(barge_in).start - barge_in.at
    turn = holding(close_gaps(agent.speech, BREATH), moment)
    if turn and turn.end - moment > verdict.latency + _SAME_MOMENT:
        reason = f"{verdict.reason} Left alone, it spoke on for {to_ms(turn.end - moment)} ms."
        return Verdict("pass", reason, verdict.latency)
    anyway = f"it stops after {to_ms(turn.end - moment)} ms" if turn else "it has already stopped"
    return Verdict(
        "not_elicited", f"Stopped after {to_ms(verdict.latency)} ms, but with no barge-in {anyway}."
    )
