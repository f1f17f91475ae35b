"""The items that a benchmark asks, and the worker that puts them to a responder."""

import asyncio
import contextlib
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from duplex_sim.agents.validation import checked_samples, storable_text
from duplex_sim.audio.files import read_mono, wav_bytes
from duplex_sim.benchmarks.responders import Input, Output, Request, Responder, Response
from duplex_sim.benchmarks.responders.registry import resolve
from duplex_sim.engine.agent_driver import agent_failure
from duplex_sim.errors import AgentError, InputError, first_fault
from duplex_sim.models.chat import Message
from duplex_sim.models.synthesis import load_voice
from duplex_sim.scenario.schema import DEFAULT_VOICE
from duplex_sim.spec import redact
from duplex_sim.storage import cache_dir, digest, file_digest, write_atomically
from duplex_sim.timebase import RATE

_CLOSE_TIMEOUT_S = 30


@dataclass(frozen=True)
class Item:
    id: str  # unique in its run folder
    audio: Path | None = None
    instruction: str = ""
    history: Sequence[Message] = ()
    system: str = ""
    voice_sample: Path | None = None
    voice_text: str = ""
    speech_to: str | None = None  # where its WAV goes, relative to the run folder; None asks for no speech

    @property
    def needs(self) -> set[Input]:
        uses: dict[Input, object] = {
            "audio": self.audio,
            "text_alone": self.audio is None,
            "instruction": self.audio and self.instruction,
            "history": self.history,
            "system": self.system,
            "voice_sample": self.voice_sample,
        }
        return {name for name, used in uses.items() if used}

    def digest(self) -> str:
        sounds = [path and file_digest(path) for path in (self.audio, self.voice_sample)]
        texts = self.instruction, list(self.history), self.system, self.voice_text, self.speech_to
        return digest(sounds, *texts)

    def request(self) -> Request:
        audio, sample = (read_mono(path) if path else None for path in (self.audio, self.voice_sample))
        speak = self.speech_to is not None
        return Request(audio, self.instruction, self.history, self.system, sample, self.voice_text, speak)


class Answer(BaseModel):
    text: str | None = None
    speech: str | None = None  # the item's `speech_to`, if a WAV was written there
    fcl_ms: float | None = Field(None, allow_inf_nan=False)
    rtf: float | None = Field(None, allow_inf_nan=False)
    caveat: str | None = None


@dataclass(frozen=True)
class ResponderTask:
    source: str
    item: Item
    required: Sequence[Output]


class TaskResult(NamedTuple):
    answer: Answer | None = None
    wav: bytes | None = None
    failure: str | None = None


def spoken(text: str, voice: str = DEFAULT_VOICE) -> Path:
    """A cached WAV file of Piper saying the text, for sample items."""
    speaker = load_voice(voice)
    path = cache_dir("samples") / f"{digest(speaker.identity, text)}.wav"
    if not path.exists():
        write_atomically(path, wav_bytes(speaker.say(text), RATE))
    return path


class ResponderRunner:
    """Runs one agent's tasks in one process, and keeps its responder loaded between them."""

    def __init__(self, built: Responder | None = None) -> None:
        self._built = built  # A worker process has none, and builds its own from the first task.
        self._loaded: Responder | str | None = None  # a string says why it could not be loaded
        self._loading = asyncio.Lock()

    async def run(self, task: ResponderTask) -> TaskResult:
        async with self._loading:
            if self._loaded is None:
                self._loaded = await _load(self._built or resolve(task.source).responder)
        if isinstance(responder := self._loaded, str):
            return TaskResult(failure=responder)
        try:
            request = await asyncio.to_thread(task.item.request)
            response: object = responder.respond(request)
            if inspect.isawaitable(response):  # The user's `respond` need not be async.
                response = await response
            return _result(response, task)
        except (Exception, asyncio.CancelledError) as error:
            return TaskResult(failure=redact(str(agent_failure(error))))

    async def close(self) -> None:
        if isinstance(self._loaded, Responder):
            with contextlib.suppress(Exception):  # Every answer is already stored.
                await asyncio.wait_for(self._loaded.close(), _CLOSE_TIMEOUT_S)


async def _load(responder: Responder) -> Responder | str:
    try:
        if inspect.isawaitable(loading := responder.load()):
            await loading
    except InputError:
        raise
    except (Exception, asyncio.CancelledError) as error:
        return redact(str(agent_failure(error)))
    return responder


def _result(response: object, task: ResponderTask) -> TaskResult:
    if not isinstance(response, Response):
        raise AgentError(f"The agent returned {type(response).__name__}. Return a duplex_sim.Response.")
    if response.error is not None:
        raise AgentError(response.error or "The agent reported an error.")
    given = {"text": response.text, "speech": response.speech}
    if lacking := [kind for kind in task.required if given[kind] is None]:
        raise AgentError(f"The agent gave no {' and no '.join(lacking)}, which this task needs.")
    if response.text is None and response.speech is None:
        raise AgentError("The agent gave neither text nor speech.")
    wav = None
    if response.speech is not None and task.item.speech_to:
        wav = wav_bytes(checked_samples(response.speech), response.rate)
    text = storable_text(response.text) if isinstance(response.text, str) else response.text
    speech = task.item.speech_to if wav else None
    timing = {"fcl_ms": response.fcl_ms, "rtf": response.rtf}
    try:
        answer = Answer(text=text, speech=speech, caveat=response.caveat, **timing)
    except ValidationError as error:
        fault = first_fault(error)
        raise AgentError(f"The agent's {fault.field} is not valid. {fault.message}.") from None
    return TaskResult(answer, wav)
