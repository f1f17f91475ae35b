"""The built-in responders, and how an `--agent` spec becomes a responder."""

import asyncio
import base64
import io
import json
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import soundfile
import soxr
from pydantic import Field

from duplex_sim.agents import registry as agents
from duplex_sim.agents.builtin.local.speaking import Models
from duplex_sim.agents.builtin.reference import AGENT_VOICE
from duplex_sim.agents.interface import Agent
from duplex_sim.agents.loader import build, code_digest, load_class
from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.audio.files import wav_bytes
from duplex_sim.audio.samples import from_pcm16, silence
from duplex_sim.benchmarks.responders import Input, Output, Request, Responder, Response
from duplex_sim.benchmarks.words import spoken_part
from duplex_sim.engine.batch import choose_mode
from duplex_sim.engine.case_runner import record_script
from duplex_sim.engine.script import Clip, Script
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import Span
from duplex_sim.models.chat import EndpointChat, Message, ModelError
from duplex_sim.models.chat.interface import OUT_OF_TOKENS, without_reasoning
from duplex_sim.models.recognition import WHISPER
from duplex_sim.recording.format import Glitch
from duplex_sim.recording.recording import AGENT, Recording
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.schema import DEFAULT_VOICE, Step
from duplex_sim.scoring.timing import Reply, time_replies
from duplex_sim.scoring.words import own_words
from duplex_sim.spec import Spec
from duplex_sim.speech import speech_in
from duplex_sim.storage import scratch_folder
from duplex_sim.timebase import RATE, from_ms

# Each wait allows 15 s for the answer to start and 60 s for it to end. Later waits return at once if it has.
_WAITS = 3
_ANSWER_MARGIN = from_ms(100)  # of audio that is kept around the answer


class DuplexResponder(Responder):
    """Any duplex agent as a responder. Each request is a conversation of one turn on the engine's clock."""

    gives = ("text", "speech")

    def __init__(self, resolved: ResolvedAgent) -> None:
        if len(resolved.sources) > 1:
            raise InputError(f"{resolved.name}: a benchmark talks to one server. Give one address.")
        self._resolved, agent = resolved, resolved.agent
        self.takes = ("audio", "instruction", "history", "system") if agent.takes_prompt else ("audio",)
        self.max_workers = agent.max_conversations if resolved.is_remote else None
        clock = "in lock-step, so its FCL leaves compute out" if agent.supports_lockstep else "in real time"
        self.note = f"A duplex agent, run {clock}. A request's text is its prompt. {agent.note or ''}".strip()

    async def load(self) -> None:
        await self._resolved.agent.load()

    async def close(self) -> None:
        await self._resolved.agent.close()

    async def respond(self, request: Request) -> Response:
        assert request.audio is not None  # it does not take text alone
        steps = [Step(play="request"), *[Step(wait="agent_finishes")] * _WAITS]
        turns = "\n".join(f"{turn['role']}: {turn['content']}" for turn in request.history)
        parts = (request.system, turns and f"The conversation so far:\n{turns}", request.instruction)
        prompt = "\n\n".join(filter(None, parts))
        case = Case(id="request", conversation="request", prompt=prompt, voice=DEFAULT_VOICE, steps=steps)
        asked = await asyncio.to_thread(speech_in, request.audio) or [Span(0, len(request.audio))]
        script = Script(case, {0: Clip(request.audio, asked)})
        with scratch_folder() as folder:
            mode = choose_mode(self._resolved, None)
            recording, _ = await record_script(script, self._resolved, mode, folder, Settings())
            if recording.manifest.status == "error":
                return Response(error=recording.manifest.reason)
            return await asyncio.to_thread(self._answer, recording, asked[-1].end)

    def _answer(self, recording: Recording, user_end: int) -> Response:
        heard = from_pcm16(recording.channel(AGENT))
        speech = speech_in(heard)
        if not speech:
            return Response(" ".join(u.text for u in recording.utterances if u.text), silence(0))
        # A greeting or a backchannel during the question is no part of the answer, unless nothing follows.
        spans = [span for span in speech if span.end > user_end] or speech
        answer = Span(spans[0].start, spans[-1].end)
        segments = [segment for segment in own_words(recording, speech) if segment.span.end > answer.start]
        text = " ".join(f"{segment.heard} {segment.unheard}".strip() for segment in segments) or None
        sound = np.array(heard[max(0, answer.start - _ANSWER_MARGIN) : answer.end + _ANSWER_MARGIN])
        caveat = "cut off at the time limit" if recording.steps[-1].timed_out else None
        if answer.start < user_end:
            return Response(text, sound, caveat="began before the question ended, so not timed")
        if any(glitch.end >= user_end and glitch.at <= answer.start for glitch in recording.entries(Glitch)):
            return Response(text, sound, caveat="our clock ran late, so not timed")
        timing = time_replies([Reply(user_end, answer)], recording, user=())
        return Response(text, sound, fcl_ms=timing.fcl_ms[0], rtf=timing.rtf[0], caveat=caveat)


