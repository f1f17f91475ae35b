"""What the page is told about each case or call.

The lists and the search need only a summary of it. The rest is compressed, and unpacked when the case is
opened, so that a page of thousands of calls opens quickly.
"""

import base64
import json
import shlex
import zlib
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

from duplex_sim.figures.results import Results
from duplex_sim.figures.review import incidents
from duplex_sim.figures.summary import clock_mode
from duplex_sim.recording import store, waveform
from duplex_sim.recording.recording import AGENT_INPUT, AUDIO, Recording
from duplex_sim.recording.windows import cue
from duplex_sim.report import tables
from duplex_sim.report.ci import case_name
from duplex_sim.scenario import conditions
from duplex_sim.scoring.findings import audio_name, with_details
from duplex_sim.scoring.results import CaseResult, CheckResult
from duplex_sim.timebase import to_s

_LISTED = {
    "id",
    "level",
    "role",
    "status",
    "reason",
    "duration_s",
    "looks_swapped",
    "roles_assumed",
    "pas",
    "date",
    "notes",
    "marks_s",
}
_NOT_SHOWN = {"path", "setup", "checks", "moments", "tags", "attempts", "conditions"}


def describe(case: CaseResult, run: Path, results: Results) -> dict[str, Any]:
    """Also draws a recording's waveform, if that is still to do."""
    recording = None if case.stored else store.load(Path(case.path))
    place = (case.stored or Path(case.path)).relative_to(run).as_posix()
    audio = audio_name(case) if case.stored else AUDIO
    case = with_details(case)
    details = case.model_dump(mode="json", exclude=_LISTED | _NOT_SHOWN) | {
        "folder": quote(place),
        "shell_word": shlex.quote(place),
        "audio": audio,
        "reasons": [[m.kind, m.start_s, m.reason] for m in case.moments if m.reason],
        "waveform": waveform.FILE,
    }
    if recording:
        waveform.draw_if_missing(recording)
        details |= _from_recording(case, recording)
    clock = clock_mode(case)
    summary = next(each for each in results.summary if (each.agent, each.clock) == (case.agent, clock))
    latencies = case.timing.response_latency_ms
    return case.model_dump(include=_LISTED) | {
        "name": case_name(case),
        "agent": case.agent and tables.label(summary, results),
        "place": place,
        "mono": case.mono,
        "tags": list(case.tags.items()),
        "latency_ms": round(median(latencies)) if latencies else None,
        "checks": [_check(check, case, recording) for check in case.checks],
        "incidents": [[[m.kind, m.start_s, m.end_s, m.lost_s] for m in own] for own in incidents(case)],
        "said": _searchable(details),
        "details": base64.b64encode(zlib.compress(json.dumps(details).encode())).decode(),
    }


def _from_recording(case: CaseResult, recording: Recording) -> dict[str, Any]:
    """What the result does not hold. A case that is not `ok` has no words, so it shows what was sent."""
    policy = recording.manifest.agent.details.get("policy")  # any agent may store anything under this name
    found: dict[str, Any] = {
        "prompt": recording.manifest.case.prompt,
        "policy": {name: str(value) for name, value in policy.items()} if isinstance(policy, dict) else None,
        "conditions": conditions.describe(case.conditions) if case.conditions else None,
        "agent_input": AGENT_INPUT,
    }
    if not case.user_words:
        steps = zip(recording.manifest.case.steps, recording.steps, strict=False)
        found["user_words"] = [
            _line(*cue(played), text=step.say or step.transcript or step.sound)
            for step, played in steps
            if step.say or step.play or step.sound
        ]
    if case.status != "ok":
        sent = (each for each in recording.utterances if each.text)
        found["words"] = [_line(*each.span, heard=each.text, unheard="", source="sent") for each in sent]
    return found


def _line(start: int, end: int, **fields: object) -> dict[str, object]:
    return {"start_s": to_s(start), "end_s": to_s(end), **fields}


def _searchable(details: dict[str, Any]) -> dict[str, tuple[str, list[float]]]:
    """For each speaker, what they said with one turn on each line, and where each of those lines starts."""

    def tool_call(call: dict[str, Any]) -> str:
        parts = (json.dumps(call[part], ensure_ascii=False) for part in ("arguments", "result") if call[part])
        return " ".join([call["name"] or "", *parts])

    speakers = {
        "user": [(line["start_s"], line["text"] or "") for line in details["user_words"]],
        "agent": [(line["start_s"], line["heard"]) for line in details["words"]],
        "unheard": [(line["start_s"], line["unheard"]) for line in details["words"] if line["unheard"]],
        "tool": [(call["start_s"], tool_call(call)) for call in details["tool_calls"]],
    }
    return {
        speaker: ("\n".join(text.replace("\n", " ") for _, text in lines), [at_s for at_s, _ in lines])
        for speaker, lines in speakers.items()
        if lines
    }


def _check(check: CheckResult, case: CaseResult, recording: Recording | None) -> dict[str, Any]:
    shown = check.model_dump(include={"verdict", "reason", "window_s"})
    shown |= {
        "name": check.rule or check.action,
        "is_floor": check.kind is not None,
        "at_s": _heard_at_s(check, case),
    }
    if check.kind and check.verdict == "fail":
        shown["failed_at_s"] = check.at_s
    if check.unscored:
        shown["verdict"] = "unscored"
    # An agent that must go on speaking has no deadline to meet, so none is drawn.
    if check.within_ms is not None and check.kind and check.kind.asks_for != "going_on":
        start_s = check.window_s[0]
        if recording and case.profile == "strict" and check.kind.needs_barge_in and check.step is not None:
            start_s = to_s(cue(recording.steps[check.step]).start)  # even when the check sets its own window
        shown |= {"within_ms": check.within_ms, "deadline_s": start_s + check.within_ms / 1000}
    return shown


def _heard_at_s(check: CheckResult, case: CaseResult) -> float:
    """Where to listen for a verdict's cause, which may come far from the start of a long window."""
    start_s, end_s = check.window_s
    speech = [(max(a, start_s), b) for a, b in case.speech.get("agent", ()) if a < end_s and b > start_s]
    if check.action == "backchannel" and check.verdict != "pass" and speech:
        return max(speech, key=lambda span: span[1] - span[0])[0]
    if check.kind:  # a wait or a barge-in is heard from its start
        return (check.kind.asks_for in ("silence", "backchannel") and check.at_s) or start_s
    last_said_s = max((words.start_s for words in case.words if start_s <= words.start_s < end_s), default=0)
    return max(start_s, last_said_s) if check.at_s is None else check.at_s
