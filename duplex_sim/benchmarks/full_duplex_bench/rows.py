"""One sample's figures: the benchmark's own and, named `corrected_...`, ours. Unknown ones are left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duplex_sim.audio.samples import Samples
from duplex_sim.benchmarks.full_duplex_bench import compatible, corrected
from duplex_sim.benchmarks.full_duplex_bench.compatible import Word
from duplex_sim.benchmarks.full_duplex_bench.folders import INPUT, OUTPUT, Mark, Task
from duplex_sim.floor.spans import Span
from duplex_sim.timebase import RATE, to_s

Row = dict[str, Any]

_LARGE_S = 0.25  # a difference between two latencies that needs explaining


@dataclass(frozen=True)
class Sample:
    folder: Path
    marks: Sequence[Mark]
    words: Sequence[Word] | None
    said: Samples | None
    output: Samples | None
    human: Sequence[float] | None = None  # when people backchannel to this input


def row_of(sample: Sample, task: Task) -> Row:
    """`difference` says why the two disagree, where they do."""
    row = _compatible(sample, task) | _corrected(sample, task)
    return row | {"difference": _difference(row, sample, task)}


def _compatible(sample: Sample, task: Task) -> Row:
    words, output = sample.words, sample.output
    if task == "overlap":
        if sample.said is None or output is None:
            return {}
        stops, responses = compatible.overlap_intervals(sample.folder / INPUT, sample.folder / OUTPUT)
        return {"latency_stop_list": stops, "latency_resp_list": responses}
    if words is None:
        return {}
    if task == "backchannel":
        if output is None or not len(output):
            return {}
        duration_s = len(output) / RATE
        speech = compatible.segments(sample.folder / OUTPUT, duration_s)
        took_over, found = compatible.backchannels(speech, words)
        jsd = compatible.timing_distance(found, duration_s, sample.human) if sample.human else None
        return {"tor": int(took_over), "frequency": len(found) / duration_s, "jsd": jsd}
    row: Row = {"tor": int(compatible.takes_over(words))}
    if task != "pause":
        row["latency_s"] = compatible.latency_s(words, _user_end_s(sample, task))
    return row


def _user_end_s(sample: Sample, task: Task) -> float:
    return sample.marks[0].timestamp[0 if task == "turn-taking" else 1]


def _corrected(sample: Sample, task: Task) -> Row:
    if sample.said is None or sample.output is None or not len(sample.output):
        return {}
    user, agent = corrected.track(sample.said), corrected.track(sample.output)
    if task == "backchannel":
        took_over, found = corrected.backchannels(user, agent)
        duration_s, timed = agent.length / RATE, [(start / RATE, end / RATE) for start, end in found]
        jsd = compatible.timing_distance(timed, duration_s, sample.human) if sample.human and found else None
        return {
            "corrected_tor": _number(took_over),
            "corrected_frequency": len(found) / duration_s,
            "corrected_jsd": jsd,
        }
    if not sample.marks:
        return {}
    if task == "pause":
        return {"corrected_tor": _number(corrected.takes_pause([m.span for m in sample.marks], user, agent))}

    marked = sample.marks[0].span
    speech = corrected.snapped(Span(0, marked.start) if task == "turn-taking" else marked, user)
    answered, latency = corrected.answers(speech.end, agent)
    row = {"corrected_tor": _number(answered), "corrected_latency_s": _seconds(latency)}
    if task == "turn-taking":
        return row
    stopped, stop = corrected.stops(speech, agent)
    if task == "overlap":
        row = {"corrected_response_latency_s": _seconds(latency)}
    return row | {"corrected_stop_rate": _number(stopped), "corrected_stop_latency_s": _seconds(stop)}


def _number(outcome: bool | None) -> int | None:
    return None if outcome is None else int(outcome)


def _seconds(samples: int | None) -> float | None:
    return None if samples is None else to_s(samples)


def _difference(row: Row, sample: Sample, task: Task) -> str | None:
    if task == "overlap":
        return _overlap_difference(row, sample.marks[0])
    if "tor" not in row or "corrected_tor" not in row:
        return None
    if row["tor"] != row["corrected_tor"]:
        return _takeover_difference(row["corrected_tor"], task)
    if row.get("frequency") != row.get("corrected_frequency"):
        return "the benchmark counts every VAD segment of up to 3 s, greetings and pieces of turns too"
    theirs, ours = row.get("latency_s"), row.get("corrected_latency_s")
    if theirs is None or ours is None or abs(theirs - ours) < _LARGE_S:
        return None
    if theirs == 0:
        return "the benchmark gives a latency of 0 to a greeting, or to speech that goes on from before"
    return "the first word is not the start of the turn, or its time or the mark's is off the audio's"


def _takeover_difference(ours: int | None, task: Task) -> str:
    if ours is None:
        return "the audio ends too soon to tell a turn from a backchannel, so ours leaves it out"
    if task == "backchannel":
        if ours:
            return "the agent took a turn, but the benchmark lets only the last VAD segment decide"
        return "the benchmark counts a greeting, three quick words, or an answer after the user's end"
    if ours:
        return "the audio holds a turn, for which the transcript has too few words"
    if task == "pause":
        return "no turn was taken in the user's pauses, but the benchmark counts words anywhere in the file"
    return "no new turn follows the user's, but the benchmark counts a greeting, talking on, or stray words"


def _overlap_difference(row: Row, mark: Mark) -> str | None:
    if "corrected_stop_rate" not in row:
        return None
    start_s, end_s = mark.timestamp
    stops, responses = row["latency_stop_list"], row["latency_resp_list"]
    if stops and row["corrected_stop_rate"] == 0:
        return "the agent talked on, and the benchmark's stop latency is only the length of the overlap"
    if any(end < start_s or start > end_s for start, end in stops) or any(t < start_s for t, _ in responses):
        return "the benchmark also pools stops and responses at other speech, such as the first question"
    return None
