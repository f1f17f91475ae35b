"""One case's stored result, in its own folder of a run or a review."""

import contextlib
import math
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from duplex_sim.recording import store
from duplex_sim.recording.format import Findings
from duplex_sim.recording.recording import FINDINGS
from duplex_sim.scoring.case import Scorer
from duplex_sim.scoring.results import CaseResult

RULES = 4  # raise it when a release finds other events or verdicts in the same recording

# What a replay must find again. Paths change when a folder moves, and wording changes between versions.
_COMPARED = ("status", "events", "speech", "timing", "words", "underruns", "pas", "judgement", "checks")
_COMPARED_OF_A_CHECK = ("action", "verdict", "latency_ms", "window_s", "within_ms")
_DETAILS = ("events", "speech", "words", "user_words")  # most of a call's size


def essence(found: CaseResult | dict[str, Any]) -> dict[str, Any]:
    """The part of a result that a replay compares."""
    whole = found if isinstance(found, dict) else found.model_dump(mode="json")
    part = {name: value for name, value in whole.items() if name in _COMPARED}
    with contextlib.suppress(KeyError, TypeError):  # a damaged list is compared as it is
        part["checks"] = [{name: check[name] for name in _COMPARED_OF_A_CHECK} for check in part["checks"]]
    return part


def findings_of(result: CaseResult, scorer: Scorer) -> Findings:
    return Findings(
        rules=RULES,
        profile=scorer.profile,
        detector=result.setup.detector if result.setup else scorer.detector or "silero",
        recogniser=scorer.transcriber.model,
        moments=dict(scorer.moments),
        found=result.model_dump(mode="json"),
    )


def keep(result: CaseResult, scorer: Scorer, replace: bool) -> None:
    """Stores a recording's result. A call's is stored when it is imported."""
    folder = Path(result.path)
    if result.stored or result.setup is None or (not replace and (folder / FINDINGS).exists()):
        return
    findings = findings_of(result.model_copy(update={"path": "."}), scorer)
    findings.files = store.content_digests(folder, result.setup.controls)
    with contextlib.suppress(OSError):  # a run that cannot be written to can still be scored
        store.write_findings(folder, findings)


def read_call(folder: Path) -> tuple[Findings, CaseResult]:
    findings = store.read_findings(folder)
    try:
        return findings, CaseResult.model_validate(findings.found)
    except ValidationError as error:
        raise store.damaged(folder / FINDINGS, error) from None


def audio_name(case: CaseResult) -> str | None:
    """The name of a call's audio in its `stored` folder. A call that could not be read has none."""
    return store.read_findings(case.stored).audio if case.stored else None


def without_details(case: CaseResult, folder: Path) -> CaseResult:
    """Keeps only what a summary counts of a call's events and speech, so that thousands fit in memory."""
    counted = [e for e in case.events if e.speaker == "agent" and e.kind in ("yield", "backchannel")]
    talk = {speaker: [(0, math.fsum(b - a for a, b in spans))] for speaker, spans in case.speech.items()}
    brief = {"events": counted, "speech": talk, "words": [], "user_words": []}
    return case.model_copy(update={**brief, "stored": folder})


def with_details(case: CaseResult) -> CaseResult:
    """The case with all that `without_details` left on disk."""
    if not case.stored:
        return case
    whole = read_call(case.stored)[1]
    return case.model_copy(update={name: getattr(whole, name) for name in _DETAILS} | {"stored": None})