class Cascade(Responder):
    """The `local` agent without turn-taking: a recogniser, a chat model (at `url`, if given) and Piper."""

    takes = ("audio", "instruction", "text_alone", "history", "system")
    gives = ("text", "speech")
    note = "A cascade: its language model gets only the words of the audio, and it speaks in one piece."

    def __init__(
        self,
        model: str = "HuggingFaceTB/SmolLM2-360M-Instruct",
        url: str | None = None,
        recogniser: str = WHISPER,
        voice: str = AGENT_VOICE,
        max_tokens: Annotated[int, Field(ge=1)] = 256,
    ) -> None:
        self._models = Models(model, url, recogniser, voice)
        self._max_tokens = max_tokens

    async def load(self) -> None:
        await self._models.load()

    async def close(self) -> None:
        await self._models.close()

    async def respond(self, request: Request) -> Response:
        began = time.perf_counter()
        said = request.instruction
        if request.audio is not None:
            heard = await self._models.transcribe(await asyncio.to_thread(spoken_part, request.audio))
            said = f"The audio says: {heard}\n\n{said}" if said else heard
        system: list[Message] = [{"role": "system", "content": request.system}] if request.system else []
        try:
            text = await self._models.chat.reply(
                [*system, *request.history, {"role": "user", "content": said}], self._max_tokens
            )
        except ModelError as error:
            return Response(error=str(error))
        if not request.wants_speech:
            return Response(text)
        speech = await self._models.speak(text)
        if not len(speech):
            return Response(text, speech)
        spent_s = time.perf_counter() - began
        return Response(text, speech, fcl_ms=1000 * spent_s, rtf=spent_s * RATE / len(speech))


_SENT_RATE = 16_000  # the rate that audio models' encoders take


class Endpoint(Responder):
    """An OpenAI-compatible chat endpoint. `input=text` sends no audio, and `voice` asks for speech."""

    def __init__(
        self,
        model: str,
        url: str | None = None,
        input: Literal["audio", "text"] = "audio",
        voice: str | None = None,
        max_tokens: Annotated[int, Field(ge=1)] = 2048,
        timeout_s: float = 120,
        concurrency: Annotated[int | None, Field(ge=1)] = None,
    ) -> None:
        # Speech is timed, and a retry or a concurrent request would count as the model's delay.
        self._chat = EndpointChat(model, url, timeout_s, retries=0 if voice else 3)
        self.concurrency = concurrency or (1 if voice else 4)
        self._voice, self._max_tokens = voice, max_tokens
        self.takes = ["text_alone", "instruction", "history", "system"]
        if input == "audio":
            self.takes.append("audio")
        if voice:
            self.gives = ("text", "speech")
            self.note = "The endpoint's speech comes in one piece, so its FCL is the time for all of it."

    async def load(self) -> None:
        await self._chat.load()

    async def close(self) -> None:
        await self._chat.close()

    async def respond(self, request: Request) -> Response:
        fields: dict[str, Any] = {"messages": await asyncio.to_thread(_messages, request)}
        if self._voice and request.wants_speech:
            fields |= {"modalities": ["text", "audio"], "audio": {"voice": self._voice, "format": "wav"}}
        began = time.perf_counter()
        try:
            body = await self._chat.completion(fields, self._max_tokens)
        except ModelError as error:
            return Response(error=str(error))
        try:
            return _parse_completion(body, time.perf_counter() - began)
        except (ValueError, LookupError, TypeError, AttributeError, soundfile.SoundFileError):
            return Response(error=str(self._chat.failure("sent no reply that can be read", body)))


