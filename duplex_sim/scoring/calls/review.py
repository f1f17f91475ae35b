"""From the calls that a review has stored to their results, reading one call at a time."""

from collections.abc import Iterator, Sequence

from duplex_sim.recording.run import Run
from duplex_sim.scenario.schema import MomentThresholds
from duplex_sim.scoring.calls.channels import silent_speakers
from duplex_sim.scoring.calls.stored import StoredCall, without_details
from duplex_sim.scoring.results import CaseResult


def gather(run: Run) -> tuple[list[CaseResult], dict[str, str | float], list[str]]:
    """The cases without their details, the settings that they were scored with, and notes on them."""
    first_by_audio: dict[str, str] = {}
    copies: list[str] = []
    cases: list[CaseResult] = []
    settings: dict[str, str | float] = {}
    for folder in (run.folder / place for place in run.plan.recordings):
        case = (stored := StoredCall.read(folder)).result
        settings = {"detector": stored.detector, **MomentThresholds().model_dump(), **stored.moments}
        cases.append(without_details(case, folder))
        if stored.key and case.status == "ok" and first_by_audio.setdefault(stored.key, case.id) != case.id:
            copies.append(f"{case.id} of {first_by_audio[stored.key]}")
    notes = list(_channel_notes(cases))
    if copies:
        notes.append(
            f"Files that are copies of others: {len(copies)}, such as {copies[0]}. "
            "Each counts as a call, which makes the intervals too narrow."
        )
    return cases, settings, notes


def _channel_notes(cases: Sequence[CaseResult]) -> Iterator[str]:
    scored = [case for case in cases if case.status == "ok"]
    sides = {"first": "the first channel (left)", "second": "the second channel (right)"}
    taken = [sides.get(case.agent_channel or "", "a file of its own") for case in scored]
    if len(set(taken)) == 1:
        yield f"The agent was taken from {taken[0]}."
    elif taken:
        counts = (f"{side} in {taken.count(side)}" for side in dict.fromkeys(taken))
        yield f"The agent was taken from {', and '.join(counts)} of the calls."
    if swapped := [case.id for case in scored if case.looks_swapped]:
        which = f" in {len(swapped)} of {len(scored)} calls, such as {swapped[0]}" if scored[1:] else ""
        yield (
            f"The channels look swapped{which}. If they are, these figures describe the user, not the agent. "
            "Listen, and then use --swap-channels, or agent_channel in a CSV."
        )
    for speaker in ("user", "agent"):
        if scored[1:] and (silent := [case.id for case in scored if speaker in silent_speakers(case)]):
            yield f"The {speaker} never speaks in {len(silent)} of {len(scored)} calls, such as {silent[0]}."
