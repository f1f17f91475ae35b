"""The `local` cascade without its turn-taking: Whisper, a chat model, and Piper."""

import asyncio
import re
import time
from typing import Annotated

from pydantic import Field

from duplex_sim.agents.reference import AGENT_VOICE
from duplex_sim.benchmarks.responders.interface import Request, Responder, Response
from duplex_sim.benchmarks.transcripts import spoken_part
from duplex_sim.speech.language import ChatError, ChatModel, EndpointChat, LocalChat, Message
from duplex_sim.speech.recognition import Recogniser
from duplex_sim.speech.synthesis import load_voice
from duplex_sim.timebase import RATE


class Cascade(Responder):
    """With `url`, `model` is that endpoint's name for its language model."""

    takes = ("audio", "instruction", "text_alone", "history", "system")
    gives = ("text", "speech")
    note = "A cascade: its language model gets only the words of the audio, and it speaks in one piece."

    def __init__(
        self,
        model: str = "HuggingFaceTB/SmolLM2-360M-Instruct",
        url: str | None = None,
        recogniser: str = "openai/whisper-base",
        voice: str = AGENT_VOICE,
        max_tokens: Annotated[int, Field(ge=1)] = 256,
    ) -> None:
        self._recogniser = Recogniser(recogniser)
        self._chat: ChatModel = EndpointChat(model, url) if url else LocalChat(model)
        self._voice_name, self._max_tokens = voice, max_tokens

    async def load(self) -> None:
        self._voice = await asyncio.to_thread(load_voice, self._voice_name)
        await self._chat.load()
        # A model's first call is several times slower than its later ones, and would be the first RTF.
        greeting = await asyncio.to_thread(self._voice.synthesise, "Hello.")
        await asyncio.to_thread(self._recogniser.transcribe, greeting)

    async def close(self) -> None:
        await self._chat.close()

    async def respond(self, request: Request) -> Response:
        began = time.perf_counter()
        said = request.instruction
        if (audio := request.audio) is not None:
            heard = await asyncio.to_thread(lambda: self._recogniser.transcribe(spoken_part(audio)))
            said = f"The audio says: {heard}\n\n{said}" if said else heard
        system: list[Message] = [{"role": "system", "content": request.system}] if request.system else []
        try:
            text = await self._chat.reply(
                [*system, *request.history, {"role": "user", "content": said}], self._max_tokens
            )
        except ChatError as error:
            return Response(error=str(error))
        if not request.wants_speech:
            return Response(text)
        speech = await asyncio.to_thread(self._voice.synthesise, re.sub(r"[*_#`\[\]]", " ", text))
        if not len(speech):
            return Response(text, speech)
        spent_s = time.perf_counter() - began
        return Response(text, speech, fcl_ms=1000 * spent_s, rtf=spent_s * RATE / len(speech))