def _messages(request: Request) -> list[Any]:
    content: str | list[dict[str, Any]] = request.instruction
    if request.audio is not None:
        wav = base64.b64encode(wav_bytes(soxr.resample(request.audio, RATE, _SENT_RATE), _SENT_RATE))
        content = [{"type": "input_audio", "input_audio": {"data": wav.decode(), "format": "wav"}}]
        if request.instruction:
            content.append({"type": "text", "text": request.instruction})
    system = [{"role": "system", "content": request.system}] if request.system else []
    return [*system, *request.history, {"role": "user", "content": content}]


def _parse_completion(body: str, spent_s: float) -> Response:
    choices = json.loads(body)["choices"]  # some servers give the text as one choice, and speech as another
    messages = [choice["message"] for choice in choices]
    audio: dict[str, Any] = next((message["audio"] for message in messages if message.get("audio")), {})
    texts = [*(m.get("content") for m in messages), audio.get("transcript"), messages[0].get("refusal")]
    text = max((without_reasoning(text) for text in texts if isinstance(text, str)), key=bool, default=None)
    caveat = "reached max_tokens" if choices[0].get("finish_reason") == "length" else None
    if not audio.get("data"):
        if caveat and not text:
            return Response(error=f"The model {OUT_OF_TOKENS}.")
        if text is None:
            raise ValueError("neither text nor speech")
        return Response(text, caveat=caveat)
    wav = io.BytesIO(base64.b64decode(audio["data"]))
    channels, rate = soundfile.read(wav, dtype="float32", always_2d=True)
    if not len(channels):
        return Response(text, channels[:, 0], rate, caveat=caveat)
    rtf = spent_s * rate / len(channels)
    return Response(text, channels.mean(axis=1), rate, 1000 * spent_s, rtf, caveat=caveat)


_BUILT_IN: dict[str, type[Responder]] = {"openai": Endpoint, "local": Cascade}

_ABILITIES = {
    "audio": "take audio",
    "instruction": "take a text instruction",
    "text_alone": "take a request without audio",
    "history": "take earlier turns",
    "system": "take a system prompt",
    "voice_sample": "take a voice to imitate",
    "text": "give text",
    "speech": "give speech",
}


@dataclass(frozen=True)
class ResolvedResponder:
    """A responder as a run knows it. Nothing is loaded yet."""

    name: str  # the spec, without secrets
    source: str  # the spec, with them
    responder: Responder
    code: str | None = None  # a digest of a user's source file; responses are not reused once it changes

    def can(self, ability: Input | Output) -> bool:
        return ability in (*self.responder.takes, *self.responder.gives)

    def require(self, abilities: Collection[Input | Output], task: str) -> None:
        if lacking := [_ABILITIES[ability] for ability in sorted(abilities) if not self.can(ability)]:
            cure = "Choose an agent that can."
            if isinstance(self.responder, Endpoint) and "speech" in abilities and not self.can("speech"):
                cure = "If the endpoint can speak, add voice=NAME."
            raise InputError(f"{self.name} cannot {' or '.join(lacking)}, which {task} needs. {cure}")


def resolve(source: str) -> ResolvedResponder:
    spec = Spec.parse(source)
    if spec.name.partition(":")[0] == "openai" != spec.name:
        raise InputError("The options of openai are written openai:model=NAME,url=URL.")
    known = agents.known_agents()
    kind = _BUILT_IN.get(spec.name) or load_class(spec.name, known, (Responder, Agent), _BUILT_IN)
    if not issubclass(kind, Responder):
        agent = agents.resolve(source, {})
        return ResolvedResponder(agent.name, source, DuplexResponder(agent), agent.code)
    responder = build(spec, kind)
    if unknown := {*responder.takes, *responder.gives} - _ABILITIES.keys():
        raise InputError(
            f"{spec.name}: takes and gives cannot hold {sorted(unknown)}. "
            f"Make each a list, from: {', '.join(_ABILITIES)}."
        )
    code = None if spec.name in _BUILT_IN else code_digest(kind)
    return ResolvedResponder(str(spec), source, responder, code)
