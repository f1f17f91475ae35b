"""Works a run's results out again from its arrivals, and compares them with what it found at the time."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, JsonValue

from duplex_sim.api import results_for
from duplex_sim.audio.samples import FULL_SCALE, Samples
from duplex_sim.checks.evidence import Profile
from duplex_sim.engine.playout import Account, PlayoutLedger
from duplex_sim.errors import InputError
from duplex_sim.figures.results import LimitResult, Results
from duplex_sim.floor.spans import Span, close_gaps, gaps
from duplex_sim.progress import Progress
from duplex_sim.recording import store
from duplex_sim.recording.format import (
    AudioArrived,
    Cleared,
    Entry,
    Findings,
    Paused,
    Resumed,
    TextArrived,
    Underrun,
    UtteranceEnded,
)
from duplex_sim.recording.journal import EventLog
from duplex_sim.recording.recording import AGENT, AUDIO, FINDINGS, Recording, control_name
from duplex_sim.recording.run import RESULTS, Run, is_run
from duplex_sim.scoring import findings, measure, persona, words
from duplex_sim.scoring.case import Scorer, Transcript
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.sources import Sources, find_sources
from duplex_sim.timebase import from_s

_BLOCK = from_s(10)


def play_again(entries: list[Entry], length: int) -> list[Entry]:
    """The log, worked out afresh from when each chunk, end and clear arrived."""
    log = EventLog()
    playout, accounts = PlayoutLedger(log), dict[int, Account]()
    for entry in entries:
        if isinstance(entry, AudioArrived | TextArrived | UtteranceEnded) and entry.utterance not in accounts:
            accounts[entry.utterance] = playout.open(entry.utterance)
        match entry:
            case Underrun() | AudioArrived(resumed=True):
                pass  # the ledger finds these again
            case Paused():
                playout.pause(entry.at)
            case Resumed():
                playout.resume(entry.at)
            case AudioArrived():  # only its length matters, and a view of one sample takes no memory
                playout.add(accounts[entry.utterance], np.broadcast_to(np.float32(0), entry.length), entry.at)
            case UtteranceEnded():
                playout.end_utterance(accounts[entry.utterance], entry.at)
            case Cleared():
                # Keeps the queue short, since each clear scans it.
                while (behind := min(entry.at, length) - playout.played) > 0:
                    playout.play(min(behind, _BLOCK))
                playout.clear(entry.at)
            case _:
                log.add(entry)
    playout.stop(length)
    return sorted(log.take().values(), key=lambda entry: entry.at)


def stray_sample(blocks: Iterable[Samples], log: list[Entry]) -> tuple[int, float] | None:
    """The first sound on the agent's channel that no arrival accounts for: its position and value."""
    heard = close_gaps((entry.span for entry in log if isinstance(entry, AudioArrived)), 1)
    at = 0
    for block in blocks:
        for start, end in gaps(heard, Span(at, at + len(block))):
            for index in np.flatnonzero(block[start - at : end - at, AGENT]):
                return start + int(index), float(block[start - at + index, AGENT])
        at += len(block)
    return None


_Change = tuple[str, Any, Any]  # a field, its stored value, and its replayed value
_LONGEST_VALUE = 160  # characters shown


class Difference(BaseModel):
    id: str | None = None  # of the case; None for the run as a whole
    agent: str | None = None
    repeat: int | None = None
    file: str  # that holds the stored value
    field: str
    stored: JsonValue
    replayed: JsonValue

    def __str__(self) -> str:
        repeat = f" #{self.repeat}" if (self.repeat or 1) > 1 else ""
        case = f"{self.id}{repeat} ({self.agent}): " if self.id else ""
        if self.field == "digest":
            return f"{case}{self.file} has been changed since the run."
        stored, replayed = _shown(self.stored), _shown(self.replayed)
        return f"{case}{self.field} is {stored} in {self.file}, but replays as {replayed}."


class Replayed(Results):
    differences: list[Difference]
    rule_changes: list[Difference]  # no fault: the run was scored by the rules of an earlier release


