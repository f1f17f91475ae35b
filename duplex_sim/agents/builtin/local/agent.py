"""The `local` agent: it segments the user's audio, and its floor policy decides when to speak or stop."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from duplex_sim.agents.builtin.local import wording
from duplex_sim.agents.builtin.local.reader import Ending, EndpointReader, FloorPolicy, PromptReading
from duplex_sim.agents.builtin.local.small_reader import SmallReader
from duplex_sim.agents.builtin.local.speaking import Models, Speaker
from duplex_sim.agents.builtin.reference import AGENT_VOICE, Listener
from duplex_sim.agents.interface import Agent, Conversation, Failure, Line, Played
from duplex_sim.audio.samples import Samples, silence
from duplex_sim.errors import InputError, describe
from duplex_sim.floor.spans import PAUSE, Span
from duplex_sim.models.recognition import WHISPER
from duplex_sim.speech import loud_spans
from duplex_sim.timebase import from_ms, from_s, to_s

_MARGIN = from_ms(100)  # of audio around speech, for the recogniser
_KEPT_IN_SILENCE = from_s(3)  # the VAD may find an onset this late
_GAP = from_ms(70)  # between phrases; the closure inside a word is mostly shorter
_SHORTEST_PHRASE = from_s(1)
_LONGEST_PHRASE = from_s(3)  # noise hides the gaps, and some people leave none
_CONTEXT = from_s(8)  # of an utterance's earlier phrases, recognised again with its newest


@dataclass(frozen=True)
class Utterance:
    span: Span
    audio: Samples


@dataclass(frozen=True)
class Phrase:
    audio: Samples
    ends_in_a_gap: bool


class Segmenter:
    """Cuts the user's audio into utterances and phrases. The same speech always gives the same cuts."""

    def __init__(self, ends_after: int = PAUSE, reuses_work: bool = False) -> None:
        self._ends_after = ends_after  # the silence that ends an utterance
        self._listener = Listener(lockstep=reuses_work)
        self._frames: deque[Samples] = deque()
        self._first_kept = 0
        self._cuts = [0]  # where the current utterance's phrases end, from its first sound
        self.current: Span | None = None  # the utterance that may still go on
        self.ended: deque[Utterance] = deque()
        self.last_sound = 0

    @property
    def now(self) -> int:
        return self._listener.now

    def hear(self, frame: Samples) -> None:
        self._frames.append(frame)
        if heard := self._listener.hear(frame):
            start = min(heard.start, self.current.start) if self.current else heard.start
            self.current, self.last_sound = Span(start, heard.end), heard.end
        # An utterance ends only when the listener has just run its VAD, since new speech may have begun.
        if heard and self.current and self.now - heard.end >= self._ends_after:
            self.ended.append(Utterance(self.current, np.trim_zeros(self._audio(heard.end + _MARGIN))))
            self._listener.dealt_with, self.current, self._cuts = heard.end, None, [0]
        while not self.current and self.now - self._first_kept > _KEPT_IN_SILENCE:
            self._first_kept += len(self._frames.popleft())

    def opening(self, length: int) -> Samples:
        """The start of the current utterance."""
        return self._audio(self.now)[:length]

    def new_phrase(self) -> Phrase | None:
        """The current utterance up to the end of a phrase that was not given before."""
        audio, last = self._audio(self.now), self._cuts[-1]
        loud = [span.shifted(last) for span in loud_spans(audio[last:])]
        resumes = [*(span.start for span in loud[1:]), len(audio)]
        gaps = [span.end + _GAP for span, at in zip(loud, resumes, strict=False) if at - span.end >= _GAP]
        gap = next((end for end in gaps if end - last >= _SHORTEST_PHRASE), None)
        if gap is None and len(audio) - last < _LONGEST_PHRASE:
            return None
        end = gap or last + _LONGEST_PHRASE
        start = next((cut for cut in self._cuts if end - cut <= _CONTEXT), last)
        self._cuts.append(end)
        return Phrase(np.trim_zeros(audio[start:end]), ends_in_a_gap=gap is not None)

    def _audio(self, until: int) -> Samples:
        if self.current is None:
            return silence(0)
        start = max(0, self.current.start - _MARGIN - self._first_kept)
        return np.trim_zeros(np.concatenate(self._frames)[start : until - self._first_kept], "f")


