"""The recogniser, chat model and voice of `local`, and what it says once it has decided to speak."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from duplex_sim.agents.builtin import send_whole
from duplex_sim.agents.builtin.local import wording
from duplex_sim.agents.interface import Audio, Clear, EndOfUtterance, Line, Played, Text
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.floor.spans import Span
from duplex_sim.models.chat import ChatModel, EndpointChat, LanguageModel, LocalChat, Message
from duplex_sim.models.recognition import Recogniser
from duplex_sim.models.synthesis import load_voice
from duplex_sim.timebase import from_ms


class Models:
    """With `cache`, work done before is read from disk, so the time that it takes means nothing."""

    def __init__(
        self,
        model: str,
        url: str | None,
        recogniser: str,
        voice: str,
        language: str | None = None,
        cache: bool = False,
        enough_tokens: int | None = None,
    ) -> None:
        self.recogniser = Recogniser(recogniser, language)
        self.chat: ChatModel = (
            EndpointChat(model, url, cuts_replies=True) if url else LocalChat(model, enough_tokens)
        )
        self._cached_chat = LanguageModel(self.chat, concurrency=1, indicative=False)
        self.is_small = not url
        self._voice_name, self.cache = voice, cache

    async def load(self) -> None:
        self.voice = await asyncio.to_thread(load_voice, self._voice_name)
        await self.chat.load()
        # A model's first call is several times slower than its later ones, and would be the first RTF.
        hello = await asyncio.to_thread(self.voice.synthesise, "Hello.")
        await asyncio.to_thread(self.recogniser.recognise, hello)

    async def transcribe(self, audio: Samples) -> str:
        recognise = self.recogniser.transcribe if self.cache else self.recogniser.recognise
        return await asyncio.to_thread(recognise, audio)

    async def reply(self, messages: list[Message], max_tokens: int) -> str:
        if self.cache:
            return (await self._cached_chat.reply(messages, max_tokens)).value
        return await self.chat.reply(messages, max_tokens)

    async def speak(self, text: str) -> Samples:
        synthesise = self.voice.say if self.cache else self.voice.synthesise
        return await asyncio.to_thread(synthesise, wording.without_markdown(text))

    async def close(self) -> None:
        await self._cached_chat.close()

    def revisions(self) -> dict[str, str | None]:
        return {
            self.recogniser.model: self.recogniser.revision,
            self.chat.name: self.chat.revision,
            self.voice.name: self.voice.hash,
        }


_ACKNOWLEDGEMENT = "Uh-huh."  # "Mm-hm" takes the voice over half a second, which is long for a backchannel
_CUTTING_IN = "Sorry, let me stop you there."
_NOTHING_TO_SAY = "Sorry, could you tell me a little more?"
_STYLE = "You are on a phone call. Help the caller, in plain spoken sentences."
_NO_ROLE = "You are a kind and helpful person."  # without one, a small model edits the user's words
# Without this example, the small model answers many callers that it is a text-based AI.
_EXAMPLE: list[Message] = [
    {"role": "user", "content": "Hello, can you help me with something?"},
    {
        "role": "assistant",
        "content": "Of course I can. Tell me what has happened, and we will work out what to do.",
    },
]
_SENTENCE_GAP = from_ms(150)
_INSISTS = from_ms(1800)  # having cut in, it must expect the user to go on for a moment
_REMEMBERED_MESSAGES = 20


@dataclass
class _Turn:
    name: str
    start: int
    message: Message
    insists_until: int = 0
    reads_back: bool = False
    length: int = 0  # of the audio sent so far
    words: list[str] = field(default_factory=list)


class Speaker:
    def __init__(self, line: Line, models: Models, max_tokens: int, now: Callable[[], int]) -> None:
        self._line, self._models, self._max_tokens, self._now = line, models, max_tokens, now
        self._names = map(str, itertools.count())
        self._turn: _Turn | None = None
        self._last_turn = Span(0, 0)
        self.history: list[Message] = []
        self._sent: dict[str | None, _Turn] = {}  # by name, until the line says how they were heard

    async def start(self, prompt: str) -> None:
        self.history = [{"role": "system", "content": f"{prompt or _NO_ROLE}\n\n{_STYLE}"}]
        # Made now, since both are of use only at once.
        self._ready = {text: await self._models.speak(text) for text in (_ACKNOWLEDGEMENT, _CUTTING_IN)}

    @property
    def has_floor(self) -> bool:
        return self._turn is not None

    def had_floor_at(self, moment: int) -> bool:
        return moment >= self._turn.start if self._turn else self._last_turn.holds(moment)

    def is_spoken_over(self, user: Span) -> bool:
        return self._turn is not None and user.end > max(self._turn.start, self._turn.insists_until)

    def acknowledge(self) -> None:
        send_whole(self._line, _ACKNOWLEDGEMENT, self._ready[_ACKNOWLEDGEMENT], name=next(self._names))

    async def answer(
        self, said: str, details: Sequence[str], wants_more: bool, began: Callable[[], None]
    ) -> None:
        """`began` is called with the first sound. Cancelled before that, it leaves no trace."""
        if details:
            listed = wording.digit_by_digit(" ".join(details))
            sentences = ["Let me read that back.", *wording.sentences(listed)]
            sentences += await self._reply(said) if wants_more else ["Is that right?"]
        else:
            sentences = await self._reply(said) or [_NOTHING_TO_SAY]
        turn = await self._begin(said, sentences[0])
        turn.reads_back = bool(details)
        began()
        await self._finish(turn, sentences[1:])

    async def cut_in(self, said: str) -> None:
        messages = self._asking(said)
        turn = await self._begin(said, _CUTTING_IN)
        turn.insists_until = turn.start + _INSISTS
        await self._finish(turn, wording.speakable(await self._models.reply(messages, self._max_tokens)))

    def stop(self) -> None:
        if self._turn:
            self._line.send(Clear())
            self._release(self._turn)

    def played(self, played: Played) -> bool:
        """Whether this was a readback that the user heard out."""
        turn = self._sent.pop(played.utterance, None)
        if turn is None:
            return False
        self._release(turn)
        if played.cut:  # it should remember only what the user heard
            heard = len(turn.words) * from_ms(played.heard_ms) // max(1, turn.length)
            turn.message["content"] = " ".join(turn.words[:heard])
        return turn.reads_back and not played.cut

    def _release(self, turn: _Turn) -> None:
        if turn is self._turn:
            self._turn, self._last_turn = None, Span(turn.start, self._now())

    def _asking(self, said: str) -> list[Message]:
        system, *earlier = self.history
        example = _EXAMPLE if self._models.is_small else []
        return [system, *example, *earlier[-_REMEMBERED_MESSAGES:], {"role": "user", "content": said}]

    async def _reply(self, said: str) -> list[str]:
        return wording.speakable(await self._models.reply(self._asking(said), self._max_tokens))

    async def _begin(self, said: str, sentence: str) -> _Turn:
        sound = self._ready[sentence] if sentence in self._ready else await self._models.speak(sentence)
        turn = self._turn = _Turn(next(self._names), self._now(), {"role": "assistant", "content": ""})
        self._sent[turn.name] = turn
        self.history += [{"role": "user", "content": said}, turn.message]
        self._send(turn, sentence, sound)
        return turn

    async def _finish(self, turn: _Turn, sentences: Sequence[str]) -> None:
        """A sentence at a time, so that on the wall clock the first plays while the next is made."""
        for sentence in sentences:
            sound = await self._models.speak(sentence)
            if turn is not self._turn:
                return
            self._send(turn, f" {sentence}", np.concatenate([silence(_SENTENCE_GAP), sound]))
        self._line.send(EndOfUtterance(turn.name))

    def _send(self, turn: _Turn, text: str, sound: Samples) -> None:
        turn.words += text.split()
        turn.length += len(sound)
        turn.message["content"] = " ".join(turn.words)
        self._line.send(Text(text, turn.name))
        self._line.send(Audio(sound, turn.name))