def unlike(stored: Any, replayed: Any, field: str = "") -> Iterator[_Change]:
    """Each place where two JSON values differ. A field that a later version adds is no difference."""
    if isinstance(stored, dict) and isinstance(replayed, dict):
        for key in stored:
            yield from unlike(stored[key], replayed.get(key), f"{field}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(replayed, list):
        for index, (one, other) in enumerate(itertools.zip_longest(stored, replayed)):
            yield from unlike(one, other, f"{field}[{index}]")
            if len(stored) != len(replayed) and one != other:
                return  # later items would differ only because they are shifted
    elif stored != replayed:
        yield field, stored, replayed


def _shown(value: JsonValue) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


_STORED = ("pas", "judgement")  # read back from the run, so no rule changes them


class _Reported(BaseModel):
    """What is compared of results.json. Summaries follow from it, and gain fields between versions."""

    profile: Profile
    cases: list[CaseResult]
    limits: list[LimitResult] = []


def recordings_in(run: Path) -> Sources:
    if run.exists() and not (store.is_recording(run) or is_run(run)):
        raise InputError(
            f"{run}: this is neither a run's folder nor a recording's. "
            "For an audio file, `duplex-sim draft` makes a scenario to run."
        )
    sources = Sources.of_run(Run.open(run)) if is_run(run) else find_sources([run])
    if not sources.paths:
        raise InputError(f"{run}: this run holds no recording yet. Run it again with the same --out.")
    return sources


def _findings_in(folder: Path) -> Findings:
    if not (folder / FINDINGS).exists():
        raise InputError(
            f"{folder}: {FINDINGS} is missing, so there is nothing to compare with. "
            "Restore it or, if the run was never scored, use `duplex-sim score` on it first."
        )
    return store.read_versioned(folder / FINDINGS, Findings)


def replay(run: Path, progress: Progress) -> Replayed:
    """Loads no agent, voice, recogniser or judge, and writes nothing into `run`."""
    sources = recordings_in(run)
    latest = store.read_versioned(run / RESULTS, _Reported) if (run / RESULTS).exists() else None
    replayer = _Replayer(
        (latest or _findings_in(sources.paths[0])).profile,
        None,
        words.Transcriber(""),
        reported={run / case.path: case for case in latest.cases} if latest else {},
    )
    results = results_for(sources, replayer, progress)
    if latest:
        before, now = ({one.name: one.limit for one in each} for each in (latest.limits, results.limits))
        if before != now:
            moved = Difference(file=RESULTS, field="limits", stored={**before}, replayed={**now})
            replayer.differences.append(moved)
    return Replayed(**dict(results), differences=replayer.differences, rule_changes=replayer.rule_changes)


@dataclass(frozen=True, kw_only=True)
class _Replayer(Scorer):
    """Scores a copy of each recording in memory, which has the replayed log and no stored measurements."""

    reported: dict[Path, CaseResult]  # in results.json
    differences: list[Difference] = field(default_factory=list)
    rule_changes: list[Difference] = field(default_factory=list)

    async def score(self, recording: Recording, transcript: Transcript | None = None) -> CaseResult:
        found = _findings_in(recording.path)
        transcriber = words.Transcriber(found.recogniser, stored_only=True)
        copy = self._replayed(recording, "")
        for step in recording.manifest.controls if recording.manifest.status == "ok" else ():
            copy.controls[step] = self._replayed(
                store.load_control(recording, step), f"{control_name(step)}/"
            )
        judgement = found.found.get("judgement")
        persona.keep_verdicts_of(copy, judgement.get("judge") if isinstance(judgement, dict) else None)
        scorer = Scorer(found.profile, found.detector, transcriber, hears_all=self.hears_all)
        result = await scorer.score(copy)
        self._compare(recording, found, result)
        if found.profile != self.profile:  # it was first scored under another profile
            result = await replace(scorer, profile=self.profile).score(copy)
        return result

    def _replayed(self, recording: Recording, inside: str) -> Recording:
        copy = replace(recording, derived={measure.FILE: None}, controls={})
        if recording.manifest.status != "ok":
            return copy
        copy.log = play_again(recording.log, recording.manifest.length)
        for name in ("audio", "clear", "underrun"):
            before, now = ([asdict(e) for e in each.log if e.type == name] for each in (recording, copy))
            # One chunk out of place moves all that were queued behind it, so the first says it all.
            self._note(recording, inside + store.EVENTS, itertools.islice(unlike(before, now, name), 1))
        if stray := stray_sample(recording.blocks(), copy.log):
            self._note(recording, inside + AUDIO, [(f"agent[{stray[0]}]", round(stray[1] * FULL_SCALE), 0)])
        return copy

    def _compare(self, recording: Recording, found: Findings, result: CaseResult) -> None:
        digests = store.content_digests(recording.path, recording.manifest.controls)
        for name, stored in found.files.items():
            self._note(recording, name, unlike(stored, digests.get(name), "digest"))
        replayed = findings.essence(result)
        changes = list(unlike(findings.essence(found.found), replayed))
        reported = self.reported.get(recording.path)
        as_written = reported.model_dump(mode="json", exclude_unset=True) if reported else None
        in_results = list(unlike(findings.essence(as_written), replayed)) if as_written else changes
        # New rules explain a change only in an untouched recording whose two stored results agree.
        is_old = found.rules < findings.RULES and found.files.items() <= digests.items()
        explained = [c for c in changes if is_old and c in in_results and not c[0].startswith(_STORED)]
        self.rule_changes.extend(_described(recording, FINDINGS, explained))
        self._note(recording, FINDINGS, (c for c in changes if c not in explained))
        self._note(recording, RESULTS, (c for c in in_results if c not in changes))

    def _note(self, recording: Recording, file: str, changes: Iterable[_Change]) -> None:
        self.differences.extend(_described(recording, file, changes))


def _described(recording: Recording, file: str, changes: Iterable[_Change]) -> Iterator[Difference]:
    manifest = recording.manifest
    case = {"id": manifest.case.id, "agent": manifest.agent.name}
    for at, old, new in changes:
        yield Difference(**case, repeat=manifest.repeat, file=file, field=at, stored=old, replayed=new)
