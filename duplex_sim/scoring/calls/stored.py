"""A scored call's place in a review. Its events stay there, so that thousands of calls fit in memory."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from duplex_sim.recording.format import FORMAT
from duplex_sim.recording.store import read_versioned
from duplex_sim.scoring.results import CaseResult
from duplex_sim.speech import DetectorName
from duplex_sim.storage import write_atomically

FILE = "call.json"


class StoredCall(BaseModel):
    format: int = FORMAT
    key: str | None = None  # of its audio and the settings; None when it should be tried again regardless
    audio: Annotated[str, Field(pattern=r"^audio\.\w+$")] | None = None  # beside this file
    detector: DetectorName = "silero"
    moments: dict[str, float] = {}  # the thresholds that were given
    result: CaseResult

    @classmethod
    def read(cls, folder: Path) -> "StoredCall":
        return read_versioned(folder / FILE, cls)

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILE, self.model_dump_json())


def is_stored_call(folder: Path) -> bool:
    return (folder / FILE).exists()


def without_details(case: CaseResult, folder: Path) -> CaseResult:
    """Keeps of its events and speech only what a summary counts. `with_details` brings the rest back."""
    counted = [e for e in case.events if e.speaker == "agent" and e.kind in ("yield", "backchannel")]
    talk = {speaker: [(0, math.fsum(b - a for a, b in spans))] for speaker, spans in case.speech.items()}
    brief = {"events": counted, "speech": talk, "words": [], "user_words": []}
    return case.model_copy(update={**brief, "stored": folder})


def with_details(case: CaseResult) -> CaseResult:
    return StoredCall.read(case.stored).result if case.stored else case
