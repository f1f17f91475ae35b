"""Any duplex agent as a responder: each request is a conversation of one turn on the engine's clock."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from duplex_sim.agents.registry import ResolvedAgent
from duplex_sim.audio.samples import from_pcm16, silence
from duplex_sim.benchmarks.responders.interface import Request, Responder, Response
from duplex_sim.engine.batch import choose_mode
from duplex_sim.engine.case_runner import record_script
from duplex_sim.engine.script import Clip, Script
from duplex_sim.engine.settings import Settings
from duplex_sim.errors import InputError
from duplex_sim.floor.spans import Span
from duplex_sim.recording.format import Glitch
from duplex_sim.recording.recording import AGENT, Recording
from duplex_sim.scenario.cases import Case
from duplex_sim.scenario.schema import DEFAULT_VOICE, Step
from duplex_sim.scoring.timing import Reply, time_replies
from duplex_sim.scoring.words import own_words
from duplex_sim.speech import speech_in
from duplex_sim.timebase import from_ms

# Each allows 15 s for the answer to start and 60 s for it to end, and later ones return at once when it has
# ended.
_WAITS = 3
_MARGIN = from_ms(100)  # of audio that is kept around the answer


class Bridge(Responder):
    gives = ("text", "speech")

    def __init__(self, resolved: ResolvedAgent) -> None:
        if len(resolved.sources) > 1:
            raise InputError(f"{resolved.name}: a benchmark talks to one server. Give one address.")
        self._resolved, agent = resolved, resolved.agent
        self.takes = ("audio", "instruction", "history", "system") if agent.takes_prompt else ("audio",)
        self.max_workers = agent.max_conversations if resolved.is_remote else None
        clock = "in lock-step, so its FCL leaves compute out" if agent.supports_lockstep else "in real time"
        self.note = (
            f"A duplex agent, run {clock}. Any text of a request is its prompt. {agent.note or ''}".strip()
        )

    async def load(self) -> None:
        await self._resolved.agent.load()

    async def close(self) -> None:
        await self._resolved.agent.close()

    async def respond(self, request: Request) -> Response:
        assert request.audio is not None  # it does not take text alone
        steps = [Step(play="request"), *[Step(wait="agent_finishes")] * _WAITS]
        case = Case(
            id="request", conversation="request", prompt=_prompt(request), voice=DEFAULT_VOICE, steps=steps
        )
        asked = await asyncio.to_thread(speech_in, request.audio) or [Span(0, len(request.audio))]
        script = Script(case, {0: Clip(request.audio, asked)})
        with TemporaryDirectory(prefix="duplex-sim-") as folder:
            mode = choose_mode(self._resolved, None)
            recording, _ = await record_script(script, self._resolved, mode, Path(folder), Settings())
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
        sound = np.array(heard[max(0, answer.start - _MARGIN) : answer.end + _MARGIN])
        caveat = "cut off at the time limit" if recording.steps[-1].timed_out else None
        if answer.start < user_end:
            return Response(text, sound, caveat="began before the question ended, so not timed")
        if any(glitch.end >= user_end and glitch.at <= answer.start for glitch in recording.entries(Glitch)):
            return Response(text, sound, caveat="our clock ran late, so not timed")
        timing = time_replies([Reply(user_end, answer)], recording, user=())
        return Response(text, sound, fcl_ms=timing.fcl_ms[0], rtf=timing.rtf[0], caveat=caveat)


def _prompt(request: Request) -> str:
    turns = "\n".join(f"{turn['role']}: {turn['content']}" for turn in request.history)
    parts = (request.system, turns and f"The conversation so far:\n{turns}", request.instruction)
    return "\n\n".join(part for part in parts if part)