_FIRST_WORD = from_ms(480)  # of speech over the agent, enough to tell "wait" from "mm-hm"
_NEXT_WORD = from_ms(320)
_LONGEST_BACKCHANNEL = from_ms(1200)
_ROOM_TO_GO_ON_MS = 2800  # after a check-in or a "mm-hm", the turn is still the user's
_LONGEST_CHECK_IN = 9  # words
_LONGEST_ITEM = 6  # words; after a detail, so short a piece is taken for more of it
_LONGEST_WAIT_FOR_A_GAP = from_ms(800)  # once there is a reason to cut in
_SPOKEN_WORDS = 30  # of the user's turn, that are looked at for a reason to cut in


@dataclass
class _Pause:
    """What to do if the user stays silent."""

    answer_after: int
    acknowledges: bool


@dataclass
class _CutIn:
    said: str
    by: int  # when to stop waiting for a gap


class LocalConversation(Conversation):
    """Models do one job at a time. In lock-step it ends within the frame; otherwise hearing goes on."""

    def __init__(self, line: Line, agent: "Local") -> None:
        super().__init__(line)
        self._agent, self._models, self._reader = agent, agent.models, agent.reader
        self._speaker = Speaker(line, agent.models, agent.max_tokens, lambda: self._hearing.now)
        self._reading: PromptReading | None = None
        self._job: asyncio.Task[None] | None = None
        self._answering: asyncio.Task[None] | None = None
        self._pause: _Pause | None = None
        self._unanswered: list[str] = []
        self._unconfirmed: list[str] = []  # details, until they have been read back undisturbed
        self._ending: Ending = "statement"
        self._next_word = _FIRST_WORD
        self._cut_in: _CutIn | None = None
        self._has_cut_in = False  # once in a turn is enough, if the user talks on regardless
        self._decisions: list[dict[str, Any]] = []

    async def start(self) -> None:
        self._reading = await self._agent.read(self.line.prompt)
        self._policy = self._reading.policy
        self._hearing = Segmenter(min(PAUSE, from_ms(self._policy.wait_ms("question"))), self._models.cache)
        await self._speaker.start(self._reading.for_replies)

    async def hear(self, frame: Samples) -> None:
        self._hearing.hear(frame)
        self._react()
        while (self._job is None or self._job.done()) and (job := self._next_job()):
            self._job = asyncio.create_task(self._reporting_failure(job))
            if job == self._answer:
                self._answering = self._job
            if self.line.lockstep:
                await self._job

    def _react(self) -> None:
        """What needs no model, and so does not wait for one."""
        if (user := self._hearing.current) is None:
            self._next_word = _FIRST_WORD
        elif self._speaker.is_spoken_over(user):
            limit = self._policy.barge_in_ms
            longest = _LONGEST_BACKCHANNEL if limit is None else from_ms(limit)
            if (self._policy.yields or limit is not None) and user.length >= longest:
                self._stop()
        elif self._answering and not self._speaker.has_floor:
            self._answering.cancel()  # the user went on, so the answer to their first part is not wanted

    def _next_job(self) -> Callable[[], Awaitable[None]] | None:
        hearing, speaker, policy = self._hearing, self._speaker, self._policy
        if hearing.ended:
            return self._understand
        if (user := hearing.current) and speaker.has_floor:
            by_words = policy.yields and policy.barge_in_ms is None and speaker.is_spoken_over(user)
            return self._hear_overlap if by_words and hearing.now - user.start >= self._next_word else None
        if speaker.has_floor:
            return None
        if self._cut_in and (not user or hearing.now >= self._cut_in.by):
            return self._interrupt
        if user:
            listens = policy.cuts_in_for and not self._has_cut_in
            if listens and (phrase := hearing.new_phrase()):
                return lambda: self._hear_phrase(phrase)
        elif self._pause and self._pause.acknowledges:
            return self._acknowledge
        elif self._pause and hearing.now - hearing.last_sound >= self._pause.answer_after:
            return self._answer
        return None

    async def _reporting_failure(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:  # on the wall clock nobody awaits this task
            self._pause = self._cut_in = None
            self.line.send(Failure(f"The local agent could not answer: {describe(error)}"))

    async def _words(self, audio: Samples) -> str:
        return wording.spoken_words(await self._models.transcribe(audio))

    async def _hear_overlap(self) -> None:
        audio = self._hearing.opening(self._next_word)
        self._next_word += _NEXT_WORD
        if not wording.is_backchannel(await self._words(audio)):
            self._stop()

    async def _hear_phrase(self, phrase: Phrase) -> None:
        if not self._cut_in and (said := await self._words(phrase.audio)):
            await self._look_for_a_reason(said)
        if self._cut_in and phrase.ends_in_a_gap:
            self._cut_in.by = self._hearing.now

    async def _look_for_a_reason(self, said: str) -> None:
        turn = wording.last_words(" ".join([*self._unanswered, said]), _SPOKEN_WORDS)
        if reason := await self._reader.reason_to_cut_in(self._policy.cuts_in_for, turn):
            self._cut_in = _CutIn(turn, self._hearing.now + _LONGEST_WAIT_FOR_A_GAP)
            self._note(f"reason to cut in: {reason}", turn)

    async def _understand(self) -> None:
        """An utterance has ended: works out what the pause after it calls for."""
        utterance, policy = self._hearing.ended.popleft(), self._policy
        said = await self._words(utterance.audio)
        if not said or (self._speaker.had_floor_at(utterance.span.start) and wording.is_backchannel(said)):
            return self._note("ignored", said)
        if policy.cuts_in_for and not (self._has_cut_in or self._cut_in or self._speaker.has_floor):
            await self._look_for_a_reason(said)
        last = wording.sentences(said)[-1]
        self._ending = await self._ending_of(last)
        # A question that is the whole turn wants an answer, unless the prompt says how to meet a check-in.
        follows_more = bool(self._unanswered) or wording.closing_tag(last) != said
        checks_in = (follows_more or policy.acknowledges == "when_asked") and await self._checks_in(last)
        if policy.reads_back and not wording.is_backchannel(said):
            await self._note_details(said)
        self._unanswered.append(said)
        acknowledges = checks_in and policy.acknowledges != "never"
        acknowledges |= policy.acknowledges == "in_pauses" and self._ending != "question"
        wait_ms = policy.wait_ms(self._ending)
        if policy.endpoint_ms is None and (acknowledges or (checks_in and policy.pauses == "wait")):
            wait_ms = max(wait_ms, _ROOM_TO_GO_ON_MS)
        self._pause = _Pause(from_ms(wait_ms), acknowledges and not self._speaker.has_floor)
        self._note("check-in" if checks_in else self._ending, said)

    async def _ending_of(self, sentence: str) -> Ending:
        if wording.breaks_off(sentence) or not await self._reader.is_finished(sentence):
            return "unfinished"
        return "question" if sentence.endswith("?") else "statement"

    async def _checks_in(self, sentence: str) -> bool:
        tail = wording.closing_tag(sentence)
        matters = self._policy.acknowledges != "never" or self._policy.pauses == "wait"
        if not matters or len(tail.split()) > _LONGEST_CHECK_IN:
            return False
        return await self._reader.kind_of(tail) == "check_in"

    async def _note_details(self, said: str) -> None:
        for sentence in wording.sentences(said):
            kind = await self._reader.kind_of(sentence)
            is_item = len(sentence.split()) <= _LONGEST_ITEM and not sentence.endswith("?")
            goes_on = self._unconfirmed and kind == "other" and is_item
            if kind == "details" or goes_on or any(map(str.isdigit, sentence)):
                self._unconfirmed.append(sentence)

    async def _acknowledge(self) -> None:
        if self._pause:
            self._pause.acknowledges = False
        self._speaker.acknowledge()

    async def _answer(self) -> None:
        said = " ".join(self._unanswered)
        wants_more = "?" in said or not said.endswith(tuple(self._unconfirmed))
        await self._speaker.answer(said, self._unconfirmed, wants_more, self._took_turn)

    async def _interrupt(self) -> None:
        said = self._cut_in.said if self._cut_in else ""
        self._cut_in, self._pause, self._unanswered, self._has_cut_in = None, None, [], True
        await self._speaker.cut_in(said)

    def _took_turn(self) -> None:
        self._pause, self._unanswered, self._has_cut_in = None, [], False

    def _stop(self) -> None:
        if self._answering:
            self._answering.cancel()  # it may still be making the rest of its reply
        self._speaker.stop()

    def _note(self, decision: str, text: str) -> None:
        self._decisions.append({"at_s": to_s(self._hearing.now), "decision": decision, "text": text})

    async def played(self, played: Played) -> None:
        if self._speaker.played(played):
            self._unconfirmed = []

    async def close(self) -> None:
        if self._job:
            self._job.cancel()

    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"models": self._models.revisions() | self._reader.revisions()}
        if reading := self._reading:
            failure = {"Only the default": reading.failure} if reading.failure else {}
            details["policy"] = reading.policy.in_words() | failure
        return details | {"decisions": self._decisions, "messages": self._speaker.history}


