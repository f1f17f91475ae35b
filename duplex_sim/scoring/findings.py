"""What a run found in a recording, kept beside it so that a replay has something to be compared with."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from duplex_sim.floor.vad import DetectorName
from duplex_sim.recording import store
from duplex_sim.recording.format import FORMAT
from duplex_sim.recording.recording import control_name
from duplex_sim.scoring.results import CaseResult
from duplex_sim.scoring.verifiers.evidence import Profile
from duplex_sim.storage import digest

FILE = "findings.json"

# Paths change when a folder moves, and the wording of reasons and notes between versions.
_KEPT: dict[str, Any] = {
    "checks": {"__all__": {"action", "verdict", "latency_ms", "window_s", "within_ms"}},
    **dict.fromkeys(("status", "events", "speech", "timing", "words", "underruns", "pas", "judgement"), True),
}


class Findings(BaseModel):
    format: int = FORMAT
    profile: Profile
    detector: DetectorName
    recogniser: str
    files: dict[str, str]  # digests, by path inside the recording's folder
    found: dict[str, Any]


def essence(result: CaseResult) -> dict[str, Any]:
    return result.model_dump(mode="json", include=_KEPT)


def file_digests(folder: Path, controls: list[int]) -> dict[str, str]:
    """Of what the files say and not of their bytes, which git may give other line ends."""
    digests = {}
    for inside in ["", *(f"{control_name(step)}/" for step in controls)]:
        if (manifest := folder / inside / store.MANIFEST).exists():  # a failed case may lack its controls
            lines = (folder / inside / store.EVENTS).read_bytes().splitlines()
            digests[inside + store.MANIFEST] = digest(json.loads(manifest.read_bytes()))
            digests[inside + store.EVENTS] = digest([json.loads(line) for line in lines if line.strip()])
    return digests


def keep(result: CaseResult, profile: Profile, recogniser: str, replace: bool) -> None:
    folder = Path(result.path)
    if result.setup is None or (not replace and (folder / FILE).exists()):
        return
    findings = Findings(
        profile=profile,
        detector=result.setup.detector,
        recogniser=recogniser,
        files=file_digests(folder, result.setup.controls),
        found=essence(result),
    )
    store.write_derived(folder / FILE, findings)