_ENOUGH_TOKENS = 20  # about six seconds of speech; on a CPU, each further token delays the reply


class Local(Agent):
    """Reads its prompt into a floor policy, follows the user's words with Whisper, and speaks with Piper.

    model: the chat model that words its replies: a Hugging Face name or folder or, with url, the
    endpoint's name for its model.
    url: an OpenAI-compatible endpoint whose model does the jobs of both model and reader.
    recogniser: a Whisper model.
    endpoint_ms: the silence that ends the user's turn, whatever the prompt and the words.
    barge_in_ms: this much user speech makes it stop, whatever the prompt and the words.
    max_tokens: the longest reply.
    reader: the FLAN-T5 model that reads the prompt and the user's words.
    cache: true to reuse transcripts, replies and speech in lock-step. The RTF then means nothing.
    Needs: the [local] extra, unless url is given.
    """

    supports_lockstep = True
    timeout_s = 600
    note = "A cascade that takes turns by a policy which a language model read from the prompt."

    def __init__(
        self,
        model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
        url: str | None = None,
        recogniser: str = WHISPER,
        voice: str = AGENT_VOICE,
        endpoint_ms: Annotated[int, Field(ge=150)] | None = None,
        barge_in_ms: Annotated[int, Field(ge=0)] | None = None,
        max_tokens: Annotated[int, Field(ge=1)] = 48,
        reader: str = "google/flan-t5-large",
        cache: bool = False,
    ) -> None:
        # Its small models know only English, and Whisper guesses a language badly from one word.
        language = "en" if voice.startswith("en_") else None
        self.models = Models(model, url, recogniser, voice, language, cache, _ENOUGH_TOKENS)
        self.reader = EndpointReader(self.models.chat) if url else SmallReader(reader, cache)
        self._overrides = {"endpoint_ms": endpoint_ms, "barge_in_ms": barge_in_ms}
        self.max_tokens = max_tokens
        self._readings = {"": PromptReading(FloorPolicy(), "")}
        if cache:
            self.note = f"{self.note} It reused earlier work, so its RTF is too low."

    async def load(self) -> None:
        await self.models.load()
        await self.reader.load()

    def open(self, line: Line) -> Conversation:
        if self.models.cache and not line.lockstep:
            raise InputError(
                "With cache=true its latency would read too low. Use lock-step, or leave it out."
            )
        return LocalConversation(line, self)

    async def read(self, prompt: str) -> PromptReading:
        reading = self._readings.get(prompt.strip()) or await self.reader.read(prompt)
        if not reading.failure:
            self._readings[prompt.strip()] = reading
        return replace(reading, policy=reading.policy.model_copy(update=self._overrides))

    async def close(self) -> None:
        await self.models.close()
